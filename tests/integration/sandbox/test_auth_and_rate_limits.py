"""Access tokens, scopes, query cost, throttling and injected faults."""

import time

import pytest
import requests
from graphql import parse, validate

from shelfsync.sandbox.schema import load_schema
from shelfsync.shopify.documents import build_aliased_mutation, iter_all_documents
from support.admin_client import build_stock_variables


def test_schema_validates_every_shelfsync_document():
    errors_by_name = {name: validate(load_schema(), parse(text)) for name, text in iter_all_documents()}
    assert errors_by_name and not any(errors_by_name.values()), errors_by_name


def test_token_expires_and_wrong_secret_returns_html(sandbox, admin):
    def request_token(secret):
        form = {"grant_type": "client_credentials", "client_id": sandbox.options.client_id}
        return admin.session.post(f"{sandbox.url}/admin/oauth/access_token", form | {"client_secret": secret})

    error_response = request_token("wrong")
    assert error_response.status_code == 400 and error_response.text.startswith("<!DOCTYPE html>")

    token_response = request_token(sandbox.options.client_secret).json()
    admin.token = token_response["access_token"]
    assert token_response["expires_in"] == 86_399
    assert admin.post_graphql("Locations").headers["X-Shopify-API-Version"] == "2026-10"

    sandbox.options.token_lifetime_seconds = 0
    admin.token = request_token(sandbox.options.client_secret).json()["access_token"]
    assert admin.post_graphql("Locations").status_code == 401


def test_missing_scope_returns_access_denied_with_http_200(sandbox, admin):
    sandbox.options.scopes = {"write_products"}
    assert admin.fetch_error_code("Locations") == "ACCESS_DENIED"
    assert admin("Collections")["nodes"] == []


def test_empty_bucket_throttles_requests_until_it_refills(sandbox, admin):
    product = sandbox.shop.add_product("A")
    sandbox.options.bucket_size, sandbox.options.restore_rate = 25, 0.001

    bodies = [admin.fetch_response_body("TagsAdd", id=product.id, tags=[tag]) for tag in "abc"]

    costs = [body["extensions"]["cost"] for body in bodies]
    assert [cost["actualQueryCost"] for cost in costs] == [10, 10, None]
    assert [cost["throttleStatus"]["currentlyAvailable"] for cost in costs] == [15, 5, 5]
    assert bodies[2]["errors"][0]["extensions"]["code"] == "THROTTLED" and "data" not in bodies[2]
    assert product.tags == ("a", "b")
    assert [(request.cost, request.is_throttled) for request in sandbox.requests] == [
        (10, False),
        (10, False),
        (0, True),
    ]
    assert sandbox.total_query_cost == 20

    sandbox.options.restore_rate = 1000
    time.sleep(0.01)
    admin("TagsAdd", id=product.id, tags=["c"])
    assert product.tags == ("a", "b", "c")


def test_connection_cost_is_logarithmic_and_unused_cost_is_refunded(admin):
    cost = admin.fetch_response_body("{ products(first: 250) { nodes { id } } }")["extensions"]["cost"]
    assert (cost["requestedQueryCost"], cost["actualQueryCost"]) == (13, 3)


def test_aliased_mutations_count_towards_the_max_query_cost(sandbox, admin):
    product = sandbox.shop.add_product("A")
    variables = {f"id_{index}": product.id for index in range(101)} | {
        f"tags_{index}": ["a"] for index in range(101)
    }

    assert admin.fetch_error_code(build_aliased_mutation("TagsAdd", 101), **variables) == "MAX_COST_EXCEEDED"
    assert product.tags == ()
    body = admin.fetch_response_body(build_aliased_mutation("TagsAdd", 100), **variables)
    assert body["extensions"]["cost"]["actualQueryCost"] == 1000


@pytest.mark.parametrize(
    ("fault", "expected_statuses", "is_written"),
    [
        ("5xx", (500, 502, 503), False),
        ("429", (429,), False),
        ("402", (402,), False),
        ("html", (200,), False),
        ("throttle", (200,), False),
        ("504", (504,), True),
        ("internal_error", (200,), True),
        ("lost_reply", (None,), True),
    ],
)
def test_fault_applies_once_before_or_after_the_write(sandbox, admin, fault, expected_statuses, is_written):
    sandbox.shop.add_product("A", 1)
    sandbox.faults.inject_fault(fault, operation="StockSet")
    assert admin("Locations")["nodes"]

    try:
        response = admin.post_graphql("StockSet", **build_stock_variables(admin.build_stock_row("A", 2)))
    except requests.ConnectionError:
        status, text = None, ""
    else:
        status, text = response.status_code, response.text

    assert status in expected_statuses and "userErrors" not in text
    assert sandbox.shop.get_on_hand("A") == (2 if is_written else 1)
    assert admin.set_stock(admin.build_stock_row("A", 3)) == []


def test_latency_delays_the_response(sandbox, admin):
    sandbox.options.latency_ms = 100
    assert admin.post_graphql("Locations").elapsed.total_seconds() >= 0.1


def test_prices_sync_in_a_non_default_currency(harness):
    harness.sandbox.options.currency = "AUD"
    harness.write_config("sku price", '[prices]\nbasis = "gross"').seed_inventory(A=1)
    harness.write_feed("A;12.50 AUD")
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"A": "12.50"}

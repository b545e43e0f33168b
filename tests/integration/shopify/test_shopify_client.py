"""The client's retries, authentication, rate limiting and shop verification."""

import json
import math
import stat
import time

import pytest

from shelfsync.sandbox.server import Sandbox
from support.harness import GROSS_PRICES_TOML


@pytest.fixture
def queued_harness(harness):
    """Return a harness with one pending stock change: SKU A from 0 to 1."""
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;1")
    for step in ("fetch-feeds", "load-feeds", "mark-stock"):
        harness(step)
    return harness


@pytest.mark.parametrize(
    "fault", ["throttle", "429", "5xx", "html", "internal_error", "504", "expired_token"]
)
def test_a_transient_fault_is_retried(queued_harness, fault):
    queued_harness.sandbox.faults.inject_fault(fault, operation="StockSet")
    assert queued_harness("apply-stock") == (0, "", "")
    assert (
        len(queued_harness.sandbox.list_requests("StockSet")),
        queued_harness.shop.get_available("A"),
    ) == (2, 1)


def test_a_missing_scope_stops_the_run_and_is_named(queued_harness):
    queued_harness.sandbox.options.scopes = {"write_products", "read_inventory", "read_locations"}
    assert "write_inventory" in queued_harness("apply-stock", exit_code=1).stderr
    assert len(queued_harness.sandbox.list_requests("StockSet")) == 1
    assert queued_harness.query_item("A", "stock_last, stock_status, stock_change") == (0, "pending", None)


@pytest.mark.parametrize(("fault", "expected_text"), [("402", "frozen"), ("shop_inactive", "not active")])
def test_a_closed_shop_stops_the_run_at_once(queued_harness, fault, expected_text):
    queued_harness.sandbox.clear_requests()
    queued_harness.sandbox.faults.inject_fault(fault, math.inf)
    assert expected_text in queued_harness("apply-stock", exit_code=1).stderr
    assert len(queued_harness.sandbox.requests) == 1


def test_the_token_is_cached_between_runs_and_renewed_before_it_expires(queued_harness):
    def count_token_requests():
        return sum(request.route == "token" for request in queued_harness.sandbox.requests)

    queued_harness("apply-stock")
    assert count_token_requests() == 1
    assert stat.S_IMODE((queued_harness.home / "state" / "token.json").stat().st_mode) == 0o600
    cached_token = json.loads((queued_harness.home / "state" / "token.json").read_text())
    assert (
        time.time()
        < cached_token["renew_at"]
        < time.time() + queued_harness.sandbox.options.token_lifetime_seconds - 3600
    )
    (queued_harness.home / "state" / "token.json").write_text(
        json.dumps(cached_token | {"renew_at": time.time()})
    )
    queued_harness("link-products")
    assert count_token_requests() == 2


def test_a_static_token_works_and_an_invalid_one_is_not_retried(queued_harness):
    queued_harness.write_env_file(
        SHOPIFY_STORE=queued_harness.sandbox.url, SHOPIFY_ACCESS_TOKEN="shpat_wrong"
    )
    queued_harness.sandbox.clear_requests()
    assert "HTTP 401" in queued_harness("apply-stock", exit_code=1).stderr
    assert len(queued_harness.sandbox.requests) == 1
    queued_harness.write_env_file(**queued_harness.sandbox.static_token_env)
    queued_harness("apply-stock")
    assert queued_harness.shop.get_available("A") == 1


def test_an_invalid_secret_names_the_cause_from_the_html_page(queued_harness):
    queued_harness.write_env_file(**queued_harness.sandbox.env | {"SHOPIFY_CLIENT_SECRET": "not-the-secret"})
    assert "no access token (" in queued_harness("apply-stock", exit_code=1).stderr


def test_an_invalid_store_is_a_configuration_error_before_any_connection(harness, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("the client tried to connect"))
    harness.write_config().write_env_file(SHOPIFY_STORE="books.example", SHOPIFY_ACCESS_TOKEN="shpat_secret")
    assert "SHOPIFY_STORE" in harness("link-products", exit_code=2).stderr


def test_a_different_api_version_is_a_warning_in_status_and_doctor(queued_harness):
    queued_harness.sandbox.options.response_api_version = "2027-01"
    assert "2027-01" in queued_harness("apply-stock").stderr
    assert "API version 2027-01" in queued_harness("status").stdout
    assert "warning API version" in queued_harness("doctor").stdout
    queued_harness.sandbox.options.response_api_version = None
    queued_harness("link-products")
    assert queued_harness.get_status()["warnings"] == []


def test_a_deprecation_is_logged_once(queued_harness):
    queued_harness.sandbox.options.deprecated_reason = "barcode"
    queued_harness.run_pipelines("stock", "nightly")
    assert queued_harness("log").stdout.count("deprecated (barcode)") == 1


def test_requests_stay_within_the_reported_rate_limit(harness):
    skus = [f"S{number}" for number in range(400)]
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(**dict.fromkeys(skus, 1))
    harness.write_feed(*(f"{sku};10.20" for sku in skus))
    harness("link-products")
    harness.sandbox.options.bucket_size, harness.sandbox.options.restore_rate = 1000, 3000
    harness.run_pipelines("prices")
    assert set(harness.get_prices().values()) == {"10.20"}
    assert harness.sandbox.stats["throttled"] == 0


def test_a_database_serves_only_its_own_shop(queued_harness):
    with Sandbox(shop_id=2) as other_sandbox:
        other_sandbox.shop.add_product("A", 0)
        queued_harness.write_env_file(**other_sandbox.env)
        assert "belongs to another shop" in queued_harness("apply-stock", exit_code=2).stderr
        assert "belongs to another shop" in queued_harness("doctor", exit_code=2).stdout
        assert other_sandbox.write_requests == []


def test_a_partial_export_links_nothing(harness):
    harness.write_config().seed_inventory(A=1, B=1, C=1)
    harness.sandbox.bulk.fail_next_operation(1, kind="QUERY")
    assert "FAILED" in harness("link-products", exit_code=1).stderr
    assert harness.execute_sql("SELECT count(*) FROM items") == [(0,)]

"""`pull-payments` against localstripe."""

import sys

import pytest

from shelfsync.core import clock
from shelfsync.sandbox.orders import place_customer_order
from support.sales_harness import SILENT_SUCCESS


def test_payments_are_reported_separately_from_revenue(harness, stripe, monkeypatch):
    monkeypatch.setattr("shelfsync.sales.stripe_api.MAX_PAGE_SIZE", 2)
    customer_id = stripe.create_customer("Reader@Example.com")
    charge_ids = [stripe.create_charge(customer_id, 100) for _ in range(3)]
    stripe.create_refund(charge_ids[0], 40)
    stripe.create_charge(customer_id, 500, "jpy")
    stripe.create_charge(customer_id, 7777, capture=False)
    stripe.add_paid_invoice(stripe.create_customer("library@example.com"), 2500)
    stripe.create_customer("browser@example.com")
    harness.shop.add_product("A", 1)
    place_customer_order(harness.shop, {"A": 1}, email="reader@example.com", tax_percent=0)

    assert harness("pull-payments") == SILENT_SUCCESS
    harness("pull-orders")
    harness("report")

    customers_query = "SELECT email, currency, orders, revenue, stripe_payments, stripe_net FROM customers"
    assert harness.query_sales(f"{customers_query} ORDER BY 1, 2") == [
        ("browser@example.com", None, 0, 0, 0, 0),
        ("library@example.com", "EUR", 0, 0, 1, 2500),
        ("reader@example.com", "EUR", 1, 1000, 3, 260),
        ("reader@example.com", "JPY", 0, 0, 1, 50000),
    ]
    assert harness.query_sales("SELECT email, total FROM invoices") == [("library@example.com", 2500)]
    assert harness.query_sales("SELECT sum(revenue) FROM daily_sales") == [(1000,)]
    page = (harness.state_directory / "report.html").read_text()
    assert "27.60" in page and "EUR (test mode)" in page and "example.com" not in page
    assert harness.list_files_containing(harness.extra_env["STRIPE_API_KEY"]) == []


@pytest.mark.parametrize("checkpoint_age_days", [1, 45])
def test_changes_to_old_records_are_pulled(harness, stripe, checkpoint_age_days):
    updated_id, deleted_id = (
        stripe.create_customer("old@example.com"),
        stripe.create_customer("deleted@example.com"),
    )
    charge_id = stripe.create_charge(updated_id, 1000)
    stripe.backdate_records(days=100)
    harness("pull-payments")
    harness.set_checkpoint("stripe", clock.get_cutoff(days=checkpoint_age_days))
    stripe.set_email(updated_id, "new@example.com")
    stripe.send_request("DELETE", f"/v1/customers/{deleted_id}")
    stripe.create_refund(charge_id, 300)
    stripe.create_charge(updated_id, 50)
    if checkpoint_age_days > 30:
        stripe.backdate_records(days=35)

    harness("pull-payments")

    payments_query = "SELECT email, amount, refunded FROM payments ORDER BY amount"
    assert harness.query_sales(payments_query) == [("new@example.com", 50, 0), ("new@example.com", 1000, 300)]
    assert harness.query_sales(
        "SELECT json_extract(data, '$.amount_refunded') FROM records WHERE id = ?", charge_id
    ) == [(300,)]
    assert harness.query_sales("SELECT id FROM records WHERE kind = 'customer'") == [(updated_id,)]


def test_pull_is_skipped_without_an_api_key(harness):
    assert harness("pull-payments") == SILENT_SUCCESS
    assert not (harness.state_directory / "sales.db").exists()


def test_missing_stripe_library_is_reported_in_one_line(harness, monkeypatch):
    monkeypatch.setitem(sys.modules, "stripe", None)
    harness.extra_env = {"STRIPE_API_KEY": "rk_test_1234", "STRIPE_API_BASE": harness.sandbox.url}
    (line,) = harness("pull-payments", exit_code=2).stderr.splitlines()
    assert "pip install stripe" in line


@pytest.mark.parametrize(
    ("status", "exit_code", "request_count", "remedy"),
    [(401, 2, 1, ".env"), (403, 2, 1, "read access to Customers"), (429, 1, 5, "tries again")],
)
def test_http_error_is_reported_in_one_line_without_the_key(
    harness, status, exit_code, request_count, remedy
):
    harness.inject_stripe_error(status)

    (line,) = harness("pull-payments", exit_code=exit_code).stderr.splitlines()

    assert remedy in line and "cret" not in line
    assert len(harness.sandbox.requests) == request_count
    assert harness.list_checkpoints() == []

"""`shelfsync selftest` detects missing order access, and orders that do not behave as reservations assume."""

import pytest

from shelfsync.commands.selftest import order_checks, product_checks, runner
from shelfsync.sandbox.options import DEFAULT_SCOPES
from support.selftest_harness import parse_outcomes, run_selftest, run_selftest_with_order

ACCESS_ASSUMPTION = "The app may read orders"
MISSING_ACCESS = [
    ("scopes", DEFAULT_SCOPES - {"read_orders"}, "scope read_orders: in the Dev Dashboard, release"),
    ("protected_customer_data_level", 0, "level 1 of protected customer data: switch it on"),
]


@pytest.fixture
def order_harness(harness, monkeypatch):
    """Return a harness whose selftest only creates the product and runs the order checks, without waiting."""
    monkeypatch.setattr(runner, "ALL_CHECKS", [product_checks.checks[0], *order_checks.checks])
    monkeypatch.setattr(order_checks, "MAX_SEARCH_LAG_SECONDS", 0)
    monkeypatch.setattr(order_checks, "PROMPT_TIMEOUT_SECONDS", 0)
    return harness


def list_failure_rows(result):
    return [line for line in result.stdout.splitlines() if line.startswith("FAULT")]


@pytest.mark.parametrize(("option_name", "value", "remedy"), MISSING_ACCESS, ids=["scope", "level 1"])
def test_missing_access_is_one_failure_and_skips_only_the_checks_that_read_orders(
    order_harness, monkeypatch, option_name, value, remedy
):
    setattr(order_harness.sandbox.options, option_name, value)

    result = run_selftest_with_order(order_harness, monkeypatch, exit_code=3)

    (failure_row,) = list_failure_rows(result)
    assert ACCESS_ASSUMPTION in failure_row
    assert remedy in failure_row
    skipped = [assumption for assumption, outcome in parse_outcomes(result).items() if outcome == "not tried"]
    assert len(skipped) == 5
    assert all("order search" in assumption or "order's line" in assumption for assumption in skipped)
    assert order_harness.shop.products == []


def test_level_1_suffices_and_an_earlier_selftests_order_is_ignored(order_harness, monkeypatch):
    order_harness.sandbox.options.protected_customer_data_level = 1

    for _ in range(2):
        assert set(parse_outcomes(run_selftest_with_order(order_harness, monkeypatch)).values()) == {"yes"}


def test_search_lag_is_tolerated_up_to_the_limit(order_harness, monkeypatch):
    order_harness.sandbox.options.order_search_lag_seconds = 30
    order_harness.sandbox.after_request.append(
        lambda request: request.has_operation("Orders") and order_harness.shop.advance_clock(40 / 86_400)
    )

    (failure_row,) = list_failure_rows(run_selftest_with_order(order_harness, monkeypatch, exit_code=3))
    assert "finds a new order" in failure_row

    monkeypatch.setattr(order_checks, "MAX_SEARCH_LAG_SECONDS", 30)
    assert set(parse_outcomes(run_selftest_with_order(order_harness, monkeypatch)).values()) == {"yes"}


def keep_update_time(order):
    order.updated_at = order.earlier_update_times[-1]


def backdate_fulfillment(order):
    order.fulfillments[-1].created_at = order.created_at


@pytest.mark.parametrize(
    ("action_name", "alter_order", "expected_assumption"),
    [
        ("refund_order", keep_update_time, "finds a partial refund"),
        ("fulfil_order", keep_update_time, "finds a fulfilment"),
        ("fulfil_order", backdate_fulfillment, "finds a fulfilment"),
    ],
)
def test_a_deviation_fails_only_its_own_check(
    order_harness, monkeypatch, action_name, alter_order, expected_assumption
):
    shop = order_harness.shop
    original_action = getattr(shop, action_name)

    def run_action_and_alter_order(*arguments, **options):
        with shop.lock:
            original_action(*arguments, **options)
            alter_order(shop.orders[-1])

    monkeypatch.setattr(shop, action_name, run_action_and_alter_order)

    (failure_row,) = list_failure_rows(run_selftest_with_order(order_harness, monkeypatch, exit_code=3))

    assert expected_assumption in failure_row


def test_an_ignored_prompt_skips_the_order_checks_without_a_failure(order_harness):
    outcomes = parse_outcomes(run_selftest(order_harness, "--with-order"))

    assert list(outcomes.values()) == ["yes", "yes"] + ["not tried"] * (len(order_checks.checks) - 1)

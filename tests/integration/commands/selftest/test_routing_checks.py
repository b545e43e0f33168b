"""`shelfsync selftest` checks what routing assumes, if a feed has an `orders` section."""

import pytest

from shelfsync.commands.selftest import order_checks, product_checks, routing_checks, runner, stock_checks
from shelfsync.sandbox.model import Metafield
from shelfsync.sandbox.options import DEFAULT_SCOPES
from support.routing_scenario import RoutingScenario, list_parcels
from support.selftest_harness import SKU, parse_outcomes, run_selftest_with_order

ASSUMPTIONS = [check.assumption for check in routing_checks.checks]


@pytest.fixture
def run_checks(harness, monkeypatch):
    """Return a function that runs the selftest, and returns the outcomes of the routing checks."""
    RoutingScenario(harness)
    monkeypatch.setattr(order_checks, "MAX_SEARCH_LAG_SECONDS", 0)
    monkeypatch.setattr(order_checks, "PROMPT_TIMEOUT_SECONDS", 0)

    def run_selftest(exit_code=0):
        if exit_code:
            checks = [product_checks.checks[0], stock_checks.checks[0], *routing_checks.checks]
            monkeypatch.setattr(runner, "ALL_CHECKS", checks)
        outcomes = parse_outcomes(
            run_selftest_with_order(harness, monkeypatch, exit_code, is_configured=True)
        )
        return [outcomes[assumption] for assumption in ASSUMPTIONS]

    return run_selftest


def test_the_second_order_is_fulfilled_without_a_notification(harness, run_checks):
    assert set(run_checks()) == {"yes"}
    order = harness.shop.orders[-1]
    assert list_parcels(order) == [({SKU: 1}, ["SELFTEST1", "SELFTEST2"]), ({SKU: 2}, [])]
    assert [fulfillment.notification_count for fulfillment in order.fulfillments] == [0, 0]


def test_missing_scopes_are_one_failure(harness, run_checks):
    harness.sandbox.options.scopes = DEFAULT_SCOPES
    assert run_checks(exit_code=3) == ["no"] + ["not tried"] * (len(ASSUMPTIONS) - 1)
    assert harness.shop.orders == []


def test_a_digest_that_never_changes_is_a_failure(run_checks, monkeypatch):
    monkeypatch.setattr(Metafield, "compare_digest", property(lambda _: "constant"))
    assert run_checks(exit_code=3) == ["no" if "compareDigest" in text else "yes" for text in ASSUMPTIONS]

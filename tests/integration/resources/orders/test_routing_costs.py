"""What routing costs in a backlog, and that it leaves stock's share of the cost bucket."""

import pytest

from shelfsync.resources.orders import mark
from shelfsync.sandbox.options import RATE_LIMIT_PLANS
from shelfsync.shopify.client import STOCK_RESERVED_FRACTION
from support.routing_scenario import RoutingScenario


@pytest.fixture
def scenario(harness):
    harness.sandbox.options.nodes_cost_per_id = True
    return RoutingScenario(harness, {"a": ["A1;99;1"], "b": ["B1;1;1"]})


def place_orders(scenario, order_count):
    orders = [scenario.shop.sell_units("A1") for _ in range(order_count)]
    scenario.harness.run_pipelines("stock")
    return orders


def test_deferred_orders_are_sent_or_held_by_the_same_run(scenario, monkeypatch):
    monkeypatch.setattr(mark, "MAX_NEW_ORDERS", 1)
    for order in place_orders(scenario, 4)[2:]:
        order.risk_level = "HIGH"
    scenario.harness("mark-orders")
    assert scenario.list_rows("unsent") == []
    scenario.harness("apply-orders", exit_code=3)
    assert scenario.list_rows("unsent", "code") == [("risk",), ("risk",)]
    scenario.harness("apply-orders")
    assert scenario.count_received_units() == {"1001-A A1": 1, "1002-A A1": 1}


def test_routing_never_spends_the_points_that_are_reserved_for_stock(scenario):
    sandbox = scenario.harness.sandbox
    place_orders(scenario, 24)
    scenario.harness("mark-orders")
    bucket_size = sandbox.options.bucket_size = RATE_LIMIT_PLANS["standard"]["bucket_size"]
    reserved_points = STOCK_RESERVED_FRACTION * bucket_size
    levels = []

    def record_level(request):
        if request.has_operation("ShopCheck"):
            return
        levels.append(sandbox.bucket.get_available_points())

    def drain_bucket(request):
        """Leave little more than the reserve at the first request, whatever the start-up time."""
        if not first_requests:
            first_requests.append(request)
            sandbox.bucket.consume_points(sandbox.bucket.get_available_points() - reserved_points - 50)

    first_requests = []
    sandbox.options.restore_rate = 1000
    sandbox.before_request.append(drain_bucket)
    sandbox.after_request.append(record_level)
    scenario.harness("apply-orders")
    assert len(scenario.count_received_units()) == 24
    assert min(levels) >= reserved_points - 1

"""Two copies of one supplier behind one variant are ordered and fulfilled under their own numbers."""

import pytest

from support.routing_scenario import RoutingScenario, list_parcels


@pytest.fixture
def scenario(harness):
    scenario = RoutingScenario(harness, {"a": ["X;0;1"], "b": ["B1;1;1"]})
    (harness.home / "map.csv").write_text("supplier_sku,sku\nk-1,X\nk-2,X\n")
    scenario.write_config(feed_settings='sku_map = "map.csv"\nsku_prefix = "A-"')
    harness.write_feed("k-1;1;1", "k-2;1;2", feed_name="a")
    harness.run_pipelines("stock")
    return scenario


def order_both_copies(scenario):
    """Return an order whose line has one reserved unit of each copy."""
    order = scenario.place_order(X=1)
    scenario.harness.advance_clock(1 / 1440)
    scenario.shop.edit_order(order, {"X": 1})
    scenario.harness.run_pipelines("stock")
    return order


def test_both_copies_of_an_approved_order_are_sent_and_matched_to_their_parcels(scenario):
    order = order_both_copies(scenario)
    order.risk_level = "HIGH"
    scenario.route_orders(exit_code=3)
    assert "Still held" not in scenario.harness("approve", "#1001").stdout
    scenario.route_orders()
    references = {row["Article"]: row["Ref"] for row in scenario.collect_rows()}
    assert sorted(row["Article"] for row in scenario.collect_rows()) == ["k-1", "k-2"]
    scenario.write_shipments(f"{references['k-2']};K-2;1;P200;DHL;")
    scenario.route_orders()
    assert list_parcels(order) == [({"X": 1}, ["P200"])]
    assert scenario.list_rows("unshipped", "supplier_sku") == [("k-1",)]


def test_no_copy_of_a_rejected_order_is_sent(scenario):
    order_both_copies(scenario)
    scenario.harness("mark-orders")
    scenario.harness("reject", "#1001")
    scenario.harness.run_pipelines("orders", "orders")
    assert scenario.count_received_units() == {}


def test_a_refused_copy_is_replaced_by_the_other(scenario):
    scenario.place_order(X=1)
    scenario.route_orders()
    scenario.write_shipments("1001-A;k-1;1;;;nicht lieferbar")
    assert "offered by a (k-2, 2.00)" in scenario.route_orders(exit_code=3).stderr
    scenario.harness("approve", "#1001")
    scenario.harness.run_pipelines("orders", "stock")
    assert scenario.count_received_units() == {"1001-A k-1": 1, "1001-B k-2": 1}
    assert not scenario.shop.is_for_sale("X")

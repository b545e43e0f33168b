"""The article numbers in supplier orders and in the sales report, where they are not the shop's SKUs."""

from shelfsync.sandbox.orders import ORDER_SCOPES
from support.routing_scenario import RoutingScenario


def test_each_copy_is_ordered_and_reported_under_its_own_number(harness):
    scenario = RoutingScenario(harness, {"a": ["X;0;1"], "b": ["B1;1;1"]})
    (harness.home / "map.csv").write_text("supplier_sku,sku\nk-1,X\nk-2,X\n")
    scenario.write_config(feed_settings='sku_map = "map.csv"\nsku_prefix = "A-"')
    harness.write_feed("k-1;1;2", "k-2;1;1", feed_name="a")
    harness.run_pipelines("stock")
    scenario.place_order(X=1)
    scenario.place_order(X=1)
    scenario.route_orders()
    assert scenario.count_received_units() == {"1001-A k-2": 1, "1002-A k-1": 1}
    harness.sandbox.options.scopes |= set(ORDER_SCOPES)
    harness("pull-orders")
    harness("report")
    (report_path,) = harness.home.rglob("report*.html")
    assert all(text in report_path.read_text() for text in ("a k-1", "a k-2"))

"""Routing's writes to the shop appear in `changes`."""

import csv
import io


def list_order_changes(harness):
    rows = csv.DictReader(io.StringIO(harness("changes", "--csv").stdout.lstrip("\ufeff")))
    return [(row["sku"], row["old"], row["new"], row["outcome"]) for row in rows if row["field"] == "order"]


def test_sends_fulfillments_and_decisions_are_listed_without_an_address(scenario):
    harness = scenario.harness
    order = scenario.place_order(A1=2)
    scenario.route_orders()
    scenario.write_shipments("1001-A;A1;1;P100;DHL;")
    scenario.route_orders()
    order.shipping_address["address1"] = "Umzugsweg 2"
    scenario.route_orders(exit_code=3)
    harness("approve", "#1001")
    scenario.write_shipments("1001-A;A1;1;P101;DHL;")
    harness.sandbox.faults.inject_fault("lost_reply", operation="fulfillmentCreate")
    scenario.route_orders()

    assert list_order_changes(harness) == [
        ("A1", "", "1001-A: 2 from a, sending", "done"),
        ("A1", "1001-A: 2 from a, sending", "1001-A: 2 from a, sent", "done"),
        ("A1", "", "1001-A: 1 fulfilled, DHL P100", "done"),
        ("A1", "1001-A: 2 from a, sent", "1001-A: 2 from a, sent, address change noted", "done"),
        ("A1", "", "1001-A: 1 fulfilled, DHL P101", "unknown"),
    ]
    assert "fulfilled, DHL P100" in harness("explain", "A1").stdout

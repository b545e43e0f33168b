"""Shipment files become fulfillments, each parcel once."""

import pytest

from support.routing_scenario import list_parcels


def test_a_rolling_file_with_repeated_rows_and_several_parcels(scenario):
    order = scenario.place_order(A1=3, A2=1)
    scenario.route_orders()
    rows = ["1001-A;A1;1;P100;DHL;offen", "9999-A;A1;1;P900;DHL;versandt"]
    for new_rows, expected_count in (
        ([], 0),
        (["1001-A;A1;1;P100;DHL;versandt"] * 2, 1),
        (["1001-a;a1;1;P101;DHL;versandt", "1001-A;;;P102|P103;DHL;"], 3),
        (["1001-A;A1;1;P100;DHL;zugestellt"], 3),
    ):
        rows += new_rows
        scenario.write_shipments(*rows, file_name="rolling.csv")
        scenario.route_orders()
        assert len(order.fulfillments) == expected_count
    assert list_parcels(order) == [
        ({"A1": 1}, ["P100"]),
        ({"A1": 1}, ["P101"]),
        ({"A1": 1, "A2": 1}, ["P102", "P103"]),
    ]


@pytest.mark.parametrize("fault", ["lost_reply", "5xx"])
def test_a_partial_fulfillment_is_not_repeated_after_a_lost_response(scenario, fault):
    order = scenario.place_order(A1=3)
    scenario.route_orders()
    scenario.write_shipments("1001-A;A1;1;P100;DHL;")
    scenario.harness.sandbox.faults.inject_fault(fault, operation="fulfillmentCreate")
    scenario.harness.run_pipelines("orders", "orders")
    # Shopify may still execute a request without a response, so it is not repeated at once.
    assert len(order.fulfillments) == (fault == "lost_reply")
    scenario.harness.advance_clock(5 / 1440)
    scenario.route_orders()
    scenario.delete_database()
    scenario.route_orders()
    assert list_parcels(order) == [({"A1": 1}, ["P100"])]
    assert order.fulfillments[0].notification_count == 1
    assert scenario.list_rows("unshipped", "copies") == [("2",)]


def test_a_bad_file_or_row_is_reported_and_stops_no_other(scenario):
    order = scenario.place_order(A1=1, A2=1)
    scenario.route_orders()
    (scenario.harness.home / "a" / "out" / "0.csv").write_text("Sandbox Customer;Teststraße 1\nx;y\n")
    scenario.write_shipments("1001-A;A1;1;P100;DHL;verladen", "1001-A;A2;1;P101;DHL;", "1001-A;X;1;P102;DHL;")
    report = scenario.route_orders(exit_code=3).stderr
    for text in ("no column 'Ref'", "'verladen' is not in status_words", "the article 'X'"):
        assert text in report
    assert "Teststra" not in report
    (scenario.harness.home / "a" / "out" / "0.csv").unlink()
    scenario.write_config(shipments={"status_words": '{ verladen = "shipped" }'})
    scenario.route_orders()
    assert list_parcels(order) == [({"A2": 1}, ["P101"]), ({"A1": 1}, ["P100"])]


def test_an_opentrans_dispatch_notification_is_read_by_paths(scenario):
    order = scenario.place_order(A1=1, A2=1)
    columns = (
        '{ reference = "ORDER_REFERENCE/ORDER_ID", supplier_sku = "PRODUCT_ID/SUPPLIER_PID", '
        'quantity = "QUANTITY", '
        'tracking_number = "../../DISPATCHNOTIFICATION_HEADER/DISPATCHNOTIFICATION_INFO/SHIPMENT_ID" }'
    )
    scenario.write_config(shipments={"columns": columns, "default_carrier": '"DPD"'})
    scenario.route_orders()
    (scenario.harness.home / "a" / "out" / "1.xml").write_text(
        """<DISPATCHNOTIFICATION xmlns="http://www.opentrans.org/XMLSchema/2.1" xmlns:b="urn:bmecat">
        <DISPATCHNOTIFICATION_HEADER><DISPATCHNOTIFICATION_INFO><SHIPMENT_ID>0042</SHIPMENT_ID>
        </DISPATCHNOTIFICATION_INFO></DISPATCHNOTIFICATION_HEADER>
        <DISPATCHNOTIFICATION_ITEM_LIST><DISPATCHNOTIFICATION_ITEM>
        <PRODUCT_ID><b:SUPPLIER_PID>A2</b:SUPPLIER_PID></PRODUCT_ID><QUANTITY>1.0</QUANTITY>
        <ORDER_REFERENCE><ORDER_ID>1001-A</ORDER_ID></ORDER_REFERENCE>
        </DISPATCHNOTIFICATION_ITEM></DISPATCHNOTIFICATION_ITEM_LIST></DISPATCHNOTIFICATION>"""
    )
    scenario.route_orders()
    assert list_parcels(order) == [({"A2": 1}, ["0042"])]
    assert order.fulfillments[0].tracking_info[0]["company"] == "DPD"

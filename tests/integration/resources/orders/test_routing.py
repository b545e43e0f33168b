"""Which units go to which supplier, and what an operator decides."""

from support.routing_scenario import RoutingScenario, list_parcels


def test_an_order_is_split_by_supplier_and_each_parcel_is_fulfilled(harness_both_behaviours):
    scenario = RoutingScenario(harness := harness_both_behaviours)
    order = scenario.place_order(A1=2, BOTH=1, B1=1, OWN=1)
    scenario.route_orders()
    assert scenario.count_received_units("a") == {"1001-A A1": 2, "1001-A BOTH": 1}
    assert scenario.count_received_units("b") == {"1001-B B1": 1}
    assert scenario.collect_rows("b")[0]["Street"] == "Teststraße 1"
    assert sorted(scenario.list_rows("unshipped", "sku")) == [("A1",), ("B1",), ("BOTH",)]

    scenario.write_shipments("1001-A;A1;2;P100;dhl;versandt", "1001-A;BOTH;1;P100;dhl;versandt")
    scenario.write_shipments("1001-B;;;P200;GLS;", supplier="b")
    scenario.route_orders()
    assert list_parcels(order) == [({"A1": 2, "BOTH": 1}, ["P100"]), ({"B1": 1}, ["P200"])]
    assert order.fulfillments[0].tracking_info[0]["company"] == "DHL"
    assert [fulfillment.notification_count for fulfillment in order.fulfillments] == [1, 1]
    assert scenario.list_rows("unshipped") == scenario.list_rows("unsent") == []
    assert harness.is_noop_run("orders")
    explanation = harness("explain", "#1001").stdout
    assert "2 sent to a as 1001-A" in explanation
    assert "shipped by b: GLS P200" in explanation


def test_an_order_waits_until_it_may_go(scenario):
    scenario.write_config({"wait_minutes": 15})
    orders = [scenario.shop.sell_units("A1") for _ in range(5)]
    orders[0].display_financial_status, orders[1].test, orders[2].is_on_hold = "PENDING", True, True
    orders[3].risk_level = "HIGH"
    scenario.harness.run_pipelines("stock")
    assert "#1004, 1 x A1: Shopify judges the order risky" in scenario.route_orders(exit_code=3).stderr
    codes = [code for (code,) in scenario.list_rows("unsent", "code")]
    assert codes == ["unpaid", "test_order", "on_hold", "risk", "wait_minutes"]
    assert scenario.count_received_units() == {}

    orders[0].display_financial_status, orders[2].is_on_hold = "PAID", False
    scenario.harness("approve", "#1004")
    scenario.harness("reject", "#1005")
    scenario.harness.advance_clock(16 / 1440)
    scenario.route_orders()
    assert scenario.count_received_units() == {"1001-A A1": 1, "1003-A A1": 1, "1004-A A1": 1}


def test_an_order_from_before_routing_is_listed_and_previewed_but_not_sent(scenario):
    harness = scenario.harness
    harness.write_config(
        "", '[offers]\nchoose = "cheapest"', a=("sku quantity cost", ""), b=("sku quantity cost", "")
    )
    scenario.route_orders()
    scenario.place_order(A1=1)
    harness.advance_clock(1 / 1440)
    scenario.write_config()
    assert "1 open order from before routing" in scenario.route_orders().stderr
    assert scenario.list_rows("unsent") == [("A1", "before_routing")]
    assert "1001-A,A1,1,Sandbox Customer" in harness("apply-orders", "--dry-run").stdout
    assert scenario.count_received_units() == {}
    harness("approve", "#1001")
    scenario.route_orders()
    assert scenario.count_received_units() == {"1001-A A1": 1}


def test_a_dry_run_prints_the_files_and_sends_nothing(scenario):
    scenario.place_order(A1=1)
    scenario.harness("mark-orders")
    scenario.harness.sandbox.clear_requests()
    output = scenario.harness("apply-orders", "--dry-run").stdout
    assert "Would send 1001-A.csv to a:\nRef,Article,Quantity,Name,Street\n1001-A,A1,1," in output
    assert scenario.harness.sandbox.write_requests == []
    assert "Dry run: 1 order would be sent." in scenario.harness.dry_run_pipeline("orders").stdout
    assert list((scenario.harness.home / "a" / "in").iterdir()) == []
    scenario.route_orders()
    scenario.write_shipments("1001-A;A1;1;P100;DHL;")
    assert "a fulfillment of 1 for 1001-A (DHL P100)" in scenario.harness.dry_run_pipeline("orders").stdout
    assert scenario.list_rows("unshipped") == [("A1", "")]


def test_an_edit_sends_only_the_added_units_of_a_replenished_supplier(scenario):
    scenario.write_config(feed_settings='stock = "replenished"')
    order = scenario.place_order(A1=3)
    scenario.shop.refund_order(order, {"A1": 1})
    scenario.shop.fulfil_order(order, {"A1": 1})
    scenario.harness.run_pipelines("stock", "orders", "orders")
    assert scenario.count_received_units() == {"1001-A A1": 1}
    scenario.shop.edit_order(order, {"A1": 1, "A2": 1})
    scenario.harness.run_pipelines("stock", "orders", "orders")
    assert scenario.count_received_units() == {"1001-A A1": 1, "1001-B A1": 1, "1001-B A2": 1}


def test_a_cancellation_and_a_changed_address_are_reported_until_acknowledged(scenario):
    harness = scenario.harness
    cancelled_order, moved_order = scenario.place_order(A1=1), scenario.place_order(B1=1)
    scenario.route_orders()
    scenario.shop.cancel_order(cancelled_order)
    moved_order.shipping_address["address1"] = "Umzugsweg 2"
    report = scenario.route_orders(exit_code=3).stderr
    assert "cancelled after it was sent: ask a not to ship it under 1001-A" in report
    assert "the address changed after it was sent: give b the new one for 1002-A" in report
    assert len(harness.get_status()["look_at"]) == 2
    assert "1002-A" in harness("approve").stdout
    assert "2 supplier orders sent" in harness.run_pipelines("nightly").stdout
    harness("approve", "1001-A", "#1002")
    scenario.route_orders()
    assert scenario.list_rows("unshipped") == [("B1", "")]
    assert scenario.count_received_units("b") == {"1002-A B1": 1}
    # The nightly run has written a backup.
    for path in (harness.home / "state").rglob("*"):
        for text in ("Teststra", "Umzugsweg", "Customer", "Dresden") if path.is_file() else ():
            assert text.encode() not in path.read_bytes(), path


def test_a_refused_line_goes_to_another_supplier_once_approved(scenario):
    harness = scenario.harness
    order = scenario.place_order(A1=1, BOTH=1)
    scenario.route_orders()
    scenario.write_shipments("1001-A;BOTH;0;;;nicht lieferbar", "1001-A;;;P100;DHL;versandt")
    assert "refused by a; it is offered by b (BOTH, 2.00)" in scenario.route_orders(exit_code=3).stderr
    assert list_parcels(order) == [({"A1": 1}, ["P100"])]
    harness("approve", "--all")
    scenario.route_orders(exit_code=3)
    assert scenario.count_received_units("b") == {}

    harness("approve", "#1001")
    harness.run_pipelines("orders", "stock")
    assert scenario.count_received_units("b") == {"1001-B BOTH": 1}
    # a still lists the copy that it refused, and b's is now sold.
    assert scenario.shop.get_available_by_sku()["BOTH"] <= 0
    scenario.write_shipments("1001-B;BOTH;1;;;rejected", supplier="b")
    assert "refused by a, b; no other supplier has it" in scenario.route_orders(exit_code=3).stderr
    harness("approve", "#1001", exit_code=2)
    harness("reject", "#1001")
    scenario.route_orders()
    assert scenario.list_rows("unsent") == []


def test_a_shipment_notice_waives_the_booking_delay(scenario):
    harness = scenario.harness
    scenario.place_order(A1=1)
    manual_order = scenario.place_order(A2=1)
    scenario.route_orders()
    scenario.write_shipments("1001-A;A1;1;P100;DHL;")
    scenario.shop.fulfil_order(manual_order)
    harness.run_pipelines("orders", "stock")
    harness.advance_clock(1 / 24)
    harness.write_feed("A1;4;1", "A2;4;1", "BOTH;1;1", feed_name="a")
    harness.run_pipelines("stock")
    available = scenario.shop.get_available_by_sku()
    assert (available["A1"], available["A2"]) == (4, 3)


def test_many_orders_and_a_long_one_are_read_whole(harness):
    skus = [f"S{index}" for index in range(9)]
    scenario = RoutingScenario(harness, {"a": [f"{sku};99;1" for sku in skus], "b": ["B1;1;1"]})
    for _ in range(26):
        harness.shop.sell_units("S0")
    scenario.place_order(**dict.fromkeys(skus, 1))
    scenario.route_orders()
    assert list(scenario.count_received_units().values()) == [1] * 35


def test_doctor_and_the_pipeline_name_missing_access(scenario):
    harness, options = scenario.harness, scenario.harness.sandbox.options
    scenario.place_order(A1=1)
    assert "\n1-59/5 * * * * " in harness("crontab").stdout
    output = harness("doctor").stdout
    assert "written, renamed and deleted" in output
    assert list((harness.home / "a" / "in").iterdir()) == []
    options.scopes = options.scopes - {"write_merchant_managed_fulfillment_orders"}
    assert "write_merchant_managed_fulfillment_orders" in scenario.route_orders(exit_code=1).stderr
    options.protected_customer_data_level = 1
    (harness.home / "b" / "in").rmdir()
    output = " ".join(harness("doctor", exit_code=None).stdout.split())
    for text in ("lacks write_merchant_managed", "level 2 of protected customer data", "does not exist"):
        assert text in output

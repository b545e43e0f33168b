"""What an order's units, supplier orders and shipment notices lead to."""

import pytest
from msgspec.structs import replace

from shelfsync.config.orders import OrdersConfig
from shelfsync.model.routing import (
    OpenUnits,
    RemoteFulfillment,
    RemoteOrder,
    SendState,
    ShipmentNotice,
    SupplierOrder,
    SupplierOrderLine,
    Tracking,
)
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.resources.orders.progress import merge_supplier_orders
from shelfsync.resources.orders.rules import (
    UNKNOWN_ITEM,
    LineSupply,
    OrderState,
    RoutingPolicy,
    build_reference,
    plan_order,
)
from shelfsync.resources.orders.shipment_rules import plan_shipments

CREATED_AT = "2027-01-08 10:00:00.000"
ITEM = SupplierItem("a", "77")
LINE = SupplierOrderLine("L", "S", 2, "77", "9783161484100")
SENT = SupplierOrder("1-A", "a", SendState.SENT, (LINE,), attempt_id="x", attempted_at=CREATED_AT)
SETTINGS = {"a": OrdersConfig(destination="out", columns={"a": "b"})}
POLICY = RoutingPolicy(SETTINGS, {"a": "2027-01-01"}, "2027-01-08 11:00:00.000")


def build_state(*supplier_orders, open_quantity=2, reserved=None, notices=(), **order_fields):
    """Return an order with one line, of which 2 units are reserved from a."""
    defaults = {"open_units": (OpenUnits("L", open_quantity, "shop"),), "address": {"name": "x"}}
    order = RemoteOrder("1", "#1", CREATED_AT, **defaults | order_fields)
    supplies = {"L": LineSupply("S", reserved or {ITEM: 2}, {"shop"})}
    return OrderState(order, merge_supplier_orders(supplier_orders, (), {}, notices), supplies, notices)


def build_notice(number="P100", quantity=None, supplier_sku="77", is_refusal=False):
    return ShipmentNotice("a", "1-A", supplier_sku, is_refusal, number, quantity=quantity)


def build_fulfillment(quantity, *numbers, location_id="shop", is_cancelled=False):
    return (
        RemoteFulfillment("F", {"L": quantity}, tuple(map(Tracking, numbers)), location_id, is_cancelled),
    )


@pytest.mark.parametrize(
    ("state", "expected_lines"),
    [
        (build_state(), [(2, "pending")]),
        (build_state(open_quantity=1), [(1, "pending")]),
        (build_state(open_units=(OpenUnits("L", 2, "cellar"),)), []),
        (build_state(reserved={ITEM: 1, SupplierItem("no orders section"): 1}), [(1, "pending")]),
        (build_state(reserved={ITEM: 1, UNKNOWN_ITEM: 1}), [(1, "pending"), (1, "supplier_unknown")]),
        (build_state(payment_status="authorized"), [(2, "unpaid")]),
        (build_state(is_risk_pending=True), [(2, "risk_pending")]),
        (build_state(is_edit_requested=True), [(2, "edit_requested")]),
        (build_state(is_archived=True), [(2, "archived")]),
        (build_state(address={}), [(2, "no_address")]),
        (build_state(read_error="edited"), [(2, "unreadable")]),
        (
            build_state(open_units=(OpenUnits("L", 2, "shop", is_for_shipping=False),)),
            [(2, "not_for_shipping")],
        ),
        (build_state(SENT, read_error="edited"), [(2, "unreadable")]),
        (build_state(SENT), [(2, "waiting")]),
        (build_state(SENT, reserved={SupplierItem("a", "renumbered"): 2}), [(2, "waiting")]),
        (build_state(SENT, open_quantity=1), [(1, "waiting"), (1, "cancelled")]),
        (build_state(SENT, open_units=(OpenUnits("L", 2, "cellar"),)), [(2, "cancelled")]),
        (build_state(SENT, open_quantity=1, fulfillments=build_fulfillment(1)), [(1, "waiting")]),
        (build_state(SENT, fulfillments=build_fulfillment(1, location_id="cellar")), [(2, "waiting")]),
        (build_state(SENT, notices=[build_notice("", 1, is_refusal=True)]), [(1, "waiting"), (1, "refused")]),
        (build_state(replace(SENT, attempted_at="2026-12-31 00:00:00")), [(2, "overdue")]),
        (build_state(replace(SENT, state=SendState.SENDING)), [(2, "sending")]),
        (build_state(replace(SENT, state=SendState.UNKNOWN)), [(2, "outcome_unknown")]),
        (build_state(replace(SENT, state=SendState.UNKNOWN), notices=[build_notice()]), [(2, "waiting")]),
        (build_state(replace(SENT, state=SendState.MANUAL)), []),
        (build_state(replace(SENT, state=SendState.UNSENT), open_quantity=1), [(1, "pending")]),
        (
            build_state(replace(SENT, state=SendState.UNSENT, approved_reasons=("refused",)), is_risky=True),
            [(2, "risk")],
        ),
    ],
)
def test_the_plan_of_an_order(state, expected_lines):
    assert [
        (line.quantity, line.reason or line.status) for line in plan_order(state, POLICY)
    ] == expected_lines


def test_a_supplier_order_that_the_record_has_lost_still_counts():
    assert merge_supplier_orders((), [SENT], {}, ()) == (SENT,)


@pytest.mark.parametrize(
    ("notices", "order_fields", "expected_writes", "expected_problem_count"),
    [
        ([build_notice("P1", 1), build_notice("P2", 1)], {}, [(1, ["P1"]), (1, ["P2"])], 0),
        ([build_notice("P1", 1), build_notice("P2", 0)], {}, [(1, ["P1", "P2"])], 0),
        ([build_notice("P1", 9)], {"open_quantity": 5}, [(2, ["P1"])], 0),
        ([build_notice("P1", supplier_sku="3-16-148410-X")], {}, [(2, ["P1"])], 0),
        ([build_notice("", 1), build_notice("P1", 1)], {}, [(1, ["P1"])], 0),
        ([build_notice("", 1)], {"open_quantity": 1, "fulfillments": build_fulfillment(1)}, [], 0),
        ([build_notice("p 1", 1)], {"open_quantity": 1, "fulfillments": build_fulfillment(1, "P1")}, [], 0),
        ([build_notice("P1")], {"fulfillments": build_fulfillment(2, "P1", is_cancelled=True)}, [], 0),
        ([build_notice("P1")], {"open_units": (), "fulfillments": build_fulfillment(2)}, [(0, ["P1"])], 0),
        (
            [build_notice("P1", 1)],
            {"open_quantity": 1, "fulfillments": build_fulfillment(1)},
            [(0, ["P1"])],
            0,
        ),
        ([build_notice("P1")], {"open_units": ()}, [], 1),
        (
            [build_notice("", is_refusal=True)],
            {"open_units": (), "fulfillments": build_fulfillment(2)},
            [],
            1,
        ),
        ([build_notice("P1")], {"open_units": (OpenUnits("L", 2, "shop", is_on_hold=True),)}, [], 0),
    ],
)
def test_the_plan_of_shipments(notices, order_fields, expected_writes, expected_problem_count):
    plan = plan_shipments(build_state(SENT, notices=notices, **order_fields))
    writes = [(write.units.total(), [item.number for item in write.trackings]) for write in plan.writes]
    assert (writes, len(plan.problems)) == (expected_writes, expected_problem_count)


@pytest.mark.parametrize(
    ("order_name", "prefix", "used_references", "expected_reference"),
    [("#1042", "", [], "1042-A"), ("#1042", "X-", ["1042-A"], "X-1042-B"), ("../DE 7/ä", "", [], "DE-7-A")],
)
def test_a_reference_is_new_and_safe_in_a_file_name(order_name, prefix, used_references, expected_reference):
    assert build_reference(order_name, prefix, used_references) == expected_reference

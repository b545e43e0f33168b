"""Order nodes that the sandbox does not produce, and the times of partial fulfillments."""

import pytest

from shelfsync.shopify.order_parsing import parse_order_lines

LINE_ITEM = {"id": "gid://shopify/LineItem/1"}
LOCATION = {"id": "gid://shopify/Location/7"}


def build_fulfillment(quantity, day=2, status="SUCCESS"):
    lines = {"nodes": [{"quantity": quantity, "lineItem": LINE_ITEM}]}
    created_at = f"2027-01-0{day}T00:00:00Z"
    return {"status": status, "createdAt": created_at, "fulfillmentLineItems": lines}


def build_refund(quantity, restock_type):
    restocked = restock_type != "NO_RESTOCK"
    line = {"quantity": quantity, "restockType": restock_type, "restocked": restocked, "lineItem": LINE_ITEM}
    line["location"] = LOCATION if restocked else None
    return {"processedAt": "2027-01-09T00:00:00Z", "refundLineItems": {"nodes": [line]}}


def parse_line(current, unfulfilled, fulfillments=(), refunds=(), cancelled_at=None):
    """Parse an order with one line of 3 units."""
    quantities = {"quantity": 3, "currentQuantity": current, "unfulfilledQuantity": unfulfilled}
    order_node = {
        "id": "gid://shopify/Order/1",
        "name": "#1001",
        "createdAt": "2027-01-01T00:00:00Z",
        "updatedAt": "2027-01-20T00:00:00Z",
        "cancelledAt": cancelled_at,
        "test": False,
        "lineItems": {"nodes": [{**LINE_ITEM, "sku": "", "variant": None, **quantities}]},
        "fulfillments": fulfillments,
        "refunds": refunds,
    }
    return parse_order_lines(order_node)[0]


CANCELLED_AT = "2027-01-08T00:00:00Z"

# The arguments of `parse_line`, the expected day of `fulfilled_at`, and the expected restocked quantity.
CASES = {
    "partly shipped": ((3, 2, [build_fulfillment(1)]), None, 0),
    "shipped in parts": ((3, 0, [build_fulfillment(2, day=5), build_fulfillment(1)]), 5, 0),
    "pending fulfillment": ((3, 0, [build_fulfillment(3, status="PENDING")]), None, 0),
    "cancelled fulfillment": ((3, 3, [build_fulfillment(3, status="CANCELLED")]), None, 0),
    "fulfillment without a quantity": ((3, 3, [build_fulfillment(None)]), None, 0),
    "unfulfilled quantity includes a removed unit": ((2, 3), None, 1),
    "removed by an edit, the rest shipped": ((2, 0, [build_fulfillment(2)]), 2, 1),
    "cancellation changes no line": ((3, 3, [], [], CANCELLED_AT), 8, 3),
    "cancelled after a shipment": ((3, 2, [build_fulfillment(1)], [], CANCELLED_AT), 8, 2),
    "legacy restock before shipment": ((2, 2, [], [build_refund(1, "LEGACY_RESTOCK")]), None, 1),
    "legacy restock after shipment": (
        (2, 0, [build_fulfillment(3)], [build_refund(1, "LEGACY_RESTOCK")]),
        2,
        1,
    ),
    "return": ((2, 0, [build_fulfillment(3)], [build_refund(1, "RETURN")]), 2, 1),
    "shipped unit refunded": ((2, 0, [build_fulfillment(3)], [build_refund(1, "NO_RESTOCK")]), 2, 0),
    "unshipped unit refunded": ((2, 0, [build_fulfillment(2)], [build_refund(1, "NO_RESTOCK")]), 9, 0),
}


@pytest.mark.parametrize(("arguments", "expected_day", "expected_restocked"), CASES.values(), ids=CASES)
def test_fulfillment_time_and_restocked_quantity(arguments, expected_day, expected_restocked):
    line = parse_line(*arguments)
    assert line.fulfilled_at == (expected_day and f"2027-01-{expected_day:02} 00:00:00")
    assert sum(restock.quantity for restock in line.restocks) == expected_restocked
    assert line.sku is None

"""Converts an order node to its lines, by working out which units are open and which were restocked."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from shelfsync.model.orders import RemoteOrderLine, Restock
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import parse_gid
from shelfsync.shopify.parsing import parse_timestamp

# A fulfillment service has been asked to ship the units, and has not done so yet.
_UNSHIPPED_FULFILLMENT_STATUSES = ("PENDING", "OPEN")


class _RefundLine(NamedTuple):
    created_at: str
    quantity: int
    # NO_RESTOCK and LEGACY_RESTOCK do not say whether the units had been shipped.
    restock_type: str
    location_id: str | None


@dataclass
class _LineEvents:
    """The parts of an order's fulfillments and refunds that concern one line."""

    shipped_quantity: int = 0
    shipment_times: list[str] = field(default_factory=list)
    awaiting_shipment_quantity: int = 0
    refund_lines: list[_RefundLine] = field(default_factory=list)


def parse_order_lines(order_node: JsonObject) -> list[RemoteOrderLine]:
    """Convert a node of the query `Orders` whose connections are complete."""
    events_by_line_gid = _collect_line_events(order_node)
    return [
        _parse_line(order_node, line_node, events_by_line_gid[line_node["id"]])
        for line_node in order_node["lineItems"]["nodes"]
    ]


def _collect_line_events(order_node: JsonObject) -> defaultdict[str, _LineEvents]:
    events_by_line_gid: defaultdict[str, _LineEvents] = defaultdict(_LineEvents)
    for fulfillment in order_node["fulfillments"]:
        for node in fulfillment["fulfillmentLineItems"]["nodes"]:
            events = events_by_line_gid[node["lineItem"]["id"]]
            if fulfillment["status"] == "SUCCESS":
                events.shipped_quantity += node["quantity"] or 0
                events.shipment_times.append(parse_timestamp(fulfillment["createdAt"]))
            elif fulfillment["status"] in _UNSHIPPED_FULFILLMENT_STATUSES:
                events.awaiting_shipment_quantity += node["quantity"] or 0
    for refund in sorted(order_node["refunds"], key=lambda refund: refund["processedAt"]):
        for node in refund["refundLineItems"]["nodes"]:
            refund_line = _RefundLine(
                created_at=parse_timestamp(refund["processedAt"]),
                quantity=node["quantity"],
                restock_type=node["restockType"] if node["restocked"] else "NO_RESTOCK",
                location_id=_parse_optional_id(node["location"]),
            )
            events_by_line_gid[node["lineItem"]["id"]].refund_lines.append(refund_line)
    return events_by_line_gid


def _parse_line(order_node: JsonObject, line_node: JsonObject, events: _LineEvents) -> RemoteOrderLine:
    unshipped_quantity = max(line_node["quantity"] - events.shipped_quantity, 0)
    open_quantity = 0
    if not order_node["cancelledAt"]:
        unfulfilled_quantity = line_node["unfulfilledQuantity"] + events.awaiting_shipment_quantity
        open_quantity = min(unfulfilled_quantity, line_node["currentQuantity"], unshipped_quantity)

    restocks = [
        Restock(refund_line.quantity, refund_line.created_at, refund_line.location_id)
        for refund_line in events.refund_lines
        if refund_line.restock_type != "NO_RESTOCK"
    ]
    removal_times, unrecorded_quantity = _match_removals(unshipped_quantity - open_quantity, events)
    if unrecorded_quantity:
        # A cancellation or an edit need not leave a refund. Both restock by default.
        removed_at = parse_timestamp(order_node["cancelledAt"] or order_node["updatedAt"])
        restocks.append(Restock(unrecorded_quantity, removed_at))
        # `updatedAt` moves with every later change, so it is used only if there is no other time.
        if order_node["cancelledAt"] or not (removal_times or events.shipment_times):
            removal_times.append(removed_at)

    return RemoteOrderLine(
        id=parse_gid(line_node["id"]),
        order_id=parse_gid(order_node["id"]),
        order_name=order_node["name"],
        sku=(line_node["sku"] or "").strip() or None,
        variant_id=_parse_optional_id(line_node["variant"]),
        quantity=line_node["quantity"],
        created_at=parse_timestamp(order_node["createdAt"]),
        updated_at=parse_timestamp(order_node["updatedAt"]),
        fulfilled_at=None if open_quantity else max(events.shipment_times + removal_times, default=None),
        restocks=tuple(restocks),
    )


def _match_removals(removed_quantity: int, events: _LineEvents) -> tuple[list[str], int]:
    """Match the `removed_quantity` units that are neither open nor shipped to refunds.

    Return the times of those refunds, and the number of units that no refund covers.
    """
    candidates = [line for line in events.refund_lines if line.restock_type != "RETURN"]
    # CANCEL comes first, because only that type is certain to concern unshipped units.
    candidates.sort(key=lambda line: line.restock_type != "CANCEL")
    removal_times = []
    for refund_line in candidates:
        if removed_quantity > 0:
            removal_times.append(refund_line.created_at)
            removed_quantity -= refund_line.quantity
    return removal_times, max(removed_quantity, 0)


def _parse_optional_id(node: JsonObject | None) -> str | None:
    return parse_gid(node["id"]) if node else None

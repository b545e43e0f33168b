"""Describes routing's writes to an order as rows of `changes`, one for each order line."""

from collections.abc import Iterator, Sequence

from shelfsync.model.routing import OrderValue, RemoteOrder, SupplierOrder, SupplierOrderLine, Tracking
from shelfsync.resources.orders.shipment_rules import FulfillmentWrite
from shelfsync.store.outbox import Write


def iter_record_writes(
    order: RemoteOrder, supplier_orders: Sequence[SupplierOrder]
) -> Iterator[Write[OrderValue]]:
    """Yield a write for each line in which `supplier_orders` differ from the record of `order`."""
    old_entries = {
        (supplier_order.reference, line.line_id): (supplier_order, line)
        for supplier_order in order.supplier_orders
        for line in supplier_order.lines
    }
    for supplier_order in supplier_orders:
        for line in supplier_order.lines:
            old_text, new_text = "", _format_line(supplier_order, line)
            if old_entry := old_entries.get((supplier_order.reference, line.line_id)):
                old_text, old_order = _format_line(*old_entry), old_entry[0]
                if old_order.attempt_id != supplier_order.attempt_id:
                    new_text += ", new attempt"
                elif old_order.address_digest != supplier_order.address_digest:
                    new_text += ", address change noted"
            if old_text != new_text:
                yield Write(line.sku, OrderValue(old_text), OrderValue(new_text))


def iter_fulfillment_writes(order: RemoteOrder, write: FulfillmentWrite) -> Iterator[Write[OrderValue]]:
    """Yield a write for each line of the fulfillment that `write` creates or updates."""
    old_fulfillment = next((item for item in order.fulfillments if item.id == write.fulfillment_id), None)
    quantities = old_fulfillment.quantities_by_line_id if old_fulfillment else write.count_units_by_line_id()
    for line in write.supplier_order.lines:
        if quantity := quantities.get(line.line_id):
            prefix = f"{write.supplier_order.reference}: {quantity} fulfilled, "
            old_text = prefix + format_trackings(old_fulfillment.trackings) if old_fulfillment else ""
            yield Write(
                line.sku, OrderValue(old_text), OrderValue(prefix + format_trackings(write.trackings))
            )


def format_trackings(trackings: Sequence[Tracking]) -> str:
    return ", ".join(f"{item.carrier} {item.number or item.url}".strip() for item in trackings) or "untracked"


def _format_line(supplier_order: SupplierOrder, line: SupplierOrderLine) -> str:
    parts = [f"{supplier_order.reference}: {line.quantity} from {supplier_order.supplier or 'any supplier'}"]
    parts.append(supplier_order.state)
    if line.refused_quantity:
        parts.append(f"{line.refused_quantity} refused")
    if line.cancelled_quantity:
        parts.append(f"{line.cancelled_quantity} cancelled")
    parts += (f"{reason} approved" for reason in supplier_order.approved_reasons)
    return ", ".join(parts)

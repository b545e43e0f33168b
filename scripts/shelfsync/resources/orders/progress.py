"""How much of each supplier order is shipped, refused or outstanding. The functions are pure."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.model.routing import (
    RemoteFulfillment,
    RemoteOrder,
    SendState,
    ShipmentNotice,
    SupplierOrder,
    SupplierOrderLine,
)


class LineProgress(NamedTuple):
    """The state of the units of `line`, which belongs to `supplier_order`."""

    supplier_order: SupplierOrder
    line: SupplierOrderLine
    # The fulfillments that count as this supplier order's, with their units of the line.
    shipments: tuple[tuple[RemoteFulfillment, int], ...] = ()

    @property
    def shipped_quantity(self) -> int:
        return sum(quantity for _, quantity in self.shipments)

    @property
    def outstanding_quantity(self) -> int:
        """The units that the supplier, or the merchant for a manual supplier order, has yet to ship."""
        line = self.line
        return max(line.quantity - line.refused_quantity - line.cancelled_quantity - self.shipped_quantity, 0)


def list_notices(supplier_order: SupplierOrder, notices: Iterable[ShipmentNotice]) -> list[ShipmentNotice]:
    """Return those of an order's `notices` that refer to `supplier_order`."""
    key = (supplier_order.supplier, supplier_order.reference.upper())
    return [notice for notice in notices if (notice.supplier, notice.reference.upper()) == key]


def list_named_lines(supplier_order: SupplierOrder, notice: ShipmentNotice) -> list[SupplierOrderLine]:
    """Return the lines that `notice` names by the supplier's article number, or else by SKU or barcode."""
    name = notice.supplier_sku.casefold()
    if not name:
        return list(supplier_order.lines)
    lines = [line for line in supplier_order.lines if line.supplier_sku.casefold() == name]
    barcode_key = get_barcode_key(notice.supplier_sku)
    return lines or [
        line
        for line in supplier_order.lines
        if line.sku.casefold() == name or (line.barcode and get_barcode_key(line.barcode) == barcode_key)
    ]


def merge_supplier_orders(
    recorded: Sequence[SupplierOrder],
    stored: Sequence[SupplierOrder],
    outcomes_by_attempt_id: Mapping[str, SendState],
    notices: Sequence[ShipmentNotice],
) -> tuple[SupplierOrder, ...]:
    """Return the supplier orders that are `recorded` in Shopify, with the local outcomes and refusals.

    A `stored` one that the record lacks is kept, so that deleting the metafield sends nothing again.
    """
    recorded_references = {supplier_order.reference for supplier_order in recorded}
    merged = []
    for supplier_order in [
        *recorded,
        *(item for item in stored if item.reference not in recorded_references),
    ]:
        if supplier_order.state == SendState.SENDING:
            state = outcomes_by_attempt_id.get(supplier_order.attempt_id, SendState.SENDING)
            supplier_order = replace(supplier_order, state=state)
        own_notices = list_notices(supplier_order, notices)
        if own_notices and supplier_order.state != SendState.MANUAL:
            # Only a supplier that has the order can report on it.
            supplier_order = replace(_apply_refusals(supplier_order, own_notices), state=SendState.SENT)
        merged.append(supplier_order)
    return tuple(merged)


def _apply_refusals(supplier_order: SupplierOrder, notices: Sequence[ShipmentNotice]) -> SupplierOrder:
    refused_quantities = Counter[str]()
    for notice in notices:
        # The quantity of a row without an article number cannot be assigned to a line.
        remaining_quantity = notice.quantity if notice.supplier_sku else None
        for line in list_named_lines(supplier_order, notice) if notice.is_refusal else ():
            quantity = (
                line.quantity if remaining_quantity is None else line.convert_to_units(remaining_quantity)
            )
            refused_quantities[line.line_id] = max(refused_quantities[line.line_id], quantity)
            if remaining_quantity is not None:
                remaining_quantity -= quantity * (line.pack_size or 1)
    lines = tuple(
        replace(line, refused_quantity=max(line.refused_quantity, refused_quantities[line.line_id]))
        for line in supplier_order.lines
    )
    return replace(supplier_order, lines=lines)


def compute_progress(
    order: RemoteOrder,
    supplier_orders: Sequence[SupplierOrder],
    notices: Sequence[ShipmentNotice],
    supplier_location_ids: Collection[str],
) -> list[LineProgress]:
    """Return the progress of each line of the `supplier_orders` that have left or are manual.

    A fulfillment counts for the supplier order whose notice has its tracking number. Any other counts for
    the oldest one with outstanding units, unless it is from the merchant's own location.
    """
    progresses = [
        LineProgress(supplier_order, line)
        for supplier_order in supplier_orders
        if supplier_order.state != SendState.UNSENT
        for line in supplier_order.lines
    ]
    fulfillments = [fulfillment for fulfillment in order.fulfillments if not fulfillment.is_cancelled]
    unassigned_quantities = {item.id: Counter(item.quantities_by_line_id) for item in fulfillments}

    def assign_units(index: int, fulfillment: RemoteFulfillment, limit: int) -> None:
        progress, quantities = progresses[index], unassigned_quantities[fulfillment.id]
        quantity = min(quantities[progress.line.line_id], limit)
        if quantity > 0 and fulfillment.id not in progress.supplier_order.earlier_fulfillment_ids:
            quantities[progress.line.line_id] -= quantity
            progresses[index] = progress._replace(shipments=(*progress.shipments, (fulfillment, quantity)))

    for index, (supplier_order, line, _) in enumerate(progresses):
        tracking_keys = {notice.tracking.key for notice in list_notices(supplier_order, notices)}
        for fulfillment in fulfillments:
            if any(tracking.key in tracking_keys for tracking in fulfillment.trackings):
                assign_units(index, fulfillment, line.quantity - progresses[index].shipped_quantity)
    for index in range(len(progresses)):
        for fulfillment in fulfillments:
            if fulfillment.location_id in supplier_location_ids or not fulfillment.location_id:
                assign_units(index, fulfillment, progresses[index].outstanding_quantity)
    return progresses

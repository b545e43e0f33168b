"""Decides which fulfillments and tracking updates an order's shipment notices need. It does no I/O."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from shelfsync.core.parsing.cells import quote_truncated
from shelfsync.model.routing import (
    OpenUnits,
    RemoteFulfillment,
    ShipmentNotice,
    SupplierOrder,
    SupplierOrderLine,
    Tracking,
)
from shelfsync.resources.orders.progress import list_named_lines, list_notices
from shelfsync.resources.orders.rules import OrderState


@dataclass
class FulfillmentWrite:
    """A fulfillment to create from `units`, or new `trackings` for the existing `fulfillment_id`."""

    supplier_order: SupplierOrder
    trackings: list[Tracking]
    units: Counter[OpenUnits] = field(default_factory=Counter)
    fulfillment_id: str | None = None

    @property
    def can_be_duplicated(self) -> bool:
        """Whether enough units stay open for Shopify to accept the same creation a second time."""
        return bool(self.units) and all(2 * count <= units.quantity for units, count in self.units.items())

    def count_units_by_line_id(self) -> Counter[str]:
        return Counter(units.line_id for units in self.units.elements())


@dataclass
class ShipmentPlan:
    writes: list[FulfillmentWrite] = field(default_factory=list)
    # Messages on notices that can never be applied.
    problems: list[str] = field(default_factory=list)
    # Set if a parcel has to wait until the merchant releases a hold.
    is_blocked: bool = False


def plan_shipments(state: OrderState) -> ShipmentPlan:
    """Return what the order lacks of the parcels with an unapplied notice.

    The plan is the difference between the notices and the order's fulfillments, so after a lost response,
    a restore or a repeated file it is empty.
    """
    plan = ShipmentPlan()
    open_quantities = Counter({units: units.quantity for units in state.order.open_units})
    for supplier_order in state.supplier_orders:
        notices = list_notices(supplier_order, state.notices)
        planner = _ParcelPlanner(state, supplier_order, open_quantities, plan)
        for notice in notices:
            if not notice.is_applied:
                planner.report_contradiction(notice)
        for parcel_notices in _iter_parcels(notices):
            if not all(notice.is_applied for notice in parcel_notices):
                planner.add_parcel(parcel_notices)
    return plan


def apply_writes(state: OrderState, writes: Sequence[FulfillmentWrite]) -> OrderState:
    """Return `state` after Shopify has confirmed `writes`. Reading a closed order again would cost more."""
    open_quantities = Counter({units: units.quantity for units in state.order.open_units})
    fulfillments = {fulfillment.id: fulfillment for fulfillment in state.order.fulfillments}
    for index, write in enumerate(writes):
        trackings = tuple(write.trackings)
        if write.fulfillment_id:
            fulfillments[write.fulfillment_id] = replace(
                fulfillments[write.fulfillment_id], trackings=trackings
            )
        else:
            open_quantities -= write.units
            quantities = write.count_units_by_line_id()
            fulfillments[f"new {index}"] = RemoteFulfillment(f"new {index}", quantities, trackings)
    open_units = tuple(replace(units, quantity=quantity) for units, quantity in open_quantities.items())
    order = replace(state.order, open_units=open_units, fulfillments=tuple(fulfillments.values()))
    return state._replace(order=order)


def _iter_parcels(notices: Sequence[ShipmentNotice]) -> Iterator[list[ShipmentNotice]]:
    """Yield the notices of each parcel. Those with lines and tracking go first, as they say the most."""
    notices_by_key: dict[str, list[ShipmentNotice]] = {}
    for notice in notices:
        if not notice.is_refusal:
            notices_by_key.setdefault(notice.tracking.key, []).append(notice)
    parcels = [
        [notice for notice in parcel_notices if notice.supplier_sku] or parcel_notices
        for parcel_notices in notices_by_key.values()
    ]
    yield from sorted(parcels, key=lambda parcel: (not parcel[0].tracking.key, not parcel[0].supplier_sku))


class _ParcelPlanner:
    """Adds the parcels of one supplier order to `plan`, and takes their units from `open_quantities`."""

    def __init__(
        self,
        state: OrderState,
        supplier_order: SupplierOrder,
        open_quantities: Counter[OpenUnits],
        plan: ShipmentPlan,
    ) -> None:
        self._state = state
        self._supplier_order = supplier_order
        self._open_quantities = open_quantities
        self._plan = plan
        self._progress_by_line_id = {
            progress.line.line_id: progress
            for progress in state.list_progress()
            if progress.supplier_order.reference == supplier_order.reference
        }
        self._planned_quantities = Counter[str]()

    def report_contradiction(self, notice: ShipmentNotice) -> None:
        """Add a problem if `notice` names an article that was not ordered, or refuses what is fulfilled."""
        supplier, reference = self._supplier_order.supplier, self._supplier_order.reference
        lines = list_named_lines(self._supplier_order, notice)
        if not lines:
            article = quote_truncated(notice.supplier_sku)
            self._plan.problems.append(
                f"{supplier} reports the article {article}, which is not in {reference}"
            )
        elif notice.is_refusal and all(self._is_fulfilled(line.line_id) for line in lines):
            skus = ", ".join(line.sku for line in lines)
            self._plan.problems.append(f"{supplier} has refused {skus} of {reference}, which is fulfilled")

    def _is_fulfilled(self, line_id: str) -> bool:
        return not self._state.list_open_units(line_id) and any(
            line_id in fulfillment.quantities_by_line_id for fulfillment in self._state.order.fulfillments
        )

    def add_parcel(self, notices: Sequence[ShipmentNotice]) -> None:
        tracking = notices[-1].tracking
        # A cancelled fulfillment counts too: the merchant has undone it on purpose.
        fulfillments = [
            fulfillment
            for fulfillment in self._state.order.fulfillments
            if tracking.key in (item.key for item in fulfillment.trackings)
        ]
        quantities = self._count_parcel_units(notices)
        line_ids = set(quantities)
        if tracking.key and not fulfillments:
            fulfillments = self._add_late_tracking(quantities, tracking)
        for fulfillment in fulfillments:
            quantities -= Counter(fulfillment.quantities_by_line_id)
        if not tracking.key:
            # An untracked parcel cannot be recognized, so any shipped unit may be one of its own.
            quantities -= self._planned_quantities
            for line_id, progress in self._progress_by_line_id.items():
                quantities -= Counter({line_id: progress.shipped_quantity})
        units = self._select_units(quantities)
        if any(item.is_on_hold for item in units):
            self._plan.is_blocked = True
        elif units:
            self._add_creations(units, tracking)
        elif line_ids and not fulfillments and not self._add_tracking(line_ids, tracking):
            self._plan.problems.append(
                f"{self._supplier_order.supplier} has shipped {self._supplier_order.reference} "
                f"({tracking.key or 'untracked'}), but the order has no open unit for that parcel"
            )

    def _add_late_tracking(self, quantities: Counter[str], tracking: Tracking) -> list[RemoteFulfillment]:
        """Give `tracking` to an untracked fulfillment of exactly `quantities`, and return that, if any."""
        updated_ids = {write.fulfillment_id for write in self._plan.writes}
        for progress in self._progress_by_line_id.values():
            for fulfillment, _ in progress.shipments:
                is_untracked = not fulfillment.trackings and fulfillment.id not in updated_ids
                if is_untracked and Counter(fulfillment.quantities_by_line_id) == quantities:
                    update = FulfillmentWrite(self._supplier_order, [tracking], fulfillment_id=fulfillment.id)
                    self._plan.writes.append(update)
                    return [fulfillment]
        return []

    def _count_parcel_units(self, notices: Sequence[ShipmentNotice]) -> Counter[str]:
        """Return the units by line id that `notices` report. Without a quantity, that is all not refused."""
        quantities = Counter[str]()
        for notice in notices:
            remaining_quantity = notice.quantity if notice.supplier_sku else None
            lines = list_named_lines(self._supplier_order, notice)
            for line in lines:
                quantity = line.quantity - line.refused_quantity
                if remaining_quantity is not None:
                    quantity = line.convert_to_units(remaining_quantity)
                    if line is not lines[-1]:
                        quantity = min(quantity, self._count_assignable_units(line, notice.tracking))
                    remaining_quantity -= quantity * (line.pack_size or 1)
                elif notice.supplier_sku and not quantity:
                    # The supplier has shipped a line that it had refused.
                    quantity = line.quantity
                quantities[line.line_id] = max(quantities[line.line_id], quantity)
        return quantities

    def _count_assignable_units(self, line: SupplierOrderLine, tracking: Tracking) -> int:
        """Return the units of `line` that are not in another tracked parcel than `tracking`."""
        progress = self._progress_by_line_id.get(line.line_id)
        other_quantity = sum(
            quantity
            for fulfillment, quantity in (progress.shipments if progress else ())
            if fulfillment.trackings and tracking.key not in (item.key for item in fulfillment.trackings)
        )
        assigned_quantity = other_quantity + self._planned_quantities[line.line_id] if tracking.key else 0
        return max(line.quantity - assigned_quantity, 0)

    def _select_units(self, quantities: Counter[str]) -> Counter[OpenUnits]:
        """Return open units for `quantities`, but no more than the supplier order has left to ship."""
        selected_units = Counter[OpenUnits]()
        for line_id, progress in self._progress_by_line_id.items():
            unshipped_quantity = progress.line.quantity - progress.shipped_quantity
            quantity = min(quantities[line_id], unshipped_quantity - self._planned_quantities[line_id])
            for units in sorted(self._state.list_open_units(line_id), key=lambda item: item.is_on_hold):
                selected_units[units] = max(min(quantity, self._open_quantities[units]), 0)
                quantity -= selected_units[units]
        return +selected_units

    def _add_creations(self, selected_units: Counter[OpenUnits], tracking: Tracking) -> None:
        """Add a fulfillment for each location of `selected_units`, as one cannot span locations."""
        writes_by_location_id: dict[str, FulfillmentWrite] = {}
        for units, quantity in selected_units.items():
            write = FulfillmentWrite(self._supplier_order, [tracking] if tracking.key else [])
            writes_by_location_id.setdefault(units.location_id, write).units[units] = quantity
            self._open_quantities[units] -= quantity
            self._planned_quantities[units.line_id] += quantity
        self._plan.writes += writes_by_location_id.values()

    def _add_tracking(self, line_ids: set[str], tracking: Tracking) -> bool:
        """Add `tracking` to a fulfillment that has units of `line_ids`, and return whether there is one."""
        writes = reversed(self._plan.writes)
        own_writes = [write for write in writes if write.supplier_order == self._supplier_order]
        candidates = [write for write in own_writes if any(item.line_id in line_ids for item in write.units)]
        updates_by_id = {write.fulfillment_id: write for write in own_writes}
        for line_id, progress in self._progress_by_line_id.items():
            for fulfillment, _ in progress.shipments if line_id in line_ids else ():
                trackings = list(fulfillment.trackings)
                update = FulfillmentWrite(self._supplier_order, trackings, fulfillment_id=fulfillment.id)
                candidates.append(updates_by_id.get(fulfillment.id, update))
        if candidates and tracking.key:
            write = min(candidates, key=lambda candidate: bool(candidate.trackings))
            write.trackings.append(tracking)
            if write not in own_writes:
                self._plan.writes.append(write)
        return bool(candidates)

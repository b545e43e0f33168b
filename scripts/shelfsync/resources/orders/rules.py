"""Decides which units of an order go to which supplier, and which wait or are held. It does no I/O."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import count, product
from string import ascii_uppercase
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.config.orders import OrdersConfig
from shelfsync.core.timestamps import add_duration
from shelfsync.model.inventory import UNKNOWN_FEED
from shelfsync.model.routing import (
    OpenUnits,
    RemoteOrder,
    RoutedLine,
    RoutingReason,
    RoutingStatus,
    SendState,
    ShipmentNotice,
    SupplierOrder,
)
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.resources.orders.progress import LineProgress, compute_progress, merge_supplier_orders

# Stands for units that any of several items may have given.
UNKNOWN_ITEM = SupplierItem(UNKNOWN_FEED)


class LineSupply(NamedTuple):
    """What stock knows of an order line."""

    sku: str
    # The reserved units by supplier and article number.
    quantities_by_item: Mapping[SupplierItem, int]
    # The locations at which a feed stocks the SKU.
    location_ids: Collection[str]


class RoutingPolicy(NamedTuple):
    """The settings and the time under which orders are planned. The mappings are by supplier."""

    settings: Mapping[str, OrdersConfig]
    enabled_times: Mapping[str, str]
    now: str


class OrderState(NamedTuple):
    """An order with all that is known of it."""

    order: RemoteOrder
    # The order's record, merged with the local outcomes and refusals.
    supplier_orders: tuple[SupplierOrder, ...]
    supplies_by_line_id: Mapping[str, LineSupply]
    notices: Sequence[ShipmentNotice] = ()

    def with_record(self, supplier_orders: Sequence[SupplierOrder]) -> "OrderState":
        """Return the state once `supplier_orders` have been written to the order."""
        order = replace(self.order, supplier_orders=tuple(supplier_orders))
        return self._replace(order=order, supplier_orders=order.supplier_orders)

    def with_outcomes(self, outcomes_by_attempt_id: Mapping[str, SendState]) -> "OrderState":
        merged = merge_supplier_orders(self.supplier_orders, (), outcomes_by_attempt_id, self.notices)
        return self._replace(supplier_orders=merged)

    def list_progress(self) -> list[LineProgress]:
        location_ids = {item for supply in self.supplies_by_line_id.values() for item in supply.location_ids}
        return compute_progress(self.order, self.supplier_orders, self.notices, location_ids)

    def list_open_units(self, line_id: str) -> list[OpenUnits]:
        """Return the line's open units, without those that the merchant's own locations are to ship."""
        supply = self.supplies_by_line_id.get(line_id)
        return [
            units
            for units in self.order.open_units
            if units.line_id == line_id
            and (not supply or not supply.location_ids or units.location_id in supply.location_ids)
        ]


class _RoutingDecision(NamedTuple):
    status: RoutingStatus
    reason: RoutingReason | None = None
    message: str = ""


def plan_order(state: OrderState, policy: RoutingPolicy) -> list[RoutedLine]:
    """Return the order's units that are not sent or not shipped. The unsent, pending ones are due."""
    order, progresses = state.order, state.list_progress()
    skus_by_line_id = {line_id: supply.sku for line_id, supply in state.supplies_by_line_id.items()}
    skus_by_line_id |= {line.line_id: line.sku for entry in state.supplier_orders for line in entry.lines}
    routed_lines: list[RoutedLine] = []
    for line_id, sku in skus_by_line_id.items():
        line_progresses = [progress for progress in progresses if progress.line.line_id == line_id]
        open_quantity = sum(units.quantity for units in state.list_open_units(line_id))
        for progress in line_progresses:
            needed_quantity = min(progress.outstanding_quantity, open_quantity)
            open_quantity -= needed_quantity
            routed_lines += _plan_sent_units(order, progress, needed_quantity, policy)
        for item, quantity, supplier_order in _iter_assignments(state, line_id, line_progresses):
            supplier = item.supplier
            quantity = min(quantity, open_quantity)
            open_quantity -= quantity
            if quantity > 0 and policy.settings and supplier in (*policy.settings, UNKNOWN_FEED):
                reference = supplier_order.reference if supplier_order else ""
                decision = _decide_unsent_units(state, line_id, supplier, supplier_order, policy)
                fields = (line_id, sku, quantity, *item, reference, False, order.created_at, *decision)
                routed_lines.append(RoutedLine(order.id, order.name, *fields))
    return routed_lines


def _iter_assignments(
    state: OrderState, line_id: str, progresses: Sequence[LineProgress]
) -> Iterator[tuple[SupplierItem, int, SupplierOrder | None]]:
    """Yield the item, quantity and any unsent supplier order of the line's units that have not left."""
    ordered_quantities = Counter[SupplierItem]()
    for progress in progresses:
        quantity = progress.outstanding_quantity + progress.shipped_quantity
        ordered_quantities[progress.supplier_order.get_item(progress.line)] += quantity
    for supplier_order in state.supplier_orders:
        for line in supplier_order.lines:
            if supplier_order.state == SendState.UNSENT and line.line_id == line_id:
                ordered_quantities[supplier_order.get_item(line)] += line.quantity
                yield supplier_order.get_item(line), line.quantity, supplier_order
    supply = state.supplies_by_line_id.get(line_id)
    reserved_quantities = Counter(supply.quantities_by_item if supply else {})
    # Units may have been ordered from another supplier than the one that they are reserved from.
    remaining_quantity = reserved_quantities.total() - ordered_quantities.total()
    for item, quantity in (reserved_quantities - ordered_quantities).items():
        yield item, max(min(quantity, remaining_quantity), 0), None
        remaining_quantity -= quantity


def list_refused_items(supplier_orders: Sequence[SupplierOrder], line_id: str) -> list[SupplierItem]:
    return [
        supplier_order.get_item(line)
        for supplier_order in supplier_orders
        for line in supplier_order.lines
        if line.line_id == line_id and line.refused_quantity
    ]


def _decide_unsent_units(
    state: OrderState,
    line_id: str,
    supplier: str,
    supplier_order: SupplierOrder | None,
    policy: RoutingPolicy,
) -> _RoutingDecision:
    order = state.order
    if order.is_test:
        return _RoutingDecision(RoutingStatus.WAITING, RoutingReason.TEST_ORDER, "a test order is never sent")
    if order.is_archived:
        return _RoutingDecision(RoutingStatus.WAITING, RoutingReason.ARCHIVED, "the order is archived")
    approved_reasons = supplier_order.approved_reasons if supplier_order else ()
    for reason, message in _iter_holds(state, line_id, supplier, policy, is_assigned=bool(supplier_order)):
        if reason not in approved_reasons:
            return _RoutingDecision(RoutingStatus.HELD, reason, message)
    for reason, message in _iter_waits(state, line_id, policy.settings[supplier], policy.now):
        return _RoutingDecision(RoutingStatus.WAITING, reason, message)
    return _RoutingDecision(RoutingStatus.PENDING)


def _iter_holds(
    state: OrderState, line_id: str, supplier: str, policy: RoutingPolicy, *, is_assigned: bool
) -> Iterator[tuple[RoutingReason, str]]:
    """Yield what an operator must decide. `is_assigned` units are in a supplier order already."""
    order = state.order
    if order.read_error:
        yield RoutingReason.UNREADABLE, order.read_error
    if not is_assigned:
        refusing_suppliers = [item.supplier for item in list_refused_items(state.supplier_orders, line_id)]
        if refusing_suppliers:
            yield RoutingReason.REFUSED, f"refused by {', '.join(dict.fromkeys(refusing_suppliers))}"
        # Shopify truncates the creation time to seconds.
        enabled_at = policy.enabled_times.get(supplier) or min(policy.enabled_times.values())
        if order.created_at[:19] < enabled_at[:19]:
            yield RoutingReason.BEFORE_ROUTING, "placed before routing was switched on"
        if supplier == UNKNOWN_FEED:
            yield RoutingReason.SUPPLIER_UNKNOWN, "it is unknown which supplier's unit was sold"
    if order.is_risky:
        yield RoutingReason.RISK, "Shopify judges the order risky"
    if not order.address:
        yield RoutingReason.NO_ADDRESS, "the order has no shipping address"
    if not all(units.is_for_shipping for units in state.list_open_units(line_id)):
        yield RoutingReason.NOT_FOR_SHIPPING, "the order is for pickup or local delivery"


def _iter_waits(
    state: OrderState, line_id: str, settings: OrdersConfig, now: str
) -> Iterator[tuple[RoutingReason, str]]:
    order = state.order
    if order.payment_status not in settings.payment_statuses:
        yield RoutingReason.UNPAID, f"the payment status is {order.payment_status}"
    if order.is_risk_pending:
        yield RoutingReason.RISK_PENDING, "Shopify's risk assessment is pending"
    if order.is_edit_requested:
        yield RoutingReason.EDIT_REQUESTED, "the customer has requested an edit"
    if any(units.is_on_hold for units in state.list_open_units(line_id)):
        yield RoutingReason.ON_HOLD, "the fulfillment is on hold or scheduled"
    due_at = add_duration(order.created_at, timedelta(minutes=settings.wait_minutes))
    if settings.wait_minutes and now < due_at:
        yield RoutingReason.WAIT_MINUTES, f"due at {due_at[:16]} UTC"


def _plan_sent_units(
    order: RemoteOrder, progress: LineProgress, needed_quantity: int, policy: RoutingPolicy
) -> Iterator[RoutedLine]:
    """Yield the outstanding units of `progress`, of which the order still needs `needed_quantity`."""
    supplier_order, line, _ = progress
    if not supplier_order.may_be_at_supplier:
        return
    supplier, reference = supplier_order.supplier, supplier_order.reference

    def build_line(quantity: int, decision: _RoutingDecision) -> RoutedLine:
        is_sent = supplier_order.state == SendState.SENT or decision.reason == RoutingReason.CANCELLED
        fields = (line.line_id, line.sku, quantity, supplier, line.supplier_sku, reference, is_sent)
        return RoutedLine(order.id, order.name, *fields, supplier_order.attempted_at, *decision)

    if needed_quantity:
        yield build_line(needed_quantity, _decide_sent_units(order, supplier_order, policy))
    if progress.outstanding_quantity > needed_quantity:
        cause = "cancelled" if order.is_cancelled else "refunded, removed or shipped from elsewhere"
        message = f"{cause} after it was sent: ask {supplier} not to ship it under {reference}"
        decision = _RoutingDecision(RoutingStatus.HELD, RoutingReason.CANCELLED, message)
        yield build_line(progress.outstanding_quantity - needed_quantity, decision)


def _decide_sent_units(
    order: RemoteOrder, supplier_order: SupplierOrder, policy: RoutingPolicy
) -> _RoutingDecision:
    supplier, reference = supplier_order.supplier, supplier_order.reference
    if order.read_error:
        return _RoutingDecision(RoutingStatus.HELD, RoutingReason.UNREADABLE, order.read_error)
    if supplier_order.state == SendState.SENDING:
        return _RoutingDecision(
            RoutingStatus.WAITING, RoutingReason.SENDING, "an attempt to send it has no outcome yet"
        )
    if supplier_order.state == SendState.UNKNOWN:
        message = f"it is unknown whether it arrived: ask {supplier} about {reference}"
        return _RoutingDecision(RoutingStatus.HELD, RoutingReason.OUTCOME_UNKNOWN, message)
    if supplier_order.address_digest and supplier_order.address_digest != order.address_digest:
        message = f"the address changed after it was sent: give {supplier} the new one for {reference}"
        return _RoutingDecision(RoutingStatus.HELD, RoutingReason.ADDRESS_CHANGED, message)
    settings = policy.settings.get(supplier)
    if settings and policy.now > add_duration(
        supplier_order.attempted_at, timedelta(settings.ship_within_days)
    ):
        message = f"not shipped within {settings.ship_within_days} days: ask {supplier} about {reference}"
        return _RoutingDecision(RoutingStatus.WAITING, RoutingReason.OVERDUE, message)
    return _RoutingDecision(RoutingStatus.WAITING)


def build_reference(order_name: str, prefix: str, used_references: Collection[str]) -> str:
    """Return the reference of an order's next supplier order: 1042-A, 1042-B and so on for "#1042".

    The suffix is a letter, because a spreadsheet converts 2027-1 to a date.
    """
    stem = prefix + (re.sub("[^A-Za-z0-9]+", "-", order_name).strip("-") or "0")
    suffixes = (
        "".join(letters) for length in count(1) for letters in product(ascii_uppercase, repeat=length)
    )
    used_suffixes = {reference.rpartition("-")[2] for reference in used_references}
    return next(f"{stem}-{suffix}" for suffix in suffixes if suffix not in used_suffixes)

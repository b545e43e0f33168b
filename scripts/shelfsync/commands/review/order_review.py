"""Lists the held orders, and applies an operator's decision to one. The decision is recorded in Shopify."""

from collections.abc import Sequence

import click
from msgspec.structs import replace

from shelfsync.commands.reports.sku_resolution import list_sku_spellings
from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.core.output import print_heading
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.model.routing import RoutedLine, RoutingReason, RoutingStatus, SendState, SupplierOrder
from shelfsync.resources.orders.order_files import build_supplier_orders
from shelfsync.resources.orders.planner import OrderPlanner, format_hold, needs_operator, open_planner
from shelfsync.resources.orders.rules import OrderState
from shelfsync.shopify.routing import fetch_orders_by_id
from shelfsync.store import routing
from shelfsync.store.context import RunContext
from shelfsync.store.run_log import sanitize_line

_ALERT_REASONS = (RoutingReason.CANCELLED, RoutingReason.ADDRESS_CHANGED)
_APPROVABLE_REASONS = (
    RoutingReason.BEFORE_ROUTING,
    RoutingReason.RISK,
    RoutingReason.NOT_FOR_SHIPPING,
    RoutingReason.SUPPLIER_UNKNOWN,
    RoutingReason.REFUSED,
)


def show_held_orders(run: RunContext) -> int:
    """Print each held order line that needs an operator, and return their number."""
    lines = list(filter(needs_operator, routing.list_routed_lines(run.db)))
    if lines:
        print_heading(f"{format_count(len(lines), 'order line[s]')} held. Each order is decided by name.")
    for line in lines:
        click.echo(sanitize_line(f"  {format_hold(line)}"))
    return len(lines)


def review_named_orders(
    run: RunContext, names: Sequence[str], *, is_approved: bool, supplier: str | None = None
) -> list[str]:
    """Decide on each of `names` that is an order's name or a reference, and return the others: the SKUs."""
    order_names = [
        name for name in names if routing.find_order_ids(run.db, name) and not list_sku_spellings(run, name)
    ]
    if supplier and not order_names:
        raise ConfigError("--supplier needs the name of a held order, such as '#1042'.")
    for name in order_names:
        _review_order(run, name, is_approved=is_approved, supplier=supplier)
    return [name for name in names if name not in order_names]


def _review_order(run: RunContext, name: str, *, is_approved: bool, supplier: str | None = None) -> None:
    """Approve or reject what is held of the order or reference `name`, if it is still held as listed."""
    db = run.db
    order_id, *other_ids = routing.find_order_ids(db, name)
    if other_ids:
        raise ConfigError(f"Several orders have the name or reference {name!r}: use the other of the two.")
    with open_planner(run) as planner:
        listed_keys = {
            (line.line_id, line.reference, line.reason) for line in routing.list_routed_lines(db, [order_id])
        }
        states = planner.load_states(fetch_orders_by_id(planner.shop, [order_id]))
        if not states:
            with open_transaction(db):
                routing.replace_routed_lines(db, order_id, ())
            click.echo(sanitize_line(f"{name} is no longer in Shopify, and is not listed any more."))
            return
        (state,) = states
        lines = [
            line
            for line in planner.plan_order(state)
            if name == state.order.name or name.upper() == line.reference.upper()
            # A hold that has arisen since the last run is reported first.
            if line.status != RoutingStatus.HELD or (line.line_id, line.reference, line.reason) in listed_keys
        ]
        decision = _OrderReview(planner, state, is_approved, supplier)
        decision.decide_lines(lines, is_named_by_reference=name != state.order.name)
        if decision.messages:
            supplier_orders = list(decision.supplier_orders.values())
            error = state.order.read_error or planner.write_records([(state.order, supplier_orders)])
            if error:
                raise ShelfsyncError(f"The decision on {name} was not recorded ({error}): try again.")
            state = state.with_record(supplier_orders)
        planner.save_states([state])
    for message in decision.messages:
        run.log.info(message)
        click.echo(sanitize_line(message))
    held_lines = [
        line for line in routing.list_routed_lines(db, [order_id]) if line.status == RoutingStatus.HELD
    ]
    for line in held_lines:
        click.echo(sanitize_line(f"Still held: {format_hold(line)}"))
    if not decision.messages:
        raise ConfigError(f"Nothing of {name} was {'approved' if is_approved else 'rejected'}.")


class _OrderReview:
    """Applies an approval or a rejection to `supplier_orders`, and describes it in `messages`."""

    def __init__(
        self, planner: OrderPlanner, state: OrderState, is_approved: bool, supplier: str | None
    ) -> None:
        self._planner = planner
        self._state = state
        self._is_approved = is_approved
        self._supplier = supplier
        self.supplier_orders = {
            supplier_order.reference: supplier_order for supplier_order in state.supplier_orders
        }
        self.messages: list[str] = []

    def decide_lines(self, lines: Sequence[RoutedLine], *, is_named_by_reference: bool) -> None:
        unsent_lines = []
        for line in lines:
            if line.reason in _ALERT_REASONS:
                self._acknowledge_alert(line)
            elif line.reason == RoutingReason.OUTCOME_UNKNOWN:
                # Sending again can cost money, so it is never part of a decision on the whole order.
                if is_named_by_reference:
                    self._set_outcome(self.supplier_orders[line.reference])
            elif not line.is_sent and line.reason != RoutingReason.SENDING:
                unsent_lines.append(line)
        if self._is_approved:
            self._approve_lines([line for line in unsent_lines if line.reason in _APPROVABLE_REASONS])
        else:
            held_lines = [line for line in unsent_lines if line.status == RoutingStatus.HELD]
            # With nothing held, a rejection keeps an order from being sent.
            self._reject_lines(held_lines if held_lines or self.messages else unsent_lines)

    def _acknowledge_alert(self, line: RoutedLine) -> None:
        supplier_order = self.supplier_orders[line.reference]
        if line.reason == RoutingReason.ADDRESS_CHANGED:
            supplier_order = replace(supplier_order, address_digest=self._state.order.address_digest)
        else:
            order_lines = tuple(
                replace(item, cancelled_quantity=item.cancelled_quantity + line.quantity)
                if item.line_id == line.line_id
                else item
                for item in supplier_order.lines
            )
            supplier_order = replace(supplier_order, lines=order_lines)
        self.supplier_orders[line.reference] = supplier_order
        self.messages.append(
            f"Noted that {line.supplier} knows of the change to {line.sku} in {line.reference}."
        )

    def _set_outcome(self, supplier_order: SupplierOrder) -> None:
        if supplier_order.state == SendState.UNKNOWN:
            state = SendState.UNSENT if self._is_approved else SendState.SENT
            self.supplier_orders[supplier_order.reference] = replace(supplier_order, state=state)
            result = "is sent again by the next orders run" if self._is_approved else "counts as sent"
            self.messages.append(f"{supplier_order.reference} {result}.")

    def _approve_lines(self, lines: Sequence[RoutedLine]) -> None:
        lines = [assigned for line in lines if (assigned := self._assign_supplier(line))]
        new_lines = [line for line in lines if not line.reference]
        lines = [line for line in lines if line.reference]
        for supplier_order in build_supplier_orders(self._planner, self._state, new_lines):
            self.supplier_orders[supplier_order.reference] = supplier_order
            for order_line in supplier_order.lines:
                key = (supplier_order.supplier, order_line.line_id)
                line = next(line for line in new_lines if (line.supplier, line.line_id) == key)
                new_lines.remove(line)
                lines.append(replace(line, reference=supplier_order.reference))
        for line in lines:
            supplier_order = self.supplier_orders[line.reference]
            reasons = tuple(dict.fromkeys(filter(None, [*supplier_order.approved_reasons, line.reason])))
            self.supplier_orders[line.reference] = replace(supplier_order, approved_reasons=reasons)
            self.messages.append(f"{line.quantity} x {line.sku} goes to {line.supplier} as {line.reference}.")

    def _assign_supplier(self, line: RoutedLine) -> RoutedLine | None:
        """Return `line` with the item to order, or None if no supplier has one."""
        if line.reference or (line.supplier and line.reason != RoutingReason.REFUSED):
            return line
        items = self._planner.catalog.list_alternatives(self._state, line)
        if self._supplier:
            items = [item for item in items if item.supplier == self._supplier]
            if not items:
                raise ConfigError(
                    f"--supplier {self._supplier} does not offer {line.sku}, or takes no orders."
                )
        return (
            replace(line, supplier=items[0].supplier, supplier_sku=items[0].supplier_sku) if items else None
        )

    def _reject_lines(self, lines: Sequence[RoutedLine]) -> None:
        for supplier_order in build_supplier_orders(self._planner, self._state, lines):
            self.supplier_orders[supplier_order.reference] = replace(supplier_order, state=SendState.MANUAL)
        self.messages += [
            f"{line.quantity} x {line.sku} of {line.order_name} is left to you." for line in lines
        ]

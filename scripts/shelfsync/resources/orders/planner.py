"""Combines orders from Shopify with the local state, stores their plan, and reports new holds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.core.locks import acquire_lock
from shelfsync.db.database import open_transaction
from shelfsync.model.routing import RemoteOrder, RoutedLine, RoutingReason, RoutingStatus, SupplierOrder
from shelfsync.resources.orders import rules
from shelfsync.resources.orders.progress import merge_supplier_orders
from shelfsync.resources.orders.rules import OrderState, RoutingPolicy
from shelfsync.resources.orders.supplies import SupplierCatalog, get_line_supplies, update_reservations
from shelfsync.resources.orders.write_log import iter_record_writes
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.routing import OrdersById, fetch_order_pages, save_routing_records
from shelfsync.store import meta, order_writes, routing, shipment_notices
from shelfsync.store.context import RunContext

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

LOCK_TIMEOUT_SECONDS = 240
_NO_OFFER_TEXT = "no other supplier has it"
# The key in `meta` for the time from which each supplier's orders are sent.
ENABLED_TIMES_KEY = "routing_enabled_at"
# The key in `meta` for the creation time by id of the new orders that the last mark left to the apply step.
DEFERRED_ORDERS_KEY = "routing_deferred_orders"


@contextmanager
def open_planner(run: RunContext) -> Iterator["OrderPlanner"]:
    """Yield a planner under the lock that all of routing shares, so that no attempt is in progress."""
    with (
        acquire_lock(run.home.state_directory, "routing", LOCK_TIMEOUT_SECONDS),
        connect_to_shop(run) as shop,
    ):
        yield OrderPlanner(run, shop)


class OrderPlanner:
    """Loads and saves the `OrderState` of orders that were just read."""

    def __init__(self, run: RunContext, shop: "ShopifyClient") -> None:
        self.run = run
        self.shop = shop
        self.catalog = SupplierCatalog(run)
        self.settings = {
            name: feed.orders for name, feed in run.config.get_order_feeds().items() if feed.orders
        }
        stored_times = meta.get_value(run.db, ENABLED_TIMES_KEY) or {}
        self._enabled_times = {name: stored_times.get(name) or clock.get_now() for name in self.settings}

    def fetch_state_pages(self, creation_times_by_id: Mapping[str, str]) -> Iterator[list[OrderState]]:
        """Yield the states of the orders in pages. Those without a supplier order are cheaper to read."""
        assigned_ids = set(routing.get_supplier_orders(self.run.db, creation_times_by_id))
        for with_parcels in (True, False):
            orders = {
                order_id: created_at
                for order_id, created_at in creation_times_by_id.items()
                if (order_id in assigned_ids) == with_parcels
            }
            yield from map(self.load_states, fetch_order_pages(self.shop, orders, with_parcels=with_parcels))

    def load_states(self, page: OrdersById) -> list[OrderState]:
        """Return the state of each order in `page` that exists, and store the loss of the others."""
        db = self.run.db
        orders = [order for order in page.values() if order]
        stored_supplier_orders = routing.get_supplier_orders(db, page)
        outcomes = routing.get_attempt_outcomes(db, page)
        supplies_by_order_id = get_line_supplies(db, self.catalog, page)
        with open_transaction(db):
            for order_id in page.keys() - {order.id for order in orders}:
                self._save_missing_order(order_id)
            # Notices are found through the stored references, which a lost database has to learn first.
            for order in orders:
                if order.supplier_orders and not stored_supplier_orders[order.id]:
                    routing.save_order(db, order, order.supplier_orders, is_record_stale=False)
        notices = shipment_notices.get_notices_by_order_id(db, page)
        return [
            OrderState(
                order,
                merge_supplier_orders(
                    order.supplier_orders, stored_supplier_orders[order.id], outcomes, notices[order.id]
                ),
                supplies_by_order_id[order.id],
                notices[order.id],
            )
            for order in orders
        ]

    def plan_order(self, state: OrderState) -> list[RoutedLine]:
        return rules.plan_order(state, RoutingPolicy(self.settings, self._enabled_times, clock.get_now()))

    def save_states(self, states: Sequence[OrderState]) -> None:
        """Store each order's supplier orders and routed lines, and update its reservations."""
        db = self.run.db
        with open_transaction(db):
            for state in states:
                order = state.order
                is_record_stale = state.supplier_orders != order.supplier_orders and not order.read_error
                routing.save_order(db, order, state.supplier_orders, is_record_stale=is_record_stale)
                update_reservations(db, self.catalog, state)
                lines = [self._add_alternatives(state, line) for line in self.plan_order(state)]
                self._save_lines(order.id, lines)

    def write_records(self, records: Sequence[tuple[RemoteOrder, Sequence[SupplierOrder]]]) -> str | None:
        """Replace the record of each order in Shopify, log that in `changes`, and return any error."""
        if not records:
            return None
        writes = (write for record in records for write in iter_record_writes(*record))
        write_ids = order_writes.insert_order_writes(self.run.db, self.run.log.run_id, writes)
        error = save_routing_records(self.shop, records)
        # After an error the outcome stays unknown: a retry also fails if its first attempt has succeeded.
        if not error:
            order_writes.set_outcome(self.run.db, write_ids, "done")
        return error

    def _add_alternatives(self, state: OrderState, line: RoutedLine) -> RoutedLine:
        if line.reason not in (RoutingReason.REFUSED, RoutingReason.SUPPLIER_UNKNOWN):
            return line
        offers = self.catalog.list_alternatives(state, line)
        descriptions = ", ".join(offer.format_description() for offer in offers)
        detail = f"it is offered by {descriptions}" if offers else _NO_OFFER_TEXT
        return replace(line, message=f"{line.message}; {detail}")

    def _save_missing_order(self, order_id: str) -> None:
        """Hold the sent lines of an order that Shopify no longer returns, and drop the others."""
        message = "the order is deleted, or too old to read: ask {0.supplier} about {0.reference}"
        lines = [
            replace(
                line, status=RoutingStatus.HELD, reason=RoutingReason.CANCELLED, message=message.format(line)
            )
            for line in routing.list_routed_lines(self.run.db, [order_id])
            if line.is_sent or line.reason in (RoutingReason.SENDING, RoutingReason.OUTCOME_UNKNOWN)
        ]
        self._save_lines(order_id, [replace(line, is_sent=True) for line in lines])
        routing.clear_stale_flag(self.run.db, order_id)

    def _save_lines(self, order_id: str, lines: Sequence[RoutedLine]) -> None:
        old_lines = routing.list_routed_lines(self.run.db, [order_id])
        # Why the last attempt failed stays known while the line is due.
        messages = {(line.line_id, line.supplier): line.message for line in old_lines if line.is_due}
        lines = [
            replace(line, message=messages.get((line.line_id, line.supplier), "")) if line.is_due else line
            for line in lines
        ]
        if old_lines == lines:
            return
        routing.replace_routed_lines(self.run.db, order_id, lines)
        old_keys = {(line.line_id, line.reference, line.reason, line.quantity) for line in old_lines}
        for line in filter(needs_operator, lines):
            key = (line.line_id, line.reference, line.reason, line.quantity)
            if key not in old_keys:
                self.run.log.error(format_hold(line), EXIT_ACTION_REQUIRED, alert_key=" ".join(map(str, key)))


def needs_operator(line: RoutedLine) -> bool:
    """Return whether `line` is held and must be reported. The merchant has handled older orders before."""
    return line.status == RoutingStatus.HELD and line.reason != RoutingReason.BEFORE_ROUTING


def format_hold(line: RoutedLine) -> str:
    return f"Order {line.order_name}, {line.quantity} x {line.sku}: {line.message}. {format_remedy(line)}"


def format_remedy(line: RoutedLine) -> str:
    """Return the commands that resolve the hold of `line`."""
    name = f"'{line.order_name}'"
    match line.reason:
        case RoutingReason.OUTCOME_UNKNOWN:
            return (
                f"If it did, run `shelfsync reject {line.reference}`. "
                f"If not, `shelfsync approve {line.reference}` sends it again."
            )
        case RoutingReason.CANCELLED | RoutingReason.ADDRESS_CHANGED:
            return f"Then run `shelfsync approve {line.reference}`."
        case RoutingReason.UNREADABLE | RoutingReason.NO_ADDRESS:
            return "Correct the order in Shopify, or fulfil it yourself."
    if line.message.endswith(_NO_OFFER_TEXT):
        return f"Refund it, or run `shelfsync reject {name}` to ship it yourself."
    return f"`shelfsync approve {name}` sends it, and `shelfsync reject {name}` leaves it to you."

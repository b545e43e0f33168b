"""Reads the orders that routing may have to act on, and stores what each of them needs."""

from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.model.routing import RoutingReason
from shelfsync.resources.orders.planner import (
    DEFERRED_ORDERS_KEY,
    ENABLED_TIMES_KEY,
    needs_operator,
    open_planner,
)
from shelfsync.store import meta, routing
from shelfsync.store.context import RunContext

# Without the scope `read_all_orders`, Shopify returns no older order.
MAX_ORDER_AGE_DAYS = 60
MAX_CLOSED_ORDER_AGE_DAYS = 7
# While routing has not run for longer, the merchant may have ordered manually.
MAX_INTERRUPTION_DAYS = 3
MAX_NAMED_ORDERS = 10
# The apply step reads and plans each order again, so more new orders than this are read only there.
MAX_NEW_ORDERS = 250
_MARKED_AT_KEY = "routing_marked_at"


def mark_orders(run: RunContext) -> None:
    """Plan each open order, and report the holds. Nothing is written to the shop."""
    db = run.db
    is_newly_enabled = _update_enabled_times(run)
    if run.config.get_order_feeds():
        active_orders = routing.get_active_orders(
            db, clock.get_cutoff(days=MAX_ORDER_AGE_DAYS), clock.get_cutoff(days=MAX_CLOSED_ORDER_AGE_DAYS)
        )
        new_ids = routing.list_unread_ids(db, active_orders)
        # The first run and a dry run report on all orders.
        should_defer = len(new_ids) > MAX_NEW_ORDERS and not (is_newly_enabled or run.home.is_dry_run)
        deferred_orders = {order_id: active_orders.pop(order_id) for order_id in new_ids if should_defer}
        meta.set_value(db, DEFERRED_ORDERS_KEY, deferred_orders)
        if active_orders:
            with open_planner(run) as planner:
                for states in planner.fetch_state_pages(active_orders):
                    planner.save_states(states)
        _report_holds(run, is_newly_enabled)


def _update_enabled_times(run: RunContext) -> bool:
    """Store from when each supplier's orders are sent, and return whether that has changed."""
    db, now = run.db, clock.get_now()
    with open_transaction(db):
        old_times = meta.get_value(db, ENABLED_TIMES_KEY) or {}
        cutoff = clock.get_cutoff(days=MAX_INTERRUPTION_DAYS)
        earliest_time = cutoff if (meta.get_value(db, _MARKED_AT_KEY) or now) < cutoff else ""
        new_times = {
            supplier: min(max(old_times.get(supplier, now), earliest_time), now)
            for supplier in run.config.get_order_feeds()
        }
        meta.set_value(db, ENABLED_TIMES_KEY, new_times)
        meta.set_value(db, _MARKED_AT_KEY, now)
    return new_times != old_times


def _report_holds(run: RunContext, is_newly_enabled: bool) -> None:
    lines = routing.list_routed_lines(run.db)
    earlier_ids = {line.order_id for line in lines if line.reason == RoutingReason.BEFORE_ROUTING}
    if earlier_ids and is_newly_enabled:
        template = "open order[s] from before routing was switched on [is|are] not sent"
        run.log.notice(f"{format_count(len(earlier_ids), template)}: see `shelfsync list unsent`.")
    held_names = list(dict.fromkeys(line.order_name for line in lines if needs_operator(line)))
    if held_names and not run.log.exit_code:
        run.log.error(
            f"{format_count(len(held_names), 'order[s] [is|are] held')} "
            f"({', '.join(held_names[:MAX_NAMED_ORDERS])}): run `shelfsync approve` for the details.",
            EXIT_ACTION_REQUIRED,
            alert_key="held orders",
        )

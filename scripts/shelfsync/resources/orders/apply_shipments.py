"""Creates a fulfillment for each new parcel, once, and holds the lines that a supplier has refused."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.db.database import open_transaction
from shelfsync.resources.orders.planner import OrderPlanner, open_planner
from shelfsync.resources.orders.rules import OrderState
from shelfsync.resources.orders.shipment_rules import (
    FulfillmentWrite,
    ShipmentPlan,
    apply_writes,
    plan_shipments,
)
from shelfsync.resources.orders.write_log import format_trackings, iter_fulfillment_writes
from shelfsync.shopify.errors import UnknownOutcomeError
from shelfsync.shopify.routing import fetch_order_pages
from shelfsync.store import meta, order_writes, routing, shipment_notices
from shelfsync.store.context import RunContext
from shelfsync.store.run_log import sanitize_line

# How long Shopify may still execute a request whose response was lost.
MAX_EXECUTION_MINUTES = 2


class _FulfillmentJob(NamedTuple):
    state: OrderState
    plan: ShipmentPlan
    # For each of the plan's writes, its ids in `changes`.
    write_ids: list[range]


def apply_shipments(run: RunContext, deadline: float) -> None:
    """Apply the stored notices to their orders, until the monotonic `deadline`."""
    if not shipment_notices.get_orders_with_unapplied_notices(run.db):
        return
    with open_planner(run) as planner:
        orders = shipment_notices.get_orders_with_unapplied_notices(run.db)
        for page in fetch_order_pages(planner.shop, orders):
            missing_ids = [order_id for order_id, order in page.items() if order is None]
            for notices in shipment_notices.get_notices_by_order_id(run.db, missing_ids).values():
                shipment_notices.set_applied(run.db, notices)
            planner.save_states(_apply_notices(planner, planner.load_states(page), deadline))
            if time.monotonic() >= deadline:
                break


def _apply_notices(planner: OrderPlanner, states: Sequence[OrderState], deadline: float) -> list[OrderState]:
    """Send the writes of `states`, several orders in parallel, and return the resulting states."""
    run, db = planner.run, planner.run.db
    states_by_id = {state.order.id: state for state in states}

    def start_order(state: OrderState) -> _FulfillmentJob | None:
        plan = plan_shipments(state)
        if state.order.read_error or time.monotonic() >= deadline:
            return None
        if any(write.can_be_duplicated for write in plan.writes):
            sent_at = routing.get_fulfillment_sent_at(db, state.order.id) or ""
            if clock.get_cutoff(minutes=MAX_EXECUTION_MINUTES) < sent_at <= clock.get_now():
                return None
        if plan.writes:
            routing.set_fulfillment_sent_at(db, state.order.id, clock.get_now())
        write_ids = [
            order_writes.insert_order_writes(db, run.log.run_id, iter_fulfillment_writes(state.order, write))
            for write in plan.writes
        ]
        return _FulfillmentJob(state, plan, write_ids)

    def send_writes(job: _FulfillmentJob) -> tuple[int, str | UnknownOutcomeError | None]:
        """Return the number of confirmed writes, and the error of the next one."""
        for index, write in enumerate(job.plan.writes):
            try:
                if message := _send_write(planner, write):
                    return index, message
            except UnknownOutcomeError as error:
                return index, error
        return len(job.plan.writes), None

    for (state, plan, write_ids), (confirmed_count, error) in planner.shop.run_in_parallel(
        send_writes, filter(None, map(start_order, states))
    ):
        name = state.order.name
        with open_transaction(db):
            for index, ids in enumerate(write_ids):
                if index < confirmed_count:
                    order_writes.set_outcome(db, ids, "done")
                elif index > confirmed_count:
                    order_writes.delete_order_writes(db, ids)
                elif not isinstance(error, UnknownOutcomeError):
                    order_writes.set_outcome(db, ids, "rejected")
        if isinstance(error, UnknownOutcomeError):
            run.log.warning(f"The next run checks whether order {name} was fulfilled. {error}")
            continue
        with open_transaction(db):
            routing.set_fulfillment_sent_at(db, state.order.id, None)
            if not (error or plan.is_blocked):
                shipment_notices.set_applied(db, state.notices)
        if not error:
            states_by_id[state.order.id] = apply_writes(state, plan.writes)
        problems = list(plan.problems)
        if error:
            problems.append(f"Shopify refused its fulfillment ({error})")
        if plan.is_blocked:
            problems.append("it was shipped, but is fulfilled only once its hold in Shopify is released")
        for problem in problems:
            run.log.error(f"Order {name}: {problem}.", EXIT_ACTION_REQUIRED, alert_key=f"{name} {problem}")
        for write in plan.writes[:confirmed_count]:
            if run.home.is_dry_run:
                summary = sanitize_line(f"order {name} would get {_format_write(write)}.")
                meta.append_value(db, meta.DRY_RUN_SUMMARIES_KEY, summary)
            else:
                run.log.info(f"Order {name} got {_format_write(write)}.")
    return list(states_by_id.values())


def _format_write(write: FulfillmentWrite) -> str:
    action = "new tracking" if write.fulfillment_id else f"a fulfillment of {write.units.total()}"
    return f"{action} for {write.supplier_order.reference} ({format_trackings(write.trackings)})"


def _send_write(planner: OrderPlanner, write: FulfillmentWrite) -> str | None:
    """Send `write` once, and return Shopify's error if it is refused. Raise `UnknownOutcomeError`."""
    # This imports `requests`, which a run with nothing to send does not need.
    from shelfsync.shopify.fulfillments import create_fulfillment, update_tracking

    feed = planner.run.config.get_order_feeds().get(write.supplier_order.supplier)
    should_notify = feed is None or feed.shipments is None or feed.shipments.notify_customer
    if write.fulfillment_id:
        return update_tracking(
            planner.shop, write.fulfillment_id, write.trackings, should_notify=should_notify
        )
    return create_fulfillment(planner.shop, write.units, write.trackings, should_notify=should_notify)

"""Sends the queue of one resource type. It connects to the shop only if the queue has work."""

import math
import time
from collections.abc import Callable
from typing import Any

from shelfsync.core.locks import record_send_time
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.engine.writer import Writer
from shelfsync.model.changes import ChangeStatus, Priority
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.store import dirty_skus, ignored_products, outbox, queue
from shelfsync.store.context import RunContext, show_progress
from shelfsync.store.resource_types import ResourceType

# Runs the marks that may find the latest loads suspect: `LoadChecker.check_loads`.
LoadCheck = Callable[[], None]


def compute_deadline(minutes: float | None) -> float:
    """Return the value of `time.monotonic()` in `minutes`, or infinity for None."""
    return math.inf if minutes is None else time.monotonic() + minutes * 60


def has_work(run: RunContext, resource_type: ResourceType[Any], max_priority: int = Priority.LOW) -> bool:
    """Return whether there are changes to send or refresh, or writes to resolve.

    A high-priority change counts even if its product is ignored, as the tag may have been removed since.
    """
    return (
        queue.has_changes(run.db, resource_type, ChangeStatus.PENDING, Priority.HIGH)
        or queue.count_due_changes(run.db, resource_type, max_priority, limit=1) > 0
        or bool(dirty_skus.list_dirty_queued_skus(run.db, resource_type))
        or (max_priority != Priority.HIGH and outbox.has_unresolved_batches(run.db, resource_type))
    )


def apply_changes(
    run: RunContext,
    writer_type: type[Writer[Any]],
    refresh_queue: Callable[[], None],
    deadline: float,
    *,
    max_priority: int = Priority.LOW,
    uses_reserved_points: bool = False,
    check_loads: LoadCheck | None = None,
) -> int:
    """Send the due changes until `deadline`, and return the number of confirmed writes.

    `refresh_queue` is called before each round of sending. With `uses_reserved_points`, the requests may
    use the share of the cost bucket that is reserved for stock. `check_loads` is called after each refresh,
    which may have used a new load, and the holds that then block changes are reported.
    """
    if check_loads is None:
        return _send_changes(run, writer_type, refresh_queue, deadline, max_priority, uses_reserved_points)

    def refresh_and_check() -> None:
        refresh_queue()
        check_loads()

    resource_type = writer_type.resource_type
    if queue.has_change_behind_suspect_load(run.db, resource_type, max_priority):
        # A newer load may lift the hold.
        refresh_and_check()
    confirmed_count = _send_changes(
        run, writer_type, refresh_and_check, deadline, max_priority, uses_reserved_points
    )
    if queue.has_change_behind_suspect_load(run.db, resource_type, max_priority):
        # This imports the feed readers, which an idle run does not need.
        from shelfsync.engine.bulk_holds import report_feed_holds

        report_feed_holds(run)
    return confirmed_count


def _send_changes(
    run: RunContext,
    writer_type: type[Writer[Any]],
    refresh_queue: Callable[[], None],
    deadline: float,
    max_priority: int,
    uses_reserved_points: bool,
) -> int:
    db, resource_type = run.db, writer_type.resource_type
    if has_work(run, resource_type, max_priority):
        refresh_queue()
    if not has_work(run, resource_type, max_priority):
        return 0
    # These import `requests`, which an idle run does not need.
    from shelfsync.engine.dispatcher import Dispatcher
    from shelfsync.engine.dry_run_dispatcher import DryRunDispatcher
    from shelfsync.shopify.lookups import fetch_ignored_product_ids

    with connect_to_shop(run, is_for_stock=uses_reserved_points) as shop:
        # A tag that was set since the last export must count too.
        ignored_ids = fetch_ignored_product_ids(shop, ignored_products.list_ignored_product_ids(db))
        with open_transaction(db):
            ignored_products.set_ignored_product_ids(db, ignored_ids)
        due_count = queue.count_due_changes(db, resource_type, max_priority)
        if not (due_count or outbox.has_unresolved_batches(db, resource_type)):
            return 0
        record_send_time(run.home.state_directory, resource_type.name)
        writer = writer_type(run, shop)
        writer.max_priority = max_priority
        dispatcher: Dispatcher
        if run.home.is_dry_run:
            dispatcher, progress_verb = DryRunDispatcher(writer, refresh_queue), "Simulating"
        else:
            dispatcher, progress_verb = Dispatcher(writer, refresh_queue, deadline), "Sending"
        try:
            with show_progress(f"{progress_verb} {resource_type.name}", due_count) as advance_progress:
                dispatcher.send_queue(advance_progress)
        finally:
            if not run.home.is_dry_run:
                _log_summary(run, resource_type, dispatcher.responses.confirmed_count)
    return dispatcher.responses.confirmed_count


def _log_summary(run: RunContext, resource_type: ResourceType[Any], confirmed_count: int) -> None:
    message = f"Shopify confirmed {format_count(confirmed_count, f'{resource_type.name} write[s]')}"
    remaining_count = queue.count_due_changes(run.db, resource_type)
    if remaining_count:
        message += f"; {format_count(remaining_count, '[is|are]')} left for a later run"
    run.log.info(f"{message}.")

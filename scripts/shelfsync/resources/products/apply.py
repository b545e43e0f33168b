"""Sends the queued product changes."""

from functools import partial

from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.engine.apply import LoadCheck, apply_changes, has_work
from shelfsync.model.changes import ChangeStatus, Priority
from shelfsync.store import manual_overrides, queue
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRODUCT


def has_product_work(run: RunContext) -> bool:
    """Return whether there are product changes to send, or waiting ones that may have become ready."""
    statuses = (ChangeStatus.PENDING, ChangeStatus.WAITING)
    return has_work(run, PRODUCT) or any(queue.has_changes(run.db, PRODUCT, status) for status in statuses)


def apply_products(
    run: RunContext,
    deadline: float,
    max_priority: int = Priority.LOW,
    *,
    check_loads: LoadCheck | None = None,
) -> None:
    """Send the queued product changes until `deadline`. The caller has ensured a current snapshot."""
    # These are slow to import, and most runs have nothing to send.
    from shelfsync.engine.marking import refresh_queued_changes
    from shelfsync.resources.products.mark import ProductMarker
    from shelfsync.resources.products.writer import ProductWriter

    started_at = clock.get_now()
    apply_changes(
        run,
        ProductWriter,
        partial(refresh_queued_changes, ProductMarker(run)),
        deadline,
        max_priority=max_priority,
        check_loads=check_loads,
    )
    if override_count := manual_overrides.count_overridden_skus(run.db, started_at):
        run.log.notice(
            f"{format_count(override_count, 'product[s] keep[s|]')} what was edited by hand, although the "
            "feed has changed it. `shelfsync resync SKU` writes the feed's values."
        )

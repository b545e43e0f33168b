"""Implements `apply-collections`: sends the queued collection memberships."""

from functools import partial

from shelfsync.engine.apply import LoadCheck, apply_changes, has_work
from shelfsync.model.changes import Priority
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import COLLECTIONS


def apply_collections(
    run: RunContext,
    deadline: float,
    max_priority: int = Priority.LOW,
    *,
    check_loads: LoadCheck | None = None,
) -> None:
    """Send the pending collection changes until `deadline`, a value of `time.monotonic()`."""
    settings = run.config.collections
    if settings is None or not has_work(run, COLLECTIONS):
        return
    # Lazy imports: these modules are slow to load, and most runs have nothing to send.
    from shelfsync.engine.marking import refresh_queued_changes
    from shelfsync.resources.collections.mark import fetch_collection_ids_and_titles
    from shelfsync.resources.collections.marker import CollectionsMarker
    from shelfsync.resources.collections.writer import CollectionsWriter

    with connect_to_shop(run) as shop:
        collection_ids_by_name, _ = fetch_collection_ids_and_titles(run, shop, settings)
    marker = CollectionsMarker(run, settings, collection_ids_by_name)
    apply_changes(
        run,
        CollectionsWriter,
        partial(refresh_queued_changes, marker),
        deadline,
        max_priority=max_priority,
        check_loads=check_loads,
    )

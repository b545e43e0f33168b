"""Recovers from a restored backup, which lacks every write and sale since it was created.

The first command after a restore calls `reset_restored_state`, and the first snapshot then calls
`reconcile_after_restore`. So does the first snapshot after a rollback.
"""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.errors import ParseError
from shelfsync.db.database import open_transaction
from shelfsync.offers.view import FeedView, open_feed_views
from shelfsync.store import (
    inventory_levels,
    maintenance,
    meta,
    outages,
)
from shelfsync.store.context import RunContext
from shelfsync.store.feed_states import invalidate_feed_state
from shelfsync.store.snapshot import SNAPSHOT_KEY, Snapshot

ONE_SECOND_IN_DAYS = 1 / 86_400


def reset_restored_state(run: RunContext) -> None:
    """Discard the backup's queue and snapshot, so that nothing is written before a fetch and an export."""
    db = run.db
    with open_transaction(db):
        backup_created_at = meta.get_value(db, meta.BACKUP_CREATED_AT_KEY)
        if backup_created_at is None:
            # A concurrent run has done the reset.
            return
        maintenance.discard_pending_work(db)
        meta.delete_value(db, meta.BACKUP_CREATED_AT_KEY)
        meta.delete_value(db, SNAPSHOT_KEY)
        # Shopify's timestamps are in whole seconds, so a movement just after the backup can appear older.
        outage_started_at = clock.subtract_days(backup_created_at, days=ONE_SECOND_IN_DAYS)
        maintenance.clamp_future_timestamps(db, outage_started_at)
        outages.set_outage_start(db, outage_started_at, has_lost_writes=True)
        invalidate_feed_state(db)
        run.log.notice(
            f"The database is the backup of {backup_created_at[:16]} UTC. Its queue was discarded, and it is "
            "compared with fresh feeds and the shop before anything is written."
        )


def reconcile_after_restore(run: RunContext, snapshot: Snapshot, backup_created_at: str) -> None:
    """Record the levels that the sync may have written since the backup.

    The sales since then need no step here: the order checkpoint was restored too, so they are polled again.
    The caller holds the transaction.
    """
    _create_unrecorded_levels(run, snapshot, open_feed_views(run.db, run.config), backup_created_at)


def _create_unrecorded_levels(
    run: RunContext, snapshot: Snapshot, views: Mapping[str, FeedView], backup_created_at: str
) -> None:
    """Create an uncertain level wherever the sync may have put units on sale since the backup."""
    location_ids: set[str] = set()
    for feed_name, configured_ids in snapshot.get_location_ids_by_feed(run.config).items():
        if configured_ids:
            location_ids.update(configured_ids)
            continue
        # The feed's rows name the locations, so it may have written the backup's as well as the current ones.
        location_ids.update(inventory_levels.list_feed_location_ids(run.db, feed_name))
        if feed_name in views:
            location_ids.update(snapshot.list_location_ids(_collect_location_names(views[feed_name])))
    levels = inventory_levels.list_unrecorded_snapshot_levels(run.db, location_ids, backup_created_at)
    inventory_levels.save_levels(
        run.db, (replace(level, uncertain_since=snapshot.read_at) for level in levels)
    )
    for level in levels:
        if level.available > 0:
            location_name = snapshot.location_names_by_id[level.location_id]
            run.log.warning(
                f"The shop has available={level.available:,} at location {location_name!r}, but the restored "
                "backup has no inventory level there. It will be set to 0 unless a feed row has a quantity.",
                level.sku,
            )


def _collect_location_names(view: FeedView) -> set[str]:
    names = set()
    for sku in view.iter_skus_changed_since(0):
        for row in view.get_rows_by_sku([sku])[sku]:
            with suppress(ParseError):
                if name := row.get_location_name():
                    names.add(name)
    return names

"""Deletes expired rows and files, so that the state directory stays bounded."""

import shutil
import time

from shelfsync.core import clock
from shelfsync.db.database import open_transaction
from shelfsync.feeds.archive import ensure_feed_directory, escape_file_name
from shelfsync.feeds.image_archive import ImageArchive
from shelfsync.resources.stock.reservation_status import delete_expired_reservations
from shelfsync.store import (
    cursors,
    image_files,
    inventory_levels,
    item_matches,
    maintenance,
    reservations,
    routing,
    shipment_notices,
    sku_tombstones,
    snapshot,
)
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import COLLECTIONS

EMPTY_HOLD_RETENTION_DAYS = 1
ORPHANED_LEVEL_RETENTION_DAYS = 7
SCRATCH_DIRECTORY_RETENTION_SECONDS = 86_400


def prune_state(run: RunContext) -> None:
    """Delete the rows and files that are past their retention period, and log the row counts."""
    deleted_counts = _delete_expired_rows(run)
    _delete_expired_files(run)
    _delete_unused_images(run)
    summaries = [f"{count:,} of {label}" for label, count in deleted_counts.items() if count]
    if summaries:
        run.log.info(f"Pruned {', '.join(summaries)}.")


def _delete_expired_rows(run: RunContext) -> dict[str, int]:
    """Delete expired rows, and return their counts by a label for the log."""
    db, settings = run.db, run.config.nightly
    retention_days_by_table = {
        "log": settings.keep_log_days,
        "runs": settings.keep_log_days,
        "changes": settings.keep_changes_days,
        "order_lines": settings.keep_changes_days,
        "replaced_prices": settings.keep_changes_days,
        "costs": settings.keep_changes_days,
        "feed_files": settings.keep_changes_days,
        "holds": EMPTY_HOLD_RETENTION_DAYS,
        "contents": settings.keep_log_days,
        "option_value_orders": 0,
    }
    deleted_counts = {
        table: maintenance.delete_expired_rows(db, table, clock.get_cutoff(days=retention_days))
        for table, retention_days in retention_days_by_table.items()
    }
    deleted_counts["suppliers"] = maintenance.delete_superseded_supplier_selections(
        db, clock.get_cutoff(days=settings.keep_changes_days)
    )
    # A restore creates a level wherever a feed may have had stock. Deleting one that no feed has claimed
    # since returns that stock to the merchant's control.
    deleted_counts["levels"] = inventory_levels.delete_orphaned_levels(
        db, clock.get_cutoff(days=ORPHANED_LEVEL_RETENTION_DAYS)
    )
    with open_transaction(db):
        deleted_counts["reservations"] = delete_expired_reservations(db, run.config)
        routing_cutoff = clock.get_cutoff(days=settings.keep_changes_days)
        deleted_counts["routed_orders"] = routing.delete_finished_orders(db, routing_cutoff)
        deleted_counts["shipment_notices"] = shipment_notices.delete_unmatched_notices(db, routing_cutoff)
        deleted_counts["feed_quantity_history"] = reservations.delete_superseded_readings(db)
    deleted_counts["obsolete SKUs"] = _purge_obsolete_skus(run)
    # The products' work keys are unknown until a mark has processed all of them, as after an upgrade.
    mark_cursor = cursors.get_mark_cursor(db, COLLECTIONS)
    if mark_cursor and mark_cursor.settings:
        deleted_counts["genre predictions and failures"] = maintenance.delete_orphaned_genre_records(db)
    return deleted_counts


def _purge_obsolete_skus(run: RunContext) -> int:
    """Delete the SKUs absent from both the shop and the feeds for `keep_changes_days`, and count them."""
    # Without a snapshot, as after a restore, any SKU may be in the shop.
    if snapshot.get_last_snapshot(run.db) is None:
        return 0
    cutoff = clock.get_cutoff(days=run.config.nightly.keep_changes_days)
    for feed_name in _find_removed_feeds(run, cutoff):
        with open_transaction(run.db):
            maintenance.deactivate_feed(run.db, feed_name)
    with open_transaction(run.db):
        item_matches.delete_obsolete_items(run.db, cutoff)
    sku_tombstones.update_tombstones(run.db, clock.get_now())
    return sku_tombstones.purge_tombstoned_skus(run.db, cutoff)


def _delete_expired_files(run: RunContext) -> None:
    """Delete the archives of removed feeds, and the scratch directories of abandoned dry runs."""
    state_directory = run.home.state_directory
    # A configured feed limits the size of its own archive.
    for feed_name in _find_removed_feeds(run, clock.get_cutoff(days=run.config.nightly.keep_log_days)):
        shutil.rmtree(ensure_feed_directory(state_directory, feed_name))
    for scratch_directory in state_directory.glob("dry-run.*"):
        if scratch_directory.stat().st_mtime < time.time() - SCRATCH_DIRECTORY_RETENTION_SECONDS:
            shutil.rmtree(scratch_directory)


def _delete_unused_images(run: RunContext) -> None:
    """Delete the image files that no row has named for `keep_changes_days`, and obsolete zip downloads."""
    state_directory = run.home.state_directory
    feed_names = [name for name, feed in run.config.feeds.items() if feed.images]
    with open_transaction(run.db):
        image_files.delete_files_of_other_feeds(run.db, feed_names)
    used_references = set(image_files.list_references(run.db))
    ImageArchive(state_directory).delete_expired_images(used_references, run.config.nightly.keep_changes_days)
    for directory in state_directory.glob("image_downloads/*"):
        if directory.name not in map(escape_file_name, feed_names):
            shutil.rmtree(directory)


def _find_removed_feeds(run: RunContext, cutoff: str) -> set[str]:
    """Return the names of the feeds that are no longer configured and were last fetched before `cutoff`."""
    return set(maintenance.list_feeds_not_fetched_since(run.db, cutoff)) - run.config.feeds.keys()

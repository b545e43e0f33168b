"""Provides a valid snapshot to the steps that need one. Most runs already have one, and import no client."""

from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.locks import LockTimeoutError, acquire_lock
from shelfsync.offers.matching.update import match_items
from shelfsync.reconcile.sku_spelling import rename_skus_to_feed_spelling
from shelfsync.store import outages
from shelfsync.store.context import RunContext
from shelfsync.store.snapshot import (
    SNAPSHOT_LOCK_NAME,
    SNAPSHOT_LOCK_TIMEOUT_SECONDS,
    Snapshot,
    get_valid_snapshot,
)

# Exporting a large shop can take hours. Decreases must not wait for that, so a later run fetches the result.
OUTAGE_EXPORT_TIMEOUT_SECONDS = 45


def ensure_current_snapshot(run: RunContext, *, should_refresh_after_outage: bool = False) -> Snapshot:
    """Return the stored snapshot if it is valid, and export the shop otherwise.

    With `should_refresh_after_outage`, also export it after an outage. If that export fails or times out,
    return the stored snapshot, and leave the outage open.
    """
    snapshot = get_valid_snapshot(run.db, run.config)
    outage_started_at = None
    if snapshot:
        rename_skus_to_feed_spelling(run)
        match_items(run, snapshot.read_at)
        if should_refresh_after_outage:
            outage_started_at = outages.get_outage_start(run.db)
        if not outage_started_at:
            return snapshot
    # This imports `requests`, which an idle run does not need.
    from shelfsync.reconcile.refresh import refresh_snapshot

    if snapshot is None:
        with acquire_lock(run.home.state_directory, SNAPSHOT_LOCK_NAME, SNAPSHOT_LOCK_TIMEOUT_SECONDS):
            # The run that held the lock may have exported the shop.
            return get_valid_snapshot(run.db, run.config) or refresh_snapshot(run)
    try:
        with acquire_lock(run.home.state_directory, SNAPSHOT_LOCK_NAME):
            return refresh_snapshot(run, OUTAGE_EXPORT_TIMEOUT_SECONDS)
    except (LockTimeoutError, TimeoutError):
        run.log.info(
            f"The shop export after the outage that began at {outage_started_at:.16} UTC has not finished. "
            "Quantity increases are deferred until it does; decreases are still sent."
        )
    except ShelfsyncError as error:
        run.log.error(
            f"Quantity increases are deferred until a shop export succeeds. {error}", error.exit_code
        )
    return snapshot

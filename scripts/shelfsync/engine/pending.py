"""The changes to the queue that a resource may make outside a mark. The caller holds the transaction."""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.changes import Blocker, ChangeKey, ChangeStatus, PendingChange, Priority, Reason, ValueT
from shelfsync.store import dirty_skus, holds, queue, queue_writer
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import ResourceType


def request_changes(
    db: Db, resource_type: ResourceType[ValueT], changes: Iterable[PendingChange[ValueT]]
) -> None:
    """Queue `changes` without a threshold check.

    Each replaces the change with the same key, and takes over its write in flight, so that no write overtakes
    another.
    """
    requested_changes = list(changes)
    skus = [change.sku for change in requested_changes]
    write_ids = {
        change.key: change.in_flight_write_id for change in queue.list_changes(db, resource_type, skus)
    }
    now = clock.get_now()
    queue_writer.save_changes(
        db,
        resource_type,
        (
            replace(change, queued_at=change.queued_at or now, in_flight_write_id=write_ids.get(change.key))
            for change in requested_changes
        ),
    )


def request_refresh(db: Db, resource_type: ResourceType[Any], skus: Collection[str]) -> None:
    """Make `skus` dirty, so that they are marked again before the next round of sending.

    That round refreshes only queued SKUs, so a SKU without a change gets a placeholder.
    """
    queued_skus = {change.sku for change in queue.list_changes(db, resource_type, skus)}
    placeholders = (
        PendingChange[Any](sku, None, ChangeStatus.WAITING) for sku in skus if sku not in queued_skus
    )
    request_changes(db, resource_type, placeholders)
    dirty_skus.insert_dirty_skus_from_queue(
        db, f"sku {IN_LIST} AND +resource_type = ?", encode_json_list(skus), resource_type.name
    )


def expedite_changes(db: Db, resource_type: ResourceType[Any], skus: Collection[str]) -> None:
    """Give the changes of `skus` high priority, and clear their blocker."""
    changes = queue.list_changes(db, resource_type, skus)
    queue_writer.save_changes(
        db,
        resource_type,
        (replace(change, priority=Priority.HIGH, blocked_by=None, feed="") for change in changes),
    )


def complete_changes(
    db: Db, resource_type: ResourceType[ValueT], changes: Collection[PendingChange[ValueT]]
) -> None:
    """Delete `changes`, which need no write, and invalidate the changes that waited for them."""
    discard_changes(db, resource_type, [change.key for change in changes])
    emit_event(db, Event.CHANGE_COMPLETED, [change.sku for change in changes])
    # Marks have skipped these SKUs while their undo was pending.
    undone_skus = [change.sku for change in changes if change.priority == Priority.UNDO]
    dirty_skus.insert_dirty_skus(db, resource_type, undone_skus)


def discard_changes(db: Db, resource_type: ResourceType[Any], keys: Iterable[ChangeKey]) -> None:
    """Delete the changes with `keys`, without affecting other changes."""
    queue_writer.delete_changes(db, resource_type, keys)


def quarantine_change(db: Db, resource_type: ResourceType[Any], key: ChangeKey, message: str) -> bool:
    """Quarantine a change that Shopify would refuse, and return whether `message` is new for it."""
    return queue_writer.quarantine_change(db, resource_type, key, message)


def hold_change(
    db: Db,
    resource_type: ResourceType[ValueT],
    change: PendingChange[ValueT],
    reason: Reason,
    message: str,
    hold_message: str,
) -> bool:
    """Put `change` under the hold of `reason`, for a cause that only the writer can detect.

    Return False, and do nothing, if a mark has replaced `change` since it was read.
    """
    if change not in queue.list_changes(db, resource_type, [change.sku]):
        return False
    hold_id = holds.ensure_reason_hold(db, resource_type, reason, hold_message)
    held_change = replace(
        change,
        base_status=ChangeStatus.HELD,
        reason=reason,
        message=message,
        hold_id=hold_id,
        queued_at=clock.get_now(),
    )
    queue_writer.save_changes(db, resource_type, [held_change])
    return True


def requeue_api_errors(db: Db) -> None:
    """Make all changes that Shopify refused pending again."""
    queue_writer.requeue_api_errors(db)


def release_blocked_changes(db: Db, resource_type: ResourceType[Any], blocker: Blocker) -> None:
    """Make the changes that wait for `blocker` pending, without marking them again."""
    queue_writer.release_blocked_changes(db, resource_type, blocker)


def prioritize_blocking_prices(db: Db) -> None:
    """Give high priority to the prices that block other changes, and exempt them from the price schedule."""
    queue_writer.prioritize_blocking_prices(db)

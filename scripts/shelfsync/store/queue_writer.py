"""All writes to the table `queue`. The caller holds the transaction.

Outside `store/`, only `engine/` and `commands/review/` import this module. Resources use `engine/pending.py`.
A unary plus before a column keeps SQLite from using that column's index.
"""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec import structs

from shelfsync.core import clock
from shelfsync.core.errors import CodedMessage
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json, encode_json_list
from shelfsync.model.changes import Blocker, ChangeKey, PendingChange, Priority, Reason, ValueT
from shelfsync.store import dirty_skus
from shelfsync.store.holds import AnomalyGroup
from shelfsync.store.queue import SKUS_BLOCKED_BY_PRICE
from shelfsync.store.resource_types import ResourceType
from shelfsync.store.suspect_feeds import build_dependency_condition

_COLUMNS = f"{sql.build_column_list(PendingChange)}, resource_type"
_HAS_KEY = "resource_type = ? AND subject_type = ? AND subject_id = ? AND location_id = ?"
_IS_REJECTED = f"status = 'set_aside' AND reason = '{Reason.REJECTED}'"


def save_changes(
    db: Db, resource_type: ResourceType[ValueT], changes: Iterable[PendingChange[ValueT]]
) -> None:
    """Insert `changes`, replacing those with the same keys."""
    rows = (
        (sku, value and encode_json(value), *other_columns, subject_id or sku, resource_type.name)
        for sku, value, *other_columns, subject_id in map(structs.astuple, changes)
    )
    sql.replace_rows(db, "queue", _COLUMNS, rows)


def delete_changes(db: Db, resource_type: ResourceType[Any], keys: Iterable[ChangeKey]) -> None:
    db.executemany(f"DELETE FROM queue WHERE {_HAS_KEY}", [(resource_type.name, *key) for key in keys])


def delete_changes_of_skus(db: Db, skus: Collection[str]) -> None:
    """Delete the changes of `skus` for all resource types."""
    db.execute(f"DELETE FROM queue WHERE sku {IN_LIST}", (encode_json_list(skus),))


def delete_changes_of_levels(db: Db, level_keys: Iterable[tuple[str, str]]) -> None:
    """Delete the changes of all resource types for each pair of SKU and location id."""
    db.executemany("DELETE FROM queue WHERE sku = ? AND location_id = ?", level_keys)


def delete_all_changes(db: Db) -> None:
    db.execute("DELETE FROM queue")


def rename_variant_subject(db: Db, old_sku: str, new_sku: str) -> None:
    """Update `subject_id` after a variant was renamed. The foreign key has already updated `sku`."""
    query = "UPDATE queue SET subject_id = ? WHERE subject_id = ? AND subject_type != 'product'"
    db.execute(query, (new_sku, old_sku))


def set_in_flight_writes(
    db: Db, resource_type: ResourceType[Any], write_ids: Iterable[tuple[ChangeKey, int]]
) -> None:
    """Record the id of the write that is about to be sent for each key."""
    db.executemany(
        f"UPDATE queue SET in_flight_write_id = ? WHERE {_HAS_KEY}",
        [(write_id, resource_type.name, *key) for key, write_id in write_ids],
    )


def clear_in_flight_writes(
    db: Db,
    resource_type: ResourceType[Any],
    write_ids: Iterable[tuple[ChangeKey, int]],
    *,
    should_wait: bool = False,
) -> None:
    """Detach each write from its change. With `should_wait`, the change waits until it is marked again."""
    status_assignment = ", base_status = 'waiting'" if should_wait else ""
    db.executemany(
        f"UPDATE queue SET in_flight_write_id = NULL{status_assignment} "
        f"WHERE {_HAS_KEY} AND in_flight_write_id = ?",
        [(resource_type.name, *key, write_id) for key, write_id in write_ids],
    )


def quarantine_change(db: Db, resource_type: ResourceType[Any], key: ChangeKey, message: str) -> bool:
    """Quarantine a pending change because of an API error, and return whether `message` is new for it."""
    query = f"SELECT 1 FROM queue WHERE {_HAS_KEY} AND message = ?"
    is_repeated = sql.has_rows(db, query, resource_type.name, *key, message)
    message_code = message.code if isinstance(message, CodedMessage) else None
    db.execute(
        f"""UPDATE queue SET base_status = 'set_aside', reason = ?, message = ?, message_code = ?
            WHERE {_HAS_KEY} AND base_status = 'pending'""",
        (Reason.API_ERROR, message, message_code, resource_type.name, *key),
    )
    return not is_repeated


def requeue_api_errors(db: Db, skus: Collection[str] = ()) -> int:
    """Make the changes that Shopify refused pending again, for `skus` or else all, and return their number.

    Each keeps its reason and message, so that the same error is not logged twice.
    """
    return db.execute(
        f"""UPDATE queue SET base_status = 'pending', queued_at = ?
            WHERE base_status = 'set_aside' AND reason = ? AND (? OR sku {IN_LIST})""",
        (clock.get_now(), Reason.API_ERROR, not skus, encode_json_list(skus)),
    ).rowcount


def release_blocked_changes(db: Db, resource_type: ResourceType[Any], blocker: Blocker) -> None:
    """Make the changes that wait for `blocker` pending. A suspect load still blocks them."""
    db.execute(
        """UPDATE queue SET base_status = 'pending', blocked_by = ?, message = NULL, queued_at = ?
           WHERE resource_type = ? AND blocked_by = ?""",
        (Blocker.SUSPECT_LOAD, clock.get_now(), resource_type.name, blocker),
    )


def prioritize_blocking_prices(db: Db) -> None:
    """Give high priority to the prices that block other changes, and exempt them from the price schedule."""
    db.execute(
        f"""UPDATE queue SET priority = ?1, base_status = iif(blocked_by = ?2, 'pending', base_status),
                blocked_by = iif(blocked_by = ?2, ?3, blocked_by),
                message = iif(blocked_by = ?2, NULL, message)
            WHERE +resource_type = 'price' AND priority != ?1 AND sku IN ({SKUS_BLOCKED_BY_PRICE})""",
        (Priority.HIGH, Blocker.PRICE_SCHEDULE, Blocker.SUSPECT_LOAD),
    )


def _build_group_condition(
    resource_type: ResourceType[Any], group: AnomalyGroup
) -> tuple[str, tuple[object, ...]]:
    """Return the SQL condition that selects the changes of `group`, and its parameters."""
    condition = "resource_type = ? AND status = ? AND feed = ? AND anomaly_type = ? AND hold_id IS ?"
    return condition, (resource_type.name, "held" if group.hold_id else "unjudged", *group)


def hold_anomaly_group(db: Db, resource_type: ResourceType[Any], group: AnomalyGroup, hold_id: int) -> None:
    """Put the changes of `group` under the bulk hold `hold_id`."""
    if hold_id != group.hold_id:
        condition, parameters = _build_group_condition(resource_type, group)
        db.execute(f"UPDATE queue SET hold_id = ? WHERE {condition}", (hold_id, *parameters))


def release_anomaly_group(db: Db, resource_type: ResourceType[Any], group: AnomalyGroup) -> None:
    """Clear the anomaly of the changes of `group`. A change held for a reason moves to that reason's hold."""
    condition, parameters = _build_group_condition(resource_type, group)
    dirty_skus.insert_dirty_skus_from_queue(
        db, f"{condition} AND blocked_by = ?", *parameters, Blocker.THRESHOLD_CHECK
    )
    db.execute(
        f"""UPDATE queue SET anomaly_type = NULL, anomaly_signal = NULL, hold_id = iif(base_status = 'held', (
                SELECT id FROM holds
                WHERE resource_type = queue.resource_type AND kind = reason AND NOT is_bulk
            ), NULL) WHERE {condition}""",
        parameters,
    )


def delete_rejected_anomalies(
    db: Db, resource_type: ResourceType[Any], feed: str, anomaly_signal: str
) -> list[str]:
    """Delete the changes that were rejected together as one bulk hold, and return their SKUs."""
    query = f"""DELETE FROM queue WHERE resource_type = ? AND {_IS_REJECTED}
                AND feed = ? AND anomaly_signal = ? RETURNING sku"""
    return sql.fetch_column(db, query, resource_type.name, feed, anomaly_signal)


def delete_rejected_dependents(db: Db, feed: str) -> list[tuple[str, str]]:
    """Delete the changes that were rejected with a bulk hold on `feed`, which they had waited for.

    Return the SKU and resource type of each.
    """
    query = f"""DELETE FROM queue WHERE {_IS_REJECTED} AND anomaly_signal = ?1
                AND (feed = ?2 OR {build_dependency_condition("?2")}) RETURNING sku, resource_type"""
    return list(sql.fetch_rows(db, query, Blocker.SUSPECT_LOAD, feed))


def delete_rejected_changes(db: Db, skus: Collection[str]) -> list[tuple[str, str]]:
    """Delete the rejected changes of `skus`, or else all. Return the SKU and resource type of each."""
    query = f"DELETE FROM queue WHERE {_IS_REJECTED} AND (? OR sku {IN_LIST}) RETURNING sku, resource_type"
    return list(sql.fetch_rows(db, query, not skus, encode_json_list(skus)))

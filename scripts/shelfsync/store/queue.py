"""Reads the table `queue` of pending changes. `queue_writer` writes it.

A unary plus before a column keeps SQLite from using that column's index, and CROSS JOIN fixes the join order.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Priority, ValueT
from shelfsync.store.dirty_skus import IS_DIRTY
from shelfsync.store.resource_types import ResourceType
from shelfsync.store.suspect_feeds import IS_BEHIND_SUSPECT_LOAD, list_feed_holds

_SELECTED_COLUMNS = sql.build_column_list(PendingChange).replace(
    "subject_id", "iif(subject_type = 'product', subject_id, NULL)"
)
_IS_IGNORED = "sku IN (SELECT sku FROM ignored_products CROSS JOIN variants USING (product_id))"
_IS_DUE = f"status = 'pending' AND NOT {_IS_IGNORED} AND NOT {IS_BEHIND_SUSPECT_LOAD}"
_IS_READY = f"{_IS_DUE} AND priority <= ? AND in_flight_write_id IS NULL AND NOT {IS_DIRTY}"
SKUS_BLOCKED_BY_PRICE = f"""SELECT sku FROM queue WHERE resource_type IN ('stock', 'product')
    AND status = 'waiting' AND blocked_by = '{Blocker.PRICE}'"""


class QueueCounts(NamedTuple):
    """The field names are keys of `status --json`."""

    pending: int
    in_flight: int
    held: int
    waiting: int
    set_aside: int
    ignored: int
    oldest_pending: str | None


def select_changes(
    db: Db,
    resource_type: ResourceType[ValueT],
    condition: str,
    *parameters: object,
    is_selective: bool = False,
) -> Iterator[PendingChange[ValueT]]:
    """Yield the changes that meet the SQL `condition`.

    Pass `is_selective` if `condition` has an index of its own, or SQLite would scan all of `resource_type`.
    """
    type_column = "+resource_type" if is_selective else "resource_type"
    query = f"SELECT {_SELECTED_COLUMNS} FROM queue WHERE {type_column} = ? AND {condition}"
    for sku, value_json, *other_columns in sql.fetch_rows(db, query, resource_type.name, *parameters):
        yield PendingChange(sku, value_json and resource_type.decode_value(value_json), *other_columns)


def list_changes(
    db: Db, resource_type: ResourceType[ValueT], skus: Collection[str]
) -> list[PendingChange[ValueT]]:
    """Return the changes of `skus`, whatever their status."""
    return list(
        select_changes(db, resource_type, f"sku {IN_LIST}", encode_json_list(skus), is_selective=True)
    )


def filter_in_flight_skus(db: Db, resource_type: ResourceType[Any], skus: Collection[str]) -> set[str]:
    """Return those of `skus` that have a write whose outcome is not known yet."""
    return {change.sku for change in list_changes(db, resource_type, skus) if change.in_flight_write_id}


def iter_changes_with_status(
    db: Db, resource_type: ResourceType[ValueT], status: ChangeStatus
) -> Iterator[PendingChange[ValueT]]:
    return select_changes(db, resource_type, "status = ?", status)


def iter_due_changes(
    db: Db, resource_type: ResourceType[ValueT], max_priority: int = Priority.LOW
) -> Iterator[PendingChange[ValueT]]:
    """Yield, by priority, the pending changes that neither an ignore tag nor a suspect load blocks."""
    return select_changes(db, resource_type, f"{_IS_DUE} AND priority <= ? ORDER BY priority", max_priority)


def list_ready_changes(
    db: Db, resource_type: ResourceType[ValueT], limit: int, max_priority: int, condition: str = "TRUE"
) -> list[PendingChange[ValueT]]:
    """Return, by priority, the due changes that meet `condition` and are not in flight or dirty."""
    clauses = f"{_IS_READY} AND {condition} ORDER BY priority LIMIT ?"
    return list(select_changes(db, resource_type, clauses, max_priority, limit))


def list_ready_changes_of_skus(
    db: Db, resource_type: ResourceType[ValueT], skus: Collection[str], max_priority: int
) -> list[PendingChange[ValueT]]:
    condition = f"{_IS_READY} AND sku {IN_LIST}"
    return list(
        select_changes(db, resource_type, condition, max_priority, encode_json_list(skus), is_selective=True)
    )


def list_queued_skus(db: Db, resource_type: ResourceType[Any]) -> list[str]:
    return sql.fetch_column(db, "SELECT sku FROM queue WHERE resource_type = ?", resource_type.name)


def list_unsendable_skus(db: Db) -> list[str]:
    """Return the SKUs that have a waiting, held or quarantined change of any resource type."""
    return sql.fetch_column(db, "SELECT sku FROM queue WHERE base_status != 'pending'")


def list_blocked_skus(db: Db, resource_type: ResourceType[Any], blockers: Collection[str]) -> list[str]:
    """Return the SKUs that have a change waiting for one of `blockers`."""
    if not blockers:
        return []
    query = f"SELECT sku FROM queue WHERE resource_type = ? AND status = 'waiting' AND blocked_by {IN_LIST}"
    return sql.fetch_column(db, query, resource_type.name, encode_json_list(blockers))


def list_scheduled_skus(db: Db, resource_type: ResourceType[Any], now: str) -> list[str]:
    """Return the SKUs that have a change whose `not_before` has been reached."""
    query = "SELECT sku FROM queue WHERE not_before <= ? AND +resource_type = ?"
    return sql.fetch_column(db, query, now, resource_type.name)


def count_due_changes(
    db: Db, resource_type: ResourceType[Any], max_priority: int = Priority.LOW, limit: int = -1
) -> int:
    """Return the number of due changes, but at most `limit` unless that is -1."""
    query = f"SELECT 1 FROM queue WHERE resource_type = ? AND {_IS_DUE} AND priority <= ?"
    return sql.count_rows(db, query, resource_type.name, max_priority, limit=limit)


def has_changes(
    db: Db, resource_type: ResourceType[Any], status: ChangeStatus, max_priority: int = Priority.LOW
) -> bool:
    query = "SELECT 1 FROM queue WHERE resource_type = ? AND status = ? AND priority <= ?"
    return sql.has_rows(db, query, resource_type.name, status, max_priority)


def has_change_behind_suspect_load(db: Db, resource_type: ResourceType[Any], max_priority: int) -> bool:
    """Return whether a pending change up to `max_priority` waits for a bulk hold on a feed."""
    query = f"""SELECT 1 FROM queue WHERE resource_type = ? AND status = 'pending' AND priority <= ?
                AND {IS_BEHIND_SUSPECT_LOAD}"""
    return bool(list_feed_holds(db)) and sql.has_rows(db, query, resource_type.name, max_priority)


def has_change_blocked_by_price(db: Db) -> bool:
    return sql.has_rows(db, SKUS_BLOCKED_BY_PRICE)


def count_changes_by_status(db: Db, resource_type: ResourceType[Any]) -> QueueCounts:
    """Return the counts that `status` shows. `held` includes the inventory levels that are under a hold."""
    # The OFFSET makes SQLite compute each flag once per row, not once per count.
    ((pending_count, in_flight_count, waiting_count, ignored_count, oldest_pending_at),) = sql.fetch_rows(
        db,
        f"""SELECT count(*) FILTER (WHERE is_due), count(in_flight_write_id) FILTER (WHERE is_due),
                   count(*) FILTER (WHERE NOT is_due AND NOT is_ignored), count(*) FILTER (WHERE is_ignored),
                   min(queued_at) FILTER (WHERE is_due)
            FROM (SELECT in_flight_write_id, queued_at, {_IS_DUE} AS is_due,
                         status != 'unjudged' AND {_IS_IGNORED} AS is_ignored
                  FROM queue WHERE resource_type = ? AND status IN ('pending', 'waiting', 'unjudged')
                  LIMIT -1 OFFSET 0)""",
        resource_type.name,
    )
    # Counting by hold_id reads only the index.
    is_held = "hold_id IN (SELECT id FROM holds WHERE resource_type = ?1)"
    query = f"""SELECT (SELECT count(*) FROM queue WHERE {is_held}),
                       (SELECT count(*) FROM queue WHERE resource_type = ?1 AND status = 'set_aside')"""
    ((held_count, quarantined_count),) = sql.fetch_rows(db, query, resource_type.name)
    return QueueCounts(
        pending_count,
        in_flight_count,
        held_count,
        waiting_count,
        quarantined_count,
        ignored_count,
        oldest_pending_at,
    )

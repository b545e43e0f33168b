"""The table `holds`, and queries on the changes under them. The caller holds the transaction."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import Db
from shelfsync.model.changes import Hold, Reason
from shelfsync.model.collections import FIRST_CLASSIFICATION
from shelfsync.store import cursors, dirty_skus, meta, suspect_feeds
from shelfsync.store.resource_types import RESOURCE_TYPES, ResourceType

_CLASSIFIER_APPROVED_KEY = "learning_approved"
_WHOLE_SHOP_APPROVED_KEY = "whole_shop_approved:{feed}"
# The anomaly type of the stock that a `whole_shop` feed has no row for.
_NOT_IN_FEED_ANOMALY = "uncarried"


class AnomalyGroup(NamedTuple):
    """Changes that are checked against the thresholds together. `hold_id` is their current bulk hold."""

    feed: str
    anomaly_type: str
    hold_id: int | None


def get_hold(db: Db, hold_id: int) -> Hold:
    return sql.select_structs(db, Hold, "holds", "id = ?", hold_id)[0]


def insert_hold(
    db: Db, resource_type: ResourceType[Any], kind: str, feed: str, message: str, *, is_bulk: bool
) -> int:
    """Create a hold, and return its id."""
    first_load_id = _get_marked_load_id(db, resource_type.name, feed) + 1
    query = "INSERT INTO holds VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, ?) RETURNING id"
    values = (resource_type.name, kind, feed, is_bulk, message, clock.get_now(), first_load_id)
    return int(sql.fetch_column(db, query, *values)[0])


def _get_marked_load_id(db: Db, resource_type_name: str, feed: str) -> int:
    cursor = cursors.get_mark_cursor(db, RESOURCE_TYPES[resource_type_name])
    return cursor.get_position(feed) if cursor else 0


def update_hold_message(db: Db, hold_id: int, message: str) -> None:
    db.execute("UPDATE holds SET message = ?1 WHERE id = ?2 AND message != ?1", (message, hold_id))


def has_had_hold(db: Db, kind: str, feed: str) -> bool:
    """Return whether `feed` has an open or a closed hold of `kind`."""
    return sql.has_rows(db, "SELECT 1 FROM holds WHERE kind = ? AND feed = ?", kind, feed)


def is_hold_open(db: Db, hold: Hold) -> bool:
    return sql.has_rows(db, "SELECT 1 FROM queue WHERE hold_id = ?", hold.id)


def get_reason_hold_id(db: Db, resource_type: ResourceType[Any], reason: str | None) -> int | None:
    """Return the id of the hold that is shared by the changes held for `reason`, if it exists."""
    query = "SELECT id FROM holds WHERE resource_type = ? AND kind = ? AND NOT is_bulk"
    return next(iter(sql.fetch_column(db, query, resource_type.name, reason)), None)


def ensure_reason_hold(db: Db, resource_type: ResourceType[Any], reason: str, message: str) -> int:
    """Create the hold for `reason` or update its message, and return its id."""
    query = "UPDATE holds SET message = ? WHERE resource_type = ? AND kind = ? AND NOT is_bulk RETURNING id"
    hold_ids: list[int] = sql.fetch_column(db, query, message, resource_type.name, reason)
    return hold_ids[0] if hold_ids else insert_hold(db, resource_type, reason, "", message, is_bulk=False)


def list_open_holds(db: Db, resource_type: ResourceType[Any] | None = None) -> list[tuple[Hold, int]]:
    """Return each hold that covers any change, with their number."""
    query = f"""SELECT {sql.build_column_list(Hold)},
            (SELECT count(*) FROM queue WHERE hold_id = holds.id)
        FROM holds WHERE resource_type = coalesce(?, resource_type)"""
    rows = sql.fetch_rows(db, query, resource_type and resource_type.name)
    return [(Hold(*columns), held_count) for *columns, held_count in rows if held_count]


def has_bulk_hold(db: Db, resource_type: ResourceType[Any], max_priority: int) -> bool:
    """Return whether a bulk hold covers a change whose priority value is at most `max_priority`."""
    # The unary plus makes SQLite use the index on status.
    query = """SELECT 1 FROM queue
               WHERE resource_type = ? AND status = 'held' AND priority <= ? AND +anomaly_type IS NOT NULL"""
    return sql.has_rows(db, query, resource_type.name, max_priority)


def count_anomaly_signals(db: Db, resource_type: ResourceType[Any]) -> dict[AnomalyGroup, Counter[str]]:
    """Return the number of changes by signal, for each group that has not passed the thresholds."""
    query = """SELECT feed, anomaly_type, hold_id, anomaly_signal, count(*) FROM queue
               WHERE resource_type = ? AND anomaly_type IS NOT NULL GROUP BY 1, 2, 3, 4"""
    signal_counts: dict[AnomalyGroup, Counter[str]] = defaultdict(Counter)
    for feed, anomaly_type, hold_id, signal, count in sql.fetch_rows(db, query, resource_type.name):
        signal_counts[AnomalyGroup(feed, anomaly_type, hold_id)][signal or ""] += count
    return signal_counts


def count_rejected_anomalies(db: Db, resource_type: ResourceType[Any]) -> list[tuple[str, str, int]]:
    """Return the feed, anomaly signal and number of the changes that were rejected as whole bulk holds."""
    query = """SELECT feed, anomaly_signal, count(*) FROM queue
               WHERE resource_type = ? AND status = 'set_aside' AND reason = ? AND anomaly_signal IS NOT NULL
               GROUP BY 1, 2"""
    return list(sql.fetch_rows(db, query, resource_type.name, Reason.REJECTED))


def add_reviewed_count(db: Db, hold: Hold, change_count: int) -> None:
    """Count `change_count` more changes of `hold` as approved or rejected."""
    db.execute("UPDATE holds SET reviewed_count = reviewed_count + ? WHERE id = ?", (change_count, hold.id))


def record_approval(db: Db, hold: Hold, change_count: int) -> None:
    """Count the approved changes, and remember an approval that also applies to later changes."""
    add_reviewed_count(db, hold, change_count)
    if hold.kind == _NOT_IN_FEED_ANOMALY:
        meta.set_value(db, _WHOLE_SHOP_APPROVED_KEY.format(feed=hold.feed), True)
    if is_hold_open(db, hold):
        return
    if hold.kind == FIRST_CLASSIFICATION:
        meta.set_value(db, _CLASSIFIER_APPROVED_KEY, True)
    if hold.is_bulk and hold.feed:
        suspect_feeds.record_approved_load(
            db, hold.feed, _get_marked_load_id(db, hold.resource_type, hold.feed)
        )
        # The feed's creations may be held for the same load.
        condition = "resource_type = 'product' AND anomaly_type IS NOT NULL AND feed = ?"
        dirty_skus.insert_dirty_skus_from_queue(db, condition, hold.feed)


def is_classifier_approved(db: Db) -> bool:
    """Return whether an operator has approved all of the local classifier's first assignments."""
    return bool(meta.get_value(db, _CLASSIFIER_APPROVED_KEY))


def is_whole_shop_approved(db: Db, feed: str) -> bool:
    """Return whether an operator has confirmed that `feed` covers the whole shop."""
    return bool(meta.get_value(db, _WHOLE_SHOP_APPROVED_KEY.format(feed=feed)))

"""Changes that span the whole database: pruning, and repairs after a restore or a wrong clock."""

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import Db
from shelfsync.store import cursors, feed_states, filtered_rows, inventory_levels, queue_writer

ROWS_PER_TRANSACTION = 20_000

_TIMESTAMP_COLUMNS = {
    "inventory_levels": (
        "seen_at",
        "written_at",
        "feed_quantity_since",
        "uncertain_since",
        "unexplained_since",
    ),
    "reservations": ("created_at", "fulfilled_at", "reviewed_at", "released_for_file_at"),
    "feed_quantity_history": ("loaded_at",),
    "feed_files": ("time", "first_seen_at"),
    "variants": ("price_written_at",),
    "queue": ("queued_at",),
    "batches": ("created_at",),
    "feeds": ("fetched_at", "changed_at", "failing_since", "received_at"),
    "shop_variants": ("read_at",),
    "alerts": ("mailed_at",),
    "sku_tombstones": ("since",),
}
_LAST_SUCCESSFUL_RUN_IDS = "SELECT max(id) FROM runs WHERE script IS NULL AND exit_code = 0 GROUP BY pipeline"
# The contents of a write that replaced another article identify the edits to restore if the article returns.
_CONTENTS_IN_USE = """SELECT content_hash FROM variants WHERE content_hash IS NOT NULL
    UNION ALL SELECT value FROM changes
              CROSS JOIN json_each(json_array(json_extract(old, '$.product'), json_extract(new, '$.product')))
              WHERE concern = 'product' AND json_extract(old, '$.shop_values') IS NOT NULL AND EXISTS (
                  SELECT 1 FROM contents
                  WHERE hash = json_extract(new, '$.product') AND instr(content, '"replace '))
    UNION ALL SELECT product_content_hash FROM products WHERE product_content_hash IS NOT NULL
    UNION ALL SELECT json_extract(desired_value, '$.product') FROM queue
              WHERE resource_type = 'product' AND desired_value IS NOT NULL
    UNION ALL SELECT json_extract(new, '$.product') FROM batches JOIN changes
              ON id BETWEEN first_write_id AND last_write_id
              WHERE batches.resource_type = 'product'"""
_IS_SUPERSEDED_COST = """EXISTS (SELECT 1 FROM costs AS later
    WHERE later.sku = costs.sku AND later.rowid > costs.rowid AND later.since < ?)"""
_IS_UNUSED_VALUE_ORDER = "? NOT NULL AND NOT EXISTS (SELECT 1 FROM group_rows WHERE key = group_key)"
# By table: the condition that finds expired rows, and the one that is checked again when they are deleted.
# Each takes the cutoff as its parameter; `? NOT NULL` is always true.
_EXPIRY_CONDITIONS = {
    "log": ("time < ?", "? NOT NULL"),
    "runs": (f"started < ? AND id NOT IN ({_LAST_SUCCESSFUL_RUN_IDS})", "? NOT NULL"),
    "changes": ("time < ? AND outcome != 'sent'", "? NOT NULL"),
    "feed_files": ("time < ?", "? NOT NULL"),
    "order_lines": (
        "fulfilled_at < ? AND id NOT IN (SELECT coalesce(order_line_id, '') FROM reservations)",
        "? NOT NULL AND is_reconciled",
    ),
    "replaced_prices": ("until < ?", "? NOT NULL"),
    "costs": (_IS_SUPERSEDED_COST, "? NOT NULL"),
    "holds": (
        "is_bulk AND created_at < ?",
        "? NOT NULL AND NOT EXISTS (SELECT 1 FROM queue WHERE hold_id = holds.id)",
    ),
    "option_value_orders": (_IS_UNUSED_VALUE_ORDER, _IS_UNUSED_VALUE_ORDER),
    "contents": (f"stored < ? AND hash NOT IN ({_CONTENTS_IN_USE})", "stored < ?"),
}


def delete_expired_rows(db: Db, table: str, cutoff: str) -> int:
    """Delete the rows of `table` that expired before `cutoff`, and return their number.

    They are found without the write lock, and deleted in short transactions.
    """
    is_expired, is_still_expired = _EXPIRY_CONDITIONS[table]
    db.execute("DROP TABLE IF EXISTS temp.expired_rows")
    db.execute(
        f"CREATE TEMP TABLE expired_rows AS SELECT rowid AS id FROM {table} WHERE {is_expired}", (cutoff,)
    )
    delete = f"""DELETE FROM {table}
                 WHERE rowid IN (SELECT id FROM expired_rows WHERE rowid > ? AND rowid <= ?)
                     AND {is_still_expired}"""
    starts = range(0, sql.count_rows(db, "SELECT 1 FROM expired_rows"), ROWS_PER_TRANSACTION)
    return sum(db.execute(delete, (start, start + ROWS_PER_TRANSACTION, cutoff)).rowcount for start in starts)


def delete_superseded_supplier_selections(db: Db, cutoff: str) -> int:
    """Delete the supplier selections that were superseded before `cutoff`, and return their number."""
    query = """DELETE FROM suppliers WHERE EXISTS (SELECT 1 FROM suppliers AS later
        WHERE later.sku = suppliers.sku AND later.since > suppliers.since AND later.since < ?)"""
    return db.execute(query, (cutoff,)).rowcount


def delete_orphaned_genre_records(db: Db) -> int:
    """Delete the predictions and failures whose work key no product has, and return their number."""
    is_unused = "work NOT IN (SELECT work_key FROM products WHERE work_key IS NOT NULL)"
    tables = ("genre_predictions", "genre_failures")
    return sum(db.execute(f"DELETE FROM {table} WHERE {is_unused}").rowcount for table in tables)


def deactivate_feed(db: Db, feed_name: str) -> None:
    """Mark all rows of a removed feed as gone. If it is configured again, it must be loaded again."""
    db.execute(
        """UPDATE feed_rows SET data = NULL, repeats = NULL,
               gone_at = (SELECT fetched_at FROM feeds WHERE name = ?1)
           WHERE feed = ?1 AND gone_at IS NULL""",
        (feed_name,),
    )
    db.execute("DELETE FROM catalog_records WHERE feed = ?", (feed_name,))
    db.execute("DELETE FROM supplier_rows WHERE feed = ?", (feed_name,))
    filtered_rows.delete_filtered_rows(db, feed_name)
    db.execute("UPDATE feeds SET sku_count = 0 WHERE name = ?", (feed_name,))
    feed_states.invalidate_feed_state(db, feed_name)


def list_feeds_not_fetched_since(db: Db, cutoff: str) -> list[str]:
    return sql.fetch_column(db, "SELECT name FROM feeds WHERE fetched_at < ?", cutoff)


def discard_pending_work(db: Db) -> None:
    """Delete all pending changes, unresolved batches and mark cursors, after a restore."""
    db.execute("UPDATE changes SET outcome = 'unknown' WHERE outcome = 'sent'")
    inventory_levels.flag_in_flight_levels(db, clock.get_now())
    queue_writer.delete_all_changes(db)
    for table in ("batches", "bulk_operations", "dirty_skus", "reviewed_changes", "alerts"):
        db.execute(f"DELETE FROM {table}")
    cursors.delete_mark_cursors(db)
    db.execute("UPDATE variants SET is_published = NULL WHERE is_published")


def clamp_future_timestamps(db: Db, now: str) -> None:
    """Set the timestamps that are later than `now` to `now`, after the clock was ahead."""
    for table, columns in _TIMESTAMP_COLUMNS.items():
        for column in columns:
            db.execute(f"UPDATE {table} SET {column} = ?1 WHERE {column} > ?1", (now,))

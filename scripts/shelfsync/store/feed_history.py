"""The table `feed_files`, and other queries on the history of the feeds that stock needs.

A unary plus keeps SQLite from using a column's index, and CROSS JOIN fixes the join order.
"""

from collections.abc import Collection
from pathlib import PurePath

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list


def record_loaded_file(db: Db, feed_name: str, now: str, outage_started_at: str | None) -> None:
    """Record the digest of the feed's latest load, unless it is recorded already.

    The first file after an outage may have been published at any time since `outage_started_at`.
    """
    ((load_id, file),) = sql.fetch_rows(
        db, "SELECT load_id, loaded_file FROM feeds WHERE name = ?", feed_name
    )
    if sql.has_rows(db, "SELECT 1 FROM feed_files WHERE feed = ? AND load = ?", feed_name, load_id):
        return
    first_seen_at = now
    query = "SELECT 1 FROM feed_files WHERE feed = ? AND time > ?"
    if outage_started_at and not sql.has_rows(db, query, feed_name, outage_started_at):
        first_seen_at = outage_started_at
    db.execute(
        """INSERT OR IGNORE INTO feed_files (feed, load, digest, time, first_seen_at)
           SELECT ?1, ?2, ?3, ?4, coalesce(min(first_seen_at), ?5)
           FROM feed_files WHERE digest = ?3 AND +feed = ?1""",
        (feed_name, load_id, PurePath(file or "").stem.rpartition("-")[2], now, first_seen_at),
    )


def get_first_seen_time(db: Db, feed_name: str) -> str | None:
    """Return when the feed's latest recorded file was first seen, or None if it has none."""
    query = "SELECT first_seen_at FROM feed_files WHERE feed = ? ORDER BY load DESC LIMIT 1"
    return next(iter(sql.fetch_column(db, query, feed_name)), None)


def get_previous_load_time(db: Db, feed_name: str) -> str | None:
    """Return when the feed's last but one recorded file was loaded, or None if it has none."""
    query = "SELECT time FROM feed_files WHERE feed = ? ORDER BY load DESC LIMIT 1 OFFSET 1"
    return next(iter(sql.fetch_column(db, query, feed_name)), None)


def is_loaded_file_replayed(db: Db, feed_name: str) -> bool:
    """Return whether the feed's latest recorded file was loaded before, with another in between."""
    query = """SELECT 1
        FROM (SELECT digest FROM feed_files WHERE feed = ?1 ORDER BY load DESC LIMIT 1) AS latest
        CROSS JOIN feed_files AS other WHERE feed = ?1 AND other.digest != latest.digest
            AND load > (SELECT min(load) FROM feed_files WHERE digest = latest.digest AND +feed = ?1)"""
    return bool(sql.fetch_column(db, f"{query} LIMIT 1", feed_name))


def count_last_changed_rows(db: Db, feed_name: str, limit: int) -> int:
    """Return how many rows the feed's latest load added, changed or removed, counting at most `limit`."""
    query = """SELECT count(*) FROM (SELECT 1 FROM feed_rows
        WHERE feed = ?1 AND load = (SELECT load_id FROM feeds WHERE name = ?1) LIMIT ?2)"""
    return int(sql.fetch_column(db, query, feed_name, limit)[0])


def get_feeds_fetched_since(db: Db, cutoff: str) -> set[str]:
    return set(sql.fetch_column(db, "SELECT name FROM feeds WHERE fetched_at > ?", cutoff))


def get_row_loads(
    db: Db, feed_names: Collection[str], skus: Collection[str]
) -> dict[tuple[str, str], tuple[int, str]]:
    """Return the id and the time of the load that last changed each row, by feed and SKU."""
    query = f"""SELECT feed, sku, load, coalesce(
            (SELECT time FROM feed_files WHERE feed = feed_rows.feed AND load >= feed_rows.load
             ORDER BY load), ?)
        FROM feed_rows WHERE feed {IN_LIST} AND sku {IN_LIST}"""
    rows = sql.fetch_rows(db, query, clock.get_now(), encode_json_list(feed_names), encode_json_list(skus))
    return {(feed_name, sku): (load_id, loaded_at) for feed_name, sku, load_id, loaded_at in rows}


def is_successor(db: Db, old_name: str, new_name: str) -> bool:
    """Return whether a feed was first loaded after an old one's last file, and has listed one of its SKUs."""
    overlap_query = """SELECT 1 FROM feed_files
                       WHERE feed = ? AND time <= (SELECT max(time) FROM feed_files WHERE feed = ?)"""
    common_sku_query = """SELECT 1 FROM feed_rows AS first CROSS JOIN feed_rows AS other USING (sku)
                          WHERE first.feed = ? AND other.feed = ?"""
    return not sql.has_rows(db, overlap_query, new_name, old_name) and sql.has_rows(
        db, common_sku_query, old_name, new_name
    )

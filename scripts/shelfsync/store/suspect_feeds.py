"""Suspect feeds, which have an open bulk hold, and the changes that wait for them.

The caller holds the transaction. CROSS JOIN fixes the join order.
"""

from collections.abc import Collection

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.changes import Blocker, Hold, Reason
from shelfsync.store import meta

_IS_FEED_HOLD = "is_bulk AND feed != '' AND EXISTS (SELECT 1 FROM queue WHERE hold_id = holds.id)"
_SUSPECT_FEEDS = f"SELECT feed FROM holds WHERE {_IS_FEED_HOLD}"
# Keys in `meta`.
_APPROVED_LOAD_KEY = "approved_load:{feed}"
_REJECTED_COUNTS_KEY = "rejected_anomaly_counts"


def build_dependency_condition(feeds_query: str, min_load_id: str = "0") -> str:
    """Return the SQL condition that a row of `queue` depends on a feed that `feeds_query` selects.

    A price comes from one feed. Other changes may use any catalogue, and each feed that has a row for their
    SKU. The row or a record must have changed in the load `min_load_id`, an SQL expression, or later.
    """
    is_suspect = f"feed IN ({feeds_query}) AND load >= {min_load_id}"
    return f"""(EXISTS (SELECT 1 FROM feed_rows INDEXED BY feed_rows_by_sku
            WHERE {is_suspect} AND sku = queue.sku AND (queue.resource_type != 'price' OR feed = queue.feed))
        OR queue.resource_type != 'price' AND EXISTS (SELECT 1 FROM catalog_records WHERE {is_suspect}))"""


# A condition on a row of `queue`.
IS_BEHIND_SUSPECT_LOAD = f"""(blocked_by IS '{Blocker.SUSPECT_LOAD}' AND EXISTS ({_SUSPECT_FEEDS})
    AND (feed IN ({_SUSPECT_FEEDS}) OR {build_dependency_condition(_SUSPECT_FEEDS)}))"""


def list_feed_holds(db: Db) -> list[Hold]:
    """Return the holds that make a feed suspect."""
    return sql.select_structs(db, Hold, "holds", _IS_FEED_HOLD)


def get_blocking_hold_ids_by_sku(db: Db, resource_type_name: str) -> dict[str, int]:
    """Return the id of the oldest hold that each blocked change of a resource type waits for."""
    hold_ids_by_sku: dict[str, int] = {}
    query = f"""SELECT sku FROM queue WHERE resource_type = ?1 AND status = 'pending' AND blocked_by = ?2
                AND (feed = ?3 OR {build_dependency_condition("?3")})"""
    for hold in list_feed_holds(db):
        for sku in sql.fetch_column(db, query, resource_type_name, Blocker.SUSPECT_LOAD, hold.feed):
            hold_ids_by_sku.setdefault(sku, hold.id)
    return hold_ids_by_sku


def filter_suspect_skus(db: Db, skus: Collection[str], rejected_signals: Collection[str]) -> set[str]:
    """Return the `skus` that depend on a suspect feed, or whose content was rejected with such a signal."""
    if sql.has_rows(db, f"SELECT 1 FROM catalog_records WHERE feed IN ({_SUSPECT_FEEDS})"):
        return set(skus)
    query = f"""SELECT sku FROM feed_rows WHERE feed IN ({_SUSPECT_FEEDS}) AND sku {IN_LIST}
        UNION SELECT sku FROM queue WHERE sku {IN_LIST} AND +resource_type = 'product'
            AND +status = 'set_aside' AND anomaly_signal {IN_LIST}"""
    skus_json = encode_json_list(skus)
    return set(sql.fetch_column(db, query, skus_json, skus_json, encode_json_list(rejected_signals)))


def count_listed_products(db: Db, feed_name: str, limit: int) -> int:
    """Count up to `limit` products that the feed lists or, if it lists none by SKU, that have content."""
    query = """SELECT DISTINCT product_id FROM feed_rows CROSS JOIN variants USING (sku)
               WHERE feed = ? AND gone_at IS NULL AND content_hash IS NOT NULL"""
    return sql.count_rows(db, query, feed_name, limit=limit) or sql.count_rows(
        db, "SELECT DISTINCT product_id FROM variants WHERE content_hash IS NOT NULL", limit=limit
    )


def count_linked_rows(db: Db, feed_name: str) -> tuple[int, int]:
    """Return how many linked SKUs the feed lists, and the most that one unapproved load has removed."""
    query = """SELECT iif(gone_at IS NULL, 0, load), count(*) FROM variants CROSS JOIN feed_rows USING (sku)
               WHERE feed = ? AND variant_id IS NOT NULL GROUP BY 1"""
    counts_by_load_id = dict(sql.fetch_rows(db, query, feed_name))
    approved_load_id = meta.get_value(db, _APPROVED_LOAD_KEY.format(feed=feed_name)) or 0
    removed_counts = (count for load_id, count in counts_by_load_id.items() if load_id > approved_load_id)
    return counts_by_load_id.get(0, 0), max(removed_counts, default=0)


def has_mostly_changed_rows(db: Db, feed_name: str, load_id: int) -> bool:
    """Return whether the loads after `load_id` changed at least half as many rows as the feed has."""
    query = """SELECT 1 FROM feeds WHERE name = ?1 AND sku_count <= 2 * (
                   SELECT count(*) FROM feed_rows INDEXED BY feed_rows_by_load
                   WHERE feed = ?1 AND load > ?2)"""
    return sql.has_rows(db, query, feed_name, load_id)


def list_replaced_content_hashes(db: Db, sku: str, cutoff: str) -> list[str]:
    """Return the hashes of the contents that the SKU's updates have replaced since `cutoff`."""
    query = """SELECT json_extract(old, '$.product') AS old_hash FROM changes
               WHERE sku = ? AND concern = 'product' AND time > ? AND old_hash IS NOT NULL"""
    return sql.fetch_column(db, query, sku, cutoff)


def record_approved_load(db: Db, feed_name: str, load_id: int) -> None:
    """Record that an operator has accepted the feed as of `load_id`."""
    meta.set_value(db, _APPROVED_LOAD_KEY.format(feed=feed_name), load_id)


def record_rejected_load(db: Db, feed_name: str) -> None:
    """Record the number of the feed's rejected anomalies, by which a corrected file is recognized."""
    counts_by_feed = meta.get_value(db, _REJECTED_COUNTS_KEY) or {}
    counts_by_feed[feed_name] = _count_rejected_anomalies(db, feed_name)
    meta.set_value(db, _REJECTED_COUNTS_KEY, counts_by_feed)


def pop_corrected_feeds(db: Db) -> list[str]:
    """Return the feeds in which most of the rejected anomalies have been reverted, and forget them."""
    counts_by_feed = meta.get_value(db, _REJECTED_COUNTS_KEY) or {}
    feed_names = [
        name for name, count in counts_by_feed.items() if _count_rejected_anomalies(db, name) * 2 < count
    ]
    if feed_names:
        remaining_counts = {name: count for name, count in counts_by_feed.items() if name not in feed_names}
        meta.set_value(db, _REJECTED_COUNTS_KEY, remaining_counts)
    return feed_names


def _count_rejected_anomalies(db: Db, feed_name: str) -> int:
    query = """SELECT 1 FROM queue WHERE resource_type IN ('stock', 'price', 'product')
               AND status = 'set_aside' AND reason = ? AND feed = ? AND anomaly_signal != ?"""
    return sql.count_rows(db, query, Reason.REJECTED, feed_name, Blocker.SUSPECT_LOAD)

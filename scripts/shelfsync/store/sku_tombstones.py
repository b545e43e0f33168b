"""The table `sku_tombstones`: SKUs that are in neither the shop nor a feed, until they are purged."""

from shelfsync.db import sql
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import IN_LIST, Db, encode_json_list

SKUS_PER_TRANSACTION = 5000

_FROM_FEED_ROWS = "FROM feed_rows WHERE feed IN (SELECT name FROM feeds)"
_IS_PRESENT = f"""(
    EXISTS (SELECT 1 FROM variants WHERE sku = sku_tombstones.sku AND variant_id IS NOT NULL)
    OR EXISTS (SELECT 1 FROM shop_variants WHERE sku = sku_tombstones.sku)
    OR EXISTS (SELECT 1 {_FROM_FEED_ROWS} AND sku = sku_tombstones.sku AND gone_at IS NULL)
    OR EXISTS (SELECT 1 FROM queue WHERE sku = sku_tombstones.sku AND in_flight_write_id))"""
# Other tables are purged by the cascade from `variants`, or by age.
_PURGED_TABLES = (
    "variants",
    "costs",
    "order_lines",
    "reservations",
    "feed_quantity_history",
    "images",
    "group_rows",
    "reviewed_changes",
    "dirty_skus",
    "sku_tombstones",
)


def update_tombstones(db: Db, now: str) -> None:
    """Add tombstones for absent SKUs, and delete those of returned ones. The search takes no lock."""
    absent_skus = sql.fetch_column(
        db,
        f"""SELECT sku FROM (
                SELECT sku FROM feed_rows WHERE gone_at IS NOT NULL
                UNION SELECT sku FROM variants WHERE variant_id IS NULL
                UNION SELECT sku FROM costs WHERE sku NOT IN (SELECT sku FROM variants)) AS sku_tombstones
            WHERE sku NOT IN (SELECT sku FROM main.sku_tombstones) AND NOT {_IS_PRESENT}""",
    )
    returned_skus = sql.fetch_column(db, f"SELECT sku FROM sku_tombstones WHERE {_IS_PRESENT}")
    with open_transaction(db):
        db.execute(f"DELETE FROM sku_tombstones WHERE sku {IN_LIST}", (encode_json_list(returned_skus),))
        db.execute(
            "INSERT OR IGNORE INTO sku_tombstones SELECT value, ? FROM json_each(?)",
            (now, encode_json_list(absent_skus)),
        )


def purge_tombstoned_skus(db: Db, cutoff: str) -> int:
    """Delete all records of the SKUs that have been absent since before `cutoff`, and return their number."""
    # A row that came and went between two nights is recognized by its gone_at.
    query = f"""SELECT sku FROM sku_tombstones WHERE sku > ?1 AND since < ?2 AND NOT {_IS_PRESENT}
        AND NOT EXISTS (SELECT 1 {_FROM_FEED_ROWS} AND sku = sku_tombstones.sku AND gone_at >= ?2)
        ORDER BY sku LIMIT ?3"""
    purged_count, last_sku = 0, ""
    while True:
        with open_transaction(db):
            skus = sql.fetch_column(db, query, last_sku, cutoff, SKUS_PER_TRANSACTION)
            if not skus:
                return purged_count
            for from_clause in (
                f"{_FROM_FEED_ROWS} AND",
                *(f"FROM {table} WHERE" for table in _PURGED_TABLES),
            ):
                db.execute(f"DELETE {from_clause} sku {IN_LIST}", (encode_json_list(skus),))
        purged_count, last_sku = purged_count + len(skus), skus[-1]

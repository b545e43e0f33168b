"""The table `inventory_levels`: each SKU's stock by location. The caller holds the transaction.

A unary plus keeps SQLite from using a column's index, and CROSS JOIN fixes the join order.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import structs

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.inventory import InventoryLevel, LevelKey, RemoteInventoryLevel
from shelfsync.store import queue_writer

_IS_NOT_IN_FLIGHT = """NOT EXISTS (
    SELECT 1 FROM queue
    WHERE sku = inventory_levels.sku AND +resource_type = 'stock' AND in_flight_write_id)"""


def _select_levels(db: Db, condition: str, *parameters: object) -> list[InventoryLevel]:
    return sql.select_structs(db, InventoryLevel, "inventory_levels", condition, *parameters)


def list_levels(db: Db, skus: Collection[str]) -> list[InventoryLevel]:
    return _select_levels(db, f"sku {IN_LIST}", encode_json_list(skus))


def get_levels_by_key(db: Db, skus: Collection[str]) -> dict[LevelKey, InventoryLevel]:
    return {level.key: level for level in list_levels(db, skus)}


def get_levels_by_sku(db: Db, skus: Collection[str]) -> dict[str, list[InventoryLevel]]:
    levels_by_sku = defaultdict(list)
    for level in list_levels(db, skus):
        levels_by_sku[level.sku].append(level)
    return levels_by_sku


def save_levels(db: Db, levels: Iterable[InventoryLevel]) -> None:
    """Insert or replace `levels`, which must have been read in this transaction."""
    column_list = sql.build_column_list(InventoryLevel)
    sql.replace_rows(db, "inventory_levels", column_list, map(structs.astuple, levels))


def delete_levels(db: Db, levels: Collection[InventoryLevel]) -> None:
    """Delete `levels`, and the pending changes for their locations."""
    keys = [level.key for level in levels]
    db.executemany("DELETE FROM inventory_levels WHERE sku = ? AND location_id = ?", keys)
    queue_writer.delete_changes_of_levels(db, keys)


def flag_in_flight_levels(db: Db, now: str) -> None:
    """Make each level with an unanswered write uncertain, or an applied increase would look like a return."""
    in_flight = "SELECT sku, location_id FROM queue WHERE resource_type = 'stock' AND in_flight_write_id"
    db.execute(
        f"UPDATE inventory_levels SET uncertain_since = ? WHERE (sku, location_id) IN ({in_flight})", (now,)
    )


def delete_orphaned_levels(db: Db, cutoff: str) -> int:
    """Delete the empty levels, last read before `cutoff`, whose feed never listed the SKU, and count them."""
    query = """DELETE FROM inventory_levels AS level
        WHERE feed_quantity = 0 AND available = 0 AND committed = 0 AND seen_at < ?
            AND NOT EXISTS (SELECT 1 FROM feed_rows WHERE feed = level.feed AND sku = level.sku)
            AND NOT EXISTS (SELECT 1 FROM queue WHERE resource_type = 'stock' AND sku = level.sku)"""
    return db.execute(query, (cutoff,)).rowcount


def list_managed_skus(db: Db) -> list[str]:
    """Return the SKUs that have a level, and the linked SKUs of products that shelfsync imported."""
    query = """SELECT sku FROM inventory_levels UNION ALL SELECT variants.sku
        FROM shop_variants CROSS JOIN variants USING (variant_id) WHERE imported_as IS NOT NULL"""
    return sql.fetch_column(db, query)


def count_in_stock_levels(db: Db, feed_name: str, limit: int) -> int:
    """Count up to `limit` levels that are in stock by their feed quantity or, without one, by the shop's."""
    query = """SELECT 1 FROM inventory_levels WHERE feed = ? AND (coalesce(feed_quantity, available) > 0
        OR feed_quantity IS NULL
            AND (SELECT NOT is_tracked FROM variants WHERE sku = inventory_levels.sku))"""
    return sql.count_rows(db, query, feed_name, limit=limit)


def get_level_feed_names(db: Db) -> set[str]:
    """Return the feeds that a level or a reservation names."""
    return set(sql.fetch_column(db, "SELECT feed FROM inventory_levels UNION SELECT feed FROM reservations"))


def list_feed_location_ids(db: Db, feed_name: str) -> list[str]:
    return sql.fetch_column(db, "SELECT DISTINCT location_id FROM inventory_levels WHERE feed = ?", feed_name)


def rename_feed(db: Db, old_name: str, new_name: str) -> None:
    """Move the levels, order lines and reservations of a feed to its new name."""
    for table in ("inventory_levels", "order_lines", "reservations", "feed_quantity_history"):
        db.execute(f"UPDATE {table} SET feed = ? WHERE feed = ?", (new_name, old_name))


def list_skus_unexplained_before(db: Db, cutoff: str) -> list[str]:
    """Return the SKUs with a level whose unexplained increase is no newer than `cutoff`."""
    return sql.fetch_column(db, "SELECT sku FROM inventory_levels WHERE unexplained_since <= ?", cutoff)


def list_levels_with_open_orders(db: Db) -> list[InventoryLevel]:
    return _select_levels(db, "committed > 0")


def list_levels_outside_locations(db: Db, location_ids: Collection[str]) -> list[InventoryLevel]:
    """Return the levels of linked variants outside `location_ids`, unless a write is in flight."""
    is_linked = "(SELECT variant_id IS NOT NULL FROM variants WHERE sku = inventory_levels.sku)"
    condition = f"location_id NOT {IN_LIST} AND {is_linked} AND {_IS_NOT_IN_FLIGHT}"
    return _select_levels(db, condition, encode_json_list(location_ids))


def list_levels_changed_in_snapshot(
    db: Db, start_sku: str, moved_since: str | None, limit: int
) -> list[tuple[LevelKey, RemoteInventoryLevel]]:
    """Return up to `limit` remote levels, from `start_sku` on, that differ from the stored ones.

    A level that was updated after `moved_since` is included. One that is newer than the snapshot is not.
    """
    remote_values = (
        "coalesce(remote.available, 0), coalesce(remote.committed, 0), coalesce(remote.is_active, 0)"
    )
    query = f"""SELECT inventory_levels.sku, inventory_levels.location_id, {remote_values},
            coalesce(updated_at, '')
        FROM inventory_levels CROSS JOIN variants USING (sku) CROSS JOIN shop_variants USING (variant_id)
        LEFT JOIN shop_levels AS remote
            ON (remote.variant_id, remote.location_id) = (variants.variant_id, inventory_levels.location_id)
        WHERE inventory_levels.sku >= ? AND seen_at < read_at AND {_IS_NOT_IN_FLIGHT} AND (
            (inventory_levels.available, inventory_levels.committed, inventory_levels.is_active)
                != ({remote_values})
            OR updated_at >= substr(?, 1, 19))
        ORDER BY inventory_levels.sku LIMIT ?"""
    return [
        ((sku, location_id), RemoteInventoryLevel(*remote_columns))
        for sku, location_id, *remote_columns in sql.fetch_rows(db, query, start_sku, moved_since, limit)
    ]


def list_unrecorded_snapshot_levels(
    db: Db, location_ids: Collection[str], since: str
) -> list[InventoryLevel]:
    """Return a new level for each remote level at `location_ids` that moved after `since` and has none.

    Only SKUs that were imported, or that have a level elsewhere, are included.
    """
    query = f"""SELECT variants.sku, location_id, '', available, committed, is_active, read_at, NULL,
            max(available, 0)
        FROM shop_levels AS remote JOIN shop_variants USING (variant_id) JOIN variants USING (variant_id)
        WHERE location_id {IN_LIST} AND tracked AND updated_at >= substr(?, 1, 19)
            AND (imported_as IS NOT NULL OR EXISTS (SELECT 1 FROM inventory_levels WHERE sku = variants.sku))
            AND NOT EXISTS (
                SELECT 1 FROM inventory_levels
                WHERE sku = variants.sku AND location_id = remote.location_id)"""
    return [InventoryLevel(*row) for row in sql.fetch_rows(db, query, encode_json_list(location_ids), since)]

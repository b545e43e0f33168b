"""The table `dirty_skus`: SKUs that must be marked again although their feed rows are unchanged.

To mark a SKU is to compute its pending changes (`engine/marking.py`). Those of a dirty SKU are not sent until
it has been marked. The caller holds the transaction.
"""

from collections.abc import Collection
from typing import Any

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.store import cursors
from shelfsync.store.resource_types import ResourceType

# A condition on a row of `queue`.
IS_DIRTY = "EXISTS (SELECT 1 FROM dirty_skus WHERE resource_type = queue.resource_type AND sku = queue.sku)"


def insert_dirty_skus(db: Db, resource_type: ResourceType[Any], skus: Collection[str]) -> None:
    """Make `skus` dirty, unless `resource_type` was never marked: its first mark covers all SKUs."""
    if skus and cursors.get_mark_cursor(db, resource_type):
        db.execute(
            "INSERT OR IGNORE INTO dirty_skus SELECT ?, value FROM json_each(?)",
            (resource_type.name, encode_json_list(skus)),
        )


def insert_dirty_skus_from_queue(db: Db, condition: str, *parameters: object) -> None:
    """Make the SKU of each row of `queue` that meets the SQL `condition` dirty for its resource type."""
    query = f"INSERT OR IGNORE INTO dirty_skus SELECT resource_type, sku FROM queue WHERE {condition}"
    db.execute(query, parameters)


def insert_dirty_siblings(db: Db, resource_type: ResourceType[Any]) -> None:
    """Make all variants of a product dirty for `resource_type` if one of them is."""
    # CROSS JOIN makes SQLite start from the few dirty SKUs.
    db.execute(
        """INSERT OR IGNORE INTO dirty_skus SELECT ?1, sku FROM variants WHERE product_id IN (
               SELECT product_id FROM dirty_skus CROSS JOIN variants USING (sku) WHERE resource_type = ?1)""",
        (resource_type.name,),
    )


def clear_dirty_skus(db: Db, resource_type: ResourceType[Any], skus: Collection[str]) -> None:
    query = f"DELETE FROM dirty_skus WHERE resource_type = ? AND sku {IN_LIST}"
    db.execute(query, (resource_type.name, encode_json_list(skus)))


def list_dirty_skus(db: Db, resource_type: ResourceType[Any]) -> list[str]:
    return sql.fetch_column(db, "SELECT sku FROM dirty_skus WHERE resource_type = ?", resource_type.name)


def is_dirty(db: Db, resource_type: ResourceType[Any], sku: str) -> bool:
    query = "SELECT 1 FROM dirty_skus WHERE resource_type = ? AND sku = ?"
    return sql.has_rows(db, query, resource_type.name, sku)


def list_dirty_queued_skus(db: Db, resource_type: ResourceType[Any]) -> list[str]:
    """Return the dirty SKUs that have a pending change and no write in flight."""
    # CROSS JOIN makes SQLite start from the few dirty SKUs.
    query = """SELECT dirty_skus.sku FROM dirty_skus CROSS JOIN queue USING (sku, resource_type)
               WHERE dirty_skus.resource_type = ? GROUP BY 1 HAVING count(in_flight_write_id) = 0"""
    return sql.fetch_column(db, query, resource_type.name)

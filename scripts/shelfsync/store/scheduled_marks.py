"""The table `scheduled_marks`: when a date changes what a SKU's unchanged rows say."""

from collections.abc import Collection, Mapping
from typing import Any

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.store.resource_types import ResourceType


def list_due_skus(db: Db, resource_type: ResourceType[Any], now: str) -> list[str]:
    query = "SELECT sku FROM scheduled_marks WHERE resource_type = ? AND not_before <= ?"
    return sql.fetch_column(db, query, resource_type.name, now)


def get_times_by_sku(db: Db, resource_type: ResourceType[Any], skus: Collection[str]) -> dict[str, str]:
    query = f"SELECT sku, not_before FROM scheduled_marks WHERE resource_type = ? AND sku {IN_LIST}"
    return dict(sql.fetch_rows(db, query, resource_type.name, encode_json_list(skus)))


def save_times(db: Db, resource_type: ResourceType[Any], times_by_sku: Mapping[str, str | None]) -> None:
    """Schedule the next mark of each SKU, or none for None. The caller holds the transaction."""
    db.executemany(
        "DELETE FROM scheduled_marks WHERE resource_type = ? AND sku = ?",
        [(resource_type.name, sku) for sku, time in times_by_sku.items() if not time],
    )
    db.executemany(
        "REPLACE INTO scheduled_marks VALUES (?, ?, ?)",
        [(resource_type.name, sku, time) for sku, time in times_by_sku.items() if time],
    )

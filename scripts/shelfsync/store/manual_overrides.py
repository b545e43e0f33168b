"""The table `manual_overrides`: the fields whose manual edit was kept although the feed changed them.

The override of a product field belongs to the product, and is read under the SKU of its primary variant.
The caller of a function that writes holds the transaction.
"""

from collections import defaultdict
from collections.abc import Collection

from msgspec import json

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json, encode_json_list
from shelfsync.model.product_content import FieldValue

# A subquery with the columns sku, field, last_applied and since.
OVERRIDES_WITH_SKU_SQL = """(SELECT coalesce(sku, primary_sku) AS sku, field, last_applied, since
    FROM manual_overrides LEFT JOIN products ON id = product_id)"""
_VALUE_DECODER: json.Decoder[FieldValue | None] = json.Decoder(FieldValue | None)


def count_overridden_skus(db: Db, since: str = "") -> int:
    """Return the number of SKUs with an override that was detected at `since` or later."""
    return sql.count_rows(db, f"SELECT DISTINCT sku FROM {OVERRIDES_WITH_SKU_SQL} WHERE since >= ?", since)


def get_overridden_values_by_sku(db: Db, skus: Collection[str]) -> dict[str, dict[str, FieldValue | None]]:
    """Return, by SKU and field key, the last applied value that the merchant replaced."""
    query = f"""SELECT sku, field, last_applied FROM manual_overrides WHERE sku {IN_LIST}
        UNION ALL SELECT variants.sku, field, last_applied
        FROM variants JOIN products ON id = variants.product_id AND primary_sku = variants.sku
        JOIN manual_overrides ON manual_overrides.product_id = id WHERE variants.sku {IN_LIST}"""
    sku_list = encode_json_list(skus)
    values_by_sku: dict[str, dict[str, FieldValue | None]] = defaultdict(dict)
    for sku, key, value_json in sql.fetch_rows(db, query, sku_list, sku_list):
        values_by_sku[sku][key] = _VALUE_DECODER.decode(value_json)
    return values_by_sku


def insert_product_override(db: Db, product_id: str, key: str, last_applied: FieldValue | None) -> None:
    """Record an override of the product field `key`, unless one is already recorded."""
    _insert_override(db, product_id, None, key, last_applied)


def insert_variant_override(db: Db, sku: str, key: str, last_applied: FieldValue | None) -> None:
    """Record an override of the variant field `key`, unless one is already recorded."""
    _insert_override(db, None, sku, key, last_applied)


def delete_overrides(db: Db, product_id: str, sku: str, keys: Collection[str]) -> None:
    """Delete the overrides of the fields `keys`, whether they belong to the product or to the variant."""
    db.executemany(
        "DELETE FROM manual_overrides WHERE (product_id = ? OR sku = ?) AND field = ?",
        [(product_id, sku, key) for key in keys],
    )


def _insert_override(
    db: Db, product_id: str | None, sku: str | None, key: str, last_applied: FieldValue | None
) -> None:
    db.execute(
        "INSERT OR IGNORE INTO manual_overrides VALUES (?, ?, ?, ?, ?)",
        (product_id, sku, key, encode_json(last_applied), clock.get_now()),
    )

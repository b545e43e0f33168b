"""Copies rows from `supplier_rows` to `feed_rows`. The caller holds the transaction."""

from collections import Counter
from collections.abc import Collection, Mapping

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json, encode_json_list
from shelfsync.store.feed_rows import Cells, RowStore, decode_feed_rows

# The columns `data` and `repeats`. Both are None for a removed SKU.
EncodedRows = tuple[str | None, str | None]
_HAS_VARIANT = """EXISTS (SELECT 1 FROM variants
    WHERE variants.sku = feed_rows.sku AND coalesce(variant_id, problem) IS NOT NULL)"""


def list_keys_changed_since(db: Db, store: RowStore, load_id: int) -> list[str]:
    """Return the keys of the rows that were added, changed or removed after `load_id`."""
    query = f"SELECT sku FROM {store.table} INDEXED BY {store.table}_by_load WHERE feed = ? AND load > ?"
    return sql.fetch_column(db, query, store.feed_name, load_id)


def get_rows_by_key(db: Db, store: RowStore, keys: Collection[str]) -> dict[str, list[Cells]]:
    """Return the rows of those of `keys` that the feed lists."""
    return {key: decode_feed_rows(*rows) for key, rows in _get_encoded_rows(db, store, keys).items()}


def _get_encoded_rows(db: Db, store: RowStore, keys: Collection[str]) -> dict[str, EncodedRows]:
    query = (
        f"SELECT sku, data, repeats FROM {store.table} WHERE feed = ? AND sku {IN_LIST} AND gone_at IS NULL"
    )
    rows = sql.fetch_rows(db, query, store.feed_name, encode_json_list(keys))
    return {key: (data, repeats) for key, data, repeats in rows}


def find_differing_rows(
    db: Db, feed_name: str, rows_by_sku: Mapping[str, list[Cells]]
) -> dict[str, EncodedRows]:
    """Return those of `rows_by_sku` that differ from `feed_rows`. A SKU without rows is to be removed."""
    stored_rows = _get_encoded_rows(db, RowStore(feed_name), rows_by_sku)
    differing_rows = {}
    for sku, rows in rows_by_sku.items():
        encoded_rows = (encode_json(rows[0]) if rows else None, encode_json(rows[1:]) if rows[1:] else None)
        if encoded_rows != stored_rows.get(sku, (None, None)):
            differing_rows[sku] = encoded_rows
    return differing_rows


def save_feed_rows(
    db: Db, feed_name: str, rows_by_sku: Mapping[str, EncodedRows], load_id: int, now: str
) -> None:
    db.executemany(
        """INSERT INTO feed_rows (feed, sku, load, gone_at, data, repeats) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
           ON CONFLICT (feed, sku) DO UPDATE
           SET (load, gone_at, data, repeats) = (?3, ?4, ?5, ?6)""",
        ((feed_name, sku, load_id, None if rows[0] else now, *rows) for sku, rows in rows_by_sku.items()),
    )


def list_skus_without_variant(db: Db, feed_names: Collection[str]) -> list[str]:
    query = (
        f"SELECT DISTINCT sku FROM feed_rows WHERE feed {IN_LIST} AND gone_at IS NULL AND NOT {_HAS_VARIANT}"
    )
    return sorted(sql.fetch_column(db, query, encode_json_list(feed_names)))


def count_skus_by_presence(db: Db, feed_name: str, label: str) -> Counter[str | None]:
    """Count the feed's SKUs that are in the shop under `label`, and the others under None."""
    query = f"""SELECT iif({_HAS_VARIANT}, ?, NULL), count(*) FROM feed_rows
                WHERE feed = ? AND gone_at IS NULL GROUP BY 1"""
    return Counter(dict(sql.fetch_rows(db, query, label, feed_name)))


def allocate_load_id(db: Db, feed_name: str) -> int:
    """Begin a load without a file, so that every cursor sees the rows that a new match has changed."""
    query = "UPDATE feeds SET load_id = load_id + 1 WHERE name = ? RETURNING load_id"
    return int(sql.fetch_column(db, query, feed_name)[0])

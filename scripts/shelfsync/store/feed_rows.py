"""Reads the table `feed_rows`: each feed's rows by SKU. `staging` writes it."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import json

# A row's cells, under the supplier's headers.
Cells = dict[str, str]
# Has the rows of the feeds with `enriches`, with a barcode key as the SKU.
CATALOG_TABLE = "catalog_records"
# Has the rows of the matched feeds, with the article number as the SKU.
SUPPLIER_ROWS_TABLE = "supplier_rows"


class RowStore(NamedTuple):
    """Where the loader keeps a feed's rows. Each such table has the columns of `feed_rows`."""

    feed_name: str
    table: str = "feed_rows"


_decode_row = json.Decoder(Cells).decode
_decode_rows = json.Decoder(list[Cells]).decode


def iter_skus_changed_since(
    db: sqlite3.Connection, feed_name: str, load_id: int, table: str = "feed_rows"
) -> Iterator[str]:
    """Yield the SKUs that were added, changed or removed after `load_id`, or all for 0."""
    if load_id:
        # Without the hint, SQLite scans all rows of the feed.
        rows = db.execute(
            f"SELECT sku FROM {table} INDEXED BY {table}_by_load WHERE feed = ? AND load > ?",
            (feed_name, load_id),
        )
    else:
        rows = db.execute(f"SELECT sku FROM {table} WHERE feed = ? ORDER BY sku", (feed_name,))
    return (sku for (sku,) in rows)


def iter_feed_rows_by_sku(
    db: sqlite3.Connection, feed_name: str, skus: Sequence[str], table: str = "feed_rows"
) -> Iterator[tuple[str, list[Cells], int]]:
    """Yield each of `skus` that the feed ever listed, with its rows and their JSON length.

    A removed SKU has no rows.
    """
    placeholders = ",".join("?" * len(skus))
    rows = db.execute(
        f"SELECT sku, data, repeats FROM {table} WHERE feed = ? AND sku IN ({placeholders})",
        (feed_name, *skus),
    )
    return (
        (sku, decode_feed_rows(data, repeats), len(data or "") + len(repeats or ""))
        for sku, data, repeats in rows
    )


def list_stored_rows(db: sqlite3.Connection, store: RowStore, sku: str) -> list[Cells]:
    query = f"SELECT data, repeats FROM {store.table} WHERE feed = ? AND sku = ?"
    return decode_feed_rows(*db.execute(query, (store.feed_name, sku)).fetchone() or (None, None))


def has_ever_listed_sku(db: sqlite3.Connection, store: RowStore, sku: str) -> bool:
    query = f"SELECT 1 FROM {store.table} WHERE feed = ? AND sku = ?"
    return bool(db.execute(query, (store.feed_name, sku)).fetchone())


def delete_rows_of_former_role(db: sqlite3.Connection, store: RowStore) -> None:
    """Delete the feed's rows from the tables that `store` does not use. Matching also writes `feed_rows`."""
    used_tables = {store.table, "feed_rows" if store.table == SUPPLIER_ROWS_TABLE else store.table}
    for table in {"feed_rows", CATALOG_TABLE, SUPPLIER_ROWS_TABLE} - used_tables:
        db.execute(f"DELETE FROM {table} WHERE feed = ?", (store.feed_name,))


def count_listed_skus(db: sqlite3.Connection, store: RowStore) -> int:
    query = f"SELECT count(*) FROM {store.table} WHERE feed = ? AND gone_at IS NULL"
    return int(db.execute(query, (store.feed_name,)).fetchone()[0])


def decode_feed_rows(data: str | None, repeats: str | None) -> list[Cells]:
    """Return a SKU's rows from the columns `data` and `repeats`."""
    if not data:
        return []
    return [_decode_row(data), *_decode_rows(repeats)] if repeats else [_decode_row(data)]

"""Read-only queries on `products` for the classifier's training data and statistics."""

from collections.abc import Iterator
from typing import NamedTuple

from shelfsync.db import sql
from shelfsync.db.sql import Db
from shelfsync.model.collections import ClassificationSource


class ProductIdentifiers(NamedTuple):
    """A product's id, with its lowest SKU and that variant's barcode."""

    product_id: str
    sku: str
    barcode: str | None


def count_products(db: Db, source: ClassificationSource) -> int:
    """Return the number of products whose classification source is `source`."""
    return sql.count_rows(db, "SELECT 1 FROM products WHERE classification_source = ?", source)


def list_relinked_imported_product_ids(db: Db) -> list[str]:
    """Return the products that shelfsync created under a database that was lost, and has linked again."""
    query = """SELECT id FROM shop_variants JOIN products ON id = product_id
               WHERE imported_as IS NOT NULL AND created_at IS NULL"""
    return sql.fetch_column(db, query)


def iter_product_batches(db: Db, batch_size: int) -> Iterator[list[ProductIdentifiers]]:
    """Yield all products that have a variant, in batches. No cursor stays open between batches."""
    # CROSS JOIN makes `products` the outer loop, so that each batch is a range scan on its rowid.
    # With min(), SQLite takes `barcode` from the row that has the minimum.
    query = """SELECT products.rowid, id, min(sku), barcode
               FROM products CROSS JOIN variants ON product_id = id
               WHERE products.rowid > ? GROUP BY products.rowid ORDER BY products.rowid LIMIT ?"""
    last_rowid = 0
    while rows := list(sql.fetch_rows(db, query, last_rowid, batch_size)):
        yield [ProductIdentifiers(*row[1:]) for row in rows]
        last_rowid = rows[-1][0]

"""The table `ignored_products`: those that have the tag `shelfsync-ignore`. Their changes are not sent."""

from collections.abc import Iterable

from shelfsync.db import sql
from shelfsync.db.sql import Db


def list_ignored_product_ids(db: Db) -> list[str]:
    return sql.fetch_column(db, "SELECT product_id FROM ignored_products")


def set_ignored_product_ids(db: Db, product_ids: Iterable[str]) -> None:
    """Replace the table's rows. The caller holds the transaction."""
    db.execute("DELETE FROM ignored_products")
    db.executemany("INSERT OR IGNORE INTO ignored_products VALUES (?)", zip(product_ids))


def is_product_ignored(db: Db, product_id: str | None) -> bool:
    return sql.has_rows(db, "SELECT 1 FROM ignored_products WHERE product_id = ?", product_id)

"""The table `fixed_price_skus`: the SKUs that have had a fixed price, by barcode."""

from shelfsync.db import sql
from shelfsync.db.sql import Db


def list_skus(db: Db, barcode_key: str) -> list[str]:
    return sql.fetch_column(db, "SELECT sku FROM fixed_price_skus WHERE barcode_key = ?", barcode_key)


def insert_sku(db: Db, barcode_key: str, sku: str) -> None:
    db.execute("INSERT OR IGNORE INTO fixed_price_skus VALUES (?, ?)", (barcode_key, sku))

"""The temporary table `worklist`: the SKUs of the current mark, as a million would not fit in memory."""

from collections.abc import Iterable, Iterator

from shelfsync.db import sql
from shelfsync.db.sql import Db


def set_worklist(db: Db, skus: Iterable[str]) -> int:
    """Replace the worklist with `skus`, and return the number of distinct SKUs."""
    db.execute("CREATE TEMP TABLE IF NOT EXISTS worklist (sku TEXT PRIMARY KEY) WITHOUT ROWID")
    db.execute("DELETE FROM worklist")
    return db.executemany("INSERT OR IGNORE INTO worklist VALUES (?)", zip(skus)).rowcount


def iter_worklist_batches(db: Db, batch_size: int) -> Iterator[list[str]]:
    """Yield the worklist in SKU order. No query stays open between batches, so the caller can write."""
    query = "SELECT sku FROM worklist WHERE sku > ? ORDER BY sku LIMIT ?"
    last_sku = ""
    while skus := sql.fetch_column(db, query, last_sku, batch_size):
        yield skus
        last_sku = skus[-1]

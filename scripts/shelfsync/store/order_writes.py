"""Routing's rows in `changes`. They bypass the queue, as the order in Shopify holds their state."""

from collections.abc import Iterable

from shelfsync.db import sql
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.model.routing import OrderValue
from shelfsync.store import outbox
from shelfsync.store.outbox import Write
from shelfsync.store.resource_types import ORDER


def insert_order_writes(db: Db, run_id: int | None, writes: Iterable[Write[OrderValue]]) -> range:
    """Record `writes` before they are sent, and return their ids. After a kill, the outcome stays unknown."""
    writes = list(writes)
    with open_transaction(db):
        outbox.insert_writes(db, ORDER, run_id, writes, "unknown")
        (last_id,) = sql.fetch_column(db, "SELECT coalesce(max(id), 0) FROM changes")
    return range(last_id + 1 - len(writes), last_id + 1)


def set_outcome(db: Db, write_ids: range, outcome: str) -> None:
    db.execute(
        "UPDATE changes SET outcome = ? WHERE id >= ? AND id < ?", (outcome, write_ids.start, write_ids.stop)
    )


def delete_order_writes(db: Db, write_ids: range) -> None:
    """Delete writes that were never sent."""
    db.execute("DELETE FROM changes WHERE id >= ? AND id < ?", (write_ids.start, write_ids.stop))

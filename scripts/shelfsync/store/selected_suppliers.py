"""The table `suppliers`: the history of each SKU's selected supplier. The caller holds the transaction."""

from collections.abc import Collection, Iterable

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.supplier_items import SupplierItem


def get_selected_items_by_sku(db: Db, skus: Collection[str]) -> dict[str, SupplierItem]:
    """Return the item that was selected last for each of `skus`."""
    query = f"SELECT sku, feed, item FROM suppliers WHERE sku {IN_LIST} ORDER BY sku, since"
    rows = sql.fetch_rows(db, query, encode_json_list(skus))
    return {sku: SupplierItem(supplier, number) for sku, supplier, number in rows}


def save_selected_items(db: Db, selections: Iterable[tuple[str, SupplierItem, bool]]) -> None:
    """Record `selections`. Each is a SKU, an item, and whether that item has supplied it from the start."""
    now = clock.get_now()
    # max() keeps the selection the newest even if the clock was set back.
    db.executemany(
        """INSERT OR REPLACE INTO suppliers
           SELECT ?1, max(?2, coalesce(max(since), '')), ?3, ?4 FROM suppliers WHERE sku = ?1""",
        [(sku, "" if is_first else now, *item) for sku, item, is_first in selections],
    )


def list_selected_items(db: Db, sku: str) -> list[SupplierItem]:
    """Return each item that was ever selected for `sku`."""
    rows = sql.fetch_rows(db, "SELECT DISTINCT feed, item FROM suppliers WHERE sku = ?", sku)
    return [SupplierItem(*row) for row in rows]

"""The table `row_orders`: the order of each feed's rows in its file."""

from array import array
from collections.abc import Collection, Iterable

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list

# A sort key: the index of the feed, the index of the row in its file, and the row's id.
RowPosition = tuple[int, int, int]
# The index of a row that was added after the order was stored. Such rows sort last, by id.
UNKNOWN_ROW_INDEX = 2**32 - 1
# A matched feed's order is indexed by the ids of `supplier_rows`.
_SUPPLIER_ROW_ID = """coalesce((SELECT supplier_rows.id FROM supplier_rows
    WHERE supplier_rows.feed = feed_rows.feed
        AND supplier_rows.sku = json_extract(feed_rows.data, '$."shelfsync.item"')), id)"""


def save_row_order(db: Db, feed_name: str, packed_row_indexes: bytes) -> None:
    """Store a feed's order: an array of 32-bit row indexes, indexed by `feed_rows.id`."""
    db.execute("INSERT OR REPLACE INTO row_orders VALUES (?, ?)", (feed_name, packed_row_indexes))


class RowOrderReader:
    """Looks up the positions of rows in the given feeds. Caches each feed's order."""

    def __init__(self, db: Db, feed_names: Iterable[str]) -> None:
        self._db = db
        self._feed_names = list(feed_names)
        self._row_indexes_by_feed: dict[str, array[int]] = {}

    def get_positions_by_sku(self, skus: Collection[str]) -> dict[str, RowPosition]:
        """Return the position of each SKU in the first feed that currently has a row for it."""
        if not skus:
            return {}
        positions_by_sku: dict[str, RowPosition] = {}
        for feed_index, feed_name in enumerate(self._feed_names):
            row_indexes = self._get_row_indexes(feed_name)
            is_matched = sql.has_rows(self._db, "SELECT 1 FROM supplier_rows WHERE feed = ?", feed_name)
            query = f"""SELECT sku, {_SUPPLIER_ROW_ID if is_matched else "id"} FROM feed_rows
                        WHERE feed = ? AND sku {IN_LIST} AND gone_at IS NULL"""
            for sku, row_id in sql.fetch_rows(self._db, query, feed_name, encode_json_list(skus)):
                row_index = row_indexes[row_id] if row_id < len(row_indexes) else UNKNOWN_ROW_INDEX
                positions_by_sku.setdefault(sku, (feed_index, row_index, row_id))
        return positions_by_sku

    def _get_row_indexes(self, feed_name: str) -> "array[int]":
        if feed_name not in self._row_indexes_by_feed:
            blobs = sql.fetch_column(self._db, "SELECT positions FROM row_orders WHERE feed = ?", feed_name)
            self._row_indexes_by_feed[feed_name] = array("I", b"".join(blobs))
        return self._row_indexes_by_feed[feed_name]

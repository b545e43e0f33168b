"""The table `left_out`: the identifying cells of the rows that a feed's filters exclude, for `explain`."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list


class FilteredRow(NamedTuple):
    sku: str
    # The cells as the supplier wrote them.
    barcode: str
    title: str
    # The filter, and the cell that it tests.
    filter_description: str


def select_filtered_rows(
    db: Db, feed_names: Collection[str], condition: str, *parameters: object, limit: int
) -> list[FilteredRow]:
    """Return up to `limit` filtered rows of `feed_names` that meet the SQL `condition`."""
    # The unary plus keeps SQLite from using the index on feed.
    query = f"""SELECT sku, barcode, title, 'it is filtered out by feeds.' || feed || '.' || why
                FROM left_out WHERE {condition} AND +feed {IN_LIST} LIMIT ?"""
    return [
        FilteredRow(*row)
        for row in sql.fetch_rows(db, query, *parameters, encode_json_list(feed_names), limit)
    ]


def get_filter_description(db: Db, feed_names: Collection[str], sku: str) -> str | None:
    """Return the filter that excludes `sku`, or None."""
    rows = select_filtered_rows(db, feed_names, "sku = ?", sku, limit=1)
    return rows[0].filter_description if rows else None


def delete_filtered_rows(db: Db, feed_name: str, digests: Iterable[int] | None = None) -> None:
    """Delete the feed's filtered rows with `digests`, or all for None."""
    if digests is None:
        db.execute("DELETE FROM left_out WHERE feed = ?", (feed_name,))
    else:
        db.executemany(
            "DELETE FROM left_out WHERE feed = ? AND digest = ?", ((feed_name, digest) for digest in digests)
        )

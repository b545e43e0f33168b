"""Copies the tables that a fetch and a load use into an empty database, from one snapshot."""

from pathlib import Path

from shelfsync.db import sql
from shelfsync.db.sql import Db


class FeedTablesCopier:
    """Copies the small tables at once, and `feed_rows` on demand.

    `source_db` blocks no writer, but cannot be used for anything else afterwards.
    """

    def __init__(self, source_db: Db, target_db: Db, target_path: Path) -> None:
        self._source = source_db
        # With a WAL, each row would be written twice.
        target_db.execute("PRAGMA journal_mode = MEMORY")
        source_db.execute("ATTACH ? AS copy", (str(target_path),))
        source_db.execute("PRAGMA copy.synchronous = OFF")
        source_db.execute("BEGIN DEFERRED")
        for table in ("feeds", "waiting_files", "meta"):
            for row in sql.fetch_rows(source_db, f"SELECT * FROM main.{table}"):
                target_db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def copy_feed_rows(self) -> None:
        """Copy `feed_rows`, which is large and which only a load needs. A second call does nothing."""
        if self._source.in_transaction:
            with self._source:
                self._source.execute("INSERT INTO copy.feed_rows SELECT * FROM main.feed_rows")
                self._source.execute("INSERT INTO copy.supplier_rows SELECT * FROM main.supplier_rows")
                self._source.execute("INSERT INTO copy.catalog_records SELECT * FROM main.catalog_records")

    def copy_match_tables(self) -> None:
        """Copy the rows, and what matching compares them with."""
        self.copy_feed_rows()
        for table in ("products", "variants", "shop_variants", "item_matches", "cursors"):
            self._source.execute(f"INSERT OR IGNORE INTO copy.{table} SELECT * FROM main.{table}")

    def has_copied_rows(self) -> bool:
        """Return whether `copy_feed_rows` has been called."""
        return not self._source.in_transaction

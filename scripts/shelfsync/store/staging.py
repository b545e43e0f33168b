"""Stages the rows of a file in temporary tables, and then applies them to a `RowStore`.

Until `apply_staged_rows`, no other script is blocked, and an invalid file leaves no trace. A staged row's
`number` is its record number in the file. CROSS JOIN and INDEXED BY make SQLite start from the staged rows.
"""

import sqlite3
from collections.abc import Iterable, Iterator

from shelfsync.db.database import open_transaction
from shelfsync.db.sql import count_rows, fetch_rows
from shelfsync.store.feed_rows import Cells, RowStore, decode_feed_rows
from shelfsync.store.filtered_rows import FilteredRow

ROWS_PER_STATEMENT = 200
ROWS_PER_TRANSACTION = 20_000
_MAX_ROWID = 2**63 - 1

_STAGING_TABLES = {
    "staged_rows": "number INTEGER PRIMARY KEY, sku TEXT, repeats TEXT, data TEXT",
    "notices": "number INTEGER PRIMARY KEY, notice TEXT",
    # Rows that were merged into another row of their SKU.
    "merged": "number INTEGER PRIMARY KEY",
    # In the order of their SKUs.
    "added": "number INTEGER",
    "updated": "number INTEGER, is_change INTEGER",
    "removed": "id INTEGER PRIMARY KEY",
    "filtered": "digest INTEGER, sku TEXT, barcode TEXT, title TEXT, why TEXT",
}
# Without the hints, SQLite scans all stored rows of the feed, however few are staged.
_STAGED_WITH_STORED = """staged_rows INDEXED BY staged_rows_by_sku
                  CROSS JOIN {table} AS stored ON feed = ? AND stored.sku = staged_rows.sku"""


def reset_staging_tables(db: sqlite3.Connection) -> None:
    """Create or empty the staging tables."""
    # A first load writes and reads the whole feed here, with one system call per page.
    db.execute("PRAGMA temp.page_size = 16384")
    db.execute("DROP INDEX IF EXISTS temp.staged_rows_by_sku")
    for name, columns in _STAGING_TABLES.items():
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS {name} ({columns})")
        db.execute(f"DELETE FROM temp.{name}")


def stage_rows(db: sqlite3.Connection, flattened_rows: list[int | str | bytes]) -> None:
    """Stage records. `flattened_rows` has the number, the SKU and the JSON of each in turn."""
    for start in range(0, len(flattened_rows), 3 * ROWS_PER_STATEMENT):
        values = flattened_rows[start : start + 3 * ROWS_PER_STATEMENT]
        rows = ",".join(["(?, ?, NULL, CAST(? AS TEXT))"] * (len(values) // 3))
        db.execute(f"INSERT INTO staged_rows VALUES {rows}", values)


def stage_update_notice(db: sqlite3.Connection, record_number: int, notice_json: str) -> None:
    """Stage the notice that makes a record a partial update or a deletion."""
    db.execute("INSERT INTO notices VALUES (?, ?)", (record_number, notice_json))


def stage_filtered_rows(db: sqlite3.Connection, rows: Iterable[tuple[int, FilteredRow]]) -> None:
    """Stage the rows that a filter excludes, each with its record's digest."""
    db.executemany("INSERT INTO filtered VALUES (?, ?, ?, ?, ?)", ((digest, *row) for digest, row in rows))


def create_sku_index(db: sqlite3.Connection) -> None:
    """Index the staged rows, which is faster once all are inserted."""
    db.execute("CREATE INDEX temp.staged_rows_by_sku ON staged_rows (sku)")


def iter_stored_row_ids(db: sqlite3.Connection, store: RowStore) -> Iterator[tuple[int, int]]:
    """Yield the number of each staged row whose SKU is in `store`, with its id there."""
    return fetch_rows(
        db, f"SELECT number, id FROM {_STAGED_WITH_STORED.format(table=store.table)}", store.feed_name
    )


def iter_skus_to_merge(db: sqlite3.Connection) -> Iterator[tuple[str, int, int]]:
    """Yield each SKU that has several rows or a notice, with the count and total length of its rows."""
    return db.execute(
        """SELECT sku, count(*), sum(length(data)) FROM staged_rows INDEXED BY staged_rows_by_sku
           WHERE sku IN (SELECT sku FROM staged_rows GROUP BY sku HAVING count(*) > 1
                         UNION SELECT sku FROM notices CROSS JOIN staged_rows USING (number))
           GROUP BY sku"""
    )


def list_staged_rows(db: sqlite3.Connection, sku: str) -> list[tuple[str, str | None]]:
    """Return the JSON of each staged row of `sku` and of its notice, in file order."""
    query = (
        "SELECT data, notice FROM staged_rows LEFT JOIN notices USING (number) WHERE sku = ? ORDER BY number"
    )
    return db.execute(query, (sku,)).fetchall()


def save_merged_rows(db: sqlite3.Connection, store: RowStore, sku: str, rows: list[str]) -> None:
    """Replace the staged rows of `sku` with `rows`. If `rows` is empty, stage the SKU's removal."""
    db.execute("INSERT INTO merged SELECT number FROM staged_rows WHERE sku = ?", (sku,))
    if rows:
        (number,) = db.execute("SELECT min(number) FROM staged_rows WHERE sku = ?", (sku,)).fetchone()
        db.execute("DELETE FROM merged WHERE number = ?", (number,))
        update_staged_row(db, number, rows)
    else:
        query = f"""INSERT INTO removed SELECT id FROM {store.table}
                    WHERE feed = ? AND sku = ? AND gone_at IS NULL"""
        db.execute(query, (store.feed_name, sku))


def update_staged_row(db: sqlite3.Connection, record_number: int, rows: list[str]) -> None:
    repeats = f"[{','.join(rows[1:])}]" if rows[1:] else None
    db.execute(
        "UPDATE staged_rows SET data = ?, repeats = ? WHERE number = ?", (rows[0], repeats, record_number)
    )


def stage_additions(db: sqlite3.Connection, store: RowStore) -> int:
    """Stage the SKUs that have no current row in `store` as additions, and return their number."""
    return db.execute(
        f"""INSERT INTO added SELECT number FROM staged_rows INDEXED BY staged_rows_by_sku
           LEFT JOIN {store.table} AS stored ON feed = ? AND stored.sku = staged_rows.sku
           WHERE stored.data IS NULL AND number NOT IN merged ORDER BY staged_rows.sku""",
        (store.feed_name,),
    ).rowcount


def iter_differing_rows(
    db: sqlite3.Connection, store: RowStore
) -> Iterator[tuple[int, list[Cells], list[Cells]]]:
    """Yield the number, the stored rows and the staged rows of each SKU whose JSON differs."""
    rows = fetch_rows(
        db,
        f"""SELECT number, stored.data, stored.repeats, staged_rows.data, staged_rows.repeats
            FROM {_STAGED_WITH_STORED.format(table=store.table)}
            WHERE stored.data IS NOT NULL AND number NOT IN merged
              AND (stored.data != staged_rows.data OR stored.repeats IS NOT staged_rows.repeats)""",
        store.feed_name,
    )
    return ((row[0], decode_feed_rows(row[1], row[2]), decode_feed_rows(row[3], row[4])) for row in rows)


def stage_updates(db: sqlite3.Connection, updates: Iterable[tuple[int, bool]]) -> int:
    """Stage `updates`, each a row number and whether a used cell changed. Return how many did.

    The other updates keep the row's `load`, so that no mark is triggered.
    """
    db.executemany("INSERT INTO updated VALUES (?, ?)", updates)
    return count_rows(db, "SELECT 1 FROM updated WHERE is_change")


def stage_removals(db: sqlite3.Connection, store: RowStore, candidate_row_ids: Iterable[int] | None) -> int:
    """Stage the removal of the `candidate_row_ids` whose SKU is not staged, and return the number of
    removals.

    None stands for all rows of the feed.
    """
    insert_missing = f"""INSERT INTO removed SELECT id FROM {store.table} AS stored WHERE {{}}
                 AND NOT EXISTS (SELECT 1 FROM staged_rows WHERE staged_rows.sku = stored.sku)
                 AND gone_at IS NULL"""
    if candidate_row_ids is None:
        db.execute(insert_missing.format("feed = ?"), (store.feed_name,))
    else:
        db.executemany(insert_missing.format("id = ?"), zip(candidate_row_ids))
    return int(db.execute("SELECT count(*) FROM removed").fetchone()[0])


def iter_removed_skus(db: sqlite3.Connection, store: RowStore) -> Iterator[str]:
    return (sku for (sku,) in db.execute(f"SELECT sku FROM {store.table} WHERE id IN removed"))


def apply_staged_rows(db: sqlite3.Connection, store: RowStore, load_id: int, now: str) -> None:
    """Write the staged additions, updates and removals to `store` as load `load_id`."""
    _apply_staged_range(db, store, load_id, now, _MAX_ROWID)
    db.execute("INSERT OR IGNORE INTO left_out SELECT NULL, ?, * FROM filtered", (store.feed_name,))


def drain_staged_rows(db: sqlite3.Connection, store: RowStore, load_id: int, now: str) -> None:
    """Do the work of `apply_staged_rows` in short transactions, so that other writers are not blocked."""
    tables = ("added", "updated", "removed")
    end_rowid = max(db.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] or 0 for table in tables)
    for start_rowid in range(0, end_rowid, ROWS_PER_TRANSACTION):
        last_rowid = start_rowid + ROWS_PER_TRANSACTION
        with open_transaction(db):
            _apply_staged_range(db, store, load_id, now, last_rowid)
            for table in tables:
                db.execute(f"DELETE FROM {table} WHERE rowid <= ?", (last_rowid,))


def _apply_staged_range(
    db: sqlite3.Connection, store: RowStore, load_id: int, now: str, last_rowid: int
) -> None:
    """Apply the entries of `added`, `updated` and `removed` up to `last_rowid`."""
    db.execute(
        f"""INSERT INTO {store.table} (feed, sku, load, data, repeats)
           SELECT ?, sku, ?, data, repeats FROM added CROSS JOIN staged_rows USING (number)
           WHERE added.rowid <= ?
           ON CONFLICT (feed, sku) DO UPDATE
           SET load = excluded.load, gone_at = NULL, data = excluded.data, repeats = excluded.repeats""",
        (store.feed_name, load_id, last_rowid),
    )
    db.execute(
        f"""INSERT INTO {store.table} (feed, sku, load, data, repeats)
           SELECT ?, sku, ? * is_change, data, repeats
           FROM updated CROSS JOIN staged_rows USING (number) WHERE updated.rowid <= ?
           ON CONFLICT (feed, sku) DO UPDATE
           SET load = max(load, excluded.load), data = excluded.data, repeats = excluded.repeats""",
        (store.feed_name, load_id, last_rowid),
    )
    db.execute(
        f"""UPDATE {store.table} SET load = ?, gone_at = ?, data = NULL, repeats = NULL
            WHERE id IN (SELECT id FROM removed WHERE id <= ?)""",
        (load_id, now, last_rowid),
    )

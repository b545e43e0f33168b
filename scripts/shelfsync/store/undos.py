"""The tables `undos` and `undone_values`. The caller of a function that writes holds the transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.undo import UndoneKey, UndoneValue


def get_undone_run_id(db: Db, undo_run_id: int) -> int | None:
    """Return the run whose values `undo_run_id` has reverted and rejected, or None if it rejected none."""
    run_ids = sql.fetch_column(db, "SELECT undone_run_id FROM undos WHERE run_id = ?", undo_run_id)
    return run_ids[0] if run_ids else None


def is_run_undone(db: Db, run_id: int) -> bool:
    """Return whether an undo of `run_id` has been started before."""
    return sql.has_rows(db, "SELECT 1 FROM undos WHERE undone_run_id = ?", run_id)


def insert_undo(db: Db, undo_run_id: int | None, undone_run_id: int) -> None:
    """Record an undo, and delete the records of earlier ones that have left no writes and no rejections."""
    db.execute(
        """DELETE FROM undos WHERE undone_run_id NOT IN (SELECT undone_run_id FROM undone_values)
           AND run_id NOT IN (SELECT run FROM changes WHERE run IS NOT NULL)"""
    )
    db.execute("INSERT INTO undos VALUES (?, ?)", (undo_run_id, undone_run_id))


def get_undone_values_by_sku(db: Db, skus: Collection[str]) -> dict[str, set[UndoneValue]]:
    """Return the undone values of those `skus` that have any."""
    if not sql.has_rows(db, "SELECT 1 FROM undone_values"):
        return {}
    values_by_sku = defaultdict(set)
    query = f"SELECT sku, key, fingerprint FROM undone_values WHERE sku {IN_LIST}"
    for sku, key, fingerprint in sql.fetch_rows(db, query, encode_json_list(skus)):
        values_by_sku[sku].add(UndoneValue(key, fingerprint))
    return dict(values_by_sku)


def filter_skus_with_undone_key(db: Db, skus: Collection[str], key: UndoneKey) -> set[str]:
    query = f"SELECT sku FROM undone_values WHERE sku {IN_LIST} AND key = ?"
    return set(sql.fetch_column(db, query, encode_json_list(skus), key))


def insert_undone_values(db: Db, values_by_sku: Mapping[str, Iterable[UndoneValue]], run_id: int) -> None:
    """Record the values that the undone run `run_id` wrote."""
    rows = [(sku, *value, run_id) for sku, values in values_by_sku.items() for value in values]
    db.executemany("INSERT OR REPLACE INTO undone_values VALUES (?, ?, ?, ?)", rows)


def delete_undone_values(db: Db, skus: Collection[str], key: UndoneKey | None = None) -> set[str]:
    """Delete the values of `skus`, or only those with `key`, and return the SKUs that had one."""
    query = f"DELETE FROM undone_values WHERE sku {IN_LIST} AND key = coalesce(?, key) RETURNING sku"
    return set(sql.fetch_column(db, query, encode_json_list(skus), key))


def delete_undone_values_of_run(db: Db, run_id: int) -> set[str]:
    """Delete the values that were rejected by an undo of `run_id`, and return their SKUs."""
    query = "DELETE FROM undone_values WHERE undone_run_id = ? RETURNING sku"
    return set(sql.fetch_column(db, query, run_id))

"""Helpers for building and running SQL statements."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import Any, TypeVar

from msgspec import json, structs

from shelfsync.core.batching import iter_batches
from shelfsync.model.base import Record

Db = sqlite3.Connection
RowT = TypeVar("RowT", bound=Record)

# Follows a column, and takes one parameter from `encode_json_list`.
IN_LIST = "IN (SELECT value FROM json_each(?))"
ROWS_PER_STATEMENT = 250


def encode_json(value: object) -> str:
    return json.encode(value).decode()


def encode_json_list(values: Collection[object]) -> str:
    """Return `values` as the parameter for `IN_LIST`."""
    return encode_json(list(values))


def build_column_list(row_type: type[Record], table: str = "") -> str:
    """Return the fields of `row_type` as a column list, qualified with any `table`."""
    names = row_type.__struct_fields__
    return ", ".join(f"{table}.{name}" if table else name for name in names)


def fetch_rows(db: Db, query: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
    """Run `query`, and iterate over its rows as plain tuples."""
    cursor = db.execute(query, parameters)
    cursor.row_factory = None
    return cursor


def fetch_column(db: Db, query: str, *parameters: object) -> list[Any]:
    """Return the first column of each row of `query`."""
    return [row[0] for row in fetch_rows(db, query, *parameters)]


def count_rows(db: Db, query: str, *parameters: object, limit: int = -1) -> int:
    """Return the number of rows of `query`, but at most `limit` unless that is -1."""
    return int(fetch_column(db, f"SELECT count(*) FROM ({query} LIMIT ?)", *parameters, limit)[0])


def has_rows(db: Db, query: str, *parameters: object) -> bool:
    return count_rows(db, query, *parameters, limit=1) > 0


def get_data_version(db: Db) -> int:
    """Return a number that changes whenever another connection commits."""
    return int(fetch_column(db, "PRAGMA data_version")[0])


def select_structs(
    db: Db, row_type: type[RowT], table: str, condition: str, *parameters: object
) -> list[RowT]:
    """Return the rows of `table` that meet the SQL `condition`, as `row_type`."""
    query = f"SELECT {build_column_list(row_type)} FROM {table} WHERE {condition}"
    return list(starmap(row_type, fetch_rows(db, query, *parameters)))


def build_insert_statement(row_type: type[Record], table: str, insert_clause: str = "INSERT") -> str:
    placeholders = ", ".join("?" * len(row_type.__struct_fields__))
    return f"{insert_clause} INTO {table} ({build_column_list(row_type)}) VALUES ({placeholders})"


def build_upsert_statement(row_type: type[Record], table: str) -> str:
    """Return an INSERT that updates an existing row. The first field of `row_type` is the primary key."""
    key_column, *other_columns = row_type.__struct_fields__
    assignments = ", ".join(f"{name} = excluded.{name}" for name in other_columns)
    return f"{build_insert_statement(row_type, table)} ON CONFLICT ({key_column}) DO UPDATE SET {assignments}"


def insert_structs(
    db: Db, row_type: type[RowT], table: str, rows: Iterable[RowT], insert_clause: str = "INSERT"
) -> None:
    db.executemany(build_insert_statement(row_type, table, insert_clause), map(structs.astuple, rows))


def replace_rows(db: Db, table: str, column_list: str, rows: Iterable[Sequence[object]]) -> None:
    """Insert or replace `rows`, many per statement, binding a value once if all rows of a statement share it.

    Most columns of a pending change or an inventory level are equal, and a statement per row takes three
    times as long.
    """
    for batch in iter_batches(rows, ROWS_PER_STATEMENT):
        first_column, *other_columns = zip(*batch, strict=True)
        expressions, shared_values, varying_columns = ["column1"], [], [first_column]
        for column in other_columns:
            if column.count(column[0]) == len(column):
                shared_values.append(column[0])
                expressions.append("?")
            else:
                varying_columns.append(column)
                expressions.append(f"column{len(varying_columns)}")
        placeholders = ", ".join([f"({', '.join('?' * len(varying_columns))})"] * len(batch))
        select = f"SELECT {', '.join(expressions)} FROM (VALUES {placeholders})"
        db.execute(
            f"INSERT OR REPLACE INTO {table} ({column_list}) {select}",
            [*shared_values, *chain.from_iterable(zip(*varying_columns, strict=True))],
        )

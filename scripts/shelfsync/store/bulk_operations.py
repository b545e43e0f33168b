"""The table `bulk_operations`, and the assignment of batches to them. The caller holds the transaction."""

import secrets
import sqlite3
from typing import Any, NamedTuple

from shelfsync.store.outbox import Batch
from shelfsync.store.resource_types import ResourceType


class BulkOperationRecord(NamedTuple):
    id: int
    resource_type_name: str
    mutation: str
    label: str
    start_sent_at: str | None
    operation_gid: str | None


def list_bulk_operations(
    db: sqlite3.Connection, resource_type: ResourceType[Any]
) -> list[BulkOperationRecord]:
    rows = db.execute("SELECT * FROM bulk_operations WHERE resource_type = ?", (resource_type.name,))
    return [BulkOperationRecord(*row) for row in rows]


def insert_bulk_operation(db: sqlite3.Connection, resource_type: ResourceType[Any], mutation: str) -> int:
    """Create an operation with a random label, by which a lost start can be found, and return its id."""
    cursor = db.execute(
        "INSERT INTO bulk_operations (resource_type, mutation, label) VALUES (?, ?, ?) RETURNING id",
        (resource_type.name, mutation, secrets.token_hex(8)),
    )
    return int(cursor.fetchall()[0][0])


def assign_batch_to_bulk_operation(
    db: sqlite3.Connection, bulk_operation_id: int, line_index: int, batch: Batch[Any]
) -> int:
    """Make `batch` a line of the operation's file, and return that line's size in bytes."""
    cursor = db.execute(
        """UPDATE batches SET bulk_operation_id = ?, line_number = ? WHERE first_write_id = ?
           RETURNING length(CAST(variables AS BLOB))""",
        (bulk_operation_id, line_index, batch.writes[0].id),
    )
    return int(cursor.fetchall()[0][0]) + 1


def build_variables_jsonl(db: sqlite3.Connection, bulk_operation: BulkOperationRecord) -> bytes:
    """Return the file to upload: the variables of each batch on one line."""
    rows = db.execute(
        "SELECT variables FROM batches WHERE resource_type = ? AND bulk_operation_id = ? "
        "ORDER BY line_number",
        (bulk_operation.resource_type_name, bulk_operation.id),
    )
    return b"".join(row[0].encode() + b"\n" for row in rows)


def update_bulk_operation_start(
    db: sqlite3.Connection,
    bulk_operation: BulkOperationRecord,
    start_sent_at: str | None,
    operation_gid: str | None = None,
) -> None:
    """Record when the start request was sent and, once known, the operation's gid."""
    db.execute(
        "UPDATE bulk_operations SET start_sent_at = ?, operation_gid = ? WHERE id = ?",
        (start_sent_at, operation_gid, bulk_operation.id),
    )


def delete_bulk_operation(db: sqlite3.Connection, bulk_operation: BulkOperationRecord) -> int:
    """Delete the operation. Its batches without a result become unresolved; return their number."""
    db.execute("DELETE FROM bulk_operations WHERE id = ?", (bulk_operation.id,))
    query = (
        "UPDATE batches SET bulk_operation_id = NULL, line_number = NULL "
        "WHERE resource_type = ? AND bulk_operation_id = ?"
    )
    return db.execute(query, (bulk_operation.resource_type_name, bulk_operation.id)).rowcount

"""Writes on their way to the shop: recorded before they are sent, and kept until the outcome is known.

The table `changes` has a row for each write, and `batches` for each unresolved mutation. The caller holds
the transaction.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from msgspec import json

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json, encode_json_list
from shelfsync.model.changes import NO_LOCATION, ChangeKey, PendingChange, SubjectType, ValueT
from shelfsync.store import queue, queue_writer
from shelfsync.store.dirty_skus import IS_DIRTY
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import ResourceType


@dataclass(slots=True)
class Write(Generic[ValueT]):
    """One step from the shop's value `old` towards a pending change's desired value."""

    sku: str
    old: ValueT
    new: ValueT
    location_id: str = NO_LOCATION
    # The id in `changes`, or 0 until the write is recorded.
    id: int = 0
    # As in the `PendingChange`.
    subject_type: str = SubjectType.VARIANT
    subject_id: str | None = None

    @classmethod
    def from_change(cls, change: PendingChange[ValueT], old: ValueT, new: ValueT) -> "Write[ValueT]":
        """Return a write for the subject and location of `change`."""
        return cls(change.sku, old, new, change.location_id, 0, change.subject_type, change.subject_id)

    @property
    def key(self) -> ChangeKey:
        return self.subject_type, self.subject_id or self.sku, self.location_id

    @property
    def level_key(self) -> tuple[str, str]:
        """The key of the inventory level that a stock write sets."""
        return self.sku, self.location_id


@dataclass(slots=True)
class Batch(Generic[ValueT]):
    """One mutation, which Shopify applies completely or not at all."""

    mutation: str
    variables: dict[str, Any]
    writes: list[Write[ValueT]]
    created_at: str = field(default_factory=clock.get_now)

    @property
    def is_recorded(self) -> bool:
        return self.writes[0].id != 0


class Outbox(Generic[ValueT]):
    """The unresolved batches of one resource type."""

    def __init__(self, db: Db, resource_type: ResourceType[ValueT], run_id: int | None) -> None:
        self._db = db
        self._resource_type = resource_type
        self._run_id = run_id

    def record_batches(
        self, batches: Sequence[Batch[ValueT]], source_changes: Mapping[ChangeKey, PendingChange[ValueT]]
    ) -> list[Batch[ValueT]]:
        """Record and return the batches whose `source_changes` are still unchanged in the queue."""
        db, resource_type = self._db, self._resource_type
        skus = encode_json_list([write.sku for batch in batches for write in batch.writes])
        condition = f"sku {IN_LIST} AND NOT {IS_DIRTY}"
        current_changes = {
            change.key: change
            for change in queue.select_changes(db, resource_type, condition, skus, is_selective=True)
        }
        current_batches = [
            batch
            for batch in batches
            if all(current_changes.get(write.key) == source_changes[write.key] for write in batch.writes)
        ]
        writes = [write for batch in current_batches for write in batch.writes]
        (last_write_id,) = sql.fetch_column(db, "SELECT max(seq) FROM sqlite_sequence WHERE name = 'changes'")
        for write_id, write in enumerate(writes, (last_write_id or 0) + 1):
            write.id = write_id
        insert_writes(db, resource_type, self._run_id, writes, "sent")
        queue_writer.set_in_flight_writes(db, resource_type, _iter_write_ids(writes))
        db.executemany(
            "INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)",
            [
                (
                    batch.writes[0].id,
                    batch.writes[-1].id,
                    resource_type.name,
                    batch.mutation,
                    encode_json(batch.variables),
                    batch.created_at,
                )
                for batch in current_batches
            ],
        )
        return current_batches

    def list_unresolved_batches(self, limit: int) -> list[Batch[ValueT]]:
        """Return up to `limit` batches that are not part of a bulk operation."""
        return list(self._iter_batches("bulk_operation_id IS NULL LIMIT ?", limit))

    def iter_bulk_batches(self, bulk_operation_id: int) -> Iterator[Batch[ValueT]]:
        """Yield the batches of a bulk operation that have no result yet."""
        return self._iter_batches("bulk_operation_id = ?", bulk_operation_id)

    def get_batch_at_line(self, bulk_operation_id: int, line_number: int) -> Batch[ValueT] | None:
        """Return the batch at that line of a bulk operation's file, unless it is already resolved."""
        batches = list(
            self._iter_batches("bulk_operation_id = ? AND line_number = ?", bulk_operation_id, line_number)
        )
        return batches[0] if batches else None

    def delete_batch(self, batch: Batch[ValueT]) -> None:
        """Delete `batch`. The same transaction must give each of its writes an outcome, or requeue it."""
        self._db.execute("DELETE FROM batches WHERE first_write_id = ?", (batch.writes[0].id,))

    def confirm_writes(self, writes: Sequence[Write[ValueT]]) -> list[Write[ValueT]]:
        """Record `writes` as done, and delete the changes that they complete.

        Return the writes that still had a change: one whose variant was unlinked meanwhile has none.
        """
        db, resource_type = self._db, self._resource_type
        skus = [write.sku for write in writes]
        # The unary plus makes SQLite use the index on sku.
        query = f"""SELECT in_flight_write_id, desired_value, reason, {IS_DIRTY} FROM queue
                    WHERE sku {IN_LIST} AND +resource_type = ?"""
        rows = sql.fetch_rows(db, query, encode_json_list(skus), resource_type.name)
        rows_by_write_id = {row[0]: row for row in rows}
        current_writes = [write for write in writes if write.id in rows_by_write_id]
        completed_keys, writes_to_mark, partial_writes = [], [], []
        for write in current_writes:
            _, desired_json, reason, is_dirty = rows_by_write_id[write.id]
            if is_dirty or not write.new.is_fulfillment_of(resource_type.decode_value(desired_json)):
                partial_writes.append(write)
            elif reason:
                writes_to_mark.append(write)
            else:
                completed_keys.append(write.key)
        queue_writer.delete_changes(db, resource_type, completed_keys)
        self._detach_writes(writes_to_mark, should_wait=True)
        self._detach_writes(partial_writes)
        self._set_outcome(writes, "done")
        emit_event(db, Event.CHANGE_COMPLETED, skus)
        return current_writes

    def reject_write(self, write: Write[ValueT], message: str) -> bool:
        """Record that Shopify refused `write`, and quarantine its change. Return whether `message` is new."""
        self._detach_writes([write])
        self._set_outcome([write], "rejected")
        return queue_writer.quarantine_change(self._db, self._resource_type, write.key, message)

    def requeue_writes(self, writes: Sequence[Write[ValueT]]) -> None:
        """Delete `writes`, which are known not to have been applied, so that their changes are sent again."""
        self._detach_writes(writes)
        self._db.executemany("DELETE FROM changes WHERE id = ?", [(write.id,) for write in writes])

    def record_unknown_outcome(self, writes: Sequence[Write[ValueT]]) -> None:
        """Record that it can no longer be determined whether `writes` were applied."""
        self._detach_writes(writes)
        self._set_outcome(writes, "unknown")

    def _detach_writes(self, writes: Sequence[Write[ValueT]], *, should_wait: bool = False) -> None:
        queue_writer.clear_in_flight_writes(
            self._db, self._resource_type, _iter_write_ids(writes), should_wait=should_wait
        )

    def _set_outcome(self, writes: Sequence[Write[ValueT]], outcome: str) -> None:
        write_ids = encode_json_list([write.id for write in writes])
        self._db.execute(f"UPDATE changes SET outcome = ? WHERE id {IN_LIST}", (outcome, write_ids))

    def _iter_batches(self, condition: str, *parameters: int) -> Iterator[Batch[ValueT]]:
        query = f"""SELECT first_write_id, last_write_id, mutation, variables, created_at FROM batches
                    WHERE resource_type = ? AND {condition}"""
        rows = sql.fetch_rows(self._db, query, self._resource_type.name, *parameters)
        for first_write_id, last_write_id, mutation, variables_json, created_at in rows:
            writes = self._list_in_flight_writes(first_write_id, last_write_id)
            yield Batch(mutation, json.decode(variables_json), writes, created_at)

    def _list_in_flight_writes(self, first_write_id: int, last_write_id: int) -> list[Write[ValueT]]:
        """Return the writes in that range of ids, each with the subject of its change."""
        query = """SELECT changes.sku, old, new, coalesce(queue.location_id, changes.location_id), id,
                          coalesce(subject_type, 'variant'), subject_id
                   FROM changes LEFT JOIN queue ON queue.sku = changes.sku AND in_flight_write_id = id
                   WHERE id BETWEEN ? AND ? ORDER BY id"""
        return _decode_writes(
            self._resource_type, sql.fetch_rows(self._db, query, first_write_id, last_write_id)
        )


def has_unresolved_batches(db: Db, resource_type: ResourceType[Any]) -> bool:
    query = """SELECT 1 FROM batches WHERE resource_type = ?
               UNION ALL SELECT 1 FROM bulk_operations WHERE resource_type = ?"""
    return sql.has_rows(db, query, resource_type.name, resource_type.name)


def insert_writes(
    db: Db,
    resource_type: ResourceType[ValueT],
    run_id: int | None,
    writes: Iterable[Write[ValueT]],
    outcome: str,
) -> None:
    """Add `writes` to the table `changes`. A write without an id gets the next one."""
    now = clock.get_now()
    db.executemany(
        "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (
                write.id or None,
                now,
                run_id,
                write.sku,
                resource_type.name,
                encode_json(write.old),
                encode_json(write.new),
                outcome,
                write.location_id,
            )
            for write in writes
        ],
    )


def select_writes(
    db: Db, resource_type: ResourceType[ValueT], condition: str, *parameters: object
) -> list[Write[ValueT]]:
    """Return the rows of `changes` that meet the SQL `condition`."""
    query = f"SELECT sku, old, new, location_id, id FROM changes WHERE {condition}"
    return _decode_writes(resource_type, sql.fetch_rows(db, query, *parameters))


def _decode_writes(
    resource_type: ResourceType[ValueT], rows: Iterable[tuple[Any, ...]]
) -> list[Write[ValueT]]:
    return [
        Write(sku, resource_type.decode_value(old_json), resource_type.decode_value(new_json), *other_columns)
        for sku, old_json, new_json, *other_columns in rows
    ]


def _iter_write_ids(writes: Iterable[Write[Any]]) -> Iterator[tuple[ChangeKey, int]]:
    return ((write.key, write.id) for write in writes)

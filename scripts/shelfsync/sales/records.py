"""Stores the raw records of Shopify and Stripe, and a checkpoint for each source."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from msgspec import json

from shelfsync.core import clock
from shelfsync.db.database import open_transaction
from shelfsync.sales.erasure import PersonalDataEraser
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.orders import SEARCH_OVERLAP
from shelfsync.store import meta


class SalesRecordStore:
    """Reads and writes one source's rows of the table `records`, and counts the rows that it changes."""

    def __init__(self, db: sqlite3.Connection, source: str) -> None:
        self._db = db
        self._source = source
        self.changed_count = 0

    @contextmanager
    def track_checkpoint(self, access_scope: str, *, is_full_pull: bool) -> Iterator[datetime | None]:
        """Yield the time to pull from, or None to pull everything. Advance the checkpoint on success.

        `access_scope` is any text that identifies the visible data. A change of it forces a full pull.
        """
        meta_key = f"{self._source}_checkpoint"
        started_at = clock.get_now()
        scope_hash = hashlib.sha256(access_scope.encode()).hexdigest()
        checkpoint = meta.get_value(self._db, meta_key)
        # A checkpoint in the future was set by a wrong clock.
        is_valid = checkpoint and checkpoint["view"] == scope_hash and checkpoint["time"] <= started_at
        if is_valid and not is_full_pull:
            yield datetime.fromisoformat(checkpoint["time"]).replace(tzinfo=UTC) - SEARCH_OVERLAP
        else:
            yield None
        meta.set_value(self._db, meta_key, {"time": started_at, "view": scope_hash})

    def save_records(self, record_type: str, records: Sequence[JsonObject]) -> None:
        """Insert or update `records`, without the personal data of erased customers."""
        with open_transaction(self._db):
            # Created inside the transaction, so that an erasure during a pull applies to its later pages.
            eraser = PersonalDataEraser(self._db)
            redacted_records = [eraser.redact_record(record_type, record) for record in records]
            rows = [
                (self._source, record["id"], record_type, json.encode(record).decode())
                for record in redacted_records
                if record
            ]
            self.changed_count += self._db.executemany(
                """INSERT INTO records VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET data = excluded.data WHERE data != excluded.data""",
                rows,
            ).rowcount
            eraser.redact_stored_records()

    def get_record_ids(self, record_type: str) -> set[str]:
        """Return the ids of the stored records of `record_type`."""
        rows = self._db.execute(
            "SELECT id FROM records WHERE source = ? AND kind = ?", (self._source, record_type)
        )
        return {record_id for (record_id,) in rows}

    def delete_records(self, record_ids: Iterable[str]) -> None:
        """Delete the records with `record_ids`, ignoring unknown ids."""
        with open_transaction(self._db):
            self.changed_count += self._db.executemany(
                "DELETE FROM records WHERE source = ? AND id = ?",
                ((self._source, record_id) for record_id in record_ids),
            ).rowcount


def get_last_pull_time(db: sqlite3.Connection, source: str) -> str | None:
    """Return the start time of the last successful pull from `source`, or None if there was none."""
    checkpoint = meta.get_value(db, f"{source}_checkpoint")
    return str(checkpoint["time"]) if checkpoint else None

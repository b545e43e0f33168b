"""The table `meta`: JSON values by key, which persist between runs."""

import sqlite3
from typing import Any

from msgspec import json

# The time at which a dry run copied the state. Only that copy has the key.
TIME_ZONE_KEY = "time_zone"
COPIED_AT_KEY = "copied_at"
# Summary lines of the dry-run steps that write outside the queue.
DRY_RUN_SUMMARIES_KEY = "dry_run_summaries"
# The time at which a backup was created. Only a backup, or a just restored database, has the key.
BACKUP_CREATED_AT_KEY = "backup_made_at"


def get_value(db: sqlite3.Connection, key: str) -> Any:
    """Return the decoded value of `key`, or None if it is not set."""
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return json.decode(row[0]) if row else None


def set_value(db: sqlite3.Connection, key: str, value: object) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.encode(value).decode()))


def delete_value(db: sqlite3.Connection, key: str) -> None:
    db.execute("DELETE FROM meta WHERE key = ?", (key,))


def get_time_zone(db: sqlite3.Connection) -> str:
    """Return the shop's IANA time zone, or UTC before the first connection."""
    return get_value(db, TIME_ZONE_KEY) or "UTC"


def append_value(db: sqlite3.Connection, key: str, item: object) -> None:
    """Add `item` to the list under `key`."""
    set_value(db, key, [*(get_value(db, key) or ()), item])

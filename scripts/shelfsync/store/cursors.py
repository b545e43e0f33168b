"""The table `cursors`: how far each reader has processed the feeds' loads or the write history."""

from typing import Any

from msgspec import Struct, field, json

from shelfsync.db import sql
from shelfsync.db.sql import Db, encode_json
from shelfsync.store.resource_types import ResourceType

# The source of a cursor on the table `changes`. A cursor on the feeds has each feed's name as a source.
WRITE_HISTORY = "changes"
_MARK_PREFIX = "mark:"
# A supplier's name follows.
MATCH_CURSOR_PREFIX = "match:"


class Cursor(Struct, frozen=True):
    """The last processed position in each source, which is valid only under the fingerprint `settings`."""

    settings: str | None = None
    positions: dict[str, int] = field(default_factory=dict)

    def get_position(self, source: str) -> int:
        return self.positions.get(source, 0)


def get_cursor(db: Db, name: str) -> Cursor | None:
    """Return the cursor `name`, or None if it was never saved."""
    for settings, positions in sql.fetch_rows(
        db, "SELECT settings, positions FROM cursors WHERE name = ?", name
    ):
        return Cursor(settings, json.decode(positions))
    return None


def save_cursor(db: Db, name: str, cursor: Cursor) -> None:
    db.execute(
        "REPLACE INTO cursors VALUES (?, ?, ?)", (name, cursor.settings, encode_json(cursor.positions))
    )


def get_mark_cursor(db: Db, resource_type: ResourceType[Any]) -> Cursor | None:
    """Return the settings and loads that `resource_type` was last marked for, or None if it never was."""
    return get_cursor(db, _MARK_PREFIX + resource_type.name)


def save_mark_cursor(db: Db, resource_type: ResourceType[Any], cursor: Cursor) -> None:
    save_cursor(db, _MARK_PREFIX + resource_type.name, cursor)


def delete_mark_cursors(db: Db) -> None:
    """Make the next mark of each resource type a full one."""
    db.execute("DELETE FROM cursors WHERE name GLOB ?", (f"{_MARK_PREFIX}*",))


def delete_match_cursors(db: Db) -> None:
    """Make the next update of the matches read every item."""
    db.execute("DELETE FROM cursors WHERE name GLOB ?", (f"{MATCH_CURSOR_PREFIX}*",))


def get_load_ids(db: Db) -> dict[str, int]:
    """Return the id of each feed's latest load, which is the end position of a cursor on the feeds."""
    return dict(sql.fetch_rows(db, "SELECT name, load_id FROM feeds"))

"""Reads the `log` table."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from shelfsync.store.run_log import sanitize_line

LOG_LEVELS = ("info", "warning", "error")


class LogFilter(NamedTuple):
    """The options of `log`. None means no filter."""

    run_id: int | None
    min_level: str
    sku: str | None

    def build_condition(self) -> str:
        """Return the SQL condition, whose named parameters are the fields."""
        conditions = {
            "run = :run_id": self.run_id is not None,
            "sku = :sku": self.sku is not None,
            "level != 'info'": self.min_level != "info",
            "level = 'error'": self.min_level == "error",
        }
        return " AND ".join(["TRUE", *(condition for condition, applies in conditions.items() if applies)])


def get_tail_start_id(db: sqlite3.Connection, log_filter: LogFilter, entry_count: int) -> int:
    """Return the id that precedes the last `entry_count` matching entries, or 0."""
    query = f"SELECT id FROM log WHERE {log_filter.build_condition()} ORDER BY id DESC LIMIT 1 OFFSET :count"
    row = db.execute(query, {**log_filter._asdict(), "count": entry_count}).fetchone()
    return int(row[0]) if row else 0


def iter_log_lines_after(
    db: sqlite3.Connection, log_filter: LogFilter, after_id: int
) -> Iterator[tuple[int, str]]:
    """Yield the id and formatted line of each matching entry after `after_id`."""
    query = f"SELECT * FROM log WHERE {log_filter.build_condition()} AND id > :id ORDER BY id"
    for row in db.execute(query, {**log_filter._asdict(), "id": after_id}):
        sku = f"{row['sku']}: " if row["sku"] is not None else ""
        source = f"run {row['run']} {row['script']}"
        yield (
            row["id"],
            sanitize_line(f"{row['time'][:19]} {row['level']:<7} {source}: {sku}{row['message']}"),
        )

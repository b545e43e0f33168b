"""Queries the report's figures on the sync itself, which need no sales data."""

import sqlite3
from collections import Counter
from typing import NamedTuple

from shelfsync.commands.reports.event_digest import build_event_digest
from shelfsync.core import clock
from shelfsync.db.database import open_transaction
from shelfsync.engine.bulk_holds import format_hold
from shelfsync.store import holds, queue
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import RESOURCE_TYPES

REPORT_PERIOD_DAYS = 30
MAX_ERROR_ROWS = 10


class SyncHealthReport(NamedTuple):
    """The data for health.html."""

    # Confirmed writes are counted under their resource type, and failed ones under "rejected".
    write_counts_by_day: dict[str, Counter[str]]
    # The count and a few examples of each event type in the last 24 hours.
    recent_events: dict[str, tuple[int, list[str]]]
    queue_counts: dict[str, queue.QueueCounts]
    bulk_hold_messages: list[str]
    pipelines: list[sqlite3.Row]
    errors: list[sqlite3.Row]


def build_health_report(run: RunContext) -> SyncHealthReport:
    """Return the figures of the last `REPORT_PERIOD_DAYS` days."""
    db = run.db
    days = [clock.get_cutoff(days=age_days)[:10] for age_days in reversed(range(REPORT_PERIOD_DAYS))]
    with open_transaction(db, "DEFERRED"):
        return SyncHealthReport(
            write_counts_by_day=_count_writes_by_day(db, days),
            recent_events=build_event_digest(run, clock.get_cutoff(days=1)),
            queue_counts={
                name: queue.count_changes_by_status(db, resource_type)
                for name, resource_type in RESOURCE_TYPES.items()
            },
            bulk_hold_messages=[
                format_hold(hold, change_count)
                for hold, change_count in holds.list_open_holds(db)
                if hold.is_bulk
            ],
            pipelines=_summarize_pipeline_runs(run, days[0]),
            errors=_list_latest_errors(db, days[0]),
        )


def _count_writes_by_day(db: sqlite3.Connection, days: list[str]) -> dict[str, Counter[str]]:
    counts_by_day: dict[str, Counter[str]] = {day: Counter() for day in days}
    rows = db.execute(
        """SELECT substr(time, 1, 10) AS day, iif(outcome = 'done', concern, outcome), count(*) FROM changes
           WHERE day BETWEEN ? AND ? AND outcome IN ('done', 'rejected') GROUP BY 1, 2""",
        (days[0], days[-1]),
    )
    for day, category, write_count in rows:
        counts_by_day[day][category] = write_count
    return counts_by_day


def _summarize_pipeline_runs(run: RunContext, first_day: str) -> list[sqlite3.Row]:
    """Return each pipeline's run counts and last success.

    Exclude the pipeline run that `run` is a step of, which would always count as unfinished.
    """
    return run.db.execute(
        """SELECT pipeline, count(*) AS run_count,
                  count(*) FILTER (WHERE exit_code != 0) AS failed_count,
                  count(*) FILTER (WHERE finished IS NULL) AS unfinished_count,
                  max(finished) FILTER (WHERE exit_code = 0) AS last_success
           FROM runs WHERE script IS NULL AND started >= ? AND id IS NOT (
               SELECT max(id) FROM runs
               WHERE script IS NULL AND pipeline = (SELECT pipeline FROM runs WHERE id = ?)
           )
           GROUP BY 1 ORDER BY 1""",
        (first_day, run.log.run_id),
    ).fetchall()


def _list_latest_errors(db: sqlite3.Connection, first_day: str) -> list[sqlite3.Row]:
    return db.execute(
        """SELECT script, message, count(*) AS occurrence_count, max(time) AS last_logged_at FROM log
           WHERE level = 'error' AND time >= ?
           GROUP BY 1, 2 ORDER BY last_logged_at DESC LIMIT ?""",
        (first_day, MAX_ERROR_ROWS),
    ).fetchall()

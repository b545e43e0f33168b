"""Detects outages: periods that the sync did not observe, after downtime, a restore or a wrong clock."""

from datetime import datetime, timedelta

import msgspec

from shelfsync.core import clock
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.store import maintenance, meta

# Routine clock corrections are smaller than this.
CLOCK_SKEW_TOLERANCE_MINUTES = 5
# A longer interval between two stock runs is an outage.
MAX_RUN_INTERVAL_DAYS = 1
# So is this one where runs are frequent, as the first file after it may be hours older than it seems.
MAX_FREQUENT_RUN_INTERVAL_HOURS = 2
# Runs are frequent if the latest ones span a period in this range. A shorter one is a burst of manual runs.
RECENT_RUN_COUNT = 12
FREQUENT_RUNS_MIN_SPAN = timedelta(minutes=10)
FREQUENT_RUNS_MAX_SPAN = timedelta(hours=3)
_RUN_TIMES_KEY = "watch"


class _RunTimes(msgspec.Struct):
    """The value of `_RUN_TIMES_KEY` in `meta`. Each `name` is the key in the stored JSON."""

    latest_run_at: str = msgspec.field(name="last_run")
    previous_run_at: str = msgspec.field(name="run_before")
    # Set until the shop has been exported after the outage.
    outage_started_at: str | None = msgspec.field(default=None, name="unseen_since")
    # Oldest first.
    recent_run_times: list[str] = msgspec.field(default_factory=list, name="recent")
    # Whether the database lacks writes that were made during the outage.
    has_lost_writes: bool = False


def record_stock_run(db: Db) -> None:
    """Record that a run has observed the stock now, and keep the start of any outage that preceded it.

    If the clock was set back since the last run, clamp the stored timestamps that are now in the future.
    """
    with open_transaction(db):
        now, run_times = clock.get_now(), _load_run_times(db)
        previous_run_at = run_times.latest_run_at if run_times else now
        if previous_run_at > clock.get_cutoff(minutes=-CLOCK_SKEW_TOLERANCE_MINUTES):
            maintenance.clamp_future_timestamps(db, now)
        outage_started_at = get_outage_start(db)
        if outage_started_at:
            outage_started_at = min(outage_started_at, now)
        recent_run_times = [*(run_times.recent_run_times if run_times else ()), now][-RECENT_RUN_COUNT:]
        new_times = _RunTimes(
            now, min(previous_run_at, now), outage_started_at, recent_run_times, has_lost_writes(db)
        )
        meta.set_value(db, _RUN_TIMES_KEY, new_times)


def get_outage_start(db: Db) -> str | None:
    """Return the start of the outage after which the shop has not been exported yet, or None."""
    run_times = _load_run_times(db)
    if run_times is None:
        return None
    if run_times.outage_started_at:
        return run_times.outage_started_at
    if _are_runs_frequent(run_times.recent_run_times):
        cutoff = clock.get_cutoff(hours=MAX_FREQUENT_RUN_INTERVAL_HOURS)
    else:
        cutoff = clock.get_cutoff(days=MAX_RUN_INTERVAL_DAYS)
    return run_times.latest_run_at if run_times.latest_run_at < cutoff else None


def has_lost_writes(db: Db) -> bool:
    """Return whether the current outage is a restore or a rollback."""
    run_times = _load_run_times(db)
    return run_times is not None and run_times.has_lost_writes


def _are_runs_frequent(recent_run_times: list[str]) -> bool:
    if len(recent_run_times) < RECENT_RUN_COUNT:
        return False
    span = datetime.fromisoformat(recent_run_times[-1]) - datetime.fromisoformat(recent_run_times[0])
    return FREQUENT_RUNS_MIN_SPAN <= span <= FREQUENT_RUNS_MAX_SPAN


def set_outage_start(db: Db, outage_started_at: str | None, *, has_lost_writes: bool = False) -> None:
    """Start an outage at `outage_started_at`, or end the current one with None."""
    now, run_times = clock.get_now(), _load_run_times(db)
    previous_run_at = run_times.previous_run_at if run_times else now
    meta.set_value(
        db, _RUN_TIMES_KEY, _RunTimes(now, previous_run_at, outage_started_at, [], has_lost_writes)
    )


def get_skew_safe_cutoff(db: Db, *, days: float) -> str:
    """Return the timestamp `days` before the previous run or the current time, whichever is earlier.

    If the system clock jumps forward for one run, a cutoff based on the current time alone would expire
    records too early.
    """
    now, run_times = clock.get_now(), _load_run_times(db)
    return clock.subtract_days(min(run_times.previous_run_at, now) if run_times else now, days=days)


def _load_run_times(db: Db) -> _RunTimes | None:
    stored_value = meta.get_value(db, _RUN_TIMES_KEY)
    return None if stored_value is None else msgspec.convert(stored_value, _RunTimes)

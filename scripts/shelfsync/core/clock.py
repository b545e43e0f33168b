"""Reads the current time, as the timestamps of `timestamps.py`."""

import os
from datetime import UTC, datetime, timedelta

from shelfsync.core.timestamps import format_timestamp
from shelfsync.core.timestamps import subtract_days as subtract_days

PREVIEW_TIME_VARIABLE = "SHELFSYNC_PREVIEW_TIME"


def get_now() -> str:
    """Return the current timestamp."""
    return format_timestamp(_read_clock())


def get_calendar_time() -> str:
    """Return the timestamp at which dated prices and availability apply: now, or a dry run's `--at`."""
    return os.environ.get(PREVIEW_TIME_VARIABLE) or get_now()


def get_cutoff(*, days: float = 0, hours: float = 0, minutes: float = 0) -> str:
    """Return the timestamp that precedes the current time by the given duration."""
    return format_timestamp(_read_clock() - timedelta(days=days, hours=hours, minutes=minutes))


def get_age(timestamp: str) -> timedelta:
    """Return the time elapsed since `timestamp`."""
    return _read_clock() - datetime.fromisoformat(timestamp)


def _read_clock() -> datetime:
    """Return the naive UTC time plus `SHELFSYNC_CLOCK_SHIFT_SECONDS`, which simulates elapsed time."""
    offset = timedelta(seconds=float(os.environ.get("SHELFSYNC_CLOCK_SHIFT_SECONDS") or 0))
    return datetime.now(UTC).replace(tzinfo=None) + offset

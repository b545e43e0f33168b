"""Timestamps in the database's format: UTC text that sorts chronologically and that SQLite can parse."""

from datetime import datetime, timedelta


def format_timestamp(time: datetime) -> str:
    """Return the timestamp of the naive UTC `time`."""
    return time.isoformat(" ", "milliseconds")


def add_duration(timestamp: str, duration: timedelta) -> str:
    """Return the timestamp `duration` after `timestamp`."""
    return format_timestamp(datetime.fromisoformat(timestamp) + duration)


def subtract_days(timestamp: str, *, days: float) -> str:
    """Return the timestamp `days` before `timestamp`."""
    return format_timestamp(datetime.fromisoformat(timestamp) - timedelta(days=days))

"""Calendar dates of feeds and settings, as periods between timestamps in the database's format."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.cells import quote_truncated
from shelfsync.core.timestamps import format_timestamp

_DATE_PATTERN = re.compile(r"(\d{1,4})([-./])(\d{1,2})\2(\d{1,4})(?:[T ]+(\d{1,2})(:.+))?", re.ASCII)
# Exports write 0000-00-00 for no date.
_NULL_DATE_PATTERN = re.compile(r"[0:./ -]*")


class Period(NamedTuple):
    """From `start` until just before `end`. A blank timestamp is unbounded."""

    start: str = ""
    end: str = ""

    def contains(self, timestamp: str) -> bool:
        return self.start <= timestamp and not self.has_ended(timestamp)

    def has_ended(self, timestamp: str) -> bool:
        return "" < self.end <= timestamp


def find_next_boundary(periods: Iterable[Period], now: str) -> str | None:
    """Return the first start or end of `periods` after `now`, or None if there is none."""
    return min((boundary for period in periods for boundary in period if boundary > now), default=None)


def build_period(first: date | None, last: date | None, time_zone: str) -> Period:
    """Return the period from `first` through `last`, each of which is a whole day unless it has a time."""
    if last and not isinstance(last, datetime):
        last = last + timedelta(days=1) if last < date.max else None
    return Period(*(convert_to_timestamp(value, time_zone) if value else "" for value in (first, last)))


def convert_to_timestamp(value: date, time_zone: str) -> str:
    """Return the start of the day `value`, or its time if it has one. Without an offset it is local time."""
    from zoneinfo import ZoneInfo

    local_time = value if isinstance(value, datetime) else datetime.combine(value, time())
    # The placeholders 0001-01-01 and 9999-12-31 would overflow.
    if not 1900 <= local_time.year < 9000:
        local_time = datetime(1900 if local_time.year < 1900 else 9000, 1, 1)
    aware_time = local_time.replace(tzinfo=local_time.tzinfo or ZoneInfo(time_zone))
    return format_timestamp(aware_time.astimezone(UTC).replace(tzinfo=None))


def format_local_time(timestamp: str, time_zone: str) -> str:
    """Return `timestamp` in `time_zone`, to the minute."""
    from zoneinfo import ZoneInfo

    utc_time = datetime.fromisoformat(timestamp).replace(tzinfo=UTC)
    return f"{utc_time.astimezone(ZoneInfo(time_zone)):%Y-%m-%d %H:%M}"


@lru_cache(maxsize=5000)
def parse_period(first_text: str, last_text: str, time_zone: str) -> Period:
    """Return the period between two cells. Either may be an ISO 8601 interval, as in a Google feed."""
    for text in (first_text, last_text):
        if text.count("/") == 1:
            first_text, last_text = text.split("/")
    return build_period(parse_date(first_text.strip()), parse_date(last_text.strip()), time_zone)


def parse_date(text: str) -> date | None:
    """Return the date or time in `text`, or None if it is blank. Raise `ParseError` if it is unreadable.

    Midnight without an offset counts as the whole day, as spreadsheets and databases write a date that way.
    """
    if _NULL_DATE_PATTERN.fullmatch(text):
        return None
    iso_text = _convert_to_iso_format(text)
    try:
        value = datetime.fromisoformat(iso_text)
    except ValueError:
        raise _build_date_error(text, "is not a date") from None
    return value if value.tzinfo or value.time() != time() else value.date()


def _convert_to_iso_format(text: str) -> str:
    match = _DATE_PATTERN.fullmatch(text)
    if not match:
        return text
    first, separator, second, third, hour, time_suffix = match.groups()
    if len(first) == 4:
        year, month, day = first, second, third
    elif separator == "." or (len(third) == 4 and (int(first) > 12 or int(first) == int(second))):
        year, month, day = f"20{third}" if len(third) == 2 else third, second, first
    elif len(third) == 4 and int(second) > 12:
        year, month, day = third, first, second
    else:
        raise _build_date_error(text, "may have the day or the month first")
    return f"{year}-{month:0>2}-{day:0>2}" + (f"T{hour:0>2}{time_suffix}" if hour else "")


def _build_date_error(text: str, problem: str) -> ParseError:
    return ParseError(f"{quote_truncated(text)} {problem}: write it as 2027-12-31", code="invalid_date")

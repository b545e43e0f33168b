"""Parses the date formats of ONIX list 55."""

import re
from datetime import date, datetime, timedelta
from functools import lru_cache

from shelfsync.feeds.formats.paths import Node, find_first_text

_DAY, _MONTH, _WEEK, _QUARTER, _YEAR = "00", "01", "02", "03", "05"
_MONTH_COUNT_BY_FORMAT = {_MONTH: 1, _QUARTER: 3, _YEAR: 12}
_LENGTH_BY_FORMAT = {_DAY: 8, _MONTH: 6, _WEEK: 6, _QUARTER: 5, _YEAR: 4}
# The formats that join two dates, with the format of each.
_PART_FORMAT_BY_RANGE_FORMAT = {"06": _DAY, "07": _MONTH, "08": _WEEK, "09": _QUARTER, "11": _YEAR}
_TIME_FORMATS = ("", _DAY, "13", "14")
# ONIX 2.1 states no format, and many senders of ONIX 3 omit it.
_FORMAT_BY_LENGTH = {8: _DAY, 6: _MONTH, 4: _YEAR, 16: "06"}


def read_date_range(parent: Node, tag: str = "Date") -> tuple[str, str]:
    """Return the start and the exclusive end of the date in `tag`, or two blanks if there is none.

    Raise `ValueError` for an invalid date, a season, a text, or a date of the Hijri calendar.
    """
    text = find_first_text(parent, tag)
    return (
        _parse_range(text, find_first_text(parent, f"{tag}/@dateformat", "DateFormat")) if text else ("", "")
    )


@lru_cache(maxsize=5000)
def _parse_range(text: str, date_format: str) -> tuple[str, str]:
    if "T" in text and date_format in _TIME_FORMATS:
        timestamp = datetime.fromisoformat(text).isoformat()
        return timestamp, timestamp
    digits = text.replace("-", "")
    if date_format in ("", _DAY):
        date_format = _FORMAT_BY_LENGTH.get(len(digits), "")
    if part_format := _PART_FORMAT_BY_RANGE_FORMAT.get(date_format):
        middle = len(digits) // 2
        return _parse_range(digits[:middle], part_format)[0], _parse_range(digits[middle:], part_format)[1]
    if not re.fullmatch("[0-9]+", digits) or len(digits) != _LENGTH_BY_FORMAT.get(date_format):
        raise ValueError(text)
    # The placeholder 99991231 has no following day.
    year, number = min(int(digits[:4]), 9000), int(digits[4:] or 1)
    if month_count := _MONTH_COUNT_BY_FORMAT.get(date_format):
        start = date(year, (number - 1) * month_count + 1, 1)
        end = (start + timedelta(days=31 * month_count)).replace(day=1)
    elif date_format == _WEEK:
        start = date.fromisocalendar(year, number, 1)
        end = start + timedelta(weeks=1)
    else:
        start = date(year, *divmod(number, 100))
        end = start + timedelta(days=1)
    return start.isoformat().replace("-", ""), end.isoformat().replace("-", "")

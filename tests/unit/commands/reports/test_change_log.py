import pytest

from shelfsync.commands.reports.change_log import parse_since_option
from shelfsync.core import clock
from shelfsync.core.errors import ConfigError


@pytest.mark.parametrize(
    ("text", "expected_timestamp"),
    [
        ("2026-03-01", "2026-03-01 00:00:00"),
        ("2026-03-01 18:00", "2026-03-01 18:00:00"),
        ("2026-03-01T18:00+02:00", "2026-03-01 16:00:00"),
    ],
)
def test_date_is_converted_to_utc(text, expected_timestamp):
    assert parse_since_option(text) == expected_timestamp


@pytest.mark.parametrize(
    ("text", "expected_minutes"), [("90m", 90), ("1.5H", 90), ("2 d", 2880), ("1w", 10_080)]
)
def test_duration_is_subtracted_from_the_current_time(text, expected_minutes):
    assert clock.get_age(parse_since_option(text)).total_seconds() // 60 == expected_minutes


@pytest.mark.parametrize("text", ["yesterday", "5", "99999999999999w"])
def test_invalid_value_is_named_in_the_error(text):
    with pytest.raises(ConfigError, match=f"--since '{text}'"):
        parse_since_option(text)

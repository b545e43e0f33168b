import pytest

from shelfsync.core.dates import Period, find_next_boundary, parse_period
from shelfsync.core.errors import ParseError


@pytest.mark.parametrize(
    ("first_text", "last_text", "expected_start", "expected_end"),
    [
        ("2027-02-01", "2027-02-07", "2027-01-31 23:00", "2027-02-07 23:00"),
        ("1.7.2027", "07.07.27", "2027-06-30 22:00", "2027-07-07 22:00"),
        ("20270328", "20270328", "2027-03-27 23:00", "2027-03-28 22:00"),
        ("2027-02-01 0:00:00", "2027-02-07 00:00:00", "2027-01-31 23:00", "2027-02-07 23:00"),
        ("2027-02-01 9:30", "2027-02-07T18:00:00Z", "2027-02-01 08:30", "2027-02-07 18:00"),
        ("2027-02-01T13:00-0800/2027-02-07T15:30-0800", "", "2027-02-01 21:00", "2027-02-07 23:30"),
        ("13/02/2027", "02/14/2027", "2027-02-12 23:00", "2027-02-14 23:00"),
        ("", "0000-00-00 00:00:00", "", ""),
        ("", "9999-12-31", "", ""),
    ],
)
def test_period_is_in_the_shop_time_zone(first_text, last_text, expected_start, expected_end):
    period = parse_period(first_text, last_text, "Europe/Berlin")
    assert (period.start[:16], period.end[:16]) == (expected_start, expected_end)


@pytest.mark.parametrize("text", ["03/04/2027", "3-4-27", "2027-02-30", "next week", "46419", "1.2.3"])
def test_ambiguous_or_invalid_date_is_refused(text):
    with pytest.raises(ParseError, match="2027-12-31"):
        parse_period(text, "", "UTC")


def test_period_includes_its_start_and_excludes_its_end():
    period = Period("2", "4")
    assert [period.contains(now) for now in "12345"] == [False, True, True, False, False]
    assert [find_next_boundary([period, Period()], now) for now in "1234"] == ["2", "4", "4", None]

import pytest

from shelfsync.core.errors import ParseError
from shelfsync.offers.feed_quantities import get_quantities_by_location, get_total_quantity
from support.in_memory_feeds import build_feed, build_rows


@pytest.mark.parametrize(
    ("duplicates", "cells", "expected"),
    [
        ("lowest", ["3", "2"], 2),
        ("sum", ["3", "2"], 5),
        ("sum", ["3", "-2"], 3),
        ("lowest", ["3", "", "viele"], 3),
        ("lowest", ["2,9"], 2),
    ],
)
def test_valid_quantities_of_duplicate_rows_are_aggregated(duplicates, cells, expected):
    feed = build_feed(duplicates=duplicates)
    assert get_total_quantity(build_rows(feed, *(f"A;{cell}" for cell in cells)), feed) == expected


@pytest.mark.parametrize("cell", ["", "viele", "1000000001"])
def test_sku_without_a_valid_quantity_raises_parse_error(cell):
    feed = build_feed()
    with pytest.raises(ParseError):
        get_total_quantity(build_rows(feed, f"A;{cell}"), feed)


def test_rows_are_assigned_to_configured_locations():
    feed = build_feed("sku quantity location", locations={"Berlin": "BER", "Hamburg": "HAM"})
    rows = build_rows(feed, "A;3;BER", "A;9;MUC")
    assert get_quantities_by_location(rows, feed) == {"berlin": 3, "hamburg": 0}


def test_invalid_quantity_at_one_location_is_ignored_if_another_has_stock():
    feed = build_feed("sku quantity location")
    assert get_total_quantity(build_rows(feed, "A;3;BER", "A;viele;HAM"), feed) == 3
    with pytest.raises(ParseError):
        get_total_quantity(build_rows(feed, "A;0;BER", "A;viele;HAM"), feed)

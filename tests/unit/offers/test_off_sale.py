"""When a feed's loaded file is too old to sell from."""

import math

import pytest

from shelfsync.core import clock
from shelfsync.offers.off_sale import get_expiry_message
from shelfsync.store.feed_states import FeedState
from support.in_memory_feeds import build_config, build_feed_table

NOW = "2027-03-01 00:00:00.000"


def get_time_before(hours):
    return None if hours is None else clock.subtract_days(NOW, days=hours / 24)


@pytest.mark.parametrize(
    ("settings", "interval_hours", "age_hours", "failure_hours", "expected"),
    [
        ({}, [], None, 100, False),
        ({}, [], 71, 71, False),
        ({}, [], 73, None, True),
        ({}, [1, 1, 1], 71, None, False),
        ({}, [1, 240], 73, None, True),
        ({}, [168, 1, 168], 503, None, False),
        ({}, [168, 1, 168], 505, None, True),
        ({}, [168], 150, 1, False),
        ({}, [168], 150, 73, True),
        ({"stale_after_hours": 200}, [], 199, None, False),
        ({"stale_after_hours": 200}, [], 199, 73, True),
        ({"stale_after_hours": 6}, [], 71, None, False),
        ({"stock": "replenished"}, [], 999, 999, False),
        ({"stock": "replenished", "off_sale_after_hours": 6}, [], 7, None, True),
        ({"off_sale_after_hours": 6}, [168], 7, None, True),
        ({"off_sale_after_hours": math.inf}, [], 999, 999, False),
    ],
)
def test_feed_expires_by_its_settings_and_intervals(
    settings, interval_hours, age_hours, failure_hours, expected
):
    feed = build_config(main=build_feed_table("sku quantity", **settings)).feeds["main"]
    state = FeedState(
        name="main",
        received_at=get_time_before(age_hours),
        failing_since=get_time_before(failure_hours),
        interval_hours=interval_hours,
    )
    assert bool(get_expiry_message(feed, state, NOW)) is expected


@pytest.mark.parametrize(
    ("digest", "failing_since", "expected"), [("new", None, True), ("old", None, False), ("old", NOW, True)]
)
def test_file_counts_as_received_if_it_differs_or_ends_a_failure(digest, failing_since, expected):
    state = FeedState(
        name="main", loaded_file="1-old.zst", attempted_file=f"2-{digest}.zst", failing_since=failing_since
    )
    assert bool(state.with_attempted_file_loaded().received_at) is expected

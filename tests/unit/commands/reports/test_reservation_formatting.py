"""The texts on booking delays and on what releases a reservation."""

import pytest

from shelfsync.commands.reports.reservation_formatting import (
    format_booking_delay,
    format_release_condition,
    format_reservation,
    format_reservation_source,
)
from shelfsync.model.inventory import Reservation
from shelfsync.resources.stock.reservation_status import ReservationStatus
from shelfsync.resources.stock.reservations import compute_booking_delay

PAST, NOW, FUTURE = "2027-01-01 10:00:00", "2027-01-05 10:00:00", "2027-01-09 10:00:00"


def build_status(release_at, has_feed_change, fulfilled_at=PAST, order_line_id=None, **fields):
    reservation = Reservation("A", "main", "1", 2, PAST, fulfilled_at, order_line_id)
    return ReservationStatus(reservation, "main", release_at, has_feed_change, is_overdue=False, **fields)


@pytest.mark.parametrize(
    ("configured_hours", "samples", "expected"),
    [
        (1.5, [], "1.5 h (set by booking_delay_hours)"),
        (None, [True] * 3, "72 h (default: 3 of the 20 sales needed to measure it)"),
        (None, [True] * 20, "0 h (measured: 20 of 20 last units booked promptly)"),
        (None, [True, False] * 10, "72 h (default: only 10 of 20 last units booked promptly)"),
    ],
)
def test_booking_delay_names_its_source(configured_hours, samples, expected):
    assert (
        format_booking_delay(compute_booking_delay(configured_hours, samples)) == f"booking delay {expected}"
    )


@pytest.mark.parametrize(
    ("release_times", "has_feed_change", "expected"),
    [
        ([None], False, "after fulfillment and the booking delay, and a decrease in the feed"),
        ([PAST, None], True, "after fulfillment and the booking delay"),
        ([FUTURE], False, "after a new file from 2027-01-09 10:00 UTC on, and a decrease in the feed"),
        ([FUTURE, PAST], True, "after a new file from 2027-01-09 10:00 UTC on"),
        ([PAST], False, "after a decrease in the feed"),
        ([PAST], True, "with the next new file"),
    ],
)
def test_release_condition_lists_only_what_is_unmet(release_times, has_feed_change, expected):
    statuses = [build_status(release_at, has_feed_change) for release_at in release_times]
    assert format_release_condition(statuses, NOW) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"order_line_id": "1", "order_name": "#1042"}, "#1042"),
        ({"order_line_id": "1"}, "a pruned order"),
        ({"fulfilled_at": FUTURE}, "a decrease whose order is not listed yet"),
        ({}, "a decrease without an order"),
    ],
)
def test_reservation_source(fields, expected):
    assert format_reservation_source(build_status(FUTURE, False, **fields), NOW) == expected


def test_held_reservation_names_its_hold():
    assert "`shelfsync approve` (hold 7)" in format_reservation(build_status(PAST, False, hold_id=7), NOW)

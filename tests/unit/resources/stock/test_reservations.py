"""The release rule, the booking delay, transfers, and the outcome of an unanswered write."""

import pytest

from shelfsync.model.inventory import FeedReading, InventoryLevel, RemoteInventoryLevel, Reservation
from shelfsync.resources.stock.level_changes import is_write_applied
from shelfsync.resources.stock.reservations import (
    ChangeTimes,
    Transfer,
    compute_booking_delay,
    compute_release_cutoffs,
    find_change_times,
    is_released,
    list_transfers,
)


def format_day(day):
    return f"2027-01-{day:02} 00:00:00.000" if day else ""


def build_history(first_quantity, readings):
    """Return feed readings. Each of `readings` is a quantity, a load id and a day."""
    later_readings = (FeedReading(quantity, load_id, format_day(day)) for quantity, load_id, day in readings)
    return [FeedReading(first_quantity), *later_readings]


@pytest.mark.parametrize(
    ("readings", "expected_day"),
    [
        ([(2, 1, 1)], 1),
        ([(4, 1, 1)], None),
        # The next load reverts the dip, however late.
        ([(0, 1, 1), (3, 2, 9)], None),
        ([(0, 1, 1), (3, 5, 1)], None),
        ([(0, 1, 1), (3, 5, 3)], 1),
        ([(0, 1, 1), (2, 2, 2)], 1),
        ([(2, 1, 1), (5, 5, 3), (4, 9, 6)], 6),
    ],
)
def test_last_decrease_from_three_ignores_reverted_dips(readings, expected_day):
    assert find_change_times(build_history(3, readings)).decreased_at == format_day(expected_day)


@pytest.mark.parametrize(
    ("first_quantity", "readings", "expected_day"),
    [
        (2, [(6, 1, 1)], 1),
        (2, [(1, 1, 1), (6, 2, 2)], 2),
        (1, [(0, 1, 1), (1, 2, 2)], None),
        (3, [(1, 1, 1), (2, 2, 2)], None),
        (0, [(1, 1, 1)], None),
    ],
)
def test_end_of_a_dip_and_first_stock_are_no_increase(first_quantity, readings, expected_day):
    assert find_change_times(build_history(first_quantity, readings)).increased_at == format_day(expected_day)


@pytest.mark.parametrize(
    ("fulfilled_day", "decrease_day", "file_day", "restock_after_days", "expected"),
    [
        (3, 4, 6, None, True),
        (None, 4, 20, None, False),
        (3, 4, 5, None, False),
        (3, 1, 20, None, False),
        (3, 1, 13, 10, True),
        (3, 1, 12, 10, False),
        (3, 1, 5, 1, False),
    ],
)
def test_release_needs_fulfillment_delay_and_decrease(
    fulfilled_day, decrease_day, file_day, restock_after_days, expected
):
    reservation = Reservation("A", "main", "1", 1, format_day(2), fulfilled_day and format_day(fulfilled_day))
    cutoffs = compute_release_cutoffs(
        format_day(file_day), compute_booking_delay(None, []), restock_after_days
    )
    assert is_released(reservation, ChangeTimes(format_day(decrease_day)), cutoffs) is expected


@pytest.mark.parametrize(
    ("configured_hours", "prompt_count", "increase_day", "file_day", "expected"),
    [
        (None, 20, 4, 6, True),
        (0, 20, 4, 6, True),
        (None, 20, 4, 5, False),
        (96, 20, 4, 6, False),
        (None, 20, 1, 20, False),
        (None, 19, 4, 20, False),
        (0, 0, 4, 20, False),
    ],
)
def test_increase_releases_only_for_a_measured_prompt_supplier_after_72_hours(
    configured_hours, prompt_count, increase_day, file_day, expected
):
    reservation = Reservation("A", "main", "1", 1, format_day(2), format_day(3))
    delay = compute_booking_delay(configured_hours, [True] * prompt_count)
    cutoffs = compute_release_cutoffs(format_day(file_day), delay)
    assert is_released(reservation, ChangeTimes(increased_at=format_day(increase_day)), cutoffs) is expected


@pytest.mark.parametrize(
    ("configured_hours", "prompt_count", "late_count", "expected"),
    [
        (None, 19, 0, (72, "default")),
        (None, 19, 1, (0, "measured")),
        (None, 47, 3, (72, "default")),
        (24, 50, 0, (24, "setting")),
        (0, 0, 50, (0, "setting")),
    ],
)
def test_booking_delay_is_configured_measured_or_default(
    configured_hours, prompt_count, late_count, expected
):
    assert (
        compute_booking_delay(configured_hours, [True] * prompt_count + [False] * late_count)[:2] == expected
    )


@pytest.mark.parametrize(
    ("quantities", "reserved_quantities", "expected"),
    [
        ({"a": 1, "b": 2}, {"a": 1}, []),
        ({"a": 0, "b": 2}, {"a": 1}, [Transfer("a", "b", 1)]),
        ({"a": 0, "b": 2, "c": 5}, {"a": 3, "b": 1}, [Transfer("a", "b", 1), Transfer("a", "c", 2)]),
        ({"b": 1}, {"deleted": 2}, [Transfer("deleted", "b", 1)]),
    ],
)
def test_uncovered_units_move_to_locations_with_spare_units(quantities, reserved_quantities, expected):
    assert list_transfers(quantities, reserved_quantities) == expected


@pytest.mark.parametrize(
    ("new_quantity", "remote_quantity", "remote_committed", "with_orders", "without_orders"),
    [
        (5, 4, 0, True, True),
        (5, 3, 0, False, True),
        (1, 1, 0, True, True),
        (1, 1, 2, True, False),
        (1, 0, 0, True, False),
        (1, 3, 0, False, False),
    ],
)
def test_unanswered_write_from_three_leaves_a_possible_sale_reserved(
    new_quantity, remote_quantity, remote_committed, with_orders, without_orders
):
    level = InventoryLevel("A", "1", "main", 3)
    remote_level = RemoteInventoryLevel(remote_quantity, remote_committed, True)
    outcomes = [
        is_write_applied(level, remote_level, new_quantity, has_orders=flag) for flag in (True, False)
    ]
    assert outcomes == [with_orders, without_orders]

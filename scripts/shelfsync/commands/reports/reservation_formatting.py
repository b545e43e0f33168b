"""Describes reservations and booking delays for `explain`, `status` and `list sold`, without any I/O."""

from collections.abc import Sequence

from shelfsync.core.plurals import format_count
from shelfsync.resources.stock.reservation_status import ReservationStatus
from shelfsync.resources.stock.reservations import MIN_BOOKING_SAMPLES, BookingDelay


def format_booking_delay(delay: BookingDelay) -> str:
    """Return the delay and its source, such as "booking delay 24 h (set by booking_delay_hours)"."""
    measurement = (
        f"{delay.prompt_count} of {format_count(delay.sample_count, 'last unit[s]')} booked promptly"
    )
    if delay.source == "setting":
        source = "set by booking_delay_hours"
    elif delay.source == "measured":
        source = f"measured: {measurement}"
    elif delay.sample_count < MIN_BOOKING_SAMPLES:
        source = f"default: {delay.sample_count} of the {MIN_BOOKING_SAMPLES} sales needed to measure it"
    else:
        source = f"default: only {measurement}"
    return f"booking delay {delay.hours:g} h ({source})"


def format_reservation_source(status: ReservationStatus, now: str) -> str:
    """Return the order's name, or else the kind of decrease that caused the reservation."""
    if status.order_name:
        return status.order_name
    if status.reservation.order_line_id:
        return "a pruned order"
    # Such a reservation is fulfilled when the wait for its order ends.
    is_awaiting_order = (status.reservation.fulfilled_at or "") > now
    return "a decrease whose order is not listed yet" if is_awaiting_order else "a decrease without an order"


def format_reservation_sources(
    statuses: Sequence[ReservationStatus], now: str, limit: int | None = None
) -> str:
    """Return the first `limit` distinct sources of `statuses`, or else all, separated by commas."""
    sources = list(dict.fromkeys(format_reservation_source(status, now) for status in statuses))
    if limit is not None and len(sources) > limit:
        sources[limit:] = [f"{len(sources) - limit} more"]
    return ", ".join(sources)


def format_release_condition(statuses: Sequence[ReservationStatus], now: str) -> str:
    """Return what must still happen until all of `statuses`, which share a supplier, are released."""
    release_times = [status.release_at for status in statuses if status.release_at]
    conditions = []
    if len(release_times) < len(statuses):
        conditions.append("fulfillment and the booking delay")
    elif max(release_times) > now:
        conditions.append(f"a new file from {max(release_times)[:16]} UTC on")
    if not all(status.has_feed_change for status in statuses):
        conditions.append("a decrease in the feed")
    return f"after {', and '.join(conditions)}" if conditions else "with the next new file"


def format_reservation(status: ReservationStatus, now: str, location_suffix: str = "") -> str:
    """Return one line with the quantity, the cause and the release condition of a reservation."""
    reservation = status.reservation
    line = (
        f"{reservation.quantity}{location_suffix} for {format_reservation_source(status, now)} "
        f"({reservation.created_at[:16]}): released {format_release_condition([status], now)}"
    )
    if status.hold_id:
        line += f", or by `shelfsync approve` (hold {status.hold_id})"
    return line

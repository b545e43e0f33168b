"""When a reservation is released, and what quantity that leaves for sale. The functions are pure."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from typing import Literal, NamedTuple

from msgspec.structs import replace

from shelfsync.config.feeds import Feed
from shelfsync.core.timestamps import add_duration
from shelfsync.model.inventory import FeedReading, Reservation

DEFAULT_BOOKING_DELAY_HOURS = 72
# A decrease that a file within this time reverts is a feed error.
REBOUND_WINDOW = timedelta(days=1)
# A supplier is prompt if enough of its latest sales of a last unit were booked by the next file.
MIN_BOOKING_SAMPLES = 20
MAX_BOOKING_SAMPLES = 50
MIN_PROMPT_PERCENT = 95


class BookingDelay(NamedTuple):
    """How long after a shipment the supplier's feed may still count the unit, and how that is known."""

    hours: float
    source: Literal["setting", "measured", "default"]
    sample_count: int = 0
    prompt_count: int = 0

    @property
    def is_measured_prompt(self) -> bool:
        """Whether the samples show a prompt supplier. A configured delay does not."""
        return (
            self.sample_count >= MIN_BOOKING_SAMPLES
            and self.prompt_count * 100 >= self.sample_count * MIN_PROMPT_PERCENT
        )

    @property
    def hours_after_increase(self) -> float | None:
        """The delay for a reservation that only an increase has followed, or None if that releases nothing.

        A delivery in the same file hides a booking. As a delivery alone looks the same, the supplier must be
        measured to be prompt, and must have had as long to book as a late one.
        """
        return max(self.hours, DEFAULT_BOOKING_DELAY_HOURS) if self.is_measured_prompt else None


class ReleaseCutoffs(NamedTuple):
    """The latest fulfillment times that a supplier's current file can reflect. "" is before all times."""

    # For a reservation that a decrease has followed.
    booked_before: str = ""
    # For one that an increase has followed, if the supplier is measured to be prompt.
    booked_with_increase_before: str = ""
    # For any other, if `restock_after_days` is set.
    restocked_before: str = ""
    # The file's own time. It replaces `booked_before` for one that the supplier has reported as shipped.
    file_first_seen_at: str = ""


class ChangeTimes(NamedTuple):
    """When a supplier's total for a SKU last decreased and last increased. "" is never."""

    decreased_at: str = ""
    increased_at: str = ""


class Transfer(NamedTuple):
    source_id: str
    target_id: str
    quantity: int


def compute_booking_delay(configured_hours: float | None, samples: Sequence[bool]) -> BookingDelay:
    """Return the booking delay. Each of `samples` says whether a sale of a last unit was booked promptly."""
    delay = BookingDelay(DEFAULT_BOOKING_DELAY_HOURS, "default", len(samples), sum(samples))
    if configured_hours is not None:
        return delay._replace(hours=configured_hours, source="setting")
    return delay._replace(hours=0, source="measured") if delay.is_measured_prompt else delay


def compute_release_cutoffs(
    file_first_seen_at: str, delay: BookingDelay, restock_after_days: int | None = None
) -> ReleaseCutoffs:
    """Return a file's cutoffs. A replayed file has old ones, which reactivates later reservations."""

    def compute_cutoff(hours: float | None) -> str:
        return "" if hours is None else add_duration(file_first_seen_at, -timedelta(hours=hours))

    return ReleaseCutoffs(
        compute_cutoff(delay.hours),
        compute_cutoff(delay.hours_after_increase),
        compute_cutoff(None if restock_after_days is None else restock_after_days * 24),
        compute_cutoff(0),
    )


def find_change_times(readings: Sequence[FeedReading]) -> ChangeTimes:
    """Return when the quantity last decreased and increased. A dip that is soon reverted is neither."""
    decreased_at = increased_at = ""
    previous_quantity = readings[0].quantity if readings else 0
    for index, reading in enumerate(islice(readings, 1, None), 1):
        if reading.quantity >= previous_quantity:
            # A quantity of 0 counts no sold unit, so an increase from it hides no booking.
            if reading.quantity > previous_quantity > 0:
                increased_at = reading.loaded_at
            previous_quantity = reading.quantity
            continue
        rebound_quantity = max(_iter_rebound_quantities(readings, index))
        if rebound_quantity < previous_quantity:
            decreased_at, previous_quantity = reading.loaded_at, rebound_quantity
    return ChangeTimes(decreased_at, increased_at)


def _iter_rebound_quantities(readings: Sequence[FeedReading], index: int) -> Iterator[int]:
    """Yield the quantities from `index` on that are within `REBOUND_WINDOW`, or from the next load."""
    dip = readings[index]
    window_end = add_duration(dip.loaded_at, REBOUND_WINDOW)
    for reading in islice(readings, index, None):
        if reading.loaded_at >= window_end and reading.load_id != dip.load_id + 1:
            return
        yield reading.quantity


def is_released(reservation: Reservation, change_times: ChangeTimes, cutoffs: ReleaseCutoffs) -> bool:
    """Return whether the supplier's current file no longer counts the units of `reservation`."""
    if (
        reservation.released_for_file_at is not None
        and reservation.released_for_file_at <= cutoffs.file_first_seen_at
    ):
        return True
    fulfilled_at = reservation.fulfilled_at
    has_notice = reservation.has_shipment_notice
    booked_before = cutoffs.file_first_seen_at if has_notice else cutoffs.booked_before
    if fulfilled_at is None or fulfilled_at > booked_before:
        return False
    if change_times.decreased_at > reservation.created_at or fulfilled_at <= cutoffs.restocked_before:
        return True
    has_increased = change_times.increased_at > reservation.created_at
    return has_increased and fulfilled_at <= cutoffs.booked_with_increase_before


def list_transfers(quantities: Mapping[str, int], reserved_quantities: Mapping[str, int]) -> list[Transfer]:
    """Return how reserved units that their location cannot cover move to locations with spare units.

    Both mappings are by location id. A location that is not in `quantities` covers nothing.
    """
    spare_quantities = {
        location_id: quantity - reserved_quantities.get(location_id, 0)
        for location_id, quantity in quantities.items()
    }
    transfers = []
    for source_id, reserved_quantity in reserved_quantities.items():
        uncovered_quantity = reserved_quantity - quantities.get(source_id, 0)
        for target_id, spare_quantity in spare_quantities.items():
            quantity = min(uncovered_quantity, spare_quantity)
            if quantity > 0:
                transfers.append(Transfer(source_id, target_id, quantity))
                uncovered_quantity -= quantity
                spare_quantities[target_id] -= quantity
    return transfers


def take_units(
    reservations: list[Reservation], candidates: Sequence[Reservation], quantity: int
) -> list[Reservation]:
    """Remove up to `quantity` units of `candidates` from `reservations`, in order, and return them.

    A candidate that is taken in part keeps its id and the remainder.
    """
    taken = []
    for candidate in candidates:
        if quantity <= 0:
            break
        index = reservations.index(candidate)
        if candidate.quantity <= quantity:
            taken.append(reservations.pop(index))
        else:
            reservations[index] = replace(candidate, quantity=candidate.quantity - quantity)
            taken.append(replace(candidate, quantity=quantity, id=None))
        quantity -= candidate.quantity
    return taken


def sum_quantities(reservations: Sequence[Reservation]) -> int:
    return sum(reservation.quantity for reservation in reservations)


def is_replenished(feed: Feed | None) -> bool:
    return feed is not None and feed.stock == "replenished"


def compute_available_quantity(
    feed_quantity: int, reserved_quantity: int, committed_quantity: int, feed: Feed | None
) -> int:
    """Return the value to write to Shopify's `available` quantity.

    The result can be as low as `-committed_quantity`. Shopify adds the units of a cancelled order back to
    `available`, and the negative value keeps those units from going on sale.
    """
    if not feed_quantity:
        return -committed_quantity
    quantity = feed_quantity - reserved_quantity
    if feed is not None:
        quantity = min(quantity - feed.buffer, feed.max_quantity or quantity)
    return max(quantity, -committed_quantity)

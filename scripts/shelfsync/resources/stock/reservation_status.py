"""Reads the state of reservations from the database, for the mark, the holds and the reports."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.config.settings import Config
from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.timestamps import add_duration
from shelfsync.db.sql import Db
from shelfsync.model.changes import PendingChange, SubjectType
from shelfsync.model.inventory import RESERVATION_OVERDUE_DAYS, OrderLine, Reservation, SkuInventory
from shelfsync.offers.matching.article_numbers import find_article_number
from shelfsync.offers.view import open_feed_views
from shelfsync.resources.stock.reservations import (
    MAX_BOOKING_SAMPLES,
    BookingDelay,
    ReleaseCutoffs,
    compute_booking_delay,
    compute_release_cutoffs,
    find_change_times,
)
from shelfsync.resources.stock.reserved_quantities import list_unreleased_reservations
from shelfsync.store import feed_history, order_lines, outages, queue, reservations
from shelfsync.store.reservations import InventoryBatch
from shelfsync.store.resource_types import STOCK

SKU_BATCH_SIZE = 2000
RELEASED_RETENTION_DAYS = 30


class ReservationStatus(NamedTuple):
    """An unreleased reservation, as it counts against the supplier `feed`."""

    reservation: Reservation
    feed: str
    # The earliest first-seen time of a file that can release it, or None while its order is open.
    release_at: str | None
    # Whether the supplier's total has changed since the order in a way that can release it.
    has_feed_change: bool
    is_overdue: bool
    # None for a manual decrease.
    order_name: str | None = None
    hold_id: int | None = None


class SuppliedOrderLine(NamedTuple):
    """An order line with what is needed to order it from its supplier, which is `line.feed`."""

    line: OrderLine
    supplier_sku: str | None
    # In cents, at the time of the order.
    cost: int | None


def get_booking_delay(db: Db, feed_name: str, feed: Feed) -> BookingDelay:
    """Return the feed's configured, measured or default booking delay."""
    samples = order_lines.list_booking_samples(db, feed_name, MAX_BOOKING_SAMPLES)
    return compute_booking_delay(feed.booking_delay_hours, samples)


class ReleaseSchedule:
    """The booking delay and the release cutoffs of each configured stock feed."""

    def __init__(self, db: Db, config: Config) -> None:
        self._delays_by_feed: dict[str, BookingDelay] = {}
        self.cutoffs_by_feed: dict[str, ReleaseCutoffs] = {}
        self._overdue_before = clock.get_cutoff(days=RESERVATION_OVERDUE_DAYS)
        self._now = clock.get_now()
        for feed_name, feed in config.get_feeds_with_field("quantity").items():
            delay = self._delays_by_feed[feed_name] = get_booking_delay(db, feed_name, feed)
            self.cutoffs_by_feed[feed_name] = ReleaseCutoffs()
            if first_seen_at := feed_history.get_first_seen_time(db, feed_name):
                # A feed of changes does not repeat a row, so a later file does not confirm its quantity.
                restock_after_days = None if feed.changes_only else config.nightly.restock_after_days
                self.cutoffs_by_feed[feed_name] = compute_release_cutoffs(
                    first_seen_at, delay, restock_after_days
                )

    def iter_statuses(self, inventory: SkuInventory) -> Iterator[ReservationStatus]:
        """Yield the status of each unreleased reservation, for each supplier that it counts against."""
        sources = {reservation.source for reservation in inventory.reservations}
        if any(not number for _, number in sources):
            sources.update(inventory.readings)
        for source in sorted(source for source in sources if source[0] in self.cutoffs_by_feed):
            feed_name, number = source
            readings = inventory.readings.get(source, [])
            change_times, delay = find_change_times(readings), self._delays_by_feed[feed_name]
            # Releasing a reservation of a supplier without stock would change nothing.
            has_stock = bool(readings and readings[-1].quantity)
            for reservation in list_unreleased_reservations(
                inventory, source, self.cutoffs_by_feed[feed_name]
            ):
                if reservation.item and not number:
                    continue
                delay_hours = 0 if reservation.has_shipment_notice else delay.hours
                has_feed_change = change_times.decreased_at > reservation.created_at
                has_increased = change_times.increased_at > reservation.created_at
                if has_increased and delay.hours_after_increase and not has_feed_change:
                    delay_hours, has_feed_change = delay.hours_after_increase, True
                release_at, is_overdue = None, False
                if reservation.fulfilled_at is not None:
                    release_at = add_duration(reservation.fulfilled_at, timedelta(hours=delay_hours))
                    waiting_since = max(reservation.fulfilled_at, reservation.reviewed_at or "")
                    is_overdue = has_stock and waiting_since < self._overdue_before and release_at < self._now
                yield ReservationStatus(reservation, feed_name, release_at, has_feed_change, is_overdue)


def iter_reserved_inventories(db: Db, skus: Collection[str] | None = None) -> Iterator[SkuInventory]:
    """Yield the inventory of each SKU that has reservations, among `skus` or else all."""
    for batch_skus in iter_batches(
        reservations.list_reserved_skus(db) if skus is None else skus, SKU_BATCH_SIZE
    ):
        batch = InventoryBatch(db, batch_skus)
        yield from map(batch.get_inventory, batch.reserved_skus)


def list_reservation_statuses(
    db: Db, config: Config, skus: Collection[str] | None = None
) -> list[ReservationStatus]:
    """Return the unreleased reservations of `skus`, or else of all SKUs, oldest first."""
    schedule = ReleaseSchedule(db, config)
    statuses = [
        status
        for inventory in iter_reserved_inventories(db, skus)
        for status in schedule.iter_statuses(inventory)
    ]
    lines_by_id = order_lines.get_lines_by_id(
        db, [status.reservation.order_line_id or "" for status in statuses]
    )
    hold_ids_by_reservation_id: dict[int | None, int | None] = {
        reservation_id: change.hold_id
        for change in queue.list_changes(db, STOCK, {status.reservation.sku for status in statuses})
        if change.subject_type == SubjectType.RESERVATION
        for reservation_id in parse_reservation_ids([change])
    }
    for index, status in enumerate(statuses):
        line = lines_by_id.get(status.reservation.order_line_id or "")
        hold_id = hold_ids_by_reservation_id.get(status.reservation.id)
        statuses[index] = status._replace(order_name=line.order_name if line else None, hold_id=hold_id)
    return sorted(statuses, key=lambda status: status.reservation.created_at)


def parse_reservation_ids(changes: Iterable[PendingChange[Any]]) -> list[int]:
    """Return the ids in the approval keys of held `changes`, which list each reservation as ID:QUANTITY."""
    items = (item.partition(":")[0] for change in changes for item in (change.approval_key or "").split())
    return [int(item) for item in items if item.isdecimal()]


def list_supplied_order_lines(db: Db, config: Config, order_name: str) -> list[SuppliedOrderLine]:
    """Return the polled lines of the order `order_name`, such as "#1042"."""
    views = open_feed_views(db, config)
    return [
        SuppliedOrderLine(
            line,
            find_article_number(db, config, views, line),
            order_lines.get_cost_at(db, line.sku, line.created_at),
        )
        for line in order_lines.list_lines_of_order(db, order_name)
    ]


def delete_expired_reservations(db: Db, config: Config) -> int:
    """Delete the reservations that are past their retention and count against no supplier, and count them."""
    schedule = ReleaseSchedule(db, config)
    cutoff = outages.get_skew_safe_cutoff(db, days=RELEASED_RETENTION_DAYS)
    if checkpoint := order_lines.get_poll_state(db).checkpoint:
        # That time is by Shopify's clock, so a system clock that is ahead deletes nothing early.
        cutoff = min(cutoff, clock.subtract_days(checkpoint, days=RELEASED_RETENTION_DAYS))
    expired_ids = []
    for inventory in iter_reserved_inventories(db):
        unreleased_ids = {status.reservation.id for status in schedule.iter_statuses(inventory)}
        for reservation in inventory.reservations:
            is_old = (reservation.fulfilled_at or reservation.created_at) < cutoff
            if reservation.id and is_old and reservation.id not in unreleased_ids:
                expired_ids.append(reservation.id)
    return reservations.delete_reservations(db, expired_ids)

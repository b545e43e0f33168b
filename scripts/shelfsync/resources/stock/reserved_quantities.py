"""Updates a SKU's reservations from its offers, and sets each offer's reserved quantity. It does no I/O."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from shelfsync.core.timestamps import add_duration
from shelfsync.model.inventory import (
    UNKNOWN_FEED,
    FeedReading,
    Reservation,
    SkuInventory,
    StockSource,
)
from shelfsync.resources.stock.level_changes import (
    ORDER_LAG,
    clear_unexplained_increase,
    count_open_units,
    list_provisional_reservations,
)
from shelfsync.resources.stock.offer import Offer, ReservationContext
from shelfsync.resources.stock.quantity_history import record_readings
from shelfsync.resources.stock.reservations import (
    REBOUND_WINDOW,
    ReleaseCutoffs,
    Transfer,
    find_change_times,
    is_released,
    is_replenished,
    list_transfers,
    sum_quantities,
    take_units,
)
from shelfsync.resources.stock.uncertain_levels import propagate_uncertainty, resolve_uncertain_level

# After this long, an open order that no level has committed units for is assumed to be deleted.
UNCOMMITTED_ORDER_TIMEOUT = timedelta(days=1)


def has_reservation_state(inventory: SkuInventory) -> bool:
    """Return whether `update_reserved_quantities` can have any effect. For most SKUs it cannot."""
    if inventory.reservations:
        return True
    for level in inventory.levels.values():
        if level.committed or level.uncertain_since or level.unexplained_since:
            return True
    return False


def list_unreleased_reservations(
    inventory: SkuInventory, source: StockSource, cutoffs: ReleaseCutoffs, loaded_before: str | None = None
) -> list[Reservation]:
    """Return the reservations against `source`, using only the readings before `loaded_before`."""
    readings = inventory.readings.get(source, [])
    if loaded_before:
        readings = [reading for reading in readings if reading.loaded_at < loaded_before]
    change_times = find_change_times(readings)
    return [
        reservation
        for reservation in inventory.reservations
        if reservation.counts_against(source) and not is_released(reservation, change_times, cutoffs)
    ]


def _list_offer_reservations(inventory: SkuInventory, offer: Offer) -> list[Reservation]:
    """Return the unreleased reservations against the offer's item, also under its former numbers."""
    feed_name, cutoffs = offer.supplier.name, offer.supplier.release_cutoffs
    reservations = list_unreleased_reservations(inventory, offer.source, cutoffs)
    for number in offer.former_numbers:
        candidates = list_unreleased_reservations(inventory, (feed_name, number), cutoffs)
        reservations += [reservation for reservation in candidates if reservation.item == number]
    return reservations


def update_reserved_quantities(
    inventory: SkuInventory, offers: Sequence[Offer], context: ReservationContext
) -> None:
    """Set `reserved_quantity` on each of `offers`, and update `inventory`, which has a level for each."""
    offers_by_source: dict[StockSource, list[Offer]] = {}
    for offer in offers:
        offers_by_source.setdefault(offer.source, []).append(offer)
    if offers:
        _resolve_reservations(inventory, offers, context)
    _transfer_to_new_feeds(inventory, offers, context)
    record_readings(inventory, offers_by_source, context)
    for supplier_offers in offers_by_source.values():
        _subtract_reservations(inventory, supplier_offers, context.now)
    old_reservations = list(inventory.reservations)
    offers_by_location = {
        location_id: [offer for offer in offers if offer.location_id == location_id]
        for location_id in inventory.levels
    }
    for location_id, location_offers in offers_by_location.items():
        _settle_increase(inventory, location_id, location_offers, context.now)
    if inventory.reservations != old_reservations:
        for supplier_offers in offers_by_source.values():
            _subtract_reservations(inventory, supplier_offers, context.now)
    propagate_uncertainty(inventory, offers_by_location)
    for location_id, location_offers in offers_by_location.items():
        resolve_uncertain_level(inventory, location_id, location_offers, context)
    if not old_reservations:
        record_readings(inventory, offers_by_source, context)


def _resolve_reservations(
    inventory: SkuInventory, offers: Sequence[Offer], context: ReservationContext
) -> None:
    """Name unambiguous suppliers, close deleted orders, and drop what reserves no supplier's units."""
    has_committed_units = any(level.committed for level in inventory.levels.values())
    deleted_before = add_duration(context.now, -UNCOMMITTED_ORDER_TIMEOUT)
    resolved_reservations = []
    for reservation in inventory.reservations:
        location_id = reservation.location_id
        if reservation.feed == UNKNOWN_FEED:
            if (
                location_id
                and location_id not in inventory.levels
                and location_id not in context.feed_location_ids
            ):
                # The order took the shop's own stock.
                continue
            local_offers = [offer for offer in offers if offer.location_id == location_id]
            sources = {offer.source for offer in local_offers or offers}
            if len(sources) == 1 and not context.has_missing_supplier:
                feed_name, number = sources.pop()
                reservation = replace(reservation, feed=feed_name, item=number)
        elif not reservation.item and any(
            offer.source == (reservation.feed, inventory.sku) for offer in offers
        ):
            # It predates matching, when the SKU was the article number.
            reservation = replace(reservation, item=inventory.sku)
        supplier = context.suppliers.get(reservation.feed)
        if supplier and is_replenished(supplier.feed):
            continue
        if (
            reservation.fulfilled_at is None
            and not has_committed_units
            and reservation.created_at < deleted_before
        ):
            reservation = replace(reservation, fulfilled_at=context.now)
        resolved_reservations.append(reservation)
    inventory.reservations[:] = resolved_reservations


def _transfer_to_new_feeds(
    inventory: SkuInventory, offers: Sequence[Offer], context: ReservationContext
) -> None:
    """Move uncovered reservations to a feed that has just taken up the SKU, as it may list the same units.

    The old feed's decreases of the last day or its last two files are that move, and release nothing. Nor do
    the new feed's from before the move. A sale that the old feed had no unit for, as after a return, moves to
    any feed with stock. Under `[offers]`, both feeds must be of one supplier.
    """
    for offer in offers:
        level, feed_name = inventory.levels[offer.location_id], offer.supplier.name
        # The level's feed quantity is outdated after a restore, and until its zero has been written.
        readings = inventory.readings.get(offer.source)
        was_sold_out = not level.feed_quantity or (readings and not readings[-1].quantity)
        # A replayed file may predate a move.
        may_have_moved = was_sold_out or level.uncertain_since or offer.supplier.is_replayed_file
        is_taken_up = level.feed != feed_name or may_have_moved
        if not offer.quantity or is_replenished(offer.supplier.feed):
            continue
        _, listed_at = context.row_loads.get((feed_name, inventory.sku), (0, context.now))
        counted_since = add_duration(listed_at, -timedelta(milliseconds=1))
        for old_name in sorted({item.feed for item in inventory.reservations} - {feed_name, UNKNOWN_FEED}):
            if context.has_competing_suppliers and context.get_supplier_name(old_name) != offer.item.supplier:
                continue
            old_source = old_name, offer.item.number
            old_quantities = [other.quantity for other in offers if other.source == old_source]
            if None in old_quantities:
                continue
            # A removed feed has no cutoffs of its own.
            old_supplier = context.suppliers.get(old_name, offer.supplier)
            moved_since = min(
                add_duration(context.now, -REBOUND_WINDOW), old_supplier.previous_load_at or context.now
            )
            candidates = list_unreleased_reservations(
                inventory, old_source, old_supplier.release_cutoffs, loaded_before=moved_since
            )
            if not is_taken_up:
                _, changed_at = context.row_loads.get((old_name, inventory.sku), (0, context.now))
                candidates = [item for item in candidates if item.created_at > changed_at]
            uncovered_quantity = sum_quantities(candidates) - sum(filter(None, old_quantities))
            moved_reservations = take_units(inventory.reservations, candidates, uncovered_quantity)
            inventory.reservations += [
                replace(
                    item,
                    feed=feed_name,
                    location_id=offer.location_id,
                    created_at=max(item.created_at, counted_since),
                )
                for item in moved_reservations
            ]
            if moved_reservations and old_name in context.suppliers and not any(old_quantities):
                # The zero is recorded even if it is unconfirmed, so that a move back is recognized.
                reading = FeedReading(0, context.suppliers[old_name].load_id, context.now)
                inventory.readings.setdefault(old_source, []).append(reading)


def _subtract_reservations(inventory: SkuInventory, offers: Sequence[Offer], now: str) -> None:
    """Set `reserved_quantity` on the `offers` of one supplier, and store any transfers between them."""
    supplier = offers[0].supplier
    if is_replenished(supplier.feed):
        open_quantities = _count_unreserved_open_units(inventory, offers, [])
        for offer in offers:
            offer.reserved_quantity = open_quantities[offer.location_id] if offer.is_numeric else 0
        return
    reservations = _list_offer_reservations(inventory, offers[0])
    # These account for the committed units of another supplier's orders that are not listed yet.
    foreign_reservations = [
        item for item in list_provisional_reservations(inventory, now) if item not in reservations
    ]
    reserved_quantities = _count_unreserved_open_units(inventory, offers, reservations + foreign_reservations)
    for reservation in reservations:
        reserved_quantities[reservation.location_id] += reservation.quantity
    # A location without a usable quantity keeps its reservations.
    quantities = {
        offer.location_id: reserved_quantities[offer.location_id]
        if offer.quantity is None
        else offer.quantity
        for offer in offers
    }
    for transfer in list_transfers(quantities, reserved_quantities):
        reserved_quantities[transfer.source_id] -= transfer.quantity
        reserved_quantities[transfer.target_id] += transfer.quantity
        _store_transfer(inventory, offers[0], transfer)
    for offer in offers:
        offer.reserved_quantity = reserved_quantities[offer.location_id]


def _count_unreserved_open_units(
    inventory: SkuInventory, offers: Sequence[Offer], unreleased_reservations: Sequence[Reservation]
) -> Counter[str]:
    """Return, by location id of `offers`, the committed units that no reservation accounts for."""
    accounted_quantities = count_open_units(inventory)
    for reservation in unreleased_reservations:
        if reservation.order_line_id is None:
            accounted_quantities[reservation.location_id] += reservation.quantity
    # The totals are compared too, as a transferred reservation has left the location of its order.
    remaining_quantity = (
        sum(level.committed for level in inventory.levels.values()) - accounted_quantities.total()
    )
    quantities = Counter[str]()
    for offer in offers:
        local_quantity = (
            inventory.levels[offer.location_id].committed - accounted_quantities[offer.location_id]
        )
        quantities[offer.location_id] = max(min(local_quantity, remaining_quantity), 0)
        remaining_quantity -= quantities[offer.location_id]
    return quantities


def _store_transfer(inventory: SkuInventory, offer: Offer, transfer: Transfer) -> None:
    """Move the supplier's reservations, or a later restock at their old location would misplace them."""
    candidates = [
        reservation
        for reservation in _list_offer_reservations(inventory, offer)
        if reservation.feed == offer.supplier.name and reservation.location_id == transfer.source_id
    ]
    moved_reservations = take_units(inventory.reservations, candidates, transfer.quantity)
    inventory.reservations += [replace(item, location_id=transfer.target_id) for item in moved_reservations]


def _settle_increase(inventory: SkuInventory, location_id: str, offers: Sequence[Offer], now: str) -> None:
    """End an increase that no order has explained within `ORDER_LAG`.

    If it was observed, release as many fulfilled reservations as the merchant's quantity requires.
    """
    level = inventory.levels[location_id]
    if level.unexplained_since is None:
        return
    offer = next((offer for offer in offers if offer.source == level.source), None)
    if add_duration(level.unexplained_since, ORDER_LAG) > now and not (
        offer and is_replenished(offer.supplier.feed)
    ):
        return
    inventory.levels[location_id] = clear_unexplained_increase(level)
    if offer is None or offer.quantity is None or level.raised_to_quantity is None:
        return
    candidates = [
        reservation
        for reservation in _list_offer_reservations(inventory, offer)
        if reservation.location_id == location_id
        and reservation.fulfilled_at is not None
        and reservation.created_at < level.unexplained_since
    ]
    missing_quantity = level.raised_to_quantity - offer.get_uncapped_quantity(offer.quantity)
    released = take_units(
        inventory.reservations, candidates, min(level.unexplained_increase, missing_quantity)
    )
    file_seen_at = offer.supplier.release_cutoffs.file_first_seen_at
    inventory.reservations += [replace(item, released_for_file_at=file_seen_at) for item in released]

"""Reserves what a level may have lost while it was unobserved, as after a restore. It does no I/O."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from shelfsync.core.timestamps import add_duration
from shelfsync.model.inventory import (
    InventoryLevel,
    Reservation,
    SkuInventory,
)
from shelfsync.resources.stock.level_changes import clear_uncertainty
from shelfsync.resources.stock.offer import Offer, ReservationContext, Supplier
from shelfsync.resources.stock.reservations import REBOUND_WINDOW, compute_available_quantity, is_replenished

# The longest time from the export that makes a level uncertain to the mark that records the loaded file.
_RECOVERY_DURATION = timedelta(hours=1)


def propagate_uncertainty(inventory: SkuInventory, offers_by_location: Mapping[str, Sequence[Offer]]) -> None:
    """Make a level uncertain that takes over the stock of an uncertain one, with that one's units."""
    levels = inventory.levels
    stocked_ids = {
        key for key, offers in offers_by_location.items() if any(offer.quantity for offer in offers)
    }
    for source in [level for level in levels.values() if level.location_id not in stocked_ids]:
        if not (source.uncertain_since and source.feed_quantity):
            continue
        for target in [levels[location_id] for location_id in stocked_ids]:
            if not (target.uncertain_since or target.feed_quantity):
                levels[target.location_id] = replace(
                    target,
                    uncertain_since=source.uncertain_since,
                    withdrawn_quantity=max(source.available + source.withdrawn_quantity, 0),
                )


def resolve_uncertain_level(
    inventory: SkuInventory, location_id: str, offers: Sequence[Offer], context: ReservationContext
) -> None:
    """Reserve the level's shortfall against each of its `offers`, while it is uncertain.

    It stays so until each supplier has a freshly fetched, positive quantity. A zero or a missing row may be a
    feed error until it is a day old, and the next file has confirmed it.
    """
    level, now = inventory.levels[location_id], context.now
    if level.uncertain_since is None or not offers:
        return
    certain_level = clear_uncertainty(level)
    has_several_items = len(offers) > 1 or context.has_missing_supplier
    may_await_zero = level.feed_quantity == 0 or context.has_competing_suppliers
    if may_await_zero and add_duration(level.uncertain_since, REBOUND_WINDOW) < now:
        inventory.levels[location_id] = certain_level
        offers = [offer for offer in offers if _is_first_file_since(offer.supplier, level.uncertain_since)]
    shop_quantity = level.available + level.withdrawn_quantity
    if has_several_items:
        # A restocked unit may be another item's, so it does not show that an item's own unit is unsold.
        shop_quantity -= level.restocked_quantity
    shortfall = [
        reservation
        for offer in offers
        for reservation in _reserve_shortfall(level, offer, shop_quantity, now)
    ]
    if all(offer.supplier.is_fresh for offer in offers):
        inventory.reservations += shortfall
        if all(offer.quantity for offer in offers) and not context.has_missing_supplier:
            inventory.levels[location_id] = certain_level


def _is_first_file_since(supplier: Supplier, start_time: str) -> bool:
    """Return whether the supplier's file is the first after the one that it had at `start_time`."""
    recorded_by = add_duration(start_time, _RECOVERY_DURATION)
    first_seen_at = supplier.release_cutoffs.file_first_seen_at
    return (supplier.previous_load_at or "") <= recorded_by < first_seen_at


def _reserve_shortfall(
    level: InventoryLevel, offer: Offer, shop_quantity: int, now: str
) -> list[Reservation]:
    """Return reservations for what `shop_quantity` is below what the feed gives, now or at the last write.

    Those that the feed still counts are added to `offer`. The others are dated so that the current file
    releases them, and only a replay of an older one activates them.
    """
    supplier, feed = offer.supplier, offer.supplier.feed
    if not offer.quantity or is_replenished(feed):
        return []
    feed_quantity = max(offer.quantity, (level.feed_quantity or 0) if level.source == offer.source else 0)
    shop_quantity = 0 if offer.was_passed_over else max(shop_quantity, 0)
    if shop_quantity >= compute_available_quantity(feed_quantity, offer.reserved_quantity, 0, feed):
        return []
    # Any of the units above `max_quantity` may have been sold too.
    shortfall = offer.get_uncapped_quantity(feed_quantity) - shop_quantity
    booked_quantity = min(shortfall, feed_quantity - offer.quantity)
    offer.reserved_quantity += shortfall - booked_quantity
    booked_at = supplier.release_cutoffs.booked_before
    parts = (
        (shortfall - booked_quantity, now, now),
        (booked_quantity, min(level.feed_quantity_since or booked_at, booked_at), booked_at),
    )
    return [
        Reservation(
            level.sku,
            supplier.name,
            level.location_id,
            quantity,
            created_at,
            fulfilled_at,
            item=offer.item.number,
        )
        for quantity, created_at, fulfilled_at in parts
        if quantity
    ]

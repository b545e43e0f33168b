"""Records each supplier's total for a SKU that has reservations. It does no I/O."""

from collections.abc import Mapping, Sequence
from itertools import chain

from shelfsync.model.inventory import (
    FeedReading,
    SkuInventory,
    StockSource,
)
from shelfsync.resources.stock.offer import Offer, ReservationContext
from shelfsync.resources.stock.reservations import (
    sum_quantities,
)


def record_readings(
    inventory: SkuInventory,
    offers_by_source: Mapping[StockSource, Sequence[Offer]],
    context: ReservationContext,
) -> None:
    """Add each supplier's total to the history, if it has changed and all of its quantities are usable."""
    if not inventory.reservations:
        return
    # A former article number continues with the total of its successor.
    successor_offers: dict[StockSource, list[Offer]] = {}
    for offer in chain(*offers_by_source.values()):
        for number in offer.former_numbers:
            successor_offers.setdefault((offer.supplier.name, number), []).append(offer)
    for source in {*offers_by_source, *(reservation.source for reservation in inventory.reservations)}:
        feed_name, number = source
        supplier = context.suppliers.get(feed_name)
        if supplier is None:
            continue
        if source not in inventory.readings:
            # The history from before matching was set up continues under the article number.
            unnumbered_readings = (
                inventory.readings.get((feed_name, ""), []) if number == inventory.sku else []
            )
            first_reading = FeedReading(_infer_earlier_quantity(inventory, source))
            inventory.readings[source] = list(unnumbered_readings) or [first_reading]
        offers = successor_offers.get(source) or offers_by_source.get(source, ())
        readings = inventory.readings[source]
        if supplier.is_off_sale or any(offer.quantity is None or offer.is_unconfirmed for offer in offers):
            continue
        quantity = sum(offer.quantity or 0 for offer in offers)
        if quantity != readings[-1].quantity:
            load_id, loaded_at = context.row_loads.get(
                (feed_name, inventory.sku), (supplier.load_id, context.now)
            )
            readings.append(FeedReading(quantity, load_id, max(loaded_at, readings[-1].loaded_at)))


def _infer_earlier_quantity(inventory: SkuInventory, source: StockSource) -> int:
    """Return the least total that the supplier must have had before the SKU's first reservation."""
    levels = [level for level in inventory.levels.values() if level.source == source]
    unsold_quantity = sum(max(level.available - level.unexplained_increase, 0) for level in levels)
    reserved_quantity = sum_quantities([item for item in inventory.reservations if item.source == source])
    return max(sum(level.feed_quantity or 0 for level in levels), unsold_quantity + reserved_quantity)

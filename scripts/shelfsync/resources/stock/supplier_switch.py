"""Selects one of a SKU's supplier items, and switches the SKU's inventory levels to that item.

The new item's price is written first. Then the old item's units go off sale, with a write that shows
whether one of them has sold, and only then does the level change its source.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.listing import Listing
from shelfsync.resources.stock.blockers import ShopComparator
from shelfsync.resources.stock.mark_batch import StockMarkBatch
from shelfsync.resources.stock.offer import Offer, ShopComparison, Supplier
from shelfsync.resources.stock.reservations import compute_available_quantity
from shelfsync.resources.stock.supplier_offers import get_item


def assign_default_items(listing: Listing, levels: dict[str, InventoryLevel]) -> None:
    """Give a level from before matching was set up the item whose article number is the SKU."""
    for location_id, level in levels.items():
        if not level.item and get_item(listing, level.feed, listing.sku) in listing.get_rows_by_item():
            levels[location_id] = replace(level, item=listing.sku)


def adopt_lost_switch(
    listing: Listing,
    offers: Sequence[Offer],
    levels: dict[str, InventoryLevel],
    priced_items: Collection[SupplierItem],
) -> None:
    """Give each level to one of `priced_items`, as the shop sells at their price since a lost switch."""
    for offer in offers:
        level = levels[offer.location_id]
        if offer.item in priced_items and get_item(listing, *level.source) not in priced_items:
            levels[offer.location_id] = _assign_source(level, offer)


def has_several_items(listing: Listing, offers: Sequence[Offer], levels: Collection[InventoryLevel]) -> bool:
    """Return whether the offers, the levels and the stored selection name more than one item."""
    items = {offer.item for offer in offers} | {get_item(listing, *level.source) for level in levels}
    if selected_item := listing.batch.selected_items.get(listing.sku):
        items.add(selected_item)
    return len(items) > 1


def count_units_by_item(offers: Sequence[Offer]) -> Counter[SupplierItem]:
    """Return what each item would have for sale. One without any unit is omitted."""
    quantities = Counter[SupplierItem]()
    for offer in offers:
        quantity = compute_available_quantity(
            offer.quantity or 0, offer.reserved_quantity, 0, offer.supplier.feed
        )
        if quantity:
            quantities[offer.item] += quantity
    return quantities


def select_item(
    listing: Listing,
    quantities_by_item: Mapping[SupplierItem, int],
    levels: Collection[InventoryLevel],
    batch: StockMarkBatch,
    comparator: ShopComparator,
    comparison: ShopComparison,
) -> SupplierItem | None:
    """Return the item to sell, or None if none has stock. The listing then has its price.

    While the levels' changes are unexplained, they keep their item, so its price must stay too.
    """
    selector, sku, selections = listing.batch.supplier_selector, listing.sku, listing.batch.selected_items
    if not (selector and quantities_by_item):
        return None
    max_available_level = max(levels, key=lambda level: level.available)
    current_item = selections.get(sku) or get_item(listing, *max_available_level.source)
    selected_item = selector.select_item(
        listing.get_rows_by_item(),
        quantities_by_item,
        current_item,
        lambda item: comparator.has_usable_price(listing, item, batch),
    )
    is_on_level = any(get_item(listing, *level.source) == selections.get(sku) for level in levels)
    if comparison.settlement_time and selected_item != current_item and is_on_level:
        comparison.is_switch_deferred = True
        return current_item
    if selected_item != selections.get(sku):
        if sku not in selections:
            batch.supplier_selections.append((sku, current_item, True))
        batch.supplier_selections.append((sku, selected_item, False))
        selections[sku] = selected_item
    return selected_item


def switch_levels(
    listing: Listing,
    offers: Sequence[Offer],
    levels: dict[str, InventoryLevel],
    selected_item: SupplierItem | None,
    in_stock_items: Collection[SupplierItem],
    *,
    has_current_price: bool,
    is_settled: bool,
) -> list[Offer]:
    """Give each empty one of `levels` to the selected item, and return at most one offer per location.

    Until the shop `has_current_price`, the old item's units stay on sale. Until the levels' changes are
    explained (`is_settled`), a level keeps its item, as a late order must count against that one.
    """
    offers_by_key = {(offer.location_id, offer.item): offer for offer in offers}
    level_offers = []
    for location_id, level in levels.items():
        new_offer = selected_item and offers_by_key.get((location_id, selected_item))
        if new_offer and has_current_price and get_item(listing, *level.source) != selected_item:
            level = levels[location_id] = _switch_level(level, new_offer, is_settled)
        elif selected_item is None and level.available <= 0 and is_settled:
            level = levels[location_id] = _follow_renumbering(level, offers)
        item = get_item(listing, *level.source)
        offer = offers_by_key.get((location_id, item))
        is_waiting = not (has_current_price and is_settled)
        if selected_item not in (None, item) and (offer or level.available > 0 or is_waiting):
            offer = replace(
                offer or Offer(Supplier(level.feed), location_id, None, item=item),
                is_being_replaced=has_current_price or item not in in_stock_items,
                awaits_price=not has_current_price,
            )
        if offer:
            level_offers.append(offer)
    return level_offers


def withdraw_reselected_item(
    offers: Sequence[Offer], levels: Mapping[str, InventoryLevel], selected_item: SupplierItem | None
) -> None:
    """Take units off sale whose item is selected again after the shop's price has become another item's."""
    for offer in offers:
        if offer.item == selected_item and levels[offer.location_id].available > 0:
            offer.is_being_replaced = True


def _follow_renumbering(level: InventoryLevel, offers: Sequence[Offer]) -> InventoryLevel:
    """Return a sold-out `level` under its item's new number, so that its row does not count as vanished."""
    for offer in offers:
        if offer.location_id == level.location_id and offer.quantity and offer.may_have_units_of(level):
            return replace(level, item=offer.item.number)
    return level


def _switch_level(level: InventoryLevel, offer: Offer, is_settled: bool) -> InventoryLevel:
    """Return `level` with the source of `offer`, unless it still has units of another item on sale."""
    if offer.may_have_units_of(level):
        return replace(level, item=offer.item.number)
    if level.available > 0 or not is_settled:
        return level
    return _assign_source(level, offer)


def _assign_source(level: InventoryLevel, offer: Offer) -> InventoryLevel:
    # The new item was not sold out, so its units must not count as returning ones.
    feed_name, number = offer.source
    return replace(level, feed=feed_name, item=number, feed_quantity=offer.quantity, feed_quantity_since=None)

"""Derives each supplier's offers for a SKU from its rows, or from the absence of a row."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import ParseError
from shelfsync.feeds.row import FeedRow
from shelfsync.model.changes import Reason
from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.feed_quantities import get_quantities_by_location, group_rows_by_location
from shelfsync.offers.listing import Listing, build_feed_conflict_error
from shelfsync.offers.supplier_selection import RowsByFeed
from shelfsync.resources.stock.offer import (
    ANOMALY_FEED_REMOVED,
    ANOMALY_NOT_IN_FEED,
    ANOMALY_ROWS_MISSING,
    ONLY_ITEM,
    Offer,
    SaleBlocker,
    Supplier,
)


class OfferBuilder:
    """Builds offers from the loaded stock feeds."""

    def __init__(
        self,
        suppliers: Iterable[Supplier],
        location_ids_by_feed: Mapping[str, list[str]],
        location_ids_by_name: Mapping[str, str],
        own_location_ids: Collection[str],
        off_sale_feed_names: Collection[str],
    ) -> None:
        """Create the builder. `location_ids_by_feed` has every configured stock feed, loaded or not."""
        self.suppliers = {supplier.name: supplier for supplier in suppliers}
        self._location_ids_by_feed = location_ids_by_feed
        self._location_ids_by_name = location_ids_by_name
        self._own_location_ids = own_location_ids
        self._off_sale_feed_names = off_sale_feed_names
        # While a stock feed is not loaded, it is unknown which SKUs no feed has.
        self.are_all_feeds_loaded = self.suppliers.keys() == location_ids_by_feed.keys()
        self.whole_shop_supplier = None
        if self.are_all_feeds_loaded:
            candidates = (item for item in self.suppliers.values() if item.feed and item.feed.whole_shop)
            self.whole_shop_supplier = next(candidates, None)

    def list_offers(self, listing: Listing, levels: Collection[InventoryLevel]) -> list[Offer]:
        """Return an offer for each covered location or, under `[offers]`, for each item there."""
        offers: dict[tuple[str, SupplierItem], Offer] = {}
        rows_by_feed = listing.get_all_rows_by_feed("quantity")
        for offer in self._list_row_offers(listing, rows_by_feed, levels):
            first_offer = offers.setdefault((offer.location_id, offer.item), offer)
            # Several feeds may agree on 0. Any other quantity needs a single source.
            if first_offer is not offer and (first_offer.quantity, offer.quantity) != (0, 0):
                error = build_feed_conflict_error(
                    "quantity", [first_offer.supplier.name, offer.supplier.name]
                )
                first_offer.quantity = None
                first_offer.blocker = SaleBlocker(Reason.PARSE_ERROR, str(error))
        for level in levels:
            if (level.location_id, get_item(listing, level.feed, level.item)) in offers:
                continue
            if zero_offer := self._build_zero_offer(listing, level):
                zero_offer.item = get_item(listing, zero_offer.supplier.name, level.item)
                # The supplier of a level without a feed may already have an offer.
                offers.setdefault((level.location_id, zero_offer.item), zero_offer)
        if not rows_by_feed:
            for feed_name, supplier in self.suppliers.items():
                if listing.is_removed_from_feed(feed_name):
                    number = next((level.item for level in levels if level.feed == feed_name), "")
                    item = get_item(listing, feed_name, number)
                    for location_id in self._location_ids_by_feed[feed_name]:
                        offer = Offer(supplier, location_id, 0, ANOMALY_ROWS_MISSING, item=item)
                        offers.setdefault((location_id, item), offer)
            if self.whole_shop_supplier and not offers:
                supplier = self.whole_shop_supplier
                location_ids = self._location_ids_by_feed[supplier.name]
                return [
                    Offer(
                        supplier,
                        location_id,
                        None,
                        ANOMALY_NOT_IN_FEED,
                        item=get_item(listing, supplier.name),
                    )
                    for location_id in location_ids
                ]
        if self._off_sale_feed_names:
            return [
                Offer(offer.supplier, offer.location_id, None, item=offer.item)
                if offer.supplier.is_off_sale
                else offer
                for offer in offers.values()
            ]
        return list(offers.values())

    def _list_row_offers(
        self, listing: Listing, rows_by_feed: RowsByFeed, levels: Collection[InventoryLevel]
    ) -> list[Offer]:
        """Return the offers in the stock feeds' rows, which several feeds may make for one location."""
        offers = []
        for feed_name, feed_rows in rows_by_feed.items():
            supplier = self.suppliers[feed_name]
            for item, rows in _group_rows_by_item(listing, feed_name, feed_rows):
                former_numbers = rows[0].list_former_items() if item.number else ()
                quantities = self._read_quantities(listing, supplier, item, rows, levels)
                for location_id, quantity in quantities.items():
                    offer = Offer(supplier, location_id, None, item=item, former_numbers=former_numbers)
                    if isinstance(quantity, int):
                        offer.quantity = quantity
                    else:
                        offer.blocker = SaleBlocker(Reason.PARSE_ERROR, quantity.message)
                    offers.append(offer)
        return offers

    def iter_warnings(self, listing: Listing) -> Iterator[str]:
        """Yield a message for each row of `listing` that is ignored, in whole or in part."""
        for feed_name, feed_rows in listing.get_all_rows_by_feed("quantity").items():
            try:
                listing.validate_supplier_identity(feed_name)
            except ParseError as error:
                yield f"An offer is left out: {error}."
            feed = listing.batch.views[feed_name].config
            if len(feed_rows) > 1 or "location" in feed.columns:
                for _, rows in _group_rows_by_item(listing, feed_name, feed_rows):
                    with suppress(ParseError):
                        yield from self._iter_row_warnings(feed_name, feed, rows)

    def _iter_row_warnings(self, feed_name: str, feed: Feed, rows: Sequence[FeedRow]) -> Iterator[str]:
        quantities = get_quantities_by_location(rows, feed)
        for name, location_rows in group_rows_by_location(rows, feed).items():
            quantity = quantities[name]
            if name not in self._location_ids_by_name and quantity:
                yield f"The shop has no location {name!r}: map that under [feeds.{feed_name}.locations]."
            elif len(location_rows) > 1 and feed.duplicates != "sum" and isinstance(quantity, int):
                row_count = len(location_rows)
                yield f"The SKU is on {row_count} rows of {feed_name}; the lowest, {quantity}, counts."

    def has_unloaded_feed(self, level: InventoryLevel) -> bool:
        """Return whether the level's feed is configured but not loaded, so that its rows are unknown."""
        if not level.feed:
            return not self.are_all_feeds_loaded
        return level.feed in self._location_ids_by_feed and level.feed not in self.suppliers

    def find_supplier_at(self, location_id: str) -> Supplier | None:
        """Return a supplier that may write `location_id`, if there is one and all feeds are loaded."""
        if self.are_all_feeds_loaded and location_id not in self._own_location_ids:
            for feed_name, location_ids in self._location_ids_by_feed.items():
                if location_id in location_ids or not location_ids:
                    return self.suppliers[feed_name]
        return None

    def _read_quantities(
        self,
        listing: Listing,
        supplier: Supplier,
        item: SupplierItem,
        rows: Sequence[FeedRow],
        levels: Iterable[InventoryLevel],
    ) -> Mapping[str, int | ParseError]:
        """Return the quantity in the supplier's `rows`, or the parse error, by location id."""
        assert supplier.feed
        try:
            listing.validate_supplier_identity(supplier.name)
            quantities = {}
            for name, quantity in get_quantities_by_location(rows, supplier.feed).items():
                location_id = self._location_ids_by_name.get(name)
                if location_id is not None and location_id not in self._own_location_ids:
                    quantities[location_id] = quantity
            is_withdrawn = (listing if item is ONLY_ITEM else listing.assume_item(item)).is_withdrawn()
            return dict.fromkeys(quantities, 0) if is_withdrawn else quantities
        except ParseError as error:
            level_location_ids = (level.location_id for level in levels if level.feed == supplier.name)
            return dict.fromkeys(self._location_ids_by_feed[supplier.name] or level_location_ids, error)

    def _build_zero_offer(self, listing: Listing, level: InventoryLevel) -> Offer | None:
        """Return the offer for a level that no row covers, or None to leave it alone.

        A feed that no longer writes a location sets it to 0 once.
        """
        location_id = level.location_id
        supplier = self.suppliers.get(level.feed) if level.feed else self.find_supplier_at(location_id)
        if supplier is None:
            if level.feed in self._off_sale_feed_names:
                return Offer(Supplier(level.feed, is_off_sale=True), location_id, None)
            if level.feed_quantity and not self.has_unloaded_feed(level):
                return Offer(Supplier(level.feed), location_id, 0, ANOMALY_FEED_REMOVED)
            return None
        assert supplier.feed
        feed_location_ids = self._location_ids_by_feed[supplier.name]
        if location_id in self._own_location_ids or (
            feed_location_ids and location_id not in feed_location_ids
        ):
            return Offer(supplier, location_id, 0) if level.feed_quantity else None
        rows = listing.batch.get_rows_by_sku(supplier.name).get(listing.sku, ())
        if any(level.item in (row.item, "") for row in rows):
            # The SKU's rows name only other locations.
            return Offer(supplier, location_id, 0)
        # After a rename or a restore, the stored rows of the feed may never have included the SKU.
        had_row = level.feed_quantity is not None and not supplier.feed.changes_only
        if had_row or listing.is_removed_from_feed(supplier.name):
            return Offer(supplier, location_id, 0, ANOMALY_ROWS_MISSING)
        return None


def get_item(listing: Listing, feed_name: str, number: str = "") -> SupplierItem:
    """Return the item as which the feed's article `number` competes for the listing's variant."""
    selector = listing.batch.supplier_selector
    return SupplierItem(selector.config.get_supplier_name(feed_name), number) if selector else ONLY_ITEM


def _group_rows_by_item(
    listing: Listing, feed_name: str, rows: list[FeedRow]
) -> Iterable[tuple[SupplierItem, list[FeedRow]]]:
    if listing.batch.supplier_selector is None:
        return [(ONLY_ITEM, rows)]
    rows_by_item: dict[SupplierItem, list[FeedRow]] = {}
    for row in rows:
        rows_by_item.setdefault(get_item(listing, feed_name, row.item), []).append(row)
    return rows_by_item.items()

"""Selects one of the supplier items that a SKU has, according to `[offers]`."""

import sqlite3
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from functools import partial

from shelfsync.config.settings import Config
from shelfsync.core import clock
from shelfsync.core.errors import ParseError
from shelfsync.feeds.row import FeedRow
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.view import FeedView
from shelfsync.store import selected_suppliers

# The rows of one SKU, keyed by feed name.
RowsByFeed = Mapping[str, list[FeedRow]]

# These fields come from the selected item. All others come from the first feed that has a value, so that a
# supplier switch does not change the product's content.
SUPPLIER_SPECIFIC_FIELDS = (
    "quantity",
    "price",
    "compare_at",
    "list_price",
    "minimum_price",
    "cost",
    "tax_rate",
    "condition",
    "active",
)
_UNKNOWN_COST = Decimal("Infinity")


class SupplierSelector:
    """Ranks the supplier items of a SKU."""

    def __init__(
        self,
        config: Config,
        stale_feeds: Collection[str],
        get_stored_items: Callable[[Sequence[str]], Mapping[str, SupplierItem]],
    ) -> None:
        """Create the selector.

        The quantities of `stale_feeds` have not changed within their `stale_after_hours`. `get_stored_items`
        returns, for some SKUs, the items that `mark-stock` has selected and stored.
        """
        self.config = config
        self.stale_feeds = stale_feeds
        self.get_stored_items = get_stored_items
        self._price_feeds = config.get_feeds_with_field("price")
        self._price_suppliers = config.list_suppliers_with_field("price")
        # An item competes only while one of these feeds lists it.
        self.offering_feeds = config.get_feeds_with_field("quantity") or self._price_feeds
        suppliers = list(map(config.get_supplier_name, self.offering_feeds))
        # Any other feed, such as one price list for all, applies whichever item is selected.
        self.suppliers_by_feed = {
            name: config.get_supplier_name(name)
            for name, feed in config.feeds.items()
            if config.get_supplier_name(name) in suppliers
            and any(map(feed.has_field, SUPPLIER_SPECIFIC_FIELDS))
        }
        choose = config.offers.choose if config.offers else []
        self._ranks_by_cost = choose == "cheapest"
        preferred_suppliers = map(config.get_supplier_name, choose if isinstance(choose, list) else ())
        self._suppliers_by_preference = [*preferred_suppliers, *suppliers]

    def group_rows_by_item(self, rows_by_feed: RowsByFeed) -> dict[SupplierItem, RowsByFeed]:
        """Return the competing items in a SKU's rows, which are from the feeds in `suppliers_by_feed`."""
        rows_by_item: dict[SupplierItem, dict[str, list[FeedRow]]] = {}
        for feed_name, rows in rows_by_feed.items():
            for row in rows:
                item = SupplierItem(self.suppliers_by_feed[feed_name], row.item)
                rows_by_item.setdefault(item, {}).setdefault(feed_name, []).append(row)
        offering_names = self.offering_feeds.keys()
        return {item: rows for item, rows in rows_by_item.items() if not offering_names.isdisjoint(rows)}

    def filter_item_rows(self, rows_by_feed: RowsByFeed, item: SupplierItem) -> RowsByFeed:
        """Return those of a SKU's rows that apply while `item` is selected."""
        filtered_rows_by_feed = {}
        for feed_name, rows in rows_by_feed.items():
            supplier = self.suppliers_by_feed.get(feed_name)
            if supplier is None:
                filtered_rows_by_feed[feed_name] = rows
            elif supplier == item.supplier and (
                item_rows := [row for row in rows if row.item == item.number]
            ):
                filtered_rows_by_feed[feed_name] = item_rows
        return filtered_rows_by_feed

    def select_item(
        self,
        rows_by_item: Mapping[SupplierItem, RowsByFeed],
        in_stock_items: Collection[SupplierItem],
        current_item: SupplierItem | None,
        has_price: Callable[[SupplierItem], bool] = lambda item: True,
    ) -> SupplierItem:
        """Return the best item in `rows_by_item`.

        The criteria are, in order: in stock, accepted by `has_price`, has a valid price in its row, not
        stale, lowest cost (if `choose = "cheapest"`), the preferred supplier, and that supplier's cheapest
        item. `current_item` wins at equal cost and if no item is in stock, which avoids needless switches.
        """
        if len(in_stock_items) == 1:
            return next(iter(in_stock_items))

        def get_sort_key(item: SupplierItem) -> tuple[object, ...]:
            preference_index = self._suppliers_by_preference.index(item.supplier)
            if item not in in_stock_items:
                return True, item != current_item, preference_index
            rows_by_feed = rows_by_item[item]
            price, cost = self._get_price_and_cost(rows_by_feed)
            is_unpriced = cost == _UNKNOWN_COST and item.supplier in self._price_suppliers
            is_other_supplier = current_item is None or item.supplier != current_item.supplier
            cost_key = (cost, is_other_supplier) if self._ranks_by_cost else ()
            item_key = (cost, price, item != current_item)
            return False, is_unpriced, self.is_stale(rows_by_feed), cost_key, preference_index, item_key

        ranked_items = sorted(rows_by_item, key=get_sort_key)
        return next(filter(has_price, ranked_items[: len(in_stock_items)]), ranked_items[0])

    def is_stale(self, rows_by_feed: RowsByFeed) -> bool:
        """Return whether one of an item's rows is from a stale feed."""
        return any(name in rows_by_feed for name in self.stale_feeds)

    def get_unit_cost(self, rows_by_feed: RowsByFeed) -> Decimal:
        """Return the `cost` in an item's rows, or else its price before tax and markup.

        Return infinity if neither is valid, or if a feed maps a price and its row has no valid one.
        """
        return self._get_price_and_cost(rows_by_feed)[1]

    def _get_price_and_cost(self, rows_by_feed: RowsByFeed) -> tuple[Decimal, Decimal]:
        """Return an item's net price and its unit cost, each of which is infinity if it is unknown."""
        price, cost = _UNKNOWN_COST, None
        try:
            for feed_name, rows in rows_by_feed.items():
                if feed_name in self._price_feeds:
                    price = self._get_net_price(rows[0], rows_by_feed) or Decimal(0)
                cost = cost or rows[0].get_number("cost")
        except ParseError:
            return _UNKNOWN_COST, _UNKNOWN_COST
        if price <= 0:
            return _UNKNOWN_COST, _UNKNOWN_COST
        return price, cost if cost and cost > 0 else price

    def _get_net_price(self, row: FeedRow, rows_by_feed: RowsByFeed) -> Decimal | None:
        price = row.get_number("price")
        prices_config = self.config.prices
        if not (price and prices_config) or (row.get_price_terms().basis or prices_config.basis) == "net":
            return price
        for rows in rows_by_feed.values():
            tax_rate = rows[0].get_number("tax_rate")
            if tax_rate is not None:
                return price * 100 / (100 + tax_rate)
        return price * 100 / (100 + (prices_config.default_tax_rate or 0))


def create_supplier_selector(
    db: sqlite3.Connection, config: Config, views: Mapping[str, FeedView]
) -> SupplierSelector | None:
    """Return the selector for the feeds in `views`, or None if `[offers]` is not configured."""
    if config.offers is None:
        return None
    stale_feeds = [
        feed_name
        for feed_name, view in views.items()
        if view.config.has_field("quantity")
        and view.changed_at < clock.get_cutoff(hours=view.config.stale_after_hours)
    ]
    return SupplierSelector(config, stale_feeds, partial(selected_suppliers.get_selected_items_by_sku, db))

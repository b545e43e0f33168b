"""Compares a variant in the shop with the feeds, to find what keeps its units off sale."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from shelfsync.config.settings import Config
from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.core.parsing.text import sanitize_single_line
from shelfsync.model.changes import Blocker, Reason
from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.prices import PriceQuote, PriceValue
from shelfsync.model.product_content import EMPTY_CONTENT
from shelfsync.model.product_identity import ProductIdentity, detect_identity_change
from shelfsync.model.products import Variant
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.offers.listing import Listing
from shelfsync.offers.product_settings import get_overriding_feed
from shelfsync.offers.tax_collections import TaxCollectionResolver
from shelfsync.resources.prices import rules as price_rules
from shelfsync.resources.products import rules as product_rules
from shelfsync.resources.stock.mark_batch import StockMarkBatch
from shelfsync.resources.stock.offer import ONLY_ITEM, SaleBlocker, ShopComparison, StockChange
from shelfsync.store.snapshot import Snapshot

_BELOW_COST = SaleBlocker(
    Reason.UNDERPRICED,
    "the supplier's price was rejected, and the shop's price is below its cost",
    blocked_by=Blocker.PRICE,
)
_GROUP_CHANGED = SaleBlocker(
    Reason.GROUP_CHANGED, "the SKU belongs to another group than its product now", blocked_by=Blocker.CONTENT
)


class ShopComparator:
    """Checks a variant's price, identity, condition, tax rate and stock at other locations."""

    def __init__(self, config: Config, snapshot: Snapshot) -> None:
        self._config = config
        self._snapshot = snapshot
        self._own_location_ids = snapshot.get_own_location_ids(config)
        self._price_calculator = price_rules.PriceCalculator(config)
        self._tax_resolver = TaxCollectionResolver(config)
        self._conditions = ConditionNormalizer(config.products.conditions)
        # By overriding feed, or None for `[products]`.
        self._is_condition_frozen = {
            name: config.get_product_settings(name).get_update_policies().get(product_rules.CONDITION_KEY)
            == "never"
            for name in (None, *config.products_by_feed)
        }

    def has_usable_price(self, listing: Listing, item: SupplierItem, batch: StockMarkBatch) -> bool:
        """Return whether the item's row gives a shop price. A fixed price may lack its list price."""
        supplier_listing = listing.assume_item(item)
        price = self._price_calculator.try_calculate_price(supplier_listing, [])
        batch.calculated_prices[listing.sku, item] = price
        return not (isinstance(price, str) or _sells_below_cost(supplier_listing, price, batch))

    def list_passed_over_items(self, listing: Listing, variant: Variant) -> list[SupplierItem]:
        """Return the items that are cheaper than the shop's unverified price, if that may be another item's.

        The lost state must have found them sold out. A matched item may have left with its price.
        """
        if not (variant.is_price_unverified and variant.remote_price and len(listing.get_rows_by_item()) > 1):
            return []
        prices_by_item = self._calculate_item_prices(listing)
        has_owner = variant.remote_price in prices_by_item.values()
        return [
            item
            for item, price in prices_by_item.items()
            if price < variant.remote_price and (has_owner or item.number)
        ]

    def find_item_on_sale(self, listing: Listing, variant: Variant) -> SupplierItem | None:
        """Return whose units a newly linked variant has: the matched item with its price, or the best one."""
        selected_item = listing.get_selected_item()
        if not (selected_item and selected_item.number):
            return selected_item
        prices_by_item = self._calculate_item_prices(listing)
        items = (selected_item, *prices_by_item)
        return next(
            (item for item in items if prices_by_item.get(item) == variant.remote_price), selected_item
        )

    def list_items_with_unverified_price(self, listing: Listing, variant: Variant) -> list[SupplierItem]:
        """Return the items that have the shop's price, if a lost state may have written it."""
        if not variant.is_price_unverified:
            return []
        prices_by_item = self._calculate_item_prices(listing)
        return [item for item, price in prices_by_item.items() if price == variant.remote_price]

    def _calculate_item_prices(self, listing: Listing) -> dict[SupplierItem, int]:
        """Return the shop price in cents of each item that has one."""
        prices_by_item = {}
        for item in listing.get_rows_by_item():
            result = self._price_calculator.try_calculate_price(listing.assume_item(item), [])
            if isinstance(result, PriceValue) and result.price:
                prices_by_item[item] = result.price
        return prices_by_item

    def find_blockers(
        self,
        comparison: ShopComparison,
        listing: Listing,
        variant: Variant,
        levels: Mapping[str, InventoryLevel],
        queued: Iterable[StockChange],
        batch: StockMarkBatch,
    ) -> None:
        """Set the blockers of `comparison`. `levels` are by location id."""
        prices = batch.calculated_prices
        price = prices.get((listing.sku, listing.get_selected_item())) if prices else None
        price = price or self._price_calculator.try_calculate_price(listing, [])
        is_newly_linked, is_sold_out = True, not comparison.sells_at_zero
        for level in levels.values():
            is_newly_linked &= level.feed_quantity is None
            is_sold_out &= level.available <= 0
        price_message = price_rules.get_stale_price_reason(variant, price, is_newly_linked=is_newly_linked)
        if stale_message := price_message or self._get_undercut_floor_reason(listing, variant):
            comparison.stale_price = SaleBlocker(None, stale_message, blocked_by=Blocker.PRICE)
        is_suspicious = is_sold_out or bool(price_message and price_rules.is_price_jump(variant, price))
        identity_blocker = self._check_identity(listing, variant, queued, batch, is_suspicious)
        if isinstance(price, str) and listing.is_price_missing():
            comparison.sale_blocker = SaleBlocker(Reason.PARSE_ERROR, price)
        elif price_message and (identity_blocker or _has_unsafe_price(listing, variant, price)):
            comparison.sale_blocker = SaleBlocker(Reason.UNDERPRICED, price_message, blocked_by=Blocker.PRICE)
        elif _sells_below_cost(listing, price, batch):
            comparison.sale_blocker = _BELOW_COST
        elif variant.group_key and variant.sku in batch.moving_skus:
            comparison.sale_blocker = _GROUP_CHANGED
        else:
            comparison.sale_blocker = identity_blocker or self._get_worse_condition_blocker(
                listing, variant, batch
            )
        if variant.content_hash and listing.get_rows_by_feed("title"):
            content_message = self._get_stale_content_reason(listing, variant, batch)
            if content_message:
                comparison.stale_content = SaleBlocker(None, content_message, blocked_by=Blocker.CONTENT)
        if is_sold_out:
            comparison.own_stock = self._get_own_stock_blocker(variant, levels, batch)

    def _get_undercut_floor_reason(self, listing: Listing, variant: Variant) -> str | None:
        """Check a scheduled discount, as an item with the same price may have a higher cost or minimum."""
        if not variant.has_scheduled_discount:
            return None
        quote = self._price_calculator.try_calculate_quote(listing, [])
        return (
            price_rules.get_undercut_floor_reason(variant, quote) if isinstance(quote, PriceQuote) else None
        )

    def _get_own_stock_blocker(
        self, variant: Variant, levels: Mapping[str, InventoryLevel], batch: StockMarkBatch
    ) -> SaleBlocker | None:
        """Return a blocker if the variant has stock outside `levels` and `shop.own_locations`."""
        names = []
        for location_id, remote_level in batch.remote_levels_by_variant_id.get(
            variant.variant_id, {}
        ).items():
            is_expected = location_id in levels or location_id in self._own_location_ids
            if remote_level.is_active and remote_level.available > 0 and not is_expected:
                names.append(repr(self._snapshot.location_names_by_id.get(location_id, location_id)))
        if not names:
            return None
        message = f"the SKU's only stock is at {' and '.join(names)}, which no feed writes"
        return SaleBlocker(Reason.STOCK_AT_OTHER_LOCATION, message)

    def _get_feed_condition(self, listing: Listing) -> str | None:
        """Return the feed's condition, or None if there is none that the shop should show."""
        is_frozen = self._is_condition_frozen[get_overriding_feed(self._config, listing)]
        with suppress(FeedConflictError):
            return None if is_frozen else listing.get_text("condition")
        return None

    def _get_applied_condition(self, listing: Listing, variant: Variant, batch: StockMarkBatch) -> str | None:
        content = batch.contents_by_sku.get(variant.sku, EMPTY_CONTENT)
        settings = self._config.get_product_settings(get_overriding_feed(self._config, listing))
        return product_rules.get_applied_condition(content, settings.options.values())

    def _get_worse_condition_blocker(
        self, listing: Listing, variant: Variant, batch: StockMarkBatch
    ) -> SaleBlocker | None:
        """Return a blocker if the feed's condition is worse than the one that the shop shows."""
        if not (variant.unverified_condition or variant.content_hash):
            return None
        feed_condition = self._get_feed_condition(listing)
        if not feed_condition:
            return None
        is_imported = bool(listing.get_rows_by_feed("title"))
        remote_condition, is_worse = variant.unverified_condition, self._conditions.is_known_downgrade
        if is_imported and not remote_condition:
            remote_condition = self._get_applied_condition(listing, variant, batch)
        elif is_imported and not variant.is_condition_inherited:
            is_worse = self._conditions.is_worse_condition
        if remote_condition in (None, feed_condition) or not is_worse(feed_condition, remote_condition or ""):
            return None
        message = f"the shop's condition is {remote_condition!r}, and the feed's is {feed_condition!r}"
        return SaleBlocker(Reason.UNVERIFIED, message, blocked_by=Blocker.CONTENT)

    def _get_stale_content_reason(
        self, listing: Listing, variant: Variant, batch: StockMarkBatch
    ) -> str | None:
        """Return a message if the import has yet to change the product's condition or tax collection."""
        feed_condition = self._get_feed_condition(listing)
        if feed_condition is not None:
            applied_condition = self._get_applied_condition(listing, variant, batch)
            if applied_condition is not None and not self._conditions.is_same_condition(
                applied_condition, sanitize_single_line(feed_condition)
            ):
                return f"the page says {applied_condition!r} until the import writes {feed_condition!r}"
        if self._tax_resolver.has_tax_collections:
            applied = product_rules.get_applied_tax_memberships(
                batch.product_contents_by_sku.get(variant.sku)
            )
            with suppress(ParseError, FeedConflictError):
                memberships = self._tax_resolver.get_memberships(listing)
                if any(applied.get(name, is_member) != is_member for name, is_member in memberships.items()):
                    return "the import has yet to assign the product to the collection of its new tax rate"
        return None

    def _check_identity(
        self,
        listing: Listing,
        variant: Variant,
        queued: Iterable[StockChange],
        batch: StockMarkBatch,
        is_suspicious: bool,
    ) -> SaleBlocker | None:
        """Return a blocker if the SKU may now be another product. Otherwise save its new identity."""
        if not (listing.get_all_rows_by_feed("barcode") or listing.get_all_rows_by_feed("title")):
            return None
        old_identity = ProductIdentity(variant.barcode, variant.title)
        try:
            new_identity = old_identity.merge_newer(listing.get_identity())
        except FeedConflictError:
            return None
        if new_identity == old_identity:
            return None
        is_undone = variant.sku in batch.undone_replacement_skus
        # If the catalogue lacks the new barcode, there is no new title that could show the change.
        is_suspicious = is_suspicious or listing.lacks_catalog_title()
        if message := detect_identity_change(
            old_identity, new_identity, is_suspicious=is_suspicious or is_undone
        ):
            approval_key = f"{new_identity.barcode} {new_identity.title}"
            remote_variant = batch.remote_variants_by_id.get(variant.variant_id)
            remote_key = get_barcode_key(remote_variant.barcode or "") if remote_variant else ""
            old_key, new_key = (get_barcode_key(item.barcode or "") for item in (old_identity, new_identity))
            is_corrected_in_shop = remote_key and remote_key == new_key != old_key and not is_undone
            is_approved = any(change.is_approved and change.approval_key == approval_key for change in queued)
            if not (is_corrected_in_shop or is_approved):
                return SaleBlocker(Reason.IDENTITY_CHANGED, message, approval_key)
        batch.changed_variants.append(
            replace(variant, barcode=new_identity.barcode, title=new_identity.title)
        )
        return None


def _has_unsafe_price(listing: Listing, variant: Variant, price: price_rules.PriceResult) -> bool:
    """Return whether the shop's price is far too low or, after a restore, may be another supplier's."""
    if listing.batch.supplier_selector and price_rules.has_unverified_difference(variant, price):
        return True
    return price_rules.is_severely_underpriced(variant, price)


def _sells_below_cost(listing: Listing, price: price_rules.PriceResult, batch: StockMarkBatch) -> bool:
    """Return whether a rejection has kept another supplier's price, which is below this supplier's cost."""
    selector, variant = listing.batch.supplier_selector, batch.variants_by_sku[listing.sku]
    if not (selector and price_rules.is_price_undone(variant, price)):
        return False
    items = {*listing.get_rows_by_item(), *batch.list_past_items(listing.sku)}
    cost_cents = (listing.get_unit_cost() or 0) * 100
    return len(items - {ONLY_ITEM}) > 1 and cost_cents > (variant.remote_price or 0)

"""Decides whether a SKU that is not in the shop is created, and with which settings."""

from functools import cached_property

from msgspec.structs import replace

from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.text import MAX_FIELD_LENGTH, neutralize_markup, repair_mojibake
from shelfsync.model.product_content import CreationSettings, FeedContent
from shelfsync.model.product_identity import DuplicateProductIndex, ProductIdentity
from shelfsync.offers.feed_quantities import filter_in_stock_locations, get_quantities_by_location
from shelfsync.offers.fixed_prices import FixedPriceChecker
from shelfsync.offers.listing import Listing
from shelfsync.offers.product_settings import (
    get_overriding_feed,
    get_product_settings,
    list_feeds_preventing_creation,
)
from shelfsync.resources.prices.rules import (
    PriceCalculator,
)
from shelfsync.resources.products import rules
from shelfsync.resources.products.desired_content import DesiredContentResolver
from shelfsync.resources.products.fields import BARCODE
from shelfsync.resources.products.rules import ProductDecision
from shelfsync.store import (
    products,
    snapshot_variants,
)
from shelfsync.store.context import RunContext
from shelfsync.store.snapshot import Snapshot


class CreationPlanner:
    """The part of the product mark that handles new SKUs."""

    def __init__(
        self,
        run: RunContext,
        snapshot: Snapshot,
        price_calculator: PriceCalculator,
        fixed_price_checker: FixedPriceChecker,
    ) -> None:
        self._db = run.db
        self._config = run.config
        self._snapshot = snapshot
        self._price_calculator = price_calculator
        self._fixed_price_checker = fixed_price_checker
        self.location_ids_by_feed = snapshot.get_location_ids_by_feed(run.config)
        self._default_location_ids = snapshot.get_default_location_ids(run.config)
        self._has_price_feed = bool(run.config.get_feeds_with_field("price"))
        self._duplicate_index: DuplicateProductIndex | None = None
        # In cents, for the SKUs of the batch that are to be created.
        self._fixed_prices_by_sku: dict[str, int] = {}

    def begin_batch(self) -> None:
        """Discard the fixed prices of the previous batch."""
        self._fixed_prices_by_sku = {}

    def invalidate_duplicate_index(self) -> None:
        """Discard the index of the variants without a feed row. Call this when the feeds change."""
        self._duplicate_index = None

    @cached_property
    def _renamed_import_ids(self) -> set[str]:
        return snapshot_variants.get_renamed_import_ids(self._db)

    def list_location_ids(self, listing: Listing) -> list[str] | None:
        """Return the locations at which a new SKU is stocked, or None if it is not to be created.

        These are the locations where it is in stock, or else the default one. If no feed maps a quantity, the
        list is empty and the variant is untracked. If one does, a SKU without such a row is out of stock.
        """
        if not (self._has_price_feed and listing.get_rows_by_feed("title")) or listing.is_withdrawn():
            return None
        if list_feeds_preventing_creation(self._config, listing):
            return None
        rows_by_feed = listing.get_rows_by_feed("quantity")
        location_names: list[str] = []
        for feed_name, rows in rows_by_feed.items():
            quantities = get_quantities_by_location(rows, self._config.feeds[feed_name])
            try:
                location_names += filter_in_stock_locations(quantities)
            except ParseError:
                if not location_names:
                    raise
        if location_names or not self.location_ids_by_feed:
            return self._snapshot.list_location_ids(location_names) or self._default_location_ids
        if not get_product_settings(self._config, listing).create_out_of_stock:
            return None
        is_active = all(row.is_active() for rows in rows_by_feed.values() for row in rows)
        return self._default_location_ids if is_active else None

    def build_content(self, listing: Listing, resolver: DesiredContentResolver) -> FeedContent:
        """Return the content with which the listing's SKU is created."""
        feed_content = resolver.build_new_content(listing)
        if self._config.shop.match_by != "barcode":
            return feed_content
        # The key is a barcode, and the variant must have it even if its check digit is wrong.
        return replace(feed_content, fields={BARCODE.key: listing.sku, **feed_content.fields})

    def build_settings(
        self, listing: Listing, location_ids: list[str], group_key: str | None, warnings: list[str]
    ) -> CreationSettings:
        """Return the creation settings, or raise `ParseError` if the SKU cannot be created."""
        sku = listing.sku
        quote = self._price_calculator.calculate_quote(listing, warnings)
        if quote is None:
            raise ParseError("no feed has a price for the SKU")
        if quote.is_fixed:
            self._fixed_prices_by_sku[sku] = quote.price
        if len(sku) > MAX_FIELD_LENGTH:
            raise ParseError(f"the SKU is longer than {MAX_FIELD_LENGTH} characters")
        if sku in self._renamed_import_ids:
            raise ParseError("a product that was created for this SKU has another SKU now")
        variant_sku = sku
        if self._config.shop.match_by == "barcode":
            variant_sku = repair_mojibake(listing.get_text("sku") or sku)
        if neutralize_markup(variant_sku) != variant_sku:
            # A SKU must match exactly, so it cannot be neutralized like other text.
            raise ParseError("the SKU contains HTML markup, which a theme would render")
        settings_feed = get_overriding_feed(self._config, listing)
        status = self._config.get_product_settings(settings_feed).status
        return CreationSettings(variant_sku, status, quote.value, location_ids, group_key, settings_feed)

    def decide_creation(
        self, listing: Listing, feed_content: FeedContent | None, creation: CreationSettings | None
    ) -> ProductDecision:
        """Return the decision for a new SKU, which is empty unless it has `feed_content` and `creation`."""
        if feed_content is None or creation is None:
            return ProductDecision()
        if listing.sku in self._fixed_prices_by_sku:
            self._fixed_price_checker.validate_price(listing, self._fixed_prices_by_sku[listing.sku])
        price_feed_name = listing.get_source_feed("price") or ""
        duplicate_sku = self._find_duplicate_sku(feed_content.identity)
        return rules.decide_product_creation(
            listing.sku, feed_content, creation, price_feed_name, duplicate_sku
        )

    def _find_duplicate_sku(self, identity: ProductIdentity) -> str | None:
        """Return a SKU with the same identity that is still on sale although it has no feed row."""
        if self._duplicate_index is None:
            rows = products.list_sellable_variants_without_feed_row(self._db, self._config.feeds)
            self._duplicate_index = DuplicateProductIndex(
                (sku, ProductIdentity(barcode, title)) for sku, barcode, title in rows
            )
        return self._duplicate_index.find_duplicate_sku(identity)

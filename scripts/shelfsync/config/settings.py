"""The root of `shelfsync.toml`, its small sections, and the validation that spans sections."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta, field

from shelfsync.config.collections import CollectionsConfig
from shelfsync.config.feeds import Feed
from shelfsync.config.matching import (
    MatchSettings,
    build_match_settings,
    validate_match_settings,
    validate_same_by,
)
from shelfsync.config.prices import PriceRule, PricesConfig
from shelfsync.config.products import ProductsConfig
from shelfsync.config.section import ConfigSection, NonBlankString, PositiveInt

Percent = Annotated[float, Meta(ge=0, le=100)]

_GERMAN_BOOK_TAX_PERCENT = Decimal(7)
_TAX_TERM_PATTERN = r"(?i)\b(mwst|ust|vat|tax)\b|steuer|erm(ä|ae)(ß|ss)igt"
_PERCENTAGE_PATTERN = r"(?i)(?<![\d.,])(\d+(?:[.,]\d+)?) ?(?:%|prozent|percent)"


class ShopConfig(ConfigSection, kw_only=True, frozen=True):
    """The `[shop]` section: variant matching, own locations and API client settings."""

    match_by: Literal["sku", "barcode"] = "sku"
    timeout_seconds: Annotated[float, Meta(gt=0)] = 30
    first_retry_seconds: Annotated[float, Meta(ge=0)] = 1
    bulk_from: PositiveInt = 1000
    # The names or ids of the locations whose stock is the merchant's own.
    own_locations: list[NonBlankString | PositiveInt] = field(default_factory=list)

    def list_own_location_names(self) -> list[str]:
        """Return `own_locations`, case-folded like the names of a feed's locations."""
        return [str(name).casefold() for name in self.own_locations]


class OffersConfig(ConfigSection, kw_only=True, frozen=True):
    """The `[offers]` section: selects a supplier by cost, or from a list in order of preference."""

    choose: Literal["cheapest"] | list[str] = "cheapest"
    # Items that agree in these fields share a variant.
    same_by: list[str] = field(default_factory=list)


class GuardsConfig(ConfigSection, kw_only=True, frozen=True):
    """The `[guards]` section: the anomaly thresholds above which changes are held."""

    fewest: PositiveInt = 25
    zeroed_percent: Percent = 20
    returning_percent: Percent = 5
    inflated_percent: Percent = 20
    repriced_percent: Percent = 50
    shuffled_percent: Percent = 50
    blanked_percent: Percent = 5
    rewritten_percent: Percent = 5
    retaxed_percent: Percent = 5


class NightlyConfig(ConfigSection, kw_only=True, frozen=True):
    """The `[nightly]` section: restocking, archiving and retention periods."""

    restock_after_days: PositiveInt | None = None
    archive_after_days: PositiveInt = 90
    keep_backups: PositiveInt = 7
    keep_log_days: PositiveInt = 30
    # The 30-day lowest-price rule needs a price history that is well over 30 days long.
    keep_changes_days: Annotated[int, Meta(ge=90)] = 180


class Config(ConfigSection, kw_only=True, frozen=True, dict=True):
    """The complete, validated configuration."""

    feeds: dict[str, Feed] = field(default_factory=dict)
    prices: PricesConfig | None = None
    products: ProductsConfig = field(default_factory=ProductsConfig)
    collections: CollectionsConfig | None = None
    offers: OffersConfig | None = None
    shop: ShopConfig = field(default_factory=ShopConfig)
    guards: GuardsConfig = field(default_factory=GuardsConfig)
    nightly: NightlyConfig = field(default_factory=NightlyConfig)

    def get_feeds_with_field(self, field_name: str) -> dict[str, Feed]:
        """Return the feeds that provide `field_name`, keyed by feed name."""
        return {name: feed for name, feed in self.feeds.items() if feed.has_field(field_name)}

    def get_supplier_name(self, feed_name: str) -> str:
        """Return the feed's supplier. A feed that is no longer configured is its own supplier."""
        feed = self.feeds.get(feed_name)
        return (feed and feed.supplier) or feed_name

    def list_supplier_feeds(self, supplier_name: str) -> list[str]:
        """Return the names of the supplier's feeds."""
        return [name for name in self.feeds if self.get_supplier_name(name) == supplier_name]

    def list_suppliers_with_field(self, field_name: str) -> list[str]:
        """Return the suppliers that have a feed with `field_name`, in the order of those feeds."""
        return list(dict.fromkeys(map(self.get_supplier_name, self.get_feeds_with_field(field_name))))

    def list_item_suppliers(self) -> list[str]:
        """Return the suppliers of all feeds but the catalogues."""
        names = (name for name, feed in self.feeds.items() if not feed.enriches)
        return list(dict.fromkeys(map(self.get_supplier_name, names)))

    def get_item_feeds(self, supplier_name: str) -> dict[str, Feed]:
        """Return the supplier's feeds that are not catalogues, keyed by feed name."""
        names = self.list_supplier_feeds(supplier_name)
        return {name: self.feeds[name] for name in names if not self.feeds[name].enriches}

    def list_same_by_fields(self) -> list[str]:
        return self.offers.same_by if self.offers else []

    def get_match_settings(self, supplier_name: str) -> MatchSettings:
        feeds = self.get_item_feeds(supplier_name)
        return build_match_settings(
            feeds,
            self.shop.match_by,
            self.list_same_by_fields(),
            has_stored_matches=supplier_name in self._suppliers_with_matches,
        )

    def keep_matching(self, supplier_names: Iterable[str]) -> None:
        """Match the items of `supplier_names` even if the file no longer says so."""
        self._suppliers_with_matches.update(supplier_names)
        vars(self).pop("matched_feeds", None)

    @cached_property
    def _suppliers_with_matches(self) -> set[str]:
        return set()

    @cached_property
    def matched_feeds(self) -> dict[str, Feed]:
        """The feeds whose article numbers are matched to SKUs, instead of being the SKUs."""
        return {
            name: feed
            for supplier_name in self.list_item_suppliers()
            if self.get_match_settings(supplier_name).is_matched
            for name, feed in self.get_item_feeds(supplier_name).items()
        }

    def find_match_settings(self, feed: Feed) -> MatchSettings | None:
        """Return the settings of `feed` if it is one of `matched_feeds`."""
        name = next((name for name, other in self.matched_feeds.items() if other is feed), None)
        return None if name is None else self.get_match_settings(self.get_supplier_name(name))

    def get_key_field(self, feed: Feed) -> str:
        """Return the field that identifies a row of `feed`."""
        settings = self.find_match_settings(feed)
        return feed.enriches or (settings.key_field if settings else self.shop.match_by)

    def get_feeds_with_titles(self) -> dict[str, Feed]:
        """Return the feeds whose items can have a title: their own, or a catalogue's for their barcode."""
        has_catalog_titles = any(feed.enriches for feed in self.get_feeds_with_field("title").values())
        return {
            name: feed
            for name, feed in self.feeds.items()
            if not feed.enriches
            and (feed.has_field("title") or (has_catalog_titles and feed.has_field("barcode")))
        }

    @cached_property
    def products_by_feed(self) -> dict[str, ProductsConfig]:
        """`[products]` with each feed's overrides, for the feeds that have any."""
        settings_by_feed = {}
        for name, feed in self.feeds.items():
            if feed.products:
                try:
                    settings_by_feed[name] = self.products.apply_overrides(feed.products)
                except ValueError as error:
                    raise ValueError(f"feeds.{name}.products: {error}") from None
        return settings_by_feed

    def get_product_settings(self, feed_name: str | None) -> ProductsConfig:
        """Return `[products]` with the overrides of `feed_name`, if it has any."""
        return self.products_by_feed.get(feed_name or "", self.products)

    def list_product_settings(self) -> list[ProductsConfig]:
        """Return `[products]`, followed by its version for each feed that overrides it."""
        return [self.products, *self.products_by_feed.values()]

    def has_variant_groups(self) -> bool:
        """Return whether `group_by` is set for any feed."""
        return any(settings.group_by for settings in self.list_product_settings())

    def get_order_feeds(self) -> dict[str, Feed]:
        """Return the feeds that have an `orders` section, keyed by supplier name."""
        return {self.get_supplier_name(name): feed for name, feed in self.feeds.items() if feed.orders}

    def get_default_tax_rate(self) -> Decimal | None:
        """Return `prices.default_tax_rate`, or None if it or `[prices]` is absent."""
        return self.prices.default_tax_rate if self.prices else None

    def __post_init__(self) -> None:
        self._validate_optional_sections()
        self._validate_supplier_names()
        self._validate_order_feeds()
        if self.offers:
            self._validate_offers(self.offers)
            validate_same_by(self.offers.same_by, self.shop.match_by)
        for name in self.list_item_suppliers():
            validate_match_settings(self.get_item_feeds(name), self.shop.match_by, self.list_same_by_fields())

    def _validate_optional_sections(self) -> None:
        """Validate against the feeds the sections that `stock_only.py` can replace."""
        self._validate_prices()
        self._validate_tax_collections()
        self._validate_collection_rules()

    def _has_tax_rate_source(self) -> bool:
        return self.get_default_tax_rate() is not None or bool(self.get_feeds_with_field("tax_rate"))

    def _validate_prices(self) -> None:
        price_feeds = self.get_feeds_with_field("price")
        if self.prices is None:
            if price_feeds:
                raise ValueError(
                    f"feed {next(iter(price_feeds))!r} has a price column, "
                    'so add [prices] with basis = "net" or "gross"'
                )
            return
        price_bases = {feed.basis or self.prices.basis for feed in price_feeds.values()}
        if "net" in price_bases and not self._has_tax_rate_source():
            raise ValueError("net prices need prices.default_tax_rate or a tax_rate column")
        if self.prices.has_minimum_margin() and not self.get_feeds_with_field("cost"):
            raise ValueError("[prices] sets min_margin or min_margin_percent, so map a cost column")
        has_list_price = self.get_feeds_with_field("list_price") or self.get_feeds_with_field("compare_at")
        for subject, rule in self.prices.get_tests_by_name().items():
            if rule.feed is not None and rule.feed not in self.feeds:
                raise ValueError(f"{subject} names the feed {rule.feed!r}, which is not configured")
            if isinstance(rule, PriceRule) and rule.max_percent_of_list and not has_list_price:
                raise ValueError(f"{subject} sets max_percent_of_list, so map a list_price column")
            for field_name in ("condition", "category", "vendor"):
                if getattr(rule, field_name) is not None and not self.get_feeds_with_field(field_name):
                    raise ValueError(f"{subject} tests the {field_name}, so map a {field_name} column")

    def _validate_tax_collections(self) -> None:
        collection_names = [
            name for settings in self.list_product_settings() for name in settings.collections
        ]
        if self.products.tax_collections:
            if not self._has_tax_rate_source():
                raise ValueError(
                    "products.tax_collections needs prices.default_tax_rate or a tax_rate column"
                )
        elif self.get_feeds_with_field("tax_rate"):
            for name in collection_names:
                if self._is_tax_collection_name(name):
                    raise ValueError(
                        f"products.collections has {name!r}, which looks like a tax collection and would "
                        "get new products of every tax rate: move it to [products.tax_collections], "
                        f'as in RATE = "{name}"'
                    )

    def _is_tax_collection_name(self, name: str) -> bool:
        """Return whether `name` has a tax term, or a percentage that is a known rate unlike "Sale 20%"."""
        if re.search(_TAX_TERM_PATTERN, name):
            return True
        match = re.search(_PERCENTAGE_PATTERN, name)
        if not match:
            return False
        rate = Decimal(match[1].replace(",", "."))
        return rate > 0 and rate in (_GERMAN_BOOK_TAX_PERCENT, self.get_default_tax_rate())

    def _validate_collection_rules(self) -> None:
        if self.collections is None:
            return
        for rule_number, rule in enumerate(self.collections.rules, 1):
            conditions = {"language": rule.language or rule.language_not, "category": rule.category}
            for field_name, condition in conditions.items():
                if condition and not self.get_feeds_with_field(field_name):
                    raise ValueError(
                        f"collection rule {rule_number} tests the {field_name}, so map a {field_name} column"
                    )

    def _validate_supplier_names(self) -> None:
        for feed_name, feed in self.feeds.items():
            if feed.supplier in self.feeds and self.get_supplier_name(feed.supplier) != feed.supplier:
                raise ValueError(
                    f"feeds.{feed_name}.supplier is {feed.supplier!r}, which is a feed of the supplier "
                    f"{self.get_supplier_name(feed.supplier)!r}: name the supplier"
                )

    def _validate_order_feeds(self) -> None:
        for supplier in self.get_order_feeds():
            feed_names = [name for name in self.list_supplier_feeds(supplier) if self.feeds[name].orders]
            if len(feed_names) > 1:
                raise ValueError(f"supplier {supplier!r} has orders in the feeds {feed_names}: keep one")
            if supplier not in self.list_suppliers_with_field("quantity"):
                raise ValueError(
                    f"feeds.{feed_names[0]}.orders needs a supplier whose units are sold: "
                    "map a quantity column, or set supplier to that of the stock feed"
                )

    def _validate_offers(self, offers: OffersConfig) -> None:
        for name in offers.choose if isinstance(offers.choose, list) else ():
            if name not in self.feeds and not self.list_supplier_feeds(name):
                raise ValueError(
                    f"offers.choose names the supplier or feed {name!r}, which is not configured"
                )
        stock_suppliers = self.list_suppliers_with_field("quantity")
        price_suppliers = self.list_suppliers_with_field("price")
        unpriced_suppliers = [name for name in stock_suppliers if name not in price_suppliers]
        # A single price list may serve all suppliers. With several, each must say whose prices it has.
        if unpriced_suppliers and len(price_suppliers) > 1:
            for feed_name in self.get_feeds_with_field("price"):
                if self.get_supplier_name(feed_name) not in stock_suppliers:
                    raise ValueError(
                        f"[offers] cannot tell whose prices feed {feed_name!r} has: set the same supplier "
                        f'on it and on its stock feed, as in supplier = "{unpriced_suppliers[0]}"'
                    )

"""Reads the pricing inputs from a listing, and returns its price, compare-at price and cost."""

from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shelfsync.config.prices import PricesConfig
from shelfsync.config.settings import Config
from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.core.money import format_cents, parse_cents
from shelfsync.core.parsing.text import repair_mojibake, sanitize_single_line
from shelfsync.model.prices import FIXED_PRICE_CONFLICT_CODE, PriceQuote, PriceValue
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.resources.prices import formula
from shelfsync.resources.prices.formula import PricingInput

if TYPE_CHECKING:
    # At run time this would import the database layer into rules.py.
    from shelfsync.offers.listing import Listing

PRICING_FIELDS = (
    "price",
    "compare_at",
    "list_price",
    "minimum_price",
    "cost",
    "tax_rate",
    "condition",
    "category",
    "vendor",
)
PRICE_CACHE_SIZE = 20_000
MISSING_PRICE_MESSAGE = "the item has a quantity, and no price feed of its supplier lists it"

# The price, a message that says why it cannot be calculated, or None if no feed provides one.
PriceResult = PriceValue | str | None


class PriceCalculator:
    """Calculates the prices of listings under one configuration."""

    def __init__(self, config: Config) -> None:
        self._settings = settings = config.prices
        self._conditions = ConditionNormalizer(config.products.conditions)
        rules = settings.rules if settings else []
        all_tests = settings.get_tests_by_name().values() if settings else ()
        self._tested_fields = [
            field
            for field in ("condition", "category", "vendor")
            if any(getattr(rule, field) is not None for rule in all_tests)
        ]
        self._tested_headers = settings.get_rule_columns() if settings else set()
        self._has_minimum_margin = bool(settings and settings.has_minimum_margin())

        required_fields = list(self._tested_fields)
        price_feeds = config.get_feeds_with_field("price").values()
        default_basis = settings.basis if settings else None
        if self._has_minimum_margin or any((feed.basis or default_basis) == "net" for feed in price_feeds):
            required_fields.append("tax_rate")
        if any(rule.max_percent_of_list for rule in rules):
            required_fields += ["list_price", "compare_at"]
        required_fields.append("minimum_price")
        self._has_list_price = bool(config.get_feeds_with_field("list_price"))
        self._has_minimum_price = bool(config.get_feeds_with_field("minimum_price"))
        self._required_sources = [
            (field, feed_name)
            for field in required_fields
            for feed_name in config.get_feeds_with_field(field)
        ]
        # A feed has far fewer distinct prices than rows.
        self._build_quote_cached = lru_cache(maxsize=PRICE_CACHE_SIZE)(self._build_quote)

    def calculate_price(
        self, listing: "Listing", warnings: list[str], explanation_steps: list[str] | None = None
    ) -> PriceValue | None:
        """Return the amounts of `calculate_quote`."""
        quote = self.calculate_quote(listing, warnings, explanation_steps)
        return quote.value if quote else None

    def calculate_quote(
        self, listing: "Listing", warnings: list[str], explanation_steps: list[str] | None = None
    ) -> PriceQuote | None:
        """Return the price of `listing` before any scheduled sale, or None if no feed provides one.

        An invalid compare-at price or cost is omitted, with a message in `warnings`. If the price cannot be
        calculated, raise `ParseError` or `FeedConflictError`.
        """
        quote = self._calculate_item_quote(listing, warnings, explanation_steps)
        if quote and quote.is_fixed and len(listing.get_rows_by_item()) > 1:
            self._validate_fixed_price(listing, quote.price)
        return quote

    def _validate_fixed_price(self, listing: "Listing", cents: int) -> None:
        """Raise `ParseError` if an item in stock has a fixed price other than `cents`."""
        for item in listing.list_in_stock_items():
            try:
                quote = self._calculate_item_quote(listing.assume_item(item), [])
            except (ParseError, FeedConflictError):
                continue
            if quote and quote.is_fixed and quote.price != cents:
                raise ParseError(
                    f"the fixed price is {format_cents(cents)}, and {format_cents(quote.price)} from "
                    f"{item.supplier}: have one corrected, or skip its row",
                    code=f"{FIXED_PRICE_CONFLICT_CODE}:{item.supplier}",
                )

    def _calculate_item_quote(
        self, listing: "Listing", warnings: list[str], explanation_steps: list[str] | None = None
    ) -> PriceQuote | None:
        if self._settings is None:
            return None
        feed_name = listing.get_source_feed("price")
        if feed_name is None:
            if listing.is_price_missing():
                raise ParseError(MISSING_PRICE_MESSAGE, code="price_row_missing")
            return None
        self._require_loaded_feeds(listing)
        pricing_input = self._build_pricing_input(listing, feed_name, self._settings, warnings)
        if explanation_steps is None:
            quote = self._build_quote_cached(pricing_input)
        else:
            quote = self._build_quote(pricing_input, explanation_steps)
        compare_at = quote.compare_at if listing.has_ever_had_field("compare_at") else None
        return replace(quote, compare_at=compare_at, cost=_get_cost_cents(listing, warnings))

    def try_calculate_price(self, listing: "Listing", warnings: list[str]) -> PriceResult:
        """Return the result of `calculate_price`, or the message of its error."""
        result = self.try_calculate_quote(listing, warnings)
        return result.value if isinstance(result, PriceQuote) else result

    def try_calculate_quote(self, listing: "Listing", warnings: list[str]) -> PriceQuote | str | None:
        """Return the result of `calculate_quote`, or the message of its error."""
        try:
            return self.calculate_quote(listing, warnings)
        except (ParseError, FeedConflictError) as error:
            return error.message

    def _build_quote(
        self, pricing_input: PricingInput, explanation_steps: list[str] | None = None
    ) -> PriceQuote:
        settings, conditions = self._settings, self._conditions
        assert settings
        price = formula.calculate_retail_price(pricing_input, settings, conditions, explanation_steps)
        regular_cents = price.cents
        if pricing_input.regular_price is not None:
            regular_input = replace(pricing_input, price=pricing_input.regular_price)
            regular_cents = formula.calculate_retail_price(regular_input, settings, conditions).cents
        # During a sale, only the price history can give the compare-at price.
        compare_at = None if price.cents < regular_cents else pricing_input.compare_at
        return PriceQuote(
            price=price.cents,
            compare_at=formula.calculate_compare_at_cents(compare_at, price.cents),
            cost=None,
            regular_price=max(regular_cents, price.cents),
            sale_period=pricing_input.sale_period,
            floor=price.floor_cents,
            is_fixed=price.is_fixed,
            minimum_price=parse_cents(pricing_input.minimum_price or "0"),
            sale_numbers=formula.list_matching_sale_numbers(pricing_input, settings, conditions),
        )

    def _build_pricing_input(
        self, listing: "Listing", feed_name: str, settings: PricesConfig, warnings: list[str]
    ) -> PricingInput:
        """Read only the values that the settings use, as any other would cause cache misses."""
        row = listing.get_rows_by_feed("price")[feed_name][0]
        terms = row.get_price_terms()
        needs_tax_rate = self._has_minimum_margin or (terms.basis or settings.basis) == "net"
        texts_by_field = {}
        for field in self._tested_fields:
            texts_by_field[field] = sanitize_single_line(listing.get_text(field) or "")
        rule_cells: tuple[tuple[str, str | None], ...] = ()
        if self._tested_headers:
            cells = ((header, row.get_column_text(header)) for header in self._tested_headers)
            rule_cells = tuple([(header, text and repair_mojibake(text)) for header, text in cells])
        compare_at = _get_optional_number(listing, "compare_at", warnings)
        list_price = _get_optional_number(listing, "list_price", warnings) if self._has_list_price else None
        return PricingInput(
            feed_name=feed_name,
            price=listing.get_number("price"),
            list_price=list_price or compare_at,
            compare_at=compare_at,
            minimum_price=listing.get_number("minimum_price") if self._has_minimum_price else None,
            tax_rate=listing.get_number("tax_rate") if needs_tax_rate else None,
            condition=texts_by_field.get("condition", ""),
            category=texts_by_field.get("category", ""),
            basis=terms.basis,
            is_fixed=terms.is_fixed,
            regular_price=terms.regular_price,
            sale_period=terms.sale_period,
            vendor=texts_by_field.get("vendor", ""),
            rule_cells=rule_cells,
            cost=listing.get_number("cost") if self._has_minimum_margin else None,
        )

    def _require_loaded_feeds(self, listing: "Listing") -> None:
        """Raise `ParseError` if a required field's feed is not loaded, as a default would misprice."""
        for field, feed_name in self._required_sources:
            if feed_name not in listing.batch.views and not listing.get_rows_by_feed(field):
                raise ParseError(f"feed {feed_name}, which provides the {field}, has not been loaded yet")


def get_supplier_cost_cents(listing: "Listing", stored_cost_cents: int | None) -> int | None:
    """Return the supplier's cost, or `stored_cost_cents` if no feed with a cost column has a row."""
    if "cost" in listing.batch.unmapped_fields:
        return stored_cost_cents
    try:
        if cost_cents := _get_cost_cents(listing, []):
            return cost_cents
        return None if listing.get_rows_by_feed("cost") else stored_cost_cents
    except FeedConflictError:
        return None


def _get_cost_cents(listing: "Listing", warnings: list[str]) -> int | None:
    if "cost" in listing.batch.unmapped_fields:
        return None
    cost = _get_optional_number(listing, "cost", warnings)
    if cost is None and listing.has_ever_had_field("cost") and listing.get_rows_by_item():
        # Derive the cost from the selected item's price, or the shop would keep another supplier's cost.
        cost = listing.get_unit_cost()
    return parse_cents(cost) if cost and cost.is_finite() and formula.is_valid_price(cost) else None


def _get_optional_number(listing: "Listing", field: str, warnings: list[str]) -> Decimal | None:
    """Return the value of `field`. For an invalid one, append a message to `warnings` and return None."""
    try:
        return listing.get_number(field)
    except ParseError as error:
        warnings.append(f"{field} is left out: {error}")
        return None

"""Detects, for `init`, what qualifies a feed's prices: dates, currencies, a parent's price and the markup."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from statistics import median

from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.config.feeds import MONEY_FIELDS
from shelfsync.config.products import DEFAULT_CONDITION_SYNONYMS
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.cells import clean_code_cell, normalize_header
from shelfsync.core.parsing.numbers import can_denote_currency, is_number, split_header_currencies
from shelfsync.feeds.formats.paths import FALLBACK_SEPARATOR
from shelfsync.feeds.header_words import split_header_words
from shelfsync.feeds.price_columns import find_sale_date_field, list_currency_variant_indexes
from shelfsync.feeds.row import FeedRow
from shelfsync.offers.conditions import ConditionNormalizer

# Of several currencies in a file, this one is previewed while the shop's is unknown.
DEFAULT_CURRENCY = "EUR"

# By the number of amounts, the median from which integers may be cents. Few amounts are weak evidence.
_MIN_MEDIAN_CENTS_BY_COUNT = {1: 1000, 3: 500, 10: 100}
_MINOR_UNIT_WORDS = frozenset(("cent", "cents", "ct", "pence", "rappen", "minor", "micros"))
_TRADE_HEADER_PATTERN = re.compile(r"trade|dealer|wholesale|reseller|cost|purchase|händler|einkauf|\bh?ek\b")
_RETAIL_HEADER_PATTERN = re.compile(r"vk|verkauf|selling|retail|regul")


def refine_price_columns(
    indexes_by_field: dict[str, list[int]], headers: list[str], currency: str | None
) -> None:
    """Add the date columns of a sale price, and prefer the money columns that are in `currency`."""
    if "sale_price" in indexes_by_field:
        for index, field in enumerate(map(find_sale_date_field, headers)):
            if field:
                indexes_by_field.setdefault(field, [index])
    for field in indexes_by_field.keys() & MONEY_FIELDS:
        for index in list_currency_variant_indexes(headers[indexes_by_field[field][0]], headers):
            if can_denote_currency(
                split_header_currencies(headers[index])[1][0], currency or DEFAULT_CURRENCY
            ):
                indexes_by_field[field] = [index]


def add_parent_price_fallback(settings: InitSettings, sample: FeedSample) -> Iterator[str]:
    """Map `price` to the variant's price or else its parent's, if some variants have none."""
    headers = sample.table.headers
    own_path = re.sub(r"\A(\.\./)+", "", str(settings.columns.get("price")))
    parent_path = next((path for path in (f"../{own_path}", f"../../{own_path}") if path in headers), None)
    if not parent_path or own_path not in headers:
        return
    if len(sample.list_column_values(headers.index(own_path))) < len(sample.records):
        settings.columns["price"] = own_path + FALLBACK_SEPARATOR + parent_path
        yield "A variant without a price takes that of its product."


def may_have_minor_units(sample: FeedSample, indexes_by_field: Mapping[str, list[int]]) -> bool:
    """Return whether the first of the mapped money columns may be in cents, by its header or its values."""
    indexes = next(filter(None, map(indexes_by_field.get, MONEY_FIELDS)), None)
    # ONIX and BMEcat define their amounts as major units.
    is_standardized = sample.table.is_onix or sample.locator.bmecat_paths_by_field
    if not indexes or is_standardized or "price_decimals" in indexes_by_field:
        return False
    if not _MINOR_UNIT_WORDS.isdisjoint(split_header_words(sample.table.headers[indexes[0]])):
        return True
    amounts = list(filter(is_number, map(clean_code_cell, sample.list_column_values(indexes[0]))))
    if not all(re.fullmatch("[0-9]{1,15}", amount) for amount in amounts):
        return False
    positive_amounts = list(filter(None, map(int, amounts)))
    return any(
        len(positive_amounts) >= min_count and median(positive_amounts) >= min_median
        for min_count, min_median in _MIN_MEDIAN_CENTS_BY_COUNT.items()
    )


def count_currencies(rows_by_sku: Mapping[str, list[FeedRow]]) -> Counter[str]:
    """Return how many rows name each currency code or symbol for their price."""
    currencies = (row.get_currency() for rows in rows_by_sku.values() for row in rows)
    return Counter(currency.upper() for currency in currencies if currency)


def describe_currencies(currency_counts: Counter[str], shop_currency: str | None) -> Iterator[str]:
    """Yield advice on `exchange_rate`, unless all prices are known to be in the shop's currency."""
    names = ", ".join(sorted(currency_counts)[:10])
    if shop_currency is None and names:
        yield (
            f"The feed's prices are in {names}. If the shop's are not, set currency and exchange_rate: "
            "a price in another currency is set aside."
        )
    elif shop_currency and not all(can_denote_currency(name, shop_currency) for name in currency_counts):
        yield (
            f"The feed's prices are in {names}, and the shop's in {shop_currency}. "
            "A price in another currency is set aside, unless you set currency and exchange_rate."
        )


def is_trade_price(settings: InitSettings, rows_by_sku: Mapping[str, list[FeedRow]]) -> bool:
    """Return whether the price column has what the shop pays, by its header or by the retail amounts."""
    header = normalize_header(str(settings.columns.get("price", "")))
    if _TRADE_HEADER_PATTERN.search(header):
        return True
    if _RETAIL_HEADER_PATTERN.search(header) or settings.price_bound:
        return False
    conditions = ConditionNormalizer(DEFAULT_CONDITION_SYNONYMS)
    comparisons = []
    for row, *_ in rows_by_sku.values():
        condition = row.get_text("condition")
        # A used copy retails below the list price.
        if not condition or conditions.is_same_condition(condition, "new"):
            with suppress(ParseError):
                comparisons += _compare_with_retail_amounts(row, settings)
    return 2 * sum(comparisons) > len(comparisons)


def _compare_with_retail_amounts(row: FeedRow, settings: InitSettings) -> list[bool]:
    """Return whether the price is that of a trade buyer, as a list that is empty without evidence."""
    price, cost = row.get_number("price"), row.get_number("cost")
    if not price:
        return []
    if cost:
        return [price <= cost]
    retail_amounts = [row.get_number("minimum_price"), row.get_number("list_price")]
    if settings.basis == "net":
        price *= 1 + (row.get_number("tax_rate") or Decimal(str(settings.tax_rate or 0))) / 100
    retail_amount = max(filter(None, retail_amounts), default=None)
    return [price < retail_amount * Decimal("0.99")] if retail_amount else []

"""Detects, for `init`, the settings that the prices and sales rights of an ONIX or BMEcat file imply."""

from collections.abc import Iterator

from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.feeds.formats.supply import BMECAT_SUPPLY_COLUMN, SUPPLY_COLUMN, Supply, decode_supplies
from shelfsync.feeds.supply_selection import BMECAT_PRICE_TYPES, OnixSelector
from shelfsync.model.candidate_prices import Market


def list_supplies(sample: FeedSample) -> list[Supply]:
    """Return the supplies of all sampled records."""
    column_index = sample.table.headers.index(SUPPLY_COLUMN if sample.table.is_onix else BMECAT_SUPPLY_COLUMN)
    return [supply for cell in sample.list_column_values(column_index) for supply in decode_supplies(cell)]


def describe_onix_restrictions(sample: FeedSample, currency: str | None) -> Iterator[str]:
    """Yield whether `country` is needed, and how many products are digital."""
    selector = OnixSelector(Market(currency, None, clock.get_calendar_time()), "UTC")
    rows = (dict(zip(sample.table.headers, record.cells, strict=True)) for record in sample.records)
    errors = (error for row in rows for error in selector.derive_cells(row).errors.values())
    if any(getattr(error.message, "code", "") == "missing_setting:country" for error in errors):
        yield 'The prices or sales rights differ by country: set the shop\'s country, as in country = "DE".'
    if digital_count := sample.table.digital_product_count:
        yield format_count(digital_count, "digital product[s] [is|are] left out.")


def detect_bmecat_columns_with_values(sample: FeedSample) -> tuple[dict[str, list[int]], str | None]:
    """Return the column index of each field that the sampled articles have, and the basis of their prices."""
    prices = [
        price
        for supply in list_supplies(sample)
        for price in supply.prices
        if price.type in BMECAT_PRICE_TYPES
    ]
    indexes_by_field = {}
    for field, path in sample.locator.bmecat_paths_by_field.items():
        index = sample.table.headers.index(path)
        values = sample.list_column_values(index)
        has_values_by_field = {
            "price": bool(prices),
            "tax_rate": any(price.tax_rate for price in prices),
            "image": any("http" in value for value in values),
        }
        if has_values_by_field.get(field, bool(values)):
            indexes_by_field[field] = [index]
    # Each price states its own basis. "net" makes `init` ask for a missing tax rate.
    return indexes_by_field, max(
        (BMECAT_PRICE_TYPES[price.type].basis or "" for price in prices), default=None
    )

"""Previews feed rows for `init` as they would appear in the shop, without a database."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.config.settings import Config
from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.core.money import format_cents
from shelfsync.core.parsing.text import truncate_at_word
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.listing import Listing, ListingBatch
from shelfsync.offers.row_index import RowsBySku
from shelfsync.resources.prices.calculator import PriceCalculator
from shelfsync.resources.products.content_builder import ContentBuilder
from shelfsync.resources.products.fields import TAGS, TITLE
from shelfsync.store.run_log import sanitize_line

_MAX_TITLE_LENGTH = 60


class _InMemoryRowSource(NamedTuple):
    """A `FeedRowSource` for sampled rows."""

    config: Feed
    rows_by_sku: RowsBySku

    def get_rows_by_sku(self, skus: Sequence[str]) -> RowsBySku:
        return self.rows_by_sku


def format_row_previews(config: Config, feed_name: str, rows_by_sku: RowsBySku) -> list[str]:
    """Return one line per SKU with its title, tags, price and quantity, or the errors in those."""
    row_source = _InMemoryRowSource(config.feeds[feed_name], rows_by_sku)
    listings = ListingBatch({feed_name: row_source}, list(rows_by_sku)).list_listings()
    return [sanitize_line(" · ".join(_iter_preview_parts(config, listing))) for listing in listings]


def _iter_preview_parts(config: Config, listing: Listing) -> Iterator[str]:
    yield listing.sku
    for describe in (_describe_content, _describe_price, _describe_stock):
        try:
            yield from describe(config, listing)
        except (ParseError, FeedConflictError) as error:
            yield f"({error})"


def _describe_content(config: Config, listing: Listing) -> Iterator[str]:
    if listing.get_rows_by_feed("title"):
        row = ContentBuilder(config.products).build_row(listing, is_title_required=True)
        yield truncate_at_word(str(row.fields[TITLE.key]), _MAX_TITLE_LENGTH)
        yield from map(str, row.fields[TAGS.key])
        yield from (f"({warning})" for warning in row.warnings)


def _describe_price(config: Config, listing: Listing) -> Iterator[str]:
    if quote := PriceCalculator(config).calculate_price(listing, []):
        price = format_cents(quote.price or 0)
        yield f"{price} instead of {format_cents(quote.compare_at)}" if quote.compare_at else price


def _describe_stock(config: Config, listing: Listing) -> Iterator[str]:
    for feed_name, rows in listing.get_rows_by_feed("quantity").items():
        yield f"{get_total_quantity(rows, config.feeds[feed_name])} in stock"

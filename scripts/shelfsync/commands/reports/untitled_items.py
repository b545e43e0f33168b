"""Finds the items that would be created if they had a title, for `list no-title`, `status` and `doctor`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from shelfsync.config.settings import Config
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.db.sql import Db
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.listing import Listing, ListingBatch
from shelfsync.offers.product_settings import get_product_settings, list_feeds_preventing_creation
from shelfsync.offers.supplier_selection import create_supplier_selector
from shelfsync.offers.view import open_feed_views
from shelfsync.store import list_queries

SKU_BATCH_SIZE = 2000


class UntitledItem(NamedTuple):
    """A row of `list no-title`."""

    sku: str
    feed_name: str
    # The article numbers in that feed, separated by commas.
    supplier_sku: str
    barcode: str
    reason: str


def list_untitled_items(db: Db, config: Config, *, is_marked: bool = True) -> list[UntitledItem]:
    """Return the offered items that are not in the shop and have no title, if any feed has titles.

    With `is_marked`, the last mark has quarantined the rows with a blank title, so the others are not read.
    """
    title_feed_names = config.get_feeds_with_field("title")
    if not title_feed_names:
        return []
    feed_names = list(config.get_feeds_with_field("quantity") or config.get_feeds_with_field("price"))
    candidate_skus = list_queries.list_unlinked_skus(db, feed_names, title_feed_names if is_marked else ())
    return list(_iter_untitled_items(db, config, feed_names, sorted(candidate_skus)))


def _iter_untitled_items(
    db: Db, config: Config, feed_names: list[str], candidate_skus: list[str]
) -> Iterator[UntitledItem]:
    views = open_feed_views(db, config)
    supplier_selector = create_supplier_selector(db, config, views)
    for skus in iter_batches(candidate_skus, SKU_BATCH_SIZE):
        for listing in ListingBatch(views, skus, supplier_selector).list_listings():
            # An item with an invalid or conflicting row is in the list "set-aside".
            with suppress(ParseError, FeedConflictError):
                if _lacks_title(config, listing) and (
                    feed_name := _find_offering_feed(config, listing, feed_names)
                ):
                    barcode = listing.get_text("barcode") or ""
                    rows = listing.batch.get_rows_by_sku(feed_name)[listing.sku]
                    numbers = dict.fromkeys(row.get_article_number() or listing.sku for row in rows)
                    yield UntitledItem(
                        listing.sku,
                        feed_name,
                        ", ".join(numbers),
                        barcode,
                        describe_missing_title(config, listing),
                    )


def describe_missing_title(config: Config, listing: Listing) -> str:
    """Return why `listing` has no title."""
    catalog_names = [name for name, feed in config.get_feeds_with_field("title").items() if feed.enriches]
    if not catalog_names:
        return (
            "its title is blank" if listing.get_rows_by_feed("title") else "no feed with titles lists its SKU"
        )
    if listing.sku not in listing.batch.barcode_keys_by_sku:
        return "it has no barcode to look up in a catalogue"
    for name in catalog_names:
        if name not in listing.batch.views:
            return f"the catalogue {name} has not been loaded"
        if listing.batch.get_rows_by_sku(name).get(listing.sku):
            return f"its record in the catalogue {name} has no title"
    return "no catalogue has its barcode"


def _lacks_title(config: Config, listing: Listing) -> bool:
    title = listing.get_text("title")
    # A variant with a blank title takes that of its group.
    return title is None or not (title or get_product_settings(config, listing).group_by)


def _find_offering_feed(config: Config, listing: Listing, feed_names: Iterable[str]) -> str | None:
    """Return the first of `feed_names` whose rows call for a new variant, or None."""
    if listing.is_withdrawn() or list_feeds_preventing_creation(config, listing):
        return None
    creates_out_of_stock = get_product_settings(config, listing).create_out_of_stock
    for name in filter(listing.batch.views.__contains__, feed_names):
        feed, rows = config.feeds[name], listing.batch.get_rows_by_sku(name).get(listing.sku)
        if rows and (
            creates_out_of_stock or not feed.has_field("quantity") or get_total_quantity(rows, feed)
        ):
            return name
    return None

"""Looks up the titles that reports print beside SKUs."""

from collections.abc import Collection

from shelfsync.core.batching import iter_batches
from shelfsync.core.parsing.text import sanitize_single_line
from shelfsync.offers.listing import Listing, ListingBatch
from shelfsync.offers.view import open_feed_views
from shelfsync.store import sku_search
from shelfsync.store.context import ReadContext, RunContext

SKU_BATCH_SIZE = 2000


def get_titles_by_sku(context: ReadContext | RunContext, skus: Collection[str]) -> dict[str, str]:
    """Return a title for each of `skus`, or "" if none is known.

    In order of precedence, it is the title in the shop, the one last written to a product with several
    variants, the one in a feed, or one that was stored earlier.
    """
    db = context.db
    views = open_feed_views(db, context.config)
    titles_by_sku: dict[str, str] = {}
    for batch in iter_batches(dict.fromkeys(skus), SKU_BATCH_SIZE):
        titles_by_sku |= sku_search.get_parent_titles_by_sku(db, batch)
        titles_by_sku |= sku_search.get_remote_titles_by_sku(db, batch)
        remaining_skus = [sku for sku in batch if sku not in titles_by_sku]
        for listing in ListingBatch(views, remaining_skus).list_listings():
            titles_by_sku[listing.sku] = _get_feed_title(listing)
        titles_by_sku |= sku_search.get_stored_titles_by_sku(
            db, [sku for sku in batch if not titles_by_sku[sku]]
        )
    return titles_by_sku


def _get_feed_title(listing: Listing) -> str:
    """Return the first title in the listing's rows that is not blank, or ""."""
    for rows in listing.get_rows_by_feed("title").values():
        for row in rows:
            if title := row.get_text("title"):
                return sanitize_single_line(title)
    return ""

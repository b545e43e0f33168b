"""Finds the items that a query of `explain` names: by SKU, by barcode, or by words of title and author."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from shelfsync.commands.reports.sku_resolution import MAX_CANDIDATES, list_sku_spellings
from shelfsync.commands.reports.word_patterns import compile_word_pattern
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.barcodes import get_barcode_key, is_isbn
from shelfsync.feeds.columns import build_cell_keys, get_column_index
from shelfsync.model.supplier_items import ItemMatch
from shelfsync.offers.listing import Listing, ListingBatch
from shelfsync.offers.supplier_selection import create_supplier_selector
from shelfsync.offers.view import open_feed_views
from shelfsync.store import sku_search, variants
from shelfsync.store.context import ReadContext
from shelfsync.store.feed_states import get_feed_state
from shelfsync.store.filtered_rows import FilteredRow

_BARCODE_PATTERN = re.compile(r"(isbn:?)?[\d\s‐-―-]{7,}x?", re.IGNORECASE)


class _BarcodeQuery(NamedTuple):
    key: str
    # The digits that all notations of the barcode share, such as an ISBN-10 and its ISBN-13.
    digits: str


def search_skus(
    context: ReadContext, query: str, filtered_row_limit: int, matches: Sequence[ItemMatch] = ()
) -> tuple[list[str], list[FilteredRow]]:
    """Return the SKUs that match `query`, or else the matching rows that a feed's filter excludes.

    An identifier takes precedence over words: the SKU 1984 does not find Orwell's novel. `matches` are the
    supplier items that `query` names.
    """
    skus = [*list_sku_spellings(context, query), *(match.sku for match in matches if match.sku)]
    skus = skus or _search_by_barcode(context, query) or _search_with_prefixes(context, query)
    if skus or matches:
        return list(dict.fromkeys(skus)), []
    if filtered_rows := _search_filtered_rows_by_identifier(context, query):
        return [], filtered_rows[:filtered_row_limit]
    word_patterns = [compile_word_pattern(word) for word in query.split()]
    if not word_patterns:
        return [], []
    if skus := _search_by_words(context, word_patterns):
        return skus, []
    return [], sku_search.search_filtered_rows_by_words(
        context.db, context.config.feeds, word_patterns, filtered_row_limit
    )


def load_listings(context: ReadContext, skus: list[str]) -> list[Listing]:
    """Return the listing of each distinct SKU in `skus`, sorted by SKU."""
    views = open_feed_views(context.db, context.config)
    supplier_selector = create_supplier_selector(context.db, context.config, views)
    return ListingBatch(views, sorted(set(skus)), supplier_selector).list_listings()


def _search_with_prefixes(context: ReadContext, query: str) -> list[str]:
    """Return the SKUs that consist of a feed's `sku_prefix` and the article number `query`."""
    prefixes = sorted({feed.sku_prefix for feed in context.config.feeds.values()} - {""})
    return [sku for prefix in prefixes for sku in list_sku_spellings(context, prefix + query)]


def _parse_barcode_query(query: str) -> _BarcodeQuery | None:
    """Return the search terms for `query`, or None if it does not look like a barcode."""
    key = get_barcode_key(query) if _BARCODE_PATTERN.fullmatch(query) else ""
    if not key:
        return None
    return _BarcodeQuery(key, key[3:12] if is_isbn(key) else key.lstrip("0"))


def _search_by_barcode(context: ReadContext, query: str) -> list[str]:
    """Return the SKUs that have the barcode `query` in the shop or in a feed."""
    barcode_query = _parse_barcode_query(query)
    if barcode_query is None:
        return []
    barcode_feeds = context.config.get_feeds_with_field("barcode")
    candidates = sku_search.search_skus_by_digits(
        context.db, barcode_feeds, barcode_query.digits, MAX_CANDIDATES
    )
    variants_by_sku = variants.get_variants_by_sku(context.db, candidates)
    skus = []
    for listing in load_listings(context, candidates):
        barcodes = _list_field_texts(listing, "barcode")
        if variant := variants_by_sku.get(listing.sku):
            barcodes.append(variant.barcode or "")
        if barcode_query.key in map(get_barcode_key, barcodes):
            skus.append(listing.sku)
    return skus


def _search_filtered_rows_by_identifier(context: ReadContext, query: str) -> list[FilteredRow]:
    """Return the filtered rows whose SKU or barcode is `query`."""
    barcode_key, digits = _parse_barcode_query(query) or (None, None)
    candidates = sku_search.search_filtered_rows_by_identifier(
        context.db, context.config.feeds, query, digits, MAX_CANDIDATES
    )
    return [
        row
        for row in candidates
        if row.sku.casefold() == query.casefold() or get_barcode_key(row.barcode) == barcode_key
    ]


def _search_by_words(context: ReadContext, word_patterns: sku_search.WordPatterns) -> list[str]:
    """Return the SKUs whose title and author, taken together, match all `word_patterns`."""
    texts_by_sku = sku_search.search_remote_titles(context.db, word_patterns, MAX_CANDIDATES)
    candidates = []
    for feed_name, feed in context.config.get_feeds_with_field("title").items():
        if feed.enriches:
            # A catalogue is too large to scan, so the titles that its items were created with stand in.
            texts_by_sku = (
                sku_search.search_stored_titles(context.db, word_patterns, MAX_CANDIDATES) | texts_by_sku
            )
            continue
        cell_keys = _list_searchable_cell_keys(context, feed_name)
        candidates += sku_search.search_feed_rows_by_words(
            context.db, feed_name, cell_keys, word_patterns, MAX_CANDIDATES
        )
    for listing in load_listings(context, candidates):
        feed_texts = _list_field_texts(listing, "title") + _list_field_texts(listing, "author")
        texts_by_sku[listing.sku] = " ".join([texts_by_sku.get(listing.sku, ""), *feed_texts])
    return sorted(
        sku for sku, text in texts_by_sku.items() if all(pattern.search(text) for pattern in word_patterns)
    )


def _list_searchable_cell_keys(context: ReadContext, feed_name: str) -> list[str]:
    """Return the keys under which a feed's rows store the title and the author."""
    feed = context.config.feeds[feed_name]
    schema = get_feed_state(context.db, feed_name).schema
    headers = schema.headers if schema else []
    cell_keys = []
    for column in (*feed.list_columns("title"), *feed.list_columns("author")):
        # The file may lack a mapped column.
        with suppress(InvalidFeedError):
            cell_keys.append(build_cell_keys(headers)[get_column_index(column, headers)])
    return cell_keys


def _list_field_texts(listing: Listing, field: str) -> list[str]:
    """Return the text of `field` in each of the listing's rows, from all suppliers."""
    rows_by_feed = listing.get_all_rows_by_feed(field)
    return [row.get_text(field) or "" for rows in rows_by_feed.values() for row in rows]

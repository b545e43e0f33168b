"""Resolves the SKUs on a command line, which may be typed in any case, to their stored spelling."""

from collections.abc import Iterable

from shelfsync.core.parsing.barcodes import get_barcode_key
from shelfsync.store import sku_search
from shelfsync.store.context import ReadContext, RunContext

# A search in the database may return false positives. This many are checked.
MAX_CANDIDATES = 500


def resolve_sku_spellings(
    context: ReadContext | RunContext, typed_skus: Iterable[str], *, include_ambiguous: bool = False
) -> tuple[str, ...]:
    """Return the stored spelling of each of `typed_skus`. An unknown SKU is returned as typed.

    So is one that matches several SKUs, because a command must not modify the wrong one. A read-only
    command can set `include_ambiguous` to get all of them.
    """
    skus = []
    for typed_sku in typed_skus:
        spellings = list_sku_spellings(context, typed_sku)
        if len(spellings) == 1 or (spellings and include_ambiguous):
            skus += spellings
        else:
            skus.append(typed_sku)
    return tuple(skus)


def list_sku_spellings(context: ReadContext | RunContext, typed_sku: str) -> list[str]:
    """Return the stored SKU that equals `typed_sku` or else those that differ from it only in case."""
    db, config = context.db, context.config
    sku = typed_sku.strip()
    if config.shop.match_by == "barcode":
        sku = get_barcode_key(sku)
    if sku_search.is_known_sku(db, config.feeds, sku):
        return [sku]
    candidates = sku_search.search_skus_ignoring_case(db, config.feeds, sku, MAX_CANDIDATES)
    return [candidate for candidate in candidates if candidate.casefold() == sku.casefold()]

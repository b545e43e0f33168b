"""Finds the SKUs that give one book different fixed prices, of which at most one is lawful."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.core.money import format_cents
from shelfsync.core.parsing.barcodes import get_standard_barcode_key
from shelfsync.db.sql import Db
from shelfsync.model.changes import PendingChange
from shelfsync.model.prices import FIXED_PRICE_CONFLICT_CODE, PriceQuote
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.listing import Listing
from shelfsync.store import fixed_price_skus, queue
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PRICE, PRODUCT

# A bound on the work for one SKU. Few books have more than two new copies under different SKUs.
MAX_COMPARED_SKUS = 20


class FixedPriceChecker:
    """Compares fixed prices across SKUs, within a mark's transaction."""

    def __init__(
        self,
        db: Db,
        load_listings: Callable[[Sequence[str]], list[Listing]],
        calculate_quote: Callable[[Listing, list[str]], PriceQuote | None],
    ) -> None:
        self._db = db
        self._load_listings = load_listings
        self._calculate_quote = calculate_quote

    def validate_price(self, listing: Listing, cents: int) -> None:
        """Raise `ParseError` if a SKU in stock has the listing's barcode and another fixed price."""
        barcode_key = _get_barcode_key(listing)
        if not barcode_key:
            return
        skus = fixed_price_skus.list_skus(self._db, barcode_key)
        is_new = listing.sku not in skus
        if is_new:
            fixed_price_skus.insert_sku(self._db, barcode_key, listing.sku)
        other_skus = [sku for sku in skus if sku != listing.sku][:MAX_COMPARED_SKUS]
        if not other_skus:
            return
        for other_listing in self._load_listings(other_skus):
            other_cents = self._find_offered_fixed_price(other_listing, barcode_key)
            if other_cents and other_cents != cents:
                if is_new:
                    # The other SKUs were decided without this one.
                    emit_event(self._db, Event.FIXED_PRICE_CHANGED, other_skus)
                raise ParseError(
                    f"the fixed price is {format_cents(cents)}, and {format_cents(other_cents)} for "
                    f"{other_listing.sku} with the same barcode: have one corrected, or skip its row",
                    code=FIXED_PRICE_CONFLICT_CODE,
                )
        changes: list[PendingChange[Any]] = [
            *queue.list_changes(self._db, PRICE, other_skus),
            *queue.list_changes(self._db, PRODUCT, other_skus),
        ]
        blocked_skus = [change.sku for change in changes if change.message_code == FIXED_PRICE_CONFLICT_CODE]
        emit_event(self._db, Event.FIXED_PRICE_CHANGED, blocked_skus)

    def _find_offered_fixed_price(self, listing: Listing, barcode_key: str) -> int | None:
        """Return the listing's fixed price in cents, or None unless it is in stock with `barcode_key`."""
        with suppress(ParseError, FeedConflictError):
            quantities = [
                get_total_quantity(rows, listing.batch.views[feed_name].config)
                for feed_name, rows in listing.get_rows_by_feed("quantity").items()
            ]
            if _get_barcode_key(listing) == barcode_key and (any(quantities) or not quantities):
                quote = self._calculate_quote(listing, [])
                return quote.price if quote and quote.is_fixed else None
        return None


def _get_barcode_key(listing: Listing) -> str:
    try:
        return get_standard_barcode_key(listing.get_text("barcode") or "")
    except FeedConflictError:
        return ""

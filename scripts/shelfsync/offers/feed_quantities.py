"""Computes the quantity of one SKU at each location from its rows in one feed."""

from collections.abc import Mapping, Sequence

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import ParseError
from shelfsync.feeds.row import FeedRow

MAX_SHOPIFY_QUANTITY = 1_000_000_000


def get_total_quantity(rows: Sequence[FeedRow], feed: Feed) -> int:
    """Return the sum over all locations. Raise `ParseError` as `filter_in_stock_locations` does."""
    return sum(filter_in_stock_locations(get_quantities_by_location(rows, feed)).values())


def filter_in_stock_locations(quantities_by_location: Mapping[str, int | ParseError]) -> dict[str, int]:
    """Return the positive quantities. If there are none, raise the first `ParseError` among the values."""
    in_stock_quantities = {
        location_name: quantity
        for location_name, quantity in quantities_by_location.items()
        if isinstance(quantity, int) and quantity
    }
    if not in_stock_quantities:
        for quantity in quantities_by_location.values():
            if isinstance(quantity, ParseError):
                raise quantity
    return in_stock_quantities


def get_quantities_by_location(rows: Sequence[FeedRow], feed: Feed) -> dict[str, int | ParseError]:
    """Return the quantity, or the parse error, for each location that `feed` or one of `rows` names."""
    return {
        location_name: _aggregate_quantities(location_rows, location_name, feed) if location_rows else 0
        for location_name, location_rows in group_rows_by_location(rows, feed).items()
    }


def group_rows_by_location(rows: Sequence[FeedRow], feed: Feed) -> dict[str, Sequence[FeedRow]]:
    """Return the rows that apply to each location. Without a location column, every row applies to all."""
    if "location" not in feed.columns:
        return dict.fromkeys(feed.list_location_names(), rows)
    rows_by_location: dict[str, list[FeedRow]] = {name: [] for name in feed.list_location_names()}
    for row in rows:
        location_name = row.get_location_name()
        if location_name is not None:
            rows_by_location.setdefault(location_name, []).append(row)
    return dict(rows_by_location)


def _aggregate_quantities(rows: Sequence[FeedRow], location_name: str, feed: Feed) -> int | ParseError:
    """Return the minimum or the sum of the valid quantities, according to `feed.duplicates`."""
    quantities = []
    last_error = None
    for row in rows:
        try:
            quantity = row.get_quantity(location_name)
        except ParseError as error:
            last_error = error
            continue
        if quantity is not None:
            quantities.append(max(int(quantity), 0))
    if not quantities:
        return last_error or ParseError("the quantity is blank")
    total = sum(quantities) if feed.duplicates == "sum" else min(quantities)
    if total > MAX_SHOPIFY_QUANTITY:
        return ParseError(
            f"{total} is too large for a quantity: check the feed's columns.quantity",
            code="quantity_too_large",
        )
    return total

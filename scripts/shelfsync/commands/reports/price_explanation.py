"""The lines of `explain` that derive a price: the formula, the sales and the price history."""

from collections.abc import Iterator

from msgspec import UNSET

from shelfsync.commands.reports.change_formatting import ChangeFormatter
from shelfsync.core import clock
from shelfsync.core.dates import Period, format_local_time
from shelfsync.core.money import format_cents
from shelfsync.model.prices import PriceQuote, PriceValue
from shelfsync.model.products import Variant
from shelfsync.offers.listing import Listing
from shelfsync.resources.prices.calculator import PriceCalculator
from shelfsync.resources.prices.sale_planner import SalePlanner, list_scheduled_sales
from shelfsync.resources.prices.sales import PRIOR_PRICE_DAYS
from shelfsync.store import meta, variants
from shelfsync.store.context import ReadContext


def format_price_calculation(context: ReadContext, listing: Listing) -> Iterator[str]:
    """Yield each step from the row's price to the value that the shop should show."""
    db, now = context.db, clock.get_calendar_time()
    # The calculator appends both its warnings and its steps to this list.
    steps: list[str] = []
    quote = PriceCalculator(context.config).calculate_quote(listing, steps, steps)
    if quote is None:
        return
    yield from steps
    variant = variants.get_variants_by_sku(db, [listing.sku]).get(listing.sku) or Variant(listing.sku)
    planner = SalePlanner(db, list_scheduled_sales(db, context.config), [variant], now)
    variant, value = planner.plan_value(variant, quote)
    time_zone = meta.get_time_zone(db)
    for period in listing.list_periods():
        if any(period) and not period.has_ended(now):
            yield f"the row has a date limit: {_format_period(period, time_zone)}"
    for sale in planner.list_matching_sales(variant, quote):
        if not sale.period.has_ended(now):
            yield f"sale {sale.number}: {sale.percent}% off, {_format_period(sale.period, time_zone)}"
            if sale.compute_sale_cents(quote.regular_price, 0) < quote.floor:
                yield f"  limited by the fixed price, minimum or margin of {format_cents(quote.floor)}"
    if value.sale is not UNSET:
        yield _format_prior_price(quote, value, value.sale.prior_price)
    yield f"→ {ChangeFormatter(db).format_value(value)}"
    for entry in planner.get_history(variant.sku):
        time = format_local_time(entry.until, time_zone)
        yield f"was {format_cents(entry.price)} until {time}" if entry.price else f"was created at {time}"


def _format_prior_price(quote: PriceQuote, value: PriceValue, prior_price: int) -> str:
    prefix = f"on sale instead of {format_cents(quote.regular_price)}"
    if not prior_price:
        return f"{prefix}; no price before the sale is known, so none is struck out"
    consequence = "which is struck out" if value.compare_at else "which is no higher, so none is struck out"
    return (
        f"{prefix}; the lowest price of the {PRIOR_PRICE_DAYS} days before the sale was "
        f"{format_cents(prior_price)}, {consequence}"
    )


def _format_period(period: Period, time_zone: str) -> str:
    limits = zip(("from", "until"), period, strict=True)
    return " ".join(f"{word} {format_local_time(time, time_zone)}" for word, time in limits if time)

"""Pure rules for sales: the discount of a scheduled sale, and the compare-at price during any sale."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.core.dates import Period
from shelfsync.core.money import parse_cents
from shelfsync.core.timestamps import subtract_days
from shelfsync.model.prices import PriceQuote, PriceValue, ReplacedPrice, Sale
from shelfsync.model.products import Variant
from shelfsync.resources.prices.guards import exceeds_jump_limit

# Article 6a of Directive 98/6/EC: a reduction refers to the lowest price of this many days before it.
PRIOR_PRICE_DAYS = 30
# For this long after a sale, its price is taken for a write that a rolled-back disk has lost.
LOST_WRITE_DAYS = 7


class ScheduledSale(NamedTuple):
    """One `[[prices.sales]]` table."""

    number: int
    percent: Decimal
    period: Period
    # Empty if the sale does not test collections.
    collection_names: frozenset[str] = frozenset()

    def includes_collections(self, collection_names: Collection[str]) -> bool:
        return not self.collection_names or not self.collection_names.isdisjoint(collection_names)

    def supersedes(self, other: "ScheduledSale") -> bool:
        """Return whether `other` cannot have set a price while this sale is still running."""
        return self.period.start <= other.period.start and self.percent >= other.percent

    def compute_sale_cents(self, regular_cents: int, floor_cents: int) -> int:
        """Return the sale's price. It has no price ending, so that the advertised percentage is true."""
        return max(parse_cents(regular_cents * (100 - self.percent) / 10_000), floor_cents, 1)


def select_running_sale(sales: Sequence[ScheduledSale], now: str) -> ScheduledSale | None:
    """Return the running sale with the highest percentage. Sales do not add up."""
    running_sales = [sale for sale in sales if sale.period.contains(now)]
    return max(running_sales, key=lambda sale: sale.percent) if running_sales else None


def apply_sales(
    quote: PriceQuote,
    variant: Variant,
    scheduled_sale: ScheduledSale | None,
    history: Sequence[ReplacedPrice],
) -> PriceValue:
    """Return the value that the shop should show under `scheduled_sale` and the feed's own sale.

    `history` covers the last `PRIOR_PRICE_DAYS`. A manual price is not discounted.
    """
    value, applied_sale = quote.value, variant.applied_sale
    price, period = quote.price, quote.sale_period
    if scheduled_sale:
        discounted_price = scheduled_sale.compute_sale_cents(quote.regular_price, quote.floor)
        keeps_manual_price = variant.manual_price and quote.price == variant.feed_price
        if discounted_price < price and (discounted_price == variant.price or not keeps_manual_price):
            price, period = discounted_price, scheduled_sale.period
    if price >= quote.regular_price:
        return replace(value, compare_at=0) if applied_sale and value.compare_at is None else value

    prior_price = _find_prior_price(variant, price, quote.regular_price, period, history)
    sale = Sale(
        quote.price, _get_trusted_regular_price(variant, quote), prior_price, period, quote.sale_period
    )
    return PriceValue(price, prior_price if prior_price > price else 0, value.cost, sale)


def _find_prior_price(
    variant: Variant, price: int, regular_price: int, period: Period, history: Sequence[ReplacedPrice]
) -> int:
    """Return the lowest price before the sale at `price` in `period`, or 0 if there is none."""
    applied_sale = variant.applied_sale
    # A sale continues if it is prolonged or deepened. A higher price with another end is a new one.
    if (
        applied_sale
        and period.start == applied_sale.period.start
        and (period.end == applied_sale.period.end or price <= (variant.price or 0))
    ):
        return applied_sale.prior_price
    # A variant that was created during the sale had no price before it.
    prices = [entry.price for entry in history if entry.price or "" < period.start <= entry.until]
    if price != variant.price:
        return min([variant.remote_price or 0, *prices])
    # The reduction is older than its record, so only the shop's compare-at price can tell the prior one.
    # Above `regular_price`, that is a list price.
    compare_at = variant.compare_at or 0
    return min([compare_at if compare_at <= regular_price else 0, *prices])


def _get_trusted_regular_price(variant: Variant, quote: PriceQuote) -> int:
    """Return the price to which the sale may return unguarded. A feed's sale must not hide a jump."""
    if quote.price == quote.regular_price or (not variant.sale and quote.price == variant.price):
        return quote.regular_price
    known_price = variant.applied_sale.regular_price if variant.applied_sale else variant.price
    if known_price and exceeds_jump_limit(known_price, quote.regular_price):
        return min(max(known_price, quote.price), quote.regular_price)
    return quote.regular_price


def list_presumed_prices(
    quote: PriceQuote, sales: Sequence[ScheduledSale], running_sale: ScheduledSale | None, gap: Period
) -> list[ReplacedPrice]:
    """Return the prices that `sales` give in `gap`, for which the history has no record."""
    return [
        ReplacedPrice(
            min(sale.compute_sale_cents(quote.regular_price, quote.floor), quote.regular_price),
            min(sale.period.end or gap.end, gap.end),
        )
        for sale in sales
        if sale.period.start < gap.end
        and not sale.period.has_ended(gap.start)
        and not (running_sale and running_sale.supersedes(sale))
    ]


def is_applied_sale_over(variant: Variant, sales: Sequence[ScheduledSale], now: str) -> bool:
    """Return whether the last applied sale has expired, or is a scheduled one that `sales` lacks."""
    applied_sale = variant.applied_sale
    if not applied_sale:
        return False
    if not variant.has_scheduled_discount:
        return applied_sale.period.has_ended(now)
    return not any(sale.period == applied_sale.period and sale.period.contains(now) for sale in sales)


def adopt_lost_discount(
    variant: Variant,
    quote: PriceQuote,
    sales: Sequence[ScheduledSale],
    history: Sequence[ReplacedPrice],
    now: str,
) -> Variant:
    """Return `variant` as discounted by the sync if its price is one that `sales` gave, or else unchanged.

    After a restore, a lost database or a rolled-back disk, such a price looks unverified or manual, and would
    outlast the sale.
    """
    for sale in sales:
        for regular_price in _list_possible_regular_prices(variant, quote, sale, history, now):
            price = sale.compute_sale_cents(regular_price, quote.floor)
            if variant.remote_price == price < regular_price:
                variant = replace(variant, price=price, manual_price=None, is_price_unverified=False)
                prior_price = _find_prior_price(variant, price, regular_price, sale.period, history)
                return replace(
                    variant, sale=Sale(regular_price, regular_price, prior_price, sale.period).to_json()
                )
    return variant


def _list_possible_regular_prices(
    variant: Variant, quote: PriceQuote, sale: ScheduledSale, history: Sequence[ReplacedPrice], now: str
) -> list[int]:
    """Return the prices that a write which the database lacks may have discounted for `sale`."""
    if now < sale.period.start:
        return []
    if variant.is_price_unverified:
        return [quote.regular_price, *(entry.price for entry in history)]
    # A manual price is the merchant's if it is older than the sale, or repeats a recorded one.
    is_repeated = any(entry.price == variant.manual_price for entry in history)
    if is_repeated or sale.period.has_ended(subtract_days(now, days=LOST_WRITE_DAYS)):
        return []
    return [
        entry.price for entry in history if entry.price == variant.price and entry.until > sale.period.start
    ]


def drop_overridden_discount(variant: Variant) -> Variant:
    """Return `variant` without its scheduled discount, which a manual price has replaced and outlasts."""
    manual_price = None if variant.manual_price == variant.feed_price else variant.manual_price
    return replace(variant, price=variant.feed_price, manual_price=manual_price)

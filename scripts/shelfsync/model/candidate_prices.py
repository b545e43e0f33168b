"""The prices that a feed offers for one item, in any format, and the rule that selects one."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from shelfsync.core.dates import Period
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.numbers import can_denote_currency


class Market(NamedTuple):
    """Where and when one unit is sold. None matches every currency or country."""

    currency: str | None
    country: str | None
    time: str


class Territory(NamedTuple):
    """Space-separated country codes. A blank `included` means all countries."""

    included: str = ""
    excluded: str = ""

    def contains(self, country: str) -> bool:
        is_included = not self.included or country in self.included.split()
        return is_included and country not in self.excluded.split()


class PriceType(NamedTuple):
    """The meaning of an amount. Of the applicable prices, the one with the lowest `rank` is selected."""

    rank: int = 0
    # "net" or "gross", or None if the feed's settings decide.
    basis: str | None = None
    is_fixed: bool = False


class CandidatePrice(Struct, frozen=True, gc=False):
    """An amount with the conditions under which it applies."""

    amount: Decimal
    # A code or a symbol, or blank for the feed's currency.
    currency: str = ""
    type: PriceType = PriceType()
    period: Period = Period()
    min_quantity: Decimal = Decimal(1)
    territory: Territory = Territory()
    # In percent.
    tax_rate: Decimal | None = None
    # What the reader did not understand. Selecting such a price is an error, so no other takes its place.
    problem: str = ""

    def is_applicable(self, market: Market) -> bool:
        """Return whether the price is valid for one unit in `market`."""
        if market.currency and self.currency and not can_denote_currency(self.currency, market.currency):
            return False
        if market.country and not self.territory.contains(market.country):
            return False
        return self.min_quantity <= 1 and self.period.contains(market.time)


def select_price(candidates: Iterable[CandidatePrice], market: Market) -> CandidatePrice | None:
    """Return the price of one unit in `market`, or None if no candidate applies.

    The best type wins, then a price that names the country, then the latest start. Raise `ParseError` if the
    remaining prices differ, or if one of them has a `problem`.
    """
    prices = [price for price in candidates if price.is_applicable(market)]
    if len(prices) > 1:
        prices = _filter_best_prices(prices, market)
    for price in prices:
        if price.problem:
            raise ParseError(f"the price {price.problem}", code="unsupported_price")
        if (price.currency, price.amount) != (prices[0].currency, prices[0].amount):
            raise _build_conflict_error(prices[0], price, market)
    return prices[0] if prices else None


def _filter_best_prices(prices: list[CandidatePrice], market: Market) -> list[CandidatePrice]:
    best_rank = min(price.type.rank for price in prices)
    prices = [price for price in prices if price.type.rank == best_rank]
    if market.country:
        prices = [price for price in prices if price.territory.included] or prices
    latest_starts: dict[tuple[str, Territory], str] = {}
    for price in prices:
        key = (price.currency, price.territory)
        latest_starts[key] = max(price.period.start, latest_starts.get(key, ""))
    return [price for price in prices if price.period.start == latest_starts[price.currency, price.territory]]


def _build_conflict_error(price: CandidatePrice, other_price: CandidatePrice, market: Market) -> ParseError:
    """Return the error for two different prices. It names the feed setting that would select one."""
    message = f"the record has the prices {_format_price(price)} and {_format_price(other_price)}"
    if price.currency != other_price.currency and not market.currency:
        return ParseError(f"{message}: set the feed's currency", code="missing_setting:currency")
    if price.territory != other_price.territory and not market.country:
        return ParseError(f"{message}: set the feed's country", code="missing_setting:country")
    return ParseError(message, code="conflicting_prices")


def _format_price(price: CandidatePrice) -> str:
    countries = price.territory.included[:20]
    return f"{price.amount} {price.currency}".strip() + (f" ({countries})" if countries else "")

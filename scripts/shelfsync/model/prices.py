"""The price values that are written to the shop, and those that an operator has rejected."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Self

from msgspec import UNSET, UnsetType, json

from shelfsync.core.dates import Period
from shelfsync.model.base import Record

FIXED_PRICE_CONFLICT_CODE = "fixed_price_conflict"


class Sale(Record, frozen=True):
    """The terms of a reduced price, as JSON in `variants.sale`. Amounts are in cents."""

    # The price without a scheduled sale, and the price without the feed's own sale too.
    feed_price: int
    regular_price: int
    # The lowest price of the 30 days before the sale, or 0 if it is unknown.
    prior_price: int
    period: Period
    # That of the feed's own sale, which differs from `period` under a scheduled discount.
    feed_period: Period = Period()

    def to_json(self) -> str:
        return json.encode(self).decode()


@lru_cache(maxsize=20_000)
def parse_sale(text: str) -> Sale:
    return json.decode(text, type=Sale)


class PriceValue(Record, frozen=True):
    """Amounts in cents. A `compare_at` of 0 means no compare-at price, and None leaves a part unchanged."""

    price: int | None = None
    compare_at: int | None = None
    cost: int | None = None
    # Recorded with the amounts, but not sent.
    sale: Sale | UnsetType = UNSET

    @classmethod
    def from_amounts(cls, amounts: Iterable[int | None], sale: Sale | UnsetType = UNSET) -> Self:
        price, compare_at, cost = amounts
        return cls(price, compare_at, cost, sale)

    @property
    def amounts(self) -> tuple[int | None, int | None, int | None]:
        return self.price, self.compare_at, self.cost

    @property
    def feed_price(self) -> int | None:
        """The price without the discount of a scheduled sale. The guards compare this."""
        return self.price if self.sale is UNSET else self.sale.feed_price

    def get_sale_json(self) -> str | None:
        return None if self.sale is UNSET else self.sale.to_json()

    def get_changed_parts(self, old: "PriceValue") -> "PriceValue":
        """Return a copy that has None for each part that equals the one in `old`."""
        return PriceValue(
            None if self.price == old.price else self.price,
            None if self.compare_at == old.compare_at else self.compare_at,
            None if self.cost == old.cost else self.cost,
        )

    def is_satisfied_by(self, other: "PriceValue") -> bool:
        """Return whether each part that is not None equals the one in `other`."""
        return self.get_changed_parts(other) == PriceValue()

    def is_fulfillment_of(self, desired_value: Self) -> bool:
        """Compare only the written parts, as a write omits those that the merchant has overridden."""
        return self.is_satisfied_by(desired_value)


class PriceQuote(Record, frozen=True):
    """What a listing's rows and the price formula give, before any scheduled sale. Amounts are in cents."""

    price: int
    compare_at: int | None
    cost: int | None
    # Above `price` during the feed's own sale.
    regular_price: int
    sale_period: Period
    # No scheduled sale goes below this.
    floor: int
    # By law, a fixed price must be charged exactly.
    is_fixed: bool = False
    # The row's `minimum_price`, or 0.
    minimum_price: int = 0
    # The numbers of the scheduled sales whose tests the listing meets, other than `collection`.
    sale_numbers: tuple[int, ...] = ()

    @property
    def value(self) -> PriceValue:
        return PriceValue(self.price, self.compare_at, self.cost)

    def forbids_price(self, cents: int | None) -> bool:
        """Return whether the shop may not charge `cents`, even as a manual price."""
        return cents != self.price if self.is_fixed else (cents or 0) < self.minimum_price


class ReplacedPrice(Record, frozen=True):
    """A price in cents that the shop has shown, and when it was replaced or found to be.

    A `price` of 0 means that the variant was created at `until`.
    """

    price: int
    until: str


class RejectedPrice(Record, frozen=True, omit_defaults=True):
    """A pattern for the feed values that were rejected or undone, as JSON in `variants.rejected_price`.

    Amounts are in cents. None matches any amount, and a `cost` of 0 matches a value without a cost.
    """

    price: int
    compare_at: int | None = None
    cost: int | None = None
    # If only a scheduled discount was rejected, the start of its sale. A later sale may give the same price.
    sale_start: str | None = None

    @classmethod
    def from_json(cls, text: str) -> Self:
        return json.decode(text, type=cls)

    def to_json(self) -> str:
        return json.encode(self).decode()

    def matches_value(self, value: PriceValue) -> bool:
        return (
            self.price in (value.price, value.feed_price)
            and self.compare_at in (None, value.compare_at)
            and self.cost in (None, value.cost or 0)
            and self.sale_start in (None, value.sale is not UNSET and value.sale.period.start)
        )

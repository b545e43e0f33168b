from decimal import Decimal

import pytest
from msgspec.structs import replace

from shelfsync.core.dates import Period
from shelfsync.model.prices import PriceQuote, ReplacedPrice, Sale
from shelfsync.model.products import Variant
from shelfsync.resources.prices import sales
from shelfsync.resources.prices.sales import ScheduledSale

FEBRUARY = Period("2027-02-01 00:00:00.000", "2027-03-01 00:00:00.000")
MARCH = Period(FEBRUARY.end, "2027-04-01 00:00:00.000")
SALE = ScheduledSale(1, Decimal(20), FEBRUARY)
QUOTE = PriceQuote(1000, None, None, 1000, Period(), floor=0)
VARIANT = Variant("A", price=1000, compare_at=0)
DISCOUNTED_VARIANT = Variant("A", price=800, compare_at=1000, sale=Sale(1000, 1000, 1000, FEBRUARY).to_json())


@pytest.mark.parametrize(
    ("quote", "variant", "sale", "history_cents", "expected"),
    [
        (QUOTE, VARIANT, SALE, [], (800, 1000)),
        (QUOTE, VARIANT, SALE, [1200, 900], (800, 900)),
        (QUOTE, VARIANT, SALE, [800], (800, 0)),
        # A price that rises with the sale's start has never been charged.
        (replace(QUOTE, price=1500, regular_price=1500), VARIANT, SALE, [], (1200, 0)),
        (replace(QUOTE, floor=950), VARIANT, SALE, [], (950, 1000)),
        (replace(QUOTE, floor=1000, compare_at=2500), VARIANT, SALE, [], (1000, 2500)),
        (replace(QUOTE, compare_at=2500), VARIANT, SALE, [], (800, 1000)),
        # The lower of the feed's sale and the scheduled one wins.
        (replace(QUOTE, price=700), VARIANT, SALE, [], (700, 1000)),
        (replace(QUOTE, price=900), VARIANT, SALE, [], (800, 1000)),
        (QUOTE, replace(VARIANT, manual_price=24000), SALE, [], (1000, None)),
        # A deeper discount keeps its sale's window, and the next sale has its own.
        (QUOTE, DISCOUNTED_VARIANT, SALE._replace(percent=Decimal(50)), [1000], (500, 1000)),
        (QUOTE, DISCOUNTED_VARIANT, ScheduledSale(2, Decimal(50), MARCH), [1000], (500, 800)),
        (QUOTE, DISCOUNTED_VARIANT, None, [1000], (1000, 0)),
        (replace(QUOTE, compare_at=2500), DISCOUNTED_VARIANT, None, [1000], (1000, 2500)),
    ],
)
def test_price_and_compare_at_price(quote, variant, sale, history_cents, expected):
    history = [ReplacedPrice(cents, "2027-01-20") for cents in history_cents]
    value = sales.apply_sales(quote, variant, sale, history)
    assert (value.price, value.compare_at) == expected
    assert value.feed_price == quote.price


def test_highest_running_percentage_is_selected():
    candidates = [SALE, ScheduledSale(2, Decimal(30), FEBRUARY), ScheduledSale(3, Decimal(90), MARCH)]
    assert sales.select_running_sale(candidates, "2027-02-10").number == 2
    assert sales.select_running_sale(candidates, "2027-01-10") is None


@pytest.mark.parametrize(
    ("history", "now", "is_adopted"),
    [
        ([ReplacedPrice(1000, "2027-02-03")], "2027-02-03", True),
        ([ReplacedPrice(1000, "2027-03-02")], "2027-03-02", True),
        ([ReplacedPrice(1000, "2027-01-20")], "2027-02-03", False),
        ([ReplacedPrice(1000, "2027-03-20")], "2027-03-20", False),
        ([ReplacedPrice(800, "2027-03-01"), ReplacedPrice(1000, "2027-03-02")], "2027-03-02", False),
    ],
)
def test_manual_price_is_a_lost_discount_only_if_it_appeared_with_the_sale(history, now, is_adopted):
    variant = replace(VARIANT, manual_price=800)
    result = sales.adopt_lost_discount(variant, QUOTE, [SALE], history, now)
    expected = (800, None) if is_adopted else (1000, 800)
    assert (result.price, result.manual_price) == expected
    assert result.feed_price == 1000

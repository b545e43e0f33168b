"""The retail price formula and the selection of price rules."""

from decimal import Decimal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfsync.config.prices import PricesConfig
from shelfsync.config.products import DEFAULT_CONDITION_SYNONYMS
from shelfsync.core.errors import ParseError
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.resources.prices.formula import (
    PricingInput,
    calculate_compare_at_cents,
    calculate_retail_price,
)

NET = {"basis": "net", "default_tax_rate": 7}
GROSS = {"basis": "gross"}
CONDITIONS = ConditionNormalizer(DEFAULT_CONDITION_SYNONYMS)
FIXED_IF_NEW = GROSS | {
    "rules": [{"condition": "Neu", "list_price": True}, {"condition": "Lagerspuren", "markup_percent": 10}]
}


def calculate_price(amount, prices_table, feed_name="main", **inputs):
    pricing_input = PricingInput(feed_name, Decimal(amount), **inputs)
    return calculate_retail_price(pricing_input, msgspec.convert(prices_table, PricesConfig), CONDITIONS)


def calculate_cents(amount, prices_table, **inputs):
    return calculate_price(amount, prices_table, **inputs).cents


@pytest.mark.parametrize(
    ("amount", "prices_table", "expected_cents"),
    [
        ("10.00", NET | {"ending": ".99"}, 1099),
        ("9.34", NET | {"ending": ".99"}, 999),
        ("9.35", NET | {"ending": ".99"}, 1099),
        ("1.50", NET, 161),
        ("1.005", GROSS, 101),
        ("10.00", GROSS | {"markup_percent": 12.5}, 1125),
        ("10.00", NET | {"markup_percent": 30}, 1391),
        ("10.00", GROSS | {"ending": ".00"}, 1000),
        ("10.01", GROSS | {"ending": ",00"}, 1100),
        ("10.96", GROSS | {"ending": ".95"}, 1195),
        ("0.50", GROSS | {"ending": ".99", "minimum": 2.5}, 250),
    ],
)
def test_markup_tax_ending_and_minimum_are_applied(amount, prices_table, expected_cents):
    assert calculate_cents(amount, prices_table) == expected_cents


def test_tax_rate_of_zero_is_valid_and_a_fraction_is_not():
    assert calculate_cents("10", NET, tax_rate=Decimal(0)) == 1000
    with pytest.raises(ParseError, match="percent"):
        calculate_cents("10", NET, tax_rate=Decimal("0.07"))


def test_first_matching_rule_applies():
    prices_table = GROSS | {
        "markup_percent": 10,
        "ending": ".99",
        "rules": [
            {"feed": "cheap", "markup_percent": 0, "ending": ""},
            {"condition": ["wie neu", "Sehr gut"], "markup_percent": 50},
            {"category": "Kunst*", "minimum": 20},
            {"price_from": 50, "price_below": 100, "markup_percent": 2},
        ],
    }
    assert calculate_cents("10", prices_table, feed_name="cheap", condition="very good") == 1000
    assert calculate_cents("10", prices_table, condition="very good") == 1599
    assert calculate_cents("10", prices_table, category="kunst & Design") == 2000
    assert [calculate_cents(amount, prices_table) for amount in ("49.99", "50", "100")] == [5499, 5199, 11099]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"list_price": Decimal(20), "condition": "neu"}, (2000, True, 2000)),
        ({"list_price": Decimal(20), "condition": "Lagerspuren"}, (1100, False, 0)),
        ({"is_fixed": True, "condition": "Lagerspuren"}, (1000, True, 1000)),
    ],
)
def test_price_is_fixed_by_a_list_price_rule_or_by_the_feed(inputs, expected):
    assert calculate_price("10", FIXED_IF_NEW, **inputs) == expected


@pytest.mark.parametrize("condition", ["", "schön"])
def test_unknown_condition_may_not_undercut_a_possibly_fixed_list_price(condition):
    assert calculate_cents("20", FIXED_IF_NEW, list_price=Decimal(20), condition=condition) == 2000
    with pytest.raises(ParseError, match=r"10\.00 is below the list price"):
        calculate_cents("10", FIXED_IF_NEW, list_price=Decimal(20), condition=condition)


@pytest.mark.parametrize(("list_price", "expected_cents"), [("12.34", 1234), ("10", 0), ("9", 0), ("-1", 0)])
def test_compare_at_is_the_list_price_if_that_exceeds_the_price(list_price, expected_cents):
    assert calculate_compare_at_cents(Decimal(list_price), 1000) == expected_cents


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.integers(1, 999_900), st.integers(0, 300), st.integers(0, 99))
def test_ending_increases_the_price_by_less_than_100_cents(feed_cents, markup_percent, ending):
    amount, prices_table = Decimal(feed_cents) / 100, NET | {"markup_percent": markup_percent}
    unrounded_cents = calculate_cents(amount, prices_table)
    rounded_cents = calculate_cents(amount, prices_table | {"ending": f".{ending:02}"})
    assert rounded_cents % 100 == ending
    assert 0 <= rounded_cents - unrounded_cents < 100

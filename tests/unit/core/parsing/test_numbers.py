from decimal import Decimal
from functools import reduce
from operator import or_

import pytest

from shelfsync.core.errors import ParseError
from shelfsync.core.parsing import numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2,4", "2.40"),
        ("1.234,50", "1234.50"),
        ("12,00 €", "12"),
        ("1.234,50\xa0€", "1234.50"),
        ("28.00 USD", "28"),
        ("$1,234.50", "1234.50"),
        ("1 234,50", "1234.50"),
        ("CHF 1'234.50", "1234.50"),
        (".95", "0.95"),
        ("12,-", "12"),
        ("1.200,-", "1200"),
        ("0,125", "0.125"),
        ("7 %", "7"),
        ("(3,00)", "-3"),
        ("3,00-", "-3"),
    ],
)
def test_unambiguous_number_needs_no_decimal_separator(text, expected):
    assert numbers.parse_number(text) == Decimal(expected)


@pytest.mark.parametrize(
    ("text", "expected"), [("8,00", 8), (">10", 10), ("20+", 20), (">0", 1), ("5 Stk.", 5), ("−2", -2)]
)
def test_quantity_accepts_lower_bounds_and_units(text, expected):
    assert numbers.is_quantity(text)
    assert numbers.parse_quantity(text) == expected


@pytest.mark.parametrize("parse", [numbers.parse_number, numbers.parse_quantity])
@pytest.mark.parametrize(
    "text",
    ["nan", "inf", "1e3", "5-10", "<5", "1,2,3", "12 50", "1²", "½", "01.02.2024", "1_0", "9" * 13, "(-3)"],
)
def test_invalid_number_raises_parse_error(parse, text):
    with pytest.raises(ParseError):
        parse(text)


@pytest.mark.parametrize("text", ["5 €", "7 %", "12,-"])
def test_money_or_percentage_is_not_a_quantity(text):
    assert not numbers.is_quantity(text)
    with pytest.raises(ParseError):
        numbers.parse_quantity(text)


def test_decimal_separator_resolves_only_ambiguous_numbers():
    with pytest.raises(numbers.AmbiguousNumberError):
        numbers.parse_number("1.234")
    assert numbers.parse_number("1.234", ",") == 1234
    assert numbers.parse_number("1.234", ".") == Decimal("1.234")
    assert numbers.parse_number("12.50", ",") == Decimal("12.50")


@pytest.mark.parametrize(
    ("cells", "expected_separator", "expected_first_value"),
    [
        (["1.234", "2,50"], ",", "1234"),
        (["1.234", "2.50"], ".", "1.234"),
        (["1,234", "2.50"], ".", "1234"),
        (["1.234", "1.000.000"], ",", "1234"),
        ([">1.000", "2,5"], ",", "1000"),
    ],
)
def test_decimal_separator_is_inferred_from_the_column(cells, expected_separator, expected_first_value):
    separator = numbers.infer_decimal_separator(reduce(or_, map(numbers.get_separator_evidence, cells)))
    assert separator == expected_separator
    assert numbers.parse_quantity(cells[0], separator) == Decimal(expected_first_value)


@pytest.mark.parametrize("cells", [["1.234", "5"], ["1.234", "2,50", "2.50"]], ids=["none", "contradictory"])
def test_inconclusive_evidence_gives_no_decimal_separator(cells):
    assert numbers.infer_decimal_separator(reduce(or_, map(numbers.get_separator_evidence, cells))) is None


@pytest.mark.parametrize("number", ["1.234", "12.5", "1234", "-999.999", "0.125"])
def test_formatted_number_round_trips_without_a_decimal_separator(number):
    assert numbers.parse_number(numbers.format_unambiguous_number(Decimal(number))) == Decimal(number)


@pytest.mark.parametrize(
    ("text", "currency", "expected"),
    [
        ("12,00", "EUR", None),
        ("12 €", "EUR", None),
        ("$12", "CAD", None),
        ("$12", "EUR", "$"),
        ("Fr. 12", "EUR", "Fr"),
        ("XYZ", "EUR", "XYZ"),
    ],
)
def test_currency_mismatch_is_the_foreign_symbol(text, currency, expected):
    assert numbers.find_currency_mismatch(text, currency) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1,5 kg", ("1,5", "kg")), ("300gr.", ("300", "g")), ("2 lbs", ("2", "lb")), ("300", ("300", None))],
)
def test_weight_is_split_from_its_unit(text, expected):
    assert numbers.split_weight_and_unit(text) == expected

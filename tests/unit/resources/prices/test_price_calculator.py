"""From the cells of a feed row and the `[prices]` settings to a price."""

import pytest

from shelfsync.core.money import format_cents
from shelfsync.model.prices import PriceValue
from shelfsync.resources.prices.rules import PriceCalculator, get_supplier_cost_cents
from support.in_memory_feeds import build_config, build_feed_table, build_listing

# Rules can test any column by its header, which is "title" for the last one.
FIELDS = "sku price cost compare_at vendor condition title"
GROSS = '[prices]\nbasis = "gross"\n'
NET = '[prices]\nbasis = "net"\ndefault_tax_rate = 7\n'
RULE = "[[prices.rules]]\n"
CAP_RULE = f'{RULE}condition = "Gut"\nmax_percent_of_list = 70\n'


def build_calculator_and_listing(toml, cells, fields=FIELDS):
    config = build_config(toml, main=build_feed_table(fields))
    return PriceCalculator(config), build_listing(config, main=[f"A;{cells}"])


def calculate_result(toml, cells, fields=FIELDS):
    calculator, listing = build_calculator_and_listing(toml, cells, fields)
    return calculator.try_calculate_price(listing, [])


@pytest.mark.parametrize(
    ("toml", "cells", "expected_price"),
    [
        (f'{GROSS}{RULE}vendor = ["Insel", "recl*"]\nmarkup_percent = 20', "10;;;Reclam;gut;", "12.00"),
        (f'{GROSS}{RULE}vendor = "Insel"\nmarkup_percent = 20', "11;;;Reclam;gut;", "11.00"),
        (f'{NET}add = 1.5\nending = ".99"', "10;;;;gut;", "12.99"),
        (f'{GROSS}add = 2\n{RULE}columns = {{ Title = "Leinen" }}\nadd = -1', "10;;;;gut;leinen", "9.00"),
        # 8 + 25% is 10.00, and 10.70 with tax, whether or not the feed's price includes tax.
        (f"{NET}min_margin_percent = 25\nmin_margin = 1", "9;8;;;gut;", "10.70"),
        (f"{GROSS}default_tax_rate = 7\nmin_margin_percent = 25", "10.5;8;;;gut;", "10.70"),
        (f'{GROSS}min_margin = 3\nending = ".49"', "9;8;;;gut;", "11.49"),
        (f"{GROSS}min_margin = 3", "12;8;;;gut;", "12.00"),
        (GROSS + CAP_RULE, "15;;19.99;;good;", "13.99"),
        (f'{GROSS}ending = ".49"\n{CAP_RULE}', "15;;19.99;;gut;", "13.49"),
        (GROSS + CAP_RULE, "15;;;;gut;", "15.00"),
        (GROSS + CAP_RULE, "15;;19.99;;sehr gut;", "15.00"),
        (f"{GROSS}min_margin = 0\n{CAP_RULE}", "15;14.5;19.99;;gut;", "14.50"),
    ],
)
def test_price_and_its_explanation_follow_the_settings(toml, cells, expected_price):
    calculator, listing = build_calculator_and_listing(toml, cells)
    explanation_steps = []
    value = calculator.calculate_price(listing, [], explanation_steps)
    assert format_cents(value.price) == expected_price
    assert explanation_steps[-1].endswith(f"= {expected_price}")
    assert calculator.calculate_price(listing, []) == value


@pytest.mark.parametrize(
    ("toml", "expected_text"),
    [(f'{RULE}columns = {{ Einbant = "Leinen" }}\nadd = 2', "'Einbant'"), ("min_margin = 1", "no cost")],
)
def test_missing_rule_input_gives_an_error_message(toml, expected_text):
    assert expected_text in calculate_result(GROSS + toml, "11;;;;gut;Leinen")


@pytest.mark.parametrize("cell", ["0,00", "-3", "", "nan", "auf Anfrage"])
def test_invalid_price_gives_an_error_message(cell):
    assert isinstance(calculate_result(GROSS, cell, "sku price"), str)


def test_invalid_compare_at_and_cost_are_omitted_with_a_warning():
    calculator, listing = build_calculator_and_listing(GROSS, "10;viel;mehr;;;")
    warnings = []
    assert calculator.calculate_price(listing, warnings) == PriceValue(1000, 0, None)
    assert [warning.split()[0] for warning in warnings] == ["compare_at", "cost"]


@pytest.mark.parametrize(
    ("fields", "cells", "expected_cents"),
    [("sku price cost", "10;4", 400), ("sku price cost", "10;", None), ("sku price", "10", 300)],
)
def test_stored_supplier_cost_is_kept_only_without_a_cost_column(fields, cells, expected_cents):
    _, listing = build_calculator_and_listing(GROSS, cells, fields)
    assert get_supplier_cost_cents(listing, 300) == expected_cents

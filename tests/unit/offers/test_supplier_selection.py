from decimal import Decimal

import pytest

from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.supplier_selection import SupplierSelector
from support.in_memory_feeds import build_config, build_feed_table, build_rows

CHEAPEST = '"cheapest"'
BY_PREFERENCE = '["first", "second"]'
BOTH = ("first", "second")


def build_selector(choose=CHEAPEST, fields="sku price", stale_feeds=(), **feed_settings):
    feed_table = build_feed_table(fields, **feed_settings)
    toml = f'prices = {{ basis = "net", default_tax_rate = 25 }}\noffers.choose = {choose}'
    return SupplierSelector(build_config(toml, first=feed_table, second=feed_table), stale_feeds, dict)


def select_supplier(selector, prices, in_stock_suppliers=BOTH, current_supplier=None, **options):
    rows_by_item = {
        SupplierItem(name): {name: build_rows(selector.config.feeds[name], f"A;{price}")}
        for name, price in zip(BOTH, prices, strict=True)
    }
    in_stock_items = list(map(SupplierItem, in_stock_suppliers))
    current_item = current_supplier and SupplierItem(current_supplier)
    return selector.select_item(rows_by_item, in_stock_items, current_item, **options).supplier


@pytest.mark.parametrize(
    ("choose", "prices", "current_supplier", "expected"),
    [
        (CHEAPEST, (9, 8), None, "second"),
        (CHEAPEST, (9, 8), "first", "second"),
        (CHEAPEST, (8, 8), None, "first"),
        (CHEAPEST, (8, 8), "second", "second"),
        (BY_PREFERENCE, (9, 8), None, "first"),
        (BY_PREFERENCE, (9, 8), "second", "first"),
    ],
)
def test_suppliers_are_ranked_by_cost_or_by_preference(choose, prices, current_supplier, expected):
    assert select_supplier(build_selector(choose), prices, current_supplier=current_supplier) == expected


@pytest.mark.parametrize("choose", [CHEAPEST, BY_PREFERENCE])
@pytest.mark.parametrize("invalid_price", ["", "0", "on request"])
def test_supplier_without_a_valid_price_ranks_last(choose, invalid_price):
    assert select_supplier(build_selector(choose), (invalid_price, 9)) == "second"


def test_only_supplier_in_stock_wins_at_any_price():
    assert select_supplier(build_selector(), (1, ""), in_stock_suppliers=["second"]) == "second"


@pytest.mark.parametrize(("current_supplier", "expected"), [("second", "second"), (None, "first")])
def test_supplier_does_not_switch_while_none_is_in_stock(current_supplier, expected):
    assert select_supplier(build_selector(), (9, 8), [], current_supplier) == expected


def test_stale_supplier_ranks_below_a_fresh_one_and_above_an_unpriced_one():
    selector = build_selector(stale_feeds=["first"])
    assert select_supplier(selector, (1, 9)) == "second"
    assert select_supplier(selector, (1, "")) == "first"


def test_supplier_that_has_price_rejects_is_skipped_unless_all_are_rejected():
    selector = build_selector()
    assert select_supplier(selector, (1, 9), has_price=lambda item: item.supplier == "second") == "second"
    assert select_supplier(selector, (1, 9), has_price=lambda item: False) == "first"


@pytest.mark.parametrize(
    ("fields", "basis", "line", "expected"),
    [
        ("sku price", "net", "A;10", "10"),
        ("sku price", "gross", "A;10", "8"),
        ("sku price tax_rate", "gross", "A;10,70;7", "10"),
        ("sku price tax_rate", "gross", "A;10;0", "10"),
        ("sku price cost", "net", "A;10;4", "4"),
        ("sku price cost", "net", "A;10;0", "10"),
        ("sku price cost", "net", "A;;4", "Infinity"),
        ("sku cost", "net", "A;4", "4"),
        ("sku cost", "net", "A;", "Infinity"),
    ],
)
def test_unit_cost_is_the_cost_or_else_the_net_price(fields, basis, line, expected):
    selector = build_selector(fields=fields, basis=basis)
    (row,) = build_rows(selector.config.feeds["first"], line)
    assert selector.get_unit_cost({"first": [row]}) == Decimal(expected)


@pytest.mark.parametrize("choose", [CHEAPEST, BY_PREFERENCE])
@pytest.mark.parametrize(
    ("cells", "expected"), [(("9;4", "8;3"), "2"), (("8;4", "9;4"), "1"), (("8;4", "8;4"), "2")]
)
def test_items_of_one_supplier_are_ranked_by_cost_and_price_and_a_tie_changes_nothing(
    choose, cells, expected
):
    selector = build_selector(choose, "sku price cost")
    rows_by_item = {
        SupplierItem("first", number): {"first": build_rows(selector.config.feeds["first"], f"A;{line}")}
        for number, line in zip("12", cells, strict=True)
    }
    assert selector.select_item(rows_by_item, rows_by_item, SupplierItem("first", "2")).number == expected

"""Suppliers whose stock and prices are in several feeds."""

import pytest

from support.harness import GROSS_PRICES_TOML
from support.stock.scenario import get_sellable_quantity

OFFERS_TOML = f"{GROSS_PRICES_TOML}[offers]\n"


def get_offer(harness):
    return get_sellable_quantity(harness.shop, "X"), harness.shop.get_price("X")


def write_split_feeds(harness, settings):
    """Supplier a has 5 at 60 in two files. Supplier b has none, at 45."""
    harness.write_config(
        "",
        OFFERS_TOML,
        a_stock=("sku quantity", settings),
        a_prices=("sku price cost", settings),
        b=("sku quantity price title", ""),
    )
    harness.write_feed("X;5", feed_name="a_stock")
    harness.write_feed("X;60;50", feed_name="a_prices")
    harness.write_feed("X;0;45;Effi", feed_name="b")


def test_feeds_of_one_supplier_make_one_offer(harness):
    write_split_feeds(harness, 'supplier = "a"')
    harness.run_pipelines("products")
    assert get_offer(harness) == (5, 60)
    assert harness.shop.get_variant("X").inventory_item.cost == 50
    harness.shop.sell_units("X")
    harness.write_feed("X;2;45;Effi", feed_name="b")
    harness.run_pipelines("stock")
    assert get_offer(harness) == (2, 45)
    harness.write_feed("X;60;40", feed_name="a_prices")
    harness.run_pipelines("prices", "stock")
    assert get_offer(harness) == (4, 60)
    harness("pause", "a")
    harness.run_pipelines("stock")
    assert get_offer(harness) == (2, 45)
    harness("resume", "a")
    harness.run_pipelines("stock")
    assert get_offer(harness) == (4, 60)


def test_price_feed_of_an_unknown_supplier_is_a_configuration_error(harness):
    write_split_feeds(harness, 'supplier = "a"')
    write_split_feeds(harness, "")
    assert "whose prices feed 'a_prices' has" in harness("mark-stock", exit_code=2).stderr


def test_supplier_without_prices_is_not_sold_at_another_suppliers_price(harness):
    harness.shop.add_product("X", 0, price="45")
    harness.write_config("sku quantity", OFFERS_TOML, b=("sku quantity price", "")).write_feed("X;5")
    harness.write_feed("X;0;45", feed_name="b")
    harness.run_pipelines("stock")
    assert get_offer(harness) == (0, 45)


def test_stock_feeds_of_one_supplier_are_on_sale_together_and_share_reservations(harness):
    harness.shop.add_location("Lager")
    harness.write_config(
        "sku price title",
        OFFERS_TOML,
        'supplier = "a"',
        north=("sku quantity", 'supplier = "a"\nlocation = "Shop location"'),
        south=("sku quantity", 'supplier = "a"\nlocation = "Lager"'),
    ).write_feed("X;10;Effi")
    harness.write_feed("X;1", feed_name="north")
    harness.write_feed("X;0", feed_name="south")
    harness.run_pipelines("products")
    harness.shop.sell_units("X")
    harness.run_pipelines("stock")
    harness.write_feed("X;0", feed_name="north")
    harness.write_feed("X;1", feed_name="south")
    harness.run_pipelines("stock")
    assert get_offer(harness) == (0, 10)
    harness.write_feed("X;2", feed_name="north")
    harness.write_feed("X;3", feed_name="south")
    harness.run_pipelines("stock")
    assert get_offer(harness) == (4, 10)


@pytest.mark.parametrize("quantity", [0, 2])
def test_sku_that_left_the_price_feed_is_off_sale_and_listed(harness, quantity):
    harness.shop.add_product("X", quantity, price="10")
    harness.write_config("sku quantity", GROSS_PRICES_TOML, prices=("sku price", "")).write_feed(
        ("X", quantity)
    )
    harness.write_feed("X;10", "Y;10", feed_name="prices")
    harness.run_pipelines("prices", "stock")
    harness.write_feed("Y;10", feed_name="prices")
    harness.write_feed("X;5")
    harness.run_pipelines("stock")
    assert get_offer(harness) == (0, 10)
    assert "no price feed of its supplier lists it" in harness("list", "set-aside").stdout
    harness.write_feed("X;12", "Y;10", feed_name="prices")
    harness.run_pipelines("prices", "stock")
    assert get_offer(harness) == (5, 12)

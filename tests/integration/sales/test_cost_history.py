"""The cost that a sale's margin is computed from."""

import time

from support.harness import GROSS_PRICES_TOML

FEED_FIELDS = "sku quantity price title cost"


def list_costs_and_margins(harness):
    return harness.query_sales("SELECT unit_cost, margin FROM sales ORDER BY sold_at")


def test_cost_is_unknown_once_the_feed_cell_is_empty(harness):
    harness.write_config(FEED_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;10;Effi;2")
    harness.run_pipelines("products")
    harness.write_feed("A;1;19;Faust;")
    harness.run_pipelines("products", "prices")
    harness.shop.sell_units("A", created_at=time.time() + 2)
    harness("pull-orders")
    assert list_costs_and_margins(harness) == [(None, None)]


def test_cost_is_recorded_while_the_price_is_held(harness):
    harness.write_config(FEED_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;10;Effi;6")
    harness.run_pipelines("products")
    harness.write_feed("A;1;50;Effi;30")
    harness.run_pipelines("prices")
    harness.shop.sell_units("A", created_at=time.time() + 2)
    harness("pull-orders")
    assert list_costs_and_margins(harness) == [(3000, -2000)]


def test_cost_survives_deletion_of_a_linked_variant(harness):
    harness.shop.add_product("A", 1, cost="4")
    harness.write_config("sku quantity price cost", GROSS_PRICES_TOML).write_feed("A;1;10;4")
    harness.run_pipelines("stock", "prices")
    harness.shop.fulfil_order(harness.shop.sell_units("A", created_at=time.time() + 2))
    harness.shop.delete_variant("A")
    harness.run_pipelines("nightly")
    harness("pull-orders")
    assert list_costs_and_margins(harness) == [(400, 600)]

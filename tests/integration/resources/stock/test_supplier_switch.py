"""Several suppliers of one SKU."""

import math
import sqlite3
import time
from contextlib import closing

import pytest

from shelfsync.resources.prices.mark import PriceMarker
from shelfsync.sandbox.orders import ORDER_SCOPES, place_customer_order
from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus
from support.stock.scenario import get_sellable_quantity

FIELDS = "sku quantity price cost title"


class TwoSupplierScenario:
    """The suppliers `main` and `other`, at one location or at one each."""

    def __init__(self, harness, choose='"cheapest"', has_separate_locations=False):
        self.harness, self.file_count, self.rows = harness, 0, {}
        if has_separate_locations:
            harness.shop.add_location("Lager")
        here, there = (
            ('location = "Shop location"', 'location = "Lager"') if has_separate_locations else ("", "")
        )
        harness.write_config(
            FIELDS,
            f"{GROSS_PRICES_TOML}[offers]\nchoose = {choose}",
            feed_settings=here,
            other=(FIELDS, there),
        )
        self.observed_states = []
        harness.sandbox.after_request.append(
            lambda _: harness.shop.has_sku("A") and self.observed_states.append(self.offer)
        )

    def write_rows(self, **offers):
        """Each is a quantity and a price, of which half is the cost."""
        self.rows |= offers
        self.file_count += 1
        for name in offers or self.rows:
            row = (
                [("A", *self.rows[name], self.rows[name][1] / 2, f"Effi ({name})")] if self.rows[name] else []
            )
            self.harness.write_feed(*row, (f"{name} filler", 0, self.file_count, 1, "X"), feed_name=name)
        return self

    def run_pipelines(self, *pipelines, exit_code=0):
        self.harness.run_pipelines(*pipelines or ["stock"], exit_code=exit_code)
        return self.offer

    @property
    def offer(self):
        return get_sellable_quantity(self.harness.shop, "A"), self.harness.shop.get_price("A")


@pytest.fixture(params=[False, True], ids=["one location", "a location each"])
def scenario(request, harness):
    scenario = TwoSupplierScenario(harness, has_separate_locations=request.param).write_rows(
        main=(1, 10), other=(3, 12)
    )
    assert scenario.run_pipelines("products") == (1, 10)
    return scenario


def test_price_cost_and_stock_switch_supplier_together(scenario):
    shop = scenario.harness.shop
    assert scenario.write_rows(main=(0, 10)).run_pipelines() == (3, 12)
    assert shop.get_variant("A").inventory_item.cost == 6
    assert scenario.write_rows(main=(2, 10)).run_pipelines() == (2, 10)
    assert {state for state in scenario.observed_states if state[0] == 3} <= {(3, 12), (3, 10)}
    assert scenario.observed_states.index((3, 12)) < scenario.observed_states.index((3, 10))
    assert max(quantity for quantity, _ in scenario.observed_states) == 3
    assert scenario.harness.is_noop_run("stock", "nightly", "products", "prices", "stock")
    assert shop.get_product("A").title == "Effi (main)"


def test_removed_row_switches_the_supplier(scenario):
    assert scenario.write_rows(main=None).run_pipelines() == (3, 12)


@pytest.mark.parametrize("noticed_by", ["night", "feed"])
def test_reservation_counts_only_against_its_supplier(scenario, noticed_by):
    order = scenario.harness.shop.sell_units("A")
    assert (
        scenario.run_pipelines("nightly", "stock")
        if noticed_by == "night"
        else scenario.write_rows(main=(0, 10)).run_pipelines()
    ) == (3, 12)
    scenario.harness.shop.fulfil_order(order)
    assert scenario.write_rows(main=(1, 10)).run_pipelines("stock", "nightly", "stock") == (3, 12)
    assert scenario.write_rows(other=(0, 12)).run_pipelines()[0] == 0


def test_cancellation_returns_the_unit_to_its_supplier(scenario):
    order = scenario.harness.shop.sell_units("A")
    assert scenario.run_pipelines("nightly", "stock") == (3, 12)
    scenario.harness.shop.cancel_order(order)
    assert scenario.run_pipelines("nightly", "stock") == (1, 10)


def test_sale_just_before_a_switch_counts_against_the_old_supplier(scenario):
    scenario.harness.sell_and_fulfil("A")
    assert scenario.write_rows(other=(3, 9)).run_pipelines() == (3, 9)
    assert scenario.write_rows(other=(0, 9)).run_pipelines()[0] == 0


def test_equal_offers_cause_no_switch(scenario):
    assert scenario.write_rows(main=(0, 10), other=(3, 10)).run_pipelines() == (3, 10)
    scenario.write_rows(main=(1, 10))
    assert scenario.harness.is_noop_run("stock", "nightly", "stock")


def test_stale_feed_switches_the_supplier(scenario):
    scenario.harness.advance_clock(4)
    assert scenario.write_rows(other=(2, 12)).run_pipelines() == (2, 12)
    assert scenario.write_rows(main=(1, 10)).run_pipelines() == (1, 10)


def test_old_supplier_stays_on_sale_while_the_new_price_is_held(scenario):
    assert scenario.write_rows(other=(3, 1.2)).run_pipelines("stock", "stock") == (1, 10)
    assert scenario.write_rows(other=(3, 12)).run_pipelines() == (1, 10)
    assert scenario.harness.get_status()["holds"] == []


def test_new_supplier_stays_off_sale_until_its_price_is_written(scenario):
    scenario.harness.sandbox.faults.inject_fault("5xx", math.inf, operation="VariantsUpdate")
    assert scenario.write_rows(main=(0, 10)).run_pipelines(exit_code=1) == (0, 10)
    scenario.harness.sandbox.faults.clear_faults()
    assert scenario.run_pipelines() == (3, 12)


def test_list_is_an_order_of_preference(harness):
    scenario = TwoSupplierScenario(harness, '["other", "main"]').write_rows(main=(1, 10), other=(3, 12))
    assert scenario.run_pipelines("products") == (3, 12)
    assert scenario.write_rows(other=(0, 12)).run_pipelines() == (1, 10)


def test_removed_supplier_is_replaced_where_another_lists_the_sku(harness):
    extra_toml = f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"'
    harness.write_config("sku quantity price", extra_toml, other=("sku quantity price", ""))
    harness.seed_inventory(**dict.fromkeys(generate_skus(40), 1))
    harness.write_feed(*build_rows(generate_skus(39), 2, 10.2))
    harness.write_feed(*build_rows(generate_skus(40), 1, 10), feed_name="other")
    harness.run_pipelines("stock")
    harness.write_config("sku quantity price", extra_toml).run_pipelines("stock", exit_code=3)
    assert (
        list(harness.shop.get_available_by_sku().values()),
        harness.get_status()["holds"][0]["count"],
    ) == (
        [2] * 39 + [1],
        1,
    )


def test_explain_shows_all_offers(scenario):
    scenario.write_rows(main=(0, 10)).run_pipelines()
    output_lines = scenario.harness("explain", "A").stdout.splitlines()
    assert output_lines[output_lines.index("Offers") + 1 :][:2] == [
        "  main: costs us 5.00, quantity 0",
        "  other: costs us 6.00, quantity 3, chosen",
    ]


def test_sales_are_credited_to_the_supplier_at_the_time_of_the_order(scenario):
    scenario.harness.sandbox.options.scopes |= set(ORDER_SCOPES)
    # Shopify gives an order's time in whole seconds.
    time.sleep(1)
    place_customer_order(scenario.harness.shop, {"A": 1})
    assert scenario.write_rows(main=(0, 10)).run_pipelines() == (3, 12)
    time.sleep(1)
    place_customer_order(scenario.harness.shop, {"A": 1})
    scenario.harness("pull-orders")
    with closing(sqlite3.connect(scenario.harness.home / "state" / "sales.db")) as db:
        sales_rows = db.execute("SELECT supplier, unit_cost FROM sales ORDER BY sold_at").fetchall()
    assert sales_rows == [("main", 500), ("other", 600)]


def test_supplier_is_selected_among_price_only_feeds(harness):
    harness.write_config(
        "sku price", f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"', other=("sku price", "")
    )
    harness.seed_inventory(A=1)
    harness.write_feed(("A", 12))
    harness.write_feed(("A", 11), feed_name="other")
    harness.run_pipelines("prices")
    assert harness.shop.get_price("A") == 11


def test_reservation_of_a_standby_supplier_can_be_approved(scenario):
    scenario.harness.sell_and_fulfil("A")
    assert scenario.run_pipelines("nightly", "stock") == (3, 12)
    scenario.harness("approve", "A")
    assert scenario.run_pipelines() == (1, 10)


@pytest.mark.parametrize("scenario", [False], indirect=True)
def test_cancelled_unit_of_the_former_supplier_is_removed_by_the_next_run(scenario):
    order = scenario.harness.shop.sell_units("A")
    assert scenario.write_rows(main=(0, 10)).run_pipelines() == (3, 12)
    scenario.harness.advance_clock(0.5)
    assert scenario.harness.is_noop_run("stock")
    scenario.harness("status")
    scenario.harness.shop.cancel_order(order)
    assert scenario.run_pipelines() == (3, 12)


@pytest.mark.parametrize("scenario", [False], indirect=True)
def test_order_of_an_unknown_supplier_counts_against_each_after_a_restore(scenario):
    scenario.harness("backup")
    scenario.harness.sell_and_fulfil("A")
    scenario.harness("link-products")
    assert scenario.run_pipelines() == (3, 12)
    scenario.harness.restore_backup()
    assert scenario.run_pipelines() == (2, 12)
    scenario.harness("approve", "A")
    assert scenario.run_pipelines() == (1, 10)


def test_net_and_a_gross_price_are_compared_without_tax(harness):
    extra_toml = '[prices]\nbasis = "gross"\ndefault_tax_rate = 19\n[offers]\nchoose = "cheapest"'
    harness.write_config(
        "sku price", extra_toml, feed_settings='basis = "net"', other=("sku price", "")
    ).seed_inventory(A=1)
    harness.write_feed(("A", 10))
    harness.write_feed(("A", 11), feed_name="other")
    harness.run_pipelines("prices")
    assert harness.shop.get_price("A") == 11


def test_different_product_under_the_same_sku_is_no_offer(harness):
    fields = "sku quantity price title barcode"
    harness.write_config(fields, f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"', other=(fields, ""))
    harness.write_feed("A;1;15;Effi Briest;9783150000014")
    harness.write_feed("A;3;12;Kochen mit Kohl;9780007232833", feed_name="other")
    harness.run_pipelines("products")
    assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (1, 15)
    assert any("sku_prefix" in warning for warning in harness.list_warnings("A"))
    harness.write_feed("A;0;15;Effi Briest;9783150000014")
    harness.run_pipelines("stock", "products")
    assert not harness.shop.is_for_sale("A")
    harness.write_feed("A;3;12;Effi Briest. Roman;9783150000014", feed_name="other")
    harness.run_pipelines("stock")
    assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (3, 12)


def test_cheaper_offer_without_its_fixed_price_blocks_no_other(harness):
    fields = "sku quantity price compare_at condition"
    rule = '[[prices.rules]]\ncondition = "Neu"\nlist_price = true\n'
    harness.write_config(
        fields, f'{GROSS_PRICES_TOML}{rule}[offers]\nchoose = "cheapest"', other=(fields, "")
    ).seed_inventory(A=0)
    harness.write_feed("A;5;8;;Neu", feed_name="other")
    for quantity, list_price in ((1, 12), (2, 14)):
        harness.write_feed(f"A;{quantity};9;{list_price};Neu")
        harness.run_pipelines("stock")
        assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (quantity, list_price)


@pytest.mark.parametrize("supplier", ["main", "other"])
def test_used_unit_is_never_on_sale_as_new(harness, supplier):
    fields = "sku quantity price title condition"
    harness.write_config(fields, f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"', other=(fields, ""))
    harness.write_feed("A;1;15;Effi;new")
    harness.write_feed("A;0;12;Effi;Gut", feed_name="other")
    harness.run_pipelines("products")
    if supplier == "main":
        harness.write_feed("A;0;15;Effi;new")
        harness.run_pipelines("stock")
    harness.write_feed("A;2;12;Effi;Akzeptabel", feed_name=supplier)
    harness.run_pipelines("stock", "stock")
    assert not harness.shop.is_for_sale("A")
    harness.run_pipelines("products")
    assert harness.shop.get_product_metafields("A")["book.condition"] == "Akzeptabel"
    assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (2, 12)


def test_increase_does_not_wait_for_a_condition_that_is_never_updated(harness):
    harness.write_config(
        "sku quantity price title condition", f'{GROSS_PRICES_TOML}[products.update]\ncondition = "never"'
    )
    harness.write_feed("A;1;15;Effi;Neu")
    harness.run_pipelines("products")
    harness.write_feed("A;2;15;Effi;Gut")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 2


@pytest.mark.parametrize("extra_toml", ["", '[offers]\nchoose = "cheapest"'], ids=["no choice", "a choice"])
def test_reservation_outlasts_the_removal_of_the_other_supplier(harness, extra_toml):
    scenario = TwoSupplierScenario(harness).write_rows(main=(1, 10), other=(3, 12))
    scenario.run_pipelines("products")
    harness.sell_and_fulfil("A")
    assert scenario.run_pipelines("nightly", "stock") == (3, 12)
    harness.write_config(FIELDS, GROSS_PRICES_TOML + extra_toml)
    assert scenario.run_pipelines(exit_code=None)[0] in (0, 3)
    harness("approve")
    harness("approve", "--all", exit_code=None)
    assert scenario.run_pipelines("stock", "nightly", "stock")[0] == 0
    assert scenario.write_rows(main=(2, 10)).run_pipelines() == (1, 10)


def test_rejected_price_does_not_sell_below_the_suppliers_cost(scenario):
    assert scenario.write_rows(main=(0, 10), other=(3, 40)).run_pipelines() == (0, 10)
    scenario.harness("reject", "A")
    assert scenario.run_pipelines("stock", "nightly", "stock") == (0, 10)
    assert scenario.write_rows(other=(3, 12)).run_pipelines() == (3, 12)


def test_cost_follows_a_supplier_without_a_cost_column(harness):
    extra_toml = f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"'
    harness.write_config(
        "sku quantity price cost", extra_toml, other=("sku quantity price", "")
    ).seed_inventory(A=1)
    harness.write_feed("A;3;12", feed_name="other")
    for quantity, cost in ((1, 5), (0, 12)):
        harness.write_feed(f"A;{quantity};10;5")
        harness.run_pipelines("stock", "prices")
        assert harness.shop.get_variant("A").inventory_item.cost == cost


def test_units_with_another_tax_rate_wait_for_their_collection(harness):
    harness.shop.add_collection("Bücher")
    fields, extra_toml = "sku quantity price title tax_rate", '[products.tax_collections]\n7 = "Bücher"\n'
    harness.write_config(
        fields, f'{GROSS_PRICES_TOML}{extra_toml}[offers]\nchoose = "cheapest"', other=(fields, "")
    )
    harness.write_feed("A;1;15;Effi;7")
    harness.write_feed("A;2;20;Effi;19", feed_name="other")
    harness.run_pipelines("products")
    harness.write_feed("A;0;15;Effi;7")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 0
    harness.run_pipelines("products")
    assert (harness.shop.get_available("A"), harness.shop.get_collection_titles("A")) == (2, set())


def test_product_is_created_from_the_offer_that_has_a_price(harness):
    fields, rule = "sku quantity price compare_at title", "[[prices.rules]]\nlist_price = true\n"
    harness.write_config(
        fields, f'{GROSS_PRICES_TOML}{rule}[offers]\nchoose = "cheapest"', other=(fields, "")
    )
    harness.write_feed("A;1;15;20;Faust")
    harness.write_feed("A;5;12;;Faust", feed_name="other")
    harness.run_pipelines("products")
    assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (1, 20)


def test_change_of_supplier_during_a_price_mark_leaves_the_new_ones_price(harness, monkeypatch):
    scenario = TwoSupplierScenario(harness, choose='["main", "other"]').write_rows(
        main=(1, 10), other=(3, 10)
    )
    scenario.run_pipelines("products")
    scenario.write_rows(main=(0, 7))
    harness("fetch-feeds")
    harness("load-feeds")
    prepare = PriceMarker.prepare_batch

    def prepare_with_concurrent_mark(marker, listings):
        prepare(marker, listings)
        monkeypatch.setattr(PriceMarker, "prepare_batch", prepare)
        harness.run_process("mark_stock")

    monkeypatch.setattr(PriceMarker, "prepare_batch", prepare_with_concurrent_mark)
    harness("mark-prices")
    harness("apply-prices")
    harness.run_pipelines("stock")
    assert (harness.shop.get_available("A"), harness.get_prices()["A"]) == (3, "10.00")


def test_cancelled_unit_goes_off_sale_while_the_next_price_is_held(harness):
    scenario = TwoSupplierScenario(harness).write_rows(main=(1, 10), other=(3, 12))
    scenario.run_pipelines("products")
    order = harness.shop.sell_units("A")
    assert scenario.write_rows(main=(0, 10)).run_pipelines() == (3, 12)
    assert scenario.write_rows(main=(2, 50), other=(0, 12)).run_pipelines() == (0, 12)
    harness.shop.cancel_order(order)
    assert scenario.run_pipelines() == (0, 12)


def test_restore_holds_a_price_that_no_supplier_has(harness):
    scenario = TwoSupplierScenario(harness).write_rows(main=(1, 10), other=(3, 12))
    scenario.run_pipelines("products", "stock", "nightly")
    harness.advance_clock(0.1)
    harness.shop.edit_sku("A", price=14)
    harness.restore_backup()
    assert scenario.run_pipelines()[1] == 14
    assert harness.query_item("A", "price_status") == "held"


def test_manual_decrease_before_a_restore_counts_against_a_supplier_whose_row_is_missing(harness):
    scenario = TwoSupplierScenario(harness).write_rows(main=(1, 10), other=(1, 12))
    scenario.run_pipelines("products", "nightly")
    assert scenario.write_rows(main=None).run_pipelines() == (1, 12)
    harness.shop.set_quantity("A", 0)
    harness.restore_backup()
    assert scenario.write_rows(main=(1, 10), other=None).run_pipelines()[0] == 0
    assert scenario.write_rows(other=(1, 12)).run_pipelines()[0] == 0


def test_restore_succeeds_after_suppliers_have_changed_locations(harness):
    def configure(main, others):
        standby_feed = (FIELDS, f'location = "{others}"')
        choice = f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"'
        harness.write_config(
            FIELDS, choice, feed_settings=f'location = "{main}"', b=standby_feed, c=standby_feed
        )

    harness.shop.add_location("Lager")
    harness.shop.add_location("Keller")
    configure("Lager", "Lager")
    harness.shop.add_product("A", 2, location="Lager")
    harness.shop.sell_units("A", location="Lager")
    for name, row in {"main": "A;2;10;5;Effi", "b": "A;1;12;6;Effi", "c": "A;?;13;7;Effi"}.items():
        harness.write_feed(row, f"{name};0;1;1;X", feed_name=name)
    harness.run_pipelines("stock", "nightly", exit_code=None)
    harness.shop.delete_location("Lager", successor="Shop location")
    configure("Shop location", "Keller")
    harness.restore_backup()
    harness.run_pipelines("stock")
    assert get_sellable_quantity(harness.shop, "A") <= 1

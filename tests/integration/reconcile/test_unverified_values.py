"""Prices and conditions whose origin a lost or restored database does not know."""

import shutil

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title condition"
GROUPING_TOML = '[products]\ngroup_by = "{title}"\noptions = { Zustand = "{condition}" }'


def lose_database(harness):
    shutil.rmtree(harness.home / "state")
    harness("init")


def test_first_link_of_a_shop_without_imports_holds_nothing(harness):
    harness.shop.add_product("A", 1, price="15")
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).write_feed("A;1;10")
    harness.run_pipelines("prices")
    assert harness.shop.get_price("A") == 10


def test_price_that_the_feed_confirms_after_a_restore_follows_its_next_change(harness):
    harness.import_rows(FIELDS, "A;1;10;Effi;gut")
    harness("backup")
    harness.write_feed("A;1;8;Effi;gut")
    harness.run_pipelines("prices")
    harness.restore_backup()
    assert harness.is_noop_run("stock", "products", "prices")
    harness.write_feed("A;1;10;Effi;akzeptabel")
    harness.run_pipelines("products", "prices")
    assert harness.shop.get_price("A") == 10
    assert harness.shop.get_product_metafields("A")["book.condition"] == "Akzeptabel"


def test_resync_writes_an_unverified_price(harness):
    harness.import_rows(FIELDS, "A;1;10;Effi;gut")
    harness.shop.edit_sku("A", price="15")
    lose_database(harness)
    harness.run_pipelines("prices")
    harness("resync", "A")
    harness.run_pipelines("drain")
    assert harness.shop.get_price("A") == 10


@pytest.mark.parametrize(
    ("resolution", "expected_condition"),
    [("approve", "Akzeptabel"), ("reject", "Sehr gut"), ("edit", "Akzeptabel")],
)
def test_variant_in_a_worse_condition_is_off_sale_until_resolved(harness, resolution, expected_condition):
    harness.import_rows(FIELDS, "A;1;10;Effi;neu", "B;1;10;Effi;sehr gut", extra_toml=GROUPING_TOML)
    lose_database(harness)
    harness.write_feed("A;1;10;Effi;neu", "B;1;10;Effi;akzeptabel")
    harness.run_pipelines("products", "stock")
    assert (harness.shop.is_for_sale("A"), harness.shop.is_for_sale("B")) == (True, False)

    if resolution == "edit":
        harness.shop.get_option("B", "Zustand").option_values[1].name = "Akzeptabel"
        harness.run_pipelines("nightly")
    else:
        harness(resolution, "B")
    harness.run_pipelines("drain", "stock")
    assert harness.shop.get_option_values("B") == {"Zustand": expected_condition}
    assert harness.shop.is_for_sale("B")
    assert harness.is_noop_run("nightly", "products", "stock")
    assert harness.get_status()["holds"] == []


@pytest.mark.parametrize(
    ("shop_price", "expected"),
    [(8, (10, True)), (14, (14, False)), (9, (9, False))],
    ids=["other supplier's", "higher", "lower"],
)
def test_restored_price_with_several_suppliers_is_corrected_only_if_it_is_a_suppliers(
    harness, shop_price, expected
):
    fields = "sku quantity price"
    harness.shop.add_product("A", 2, price="10")
    harness.write_config(fields, GROSS_PRICES_TOML + '[offers]\nchoose = "cheapest"', other=(fields, ""))
    harness.write_feed("A;2;10")
    harness.write_feed("A;0;8", feed_name="other")
    harness.run_pipelines("stock")
    harness("backup")
    harness.shop.edit_sku("A", price=shop_price)
    harness.restore_backup()
    harness.run_pipelines("stock")
    assert (harness.shop.get_price("A"), harness.shop.is_for_sale("A")) == expected

    if shop_price != 8:
        harness("approve", "A")
    harness.run_pipelines("drain", "stock")
    assert (harness.shop.get_price("A"), harness.shop.get_available("A")) == (10, 2)

"""Thirteen situations in which an earlier release oversold, hid stock or lost a price."""

import json
import math
import shutil

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus

MAIN_LOCATION_TOML = 'location = "Shop location"'
OWN_LOCATION = "Laden"
CONDITION_FIELDS = "sku quantity price title condition"
HOUR_IN_DAYS = 1 / 24


def sync_stock(harness, *rows, exit_code=0):
    harness.write_feed(*rows)
    harness.run_pipelines("stock", exit_code=exit_code)


def run_stock_with_daily_files(harness, day_count, *rows):
    """Run stock twice a day on new files that consist of `rows` and a row that is not in the shop."""
    for _ in range(2 * day_count):
        harness.advance_clock(0.5)
        sync_stock(harness, *rows, f"FILLER;{round(harness.clock_shift_days * 100)}")


def lose_database(harness):
    shutil.rmtree(harness.home / "state")
    harness("init")


def list_held_skus(harness):
    return [row["sku"] for row in json.loads(harness("list", "held", "--json").stdout)]


def get_condition(harness, sku):
    return harness.shop.get_product_metafields(sku)["book.condition"]


def test_replayed_file_puts_no_sold_unit_on_sale(harness):
    # 24 returning SKUs are one fewer than the anomaly threshold.
    single_skus, counted_skus = generate_skus(24, "S"), generate_skus(100, "C")
    harness.write_config(extra_toml="[guards]\nzeroed_percent = 100")
    harness.seed_inventory(**dict.fromkeys(single_skus, 1), **dict.fromkeys(counted_skus, 3))
    old_rows = build_rows(single_skus, 1) + build_rows(counted_skus, 3)
    sync_stock(harness, *old_rows)
    harness.advance_clock(HOUR_IN_DAYS)
    harness.shop.fulfil_order(harness.shop.place_order(dict.fromkeys(single_skus + counted_skus, 1)))
    harness.run_pipelines("stock")
    run_stock_with_daily_files(harness, 4, *build_rows(single_skus, 0), *build_rows(counted_skus, 2))
    expected = dict.fromkeys(single_skus, 0) | dict.fromkeys(counted_skus, 2)
    assert harness.shop.get_available_by_sku() == expected

    sync_stock(harness, *old_rows)
    assert harness.shop.get_available_by_sku() == expected


def test_rolled_back_disk_does_not_resell_a_unit_that_arrived_and_sold_meanwhile(harness, tmp_path):
    harness.write_config().seed_inventory(A=0)
    sync_stock(harness, "A;0")
    shutil.copytree(harness.home / "state", tmp_path / "disk image")
    harness.advance_clock(0.25)
    sync_stock(harness, "A;1")
    harness.sell_and_fulfil("A")
    harness.advance_clock(0.25)
    shutil.rmtree(harness.home / "state")
    shutil.copytree(tmp_path / "disk image", harness.home / "state")

    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 0
    harness.run_stock_for_days(0.5)
    assert harness.shop.get_available("A") == 0


def test_refund_with_restock_releases_only_its_own_order(harness):
    harness.write_config().seed_inventory(A=3)
    sync_stock(harness, "A;3")
    old_order = harness.shop.fulfil_order(harness.shop.sell_units("A"))
    harness.run_pipelines("stock")
    run_stock_with_daily_files(harness, 4, "A;2")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 1

    harness.shop.refund_order(old_order, {"A": 1}, restock=True)
    harness.run_pipelines("stock", "nightly")
    harness.run_stock_for_days(0.5)
    assert harness.shop.get_available("A") == 1


@pytest.mark.parametrize("removed_count", [1, 3])
def test_imported_sku_that_leaves_the_feed_while_the_database_is_lost_goes_off_sale(harness, removed_count):
    skus = generate_skus(4)
    rows = [(sku, 1, 10, f"Buch {sku}") for sku in skus]
    harness.import_rows("sku quantity price title", *rows, extra_toml="[guards]\nfewest = 2")
    harness.seed_inventory(MANUAL=1)
    lose_database(harness)
    is_anomaly = removed_count > 1
    sync_stock(harness, *rows[removed_count:], exit_code=3 if is_anomaly else 0)
    if is_anomaly:
        assert all(map(harness.shop.is_for_sale, skus))
        harness.approve_all()
        harness.run_pipelines("stock")
    assert list(filter(harness.shop.is_for_sale, [*skus, "MANUAL"])) == [*skus[removed_count:], "MANUAL"]


@pytest.mark.parametrize(
    "recover", [lose_database, lambda harness: harness.restore_backup()], ids=["lost", "restored"]
)
def test_differing_price_and_condition_are_held_after_the_database_is_replaced(harness, recover):
    def write_feed(sale_price, worse_condition, better_condition):
        harness.write_feed(
            "MANUAL;1;10;Effi;gut",
            f"SALE;1;{sale_price};Stine;gut",
            f"WORSE;1;10;Faust;{worse_condition}",
            f"BETTER;1;10;Cécile;{better_condition}",
            "SAME;1;10;Werther;good",
        )

    harness.write_config(CONDITION_FIELDS, GROSS_PRICES_TOML)
    write_feed(10, "akzeptabel", "gut")
    harness.run_pipelines("products")
    harness("backup")
    write_feed(8, "sehr gut", "gut")
    harness.run_pipelines("products", "prices")
    harness.shop.edit_sku("MANUAL", price="15")
    recover(harness)
    write_feed(10, "akzeptabel", "neu")

    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("WORSE")
    harness.run_pipelines("products", "prices", "nightly", "drain", "stock")
    assert sorted(list_held_skus(harness)) == ["BETTER", "MANUAL", "SALE", "WORSE"]
    assert (harness.shop.get_price("MANUAL"), harness.shop.get_price("SALE")) == (15, 8)
    assert [sku for sku in harness.get_prices() if not harness.shop.is_for_sale(sku)] == ["WORSE"]

    harness("reject", "MANUAL")
    harness.approve_all()
    harness.run_pipelines("drain", "stock")
    assert (harness.shop.get_price("MANUAL"), harness.shop.get_price("SALE")) == (15, 10)
    assert (get_condition(harness, "WORSE"), get_condition(harness, "BETTER")) == ("Akzeptabel", "Neu")
    assert all(map(harness.shop.is_for_sale, harness.get_prices()))
    assert harness.is_noop_run("nightly", "products", "prices", "stock")
    assert list_held_skus(harness) == []


def test_sold_and_deleted_product_is_not_on_sale_again_after_the_database_is_lost(harness):
    harness.import_rows("sku quantity price title", "A;1;10;Effi", "B;1;10;Stine")
    harness.sell_and_fulfil("A")
    harness.shop.delete_variant("A")
    lose_database(harness)
    harness.run_pipelines("products", "stock")
    harness.run_stock_for_days(0.5)
    assert [sku for sku in harness.get_prices() if harness.shop.is_for_sale(sku)] == ["B"]


def test_transfer_that_is_booked_at_the_new_location_first_keeps_its_reservation(harness):
    harness.shop.add_location("Lager")
    harness.write_config("sku", feed_settings='locations = { "Shop location" = "old", Lager = "new" }')
    harness.headers["main"] = ["sku", "old", "new"]
    harness.seed_inventory(A=2)
    sync_stock(harness, "A;2;0")
    harness.sell_and_fulfil("A")
    for row in ("A;2;2", "A;0;2"):
        harness.advance_clock(HOUR_IN_DAYS)
        sync_stock(harness, row)
    harness.run_stock_for_days(0.5)
    assert [harness.shop.get_available("A", name) for name in ("Shop location", "Lager")] == [0, 1]


@pytest.mark.parametrize("delay_days", [0, 1], ids=["idempotency key valid", "idempotency key expired"])
def test_unit_sold_after_a_lost_reply_stays_off_sale_with_a_fast_clock(harness, delay_days):
    harness.clock_shift_days = HOUR_IN_DAYS
    harness.write_config().seed_inventory(A=0)
    sync_stock(harness, "A;0")
    harness.sandbox.faults.inject_fault("lost_reply", math.inf, operation="StockSet")
    sync_stock(harness, "A;1", exit_code=1)
    harness.sandbox.faults.clear_faults()
    harness.sell_and_fulfil("A")
    harness.advance_clock(delay_days)

    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 0
    harness.run_stock_for_days(0.5)
    assert harness.shop.get_available("A") == 0


@pytest.mark.parametrize("failure", ["missing", "refused", "unchanged"])
def test_copies_are_off_sale_from_72_hours_without_a_usable_file_until_the_next(harness, failure):
    harness.write_config(extra_toml="[guards]\nfewest = 1").seed_inventory(A=1, B=2)
    sync_stock(harness, "A;1", "B;2")
    feed_path = harness.home / "main.csv"
    if failure == "missing":
        feed_path.unlink()
    elif failure == "refused":
        feed_path.write_text("")
    exit_code = {"missing": 1, "refused": 3, "unchanged": 0}[failure]
    harness.run_pipelines("stock", exit_code=exit_code)

    for days, expected in ((2.9, {"A": 1, "B": 2}), (0.2, {"A": 0, "B": 0}), (7, {"A": 0, "B": 0})):
        harness.advance_clock(days)
        # The time of the previous run counts, so that one run with a wrong clock has no effect.
        harness.run_pipelines("stock", "stock", exit_code=exit_code)
        assert harness.shop.get_available_by_sku() == expected
    assert harness.get_status()["holds"] == []
    sync_stock(harness, "A;1", "B;3")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 3}


def test_own_stock_keeps_a_variant_visible_and_its_product_active(harness):
    harness.shop.add_location(OWN_LOCATION)
    settings = '[products]\ngroup_by = "{title}"\noptions = { Zustand = "{condition}" }\n'
    settings += "hide_sold_out_after_days = 30"
    other_row = "X;1;10;Stine;neu"
    rows = ["A;1;10;Effi;neu", "B;1;10;Effi;gut", other_row]
    harness.import_rows(CONDITION_FIELDS, *rows, extra_toml=settings, feed_settings=MAIN_LOCATION_TOML)
    harness.shop.set_quantity("A", 3, OWN_LOCATION)
    harness.run_pipelines("nightly")
    sync_stock(harness, "A;0;10;Effi;neu", *rows[1:])
    assert harness.shop.is_for_sale("A", 3)

    sync_stock(harness, other_row)
    harness.advance_clock(100)
    harness.run_pipelines("nightly", "drain")
    assert harness.shop.get_product("A").status == "ACTIVE"
    assert harness.shop.is_for_sale("A", 3)

    harness.shop.set_quantity("A", 0, OWN_LOCATION)
    harness.run_pipelines("nightly", "drain")
    assert harness.shop.get_product("A").status == "ARCHIVED"


@pytest.mark.parametrize("is_configured", [False, True], ids=["approved", "own_locations"])
def test_restock_beside_accepted_own_stock_is_not_held(harness, is_configured):
    harness.shop.add_location(OWN_LOCATION)
    harness.seed_inventory(A=0)
    harness.shop.set_quantity("A", 3, OWN_LOCATION)
    shop_settings = f'own_locations = ["{OWN_LOCATION}"]' if is_configured else ""
    harness.write_config(feed_settings=MAIN_LOCATION_TOML, shop_settings=shop_settings)
    sync_stock(harness, "A;1")
    if not is_configured:
        assert list_held_skus(harness) == ["A"]
        harness.approve_all()
        harness.run_pipelines("stock")
    assert harness.shop.get_available("A", "Shop location") == 1

    sync_stock(harness, "A;0")
    harness.run_pipelines("nightly")
    sync_stock(harness, "A;2")
    assert [harness.shop.get_available("A", name) for name in ("Shop location", OWN_LOCATION)] == [2, 3]


def test_open_order_is_subtracted_from_a_replenished_quantity(harness):
    harness.write_config(feed_settings='stock = "replenished"').seed_inventory(A=1)
    sync_stock(harness, "A;1")
    harness.shop.sell_units("A")
    harness.run_pipelines("stock", "nightly")
    harness.run_stock_for_days(0.5)
    assert harness.shop.get_available("A") == 0


@pytest.mark.parametrize(
    ("next_quantity", "expected"), [(2, (15, 2)), (0, (12, 5))], ids=["returns", "sold out"]
)
def test_manual_price_outlasts_a_blank_quantity_of_the_selected_supplier(harness, next_quantity, expected):
    fields = "sku quantity price"
    harness.shop.add_product("A", 2, price="10")
    harness.write_config(fields, GROSS_PRICES_TOML + '[offers]\nchoose = "cheapest"', other=(fields, ""))
    harness.write_feed("A;5;12", feed_name="other")
    sync_stock(harness, "A;2;10", "B;1;10")
    harness.shop.edit_sku("A", price="15")
    harness.run_pipelines("nightly")

    sync_stock(harness, "A;;10", "B;1;10")
    harness.run_pipelines("prices", "stock")
    assert harness.shop.get_price("A") == 15
    sync_stock(harness, f"A;{next_quantity};10", "B;1;10")
    harness.run_pipelines("prices", "stock")
    assert (harness.shop.get_price("A"), harness.shop.get_available("A")) == expected
    assert list_held_skus(harness) == []

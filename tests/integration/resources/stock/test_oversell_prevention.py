"""Ways in which a copy that is gone could come back on sale."""

import pytest

from shelfsync.resources.stock.mark import StockMarker
from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus
from support.stock.scenario import count_skus_for_sale


def test_zero_is_kept_when_an_apply_runs_during_the_mark(harness, monkeypatch):
    harness.write_config().seed_inventory(A=0, B=1)
    harness.write_feed("A;1", "B;1")
    for step in ("fetch-feeds", "load-feeds", "mark-stock"):
        harness(step)
    harness.write_feed("A;0", "B;1")
    prepare = StockMarker.prepare_batch

    def prepare_with_concurrent_apply(*arguments):
        harness.run_process("apply_stock")
        prepare(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(StockMarker, "prepare_batch", prepare_with_concurrent_apply)
        harness.run_pipelines("stock")
    harness.run_pipelines("stock", "nightly", "stock")
    harness("status")
    assert not harness.shop.is_for_sale("A")


def test_outdated_file_is_held_for_units_sold_before_linking(harness):
    sold_skus, in_stock_skus = generate_skus(60), generate_skus(100, "L")
    harness.write_config().seed_inventory(**dict.fromkeys(sold_skus, 0), **dict.fromkeys(in_stock_skus, 1))
    harness.write_feed(*build_rows(in_stock_skus, 1))
    harness.run_pipelines("stock")
    harness.advance_clock(10)
    harness.run_pipelines("nightly")
    harness.write_feed(*build_rows(in_stock_skus + sold_skus, 1))
    result = harness.run_pipelines("stock", exit_code=None)
    assert (count_skus_for_sale(harness, sold_skus), result.exit_code) == (0, 3)


@pytest.mark.parametrize("nightly", [False, True])
def test_feed_decrease_does_not_increase_the_shop_quantity(harness, nightly):
    harness.write_config().seed_inventory(A=2)
    harness.write_feed("A;2")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A", 2)
    if nightly:
        harness.run_pipelines("nightly")
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")


def test_reservation_outlasts_a_duplicate_variant(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    harness.advance_clock(1)
    harness.sell_and_fulfil("A")
    harness.shop.add_product("COPY", 0)
    duplicate_variant = harness.shop.get_variant("COPY")
    harness.shop.edit_sku("COPY", sku="A")
    harness.run_pipelines("nightly", "stock")
    harness.shop.set_sku(duplicate_variant, "COPY")
    harness.run_pipelines("nightly", "stock")
    assert not harness.shop.is_for_sale("A")


def test_manually_added_product_sold_before_linking_stays_off_sale(harness):
    harness.write_config().seed_inventory(B=1)
    harness.write_feed("A;1", "B;1")
    harness.run_pipelines("stock")
    harness.shop.add_product("A", 1)
    harness.advance_clock(0.2)
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly", "stock")
    assert not harness.shop.is_for_sale("A")


def test_partial_approval_of_an_outdated_file_keeps_the_rest_held(harness):
    sold_skus, in_stock_skus = generate_skus(30), generate_skus(200, "L")
    harness.write_config().seed_inventory(**dict.fromkeys(sold_skus + in_stock_skus, 1))
    harness.write_feed(*build_rows(in_stock_skus + sold_skus, 1))
    harness.run_pipelines("stock")
    harness.write_feed(*build_rows(in_stock_skus, 1))
    harness.run_pipelines("stock")
    harness.advance_clock(2)
    harness.write_feed(*build_rows(in_stock_skus + sold_skus, 1))
    harness.run_pipelines("stock", exit_code=3)
    harness("approve", *sold_skus[:6])
    harness.run_pipelines("stock", exit_code=3)
    harness.write_feed(*build_rows(in_stock_skus[1:] + sold_skus, 1))
    harness.run_pipelines("stock", exit_code=None)
    assert count_skus_for_sale(harness, sold_skus[6:]) == 0


@pytest.mark.parametrize("row", ["A;1;200;9783161484100", "A;1;10;9780306406157"], ids=["price", "barcode"])
def test_drift_does_not_restock_a_reused_sku(harness, row):
    harness.write_config("sku quantity price barcode", GROSS_PRICES_TOML)
    harness.shop.add_product("A", 1, price="10.00", barcode="9783161484100")
    harness.write_feed("A;1;10;9783161484100")
    harness.run_pipelines("stock", "prices")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly")
    harness.advance_clock(8)
    harness.write_feed(row)
    harness.run_pipelines("stock", "prices", "nightly", "stock")
    assert not harness.shop.is_for_sale("A")


def test_retry_does_not_resell_the_unit_of_a_deleted_product(harness):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).write_feed(
        "A;1;5;Effi", "B;1;5;Stine"
    )
    harness.run_pipelines("products")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly")
    harness.shop.delete_variant("A")
    harness.run_pipelines("nightly")
    harness("retry")
    harness.run_pipelines("products")
    assert (harness.shop.has_sku("A"), harness.shop.is_for_sale("A")) == (True, False)


def test_row_missing_from_one_file_releases_nothing(harness):
    harness.write_config().seed_inventory(A=1, B=1)
    harness.write_feed("A;1", "B;1")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly")
    for feed in (["B;1"], ["A;1", "B;1"]):
        harness.write_feed(*feed)
        harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")


def test_levels_are_read_only_after_an_order_or_a_stale_write(harness_both_behaviours):
    skus = generate_skus(30)
    harness_both_behaviours.write_config().seed_inventory(**dict.fromkeys(skus, 5))
    harness_both_behaviours.write_feed(*build_rows(skus, 4))
    harness_both_behaviours.run_pipelines("stock")
    assert harness_both_behaviours.sandbox.list_requests("StockLevels") == []
    for name in skus[:10]:
        harness_both_behaviours.sell_and_fulfil(name, 3)
    harness_both_behaviours.shop.set_quantity(skus[-1], 9)
    harness_both_behaviours.sandbox.clear_requests()
    harness_both_behaviours.write_feed(*build_rows(skus, 2))
    harness_both_behaviours.run_pipelines("stock")
    assert list(map(harness_both_behaviours.shop.get_available, skus)) == [0] * 10 + [2] * 20
    # The stale batch, the levels that the read found unchanged, and the others.
    assert len(harness_both_behaviours.sandbox.list_requests("StockSet")) == 3


def test_lost_database_does_not_resell_an_imported_unit(harness):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).write_feed("A;1;5;Effi")
    harness.run_pipelines("products")
    harness.advance_clock(1)
    harness.sell_and_fulfil("A")
    harness.database_path.unlink()
    harness("init")
    assert harness.is_noop_run("stock")
    assert "A  stock 0 → 1" in harness("approve", "A").stdout


@pytest.mark.parametrize("cell", ["", "k.A."])
def test_feed_with_only_unparsable_quantities_requires_action(harness, cell):
    skus = generate_skus(100)
    harness.write_config().seed_inventory(**dict.fromkeys(skus, 1))
    harness.write_feed(*build_rows(skus, 1))
    harness.run_pipelines("stock")
    harness.write_feed(*build_rows(skus, cell))
    result = harness.run_process("stock.sh", exit_code=None)
    assert (result.exit_code, harness("status", exit_code=None).exit_code) == (3, 3)


@pytest.mark.parametrize("days", [3, 30])
def test_restock_after_the_booking_delay_goes_on_sale(harness, days):
    harness.write_config().seed_inventory(A=1, B=1)
    harness.write_feed("A;1", "B;1")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly")
    harness.write_feed("B;1")
    harness.run_pipelines("stock")
    for quantity in (2, 3, 4):
        harness.advance_clock(days / 3)
        harness.write_feed(f"B;{quantity}")
        harness.run_pipelines("nightly", "stock")
    harness.write_feed("A;1", "B;5")
    harness.run_pipelines("stock")
    is_for_sale_at_once = harness.shop.is_for_sale("A")
    harness.run_pipelines("nightly", "stock")
    assert (is_for_sale_at_once, harness.shop.is_for_sale("A")) == (True, True)


@pytest.mark.parametrize("nightly", [False, True])
def test_increase_a_day_after_a_prompt_suppliers_decrease_goes_on_sale(harness, nightly):
    harness.write_config(feed_settings="booking_delay_hours = 0").seed_inventory(A=3)
    harness.write_feed("A;3")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A", 3)
    if nightly:
        harness.run_pipelines("nightly")
    for days, feed in ((0, ["A;1"]), (1.1, ["A;1", "X;1"]), (0, ["A;2"])):
        harness.advance_clock(days)
        harness.write_feed(*feed)
        harness.run_pipelines("stock")
    assert harness.shop.is_for_sale("A")

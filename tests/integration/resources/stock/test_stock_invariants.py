"""Sale blockers, compare-and-set writes, outdated changes, and the priority of zeros."""

import math
from decimal import Decimal

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows
from support.stock.scenario import StockScenario, count_skus_for_sale, create_synced_shop

SET_QUANTITIES = "inventorySetQuantities"
EFFI, FAUST = "9783161484100", "9783579074030"
MARK_STEPS = ("fetch-feeds", "load-feeds", "mark-stock", "mark-prices")


def import_two_products(harness, extra_toml=GROSS_PRICES_TOML):
    harness.write_config("sku quantity price barcode title", extra_toml).write_feed(
        f"A;1;10;{EFFI};Effi", "B;1;10;;Stine"
    )
    harness.run_pipelines("products")


def write_rows(harness, row):
    harness.write_feed(row, "B;1;10;;Stine")


@pytest.mark.parametrize(
    "row",
    [f"A;;10;{EFFI};Effi", f"A;1;11;{FAUST};Faust", f"A;1;50,01;{EFFI};Effi", "C;0;10;;Cécile"],
    ids=["unreadable", "another article", "over five times the price", "gone"],
)
def test_blocked_unit_is_off_sale_until_its_row_is_valid(harness, row):
    import_two_products(harness)
    write_rows(harness, row)
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")
    write_rows(harness, f"A;1;12;{EFFI};Effi")
    harness.run_pipelines("stock")
    assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (1, 12)


def test_fivefold_price_does_not_block_the_sale(harness):
    import_two_products(harness)
    write_rows(harness, f"A;1;50;{EFFI};Effi")
    harness.run_pipelines("stock", "prices", "stock")
    assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (1, 10)


@pytest.mark.parametrize("row", [f"A;;10;{EFFI};Effi", f"A;1;99;{EFFI};Effi", f"A;1;11;{FAUST};Faust"])
def test_sale_blocker_releases_no_reservation(harness, row):
    import_two_products(harness)
    harness.sell_and_fulfil("A")
    for file in range(3):
        harness.write_feed(row, f"B;{file + 1};10;;Stine")
        harness.run_stock_for_days(0.5)
    write_rows(harness, f"A;1;10;{EFFI};Effi")
    harness.run_pipelines("stock", "nightly", "stock")
    assert not harness.shop.is_for_sale("A")


def test_restocked_unit_is_never_for_sale_at_its_old_price(harness):
    import_two_products(harness)
    write_rows(harness, f"A;0;10;{EFFI};Effi")
    harness.run_pipelines("stock")
    offers = set()
    harness.sandbox.after_request.append(
        lambda _: offers.add((harness.shop.is_for_sale("A"), harness.shop.get_price("A")))
    )
    harness.write_feed(f"A;1;19;{EFFI};Effi", "B;1;11;;Stine")
    harness.run_pipelines("stock")
    assert {price for is_for_sale, price in offers if is_for_sale} == {19}
    assert harness.shop.get_price("B") == 10


def test_sale_blockers_count_towards_the_thresholds(harness):
    skus = create_synced_shop(harness, 30)
    harness.write_feed(*build_rows(skus, "k. A."))
    harness.run_pipelines("stock", exit_code=3)
    assert count_skus_for_sale(harness, skus) == 30


def test_every_write_has_a_compare_quantity(harness_both_behaviours):
    StockScenario(harness_both_behaviours, "1 3 sell 2 ship day 0 5 blank 5 gone")
    inputs = [
        request.variables["input"]
        for request in harness_both_behaviours.sandbox.list_requests(SET_QUANTITIES)
    ]
    assert {input["name"] for input in inputs} == {"available"}
    assert all(line["changeFromQuantity"] is not None for input in inputs for line in input["quantities"])


def test_sale_just_before_each_write_attempt_is_reserved(harness):
    scenario, sales = StockScenario(harness, "5"), [1, 1]

    def sell_before_write(request):
        if request.has_operation(SET_QUANTITIES) and sales:
            harness.sell_and_fulfil("A", sales.pop())

    harness.sandbox.before_request.append(sell_before_write)
    assert scenario.run_events("6 6 6") == 4


@pytest.mark.parametrize(
    ("resource_type", "edit", "old"),
    [("price", {"price": "12.34"}, "1234"), ("product", {"title": "Von Hand"}, "Von Hand")],
)
def test_value_that_is_replaced_is_read_first_and_kept_in_changes(harness, resource_type, edit, old):
    import_two_products(harness)
    harness.shop.edit_sku("A", **edit)
    write_rows(harness, f"A;1;11;{EFFI};Effi Briest")
    harness.run_pipelines("prices", "products")
    ((recorded,),) = harness.execute_sql(
        "SELECT old FROM changes WHERE sku = 'A' AND concern = ? ORDER BY id DESC LIMIT 1", resource_type
    )
    is_kept_in_shop = harness.shop.get_product("A").title == "Von Hand"
    assert is_kept_in_shop or old in recorded


def test_increase_from_an_older_load_is_not_sent(harness):
    scenario = StockScenario(harness, "0")
    scenario.apply_events("1")
    for step in MARK_STEPS:
        harness(step)
    scenario.apply_events("0")
    for step in ("fetch-feeds", "load-feeds", "apply-stock"):
        harness(step)
    assert harness.sandbox.list_requests(SET_QUANTITIES) == []


def test_changes_queued_under_other_settings_are_marked_again(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML + "markup_percent = 50").seed_inventory(
        A=0, B=1
    )
    harness.write_feed("A;3;10", "B;1;10")
    for step in MARK_STEPS:
        harness(step)
    harness.write_config(
        "sku quantity price", GROSS_PRICES_TOML + "markup_percent = 5", feed_settings="max_quantity = 2"
    )
    observed_values = set()
    harness.sandbox.after_request.append(
        lambda _: observed_values.update([harness.shop.get_available("A"), harness.shop.get_price("B")])
    )
    harness.run_pipelines("drain")
    harness("apply-stock")
    harness.run_pipelines("stock")
    assert observed_values == {0, 2, 10, Decimal("10.50")}


@pytest.mark.parametrize(
    "failing_operation", ["productVariantsBulkUpdate", SET_QUANTITIES], ids=["a price", "a raise"]
)
def test_zero_does_not_wait_for_a_write_that_keeps_failing(harness, failing_operation):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(UP=0, DOWN=1)
    harness.write_feed("UP;0;10", "DOWN;1;10")
    harness.run_pipelines("stock")
    increased_variant = harness.shop.get_variant("UP")

    def targets_variant(request):
        return any(
            id in str(request.variables) for id in (increased_variant.id, increased_variant.inventory_item.id)
        )

    harness.sandbox.faults.inject_fault(
        "5xx", math.inf, operation=failing_operation, predicate=targets_variant
    )
    for decreased_quantity in (1, 0):
        harness.write_feed("UP;1;11", f"DOWN;{decreased_quantity};10")
        harness.run_pipelines("stock", exit_code=1)
    assert harness.shop.get_available_by_sku() == {"UP": 0, "DOWN": 0}


def test_zero_does_not_wait_for_a_bulk_run_of_prices(harness):
    harness.write_config(
        "sku quantity price", GROSS_PRICES_TOML, shop_settings="bulk_from = 1"
    ).seed_inventory(A=1)
    harness.write_feed("A;1;11")
    harness.sandbox.options.bulk_start_wait_seconds = 0
    for step in MARK_STEPS:
        harness(step)
    harness.sandbox.bulk.pause_operations()
    harness("apply-prices", "--minutes", 0.005)
    harness.write_feed("A;0;11")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")


def test_zero_does_not_wait_for_a_feed_that_was_never_loaded(harness):
    scenario = StockScenario(harness, "1")
    harness.write_config(extra_toml=GROSS_PRICES_TOML, prices=("sku price", ""), other=("sku quantity", ""))
    scenario.apply_events("0")
    harness.run_pipelines("stock", exit_code=1)
    assert scenario.sellable_quantity == 0


def test_zero_does_not_wait_for_a_failing_shop_export(harness):
    scenario = StockScenario(harness, "1")
    harness.advance_clock(2)
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="bulkOperationRunQuery")
    scenario.apply_events("0")
    harness.run_pipelines("stock", exit_code=None)
    assert scenario.sellable_quantity == 0

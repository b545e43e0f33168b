"""Writing prices to the shop, directly and in bulk operations."""

import math
from decimal import Decimal

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows
from support.price_harness import seed_priced_shop, sync_prices

DIRECT_AND_BULK = pytest.mark.parametrize("shop_settings", ["", "bulk_from = 1"], ids=["direct", "bulk"])


def count_bulk_starts(harness):
    return len(harness.sandbox.list_requests("bulkOperationRunMutation"))


def pause_bulk_operations(harness):
    harness.sandbox.options.bulk_start_wait_seconds = 0
    harness.sandbox.bulk.pause_operations()


def sync_prices_without_waiting(harness, *rows):
    """Run the steps of the prices pipeline, with a deadline that a paused bulk operation exceeds."""
    harness.write_feed(*rows)
    for command in ("fetch-feeds", "load-feeds", "mark-prices"):
        harness(command)
    harness("apply-prices", "--minutes", 0.005)


def test_invalid_price_is_not_written_and_a_later_valid_one_is(harness):
    cells = ["0,00", "-3", "", "nan", "auf Anfrage"]
    skus = seed_priced_shop(harness, len(cells))
    harness.write_feed(*zip(skus, cells, strict=True))
    assert harness.is_noop_run("prices")
    assert [len(harness.list_warnings(sku)) for sku in skus] == [1] * len(skus)
    sync_prices(harness, *build_rows(skus, "12,50"))
    assert harness.get_prices() == dict.fromkeys(skus, "12.50")


@DIRECT_AND_BULK
def test_compare_at_is_set_above_the_price_and_cleared_otherwise(harness, shop_settings):
    harness.write_config("sku price compare_at cost", GROSS_PRICES_TOML, shop_settings=shop_settings)
    harness.seed_inventory(A=1)
    for row, expected_prices in (
        ("A;10;12;4", (10, 12)),
        ("A;12;;4", (12, None)),
        ("A;9;9,5;", (9, Decimal("9.5"))),
        ("A;9;9;", (9, None)),
    ):
        sync_prices(harness, row)
        assert (harness.shop.get_price("A"), harness.shop.get_compare_at_price("A")) == expected_prices
    assert harness.shop.get_variant("A").inventory_item.cost == 4
    assert bool(count_bulk_starts(harness)) == bool(shop_settings)


@DIRECT_AND_BULK
def test_unmapped_compare_at_is_not_written(harness, shop_settings):
    harness.write_config("sku price", GROSS_PRICES_TOML, shop_settings=shop_settings)
    harness.shop.add_product("A", 1, compare_at="20.00")
    sync_prices(harness, "A;11")
    assert (harness.shop.get_price("A"), harness.shop.get_compare_at_price("A")) == (11, 20)


@DIRECT_AND_BULK
def test_deleted_product_is_unlinked_and_the_others_are_confirmed(harness, shop_settings):
    skus = seed_priced_shop(harness, 10, shop_settings=shop_settings)
    harness("link-products")
    harness.shop.delete_variant("S004")
    prices_by_sku = {sku: f"10.{index}1" for index, sku in enumerate(skus)}
    sync_prices(harness, *prices_by_sku.items())
    del prices_by_sku["S004"]
    assert harness.get_prices() == prices_by_sku
    assert "deleted" in harness.query_item("S004", "problem")
    assert harness.execute_sql("SELECT count(*) FROM changes WHERE outcome = 'done'") == [(9,)]


@DIRECT_AND_BULK
def test_variants_of_a_busy_product_are_written_despite_a_deleted_sibling(
    harness_both_behaviours, shop_settings
):
    harness = harness_both_behaviours
    harness.write_config("sku price quantity", GROSS_PRICES_TOML, shop_settings=shop_settings)
    harness.shop.add_product(variants=[{"sku": "A"}, {"sku": "B"}, {"sku": "DELETED"}, {"sku": "C"}])
    harness("link-products")
    harness.shop.delete_variant("DELETED")
    harness.shop.inject_product_busy_error("A", times=2)
    harness.write_feed("A;11;1", "B;12;2", "DELETED;13;1")
    harness.run_pipelines("prices", "stock")
    assert harness.get_prices() == {"A": "11.00", "B": "12.00", "C": "10.00"}
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 2, "C": 0}


def test_later_run_finishes_a_bulk_operation_before_any_newer_write(harness):
    skus = seed_priced_shop(harness, 5, shop_settings="bulk_from = 3")
    pause_bulk_operations(harness)
    for price in (11, 10):
        sync_prices_without_waiting(harness, ("S000", price), *build_rows(skus[1:], 11))
    assert harness.get_status()["queues"]["price"]["in_flight"] == 5
    assert harness.sandbox.list_requests("VariantsUpdate") == []
    harness.sandbox.bulk.resume_operations()
    harness.run_pipelines("drain")
    assert harness.get_prices() == dict.fromkeys(skus, "11.00") | {"S000": "10.00"}
    assert count_bulk_starts(harness) == 1


@pytest.mark.parametrize(("fault", "expected_start_count"), [("lost_reply", 1), ("5xx", 2)])
def test_bulk_start_without_a_response_runs_the_file_once(harness, fault, expected_start_count):
    # A start that Shopify does not list is sent again after timeout_seconds.
    harness.shop_settings = "first_retry_seconds = 0\ntimeout_seconds = 1.5\n"
    skus = seed_priced_shop(harness, 5, shop_settings="bulk_from = 3")
    harness.sandbox.faults.inject_fault(fault, operation="bulkOperationRunMutation")
    sync_prices(harness, *build_rows(skus, 11))
    assert set(harness.get_prices().values()) == {"11.00"}
    assert count_bulk_starts(harness) == expected_start_count


def test_lines_missing_from_a_failed_bulk_operation_are_sent_again(harness):
    skus = seed_priced_shop(harness, 10, shop_settings="bulk_from = 8")
    harness.sandbox.bulk.fail_next_operation(4)
    sync_prices(harness, *build_rows(skus, 11))
    assert set(harness.get_prices().values()) == {"11.00"}
    assert len(harness.sandbox.list_requests("VariantsUpdate")) == 6


def test_bulk_operation_with_an_expired_result_url_is_sent_again(harness):
    skus = seed_priced_shop(harness, 5, shop_settings="bulk_from = 3")
    harness("link-products")
    pause_bulk_operations(harness)
    sync_prices_without_waiting(harness, *build_rows(skus, "10.10"))
    harness.sandbox.bulk.resume_operations()
    harness.sandbox.bulk.expire_results()
    harness.run_pipelines("drain")
    item_states = harness.execute_sql("SELECT DISTINCT price_last, price_status, price_change FROM items")
    assert item_states == [(1010, None, None)]
    assert count_bulk_starts(harness) == 2


def test_bulk_files_are_split_at_the_size_limit(harness, monkeypatch):
    monkeypatch.setattr("shelfsync.engine.bulk_dispatcher.MAX_FILE_BYTES", 500)
    harness.sandbox.options.max_bulk_file_bytes = 700
    skus = seed_priced_shop(harness, 30, shop_settings="bulk_from = 3")
    sync_prices(harness, *build_rows(skus, "10.10"))
    assert set(harness.get_prices().values()) == {"10.10"}
    assert count_bulk_starts(harness) > 5


def test_product_that_causes_a_server_error_blocks_no_other(harness):
    skus = seed_priced_shop(harness, 10)
    failing_product_id = harness.shop.get_product("S003").id
    harness.sandbox.faults.inject_fault(
        "5xx", math.inf, predicate=lambda request: failing_product_id in request.variables.values()
    )
    sync_prices(harness, *build_rows(skus, 11), exit_code=1)
    assert harness.get_prices() == dict.fromkeys(skus, "11.00") | {"S003": "10.00"}

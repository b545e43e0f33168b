"""The order poll: a lagging search, missing access, edits, manual decreases and the booking delay."""

import math
import shutil

import pytest

from shelfsync.sandbox.options import DEFAULT_SCOPES
from support.harness import build_rows
from support.stock.scenario import StockScenario, count_skus_for_sale, create_synced_shop

PROMPT = "booking_delay_hours = 0"
ORDER_LAG_DAYS = 11 / 1440


def deny_order_access(harness):
    harness.sandbox.options.scopes = DEFAULT_SCOPES - {"read_orders"}


def test_sale_that_the_search_lacks_blocks_increases_and_is_reserved_once(harness):
    scenario = StockScenario(harness, "3")
    harness.sandbox.options.order_search_lag_seconds = 120
    assert scenario.run_events("sell ship 5") == 2
    harness.advance_clock(3 / 1440)
    assert scenario.run_events("5") == 4
    harness.advance_clock(ORDER_LAG_DAYS)
    assert scenario.run_events("5") == 4


def test_cancellation_that_hides_an_unlisted_sale_raises_nothing(harness):
    scenario = StockScenario(harness, "2 sell")
    harness.sandbox.options.order_search_lag_seconds = 120
    scenario.apply_events("cancel")
    harness.advance_clock(3 / 1440)
    assert scenario.run_events("sell") == 1
    assert scenario.run_events("ship") == 1
    harness.advance_clock(ORDER_LAG_DAYS)
    assert scenario.run_events("2") == 1


def test_manual_decrease_is_reserved_until_the_feed_decreases(harness):
    scenario = StockScenario(harness, "3", feed_settings=PROMPT)
    harness.shop.set_quantity("A", 2)
    assert scenario.run_events("day day") == 2
    assert scenario.run_events("4") == 3
    assert scenario.run_events("3") == 3


def test_order_edit_and_partial_fulfillment_update_the_reservation(harness):
    scenario = StockScenario(harness, "5", feed_settings=PROMPT)
    order = harness.shop.sell_units("A", 2)
    assert scenario.run_events("5") == 3
    harness.shop.edit_order(order, {"A": 2})
    assert scenario.run_events("5") == 1
    harness.shop.edit_order(order, {"A": -1})
    assert scenario.run_events("5") == 2
    harness.shop.fulfil_order(order, {"A": 1})
    assert scenario.run_events("4") == 1
    assert scenario.run_events("ship 2") == 2


@pytest.mark.parametrize("is_linked_first", [True, False])
def test_sale_of_own_stock_reserves_nothing(harness, is_linked_first):
    own_location = harness.shop.add_location("Keller")
    harness.write_config(feed_settings='location = "Shop location"').seed_inventory(A=2)
    harness.shop.set_quantity("A", 3, own_location)
    harness.write_feed("A;2")
    if is_linked_first:
        harness.run_pipelines("stock")
    harness.shop.sell_units("A", location=own_location)
    harness.run_pipelines("stock")
    assert (harness.shop.get_available("A"), harness.shop.get_available("A", "Keller")) == (2, 2)


def test_without_order_access_stock_is_synced_and_a_sale_stays_reserved(harness):
    deny_order_access(harness)
    harness.write_config().seed_inventory(SOLD=2, UNSOLD=2)
    harness.write_feed("SOLD;2", "UNSOLD;2")
    assert "read_orders" in harness.run_pipelines("stock", exit_code=3).stderr
    harness.sell_and_fulfil("SOLD")
    harness.write_feed("SOLD;3", "UNSOLD;5")
    harness.run_pipelines("stock", exit_code=3)
    assert harness.shop.get_available_by_sku() == {"SOLD": 1, "UNSOLD": 5}
    harness.run_stock_for_days(ORDER_LAG_DAYS, exit_code=3)
    assert harness.shop.get_available("SOLD") == 2
    harness.sandbox.options.scopes = DEFAULT_SCOPES
    harness.run_pipelines("stock")
    assert harness.shop.get_available("SOLD") == 2


def test_without_order_access_a_sold_unanswered_increase_is_not_repeated(harness):
    deny_order_access(harness)
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;1")
    harness.sandbox.faults.inject_fault("lost_reply", math.inf, operation="StockSet")
    harness.run_pipelines("stock", exit_code=3)
    harness.sandbox.faults.clear_faults()
    harness.sell_and_fulfil("A")
    harness.advance_clock(0.97)
    harness.run_pipelines("stock", exit_code=3)
    harness.run_stock_for_days(0.5, exit_code=3)
    assert harness.shop.get_available("A") == 0


def test_failing_poll_does_not_stop_a_zero(harness):
    scenario = StockScenario(harness, "1")
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="Orders")
    scenario.apply_events("0")
    harness.run_pipelines("stock", exit_code=1)
    assert scenario.sellable_quantity == 0


def test_own_increase_before_a_disk_rollback_releases_nothing(harness, tmp_path):
    scenario = StockScenario(harness, "2 sell ship")
    state_copy = shutil.copytree(harness.home / "state", tmp_path / "state copy")
    assert scenario.run_events("3") == 2
    shutil.rmtree(harness.home / "state")
    shutil.copytree(state_copy, harness.home / "state")
    scenario.run_events("3")
    harness.advance_clock(ORDER_LAG_DAYS)
    assert scenario.run_events("3") == 2


def test_file_after_a_three_hour_outage_releases_no_shipment_made_during_it(harness):
    scenario = StockScenario(harness, "3 sell", feed_settings=PROMPT)
    for _ in range(12):
        harness.advance_clock(5 / 1440)
        harness("mark-stock")
    scenario.apply_events("2")
    harness.advance_clock(3 / 24)
    assert scenario.run_events("ship") == 1


@pytest.mark.parametrize(("sample_count", "expected_quantity"), [(19, 1), (20, 2)])
def test_twenty_promptly_booked_last_units_end_the_booking_delay(harness, sample_count, expected_quantity):
    counted_sku, *single_skus = create_synced_shop(harness, sample_count + 1)
    harness.write_feed((counted_sku, 3), *build_rows(single_skus, 1))
    harness.run_pipelines("stock")
    for sku in (counted_sku, *single_skus):
        harness.sell_and_fulfil(sku)
    harness.run_pipelines("stock")
    harness.write_feed((counted_sku, 2), *build_rows(single_skus, 0))
    harness.run_pipelines("stock", "stock")
    assert harness.shop.get_available(counted_sku) == expected_quantity
    assert count_skus_for_sale(harness, single_skus) == 0


def test_delivery_that_hides_a_prompt_suppliers_booking_releases_after_72_hours(harness):
    skus = create_synced_shop(harness, 22)
    restocked_sku, unchanged_sku, *booked_skus = skus
    harness.write_feed((restocked_sku, 2), *build_rows(skus[1:], 1))
    harness.run_pipelines("stock")
    for sku in skus:
        harness.sell_and_fulfil(sku)
    harness.run_pipelines("stock")
    quantities = []
    for file_index, days in enumerate((0.01, 0.9, 0.9, 0.9, 0.5)):
        harness.advance_clock(days)
        rows = [(restocked_sku, 6), (unchanged_sku, 1), *build_rows(booked_skus, 0), ("OTHER", file_index)]
        harness.write_feed(*rows)
        harness.run_pipelines("stock")
        quantities.append(harness.shop.get_available(restocked_sku))
        if file_index == 1:
            assert "UTC on\n" in harness("explain", restocked_sku).stdout
    assert quantities == [5, 5, 5, 5, 6]
    assert not harness.shop.is_for_sale(unchanged_sku)


def test_released_reservation_and_its_history_are_pruned_after_30_days(harness):
    scenario = StockScenario(harness, "2 sell ship 1", feed_settings=PROMPT)
    harness.seed_inventory(B=1)
    count_query = """SELECT count(*) FROM reservations WHERE sku = 'A'
                     UNION ALL SELECT count(*) FROM feed_quantity_history"""
    for days, has_rows in ((29, True), (2, False)):
        harness.advance_clock(days)
        harness.shop.cancel_order(harness.shop.sell_units("B"))
        scenario.run_events("1 1 1")
        harness("prune")
        assert [count > 0 for (count,) in harness.execute_sql(count_query)] == [has_rows] * 2
    assert scenario.sellable_quantity == 1

"""A rolled-back or lost database is detected by the write sequence number in the shop."""

import shutil

import pytest

from support.harness import GROSS_PRICES_TOML, SyncHarness
from support.stock.scenario import StockScenario

ROLLBACK_NOTICE = "so it was rolled back"


def take_disk_snapshot(harness):
    shutil.copytree(harness.home / "state", harness.home / "snapshot")


def roll_back_disk(harness):
    shutil.rmtree(harness.home / "state")
    shutil.copytree(harness.home / "snapshot", harness.home / "state")


@pytest.mark.parametrize("has_order_access", [True, False])
def test_lost_increase_is_withdrawn_by_the_next_run(harness, has_order_access):
    scenario = StockScenario(harness, "0")
    take_disk_snapshot(harness)
    assert scenario.run_events("1") == 1
    roll_back_disk(harness)
    if not has_order_access:
        harness.sandbox.options.scopes = set(harness.sandbox.options.scopes) - {"read_orders"}
    exit_code = 0 if has_order_access else 3

    scenario.apply_events("0")
    assert ROLLBACK_NOTICE in harness.run_pipelines("stock", exit_code=exit_code).stderr
    assert scenario.sellable_quantity == 0
    assert ROLLBACK_NOTICE not in harness.run_pipelines("stock", exit_code=exit_code).stderr


@pytest.mark.parametrize("first_pipeline", ["stock", "nightly"])
def test_lost_decrease_is_not_reserved(harness, first_pipeline):
    scenario = StockScenario(harness, "5")
    take_disk_snapshot(harness)
    scenario.run_events("3")
    roll_back_disk(harness)
    harness.run_pipelines(first_pipeline)
    assert scenario.run_events("3") == 3


def test_queue_from_before_a_rollback_is_not_sent_without_a_poll(harness):
    scenario = StockScenario(harness, "0")
    scenario.apply_events("1")
    for command in ("fetch-feeds", "load-feeds", "mark-stock"):
        harness(command)
    take_disk_snapshot(harness)
    assert scenario.run_events("1 sell ship") == 0
    roll_back_disk(harness)
    harness.advance_clock(0.01)

    assert ROLLBACK_NOTICE in harness("apply-stock", exit_code=1).stderr
    assert scenario.sellable_quantity == 0
    assert scenario.run_events("1") == 0


def test_failure_to_store_the_number_delays_no_decrease(harness):
    scenario = StockScenario(harness, "1")
    harness.sandbox.faults.inject_fault("access_denied", operation="metafieldsSet")
    assert scenario.run_events("0") == 0
    assert harness.execute_sql("SELECT count(*) FROM log WHERE message LIKE '%may be missed%'") == [(1,)]


def test_two_homes_of_one_shop_do_not_look_like_a_rollback(harness, tmp_path):
    harness.seed_inventory(A=0, B=0)
    homes = {"A": harness, "B": SyncHarness(tmp_path / "second home", harness.sandbox)}
    for quantity in (1, 2):
        for sku, home in homes.items():
            home.write_config().write_feed((sku, quantity))
            assert ROLLBACK_NOTICE not in home.run_pipelines("stock").stderr
    assert harness.shop.get_available_by_sku() == {"A": 2, "B": 2}


def test_lost_database_is_detected_without_an_imported_product(harness):
    harness.shop.add_product("A", 1)
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).write_feed("A;1;11")
    harness.run_pipelines("stock", "prices")
    harness.shop.get_variant("A").price += 1
    shutil.rmtree(harness.home / "state")
    harness("init")

    harness.run_pipelines("stock", "prices", exit_code=None)
    assert harness.shop.get_price("A") == 12
    assert len(harness.get_status()["holds"]) == 1


def test_old_manual_decrease_is_reserved_after_a_lost_database(harness):
    scenario = StockScenario(harness, "0 1")
    harness.advance_clock(1)
    harness.shop.set_quantity("A", 0)
    harness.advance_clock(10)
    shutil.rmtree(harness.home / "state")
    harness("init")
    assert scenario.run_events("1") == 0

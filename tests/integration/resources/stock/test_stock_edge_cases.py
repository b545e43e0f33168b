"""Operating errors and unusual shop states, none of which may oversell or stop the sync."""

import math
import shutil

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus
from support.stock.scenario import (
    StockScenario,
    count_skus_for_sale,
    create_synced_shop,
    get_only_hold,
    get_sellable_quantity,
)

STOCK_FIELDS = "sku quantity"


@pytest.mark.parametrize("row", ["A;ausverkauft", "A;-", "A;0 (nachbestellt)", "A;1;stray", "A;12,99 €"])
def test_unparsable_quantity_is_off_sale_until_it_is_corrected(harness, row):
    harness.write_config().seed_inventory(A=1, B=1, C=1)
    for line, expected_quantity in (("A;1", 1), (row, 0), ("A;1", 1)):
        harness.write_feed("B;1", line, "C;1")
        harness.run_pipelines("stock")
        assert harness.shop.get_available_by_sku() == {"A": expected_quantity, "B": 1, "C": 1}


@pytest.mark.parametrize("admin_action", ["duplicated", "SKU edited"])
def test_linked_variant_goes_to_zero_after_a_duplication_or_sku_edit(harness, admin_action):
    scenario = StockScenario(harness, "1")
    linked_variant = harness.shop.get_variant("A")
    if admin_action == "duplicated":
        harness.shop.duplicate_product("A")
    else:
        harness.shop.edit_sku("A", sku="A (Regal 3)")
    for step in ("day", "0"):
        scenario.apply_events(step)
        harness.run_pipelines("stock")
    assert not harness.shop.can_sell(linked_variant)


def rename_feed(harness, *feed):
    harness.write_config("", renamed=(STOCK_FIELDS, ""))
    harness.write_feed(*feed, feed_name="renamed")


def test_row_removed_during_a_feed_rename_goes_to_zero(harness):
    StockScenario(harness, "1")
    rename_feed(harness, "OTHER;1")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")


@pytest.mark.parametrize("zero_event", ["0", "gone"])
def test_queued_zero_follows_a_renamed_feed(harness, zero_event):
    scenario = StockScenario(harness, "1")
    scenario.apply_events(zero_event)
    for step in ("fetch-feeds", "load-feeds", "mark-stock"):
        harness(step)
    rename_feed(harness, *scenario.rows, "OTHER;1")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")


def test_reservation_outlasts_a_feed_rename(harness):
    StockScenario(harness, "2 sell ship day")
    rename_feed(harness, "A;2")
    harness.run_pipelines("stock", "nightly", "stock")
    assert harness.shop.get_available("A") == 1


def test_zeros_of_a_removed_feed_are_held_for_approve(harness):
    harness.write_config(other=(STOCK_FIELDS, "")).seed_inventory(A=1, B=1)
    harness.write_feed("A;1")
    harness.write_feed("B;1", feed_name="other")
    harness.run_pipelines("stock")
    harness.write_config()
    assert harness.is_noop_run("stock", exit_code=3)
    harness("status", exit_code=3)
    harness("approve", "--hold", get_only_hold(harness)["id"])
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0}


@pytest.mark.parametrize("feed_quantities", [(0, 1), (1, 0)])
def test_conflicting_feeds_leave_at_most_the_higher_quantity(harness, feed_quantities):
    harness.write_config(other=(STOCK_FIELDS, "")).seed_inventory(A=9)
    harness.write_feed(f"A;{feed_quantities[0]}")
    harness.write_feed(f"A;{feed_quantities[1]}", feed_name="other")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") <= 1


@pytest.mark.parametrize(
    ("events", "later_events", "expected_quantity"),
    [("2", "0", 0), ("2", "3", 3), ("2 sell ship day", "3", 2)],
)
def test_stock_moves_to_the_successor_of_a_deleted_location(harness, events, later_events, expected_quantity):
    scenario = StockScenario(harness, events)
    harness.shop.delete_location("Shop location", successor=harness.shop.add_location("Lager"))
    scenario.apply_events(later_events)
    harness.run_pipelines("stock", exit_code=None)
    assert scenario.run_events(later_events) == expected_quantity


def test_zero_is_written_despite_a_sale_after_the_export(harness):
    scenario = StockScenario(harness, "0")
    harness.shop.set_quantity("A", 5)
    harness.run_pipelines("nightly")
    if harness.shop.is_for_sale("A"):
        scenario.apply_events("sell ship")
    harness.run_pipelines("stock")
    assert scenario.sellable_quantity == 0


@pytest.mark.parametrize("zero_event", ["0", "gone", "blank"])
def test_unanswered_increase_that_the_feed_reverted_is_not_resent(harness, zero_event):
    scenario = StockScenario(harness, "0")
    scenario.apply_events("1")
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="inventorySetQuantities")
    harness.run_pipelines("stock", exit_code=1)
    harness.sandbox.faults.clear_faults()
    observed_values = []
    harness.sandbox.after_request.append(lambda _: observed_values.append(scenario.sellable_quantity))
    assert scenario.run_events(zero_event) == 0
    assert not any(observed_values)


def test_years_in_the_quantity_column_are_held(harness):
    skus = create_synced_shop(harness, 100)
    harness.write_feed(*((sku, 1925 + number) for number, sku in enumerate(skus)))
    harness.run_pipelines("stock", "stock", exit_code=3)
    assert max(harness.shop.get_available_by_sku().values()) <= 1
    harness.write_feed(*build_rows(skus, 1))
    harness.run_pipelines("stock")
    assert set(harness.shop.get_available_by_sku().values()) == {1}


@pytest.mark.parametrize(("sold_out", "is_held"), [(24, False), (25, True)])
def test_replayed_file_is_held_from_25_returning_skus(harness, sold_out, is_held):
    """The SKUs are under 5% of the feed and sold out for under a day, so only the digest counts."""
    skus = create_synced_shop(harness, 600)
    harness.write_feed(*build_rows(skus[sold_out:], 1))
    harness.run_pipelines("stock")
    harness.write_feed(*build_rows(skus, 1))
    harness.run_pipelines("stock", "stock", exit_code=3 if is_held else 0)
    assert count_skus_for_sale(harness, skus[:sold_out]) == (0 if is_held else sold_out)


def test_unit_shipped_before_linking_stays_off_sale(harness):
    harness.write_config().seed_inventory(A=1)
    harness.sell_and_fulfil("A")
    harness.advance_clock(2)
    harness.write_feed("A;1")
    assert harness.is_noop_run("stock", "nightly", "stock")


def test_shipped_unit_stays_off_sale_after_the_state_is_lost(harness):
    scenario = StockScenario(harness, "0 1 sell ship")
    shutil.rmtree(harness.home / "state")
    harness("init")
    assert scenario.run_events("1 day") == 0


def test_shipped_unit_stays_off_sale_after_a_disk_rollback(harness, tmp_path):
    scenario = StockScenario(harness, "0")
    snapshot = shutil.copytree(harness.home / "state", tmp_path / "snapshot")
    scenario.run_events("day 1 sell ship")
    shutil.rmtree(harness.home / "state")
    shutil.copytree(snapshot, harness.home / "state")
    assert scenario.run_events("1 day") == 0


@pytest.mark.parametrize("events", ["1 sell ship", "1 sell ship day", "1 sell ship gone"])
def test_clock_a_year_ahead_for_one_run_releases_nothing(harness, events):
    scenario = StockScenario(harness, events)
    harness.clock_shift_days += 365
    scenario.write_feed()
    harness.run_pipelines("stock", "nightly", "stock", exit_code=None)
    harness.clock_shift_days -= 365
    assert scenario.sellable_quantity == 0
    assert scenario.run_events("1 day") == 0


def test_drift_is_still_seen_after_the_clock_was_a_year_ahead(harness):
    scenario = StockScenario(harness, "1")
    harness.clock_shift_days += 365
    scenario.apply_events("2")
    harness.run_pipelines("stock", "nightly", exit_code=None)
    harness.clock_shift_days -= 365
    scenario.run_events("2")
    harness.shop.set_quantity("A", 5)
    assert scenario.run_events("day") == 2


def import_and_delete_product(harness, *, has_nightly_run, is_sold=True):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).write_feed(
        "A;1;5;Effi", "B;1;5;Stine"
    )
    harness.run_pipelines("products")
    if is_sold:
        harness.sell_and_fulfil("A")
    if has_nightly_run:
        harness.run_pipelines("nightly")
    harness.shop.delete_variant("A")
    harness.run_pipelines("nightly")


@pytest.mark.parametrize("has_nightly_run", [False, True])
def test_retry_without_a_sku_puts_no_deleted_product_on_sale(harness, has_nightly_run):
    import_and_delete_product(harness, has_nightly_run=has_nightly_run)
    harness("retry")
    harness.run_pipelines("products", "nightly", "stock")
    assert (harness.shop.has_sku("A"), harness.shop.is_for_sale("A")) == (True, False)


@pytest.mark.parametrize("is_sold", [False, True])
def test_retry_by_sku_restocks_a_deleted_product_unless_an_order_reserves_it(harness, is_sold):
    import_and_delete_product(harness, has_nightly_run=False, is_sold=is_sold)
    harness("retry", "A")
    harness.run_pipelines("products")
    assert (harness.shop.has_sku("A"), harness.shop.is_for_sale("A")) == (True, not is_sold)


def test_deleted_product_is_reported_only_while_it_has_a_row(harness):
    import_and_delete_product(harness, has_nightly_run=False)
    assert [failure["skus"] for failure in harness.get_status()["failures"]] == [["A"]]
    harness.write_feed("B;1;5;Stine")
    harness.run_pipelines("stock")
    assert (harness.run_pipelines("nightly").stderr, harness.get_status()["failures"]) == ("", [])


def test_approve_all_requires_an_earlier_listing(harness):
    skus = create_synced_shop(harness, 30)
    harness.write_feed(*build_rows(skus, 0))
    harness.run_pipelines("stock", exit_code=3)
    assert "S000" in harness("approve", "--all", exit_code=3).stdout
    assert harness.is_noop_run("stock", exit_code=3)
    harness("approve", "--all")
    harness.run_pipelines("stock")
    assert count_skus_for_sale(harness, skus) == 0


def test_approve_all_releases_no_reservation(harness):
    scenario = StockScenario(harness, "1 sell ship day")
    harness.approve_all()
    assert scenario.run_events("day") == 0


def test_continue_selling_policy_is_repaired(harness_both_behaviours):
    harness_both_behaviours.write_config().seed_inventory(LATER=0)
    harness_both_behaviours.shop.add_product("FROM-THE-START", 0, inventory_policy="CONTINUE")
    harness_both_behaviours.shop.add_product("NOT-OURS", 0, inventory_policy="CONTINUE")
    harness_both_behaviours.write_feed("LATER;0", "FROM-THE-START;0")
    harness_both_behaviours.run_pipelines("stock")
    harness_both_behaviours.approve_all()
    harness_both_behaviours.run_pipelines("stock")
    assert not harness_both_behaviours.shop.is_for_sale("FROM-THE-START")
    harness_both_behaviours.shop.edit_sku("LATER", inventory_policy="CONTINUE")
    harness_both_behaviours.run_pipelines("nightly", "stock")
    assert (
        harness_both_behaviours.shop.is_for_sale("LATER"),
        harness_both_behaviours.shop.is_for_sale("NOT-OURS"),
    ) == (False, True)


def test_zeros_for_many_untracked_variants_are_held(harness):
    skus = generate_skus(60)
    for sku in skus:
        harness.shop.add_product(sku, 0, tracked=False)
    harness.write_config().write_feed(*build_rows(skus, 0))
    harness.run_pipelines("stock", "nightly", "stock", exit_code=3)
    assert count_skus_for_sale(harness, skus) == 60
    # The first approval releases the zeros, and the second turns tracking on.
    for _ in range(2):
        harness.approve_all()
        harness.run_pipelines("stock")
    assert count_skus_for_sale(harness, skus) == 0


def test_increase_is_held_while_an_unmanaged_location_has_stock(harness):
    harness.shop.add_product("A", 1, location=harness.shop.add_location("Keller"))
    harness.write_config(feed_settings='location = "Shop location"').write_feed("A;1")
    harness.run_pipelines("stock", "nightly", "stock")
    assert get_sellable_quantity(harness.shop, "A") == 1
    assert "Keller" in harness("approve").stdout


def test_api_error_without_a_code_is_quarantined_with_its_message(harness_both_behaviours):
    harness_both_behaviours.write_config().seed_inventory(A=0, B=0)
    harness_both_behaviours.shop.edit_sku("A", quantity_error="The item is locked by another app.")
    harness_both_behaviours.write_feed("A;1", "B;1")
    harness_both_behaviours.run_pipelines("stock")
    assert harness_both_behaviours.shop.get_available_by_sku() == {"A": 0, "B": 1}
    last, status, reason = harness_both_behaviours.query_item("A", "stock_last, stock_status, stock_reason")
    assert (last, status) == (0, "set_aside")
    assert "The item is locked by another app" in reason

"""Reservations across linking, outages, restores and lost replies, and each way in which one ends."""

import math

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows
from support.stock.scenario import StockScenario, count_skus_for_sale, create_synced_shop, get_only_hold

SET_QUANTITIES = "inventorySetQuantities"
IN_LAGER = ("sku quantity", 'location = "Lager"')
ORDER_LAG_DAYS = 11 / 1440
WEEK = "day day day day day day day"


@pytest.mark.parametrize(
    ("is_shipped", "days_ago", "expected_quantity"), [(True, 6, 2), (True, 8, 3), (False, 30, 2)]
)
def test_linking_reserves_open_orders_and_those_of_the_last_week(
    harness, is_shipped, days_ago, expected_quantity
):
    harness.write_config().seed_inventory(A=3)
    order = harness.shop.sell_units("A")
    if is_shipped:
        harness.shop.fulfil_order(order)
    harness.advance_clock(days_ago)
    harness.write_feed("A;3")
    harness.run_pipelines("stock")
    if not is_shipped:
        harness.shop.fulfil_order(order)
    harness.run_pipelines("nightly", "stock")
    assert harness.shop.get_available("A") == expected_quantity


def test_restore_reserves_only_on_levels_that_moved_since_the_backup(harness):
    harness.write_config().seed_inventory(SOLD=0, QUIET=0)
    harness.write_feed("SOLD;0", "QUIET;0")
    harness.run_pipelines("stock", "nightly")
    harness.advance_clock(0.1)
    harness.write_feed("SOLD;2", "QUIET;0")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("SOLD")
    harness.restore_backup()
    harness.write_feed("SOLD;2", "QUIET;2")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"SOLD": 1, "QUIET": 2}


def test_restore_keeps_the_reservations_of_the_backup(harness):
    scenario = StockScenario(harness, "1 sell ship day")
    harness.restore_backup()
    assert scenario.run_events("1 day") == 0


def test_after_an_outage_a_sale_is_reserved_and_an_unsold_sku_is_increased(harness):
    harness.write_config().seed_inventory(SOLD=1, QUIET=1)
    harness.write_feed("SOLD;1", "QUIET;1")
    harness.run_pipelines("stock")
    harness.advance_clock(1)
    harness.sell_and_fulfil("SOLD")
    harness.advance_clock(1)
    harness.write_feed("SOLD;1", "QUIET;2")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"SOLD": 0, "QUIET": 2}
    assert "1 sold here" in harness("explain", "SOLD").stdout


def run_with_unanswered_write(scenario, step, fault):
    scenario.apply_events(step)
    scenario.harness.sandbox.faults.inject_fault(fault, math.inf, operation=SET_QUANTITIES)
    scenario.harness.run_pipelines("stock", exit_code=1)
    scenario.harness.sandbox.faults.clear_faults()


@pytest.mark.parametrize("fault", ["lost_reply", "5xx"])
def test_unanswered_write_is_sent_again_under_its_key(harness, fault):
    scenario = StockScenario(harness, "1")
    run_with_unanswered_write(scenario, "3", fault)
    unanswered_count = len(harness.sandbox.list_requests(SET_QUANTITIES))
    assert scenario.run_events("3") == 3
    requests = harness.sandbox.list_requests(SET_QUANTITIES)
    assert requests[unanswered_count].variables == requests[0].variables


@pytest.mark.parametrize("fault", ["lost_reply", "5xx"])
def test_unanswered_increase_is_not_sent_again_after_a_sale(harness, fault):
    scenario = StockScenario(harness, "1")
    run_with_unanswered_write(scenario, "3", fault)
    unanswered_count = len(harness.sandbox.list_requests(SET_QUANTITIES))
    assert scenario.run_events("sell ship day") == 2
    requests = harness.sandbox.list_requests(SET_QUANTITIES)
    assert requests[0].variables not in [request.variables for request in requests[unanswered_count:]]


@pytest.mark.parametrize(("later_events", "expected_quantity"), [("2", 1), ("0 3", 2), ("blank 3", 2)])
def test_sale_from_an_unanswered_increase_is_reserved_after_the_feed_reverts_it(
    harness, later_events, expected_quantity
):
    scenario = StockScenario(harness, "0")
    run_with_unanswered_write(scenario, "3", "lost_reply")
    scenario.apply_events("sell ship")
    assert expected_quantity <= scenario.run_events(later_events) <= 2


def test_unanswered_increase_that_sold_out_is_not_repeated(harness):
    scenario = StockScenario(harness, "0")
    run_with_unanswered_write(scenario, "1", "lost_reply")
    scenario.apply_events("sell ship")
    assert scenario.run_events("gone 1 day") == 0


def create_two_feed_scenario(harness, events):
    harness.shop.add_location("Lager")
    harness.write_feed("X;1", feed_name="other", headers=["sku", "quantity"])
    return StockScenario(harness, events, feed_settings='location = "Shop location"', other=IN_LAGER)


def sync_other_feed(harness, *lines):
    harness.write_feed("X;1", *lines, feed_name="other")
    harness.run_pipelines("stock", "stock")


@pytest.mark.parametrize("events", ["2 sell ship", "2 sell ship day"])
@pytest.mark.parametrize("method", ["setting", "other file"])
def test_reservation_follows_its_sku_to_another_location(harness, events, method):
    create_two_feed_scenario(harness, events)
    if method == "setting":
        harness.write_config(feed_settings='location = "Lager"', other=IN_LAGER)
    else:
        harness.write_feed("OTHER;1")
        harness.write_feed("X;1", "A;2", feed_name="other")
    for pipelines in (["stock", "stock"], ["nightly", "stock"]):
        harness.run_pipelines(*pipelines)
        assert (harness.shop.get_available("A"), harness.shop.get_available("A", "Lager")) == (0, 1)


def test_decrease_that_the_next_file_reverts_releases_nothing(harness):
    scenario = StockScenario(harness, "1 sell ship 0", feed_settings="booking_delay_hours = 0")
    harness.run_stock_for_days(2)
    assert scenario.run_events("1") == 0


def test_decrease_that_is_reverted_within_a_day_releases_nothing(harness):
    assert (
        StockScenario(
            harness, "1 sell ship 0 0 0 1", feed_settings="booking_delay_hours = 0"
        ).sellable_quantity
        == 0
    )


def test_decrease_under_a_bulk_hold_releases_nothing(harness):
    sold_sku, *skus = create_synced_shop(harness, 40, quantity=2, feed_settings="booking_delay_hours = 0")
    harness.sell_and_fulfil(sold_sku)
    harness.run_pipelines("nightly")
    for file in range(3):
        harness.write_feed(f"OTHER;{file}", *build_rows(skus[30:], 2))
        harness.run_stock_for_days(0.6, exit_code=3)
    harness.write_feed(*build_rows([sold_sku, *skus], 2), "OTHER;9")
    harness.run_pipelines("stock", "nightly", "stock")
    assert (harness.shop.get_available(sold_sku), count_skus_for_sale(harness, skus)) == (1, 39)


def test_manual_increase_releases_a_reservation_after_the_order_lag(harness):
    scenario = StockScenario(harness, "1 sell ship day")
    harness.shop.set_quantity("A", 1)
    assert scenario.run_events("day") == 0
    harness.advance_clock(ORDER_LAG_DAYS)
    assert scenario.run_events("1") == 1
    assert scenario.run_events("2") == 2


def test_approve_by_sku_releases_a_reservation_at_once(harness):
    scenario = StockScenario(harness, "2 sell ship day")
    harness("approve", "A")
    assert scenario.run_events("2 day") == 2


def test_sale_after_the_approval_is_not_approved_with_it(harness):
    scenario = StockScenario(harness, "2 sell ship day")
    harness("approve", "A")
    assert scenario.run_events("sell ship day") == 1


def test_overdue_reservation_is_mailed_once_and_released_only_by_its_hold_id(harness):
    scenario, nightly_messages = StockScenario(harness, "1 sell ship"), []
    for _ in range(10):
        scenario.run_events("day")
        nightly_messages.append(scenario.nightly_stderr)
    assert [night_number for night_number, message in enumerate(nightly_messages, start=1) if message] in (
        [7],
        [8],
    )
    assert f"--hold {get_only_hold(harness)['id']}" in "".join(nightly_messages)
    harness("approve")
    harness("approve", "--all", exit_code=None)
    assert scenario.run_events("1") == 0
    harness("approve", "--hold", get_only_hold(harness)["id"])
    assert (scenario.run_events("1"), harness.get_status()["holds"]) == (1, [])


def test_approving_the_overdue_hold_keeps_a_newer_reservation(harness):
    scenario = StockScenario(harness, f"2 sell ship {WEEK} day sell ship day")
    for hold in harness.get_status()["holds"]:
        harness("approve", "--hold", hold["id"])
    assert scenario.run_events("2") <= 1


def test_overdue_hold_ends_when_the_feed_decreases(harness):
    scenario = StockScenario(harness, f"1 sell ship {WEEK} day")
    get_only_hold(harness)
    assert (scenario.run_events("0"), harness.get_status()["holds"]) == (0, [])
    harness.approve_all()
    assert scenario.run_events("day 1") == 1


def test_restock_after_days_releases_without_a_decrease(harness):
    scenario = StockScenario(harness, "1 sell ship day day", extra_toml="[nightly]\nrestock_after_days = 3")
    assert scenario.sellable_quantity == 0
    assert scenario.run_events("day day day") == 1


@pytest.mark.parametrize("refuses_negative", [False, True])
def test_cancelled_unit_that_the_feed_lacks_is_off_sale_by_the_next_run(harness, refuses_negative):
    harness.sandbox.options.rejects_negative_available = refuses_negative
    scenario = StockScenario(harness, "1 sell 0")
    scenario.apply_events("cancel")
    assert refuses_negative or scenario.sellable_quantity == 0
    harness.run_pipelines("stock")
    assert (scenario.sellable_quantity, scenario.run_events("1")) == (0, 1)


@pytest.mark.parametrize("feed_error", ["gone", "0", "blank"])
def test_feed_error_in_the_first_file_after_a_restore_releases_nothing(harness, feed_error):
    scenario = StockScenario(harness, "0 day 1 sell ship")
    harness.restore_backup()
    assert scenario.run_events(f"{feed_error} 1 day") == 0


def test_own_increase_after_the_backup_releases_nothing(harness):
    scenario = StockScenario(harness, "2 sell ship day 3")
    harness.restore_backup()
    assert scenario.run_events("0 3") == 2
    assert scenario.run_events("2 day day 3") == 3


def test_clock_skew_does_not_make_an_applied_increase_look_lost(harness):
    skus = create_synced_shop(harness, 3, quantity=0)
    harness.clock_shift_days += 30 / 86_400
    harness.write_feed(*build_rows(skus, 1))
    harness.sandbox.faults.inject_fault("lost_reply", math.inf, operation=SET_QUANTITIES)
    harness.run_pipelines("stock", exit_code=1)
    harness.sandbox.faults.clear_faults()
    harness.advance_clock(0.01)
    harness.sell_and_fulfil(skus[0])
    harness.write_feed(*build_rows(skus[:2], 1))
    harness.run_pipelines("stock")
    assert list(harness.shop.get_available_by_sku().values()) == [0, 1, 0]


def test_unanswered_increase_that_a_new_setting_lowers_is_not_resent(harness):
    scenario, observed_values = StockScenario(harness, "0"), []
    run_with_unanswered_write(scenario, "3", "5xx")
    harness.sandbox.after_request.append(lambda _: observed_values.append(scenario.sellable_quantity))
    harness.write_config(feed_settings="buffer = 2").run_pipelines("stock")
    harness.run_stock_for_days(ORDER_LAG_DAYS)
    assert max(observed_values) == scenario.sellable_quantity == 1


def test_reservation_outlasts_the_deactivation_of_its_level(harness):
    scenario = StockScenario(harness, "1 sell ship")
    harness.shop.get_level("A").is_active = False
    assert scenario.run_events("day 1") == 0


@pytest.mark.parametrize(("number", "expected_quantity"), [("4", 2), ("0", 0)])
def test_sku_with_an_open_order_follows_its_deleted_location_at_once(harness, number, expected_quantity):
    scenario = StockScenario(harness, "3 sell day sell ship")
    harness.shop.delete_location("Shop location", successor=harness.shop.add_location("Lager"))
    assert scenario.run_events(number) == expected_quantity


@pytest.mark.parametrize("is_for_sale_at_once", ["stock", "nightly"])
def test_reservation_outlasts_the_merger_of_two_locations(harness, is_for_sale_at_once):
    scenario = create_two_feed_scenario(harness, "2 gone")
    sync_other_feed(harness, "A;2")
    scenario.run_events("sell ship day")
    harness.shop.delete_location("Lager", successor="Shop location")
    harness.write_config(
        feed_settings='location = "Shop location"', other=("sku quantity", 'location = "Shop location"')
    )
    harness.run_pipelines(is_for_sale_at_once, "stock")
    assert scenario.run_events("day") == 1


def test_released_reservation_does_not_move_to_another_feed(harness):
    scenario = create_two_feed_scenario(harness, "1 sell ship gone day day day")
    sync_other_feed(harness, "A;1")
    assert scenario.sellable_quantity == 1


def test_released_reservation_stays_released_after_a_feed_rename(harness):
    scenario = StockScenario(harness, "1 1 1 sell ship gone day day day")
    harness.write_config("", renamed=("sku quantity", ""))
    for lines in (["OTHER;1"], ["OTHER;1", "A;1"]):
        harness.write_feed(*lines, feed_name="renamed")
        harness.run_pipelines("stock")
    assert scenario.sellable_quantity == 1


def test_reservation_follows_its_sku_back_to_the_first_feed(harness):
    scenario = create_two_feed_scenario(harness, "2 sell ship gone")
    sync_other_feed(harness, "A;2")
    harness.write_feed("X;1", feed_name="other")
    assert scenario.run_events("2 day") == 1


def test_sku_imported_after_the_backup_and_removed_since_goes_off_sale(harness):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).write_feed("OLD;1;5;Stine")
    harness.run_pipelines("products", "nightly")
    harness.seed_inventory(NOT_OURS=1)
    harness.sell_and_fulfil("OLD")
    harness.write_feed("OLD;1;5;Stine", "GONE;1;5;Effi", "THERE;2;5;Cécile")
    harness.run_pipelines("products")
    harness.restore_backup()
    harness.write_feed("OLD;1;5;Stine", "THERE;2;5;Cécile")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"OLD": 0, "NOT_OURS": 1, "GONE": 0, "THERE": 2}


def test_sku_transferred_after_the_backup_and_removed_since_goes_off_sale(harness):
    scenario = create_two_feed_scenario(harness, "1 day gone")
    sync_other_feed(harness, "A;1")
    harness.restore_backup()
    sync_other_feed(harness)
    assert scenario.sellable_quantity == 0


def test_decrease_is_recorded_when_the_shop_refuses_negative_quantities(harness):
    harness.sandbox.options.rejects_negative_available = True
    assert StockScenario(harness, "1 sell 0 day day 1 ship day day day").sellable_quantity == 1


def test_api_error_on_one_item_does_not_disable_negative_quantities(harness):
    locked, other = skus = create_synced_shop(harness, 2)
    for sku in skus:
        harness.shop.sell_units(sku)
    harness.shop.edit_sku(locked, quantity_error="The item is locked by another app.")
    harness.write_feed(*build_rows(skus, 0))
    harness.run_pipelines("stock")
    harness.shop.cancel_order(other)
    assert not harness.shop.is_for_sale(other)


def test_restore_does_not_revert_an_old_decrease(harness):
    scenario = StockScenario(harness, "1 sell ship 0 day 0 day 0 day")
    harness.restore_backup()
    assert scenario.run_events("0 1") == 1


def test_level_created_by_a_restore_is_logged_and_pruned_after_a_week(harness):
    warehouse = harness.shop.add_location("Lager")
    here, there = 'location = "Shop location"', ("sku quantity", 'location = "Lager"')
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML, feed_settings=here, other=there)
    harness.write_feed("A;2;10;Effi")
    harness.write_feed("B;1", feed_name="other")
    harness.run_pipelines("products", "stock", "nightly")
    harness.advance_clock(0.1)
    harness.shop.set_quantity("A", 5, warehouse)
    harness.shop.edit_sku("A", price=14)
    harness.restore_backup()
    harness.run_pipelines("stock")
    assert (harness.shop.get_available("A", "Lager"), harness.shop.get_price("A")) == (0, 14)
    assert "available=5 at location 'Lager'" in harness("log").stdout
    harness.run_stock_for_days(8)
    harness.run_pipelines("nightly")
    harness.shop.set_quantity("A", 5, warehouse)
    harness.run_pipelines("nightly", "stock")
    assert harness.shop.get_available("A", "Lager") == 5


@pytest.mark.parametrize("release", ["approve", "manual increase"])
def test_replayed_file_reactivates_a_reservation_that_a_person_released(harness, release):
    scenario = StockScenario(harness, "2 sell ship")
    old_file = (harness.home / "main.csv").read_bytes()
    assert scenario.run_events("1") == 0
    if release == "approve":
        harness("approve", "A")
    else:
        harness.shop.set_quantity("A", 1)
        scenario.run_events("day")
        harness.advance_clock(ORDER_LAG_DAYS)
    assert scenario.run_events("1") == 1

    (harness.home / "main.csv").write_bytes(old_file)
    harness.run_pipelines("stock", exit_code=None)
    harness.approve_all()
    harness.run_pipelines("stock")
    assert scenario.sellable_quantity == 1

"""`stock`, `buffer` and `max_quantity`."""

import pytest

from support.stock.scenario import StockScenario

REPLENISHED = 'stock = "replenished"\n'


@pytest.mark.parametrize("stock_setting", ["", REPLENISHED], ids=["copies", "replenished"])
def test_buffer_is_subtracted_before_max_quantity_applies(harness, stock_setting):
    harness.write_config(feed_settings=f"{stock_setting}buffer = 2\nmax_quantity = 5").seed_inventory(
        A=9, B=9, C=0, D=0, E=0
    )
    harness.write_feed("A;1", "B;2", "C;3", "D;6", "E;8")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 0, "C": 1, "D": 4, "E": 5}
    assert harness.is_noop_run("nightly", "stock")


def test_changed_setting_applies_without_a_new_file_and_is_no_sale(harness):
    scenario = StockScenario(harness, "6")
    for settings, expected_quantity in (("buffer = 2", 4), ("max_quantity = 1", 1), ("", 6)):
        harness.write_config(feed_settings=settings).run_pipelines("stock")
        assert scenario.sellable_quantity == expected_quantity


def test_replenished_quantity_word_is_restocked_without_a_hold(harness):
    harness.write_config(feed_settings=f"{REPLENISHED}quantity_words = {{ lieferbar = 3 }}").seed_inventory(
        A=0
    )
    harness.write_feed("A;lieferbar")
    harness.run_pipelines("stock")
    for _ in range(3):
        harness.sell_and_fulfil("A", 3)
        harness.advance_clock(4)
        harness.run_pipelines("nightly", "stock")
        assert (harness.shop.get_available("A"), harness.get_status()["holds"]) == (3, [])


def test_replenished_sku_sold_before_linking_is_restocked(harness):
    harness.write_config(feed_settings=REPLENISHED).seed_inventory(A=2)
    harness.sell_and_fulfil("A", 2)
    harness.write_feed("A;2")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 2


def test_feed_that_becomes_replenished_drops_its_reservations(harness):
    scenario = StockScenario(harness, "1 sell ship day")
    harness.write_config(feed_settings=REPLENISHED).run_pipelines("stock")
    assert scenario.sellable_quantity == 1


def test_lost_database_does_not_resell_the_units_above_max_quantity(harness):
    scenario = StockScenario(
        harness, "3 sell sell ship ship day sell ship day", feed_settings="max_quantity = 2"
    )
    harness.database_path.unlink()
    harness("init")
    assert scenario.run_events("3 day") == 0

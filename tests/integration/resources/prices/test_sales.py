"""Feed sales, scheduled sales and the 30-day rule, through the pipelines."""

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows
from support.price_harness import (
    build_sale_toml,
    get_day,
    get_last_price_run_id,
    get_shown_prices,
    run_stock_after,
    seed_priced_shop,
    set_manual_price,
    sync_prices,
)


@pytest.mark.parametrize(
    ("days_at_12", "sale_price", "expected"),
    [(7, 7, "7.00 was 8.00"), (7, 9, "9.00"), (31, 7, "7.00 was 12.00")],
)
def test_feed_sale_strikes_out_the_lowest_price_of_30_days(harness, days_at_12, sale_price, expected):
    seed_priced_shop(harness, 1, "sku price sale_price")
    sync_prices(harness, "S000;8;")
    harness.advance_clock(7)
    sync_prices(harness, "S000;12;")
    harness.advance_clock(days_at_12)
    sync_prices(harness, f"S000;12;{sale_price}")
    assert get_shown_prices(harness, "S000") == [expected]
    assert "the lowest price of the 30 days before the sale was" in harness("explain", "S000").stdout

    # The window stays before the sale, however long that lasts.
    harness.advance_clock(40)
    sync_prices(harness, f"S000;12.50;{sale_price}")
    assert get_shown_prices(harness, "S000") == [expected]
    sync_prices(harness, "S000;12.50;")
    assert get_shown_prices(harness, "S000") == ["12.50"]


def test_price_history_includes_manual_prices(harness):
    seed_priced_shop(harness, 1, "sku price sale_price")
    sync_prices(harness, "S000;10;")
    set_manual_price(harness, "S000", "8.50")
    harness.run_pipelines("nightly")
    sync_prices(harness, "S000;12;")
    sync_prices(harness, "S000;12;7")
    assert get_shown_prices(harness, "S000") == ["7.00 was 8.50"]
    history = harness.execute_sql("SELECT price, since IS NULL, until IS NULL FROM price_history")
    assert history == [(1000, 1, 0), (850, 0, 0), (1200, 0, 0), (700, 0, 1)]


def test_product_created_during_a_sale_has_no_struck_price(harness):
    harness.import_rows("sku title quantity price sale_price", "A;Momo;1;12;7")
    assert harness.is_noop_run("stock", "prices")
    assert get_shown_prices(harness, "A") == ["7.00"]


def test_feed_sale_starts_and_ends_on_its_dates_without_a_new_file(harness):
    skus = seed_priced_shop(harness, 5, "sku quantity price sale_price sale_from sale_until")
    sync_prices(
        harness,
        f"S000;1;10;6;{get_day(-9)};{get_day(-2)}",
        f"S001;1;10;6;{get_day(2)};{get_day(2)}",
        f"S002;1;10;6;{get_day(-2)};{get_day(0):%d.%m.%Y}",
        "S003;1;10;;;",
        "S004;1;10;6;03/04/2020;",
    )
    assert get_shown_prices(harness, *skus) == ["10.00", "10.00", "6.00 was 10.00", "10.00", "10.00"]
    assert harness.query_item("S004", "price_status") == "set_aside"
    scheduled = harness.execute_sql(
        "SELECT sku FROM scheduled_marks WHERE resource_type = 'price' ORDER BY 1"
    )
    assert scheduled == [("S001",), ("S002",)]

    run_stock_after(harness, 2)
    assert get_shown_prices(harness, "S001", "S002") == ["6.00 was 10.00", "10.00"]
    run_stock_after(harness, 1)
    assert get_shown_prices(harness, "S001") == ["10.00"]
    assert harness.execute_sql("SELECT * FROM scheduled_marks") == []


def test_scheduled_sale_of_a_collection_trips_no_guard(harness):
    sale_toml = build_sale_toml(1, 2, percent=85, tests='collection = "Krimi"')
    *skus, other_sku = seed_priced_shop(harness, 31, "sku quantity price", GROSS_PRICES_TOML + sale_toml)
    harness.shop.add_collection("Krimi")
    for sku in skus:
        harness.shop.add_to_collection(sku, "Krimi")
    harness.write_feed(*build_rows([*skus, other_sku], 1, 10))
    harness.run_pipelines("stock")
    assert set(harness.get_prices().values()) == {"10.00"}

    preview = harness.run_process("run", "prices", "--dry-run", "--at", str(get_day(2))).stdout
    assert "10.00 → 1.50" in preview
    assert set(harness.get_prices().values()) == {"10.00"}

    run_stock_after(harness, 1)
    assert get_shown_prices(harness, *skus, other_sku) == ["1.50 was 10.00"] * 30 + ["10.00"]
    assert harness.shop.get_available(skus[0]) == 1
    assert harness.is_noop_run("stock", "prices")
    run_stock_after(harness, 2)
    assert set(get_shown_prices(harness, *skus)) == {"10.00"}


def test_scheduled_sale_undercuts_no_floor_and_no_manual_price(harness):
    settings = GROSS_PRICES_TOML + 'min_margin = 1\n[[prices.rules]]\ncondition = "Neu"\nlist_price = true\n'
    fields = "sku price cost condition list_price minimum_price"
    skus = seed_priced_shop(harness, 5, fields, settings + build_sale_toml(1, 1, percent=50))
    rows = ["S000;10;1;Gut;30;", "S001;5;1;Neu;10;", "S002;10;7;Gut;;", "S003;10;1;Gut;;9", "S004;10;1;Gut;;"]
    sync_prices(harness, *rows)
    assert set(get_shown_prices(harness, *skus)) == {"10.00"}
    set_manual_price(harness, "S004", "240.00")

    harness.advance_clock(1)
    harness.run_pipelines("prices")
    expected = ["5.00 was 10.00", "10.00", "8.00 was 10.00", "9.00 was 10.00", "240.00"]
    assert get_shown_prices(harness, *skus) == expected
    set_manual_price(harness, "S000", "4.00")
    harness.advance_clock(1)
    harness.run_pipelines("prices")
    assert get_shown_prices(harness, *skus) == ["4.00", "10.00", "10.00", "10.00", "240.00"]
    assert harness.is_noop_run("prices")


def test_scheduled_sale_ends_while_the_feed_price_cannot_be_sent(harness):
    skus = seed_priced_shop(harness, 4, "sku price", GROSS_PRICES_TOML + build_sale_toml(0, 0))
    sync_prices(harness, *build_rows(skus, 10))
    sync_prices(harness, "S000;100", "S001;unknown", "S003;11")
    assert get_shown_prices(harness, *skus) == ["8.00 was 10.00"] * 3 + ["8.80 was 10.00"]
    harness("undo", str(get_last_price_run_id(harness)))
    assert get_shown_prices(harness, "S003") == ["8.00 was 10.00"]

    harness.advance_clock(1)
    harness.run_pipelines("prices")
    assert set(get_shown_prices(harness, *skus)) == {"10.00"}
    assert harness.query_item("S000", "price_status") == "held"


def test_removing_a_running_sale_ends_it(harness):
    seed_priced_shop(harness, 1, "sku quantity price", GROSS_PRICES_TOML + build_sale_toml(0, 9))
    sync_prices(harness, "S000;1;10")
    assert get_shown_prices(harness, "S000") == ["8.00 was 10.00"]
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).run_pipelines("stock")
    assert get_shown_prices(harness, "S000") == ["10.00"]


@pytest.mark.parametrize("days_until_recovery", [0, 2])
@pytest.mark.parametrize("is_rollback", [False, True])
def test_scheduled_sale_ends_after_its_start_was_lost(harness, is_rollback, days_until_recovery):
    seed_priced_shop(
        harness,
        1,
        "sku quantity price",
        GROSS_PRICES_TOML + build_sale_toml(1, 1),
        feed_settings="off_sale_after_hours = 1000",
    )
    harness.write_feed("S000;1;10")
    harness.run_pipelines("stock", "nightly")
    database_bytes = harness.database_path.read_bytes()
    run_stock_after(harness, 1)
    assert get_shown_prices(harness, "S000") == ["8.00 was 10.00"]

    harness.advance_clock(days_until_recovery)
    if is_rollback:
        harness.database_path.write_bytes(database_bytes)
    else:
        harness.restore_backup()
    harness.run_pipelines("stock", "nightly")
    run_stock_after(harness, 2 - days_until_recovery)
    assert get_shown_prices(harness, "S000") == ["10.00"]
    assert harness.shop.get_available("S000") == 1


def test_sale_of_an_unknown_collection_is_reported_and_stops_no_other_price(harness):
    seed_priced_shop(
        harness, 1, "sku price", GROSS_PRICES_TOML + build_sale_toml(0, 1, tests='collection = "X"')
    )
    result = sync_prices(harness, "S000;11", exit_code=2)
    assert "no collection 'X'" in result.stderr
    assert get_shown_prices(harness, "S000") == ["11.00"]


def test_manual_price_that_violates_a_fixed_or_minimum_price_is_put_back(harness):
    settings = GROSS_PRICES_TOML + '[[prices.rules]]\ncondition = "Neu"\nlist_price = true\n'
    skus = seed_priced_shop(harness, 3, "sku quantity price condition list_price minimum_price", settings)
    sync_prices(harness, "S000;1;5;Neu;12;", "S001;1;10;Gut;24;9", "S002;1;10;Gut;24;9")
    for sku, amount in zip(skus, ("2.40", "8.00", "9.50"), strict=True):
        set_manual_price(harness, sku, amount)
    result = harness.run_pipelines("nightly", "stock")
    assert get_shown_prices(harness, *skus) == ["12.00", "10.00", "9.50"]
    assert "S000 was set to 2.40 by hand" in result.stderr
    assert harness.is_noop_run("stock", "prices")


def test_scheduling_a_sale_does_not_mark_all_stock_again(harness):
    query = "SELECT settings FROM cursors WHERE name = 'mark:stock'"
    seed_priced_shop(harness, 1, "sku quantity price")
    harness.write_feed("S000;1;10")
    harness.run_pipelines("stock")
    (fingerprint,) = harness.execute_sql(query)
    harness.write_config("sku quantity price", GROSS_PRICES_TOML + build_sale_toml(0, 1))
    harness.run_pipelines("stock")
    assert harness.get_prices() == {"S000": "8.00"}
    assert harness.execute_sql(query) == [fingerprint]

"""Sales that meet other sales, new products, operator commands and a lost history."""

import shutil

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

FIELDS = "sku quantity price"
NO_EXPIRY = "off_sale_after_hours = 1000"


def test_feed_sale_after_a_scheduled_one_has_its_own_prior_price(harness):
    seed_priced_shop(harness, 1, "sku price sale_price", GROSS_PRICES_TOML + build_sale_toml(0, 0, 50))
    sync_prices(harness, "S000;10;7")
    assert get_shown_prices(harness, "S000") == ["5.00 was 10.00"]
    harness.advance_clock(1)
    harness.run_pipelines("prices")
    assert get_shown_prices(harness, "S000") == ["7.00"]


def test_list_price_is_not_struck_out_when_a_sale_leaves_the_price_unchanged(harness):
    seed_priced_shop(harness, 1, "sku price sale_price compare_at")
    sync_prices(harness, "S000;10;;25")
    sync_prices(harness, "S000;12;10;25")
    assert get_shown_prices(harness, "S000") == ["10.00"]


def test_product_created_during_a_scheduled_sale_has_no_struck_price(harness):
    harness.import_rows(
        "sku title quantity price",
        "A;Momo;1;10",
        extra_toml=build_sale_toml(-1, 1) + build_sale_toml(2, 2, 50),
    )
    harness.run_pipelines("stock")
    assert get_shown_prices(harness, "A") == ["8.00"]
    assert harness.execute_sql("SELECT price FROM price_history") == [(1000,), (800,)]
    run_stock_after(harness, 2)
    assert get_shown_prices(harness, "A") == ["5.00 was 8.00"]


def test_feed_sale_ends_on_its_date_while_its_row_cannot_be_used(harness):
    skus = seed_priced_shop(harness, 3, "sku price sale_price sale_until")
    sync_prices(harness, *build_rows(skus, 10, 7, get_day(0)))
    sync_prices(harness, "S000;100;;", "S001;unknown;;")
    assert set(get_shown_prices(harness, *skus)) == {"7.00 was 10.00"}
    harness.advance_clock(1)
    harness.run_pipelines("prices")
    assert set(get_shown_prices(harness, *skus)) == {"10.00"}


def test_feed_sale_under_a_scheduled_one_ends_while_its_row_cannot_be_used(harness):
    seed_priced_shop(harness, 2, "sku price sale_price sale_until", GROSS_PRICES_TOML + build_sale_toml(0, 1))
    sync_prices(harness, f"S000;10;9;{get_day(0)}", "S001;10;;")
    sync_prices(harness, "S000;unknown;;", "S001;10;;")
    harness.advance_clock(2)
    harness.run_pipelines("prices", "prices")
    assert get_shown_prices(harness, "S000") == ["10.00"]


def test_undo_of_a_discount_applies_to_its_sale_only(harness):
    seed_priced_shop(
        harness, 1, "sku price", GROSS_PRICES_TOML + build_sale_toml(0, 1) + build_sale_toml(40, 41)
    )
    sync_prices(harness, "S000;10")
    harness("undo", str(get_last_price_run_id(harness)))
    assert harness.is_noop_run("prices")
    assert get_shown_prices(harness, "S000") == ["10.00"]
    harness.advance_clock(40)
    harness.run_pipelines("prices")
    assert get_shown_prices(harness, "S000") == ["8.00 was 10.00"]


def test_resync_replaces_a_manual_price_with_the_sale_price(harness):
    skus = seed_priced_shop(harness, 2, FIELDS, GROSS_PRICES_TOML + build_sale_toml(1, 1))
    sync_prices(harness, *build_rows(skus, 1, 10))
    set_manual_price(harness, "S000", "240.00")
    run_stock_after(harness, 1)
    set_manual_price(harness, "S001", "240.00")
    harness("resync", *skus)
    harness.run_pipelines("stock")
    assert get_shown_prices(harness, *skus) == ["8.00 was 10.00"] * 2


def test_feed_sale_does_not_hide_a_jump_of_the_regular_price(harness):
    seed_priced_shop(harness, 1, "sku price sale_price sale_until")
    sync_prices(harness, f"S000;10;7;{get_day(0)}")
    sync_prices(harness, f"S000;1000;7;{get_day(0)}")
    harness.advance_clock(1)
    harness.run_pipelines("prices", "prices")
    assert get_shown_prices(harness, "S000") == ["10.00"]
    assert harness.query_item("S000", "price_status") == "held"


def test_undo_does_not_revive_a_sale_or_block_the_next_one(harness):
    sales_toml = build_sale_toml(0, 0) + build_sale_toml(2, 2, 50)
    seed_priced_shop(harness, 1, "sku price", GROSS_PRICES_TOML + sales_toml)
    sync_prices(harness, "S000;10")
    harness.advance_clock(1)
    harness.run_pipelines("prices")
    harness("undo", str(get_last_price_run_id(harness)), exit_code=None)
    assert get_shown_prices(harness, "S000") == ["10.00"]
    harness.advance_clock(1)
    harness.run_pipelines("prices")
    assert get_shown_prices(harness, "S000") == ["5.00 was 8.00"]


@pytest.mark.parametrize("has_backup", [True, False])
def test_sale_that_the_database_has_lost_counts_for_the_next_prior_price(harness, has_backup):
    sales_toml = build_sale_toml(1, 1) + build_sale_toml(3, 3, 50)
    seed_priced_shop(harness, 1, FIELDS, GROSS_PRICES_TOML + sales_toml, feed_settings=NO_EXPIRY)
    harness.write_feed("S000;1;10")
    harness.run_pipelines("stock", "nightly")
    run_stock_after(harness, 1)
    run_stock_after(harness, 1)
    if has_backup:
        harness.restore_backup()
    else:
        shutil.rmtree(harness.home / "state")
        harness("init")
    harness.run_pipelines("stock", exit_code=None)
    run_stock_after(harness, 1, exit_code=None)
    assert get_shown_prices(harness, "S000") == ["5.00 was 8.00"]


def test_preview_counts_the_sales_before_its_date(harness):
    sales_toml = build_sale_toml(1, 1) + build_sale_toml(3, 3, 50)
    seed_priced_shop(harness, 1, "sku price", GROSS_PRICES_TOML + sales_toml)
    sync_prices(harness, "S000;10")
    preview = harness.run_process("run", "prices", "--dry-run", "--at", str(get_day(3))).stdout
    assert "price 10.00 → 5.00, compare-at none → 8.00" in preview


@pytest.mark.parametrize(
    ("other_row", "expected"),
    [("S000;1;11;1", "8.80"), ("S000;1;10;8.5", "9.50")],
)
def test_next_supplier_sells_only_at_its_own_sale_price(harness, other_row, expected):
    fields = FIELDS + " cost"
    settings = f'{GROSS_PRICES_TOML}min_margin = 1\n{build_sale_toml(0, 1)}[offers]\nchoose = "cheapest"\n'
    seed_priced_shop(harness, 1, fields, settings, other=(fields, ""))
    harness.write_feed("S000;1;10;1")
    harness.write_feed("S000;0;10;1", feed_name="other")
    harness.run_pipelines("stock")
    assert get_shown_prices(harness, "S000") == ["8.00 was 10.00"]
    harness.write_feed("S000;0;10;1")
    harness.run_pipelines("stock")

    shop, offered_prices = harness.shop, set()
    harness.sandbox.after_request.append(
        lambda _: shop.get_available("S000") and offered_prices.add(f"{shop.get_variant('S000').price:.2f}")
    )
    harness.write_feed(other_row, feed_name="other")
    harness.run_pipelines("stock")
    assert offered_prices == {expected}


@pytest.mark.parametrize("is_rejected", [False, True])
def test_sale_ends_without_the_prices_of_a_wrong_file(harness, is_rejected):
    skus = seed_priced_shop(harness, 30, FIELDS, GROSS_PRICES_TOML + build_sale_toml(0, 0))
    sync_prices(harness, *build_rows(skus, 1, 10))
    sync_prices(harness, *build_rows(skus, 1, 7), exit_code=None)
    assert set(get_shown_prices(harness, *skus)) == {"8.00 was 10.00"}
    if is_rejected:
        harness("approve")
        harness("reject", "--all")
    harness.advance_clock(1)
    harness.run_pipelines("stock", "prices", exit_code=None)
    assert set(get_shown_prices(harness, *skus)) == {"10.00"}


def test_sale_starts_without_the_prices_of_a_wrong_file(harness):
    skus = seed_priced_shop(harness, 30, FIELDS, GROSS_PRICES_TOML + build_sale_toml(1, 1))
    sync_prices(harness, *build_rows(skus, 1, 10))
    harness.write_feed(*build_rows(skus, 1, 7))
    run_stock_after(harness, 1, exit_code=None)
    assert set(get_shown_prices(harness, *skus)) == {"10.00"}
    harness.write_feed(*build_rows(skus, 1, 10))
    harness.run_pipelines("stock", exit_code=None)
    assert set(get_shown_prices(harness, *skus)) == {"8.00 was 10.00"}

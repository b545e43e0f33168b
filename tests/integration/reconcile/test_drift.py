"""What the nightly snapshot does with the sales and manual edits that it finds in the shop."""

import math

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus

PRODUCT_FIELDS = "sku quantity price title"


def sync_and_sell_unit(harness, **settings):
    """Sync one unit each of A and B, then sell and fulfil A. The feed still counts it."""
    harness.write_config(**settings).seed_inventory(A=1, B=1)
    harness.write_feed("A;1", "B;1")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")


def test_sold_unit_that_the_feed_still_counts_is_held_until_approved(harness):
    sync_and_sell_unit(harness, feed_settings="off_sale_after_hours = inf")
    harness.advance_clock(30)
    assert harness.is_noop_run("stock", "nightly", "stock")
    assert "A  stock 0 → 1" in harness("approve").stdout
    harness("approve", "A")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 1


def test_approving_a_sku_is_an_error_while_nothing_is_held(harness):
    sync_and_sell_unit(harness)
    harness("mark-drift")
    harness("approve")
    assert "No held changes match" in harness("approve", "B", exit_code=2).stderr


@pytest.mark.parametrize(("days", "expected_quantity"), [(6, 0), (8, 1)])
def test_sold_unit_is_restocked_after_restock_after_days(harness, days, expected_quantity):
    sync_and_sell_unit(harness, extra_toml="[nightly]\nrestock_after_days = 7")
    harness("mark-drift")
    harness.advance_clock(days)
    # The first file after an outage may be as old as its start.
    for other_quantity in (2, 3):
        harness.write_feed("A;1", f"B;{other_quantity}")
        harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == expected_quantity


def test_hold_ends_when_the_feed_acknowledges_the_sale(harness):
    sync_and_sell_unit(harness)
    harness.advance_clock(8)
    harness.write_feed("A;1", "B;3")
    assert "1 stock held" in harness.run_pipelines("stock", "nightly").stderr
    harness.write_feed("A;0", "B;1")
    harness.run_pipelines("stock")
    assert harness.get_status()["holds"] == []
    harness.advance_clock(1.1)
    harness.write_feed("A;0", "B;2")
    assert harness.run_pipelines("stock", "nightly") == (0, "", "")
    harness.write_feed("A;1", "B;4")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 1


def test_reservation_ends_when_the_merchant_restocks_the_unit(harness):
    sync_and_sell_unit(harness)
    harness.run_pipelines("stock")
    harness.shop.set_quantity("A", 1)
    harness.run_pipelines("nightly")
    harness.run_stock_for_days(11 / 1440)
    assert (harness.shop.get_available("A"), harness.get_status()["holds"]) == (1, [])


def test_excess_quantity_is_decreased_unless_it_is_sold_before_the_write(harness):
    harness.write_config().seed_inventory(A=1, B=1, NOT_IN_FEED=1)
    harness.write_feed("A;1", "B;1")
    harness.run_pipelines("stock")
    for sku in ("A", "B", "NOT_IN_FEED"):
        harness.shop.set_quantity(sku, 3)
    harness("mark-drift")
    harness.sell_and_fulfil("B", 3)
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0, "NOT_IN_FEED": 3}
    assert harness.get_status()["queues"]["stock"]["pending"] == 0


def test_write_after_the_snapshot_is_not_drift(harness):
    harness.write_config().seed_inventory(A=0)
    harness("link-products")
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    harness("mark-drift", "--just-linked")
    assert harness.query_item("A", "stock_status") is None


def test_drift_does_not_release_a_bulk_hold(harness):
    skus = generate_skus(30)
    harness.write_config().seed_inventory(**dict.fromkeys(skus, 1))
    harness.write_feed(*build_rows(skus, 0))
    harness.run_pipelines("stock", exit_code=3)
    harness.shop.set_quantity("S001", 5)
    assert harness.is_noop_run("nightly", "stock", exit_code=3)


def test_disabled_inventory_tracking_is_enabled_again(harness):
    sync_and_sell_unit(harness)
    harness.shop.edit_sku("A", tracked=False)
    harness.run_pipelines("nightly", "stock")
    assert not harness.shop.is_for_sale("A")


def test_manual_price_is_reported_once_and_kept_until_the_feed_price_changes(harness):
    harness.write_config("sku price cost", GROSS_PRICES_TOML).seed_inventory(A=1)
    harness.write_feed("A;10;3")
    harness.run_pipelines("prices")
    harness.shop.edit_sku("A", price="8.00")
    harness.write_feed("A;10;4")
    harness.run_pipelines("nightly", "prices", "nightly")
    assert (harness.get_prices(), harness.get_status()["shop"]["priced_by_hand"]) == ({"A": "8.00"}, 1)
    assert len(harness.list_warnings("A")) == 1
    harness.write_feed("A;11;4")
    harness.run_pipelines("prices")
    assert (harness.get_prices(), harness.get_status()["shop"]["priced_by_hand"]) == ({"A": "11.00"}, 0)


def test_ignore_tag_blocks_all_writes_before_the_next_snapshot(harness):
    harness.import_rows(PRODUCT_FIELDS, "A;1;5;Effi", "B;1;5;Stine")
    harness.shop.add_tags("A", "Shelfsync-Ignore")
    harness.write_feed("A;2;6;Effi Briest", "B;1;5;Stine")
    assert harness.is_noop_run("stock", "prices", "products", "nightly", "drain")
    stock_counts = harness.get_status()["queues"]["stock"]
    assert (stock_counts["ignored"], stock_counts["pending"]) == (1, 0)
    harness.shop.edit_sku("A", tags=())
    harness.run_pipelines("nightly", "stock", "drain")
    assert (harness.shop.get_available("A"), harness.get_prices()["A"]) == (2, "6.00")
    assert harness.shop.get_product("A").title == "Effi Briest"


def test_ignore_tag_protects_a_draft_that_the_tag_search_misses(harness):
    harness.sandbox.options.tag_search_finds_drafts = False
    harness.shop.add_product("A", 1, status="DRAFT", tags=["shelfsync-ignore"])
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).write_feed("A;5;11")
    assert harness.is_noop_run("stock", "prices", "nightly", "stock")
    harness.shop.edit_sku("A", tags=())
    harness.run_pipelines("nightly", "stock", "prices")
    assert (harness.shop.get_available("A"), harness.shop.get_price("A")) == (5, 11)


def test_zero_is_written_once_the_ignore_tag_is_removed(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    harness.shop.add_tags("A", "shelfsync-ignore")
    harness.write_feed("A;0")
    harness.run_pipelines("stock")
    harness.shop.edit_sku("A", tags=())
    harness.run_pipelines("stock", "stock")
    assert not harness.shop.is_for_sale("A")


def test_discontinued_imported_product_is_archived_until_its_row_returns(harness):
    harness.seed_inventory(LINKED=1)
    harness.import_rows(PRODUCT_FIELDS, "LINKED;1;10;Alt", "A;1;5;Effi", "B;1;5;Stine", "DRAFT;1;5;Cécile")
    harness.shop.edit_sku("DRAFT", status="DRAFT")
    harness.write_feed("B;1;5;Stine")
    harness.run_pipelines("products")
    for days, expected_status in ((89, "ACTIVE"), (2, "ARCHIVED")):
        harness.advance_clock(days)
        harness.run_pipelines("nightly", "products", "drain")
        statuses = [product.status for product in harness.shop.products]
        assert statuses == ["ACTIVE", expected_status, "ACTIVE", "DRAFT"]
    harness.write_feed("A;1;5;Effi", "B;1;5;Stine")
    harness.run_pipelines("products")
    assert harness.shop.is_for_sale("A")


def test_whole_shop_zeroes_no_drifted_quantity_before_its_first_approval(harness):
    harness.write_config(feed_settings="whole_shop = true").seed_inventory(A=1, OWN=1, EMPTY=0)
    harness.write_feed("A;1")
    harness.run_pipelines("stock", exit_code=3)
    harness.shop.set_quantity("EMPTY", 4)
    harness.run_pipelines("nightly", "stock", exit_code=3)
    assert harness.shop.get_available("EMPTY") == 4


def test_increase_with_an_unknown_outcome_ends_up_for_sale_with_a_fresh_feed(harness):
    harness.write_config().seed_inventory(A=0, B=1)
    harness.write_feed("A;1", "B;1")
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="StockSet")
    harness.run_pipelines("stock", exit_code=1)
    harness.sandbox.faults.clear_faults()
    harness.advance_clock(2)
    harness.run_pipelines("stock")
    harness.advance_clock(60)
    # The first file after an outage may be as old as its start.
    for other_quantity in (2, 3):
        harness.write_feed("A;1", f"B;{other_quantity}")
        harness.run_pipelines("stock")
    assert harness.shop.is_for_sale("A")

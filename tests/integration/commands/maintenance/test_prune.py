"""`prune` deletes expired history, and the SKUs that have left both the shop and the feeds."""

import sqlite3
import time
from contextlib import closing

import pytest

from shelfsync.sandbox.orders import ORDER_SCOPES
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price cost title image"
NEVER_STALE = "stale_after_hours = 100000"


def build_row(sku, quantity=1, cost=4):
    return sku, quantity, 10, cost, f"Title of {sku}", f"https://covers.example/{sku}.jpg"


def find_tables_containing(harness, text):
    tables = [name for (name,) in harness.execute_sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    return {table for table in tables if text in str(harness.execute_sql(f"SELECT * FROM {table}"))}


def run_nightly_after(harness, days):
    """Advance the clock by `days`, and run the stock and nightly pipelines."""
    harness.advance_clock(days)
    harness.run_pipelines("stock", "nightly")


def fetch_margins(harness):
    harness("pull-orders")
    with closing(sqlite3.connect(harness.home / "state" / "sales.db")) as db:
        return db.execute("SELECT sku, supplier, unit_cost, margin FROM sales").fetchall()


@pytest.fixture
def discontinued(harness):
    """Return a harness in which GONE was imported, sold, removed from the feed and deleted in the shop."""
    harness.sandbox.options.scopes |= ORDER_SCOPES
    harness.import_rows(FIELDS, build_row("GONE"), build_row("STAYS"), feed_settings=NEVER_STALE)
    harness.shop.fulfil_order(harness.shop.sell_units("GONE", created_at=time.time() + 2))
    harness.write_feed(build_row("STAYS"))
    harness.run_pipelines("stock")
    harness.shop.delete_variant("GONE")
    harness.run_pipelines("nightly")
    return harness


def test_obsolete_sku_is_purged_except_from_sales_and_can_return_as_a_new_product(discontinued):
    run_nightly_after(discontinued, 170)
    assert fetch_margins(discontinued) == [("GONE", "main", 400, 600)]
    assert {"feed_rows", "variants", "inventory_levels", "costs"} <= find_tables_containing(
        discontinued, "GONE"
    )
    run_nightly_after(discontinued, 11)
    assert find_tables_containing(discontinued, "GONE") == set()
    assert fetch_margins(discontinued) == [("GONE", "main", 400, 600)]
    assert discontinued.is_noop_run("stock", "prices", "products")

    discontinued.write_feed(build_row("GONE", 2), build_row("STAYS"))
    discontinued.run_pipelines("stock", "products")
    assert discontinued.shop.get_available_by_sku() == {"GONE": 2, "STAYS": 1}
    assert len(discontinued.shop.products) == 2


@pytest.mark.parametrize("pipelines_during_return", [["stock", "nightly"], ["stock"]])
def test_brief_return_to_the_feed_restarts_the_retention_period(discontinued, pipelines_during_return):
    run_nightly_after(discontinued, 100)
    discontinued.write_feed(build_row("GONE"), build_row("STAYS"))
    discontinued.run_pipelines(*pipelines_during_return)
    discontinued.write_feed(build_row("STAYS"))
    run_nightly_after(discontinued, 0)
    run_nightly_after(discontinued, 100)
    discontinued.write_feed(build_row("GONE"), build_row("STAYS"))
    discontinued.run_pipelines("products")
    assert not discontinued.shop.has_sku("GONE")


def test_no_sku_is_purged_after_a_restore_until_there_is_a_snapshot(discontinued):
    discontinued("backup")
    discontinued.restore_backup()
    discontinued.advance_clock(181)
    discontinued("prune")
    assert "inventory_levels" in find_tables_containing(discontinued, "GONE")


def test_sku_in_the_shop_or_in_a_feed_keeps_its_inventory_level(harness):
    feed_rows = [build_row("DELETED"), build_row("STAYS")]
    harness.import_rows(FIELDS, build_row("LISTED", 3), *feed_rows, feed_settings=NEVER_STALE)
    harness.sell_and_fulfil("LISTED")
    harness.shop.delete_variant("DELETED")
    harness.write_feed(*feed_rows)
    for days in (0, 200, 200):
        run_nightly_after(harness, days)
    assert sorted(sku for (sku,) in harness.execute_sql("SELECT sku FROM inventory_levels")) == [
        "DELETED",
        "LISTED",
        "STAYS",
    ]
    harness.shop.set_quantity("LISTED", 5)
    harness.run_pipelines("nightly", "products")
    assert harness.shop.get_available_by_sku() == {"LISTED": 0, "STAYS": 1}


def test_removed_feed_is_purged_and_can_be_added_again(harness):
    other_feed = ("sku quantity", NEVER_STALE)
    harness.write_config(feed_settings=NEVER_STALE, other=other_feed).seed_inventory(A=1, LISTED=0)
    harness.write_feed("A;1")
    harness.write_feed("LISTED;0", "UNLISTED;2", feed_name="other")
    harness.run_pipelines("stock")
    harness.write_config(feed_settings=NEVER_STALE)
    run_nightly_after(harness, 181)
    run_nightly_after(harness, 181)
    assert find_tables_containing(harness, "UNLISTED") == set()
    assert "feed_rows" in find_tables_containing(harness, "LISTED")

    harness.write_config(feed_settings=NEVER_STALE, other=other_feed).seed_inventory(UNLISTED=0)
    harness.run_pipelines("nightly", "stock")
    assert harness.shop.get_available("UNLISTED") == 2
    assert harness.get_status()["feeds"]["other"]["skus"] == 2


def test_superseded_supplier_selections_expire(harness):
    settings = f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"'
    harness.write_config(FIELDS, settings, feed_settings=NEVER_STALE, other=(FIELDS, NEVER_STALE))
    harness.write_feed(build_row("A", cost=4))
    for cost in (3, 5, 2):
        harness.write_feed(build_row("A", cost=cost), feed_name="other")
        harness.run_pipelines("products")
    assert len(harness.execute_sql("SELECT feed FROM suppliers")) > 2
    run_nightly_after(harness, 181)
    assert harness.execute_sql("SELECT feed FROM suppliers") == [("other",)]


def test_recent_history_and_rows_in_use_are_kept(harness):
    harness.import_rows("sku quantity price title", "A;1;5;Effi")
    harness("heartbeat", "products", "start")
    harness("heartbeat", "products", "0")
    harness.advance_clock(100)
    harness.write_feed("A;1;6;Effi Briest")
    harness.run_pipelines("prices", "products")
    harness.advance_clock(100)
    harness("prune")
    prices = harness.execute_sql("SELECT json_extract(new, '$.price') FROM changes WHERE concern = 'price'")
    assert prices == [(600,)]
    assert harness.execute_sql("SELECT DISTINCT script FROM log") == [("prune",)]
    assert harness.execute_sql("SELECT json_extract(content, '$.product.fields.title') FROM contents") == [
        ("Effi Briest",)
    ]
    assert harness.get_status()["pipelines"]["products"]["last_success"]


def test_archived_files_of_a_removed_feed_expire(harness):
    harness.write_config(other=("sku quantity", "")).write_feed("A;1")
    harness.write_feed("B;1", feed_name="other")
    harness.run_pipelines("stock")
    harness.write_config()
    harness("prune")
    archive_directory = harness.home / "state" / "feeds"
    assert {path.name for path in archive_directory.iterdir()} == {"main", "other"}
    harness.advance_clock(31)
    harness("prune")
    assert {path.name for path in archive_directory.iterdir()} == {"main"}

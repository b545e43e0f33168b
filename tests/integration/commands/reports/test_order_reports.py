"""What `explain`, `status`, `list sold` and the sales report say about orders and reservations."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from shelfsync.sandbox.options import DEFAULT_SCOPES
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title cost"


@pytest.fixture
def stocked(harness):
    harness.import_rows(FIELDS, "A;5;10;Effi;6", "B;1;12;Stine;7,50")
    harness.run_pipelines("stock")
    return harness


def get_section(harness, query, heading):
    """Return the lines under `heading` in the output of `explain`."""
    section = re.search(rf"^{heading}\n((  .*\n)+)", harness("explain", query).stdout, re.MULTILINE)
    return [line.strip() for line in section[1].splitlines()] if section else []


def list_sold_rows(harness):
    return json.loads(harness("list", "sold", "--json").stdout)


def test_explain_names_each_order_within_one_run_until_its_release(stocked):
    shop = stocked.shop
    first_order = shop.sell_units("A", 2)
    shop.sell_units("A")
    shop.fulfil_order(first_order)
    stocked.run_pipelines("stock")

    delay_line, *reservation_lines = get_section(stocked, "A", "Reservations")
    fulfilled_line, open_line = sorted(reservation_lines, reverse=True)
    assert delay_line.startswith("main: booking delay 72 h (default")
    assert re.match(r"2 for #1001 .* a new file from \d{4}-.* a decrease in the feed", fulfilled_line)
    assert re.match(r"1 for #1002 .* after fulfillment", open_line)
    assert stocked("explain", "A").stdout.startswith("For sale: 2 at 10.00")

    stocked.run_stock_for_days(3.5)
    stocked.write_feed("A;3;10;Effi;6", "B;1;12;Stine;7,50")
    stocked.run_pipelines("stock")
    _, open_line = get_section(stocked, "A", "Reservations")
    assert "#1002" in open_line and "decrease" not in open_line
    assert shop.get_available("A") == 2


def test_summary_of_a_sold_out_item_names_its_order(stocked):
    stocked.sell_and_fulfil("B")
    stocked.run_pipelines("stock")
    summary = stocked("explain", "B").stdout.splitlines()[0]
    assert summary.startswith("Not for sale") and "#1001" in summary


def test_explain_order_shows_supplier_article_number_and_cost(harness):
    harness.import_rows(FIELDS, "A;5;10;Effi;6", "B;1;12;Stine;7,50", feed_settings='sku_prefix = "M-"')
    shop = harness.shop
    shop.add_product("OWN", 1)
    harness.run_pipelines("stock")
    order = shop.place_order({"M-A": 3, "M-B": 1, "OWN": 1})
    harness.run_pipelines("stock")
    shop.refund_order(order, {"M-A": 1, "M-B": 1}, restock=True)
    harness.run_pipelines("stock")

    heading, *lines = harness("explain", "#1001").stdout.splitlines()

    assert heading.startswith("Order #1001")
    assert [line.partition(": released")[0] for line in lines] == [
        "3 x M-A  Effi",
        "  supplier main, article number A, unit cost 6.00",
        "  open; 1 unit restocked",
        "  2 reserved from main",
        "1 x M-B  Stine",
        "  supplier main, article number B, unit cost 7.50",
        "  cancelled or returned, and restocked",
        "1 x OWN",
        "  supplier unknown, or the shop's own stock; unit cost unknown",
        "  open",
    ]
    error = harness("explain", "#1002", exit_code=2).stderr
    assert "#1002" in error and "orders last read" in error


def test_list_sold_has_one_row_per_level_with_its_orders(stocked):
    stocked.sell_and_fulfil("A")
    stocked.shop.sell_units("A", 2)
    stocked.shop.cancel_order(stocked.shop.sell_units("B"))
    stocked.run_pipelines("stock")

    (row,) = list_sold_rows(stocked)

    assert list(row)[:7] == ["sku", "title", "feed", "copies", "sold_by", "hold", "location"]
    assert (row["sku"], row["title"], row["feed"], row["copies"]) == ("A", "Effi", "main", 3)
    assert sorted(row["orders"].split(", ")) == ["#1001", "#1002"]
    assert "fulfillment" in row["released"]
    assert stocked.get_status()["lists"]["sold"] == 1


def test_status_shows_each_counted_feeds_booking_delay(harness):
    harness.write_config(
        feed_settings="booking_delay_hours = 24",
        unset=("sku quantity", ""),
        replenished=("sku quantity", 'stock = "replenished"'),
        prices=("sku price", ""),
        extra_toml=GROSS_PRICES_TOML,
    )
    delays = {name: feed["booking_delay"] for name, feed in harness.get_status()["feeds"].items()}
    assert {name: delay and (delay["hours"], delay["source"]) for name, delay in delays.items()} == {
        "main": (24, "setting"),
        "unset": (72, "default"),
        "replenished": None,
        "prices": None,
    }
    assert "24 h (set by booking_delay_hours)" in harness("status", exit_code=None).stdout


def test_status_reports_denied_order_access_until_a_poll_succeeds(stocked):
    stocked.sandbox.options.scopes = DEFAULT_SCOPES - {"read_orders"}
    stocked.run_pipelines("stock", exit_code=3)
    report = json.loads(stocked("status", "--json", exit_code=3).stdout)
    assert "read_orders" in report["orders"]["error"]
    assert any("read_orders" in message for message in report["look_at"])

    stocked.sandbox.options.scopes = DEFAULT_SCOPES
    stocked.run_pipelines("stock")
    report = json.loads(stocked("status", "--json").stdout)
    assert report["orders"]["error"] is None and report["orders"]["polled_at"]


def test_sales_keep_the_supplier_that_the_order_line_reserved(harness):
    """Without `[offers]`, no history dates the change of supplier, so only the order line has the first."""
    harness.write_config(other=("sku quantity", "")).seed_inventory(A=0, B=0)
    harness.write_feed("A;2", "B;1")
    harness.write_feed("X;1", feed_name="other")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("stock")
    harness.write_feed("B;1")
    harness.write_feed("X;1", "A;5", feed_name="other")
    harness.run_pipelines("stock")
    harness.advance_clock(days=0.01)
    harness.shop.sell_units("A")
    harness.run_pipelines("stock")
    harness("pull-orders")
    harness.execute_sql("DELETE FROM order_lines")

    harness("pull-orders", "--all")

    with closing(sqlite3.connect(harness.home / "state" / "sales.db")) as db:
        rows = db.execute("SELECT order_name, supplier FROM sales ORDER BY 1").fetchall()
    assert rows == [("#1001", "main"), ("#1002", "other")]

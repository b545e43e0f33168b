"""The digest of the day's events, in the nightly mail and in the report."""

import re

from support.harness import GROSS_PRICES_TOML


def test_nightly_mail_and_report_list_the_events_since_the_last_night(harness):
    harness.import_rows("sku quantity price title", "Ä-1;2;10,99;Effi Briest", "B-2;1;5;Stine")
    assert "2 created: " in harness.run_pipelines("nightly").stdout
    assert harness.run_pipelines("nightly").stdout == ""
    harness.advance_clock(0.9)
    harness.sell_and_fulfil("B-2")
    existing_rows = ("Ä-1;2;12;Effi Briest", "B-2;1;5;Stine")
    harness.write_feed(*existing_rows, "C;1;5;Cécile")
    harness.run_pipelines("products", "prices")
    harness.write_feed(*existing_rows, "C;1;20;Cécile")
    harness.run_pipelines("prices")
    assert harness.run_pipelines("nightly").stdout.splitlines()[1:] == [
        "  1 sold out: B-2 Stine",
        "  0 taken off sale",
        "  1 created: C Cécile",
        "  1 repriced: Ä-1 Effi Briest",
        "  1 held: C Cécile",
    ]
    report_path = harness.home / "report.html"
    harness("report", "--output", report_path)
    assert re.search(r"Repriced</td><td>1</td>\s*<td[^>]*><bdi>Ä-1 Effi Briest", report_path.read_text())


def test_item_taken_off_sale_is_not_counted_as_sold_out(harness):
    main_quantities = dict.fromkeys(("ZERO", "GONE", "SOLD", "UNREAD", "JUMP"), 1) | {"HALF": 2}
    harness.write_config("sku quantity price", GROSS_PRICES_TOML, other=("sku quantity", ""))
    harness.seed_inventory(DROPPED=2, **main_quantities)
    harness.write_feed(*(f"{sku};{quantity};10" for sku, quantity in main_quantities.items()))
    harness.write_feed("DROPPED;2", feed_name="other")
    harness.run_pipelines("stock")
    for sku in ("SOLD", "HALF", "DROPPED"):
        harness.sell_and_fulfil(sku)
    harness.write_config("sku quantity price", GROSS_PRICES_TOML)
    harness.write_feed("ZERO;0;10", "SOLD;1;10", "UNREAD;bald;10", "JUMP;1;900", "HALF;2;900")
    harness.run_pipelines("stock", exit_code=3)
    harness("approve", "DROPPED")
    harness.run_pipelines("stock")
    assert not any(map(harness.shop.is_for_sale, ["DROPPED", *main_quantities]))
    assert harness.run_pipelines("nightly").stdout.splitlines()[1:3] == [
        "  3 sold out: GONE; SOLD; ZERO",
        "  4 taken off sale: DROPPED; HALF; JUMP; UNREAD",
    ]


def test_reservation_held_after_a_week_is_reported_once(harness):
    harness.write_config(feed_settings="stale_after_hours = 1000").seed_inventory(A=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly")
    harness.run_stock_for_days(7.2)
    assert "  1 held: A Product A" in harness.run_pipelines("nightly").stdout.splitlines()
    assert harness.get_status()["queues"]["stock"]["held"] == 1
    harness.run_stock_for_days(1)
    assert harness.run_pipelines("nightly").stdout == ""

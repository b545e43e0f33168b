"""The feed checks of `doctor`."""

import pytest

from shelfsync.commands.setup import feed_check
from shelfsync.feeds.fetch import fetch_feed
from shelfsync.store.feed_copy import FeedTablesCopier
from support.harness import GROSS_PRICES_TOML

PRODUCTS_TOML = """[products]
title = "{title} ({Jahr})"
tags = ["{Reihe}"]
[products.metafields]
"book.binding" = { column = "Einband" }
"""


def run_doctor_check(harness, check_name, exit_code=0):
    """Run `doctor` and return the output lines of one check."""
    output = harness("doctor", exit_code=exit_code).stdout
    return [line for line in output.splitlines() if f" {check_name}: " in line]


def test_template_columns_missing_from_all_feeds_are_reported(harness):
    harness.write_config(
        "sku quantity price title", GROSS_PRICES_TOML + PRODUCTS_TOML, other=("sku weight", "")
    )
    harness.write_feed("A;1;5;Effi;1896", headers=["sku", "quantity", "price", "title", "JAHR"])
    assert run_doctor_check(harness, "product columns", exit_code=1) == []

    harness.write_feed("A;1;x", feed_name="other", headers=["sku", "weight", "Bindung"])
    (line,) = run_doctor_check(harness, "product columns", exit_code=2)
    assert line.startswith("FAULT")
    assert "'Einband', 'Reihe'" in line
    assert "Bindung" in line

    harness.write_feed("A;1;x;y", feed_name="other", headers=["sku", "weight", "Einband", "Reihe"])
    assert run_doctor_check(harness, "product columns")[0].startswith("ok")


@pytest.mark.parametrize(
    ("fields", "settings", "expected_warning_count"),
    [
        ("sku", "constants = { quantity = 5 }", 1),
        ("sku quantity", "quantity_words = { lieferbar = 5 }", 1),
        ("sku quantity", "quantity_words = { ausverkauft = 0 }", 0),
        ("sku", 'constants = { quantity = 5 }\nstock = "replenished"', 0),
    ],
)
def test_copies_mode_without_real_quantities_gives_a_warning(
    harness, fields, settings, expected_warning_count
):
    harness.write_config(fields, feed_settings=settings).write_feed("A;1", headers=["sku", "quantity"])
    output_lines = run_doctor_check(harness, "stock of main")
    assert len(output_lines) == expected_warning_count
    assert all(line.startswith("warning") and 'stock = "replenished"' in line for line in output_lines)


def test_new_file_is_validated_without_changing_the_real_state(harness):
    harness.write_config().seed_inventory(A=1, B=12)
    harness.write_feed("A;1", "B;12")
    harness.run_pipelines("stock")
    assert run_doctor_check(harness, "feed main") == ["ok      feed main: 2 SKUs"]

    (harness.home / "main.csv").write_text("sku;quantity\r\nA;1\r\nB;1")
    (line,) = run_doctor_check(harness, "feed main", exit_code=3)
    assert "cut" in line
    assert ".zst" not in line, "the archived file is in a temporary directory"

    harness.write_feed("A;2", "B;1", "C;1")
    assert run_doctor_check(harness, "feed main") == ["ok      feed main: 3 SKUs"]
    assert harness.get_status()["feeds"]["main"]["skus"] == 2
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 2, "B": 1}

    harness("backup")
    harness.restore_backup()
    assert run_doctor_check(harness, "feed main") == ["ok      feed main: 3 SKUs"]


def test_feed_rows_are_copied_only_when_a_load_is_due(harness, monkeypatch):
    harness.write_config().write_feed("A;1", "B;0")
    harness.run_pipelines("stock")
    with monkeypatch.context() as patch:
        patch.delattr(FeedTablesCopier, "copy_feed_rows")
        assert run_doctor_check(harness, "feed main") == ["ok      feed main: 2 SKUs"]
    harness.write_config(feed_settings='skip = { quantity = "0" }')
    assert run_doctor_check(harness, "feed main") == ["ok      feed main: 1 SKU"]


def test_concurrent_load_is_not_blocked_and_does_not_affect_the_result(harness, monkeypatch):
    def fetch_after_concurrent_run(run, feed_name):
        harness.run_process("fetch_feeds")
        harness.run_process("load_feeds")
        fetch_feed(run, feed_name)

    harness.write_config().write_feed("A;1")
    harness.run_pipelines("stock")
    harness.write_feed("A;1", "B;1")
    monkeypatch.setattr(feed_check, "fetch_feed", fetch_after_concurrent_run)
    assert run_doctor_check(harness, "feed main") == ["ok      feed main: 2 SKUs"]
    assert harness.get_status()["feeds"]["main"]["skus"] == 2

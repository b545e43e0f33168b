"""`pause` and `resume`, and how an expired feed is reported."""

import shutil

import pytest

from support.harness import GROSS_PRICES_TOML

IN_STOCK, OFF_SALE = {"A": 1, "B": 2}, {"A": 0, "B": 0}


@pytest.fixture
def synced_harness(harness):
    """A shop with `IN_STOCK`, in which a single zero or return exceeds the anomaly thresholds."""
    harness.write_config(extra_toml="[guards]\nfewest = 1").seed_inventory(**IN_STOCK)
    harness.write_feed("A;1", "B;2")
    harness.run_pipelines("stock")
    return harness


def sync_quantities(harness, exit_code=0):
    harness.run_pipelines("stock", exit_code=exit_code)
    return harness.shop.get_available_by_sku()


def test_pause_and_resume_need_no_approval_and_are_reported(synced_harness):
    harness = synced_harness
    harness("pause", "main")
    assert sync_quantities(harness) == OFF_SALE
    assert harness.is_noop_run("stock", "nightly")
    assert harness.get_status()["feeds"]["main"]["paused"]
    assert "shelfsync resume main" in harness("status").stdout
    assert "shelfsync resume main" in harness("explain", "A").stdout.splitlines()[0]

    harness.run_stock_for_days(1.5)
    harness.write_feed("A;1", "B;3")
    assert sync_quantities(harness) == OFF_SALE
    harness("resume", "main")
    assert sync_quantities(harness) == {"A": 1, "B": 3}
    assert harness.get_status()["feeds"]["main"]["off_sale"] is None


def test_pause_releases_no_reservation_and_a_cancellation_puts_nothing_on_sale(harness):
    harness.write_config(feed_settings="booking_delay_hours = 0").seed_inventory(**IN_STOCK)
    harness.write_feed("A;1", "B;2")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")
    order = harness.shop.sell_units("B")
    harness("pause", "main")
    harness.run_pipelines("stock")
    harness.shop.cancel_order(order)
    assert not harness.shop.is_for_sale("B")
    for filler_quantity in range(3):
        harness.advance_clock(0.6)
        harness.write_feed("A;1", "B;2", f"FILLER;{filler_quantity}")
        harness.run_pipelines("stock")
    harness("resume", "main")
    assert sync_quantities(harness) == {"A": 0, "B": 2}


def test_pause_after_the_backup_outlasts_a_restore(synced_harness):
    harness = synced_harness
    harness("backup")
    harness("pause", "main")
    harness.restore_backup()
    assert sync_quantities(harness) == OFF_SALE
    shutil.rmtree(harness.home / "state")
    harness("init")
    assert sync_quantities(harness) == OFF_SALE


def test_pause_in_the_backup_outlasts_a_lost_home(synced_harness):
    harness = synced_harness
    harness("pause", "main")
    harness("backup")
    (harness.home / "main.paused").unlink()
    harness.restore_backup()
    assert sync_quantities(harness) == OFF_SALE
    harness("resume", "main")
    assert sync_quantities(harness) == IN_STOCK


def test_pause_applies_while_the_feed_cannot_be_loaded(synced_harness):
    harness = synced_harness
    harness("backup")
    (harness.home / "main.csv").unlink()
    harness.restore_backup()
    harness("pause", "main")
    assert sync_quantities(harness, exit_code=1) == OFF_SALE


def test_alternative_supplier_replaces_a_paused_one(harness):
    fields = "sku quantity price"
    harness.shop.add_product("A", 2, price="10")
    harness.write_config(fields, GROSS_PRICES_TOML + '[offers]\nchoose = "cheapest"', other=(fields, ""))
    harness.write_feed("A;2;10")
    harness.write_feed("A;5;12", feed_name="other")
    harness.run_pipelines("stock")
    for command, expected in (("pause", (12, 5)), ("resume", (10, 2))):
        harness(command, "main")
        harness.run_pipelines("stock", "stock")
        assert (harness.shop.get_price("A"), harness.shop.get_available("A")) == expected


@pytest.mark.parametrize("command", ["pause", "resume"])
@pytest.mark.parametrize("feed_name", ["mian", "prices"])
def test_feed_without_quantities_is_a_usage_error(harness, command, feed_name):
    harness.write_config(extra_toml=GROSS_PRICES_TOML, prices=("sku price", ""))
    assert "main" in harness(command, feed_name, exit_code=2).stderr
    assert list(harness.home.glob("*.paused")) == []


def test_expiry_follows_the_measured_interval_and_needs_an_operator(harness):
    harness.write_config().seed_inventory(A=1)
    for quantity, days in ((1, 7), (2, 20)):
        harness.write_feed(f"A;{quantity}")
        harness.run_pipelines("stock")
        harness.advance_clock(days)
    harness.run_pipelines("stock", "stock")
    assert harness.get_status()["feeds"]["main"]["off_sale"] is None

    harness.advance_clock(2)
    harness.run_pipelines("stock", "stock")
    assert "off_sale_after_hours" in harness.get_status()["look_at"][0]
    assert "off_sale_after_hours" in harness("heartbeat", "stock", "0", exit_code=3).stderr
    assert "off_sale_after_hours" in harness("resume", "main").stdout


def test_pause_follows_a_renamed_feed(synced_harness):
    harness = synced_harness
    harness("pause", "main")
    harness.run_pipelines("stock")
    harness.write_config("", renamed=("sku quantity", "")).write_feed("A;1", "B;2", feed_name="renamed")
    harness.dry_run_pipeline("stock")
    assert [path.name for path in harness.home.glob("*.paused")] == ["main.paused"]

    assert sync_quantities(harness) == OFF_SALE
    assert [path.name for path in harness.home.glob("*.paused")] == ["renamed.paused"]
    harness("resume", "renamed")
    assert sync_quantities(harness) == IN_STOCK


def test_pause_follows_a_renamed_supplier(synced_harness):
    harness = synced_harness
    harness.write_config(feed_settings='supplier = "old"')
    harness("pause", "old")
    harness.write_config(feed_settings='supplier = "new"')
    assert sync_quantities(harness) == OFF_SALE
    harness("resume", "new")
    assert sync_quantities(harness) == IN_STOCK


def test_pause_of_a_removed_feed_does_not_apply_to_one_with_other_skus(synced_harness):
    harness = synced_harness
    harness("pause", "main")
    harness.seed_inventory(C=0)
    harness.run_pipelines("stock", "nightly")
    harness.write_config("", other=("sku quantity", "")).write_feed("C;1", feed_name="other")
    assert sync_quantities(harness, exit_code=3) == OFF_SALE | {"C": 1}

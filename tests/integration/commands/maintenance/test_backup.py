"""Backups are verified and rotated, and a restored one is reconciled with the shop before any write."""

import sqlite3
import stat
from contextlib import closing

from support.harness import GROSS_PRICES_TOML


def test_backups_are_complete_private_and_rotated(harness):
    harness.write_config(extra_toml="[nightly]\nkeep_backups = 2").seed_inventory(A=1)
    harness.run_pipelines("nightly")
    harness("backup")
    harness("backup")
    backup_paths = sorted((harness.home / "state" / "backups").iterdir())
    assert len(backup_paths) == 2
    assert stat.S_IMODE(backup_paths[-1].stat().st_mode) == 0o600
    with closing(sqlite3.connect(backup_paths[-1])) as backup_db:
        assert backup_db.execute("SELECT sku FROM items").fetchall() == [("A",)]


def test_restored_backup_discards_its_queue_and_is_reconciled_before_any_write(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML)
    harness.seed_inventory(QUEUED=0, UP=0, SOLD=0, SHIPPED=1, BACK=2)
    harness.write_feed("QUEUED;1;10", "UP;0;10", "SOLD;0;10", "SHIPPED;1;10", "BACK;2;10")
    for command in ("fetch-feeds", "load-feeds", "mark-stock", "backup"):
        harness(command)
    harness.write_feed("QUEUED;0;10", "UP;1;12", "SOLD;1;10", "SHIPPED;1;10", "BACK;5;10")
    harness.run_pipelines("stock", "prices")
    harness.sell_and_fulfil("SOLD")
    harness.sell_and_fulfil("SHIPPED")
    harness.restore_backup()

    (harness.home / "main.csv").unlink()
    assert harness.is_noop_run("drain", "stock", "prices", "nightly", "stock", exit_code=1)
    harness.write_feed("QUEUED;0;10", "UP;0;10", "SOLD;1;10", "SHIPPED;1;10", "BACK;2;10")
    harness.run_pipelines("stock", "prices")
    expected_quantities = {"QUEUED": 0, "UP": 0, "SOLD": 0, "SHIPPED": 0, "BACK": 2}
    assert harness.shop.get_available_by_sku() == expected_quantities
    # A price that was written after the backup is indistinguishable from a manual override.
    assert harness.get_prices() == dict.fromkeys(expected_quantities, "10.00") | {"UP": "12.00"}
    assert "SOLD  stock 0 → 1" in harness("approve", "SOLD").stdout


def test_product_created_after_the_backup_is_not_created_again(harness):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).write_feed("A;1;5;Effi")
    for command in ("fetch-feeds", "load-feeds", "mark-products", "backup"):
        harness(command)
    harness.run_pipelines("products")
    harness.restore_backup()
    assert harness.is_noop_run("products")


def test_restore_does_not_restock_a_unit_imported_and_sold_since_the_backup(harness):
    harness.import_rows("sku quantity price title", "OLD;1;5;Stine")
    harness.run_pipelines("nightly")
    harness.write_feed("OLD;1;5;Stine", "NEW;1;5;Effi")
    harness.run_pipelines("products")
    harness.sell_and_fulfil("NEW")
    harness.restore_backup()
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("NEW")


def test_restore_does_not_repeat_an_increase_that_was_partly_sold(harness):
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;0")
    harness.run_pipelines("stock", "nightly")
    harness.write_feed("A;2")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")
    harness.restore_backup()
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 1

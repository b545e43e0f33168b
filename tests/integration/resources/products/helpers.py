"""Constants and helpers that the product tests share."""

import pytest

BASIC_FIELDS = "sku quantity price title"
EFFI_ISBN, FAUST_ISBN, OTHER_ISBN = "9783161484100", "9783579074030", "9780306406157"
# This many changes exceed an anomaly threshold under `LOW_THRESHOLD_TOML`.
ANOMALY_ROW_COUNT = 4
LOW_THRESHOLD_TOML = "\n[guards]\nfewest = 3\n"

with_both_write_paths = pytest.mark.parametrize(
    "shop_settings", ["", "bulk_from = 1"], ids=["direct", "bulk"]
)


def build_image_url(name):
    return f"https://covers.example/{name}.jpg"


def list_image_urls(product):
    return [image.source for image in product.media]


def load_and_mark_products(harness):
    """Run the steps of the products pipeline that queue product changes, and send nothing."""
    for command in ("fetch-feeds", "load-feeds", "mark-products"):
        harness(command)


def pause_bulk_operations(harness):
    """Keep every bulk operation running until `resume_operations`."""
    harness.sandbox.options.bulk_start_wait_seconds = 0
    harness.sandbox.bulk.pause_operations()


def recreate_database(harness):
    """Delete the state database, and create an empty one."""
    for path in harness.database_path.parent.glob("shelfsync.db*"):
        path.unlink()
    harness("init")

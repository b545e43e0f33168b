"""Helpers for the tests of prices, sales and `undo`."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from support.harness import GROSS_PRICES_TOML, generate_skus


def seed_priced_shop(harness, sku_count, fields="sku price", extra_toml=GROSS_PRICES_TOML, **settings):
    """Configure a price feed, add `sku_count` products at 10.00 to the shop, and return their SKUs."""
    skus = generate_skus(sku_count)
    harness.write_config(fields, extra_toml, **settings).seed_inventory(**dict.fromkeys(skus, 1))
    return skus


def sync_prices(harness, *rows, exit_code=0):
    """Write `rows` to the feed, run the prices pipeline, and return its result."""
    harness.write_feed(*rows)
    return harness.run_pipelines("prices", exit_code=exit_code)


def get_last_price_run_id(harness):
    return harness.execute_sql("SELECT max(run) FROM changes WHERE concern = 'price'")[0][0]


def get_day(offset_days):
    return (datetime.now(ZoneInfo("Europe/Berlin")) + timedelta(offset_days)).date()


def build_sale_toml(first_day, last_day, percent=20, tests=""):
    days = f"from = {get_day(first_day)}\nuntil = {get_day(last_day)}"
    return f"[[prices.sales]]\npercent = {percent}\n{days}\n{tests}\n"


def get_shown_prices(harness, *skus):
    """Return each price as a customer sees it: "8.00", or "8.00 was 10.00"."""
    variants = [harness.shop.get_variant(sku) for sku in skus]
    return [
        f"{variant.price:.2f}" + (f" was {variant.compare_at_price:.2f}" if variant.compare_at_price else "")
        for variant in variants
    ]


def run_stock_after(harness, days, exit_code=0):
    harness.advance_clock(days)
    return harness.run_pipelines("stock", exit_code=exit_code)


def set_manual_price(harness, sku, amount):
    harness.shop.edit_sku(sku, price=amount)

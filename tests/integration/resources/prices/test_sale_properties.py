"""Random sales, feed prices and manual prices, judged by what the shop has shown."""

import os
import random
from decimal import Decimal

import pytest

from support.harness import GROSS_PRICES_TOML
from support.price_harness import build_sale_toml, seed_priced_shop, set_manual_price

FIELDS = "sku quantity price sale_price minimum_price"
DAYS_PER_STEP = 4
STEP_COUNT = 10
SKU_COUNT = 12
MANUAL_PRICE = Decimal("7.77")
SEED_COUNT = int(os.environ.get("SALE_SEED_COUNT", "2"))


class PriceObserver:
    """Records the shop's prices, and checks each struck price against them."""

    def __init__(self, harness, skus):
        self._harness = harness
        # Each entry is a price, and the day on which it was replaced.
        self._history_by_sku = {sku: [] for sku in skus}
        self._shown_by_sku = dict.fromkeys(skus, (Decimal(10), None))
        self._is_feed_sale_by_sku = {}

    def check_struck_prices(self, rows_by_sku):
        """Check each struck price that is new, or that has passed between a feed's and a scheduled sale."""
        day = self._harness.clock_shift_days
        for sku, history in self._history_by_sku.items():
            variant = self._harness.shop.get_variant(sku)
            old_price, old_struck_price = self._shown_by_sku[sku]
            price, struck_price = self._shown_by_sku[sku] = variant.price, variant.compare_at_price
            is_new_sale = struck_price != old_struck_price
            if price != old_price:
                history.append((old_price, day))
            if price not in (old_price, MANUAL_PRICE):
                is_feed_sale = price == rows_by_sku[sku][3]
                is_new_sale |= is_feed_sale != self._is_feed_sale_by_sku.get(sku)
                self._is_feed_sale_by_sku[sku] = is_feed_sale
            if struck_price and is_new_sale:
                lowest_price = min(amount for amount, until in history if until > day - 30)
                assert price < struck_price <= lowest_price, (sku, day, history)


def build_row(generator, sku):
    price = generator.choice([10, 11, 12])
    sale_price = generator.choice(["", "", Decimal("7.95"), Decimal("8.95")])
    return sku, generator.choice([0, 1, 1]), price, sale_price, generator.choice(["", "", 7.5])


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_sales_keep_the_prior_price_and_the_floor_and_end(harness, seed):
    generator = random.Random(seed)
    periods = [sorted(generator.choices(range(1, STEP_COUNT - 1), k=2)) for _ in range(3)]
    settings = GROSS_PRICES_TOML + "minimum = 6.5\n[guards]\nfewest = 100\nshuffled_percent = 100\n"
    for (first, last), percent in zip(periods, generator.sample([10, 20, 30, 50], 3), strict=True):
        settings += build_sale_toml(first * DAYS_PER_STEP, last * DAYS_PER_STEP, percent)
    skus = seed_priced_shop(
        harness, SKU_COUNT, FIELDS, settings, shop_settings="bulk_from = 3" if seed % 2 else ""
    )
    observer = PriceObserver(harness, skus)
    rows_by_sku = {sku: (sku, 1, 10, "", "") for sku in skus}
    manual_skus = set()

    for step in range(STEP_COUNT):
        for sku in generator.sample(skus, 4):
            rows_by_sku[sku] = build_row(generator, sku)
        if step == STEP_COUNT - 1:
            rows_by_sku = {sku: (*row[:3], "", row[4]) for sku, row in rows_by_sku.items()}
        harness.write_feed(*rows_by_sku.values())
        harness.run_pipelines(generator.choice(["stock", "prices"]))
        observer.check_struck_prices(rows_by_sku)
        for sku, row in rows_by_sku.items():
            assert harness.shop.get_variant(sku).price >= (row[4] or 6.5), (sku, step)
        if step % 3 == 1:
            sku = generator.choice(skus)
            manual_skus.add(sku)
            set_manual_price(harness, sku, str(MANUAL_PRICE))
            harness.run_pipelines("nightly")
            observer.check_struck_prices(rows_by_sku)
        harness.advance_clock(DAYS_PER_STEP)

    harness.run_pipelines("prices")
    for sku, row in rows_by_sku.items():
        variant = harness.shop.get_variant(sku)
        assert variant.price == row[2] or (sku in manual_skus and variant.price == MANUAL_PRICE), sku
        assert not variant.compare_at_price, sku

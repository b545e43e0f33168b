"""A scenario with changes for every resource type, and the check that the shop has converged to its feeds."""

import random
import re
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku price title author image category"
LOCATIONS = ("Shop location", "Lager")
LOCATIONS_TOML = 'locations = { "Shop location" = "first_quantity", Lager = "second_quantity" }'
GROUPING_TOML = '[products]\ngroup_by = "{model}"\noptions = { Size = "{size}" }\n'
OFFERS_TOML = '[offers]\nchoose = "cheapest"\n'
# The scenario rewrites most titles of its small shop on purpose.
GUARDS_TOML = "[guards]\nrewritten_percent = 100\n"
GENRES = ("Krimi", "Kochen")
AUTHORS = ("Theodor Fontane", "Heinrich Heine", "Jane Austen")
APPLY_STEPS = ("apply_products", "apply_stock", "apply_prices", "apply_collections")
MAX_PIPELINE_ATTEMPTS = 10


class CatalogueRow(NamedTuple):
    """A row of the feed `main`. The field names are its headers, and the quantities follow `LOCATIONS`."""

    sku: str
    price: Decimal
    title: str
    author: str
    image: str
    category: str
    first_quantity: int
    second_quantity: int
    model: str
    size: str


class AlternativeOffer(NamedTuple):
    """A row of the feed `other`."""

    sku: str
    quantity: int
    price: Decimal


class ConvergenceScenario:
    """The feed `main` stocks two locations, and `other` offers some of the same SKUs at the second.

    Of every four SKUs, the first is a product by itself and the others are the variants of one product.
    """

    def __init__(self, harness, seed, *, use_bulk, timeout_seconds=1):
        self.harness = harness
        self.rng = random.Random(seed)
        self.rows_by_sku = {}
        self.alternative_offers_by_sku = {}
        harness.shop.add_location("Lager")
        collections_toml = "[collections]\nchoices = []\n"
        for genre in GENRES:
            harness.shop.add_collection(genre)
            collections_toml += f'[[collections.rules]]\ncategory = "{genre}"\ncollections = ["{genre}"]\n'
        harness.shop_settings = f"first_retry_seconds = 0\ntimeout_seconds = {timeout_seconds}\n"
        harness.write_config(
            FIELDS,
            f"{GROSS_PRICES_TOML}{GROUPING_TOML}{OFFERS_TOML}{GUARDS_TOML}{collections_toml}",
            feed_settings=LOCATIONS_TOML,
            shop_settings="bulk_from = 2" if use_bulk else "",
            other=("sku quantity price", 'location = "Lager"'),
        )

    # Feed changes

    def change_feed(self, new_count=2, changed_count=2):
        """Write the feeds with `new_count` new rows and up to `changed_count` changed rows."""
        row_count = len(self.rows_by_sku)
        changed_skus = self.rng.sample(sorted(self.rows_by_sku), min(changed_count, row_count))
        new_skus = [f"S{row_count + offset:04}" for offset in range(new_count)]
        for sku in changed_skus + new_skus:
            row = self._generate_row(sku, self.rows_by_sku.get(sku))
            self.rows_by_sku[sku] = row
            self._share_product_fields(row, is_new=sku in new_skus)
            if sku.endswith(("0", "4", "8")):
                # The cents are odd here and even in `main`, so the two prices are never equal.
                self.alternative_offers_by_sku[sku] = AlternativeOffer(
                    sku, self.rng.randint(1, 3), Decimal(self.rng.randrange(501, 990, 2)) / 100
                )
        self._write_feeds()

    def change_prices(self):
        """Write the feeds with every price in `main` two cents higher."""
        for sku, row in self.rows_by_sku.items():
            self.rows_by_sku[sku] = row._replace(price=row.price + Decimal("0.02"))
        self._write_feeds()

    def _generate_row(self, sku, old_row):
        """Return a random row whose category and first quantity differ from those of `old_row`, if any."""
        rng = self.rng
        model_number, variant_index = divmod(int(sku[1:]), 4)
        if old_row:
            genres = [genre for genre in GENRES if genre != old_row.category]
            quantities = [quantity for quantity in range(4) if quantity != old_row.first_quantity]
        else:
            genres, quantities = GENRES, (1, 2, 3)
        return CatalogueRow(
            sku=sku,
            price=Decimal(rng.randrange(500, 990, 2)) / 100,
            title=f"Band {rng.randrange(10**6)}",
            author=rng.choice(AUTHORS),
            image=f"https://covers.example/{rng.randrange(10**6)}.jpg",
            category=rng.choice(genres),
            first_quantity=rng.choice(quantities),
            second_quantity=rng.choice((0, 0, 1, 2)),
            model=f"M{model_number}" if variant_index else "",
            size=rng.choice("SML"),
        )

    def _share_product_fields(self, row, *, is_new):
        """Copy the product's fields to a new row, or a changed row's fields to the product's other rows."""
        product_rows = self._list_product_rows(row)
        source_row = product_rows[0] if is_new else row
        for product_row in product_rows:
            self.rows_by_sku[product_row.sku] = product_row._replace(
                title=source_row.title, author=source_row.author, category=source_row.category
            )

    def _list_product_rows(self, row):
        if not row.model:
            return [row]
        return [other_row for other_row in self.rows_by_sku.values() if other_row.model == row.model]

    def _write_feeds(self):
        self.harness.write_feed(*self.rows_by_sku.values(), headers=CatalogueRow._fields)
        self.harness.write_feed(*self.alternative_offers_by_sku.values(), feed_name="other")

    # Runs

    def queue_changes_for_step(self, step):
        """Queue changes for the apply step `step`, after creating the products that they need."""
        if step == "apply_prices":
            # A price that changed together with a title would be sent by apply_products.
            self.change_prices()
        else:
            self.change_feed()
        commands = ["fetch_feeds", "load_feeds", "mark_products"]
        if step != "apply_products":
            commands += ["apply_products", step.replace("apply", "mark")]
        for command in commands:
            self.harness(command)

    def run_pipelines(self, exit_code=0):
        """Run the pipelines that together cover every resource type."""
        return self.harness.run_pipelines("products", "prices", exit_code=exit_code)

    def run_pipelines_until_success(self):
        """Repeat the pipelines until they succeed, as cron would."""
        for _ in range(MAX_PIPELINE_ATTEMPTS):
            result = self.run_pipelines(exit_code=None)
            if result.exit_code == 0:
                return
        raise AssertionError(f"the pipelines failed {MAX_PIPELINE_ATTEMPTS} times in a row: {result.stderr}")

    # Checks

    def assert_converged(self):
        """Assert that the shop equals the feeds, without duplicates, and that no work is outstanding."""
        harness, shop = self.harness, self.harness.shop
        variant_counts = Counter(variant.sku for product in shop.products for variant in product.variants)
        assert variant_counts == dict.fromkeys(self.rows_by_sku, 1)
        for row in self.rows_by_sku.values():
            self._assert_offer_matches_row(row)
            self._assert_product_matches_row(row)
        assert all(len(collection.sources) <= 1 for collection in shop.collections)
        assert harness.execute_sql("PRAGMA integrity_check") == [("ok",)]
        assert harness.execute_sql("SELECT count(*) FROM batches") == [(0,)]
        assert harness.execute_sql("SELECT count(*) FROM changes WHERE outcome = 'sent'") == [(0,)]
        queues = harness.get_status()["queues"].values()
        assert not any(queue["pending"] or queue["set_aside"] for queue in queues)

    def _get_best_offer(self, row):
        """Return the quantities by location and the price of the cheapest offer that has stock."""
        quantities = [row.first_quantity, row.second_quantity]
        alternative = self.alternative_offers_by_sku.get(row.sku)
        if alternative and (alternative.price < row.price or not any(quantities)):
            return [0, alternative.quantity], alternative.price
        return quantities, row.price

    def _assert_offer_matches_row(self, row):
        shop = self.harness.shop
        quantities = [shop.get_available(row.sku, location) or 0 for location in LOCATIONS]
        assert (quantities, shop.get_price(row.sku)) == self._get_best_offer(row)
        assert shop.is_for_sale(row.sku) == any(quantities)

    def _assert_product_matches_row(self, row):
        shop = self.harness.shop
        product = shop.get_product(row.sku)
        product_skus = {product_row.sku for product_row in self._list_product_rows(row)}
        image_urls = [image.source for image in product.media]
        assert (product.title, product.tags) == (row.title, (row.author,))
        assert shop.get_collection_titles(row.sku) == {row.category}
        assert {variant.sku for variant in product.variants} == product_skus
        if len(product_skus) == 1:
            assert image_urls == [row.image]
            assert shop.is_published(row.sku)
            return
        # A variant without an image of its own shows the product's first.
        assert (shop.get_variant(row.sku).media or product.media)[0].source == row.image
        assert len(set(image_urls)) == len(image_urls)
        assert re.fullmatch(rf"{row.size}( \(\d+\))?", shop.get_option_values(row.sku)["Size"])
        if any(map(shop.is_for_sale, product_skus)):
            quantities, _ = self._get_best_offer(row)
            assert shop.is_published(row.sku) == any(quantities)

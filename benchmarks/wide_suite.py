"""Every command and pipeline at three sizes, for three kinds of shop."""

import csv
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import click

from catalogue import FIELDS, GERMAN_EXPORT, Catalogue
from formats import write_catalogue
from measuring import (
    Measurement,
    Row,
    SuiteOptions,
    build_header,
    exclude_from_garbage_collection,
    measure_commands,
    open_harness,
    seed_products,
)
from support.harness import GROSS_PRICES_TOML, SyncHarness

ROW_COUNTS = (10_000, 180_000, 1_000_000)
GENRES = ("Krimi", "Kochen", "Reise")
PIPELINES = ("stock.sh", "prices.sh", "products.sh", "drain.sh", "nightly.sh", "sales.sh")
# The `genre` suite measures the classifier. Here the sandbox's fake language model classifies the new books.
CONFIG_TOML = f"""{GROSS_PRICES_TOML}[collections]
choices = {list(GENRES)}
learn = false
file_adopted = false
max_books_per_run = 0
"""


class GermanExportScenario:
    """A CSV file in Windows-1252, fully quoted, with HTML descriptions. The shop lacks 1% of the books."""

    def __init__(self, harness: SyncHarness, row_count: int, isbn_count: int | None = None) -> None:
        self.harness = harness
        self.catalogue = Catalogue(row_count, seed=row_count, isbn_count=isbn_count)
        self.feed_path = harness.home / "main.csv"
        self.one_percent = row_count // 100

    def seed_shop(self) -> None:
        """Add the books that the shop has before the first run."""
        seed_products(self.harness, islice(self.catalogue.iter_products(), self.one_percent, None))

    def write_config(self) -> None:
        """Replace the configuration that `init` wrote."""
        self.harness.write_config(FIELDS, CONFIG_TOML)

    def write_feed(self) -> None:
        """Write the catalogue's current rows to `feed_path`."""
        self.catalogue.write_csv(self.feed_path, GERMAN_EXPORT)


class XmlVariantsScenario(GermanExportScenario):
    """An XML file with two or three SKUs per ISBN. The last 1% are new variants of existing products."""

    def __init__(self, harness: SyncHarness, row_count: int) -> None:
        super().__init__(harness, row_count, isbn_count=row_count * 2 // 5)

    def seed_shop(self) -> None:
        shop = self.harness.shop
        products_by_barcode = {}
        csv_path = self.harness.home / "table.csv"
        self.catalogue.write_csv(csv_path)
        with csv_path.open(encoding="utf-8", newline="") as file, exclude_from_garbage_collection():
            for row in islice(csv.DictReader(file), len(self.catalogue.skus) - self.one_percent):
                sku, quantity, barcode = row["sku"], int(row["quantity"]), row["barcode"]
                fields = {"price": row["price"], "barcode": barcode, "options": {"Nummer": sku}}
                if barcode in products_by_barcode:
                    shop.add_variant(products_by_barcode[barcode], sku, quantity, **fields)
                else:
                    products_by_barcode[barcode] = shop.add_product(
                        sku, quantity, title=row["title"], **fields
                    )

    def write_config(self) -> None:
        grouping_toml = '[products]\ngroup_by = "{barcode}"\noptions = { Nummer = "{sku}" }'
        self.harness.write_config(FIELDS, CONFIG_TOML + grouping_toml)

    def write_feed(self) -> None:
        write_catalogue("XML", self.catalogue, self.feed_path)


class TwoSuppliersScenario(GermanExportScenario):
    """One supplier sends JSON. The other sends a workbook with the same books at higher prices."""

    def write_config(self) -> None:
        self.harness.write_config(FIELDS, f'{CONFIG_TOML}[offers]\nchoose = "cheapest"', other=(FIELDS, ""))
        row_count = len(self.catalogue.skus)
        other_catalogue = Catalogue(row_count, seed=row_count)
        other_catalogue.cents = [cents + 200 for cents in other_catalogue.cents]
        write_catalogue("xlsx", other_catalogue, self.harness.home / "other.csv")

    def write_feed(self) -> None:
        write_catalogue("JSON", self.catalogue, self.feed_path)


def run_suite(
    scenario_class: type[GermanExportScenario], directory: Path, options: SuiteOptions
) -> Iterator[Row]:
    """Yield one row per command, with one column per size. Progress goes to stderr."""
    row_counts = sorted({options.scale_size(row_count, 100) for row_count in ROW_COUNTS})
    cells_by_label = defaultdict(list)
    for row_count in row_counts:
        with open_harness(directory / "home") as harness:
            for label, measurement in _measure_all_commands(scenario_class(harness, row_count)):
                click.echo(f"{row_count:,} rows, {label}: {measurement}", err=True)
                cells_by_label[label].append(str(measurement))
        shutil.rmtree(harness.home)
    yield from build_header("Command", *(f"{row_count:,} rows" for row_count in row_counts))
    for label, cells in cells_by_label.items():
        yield label, *cells


run_german_export_suite = partial(run_suite, GermanExportScenario)
run_variants_suite = partial(run_suite, XmlVariantsScenario)
run_suppliers_suite = partial(run_suite, TwoSuppliersScenario)


def _measure_all_commands(scenario: GermanExportScenario) -> Iterator[tuple[str, Measurement]]:
    """Yield each command's label and measurement: from `init`, through a 1% change, to `undo`."""
    harness, catalogue = scenario.harness, scenario.catalogue

    def measure_each(label_suffix: str, *commands: str) -> Iterator[tuple[str, Measurement]]:
        for command in commands:
            name = command.replace("_", "-").replace(catalogue.skus[0], "SKU")
            yield f"`{name}`{label_suffix}", measure_commands(harness, command)

    scenario.seed_shop()
    for genre in GENRES:
        harness.shop.add_collection(genre)
    harness.sandbox.options.scopes |= {"read_orders", "read_all_orders", "read_customers"}
    scenario.write_feed()
    yield "`init --feed`", measure_commands(harness, f"init --feed {scenario.feed_path}")
    harness.write_env_file(OPENAI_API_KEY="sandbox", OPENAI_BASE_URL=f"{harness.sandbox.url}/v1")
    scenario.write_config()
    yield from measure_each("", "doctor")
    yield from measure_each(", first", "fetch_feeds", "load_feeds", "link_products", "poll_orders")
    yield from measure_each(", first", "mark_stock", "mark_prices", "mark_products")
    yield from measure_each(", 1% new", "apply_products")
    measure_commands(harness, "stock.sh")
    yield from measure_each(", first", "mark_collections", "apply_collections")

    catalogue.change_stock(scenario.one_percent)
    catalogue.change_prices(scenario.one_percent)
    scenario.write_feed()
    yield from measure_each(", 1% changed", "doctor", "stock.sh --dry-run", "fetch_feeds", "load_feeds")
    yield from measure_each(", 1% changed", "mark_stock", "apply_stock", "mark_prices", "apply_prices")
    yield from measure_each(", 1% changed", "mark_products", "mark_collections")
    assert harness.shop.get_available_by_sku() == catalogue.get_quantities_by_sku()
    assert harness.get_prices() == catalogue.get_prices_by_sku()

    yield from measure_each(", unchanged", *PIPELINES)
    yield from measure_each("", "mark_drift", "backup", "prune", "status", f"explain {catalogue.skus[0]}")
    yield from measure_each("", "log", "list no-genre", "changes", "approve", "retry", "report")
    ((run_id,),) = harness.execute_sql("SELECT max(run) FROM changes WHERE concern = 'price'")
    yield "`undo`, 1% of prices", measure_commands(harness, f"undo {run_id}")

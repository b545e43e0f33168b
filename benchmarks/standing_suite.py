"""Routine runs in a large shop with a hold, missing genres, two suppliers or three locations."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from catalogue import FIELDS, GERMAN_EXPORT, Catalogue
from measuring import (
    COMPARISON_COLUMNS,
    Measurement,
    Row,
    SuiteOptions,
    build_header,
    build_plain_row,
    build_slowdown_row,
    compute_median,
    measure_commands,
    open_harness,
    seed_products,
)
from support.harness import GROSS_PRICES_TOML, SyncHarness

REPEAT_COUNT = 3
CHANGE_COUNT = 100
IDLE_STOCK_LABEL = "idle `stock.sh`"
COLLECTIONS_TOML = '[collections]\nchoices = ["Krimi"]\nfile_adopted = true\n'


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield the rows of each scenario, which gets a new shop."""
    yield from build_header(*COMPARISON_COLUMNS)
    for measure_scenario in (_measure_holds, _measure_two_suppliers, _measure_three_locations):
        catalogue = Catalogue(options.scale_size(180_000, 3 * CHANGE_COUNT), seed=9)
        with open_harness(directory / "home") as harness:
            seed_products(harness, catalogue.iter_products())
            yield from measure_scenario(harness, catalogue)
        shutil.rmtree(harness.home)


def _measure_median(
    harness: SyncHarness, command: str, prepare: Callable[[], None] | None = None, exit_code: int = 0
) -> Measurement:
    """Return the median of `REPEAT_COUNT` runs of `command`, each after a call of `prepare`."""
    measurements = []
    for _ in range(REPEAT_COUNT):
        if prepare:
            prepare()
        measurements.append(measure_commands(harness, command, exit_code=exit_code))
    return compute_median(measurements)


def _measure_holds(harness: SyncHarness, catalogue: Catalogue) -> Iterator[Row]:
    """Compare runs without a hold to runs with a third of the SKUs held at zero, and with all prices held."""
    feed_path = harness.home / "main.csv"

    def change_stock() -> None:
        """Change `CHANGE_COUNT` quantities, none at an index that is divisible by three."""
        for index in range(1, 3 * CHANGE_COUNT, 3):
            catalogue.quantities[index] = catalogue.quantities[index] % 3 + 1
        catalogue.write_csv(feed_path, GERMAN_EXPORT)

    harness.write_config(FIELDS, GROSS_PRICES_TOML)
    catalogue.write_csv(feed_path, GERMAN_EXPORT)
    yield from _measure_first_runs(harness)
    idle_run = _measure_median(harness, "stock.sh")
    yield build_plain_row(f"Idle `stock.sh`, {len(catalogue.skus):,} SKUs", idle_run)
    yield _compare_idle_products(harness, "Idle `products.sh`", idle_run)
    yield build_plain_row("`doctor`, the feed unchanged", _measure_median(harness, "doctor"))
    change_stock()
    yield build_plain_row(f"`doctor`, {CHANGE_COUNT} changed", _measure_median(harness, "doctor"))
    dry_run = _measure_median(harness, "stock.sh --dry-run")
    measure_commands(harness, "stock.sh")
    real_run = _measure_median(harness, "stock.sh", change_stock)
    yield build_slowdown_row(
        f"`stock.sh --dry-run`, {CHANGE_COUNT} changed", dry_run, "the real run", real_run
    )

    original_quantities = catalogue.quantities[::3]
    condition = f"{len(original_quantities):,} zeros held"
    catalogue.quantities[::3] = [0] * len(original_quantities)
    catalogue.write_csv(feed_path, GERMAN_EXPORT)
    measure_commands(harness, "stock.sh", exit_code=3)
    measurement = _measure_median(harness, "stock.sh", exit_code=3)
    yield build_slowdown_row(f"Idle `stock.sh`, {condition}", measurement, "no hold", idle_run)
    measurement = _measure_median(harness, "stock.sh", change_stock, exit_code=3)
    yield build_slowdown_row(
        f"`stock.sh`, {CHANGE_COUNT} changed, {condition}", measurement, "no hold", real_run
    )
    measurement = _measure_median(harness, "stock.sh --dry-run", exit_code=3)
    yield build_plain_row(f"`stock.sh --dry-run`, {condition}", measurement)
    catalogue.quantities[::3] = original_quantities
    assert harness.shop.get_available_by_sku() == catalogue.get_quantities_by_sku()

    catalogue.raise_all_prices(percent=10)
    catalogue.write_csv(feed_path, GERMAN_EXPORT)
    measure_commands(harness, "prices.sh", exit_code=3)
    measure_commands(harness, "products.sh")
    yield _compare_idle_products(harness, "Idle `products.sh`, every price held", idle_run)
    harness.shop.add_collection("Krimi")
    harness.write_config(FIELDS, GROSS_PRICES_TOML + COLLECTIONS_TOML)
    measure_commands(harness, "products.sh")
    yield _compare_idle_products(harness, "The same, and every book waiting for a genre", idle_run)


def _measure_first_runs(harness: SyncHarness) -> Iterator[Row]:
    """Yield the duration of each pipeline's first run, and the resulting file sizes."""
    for label, pipeline in (
        ("First `stock.sh`, which reads the shop", "stock.sh"),
        ("First `products.sh`, with every book in the shop", "products.sh"),
        ("`nightly.sh`", "nightly.sh"),
    ):
        yield build_plain_row(label, measure_commands(harness, pipeline))
    (archived_path,) = harness.home.glob("state/feeds/main/*.zst")
    for name, path in (
        ("feed", harness.home / "main.csv"),
        ("archived file", archived_path),
        ("database", harness.database_path),
    ):
        yield build_plain_row(f"Size of the {name}", f"{path.stat().st_size / 1e6:,.0f} MB")


def _compare_idle_products(harness: SyncHarness, label: str, idle_stock_run: Measurement) -> Row:
    return build_slowdown_row(
        label, _measure_median(harness, "products.sh"), IDLE_STOCK_LABEL, idle_stock_run
    )


def _measure_two_suppliers(harness: SyncHarness, catalogue: Catalogue) -> Iterator[Row]:
    """Add a second supplier that has every book, and is cheaper for every hundredth."""
    harness.write_config(FIELDS, f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"', other=(FIELDS, ""))
    catalogue.write_csv(harness.home / "main.csv", GERMAN_EXPORT)
    catalogue.cents = [cents + (10 if index % 100 else -10) for index, cents in enumerate(catalogue.cents)]
    catalogue.write_csv(harness.home / "other.csv")
    yield from _measure_first_and_idle_runs(harness, "two suppliers")
    assert [harness.query_item(sku, "stock_feed") for sku in catalogue.skus[:2]] == ["other", "main"]


def _measure_three_locations(harness: SyncHarness, catalogue: Catalogue) -> Iterator[Row]:
    """Give every hundredth book one unit at each of two further locations."""
    for name in ("Cellar", "Loft"):
        harness.shop.add_location(name)
    locations_toml = 'locations = { "Shop location" = "shop", Cellar = "cellar", Loft = "loft" }'
    harness.write_config("sku price", GROSS_PRICES_TOML, feed_settings=locations_toml)
    rows = []
    for index, (sku, quantity, price) in enumerate(catalogue.iter_products()):
        other_quantity = 0 if index % 100 else 1
        rows.append((sku, price, quantity, other_quantity, other_quantity))
    harness.write_feed(*rows, headers=["sku", "price", "shop", "cellar", "loft"])
    yield from _measure_first_and_idle_runs(harness, "three locations")
    assert harness.shop.get_available(catalogue.skus[0], "Loft") == 1


def _measure_first_and_idle_runs(harness: SyncHarness, condition: str) -> Iterator[Row]:
    measure_commands(harness, "fetch_feeds", "load_feeds", "link_products")
    yield build_plain_row(f"First `mark-stock`, {condition}", measure_commands(harness, "mark_stock"))
    measure_commands(harness, "stock.sh", "stock.sh")
    yield build_plain_row(f"Idle `stock.sh`, {condition}", _measure_median(harness, "stock.sh"))

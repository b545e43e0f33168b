"""The interactive commands, in a large shop with a long history and a bulk hold."""

from collections.abc import Iterator
from pathlib import Path

from catalogue import FIELDS, Catalogue, build_isbn
from measuring import (
    Row,
    SuiteOptions,
    build_header,
    compute_median,
    measure_commands,
    open_harness,
    seed_products,
)
from shelfsync.commands.reports.item_lists import ITEM_LISTS
from support.harness import GROSS_PRICES_TOML, SyncHarness

COLLECTIONS_TOML = (
    '[collections]\nchoices = []\n[[collections.rules]]\ncategory = "Krimi"\ncollections = ["Krimi"]\n'
)
REPEAT_COUNT = 3


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield one row per command."""
    yield from build_header("Command", f"Median of {REPEAT_COUNT}", "Target")
    with open_harness(directory / "home") as harness:
        _set_up_shop(harness, options.scale_size(180_000, 1000))
        held_skus = [
            sku for (sku,) in harness.execute_sql("SELECT sku FROM items WHERE price_hold ORDER BY sku")
        ]
        ((run_id,),) = harness.execute_sql("SELECT max(run) FROM changes")
        for label, command, exit_code in _iter_read_only_commands(held_skus[-1], run_id):
            measurements = [
                measure_commands(harness, command, exit_code=exit_code) for _ in range(REPEAT_COUNT)
            ]
            yield f"`{label}`", str(compute_median(measurements)), "1 s"
        for name, skus in (("approve", held_skus[:REPEAT_COUNT]), ("reject", held_skus[-REPEAT_COUNT:])):
            measurements = [measure_commands(harness, f"{name} {sku}") for sku in skus]
            yield f"`{name} SKU`", str(compute_median(measurements)), "1 s"
        yield "`approve --hold`, all of it, once", str(measure_commands(harness, "approve --hold 1")), "none"
        yield "`list no-image --csv`, once", str(measure_commands(harness, "list no-image --csv")), "none"


def _set_up_shop(harness: SyncHarness, sku_count: int) -> None:
    """Link a shop without images, change a tenth of its quantities and prices, and then hold every price."""
    # `skip` filters out one of the 32 categories.
    catalogue = Catalogue(sku_count * 32 // 31, seed=5)
    feed_path = harness.home / "main.csv"
    seed_products(harness, catalogue.iter_products())
    harness.shop.add_collection("Krimi")
    harness.shop.add_location("Cellar")
    harness.write_config(
        FIELDS,
        GROSS_PRICES_TOML + COLLECTIONS_TOML,
        feed_settings='location = "Shop location"\nskip = { category = "Kochen" }',
    )
    catalogue.write_csv(feed_path)
    measure_commands(harness, "products.sh")
    catalogue.change_stock(sku_count // 10)
    catalogue.change_prices(sku_count // 10)
    catalogue.write_csv(feed_path)
    measure_commands(harness, "stock.sh", "prices.sh", "mark_drift")
    catalogue.raise_all_prices(percent=10)
    catalogue.write_csv(feed_path)
    measure_commands(harness, "prices.sh", exit_code=3)


def _iter_read_only_commands(sku: str, run_id: int) -> Iterator[tuple[str, str, int]]:
    """Yield the label, command line and expected exit code of each command that can be repeated."""
    yield "status", "status", 3
    yield "explain SKU", f"explain {sku}", 0
    yield "explain sku", f"explain {sku.lower()}", 0
    yield "explain BARCODE", f"explain {build_isbn(sku)}", 0
    yield "explain WORDS", "explain märchen ostsee kafka", 0
    yield "explain WORD, in every row and no title", "explain verlag", 2
    for command in (*(f"list {name}" for name in ITEM_LISTS), "changes", "approve", "reject", "undo"):
        yield command, command, 0
    yield "changes --sku SKU", f"changes --sku {sku}", 0
    yield "undo RUN --dry-run", f"undo {run_id} --dry-run", 0
    yield "changes --run RUN", f"changes --run {run_id}", 0

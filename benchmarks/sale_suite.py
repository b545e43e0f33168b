"""A scheduled sale on a collection of 50,000 of 180,000 titles, with slow bulk operations."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from catalogue import FIELDS, Catalogue
from measuring import (
    COMPARISON_COLUMNS,
    Row,
    SuiteOptions,
    build_header,
    build_plain_row,
    measure_commands,
    open_harness,
    seed_products,
)
from shop_suite import STANDARD_PLAN, STANDARD_PLAN_WITH_SLOW_BULK
from support.harness import GROSS_PRICES_TOML, SyncHarness, wait_for_process, wait_until


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield the times to queue the sale's start, and for a zero while its prices are being written."""
    yield from build_header(*COMPARISON_COLUMNS)
    catalogue = Catalogue(options.scale_size(180_000, 100), seed=11)
    sale_indexes = [index for index in range(len(catalogue.skus)) if index % 18 < 5]
    with open_harness(directory / "home", **STANDARD_PLAN) as harness:
        seed_products(harness, catalogue.iter_products())
        harness.shop.add_collection("Krimi")
        for index in sale_indexes:
            harness.shop.add_to_collection(catalogue.skus[index], "Krimi")
        catalogue.write_csv(harness.home / "main.csv")
        measure_commands(harness.write_config(FIELDS, GROSS_PRICES_TOML), "stock.sh")

        today = datetime.now(ZoneInfo(harness.sandbox.options.time_zone)).date()
        sale_toml = f'collection = "Krimi"\npercent = 20\nfrom = {today}\nuntil = {today + timedelta(7)}\n'
        harness.write_config(FIELDS, f"{GROSS_PRICES_TOML}[[prices.sales]]\n{sale_toml}")
        label = (
            f"`mark-prices`, a new sale on {len(sale_indexes):,} of {len(catalogue.skus):,}, with the export"
        )
        yield build_plain_row(label, measure_commands(harness, "mark_prices"), "under 15 s")

        # Only the writes are slowed down, as the exports' duration would be the sandbox's invention.
        harness.sandbox.options.bulk_lines_per_second = STANDARD_PLAN_WITH_SLOW_BULK["bulk_lines_per_second"]
        yield _measure_zero(harness, catalogue, 0, "A zero in the stock run that starts the sale")
        yield _measure_zero(harness, catalogue, 1, "A zero in the next stock run")
        measure_commands(harness, "apply_prices")
        for index in sale_indexes:
            catalogue.cents[index] = (catalogue.cents[index] * 8 + 5) // 10
        assert harness.get_prices() == catalogue.get_prices_by_sku()
        operation_count = harness.execute_sql(
            "SELECT seq FROM sqlite_sequence WHERE name = 'bulk_operations'"
        )
        yield build_plain_row("Bulk operations", operation_count[0][0] if operation_count else 0)


def _measure_zero(harness: SyncHarness, catalogue: Catalogue, index: int, label: str) -> Row:
    catalogue.quantities[index] = 0
    catalogue.write_csv(harness.home / "main.csv")
    started_at = time.monotonic()
    process = harness.start_process("stock.sh")
    wait_until(lambda: harness.shop.get_available(catalogue.skus[index]) == 0, timeout_seconds=300)
    zero_seconds = time.monotonic() - started_at
    process.wait()
    run_seconds = time.monotonic() - started_at
    wait_for_process(process, 0)
    return build_plain_row(
        label, f"{zero_seconds:.1f} s; the run takes {run_seconds:.0f} s", "within one run"
    )

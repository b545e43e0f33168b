"""Compares the CPU time of the current code with that of an earlier commit, step by step.

Each version has its own home and shop. In each round both go through the same steps on the same files.
The two processes of a step share one core, so the scheduler alternates them every few milliseconds. A virtual
machine's speed varies by tens of percent between seconds, and this way the variation affects both equally.
"""

import os
import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import click

from catalogue import FIELDS, GERMAN_EXPORT, Catalogue
from formats import write_catalogue
from measuring import (
    Row,
    SuiteOptions,
    build_header,
    measure_commands,
    open_harness,
    prepare_commit,
    seed_products,
)
from support.harness import GROSS_PRICES_TOML, SyncHarness

ROW_COUNT = 20_000
# Enough for a bulk hold and a 1% change.
MIN_ROW_COUNT = 200
MAX_RATIO = 1.1
COLLECTIONS_TOML = (
    '[collections]\nchoices = []\n[[collections.rules]]\ncategory = "Krimi"\ncollections = ["Krimi"]\n'
)
OTHER_FORMATS = ("JSON", "XML", "xlsx")


class Comparison:
    """Runs each command in both homes, and collects the CPU seconds by step."""

    def __init__(self) -> None:
        self.harnesses: tuple[SyncHarness, ...] = ()
        # Each sample is a pair of CPU seconds: the current code's and the commit's.
        self.samples_by_step: dict[str, list[list[float]]] = defaultdict(list)

    def run_commands(self, *commands: str, exit_code: int = 0) -> list[float]:
        """Run `commands` in both homes at once, on one core, and return the CPU seconds of each."""
        core = max(os.sched_getaffinity(0))

        def run_on_core(harness: SyncHarness) -> float:
            # This applies to the calling thread and its child processes, not to the sandbox's threads.
            os.sched_setaffinity(0, {core})
            return measure_commands(harness, *commands, exit_code=exit_code).cpu_seconds

        with ThreadPoolExecutor(len(self.harnesses)) as executor:
            return list(executor.map(run_on_core, self.harnesses))

    def measure_step(self, command: str, condition: str = "", *, exit_code: int = 0) -> None:
        """Record one sample of `command`. `condition` completes the step's label."""
        step = f"`{command.replace('_', '-')}`" + (f", {condition}" if condition else "")
        self.samples_by_step[step].append(self.run_commands(command, exit_code=exit_code))


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Run all rounds, and yield one row per step, with the medians of its times and of their ratios."""
    baseline_root = prepare_commit(options.commit, directory / "code")
    row_count = options.scale_size(ROW_COUNT, MIN_ROW_COUNT)
    for format_name in OTHER_FORMATS:
        write_catalogue(format_name, Catalogue(row_count // 2, seed=3), directory / f"feed.{format_name}")
    comparison = Comparison()
    for round_index in range(options.round_count):
        click.echo(f"Round {round_index + 1} of {options.round_count}, {row_count:,} rows", err=True)
        with (
            open_harness(directory / "current", rising_ids=options.rising_ids) as current,
            # Up to 51cbd9d, the code requires Shopify's ids to be rising integers.
            open_harness(directory / "baseline", baseline_root, rising_ids=True) as baseline,
        ):
            comparison.harnesses = (current, baseline)
            _run_round(comparison, directory, row_count)
        for harness in comparison.harnesses:
            shutil.rmtree(harness.home)

    yield from build_header("Step", "CPU, current", f"CPU, {options.commit}", "Ratio", "Range", "Result")
    for step, samples in comparison.samples_by_step.items():
        times = [f"{statistics.median(seconds):.2f} s" for seconds in zip(*samples, strict=True)]
        ratios = [current_seconds / baseline_seconds for current_seconds, baseline_seconds in samples]
        ratio = statistics.median(ratios)
        result = "slower" if ratio > MAX_RATIO else "ok"
        yield step, *times, f"{ratio:.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}", result


def _run_round(comparison: Comparison, directory: Path, row_count: int) -> None:
    catalogue = Catalogue(row_count, seed=8)
    feed_path = directory / "main.csv"
    for harness in comparison.harnesses:
        seed_products(harness, islice(catalogue.iter_products(), row_count // 20, None))
        harness.shop.add_collection("Krimi")
        harness.write_config(FIELDS, GROSS_PRICES_TOML + COLLECTIONS_TOML)
        (harness.home / "main.csv").symlink_to(feed_path)
    _measure_first_runs(comparison, catalogue, feed_path)
    _measure_changes(comparison, catalogue, feed_path)
    _measure_idle_runs(comparison, catalogue)
    _measure_bulk_hold(comparison, catalogue, feed_path)
    _measure_other_formats(comparison, directory)


def _measure_first_runs(comparison: Comparison, catalogue: Catalogue, feed_path: Path) -> None:
    catalogue.write_csv(feed_path, GERMAN_EXPORT)
    for command in (
        "fetch_feeds",
        "load_feeds",
        "link_products",
        "mark_stock",
        "mark_prices",
        "mark_products",
    ):
        comparison.measure_step(command, "first")
    comparison.measure_step("apply_products", "5% new")
    comparison.measure_step("stock.sh", "5% new")
    for command in ("mark_collections", "apply_collections"):
        comparison.measure_step(command, "first")


def _measure_changes(comparison: Comparison, catalogue: Catalogue, feed_path: Path) -> None:
    one_percent = len(catalogue.skus) // 100
    catalogue.change_stock(one_percent)
    catalogue.change_prices(one_percent)
    catalogue.write_csv(feed_path, GERMAN_EXPORT)
    for command in (
        *("stock.sh --dry-run", "fetch_feeds", "load_feeds", "mark_stock", "apply_stock"),
        *("mark_prices", "apply_prices", "mark_products", "mark_collections"),
    ):
        comparison.measure_step(command, "1% changed")

    catalogue.change_stock(20 * one_percent)
    catalogue.write_csv(feed_path, GERMAN_EXPORT)
    comparison.run_commands("fetch_feeds", "load_feeds")
    for command in ("mark_stock", "apply_stock"):
        comparison.measure_step(command, "20% changed")
    comparison.run_commands("mark_prices", "mark_products", "mark_collections")
    _assert_shops_equal_catalogue(comparison, catalogue)


def _measure_idle_runs(comparison: Comparison, catalogue: Catalogue) -> None:
    for command in ("stock.sh", "products.sh"):
        comparison.measure_step(command, "idle")
    comparison.measure_step("nightly.sh")
    for command in ("status", f"explain {catalogue.skus[0]}", "changes"):
        comparison.measure_step(command)


def _measure_bulk_hold(comparison: Comparison, catalogue: Catalogue, feed_path: Path) -> None:
    catalogue.raise_all_prices(percent=10)
    catalogue.write_csv(feed_path, GERMAN_EXPORT)
    comparison.measure_step("fetch_feeds", "every price changed")
    comparison.measure_step("load_feeds", "every price changed")
    comparison.measure_step("mark_prices", "every price held", exit_code=3)
    comparison.measure_step("status", "every price held", exit_code=3)
    comparison.measure_step("approve", "every price held")
    comparison.measure_step("approve --all", "every price held")
    comparison.measure_step("apply_prices", "every price changed")
    _assert_shops_equal_catalogue(comparison, catalogue)


def _measure_other_formats(comparison: Comparison, directory: Path) -> None:
    for format_name in OTHER_FORMATS:
        shutil.copy(directory / f"feed.{format_name}", directory / "main.csv")
        for harness in comparison.harnesses:
            shutil.rmtree(harness.home / "state")
        comparison.run_commands("init", "fetch_feeds")
        comparison.measure_step("load_feeds", f"first, half as many rows as {format_name}")


def _assert_shops_equal_catalogue(comparison: Comparison, catalogue: Catalogue) -> None:
    for harness in comparison.harnesses:
        assert harness.shop.get_available_by_sku() == catalogue.get_quantities_by_sku()
        assert harness.get_prices() == catalogue.get_prices_by_sku()

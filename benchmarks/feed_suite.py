"""A feed with a million rows: change detection, the first load, and queries on its state."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from catalogue import LINE_BREAKS, PLAIN, Catalogue, CsvStyle
from formats import write_catalogue
from measuring import (
    COMPARISON_COLUMNS,
    Measurement,
    Row,
    SuiteOptions,
    build_header,
    build_plain_row,
    build_slowdown_row,
    build_speedup_row,
    compute_median,
    measure_baseline,
    measure_commands,
    measure_tool,
    open_harness,
    seed_products,
)
from support.harness import SyncHarness

REPEAT_COUNT = 3
# pandas stores strings in pyarrow if that is installed, which changes its speed.
PANDAS_LABEL = "pandas with pyarrow" if find_spec("pyarrow") else "pandas"
ROW_COUNTS_BY_FORMAT = {
    **dict.fromkeys(("CSV", "JSON", "XML"), (10_000, 180_000)),
    "xlsx": (10_000, 100_000, 180_000),
    "ONIX": (10_000, 100_000),
}


class FileVariant(NamedTuple):
    """A way to write the feed. `get_style` takes the file's index in a series."""

    label_suffix: str
    get_style: Callable[[int], CsvStyle]
    should_shuffle: bool = False


PLAIN_FILES = FileVariant("", lambda _: PLAIN)
MULTILINE_FILES = FileVariant(", line breaks in every row", lambda _: LINE_BREAKS)
SHUFFLED_FILES = FileVariant(", rows shuffled", lambda _: PLAIN, should_shuffle=True)
TIMESTAMPED_FILES = FileVariant(
    ", the export's time in every row",
    lambda index: CsvStyle(description_template=f"{{}}. {{}}. 10:{index:02}"),
)


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield the rows of all feed benchmarks."""
    yield from build_header(*COMPARISON_COLUMNS)
    catalogue = Catalogue(options.scale_size(1_000_000, 100), seed=1)
    with open_harness(directory / "large") as harness:
        _set_up_synced_shop(harness, catalogue)
        yield from _compare_change_detection(harness, catalogue)
        yield from _compare_unchanged_feed(harness)
        yield from _compare_queries(harness, catalogue, directory / "small")
    for variant in (PLAIN_FILES, MULTILINE_FILES, SHUFFLED_FILES):
        yield _compare_first_load(directory / "first", catalogue, variant)
    for format_name, row_counts in ROW_COUNTS_BY_FORMAT.items():
        for row_count in row_counts:
            yield from _measure_format(directory / "format", format_name, options.scale_size(row_count, 100))
    for file_count in (1000, 16_000):
        yield _measure_backlog(directory / "backlog", options.scale_size(file_count))


def _set_up_synced_shop(harness: SyncHarness, catalogue: Catalogue) -> None:
    seed_products(harness, catalogue.iter_products())
    harness.write_config()
    catalogue.write_csv(harness.home / "main.csv")
    measure_commands(harness, "stock.sh")


def _measure_pandas(harness: SyncHarness) -> Measurement:
    return measure_baseline(harness, "pandas_diff", harness.home / "main.csv", harness.home / "pandas.db")


def _compare_change_detection(harness: SyncHarness, catalogue: Catalogue) -> Iterator[Row]:
    """Compare finding the 1% of changed quantities with pandas and with csv-diff."""
    feed_path, previous_path = harness.home / "main.csv", harness.home / "previous.csv"
    row_count = len(catalogue.skus)
    with closing(sqlite3.connect(harness.home / "pandas.db")) as pandas_db:
        pandas_db.execute(
            "CREATE TABLE stock (sku TEXT PRIMARY KEY, last INTEGER, pending INTEGER) WITHOUT ROWID"
        )
        pandas_db.executemany(
            "INSERT INTO stock VALUES (?, ?, NULL)", catalogue.get_quantities_by_sku().items()
        )
        pandas_db.commit()
        for variant in (MULTILINE_FILES, TIMESTAMPED_FILES, SHUFFLED_FILES, PLAIN_FILES):
            measurements, baselines = [], []
            # A variant's first file differs from the previous variant's in over 1%, so it is not counted.
            for index in range(REPEAT_COUNT + 1):
                feed_path.replace(previous_path)
                catalogue.change_stock(row_count // 100)
                catalogue.write_csv(
                    feed_path, variant.get_style(index), should_shuffle=variant.should_shuffle
                )
                fetch_measurement = measure_commands(harness, "fetch_feeds")
                measurements.append(measure_commands(harness, "load_feeds", "mark_stock"))
                baselines.append(_measure_pandas(harness))
                _verify_and_apply_changes(harness, pandas_db, expected_count=row_count // 100)
            size = f"{row_count:,} rows, {feed_path.stat().st_size / 1e6:.0f} MB"
            label = f"`load-feeds` + `mark-stock`: {size}, 1% changed{variant.label_suffix}"
            median = compute_median(measurements[1:])
            yield build_speedup_row(label, median, PANDAS_LABEL, compute_median(baselines[1:]), "2×, 250 MB")
    csv_diff = measure_tool(harness, "csv-diff", previous_path, feed_path, "--key=sku")
    yield build_speedup_row("The same", median, "`csv-diff`", csv_diff, "10×")
    yield build_plain_row("`fetch-feeds` before that: copy, hash, compress", fetch_measurement)


def _verify_and_apply_changes(
    harness: SyncHarness, pandas_db: sqlite3.Connection, expected_count: int
) -> None:
    """Assert that shelfsync and pandas found the same changes, and then clear both queues."""
    changes = harness.execute_sql("SELECT sku, stock_pending FROM items WHERE stock_status IS NOT NULL")
    pandas_changes = pandas_db.execute("SELECT sku, pending FROM stock WHERE pending IS NOT NULL").fetchall()
    assert len(changes) == expected_count
    assert sorted(changes) == pandas_changes
    measure_commands(harness, "apply_stock")
    with pandas_db:
        pandas_db.execute("UPDATE stock SET last = pending, pending = NULL WHERE pending IS NOT NULL")


def _compare_unchanged_feed(harness: SyncHarness) -> Iterator[Row]:
    feed_path = harness.home / "main.csv"
    harness.sandbox.clear_requests()
    for condition, should_touch in (("unchanged", False), ("written again with the same content", True)):
        measurements, baselines = [], []
        for index in range(REPEAT_COUNT):
            if should_touch:
                mtime = feed_path.stat().st_mtime - index - 1
                os.utime(feed_path, (mtime, mtime))
            measurements.append(measure_commands(harness, "stock.sh"))
            baselines.append(_measure_pandas(harness))
        label = (
            f"The stock pipeline, that feed {condition}: {harness.sandbox.stats['requests']} Shopify calls"
        )
        yield build_speedup_row(
            label, compute_median(measurements), PANDAS_LABEL, compute_median(baselines), "3×"
        )


def _compare_queries(harness: SyncHarness, catalogue: Catalogue, small_home: Path) -> Iterator[Row]:
    """Compare the read-only commands with the same commands in a shop of 1,000 SKUs."""
    small_catalogue = Catalogue(1000, seed=2)
    with open_harness(small_home) as small_harness:
        _set_up_synced_shop(small_harness, small_catalogue)
        for template in ("status", "explain {sku}", "log"):
            measurements, baselines = [], []
            for _ in range(REPEAT_COUNT):
                measurements.append(measure_commands(harness, template.format(sku=catalogue.skus[7])))
                baselines.append(
                    measure_commands(small_harness, template.format(sku=small_catalogue.skus[7]))
                )
            label = f"`{template.split()[0]}`, {len(catalogue.skus):,} items"
            yield build_slowdown_row(
                label, compute_median(measurements), "1,000 items", compute_median(baselines)
            )


def _compare_first_load(home: Path, catalogue: Catalogue, variant: FileVariant) -> Row:
    feed_path = home / "main.csv"
    with open_harness(home) as harness:
        harness.write_config()
        catalogue.write_csv(feed_path, variant.get_style(0), should_shuffle=variant.should_shuffle)
        median = compute_median(_measure_first_load(harness, catalogue) for _ in range(REPEAT_COUNT))
        baseline = measure_tool(
            harness, "sqlite-utils", "insert", home / "other.db", "rows", feed_path, "--csv"
        )
    shutil.rmtree(home)
    label = f"First `load-feeds`{variant.label_suffix}"
    return build_speedup_row(label, median, "`sqlite-utils`", baseline, "10×, 300 MB")


def _measure_first_load(harness: SyncHarness, catalogue: Catalogue) -> Measurement:
    shutil.rmtree(harness.home / "state")
    measure_commands(harness, "init", "fetch_feeds")
    measurement = measure_commands(harness, "load_feeds")
    assert harness.execute_sql("SELECT count(*) FROM feed_rows") == [(len(catalogue.skus),)]
    return measurement


def _measure_format(home: Path, format_name: str, row_count: int) -> Iterator[Row]:
    """Measure a first load and a load with 1% changed, with all the columns that `init` maps."""
    catalogue = Catalogue(row_count, seed=3)
    feed_path = home / "main.csv"
    with open_harness(home) as harness:
        write_catalogue(format_name, catalogue, feed_path)
        measure_commands(harness, f"init --feed {feed_path} --basis gross")
        size = f"{row_count:,} records, {feed_path.stat().st_size / 1e6:,.0f} MB"
        measurement = _measure_first_load(harness, catalogue)
        yield build_plain_row(f"First `load-feeds`, {format_name}: {size}", measurement, "300 MB")
        catalogue.change_stock(row_count // 100)
        write_catalogue(format_name, catalogue, feed_path)
        measure_commands(harness, "fetch_feeds")
        yield build_plain_row("The same, 1% changed", measure_commands(harness, "load_feeds"), "300 MB")
        assert harness.execute_sql("SELECT count(*) FROM feed_rows WHERE load = 2") == [(row_count // 100,)]
    shutil.rmtree(home)


def _measure_backlog(home: Path, file_count: int) -> Row:
    """Measure one load of `file_count` incremental files with five rows each."""
    with open_harness(home) as harness:
        harness.write_config(feed_settings="changes_only = true")
        config_path = home / "shelfsync.toml"
        config_path.write_text(config_path.read_text().replace("main.csv", "changes/*.csv"))
        (home / "changes").mkdir()
        for file_index in range(file_count):
            rows = "".join(f"B{file_index + row_index},{row_index}\n" for row_index in range(5))
            (home / "changes" / f"{file_index:06}.csv").write_text(f"sku,quantity\n{rows}")
        measure_commands(harness, "fetch_feeds")
        measurement = measure_commands(harness, "load_feeds")
        assert harness.execute_sql("SELECT load_id, sku_count FROM feeds") == [(file_count, file_count + 4)]
    shutil.rmtree(home)
    return build_plain_row(f"`load-feeds` of {file_count:,} waiting files of five changes", measurement)

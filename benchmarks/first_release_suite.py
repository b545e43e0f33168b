"""The speed targets relative to release 0.1. Each version has its own shop, and the two run alternately."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from catalogue import FIELDS, GERMAN_EXPORT, Catalogue
from formats import write_catalogue
from measuring import (
    COMPARISON_COLUMNS,
    Measurement,
    Row,
    SuiteOptions,
    build_header,
    build_speedup_row,
    compute_median,
    measure_commands,
    open_harness,
    prepare_commit,
    seed_products,
)
from support.harness import GROSS_PRICES_TOML, SyncHarness
from support.upgrade.release_harness import COMMITS_BY_FORMAT

RELEASE_COMMIT = COMMITS_BY_FORMAT[1]
REPEAT_COUNT = 7

HarnessPair = tuple[SyncHarness, SyncHarness]


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield one row per target."""
    yield from build_header(*COMPARISON_COLUMNS)
    yield _compare_stock_pipeline(directory / "pipeline", options.scale_size(10_000, 100))
    yield _compare_fetch(directory / "fetch", options.scale_size(1_000_000, 100))
    yield _compare_workbook_load(directory / "workbook", options.scale_size(100_000))
    yield from _compare_first_marks(directory / "marks", options.scale_size(180_000))


@contextmanager
def _open_harness_pair(directory: Path, **sandbox_options: float) -> Iterator[HarnessPair]:
    """Yield the harnesses of the current code and the release. Both read `directory`/main.csv."""
    directory.mkdir()
    release_root = prepare_commit(RELEASE_COMMIT, directory / "code")
    with (
        open_harness(directory / "current", **sandbox_options) as current,
        open_harness(directory / "release", release_root, rising_ids=True, **sandbox_options) as release,
    ):
        for harness in (current, release):
            harness.write_config(FIELDS, GROSS_PRICES_TOML)
            (harness.home / "main.csv").symlink_to(directory / "main.csv")
        yield current, release


def _measure_alternately(
    harnesses: HarnessPair, command: str, change_feed: Callable[[], None]
) -> tuple[Measurement, Measurement]:
    """Return each version's median for `command`, which runs after each call of `change_feed`."""
    pairs = []
    for _ in range(REPEAT_COUNT):
        change_feed()
        pairs.append([measure_commands(harness, command) for harness in harnesses])
    current, release = map(compute_median, zip(*pairs, strict=True))
    return current, release


def _compare_stock_pipeline(directory: Path, row_count: int) -> Row:
    catalogue = Catalogue(row_count, seed=6)

    def change_feed() -> None:
        catalogue.change_stock(row_count // 100)
        catalogue.write_csv(directory / "main.csv")

    with _open_harness_pair(directory, latency_ms=300) as harnesses:
        catalogue.write_csv(directory / "main.csv")
        for harness in harnesses:
            seed_products(harness, catalogue.iter_products())
            measure_commands(harness, "stock.sh")
        current, release = _measure_alternately(harnesses, "stock.sh", change_feed)
        for harness in harnesses:
            assert harness.shop.get_available_by_sku() == catalogue.get_quantities_by_sku()
    label = f"`stock.sh`: {row_count:,} SKUs, 1% changed, 300 ms a call"
    return build_speedup_row(label, current, RELEASE_COMMIT, release, "1.5 s")


def _compare_fetch(directory: Path, row_count: int) -> Row:
    feed_path = directory / "main.csv"

    def rotate_first_bytes() -> None:
        with feed_path.open("r+b") as file:
            head = file.read(1000)
            file.seek(0)
            file.write(head[1:] + head[:1])

    with _open_harness_pair(directory) as harnesses:
        Catalogue(row_count, seed=7).write_csv(feed_path)
        current, release = _measure_alternately(harnesses, "fetch_feeds", rotate_first_bytes)
        for harness in harnesses:
            assert len(list(harness.home.glob("state/feeds/main/*.zst"))) == REPEAT_COUNT
    label = f"`fetch-feeds`: a changed file of {feed_path.stat().st_size / 1e6:.0f} MB"
    return build_speedup_row(label, current, RELEASE_COMMIT, release, "2×")


def _compare_workbook_load(directory: Path, row_count: int) -> Row:
    with _open_harness_pair(directory) as harnesses:
        write_catalogue("xlsx", Catalogue(row_count, seed=3), directory / "main.csv")
        for harness in harnesses:
            measure_commands(harness, "fetch_feeds")
        current, release = (measure_commands(harness, "load_feeds") for harness in harnesses)
        for harness in harnesses:
            assert harness.execute_sql("SELECT count(*) FROM feed_rows") == [(row_count,)]
    label = f"First `load-feeds`: an xlsx file of {row_count:,} rows, once"
    return build_speedup_row(label, current, RELEASE_COMMIT, release, "4×")


def _compare_first_marks(directory: Path, row_count: int) -> Iterator[Row]:
    catalogue = Catalogue(row_count, seed=8)
    with _open_harness_pair(directory) as harnesses:
        catalogue.write_csv(directory / "main.csv", GERMAN_EXPORT)
        for harness in harnesses:
            seed_products(harness, catalogue.iter_products())
            measure_commands(harness, "fetch_feeds", "load_feeds", "link_products")
        for resource, target in (("stock", ""), ("products", "3×")):
            current, release = (measure_commands(harness, f"mark_{resource}") for harness in harnesses)
            label = f"First `mark-{resource}`: {row_count:,} rows, once"
            yield build_speedup_row(label, current, RELEASE_COMMIT, release, target)

"""What the suites share: their options, sandbox shops, the timing of whole processes, and table rows."""

import gc
import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from catalogue import Catalogue, build_isbn
from shelfsync.sandbox.server import Sandbox
from support.harness import REPOSITORY_ROOT, SyncHarness
from support.upgrade.release_harness import extract_commit

BENCHMARKS_DIRECTORY = Path(__file__).parent
COMPARISON_COLUMNS = ("Work", "shelfsync", "Baseline", "Result", "Target")

Row = tuple[str, ...]


class Shard(NamedTuple):
    """One of `shard_count` parts of a trial. `shard_index` starts at 0."""

    shard_index: int
    shard_count: int


class SuiteOptions(NamedTuple):
    """The command line's options, which main.py describes."""

    scale: float
    commit: str
    round_count: int
    rising_ids: bool
    trials: tuple[str, ...]
    shard: Shard

    def scale_size(self, size: int, minimum: int = 1) -> int:
        """Return `size` multiplied by `--scale`, but at least `minimum`."""
        return max(int(size * self.scale), minimum)


class Measurement(NamedTuple):
    """The resources that a command used. The sandbox's are not included."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        times = f"{_format_seconds(self.seconds)} ({_format_seconds(self.cpu_seconds)} CPU)"
        return f"{times}, {self.peak_megabytes:.0f} MB"


def _format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"


# Shops


class BenchmarkHarness(SyncHarness):
    """A harness for the code in `root`, with the default timeouts and retry delays."""

    def __init__(self, home: Path, sandbox: Sandbox, root: Path) -> None:
        super().__init__(home, sandbox)
        self.root = root
        self.shop_settings = ""

    def _create_database(self) -> None:
        measure_commands(self, "init")


@contextmanager
def open_harness(home: Path, root: Path = REPOSITORY_ROOT, **sandbox_options: Any) -> Iterator[SyncHarness]:
    """Yield a harness with an empty shop, whose measured commands run the code in `root`."""
    with Sandbox(max_recorded_requests=0, **sandbox_options) as sandbox:
        yield BenchmarkHarness(home, sandbox, root)


def prepare_commit(commit: str, directory: Path) -> Path:
    """Extract `commit` into the new `directory`, and return that as a `root` for `open_harness`."""
    directory.mkdir()
    extract_commit(commit, directory)
    # Otherwise the first measurements would include the compilation.
    for root in (directory, REPOSITORY_ROOT):
        subprocess.run([sys.executable, "-m", "compileall", "-q", root / "scripts" / "shelfsync"], check=True)
    return directory


@contextmanager
def exclude_from_garbage_collection() -> Iterator[None]:
    """Exclude the objects created in the block from garbage collection.

    Scans of a million products would otherwise appear as the shop's latency.
    """
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def seed_products(harness: SyncHarness, products: Iterable[tuple[str, int, str]]) -> None:
    """Add a product to the shop for each SKU, quantity and price in `products`."""
    with exclude_from_garbage_collection():
        for sku, quantity, price in products:
            harness.shop.add_product(sku, quantity, price=price)


# Measurements


def measure_process(harness: SyncHarness, *command: object, exit_code: int = 0) -> Measurement:
    """Run `command` in the harness's environment, and raise an error unless it ends with `exit_code`."""
    arguments = [sys.executable, "-S", BENCHMARKS_DIRECTORY / "stopwatch.py", *command]
    env = harness.process_env | harness.sandbox.static_token_env
    # The deadline is out of reach, because an interactive first run has none either.
    env |= {"PYTHONPATH": "", "SHELFSYNC_DEADLINE_MINUTES": "600"}
    # An installed program is not recompiled at each start.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    result = subprocess.run(list(map(str, arguments)), env=env, capture_output=True, text=True)
    if result.returncode != exit_code:
        raise RuntimeError(f"{command} exited with {result.returncode}, not {exit_code}: {result.stderr}")
    return Measurement(*map(float, result.stdout.split()))


def measure_commands(harness: SyncHarness, *commands: str, exit_code: int = 0) -> Measurement:
    """Run `commands` in order, and return their total times and highest memory use.

    Each is the name of a script (`mark_stock`) or a pipeline (`stock.sh`), followed by its arguments.
    """
    measurements = []
    for name, *arguments in map(str.split, commands):
        if name.endswith(".sh"):
            program = ("bash", harness.root / "pipelines" / name)
        else:
            program = (sys.executable, harness.root / "scripts" / f"{name}.py")
        measurements.append(measure_process(harness, *program, *arguments, exit_code=exit_code))
    seconds, cpu_seconds, megabytes = zip(*measurements, strict=True)
    return Measurement(sum(seconds), sum(cpu_seconds), max(megabytes))


def measure_baseline(harness: SyncHarness, name: str, *arguments: object) -> Measurement:
    """Run the script `name` in baselines/."""
    script_path = BENCHMARKS_DIRECTORY / "baselines" / f"{name}.py"
    return measure_process(harness, sys.executable, script_path, *arguments)


def measure_tool(harness: SyncHarness, name: str, *arguments: object) -> Measurement:
    """Run the program `name` in the virtual environment."""
    return measure_process(harness, Path(sys.executable).with_name(name), *arguments)


def compute_median(measurements: Iterable[Measurement]) -> Measurement:
    """Return the median times, and the highest memory use."""
    seconds, cpu_seconds, megabytes = zip(*measurements, strict=True)
    return Measurement(statistics.median(seconds), statistics.median(cpu_seconds), max(megabytes))


# Table rows


def build_header(*columns: str) -> list[Row]:
    """Return the two rows that start a Markdown table."""
    return [columns, ("---",) * len(columns)]


def build_plain_row(label: str, value: object, target: str = "") -> Row:
    """Return a row of `COMPARISON_COLUMNS` that has no baseline."""
    return label, str(value), "", "", target


def build_speedup_row(
    label: str, measurement: Measurement, baseline_name: str, baseline: Measurement, target: str
) -> Row:
    """Return a row of `COMPARISON_COLUMNS` for work that should be faster than `baseline`."""
    speedup = baseline.seconds / measurement.seconds
    result = f"{speedup:.1f}× faster" if speedup >= 1 else f"{1 / speedup:.1f}× slower"
    return label, str(measurement), f"{baseline_name}: {baseline}", result, target


def build_slowdown_row(
    label: str, measurement: Measurement, baseline_name: str, baseline: Measurement
) -> Row:
    """Return a row of `COMPARISON_COLUMNS` for work that may take twice as long as `baseline`."""
    result = f"{measurement.seconds / baseline.seconds:.1f}× the time"
    return label, str(measurement), f"{baseline_name}: {baseline}", result, "at most 2×"


def write_offers(harness: SyncHarness, offers: Catalogue) -> None:
    """Write the main feed with the fields sku, barcode, condition, quantity and price."""
    harness.write_feed(
        *((sku, build_isbn(sku), "Gut", quantity, price) for sku, quantity, price in offers.iter_products())
    )

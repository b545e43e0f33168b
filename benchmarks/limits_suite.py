"""Files that are expensive for their size, each at that size and at ten times it, under a memory cap."""

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import Row, SuiteOptions, build_header, measure_process, open_harness
from support.harness import GROSS_PRICES_TOML, SyncHarness

MEMORY_CAP_KIB = 1_000_000_000 // 1024
SIZE_FACTORS = (1, 10)
CSV_HEADER = "sku;quantity;price;title;description;style;size\n"
GROUPING_TOML = '[products]\ngroup_by = "{style}"\noptions = { Size = "{size}" }\n'
# Runs the stock pipeline and then marks products. Any exit code but 0 or 3, a refusal, fails the case.
CAPPED_SCRIPT = f"""ulimit -v {MEMORY_CAP_KIB}
bash "$0/pipelines/stock.sh" || (($? == 3)) || exit 1
"$1" "$0/scripts/mark_products.py" || (($? == 3))"""


class Case(NamedTuple):
    """`build_content` takes the size. `label` has a placeholder for it."""

    label: str
    size: int
    build_content: Callable[[int], str]
    description_column: str = "description"
    extra_toml: str = ""


def build_xml(variant_count: int = 1, parent_text: str = "", description: str = "") -> str:
    """Return one product with `variant_count` variants."""
    variants = "".join(
        f"<v><sku>S{number}</sku><quantity>1</quantity><price>5</price><title>T</title>"
        f"<description>{description}</description></v>"
        for number in range(variant_count)
    )
    return f"<feed><product><text>{parent_text}</text>{variants}</product></feed>"


def build_csv(title: str = "T", description: str = "") -> str:
    return f'{CSV_HEADER}S;1;5;"{title}";"{description}";;\n'


def build_group(row_count: int) -> str:
    return CSV_HEADER + "".join(f"S{number};1;5;T;;M1;{number}\n" for number in range(row_count))


def build_nested_xml(megabytes: int) -> str:
    return build_xml(description="<div>" * 200 + "x" * (megabytes * 10**6) + "</div>" * 200)


def build_parent_xml(variant_count: int) -> str:
    return build_xml(variant_count, parent_text="x" * 900_000)


CASES = (
    Case("XML, a 900 kB parent text and {:,} variants", 1000, build_parent_xml, "../text"),
    Case("An XML record of {} MB", 18, lambda size: build_xml(description="<c>x</c>" * (size * 125_000))),
    Case("XML, {} MB in 200 nested `<div>`s", 5, build_nested_xml, "title"),
    Case(
        "XML, a 9 kB parent text and {:,} variants", 500, lambda size: build_xml(size, "x" * 9000), "../text"
    ),
    Case("An XML record of {:,} elements", 90_000, lambda size: build_xml(description="<c>x</c>" * size)),
    *(
        Case("One group of {:,} rows", row_count, build_group, extra_toml=GROUPING_TOML)
        for row_count in (500, 20_000)
    ),
    Case("A title of `<p a=` and {} kB of spaces", 20, lambda size: build_csv(f"<p a={' ' * size * 1000}x")),
    Case("A title of {:,} kB of `&amp;amp;…`", 200, lambda size: build_csv("&" + "amp;" * (size * 250))),
    Case(
        "A description of {:,} kB of nested `<div>`",
        500,
        lambda size: build_csv(description="<div>" * (size * 200)),
    ),
)


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield one row for each case and size."""
    yield from build_header("Input", "File", "Outcome", "CPU", "Memory", "State")
    for case in CASES:
        for factor in SIZE_FACTORS:
            with open_harness(directory / "home") as harness:
                yield _measure_case(harness, case, options.scale_size(case.size * factor))
            shutil.rmtree(harness.home)


def _measure_case(harness: SyncHarness, case: Case, size: int) -> Row:
    """Measure the case as the first of two feeds, and assert that the second feed's zero is sent."""
    content = case.build_content(size)
    feed_settings = 'records = "/feed/product/v"' if content.startswith("<") else ""
    harness.write_config(
        "sku quantity price title",
        GROSS_PRICES_TOML + case.extra_toml,
        feed_settings,
        other=("sku quantity", ""),
    )
    config_path = harness.home / "shelfsync.toml"
    mapping = f'title = "title"\ndescription = "{case.description_column}"'
    config_path.write_text(config_path.read_text().replace('title = "title"', mapping))
    (harness.home / "main.csv").write_text(content)
    harness.seed_inventory(B=1)
    harness.write_feed("B;0", feed_name="other")

    measurement = measure_process(harness, "bash", "-c", CAPPED_SCRIPT, harness.root, sys.executable)
    assert harness.shop.get_available_by_sku() == {"B": 0}
    ((error,),) = harness.execute_sql("SELECT validation_error FROM feeds WHERE name = 'main'")
    # A refusal must come from a stated limit, not from the cap.
    assert "the loader" not in (error or ""), error
    state_files = [path for path in (harness.home / "state").rglob("*") if path.is_file()]
    return (
        case.label.format(size),
        f"{len(content) / 1e6:.2f} MB",
        "refused" if error else "loaded",
        f"{measurement.cpu_seconds:.1f} s",
        f"{measurement.peak_megabytes:.0f} MB",
        f"{sum(path.stat().st_size for path in state_files) / 1e6:.1f} MB",
    )

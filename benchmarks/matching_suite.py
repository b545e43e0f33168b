"""Two suppliers of the same books: matched by `same_by`, and joined by a shared SKU."""

from collections.abc import Iterator
from pathlib import Path

from catalogue import Catalogue, build_isbn
from measuring import (
    Row,
    SuiteOptions,
    build_header,
    measure_commands,
    open_harness,
    seed_products,
    write_offers,
)
from support.harness import GROSS_PRICES_TOML, SyncHarness

FIELDS = "sku barcode condition quantity price"
# The second supplier has one title in this many, at a higher price.
SECOND_SUPPLIER_INTERVAL = 3


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield one row per step. The first supplier's numbers are the shop's SKUs in both homes."""
    title_count = options.scale_size(180_000, 100)
    offers = Catalogue(title_count, seed=25)
    yield from build_header("Work", "With `same_by`", "By SKU")
    with open_harness(directory / "matched") as matched, open_harness(directory / "plain") as plain:
        prefixes_by_harness = {matched: "B", plain: ""}
        for harness, settings in ((matched, 'same_by = ["barcode", "condition"]'), (plain, "")):
            harness.write_config(FIELDS, f"{GROSS_PRICES_TOML}[offers]\n{settings}", b=(FIELDS, ""))
            seed_products(harness, offers.iter_products())
            _write_second_feed(harness, offers, prefixes_by_harness[harness])
            write_offers(harness, offers)

        def measure_step(label: str, command: str = "stock.sh") -> Row:
            measurements = [str(measure_commands(harness, command)) for harness in prefixes_by_harness]
            assert matched.shop.get_available_by_sku() == plain.shop.get_available_by_sku()
            return label, *measurements

        yield measure_step(f"First `stock.sh`, {title_count:,} titles")
        yield measure_step("`stock.sh`, nothing changed")
        offers.change_stock(title_count // 100)
        for harness in prefixes_by_harness:
            write_offers(harness, offers)
        yield measure_step("`stock.sh`, 1% changed")
        yield measure_step("`link-products`", "link_products")
        _write_second_feed(matched, Catalogue(title_count, seed=25), "N")
        yield measure_step("`stock.sh`, the second supplier renumbers every item")
        sizes = (f"{harness.database_path.stat().st_size / 1e6:,.0f} MB" for harness in prefixes_by_harness)
        yield "The database", *sizes


def _write_second_feed(harness: SyncHarness, offers: Catalogue, prefix: str) -> None:
    products = list(offers.iter_products())[::SECOND_SUPPLIER_INTERVAL]
    rows = (
        (prefix + sku, build_isbn(sku), "good", 1, f"{float(price) + 1:.2f}") for sku, _, price in products
    )
    harness.write_feed(*rows, feed_name="b")

"""Writes to a shop with the Standard plan's rate limit and a latency of 300 ms."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from catalogue import FIELDS, Catalogue
from measuring import (
    BENCHMARKS_DIRECTORY,
    COMPARISON_COLUMNS,
    Measurement,
    Row,
    SuiteOptions,
    build_header,
    build_slowdown_row,
    build_speedup_row,
    compute_median,
    measure_baseline,
    measure_commands,
    open_harness,
    seed_products,
)
from shelfsync.core.batching import iter_batches
from shelfsync.sandbox.options import RATE_LIMIT_PLANS
from shelfsync.shopify.documents import GRAPHQL_DIRECTORY
from support.harness import GROSS_PRICES_TOML, SyncHarness, wait_for_process

STANDARD_PLAN = RATE_LIMIT_PLANS["standard"] | {"latency_ms": 300}
# Shopify documents no speed. At this one, a bulk operation lasts long enough to overlap with stock runs.
STANDARD_PLAN_WITH_SLOW_BULK = STANDARD_PLAN | {"bulk_lines_per_second": 250}
BUCKET_REFILL_SECONDS = STANDARD_PLAN["bucket_size"] / STANDARD_PLAN["restore_rate"]
QUANTITIES_PER_REQUEST = 250
GROUPING_TOML = '[products]\ngroup_by = "{barcode}"\noptions = { Zustand = "{condition}" }'


def run_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Yield one row per kind of write, each compared with a naive client."""
    yield from build_header(*COMPARISON_COLUMNS)
    yield _compare_stock_time(directory / "stock", options.scale_size(50_000))
    yield _compare_price_time(directory / "few", options.scale_size(500))
    yield _compare_price_points(directory / "many", options.scale_size(20_000))
    yield from _compare_import(directory / "import", options.scale_size(20_000))
    yield _compare_grouped_import(directory / "grouped", options.scale_size(20_000), options.scale_size(8000))


def _compare_stock_time(home: Path, change_count: int) -> Row:
    with open_harness(home, **STANDARD_PLAN) as harness:
        catalogue = _set_up_synced_shop(harness, change_count, "sku quantity")
        catalogue.change_stock(change_count)
        measurement = _measure_apply(harness, catalogue, "stock")
        throttled_ratio = harness.sandbox.stats["throttled"] / harness.sandbox.stats["requests"]
        assert harness.shop.get_available_by_sku() == catalogue.get_quantities_by_sku()
        time.sleep(BUCKET_REFILL_SECONDS)
        baseline = _send_sequentially(harness, "StockSet", _iter_stock_variables(harness, catalogue))
    label = f"{change_count:,} stock changes: {throttled_ratio:.1%} of calls throttled"
    return build_speedup_row(label, measurement, "250 a call, in turn", baseline, "3×, under 2%")


def _compare_price_time(home: Path, change_count: int) -> Row:
    with open_harness(home, **STANDARD_PLAN) as harness:
        catalogue = _set_up_synced_shop(harness, change_count, "sku price")
        measurement = _measure_repricing(harness, catalogue)
        time.sleep(BUCKET_REFILL_SECONDS)
        baseline = _send_sequentially(harness, "VariantsUpdate", _iter_price_variables(harness, catalogue))
    return build_speedup_row(f"{change_count:,} price changes", measurement, "one a call", baseline, "4×")


def _compare_price_points(directory: Path, change_count: int) -> Row:
    with open_harness(directory / "shelfsync", **STANDARD_PLAN_WITH_SLOW_BULK) as harness:
        catalogue = _set_up_synced_shop(harness, change_count, "sku price")
        _measure_repricing(harness, catalogue)
    # Points do not depend on the rate limit or the latency, with which the baseline would take hours.
    with open_harness(directory / "baseline") as baseline_harness:
        seed_products(baseline_harness, catalogue.iter_products())
        variables = _iter_price_variables(baseline_harness, catalogue)
        _send_sequentially(baseline_harness, "VariantsUpdate", variables)
    points, baseline_points = harness.sandbox.total_query_cost, baseline_harness.sandbox.total_query_cost
    return _build_points_row(f"{change_count:,} price changes", points, baseline_points)


def _compare_import(directory: Path, product_count: int) -> Iterator[Row]:
    """Yield the points of an import, and the duration of a stock run during it."""
    import_costs: list[int] = []

    def record_import_cost(request: Any) -> None:
        if not request.has_operation("StockSet"):
            import_costs.append(request.cost)

    with open_harness(directory / "shelfsync", **STANDARD_PLAN_WITH_SLOW_BULK) as harness:
        catalogue = _set_up_synced_shop(harness, 1000, "sku quantity", new=(FIELDS, ""))
        idle_measurement = compute_median(_measure_one_stock_change(harness, catalogue) for _ in range(5))
        new_catalogue = Catalogue(product_count, seed=4)
        new_catalogue.write_csv(harness.home / "new.csv")
        measure_commands(harness, "fetch_feeds", "load_feeds", "mark_products")
        harness.sandbox.after_request.append(record_import_cost)
        import_process = harness.start_process("apply_products")
        measurements = []
        while import_process.poll() is None:
            measurements.append(_measure_one_stock_change(harness, catalogue))
            time.sleep(5)
        wait_for_process(import_process)
        assert all(map(harness.shop.is_published, new_catalogue.skus))
    label = f"{product_count:,} new products, created and published"
    yield _build_points_row(label, sum(import_costs), _measure_creation_points(directory, new_catalogue))
    max_seconds = max(measurement.seconds for measurement in measurements)
    label = f"A stock change during that import: median of {len(measurements)}, worst {max_seconds:.1f} s"
    yield build_slowdown_row(label, compute_median(measurements), "idle shop", idle_measurement)


def _compare_grouped_import(directory: Path, row_count: int, group_count: int) -> Row:
    """Import groups whose rows are scattered over the file. The points include stock and the export."""
    with open_harness(directory / "shelfsync", **STANDARD_PLAN_WITH_SLOW_BULK) as harness:
        harness.write_config(FIELDS, GROSS_PRICES_TOML + GROUPING_TOML)
        catalogue = Catalogue(row_count, seed=4, isbn_count=group_count)
        catalogue.write_csv(harness.home / "main.csv", should_shuffle=True)
        measure_commands(harness, "products.sh")
        assert len(harness.shop.products) == group_count
        assert all(map(harness.shop.is_for_sale, catalogue.skus, catalogue.quantities))
    label = f"{row_count:,} rows in {group_count:,} groups, created, published and stocked"
    baseline_points = _measure_creation_points(directory, catalogue)
    return _build_points_row(label, harness.sandbox.total_query_cost, baseline_points)


def _set_up_synced_shop(
    harness: SyncHarness, sku_count: int, fields: str, **other_feeds: tuple[str, str]
) -> Catalogue:
    """Seed the shop, sync it with the feed `main`, and return that feed's catalogue."""
    catalogue = Catalogue(sku_count, seed=3)
    seed_products(harness, catalogue.iter_products())
    harness.write_config(fields, GROSS_PRICES_TOML, **other_feeds)
    for name in other_feeds:
        harness.write_feed(["placeholder", *[0] * 11], feed_name=name)
    catalogue.write_csv(harness.home / "main.csv")
    measure_commands(harness, "stock.sh" if "quantity" in fields else "prices.sh")
    return catalogue


def _measure_apply(harness: SyncHarness, catalogue: Catalogue, resource: str) -> Measurement:
    """Queue the catalogue's changes, reset the sandbox's counters, and measure `apply_<resource>`."""
    catalogue.write_csv(harness.home / "main.csv")
    measure_commands(harness, "fetch_feeds", "load_feeds", f"mark_{resource}")
    harness.sandbox.clear_requests()
    return measure_commands(harness, f"apply_{resource}")


def _measure_repricing(harness: SyncHarness, catalogue: Catalogue) -> Measurement:
    catalogue.change_prices(len(catalogue.skus))
    measurement = _measure_apply(harness, catalogue, "prices")
    assert harness.get_prices() == catalogue.get_prices_by_sku()
    return measurement


def _measure_one_stock_change(harness: SyncHarness, catalogue: Catalogue) -> Measurement:
    catalogue.change_stock(1)
    catalogue.write_csv(harness.home / "main.csv")
    measurement = measure_commands(harness, "stock.sh")
    assert list(map(harness.shop.get_available, catalogue.skus)) == catalogue.quantities
    return measurement


def _measure_creation_points(directory: Path, catalogue: Catalogue) -> int:
    """Return the points that one `productSet` per row costs."""
    with open_harness(directory / "baseline") as harness:
        _send_sequentially(harness, "ProductSet", _iter_product_variables(catalogue))
    return harness.sandbox.total_query_cost


def _iter_stock_variables(harness: SyncHarness, catalogue: Catalogue) -> Iterator[dict[str, Any]]:
    location_id = harness.shop.get_location().id
    for skus in iter_batches(catalogue.skus, QUANTITIES_PER_REQUEST):
        quantities = [
            {
                "inventoryItemId": harness.shop.get_variant(sku).inventory_item.id,
                "locationId": location_id,
                "quantity": 9,
                "changeFromQuantity": None,
            }
            for sku in skus
        ]
        stock_input = {"name": "on_hand", "reason": "correction", "quantities": quantities}
        yield {"key": str(uuid.uuid4()), "input": stock_input}


def _iter_price_variables(harness: SyncHarness, catalogue: Catalogue) -> Iterator[dict[str, Any]]:
    for sku in catalogue.skus:
        variants = [{"id": harness.shop.get_variant(sku).id, "price": "9.99"}]
        yield {"productId": harness.shop.get_product(sku).id, "variants": variants}


def _iter_product_variables(catalogue: Catalogue) -> Iterator[dict[str, Any]]:
    product_options = [{"name": "Title", "values": [{"name": "Default Title"}]}]
    option_values = [{"optionName": "Title", "name": "Default Title"}]
    for sku, _, price in catalogue.iter_products():
        variant = {"optionValues": option_values, "price": price, "inventoryItem": {"sku": sku}}
        yield {"input": {"title": sku, "productOptions": product_options, "variants": [variant]}}


def _send_sequentially(
    harness: SyncHarness, mutation_name: str, variable_sets: Iterable[dict[str, Any]]
) -> Measurement:
    """Measure the baseline client, which sends one request per element of `variable_sets`."""
    variables_path = harness.home / "variables.jsonl"
    variables_path.write_text("\n".join(map(json.dumps, variable_sets)))
    directory = BENCHMARKS_DIRECTORY / "baselines" if mutation_name == "ProductSet" else GRAPHQL_DIRECTORY
    return measure_baseline(harness, "one_by_one", directory / f"{mutation_name}.graphql", variables_path)


def _build_points_row(label: str, points: int, baseline_points: int) -> Row:
    baseline = f"one mutation each: {baseline_points:,} points"
    return label, f"{points:,} points", baseline, f"1/{baseline_points / points:,.0f} of the points", "1/100"

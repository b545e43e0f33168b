"""Order routing: the time for a backlog under the standard plan's cost limit, and the long proofs."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import Row, SuiteOptions, build_header, measure_commands
from shelfsync.sandbox.options import INVERTED_BEHAVIOURS, RATE_LIMIT_PLANS
from shelfsync.sandbox.server import Sandbox
from support.environment import configure_test_environment
from support.harness import SyncHarness, wait_for_process, wait_until
from support.routing_scenario import RoutingScenario
from support.simulation.crash_injection import PHASES
from support.simulation.routing_proof import PROTOCOLS, RECOVERIES, RoutingProof, open_routing_proof

LATENCY_MS = 300
# A quarter of the orders have a line of each supplier.
SPLIT_ORDER_INTERVAL = 4


def run_throughput_suite(directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Route a backlog, report its parcels, and time a zero during a second backlog."""
    order_count = options.scale_size(1000, 20)
    yield from build_header("Work", "Time", "Cost points")
    with Sandbox(nodes_cost_per_id=True) as sandbox:
        harness = SyncHarness(directory / "home", sandbox)
        harness.shop_settings = ""
        rows_by_supplier = {
            supplier: [f"{supplier}{index};2;1" for index in range(order_count)] for supplier in ("a", "b")
        }
        scenario = RoutingScenario(harness, rows_by_supplier)

        def measure_pipeline(label: str) -> Row:
            with _limit_sandbox(sandbox):
                measurement = measure_commands(harness, "orders.sh")
            return label, str(measurement), f"{sandbox.total_query_cost:,}"

        yield measure_pipeline("A run with no order")
        file_count = _place_orders(scenario, order_count)
        yield measure_pipeline(f"{order_count:,} orders, in {file_count:,} files")
        received = scenario.count_received_units("a") | scenario.count_received_units("b")
        assert list(received.values()) == [1] * file_count
        yield measure_pipeline("The next run, which records outcomes")
        for supplier in ("a", "b"):
            rows = scenario.collect_rows(supplier)
            scenario.write_shipments(
                *(f"{row['Ref']};;;P{row['Ref']};DHL;" for row in rows), supplier=supplier
            )
        row = measure_pipeline("")
        parcel_count = sum(len(order.fulfillments) for order in harness.shop.orders)
        yield f"One run with {file_count:,} parcels waiting, which fulfils {parcel_count:,}", *row[1:]
        harness.run_pipelines("orders", "orders", "orders", "orders", "orders")

        _place_orders(scenario, order_count)
        rows = rows_by_supplier["b"]
        for label, is_routing in (("without routing", False), ("during routing", True)):
            sku = rows.pop().partition(";")[0]
            harness.write_feed(*rows, feed_name="b")
            with _limit_sandbox(sandbox):
                seconds = _measure_zero_latency(scenario, sku, is_routing=is_routing)
            yield f"A zero after {order_count:,} new orders, {label}", f"{seconds:.1f} s", ""


def _place_orders(scenario: RoutingScenario, order_count: int) -> int:
    """Place the orders, reserve their units, and return the number of supplier orders that they need."""
    for index in range(order_count):
        suppliers = ("a",) if index % SPLIT_ORDER_INTERVAL else ("a", "b")
        scenario.shop.place_order({f"{supplier}{index}": 1 for supplier in suppliers})
    scenario.harness.run_pipelines("stock")
    return order_count + len(range(0, order_count, SPLIT_ORDER_INTERVAL))


@contextmanager
def _limit_sandbox(sandbox: Sandbox) -> Iterator[None]:
    """Apply the latency and the standard plan, with a full bucket."""
    limits = RATE_LIMIT_PLANS["standard"] | {"latency_ms": LATENCY_MS}
    old_values = {name: getattr(sandbox.options, name) for name in limits}
    sandbox.bucket.get_available_points()
    sandbox.clear_requests()
    for name, value in limits.items():
        setattr(sandbox.options, name, value)
    try:
        yield
    finally:
        for name, value in old_values.items():
            setattr(sandbox.options, name, value)


def _measure_zero_latency(scenario: RoutingScenario, sku: str, *, is_routing: bool) -> float:
    """Return the seconds from the start of a stock run until `sku` is off sale."""
    harness = scenario.harness
    routing_process = harness.start_process("orders.sh") if is_routing else None
    try:
        if routing_process:
            # By its first file, routing has emptied the bucket.
            wait_until(lambda: any((harness.home / "a" / "in").glob("*.csv")))
        started_at = time.monotonic()
        stock_process = harness.start_process("stock.sh")
        wait_until(lambda: not harness.shop.is_for_sale(sku), timeout_seconds=120)
        seconds = time.monotonic() - started_at
        wait_for_process(stock_process)
    finally:
        if routing_process:
            routing_process.communicate()
    return seconds


def run_proof_suite(_directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Kill each step at each request, and inject faults. A violation ends it with an AssertionError."""
    configure_test_environment()
    yield from build_header("Supplier's server", "Trial", "Size", "Held as unknown")
    shard_index, shard_count = options.shard
    for protocol in PROTOCOLS[shard_index::shard_count]:
        for recovery in RECOVERIES:
            kill_count = held_count = 0
            for kill, phase in itertools.product(
                (RoutingProof.kill_while_sending, RoutingProof.kill_while_fulfilling), PHASES
            ):
                with _open_proof(protocol, is_inverted=phase == "after") as proof:
                    request_number = 1
                    while kill(proof, request_number, phase, recovery):
                        request_number += 1
                    kill_count += request_number - 1
                    held_count += proof.held_count
            yield (
                protocol,
                f"SIGKILL at each request; restore: {recovery}",
                f"{kill_count} kills",
                str(held_count),
            )
        seed_count, held_count = options.scale_size(20), 0
        for seed in range(seed_count):
            with _open_proof(protocol, is_inverted=bool(seed % 2)) as proof:
                proof.run_with_faults(seed, run_count=5)
                held_count += proof.held_count
        yield protocol, "30% of requests and 10% of uploads failing", f"{seed_count} shops", str(held_count)


@contextmanager
def _open_proof(protocol: str, *, is_inverted: bool) -> Iterator[RoutingProof]:
    with (
        tempfile.TemporaryDirectory() as home,
        Sandbox(**(INVERTED_BEHAVIOURS if is_inverted else {})) as sandbox,
        open_routing_proof(SyncHarness(Path(home), sandbox), protocol) as proof,
    ):
        yield proof

"""The long form of tests/system/proofs. A violated invariant ends it with an AssertionError.

The shards of a trial divide its seeds, so N processes together run the whole trial.
"""

import functools
import gc
import itertools
import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measuring import Row, SuiteOptions, build_header
from shelfsync.sandbox.options import INVERTED_BEHAVIOURS
from shelfsync.sandbox.server import Sandbox
from support.environment import configure_test_environment
from support.harness import SyncHarness
from support.simulation.convergence import APPLY_STEPS, ConvergenceScenario
from support.simulation.crash_injection import PHASES, kill_at_each_request
from support.simulation.many_skus import find_oversold_skus
from support.simulation.sixty_days import (
    MAX_WITHHELD_RATIOS,
    OVERNIGHT_DELIVERIES,
    SLOW_DELIVERIES,
    DeliveryDelays,
    SixtyDaySimulation,
)
from support.simulation.state_machine import run_state_machine
from support.simulation.supplier_simulator import SIMULATOR_CLASSES
from support.simulation.two_weeks import TwoWeekSimulation
from support.wrong_files import check_wrong_file

BEHAVIOURS = ({}, INVERTED_BEHAVIOURS)
KILL_CASES = list(itertools.product(BEHAVIOURS, (False, True), APPLY_STEPS, PHASES))
FAULT_CASES = list(itertools.product(BEHAVIOURS, (False, True)))
SKUS_PER_SHOP = 400
SIXTY_DAYS_TITLE_COUNT = 600
STATE_MACHINE_STEP_COUNT = 50
MANY_SKUS_STEP_COUNT = 14


def run_suite(_directory: Path, options: SuiteOptions) -> Iterator[Row]:
    """Run the chosen shard of each chosen trial, and yield its row as soon as it ends."""
    trials = {
        "kills": ("SIGKILL before or after a request, then another run", run_kill_trial),
        "faults": ("30% of requests failing", run_fault_trial),
        "state-machine": ("Random event sequences, checked against the supplier", run_state_machine_trial),
        "many-skus": (f"The same for {SKUS_PER_SHOP} SKUs at once", run_many_skus_trial),
        "two-weeks": ("Two weeks of trade, checked against the supplier", run_two_weeks_trial),
        "wrong-files": ("One wrong file, every pipeline, and the right file", run_wrong_file_trial),
        "sixty-days": (
            "60 days, deliveries in 2 to 7 days",
            functools.partial(run_sixty_days_trial, SLOW_DELIVERIES),
        ),
        "sixty-days-overnight": (
            "60 days, overnight deliveries",
            functools.partial(run_sixty_days_trial, OVERNIGHT_DELIVERIES),
        ),
    }
    configure_test_environment()
    gc.freeze()
    yield from build_header("Trial", "Size", "Time")
    for name in options.trials:
        label, run_trial = trials[name]
        started_at = time.monotonic()
        size = run_trial(options)
        yield label, size, f"{time.monotonic() - started_at:,.0f} s"


@contextmanager
def _open_harness(**sandbox_options: Any) -> Iterator[SyncHarness]:
    with tempfile.TemporaryDirectory() as home, Sandbox(**sandbox_options) as sandbox:
        yield SyncHarness(Path(home), sandbox)


def _list_seeds(options: SuiteOptions, shop_count: int, minimum: int) -> range:
    """Return this shard's seeds of the scaled `shop_count`. Each shard gets at least one."""
    shard_index, shard_count = options.shard
    return range(shard_index, options.scale_size(shop_count, max(minimum, shard_count)), shard_count)


def _get_simulation_case(seed: int) -> tuple[dict[str, Any], type]:
    """Return the sandbox options and the simulator class for `seed`. Eight seeds cover all pairs."""
    round_index, class_index = divmod(seed, len(SIMULATOR_CLASSES))
    return BEHAVIOURS[(round_index + class_index) % len(BEHAVIOURS)], SIMULATOR_CLASSES[class_index]


def run_kill_trial(options: SuiteOptions) -> str:
    """Kill each apply step at each of its requests, cycling through `KILL_CASES` up to 1,000 kills."""
    shard_index, shard_count = options.shard
    min_kill_count = options.scale_size(1000) / shard_count
    kill_count = 0
    case_index = shard_index
    while kill_count < min_kill_count:
        behaviours, use_bulk, step, phase = KILL_CASES[case_index % len(KILL_CASES)]
        with _open_harness(**behaviours) as harness:
            scenario = ConvergenceScenario(harness, seed=case_index + 1, use_bulk=use_bulk)
            scenario.change_feed()
            scenario.run_pipelines()
            kill_count += kill_at_each_request(scenario, step, phase)
        case_index += shard_count
    return f"{kill_count:,} kills"


def run_wrong_file_trial(options: SuiteOptions) -> str:
    """Send a wrong file to each of 300 shops, of which every fifth may be larger than `guards.fewest`."""
    seeds = _list_seeds(options, 300, minimum=6)
    for seed in seeds:
        with _open_harness() as harness:
            check_wrong_file(harness, seed, max_row_count=12 if seed % 5 else 60)
    return f"{len(seeds):,} shops"


def run_fault_trial(options: SuiteOptions) -> str:
    """Sync 40 shops while 30% of the requests fail."""
    seeds = _list_seeds(options, 40, minimum=1)
    request_count = fault_count = 0
    for seed in seeds:
        behaviours, use_bulk = FAULT_CASES[seed % len(FAULT_CASES)]
        # A hang outlasts the scenario's timeout of one second.
        with _open_harness(**behaviours, hang_seconds=1.2) as harness:
            scenario = ConvergenceScenario(harness, seed, use_bulk=use_bulk)
            harness.sandbox.faults.inject_random_faults(0.3, seed=seed)
            for _ in range(2):
                scenario.change_feed(new_count=8, changed_count=6)
                scenario.run_pipelines_until_success()
                scenario.assert_converged()
            request_count += harness.sandbox.stats["requests"]
            fault_count += harness.sandbox.stats["faults"]
    return f"{fault_count:,} faults in {request_count:,} requests, on {len(seeds)} shops"


def run_state_machine_trial(options: SuiteOptions) -> str:
    """Run 500 sequences of the Hypothesis state machine."""
    example_count = math.ceil(options.scale_size(500) / options.shard.shard_count)
    run_state_machine(example_count, STATE_MACHINE_STEP_COUNT, seed=options.shard.shard_index)
    return f"{example_count:,} sequences of up to {STATE_MACHINE_STEP_COUNT} steps"


def run_many_skus_trial(options: SuiteOptions) -> str:
    """Run one random event sequence per SKU in 90 shops."""
    seeds = _list_seeds(options, 90, minimum=len(SIMULATOR_CLASSES))
    for seed in seeds:
        behaviours, simulator_class = _get_simulation_case(seed)
        with _open_harness(**behaviours) as harness:
            sequences = find_oversold_skus(
                harness, simulator_class, SKUS_PER_SHOP, MANY_SKUS_STEP_COUNT, seed
            )
        assert sequences == [], (seed, sequences)
    return f"{len(seeds) * SKUS_PER_SHOP:,} sequences of {MANY_SKUS_STEP_COUNT} steps"


def run_two_weeks_trial(options: SuiteOptions) -> str:
    """Simulate two weeks in 12 shops."""
    results = []
    for seed in _list_seeds(options, 12, minimum=len(SIMULATOR_CLASSES)):
        behaviours, simulator_class = _get_simulation_case(seed)
        with _open_harness(**behaviours) as harness:
            result = TwoWeekSimulation(harness, SKUS_PER_SHOP, seed, simulator_class).run_simulation()
        assert result.oversold_skus == [], (seed, result)
        assert result.sellable_ratio >= 0.9, (seed, result)
        results.append(result)
    order_count = sum(result.order_count for result in results)
    min_ratio = min(result.sellable_ratio for result in results)
    size = f"{len(results)} shops of {SKUS_PER_SHOP} SKUs, {order_count:,} orders"
    return f"{size}: none oversold, at least {min_ratio:.1%} on sale"


def run_sixty_days_trial(delivery_delays: DeliveryDelays, options: SuiteOptions) -> str:
    """Simulate 60 days in 3 shops. A target for withheld stock is met only if each shop meets it."""
    results_by_shop = []
    for seed in _list_seeds(options, 3, minimum=1):
        with _open_harness(max_recorded_requests=0) as harness:
            simulation = SixtyDaySimulation(harness, SIXTY_DAYS_TITLE_COUNT, seed, delivery_delays)
            results_by_shop.append(simulation.run_simulation())
    summaries = [f"{len(results_by_shop)} shops of {SIXTY_DAYS_TITLE_COUNT} titles, none oversold"]
    for supplier, max_ratio in MAX_WITHHELD_RATIOS.items():
        results = [shop_results[supplier] for shop_results in results_by_shop]
        assert not any(result.oversold_skus for result in results), (supplier, results)
        ratios = [result.withheld_ratio for result in results]
        outcome = "met" if max(ratios) <= max_ratio else "missed"
        summaries.append(
            f"{supplier}: {sum(result.order_count for result in results):,} orders and "
            f"{sum(result.unfillable_order_count for result in results)} unfillable, "
            f"{', '.join(f'{ratio:.2%}' for ratio in ratios)} withheld ({max_ratio:.0%}, {outcome}), "
            f"{sum(len(result.stuck_skus) for result in results)} titles stuck"
        )
    return "; ".join(summaries)

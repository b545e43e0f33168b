"""Short runs of the simulations in benchmarks/proof_suite.py."""

import pytest

from support.simulation.many_skus import find_oversold_skus
from support.simulation.sixty_days import MAX_WITHHELD_RATIOS, SLOW_DELIVERIES, SixtyDaySimulation
from support.simulation.state_machine import run_state_machine
from support.simulation.supplier_simulator import SIMULATOR_CLASSES
from support.simulation.two_weeks import TwoWeekSimulation


def test_state_machine_finds_no_oversell():
    run_state_machine(example_count=8, step_count=25)


# With three items for each SKU, the last class is left to the long run.
@pytest.mark.parametrize("simulator_class", SIMULATOR_CLASSES[:-1])
def test_two_weeks_oversell_nothing_and_keep_90_percent_on_sale(harness, simulator_class):
    result = TwoWeekSimulation(
        harness, sku_count=100, seed=1, simulator_class=simulator_class
    ).run_simulation()
    assert result.oversold_skus == []
    assert result.sellable_ratio >= 0.9
    assert result.order_count > 50


@pytest.mark.parametrize("simulator_class", SIMULATOR_CLASSES)
def test_random_event_sequences_oversell_nothing(harness, simulator_class):
    assert find_oversold_skus(harness, simulator_class, sku_count=60, step_count=8, seed=1) == []


def test_prompt_and_late_suppliers_are_not_oversold_and_little_is_withheld(harness):
    simulation = SixtyDaySimulation(harness, title_count=400, seed=1, delivery_delays=SLOW_DELIVERIES)
    results = simulation.run_simulation(day_count=12, runs_per_day=1)
    for result in results.values():
        assert result.oversold_skus == set()
        assert result.order_count > 50
    # The prompt supplier has the default booking delay until it is measured, so its limit needs the long run.
    assert results["late"].withheld_ratio <= MAX_WITHHELD_RATIOS["late"]

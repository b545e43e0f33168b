"""A step that is killed at any request loses nothing and duplicates nothing."""

import pytest

from support.simulation.convergence import APPLY_STEPS, ConvergenceScenario
from support.simulation.crash_injection import PHASES, kill_at_each_request

DIRECT_CASES = [(step, False) for step in APPLY_STEPS]
BULK_CASES = [("apply_products", True), ("apply_prices", True)]


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize(("step", "use_bulk"), DIRECT_CASES + BULK_CASES)
def test_shop_converges_after_a_kill_at_any_request(harness, step, use_bulk, phase):
    scenario = ConvergenceScenario(harness, seed=1, use_bulk=use_bulk)
    scenario.change_feed()
    scenario.run_pipelines()
    # apply_products reads twice as often as it writes. The proof benchmark also kills it at its reads.
    kill_count = kill_at_each_request(scenario, step, phase, only_writes=step == "apply_products")
    assert kill_count >= 2

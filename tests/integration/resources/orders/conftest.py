import pytest

from support.routing_scenario import RoutingScenario


@pytest.fixture
def scenario(harness):
    return RoutingScenario(harness)

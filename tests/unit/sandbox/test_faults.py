"""The selection of the requests that an injected fault applies to."""

from shelfsync.sandbox.faults import GRAPHQL_ONLY_FAULTS, TRANSIENT_FAULTS, Fault, FaultInjector
from shelfsync.sandbox.http_server import Request


def build_request(route="graphql", operation=None):
    return Request("POST", "/", {}, {}, b"", route=route, operation=operation)


def test_skip_and_times_count_only_matching_requests():
    injector = FaultInjector()
    injector.inject_fault("5xx", times=2, operation="StockSet", skip=1)

    operations = ["Locations", "StockSet", "StockSet", "Locations", "StockSet", "StockSet"]
    faults = [injector.select_fault(build_request(operation=operation)) for operation in operations]

    assert faults == [None, None, Fault.SERVER_ERROR, None, Fault.SERVER_ERROR, None]


def test_random_faults_are_transient_and_fit_the_route():
    injector = FaultInjector()
    injector.inject_random_faults(1)

    def collect_faults(route):
        return {injector.select_fault(build_request(route)) for _ in range(200)}

    assert collect_faults("graphql") == set(TRANSIENT_FAULTS)
    assert collect_faults("upload") == set(TRANSIENT_FAULTS) - GRAPHQL_ONLY_FAULTS
    assert collect_faults("model") == {None}

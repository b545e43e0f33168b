"""Fault injection: selects the requests that fail, and the kind of failure."""

import random
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from shelfsync.sandbox.http_server import Request


class Fault(StrEnum):
    """A way in which a request fails."""

    # The request fails before it is executed.
    THROTTLE = "throttle"
    SERVER_ERROR = "5xx"
    TOO_MANY_REQUESTS = "429"
    FROZEN = "402"
    HANG = "hang"
    HTML = "html"
    EXPIRED_TOKEN = "expired_token"
    ACCESS_DENIED = "access_denied"
    SHOP_INACTIVE = "shop_inactive"
    # The request is executed, but the client gets no result.
    LOST_REPLY = "lost_reply"
    HANG_AFTER_WRITE = "hang_after_write"
    GATEWAY_TIMEOUT = "504"
    INTERNAL_ERROR = "internal_error"


GRAPHQL_ONLY_FAULTS = {
    Fault.THROTTLE,
    Fault.EXPIRED_TOKEN,
    Fault.ACCESS_DENIED,
    Fault.SHOP_INACTIVE,
    Fault.INTERNAL_ERROR,
}
TRANSIENT_FAULTS = tuple(
    fault for fault in Fault if fault not in (Fault.ACCESS_DENIED, Fault.SHOP_INACTIVE, Fault.FROZEN)
)
SHOPIFY_ROUTES = ("graphql", "token", "upload", "result")


@dataclass(slots=True)
class _FaultRule:
    fault: Fault
    is_match: Callable[[Request], bool]
    remaining_skips: int
    remaining_faults: float


class FaultInjector:
    """Holds the injected faults. Those of `inject_fault` take precedence over random ones."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rules: list[_FaultRule] = []
        self._select_random_fault: Callable[[Request], Fault | None] | None = None

    def inject_fault(
        self,
        kind: Fault | str,
        times: float = 1,
        *,
        operation: str | None = None,
        route: str = "graphql",
        skip: int = 0,
        predicate: Callable[[Request], bool] = lambda _: True,
    ) -> None:
        """Fail `times` matching requests, after the next `skip` matching requests.

        `operation` is the name of an operation or of a root field, and `times` may be `math.inf`.
        """

        def is_match(request: Request) -> bool:
            return (
                request.route == route
                and (not operation or request.has_operation(operation))
                and predicate(request)
            )

        with self._lock:
            self._rules.append(_FaultRule(Fault(kind), is_match, skip, times))

    def inject_random_faults(
        self,
        probability: float,
        *,
        seed: int = 0,
        kinds: Iterable[Fault | str] = TRANSIENT_FAULTS,
        routes: Iterable[str] = SHOPIFY_ROUTES,
    ) -> None:
        """Fail each request to `routes` with `probability`, by default with any transient fault."""
        rng = random.Random(seed)
        faults = [Fault(kind) for kind in kinds]
        http_faults = [fault for fault in faults if fault not in GRAPHQL_ONLY_FAULTS]
        faults_by_route = {route: faults if route == "graphql" else http_faults for route in routes}

        def select_random_fault(request: Request) -> Fault | None:
            candidates = faults_by_route.get(request.route)
            return rng.choice(candidates) if candidates and rng.random() < probability else None

        self._select_random_fault = select_random_fault

    def clear_faults(self) -> None:
        """Remove all injected faults."""
        with self._lock:
            self._rules.clear()
            self._select_random_fault = None

    def select_fault(self, request: Request) -> Fault | None:
        """Return the fault to apply to `request`, if any, and count it as used."""
        with self._lock:
            for rule in self._rules:
                if rule.remaining_faults <= 0 or not rule.is_match(request):
                    continue
                if rule.remaining_skips:
                    rule.remaining_skips -= 1
                    continue
                rule.remaining_faults -= 1
                return rule.fault
            return self._select_random_fault(request) if self._select_random_fault else None

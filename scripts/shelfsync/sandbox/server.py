"""The `Sandbox`: routes HTTP requests to the backend, records them, and applies callbacks and faults."""

import itertools
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from shelfsync.sandbox.admin_api import parse_graphql_request
from shelfsync.sandbox.backend import Backend
from shelfsync.sandbox.faults import Fault, FaultInjector
from shelfsync.sandbox.http_server import DropConnection, LoopbackServer, Request, Route, SandboxResponse
from shelfsync.sandbox.options import RATE_LIMIT_PLANS, Options
from shelfsync.sandbox.routes import ROUTES

RETRY_AFTER_SECONDS = "0.01"
SERVER_ERROR_STATUSES = (500, 502, 503)
NOT_FOUND_ROUTE: Route[Backend] = Route(
    "unknown", "", "", lambda _backend, _request: SandboxResponse.json({"errors": "Not Found"}, 404)
)


class Sandbox(Backend):
    """A fake Shopify shop that serves HTTP on loopback for the duration of a `with` block.

    `plan` is a key of `RATE_LIMIT_PLANS`. Other keywords are fields of `Options`, and override the plan.
    """

    def __init__(self, *, port: int = 0, plan: str = "unlimited", **option_overrides: Any) -> None:
        options = Options(**RATE_LIMIT_PLANS[plan] | option_overrides)
        self._server = LoopbackServer(port, self._handle_request)
        super().__init__(options, f"http://127.0.0.1:{self._server.server_port}")
        self.faults = FaultInjector()
        self.routes = list(ROUTES)
        self.before_request: list[Callable[[Request], object]] = []
        self.after_request: list[Callable[[Request], object]] = []
        self._requests: deque[Request] = deque(maxlen=self.options.max_recorded_requests)
        self._record_lock = threading.Lock()
        self._sequence_numbers = itertools.count(1)

    def __enter__(self) -> Self:
        self._server.start_serving()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_event.set()
        self._server.stop_serving()
        self.bulk.join_threads()
        self.files.delete_files()
        # A client retries an HTTP 500, which would hide a bug here or a failed assertion in a callback.
        if self.crashes:
            raise self.crashes[0]

    @property
    def env(self) -> dict[str, str]:
        """The environment variables that connect shelfsync to the sandbox with client credentials."""
        return {
            "SHOPIFY_STORE": self.url,
            "SHOPIFY_CLIENT_ID": self.options.client_id,
            "SHOPIFY_CLIENT_SECRET": self.options.client_secret,
        }

    @property
    def static_token_env(self) -> dict[str, str]:
        """The environment variables that connect shelfsync to the sandbox with a static token."""
        return {"SHOPIFY_STORE": self.url, "SHOPIFY_ACCESS_TOKEN": self.options.static_token}

    @property
    def requests(self) -> list[Request]:
        """The recorded requests, oldest first. Requests to `control` routes are not recorded."""
        with self._record_lock:
            return list(self._requests)

    @property
    def write_requests(self) -> list[Request]:
        """The recorded mutations, except `bulkOperationRunQuery`, which does not change the shop."""
        return [
            request
            for request in self.requests
            if request.is_mutation and not request.has_operation("bulkOperationRunQuery")
        ]

    @property
    def total_query_cost(self) -> int:
        return self.stats["points"]

    def list_requests(self, operation: str) -> list[Request]:
        """Return the recorded requests whose operation name or root field is `operation`."""
        return [request for request in self.requests if request.has_operation(operation)]

    def clear_requests(self) -> None:
        """Delete the recorded requests, and reset `stats` to 0."""
        with self._record_lock:
            self._requests.clear()
            self.stats.subtract(self.stats.copy())

    def _handle_request(self, request: Request) -> SandboxResponse:
        route = self._find_route(request)
        request.route = route.name
        try:
            if route.name == "control":
                return route.handler(self, request)
            response = self._handle_recorded_request(route, request)
        except DropConnection:
            raise
        except Exception as error:
            self.crashes.append(error)
            response = SandboxResponse(500, f"Internal error in the sandbox: {error!r}".encode())
        request.status = response.status
        return response

    def _find_route(self, request: Request) -> Route[Backend]:
        for route in self.routes:
            if route.method == request.method and re.fullmatch(route.path_pattern, request.path):
                return route
        return NOT_FOUND_ROUTE

    def _handle_recorded_request(self, route: Route[Backend], request: Request) -> SandboxResponse:
        if route.name == "graphql":
            parse_graphql_request(request)
        with self._record_lock:
            request.sequence_number = next(self._sequence_numbers)
            self._requests.append(request)
            self.stats.update(requests=1, mutations=request.is_mutation)
        self._simulate_one_way_latency()
        for callback in list(self.before_request):
            callback(request)
        request.fault = self.faults.select_fault(request)
        if request.fault is not None:
            with self._record_lock:
                self.stats["faults"] += 1
        response = self._apply_fault_before_write(request) or route.handler(self, request)
        with self._record_lock:
            self.stats.update(points=request.cost, throttled=request.is_throttled)
        for callback in list(self.after_request):
            callback(request)
        # An upload may be 100 MB, too much to keep in the record.
        request.body = b""
        self._simulate_one_way_latency()
        return self._apply_fault_after_write(request) or response

    def _simulate_one_way_latency(self) -> None:
        if self.options.latency_ms:
            time.sleep(self.options.latency_ms / 1000 / 2)

    def _apply_fault_before_write(self, request: Request) -> SandboxResponse | None:
        """Return the error response for an HTTP-level fault that prevents the handler from running."""
        match request.fault:
            case Fault.SERVER_ERROR:
                status = SERVER_ERROR_STATUSES[request.sequence_number % len(SERVER_ERROR_STATUSES)]
                return SandboxResponse.html("Something went wrong", status)
            case Fault.TOO_MANY_REQUESTS:
                response = SandboxResponse.json({"errors": "Too many requests."}, 429)
                response.headers["Retry-After"] = RETRY_AFTER_SECONDS
                return response
            case Fault.FROZEN:
                return SandboxResponse.json({"errors": "Unavailable Shop"}, 402)
            case Fault.HTML:
                return SandboxResponse.html("Just a moment...", 200)
            case Fault.HANG:
                self.stop_event.wait(self.options.hang_seconds)
                raise DropConnection
        return None

    def _apply_fault_after_write(self, request: Request) -> SandboxResponse | None:
        """Return the error response for an HTTP-level fault that replaces the handler's response."""
        match request.fault:
            case Fault.HANG_AFTER_WRITE:
                self.stop_event.wait(self.options.hang_seconds)
                raise DropConnection
            case Fault.LOST_REPLY:
                raise DropConnection
            case Fault.GATEWAY_TIMEOUT:
                return SandboxResponse.html("Gateway Timeout", 504)
        return None

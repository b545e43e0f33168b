"""Delays requests according to the leaky bucket of cost points that Shopify reports."""

import threading
import time

from shelfsync.shopify.errors import JsonObject


class CostRateLimiter:
    """A thread-safe estimate of the shop's bucket, which leaves `reserved_fraction` of it unused."""

    def __init__(self, reserved_fraction: float) -> None:
        self._reserved_fraction = reserved_fraction
        # Assume the smallest plan until the first response reports the real limits.
        self._capacity = self._available_points = 2000.0
        self._restore_rate = 100.0
        self._refilled_at = time.monotonic()
        self._in_flight_cost = self._completed_cost = 0.0
        self._condition = threading.Condition()

    def acquire_points(self, cost: float) -> float:
        """Block until `cost` points are available, and deduct them.

        Return the total cost of the requests completed so far, to be passed to `record_completion`.
        """
        with self._condition:
            while True:
                self._refill_bucket()
                missing_points = (
                    min(cost + self._reserved_fraction * self._capacity, self._capacity)
                    - self._available_points
                )
                if missing_points <= 0:
                    self._available_points -= cost
                    self._in_flight_cost += cost
                    return self._completed_cost
                self._condition.wait(missing_points / self._restore_rate)

    def record_completion(
        self, cost: float, completed_cost_at_start: float, throttle_status: JsonObject | None
    ) -> None:
        """Record the end of a request, and correct the estimate with its response's `throttle_status`."""
        with self._condition:
            self._in_flight_cost -= cost
            if throttle_status:
                self._refill_bucket()
                self._capacity = float(throttle_status["maximumAvailable"])
                self._restore_rate = max(float(throttle_status["restoreRate"]), 1)
                # The reported value may not include in-flight requests, nor those that completed since
                # this one started.
                upper_bound = float(throttle_status["currentlyAvailable"]) - self._in_flight_cost
                lower_bound = upper_bound - (self._completed_cost - completed_cost_at_start)
                self._available_points = min(max(self._available_points, lower_bound), upper_bound)
            self._completed_cost += cost
            self._condition.notify_all()

    def _refill_bucket(self) -> None:
        now = time.monotonic()
        self._available_points = min(
            self._capacity, self._available_points + (now - self._refilled_at) * self._restore_rate
        )
        self._refilled_at = now

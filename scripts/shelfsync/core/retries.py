"""The retry policy for all network calls: exponential backoff with jitter."""

from collections.abc import Mapping
from datetime import UTC, datetime

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from shelfsync.core.errors import TransientError

MAX_WAIT_SECONDS = 60


def parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return the delay in seconds that the `Retry-After` header requests, or 0 if absent or invalid."""
    from email.utils import parsedate_to_datetime

    value = headers.get("Retry-After", "").strip()
    # Shopify sends fractional seconds, although HTTP specifies an integer or a date.
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    try:
        return max((parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds(), 0)
    except (TypeError, ValueError, OverflowError):
        return 0


def build_retrier(first_wait_seconds: float, attempts: int = 5) -> Retrying:
    """Return a callable `retrier(function, *args)` that retries `function` on `TransientError`.

    The delay starts at `first_wait_seconds` and doubles, unless the error requests a longer one.
    """
    backoff = wait_exponential(first_wait_seconds) + wait_random(0, first_wait_seconds)

    def compute_delay(state: RetryCallState) -> float:
        requested_delay = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
        return min(max(backoff(state), requested_delay), MAX_WAIT_SECONDS)

    return Retrying(
        retry=retry_if_exception_type(TransientError),
        stop=stop_after_attempt(attempts),
        wait=compute_delay,
        reraise=True,
    )

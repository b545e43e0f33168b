"""Idempotency keys. For 24 hours, a repeated key with the same input returns the stored payload."""

import hashlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from shelfsync.sandbox.errors import ApiError, Json, UserError

KEY_LIFETIME_SECONDS = 24 * 3600
CONCURRENT_REQUEST_CODE = "IDEMPOTENCY_CONCURRENT_REQUEST"
FAILED_ATTEMPT_CODE = "IDEMPOTENCY_PREVIOUS_ATTEMPT_FAILED"
PARAMETER_MISMATCH_CODE = "IDEMPOTENCY_KEY_PARAMETER_MISMATCH"
MESSAGES_BY_CODE = {
    CONCURRENT_REQUEST_CODE: "This request is currently in progress, please try again.",
    FAILED_ATTEMPT_CODE: (
        "A previous request with this idempotency key failed. Retry with a new idempotency key."
    ),
    PARAMETER_MISMATCH_CODE: "The same idempotency key cannot be used with different operation parameters.",
}


@dataclass(slots=True)
class _Attempt:
    arguments_hash: bytes
    payload: Json
    created_at: float


class IdempotencyKeys:
    """Stores the result of each mutation under its idempotency key."""

    def __init__(self, get_time: Callable[[], float]) -> None:
        self._get_time = get_time
        self._attempts_by_key: dict[str, _Attempt] = {}
        self._injected_codes: deque[str] = deque()

    def age_keys(self, hours: float) -> None:
        """Make every stored key `hours` older."""
        for attempt in list(self._attempts_by_key.values()):
            attempt.created_at -= hours * 3600

    def inject_concurrent_error(self, times: int = 1) -> None:
        """Fail the next `times` idempotent mutations as still in progress. Their keys stay usable."""
        self._injected_codes.extend([CONCURRENT_REQUEST_CODE] * times)

    def inject_failed_attempt_error(self, times: int = 1) -> None:
        """Fail the next `times` idempotent mutations, and every retry that has the same key."""
        self._injected_codes.extend([FAILED_ATTEMPT_CODE] * times)

    def execute_once(self, key: str | None, arguments: Json, run_mutation: Callable[[], Json]) -> Json:
        """Return the payload stored under `key`, or else call `run_mutation` and store its payload."""
        if not key:
            message = "The @idempotent directive is required for this mutation but was not provided."
            raise ApiError(message, "BAD_REQUEST")
        arguments_hash = hashlib.sha256(repr(arguments).encode()).digest()
        now = self._get_time()
        if self._injected_codes:
            code = self._injected_codes.popleft()
            if code == FAILED_ATTEMPT_CODE:
                self._attempts_by_key[key] = _Attempt(arguments_hash, _build_error_payload(code), now)
            return _build_error_payload(code)
        previous_attempt = self._attempts_by_key.get(key)
        if previous_attempt and now - previous_attempt.created_at < KEY_LIFETIME_SECONDS:
            if previous_attempt.arguments_hash != arguments_hash:
                return _build_error_payload(PARAMETER_MISMATCH_CODE)
            return previous_attempt.payload
        payload = run_mutation()
        self._attempts_by_key[key] = _Attempt(arguments_hash, payload, now)
        return payload


def _build_error_payload(code: str) -> Json:
    return {"userErrors": [UserError(MESSAGES_BY_CODE[code], code=code)]}

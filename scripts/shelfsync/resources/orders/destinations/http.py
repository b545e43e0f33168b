"""Delivers a file as the body of an HTTP POST."""

from http.client import responses

import requests
from urllib3.exceptions import ConnectTimeoutError, MaxRetryError

from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.feeds.sources.base import FeedSource
from shelfsync.feeds.sources.http_client import create_auth, get_tls_verification, translate_errors
from shelfsync.resources.orders.destinations.base import (
    Delivery,
    Destination,
    FileRejectedError,
    NotDeliveredError,
)

_MEDIA_TYPES_BY_KIND = {
    "xml": "application/xml",
    "html": "text/html",
    "json": "application/json",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "txt": "text/plain",
    "edifact": "application/EDIFACT",
    "x12": "application/EDI-X12",
}
# The server did not process the request, and would not process another either.
_UNAVAILABLE_STATUS_CODES = (307, 308, 401, 403, 404, 405, 407, 408, 429)
# A conflict may mean that the server has this order already.
_CONFLICT_STATUS_CODE = 409


class HttpDestination(Destination):
    """A destination that is a URL. A response's body is never read, as it may repeat the address."""

    def __init__(self, source: FeedSource, file_kind: str, encoding: str) -> None:
        self._source = source
        self._auth = create_auth(source)
        self._content_type = f"{_MEDIA_TYPES_BY_KIND[file_kind]}; charset={encoding}"

    def deliver_file(self, delivery: Delivery, content: bytes) -> None:
        headers = {"Content-Type": self._content_type, "Idempotency-Key": delivery.reference}
        status_code = self._send_request("POST", headers, content)
        message = f"the server answered {status_code} {responses.get(status_code, '')}".strip()
        if status_code in _UNAVAILABLE_STATUS_CODES:
            raise NotDeliveredError(message)
        if 400 <= status_code < 500 and status_code != _CONFLICT_STATUS_CODE:
            raise FileRejectedError(message)
        if not 200 <= status_code < 300:
            raise ShelfsyncError(message)

    def verify_access(self) -> str:
        status_code = self._send_request("OPTIONS", {})
        if status_code == 401:
            raise ShelfsyncError("the server answered 401: check username, password and headers")
        return f"the server answered an OPTIONS request with {status_code}; only an order tests the POST"

    def _send_request(self, method: str, headers: dict[str, str], content: bytes | None = None) -> int:
        """Return the status code. Each request has its own connection, as a stale one hides the outcome."""
        source, is_unsent = self._source, False
        try:
            with translate_errors():
                try:
                    with requests.request(
                        method,
                        source.address,
                        data=content,
                        headers={"User-Agent": "shelfsync", **headers, **source.headers},
                        auth=self._auth,
                        verify=get_tls_verification(source),
                        timeout=source.timeout_seconds,
                        allow_redirects=False,
                        stream=True,
                    ) as response:
                        return response.status_code
                except requests.ConnectionError as error:
                    is_unsent = _has_failed_to_connect(error)
                    raise
        except ShelfsyncError as error:
            if is_unsent or isinstance(error, ConfigError):
                raise NotDeliveredError(str(error)) from None
            raise


def _has_failed_to_connect(error: requests.ConnectionError) -> bool:
    """Return whether `error` occurred before the request was written."""
    cause = error.args[0] if error.args else None
    reason = cause.reason if isinstance(cause, MaxRetryError) else None
    # A refused connection and an unknown host name are subclasses of the timeout.
    return isinstance(reason, ConnectTimeoutError) or "CERTIFICATE_VERIFY_FAILED" in str(reason)

"""Sends HTTP requests, and converts their failures to exceptions that contain no URL or secret."""

from typing import Any

import requests
from requests.adapters import HTTPAdapter

from shelfsync.core.retries import parse_retry_after
from shelfsync.shopify.errors import NoResponseError, RateLimitError

MAX_CONCURRENT_REQUESTS = 8


class HttpTransport:
    """A pool of HTTP connections with one timeout for all requests."""

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=MAX_CONCURRENT_REQUESTS))

    def send_request(self, method: str, url: str, **options: Any) -> requests.Response:
        """Return the response. Raise a `TransientError` for a network failure, HTTP 429 or HTTP 5xx.

        `options` are passed to `requests`.
        """
        try:
            # Following a redirect of a POST would send the token or the client secret to its target.
            response = self._session.request(
                method, url, timeout=self._timeout_seconds, allow_redirects=method == "GET", **options
            )
        except requests.Timeout:
            raise NoResponseError(
                f"The request to Shopify timed out after {self._timeout_seconds:g} s "
                "(shop.timeout_seconds); the next run tries again."
            ) from None
        except requests.RequestException as error:
            raise build_connection_error(error) from None
        if response.status_code == 429:
            raise RateLimitError(
                "Shopify responded with HTTP 429, too many requests.", parse_retry_after(response.headers)
            )
        if response.status_code >= 500:
            raise NoResponseError(
                f"Shopify responded with HTTP {response.status_code}; the next run tries again."
            )
        return response

    def close(self) -> None:
        """Close the pooled connections."""
        self._session.close()


def build_connection_error(error: requests.RequestException) -> NoResponseError:
    """Return an exception that names only the type of `error`, whose text may contain a signed URL."""
    return NoResponseError(
        f"The connection to Shopify failed ({type(error).__name__}): check the network and SHOPIFY_STORE."
    )

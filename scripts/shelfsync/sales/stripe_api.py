"""Reads records from Stripe through its library, and returns their unmodified JSON."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from msgspec import json

from shelfsync.config.settings import ShopConfig
from shelfsync.core.errors import ConfigError, ShelfsyncError, TransientError
from shelfsync.core.home import Home
from shelfsync.core.retries import build_retrier
from shelfsync.shopify.errors import JsonObject

MAX_PAGE_SIZE = 100
REQUIRED_PERMISSIONS = "Customers, Charges and Refunds, Invoices and Events"
_API_KEY_PATTERN = re.compile(r"[rs]k_\w+", re.ASCII)
_LOOPBACK_URL_PATTERN = re.compile(r"http://(127(\.\d{1,3}){3}|localhost|\[::1\])(:\d{1,5})?")


class StripeApiClient:
    """A read-only client. It imports `stripe` lazily, because that is an optional dependency."""

    def __init__(self, home: Home, api_key: str, settings: ShopConfig) -> None:
        try:
            import stripe
        except ImportError:
            raise ConfigError(
                "STRIPE_API_KEY is set, but Stripe's library is missing: run `pip install stripe`."
            ) from None
        if not _API_KEY_PATTERN.fullmatch(api_key):
            raise ConfigError("STRIPE_API_KEY is not a Stripe key: use a restricted one, starting with rk_.")
        base_url = home.get_secret("STRIPE_API_BASE").rstrip("/")
        if base_url and not _LOOPBACK_URL_PATTERN.fullmatch(base_url):
            raise ConfigError(
                "STRIPE_API_BASE must be a test server at http://127.0.0.1:PORT. Correct or remove it."
            )
        # Telemetry would write an id into the user's home directory.
        stripe.enable_telemetry = False
        self._call_with_retries = build_retrier(settings.first_retry_seconds)
        self._client = stripe.StripeClient(
            api_key,
            base_addresses={"api": base_url} if base_url else {},
            max_network_retries=0,
            http_client=stripe.RequestsClient(timeout=settings.timeout_seconds),
        )

    def fetch_record_pages(
        self, record_type: str, created_since: int | None = None
    ) -> Iterator[list[JsonObject]]:
        """Yield all records of `record_type` in pages, or those from the Unix time `created_since` on."""
        parameters: JsonObject = {"limit": MAX_PAGE_SIZE}
        if created_since is not None:
            parameters["created"] = {"gte": created_since}
        while True:
            page = self._call_with_retries(self._fetch_json, f"/v1/{record_type}s", parameters)
            if page is None:
                raise ShelfsyncError(f"Stripe returned HTTP 404 for /v1/{record_type}s. Upgrade shelfsync.")
            yield page["data"]
            if not page["has_more"]:
                return
            parameters["starting_after"] = page["data"][-1]["id"]

    def fetch_record(self, record_type: str, record_id: str) -> JsonObject | None:
        """Return the record, or None if it has been deleted."""
        record = self._call_with_retries(
            self._fetch_json, f"/v1/{record_type}s/{quote(record_id, safe='')}", {}
        )
        return None if record is None or record.get("deleted") else record

    def _fetch_json(self, path: str, parameters: JsonObject) -> JsonObject | None:
        """Send a GET request, and return the response body, or None for HTTP 404."""
        import stripe

        send_request: Any = self._client.raw_request
        # Stripe's error messages quote parts of the key, so only the status is kept.
        try:
            return json.decode(send_request("get", path, **parameters).body, type=JsonObject)
        except stripe.StripeError as error:
            status = error.http_status
        if status == 404:
            return None
        if status == 401:
            raise ConfigError("Stripe rejected STRIPE_API_KEY (HTTP 401). Check its value in .env.")
        if status == 403:
            raise ConfigError(
                f"STRIPE_API_KEY may not read {path}. Grant read access to {REQUIRED_PERMISSIONS}."
            )
        if status is None:
            raise TransientError("Stripe cannot be reached. The next run tries again.")
        error_type = ShelfsyncError if status == 400 else TransientError
        raise error_type(f"Stripe failed on {path} (HTTP {status}). The next run tries again.")

"""Provides a static access token, or one from the client credentials grant that is cached between runs."""

import hashlib
import os
import re
import threading
import time
from contextlib import suppress

import msgspec

from shelfsync.core.errors import ConfigError
from shelfsync.core.home import Home
from shelfsync.core.redaction import register_secret
from shelfsync.shopify.errors import FATAL_STATUS_MESSAGES, FatalApiError, NoResponseError
from shelfsync.shopify.transport import HttpTransport

RENEWAL_LIFETIME_FRACTION = 0.9
_OAUTH_ERROR = re.compile(r'Oauth error (\w+)|"error"\s*:\s*"(\w+)"')


class _TokenResponse(msgspec.Struct):
    """The body of Shopify's OAuth response."""

    access_token: str
    expires_in: float


class _CachedToken(msgspec.Struct):
    """The content of state/token.json."""

    credentials_hash: str = msgspec.field(name="credentials")
    token: str
    renew_at: float


class AccessTokenProvider:
    """A thread-safe source of access tokens. Client credentials take precedence over a static token."""

    def __init__(self, home: Home, shop_url: str, transport: HttpTransport) -> None:
        self._home, self._shop_url, self._transport = home, shop_url, transport
        self._grant_form = {
            "grant_type": "client_credentials",
            "client_id": home.get_secret("SHOPIFY_CLIENT_ID"),
            "client_secret": home.get_secret("SHOPIFY_CLIENT_SECRET"),
        }
        has_client_credentials = all(self._grant_form.values())
        self._static_token = "" if has_client_credentials else home.get_secret("SHOPIFY_ACCESS_TOKEN")
        if not (self._static_token or has_client_credentials):
            raise ConfigError(
                f"In {home.env_file}, set SHOPIFY_CLIENT_ID and SHOPIFY_CLIENT_SECRET, "
                "or SHOPIFY_ACCESS_TOKEN."
            )
        self._credentials_hash = hashlib.sha256(f"{shop_url} {self._grant_form}".encode()).hexdigest()
        self._cache_path = home.state_directory / "token.json"
        self._lock = threading.Lock()
        self._cached_token = _CachedToken("", "", 0)
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._cached_token = msgspec.json.decode(self._cache_path.read_bytes(), type=_CachedToken)

    def get_token(self, invalid_token: str | None = None) -> str:
        """Return the token, renewing it if it is about to expire or equals `invalid_token`.

        A static token is returned in any case.
        """
        if self._static_token:
            return self._static_token
        with self._lock:
            cached_token = self._cached_token
            if (
                cached_token.credentials_hash != self._credentials_hash
                or cached_token.renew_at < time.time()
                or cached_token.token == invalid_token
            ):
                self._renew_token()
            register_secret(self._cached_token.token)
            return self._cached_token.token

    def _renew_token(self) -> None:
        """Request a new token, and write it to the cache file."""
        response = self._transport.send_request(
            "POST", f"{self._shop_url}/admin/oauth/access_token", data=self._grant_form
        )
        if response.status_code == 404:
            raise FatalApiError(f"Shopify issued no access token: {FATAL_STATUS_MESSAGES[404]}.")
        if response.status_code != 200:
            error_match = _OAUTH_ERROR.search(response.text)
            cause = (error_match[1] or error_match[2]) if error_match else f"HTTP {response.status_code}"
            raise FatalApiError(
                f"Shopify issued no access token ({cause}): check SHOPIFY_CLIENT_ID and "
                "SHOPIFY_CLIENT_SECRET, and that the app is installed and belongs to the shop's organisation."
            )
        try:
            grant = msgspec.json.decode(response.content, type=_TokenResponse)
        except msgspec.DecodeError:
            raise NoResponseError(
                "Shopify's response contains no access token; the next run tries again."
            ) from None
        renew_at = time.time() + grant.expires_in * RENEWAL_LIFETIME_FRACTION
        self._cached_token = _CachedToken(self._credentials_hash, grant.access_token, renew_at)
        # The write need not be atomic: after a truncated file, the next run requests a new token.
        with open(self._cache_path, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(msgspec.json.encode(self._cached_token))

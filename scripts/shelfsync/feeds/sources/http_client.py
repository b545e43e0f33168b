"""Sends HTTP requests with a source's credentials, which reach only the source's own server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import responses
from urllib.parse import quote_plus, urlsplit

import msgspec
import requests
from requests.auth import AuthBase, HTTPBasicAuth

from shelfsync.core.errors import ConfigError, ShelfsyncError, TransientError
from shelfsync.core.redaction import register_secret
from shelfsync.core.retries import parse_retry_after
from shelfsync.feeds.sources.base import CHUNK_BYTES, FeedSource

_RETRYABLE_STATUS_CODES = (408, 425, 429, 500, 502, 503, 504)
_MAX_TOKEN_RESPONSE_BYTES = 1_000_000


class _FeedSession(requests.Session):
    """Drops the feed's custom headers, which may hold secrets, on a redirect to another host."""

    def __init__(self, private_headers: dict[str, str]) -> None:
        super().__init__()
        self._private_headers = private_headers

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(response.url, prepared_request.url):  # type: ignore[no-untyped-call]
            for name in ("Authorization", *self._private_headers):
                prepared_request.headers.pop(name, None)


class _BearerAuth(AuthBase):
    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


class _TokenResponse(msgspec.Struct):
    access_token: str = ""
    error: str = ""


class HttpClient:
    """The session of one fetch."""

    def __init__(self, source: FeedSource) -> None:
        self._source = source
        self._auth = create_auth(source)
        self._session = _FeedSession(source.headers)

    def close(self) -> None:
        self._session.close()

    def send_get(self, url: str, headers: dict[str, str] | None = None) -> requests.Response:
        """Return the response, with its body unread. After a 401, renew an OAuth token and try once more."""
        source = self._source
        is_own_server = get_origin(url) == get_origin(source.address)
        headers = {"User-Agent": "shelfsync", **(source.headers if is_own_server else {}), **(headers or {})}

        def send_request() -> requests.Response:
            with translate_errors():
                return self._session.get(
                    url,
                    headers=headers,
                    auth=self._auth if is_own_server else None,
                    verify=get_tls_verification(source),
                    timeout=source.timeout_seconds,
                    stream=True,
                )

        response = send_request()
        if response.status_code == 401 and source.oauth and is_own_server:
            response.close()
            self._auth = create_auth(source)
            return send_request()
        return response


def get_origin(url: str) -> tuple[str, str, int]:
    """Return the scheme, authority and port of `url`. Raise `ValueError` if it is invalid."""
    parts = urlsplit(url)
    # With user information or a backslash, urllib3 may connect to another host than `parts.hostname`.
    host = parts.netloc if re.search(r"[@\\]", parts.netloc) else parts.hostname or ""
    return parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80)


def get_tls_verification(source: FeedSource) -> str | bool:
    """Return the `verify` argument of `requests` for `source`."""
    return str(source.home.path / source.feed.ca_file) if source.feed.ca_file else True


def create_auth(source: FeedSource) -> AuthBase | None:
    """Return the authentication for `source`. For OAuth, this requests an access token."""
    if source.oauth:
        try:
            return _BearerAuth(_request_access_token(source))
        except TransientError as error:
            raise TransientError(f"the OAuth token request failed: {error}", error.retry_after) from None
    return HTTPBasicAuth(source.username.encode(), source.password.encode()) if source.username else None


def _request_access_token(source: FeedSource) -> str:
    """Return a token from the client credentials grant (RFC 6749, section 4.4).

    A server accepts the credentials as Basic auth or in the form, so both are tried, in that order.
    """
    oauth = source.oauth
    assert oauth, "the source has no oauth settings"
    form = {"grant_type": "client_credentials", "scope": oauth.scope, "audience": oauth.audience}
    basic_auth = HTTPBasicAuth(quote_plus(oauth.client_id), quote_plus(oauth.client_secret))
    form_credentials = {"client_id": oauth.client_id, "client_secret": oauth.client_secret}
    for auth, credentials in ((basic_auth, {}), (None, form_credentials)):
        with (
            translate_errors(),
            requests.post(
                oauth.token_url,
                data=form | credentials,
                auth=auth,
                headers={"User-Agent": "shelfsync", "Accept": "application/json"},
                verify=get_tls_verification(source),
                timeout=source.timeout_seconds,
                allow_redirects=False,
                stream=True,
            ) as response,
        ):
            if response.status_code in _RETRYABLE_STATUS_CODES:
                validate_status(response)
            result = _TokenResponse()
            with suppress(ValueError, msgspec.DecodeError):
                body = read_limited_body(response, _MAX_TOKEN_RESPONSE_BYTES) or b""
                result = msgspec.json.decode(body, type=_TokenResponse)
        if response.status_code == 200 and re.fullmatch("[!-~]+", result.access_token):
            register_secret(result.access_token)
            return result.access_token
        if response.status_code not in (400, 401, 403, 422):
            break
    error_code = f", {result.error}" if re.fullmatch("[a-z_]{1,40}", result.error) else ""
    raise ShelfsyncError(
        f"oauth.token_url returned no access token (status {response.status_code}{error_code}): "
        "check token_url, client_id, client_secret and scope"
    )


def validate_status(response: requests.Response) -> None:
    status_code = response.status_code
    message = f"the server answered {status_code} {responses.get(status_code, '')}".strip()
    if status_code in _RETRYABLE_STATUS_CODES:
        raise TransientError(message, parse_retry_after(response.headers))
    if status_code in (401, 403):
        raise ShelfsyncError(f"{message}: check the feed's username, password and headers")
    if status_code != 200:
        raise ShelfsyncError(message)


def iter_body_chunks(response: requests.Response) -> Iterator[bytes]:
    with translate_errors():
        yield from response.iter_content(CHUNK_BYTES)


def read_limited_body(response: requests.Response, max_bytes: int) -> bytes | None:
    """Return the body of `response`, or None if it exceeds `max_bytes`."""
    body = bytearray()
    for chunk in iter_body_chunks(response):
        body += chunk
        if len(body) > max_bytes:
            return None
    return bytes(body)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Replace the exceptions of `requests`, whose messages quote the URL and headers, including secrets."""
    try:
        yield
    except requests.exceptions.SSLError as error:
        raise ShelfsyncError(
            f"TLS failed ({_describe_root_cause(error)}): for a private authority, set ca_file"
        ) from None
    except requests.Timeout:
        raise TransientError("the server did not answer in time (shop.timeout_seconds)") from None
    except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError):
        raise TransientError("the download was cut off") from None
    except requests.ConnectionError as error:
        raise TransientError(f"the connection failed ({_describe_root_cause(error)})") from None
    except (requests.exceptions.InvalidHeader, UnicodeError):
        raise ConfigError(
            "the feed's source or one of its headers has a character that HTTP does not allow"
        ) from None
    except requests.RequestException as error:
        raise ShelfsyncError(f"the request failed ({type(error).__name__})") from None


def _describe_root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or type(error).__name__

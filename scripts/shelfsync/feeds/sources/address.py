"""Resolves a feed's `source` setting and dispatches to the module for its protocol."""

import base64
import re
from collections.abc import Generator
from contextlib import closing
from importlib import import_module
from urllib.parse import quote, unquote, urlsplit

from msgspec import structs

from shelfsync.config.feeds import Feed
from shelfsync.config.sources import URL_SCHEMES
from shelfsync.core.errors import ConfigError
from shelfsync.core.home import SECRET_REFERENCE_PATTERN, Home
from shelfsync.core.redaction import is_token, list_url_tokens, register_secret
from shelfsync.feeds.sources.base import CREDENTIAL_NAME_PATTERN, FeedDownload, FeedSource
from shelfsync.feeds.sources.google_sheets import convert_to_csv_export_url
from shelfsync.feeds.sources.page_hints import refuse_partial_file

URL_CREDENTIALS_PATTERN = re.compile(r"(?<=://)[^/\s]+@")
_MODULE_BY_SCHEME = {
    "http": "http",
    "https": "http",
    "ftp": "ftp",
    "ftps": "ftp",
    "sftp": "sftp",
    "imaps": "imap",
}
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def redact_url_credentials(source: str) -> str:
    """Return `source` with everything between `://` and the last `@` masked.

    This masks more than `URL_CREDENTIALS_PATTERN` matches, because a password that contains a slash or a
    space makes the URL invalid but must still stay out of messages.
    """
    return re.sub(r"(?<=://).*@", "***@", source, flags=re.DOTALL)


def describe_source(feed: Feed) -> str:
    """Return the name of the feed's source for a message. A command's arguments may hold credentials."""
    return f"The output of {feed.command[0]}" if feed.command else redact_url_credentials(feed.source)


def is_local_source(feed: Feed) -> bool:
    """Return whether `feed.source` is certainly a path. A leading secret reference may expand to a URL."""
    return not (feed.command or "://" in feed.source or SECRET_REFERENCE_PATTERN.match(feed.source.strip()))


def resolve_source(home: Home, feed: Feed, timeout_seconds: float) -> FeedSource:
    """Return the source of `feed`, with secrets expanded and credentials moved out of the URL.

    Raise `ConfigError` if a secret is not set, the URL is invalid, or `ca_file` or `key_file` is missing.
    """

    def get_secret(reference: re.Match[str]) -> str:
        secret = home.get_secret(reference[1])
        if not secret:
            raise ConfigError(f"{reference[1]} is not set: add it to {home.env_file}")
        return secret

    def expand_secrets(text: str) -> str:
        return SECRET_REFERENCE_PATTERN.sub(get_secret, text)

    def expand_url_encoded_secrets(credentials: re.Match[str]) -> str:
        return SECRET_REFERENCE_PATTERN.sub(lambda match: quote(get_secret(match), safe=""), credentials[0])

    register_feed_tokens(home, feed)
    address = expand_secrets(URL_CREDENTIALS_PATTERN.sub(expand_url_encoded_secrets, feed.source.strip()))
    username = expand_secrets(feed.username or "")
    password = expand_secrets(feed.password or "")
    if "://" in address:
        if not _is_valid_url(address):
            raise ConfigError("the feed's source is not a valid URL: check the scheme, the host and the port")
        url = urlsplit(address)
        username = username or unquote(url.username or "")
        password = password or unquote(url.password or "")
        if "@" in url.netloc:
            address = URL_CREDENTIALS_PATTERN.sub("", address, count=1)
        register_secret(password)
    for setting, file_name in (("ca_file", feed.ca_file), ("key_file", feed.key_file)):
        if file_name and not (home.path / file_name).is_file():
            raise ConfigError(f"the feed's {setting} {home.path / file_name} does not exist")
    headers = {name: expand_secrets(value) for name, value in feed.headers.items()}
    if address.lower().startswith("imaps://") != bool(feed.mail):
        raise ConfigError("an imaps URL and the mail settings go together, and only for a source")
    if oauth := feed.oauth:
        values = {key: expand_secrets(value) for key, value in structs.asdict(oauth).items() if value}
        oauth = structs.replace(oauth, **values)
        _validate_token_url(oauth.token_url)
    command = tuple(map(expand_secrets, feed.command or ()))
    address = convert_to_csv_export_url(address)
    return FeedSource(address, username, password, headers, timeout_seconds, feed, home, command, oauth)


def _validate_token_url(address: str) -> None:
    if _is_valid_url(address):
        url = urlsplit(address)
        if url.scheme == "https" or (url.scheme == "http" and url.hostname in _LOOPBACK_HOSTS):
            return
    raise ConfigError("oauth.token_url must be an https URL, because it receives the client secret")


def register_feed_tokens(home: Home, feed: Feed) -> list[str]:
    """Register the feed's credentials for redaction, and return those that cannot occur in data by chance.

    The username and the host are not returned, because a supplier may use them in its data.
    """

    def expand_secrets(text: str) -> str:
        return SECRET_REFERENCE_PATTERN.sub(lambda reference: home.get_secret(reference[1]), text)

    settings_text = " ".join([feed.source, feed.password or "", *feed.headers.values()])
    if feed.oauth:
        settings_text += f" {feed.oauth.client_secret}"
    secrets = list(map(home.get_secret, SECRET_REFERENCE_PATTERN.findall(settings_text)))
    if "://" in feed.source:
        # A token may also be written into the URL itself.
        secrets += list_url_tokens(SECRET_REFERENCE_PATTERN.sub("", feed.source))
    for name, value in feed.headers.items():
        if CREDENTIAL_NAME_PATTERN.search(name):
            secrets += filter(is_token, expand_secrets(value).split())
    if feed.password:
        basic_credentials = expand_secrets(f"{feed.username or ''}:{feed.password}")
        secrets.append(base64.b64encode(basic_credentials.encode(errors="replace")).decode())
    # A command's other arguments, such as a bucket's name, may occur in its data.
    tokens = [
        home.get_secret(name)
        for name in SECRET_REFERENCE_PATTERN.findall(" ".join(feed.command or ()))
        if CREDENTIAL_NAME_PATTERN.search(name) or "PASS" in name.upper()
    ]
    origin = "/".join(URL_CREDENTIALS_PATTERN.sub("", expand_secrets(feed.source)).split("/")[:3])
    for secret in secrets:
        register_secret(secret)
        if "://" in secret:
            tokens += list_url_tokens(secret)
        elif "://" in origin and secret not in origin:
            tokens.append(secret)
    return list(filter(is_token, tokens))


def _is_valid_url(address: str) -> bool:
    try:
        url = urlsplit(address)
        return url.scheme in URL_SCHEMES and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def iter_downloads(source: FeedSource, version: list[str]) -> Generator[FeedDownload, None, None]:
    """Yield the files that are new since `version`, oldest first.

    Only a `changes_only` feed can yield more than one. The protocol's module is imported on demand, because
    `requests` and `paramiko` are slow to import.
    """
    scheme, separator, _ = source.address.partition("://")
    module_name = _MODULE_BY_SCHEME[scheme.lower()] if separator else "local"
    module = import_module(f"{__package__}.{'command' if source.command else module_name}")
    feed = source.feed
    # A series of files may deliver each page as a file of its own.
    may_be_partial = feed.pagination is False or (feed.changes_only and module_name != "http")
    with closing(module.iter_downloads(source, version)) as downloads:
        for download in downloads:
            if may_be_partial or download.is_joined:
                yield download
            else:
                yield download._replace(chunks=refuse_partial_file(download.chunks, download.headers, feed))

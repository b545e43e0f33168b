"""Derives the settings of a source for `init`: its HTTP headers and its pagination."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import convert, structs

from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.config.sources import PaginationSettings
from shelfsync.core.errors import ConfigError, FetchTimeoutError, ShelfsyncError
from shelfsync.core.redaction import register_secret
from shelfsync.feeds.sources.base import FeedSource
from shelfsync.feeds.sources.page_hints import PartialFileError

# The value of any other header may be a credential.
_PUBLIC_HEADER_PATTERN = re.compile("accept(-.*)?|content-type|user-agent|.*version", re.IGNORECASE)


def parse_header_options(header_options: Sequence[str]) -> dict[str, str]:
    """Return the values of `--header` by name."""
    headers = {}
    for option in header_options:
        match = re.fullmatch(r"\s*([\w-]+)\s*[:=]\s*(\S.*?)\s*", option, re.ASCII)
        if match is None:
            raise ConfigError("--header takes 'NAME: VALUE', as in --header 'X-Api-Key: 123'.")
        headers[match[1]] = match[2]
    return headers


def move_headers_to_secrets(settings: InitSettings) -> dict[str, str]:
    """Add `settings.headers` to the feed's settings, and return the variables for `.env` that they name."""
    secrets = {}
    headers = dict(settings.headers)
    prefix = "FEED" if settings.feed_name == "main" else f"FEED_{settings.feed_name}"
    for name, value in settings.headers.items():
        if "${" not in value and not _PUBLIC_HEADER_PATTERN.fullmatch(name):
            variable_name = re.sub("[^A-Z0-9]", "_", f"{prefix}_{name}".upper())
            register_secret(value)
            secrets[variable_name] = value
            headers[name] = f"${{{variable_name}}}"
    if headers:
        settings.feed_settings["headers"] = headers
    return secrets


def download_all_pages(
    source: FeedSource, directory: Path, settings: InitSettings, print_message: Callable[[str], None]
) -> Path:
    """Download a sample into `directory`. For a paged API, add the `pagination` that gets the whole list.

    If no suggested setting does, return the first page, which suffices to map the columns.
    """
    from shelfsync.commands.setup.feed_sample import download_sample_file

    def download_file(pagination: PaginationSettings | bool) -> Path:
        feed = structs.replace(source.feed, pagination=pagination)
        return download_sample_file(source._replace(feed=feed, first_retry_seconds=0.1), directory)

    try:
        return download_sample_file(source, directory)
    except PartialFileError as error:
        partial_file_error = error
    is_http = source.address.lower().startswith(("http://", "https://"))
    failures = []
    for suggestion in partial_file_error.suggestions if is_http else ():
        try:
            path = download_file(convert(suggestion, PaginationSettings))
        except FetchTimeoutError:
            raise
        except ShelfsyncError as error:
            failures.append(f" With that setting, {error}.")
        else:
            settings.feed_settings["pagination"] = suggestion
            print_message("The API has several pages. All of them were fetched with the setting pagination.")
            return path
    print_message(f"A fetch will fail, because {partial_file_error}.{''.join(failures[:1])}")
    return download_file(False)

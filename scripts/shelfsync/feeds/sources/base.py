"""Types and helpers that all protocols share."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.config.sources import OAuthSettings
from shelfsync.core.home import Home

CHUNK_BYTES = 1 << 20
# Matches the name of a header or a query parameter that holds a credential.
CREDENTIAL_NAME_PATTERN = re.compile("auth|cookie|key|secret|token", re.IGNORECASE)


class FeedSource(NamedTuple):
    """A feed's address and credentials, with secret references expanded."""

    address: str
    username: str
    password: str
    headers: dict[str, str]
    timeout_seconds: float
    feed: Feed
    home: Home
    command: tuple[str, ...] = ()
    oauth: OAuthSettings | None = None
    first_retry_seconds: float = 1
    # Reports a problem that does not fail the fetch.
    log_warning: Callable[[str], object] = lambda _message: None


class FeedDownload(NamedTuple):
    """A new file at a source."""

    # Returns the token that the next fetch passes to `iter_downloads`. It is computed on demand, because a
    # directory's token lists every file.
    get_version: Callable[[], list[str]]
    # Raises after the last chunk if the download is incomplete.
    chunks: Iterator[bytes]
    # Reads the file again. Set only for a local file, where a second read is cheap.
    read_local_chunks: Callable[[], Iterator[bytes]] | None = None
    # The HTTP response headers, if they may show that the file is one page of several.
    headers: Mapping[str, str] = {}
    # Whether the file was joined from all pages of a list.
    is_joined: bool = False


def escape_surrogates(text: str) -> str:
    """Backslash-escape the non-UTF-8 bytes of a file name, which Python represents as lone surrogates."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")

"""Opens the destination of a supplier. A protocol's module is imported on demand, as some are slow."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from shelfsync.config.feeds import Feed
from shelfsync.core.home import Home
from shelfsync.feeds.sources.address import resolve_source
from shelfsync.resources.orders.destinations.base import Destination
from shelfsync.resources.orders.destinations.command import CommandDestination
from shelfsync.resources.orders.destinations.directory import DirectoryDestination, LocalDirectory


@contextmanager
def open_destination(home: Home, feed: Feed, timeout_seconds: float) -> Iterator[Destination]:
    """Yield the destination in `feed.orders`. Raise `ShelfsyncError` if it cannot be reached."""
    settings = feed.orders
    assert settings, "the feed has no orders section"
    if settings.command:
        yield CommandDestination(settings.command, home.path, timeout_seconds)
        return
    source = resolve_source(home, feed.derive_feed(settings.destination or "", settings), timeout_seconds)
    scheme, separator, _ = source.address.lower().partition("://")
    if not separator:
        yield DirectoryDestination(LocalDirectory(home.path / Path(source.address).expanduser()))
    elif scheme in ("http", "https"):
        from shelfsync.resources.orders.destinations.http import HttpDestination

        yield HttpDestination(source, settings.get_file_kind(), settings.encoding)
    else:
        module = import_module(f"{__package__}.{'sftp' if scheme == 'sftp' else 'ftp'}")
        with module.open_destination(source) as destination:
            yield destination

"""Writes files over SFTP."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import paramiko

from shelfsync.core.errors import ShelfsyncError
from shelfsync.feeds.sources.base import FeedSource
from shelfsync.feeds.sources.sftp import connect_to_server, translate_errors
from shelfsync.resources.orders.destinations.base import Destination
from shelfsync.resources.orders.destinations.directory import DirectoryDestination


class SftpDirectory:
    """Implements `WritableDirectory` on an SFTP connection."""

    def __init__(self, sftp: paramiko.SFTPClient, path: str) -> None:
        self._sftp = sftp
        self._path = path

    def has_file(self, name: str) -> bool:
        with self._translate_errors():
            try:
                self._sftp.stat(posixpath.join(self._path, name))
            except FileNotFoundError:
                return False
            return True

    def write_file(self, name: str, content: bytes) -> None:
        with self._translate_errors(), self._sftp.open(posixpath.join(self._path, name), "wb", 0) as file:
            file.write(content)

    def rename_file(self, old_name: str, new_name: str) -> None:
        with self._translate_errors():
            self._sftp.rename(posixpath.join(self._path, old_name), posixpath.join(self._path, new_name))

    def delete_file(self, name: str) -> None:
        with self._translate_errors():
            self._sftp.remove(posixpath.join(self._path, name))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        with translate_errors():
            try:
                yield
            except (FileNotFoundError, PermissionError) as error:
                raise ShelfsyncError(
                    f"a file cannot be written ({error.strerror}): check the path and its permissions"
                ) from None


@contextmanager
def open_destination(source: FeedSource) -> Iterator[Destination]:
    with connect_to_server(source) as sftp:
        path = unquote(urlsplit(source.address).path).removeprefix("/~/")
        yield DirectoryDestination(SftpDirectory(sftp, path))

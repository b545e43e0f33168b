"""Writes files over FTP and FTPS."""

import ftplib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from shelfsync.feeds.sources.base import FeedSource
from shelfsync.feeds.sources.ftp import connect_to_server, encode_for_wire, translate_errors
from shelfsync.resources.orders.destinations.base import Destination
from shelfsync.resources.orders.destinations.directory import DirectoryDestination


class FtpDirectory:
    """Implements `WritableDirectory` on the working directory of an FTP connection."""

    def __init__(self, ftp: ftplib.FTP) -> None:
        self._ftp = ftp

    def has_file(self, name: str) -> bool:
        with translate_errors():
            self._ftp.voidcmd("TYPE I")
            try:
                self._ftp.size(encode_for_wire(name))
            except ftplib.error_perm as error:
                # Any code but 550 means that the server does not support SIZE.
                return not str(error).startswith("550") and encode_for_wire(name) in self._ftp.nlst()
            return True

    def write_file(self, name: str, content: bytes) -> None:
        with translate_errors():
            self._ftp.storbinary(f"STOR {encode_for_wire(name)}", io.BytesIO(content))

    def rename_file(self, old_name: str, new_name: str) -> None:
        with translate_errors():
            self._ftp.rename(encode_for_wire(old_name), encode_for_wire(new_name))

    def delete_file(self, name: str) -> None:
        with translate_errors():
            self._ftp.delete(encode_for_wire(name))


@contextmanager
def open_destination(source: FeedSource) -> Iterator[Destination]:
    with connect_to_server(source) as ftp:
        # The path of an FTP URL is relative to the login directory, or absolute after a second slash.
        path = unquote(urlsplit(source.address).path[1:])
        if path:
            with translate_errors():
                ftp.cwd(encode_for_wire(path))
        yield DirectoryDestination(FtpDirectory(ftp))

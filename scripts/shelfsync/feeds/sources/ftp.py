"""Downloads feed files over FTP and FTPS (explicit TLS)."""

import ftplib
import posixpath
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import unquote, urlsplit

from shelfsync.core.errors import ShelfsyncError, TransientError
from shelfsync.feeds.sources.base import CHUNK_BYTES, FeedDownload, FeedSource, escape_surrogates
from shelfsync.feeds.sources.directory import SourceFile, is_glob_pattern, is_matching_file, iter_new_files

# Latin-1 maps each byte to one character, so ftplib passes file names through in any encoding.
_WIRE_ENCODING = "latin-1"


def encode_for_wire(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(_WIRE_ENCODING)


def decode_from_wire(text: str) -> str:
    return text.encode(_WIRE_ENCODING, "replace").decode(errors="surrogateescape")


class _SessionReusingFtpTls(ftplib.FTP_TLS):
    """Reuses the TLS session on the data connection, as vsftpd and FileZilla Server require."""

    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        connection, size_bytes = ftplib.FTP.ntransfercmd(self, cmd, rest)
        session = getattr(self.sock, "session", None)
        return self.context.wrap_socket(connection, server_hostname=self.host, session=session), size_bytes


class FtpDirectory:
    """Implements `SourceDirectory` on an FTP connection."""

    def __init__(self, ftp: ftplib.FTP, path: str) -> None:
        self._ftp = ftp
        directory, self._pattern = posixpath.split(path)
        if directory:
            ftp.cwd(encode_for_wire(directory))

    def list_files(self) -> list[SourceFile]:
        """Return the files that match the source's path or glob pattern."""
        if not is_glob_pattern(self._pattern):
            return [self.stat_file(self._pattern)]
        names = map(decode_from_wire, self._ftp.nlst())
        files = [self.stat_file(name) for name in names if is_matching_file(name, self._pattern)]
        # If the server reports sizes at all, a name without a size is a directory.
        return [file for file in files if file.size_bytes >= 0] or files

    def stat_file(self, path: str) -> SourceFile:
        """Return the size and modification time of `path`. Old servers support neither SIZE nor MDTM."""
        modified_time, size_bytes = 0, None
        with translate_errors():
            self._ftp.voidcmd("TYPE I")
            with suppress(ftplib.error_perm, ValueError):
                size_bytes = self._ftp.size(encode_for_wire(path))
            with suppress(ftplib.error_perm, ValueError):
                # YYYYMMDDHHMMSS as an integer. Callers only sort and compare it.
                modified_time = int(self._ftp.voidcmd(f"MDTM {encode_for_wire(path)}")[4:18])
        return SourceFile(modified_time, path, -1 if size_bytes is None else size_bytes)

    def read_chunks(self, path: str) -> Iterator[bytes]:
        """Yield the content of the file at `path`."""
        with translate_errors():
            with self._ftp.transfercmd(f"RETR {encode_for_wire(path)}") as connection:
                while chunk := connection.recv(CHUNK_BYTES):
                    yield chunk
                if isinstance(connection, ssl.SSLSocket):
                    # Some servers skip the TLS shutdown. `voidresp` checks that the transfer is complete.
                    with suppress(OSError):
                        connection.unwrap()
            self._ftp.voidresp()


def iter_downloads(source: FeedSource, version: list[str]) -> Iterator[FeedDownload]:
    """Log in to the server, and yield the files that are new since `version`."""
    # Here `?` is a wildcard, not the start of a query.
    url = urlsplit(source.address.replace("?", "%3F"))
    with connect_to_server(source) as ftp:
        # The path of an FTP URL is relative to the login directory, or absolute after a second slash.
        yield from iter_new_files(FtpDirectory(ftp, unquote(url.path[1:])), source.feed, version)


@contextmanager
def connect_to_server(source: FeedSource) -> Iterator[ftplib.FTP]:
    """Yield a connection that is logged in. Errors within the block are translated too."""
    url = urlsplit(source.address)
    ftp = ftplib.FTP(encoding=_WIRE_ENCODING)
    if url.scheme == "ftps":
        ca_file = source.feed.ca_file and source.home.path / source.feed.ca_file
        context = ssl.create_default_context(cafile=ca_file)
        ftp = _SessionReusingFtpTls(context=context, encoding=_WIRE_ENCODING)
    with translate_errors(), closing(ftp):
        ftp.connect(url.hostname or "", url.port or ftplib.FTP_PORT, source.timeout_seconds)
        ftp.login(encode_for_wire(source.username), encode_for_wire(source.password))
        if isinstance(ftp, _SessionReusingFtpTls):
            ftp.prot_p()
        yield ftp


@contextmanager
def translate_errors() -> Iterator[None]:
    """Convert library exceptions to `ShelfsyncError`, or to `TransientError` if a retry may succeed."""
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise ShelfsyncError(
            f"TLS failed ({error.verify_message}): for a private authority, set ca_file"
        ) from None
    except (ftplib.error_perm, ValueError) as error:
        reply = escape_surrogates(decode_from_wire(str(error)))
        raise ShelfsyncError(f"the server refused ({reply}): check the path, username and password") from None
    except (ftplib.Error, OSError, EOFError) as error:
        reply = escape_surrogates(decode_from_wire(str(error)))
        raise TransientError(f"the connection failed ({reply or 'closed by the server'})") from None

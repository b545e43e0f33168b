"""Downloads feed files over SFTP, after verifying the server's host key."""

import logging
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey
from paramiko.ssh_exception import IncompatiblePeer

from shelfsync.core.errors import ShelfsyncError, TransientError
from shelfsync.feeds.sources.base import CHUNK_BYTES, FeedDownload, FeedSource
from shelfsync.feeds.sources.directory import SourceFile, is_glob_pattern, is_matching_file, iter_new_files

# Prefetching hides the round-trip latency. paramiko buffers all requested data, so the window is bounded.
_PREFETCH_WINDOW_BYTES = 8 * CHUNK_BYTES

# Without a handler, paramiko prints tracebacks of errors that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _FingerprintPolicy(paramiko.MissingHostKeyPolicy):
    """Accepts a host that is not in known_hosts only if its key matches the feed's `host_key`."""

    def __init__(self, fingerprint: str | None) -> None:
        self._fingerprint = fingerprint

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        if self._fingerprint is None:
            raise ShelfsyncError(
                "the host key is unknown: if the supplier confirms it, "
                f'set host_key = "{key.fingerprint}", or add it to ~/.ssh/known_hosts'
            )
        if key.fingerprint != self._fingerprint.strip().rstrip("="):
            raise ShelfsyncError(
                f"the host key is {key.fingerprint}, not the feed's host_key: ask the supplier"
            )


class _SurrogateEscapeSftpClient(paramiko.SFTPClient):
    """Decodes non-UTF-8 file names with surrogate escapes, like `os.listdir`. paramiko would raise."""

    def _request(self, *arguments: Any) -> Any:
        packet_type, reply = super()._request(*arguments)  # type: ignore[misc]
        reply.get_text = lambda: reply.get_string().decode(errors="surrogateescape")
        return packet_type, reply


def _encode_path(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


class SftpDirectory:
    """Implements `SourceDirectory` on an SFTP connection."""

    def __init__(self, sftp: paramiko.SFTPClient, path: str) -> None:
        self._sftp = sftp
        self._path = path

    def list_files(self) -> list[SourceFile]:
        """Return the files that match the source's path or glob pattern."""
        directory, pattern = posixpath.split(self._path)
        if not is_glob_pattern(pattern):
            return [self.stat_file(self._path)]
        return [
            self._describe_entry(posixpath.join(directory, attributes.filename), attributes)
            for attributes in self._sftp.listdir_attr(directory or ".")
            if is_matching_file(attributes.filename, pattern) and not stat.S_ISDIR(attributes.st_mode or 0)
        ]

    def _describe_entry(self, path: str, attributes: paramiko.SFTPAttributes) -> SourceFile:
        """Return the metadata of a listed file. Only a link needs a request of its own."""
        if not stat.S_ISREG(attributes.st_mode or 0):
            return self.stat_file(path)
        return SourceFile((attributes.st_mtime or 0) * 10**9, path, attributes.st_size or 0)

    def stat_file(self, path: str) -> SourceFile:
        """Return the size and modification time of `path`."""
        with translate_errors():
            attributes = self._sftp.stat(_encode_path(path))
        return SourceFile((attributes.st_mtime or 0) * 10**9, path, attributes.st_size or 0)

    def read_chunks(self, path: str) -> Iterator[bytes]:
        """Yield the content of the file at `path`."""
        with translate_errors(), self._sftp.open(_encode_path(path), "rb") as file:
            size_bytes = file.stat().st_size or 0
            for offset in range(0, size_bytes, _PREFETCH_WINDOW_BYTES):
                yield from file.readv([(offset, min(_PREFETCH_WINDOW_BYTES, size_bytes - offset))])


def iter_downloads(source: FeedSource, version: list[str]) -> Iterator[FeedDownload]:
    """Log in to the server, and yield the files that are new since `version`."""
    # Here `?` is a wildcard, not the start of a query.
    url = urlsplit(source.address.replace("?", "%3F"))
    with connect_to_server(source) as sftp:
        yield from iter_new_files(
            SftpDirectory(sftp, unquote(url.path).removeprefix("/~/")), source.feed, version
        )


@contextmanager
def connect_to_server(source: FeedSource) -> Iterator[paramiko.SFTPClient]:
    """Yield a connection that is logged in. Errors within the block are translated too."""
    url = urlsplit(source.address)
    feed, timeout_seconds = source.feed, source.timeout_seconds
    with translate_errors(), paramiko.SSHClient() as client:
        if feed.host_key is None:
            _load_known_hosts(client)
        client.set_missing_host_key_policy(_FingerprintPolicy(feed.host_key))
        client.connect(
            url.hostname or "",
            url.port or 22,
            source.username or None,
            source.password or None,
            key_filename=feed.key_file and str(source.home.path / feed.key_file),
            allow_agent=False,
            look_for_keys=False,
            timeout=timeout_seconds,
            banner_timeout=timeout_seconds,
            auth_timeout=timeout_seconds,
            channel_timeout=timeout_seconds,
        )
        transport = client.get_transport()
        sftp = _SurrogateEscapeSftpClient.from_transport(transport) if transport else None
        if sftp is None:
            raise TransientError("the connection failed (closed by the server)")
        channel = sftp.get_channel()
        if channel:
            channel.settimeout(timeout_seconds)
        yield sftp


def _load_known_hosts(client: paramiko.SSHClient) -> None:
    """Trust the plain host keys in ~/.ssh/known_hosts, except those that an `@revoked` line names.

    paramiko's own loader fails on the whole file if one line has a marker, such as `@cert-authority`.
    """
    lines = []
    with suppress(OSError):
        lines = (Path.home() / ".ssh/known_hosts").read_text("utf-8", "replace").splitlines()
    entries = [line.split() for line in lines if line.strip()]
    revoked_keys = {key for words in entries if words[0] == "@revoked" for key in words[3:4]}
    for words in entries:
        if words[0].startswith(("#", "@")) or revoked_keys.intersection(words[2:3]):
            continue
        # Like OpenSSH, skip a line that is invalid.
        with suppress(InvalidHostKey, paramiko.SSHException, ValueError):
            entry = HostKeyEntry.from_line(" ".join(words))
            if entry and entry.key:
                for hostname in entry.hostnames:
                    client.get_host_keys().add(hostname, entry.key.get_name(), entry.key)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Convert library exceptions to `ShelfsyncError`, or to `TransientError` if a retry may succeed."""
    try:
        yield
    except paramiko.BadHostKeyException as error:
        raise ShelfsyncError(
            f"the host key is {error.key.fingerprint}, not the one in known_hosts: ask the supplier"
        ) from None
    except IncompatiblePeer as error:
        raise ShelfsyncError(
            "the server offers only SSH algorithms that are no longer safe, such as ssh-rsa host keys "
            f"({error}): ask the supplier to update it"
        ) from None
    except paramiko.AuthenticationException:
        raise ShelfsyncError("the login was refused: check the username, password and key_file") from None
    except (FileNotFoundError, PermissionError) as error:
        raise ShelfsyncError(f"a file cannot be read ({error}): check the path and key_file") from None
    except (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError) as error:
        raise TransientError(f"the connection failed ({str(error) or type(error).__name__})") from None

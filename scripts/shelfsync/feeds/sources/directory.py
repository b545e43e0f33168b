"""Selects and reads the new files in a local, FTP or SFTP directory."""

import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple, Protocol

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import ShelfsyncError, TransientError
from shelfsync.core.hashing import compute_feed_fingerprint
from shelfsync.feeds.archive import validate_download_size
from shelfsync.feeds.sources.base import FeedDownload, escape_surrogates

_PARTIAL_UPLOAD_SUFFIXES = (".part", ".filepart", ".partial", ".tmp", ".crdownload")


class SourceFile(NamedTuple):
    """A file's metadata. It is fingerprinted as an array, so the field order is persisted."""

    # 0 if the server does not report it.
    modified_ns: int
    path: str
    # -1 if the server does not report it.
    size_bytes: int
    # Set for a local file only. It distinguishes a replacement that was given the same modification time.
    ctime_ns: int = 0


class SourceDirectory(Protocol):
    """The file operations that each protocol implements."""

    def list_files(self) -> list[SourceFile]:
        """Return the files that match the source's path or glob pattern."""

    def read_chunks(self, path: str) -> Iterator[bytes]:
        """Yield the content of the file at `path`."""

    def stat_file(self, path: str) -> SourceFile:
        """Return the current metadata of the file at `path`."""


def is_glob_pattern(path: str) -> bool:
    """Return whether `path` contains a wildcard."""
    return any(character in path for character in "*?[")


def is_matching_file(file_name: str, pattern: str) -> bool:
    """Return whether `file_name` equals `pattern`, or matches it and is not a partial upload."""
    return file_name == pattern or (fnmatchcase(file_name, pattern) and not is_partial_upload(file_name))


def is_partial_upload(path: str) -> bool:
    """Return whether `path` has a name that programs use for a temporary or incomplete file."""
    file_name = PurePosixPath(path).name
    return file_name.startswith((".", "~$")) or file_name.endswith(_PARTIAL_UPLOAD_SUFFIXES)


def iter_new_files(directory: SourceDirectory, feed: Feed, version: list[str]) -> Iterator[FeedDownload]:
    """Yield the newest file if it is new or, for a `changes_only` feed, every new file, oldest first.

    `version` lists the fingerprints of the files that were fetched or skipped, ending with the last fetched.
    """
    files = sorted(directory.list_files())
    listed_at = time.monotonic()
    known_fingerprints = set(version)
    is_series = feed.changes_only and is_glob_pattern(feed.source)

    def compute_fingerprint(file: SourceFile) -> str:
        # A series ignores ctime, or a chmod would replay an old file of changes over newer ones.
        ctime_ns = 0 if is_series else file.ctime_ns
        return compute_feed_fingerprint(file._replace(path=escape_surrogates(file.path), ctime_ns=ctime_ns))

    if not files and not is_series:
        raise ShelfsyncError("there is no such file")
    if feed.changes_only:
        # Track every file, not only the last: a late upload may have an early modification time.
        new_version = [value for value in map(compute_fingerprint, files) if value in known_fingerprints]
    else:
        new_version = [compute_fingerprint(file) for file in files[:-1]]
        files = files[-1:]
        if compute_fingerprint(files[0]) in version[:-1]:
            raise ShelfsyncError(
                f"the file fetched last is gone, and {files[0].path} is older: if that is right, touch it"
            )
    for file in files:
        fingerprint = compute_fingerprint(file)
        if fingerprint in known_fingerprints and file.modified_ns:
            continue
        validate_download_size(file.size_bytes, feed)
        new_version.append(fingerprint)
        read_chunks = partial(_read_complete_file, directory, file, listed_at, feed.settle_seconds)
        # The version ends at this file, because the next download may fail.
        get_version = partial(_get_prefix, new_version, len(new_version))
        yield FeedDownload(get_version, read_chunks(), read_chunks if file.ctime_ns else None)


def _get_prefix(fingerprints: list[str], length: int) -> list[str]:
    return fingerprints[:length]


def _read_complete_file(
    directory: SourceDirectory, file: SourceFile, listed_at: float, settle_seconds: float
) -> Iterator[bytes]:
    """Yield the file's content, then raise `TransientError` unless it was unchanged for `settle_seconds`.

    `listed_at` is the monotonic time at which `file` was listed.
    """
    # Only a local file's age counts towards `settle_seconds`, because a server's clock may be wrong.
    age_seconds = time.time() - file.ctime_ns / 1e9 if file.ctime_ns else 0
    settled_at = min(listed_at, time.monotonic() - age_seconds) + settle_seconds
    size_bytes = 0
    for chunk in directory.read_chunks(file.path):
        size_bytes += len(chunk)
        yield chunk
    time.sleep(max(settled_at - time.monotonic(), 0))
    if directory.stat_file(file.path) != file:
        raise TransientError("the file is still being written")
    if file.size_bytes not in (-1, size_bytes):
        raise TransientError(f"the download ended after {size_bytes} of {file.size_bytes} bytes")

"""Stores the fetched files of a feed, compressed. An archived file is immutable once it has its name."""

import io
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, cast

from xxhash import xxh3_128

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import InvalidFeedError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BYTES_PER_MEGABYTE = 1_000_000
ARCHIVE_SUFFIX = ".zst"


def escape_file_name(name: str) -> str:
    """Return `name` with each character that is unsafe in a file name replaced by `%HEX%`."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"%{ord(match[0]):x}%", name)


def ensure_feed_directory(state_directory: Path, feed_name: str) -> Path:
    """Return the directory of the feed's archived files, creating it if necessary."""
    directory = state_directory / "feeds" / escape_file_name(feed_name)
    directory.mkdir(parents=True, exist_ok=True)
    return directory


@contextmanager
def reserve_temporary_path(directory: Path, file_name: str = "draft") -> Iterator[Path]:
    """Yield a path to write to and then rename. Delete it on exit, and on entry if a killed run left it."""
    path = directory / file_name
    path.unlink(missing_ok=True)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def write_compressed_file(path: Path, chunks: Iterable[bytes], feed: Feed) -> str:
    """Compress `chunks` to `path` within `feed.max_download_mb`, and return their hex digest."""
    hasher = xxh3_128()
    size_bytes = 0
    with _open_compressor(path) as file:
        for chunk in chunks:
            size_bytes += len(chunk)
            validate_download_size(size_bytes, feed)
            hasher.update(chunk)
            file.write(chunk)
    return hasher.hexdigest()


@contextmanager
def _open_compressor(path: Path) -> Iterator[zstd.ZstdFile]:
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: 1,
        zstd.CompressionParameter.checksum_flag: 1,
        zstd.CompressionParameter.nb_workers: 2,
    }
    with path.open("wb") as file:
        with zstd.ZstdFile(file, "wb", options=options) as compressor:
            # Start a frame, so that an empty download is a valid zstd file.
            compressor.write(b"")
            yield compressor
        file.flush()
        os.fsync(file.fileno())


def has_same_content(path: Path, read_chunks: Callable[[], Iterator[bytes]]) -> bool:
    """Return whether the archived file at `path` has the content that `read_chunks` yields.

    Hashing the content is much cheaper than compressing it again.
    """
    chunks = read_chunks()
    first_chunk = next(chunks, b"")
    try:
        with open_archived_file(path) as file:
            # Most new files differ in their first chunk, which saves reading them twice.
            if file.read(len(first_chunk)) != first_chunk:
                return False
    except InvalidFeedError:
        return False
    hasher = xxh3_128(first_chunk)
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest() in path.name


def validate_download_size(size_bytes: int, feed: Feed) -> None:
    """Raise `InvalidFeedError` if `size_bytes` exceeds `feed.max_download_mb`."""
    if size_bytes > feed.max_download_mb * BYTES_PER_MEGABYTE:
        raise InvalidFeedError(
            f"the file is over {feed.max_download_mb} MB: if that is right, raise max_download_mb"
        )


def build_archive_file_name(digest: str) -> str:
    """Return a file name that contains `digest` and sorts by creation time."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{digest}{ARCHIVE_SUFFIX}"


@contextmanager
def open_archived_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield the decompressed stream of `path`. Raise `InvalidFeedError` if the file is corrupt."""
    try:
        with zstd.ZstdFile(path) as file:
            yield cast(io.BufferedReader, file)
    except (zstd.ZstdError, EOFError):
        raise InvalidFeedError(f"the kept copy is damaged: delete {path} to have it fetched again") from None


def prune_archived_files(
    state_directory: Path, feed_name: str, feed: Feed, files_in_use: Collection[str | None]
) -> None:
    """Delete the oldest archived files beyond `feed.keep_files` and `feed.keep_mb`.

    `files_in_use`, relative to `state_directory`, count first towards the limits and are never deleted.
    """

    def is_unused(path: Path) -> bool:
        return str(path.relative_to(state_directory)) not in files_in_use

    paths = sorted(ensure_feed_directory(state_directory, feed_name).glob(f"*{ARCHIVE_SUFFIX}"), reverse=True)
    paths.sort(key=is_unused)
    total_bytes = 0
    for file_count, path in enumerate(paths, 1):
        total_bytes += path.stat().st_size
        is_over_limit = file_count > feed.keep_files or total_bytes > feed.keep_mb * BYTES_PER_MEGABYTE
        if is_over_limit and is_unused(path):
            path.unlink()

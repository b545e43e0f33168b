"""Reads feed files from the local file system."""

import glob
from collections.abc import Iterator
from pathlib import Path

from shelfsync.core.errors import ShelfsyncError
from shelfsync.feeds.sources.base import CHUNK_BYTES, FeedDownload, FeedSource
from shelfsync.feeds.sources.directory import SourceFile, is_partial_upload, iter_new_files


class LocalDirectory:
    """Implements `SourceDirectory` for a path or glob pattern, absolute or relative to `home_directory`."""

    def __init__(self, home_directory: Path, pattern: str) -> None:
        self._home_directory = home_directory
        self._pattern = Path(pattern).expanduser()

    def list_files(self) -> list[SourceFile]:
        """Return the files that match the source's path or glob pattern."""
        if (self._home_directory / self._pattern).is_file():
            return [self.stat_file(str(self._pattern))]
        # `Path.glob` does not accept an absolute pattern.
        paths = glob.glob(str(self._pattern), root_dir=self._home_directory)  # noqa: PTH207
        return [
            self.stat_file(path)
            for path in paths
            if (self._home_directory / path).is_file() and not is_partial_upload(path)
        ]

    def stat_file(self, path: str) -> SourceFile:
        """Return the metadata of `path`. The modification time is never 0, which would mean unknown."""
        metadata = (self._home_directory / path).stat()
        return SourceFile(metadata.st_mtime_ns or 1, path, metadata.st_size, metadata.st_ctime_ns)

    def read_chunks(self, path: str) -> Iterator[bytes]:
        """Yield the content of the file at `path`."""
        try:
            with (self._home_directory / path).open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
        except OSError as error:
            raise ShelfsyncError(f"{path} cannot be read ({error.strerror})") from None


def iter_downloads(source: FeedSource, version: list[str]) -> Iterator[FeedDownload]:
    """Yield the local files that are new since `version`."""
    yield from iter_new_files(LocalDirectory(source.home.path, source.address), source.feed, version)

"""Lists and reads the image files in a local, FTP or SFTP directory, or in a zip file.

Only paths from the source's own listing are read. A name in a feed is never used as a path.
"""

import os
import posixpath
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec import json

from shelfsync.core.errors import ParseError, ShelfsyncError, TransientError
from shelfsync.core.hashing import compute_feed_fingerprint
from shelfsync.feeds import archive
from shelfsync.feeds.image_archive import MAX_IMAGE_BYTES, TOO_LARGE_MESSAGE
from shelfsync.feeds.sources.address import iter_downloads
from shelfsync.feeds.sources.base import FeedSource
from shelfsync.feeds.sources.directory import is_partial_upload

if TYPE_CHECKING:
    from shelfsync.feeds.sources.directory import SourceDirectory

MAX_DIRECTORY_DEPTH = 8
_UTF8_NAME_FLAG = 0x800

# The name of each entry of a directory, with a file's version, or None for a subdirectory.
_DirectoryEntries = Iterable[tuple[str, str | None]]


class ImageSource(NamedTuple):
    """An open source of image files."""

    # By relative path, a text that changes when the file does.
    versions_by_path: dict[str, str]
    # Returns at least `MAX_IMAGE_BYTES + 1` bytes of a larger file. Raises `ParseError` if it is unreadable.
    read_file: Callable[[str], bytes]


@contextmanager
def open_image_source(source: FeedSource, download_directory: Path) -> Iterator[ImageSource]:
    """Yield the images at `source`. A remote zip file is kept in `download_directory`."""
    scheme = source.address.partition("://")[0].lower() if "://" in source.address else ""
    local_path = source.home.path / Path(source.address).expanduser()
    if not scheme and local_path.is_dir():
        yield _open_local_directory(local_path.resolve())
    elif not scheme and local_path.is_file():
        yield from _open_zip_file(local_path)
    elif scheme in ("ftp", "ftps", "sftp") and not source.address.lower().endswith(".zip"):
        yield from (_open_sftp_directory if scheme == "sftp" else _open_ftp_directory)(source)
    else:
        yield from _open_zip_file(_download_zip_file(source, download_directory))


def _list_recursively(
    list_entries: Callable[[str], _DirectoryEntries], directory: str = "", depth: int = 0
) -> dict[str, str]:
    """Return the version of each file below `directory`, except hidden and incomplete ones."""
    versions_by_path = {}
    for name, version in list(list_entries(directory)):
        if name.startswith(".") or "/" in name or is_partial_upload(name):
            continue
        path = posixpath.join(directory, name)
        if version is not None:
            versions_by_path[path] = version
        elif depth < MAX_DIRECTORY_DEPTH:
            versions_by_path |= _list_recursively(list_entries, path, depth + 1)
    return versions_by_path


def _open_local_directory(root: Path) -> ImageSource:
    def list_entries(directory: str) -> _DirectoryEntries:
        with os.scandir(root / directory) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if os.access(entry, os.R_OK | os.X_OK):
                        yield entry.name, None
                elif entry.is_file(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        metadata = entry.stat()
                        yield entry.name, f"{metadata.st_size} {metadata.st_mtime_ns} {metadata.st_ctime_ns}"

    def read_file(path: str) -> bytes:
        # The file may have been replaced with a symbolic link since it was listed.
        if not Path(os.path.realpath(root / path)).is_relative_to(root):
            raise ParseError("the file is outside the image directory")
        try:
            with (root / path).open("rb") as file:
                return file.read(MAX_IMAGE_BYTES + 1)
        except OSError as error:
            raise ParseError(f"the file cannot be read ({error.strerror})") from None

    return ImageSource(_list_recursively(list_entries), read_file)


def _open_zip_file(zip_path: Path) -> Iterator[ImageSource]:
    try:
        zip_file = zipfile.ZipFile(zip_path)
    except zipfile.BadZipFile:
        raise ShelfsyncError("the source is neither a directory nor a complete zip file") from None
    members_by_path = {
        _decode_member_name(member): member for member in zip_file.infolist() if not member.is_dir()
    }

    def read_file(path: str) -> bytes:
        try:
            with zip_file.open(members_by_path[path]) as file:
                return file.read(MAX_IMAGE_BYTES + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise ParseError(f"the zip member cannot be read ({error})") from None

    with zip_file:
        versions = {path: f"{member.file_size} {member.CRC}" for path, member in members_by_path.items()}
        yield ImageSource(versions, read_file)


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    """Return the member's name. Some programs write UTF-8 without setting the flag for it."""
    if not member.flag_bits & _UTF8_NAME_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _download_zip_file(source: FeedSource, directory: Path) -> Path:
    """Return the path of the source's file, after downloading it if it has changed."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    zip_path = directory / "images.zip"
    version_path = directory / "version.json"
    fingerprint = compute_feed_fingerprint(source.address, source.username)
    version: list[str] = []
    if zip_path.exists() and version_path.exists():
        with suppress(ValueError):
            stored_fingerprint, *stored_version = json.decode(version_path.read_bytes(), type=list[str])
            version = stored_version if stored_fingerprint == fingerprint else []
    with closing(iter_downloads(source, version)) as downloads:
        for download in downloads:
            with archive.reserve_temporary_path(directory, "images.draft") as temporary_path:
                with temporary_path.open("wb") as file:
                    for chunk in download.chunks:
                        file.write(chunk)
                        archive.validate_download_size(file.tell(), source.feed)
                temporary_path.replace(zip_path)
            version_path.write_bytes(json.encode([fingerprint, *download.get_version()]))
    return zip_path


def _open_ftp_directory(source: FeedSource) -> Iterator[ImageSource]:
    import ftplib

    from shelfsync.feeds.sources import ftp

    with ftp.connect_to_server(source) as connection:
        root = ftp.FtpDirectory(connection, posixpath.join(unquote(urlsplit(source.address).path[1:]), "*"))

        def list_entries(directory: str) -> _DirectoryEntries:
            for name, facts in connection.mlsd(ftp.encode_for_wire(directory)):
                if facts.get("type", "").lower() == "file":
                    yield ftp.decode_from_wire(name), f"{facts.get('size')} {facts.get('modify')}"
                elif facts.get("type", "").lower() == "dir":
                    yield ftp.decode_from_wire(name), None

        try:
            versions = _list_recursively(list_entries)
        except ftplib.error_perm:
            # Without MLSD, a listing does not distinguish subdirectories.
            versions = {file.path: f"{file.size_bytes} {file.modified_ns}" for file in root.list_files()}
        connection.voidcmd("TYPE I")
        yield ImageSource(versions, lambda path: _read_remote_file(root, path))


def _open_sftp_directory(source: FeedSource) -> Iterator[ImageSource]:
    from shelfsync.feeds.sources import sftp

    root = unquote(urlsplit(source.address).path).removeprefix("/~/") or "."
    with sftp.connect_to_server(source) as client:

        def list_entries(directory: str) -> _DirectoryEntries:
            path = posixpath.join(root, directory).encode(errors="surrogateescape")
            for entry in client.listdir_attr(path):  # type: ignore[arg-type]
                if stat.S_ISREG(entry.st_mode or 0):
                    yield entry.filename, f"{entry.st_size} {entry.st_mtime}"
                elif stat.S_ISDIR(entry.st_mode or 0):
                    yield entry.filename, None

        reader = sftp.SftpDirectory(client, root)
        versions = _list_recursively(list_entries)
        yield ImageSource(versions, lambda path: _read_remote_file(reader, posixpath.join(root, path)))


def _read_remote_file(directory: "SourceDirectory", path: str) -> bytes:
    """Return the file's content. A lost connection raises `TransientError`, which ends the whole fetch."""
    content = bytearray()
    try:
        if directory.stat_file(path).size_bytes > MAX_IMAGE_BYTES:
            raise ParseError(TOO_LARGE_MESSAGE)
        for chunk in directory.read_chunks(path):
            content += chunk
            if len(content) > MAX_IMAGE_BYTES:
                raise TransientError(f"the download of {path!r} exceeds the size that the server reported")
    except (TransientError, ParseError):
        raise
    except ShelfsyncError as error:
        raise ParseError(str(error)) from None
    return bytes(content)

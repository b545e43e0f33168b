"""Delivers a file to a local, FTP or SFTP directory, by uploading it under a temporary name and renaming it.

The temporary file is created empty before the intent is recorded, and only the rename removes it. So while it
exists, the order has certainly not been delivered, even if the supplier moves delivered files away.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from shelfsync.core.errors import ShelfsyncError
from shelfsync.model.routing import SendState
from shelfsync.resources.orders.destinations.base import (
    Delivery,
    Destination,
    FileRejectedError,
    NotDeliveredError,
)


class WritableDirectory(Protocol):
    """The file operations that each protocol implements. They raise `ShelfsyncError`."""

    def has_file(self, name: str) -> bool: ...
    def write_file(self, name: str, content: bytes) -> None: ...
    def rename_file(self, old_name: str, new_name: str) -> None: ...
    def delete_file(self, name: str) -> None: ...


class DirectoryDestination(Destination):
    """A destination that is a directory."""

    batch_size = 25

    def __init__(self, directory: WritableDirectory) -> None:
        self._directory = directory

    def prepare_delivery(self, delivery: Delivery) -> None:
        if self._directory.has_file(delivery.file_name):
            raise FileRejectedError(f"the destination already has a file {delivery.file_name}")
        self._directory.write_file(_get_temporary_name(delivery.attempt_id), b"")

    def deliver_file(self, delivery: Delivery, content: bytes) -> None:
        temporary_name = _get_temporary_name(delivery.attempt_id)
        self._directory.write_file(temporary_name, content)
        self._directory.rename_file(temporary_name, delivery.file_name)

    def cancel_delivery(self, delivery: Delivery) -> SendState:
        temporary_name = _get_temporary_name(delivery.attempt_id)
        if not self._directory.has_file(temporary_name):
            return SendState.SENT if self._directory.has_file(delivery.file_name) else SendState.UNKNOWN
        # This fails if a delayed rename has come first.
        self._directory.delete_file(temporary_name)
        # On object storage, a rename is a copy and a deletion, and can stop between them.
        return SendState.UNKNOWN if self._directory.has_file(delivery.file_name) else SendState.UNSENT

    def verify_access(self) -> str:
        old_name, new_name = _get_temporary_name(uuid4().hex), _get_temporary_name(uuid4().hex)
        self._directory.write_file(old_name, b"")
        self._directory.rename_file(old_name, new_name)
        if not self._directory.has_file(new_name):
            raise NotDeliveredError("the server does not report a file that was just written")
        self._directory.delete_file(new_name)
        return "an empty temporary file was written, renamed and deleted"


def _get_temporary_name(attempt_id: str) -> str:
    return f".shelfsync-{attempt_id}.part"


class LocalDirectory:
    """Implements `WritableDirectory`. It flushes to disk, as the files are evidence after a power loss."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise ShelfsyncError(f"the directory {path} does not exist")
        self._path = path

    def has_file(self, name: str) -> bool:
        with self._translate_errors():
            return (self._path / name).exists()

    def write_file(self, name: str, content: bytes) -> None:
        with self._translate_errors(), (self._path / name).open("wb") as file:
            # Another account may collect the file, so it is as readable as its directory.
            os.fchmod(file.fileno(), 0o600 | self._path.stat().st_mode & 0o064)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def rename_file(self, old_name: str, new_name: str) -> None:
        with self._translate_errors():
            (self._path / old_name).rename(self._path / new_name)
            descriptor = os.open(self._path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def delete_file(self, name: str) -> None:
        with self._translate_errors():
            (self._path / name).unlink()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ShelfsyncError(f"{self._path} cannot be written ({error.strerror})") from None

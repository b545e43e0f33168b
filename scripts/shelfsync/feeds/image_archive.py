"""Stores image files in `state/images/` under the hash of their bytes.

A product's content has a reference, `file:` and the stored file's name, where it would have an image's URL.
"""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from shelfsync.core.errors import ParseError
from shelfsync.core.hashing import hash_bytes

REFERENCE_PREFIX = "file:"
# Shopify's limit for a staged upload.
MAX_IMAGE_BYTES = 20 << 20
TOO_LARGE_MESSAGE = f"the file is larger than Shopify's limit of {MAX_IMAGE_BYTES >> 20} MB"

_SIGNATURES_BY_EXTENSION = {
    "jpg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "heic": rb"....ftyphei[cx]",
}


def compute_image_reference(content: bytes) -> str:
    """Return the reference for `content`. Raise `ParseError` unless it is an image that Shopify accepts."""
    if len(content) > MAX_IMAGE_BYTES:
        raise ParseError(TOO_LARGE_MESSAGE)
    for extension, signature in _SIGNATURES_BY_EXTENSION.items():
        if re.match(signature, content, re.DOTALL):
            return f"{REFERENCE_PREFIX}{hash_bytes(content)}.{extension}"
    raise ParseError("the file is not a JPEG, PNG, GIF, WebP or HEIC image")


class ImageArchive:
    """The stored image files of all feeds."""

    def __init__(self, state_directory: Path) -> None:
        self._directory = state_directory / "images"

    def get_path(self, reference: str) -> Path:
        return self._directory / Path(reference.removeprefix(REFERENCE_PREFIX)).name

    def list_references(self) -> set[str]:
        """Return the references of the stored files."""
        return {REFERENCE_PREFIX + path.name for path in self._directory.glob("*")}

    def save_image(self, reference: str, content: bytes) -> None:
        """Store `content` atomically under `reference`."""
        self._directory.mkdir(mode=0o700, exist_ok=True)
        temporary_path = self._directory / f"{uuid4().hex}.draft"
        temporary_path.write_bytes(content)
        temporary_path.replace(self.get_path(reference))

    def start_retention(self, references: Iterable[str]) -> None:
        """Record that `references` were in use until now, because `undo` may need their files."""
        for path in filter(Path.exists, map(self.get_path, references)):
            path.touch()

    def delete_expired_images(self, used_references: set[str], retention_days: float) -> None:
        """Delete the files outside `used_references` that have not been in use for `retention_days`."""
        cutoff = time.time() - retention_days * 86_400
        for path in map(self.get_path, self.list_references() - used_references):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < cutoff:
                    path.unlink()

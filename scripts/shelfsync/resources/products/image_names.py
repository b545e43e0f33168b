"""Splits an image cell into URLs and file names, and matches those names with a source's files."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

_URL_START = re.compile(r"(?<![\s,;|])[\s,;|]++(?=https?://)")
# A name may contain a space or a comma, so those separate names only after an extension.
_IMAGE_EXTENSION_AND_SEPARATOR = re.compile(r"(\.(?:jpe?g|png|gif|webp|heic))[\s,;|]+", re.IGNORECASE)


def is_url(text: str) -> bool:
    return "://" in text


def split_image_cell(text: str) -> list[str]:
    """Return the distinct URLs and file names in `text`, in order."""
    entries = []
    for line in _IMAGE_EXTENSION_AND_SEPARATOR.sub("\\1\n", _URL_START.sub("\n", text)).splitlines():
        entries += re.split(r";\s", line) if is_url(line) else re.split("[;|]", line)
    return list(dict.fromkeys(filter(None, (entry.strip(" \t,;|") for entry in entries))))


def normalize_file_name(name: str) -> str:
    """Return the key for comparing paths, ignoring case, Unicode composition and the kind of slash."""
    # A listing has surrogates for a name that is not UTF-8.
    raw_name = name.encode(errors="surrogateescape")
    name = raw_name.decode("latin-1")
    with suppress(UnicodeDecodeError):
        name = raw_name.decode()
    parts = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


class FileNameMatcher:
    """Finds the path in a source's listing that a normalized name stands for."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths_by_name: dict[str, list[str]] = {}
        self._paths_by_suffix: dict[str, list[str]] = {}
        for path in paths:
            parts = normalize_file_name(path).split("/")
            self._paths_by_name.setdefault("/".join(parts), []).append(path)
            for index in range(1, len(parts)):
                self._paths_by_suffix.setdefault("/".join(parts[index:]), []).append(path)

    def find_path(self, name: str) -> str | None:
        """Return the only path that equals `name`, else that ends with it, else that it ends with."""
        parts = name.split("/")
        if ".." in parts:
            return None
        paths = self._paths_by_name.get(name) or self._paths_by_suffix.get(name)
        for index in range(1, len(parts)):
            paths = paths or self._paths_by_name.get("/".join(parts[index:]))
        return paths[0] if paths and len(paths) == 1 else None

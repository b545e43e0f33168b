"""Reads a `sku_map`: a CSV file that gives the shop's SKU for a supplier's article number."""

import csv
import io
from functools import cached_property
from pathlib import Path

from shelfsync.core.errors import ConfigError
from shelfsync.core.hashing import hash_bytes
from shelfsync.core.parsing.cells import clean_code_cell, normalize_header
from shelfsync.core.skus import normalize_sku

_COLUMNS = ("supplier_sku", "sku")
_DELIMITERS = ",;\t"


class SkuMap:
    """The file at `path`, which is parsed only when an item is looked up."""

    def __init__(self, path: Path) -> None:
        """Read the file. Raise `ConfigError` if that fails, or if its header lacks a column."""
        self._path = path
        try:
            data = path.read_bytes()
            self._text = data.decode("utf-8-sig")
        except OSError as error:
            raise ConfigError(f"the sku_map {path} cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise ConfigError(f"the sku_map {path} is not UTF-8: save it as CSV UTF-8.") from None
        self.fingerprint = hash_bytes(data)
        header_line = self._text.partition("\n")[0].partition("\r")[0]
        self._delimiter = max(_DELIMITERS, key=header_line.count)
        headers = [normalize_header(cell.strip('" ')) for cell in header_line.split(self._delimiter)]
        if not set(map(normalize_header, _COLUMNS)) <= set(headers):
            raise ConfigError(
                f"the sku_map {path} needs the columns {' and '.join(_COLUMNS)} in its first line."
            )
        self._indexes = [headers.index(normalize_header(column)) for column in _COLUMNS]

    def list_skus(self, number: str) -> list[str]:
        """Return the distinct SKUs for `number`, in any spelling if the file lacks the exact one."""
        skus_by_number = self.entries.get(normalize_sku(number), {})
        skus = skus_by_number.get(number) or [sku for skus in skus_by_number.values() for sku in skus]
        return list(dict.fromkeys(skus))

    @cached_property
    def entries(self) -> dict[str, dict[str, list[str]]]:
        """The SKUs by normalized and then by exact number. Raises `ConfigError` for malformed CSV."""
        entries: dict[str, dict[str, list[str]]] = {}
        reader = csv.reader(io.StringIO(self._text, newline=""), delimiter=self._delimiter, strict=True)
        try:
            next(reader)
            for cells in reader:
                number, sku = (
                    clean_code_cell(cells[index]) if index < len(cells) else "" for index in self._indexes
                )
                if number and sku:
                    entries.setdefault(normalize_sku(number), {}).setdefault(number, []).append(sku)
        except csv.Error as error:
            raise ConfigError(
                f"the sku_map {self._path} is malformed in line {reader.line_num}: {error}."
            ) from None
        return entries

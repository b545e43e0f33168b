"""The steps in `[feeds.NAME.transforms]`, and their map files."""

import csv
import re
from pathlib import Path

from shelfsync.config.products import TEMPLATE_PLACEHOLDER_PATTERN
from shelfsync.config.section import ConfigSection, NonBlankString
from shelfsync.core.errors import ConfigError

VALUE_PLACEHOLDER = "{value}"
_MAP_FILE_DELIMITERS = "\t;,"

ValueMap = dict[str, str | int]


class TransformStep(ConfigSection, kw_only=True, frozen=True, omit_defaults=True):
    """One rewrite of a value. Exactly one attribute is set."""

    # `load_config` replaces the path of a map file with the file's entries.
    map: ValueMap | NonBlankString | None = None
    # A regular expression and its replacement.
    replace: tuple[str, str] | None = None
    template: NonBlankString | None = None

    def validate_settings(self) -> None:
        """Raise `ValueError` if the step cannot be applied. The caller adds the step's key to the message."""
        if [self.map, self.replace, self.template].count(None) != 2:
            raise ValueError("set exactly one of map, replace and template")
        if self.replace:
            try:
                re.compile(self.replace[0]).sub(self.replace[1], "")
            except (re.error, IndexError, OverflowError) as error:
                raise ValueError(
                    f"replace = {list(self.replace)} is not a regular expression and its replacement: {error}"
                ) from None
        for match in TEMPLATE_PLACEHOLDER_PATTERN.finditer(self.template or ""):
            if match[0] != VALUE_PLACEHOLDER:
                raise ValueError(f"the template has {match[0]}, but its only placeholder is {{value}}")


def read_map_file(path: Path) -> ValueMap:
    """Return the entries of a CSV file whose rows have a value and its replacement.

    A header row is read as one more entry. Raise `ConfigError` if the file is missing or malformed.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise ConfigError(f"the map file {path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"the map file {path} is not UTF-8 text: save it as UTF-8") from None
    first_line = next(filter(str.strip, lines), "")
    unquoted_text = re.sub(r'"[^"]*"', "", first_line)
    delimiter = next((character for character in _MAP_FILE_DELIMITERS if character in unquoted_text), ",")
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    entries: ValueMap = {}
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells):
                continue
            if len(cells) < 2 or any(cells[2:]):
                raise csv.Error(f"expected 2 cells, a value and its replacement, but found {len(cells)}")
            if entries.setdefault(cells[0], cells[1]) != cells[1]:
                raise csv.Error(f"{cells[0]!r} is mapped to both {entries[cells[0]]!r} and {cells[1]!r}")
    except csv.Error as error:
        raise ConfigError(f"the map file {path}, line {reader.line_num}: {error}") from None
    if not entries:
        raise ConfigError(f"the map file {path} is empty")
    return entries

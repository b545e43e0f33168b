"""Combines several sheets of a workbook, each of which has been converted to CSV, into one table."""

import csv
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.feeds.formats.layout import MAX_COLUMNS, DelimitedLayout

ALL_SHEETS = "*"

# A normalized header, and the number of earlier columns with the same header.
_ColumnKey = tuple[str, int]


def write_sheet_union(
    sheets: Sequence[tuple[Path, DelimitedLayout]], path: Path, *, has_header: bool
) -> None:
    """Write the rows of all `sheets` to the CSV file `path`, aligning their columns by header."""
    header_by_key: dict[_ColumnKey, str] = {}
    for _, layout in sheets:
        for key, header in zip(_list_column_keys(layout.headers), layout.headers, strict=True):
            header_by_key.setdefault(key, header)
    if len(header_by_key) > MAX_COLUMNS:
        raise InvalidFeedError(f"the sheets have over {MAX_COLUMNS} different columns")
    with path.open("w", encoding="utf-8", newline="") as output_file:
        writer = csv.writer(output_file, delimiter=sheets[0][1].delimiter, quoting=csv.QUOTE_ALL)
        if has_header:
            writer.writerow(header_by_key.values())
        for sheet_path, layout in sheets:
            column_keys = _list_column_keys(layout.headers)
            with sheet_path.open(encoding="utf-8", newline="") as sheet_file:
                lines = islice(sheet_file, layout.leading_line_count, None)
                for cells in filter(any, csv.reader(lines, delimiter=layout.delimiter)):
                    cell_by_key = dict(zip(column_keys, cells, strict=False))
                    writer.writerow([cell_by_key.get(key, "") for key in header_by_key])


def _list_column_keys(headers: list[str]) -> list[_ColumnKey]:
    counts: Counter[str] = Counter()
    keys = []
    for header in map(normalize_header, headers):
        keys.append((header, counts[header]))
        counts[header] += 1
    return keys

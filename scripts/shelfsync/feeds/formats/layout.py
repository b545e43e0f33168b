"""Detects the delimiter, the header row and the row width from the first lines of delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.feeds.formats.table import MAX_CELL_LENGTH

# A tie goes to the earlier delimiter, which is rarer within values.
DELIMITERS = "\t|;,"
MAX_LINES_ABOVE_HEADER = 50
WIDTH_SAMPLE_ROWS = 200
MAX_COLUMNS = 2000

csv.field_size_limit(MAX_CELL_LENGTH)

# Excel's `sep=;` on the first line.
_SEP_DIRECTIVE_PATTERN = re.compile(r'"?sep=(.)"?[,;\t|]*\s*', re.IGNORECASE)


class DelimitedLayout(NamedTuple):
    """The structure of a delimited file."""

    delimiter: str
    # Empty strings if the file has no header row.
    headers: list[str]
    # The cells in a complete row. In some files the rows have a trailing delimiter that the header lacks.
    cell_count: int
    # The lines before the first data row.
    leading_line_count: int
    # Whether rows omit their trailing blank cells.
    is_ragged: bool
    # The number of rows from which `cell_count` was inferred.
    sampled_row_count: int

    def get_min_cell_count(self) -> int:
        """Return the minimum number of cells in a row that is neither ragged nor truncated."""
        named_columns = [number for number, header in enumerate(self.headers, 1) if header.strip()]
        return named_columns[-1] if named_columns else self.cell_count


class HeaderCandidate(NamedTuple):
    """A row that may be the table's first, as parsed with one delimiter."""

    delimiter: str
    first_row: list[str]
    # The lines up to and including this row.
    leading_line_count: int


def detect_layout(lines: list[str], feed: Feed) -> DelimitedLayout:
    """Return the layout of the file that starts with `lines`. Raise `InvalidFeedError` if it is no table."""
    _validate_text(lines)
    expected_headers = {
        normalize_header(column) for column in feed.list_required_columns() if isinstance(column, str)
    }
    if feed.has_header() and expected_headers:
        candidate = find_header_row(lines, expected_headers.__contains__, feed.delimiter)
    else:
        candidate = _find_first_row(lines, feed)
    return build_layout(lines, candidate, feed)


def build_layout(lines: list[str], candidate: HeaderCandidate, feed: Feed) -> DelimitedLayout:
    """Return the layout of the table in `lines` that starts at `candidate`."""
    if len(candidate.first_row) > MAX_COLUMNS:
        raise InvalidFeedError(f"the file has over {MAX_COLUMNS} columns")
    headers = candidate.first_row if feed.has_header() else [""] * len(candidate.first_row)
    data_lines = lines[candidate.leading_line_count :]
    row_counts = _count_rows_by_width(data_lines, candidate.delimiter)
    most_common_width = row_counts.most_common(1)[0][0] if row_counts else 0
    layout = DelimitedLayout(
        delimiter=candidate.delimiter,
        headers=headers,
        cell_count=max(len(headers), most_common_width),
        leading_line_count=candidate.leading_line_count,
        is_ragged=False,
        sampled_row_count=row_counts.total(),
    )
    # Exclude the last line, which may be truncated.
    widths = _count_rows_by_width(data_lines[:-1], candidate.delimiter)
    return layout._replace(is_ragged=any(1 < width < layout.get_min_cell_count() for width in widths))


def _validate_text(lines: list[str]) -> None:
    if not any(line.strip() for line in lines):
        raise InvalidFeedError("the file is empty")
    if "\0" in lines[0]:
        raise InvalidFeedError(
            'the file is in none of the known formats: for UTF-16 without a BOM, set encoding = "utf-16-le"'
        )


def find_header_row(
    lines: list[str], is_expected_header: Callable[[str], bool], delimiter: str | None
) -> HeaderCandidate:
    """Return the row with the most expected headers, or the first regular row if no row has any.

    A tie goes to the row with the most non-blank cells, because a title line may equal a header.
    """
    candidates = list(_iter_candidates(lines, delimiter))

    def count_expected_headers(candidate: HeaderCandidate) -> int:
        return sum(map(is_expected_header, set(map(normalize_header, candidate.first_row[:MAX_COLUMNS]))))

    def rank_candidate(candidate: HeaderCandidate) -> tuple[int, int, int]:
        return (
            count_expected_headers(candidate),
            _count_filled_cells(candidate),
            -candidate.leading_line_count,
        )

    best = max(candidates, key=rank_candidate)
    return best if count_expected_headers(best) else _find_regular_row(lines, candidates)


def _find_first_row(lines: list[str], feed: Feed) -> HeaderCandidate:
    """Return the table's first row for a feed that maps its columns by number."""
    candidates = list(_iter_candidates(lines, feed.delimiter))
    min_width = max(column for column in feed.list_required_columns() if isinstance(column, int))
    wide_candidates = [candidate for candidate in candidates if len(candidate.first_row) >= min_width]
    row = _find_regular_row(lines, wide_candidates or candidates)
    if not feed.has_header():
        # With no header to end them, title lines count as rows: a spurious SKU is safer than a lost one.
        has_sep_directive = _SEP_DIRECTIVE_PATTERN.fullmatch(lines[0])
        return row._replace(leading_line_count=1 if has_sep_directive else 0)
    if not row.first_row[-1].strip():
        # The data rows may have a trailing delimiter that the header, on the line above, lacks.
        for candidate in candidates:
            if (
                candidate.delimiter == row.delimiter
                and candidate.leading_line_count == row.leading_line_count - 1
                and _count_filled_cells(candidate) == len(row.first_row) - 1
            ):
                return candidate
    return row


def _find_regular_row(lines: list[str], candidates: list[HeaderCandidate]) -> HeaderCandidate:
    """Return the first row of the most common width, under the delimiter that gives the most even table."""
    delimiters = {candidate.delimiter for candidate in candidates}
    row_counts_by_delimiter = {delimiter: _count_rows_by_width(lines, delimiter) for delimiter in delimiters}

    def rank_candidate(candidate: HeaderCandidate) -> tuple[bool, bool, float]:
        row_counts = row_counts_by_delimiter[candidate.delimiter]
        width = len(candidate.first_row)
        return width > 1, _count_filled_cells(candidate) > 1, row_counts[width] / (row_counts.total() or 1)

    return max(candidates, key=rank_candidate)


def _iter_candidates(lines: list[str], configured_delimiter: str | None) -> Iterator[HeaderCandidate]:
    """Yield each of the first lines as parsed with each possible delimiter."""
    directive = _SEP_DIRECTIVE_PATTERN.fullmatch(lines[0])
    delimiters = directive[1] if directive and directive[1] in DELIMITERS else DELIMITERS
    first_index = 1 if directive and len(lines) > 1 else 0
    for delimiter in configured_delimiter or delimiters:
        for index in range(first_index, min(len(lines), MAX_LINES_ABOVE_HEADER + 1)):
            reader = csv.reader(
                islice(lines, index, None), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            try:
                yield HeaderCandidate(delimiter, next(reader), index + reader.line_num)
            except csv.Error:
                yield HeaderCandidate(delimiter, _split_malformed_line(lines[index], delimiter), index + 1)


def _split_malformed_line(line: str, delimiter: str) -> list[str]:
    """Split a line with unbalanced quotes at every delimiter, and unquote the fully quoted cells."""
    cells = [cell.strip() for cell in line.split(delimiter, MAX_COLUMNS)]
    return [
        cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
        for cell in cells
    ]


def _count_filled_cells(candidate: HeaderCandidate) -> int:
    return sum(1 for cell in candidate.first_row if cell.strip())


def _count_rows_by_width(lines: list[str], delimiter: str) -> Counter[int]:
    """Count the first `WIDTH_SAMPLE_ROWS` rows by cell count, skipping blank and malformed ones."""
    row_counts: Counter[int] = Counter()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for _ in range(WIDTH_SAMPLE_ROWS):
        try:
            cells = next(reader, [])
        except csv.Error:
            continue
        if any(cell.strip() for cell in cells):
            row_counts[len(cells)] += 1
    return row_counts

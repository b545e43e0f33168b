"""Resolves the configuration's column references against a file's headers."""

from collections import Counter
from collections.abc import Iterable, Sequence

from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.cells import clean_text_cell, normalize_header, quote_truncated
from shelfsync.core.plurals import format_count

MAX_HEADERS_IN_MESSAGE = 30


def build_cell_keys(headers: Sequence[str]) -> list[str]:
    """Return the key of each column in a stored row: its header, plus `#NUMBER` if blank or duplicated."""
    header_counts = Counter(map(normalize_header, headers))
    cell_keys = []
    for column_number, header in enumerate(headers, 1):
        normalized_header = normalize_header(header)
        is_unique = normalized_header and header_counts[normalized_header] == 1
        cell_keys.append(clean_text_cell(header) + ("" if is_unique else f"#{column_number}"))
    return cell_keys


def get_column_index(column: str | int, headers: Sequence[str]) -> int:
    """Return the 0-based index of `column`, which is a header or a 1-based column number.

    Raise `InvalidFeedError` if the column is missing or ambiguous.
    """
    if isinstance(column, int):
        if column > len(headers):
            raise InvalidFeedError(
                f"the file has {format_count(len(headers), 'column[s]')}, so there is no column {column}"
            )
        return column - 1
    normalized_column = normalize_header(column)
    indexes = [index for index, header in enumerate(headers) if normalize_header(header) == normalized_column]
    if not indexes:
        raise InvalidFeedError(format_missing_columns([column], headers))
    if len(indexes) == 1:
        return indexes[0]
    if headers.count(column) == 1:
        return headers.index(column)
    column_numbers = " and ".join(str(index + 1) for index in indexes)
    raise InvalidFeedError(
        f"columns {column_numbers} are all called {column!r}: map the one you mean by its number"
    )


def list_column_indexes(columns: Sequence[str | int], headers: Sequence[str]) -> list[int]:
    """Return the indexes of `columns`, skipping the names that are not in `headers`."""
    missing_columns = list_missing_columns(columns, headers)
    return [get_column_index(column, headers) for column in columns if column not in missing_columns]


def list_missing_columns(columns: Iterable[str | int], headers: Sequence[str]) -> list[str]:
    """Return the names in `columns` that are not in `headers`. Column numbers are ignored."""
    normalized_headers = set(map(normalize_header, headers))
    return [
        column
        for column in columns
        if isinstance(column, str) and normalize_header(column) not in normalized_headers
    ]


def format_missing_columns(missing_columns: Sequence[str], headers: Sequence[str]) -> str:
    """Return a message that names each missing column, its closest match, and the file's headers."""
    from difflib import get_close_matches

    clauses = []
    for column in missing_columns:
        matches = get_close_matches(column, headers, 1)
        suggestion = f" (did you mean {matches[0]!r}?)" if matches else ""
        clauses.append(f"no column {column!r}{suggestion}")
    header_list = ", ".join(map(quote_truncated, headers[:MAX_HEADERS_IN_MESSAGE]))
    return f"the file has {' and '.join(clauses)}; its columns are {header_list}"

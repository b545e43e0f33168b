"""Reads a table of books that are labelled with their correct collections."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import ConfigError, InvalidFeedError
from shelfsync.feeds.formats.containers import open_table
from shelfsync.feeds.formats.delimited import STRAY_QUOTE_WARNING
from shelfsync.feeds.heuristic_locator import HeuristicColumnLocator
from shelfsync.resources.collections.book import Book, compute_work_key

LABEL_SEPARATOR = "|"
# Used if the file has no header with the field's own name.
_ALTERNATIVE_HEADERS_BY_FIELD = {"description": "blurb", "vendor": "publisher", "isbn": "barcode"}
_MAX_HEADER_LIST_LENGTH = 300


class LabelledDataset:
    """The distinct works in a file. Only their labels stay in memory; the books are read on demand."""

    def __init__(
        self, path: Path, headers_by_field: Mapping[str, str], labels_column: str, choices: Sequence[str]
    ) -> None:
        """Read the labels from `path`, ignoring those that are not in `choices`.

        If `choices` is empty, every label becomes a choice. `headers_by_field` overrides the default
        headers of `Book` fields.
        """
        self._path = path
        self._headers_by_field = headers_by_field
        self._labels_column = labels_column
        self.labels_by_work_key: dict[str, frozenset[str]] = {}
        choices_by_normalized_label = {_normalize_label(choice): choice for choice in choices}
        # Works with equal labels share one set, to save memory.
        interned_label_sets: dict[frozenset[str], frozenset[str]] = {}
        for work_key, _, raw_labels in self._iter_labelled_rows():
            if not choices:
                for raw_label in raw_labels:
                    choices_by_normalized_label.setdefault(_normalize_label(raw_label), raw_label)
            row_labels = (
                choices_by_normalized_label[label]
                for label in map(_normalize_label, raw_labels)
                if label in choices_by_normalized_label
            )
            labels = self.labels_by_work_key.get(work_key, frozenset()).union(row_labels)
            self.labels_by_work_key[work_key] = interned_label_sets.setdefault(labels, labels)
        self.choices = list(choices_by_normalized_label.values())
        if not any(interned_label_sets):
            raise ConfigError(
                f"No book in {path.name} has a label from collections.choices in column {labels_column!r}. "
                f"Check --labels, and that multiple labels are separated by {LABEL_SEPARATOR}."
            )

    def read_labelled_books(self, work_keys: Iterable[str]) -> Iterator[tuple[Book, frozenset[str]]]:
        """Yield the first book for each of `work_keys`, with the work's labels, in file order."""
        remaining_work_keys = set(work_keys)
        for work_key, book, _ in self._iter_labelled_rows():
            if work_key in remaining_work_keys:
                remaining_work_keys.remove(work_key)
                yield book, self.labels_by_work_key[work_key]

    def _iter_labelled_rows(self) -> Iterator[tuple[str, Book, list[str]]]:
        """Yield the work key, the book and the raw labels of each row that has a title or a description."""
        title_header = self._headers_by_field.get("title", "title")
        rows = _read_rows(self._path, [title_header, self._labels_column, *self._headers_by_field.values()])
        headers = next(rows, [])
        indexes_by_field = _find_field_indexes(self._path, headers, self._headers_by_field)
        labels_index = _find_column_index(self._path, headers, self._labels_column, "--labels")
        for row in rows:
            # The padding is for rows that are shorter than the header row.
            cells = [cell.strip() for cell in row] + [""] * len(headers)
            book = Book(**{field: cells[index] for field, index in indexes_by_field.items()})
            if book.title or book.description:
                raw_labels = map(str.strip, cells[labels_index].split(LABEL_SEPARATOR))
                yield compute_work_key(book), book, list(filter(None, raw_labels))


def _read_rows(path: Path, expected_headers: list[str]) -> Iterator[list[str]]:
    """Yield the header row, which is located by `expected_headers`, and then the data rows."""
    locator = HeuristicColumnLocator(Feed(source=path.name, columns={"sku": 1}), expected_headers)
    try:
        with path.open("rb") as file, open_table(file, locator) as table:
            yield table.headers
            for batch in table.iter_batches([0]):
                for record in batch.get_records(list(range(len(batch.digests)))):
                    if record.error_message or record.warning_message == STRAY_QUOTE_WARNING:
                        reason = record.error_message or STRAY_QUOTE_WARNING
                        raise InvalidFeedError(f"line {record.line_number} is not valid CSV ({reason})")
                    yield record.cells
    except InvalidFeedError as error:
        raise ConfigError(f"Cannot read {path.name}: {error}.") from None


def _find_field_indexes(
    path: Path, headers: list[str], headers_by_field: Mapping[str, str]
) -> dict[str, int]:
    """Return the column index of each `Book` field that the file has.

    The title, and the fields in `headers_by_field`, are required.
    """
    normalized_headers = {header.strip().casefold() for header in headers}
    resolved_headers = {"title": "title"}
    for field in Book._fields:
        if field in normalized_headers:
            resolved_headers[field] = field
        elif _ALTERNATIVE_HEADERS_BY_FIELD.get(field) in normalized_headers:
            resolved_headers[field] = _ALTERNATIVE_HEADERS_BY_FIELD[field]
    resolved_headers.update(headers_by_field)
    return {
        field: _find_column_index(path, headers, header, f"--column {field}=HEADER")
        for field, header in resolved_headers.items()
    }


def _find_column_index(path: Path, headers: list[str], expected_header: str, option_name: str) -> int:
    """Return the index of `expected_header`, ignoring case, or raise an error that names `option_name`."""
    for index, header in enumerate(headers):
        if header.strip().casefold() == expected_header.casefold():
            return index
    header_list = ", ".join(headers)[:_MAX_HEADER_LIST_LENGTH]
    raise ConfigError(
        f"{path.name} has no column {expected_header!r}. Use {option_name} with one of: {header_list}."
    )


def _normalize_label(label: str) -> str:
    """Return a key that is equal for a title and its handle: "Krimi & Thriller" and "krimi-thriller"."""
    return re.sub(r"\W+", "", label.casefold()) or label

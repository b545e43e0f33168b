"""Implements `fill_by`, `fill_down` and `fill_from`, for exports that have a product's fields on one row."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from shelfsync.config.feeds import LIST_SEPARATOR, TEXT_FIELDS, Feed
from shelfsync.feeds.column_mapping import DEFAULT_ACTIVE_WORDS, normalize_word
from shelfsync.feeds.columns import get_column_index, list_column_indexes
from shelfsync.feeds.formats.table import FeedRecord, RecordBatch


class ForwardFill:
    """Fills blank cells from other rows with the same `fill_by` value.

    Pass all records to `collect_values` first, and then to `build_filled_batch`.
    """

    def __init__(self, feed: Feed, headers: Sequence[str], validate_expansion: Callable[[int], None]) -> None:
        self._validate_expansion = validate_expansion
        self._filled_length = 0
        self._column_count = len(headers)
        self._key_index = get_column_index(feed.fill_by or "", headers)
        self._fill_indexes = set(list_column_indexes(feed.fill_down, headers))
        # An image column collects the values of all rows. Any other takes the first value.
        self._image_indexes = self._fill_indexes & set(
            list_column_indexes(feed.list_columns("image"), headers)
        )
        mapped_indexes = set(list_column_indexes(feed.list_required_columns(), headers))
        self._variant_indexes = mapped_indexes - self._fill_indexes - {self._key_index}
        # By group key and column index, the distinct values in file order.
        self._values_by_group: dict[str, dict[int, dict[str, None]]] = {}

    def collect_values(self, records: Iterable[FeedRecord]) -> None:
        """Remember the non-blank `fill_down` cells of `records`."""
        for record in records:
            group_key = self._get_group_key(record)
            if not group_key:
                continue
            values_by_index = self._values_by_group.setdefault(group_key, {})
            for index in self._fill_indexes:
                cell = record.cells[index].strip()
                if cell and (index in self._image_indexes or index not in values_by_index):
                    values_by_index.setdefault(index, {})[cell] = None

    def build_filled_batch(
        self, records: Iterable[FeedRecord], used_column_indexes: Sequence[int]
    ) -> RecordBatch:
        """Return `records` with their cells filled, excluding the rows that are no items."""
        filled_records = []
        for record in records:
            if self._fill_record(record):
                self._validate_expansion(self._filled_length)
                filled_records.append(record)
        digests = np.array(
            [_compute_digest(record, used_column_indexes) for record in filled_records], np.uint64
        )
        return RecordBatch(digests, lambda indexes: [filled_records[index] for index in indexes])

    def _fill_record(self, record: FeedRecord) -> bool:
        """Fill the cells of `record`, and return whether it is an item."""
        group_key = self._get_group_key(record)
        if not group_key:
            return True
        cells = record.cells
        if not any(cells[index].strip() for index in self._variant_indexes):
            return False
        for index, values in self._values_by_group[group_key].items():
            if index in self._image_indexes or not cells[index].strip():
                cells[index] = LIST_SEPARATOR.join(values)
                self._filled_length += len(cells[index])
        return True

    def _get_group_key(self, record: FeedRecord) -> str:
        """Pad `record` to the table's width and return its `fill_by` cell, or "" if it is malformed."""
        if record.error_message or len(record.cells) <= self._key_index:
            return ""
        record.cells += [""] * (self._column_count - len(record.cells))
        return record.cells[self._key_index].strip()


class ParentFill(ForwardFill):
    """Fills a row from its parent: the row that has the row's `fill_by` value in a `fill_from` column."""

    def __init__(self, feed: Feed, headers: Sequence[str], validate_expansion: Callable[[int], None]) -> None:
        super().__init__(feed, headers, validate_expansion)
        self._prefix_by_parent_key_index = {
            index: f"{normalize_word(headers[index])}:"
            for index in list_column_indexes(feed.fill_from, headers)
        }
        text_columns = [column for field in TEXT_FIELDS for column in feed.list_columns(field)]
        self._text_indexes = set(list_column_indexes(text_columns, headers))
        self._active_indexes = set(list_column_indexes(feed.list_columns("active"), headers))
        self._active_words = DEFAULT_ACTIVE_WORDS | {
            normalize_word(word): is_active for word, is_active in feed.active_words.items()
        }
        self._referenced_keys: set[str] = set()
        # The `fill_down` cells of each possible parent, by column index, under each of its keys.
        self._cells_by_parent_key: dict[str, dict[int, str]] = {}

    def collect_values(self, records: Iterable[FeedRecord]) -> None:
        """Remember the non-blank `fill_down` cells of the rows that have no parent."""
        for record in records:
            if parent_key := self._get_group_key(record):
                self._referenced_keys.add(parent_key)
            elif own_keys := self._list_own_keys(record):
                cells = {index: cell for index in self._fill_indexes if (cell := record.cells[index].strip())}
                self._cells_by_parent_key |= dict.fromkeys(own_keys, cells)

    def _fill_record(self, record: FeedRecord) -> bool:
        parent_key = self._get_group_key(record)
        if not parent_key:
            return self._referenced_keys.isdisjoint(self._list_own_keys(record))
        for index, parent_cell in self._cells_by_parent_key.get(parent_key, {}).items():
            own_cell = record.cells[index].strip()
            is_inactive = index in self._active_indexes and not self._active_words.get(
                normalize_word(parent_cell)
            )
            if own_cell and index in self._image_indexes:
                record.cells[index] = own_cell + LIST_SEPARATOR + parent_cell
            elif not own_cell or is_inactive or index in self._text_indexes:
                record.cells[index] = parent_cell
            self._filled_length += len(parent_cell)
        return True

    def _list_own_keys(self, record: FeedRecord) -> list[str]:
        """Return the keys of `record`: its first `fill_from` cell, and each one as `header:cell`."""
        if record.error_message or len(record.cells) < self._column_count:
            return []
        cells = [
            (prefix, record.cells[index].strip())
            for index, prefix in self._prefix_by_parent_key_index.items()
        ]
        return [key for key in (cells[0][1], *(prefix + cell for prefix, cell in cells if cell)) if key]


def _compute_digest(record: FeedRecord, used_column_indexes: Sequence[int]) -> int:
    cells = record.cells
    if not record.error_message:
        cells = [cells[index] for index in used_column_indexes if index < len(cells)]
    return xxh3_64_intdigest(repr((cells, record.error_message, record.warning_message)).encode())

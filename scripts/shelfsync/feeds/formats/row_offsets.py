"""Finds the offsets of rows and cells in a block of CSV with numpy, without parsing the cells."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from shelfsync.feeds.formats.table import DigestArray

_QUOTE, _CR, _LF = b'"\r\n'

OffsetArray = NDArray[np.intp]


class RowOffsets:
    """The complete, non-empty rows of `text`. The offsets are valid only if `is_well_formed`.

    `starts`, `ends`, `cell_counts`, `first_line_numbers` and `last_line_numbers` have one element per row.
    """

    def __init__(self, text: bytes, delimiter: int, first_line_number: int) -> None:
        self.text = text
        byte_values = np.frombuffer(text, np.uint8)
        # A token is a delimiter, a quote or a line break.
        is_token = byte_values == delimiter
        for value in (_QUOTE, _LF, _CR):
            if value in text:
                is_token |= byte_values == value
        token_offsets = np.flatnonzero(is_token)
        tokens = byte_values.take(token_offsets)
        is_quote = tokens == _QUOTE
        is_line_break = (tokens == _LF) | (tokens == _CR)

        # In well-formed CSV, a token precedes each opening quote and follows each closing quote.
        quote_offsets = token_offsets.compress(is_quote)
        neighbors = byte_values.take(np.concatenate([quote_offsets[::2] - 1, quote_offsets[1::2] + 1]))
        self.is_well_formed = not neighbors.tobytes().translate(None, bytes((_QUOTE, delimiter, _LF, _CR)))
        self.ends_in_quoted_cell = len(quote_offsets) % 2 == 1

        # A token outside quotes ends a cell. Cell i lies between the boundaries i and i + 1.
        cell_end_tokens = np.flatnonzero(~(np.logical_xor.accumulate(is_quote) | is_quote))
        boundaries = self._boundaries = np.concatenate([[-1], token_offsets.take(cell_end_tokens)])
        # For each row, the index of its first cell and the index after its last cell.
        end_cells = np.flatnonzero(is_line_break.take(cell_end_tokens)) + 1
        first_cells = np.concatenate([[0], end_cells])[:-1]
        # The length of the complete rows. The rest of `text` belongs to the next block.
        self.consumed_bytes = int(boundaries[end_cells[-1]]) + 1 if len(end_cells) else 0
        is_non_empty = boundaries[end_cells] > boundaries[first_cells] + 1
        self._first_cells = first_cells[is_non_empty]
        self.cell_counts = (end_cells - first_cells)[is_non_empty]
        self.starts = boundaries[self._first_cells] + 1
        self.ends = boundaries[end_cells[is_non_empty]]

        # Count a CRLF as one line break.
        breaks = token_offsets.compress(is_line_break)
        breaks = breaks[(byte_values[breaks] == _CR) | (byte_values[breaks - 1] != _CR) | (breaks == 0)]
        self.first_line_numbers = first_line_number + breaks.searchsorted(self.starts)
        self.last_line_numbers = first_line_number + breaks.searchsorted(self.ends)
        self.next_line_number = first_line_number + int(breaks.searchsorted(self.consumed_bytes))

    def iter_row_bytes(self, row_indexes: OffsetArray | list[int]) -> Iterator[bytes]:
        """Return the unparsed rows at `row_indexes`, without their line breaks."""
        return self._iter_slices(self.starts[row_indexes], self.ends[row_indexes])

    def compute_digests(self, column_spans: list[tuple[int, int]], cell_count: int) -> DigestArray:
        """Return each row's digest over `column_spans`, which are half-open ranges of column indexes.

        A row that does not have `cell_count` cells is hashed whole.
        """
        is_regular = self.cell_counts == cell_count
        first_cells = np.where(is_regular, self._first_cells, 0)
        # The cell count seeds the hash of the first span, and each hash seeds the next.
        digests: Iterator[int] = iter(self.cell_counts.tolist())
        for start_column, end_column in column_spans:
            starts = self._boundaries.take(first_cells + start_column, mode="clip") + 1
            ends = self._boundaries.take(first_cells + end_column, mode="clip")
            slices = self._iter_slices(
                np.where(is_regular, starts, self.starts), np.where(is_regular, ends, self.ends)
            )
            digests = map(xxh3_64_intdigest, slices, digests)
        return np.fromiter(digests, np.uint64, len(first_cells))

    def _iter_slices(self, starts: OffsetArray, ends: OffsetArray) -> Iterator[bytes]:
        text = self.text
        return iter([text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)])

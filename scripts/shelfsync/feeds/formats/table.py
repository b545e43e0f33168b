"""The interface between the format parsers and the loader."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from shelfsync.core.errors import InvalidFeedError

MAX_CELL_LENGTH = 1_000_000
# Rows repeat their headers and their parents' values, so they can be far larger than the file.
MAX_EXPANSION_FACTOR = 100
EXPANSION_ALLOWANCE_MB = 50

DigestArray = NDArray[np.uint64]


class UpdateNotice(NamedTuple):
    """Marks a record that replaces the earlier records of its SKU, instead of being an additional row.

    It is encoded as an array in record digests, so the field order and the values of `kind` are persisted.
    """

    # "update" inserts or updates. "amend" updates only a row that exists.
    kind: Literal["update", "amend", "delete"]
    # The columns that keep their previous values.
    unchanged_columns: Sequence[str] = ()
    # If set, an ONIX update replaces the supplies of only these markets.
    updated_markets: Sequence[str] = ()


class FeedRecord(msgspec.Struct, gc=False):
    """One parsed record of a file."""

    line_number: int
    # In the order of the table's headers. A CSV row may have more or fewer cells than there are headers.
    cells: list[str]
    # Further cells by name, for formats whose records have varying fields.
    extra_cells: Mapping[str, str] | None = None
    notice: UpdateNotice | None = None
    # Set if the cells may not be aligned with the headers.
    error_message: str | None = None
    warning_message: str | None = None
    # Set for a multi-line record in which every line looks like a row of its own.
    first_and_last_line_cells: Sequence[list[str]] = ()


class RecordBatch(NamedTuple):
    """Consecutive records, which are parsed on demand."""

    # One for each record. A digest changes only if a used cell of the record does.
    digests: DigestArray
    # Returns the records at the given indexes. The loader asks only for those with an unknown digest.
    get_records: Callable[[list[int]], list[FeedRecord]]


class ByteCounter:
    """The number of unpacked bytes that have been read from a file."""

    byte_count = 0

    def count_block(self, block: bytes) -> bytes:
        """Add the length of `block`, and return `block`."""
        self.byte_count += len(block)
        return block


class FeedTable(ABC):
    """A file as headers and a stream of records."""

    headers: list[str]
    # The feed settings that select this table within its file, such as `sheet` or `records`.
    selector_settings: dict[str, str]
    # Set by `open_table`.
    input_counter = ByteCounter()
    is_workbook = False
    # Set if the table is the union of several sheets.
    sheet_names: Sequence[str] = ()
    is_onix = False
    # The ONIX records of e-books and their kin that have been read so far.
    digital_product_count = 0
    # Whether the file says that it has only changes, whatever the feed's `changes_only`.
    is_update = False

    @abstractmethod
    def iter_batches(self, used_column_indexes: list[int]) -> Iterator[RecordBatch]:
        """Yield all records, once. The digests cover `used_column_indexes`, which must be ascending."""

    def validate_expansion(self, size_bytes: int) -> None:
        """Raise `InvalidFeedError` if rows of `size_bytes` in all are too large for the input read so far."""
        limit = EXPANSION_ALLOWANCE_MB * 1_000_000 + MAX_EXPANSION_FACTOR * self.input_counter.byte_count
        if size_bytes > limit:
            raise InvalidFeedError(
                f"the rows are over {MAX_EXPANSION_FACTOR} times the size of the file, because each repeats "
                "a long text: check the headers, fill_down, and columns that start with ../"
            )

    def list_found_headers(self) -> list[str]:
        """Return the columns that have occurred in the part of the file read so far."""
        return self.headers

    def list_alternative_decodings(self, text: str) -> list[str]:
        """Return `text` as other candidate encodings would have decoded it, if the encoding was detected."""
        return []

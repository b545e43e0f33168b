"""Reads CSV and other delimited text. Rows are hashed as bytes, and only requested rows are parsed."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.plurals import format_count
from shelfsync.feeds.formats.decoding import CP1252_FALLBACK_HANDLER, TextDecoder, strip_bom
from shelfsync.feeds.formats.forward_fill import ForwardFill, ParentFill
from shelfsync.feeds.formats.layout import DelimitedLayout
from shelfsync.feeds.formats.quotes import MAX_OPEN_CELL_BYTES, QuoteRepairer, convert_backslash_escapes
from shelfsync.feeds.formats.row_offsets import RowOffsets
from shelfsync.feeds.formats.table import MAX_CELL_LENGTH, FeedRecord, FeedTable, RecordBatch

MAX_ROW_BYTES = 4_000_000
MAX_LINES = 20_000_000
LAYOUT_SAMPLE_BYTES = 1 << 18
LAYOUT_SAMPLE_LINES = 2000
# A record's warning and error messages are hashed and stored, so rewording one makes its rows look changed.
STRAY_QUOTE_WARNING = "the row has a stray quote, which was read as text"
JOINED_ROWS_WARNING = "a quoted cell of the row has lines that look like rows, and was read as one cell"

# Replaces a multi-byte delimiter, because `RowOffsets` compares single bytes.
_UNIT_SEPARATOR = "\x1f"
_DOS_END_OF_FILE = b"\x1a"
_LINE_PATTERN = re.compile(r"[^\r\n]+")
_ERROR_PAGE_PATTERN = re.compile(
    r"\s*(<!doctype html|<html|<b>(fatal|parse) error|fatal error:)", re.IGNORECASE
)


class DelimitedTable(FeedTable):
    """A delimited text file. `detect_layout` is called with its first lines."""

    def __init__(
        self, decoder: TextDecoder, feed: Feed, detect_layout: Callable[[list[str]], DelimitedLayout]
    ) -> None:
        self._decoder = decoder
        self._feed = feed
        self.selector_settings = {}
        blocks = _align_blocks_to_lines(strip_bom(decoder.iter_blocks()))
        if feed.backslash_quotes:
            blocks = map(convert_backslash_escapes, blocks)
        sample = b""
        for block in blocks:
            sample += block
            if len(sample) >= LAYOUT_SAMPLE_BYTES:
                break
        lines = sample.splitlines(keepends=True)[:LAYOUT_SAMPLE_LINES]
        self.layout = layout = detect_layout([line.decode(errors=CP1252_FALLBACK_HANDLER) for line in lines])
        preamble = b"".join(lines[: layout.leading_line_count])
        if preamble and not preamble.endswith((b"\n", b"\r")):
            raise InvalidFeedError("the file ends within or right after its header")
        self.headers = layout.headers
        self._blocks = chain([sample[len(preamble) :]], blocks)
        self._delimiter = layout.delimiter if layout.delimiter.isascii() else _UNIT_SEPARATOR
        min_cell_count = 2 if layout.is_ragged else layout.get_min_cell_count()
        self._quote_repairer = QuoteRepairer(self._delimiter.encode(), min_cell_count)
        # Set by `iter_batches`: the last record if no line break follows it, and whether it ends in a quote.
        self.unterminated_record: FeedRecord | None = None
        self.has_final_quote = False

    def list_alternative_decodings(self, text: str) -> list[str]:
        """Return `text` as the other candidate code pages would have decoded it."""
        return self._decoder.list_alternative_decodings(text)

    def iter_batches(self, used_column_indexes: list[int]) -> Iterator[RecordBatch]:
        """Yield one batch for each block of the file."""
        if self._feed.fill_by:
            yield from self._iter_filled_batches(used_column_indexes)
            return
        # Cells beyond the headers must be blank, so the digest covers them too.
        surplus_indexes = range(len(self.headers), self.layout.cell_count)
        column_spans = _merge_into_spans([*used_column_indexes, *surplus_indexes])
        for rows in self._iter_row_blocks():
            digests = rows.compute_digests(column_spans, self.layout.cell_count)
            yield RecordBatch(digests, partial(self._parse_records, rows))
            self._quote_repairer.discard_lines_before(rows.next_line_number)

    def _iter_filled_batches(self, used_column_indexes: list[int]) -> Iterator[RecordBatch]:
        """Yield forward-filled batches. A group's rows may be anywhere, so the file is held in memory."""
        fill_class = ParentFill if self._feed.fill_from else ForwardFill
        forward_fill = fill_class(self._feed, self.headers, self.validate_expansion)
        row_blocks = list(self._iter_row_blocks())
        for rows in row_blocks:
            forward_fill.collect_values(self._parse_all_records(rows))
        for rows in row_blocks:
            yield forward_fill.build_filled_batch(self._parse_all_records(rows), used_column_indexes)

    def _iter_row_blocks(self) -> Iterator[RowOffsets]:
        """Yield the complete rows of each block, carrying an incomplete row over to the next block."""
        remainder = b""
        line_number = self.layout.leading_line_count + 1
        for block in self._blocks:
            if self._delimiter != self.layout.delimiter:
                block = block.replace(self.layout.delimiter.encode(), self._delimiter.encode())
            # Only the last line of the file can lack its line break.
            end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            rows = self._locate_rows(remainder + block[:end], line_number, is_last_block=False)
            remainder = rows.text[rows.consumed_bytes :] + block[end:]
            line_number = rows.next_line_number
            if len(remainder) > MAX_ROW_BYTES:
                raise InvalidFeedError(f"the row on line {line_number} is over {MAX_ROW_BYTES:,} bytes long")
            if line_number > MAX_LINES:
                raise InvalidFeedError(f"the file has over {MAX_LINES:,} lines")
            yield rows

        remainder = remainder.removesuffix(_DOS_END_OF_FILE)
        if remainder.strip():
            text = self._quote_repairer.repair_block(remainder, line_number, is_last_block=True) + b"\n"
            rows = self._locate_rows(text, line_number, is_last_block=True)
            if not remainder.rstrip(b" \t").endswith((b"\n", b"\r")):
                (self.unterminated_record,) = self._parse_records(rows, [len(rows.starts) - 1])
                self.has_final_quote = remainder.endswith(b'"')
            yield rows

    def _locate_rows(self, text: bytes, line_number: int, *, is_last_block: bool) -> RowOffsets:
        """Return the rows of `text`, which starts on `line_number`, after repairing stray quotes."""
        find_offsets = partial(RowOffsets, delimiter=ord(self._delimiter), first_line_number=line_number)
        rows = find_offsets(text)
        if not rows.is_well_formed or (rows.ends_in_quoted_cell and len(text) > MAX_OPEN_CELL_BYTES):
            rows = find_offsets(
                self._quote_repairer.repair_block(text, line_number, is_last_block=is_last_block)
            )

        # RFC 4180 requires rows of equal width. A multi-line row of another width, in which each line has
        # the right width, consists of rows that two stray quotes have joined.
        cell_count = self.layout.cell_count
        is_multi_line = rows.last_line_numbers > rows.first_line_numbers
        row_indexes = np.flatnonzero(is_multi_line & (rows.cell_counts != cell_count))
        pieces = []
        offset = 0
        for index, row in zip(row_indexes.tolist(), rows.iter_row_bytes(row_indexes), strict=True):
            if _is_each_line_a_row(row.decode(errors="replace"), self._delimiter, cell_count):
                pieces.append(rows.text[offset : rows.starts[index]])
                pieces.append(self._quote_repairer.repair_each_line(row, rows.first_line_numbers[index]))
                offset = rows.ends[index]
        return find_offsets(b"".join([*pieces, rows.text[offset:]])) if pieces else rows

    def _parse_all_records(self, rows: RowOffsets) -> list[FeedRecord]:
        return self._parse_records(rows, list(range(len(rows.starts))))

    def _parse_records(self, rows: RowOffsets, row_indexes: list[int]) -> list[FeedRecord]:
        texts = [row.decode(errors=CP1252_FALLBACK_HANDLER) for row in rows.iter_row_bytes(row_indexes)]
        reader = csv.reader(texts, delimiter=self._delimiter, skipinitialspace=True)
        first_lines = rows.first_line_numbers[row_indexes].tolist()
        last_lines = rows.last_line_numbers[row_indexes].tolist()
        header_count = len(self.headers)
        stray_quote_lines = self._quote_repairer.stray_quote_lines
        records: list[FeedRecord] = []
        try:
            for first_line, last_line, text, cells in zip(
                first_lines, last_lines, texts, reader, strict=True
            ):
                if self._delimiter != self.layout.delimiter:
                    cells = [cell.replace(self._delimiter, self.layout.delimiter) for cell in cells]
                record = FeedRecord(first_line, cells)
                if stray_quote_lines and not stray_quote_lines.isdisjoint(range(first_line, last_line + 1)):
                    record.warning_message = STRAY_QUOTE_WARNING
                elif last_line > first_line and _is_each_line_a_row(text, self._delimiter, len(cells)):
                    self._flag_joined_rows(record, text)
                if len(cells) != header_count or record.warning_message:
                    record.error_message = self._get_alignment_error(record)
                records.append(record)
        except csv.Error:
            raise InvalidFeedError(
                f"a cell on line {first_lines[len(records)]} is over {MAX_CELL_LENGTH:,} characters long"
            ) from None
        return records

    def _flag_joined_rows(self, record: FeedRecord, text: str) -> None:
        """Flag a record that is valid RFC 4180, but may be rows between two stray quotes in one column."""
        record.warning_message = JOINED_ROWS_WARNING
        # If the multi-line cell is the last one, no other cell can have come from another row.
        if not {"\r", "\n"}.intersection(record.cells[-1]):
            first_line, *_, last_line = _LINE_PATTERN.findall(text)
            record.first_and_last_line_cells = [
                first_line.split(self._delimiter),
                last_line.split(self._delimiter),
            ]

    def _get_alignment_error(self, record: FeedRecord) -> str | None:
        """Return an error message if the cells may be under the wrong headers.

        A short row merely lacks its last cells. Raise `InvalidFeedError` if the row is a server's error page.
        """
        cells, header_count = record.cells, len(self.headers)
        if _ERROR_PAGE_PATTERN.match(cells[0]) and record.warning_message != JOINED_ROWS_WARNING:
            raise InvalidFeedError(
                f"the file breaks off with an HTML error page on line {record.line_number}"
            )
        if len(cells) > self.layout.cell_count or any(map(str.strip, cells[header_count:])):
            has_escapes = any(cell.endswith("\\") or '\\"' in cell for cell in cells)
            hint = ' (if \\" stands for a quote, set backslash_quotes = true)' if has_escapes else ""
            return (
                f"the row has {format_count(len(cells), 'cell[s]')} "
                f"for {format_count(header_count, 'column[s]')}{hint}"
            )
        if record.warning_message == STRAY_QUOTE_WARNING and len(cells) < self.layout.get_min_cell_count():
            return "the row has a quote that is not closed"
        return None


def _merge_into_spans(indexes: list[int]) -> list[tuple[int, int]]:
    """Return each run of consecutive `indexes` as a half-open range."""
    spans: list[tuple[int, int]] = []
    for index in indexes:
        if spans and spans[-1][1] == index:
            spans[-1] = (spans[-1][0], index + 1)
        else:
            spans.append((index, index + 1))
    return spans


def _is_each_line_a_row(text: str, delimiter: str, cell_count: int) -> bool:
    """Return whether `text` has several lines that each have `cell_count` cells, ignoring quotes."""
    if cell_count < 2 or text.count(delimiter) < 2 * (cell_count - 1):
        return False
    return all(line.count(delimiter) == cell_count - 1 for line in _LINE_PATTERN.findall(text))


def _align_blocks_to_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield blocks that end with a line break, except the last and any that exceeds `MAX_ROW_BYTES`."""
    remainder = b""
    for block in blocks:
        # A CR at the very end may be the first half of a CRLF.
        end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
        if end or len(remainder) > MAX_ROW_BYTES:
            yield remainder + block[:end]
            remainder = b""
        remainder += block[end:]
    if remainder:
        yield remainder

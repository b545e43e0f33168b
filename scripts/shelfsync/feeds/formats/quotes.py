"""Makes CSV well-formed by quoting each cell that contains a stray quote. Well-formed text is unchanged."""

import re

from shelfsync.core.errors import InvalidFeedError
from shelfsync.feeds.formats.table import MAX_CELL_LENGTH

# How far to read for a closing quote. A character takes up to three bytes.
MAX_OPEN_CELL_BYTES = 3 * MAX_CELL_LENGTH

_QUOTED_CELL_REGEX = rb'"[^"]*+(?:""[^"]*+)*+"'
_NEXT_LINE_PATTERN = re.compile(rb"[\r\n]\s*+([^\r\n]+)")
_REST_OF_LINE_PATTERN = re.compile(rb"[^\r\n]*")


class QuoteRepairer:
    """Repairs the blocks of one file. A line with at least `min_cell_count` cells counts as a row."""

    def __init__(self, delimiter: bytes, min_cell_count: int) -> None:
        self._delimiter = delimiter
        self._min_cell_count = min_cell_count
        terminators = rb"%s\r\n" % re.escape(delimiter)
        self._valid_cells_pattern = re.compile(
            rb'(?:(?:%s|[^"%s]*+)(?:[%s]|\Z))*+' % (_QUOTED_CELL_REGEX, terminators, terminators)
        )
        # In both patterns, group 1 is the cell and group 2 is its terminator.
        self._quoted_cell_pattern = re.compile(rb" *+(%s) *+([%s]|\Z)?" % (_QUOTED_CELL_REGEX, terminators))
        self._unquoted_cell_pattern = re.compile(rb"([^%s]*+)(.?)" % terminators, re.DOTALL)
        # The numbers of the lines on which a cell starts with a stray quote.
        self.stray_quote_lines: set[int] = set()

    def repair_block(self, text: bytes, line_number: int, *, is_last_block: bool) -> bytes:
        """Return `text`, which starts a row on `line_number`, as well-formed CSV.

        A final quoted cell that the next block may close is left open.
        """
        pieces = []
        offset = 0
        while True:
            # Skip to the next cell that is not valid RFC 4180.
            cell_start = _match_always(self._valid_cells_pattern, text, offset).end()
            pieces.append(text[offset:cell_start])
            if cell_start == len(text):
                return b"".join(pieces)
            line_number += count_line_breaks(pieces[-1])

            quoted = self._quoted_cell_pattern.match(text, cell_start)
            if quoted and quoted[2] is not None:
                # The cell merely has spaces around its quotes.
                pieces.append(quoted[1] + quoted[2])
                offset = quoted.end()
            else:
                unquoted = _match_always(self._unquoted_cell_pattern, text, cell_start)
                if unquoted[1].lstrip(b" ").startswith(b'"'):
                    if not quoted:
                        if not is_last_block and len(text) - cell_start < MAX_OPEN_CELL_BYTES:
                            return b"".join([*pieces, text[cell_start:].lstrip(b" ")])
                        self._validate_unclosed_quote(
                            text, cell_start, line_number, is_last_block=is_last_block
                        )
                    self.stray_quote_lines.add(line_number)
                pieces.append(_quote_cell(unquoted[1].strip()) + unquoted[2])
                offset = unquoted.end()

            line_number += count_line_breaks(pieces[-1])
            if text.startswith(b"\r\n", offset - 1):
                # The LF of this CRLF is counted again with the next piece.
                line_number -= 1

    def repair_each_line(self, text: bytes, line_number: int) -> bytes:
        """Return `text` with each line as a row of its own, for rows that two stray quotes have joined."""
        self.stray_quote_lines.add(line_number)
        return b"".join(map(self._quote_all_cells, text.splitlines(keepends=True)))

    def discard_lines_before(self, line_number: int) -> None:
        """Remove the lines before `line_number` from `stray_quote_lines`, to bound its size."""
        self.stray_quote_lines = {number for number in self.stray_quote_lines if number >= line_number}

    def _quote_all_cells(self, line: bytes) -> bytes:
        row = line.rstrip(b"\r\n")
        cells = (_quote_cell(cell.strip()) for cell in row.split(self._delimiter))
        return self._delimiter.join(cells) + line[len(row) :]

    def _validate_unclosed_quote(
        self, text: bytes, offset: int, line_number: int, *, is_last_block: bool
    ) -> None:
        """Raise `InvalidFeedError` for the unclosed quote at `offset`, unless a row follows it."""
        next_line = _NEXT_LINE_PATTERN.search(text, offset)
        if next_line:
            is_stray = next_line[1].count(self._delimiter) + 1 >= self._min_cell_count
        else:
            rest_of_line = _match_always(_REST_OF_LINE_PATTERN, text, offset)[0]
            is_stray = self._delimiter in rest_of_line and text[-1] in b"\r\n"
        if is_stray:
            return
        if is_last_block:
            raise InvalidFeedError(
                f"the file is cut off: the quote that opens on line {line_number} is never closed"
            )
        raise InvalidFeedError(f"a cell on line {line_number} is over {MAX_CELL_LENGTH:,} characters long")


def _match_always(pattern: re.Pattern[bytes], text: bytes, offset: int) -> re.Match[bytes]:
    match = pattern.match(text, offset)
    assert match, "the pattern must also match the empty string"
    return match


def _quote_cell(cell: bytes) -> bytes:
    if len(cell) > 1 and cell.startswith(b'"') and cell.endswith(b'"'):
        cell = cell[1:-1].replace(b'""', b'"')
    return b'"%s"' % cell.replace(b'"', b'""')


def count_line_breaks(text: bytes) -> int:
    """Return the number of LF, CR and CRLF line breaks in `text`."""
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def convert_backslash_escapes(text: bytes) -> bytes:
    r"""Convert `\"` to the `""` of RFC 4180, and `\\` to `\`."""
    return b"\\".join(piece.replace(b'\\"', b'""') for piece in text.split(b"\\\\"))

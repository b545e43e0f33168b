"""Handles the parts of a sheet that do not fit a plain table: merged cells and stray cells."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from string import ascii_uppercase
from typing import IO, NamedTuple

from shelfsync.core.parsing.cells import normalize_header
from shelfsync.feeds.formats.layout import MAX_COLUMNS, MAX_LINES_ABOVE_HEADER

# A sheet's table is as wide as the widest of this many first rows.
WIDTH_SAMPLE_ROWS = 250
# A cell to the right of more blank columns than this is not part of the table.
MAX_BLANK_COLUMNS = 100

_ROW_END_PATTERN = re.compile(rb"</(?:\w+:)?row>")
# The attributes of a cell that has content.
_FILLED_CELL_PATTERN = re.compile(rb"<(?:\w+:)?c\b([^<>]*)(?<!/)>")
_COLUMN_NAME_PATTERN = re.compile(rb'\sr="([A-Z]{1,3})\d')
_ODS_ROW_SPAN_PATTERN = re.compile(rb"""number-rows-spanned=["'](?!1["'])""")
_ODS_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# The first and the last cell, each as row index and column index.
CellRange = tuple[tuple[int, int], tuple[int, int]]


class MappedColumns(NamedTuple):
    """The feed's columns in which a merged cell needs special treatment, by header or by number."""

    sku: list[str | int]
    quantity: list[str | int]


def fill_merged_cells(
    rows: Iterable[list[str]], merged_ranges: Iterable[CellRange], columns: MappedColumns
) -> Iterator[list[str]]:
    """Yield `rows`, with the value of each merged range repeated down its first column.

    A quantity is not repeated, as that would multiply the stock. A row that has neither a SKU nor a quantity
    of its own continues the row above, and is not filled.
    """
    ranges_by_first_row = defaultdict(list)
    for (first_row, column_index), (last_row, _) in merged_ranges:
        if last_row > first_row:
            ranges_by_first_row[first_row].append((column_index, last_row))
    if not ranges_by_first_row:
        yield from rows
        return
    sku_indexes: set[int] = set()
    quantity_indexes: set[int] = set()
    # By column index, the value and the last row of the range that has started.
    open_ranges: dict[int, tuple[str, int]] = {}
    for row_index, row in enumerate(rows):
        if row_index <= MAX_LINES_ABOVE_HEADER:
            sku_indexes |= _find_column_indexes(columns.sku, row)
            quantity_indexes |= _find_column_indexes(columns.quantity, row)
        open_ranges = {index: span for index, span in open_ranges.items() if row_index <= span[1]}
        for index in open_ranges:
            # A covered cell may keep the hidden value that it had before the merge.
            row[index] = ""
        if any(row[index] for index in sku_indexes | quantity_indexes if index < len(row)):
            for index in open_ranges.keys() - quantity_indexes:
                row[index] = open_ranges[index][0]
        for index, last_row in ranges_by_first_row.get(row_index, ()):
            if index < len(row):
                open_ranges[index] = row[index], last_row
        yield row


def _find_column_indexes(columns: list[str | int], row: list[str]) -> set[int]:
    """Return the indexes of `columns`, assuming that `row` is the header row."""
    headers = {normalize_header(column) for column in columns if isinstance(column, str)}
    indexes = {column - 1 for column in columns if isinstance(column, int)}
    return indexes | {index for index, cell in enumerate(row) if cell and normalize_header(cell) in headers}


def has_ods_row_spans(content_xml: bytes) -> bool:
    """Return whether the `content.xml` of an ods file has a cell that spans several rows."""
    return bool(_ODS_ROW_SPAN_PATTERN.search(content_xml))


def read_ods_merged_ranges(content_file: IO[bytes]) -> dict[str, list[CellRange]]:
    """Return the first column of each range that spans rows, by sheet name. calamine reads none in ods."""
    from lxml import etree

    def get_count(element: etree._Element, attribute: str) -> int:
        return int(element.get(f"{_ODS_TABLE_NAMESPACE}number-{attribute}", "1"))

    ranges_by_sheet: dict[str, list[CellRange]] = {}
    ranges: list[CellRange] = []
    row_index = 0
    table_tag, row_tag = f"{_ODS_TABLE_NAMESPACE}table", f"{_ODS_TABLE_NAMESPACE}table-row"
    for _, element in etree.iterparse(content_file, tag=(table_tag, row_tag), resolve_entities=False):
        if element.tag == table_tag:
            ranges_by_sheet[element.get(f"{_ODS_TABLE_NAMESPACE}name", "")] = ranges
            ranges, row_index = [], 0
        else:
            column_index = 0
            for cell in element.iterchildren("{*}table-cell", "{*}covered-table-cell"):
                last_row = row_index + get_count(cell, "rows-spanned") - 1
                next_column_index = column_index + get_count(cell, "columns-repeated")
                if last_row > row_index:
                    indexes = range(column_index, min(next_column_index, MAX_COLUMNS))
                    ranges += (((row_index, index), (last_row, index)) for index in indexes)
                column_index = next_column_index
            row_index += get_count(element, "rows-repeated")
        element.clear()
    return ranges_by_sheet


def remove_stray_cells(sheet_xml: bytes) -> bytes:
    """Return an xlsx sheet without the cells to the right of its table.

    calamine allocates the rectangle around all cells, so one cell in column XFD takes 500 kB for each row.
    """
    last_column = _find_last_column_name(sheet_xml)
    if last_column is None:
        return sheet_xml
    length = len(last_column)
    later_letters = ascii_uppercase.partition(last_column[0])[2]
    # The column names that are longer, or have a later first letter.
    name_regex = f"[A-Z]{{{length + 1},}}" + (
        f"|[{later_letters}][A-Z]{{{length - 1}}}" * bool(later_letters)
    )
    reference_regex = rf' r="(?:{name_regex})\d+"'
    if not re.search(reference_regex.encode(), sheet_xml):
        return sheet_xml
    cell_regex = rf"<((?:\w+:)?c)\b[^<>]*?{reference_regex}[^<>]*(?<!/)>(?:(?!</?\1\b).)*+</\1>"
    return re.sub(cell_regex.encode(), b"", sheet_xml, flags=re.DOTALL)


def _find_last_column_name(sheet_xml: bytes) -> str | None:
    """Return the name of the table's last column, or None if the first rows do not show it."""
    sample_end = 0
    for row_end, _ in zip(_ROW_END_PATTERN.finditer(sheet_xml), range(WIDTH_SAMPLE_ROWS), strict=False):
        sample_end = row_end.end()
    column_names = set()
    for cell in _FILLED_CELL_PATTERN.finditer(sheet_xml, 0, sample_end):
        name_match = _COLUMN_NAME_PATTERN.search(cell[1])
        if name_match is None:
            # A cell without a reference follows the previous one.
            return None
        column_names.add(name_match[1].decode())
    last_name = None
    for name in sorted(column_names, key=_get_column_number):
        if last_name and _get_column_number(name) - _get_column_number(last_name) - 1 > MAX_BLANK_COLUMNS:
            break
        last_name = name
    return last_name


def _get_column_number(name: str) -> int:
    return sum((ascii_uppercase.index(letter) + 1) * 26**power for power, letter in enumerate(reversed(name)))

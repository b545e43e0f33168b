"""Converts the sheets of a workbook to CSV files, so that the delimited reader handles both formats.

The conversion runs this module as a subprocess with a memory limit, because calamine holds a whole sheet
in memory and aborts on some corrupt files.
"""

import csv
import io
import os
import re
import resource
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.core.parsing.numbers import format_unambiguous_number, is_number, split_header_currencies
from shelfsync.feeds.formats.sheet_geometry import (
    WIDTH_SAMPLE_ROWS,
    CellRange,
    MappedColumns,
    fill_merged_cells,
    has_ods_row_spans,
    read_ods_merged_ranges,
    remove_stray_cells,
)

MAX_MEMORY_MB = 2000
CONVERSION_TIMEOUT_SECONDS = 600

# calamine drops number formats, but zero padding (`0017`), percentages (`7%`) and currencies change a cell's
# meaning. Cells with such a significant format are converted to text first.
# The groups are: namespace prefix, attributes before the style, style index, attributes after it, value.
_XLSX_NUMBER_CELL_TEMPLATE = (
    rb'<((?:\w+:)?)c\b([^>]*?) s="(%s)"([^>/]*)>(?:<\1f\b[^<]*(?:</\1f>)?)?<\1v>([-+.\deE]+)</\1v>'
)
_ODS_NUMBER_CELL_PATTERN = re.compile(
    rb'office:value-type="(?:float|percentage)"([^>]*?) office:value="[^"]*"'
    rb"([^>]*>\s*<text:p>(?:0\d+|[^<]*%)</text:p>)"
)
_ODS_CURRENCY_CELL_PATTERN = re.compile(
    rb'office:value-type="currency"(?=[^>]*office:currency="([A-Z]{3})")([^>]*?) office:value="([-+.\deE]+)"'
)
# Precedes the currency of a converted cell. Only a money column keeps it, as a SKU may have that format too.
_CURRENCY_MARKER = "\ue000"
_BUILT_IN_PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}

# By row index, the column index and the text of each cell with a significant format.
FormattedCells = dict[int, list[tuple[int, str]]]


class ConversionOptions(NamedTuple):
    """The arguments of a conversion, which are passed to the subprocess as JSON."""

    is_zip: bool
    # Empty for all visible sheets.
    sheet_names: list[str]
    delimiter: str
    max_bytes: int
    columns: MappedColumns
    # Their numbers are followed by the currency of their format.
    money_columns: list[str | int]


class _PreparedWorkbook(NamedTuple):
    path: Path
    # Whether calamine must load merged ranges, in a second pass.
    has_merged_cells: bool
    ods_ranges_by_sheet: dict[str, list[CellRange]]


def convert_sheets_to_csv(path: Path, options: ConversionOptions) -> dict[str, Path]:
    """Write the selected sheets next to `path`, and return their paths by sheet name.

    The output stops shortly after `options.max_bytes` in total, so the caller must check its size.
    """
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(path), json.encode(options).decode()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            timeout=CONVERSION_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InvalidFeedError(
            f"the workbook takes over {CONVERSION_TIMEOUT_SECONDS} seconds to read: ask for CSV"
        ) from None
    if process.returncode == 0:
        return {name: Path(csv_path) for name, csv_path in json.decode(process.stdout).items()}
    stderr = process.stderr.decode(errors="replace").strip()
    if re.search("memory|cell limit", stderr, re.IGNORECASE):
        raise InvalidFeedError(f"the workbook needs over {MAX_MEMORY_MB} MB of memory: ask for CSV")
    last_line = stderr.rpartition("\n")[2][:200]
    if last_line.startswith("OSError"):
        raise OSError(last_line)
    raise InvalidFeedError(f"the workbook is damaged or has a password ({last_line})")


def _convert_workbook(path: Path, options: ConversionOptions) -> dict[str, str]:
    """Implement `convert_sheets_to_csv` in the subprocess."""
    import python_calamine as calamine

    is_xls = not options.is_zip
    input_path, has_merged_cells, ods_ranges = (
        _PreparedWorkbook(path, True, {}) if is_xls else _preprocess_workbook(path)
    )
    with input_path.open("rb") as file:
        workbook = calamine.CalamineWorkbook.from_filelike(file)
    csv_paths = {}
    remaining_bytes = options.max_bytes
    selected_names = set(map(normalize_header, options.sheet_names))
    for index, metadata in enumerate(workbook.sheets_metadata):
        if selected_names:
            is_selected = normalize_header(metadata.name) in selected_names
        else:
            is_selected = metadata.visible == calamine.SheetVisibleEnum.Visible
        if is_selected and metadata.typ == calamine.SheetTypeEnum.WorkSheet:
            csv_path = path.with_name(f"{index}.csv")
            sheet = workbook.get_sheet_by_index(index, load_merged_cells=has_merged_cells)
            formatted_cells = _read_xls_formatted_cells(path, metadata.name) if is_xls else {}
            merged_ranges = (
                sheet.merged_cell_ranges if has_merged_cells else ods_ranges.get(metadata.name, ())
            )
            rows = _iter_rows(sheet, formatted_cells)
            if formatted_cells or input_path != path:
                rows = _resolve_currency_markers(rows, options.money_columns)
            rows = fill_merged_cells(rows, merged_ranges, options.columns)
            remaining_bytes -= _write_csv(rows, csv_path, options.delimiter, remaining_bytes)
            csv_paths[metadata.name] = str(csv_path)
    return csv_paths


def _iter_rows(sheet: Any, formatted_cells: FormattedCells) -> Iterator[list[str]]:
    if not sheet.start:
        return
    # calamine omits leading blank columns, which count for columns that are mapped by number.
    left_padding = [""] * sheet.start[1]
    for row_index, values in enumerate(sheet.iter_rows(preserve_errors=True)):
        row = left_padding + [value if type(value) is str else _format_value(value) for value in values]
        for column_index, text in formatted_cells.get(row_index, ()):
            row[column_index] = text
        yield row


def _resolve_currency_markers(
    rows: Iterator[list[str]], money_columns: list[str | int]
) -> Iterator[list[str]]:
    """Yield `rows` with the marked currencies kept in `money_columns`, and removed elsewhere."""
    money_indexes = {column - 1 for column in money_columns if isinstance(column, int)}
    money_headers = {_get_header_stem(column) for column in money_columns if isinstance(column, str)} - {""}
    for row_index, row in enumerate(rows):
        for index, cell in enumerate(row):
            if _CURRENCY_MARKER in cell:
                number, _, currency = cell.partition(_CURRENCY_MARKER)
                if is_number(number):
                    row[index] = f"{number} {currency}" if index in money_indexes else number
            elif row_index < WIDTH_SAMPLE_ROWS and _get_header_stem(cell) in money_headers:
                money_indexes.add(index)
        yield row


def _get_header_stem(header: str) -> str:
    return split_header_currencies(normalize_header(header))[0]


def _write_csv(rows: Iterator[list[str]], path: Path, delimiter: str, max_bytes: int) -> int:
    """Write `rows` until the output exceeds `max_bytes`, and return the number of characters written."""
    first_rows = list(islice(rows, WIDTH_SAMPLE_ROWS))
    width = max((number for row in first_rows for number, cell in enumerate(row, 1) if cell), default=0)
    character_count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        for row in chain(first_rows, rows):
            # Drop notes to the right of the table. Unlike surplus cells in CSV, they imply no misalignment.
            character_count += writer.writerow(row[:width])
            if character_count > max_bytes:
                break
    return character_count


def _format_value(value: Any) -> str:
    if type(value) in (int, float):
        return _format_number(value, "")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    # An error cell has its text, such as `#N/A`, in `value`.
    return str(getattr(value, "value", value))


@lru_cache(maxsize=20_000)
def _format_number(value: float, number_format: str) -> str:
    """Return `value` as text. `number_format` is a significant format, or blank."""
    is_integer = isinstance(value, int) or (value.is_integer() and abs(value) < 2**53)
    # Excel shows 15 significant digits. Further digits are floating-point error.
    number = Decimal(int(value) if is_integer else f"{value:.15g}")
    if "%" in number_format:
        return format_unambiguous_number((number * 100).normalize()) + "%"
    text = format_unambiguous_number(number)
    if currency := _find_format_currency(number_format):
        return text + _CURRENCY_MARKER + currency
    is_padded = is_integer and value >= 0 and not number_format.strip("0")
    return text.zfill(len(number_format)) if is_padded else text


@lru_cache(maxsize=1000)
def _find_format_currency(number_format: str) -> str:
    """Return the currency that a format such as `[$USD] 0.00` or `0.00 "€"` shows, or "" if it has none."""
    literal_text = re.sub(r"\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].", r" \1 ", number_format)
    return next(iter(split_header_currencies(literal_text.replace("\\", ""))[1]), "")


def _is_significant_format(number_format: str) -> bool:
    """Return whether `number_format` pads with zeros, or shows a currency or a percentage."""
    is_percentage = "%" in re.sub(r'"[^"]*"|\\.', "", number_format)
    return is_percentage or bool(re.fullmatch("00+", number_format) or _find_format_currency(number_format))


def _convert_ods_content(content: bytes) -> bytes:
    def convert_currency_cell(cell: re.Match[bytes]) -> bytes:
        text = _format_number(float(cell[3]), f"[${cell[1].decode()}]")
        return b'office:value-type="string" office:string-value="%s"%s' % (text.encode(), cell[2])

    content = _ODS_CURRENCY_CELL_PATTERN.sub(convert_currency_cell, content)
    return _ODS_NUMBER_CELL_PATTERN.sub(rb'office:value-type="string"\1\2', content)


def _preprocess_workbook(path: Path) -> _PreparedWorkbook:
    """Return the xlsx or ods file to read, and what is known of its merged cells.

    The file is a copy if that has significantly formatted cells as text, or lacks stray cells.
    """
    changed_members = {}
    has_merged_cells = False
    ods_ranges = {}
    with zipfile.ZipFile(path) as workbook:
        formats_by_style = _read_xlsx_significant_formats(workbook)
        cell_pattern = re.compile(_XLSX_NUMBER_CELL_TEMPLATE % b"|".join(formats_by_style))
        for name in workbook.namelist():
            if name == "content.xml":
                content = workbook.read(name)
                if has_ods_row_spans(content):
                    ods_ranges = read_ods_merged_ranges(io.BytesIO(content))
                new_content = _convert_ods_content(content)
            elif "worksheets/" in name:
                content = workbook.read(name)
                has_merged_cells |= name.endswith(".bin") or b"mergeCell " in content
                new_content = remove_stray_cells(content)
                if formats_by_style:
                    new_content = cell_pattern.sub(partial(_convert_xlsx_cell, formats_by_style), new_content)
            else:
                continue
            if new_content != content:
                changed_members[name] = new_content
        if not changed_members:
            return _PreparedWorkbook(path, has_merged_cells, ods_ranges)
        output_path = path.with_name("converted")
        with zipfile.ZipFile(output_path, "w") as output_file:
            for name in workbook.namelist():
                output_file.writestr(name, changed_members.pop(name, b"") or workbook.read(name))
    return _PreparedWorkbook(output_path, has_merged_cells, ods_ranges)


def _read_xlsx_significant_formats(workbook: zipfile.ZipFile) -> dict[bytes, str]:
    """Return the significant number formats by style index."""
    from lxml import etree

    if "xl/styles.xml" not in workbook.namelist():
        return {}
    styles: Any = etree.fromstring(workbook.read("xl/styles.xml"), etree.XMLParser(resolve_entities=False))
    formats_by_id = _BUILT_IN_PERCENT_FORMATS | {
        element.get("numFmtId"): element.get("formatCode", "") for element in styles.iterfind("{*}numFmts/*")
    }
    formats = (formats_by_id.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {b"%d" % index: code for index, code in enumerate(formats) if _is_significant_format(code)}


def _convert_xlsx_cell(formats_by_style: dict[bytes, str], cell: re.Match[bytes]) -> bytes:
    prefix, leading_attributes, style_index, trailing_attributes, value = cell.groups()
    attributes = (leading_attributes + trailing_attributes).replace(b' t="n"', b"")
    if b' t="' in attributes:
        # The cell is not a number.
        return cell[0]
    text = _format_number(float(value), formats_by_style[style_index]).encode()
    return b'<%sc%s t="str"><%sv>%s</%sv>' % (prefix, attributes, prefix, text, prefix)


def _read_xls_formatted_cells(path: Path, sheet_name: str) -> FormattedCells:
    import xlrd

    options = {"on_demand": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    workbook = xlrd.open_workbook(path, logfile=sys.stderr, formatting_info=True, **options)
    formats = (workbook.format_map[style.format_key].format_str or "" for style in workbook.xf_list)
    formats_by_style = {index: code for index, code in enumerate(formats) if _is_significant_format(code)}
    if not formats_by_style:
        return {}
    return {
        row_index: [
            (column_index, _format_number(cell.value, formats_by_style[cell.xf_index]))
            for column_index, cell in enumerate(row)
            if cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in formats_by_style
        ]
        for row_index, row in enumerate(workbook.sheet_by_name(sheet_name))
    }


def main() -> None:
    """Limit memory, convert the workbook in `sys.argv`, and print the CSV paths as JSON."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    soft_limit = MAX_MEMORY_MB * 1_000_000
    if hard_limit != resource.RLIM_INFINITY:
        soft_limit = min(soft_limit, hard_limit)
    resource.setrlimit(resource.RLIMIT_DATA, (soft_limit, hard_limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    path, options_json = sys.argv[1:]
    csv_paths = _convert_workbook(Path(path), json.decode(options_json, type=ConversionOptions))
    sys.stdout.buffer.write(json.encode(csv_paths))


if __name__ == "__main__":
    main()

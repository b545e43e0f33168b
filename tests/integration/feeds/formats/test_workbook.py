"""Workbooks, which a subprocess converts to CSV."""

import io
from datetime import datetime
from decimal import Decimal

import pytest
import xlwt

from support.feed_harness import build_workbook, build_zip
from support.feed_parsing import BOOK_COLUMNS, get_parse_error, parse_values

ROWS = [["sku", "title", "qty"], ["A", "Bücher für 5 €", "1"], ["Ö-2", "„Œuvre“", "2"]]
EXPECTED_VALUES = {"A": ("Bücher für 5 €", 1), "Ö-2": ("„Œuvre“", 2)}


def build_xls(rows, has_cover_sheet=False):
    """Return an xls file with `rows` of (value, number format) cells, starting at B3."""
    workbook = xlwt.Workbook()
    if has_cover_sheet:
        workbook.add_sheet("Info").write(0, 0, "Unsere Liste")
    sheet = workbook.add_sheet("Liste")
    for row_index, cells in enumerate(rows, 2):
        for column_index, (value, number_format) in enumerate(cells, 1):
            sheet.write(row_index, column_index, value, xlwt.easyxf(num_format_str=number_format))
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def build_ods_cell(value_type, value, text):
    value_attribute = "" if value_type == "string" else f' office:value="{value}"'
    attributes = f'office:value-type="{value_type}"{value_attribute}'
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def test_cover_sheet_is_skipped(supplier):
    content = build_workbook(Info=[["Unsere Liste"]], Liste=ROWS)
    assert supplier.write_config(BOOK_COLUMNS).parse_content(content) == EXPECTED_VALUES


def test_workbook_inside_a_zip_is_found():
    assert parse_values(build_zip({"feed.xlsx": build_workbook(Liste=ROWS)}), BOOK_COLUMNS) == EXPECTED_VALUES


def test_two_matching_sheets_need_the_sheet_setting(supplier):
    content = build_workbook(old=[["sku", "qty"], ["A", 1]], new=[["sku", "qty"], ["A", 2]])
    message = supplier.load_invalid_content(content)
    assert "both 'old' and 'new' in the file could be the feed: choose with sheet" in message
    assert supplier.write_config(settings='sheet = "new"').fetch_and_load_values() == {"A": 2}


def test_xls_column_numbers_count_leading_blank_columns():
    rows = [ROWS[0], *([sku, *values] for sku, values in EXPECTED_VALUES.items())]
    content = build_xls([[(value, "General") for value in row] for row in rows])
    assert parse_values(content, {"sku": 2, "title": 3, "quantity": "qty"}) == EXPECTED_VALUES


@pytest.mark.parametrize(
    "suffix", [b"", build_zip({"theme/theme/theme1.xml": "<theme/>"})], ids=["plain", "theme"]
)
def test_xls_numbers_keep_zero_padding_and_percent_formats(suffix):
    rows = [
        [("sku", "0000"), ("tax", "General")],
        [(17, "0000"), (0.01, "0%")],
        [(17, "General"), (19, '0 "%"')],
    ]
    content = build_xls(rows, has_cover_sheet=True) + suffix
    assert parse_values(content, {"sku": "sku", "tax_rate": "tax"}) == {"0017": 1, "17": 19}


def test_ods_numbers_keep_zero_padding_and_percent_formats():
    header_cells = [("string", "", name) for name in ("sku", "price", "tax")]
    item_cells = [("float", 17, "0017"), ("float", 1.234, "1,23"), ("percentage", 0.01, "1%")]
    rows = "".join(
        f"<table:table-row>{''.join(build_ods_cell(*cell) for cell in cells)}</table:table-row>"
        for cells in (header_cells, item_cells)
    )
    table = f'<office:spreadsheet><table:table table:name="Liste">{rows}</table:table></office:spreadsheet>'
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f"<office:document-content>{table}</office:document-content>",
    }
    columns = {"sku": "sku", "price": "price", "tax_rate": "tax"}
    assert parse_values(build_zip(members), columns) == {"0017": (Decimal("1.234"), 1)}


def test_xlsx_numbers_and_dates_are_read_as_displayed():
    columns = {"sku": "sku", "price": "price", "tax_rate": "tax", "barcode": "ean", "title": "title"}
    rows = [
        ["sku", "price", "tax", "ean", "title"],
        [(17, "0000"), 1.1 + 2.2, (0.07, "0%"), 9783161484100, 1984],
        [17, 1.234, 19, 9783161484100.0, (datetime(2024, 2, 1), "dd.mm.yyyy")],
    ]
    assert parse_values(build_workbook(Liste=rows), columns) == {
        "0017": (Decimal("3.3"), 7, "9783161484100", "1984"),
        "17": (Decimal("1.234"), 19, "9783161484100", "2024-02-01"),
    }


@pytest.mark.parametrize("row_index", [3, 280], ids=["within the width sample", "beyond it"])
def test_note_to_the_right_of_the_table_affects_no_row(row_index):
    rows = [["sku", "qty"], *([f"A{number}", 1] for number in range(300))]
    rows[row_index] += [None, "nachbestellt"]
    assert parse_values(build_workbook(Liste=rows)) == {f"A{number}": 1 for number in range(300)}


@pytest.mark.parametrize(
    "content", [b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", build_zip({"xl/workbook.xml": "<"})], ids=["xls", "xlsx"]
)
def test_corrupt_workbook_is_rejected(content):
    assert "the workbook is damaged or has a password" in get_parse_error(content)

"""Workbooks with merged cells, stray cells or several sheets of items."""

import io
import zipfile

import openpyxl
import pytest
import xlwt

from support.feed_harness import build_workbook
from support.feed_parsing import BOOK_COLUMNS, get_parse_error, parse_values

SHEETS = {
    "Info": [["Unsere Liste"]],
    "Tee": [["sku", "title", "qty"], ["T-1", "Assam", 2], ["T-2", "Sencha\ngrün", 4]],
    "Leer": [],
    "Kaffee": [["Kaffee"], [], ["Herkunft", "QTY", "sku", "title"], ["Jemen", 3, "K-1", "Mokka"]],
}


def edit_workbook(rows, merged_ranges=(), **values_by_cell):
    workbook = openpyxl.load_workbook(io.BytesIO(build_workbook(Liste=rows)))
    for cell_range in merged_ranges:
        workbook.active.merge_cells(cell_range)
    for cell_name, value in values_by_cell.items():
        workbook.active[cell_name] = value
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def test_merged_cell_fills_its_rows_but_multiplies_no_stock():
    rows = [
        [],
        [None, "sku", "title", "qty"],
        [None, "P-S", "Pulli", 2],
        [None, "P-M", None, 3],
        [None, "H-S", "Hut", 5],
        [None, "H-M"],
        [None, "G", "Gürtel", 1],
        [None, None, "zweite Zeile"],
        [None, "X", None, 7],
    ]
    content = edit_workbook(rows, ["C3:C4", "C5:C6", "D5:D6", "B7:B8", "D7:D8"])
    assert parse_values(content, BOOK_COLUMNS) == {
        "P-S": ("Pulli", 2),
        "P-M": ("Pulli", 3),
        "H-S": ("Hut", 5),
        "H-M": ("Hut", None),
        "G": ("Gürtel", 1),
        "X": ("", 7),
    }


def test_merged_part_of_a_sku_is_filled_in_xls():
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Liste")
    for row_index, cells in enumerate([["size", "qty"], ["S", 2], ["M", 3]]):
        for column_index, value in enumerate(cells, 1):
            sheet.write(row_index, column_index, value)
    sheet.write(0, 0, "style")
    sheet.write_merge(1, 2, 0, 0, "P")
    file = io.BytesIO()
    workbook.save(file)
    columns = {"sku": ["style", "size"], "quantity": "qty"}
    assert parse_values(file.getvalue(), columns) == {"P-S": 2, "P-M": 3}


def test_merged_cells_are_filled_in_ods():
    def build_cell(text, attributes="", tag="table-cell"):
        return f'<table:{tag} office:value-type="string" {attributes}><text:p>{text}</text:p></table:{tag}>'

    span, covered_cell = 'table:number-rows-spanned="2"', "<table:covered-table-cell/>"
    rows = [
        map(build_cell, ["sku", "title", "qty"]),
        [build_cell("P-S"), build_cell("Pulli", span), build_cell(2)],
        [build_cell("P-M"), covered_cell, build_cell(3)],
        [build_cell("H-S"), build_cell("Hut", span), build_cell(5, span)],
        [build_cell("H-M"), covered_cell, build_cell(5, tag="covered-table-cell")],
        [build_cell("X"), "<table:table-cell/>", build_cell(7)],
    ]
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content_xml = (
        f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
        '<table:table table:name="Liste">'
        f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
        + "".join(f"<table:table-row>{margin}{''.join(cells)}</table:table-row>" for cells in rows)
        + "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as workbook:
        workbook.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        workbook.writestr("META-INF/manifest.xml", "<manifest/>")
        workbook.writestr("content.xml", content_xml)
    assert parse_values(file.getvalue(), BOOK_COLUMNS) == {
        "P-S": ("Pulli", 2),
        "P-M": ("Pulli", 3),
        "H-S": ("Hut", 5),
        "H-M": ("Hut", None),
        "X": ("", 7),
    }


@pytest.mark.parametrize("cell_name", ["XFD1", "XFD5000"])
def test_stray_cell_in_the_last_column_is_ignored(cell_name):
    content = edit_workbook([["sku", "qty"], ["A", 1]], A5000="B", B5000=2, **{cell_name: "x"})
    assert parse_values(content) == {"A": 1, "B": 2}


def test_sheets_are_aligned_by_header():
    assert parse_values(build_workbook(**SHEETS), BOOK_COLUMNS, sheet="*") == {
        "T-1": ("Assam", 2),
        "T-2": ("Sencha\ngrün", 4),
        "K-1": ("Mokka", 3),
    }


def test_only_listed_sheets_are_read():
    content = build_workbook(**SHEETS, Alt=[["sku", "qty"], ["A-1", 9]])
    assert parse_values(content, sheet=["tee", "Kaffee"]) == {"T-1": 2, "T-2": 4, "K-1": 3}
    assert "lacks the sheet 'Kakao'" in get_parse_error(content, sheet=["Tee", "Kakao"])


@pytest.mark.parametrize("headers", [["sku", "title", "Menge"], ["Nummer", "title", "qty"]])
def test_sheet_with_a_renamed_column_is_not_skipped(headers):
    content = build_workbook(**SHEETS, Kakao=[headers, ["C-1", "Criollo", 1]])
    assert "in 'Kakao'" in get_parse_error(content, BOOK_COLUMNS, sheet="*")

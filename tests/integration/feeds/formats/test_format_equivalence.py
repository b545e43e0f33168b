"""The demo feed gives the same pending changes in every common export format."""

import csv
import io
import re
import unicodedata

import pytest

from shelfsync.sandbox.server import Sandbox
from support.feed_harness import build_gzip, build_workbook, build_zip, write_feed_file
from support.harness import REPOSITORY_ROOT, SyncHarness

DEMO_DIRECTORY = REPOSITORY_ROOT / "scripts/shelfsync/sandbox"
DEMO_CSV = (DEMO_DIRECTORY / "demo_feed.csv").read_text("utf-8")
HEADER, *ROWS = csv.reader(io.StringIO(DEMO_CSV), delimiter=";")
MONEY_COLUMNS = ("Preis", "UVP", "EK")


def build_csv(rows=(HEADER, *ROWS), delimiter=";", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue()


def transform_cells(transform, columns=HEADER):
    """Return the demo table with `transform` applied to the non-blank cells of `columns`."""
    rows = [
        [
            transform(cell) if cell and name in columns else cell
            for name, cell in zip(HEADER, row, strict=True)
        ]
        for row in ROWS
    ]
    return [HEADER, *rows]


CONTENT_BY_FORMAT = {
    "Excel, German": build_csv().encode("cp1252"),
    "Excel, English": build_csv(
        transform_cells(lambda cell: cell.replace(",", "."), MONEY_COLUMNS), ","
    ).encode("utf-8-sig"),
    "Excel, Unicode text": build_csv(delimiter="\t").encode("utf-16"),
    "Excel, workbook": build_workbook(
        Liste=transform_cells(lambda cell: float(cell.replace(",", ".")), (*MONEY_COLUMNS, "Bestand", "MwSt"))
    ),
    "an old Mac": unicodedata.normalize("NFD", build_csv(lineterminator="\r")),
    "commas, all quoted": build_csv(delimiter=",", quoting=csv.QUOTE_ALL),
    "pipes, gzip": build_gzip(build_csv(delimiter="|")),
    "zip": build_zip({"export/Liste.csv": DEMO_CSV}),
    "a title and blank rows": build_csv(
        [["Lagerliste"], [], HEADER, *ROWS[:3], [""] * len(HEADER), *ROWS[3:], []]
    ),
    "sep= and no final line break": "sep=;\r\n" + build_csv().rstrip(),
    "other headers and more columns": build_csv(
        [[*(f" {header.upper()} " for header in HEADER), "", ""], *ROWS]
    ),
    "columns and rows reversed": build_csv([row[::-1] for row in [HEADER, *ROWS[::-1]]]),
    "spaces around cells": build_csv(transform_cells(lambda cell: f" {cell} ")),
    "apostrophes": build_csv(transform_cells(lambda cell: f"'{cell}", ("Artikelnummer", "EAN", "Bestand"))),
    "currency": build_csv(transform_cells(lambda cell: f"{cell} €", MONEY_COLUMNS)),
    "percent": build_csv(transform_cells(lambda cell: f"{cell} %", ["MwSt"])),
    "quantities with decimals": build_csv(transform_cells(lambda cell: f"{cell},00", ["Bestand"])),
}


def compute_pending_changes(harness, content):
    """Load and mark `content`, and return each item's pending values, statuses and reasons.

    Half of the books are in the shop already, so stock, prices and products all have changes. Grouping is
    off, because it depends on the row order.
    """
    harness.write_config(None, (DEMO_DIRECTORY / "demo.toml").read_text("utf-8").partition("[products]")[0])
    harness.seed_inventory(**{row[0]: 9 for row in ROWS[::2]})
    write_feed_file(harness.home / "feed.csv", content)
    for step in ("fetch-feeds", "load-feeds", "link-products", "mark-stock", "mark-prices", "mark-products"):
        harness(step)
    names = [name for _, name, *_ in harness.execute_sql("PRAGMA table_info(items)")]
    columns = [name for name in names if re.search("^sku$|_(pending|status|reason)$", name)]
    rows = harness.execute_sql(f"SELECT {', '.join(columns)} FROM items ORDER BY sku")
    return [dict(zip(columns, row, strict=True)) for row in rows]


@pytest.fixture(scope="module")
def expected_changes(tmp_path_factory):
    with Sandbox() as sandbox:
        changes = compute_pending_changes(SyncHarness(tmp_path_factory.mktemp("original"), sandbox), DEMO_CSV)
    for resource_type in ("stock", "price", "product"):
        assert any(item[f"{resource_type}_status"] == "pending" for item in changes)
    return changes


@pytest.mark.parametrize("file_format", CONTENT_BY_FORMAT)
def test_export_format_does_not_affect_pending_changes(harness, expected_changes, file_format):
    assert compute_pending_changes(harness, CONTENT_BY_FORMAT[file_format]) == expected_changes


@pytest.mark.parametrize("encoding", ["cp850", "mac-roman"])
def test_legacy_code_page_gives_the_same_values_as_utf_8(supplier, encoding):
    supplier.write_config({"sku": "Artikelnummer", "title": "Titel"})
    content = DEMO_CSV.encode(encoding, "replace")
    assert supplier.parse_content(content) == supplier.parse_content(content.decode(encoding))

"""Format detection, compressed files, and files that are not feeds."""

import pytest

from support.feed_harness import build_gzip, build_zip
from support.feed_parsing import BOOK_COLUMNS, get_parse_error, parse_values

TEXT = "sku;title;qty\nA;Bücher für 5 €;1\nÖ-2;„Œuvre“;2\n"


@pytest.mark.parametrize(
    "content",
    [
        build_gzip(TEXT.encode("cp1252")),
        build_zip({"readme.txt": "Unsere Liste", "a/feed.csv": TEXT, "__MACOSX/._feed.csv": "x"}),
    ],
    ids=["gzip", "zip with a readme"],
)
def test_compressed_table_is_found_without_a_setting(content):
    assert parse_values(content, BOOK_COLUMNS) == {"A": ("Bücher für 5 €", 1), "Ö-2": ("„Œuvre“", 2)}


def test_two_matching_zip_members_need_the_zip_member_setting():
    content = build_zip({"old": "sku;qty\nA;1\n", "new": "sku;qty\nA;2\n"})
    assert "both 'old' and 'new' in the file could be the feed: choose with zip_member" in get_parse_error(
        content
    )
    assert parse_values(content, zip_member="new") == {"A": 2}


INVALID_FILES = {
    "empty": (b"", "the file is empty"),
    "misspelled header": ("sku;titel;qty\nA;x;1\n", "no column 'title' (did you mean 'titel'?)"),
    "Excel 2003": ('<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>', "saved as xlsx"),
    "PDF": (b"%PDF-1.7\n", "a PDF document"),
    "HTML": ('<?xml version="1.0"?>\n<!-- x --><html><body>Login</body></html>', "is an HTML page"),
    "UTF-16 without a BOM": ("sku;title;qty\nA;x;1\n".encode("utf-16-le"), 'encoding = "utf-16-le"'),
    "truncated gzip": (build_gzip(TEXT)[:-9], "cut off or damaged"),
    "truncated zip": (build_zip({"feed.csv": TEXT})[:-30], "cut off or damaged"),
    "error page after rows": ("sku;title;qty\nA;x;1\n<b>Fatal error</b>: memory\n", "error page on line 3"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_error_for_an_invalid_file_names_the_cause(case):
    content, expected_cause = INVALID_FILES[case]
    assert expected_cause in get_parse_error(content, BOOK_COLUMNS)


def test_error_names_all_missing_columns_and_the_headers():
    message = get_parse_error("sku;Lager;Foto\nA;1;x\n", {"sku": "sku", "quantity": "qty", "image": "cover"})
    assert "no column 'qty' and no column 'cover'; its columns are 'sku', 'Lager', 'Foto'" in message

"""Oversized files are rejected, and memory use stays bounded."""

import io
import zipfile

import pytest

from support.feed_harness import build_gzip, build_workbook, build_zip, measure_peak_memory, write_feed_file

HEADER = b"sku;qty;text\n"
MEGABYTE_ROW = b"A;1;" + b"x" * 999_000 + b"\n"
DISTANT_CELL_XML = b'1</v></c><c r="CV2"><v>1</v></c></row><row r="1000000"><c r="A1000000"><v>1'
LONG_XML_ELEMENT = f"<c>{'x' * 999_000}</c>"
LONG_JSON_MEMBER = ', "c": "' + "x" * 999_000 + '"'
NESTED_ENTITIES_XML = '<!DOCTYPE a [<!ENTITY e0 "x">{}]><a><b><sku>&e9;</sku></b></a>'.format(
    "".join(f'<!ENTITY e{level + 1} "' + f"&e{level};" * 10 + '">' for level in range(9))
)


def build_workbook_with_raw_cell(text):
    """Return a workbook with `text` inserted into the XML of one cell, bypassing openpyxl's limits."""
    with zipfile.ZipFile(
        io.BytesIO(build_workbook(Liste=[["sku", "qty", "text"], ["A", 1, 123456]]))
    ) as workbook:
        return build_zip({name: workbook.read(name).replace(b"123456", text) for name in workbook.namelist()})


# Each case is a content builder, `max_unpacked_mb` and the expected cause.
# Gzip members can be concatenated, so a huge file is cheap to build.
OVERSIZED_FILES = {
    "gzip": (lambda: build_gzip(HEADER) + build_gzip(MEGABYTE_ROW) * 500, 5, "raise max_unpacked_mb"),
    "zip": (lambda: build_zip({"feed.csv": HEADER + MEGABYTE_ROW * 6}), 5, "unpacks to over 5 MB"),
    "xlsx": (lambda: build_workbook_with_raw_cell(b"1" * 6_000_000), 5, "unpacks to over 5 MB"),
    "cell": (
        lambda: HEADER + b'A;1;"' + b"x\n" * 10 + b"x" * 1_000_000 + b'"\n',
        4000,
        "line 2 is over 1,000,000",
    ),
    "line": (
        lambda: build_gzip(HEADER) + build_gzip(b"x" * 10**6) * 500,
        4000,
        "line 2 is over 4,000,000 bytes",
    ),
    "xlsx range": (
        lambda: build_workbook_with_raw_cell(DISTANT_CELL_XML),
        4000,
        "the workbook needs over 2000 MB",
    ),
    "XML depth": (lambda: b"<a>" * 300, 4000, "over 256 levels deep"),
    "JSON depth": (lambda: b"[" * 100_000, 4000, "over 256 levels deep"),
    "XML entities": (lambda: NESTED_ENTITIES_XML, 4000, "an entity is far too long"),
    "XML record": (
        lambda: build_gzip("<a><b><sku>A</sku>") + build_gzip(LONG_XML_ELEMENT) * 500,
        4000,
        "over 20 MB",
    ),
    "JSON record": (
        lambda: build_gzip('[{"sku": "A"') + build_gzip(LONG_JSON_MEMBER) * 500,
        4000,
        "over 20 MB",
    ),
    "JSON nodes": (lambda: '[{"sku": "A", "c": "' + "[" * 2_000_000, 4000, "or 1,000,000 nodes"),
    "XML nodes": (lambda: f"<a><b><sku>A</sku>{LONG_XML_ELEMENT * 2}{'<c/>' * 1_300_000}", 4000, "nodes"),
    "long header": (
        lambda: b"sku;qty;" + b"x" * 10_000 + b"\n" + b"".join(b"%d;1;\n" % sku for sku in range(9000)),
        4000,
        "over 100 times the size of the file",
    ),
    "one SKU": (lambda: build_gzip(HEADER) + build_gzip(MEGABYTE_ROW) * 30, 4000, "30 rows have the SKU 'A'"),
    "columns": (lambda: b"sku;qty" + b";x" * 2000 + b"\nA;1\n", 4000, "over 2000 columns"),
    "members": (lambda: build_zip({str(number): HEADER for number in range(51)}), 4000, "over 50 files"),
}


@pytest.mark.parametrize("case", OVERSIZED_FILES)
def test_oversized_file_is_rejected_in_bounded_memory(supplier, case):
    build_content, unpacked_mb, expected_cause = OVERSIZED_FILES[case]
    supplier.write_config(settings=f"max_unpacked_mb = {unpacked_mb}").load_content(HEADER + b"A;7;\n")
    content = build_content()
    message, peak_bytes = measure_peak_memory(lambda: supplier.load_invalid_content(content))
    assert expected_cause in message
    assert peak_bytes < 50_000_000


@pytest.mark.parametrize(
    ("limit", "unit"), [("loader.scan.MAX_ROWS", "rows"), ("formats.delimited.MAX_LINES", "lines")]
)
def test_file_with_too_many_rows_or_lines_is_rejected(supplier, monkeypatch, limit, unit):
    # The real limits take seconds to reach.
    monkeypatch.setattr(f"shelfsync.feeds.{limit}", 1000)
    assert f"the file has over 1,000 {unit}" in supplier.load_invalid_content(HEADER + b"A;1;\n" * 1001)


def test_cell_just_below_the_length_limit_is_stored(supplier):
    supplier.load_content(HEADER + MEGABYTE_ROW)
    assert len(supplier.get_stored_rows()["A"]["text"]) == 999_000


def test_file_over_the_download_limit_is_not_archived(supplier):
    supplier.write_config(settings="max_download_mb = 1")
    write_feed_file(supplier.home / "feed.csv", HEADER + MEGABYTE_ROW * 2)
    assert "raise max_download_mb" in supplier.fetch_feeds(exit_code=3)
    assert supplier.list_archived_files() == []


def test_too_many_rows_for_one_sku_are_rejected(supplier, monkeypatch):
    monkeypatch.setattr("shelfsync.feeds.loader.diff.MAX_ROWS_PER_SKU", 1000)
    assert "1,001 rows have the SKU 'A': map another column" in supplier.load_invalid_content(
        HEADER + b"A;1;\n" * 1001
    )


@pytest.mark.parametrize(
    ("prefix", "record", "suffix"),
    [
        ("<a>", "<item><sku>%d</sku><qty>1</qty><c>%s</c></item>", "</a>"),
        ("", '{"sku": %d, "qty": 1, "c": "%s"}', ""),
    ],
    ids=["XML", "JSON"],
)
def test_records_are_streamed_in_bounded_memory(supplier, prefix, record, suffix):
    write_feed_file(
        supplier.home / "feed.csv",
        prefix + "".join(record % (sku, "x" * 40_000) for sku in range(1000)) + suffix,
    )
    supplier.fetch_feeds()
    assert measure_peak_memory(supplier.load_feeds)[1] < 20_000_000
    assert supplier.harness.execute_sql("SELECT sku_count FROM feeds") == [(1000,)]


def test_large_rows_are_limited_in_total(supplier, monkeypatch):
    monkeypatch.setattr("shelfsync.feeds.loader.scan.MAX_LARGE_ROWS_MB", 2)
    supplier.write_config({"sku": "sku", "quantity": "qty", "description": "text"})
    assert "add up to over 2 MB" in supplier.load_invalid_content(HEADER + MEGABYTE_ROW * 3)


def test_long_text_that_fill_down_repeats_is_rejected(supplier):
    columns = {"sku": "sku", "quantity": "qty", "description": "text"}
    supplier.write_config(columns, 'fill_by = "style"\nfill_down = ["text"]')
    rows = "".join(f"{sku};1;M;{'' if sku else 'x' * 900_000}\n" for sku in range(1000))
    assert "over 100 times the size" in supplier.load_invalid_content(f"sku;qty;style;text\n{rows}")


def test_long_parent_text_is_rejected_in_bounded_memory(supplier):
    columns = {"sku": "sku", "quantity": "qty", "description": "../text"}
    supplier.write_config(columns, 'records = "/a/product/variant"')
    variants = "".join(f"<variant><sku>{sku}</sku><qty>1</qty></variant>" for sku in range(1000))
    content = f"<a><product><text>{'x' * 900_000}</text>{variants}</product></a>"
    message, peak_bytes = measure_peak_memory(lambda: supplier.load_invalid_content(content))
    assert "over 100 times the size" in message
    assert peak_bytes < 50_000_000


def test_deeply_nested_markup_is_loaded_in_bounded_memory(supplier):
    markup = "<div>" * 200 + "x" * 5_000_000 + "</div>" * 200
    content = f"<a><item><sku>A</sku><qty>1</qty><text>{markup}</text></item></a>"
    supplier.write_config(settings='records = "/a/item"')
    assert measure_peak_memory(lambda: supplier.load_content(content))[1] < 100_000_000
    assert supplier.get_stored_rows()["A"]["text"] == markup

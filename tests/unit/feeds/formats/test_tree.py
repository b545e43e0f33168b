"""Parsing of XML, JSON and JSON Lines."""

import json
from decimal import Decimal

import pytest

from shelfsync.feeds.formats import decoding
from support.feed_harness import build_gzip, build_zip
from support.feed_parsing import BOOK_COLUMNS, get_parse_error, parse_feed, parse_values

EXPECTED_VALUES = {"0017": ("Bücher & Blätter", 1), "Ö-2": ("Faust", 2)}
JSON_ROWS = [{"sku": sku, "title": title, "qty": qty} for sku, (title, qty) in EXPECTED_VALUES.items()]
XML_ITEMS = (
    "<item><sku>0017</sku><title>Bücher &amp; Blätter</title><qty>1</qty></item>\n"
    "<item><!-- neu --><qty> 2 </qty><sku>Ö-2</sku><title><![CDATA[Faust]]></title></item>\n"
)
XML = f"<shop><title>Lager</title><items>\n{XML_ITEMS}</items></shop>"
CONTENT_BY_FORMAT = {
    "XML": XML,
    "XML after a BOM and a blank line": f'\ufeff\n<?xml version="1.0"?>{XML}',
    "XML in Latin-1": f'<?xml version="1.0" encoding="ISO-8859-1"?>{XML}'.encode("latin-1"),
    "UTF-8 declared as Latin-1": f'<?xml version="1.0" encoding="ISO-8859-1"?>{XML}',
    "UTF-8 declared as UTF-16": f'<?xml version="1.0" encoding="utf-16"?>{XML}',
    "XML in UTF-16": XML.encode("utf-16"),
    "namespaces": XML.replace("<shop>", '<shop xmlns="urn:a" xmlns:g="urn:g">').replace("qty>", "g:qty>"),
    "HTML entities": '<!DOCTYPE shop SYSTEM "shop.dtd">' + XML.replace("ü", "&uuml;"),
    "tags in another case": XML.replace("qty>", "QTY>").replace("sku>", "Sku>"),
    "XML in gzip": build_gzip(XML),
    "JSON": json.dumps(JSON_ROWS),
    "JSON in a wrapper": json.dumps({"meta": {"title": "Lager"}, "data": {"items": JSON_ROWS}}, indent=2),
    "JSON in Windows-1252": json.dumps(JSON_ROWS, ensure_ascii=False).encode("cp1252"),
    "JSON Lines": "\ufeff" + "\r\n\r\n".join(map(json.dumps, JSON_ROWS)),
    "JSON in a zip": build_zip(
        {"readme.txt": "Unsere Liste", "info.xml": "<a><b>1</b></a>", "a": json.dumps(JSON_ROWS)}
    ),
}


@pytest.mark.parametrize("file_format", CONTENT_BY_FORMAT)
def test_records_are_found_without_a_setting(file_format):
    assert parse_values(CONTENT_BY_FORMAT[file_format], BOOK_COLUMNS) == EXPECTED_VALUES


NESTED_CONTENT_BY_FORMAT = {
    "XML": """<Products><Product>
        <Variants><Variant id="A-S"><Stock qty="2"/><Stock qty="3"/><Size>S</Size>
          <Price><Type>01</Type><Amount>8.40</Amount></Price><Price><Type>02</Type><Amount>9.99</Amount></Price>
        </Variant><Variant id="A-M"/></Variants>
        <Name>Hemd</Name><Picture>https://a.example/1.jpg</Picture><Picture>https://a.example/2.jpg</Picture>
        </Product><Product><Name>Hut</Name><Variants><Variant id="B"><Stock qty="1"/></Variant></Variants>
        </Product></Products>""",
    "JSON": """{"Products": {"Product": [{
        "Variants": {"Variant": [{"id": "A-S", "Stock": [{"qty": 2}, {"qty": 3}], "Size": "S",
          "Price": [{"Type": "01", "Amount": 8.40}, {"Type": "02", "Amount": 9.99}]}, {"id": "A-M"}]},
        "Name": "Hemd", "Picture": ["https://a.example/1.jpg", "https://a.example/2.jpg"]},
        {"Name": "Hut", "Variants": {"Variant": [{"id": "B", "Stock": [{"qty": 1}]}]}}]}}""",
}


@pytest.mark.parametrize("block_bytes", [40, decoding.BLOCK_BYTES])
@pytest.mark.parametrize("settings", [{}, {"records": "/Products/Product/Variants/Variant"}])
@pytest.mark.parametrize("file_format", NESTED_CONTENT_BY_FORMAT)
def test_same_paths_read_nested_variants_in_xml_and_json(monkeypatch, file_format, settings, block_bytes):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block_bytes)
    columns = {
        "sku": "@id",
        "quantity": "sum(Stock/@qty)",
        "price": "Price[Type='02']/Amount",
        "title": "../../Name",
        "image": "../../Picture",
    }
    parsed = parse_feed(NESTED_CONTENT_BY_FORMAT[file_format], columns, **settings)
    images = "https://a.example/1.jpg; https://a.example/2.jpg"
    assert parsed.values_by_sku == {
        "A-S": (5, Decimal("9.99"), "Hemd", images),
        "A-M": (0, None, "Hemd", images),
        "B": (1, None, "Hut", ""),
    }
    assert parsed.cells_by_sku["A-S"]["Size"] == "S"


def test_json_numbers_are_unambiguous_and_exact():
    content = (
        '[{"id": 12345678901234567890, "price": 1.234, "ean": 9783161484100.0}, {"id": 7, "price": null}]'
    )
    assert parse_values(content, {"sku": "id", "price": "price", "barcode": "ean"}) == {
        "12345678901234567890": (Decimal("1.234"), "9783161484100"),
        "7": (None, ""),
    }


def test_json_object_keys_can_be_the_skus():
    content = '{"date": "heute", "stock": {"A": 1, "B": 0}}'
    assert parse_values(content, {"sku": "@key", "quantity": "."}, records="/stock/*") == {"A": 1, "B": 0}


def test_json_text_key_can_hold_any_value():
    content = '[{"sku": "A", "qty": {"#text": [1]}, "title": {"#text": {"#text": "Faust"}}}]'
    assert parse_values(content, BOOK_COLUMNS) == {"A": ("Faust", 1)}


def test_repeated_element_with_different_quantities_is_unreadable():
    values = parse_values("<a><b><sku>A</sku><qty>1</qty><qty>200</qty></b></a>")
    assert "'1; 200' in column 'qty' is not a number" in values["A"]


def test_mixed_content_keeps_its_markup():
    content = '<a xmlns="urn:a"><item><sku>A</sku><text><p>1 &lt; <b>2</b></p>Ende</text></item></a>'
    assert parse_values(content, {"sku": "sku", "description": "text"}) == {"A": "<p>1 &lt; <b>2</b></p>Ende"}


INVALID_DOCUMENTS = {
    "truncated XML": (XML[:-20], "XML is cut off or malformed on line 3"),
    "unescaped ampersand": (XML.replace("&amp;", "&"), "XML is cut off or malformed on line 2"),
    "truncated JSON": (json.dumps(JSON_ROWS, indent=1)[:-9], "JSON is cut off or malformed on line 10"),
    "invalid line": ('{"sku": "A"}\n{"sku": B}\n{"sku": "C"}\n', "JSON is cut off or malformed on line 2"),
    "huge number": ('[{"sku": %s}]' % ("9" * 5000), "malformed on line 1"),
    "error response": ('{"error": "no access"}', "no record has 'sku' (the file has error)"),
    "two record paths": (
        f"<a><new>{XML_ITEMS}</new><old>{XML_ITEMS}</old></a>",
        "both /a/new/item and /a/old/item",
    ),
}


@pytest.mark.parametrize("case", INVALID_DOCUMENTS)
def test_error_for_an_invalid_document_names_the_cause(case):
    content, expected_cause = INVALID_DOCUMENTS[case]
    assert expected_cause in get_parse_error(content, BOOK_COLUMNS)

"""Encoding detection, and files with mixed or wrongly declared encodings."""

import codecs
import json

import pytest

from shelfsync.core.parsing.text import repair_text
from shelfsync.feeds.formats import decoding
from support.feed_parsing import BOOK_COLUMNS, parse_values

HEADER = "sku;title;qty\n"
TEXT = f"{HEADER}A;Bücher für 5 €;1\nÖ-2;„Œuvre“;2\n"
EXPECTED_VALUES = {"A": ("Bücher für 5 €", 1), "Ö-2": ("„Œuvre“", 2)}


def build_xml(values_by_sku, declared_encoding):
    items = (
        f"<i><sku>{sku}</sku><title>{title}</title><qty>{qty}</qty></i>"
        for sku, (title, qty) in values_by_sku.items()
    )
    return f'<?xml version="1.0" encoding="{declared_encoding}"?><items>{"".join(items)}</items>'


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    ],
    ids=["utf-8", "utf-8-sig", "utf-16", "cp1252", "utf-16-be"],
)
def test_common_encoding_is_detected(content):
    assert parse_values(content, BOOK_COLUMNS) == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("mac-roman", "Bücher für Jäger"),
        ("cp850", "Schöne Märchen, groß"),
        ("cp1250", "Książka żółta, część 2"),
        # The last two bytes are valid UTF-8 by chance.
        ("cp1252", "„Viel Spaß“"),
    ],
)
def test_legacy_code_page_is_detected(encoding, title):
    assert parse_values(f"sku;title;qty\rA;{title};1\r".encode(encoding), BOOK_COLUMNS) == {"A": (title, 1)}


@pytest.mark.parametrize(("encoding", "title"), [("utf-16", "Größe"), ("cp1252", "Brontë")])
def test_encoding_of_a_short_fully_quoted_file_is_detected(encoding, title):
    text = f'"sku";"title";"qty";"price"\r\n"B-1";"{title}";"1";"9,99"\r\n'
    assert parse_values(text.encode(encoding), BOOK_COLUMNS) == {"B-1": (title, 1)}


@pytest.mark.parametrize(
    ("encoding", "title"), [("cp850", "Bücher"), ("cp1250", "Łódź"), ("utf-16-le", "本")]
)
def test_encoding_setting_overrides_detection(encoding, title):
    content = f"{HEADER}A;{title};1\n".encode(encoding)
    assert parse_values(content, BOOK_COLUMNS, encoding=encoding) == {"A": (title, 1)}


@pytest.fixture
def filler_row_count(monkeypatch):
    """Shrink the blocks, and return a number of rows that exceeds the encoding sample."""
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 64)
    return 100


def test_encoding_is_detected_at_the_first_non_ascii_block(filler_row_count):
    rows = b"".join(b"%d;A title that is all in ASCII;1\n" % number for number in range(filler_row_count))
    assert parse_values(HEADER.encode() + rows + b"last;B\xfccher;1\n", BOOK_COLUMNS)["last"] == ("Bücher", 1)


def test_latin_1_row_beyond_the_sample_of_a_utf_8_file_is_decoded_as_latin_1(filler_row_count):
    text = HEADER + "".join(f"{number};Bücher;1\n" for number in range(filler_row_count))
    values = parse_values(text.encode() + b"K\xc4-1;B\xfccher;1\n", BOOK_COLUMNS)
    assert values["KÄ-1"] == values["0"] == ("Bücher", 1)


def test_one_latin_1_byte_does_not_garble_the_only_utf_8_header():
    content = "sku;Stück;note\nA;1;".encode() + b"gr\xfcn\n"
    assert parse_values(content, {"sku": "sku", "quantity": "Stück"}) == {"A": 1}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([{"sku": "KÄ-1", "title": "Jäger für gr?n", "qty": 1}], ensure_ascii=False),
        build_xml({"KÄ-1": ("Jäger für gr?n", 1)}, "ISO-8859-1"),
    ],
    ids=["JSON", "XML"],
)
def test_one_latin_1_byte_in_a_utf_8_document_is_decoded_as_latin_1(text):
    content = text.encode().replace(b"gr?n", b"gr\xfcn")
    assert parse_values(content, BOOK_COLUMNS) == {"KÄ-1": ("Jäger für grün", 1)}


@pytest.mark.parametrize("actual_encoding", ["utf-8", "cp1252"])
def test_xml_declared_as_windows_1252_is_decoded_by_its_content(actual_encoding):
    content = build_xml(EXPECTED_VALUES, "windows-1252").encode(actual_encoding)
    assert parse_values(content, BOOK_COLUMNS) == EXPECTED_VALUES


def test_utf_8_row_in_a_windows_1252_file_has_its_sku_and_title_repaired():
    content = f"{HEADER}A;Schöne Bücher für Jäger und Märchen über Größe;1\n".encode("cp1252")
    values = parse_values(content + "KÄ-1;Bücher;2\n".encode(), BOOK_COLUMNS)
    assert repair_text(values["KÄ-1"][0]) == "Bücher"


def test_double_encoded_words_match_the_configured_ones():
    content = "sku;qty;status\nA;verfügbar;aktiv\nB;verfügbar;gelöscht\n".encode().decode("cp1252")
    columns = {"sku": "sku", "quantity": "qty", "active": "status"}
    values = parse_values(content, columns, quantity_words={"verfügbar": 3})
    assert (values["A"][0], values["B"][0]) == (3, 0)


@pytest.mark.parametrize(
    ("known_skus", "expected_sku"), [([], "Kü-1"), (["Kü-1"], "Kü-1"), (["KÃ¼-1"], "KÃ¼-1")]
)
def test_double_encoded_sku_is_repaired_unless_it_is_stored_unrepaired(known_skus, expected_sku):
    assert parse_values("sku;qty\nKÃ¼-1;1\n", known_skus=known_skus) == {expected_sku: 1}

import pytest

from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.barcodes import (
    get_barcode_key,
    is_isbn,
    list_barcode_representations,
    parse_barcode,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3-16-148410-X", "9783161484100"),
        ("ISBN 978-3-16-148410-0", "9783161484100"),
        ("306406152", "9780306406157"),
        ("036000291452", "036000291452"),
        ("36000291452", "036000291452"),
    ],
)
def test_valid_barcode_is_normalized(text, expected):
    assert parse_barcode(text) == expected
    assert get_barcode_key(text) == get_barcode_key(expected.zfill(13))


@pytest.mark.parametrize(
    "text", ["9,78335E+12", "9.78335e12", "9783161484101", "3161484109", "19", "keine", "9780000000002"]
)
def test_invalid_barcode_raises_parse_error(text):
    with pytest.raises(ParseError):
        parse_barcode(text)


@pytest.mark.parametrize(
    ("text", "expected"), [("HAUS-7", "HAUS-7"), ("", ""), ("0000000000000", ""), ("9,78335E+12", "")]
)
def test_key_of_a_non_standard_barcode(text, expected):
    assert get_barcode_key(text) == expected


@pytest.mark.parametrize(
    ("barcode", "expected"), [("9783161484100", True), ("9790260000438", False), ("036000291452", False)]
)
def test_isbn_is_recognized_by_prefix(barcode, expected):
    assert is_isbn(barcode) is expected


@pytest.mark.parametrize(
    ("key", "shorter_forms"),
    [("9783161484100", ["316148410X"]), ("0036000291452", ["036000291452"]), ("HAUS-7", [])],
)
def test_representations_include_the_shorter_forms(key, shorter_forms):
    assert list_barcode_representations(key) == [key, *shorter_forms]

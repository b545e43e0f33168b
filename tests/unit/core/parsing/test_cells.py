import pytest

from shelfsync.core.parsing.cells import clean_code_cell, clean_text_cell, normalize_header, quote_truncated


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("\ufeff Effi\u200b ", "Effi"),
        ("Bu\u0308cher", "Bücher"),
        ("'0017", "0017"),
        ('="0017"', "0017"),
        ("'Salem's Lot", "'Salem's Lot"),
        ("a\r\nb\rc", "a\nb\nc"),
    ],
)
def test_text_cell_is_trimmed_and_unescaped(cell, expected):
    assert clean_text_cell(cell) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("0017", "0017"),
        ("'B 17", "B 17"),
        ("'2,5", "2,5"),
        ("9783161484100.0", "9783161484100"),
        ("12.0", "12.0"),
    ],
)
def test_code_cell_loses_only_spreadsheet_artifacts(cell, expected):
    assert clean_code_cell(cell) == expected


def test_header_key_ignores_case_spacing_and_underscores():
    assert normalize_header(" Item_Group  ID ") == "item group id"


def test_long_value_is_truncated_in_messages():
    assert quote_truncated("x" * 60) == repr("x" * 60)
    assert quote_truncated("x" * 61) == repr("x" * 60 + "…")

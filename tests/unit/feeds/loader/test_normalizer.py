"""How a record gets its SKU, and what its cells tell about the decimal separator."""

import pytest

from support.feed_parsing import parse_values

PRICE_COLUMNS = {"sku": "sku", "price": "price"}


def test_key_columns_are_joined_and_prefixed():
    columns = {"sku": ["isbn", "zustand"], "quantity": "qty"}
    values = parse_values("isbn;zustand;qty\n316;neu;1\n316; gut ;2\n", columns, sku_prefix="L-")
    assert values == {"L-316-neu": 1, "L-316-gut": 2}


def test_barcode_saved_as_a_float_loses_its_fraction():
    values = parse_values("ean\n9783161484100.0\n12.0\n", {"sku": "ean", "barcode": "ean"})
    assert values == {"9783161484100": "9783161484100", "12.0": "12.0"}


def test_sku_in_scientific_notation_has_no_quantity():
    assert "ruined by a spreadsheet" in parse_values("sku;qty\n9,78316E+12;1\n")["9,78316E+12"]


@pytest.mark.parametrize("extra_row", ["", "C;12.50\n"])
def test_comma_dash_suffix_identifies_the_decimal_separator(extra_row):
    values = parse_values(f"sku;price\nA;45,-\nB;1.200,-\n{extra_row}", PRICE_COLUMNS)
    assert (values["A"], values["B"]) == (45, 1200)

"""The parsing of measurements and codes, and the order of sizes."""

import pytest

from shelfsync.config.products import ProductsConfig
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.measurements import parse_measurement
from shelfsync.resources.products.size_order import get_size_rank, is_size_option


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("500g", "500 G 1 KG"),
        ("0,750 Liter", "0.75 L 1 L"),
        ("6 x 0,33 l", "1.98 L 1 L"),
        ("1 000 ml", "1000 ML 1 L"),
        ("2,5 m²", "2.5 M2 1 M2"),
        ("20 Stk.", "20 ITEM 1 ITEM"),
        ("12 fl oz / gal", "12 FLOZ 1 GAL"),
        ("50 ml / 100 ml", "50 ML 100 ML"),
    ],
)
def test_measurement_is_parsed(text, expected):
    assert parse_measurement(text) == expected.split()


@pytest.mark.parametrize(
    "text",
    ["500", "g", "0 g", "-5 g", "1.000 g", "1/2 l", "5 g / 1 l", "5 g / 0,5 kg", "200-250 g", "2 x 3 x 4 m"],
)
def test_invalid_measurement_is_rejected(text):
    with pytest.raises(ParseError):
        parse_measurement(text)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("hs_code", "4901"),
        ("country_of_origin", "XY"),
        ("taxonomy", "tv"),
        ("unit_price", "Inhalt"),
        ("handle", "a"),
    ],
)
def test_invalid_constant_is_a_configuration_error(key, text):
    with pytest.raises(ValueError, match=key):
        ProductsConfig(**{key: text})


@pytest.mark.parametrize(
    "sizes",
    [
        "3XS;XXS;xs;S;S/M;M;L;L-XL;XL;2XL;XXXL;4XL",
        "X-Small;Small;Medium;Large;Extra Large;XX-Large",
        "9;9,5;10;EU 42;42 2/3;43⅓;98/104;110/116",
        "W30 L32;W30/L34;32x30",
        "70C;75AA;75A;75D;75DD;80A",
    ],
)
def test_size_ranks_ascend(sizes):
    ranks = list(map(get_size_rank, sizes.split(";")))
    assert ranks == sorted(set(ranks))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [("Schuhgröße", ["42"], True), ("Variante", ["M", "S"], True), ("Farbe", ["20", "10"], False)],
)
def test_size_option_is_recognized(name, values, expected):
    assert is_size_option(name, values) is expected

import pytest

from shelfsync.feeds.column_detection import (
    detect_columns,
    detect_price_basis,
    detect_quantity_words,
    detect_weight_unit,
)


@pytest.mark.parametrize(
    ("headers", "options", "expected_indexes"),
    [
        (["Art.-Nr.", "Preis (EUR)", "Bestand"], {}, {"sku": [0], "price": [1], "quantity": [2]}),
        (["id", "sku"], {}, {"sku": [1]}),
        (["Preis (Cent)"], {}, {}),
        (["Bild", "Bild 2", "Cover"], {}, {"image": [0, 1]}),
        (["VK brutto", "VK netto"], {"price_basis": "net"}, {"price": [1]}),
        (["brand/name", "shipping/price", "../sku"], {"headers_are_paths": True}, {"vendor": [0]}),
    ],
)
def test_columns_are_detected_from_headers(headers, options, expected_indexes):
    assert detect_columns(headers, **options) == expected_indexes


@pytest.mark.parametrize(
    ("header", "values", "is_detected"),
    [
        ("Preis", [], False),
        ("Sonderpreis", [], True),
        ("Status", ["1", "0"], False),
        ("Status", ["aktiv", "gesperrt"], True),
        ("Type", ["simple", "variable"], False),
        ("Bild", ["a.jpg"], False),
    ],
)
def test_column_is_detected_only_with_plausible_values(header, values, is_detected):
    assert bool(detect_columns([header], lambda _: values)) == is_detected


def test_header_gives_the_price_basis_and_the_weight_unit():
    assert list(map(detect_price_basis, ["Preis zzgl. MwSt", "VK brutto", "Preis"])) == ["net", "gross", None]
    assert list(map(detect_weight_unit, ["Gewicht (kg)", "Gewicht"])) == ["kg", None]


def test_one_quantity_word_adds_all_words_for_zero():
    quantity_by_word = detect_quantity_words(["Lieferbar", "7"])
    assert (quantity_by_word["lieferbar"], quantity_by_word["vergriffen"]) == (1, 0)
    assert "in stock" not in quantity_by_word
    assert detect_quantity_words(["7"]) == {}

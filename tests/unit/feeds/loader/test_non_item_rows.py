"""Titles, code fences, units and totals are no items, and SKUs that resemble them are."""

import pytest

from support.feed_parsing import BOOK_COLUMNS, parse_feed

ROWS = "A-1;Assam;2;4,50\nB-2;Sencha;3;6,00\n"
HEADER = "sku;title;qty;price\n"
NUMBERED_COLUMNS = {"sku": 1, "title": 2, "quantity": 3}


def list_skus(content, columns=BOOK_COLUMNS, **options):
    return list(parse_feed(content, columns, **options).cells_by_sku)


@pytest.mark.parametrize(
    "line",
    [
        "Total (2 items);;5;10,50",
        "Summe Lager;2 Artikel;5;",
        "2 items;;5;",
        "TOTALS:;;5;",
        "Zwischensumme Tee;;5;",
        "Sous-total;;5;",
        "Total général;;5;",
        "Genel Toplam;;5;",
        "Итого;;5;",
        "Nr.;Text;Stück;EUR",
        "-;-;[pcs];€",
        "Artikelnummer;Bezeichnung;Bestand;Preis",
        "Stock list of 8 January 2027;;;",
        "Grüntee",
        "---;---;---;---",
        "```",
    ],
)
def test_label_row_is_no_item(line):
    assert list_skus(f"{HEADER}{line}\n{ROWS}{line}\n") == ["A-1", "B-2"]


@pytest.mark.parametrize("content", [f"```csv\n{ROWS}```", f"Lagerliste vom 8.1.2027\n{ROWS}"])
def test_file_without_a_header_has_no_spurious_sku(content):
    assert list_skus(content, NUMBERED_COLUMNS) == ["A-1", "B-2"]


@pytest.mark.parametrize(
    "line",
    [
        "TOTAL 5W30;;5;",
        "SUM-RED;;5;",
        "SUM 100;;5;",
        "Summa;Summa theologiae;1;",
        "MUG;;;",
        "mug;Mug;many;",
        "COVER;Cover;yes;",
        "C3",
    ],
)
def test_sku_that_resembles_a_label_is_an_item(line):
    assert list_skus(f"{HEADER}{line}\n{ROWS}")[0] == line.partition(";")[0]


def test_known_sku_without_values_is_an_item():
    assert "red mug" in list_skus(f"{HEADER}red mug;;;\n{ROWS}", known_skus={"red mug"})

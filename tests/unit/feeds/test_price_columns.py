"""The dates, currencies and notations that qualify a table's prices."""

import io
from decimal import Decimal

import openpyxl
import pytest

from shelfsync.feeds.price_columns import find_sale_date_field
from support.feed_harness import build_workbook, build_zip
from support.feed_parsing import parse_values

PRICE_COLUMNS = {"sku": "sku", "price": "price"}


@pytest.mark.parametrize(
    ("header", "expected_field"),
    [
        ("Date sale price starts", "sale_from"),
        ("saleEndDate", "sale_until"),
        ("special_to_date", "sale_until"),
        ("sale_price_effective_date", "sale_from"),
        ("Datum, an dem Angebotspreis beginnt", "sale_from"),
        ("Aktionsende", "sale_until"),
        ("Aktion bis", "sale_until"),
        ("Wholesale from", None),
        ("Last sale date", None),
        ("Sale price", None),
    ],
)
def test_sale_date_headers(header, expected_field):
    assert find_sale_date_field(header) == expected_field


@pytest.mark.parametrize(
    "content",
    [
        "sku,price,sale_price,Sale starts\nA,20,12,\nB,20,12,2099-11-20\n",
        '{"sku": "A", "price": 20, "sale_price": 12}\n'
        + "".join(f'{{"sku": "N{index}", "price": 1}}\n' for index in range(300))
        + '{"sku": "B", "price": 20, "sale_price": 12, "sale_price_effective_date": "2099-01-01/2099-02-01"}',
    ],
    ids=["CSV", "JSON"],
)
def test_unmapped_dates_limit_a_sale_price(content):
    values = parse_values(content, PRICE_COLUMNS | {"sale_price": "sale_price"})
    assert (values["A"][0], values["B"][0]) == (12, 20)


@pytest.mark.parametrize("header", ["Price (USD)", "price_usd", "priceUsd", "Price $", "Preis in CHF"])
def test_currency_in_the_header_is_checked(header):
    assert "not EUR" in parse_values(f"sku,{header}\nA,7\n", {"sku": "sku", "price": header})["A"]


@pytest.mark.parametrize("header", ["Price (EUR)", "Preis €", "Price from", "Pen price", "Preis Fr"])
def test_other_header_words_are_no_foreign_currency(header):
    assert parse_values(f"sku,{header}\nA,7\n", {"sku": "sku", "price": header}) == {"A": 7}


def test_column_in_the_shop_currency_replaces_the_mapped_one():
    content, columns = "sku,Price (USD),Price (EUR)\nA,7,6\n", {"sku": "sku", "price": "Price (USD)"}
    assert parse_values(content, columns) == {"A": 6}
    assert parse_values(content, columns, currency="USD", exchange_rate=2) == {"A": 14}


@pytest.mark.parametrize(
    ("number_format", "is_foreign"),
    [
        ("[$USD] #,##0.00", True),
        ('"$"#,##0.00', True),
        ("[$£-809]#,##0.00", True),
        ("#,##0.00\\ [$€-407]", False),
        ("[$-407]0.00;[Red]-0.00", False),
    ],
)
def test_currency_in_a_number_format_applies_to_money_columns_only(number_format, is_foreign):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["sku", "qty", "price"])
    workbook.active.append([1001, 3, 7])
    for cell in workbook.active[2]:
        cell.number_format = number_format
    workbook.save(file)
    quantity, price = parse_values(file.getvalue(), {"sku": "sku", "quantity": "qty", "price": "price"})[
        "1001"
    ]
    assert quantity == 3
    assert "not EUR" in price if is_foreign else price == 7


def test_currency_of_an_ods_cell_is_checked():
    def build_row(sku, price_cell):
        return f"<table:table-row>{text_cell.format(sku)}{price_cell}</table:table-row>"

    text_cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    money_cell = (
        '<table:table-cell office:value-type="currency" office:currency="{}" office:value="7.125">'
        "<text:p>7.13</text:p></table:table-cell>"
    )
    rows = build_row("sku", text_cell.format("price")) + "".join(
        build_row(currency, money_cell.format(currency)) for currency in ("USD", "EUR")
    )
    content = build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<body><table:table table:name="A">{rows}</table:table></body>',
        }
    )
    values = parse_values(content, PRICE_COLUMNS)
    assert values["EUR"] == Decimal("7.125")
    assert "in USD, not EUR" in values["USD"]


def test_exponents_are_read():
    content = 'sku,price\nA,1.24990E+03\nB,"4,99E+00"\n'
    assert parse_values(content, PRICE_COLUMNS) == {"A": Decimal("1249.9"), "B": Decimal("4.99")}


def test_text_cells_of_a_workbook_show_their_thousands_separator():
    content = build_workbook(Stock=[["sku", "qty", "price"], ["A", 3, 12.5], ["B", "1,200", "1,249.90"]])
    values = parse_values(content, {"sku": "sku", "quantity": "qty", "price": "price"})
    assert values["B"] == (1200, Decimal("1249.9"))


def test_ambiguous_sale_date_is_named_as_such():
    content = "sku,price,sale_price,Sale starts\nA,20,12,01/12/2026\n"
    price, _ = parse_values(content, PRICE_COLUMNS | {"sale_price": "sale_price"})["A"]
    assert "may have the day or the month first" in price

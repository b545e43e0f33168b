"""Numbers in loaded feeds. The tables of number formats are in unit/core/parsing/test_numbers.py."""

from decimal import Decimal

import pytest

PRICE_COLUMNS = {"sku": "sku", "price": "price"}


def load_column(supplier, *cells):
    """Load a file with `cells` in both the quantity and the price column, and return the mapped values."""
    rows = "".join(f"{sku};{cell};{cell}\n" for sku, cell in enumerate(cells, 100))
    return list(supplier.parse_content(f"sku;qty;price\n{rows}").values())


def test_prices_in_mixed_formats_are_parsed(supplier):
    supplier.write_config(PRICE_COLUMNS)
    assert load_column(supplier, "1.234,50\xa0€", "28.00 USD", "(3,00)") == [Decimal("1234.50"), 28, -3]


def test_quantities_can_be_numbers_bounds_or_configured_words(supplier):
    supplier.write_config(settings='quantity_words = { lieferbar = 3, "nicht lieferbar" = 0, "<5" = 1 }')
    expected_by_cell = {"8,00": 8, ">10": 10, "": None, "Lieferbar ": 3, "NICHT lieferbar": 0, "<5": 1}
    assert load_column(supplier, *expected_by_cell) == list(expected_by_cell.values())


def test_parse_error_names_the_cell_and_the_column(supplier):
    cells = ["nan", "<5", "1²", "1_0", "9" * 13]
    for cell, value in zip(cells, load_column(supplier, *cells), strict=True):
        assert f"{cell!r} in column 'qty'" in str(value)


def test_decimal_separator_is_inferred_from_cleaned_cells(supplier):
    assert load_column(supplier, ">1.000", "'2,5")[0] == 1000


@pytest.mark.parametrize(
    "other_rows", ["B;5\n", "B;2,50\nC;2.50\n"], ids=["no evidence", "contradictory evidence"]
)
def test_ambiguous_price_is_reported_and_not_written_until_decimal_is_set(supplier, other_rows):
    harness = supplier.write_config(PRICE_COLUMNS).harness
    harness.seed_inventory(A=1)
    original_prices = harness.get_prices()
    message = supplier.load_content(f"sku;price\nA;1.234\n{other_rows}")
    for expected_text in ("line 2", "'1.234'", "column 'price'", "decimal = "):
        assert expected_text in message
    harness.run_pipelines("prices")
    assert harness.get_prices() == original_prices
    supplier.write_config(PRICE_COLUMNS, 'decimal = ","')
    assert supplier.fetch_and_load_values()["A"] == 1234


def test_quantity_uses_the_decimal_separator_of_the_prices(supplier):
    supplier.write_config(PRICE_COLUMNS | {"quantity": "qty"})
    assert supplier.load_content("sku;qty;price\nA;1.200;12,50\n") == ""
    assert supplier.get_values_by_sku() == {"A": (Decimal("12.50"), 1200)}


def test_unchanged_row_becomes_ambiguous_when_the_evidence_is_removed(supplier):
    assert load_column(supplier, "1.234", "2,50")[0] == 1234
    assert "could be 1234 or 1.234" in load_column(supplier, "1.234", "2")[0]

"""Files that could be misread silently, checked by their effect on the shop."""

import pytest

from support.feed_harness import build_workbook, write_feed_file
from support.feed_parsing import BOOK_COLUMNS


def run_with_content(supplier, content, file_name="feed.csv", pipeline="stock", exit_code=0):
    write_feed_file(supplier.home / file_name, content)
    supplier.harness.run_pipelines(pipeline, exit_code=exit_code)


def test_truncated_utf_8_sequence_does_not_make_rows_fail_a_filter(supplier):
    supplier.write_config(BOOK_COLUMNS, 'only = { Gruppe = ["Bücher", "Kalender"] }')
    supplier.harness.seed_inventory(A=1, B=1, C=1)
    first_rows = "sku;title;Gruppe;qty\nA;Effi;Bücher;1\nB;Faust;Bücher;1\n".encode()
    run_with_content(supplier, first_rows + b"C;Wand;Kalender;1\n")
    run_with_content(supplier, first_rows + b"C;Wandkalender f\xc3;Kalender;1\n")
    assert supplier.harness.shop.get_available_by_sku() == {"A": 1, "B": 1, "C": 1}


@pytest.mark.parametrize("text", ["1.200", "1.200 €", "1.200,-"])
def test_workbook_number_cells_are_no_evidence_for_a_text_price(supplier, text):
    supplier.write_config(BOOK_COLUMNS | {"price": "price"})
    rows = [["sku", "title", "qty", "price"], ["A", "Effi", 1, 12.5], ["B", "Erstausgabe", 1, text]]
    run_with_content(supplier, build_workbook(Liste=rows), pipeline="products")
    assert supplier.harness.get_prices().get("B") == ("1200.00" if text.endswith("-") else None)


def test_row_with_a_shifted_sku_is_set_aside_under_that_sku(supplier):
    supplier.write_config(BOOK_COLUMNS)
    supplier.harness.seed_inventory(A1=2, B1=2, C1=2)
    run_with_content(supplier, "title;sku;qty\nEffi;A1;2\nFaust;B1;2\nWerke;C1;2\n")
    run_with_content(supplier, "title;sku;qty\nEffi;A1;2\nFaust; eine Tragödie;B1;2\nWerke;C1;2\n")
    assert supplier.harness.query_item("B1", "stock_status") == "set_aside"
    assert list(supplier.get_values_by_sku()) == ["A1", "B1", "C1"]


def test_invalid_file_of_changes_is_replayed_after_a_settings_change(supplier):
    supplier.write_config(BOOK_COLUMNS, "changes_only = true", "d*.csv")
    supplier.harness.seed_inventory(A=1, B=1)
    run_with_content(supplier, "sku;title;qty\nA;Effi;1\nB;Faust;1\n", "d1.csv")
    run_with_content(supplier, "sku;title;stock\nA;Effi;0\n", "d2.csv", exit_code=3)
    run_with_content(supplier, "sku;title;qty;stock\nB;Faust;0;0\n", "d3.csv")
    supplier.write_config(BOOK_COLUMNS | {"quantity": "stock"}, "changes_only = true", "d*.csv")
    supplier.harness.run_pipelines("stock")
    assert supplier.harness.shop.get_available_by_sku() == {"A": 0, "B": 0}


def test_old_file_of_changes_is_not_replayed_after_chmod(supplier):
    supplier.write_config(settings="changes_only = true", source="d*.csv")
    supplier.harness.seed_inventory(A=1)
    run_with_content(supplier, "sku;qty\nA;1\n", "d1.csv")
    run_with_content(supplier, "sku;qty\nA;0\n", "d2.csv")
    (supplier.home / "d1.csv").chmod(0o444)
    supplier.harness.run_pipelines("stock")
    assert supplier.harness.shop.get_available_by_sku() == {"A": 0}


def test_footer_without_a_line_break_is_not_truncation(supplier):
    supplier.harness.seed_inventory(A=1, B=1, C=1)
    run_with_content(supplier, "sku;qty\r\nA;1\r\nB;1\r\nC;1\r\n3 Datensätze exportiert")
    run_with_content(supplier, "sku;qty\r\nA;1\r\nB;1\r\n2 Datensätze exportiert")
    assert supplier.harness.shop.get_available_by_sku() == {"A": 1, "B": 1, "C": 0}


def test_first_row_with_a_trailing_delimiter_is_not_the_header(supplier):
    supplier.write_config({"sku": 1, "quantity": 2}, "header = true")
    supplier.harness.seed_inventory(A=1, B=1, C=1, D=1)
    run_with_content(supplier, "Nr;Bestand\nA;1;\nB;1;\nC;1;\nD;1;\n")
    run_with_content(supplier, "Nr;Bestand\nB;1;\nC;1;\nD;1;\n")
    assert supplier.harness.shop.get_available_by_sku() == {"A": 0, "B": 1, "C": 1, "D": 1}


def test_shifted_row_in_a_small_file_of_changes_is_set_aside(supplier):
    supplier.write_config({"sku": "sku", "quantity": "qty"}, "changes_only = true", "d*.csv")
    supplier.harness.seed_inventory(A=1)
    run_with_content(supplier, "sku;title;qty;note\nA;Werke;1;\n", "d1.csv")
    run_with_content(supplier, "sku;title;qty;note\nA;Werke; 1923;0;\n", "d2.csv")
    assert supplier.harness.shop.get_available_by_sku() == {"A": 0}
    assert supplier.harness.query_item("A", "stock_status") == "set_aside"


def test_quantity_greater_than_zero_is_parsed_as_one(supplier):
    supplier.harness.seed_inventory(A=1)
    run_with_content(supplier, "sku;qty\nA;>0\n")
    assert supplier.harness.shop.get_available_by_sku() == {"A": 1}

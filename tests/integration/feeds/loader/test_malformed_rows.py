"""A malformed row is logged and stored as unreadable, and affects no other row."""

import pytest

from support.feed_parsing import BOOK_COLUMNS

HEADER = "sku;title;qty\n"


def test_row_with_a_surplus_delimiter_is_unreadable_and_logged(supplier):
    values = supplier.write_config(BOOK_COLUMNS).parse_content(f"{HEADER}A;Band;2;7\nB;Effi;1\nC;Faust;2\n")
    assert "4 cells for 3 columns" in values.pop("A")[1]
    assert values == {"B": ("Effi", 1), "C": ("Faust", 2)}
    assert "line 2" in supplier.harness.list_warnings("A")[0]


def test_row_with_a_stray_quote_is_loaded_and_logged(supplier):
    assert supplier.parse_content(f'{HEADER}A;"Titel;1\nB;x;2\nC;x;3\n') == {"A": 1, "B": 2, "C": 3}
    assert "line 2: the row has a stray quote" in supplier.harness.list_warnings("A")[0]


@pytest.mark.parametrize(
    "rows", ['A;"Titel;1\nB;x;2\nC;Single 7";3\n', 'A;"Titel;1\nB;Titel";2\nC;x;3\n'], ids=["far", "near"]
)
def test_rows_joined_by_two_stray_quotes_are_unreadable(supplier, rows):
    supplier.load_content(HEADER + rows.replace('"', ""))
    assert "two stray quotes have joined it" in supplier.parse_content(HEADER + rows)["A"]
    supplier.harness("load-feeds", "--unused-cells")
    assert "two stray quotes have joined it" in supplier.get_values_by_sku()["A"]


def test_backslash_quotes_setting_reloads_the_current_file(supplier):
    content = 'sku,title,qty\nA,Effi,1\nB,"Felge 17\\", C:\\\\",2\n'
    assert "set backslash_quotes = true" in supplier.write_config(BOOK_COLUMNS).parse_content(content)["B"][1]
    supplier.write_config(BOOK_COLUMNS, "backslash_quotes = true")
    assert supplier.fetch_and_load_values()["B"] == ('Felge 17", C:\\', 2)

"""How a feed's settings map and filter its columns. See offers/test_multiple_feeds.py for several feeds."""

from decimal import Decimal

import pytest

from support.feed_harness import write_feed_file

PRICE_AND_STOCK_COLUMNS = {"sku": "sku", "price": "price", "quantity": "qty"}


def test_stock_and_prices_sync_without_a_title_in_any_column_order(supplier):
    harness = supplier.write_config(PRICE_AND_STOCK_COLUMNS).harness
    harness.shop.add_product("A", 1, price="11.00")
    supplier.load_content("sku;price;qty\nA;12,00 €;3\n")
    harness.run_pipelines("stock", "prices")
    assert (harness.shop.get_available_by_sku(), harness.get_prices()) == ({"A": 3}, {"A": "12.00"})
    previous_rows = harness.execute_sql("SELECT * FROM feed_rows")
    supplier.load_content("sku;qty;price\nA;3;12,00 €\n")
    assert harness.execute_sql("SELECT * FROM feed_rows") == previous_rows
    assert harness.is_noop_run("stock", "prices")


def test_identical_rows_under_swapped_headers_are_parsed_again(supplier):
    supplier.write_config(PRICE_AND_STOCK_COLUMNS).load_content("sku;price;qty\nA;5;3\n")
    assert supplier.parse_content("sku;qty;price\nA;5;3\n") == {"A": (3, 5)}


def test_constant_can_replace_a_column(supplier):
    harness = supplier.write_config({"sku": "isbn"}, "constants = { quantity = 1 }").harness
    harness.seed_inventory(A=0, B=0)
    supplier.load_content("isbn\nA\n")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0}


def test_row_filters_apply_without_a_new_file(supplier):
    supplier.load_content("sku;qty;Art;Lager\nA;1;Buch;1\nB;2;DVD;1\nC;3;buch ;2\nD;4;Karte;1\n")
    supplier.write_config(settings='only = { Art = ["Buch", "Karte"] }')
    assert supplier.fetch_and_load_values() == {"A": 1, "C": 3, "D": 4}
    supplier.write_config(settings='only = { Art = "Buch" }\nskip = { 4 = "2" }')
    assert supplier.fetch_and_load_values() == {"A": 1}
    supplier.write_config(settings='only = { Art = "Bücher" }')
    assert "no rows with a SKU that pass the feed's filters" in supplier.load_feeds(exit_code=3)


def test_each_row_of_a_repeated_sku_is_stored(supplier):
    assert supplier.parse_content("sku;qty\nA;2\nA;1,5\nA;2\n") == {"A": [Decimal("1.5"), 2, 2]}


def test_invalid_files_of_changes_are_loaded_once_the_settings_match(supplier):
    supplier.write_config(settings="changes_only = true").load_content("sku;qty\nA;1\nB;1\nC;1\n")
    for row in ("A;0", "B;0"):
        assert "no column 'qty'" in supplier.load_invalid_content(f"sku;stock\n{row}\n")
    write_feed_file(supplier.home / "feed.csv", "sku;stock\nB;2\nC;2\n")
    supplier.write_config({"sku": "sku", "quantity": "stock"}, "changes_only = true")
    assert supplier.fetch_and_load_values() == {"A": 0, "B": 2, "C": 2}


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ('password = "s3cr3t"', "a password belongs in .env"),
        ('encoding = "ansi-ish"', "unknown encoding 'ansi-ish'"),
        ("constants = { quantity = 1 }", "both a column and a constant"),
        ("constants = { titel = 1 }", "did you mean title?"),
        ("header = false", "columns go by number"),
        ("changes_only = true\nwhole_shop = true", "cannot cover the whole shop"),
    ],
)
def test_invalid_feed_settings_are_a_configuration_error(supplier, settings, expected_message):
    error = supplier.write_config(settings=settings).fetch_feeds(exit_code=2)
    assert expected_message in error
    assert "s3cr3t" not in error

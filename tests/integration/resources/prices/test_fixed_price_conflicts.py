"""Two suppliers that give one new book different list prices."""

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku barcode condition quantity price list_price title"
RULE_TOML = f'{GROSS_PRICES_TOML}[[prices.rules]]\ncondition = "Neu"\nlist_price = true\n'
TOML_BY_LAYOUT = {
    "two SKUs": RULE_TOML,
    "one variant": f'{RULE_TOML}[offers]\nsame_by = ["barcode", "condition"]\n',
}


def write_book(harness, feed_name, list_price, quantity=1):
    row = f"{feed_name}-1;9783161484100;Neu;{quantity};12;{list_price};Effi Briest"
    harness.write_feed(row, feed_name=feed_name)


@pytest.mark.parametrize("layout", TOML_BY_LAYOUT)
def test_book_is_not_created_until_the_list_prices_agree(harness, layout):
    harness.write_config(FIELDS, TOML_BY_LAYOUT[layout], other=(FIELDS, ""))
    write_book(harness, "main", "22.00")
    write_book(harness, "other", "20.00")
    harness.run_pipelines("products", "stock")
    assert harness.get_prices() == {}
    assert "the fixed price is" in harness.get_status()["failures"][0]["reason"]
    write_book(harness, "other", "22.00")
    harness.run_pipelines("products")
    assert list(harness.get_prices().values()) == ["22.00"] * (2 if layout == "two SKUs" else 1)

    write_book(harness, "other", "20.00")
    harness.run_pipelines("stock", "prices")
    assert set(harness.get_prices().values()) == {"22.00"}
    write_book(harness, "main", "20.00")
    harness.run_pipelines("stock")
    assert set(harness.get_prices().values()) == {"20.00"}


@pytest.mark.parametrize("layout", TOML_BY_LAYOUT)
def test_list_price_of_a_sold_out_copy_does_not_count(harness, layout):
    harness.write_config(FIELDS, TOML_BY_LAYOUT[layout], other=(FIELDS, ""))
    write_book(harness, "main", "22.00")
    write_book(harness, "other", "20.00", quantity=0)
    harness.run_pipelines("products")
    assert list(harness.get_prices().values()) == ["22.00"]

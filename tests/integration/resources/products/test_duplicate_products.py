"""An item that is already in the shop under another SKU or barcode is not created again."""

import pytest
from stdnum import ean

from integration.resources.products.helpers import ANOMALY_ROW_COUNT, LOW_THRESHOLD_TOML
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title barcode"


def build_isbn(number):
    digits = f"9783{number:08}"
    return digits + ean.calc_check_digit(digits)


@pytest.mark.parametrize("build_barcode", [build_isbn, lambda _: ""], ids=["by barcode", "by title"])
def test_renumbered_skus_are_not_on_sale_twice(harness, build_barcode):
    numbers = range(1, ANOMALY_ROW_COUNT + 1)

    def build_rows(sku_width):
        return [f"{number:0{sku_width}};1;5;Buch {number};{build_barcode(number)}" for number in numbers]

    harness.write_config(FIELDS, GROSS_PRICES_TOML + LOW_THRESHOLD_TOML).write_feed(*build_rows(6))
    harness.run_pipelines("products")
    harness.write_feed(*build_rows(1), f"NEW;1;5;Stine;{build_isbn(99)}")
    harness.run_pipelines("products", "drain", "products", exit_code=3)
    assert (len(harness.shop.products), harness.shop.has_sku("NEW")) == (ANOMALY_ROW_COUNT, False)
    assert "000002" in harness.query_item("2", "product_reason")
    harness.approve_all()
    harness.run_pipelines("products")
    in_stock_skus = {sku for sku, quantity in harness.shop.get_available_by_sku().items() if quantity}
    assert in_stock_skus == {"NEW", *map(str, numbers)}


def test_another_sku_with_the_same_barcode_is_not_held(harness):
    harness.shop.add_product("HAND", 1, barcode=build_isbn(1))
    harness.write_config(FIELDS, GROSS_PRICES_TOML)
    harness.write_feed(f"A;1;5;Effi;{build_isbn(1)}", f"B;1;5;Effi;{build_isbn(1)}")
    harness.run_pipelines("products")
    harness.write_feed(f"B;1;5;Effi;{build_isbn(1)}", f"C;1;5;Effi;{build_isbn(1)}")
    harness.run_pipelines("products")
    assert harness.shop.get_available_by_sku() == {"HAND": 1, "A": 0, "B": 1, "C": 1}


def test_variant_that_matches_a_secondary_barcode_is_not_created(harness):
    harness.shop.add_product("X", 1, barcode=build_isbn(1), barcodes=[build_isbn(2), "036000291452"])
    harness.write_config(
        "barcode quantity price title", GROSS_PRICES_TOML, shop_settings='match_by = "barcode"'
    )
    harness.write_feed(
        *(f"{barcode};1;10;Buch" for barcode in (build_isbn(1), build_isbn(2), build_isbn(3), "036000291452"))
    )
    harness.run_pipelines("products")
    assert [product.variants[0].barcode for product in harness.shop.products] == [
        build_isbn(1),
        build_isbn(3),
    ]
    assert "further barcode" in harness.query_item(build_isbn(2), "product_reason")

"""The import does not sell at a held or stale price, under a reused SKU, or from a broken file."""

import pytest

from integration.resources.products.helpers import (
    ANOMALY_ROW_COUNT,
    BASIC_FIELDS,
    EFFI_ISBN,
    FAUST_ISBN,
    LOW_THRESHOLD_TOML,
    build_image_url,
)
from support.harness import GROSS_PRICES_TOML

BOOK_ROWS = [f"B{number};1;20;Buch {number}" for number in range(ANOMALY_ROW_COUNT)]
LOW_THRESHOLD_SETTINGS = LOW_THRESHOLD_TOML + GROSS_PRICES_TOML


def test_new_product_is_not_created_during_a_bulk_price_hold(harness):
    harness.write_config(BASIC_FIELDS, LOW_THRESHOLD_SETTINGS + "markup_percent = 30").write_feed(*BOOK_ROWS)
    harness.run_pipelines("products")
    harness.write_config(BASIC_FIELDS, LOW_THRESHOLD_SETTINGS + "markup_percent = -70")
    harness.write_feed(*BOOK_ROWS, "NEW;1;200;Erstausgabe")
    harness.run_pipelines("prices", exit_code=3)
    harness.run_pipelines("products", exit_code=3)
    assert not harness.shop.has_sku("NEW")


def test_import_detects_a_price_anomaly_before_the_prices_pipeline(harness):
    harness.write_config(BASIC_FIELDS, LOW_THRESHOLD_SETTINGS).write_feed(*BOOK_ROWS)
    harness.run_pipelines("products")
    harness.write_feed(*(row.replace(";20;", ";2;") for row in BOOK_ROWS), "NEW;1;20;Erstausgabe")
    harness.run_pipelines("products", "drain", exit_code=3)
    assert not harness.shop.has_sku("NEW")
    harness.write_feed(*BOOK_ROWS, "NEW;1;200;Erstausgabe")
    harness.run_pipelines("products")
    assert harness.shop.get_price("NEW") == 200
    assert harness.shop.get_price("B0") == 20
    assert harness.shop.get_available("NEW") == 1


def test_reused_sku_goes_on_sale_only_with_its_new_title_and_price(harness):
    harness.import_rows(f"{BASIC_FIELDS} barcode", f"A;1;20;Effi;{EFFI_ISBN}", "B;1;5;X;")
    harness.write_feed("B;1;5;X;")
    harness.run_pipelines("stock")
    harness.write_feed(f"A;1;39;Faust;{FAUST_ISBN}", "B;1;5;X;")
    harness.run_pipelines("stock")
    assert harness.query_item("A", "stock_status") == "held"
    assert not harness.shop.is_for_sale("A")
    harness.run_pipelines("products")
    assert harness.shop.get_product("A").title == "Faust"
    assert harness.shop.get_price("A") == 39
    assert harness.shop.get_available("A") == 1


def test_sku_reused_in_consecutive_files_is_not_sold_at_the_old_price(harness):
    harness.import_rows(f"{BASIC_FIELDS} barcode", f"A;1;4;Taschenbuch;{EFFI_ISBN}")
    harness.write_feed(f"A;1;250;Erstausgabe;{FAUST_ISBN}")
    harness.run_pipelines("stock", "prices", "products", "drain", "stock")
    assert (harness.shop.get_product("A").title, harness.shop.get_price("A")) == ("Taschenbuch", 4)
    assert not harness.shop.is_for_sale("A")
    harness.approve_all()
    harness.run_pipelines("drain", "products")
    assert harness.shop.get_product("A").title == "Erstausgabe"
    assert harness.shop.get_price("A") == 250
    assert harness.shop.get_available("A") == 1


def test_price_jump_after_a_zero_price_is_offered_for_approval(harness):
    harness.import_rows(BASIC_FIELDS, "A;1;5;Effi", "B;1;5;X")
    harness.write_feed("A;0;0,00;Effi", "B;1;5;X")
    harness.run_pipelines("stock", "prices")
    harness.write_feed("A;1;50;Effi", "B;1;5;X")
    harness.run_pipelines("stock", "products", "drain", "stock")
    assert harness.query_item("A", "stock_status") == "waiting"
    assert "50.00" in harness("approve").stdout


def test_sold_out_sku_that_returns_without_a_price_stays_off_sale(harness):
    harness.import_rows(BASIC_FIELDS, "A;1;4;Taschenbuch", "B;1;5;X")
    harness.write_feed("B;1;5;X")
    harness.run_pipelines("stock")
    harness.write_feed("A;1;auf Anfrage;Erstausgabe", "B;1;5;X")
    harness.run_pipelines("stock")
    harness.write_feed("A;1;250;Erstausgabe", "B;1;5;X")
    harness.run_pipelines("stock", "products", "prices")
    assert not harness.shop.is_for_sale("A")


def test_product_added_manually_since_the_last_snapshot_is_not_created_again(harness):
    harness.import_rows(BASIC_FIELDS, "B;1;5;X")
    harness.shop.add_product("A", 1)
    harness.write_feed("A;1;10;Effi", "B;1;5;X")
    harness.run_pipelines("products")
    assert len(harness.shop.list_variants_with_sku("A")) == 1
    harness.run_pipelines("nightly")
    harness.write_feed("A;0;10;Effi", "B;1;5;X")
    harness.run_pipelines("stock")
    assert list(map(harness.shop.can_sell, harness.shop.list_variants_with_sku("A"))) == [False]


def test_earlier_settings_change_does_not_hold_the_update_of_a_returning_row(harness):
    harness.write_config(f"{BASIC_FIELDS} condition", GROSS_PRICES_TOML)
    harness.write_feed("A;1;10;Effi;wie neu", "B;1;5;X;gut")
    harness.run_pipelines("products")
    harness.write_feed("B;1;5;X;gut")
    harness.run_pipelines("products")
    harness.write_config(f"{BASIC_FIELDS} condition", GROSS_PRICES_TOML + '[products]\nweight_unit = "kg"')
    harness.run_pipelines("products")
    harness.write_feed("A;1;10;Effi;akzeptabel", "B;1;5;X;gut")
    harness.run_pipelines("products")
    assert harness.shop.get_product_metafields("A")["book.condition"] == "Akzeptabel"
    assert harness.shop.is_for_sale("A")


def test_blank_columns_in_every_row_are_held(harness):
    harness.write_config(f"{BASIC_FIELDS} description image", LOW_THRESHOLD_SETTINGS)
    harness.write_feed(*(f"{row};Text;{build_image_url('cover')}" for row in BOOK_ROWS))
    harness.run_pipelines("products")
    harness.shop.edit_sku("B0", description_html="<p>Mein eigener Text</p>")
    harness.write_feed(*(f"{row};;" for row in BOOK_ROWS))
    harness.run_pipelines("products", exit_code=3)
    assert harness.shop.get_product("B0").description_html == "<p>Mein eigener Text</p>"
    assert [len(product.media) for product in harness.shop.products] == [1] * ANOMALY_ROW_COUNT


def test_quotes_in_a_sku_are_escaped_in_the_search_query(harness):
    quoted_sku = 'A" OR sku:"B \\'
    harness.import_rows(BASIC_FIELDS, "B;1;5;X")
    harness.shop.add_product(quoted_sku, 1)
    harness.write_feed([quoted_sku, 1, 5, "Effi"], "B;1;5;X", "C;1;5;Stine")
    harness.run_pipelines("products")
    skus = [variant.sku for product in harness.shop.products for variant in product.variants]
    assert sorted(skus) == [quoted_sku, "B", "C"]


@pytest.mark.parametrize("row", [f"A;2;200;{EFFI_ISBN}", f"A;2;10;{FAUST_ISBN}"], ids=["price", "barcode"])
def test_blocked_increase_of_a_sold_sku_stays_blocked_in_the_next_run(harness, row):
    harness.write_config("sku quantity price barcode", GROSS_PRICES_TOML)
    harness.shop.add_product("A", 1, price="10.00", barcode=EFFI_ISBN)
    harness.write_feed(f"A;1;10;{EFFI_ISBN}")
    harness.run_pipelines("stock", "prices")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly")
    harness.write_feed(row)
    harness.run_pipelines("stock")
    assert harness.query_item("A", "stock_status") in ("waiting", "held")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")


def test_conflicting_duplicate_rows_are_not_reported_on_every_run(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML)
    harness.shop.add_product("A", 1, price="10.00")
    harness.write_feed("A;0;10")
    harness.run_pipelines("stock")
    harness.write_feed("A;1;10", "A;1;12")
    harness.run_pipelines("stock", "stock")
    warnings = harness.list_warnings("A")
    harness.run_pipelines("stock", "stock", "stock")
    assert harness.list_warnings("A") == warnings


def test_sku_is_imported_after_its_manually_added_product_is_deleted(harness):
    harness.import_rows(BASIC_FIELDS, "B;1;5;X")
    harness.shop.add_product("A", 1)
    harness.write_feed("A;1;10;Effi", "B;1;5;X")
    harness.run_pipelines("products")
    harness.shop.delete_variant("A")
    for _ in range(2):
        harness.advance_clock(1)
        harness.run_pipelines("nightly", "products", "drain")
    assert harness.shop.has_sku("A")


def test_untracked_variant_gets_its_quantity_despite_a_price_jump(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML)
    harness.shop.add_product("A", 5, price="10.00", tracked=False)
    harness.write_feed("A;1;30")
    harness.run_pipelines("stock", "stock")
    (hold_id,) = (hold["id"] for hold in harness.get_status()["holds"] if hold["kind"] == "continues_selling")
    harness("approve", "--hold", hold_id)
    harness.run_pipelines("nightly", "stock")
    assert not harness.shop.is_for_sale("A", 2)


def test_corrected_price_unblocks_a_restocked_sku(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML)
    harness.shop.add_product("A", 1, price="10.00")
    harness.write_feed("A;0;10")
    harness.run_pipelines("stock")
    harness.write_feed("A;1;1000")
    harness.run_pipelines("stock")
    harness.write_feed("A;1;10")
    harness.run_pipelines("stock", "drain")
    assert harness.shop.is_for_sale("A")


def test_bulk_price_hold_sends_nothing_until_it_is_approved(harness):
    harness.write_config(BASIC_FIELDS, LOW_THRESHOLD_SETTINGS).write_feed(*BOOK_ROWS)
    harness.run_pipelines("products")
    harness.write_feed(*(row.replace(";20;", ";25;") for row in BOOK_ROWS), "NEW;1;20;E")
    harness.run_pipelines("products", exit_code=3)
    assert harness.is_noop_run("products", "drain", exit_code=3)
    harness.approve_all()
    harness.run_pipelines("drain", "products", "stock")
    assert harness.shop.is_for_sale("NEW")


def test_invalid_barcode_in_one_file_is_not_an_identity_change(harness):
    harness.import_rows(f"{BASIC_FIELDS} barcode", f"A;1;10;Effi;{EFFI_ISBN}", "B;1;5;X;")
    harness.write_feed("A;1;10;Effi;9,78316E+12", "B;1;5;X;")
    harness.run_pipelines("stock")
    harness.write_feed(f"A;1;30;Effi;{EFFI_ISBN}", "B;1;5;X;")
    harness.run_pipelines("stock")
    assert harness.shop.is_for_sale("A")

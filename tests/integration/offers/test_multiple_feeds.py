"""Several feeds in one home: joins by SKU, conflicts, outages and matching by barcode."""

import pytest

from support.harness import GROSS_PRICES_TOML

STOCK_FIELDS = "sku quantity"


def configure_two_locations(harness, extra_settings=""):
    harness.shop.add_location("Lager")
    harness.write_config(
        feed_settings='location = "Shop location"',
        other=(STOCK_FIELDS, f'location = "lager"\n{extra_settings}'),
    )


def test_files_are_joined_by_sku_and_fetched_only_where_needed(harness):
    harness.write_config(
        extra_toml='[prices]\nbasis = "net"\ndefault_tax_rate = 19',
        costs=("sku price", ""),
        books=("sku title tax_rate", ""),
    )
    harness.write_feed("A;2")
    harness.run_pipelines("stock")
    harness.write_feed("A;10", feed_name="costs")
    harness.write_feed("A;Effi Briest;7", feed_name="books")
    harness.run_pipelines("products")
    assert harness.shop.get_product("A").title == "Effi Briest"
    assert harness.get_prices() == {"A": "10.70"}
    assert harness.shop.get_available_by_sku() == {"A": 2}


def test_default_tax_rate_is_not_used_while_the_tax_feed_is_missing(harness):
    harness.write_config(
        "sku price", '[prices]\nbasis = "net"\ndefault_tax_rate = 19', taxes=("sku tax_rate", "")
    )
    harness.seed_inventory(A=1)
    harness.write_feed("A;10")
    assert harness.is_noop_run("prices", exit_code=1)
    harness.write_feed("A;7", feed_name="taxes")
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"A": "10.70"}


def test_each_supplier_has_its_own_location_and_prefix(harness):
    configure_two_locations(harness, 'sku_prefix = "L-"')
    harness.seed_inventory(**{"1": 1, "L-1": 0})
    harness.write_feed("1;1")
    harness.write_feed("1;5", feed_name="other")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"1": 1, "L-1": 0}
    assert harness.shop.get_available_by_sku("Lager") == {"1": 0, "L-1": 5}
    assert harness.shop.is_for_sale("L-1", 5)
    assert harness.execute_sql("SELECT DISTINCT sku FROM changes") == [("L-1",)]


@pytest.mark.parametrize("setting", ["", 'location = "Keller"'])
def test_with_several_locations_a_feed_must_name_one(harness, setting):
    harness.shop.add_location("Lager")
    harness.write_config(feed_settings=setting).write_feed("A;1")
    error_output = harness.run_pipelines("stock", exit_code=2).stderr
    assert "feeds.main.location" in error_output
    assert "'Shop location', 'Lager'" in error_output


def test_a_sku_that_changes_supplier_is_never_on_sale_twice(harness):
    configure_two_locations(harness)
    harness.seed_inventory(A=1)
    harness.write_feed("A;1", "X;1")
    harness.write_feed("Y;1", feed_name="other")
    harness.run_pipelines("stock")
    harness.write_feed("X;1")
    harness.write_feed("Y;1", "A;1", feed_name="other")
    for _ in range(2):
        harness.run_pipelines("stock")
        assert not harness.shop.is_for_sale("A", 2)
    assert (harness.shop.get_available("A"), harness.shop.get_available("A", "Lager")) == (0, 1)
    assert harness.shop.is_for_sale("A")


def test_quantities_from_two_feeds_quarantine_a_sku_unless_both_are_zero(harness):
    harness.write_config(other=(STOCK_FIELDS, "")).seed_inventory(A=9)
    harness.write_feed("A;1")
    harness.write_feed("A;2", feed_name="other")
    harness.run_pipelines("stock")
    assert harness.shop.get_available("A") == 0
    status, message = harness.query_item("A", "stock_status, stock_reason")
    assert status == "set_aside"
    assert "main and other both provide the SKU's quantity" in message
    harness.write_feed("A;0")
    harness.write_feed("A;0", feed_name="other")
    harness.run_pipelines("stock")
    assert (harness.shop.get_available("A"), harness.query_item("A", "stock_status")) == (0, None)


def test_conflicting_prices_are_quarantined(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML, other=("sku price", "")).seed_inventory(A=1, B=1)
    harness.write_feed("A;11", "B;11", "B;12")
    harness.write_feed("A;12", feed_name="other")
    assert harness.is_noop_run("prices")
    assert [harness.query_item(sku, "price_status") for sku in "AB"] == ["set_aside", "set_aside"]
    assert "main and other both provide the SKU's price" in harness.query_item("A", "price_reason")
    assert "differ in the price" in harness.query_item("B", "price_reason")


def test_unavailable_feed_does_not_block_other_feeds_or_zero_its_skus(harness):
    harness.write_config(feed_settings="whole_shop = true", other=(STOCK_FIELDS, "")).seed_inventory(A=1, B=1)
    harness.write_feed("A;2")
    harness.run_pipelines("stock", exit_code=1)
    assert (harness.shop.get_available_by_sku(), harness.get_status()["holds"]) == ({"A": 2, "B": 1}, [])
    harness.write_feed("B;3", feed_name="other")
    harness.run_pipelines("stock")
    (harness.home / "other.csv").unlink()
    harness.write_feed("A;4")
    harness.run_pipelines("stock", exit_code=1)
    assert harness.shop.get_available_by_sku() == {"A": 4, "B": 3}


def test_removing_a_feed_zeroes_nothing_before_an_approval(harness):
    harness.write_config(other=(STOCK_FIELDS, "")).seed_inventory(A=1, B=1)
    harness.write_feed("A;1")
    harness.write_feed("B;1", feed_name="other")
    harness.run_pipelines("stock")
    harness.write_config()
    assert harness.is_noop_run("stock", "nightly", "stock", exit_code=3)


def test_sku_missing_from_a_changes_only_file_keeps_its_quantity(harness):
    harness.write_config(feed_settings="changes_only = true").seed_inventory(A=0, B=0)
    for row in ("A;1", "B;2"):
        harness.write_feed(row)
        harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 2}


def test_barcode_matching_links_only_unambiguous_variants(harness):
    harness.write_config("barcode quantity", shop_settings='match_by = "barcode"')
    barcodes = ("316148410X", "9780306406157", "978-0-306-40615-7")
    levels = [
        harness.shop.add_product(None, 7, barcode=barcode).variants[0].inventory_item.levels[0]
        for barcode in barcodes
    ]
    harness.write_feed("9783161484100;1", "9780306406157;1")
    harness.run_pipelines("stock")
    assert [level.on_hand for level in levels] == [1, 7, 7]
    assert harness.execute_sql("SELECT problem FROM variants WHERE sku = '9780306406157'") == [("shared",)]
    assert harness.list_warnings("9780306406157")


def test_a_product_created_by_barcode_stays_linked(harness):
    harness.write_config(
        "barcode quantity price title", GROSS_PRICES_TOML, shop_settings='match_by = "barcode"'
    )
    harness.write_feed("3-16-148410-X;1;5;Effi Briest", "HAUS-7;1;5;Irrungen")
    harness.run_pipelines("products")
    assert harness.is_noop_run("nightly", "products")
    assert harness.execute_sql("SELECT count(variant_id) FROM items") == [(2,)]

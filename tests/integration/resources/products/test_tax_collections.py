"""Each product is in the tax collection of its row's rate."""

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title tax_rate"
REDUCED_RATE, STANDARD_RATE = "Bücher 7%", "Waren 19%"
TAX_COLLECTIONS_TOML = f'[products.tax_collections]\n7 = "{REDUCED_RATE}"\n19 = "{STANDARD_RATE}"\n'


def list_memberships(harness, *skus):
    return [harness.shop.get_collection_titles(sku) for sku in skus]


@pytest.mark.parametrize("shop_settings", ["", "bulk_from = 1"], ids=["direct", "bulk"])
def test_product_is_created_in_its_tax_collection_and_moves_when_its_rate_changes(
    harness_both_behaviours, shop_settings
):
    harness = harness_both_behaviours
    for title in (REDUCED_RATE, STANDARD_RATE):
        harness.shop.add_collection(title)
    other_rows = ["B;1;5;Stine;7,0", "C;1;5;Tasse;19 %", "FREE;1;5;Gutschein;0"]
    harness.write_config(FIELDS, GROSS_PRICES_TOML + TAX_COLLECTIONS_TOML, shop_settings=shop_settings)
    harness.write_feed("A;1;5;Effi;7", *other_rows)
    observed_memberships = set()

    def record_membership(request):
        if harness.shop.has_sku("A"):
            observed_memberships.add(REDUCED_RATE in harness.shop.get_collection_titles("A"))

    harness.sandbox.after_request.append(record_membership)
    harness.run_pipelines("products")
    assert observed_memberships == {True}
    assert list_memberships(harness, "A", "B", "C", "FREE") == [
        {REDUCED_RATE},
        {REDUCED_RATE},
        {STANDARD_RATE},
        set(),
    ]

    harness.shop.add_collection("Schaufenster", skus=["A"])
    harness.write_feed("A;1;5;Effi;19", *other_rows)
    harness.run_pipelines("products")
    assert list_memberships(harness, "A") == [{STANDARD_RATE, "Schaufenster"}]
    assert harness.is_noop_run("products")


def test_memberships_of_existing_products_are_corrected(harness):
    harness.seed_inventory(BOOK=1, MUG=1, RIGHT=1)
    harness.shop.add_collection(REDUCED_RATE, skus=["MUG", "RIGHT"])
    harness.write_config(FIELDS, f'{GROSS_PRICES_TOML}[products.tax_collections]\n7 = "{REDUCED_RATE}"')
    harness.write_feed("BOOK;1;10;Effi;7", "MUG;1;10;Tasse;19", "RIGHT;1;10;Stine;7", "NEW;1;10;Cécile;")
    harness.run_pipelines("products")
    assert list_memberships(harness, "BOOK", "MUG", "RIGHT") == [{REDUCED_RATE}, set(), {REDUCED_RATE}]
    assert len(harness.execute_sql("SELECT 1 FROM changes WHERE concern = 'product'")) == 2
    assert "default_tax_rate" in harness.query_item("NEW", "product_reason")


def test_tax_collection_under_products_collections_is_an_error_until_it_is_moved(harness):
    for title in (REDUCED_RATE, "Sale 20%"):
        harness.shop.add_collection(title)
    harness.write_config(
        FIELDS, f'{GROSS_PRICES_TOML}[products]\ncollections = ["{REDUCED_RATE}", "Sale 20%"]'
    )
    harness.write_feed("A;1;5;Effi;7", "B;1;5;Tasse;19")
    error_output = harness.run_pipelines("products", exit_code=2).stderr
    assert REDUCED_RATE in error_output
    assert "products.tax_collections" in error_output
    assert harness.shop.products == []

    products_toml = f'[products]\ncollections = ["Sale 20%"]\ntax_collections = {{ 7 = "{REDUCED_RATE}" }}'
    harness.write_config(FIELDS, GROSS_PRICES_TOML + products_toml)
    harness.run_pipelines("products")
    assert list_memberships(harness, "A", "B") == [{REDUCED_RATE, "Sale 20%"}, {"Sale 20%"}]


def test_tax_collections_need_a_rate_and_must_exist(harness):
    harness.write_config(FIELDS, GROSS_PRICES_TOML + TAX_COLLECTIONS_TOML).write_feed("A;1;5;Effi;7")
    assert REDUCED_RATE in harness.run_pipelines("products", exit_code=2).stderr
    assert harness.shop.products == []
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML + TAX_COLLECTIONS_TOML)
    assert "tax_rate" in harness("mark-products", exit_code=2).stderr

"""Handles, SEO texts, categories, channels, unit prices, customs data and the order of option values."""

import pytest

from integration.resources.products.helpers import with_both_write_paths
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title description"
HEADERS = [*FIELDS.split(), "Inhalt", "Zoll", "Land", "Gruppe"]
CATEGORY_PREFIX = "gid://shopify/TaxonomyCategory/"
PAGE_TOML = """
[products]
handle = "{title}"
seo_title = "{title} kaufen"
seo_description = "{description}"
taxonomy = "{Gruppe}"
unit_price = "{Inhalt}"
hs_code = "{Zoll}"
country_of_origin = "{Land}"
"""
CATEGORY_MAP = 'transforms = { Gruppe = [{ map = { Tee = "fb-1-14", Kaffee = "fb-1-3" } }] }'
TEA_ROW = "A;1;10;Grüner Tee;<p>Mild</p><p>und fein</p>;500 g;0902.10;cn;Tee"
SIZE_TOML = '[products]\ngroup_by = "{title}"\noptions = { Farbe = "{Farbe}", "Größe" = "{Maß}" }\n'


def configure_products(harness, toml=PAGE_TOML, **settings):
    harness.write_config(FIELDS, GROSS_PRICES_TOML + toml, CATEGORY_MAP, **settings)


def sync_rows(harness, *rows, headers=HEADERS, exit_code=0):
    harness.write_feed(*rows, headers=headers)
    harness.run_pipelines("products", exit_code=exit_code)


def get_page_values(harness, sku="A"):
    product, variant = harness.shop.get_product(sku), harness.shop.get_variant(sku)
    measurement = variant.unit_price_measurement if variant.show_unit_price else None
    return (
        product.seo_title,
        product.seo_description,
        product.category and product.category.removeprefix(CATEGORY_PREFIX),
        measurement
        and (measurement["quantityValue"], measurement["quantityUnit"], measurement["referenceUnit"]),
        variant.inventory_item.harmonized_system_code,
        variant.inventory_item.country_code_of_origin,
    )


def undo_last_product_run(harness):
    ((run_id,),) = harness.execute_sql("SELECT max(run) FROM changes WHERE concern = 'product'")
    harness("undo", run_id)
    harness.run_pipelines("drain")


@with_both_write_paths
def test_fields_are_created_updated_cleared_and_undone(harness, shop_settings):
    configure_products(harness, shop_settings=shop_settings)
    sync_rows(harness, TEA_ROW)
    created_values = ("Grüner Tee kaufen", "Mild und fein", "fb-1-14", (500, "G", "KG"), "090210", "CN")
    assert get_page_values(harness) == created_values

    harness.write_feed("A;1;10;Grüner Tee Bio;;2 x 0,75 l;;JP;Kaffee", headers=HEADERS)
    assert "'500 g / 1 kg' → '1.5 l / 1 l'" in harness.dry_run_pipeline("products").stdout
    harness.run_pipelines("products")
    assert get_page_values(harness) == ("Grüner Tee Bio kaufen", None, "fb-1-3", (1.5, "L", "L"), None, "JP")
    assert harness.shop.get_product("A").handle == "gruener-tee"
    assert "country_of_origin 'CN' → 'JP'" in harness("explain", "A").stdout
    assert harness.is_noop_run("products")

    undo_last_product_run(harness)
    assert get_page_values(harness) == created_values


def test_manual_overrides_are_kept_until_resync(harness):
    configure_products(harness)
    sync_rows(harness, TEA_ROW)
    harness.shop.edit_sku("A", seo_title="Manual", country_code_of_origin="TW", handle="manual")
    sync_rows(harness, "A;1;10;Grüner Tee Bio;Herb;viel;090210;JP;Tee")
    assert get_page_values(harness) == ("Manual", "Herb", "fb-1-14", None, "090210", "TW")
    assert any("unit_price is left out: 'viel'" in message for message in harness.list_warnings("A"))

    harness("resync", "A")
    harness.run_pipelines("drain")
    assert get_page_values(harness) == ("Grüner Tee Bio kaufen", "Herb", "fb-1-14", None, "090210", "JP")
    assert harness.shop.get_product("A").handle == "manual"


def test_duplicate_handle_and_invalid_codes_do_not_prevent_creation(harness):
    harness.sandbox.options.unknown_category_ids = {f"{CATEGORY_PREFIX}zz-9"}
    configure_products(harness)
    rows = ["SKU1;1;10;Tee;;;12;China;Saft", "SKU2;1;10;Tee;;;;;zz-9"]
    sync_rows(harness, *rows, exit_code=None)
    first_handle, second_handle = sorted(product.handle for product in harness.shop.products)
    assert (first_handle, second_handle[:4], len(second_handle)) == ("tee", "tee-", 10)
    assert get_page_values(harness, "SKU1")[2:] == get_page_values(harness, "SKU2")[2:] == (None,) * 4
    assert all(map(harness.shop.is_published, ("SKU1", "SKU2")))


def test_channels_follow_the_setting_and_keep_manual_changes(harness):
    def set_channels(names):
        configure_products(harness, f"[products]\nchannels = {names}\n")
        harness.run_pipelines("products", exit_code=None)
        harness.approve_all()
        harness.run_pipelines("drain")
        return [sorted(harness.shop.get_product(sku).channels) for sku in "AB"]

    configure_products(harness, '[products]\nchannels = ["Online Store", "point of sale"]\n')
    harness.write_feed(TEA_ROW, "B;1;10;Kaffee;;;;;", headers=HEADERS)
    assert "2 new products" in harness.dry_run_pipeline("products").stdout
    harness.run_pipelines("products")
    assert [product.channels for product in harness.shop.products] == [{"pos"}, {"pos"}]
    assert harness.is_noop_run("products")

    harness.shop.edit_sku("B", channels=frozenset())
    assert set_channels(["pos", "Shop"]) == [["pos", "shop-72"], ["shop-72"]]
    undo_last_product_run(harness)
    assert [sorted(harness.shop.get_product(sku).channels) for sku in "AB"] == [["pos"], []]
    assert set_channels(["shop-72"]) == [["shop-72"], ["shop-72"]]
    assert all(map(harness.shop.is_published, "AB"))

    configure_products(harness, '[products]\nchannels = ["Kasse"]\n')
    assert "'Point of Sale' (1)" in harness("doctor", exit_code=None).stdout


def sync_shirts(harness, *skus, toml="", sold_out_sku=""):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML + SIZE_TOML + toml)
    rows = [(sku, int(sku != sold_out_sku), 10, "Shirt", *sku.split("-")) for sku in skus]
    sync_rows(harness, *rows, headers=["sku", "quantity", "price", "title", "Farbe", "Maß"])
    return [variant.sku for variant in harness.shop.get_product(skus[0]).variants]


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("", "Rot-S Rot-M Rot-XL Blau-S Blau-XL"),
        ('option_order = { Farbe = ["blau"] }', "Blau-S Blau-XL Rot-S Rot-M Rot-XL"),
    ],
)
def test_sizes_and_configured_values_are_sorted(harness, toml, expected):
    skus = ["Rot-XL", "Rot-S", "Blau-XL", "Blau-S"]
    sync_shirts(harness, *skus, toml=toml)
    assert sync_shirts(harness, *skus, "Rot-M", toml=toml) == expected.split()


def test_existing_products_are_not_sorted_again(harness):
    skus = ["Rot-XL", "Rot-S", "Rot-M"]
    assert sync_shirts(harness, *skus, toml='option_order = { "Größe" = [] }') == skus
    harness.sandbox.clear_requests()
    assert sync_shirts(harness, *skus) == skus
    assert harness.sandbox.write_requests == []


def test_sold_out_variants_can_be_shown(harness):
    skus, show_toml = ["Rot-S", "Rot-M"], 'sold_out_variants = "show"'
    sync_shirts(harness, *skus, toml=show_toml)
    for toml, expected in ((show_toml, True), ("", False), (show_toml, True)):
        sync_shirts(harness, *skus, toml=toml, sold_out_sku="Rot-S")
        assert harness.shop.is_published("Rot-S") is expected


def test_unit_price_can_use_the_column_of_an_option(harness):
    toml = '[products]\ngroup_by = "{title}"\noptions = { Inhalt = "{Inhalt}" }\nunit_price = "{Inhalt}"\n'
    harness.write_config(FIELDS, GROSS_PRICES_TOML + toml, 'decimal = ","')
    sync_rows(harness, "A;1;10;Tee;;250 g;;;", "B;1;30;Tee;;1.000 g;;;")
    assert [get_page_values(harness, sku)[3] for sku in "AB"] == [(250, "G", "KG"), (1000, "G", "KG")]


def test_preview_shows_the_fields_of_a_new_product(harness):
    configure_products(harness)
    harness.write_feed(TEA_ROW, headers=HEADERS)
    preview_path = harness.home / "preview.html"
    harness.dry_run_pipeline("products", "--html", preview_path)
    for expected_text in ("handle: gruener-tee", "seo_title: Grüner Tee kaufen", "unit_price: 500 g / 1 kg"):
        assert expected_text in preview_path.read_text()

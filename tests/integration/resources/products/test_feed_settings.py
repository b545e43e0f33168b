"""Product settings by feed, and groups that belong to a supplier."""

from support.harness import GROSS_PRICES_TOML
from support.onix_messages import EFFI_ISBN

FIELDS = "sku title price quantity"
STYLE_HEADERS = [*FIELDS.split(), "Style", "Size"]
STYLE_TOML = GROSS_PRICES_TOML + '[products]\ngroup_by = "{Style}"\noptions = { Size = "{Size}" }\n'


def get_skus_by_title(harness):
    return sorted(
        (product.title, [variant.sku for variant in product.variants]) for product in harness.shop.products
    )


def test_two_suppliers_use_one_style_number_for_different_goods(harness):
    harness.write_config(FIELDS, STYLE_TOML, other=(FIELDS, ""))
    harness.write_feed("D-S;Dress;50;1;1001;S", "D-M;Dress;50;1;1001;M", headers=STYLE_HEADERS)
    harness.write_feed(
        "K-1;Socks;5;1;1001;39", "K-2;Socks;5;1;1001;42", feed_name="other", headers=STYLE_HEADERS
    )
    harness.run_pipelines("products")
    assert get_skus_by_title(harness) == [("Dress", ["D-S", "D-M"]), ("Socks", ["K-1", "K-2"])]


def test_a_barcode_groups_the_items_of_all_suppliers(harness):
    fields = f"{FIELDS} barcode"
    harness.write_config(fields, GROSS_PRICES_TOML + '[products]\ngroup_by = "{barcode}"', other=(fields, ""))
    harness.write_feed(f"A;Effi Briest;5;1;{EFFI_ISBN}")
    harness.write_feed(f"B;Effi Briest;6;1;{EFFI_ISBN}", feed_name="other")
    harness.run_pipelines("products")
    assert get_skus_by_title(harness) == [("Effi Briest", ["A", "B"])]


def test_a_sold_out_product_keeps_its_group_when_its_feed_gets_a_supplier(harness):
    harness.write_config(FIELDS, STYLE_TOML)
    harness.write_feed("D-S;Dress;50;1;1001;S", headers=STYLE_HEADERS)
    harness.run_pipelines("products")
    harness.write_config(FIELDS, STYLE_TOML, 'supplier = "a"')
    harness.write_feed("D-M;Dress;50;1;1001;M", headers=STYLE_HEADERS)
    harness.run_pipelines("products")
    assert get_skus_by_title(harness) == [("Dress", ["D-S", "D-M"])]


def test_doctor_names_a_missing_group_column_and_settings_by_feed_close_the_gap(harness):
    harness.shop.add_collection("Strümpfe")
    harness.write_config(FIELDS, STYLE_TOML, other=(FIELDS, ""))
    harness.write_feed("D-S;Dress;50;1;1001;S", "D-M;Dress;50;1;1001;M", headers=STYLE_HEADERS)
    other_headers = [*FIELDS.split(), "Modell", "Größe"]
    harness.write_feed("K-1;Socks;5;1;7;39", "K-2;Socks;5;0;7;42", feed_name="other", headers=other_headers)
    report = " ".join(harness("doctor").stdout.split())
    assert "lacks 'Style', which group_by names" in report
    assert "[feeds.other.products]" in report

    overrides = """[feeds.other.products]
        group_by = "{Modell}"
        options = { "Größe" = "{Größe}" }
        title = "{title} {Modell}"
        create_out_of_stock = true
        collections = ["Strümpfe"]"""
    harness.write_config(FIELDS, STYLE_TOML + overrides, other=(FIELDS, ""))
    assert "lacks" not in harness("doctor").stdout
    harness.run_pipelines("products")
    assert get_skus_by_title(harness) == [("Dress", ["D-S", "D-M"]), ("Socks 7", ["K-1", "K-2"])]
    assert [option.name for option in harness.shop.get_product("K-1").options] == ["Größe"]
    assert [list(harness.shop.get_collection_titles(sku)) for sku in ("D-S", "K-1")] == [[], ["Strümpfe"]]


def test_a_feed_without_create_updates_but_creates_nothing(harness):
    offers_toml = GROSS_PRICES_TOML + '[offers]\nchoose = "cheapest"'
    harness.seed_inventory(old=1)
    harness.write_config(FIELDS, offers_toml, other=(FIELDS, "create = false"))
    harness.write_feed("both;Both;6;1", "gone;Gone;6;0")
    harness.write_feed("both;Both;5;2", "gone;Gone;5;1", "old;Old;10;3", "new;New;5;1", feed_name="other")
    harness.run_pipelines("products")
    assert harness.shop.get_available_by_sku() == {"both": 2, "old": 3}
    assert "feeds.other.create is false" in harness("explain", "new").stdout

    harness.write_config(FIELDS, offers_toml, other=(FIELDS, ""))
    harness.run_pipelines("products")
    assert harness.shop.get_available_by_sku().keys() == {"both", "gone", "old", "new"}

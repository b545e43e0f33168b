"""Shopify's ids are opaque text: no size, form or order of them changes what the sync does."""

import itertools

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title"


def use_ids(shop, ids):
    """Give the objects that `shop` creates from now on the ids of this iterable."""
    shop.allocate_id = map(str, ids).__next__


@pytest.mark.parametrize("first_id", [2**62, 2**63, 10**40], ids=["2^62", "2^63", "10^40"])
def test_a_large_id_is_synced_and_is_not_new_in_a_dry_run(harness, first_id):
    use_ids(harness.shop, itertools.count(first_id))
    harness.write_config(FIELDS, GROSS_PRICES_TOML).write_feed("A;1;10;Effi")
    harness.run_pipelines("products")
    assert harness.query_item("A", "product_id") == harness.shop.get_product("A").local_id

    harness.write_feed("A;2;10;Effi Briest", "B;1;10;Stine")
    preview = harness.home / "preview.html"
    assert "  1 new product\n" in harness.dry_run_pipeline("products", "--html", preview).stdout
    assert preview.read_text().count('<span class="new">New</span>') == 1

    harness.run_pipelines("products", "nightly")
    assert (harness.shop.get_available_by_sku(), harness.shop.get_product("A").title) == (
        {"A": 2, "B": 1},
        "Effi Briest",
    )


def test_items_can_be_filtered_by_an_unquoted_numeric_id(harness):
    harness.sandbox.options.rising_ids = True
    location = harness.shop.add_location("Berlin")
    variant = harness.shop.add_product("A", 1, location="Berlin").variants[0]
    harness.write_config(feed_settings=f"location = {location.local_id}").write_feed("A;2")
    harness.run_pipelines("stock")

    condition = f"product_id = {variant.product.local_id} AND variant_id = {variant.local_id}"
    assert harness.execute_sql(
        f"SELECT sku FROM items WHERE {condition} AND location_id = {location.local_id}"
    ) == [("A",)]
    assert harness.execute_sql(f"SELECT sku FROM changes WHERE location_id = {location.local_id}") == [("A",)]


def test_a_location_is_named_by_a_text_id_unless_another_differs_only_in_case(harness):
    use_ids(harness.shop, itertools.chain(["Loc-a", "Twin", "tWIN"], itertools.count(1)))
    for name in ("Berlin", "Bonn", "Ulm"):
        harness.shop.add_location(name)
    harness.shop.add_product("A", 0, location="Berlin")
    harness.write_config(feed_settings='location = "Twin"').write_feed("A;2")
    assert harness.is_noop_run("stock", exit_code=2)

    harness.write_config(feed_settings='location = "Loc-a"').run_pipelines("stock")
    assert harness.shop.get_available("A", "Berlin") == 2


def test_a_new_sku_joins_the_oldest_product_of_its_group_although_ids_decrease(harness):
    use_ids(harness.shop, itertools.count(999_999, -1))
    isbn = "9783161484100"
    harness.shop.add_product("NEWER", 1, barcode=isbn)
    harness.shop.add_product("OLDEST", 1, barcode=isbn).created_at -= 60
    harness.shop.add_product("NEWEST", 1, barcode=isbn)
    harness.write_config(f"{FIELDS} barcode", GROSS_PRICES_TOML + '[products]\ngroup_by = "{barcode}"\n')
    harness.write_feed(*(f"{sku};1;10;Effi;{isbn}" for sku in ("NEWER", "OLDEST", "NEWEST", "JOINING")))
    harness.run_pipelines("products")

    assert harness.shop.get_product("JOINING") is harness.shop.get_product("OLDEST")


def test_the_sandbox_gives_unordered_ids_of_every_form(harness):
    ids = [harness.shop.allocate_id() for _ in range(200)]
    numbers = [int(object_id) for object_id in ids if object_id.isdecimal()]

    assert len(set(ids)) == len(ids) > len(numbers)
    assert numbers != sorted(numbers)
    assert {number.bit_length() for number in numbers} > {54, 63, 64}

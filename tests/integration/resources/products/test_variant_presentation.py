"""What customers see of a product with variants: option values, handle, variant order and images."""

import pytest

from integration.resources.products.helpers import build_image_url, list_image_urls, with_both_write_paths
from integration.resources.products.test_variant_grouping import (
    FIELDS,
    GROUP_BY_ISBN_TOML,
    build_row,
    list_variant_options,
    write_shirt_feed,
)


def list_published_options(harness, sku):
    return sorted(item for item in list_variant_options(harness, sku) if harness.shop.is_published(item[0]))


def test_next_copy_takes_the_option_value_of_a_sold_one(harness):
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(build_row("MOMOX-2", "gut", image="a"))
    harness.run_pipelines("products")
    harness.sell_and_fulfil("MOMOX-2")
    harness.sandbox.faults.inject_fault("lost_reply", operation="VariantsRelabel")
    harness.write_feed(build_row("MOMOX-3", "gut"), build_row("MOMOX-4", "gut", image="b"))
    harness.run_pipelines("products")
    assert list_published_options(harness, "MOMOX-3") == [("MOMOX-3", "Gut"), ("MOMOX-4", "Gut (2)")]
    product = harness.shop.get_product("MOMOX-3")
    texts = [product.handle, *product.options[0].values, *(image.alt for image in product.media)]
    assert "momox" not in " ".join(texts).lower()
    assert harness.is_noop_run("nightly", "products")


def test_renumbered_sizes_keep_their_option_values(harness):
    for prefix in ("ALT", "NEU"):
        write_shirt_feed(harness, *(f"{prefix}-{size};2;25;Hemd;hemd;{size};" for size in "SM"))
        harness.run_pipelines("products")
    assert list_published_options(harness, "NEU-S") == [("NEU-M", "M"), ("NEU-S", "S")]


@pytest.mark.parametrize("option_name", ["Farbe", "Colour"])
def test_new_size_gets_the_spelling_of_its_siblings(harness, option_name):
    cells = [("NS", "S", "Navy", "NVY"), ("NM", "M", "Navy", "NVY"), ("BS", "S", "Black", "BLK")]
    variants = [{"sku": sku, "options": {"Größe": size, option_name: name}} for sku, size, name, _ in cells]
    harness.shop.add_product(title="Shirt", variants=variants)
    rows = [f"{sku};1;10;Shirt;M1;{size};{code}" for sku, size, _, code in cells]
    write_shirt_feed(harness, *rows, "NL;1;10;Shirt;M1;L;NVY")
    harness.run_pipelines("products")
    assert harness.shop.get_option_values("NL") == {"Größe": "L", option_name: "Navy"}
    write_shirt_feed(harness, *rows, "NL;1;10;Shirt;M1;XL;NVY")
    harness.run_pipelines("products")
    assert harness.shop.get_option_values("NL") == {"Größe": "XL", option_name: "Navy"}


@pytest.mark.parametrize("lost_operation", ["OptionsReorder", "VariantsReorder"])
def test_custom_variant_order_survives_the_sorting_of_new_values(harness, lost_operation):
    rows = [f"{size};1;5;Shirt;M1;{size};" for size in ("XS", "S", "M", "L", "XL")]
    write_shirt_feed(harness, rows[1], *rows[3:])
    harness.run_pipelines("products")
    harness.shop.get_product("S").variants = tuple(map(harness.shop.get_variant, ("L", "XL", "S")))
    harness.sandbox.faults.inject_fault("lost_reply", operation=lost_operation)
    write_shirt_feed(harness, *rows)
    harness.run_pipelines("products")
    assert [sku for sku, _ in list_variant_options(harness, "S")] == ["L", "XL", "S", "XS", "M"]
    assert list(harness.shop.get_option("S", "Größe").values) == ["XS", "S", "M", "L", "XL"]


@with_both_write_paths
def test_replaced_images_are_removed_unless_a_variant_shows_them(harness, shop_settings):
    def import_version(version):
        rows = [build_row("A", "neu"), build_row("B", "gut"), build_row("C", "akzeptabel")]
        for row, name in zip(rows, "aac", strict=True):
            row[7] = f"{build_image_url(name)}?v={version}"
        harness.write_feed(*rows)
        harness.run_pipelines("products")

    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML, shop_settings=shop_settings)
    import_version(1)
    product = harness.shop.get_product("A")
    harness.shop.add_image(product, build_image_url("mine"))
    harness.shop.add_variant(product, "MINE", options={"Zustand": "Signiert"}).media = product.media[1:2]
    import_version(2)
    import_version(3)
    names = sorted(url.rpartition("/")[2] for url in list_image_urls(product))
    assert names == ["a.jpg?v=3", "c.jpg?v=1", "c.jpg?v=3", "mine.jpg"]
    assert [variant.media[0].source[-1] for variant in product.variants] == ["3", "3", "3", "1"]

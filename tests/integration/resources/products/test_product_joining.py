"""A new SKU joins an existing product only where that is certain."""

import pytest

from integration.resources.products.helpers import EFFI_ISBN, LOW_THRESHOLD_TOML
from integration.resources.products.test_variant_grouping import (
    FIELDS,
    GROUP_BY_ISBN_TOML,
    build_row,
    list_skus_by_product,
    list_variant_options,
    write_shirt_feed,
)
from support.harness import GROSS_PRICES_TOML

COLOUR_ROWS = [f"{sku};1;10;Shirt;M1;{sku[1]};{sku[0]}" for sku in ("BS", "BM", "BL", "RS", "RM")]


def add_product_per_colour(harness):
    for title, skus in (("Shirt - Blue", ("BS", "BM", "BL")), ("Shirt - Red", ("RS", "RM"))):
        variants = [{"sku": sku, "quantity": 1, "options": {"Größe": sku[1]}} for sku in skus]
        harness.shop.add_product(title=title, variants=variants)


@pytest.mark.parametrize(
    ("product_settings", "expected_skus"),
    [
        ({"title": "Effi, signiert"}, [["MINE"], ["NEW"]]),
        ({"status": "ARCHIVED"}, [["MINE"], ["NEW"]]),
        ({"status": "DRAFT"}, [["MINE"], ["NEW"]]),
        ({"published": False}, [["MINE"], ["NEW"]]),
        ({}, [["NEW", "MINE"]]),
    ],
)
def test_copy_joins_only_a_published_product_with_its_title(harness, product_settings, expected_skus):
    harness.shop.add_product("MINE", 1, price=240, barcode=EFFI_ISBN, **{"title": "Effi"} | product_settings)
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(build_row("NEW", "gut", price="3.99"))
    harness.run_pipelines("products")
    assert list_skus_by_product(harness) == expected_skus
    assert harness.shop.is_for_sale("NEW")


def test_imported_product_that_was_unpublished_since_the_export_is_not_joined(harness):
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(build_row("A", "gut"))
    harness.run_pipelines("products")
    harness.shop.edit_sku("A", published=False)
    harness.write_feed(build_row("A", "gut"), build_row("B", "gut"))
    harness.run_pipelines("products")
    assert (list_skus_by_product(harness), harness.shop.is_for_sale("B")) == ([["A"], ["B"]], True)


def test_new_size_joins_the_product_of_its_colour(harness):
    add_product_per_colour(harness)
    write_shirt_feed(harness, *COLOUR_ROWS, "RL;1;10;Shirt;M1;L;R")
    assert "'Größe: L' of 'Shirt - Red'" in harness.dry_run_pipeline("products").stdout
    harness.run_pipelines("products")
    assert list_variant_options(harness, "RL") == [("RS", "S"), ("RM", "M"), ("RL", "L")]
    assert list_variant_options(harness, "BS") == [("BS", "S"), ("BM", "M"), ("BL", "L")]


def test_tie_is_held_until_it_is_approved(harness):
    add_product_per_colour(harness)
    write_shirt_feed(harness, *COLOUR_ROWS, "GL;1;10;Shirt;M1;L;G")
    assert harness.is_noop_run("products", "nightly", "products")
    assert "'Shirt - Blue' and 'Shirt - Red'" in harness.approve_all()
    harness.run_pipelines("products")
    assert list_variant_options(harness, "GL") == [("GL", "L", "G")]
    assert (harness.shop.is_for_sale("GL"), harness.get_status()["holds"]) == (True, [])


@pytest.mark.parametrize("has_barcode", [True, False])
def test_variant_that_moves_to_another_style_leaves_its_product(harness, has_barcode):
    def import_rows(*rows):
        settings = '[products]\ngroup_by = "{model}"\noptions = { Size = "{size}" }\n'
        harness.write_config("sku quantity price title barcode", GROSS_PRICES_TOML + settings)
        harness.write_feed(*rows, headers=["sku", "quantity", "price", "title", "barcode", "model", "size"])
        harness.run_pipelines("products")

    barcode = EFFI_ISBN if has_barcode else ""
    other_rows = ["B;1;10;Shirt;;M1;M", "T;1;10;Trousers;;M2;M"]
    import_rows(f"A;1;10;Shirt;{barcode};M1;S", *other_rows)
    old_variant = harness.shop.get_variant("A")
    import_rows(f"A;1;10;Trousers;{barcode};M2;S", *other_rows, "U;1;10;Trousers;;M2;L")
    assert (old_variant.product.title, harness.shop.can_sell(old_variant)) == ("Shirt", False)
    assert sorted(list_variant_options(harness, "T")) == [("A", "S"), ("T", "M"), ("U", "L")]
    assert all(map(harness.shop.is_for_sale, "ABTU"))
    assert harness.is_noop_run("nightly", "products")


def test_many_moves_are_held_and_a_correct_file_leaves_no_trace(harness):
    def import_models(models, exit_code=0):
        rows = (f"S{index};1;10;Shirt;{model};{index};" for index, model in enumerate(models))
        write_shirt_feed(harness, *rows)
        with (harness.home / "shelfsync.toml").open("a") as config_file:
            config_file.write(LOW_THRESHOLD_TOML)
        return harness.is_noop_run("products", exit_code=exit_code)

    import_models("aabbccdd")
    assert import_models("abbccdda", exit_code=3)
    assert import_models("aabbccdd")

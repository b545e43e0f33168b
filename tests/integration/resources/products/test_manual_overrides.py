"""A manual override stays until `resync`, or until the identity of its SKU changes."""

import json
import math

import pytest

from integration.resources.products.helpers import (
    EFFI_ISBN,
    FAUST_ISBN,
    OTHER_ISBN,
    build_image_url,
    list_image_urls,
    load_and_mark_products,
    pause_bulk_operations,
    with_both_write_paths,
)
from shelfsync.sandbox.model import Weight
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title description vendor barcode weight author category image"
COVER, NEW_COVER, PHOTO = map(build_image_url, ("effi", "new", "photo"))
DEFAULT_CELLS = dict(
    zip(
        FIELDS.split(),
        f"A;1;10;Efi Briest;Ein Romn;Reclm;{EFFI_ISBN};300;Fontan;Romn;{COVER}".split(";"),
        strict=True,
    )
)
CORRECTED_CELLS = {"title": "Effi Briest", "description": "Ein Roman"}


def build_row(**cells):
    return list((DEFAULT_CELLS | cells).values())


def import_product(harness, extra_toml="", shop_settings="", **cells):
    """Import the default row with `cells` replaced, and return the shop's product."""
    harness.import_rows(FIELDS, build_row(**cells), extra_toml=extra_toml, shop_settings=shop_settings)
    return harness.shop.get_product("A")


@with_both_write_paths
def test_overrides_of_all_fields_stay_and_are_reported_once(harness, shop_settings):
    product = import_product(harness, shop_settings=shop_settings)
    manual_values = {
        "title": "Meine Effi",
        "description_html": "<p>Mein Text</p>",
        "vendor": "V",
        "product_type": "T",
    }
    harness.shop.edit_sku("A", barcode=OTHER_ISBN, weight=Weight(unit="GRAMS", value=555), **manual_values)
    harness.shop.set_metafield("A", "book.author", "Theodor Fontane")
    cells = CORRECTED_CELLS | {
        "vendor": "Reclam",
        "barcode": FAUST_ISBN,
        "weight": "310",
        "author": "",
        "category": "Roman",
    }
    harness.write_feed(build_row(quantity="3", **cells))
    result = harness.run_pipelines("products")
    variant = harness.shop.get_variant("A")
    assert {name: getattr(product, name) for name in manual_values} == manual_values
    assert (variant.barcode, variant.inventory_item.weight.value) == (OTHER_ISBN, 555)
    assert harness.shop.get_product_metafields("A")["book.author"] == "Theodor Fontane"
    assert harness.shop.get_available("A") == 3
    assert (result.stdout + result.stderr).count("1 product keeps what was edited") == 1
    assert (harness.get_status()["shop"]["edited_by_hand"], harness.list_warnings("A")) == (1, [])
    assert harness.is_noop_run("products")

    harness("resync", "A")
    harness.run_pipelines("drain")
    assert (product.title, product.vendor, variant.barcode) == ("Effi Briest", "Reclam", FAUST_ISBN)
    assert variant.inventory_item.weight.value == 310
    assert harness.shop.get_product_metafields("A").get("book.author") is None
    assert harness.get_status()["shop"]["edited_by_hand"] == 0
    assert harness.is_noop_run("products")


def test_blank_field_and_html_rewritten_by_shopify_are_not_overrides(harness_both_behaviours):
    harness = harness_both_behaviours
    product = import_product(
        harness, description="<p>Gut &quot;erhalten&quot;<br/>x</p><ul><li>Leinen</li></ul>"
    )
    harness.shop.edit_sku("A", vendor="")
    harness.write_feed(build_row(vendor="Reclam", **CORRECTED_CELLS))
    harness.run_pipelines("products")
    assert (product.description_html, product.vendor) == ("<p>Ein Roman</p>", "Reclam")
    assert harness.get_status()["shop"]["edited_by_hand"] == 0


def test_reverting_an_override_resumes_updates(harness):
    product = import_product(harness)
    harness.shop.edit_sku("A", title="Mine")
    harness.write_feed(build_row(**CORRECTED_CELLS))
    harness.run_pipelines("products")
    assert (product.title, product.description_html) == ("Mine", "<p>Ein Roman</p>")
    harness.shop.edit_sku("A", title="Efi Briest")
    harness.write_feed(build_row(title="Effi Briest. Roman"))
    harness.run_pipelines("products")
    assert (product.title, harness.get_status()["shop"]["edited_by_hand"]) == ("Effi Briest. Roman", 0)


def test_linked_product_is_compared_with_the_previous_feed_values(harness):
    product = harness.shop.add_product("A", 1, title="Mine", barcode=EFFI_ISBN)
    harness.shop.edit_sku("A", description_html="Ein Romn")
    import_product(harness)
    harness.write_feed(build_row(**CORRECTED_CELLS))
    harness.run_pipelines("products")
    assert (product.title, product.description_html) == ("Mine", "<p>Ein Roman</p>")


def test_update_policies_apply_per_field(harness):
    extra_toml = (
        '[products.update]\ntitle = "always"\ndescription = "never"\nvendor = "if_empty"\nauthor = "if_empty"'
    )
    product = import_product(harness, extra_toml)
    harness.shop.edit_sku("A", title="Mine", vendor="")
    harness.write_feed(build_row(vendor="Reclam", author="Fontane", **CORRECTED_CELLS))
    harness.run_pipelines("products")
    harness("resync", "--all")
    harness.run_pipelines("drain")
    assert (product.title, product.description_html) == ("Effi Briest", "<p>Ein Romn</p>")
    assert (product.vendor, harness.shop.get_product_metafields("A")["book.author"]) == ("Reclam", "Fontan")
    harness.write_config(FIELDS, GROSS_PRICES_TOML + '[products.update]\ntitel = "never"')
    assert "update.titel" in harness("mark-products", exit_code=2).stderr


def test_if_empty_policy_adds_an_image_to_a_linked_product_without_one(harness):
    product_without_image, product_with_image = (
        harness.shop.add_product("A", 1),
        harness.shop.add_product("B", 1, images=[PHOTO]),
    )
    harness.write_config(FIELDS, GROSS_PRICES_TOML).write_feed(build_row(), build_row(sku="B"))
    assert harness.is_noop_run("products")
    harness.write_config(FIELDS, GROSS_PRICES_TOML + '[products.update]\nimage = "if_empty"')
    harness.run_pipelines("products")
    assert (list_image_urls(product_without_image), list_image_urls(product_with_image)) == ([COVER], [PHOTO])
    assert harness.is_noop_run("products")


def test_resync_overwrites_undetected_overrides_and_logs_the_old_text(harness):
    product, text = import_product(harness), f"<p>{'Mein langer Text. ' * 40}Ende</p>"
    harness.shop.edit_sku("A", description_html=text, price="80")
    assert "--all" in harness("resync", exit_code=2).stderr
    assert "'X'" in harness("resync", "X", exit_code=2).stderr
    harness("resync", "--all")
    harness.run_pipelines("drain")
    assert (product.description_html, harness.shop.get_price("A")) == ("<p>Ein Romn</p>", 10)
    ((old_value,),) = harness.execute_sql("SELECT old FROM changes WHERE old LIKE '%Mein%'")
    assert json.loads(old_value)["texts"] == {"description": text}
    assert text in " ".join(harness("explain", "A").stdout.split())
    assert harness.is_noop_run("nightly", "products", "prices")


def test_update_with_unknown_outcome_does_not_overwrite_a_later_override(harness):
    product = import_product(harness)
    harness.write_feed(build_row(**CORRECTED_CELLS))
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="ProductUpdate")

    def fail_reads_after_update(request):
        if request.operation == "ProductUpdate":
            harness.sandbox.faults.inject_fault("5xx", math.inf, operation="ProductTexts")

    harness.sandbox.before_request.append(fail_reads_after_update)
    harness.run_pipelines("products", exit_code=1)
    assert harness.query_item("A", "product_change")
    harness.sandbox.before_request.clear()
    harness.sandbox.faults.clear_faults()
    harness.shop.edit_sku("A", title="Mine")
    harness.run_pipelines("drain")
    assert (product.title, product.description_html) == ("Mine", "<p>Ein Roman</p>")


@pytest.mark.parametrize("extra_toml", ["", '[products.update]\ntitle = "never"'], ids=["default", "never"])
def test_new_identity_is_never_sold_with_the_old_overrides(harness, extra_toml):
    product = import_product(harness, extra_toml)
    harness.shop.edit_sku("A", title="Meine Effi", description_html="<p>Über Effi</p>")
    harness.shop.add_image(product, PHOTO)
    harness.write_feed(
        build_row(title="Faust", barcode=FAUST_ISBN, description="", image=NEW_COVER, author="Goethe")
    )
    harness.run_pipelines("stock")
    contents_on_sale = set()

    def record_content_on_sale(_):
        if harness.shop.is_for_sale("A"):
            contents_on_sale.add(
                (
                    product.title,
                    product.description_html,
                    product.variants[0].barcode,
                    *list_image_urls(product),
                )
            )

    harness.sandbox.after_request.append(record_content_on_sale)
    harness.run_pipelines("products")
    assert contents_on_sale == {("Faust", "", FAUST_ISBN, NEW_COVER)}
    assert "Über Effi" in harness("explain", "A").stdout
    harness.shop.edit_sku("A", title="Mein Faust")
    harness.write_feed(
        build_row(title="Faust I", barcode=FAUST_ISBN, description="", image=NEW_COVER, author="Goethe")
    )
    harness.run_pipelines("products")
    assert (product.title, harness.shop.is_for_sale("A")) == ("Mein Faust", True)


def test_overrides_stay_if_the_merchant_has_set_the_new_barcode(harness):
    product = import_product(harness)
    harness.shop.edit_sku("A", title="Mein Faust", barcode=FAUST_ISBN)
    harness.write_feed(build_row(title="Faust", barcode=FAUST_ISBN))
    harness.run_pipelines("products")
    assert (product.title, harness.shop.is_for_sale("A")) == ("Mein Faust", True)


def test_image_added_during_a_bulk_operation_stays(harness_both_behaviours):
    harness = harness_both_behaviours
    product = import_product(harness, shop_settings="bulk_from = 1")
    harness.write_feed(build_row(image=NEW_COVER, **CORRECTED_CELLS))
    pause_bulk_operations(harness)
    load_and_mark_products(harness)
    harness("apply-products", "--minutes", "0.005")
    harness.shop.add_image(product, PHOTO)
    harness.sandbox.clear_requests()
    harness.sandbox.bulk.resume_operations()
    harness.run_pipelines("drain")
    assert list_image_urls(product) == [NEW_COVER, PHOTO]
    assert len(harness.sandbox.list_requests("ProductImages")) == 1


def test_manually_replaced_image_is_not_added_again(harness):
    product = import_product(harness)
    product.media = ()
    harness.shop.add_image(product, PHOTO)
    harness.write_feed(build_row(image=NEW_COVER))
    harness.run_pipelines("products")
    assert list_image_urls(product) == [PHOTO]


def test_adding_a_feed_does_not_hold_image_retries_or_row_changes(harness):
    harness.write_config(FIELDS, GROSS_PRICES_TOML)
    harness.write_feed(build_row(image="https://covers.example/dead.jpg"), build_row(sku="B"))
    harness.run_pipelines("products", "drain")
    (failed_image,) = harness.shop.get_product("A").media
    harness("retry")
    harness.write_config(FIELDS, GROSS_PRICES_TOML, other=("sku quantity price title", ""))
    harness.write_feed("X;1;5;Stine", feed_name="other")
    harness.write_feed(
        build_row(image="https://covers.example/dead.jpg"), build_row(sku="B", **CORRECTED_CELLS)
    )
    harness.run_pipelines("products")
    (retried_image,) = harness.shop.get_product("A").media
    assert (retried_image is not failed_image, harness.shop.get_product("B").title) == (True, "Effi Briest")

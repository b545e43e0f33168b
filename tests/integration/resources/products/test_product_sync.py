"""Creating and updating products that have one variant."""

import math
from decimal import Decimal

import pytest

from integration.resources.products.helpers import (
    BASIC_FIELDS,
    build_image_url,
    list_image_urls,
    load_and_mark_products,
    pause_bulk_operations,
    recreate_database,
    with_both_write_paths,
)
from shelfsync.resources.products.mark import ProductMarker
from support.harness import GROSS_PRICES_TOML

ALL_FIELDS = (
    f"{BASIC_FIELDS} author vendor barcode condition description image language category "
    "weight compare_at cost"
)
COVER = build_image_url("effi")
DEFAULT_CELLS = {
    "sku": "B1",
    "quantity": "1",
    "price": "7,50",
    "title": "Effi Briest",
    "author": "Fontane, Theodor",
    "vendor": "Reclam",
    "barcode": "3-16-148410-X",
    "condition": "very good",
    "description": "<p>Ein Roman.</p><script>alert(1)</script>",
    "image": COVER,
    "language": "de",
    "category": "Roman",
    "weight": "310",
    "compare_at": "12",
    "cost": "2,10",
}


def build_row(**cells):
    return list((DEFAULT_CELLS | cells).values())


@with_both_write_paths
def test_row_becomes_a_product_that_is_for_sale(harness_both_behaviours, shop_settings):
    harness = harness_both_behaviours
    harness.shop.add_collection("Bücher 7%")
    harness.write_config(
        ALL_FIELDS, f'{GROSS_PRICES_TOML}[products]\ncollections = ["Bücher 7%"]', shop_settings=shop_settings
    ).write_feed(build_row())
    assert harness.run_pipelines("products") == (0, "", "")
    product, variant = (harness.shop.get_product("B1"), harness.shop.get_variant("B1"))
    assert (product.title, product.handle[:-6], product.vendor) == ("Effi Briest", "effi-briest-", "Reclam")
    assert (product.description_html, product.tags) == ("<p>Ein Roman.</p>", ("Theodor Fontane",))
    assert (product.product_type, product.category) == ("Roman", "gid://shopify/TaxonomyCategory/me-1-3")
    assert [(image.source, image.alt) for image in product.media] == [(COVER, "Effi Briest")]
    assert (variant.barcode, variant.price, variant.compare_at_price) == ("9783161484100", Decimal("7.5"), 12)
    assert (variant.inventory_item.cost, variant.inventory_item.weight.value) == (Decimal("2.1"), 310)
    assert harness.shop.get_product_metafields("B1") == {
        "shelfsync.sku": "B1",
        "book.author": "Fontane, Theodor",
        "book.isbn": "9783161484100",
        "book.condition": "Sehr gut",
        "book.language": "de",
    }
    assert harness.shop.get_collection_titles("B1") == {"Bücher 7%"}
    assert harness.shop.is_for_sale("B1")
    assert not harness.shop.is_for_sale("B1", 2)
    assert harness.is_noop_run("products", "stock", "prices", "nightly", "drain", "products")


def test_only_rows_with_stock_price_and_title_are_created(harness):
    harness.write_config(f"{BASIC_FIELDS} barcode", GROSS_PRICES_TOML)
    isbn = "9783161484100"
    harness.write_feed(
        f"NEW;2;9;Effi;{isbn}", f"USED;1;4;Effi;{isbn}", "SOLD;0;4;X;", "FREE;1;0;X;", "NAMELESS;1;4;;"
    )
    harness.run_pipelines("products")
    assert harness.shop.get_available_by_sku() == {"NEW": 2, "USED": 1}
    assert harness.get_prices() == {"NEW": "9.00", "USED": "4.00"}
    assert harness.get_status()["queues"]["product"]["set_aside"] == 2
    harness.write_feed("SOLD;1;4;X;", "FREE;1;3;X;", "NAMELESS;1;4;Y;")
    harness.run_pipelines("products")
    assert harness.shop.get_available_by_sku() == {"NEW": 0, "USED": 0, "SOLD": 1, "FREE": 1, "NAMELESS": 1}


def test_product_is_untracked_until_the_feed_has_quantities(harness):
    harness.import_rows("sku price title", "A;5;Effi")
    assert harness.shop.is_for_sale("A", 1000)
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;5;Effi")
    harness.run_pipelines("stock")
    assert (harness.shop.is_for_sale("A"), harness.shop.is_for_sale("A", 2)) == (True, False)


def test_settings_create_drafts_and_sold_out_products(harness):
    harness.write_config(
        BASIC_FIELDS, f'{GROSS_PRICES_TOML}[products]\nstatus = "draft"\ncreate_out_of_stock = true'
    ).write_feed("A;0;5;Effi")
    harness.run_pipelines("products")
    assert (harness.shop.get_product("A").status, harness.shop.is_published("A")) == ("DRAFT", False)
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML)
    assert harness.is_noop_run("products")


@pytest.mark.parametrize("fault", ["lost_reply", "internal_error", "5xx"])
def test_creation_with_unknown_outcome_gives_one_product_with_one_image(harness_both_behaviours, fault):
    harness = harness_both_behaviours
    harness.write_config(ALL_FIELDS, GROSS_PRICES_TOML).write_feed(build_row())
    harness.sandbox.faults.inject_fault(fault, operation="ProductCreate")
    harness.run_pipelines("products")
    assert len(harness.shop.products) == 1
    assert len(harness.shop.get_product("B1").media) == 1
    assert len(harness.sandbox.list_requests("ProductCreate")) == (2 if fault == "5xx" else 1)
    assert harness.shop.is_for_sale("B1")


def test_lost_database_and_edited_handle_create_no_duplicates(harness):
    harness.import_rows(BASIC_FIELDS, "A;1;5;Effi", "B;1;5;Stechlin", "C;1;5;Cécile")
    harness.shop.edit_sku("A", handle="mine", title="Mine")
    harness.shop.edit_sku("B", sku="RENAMED")
    harness.shop.edit_sku("C", published=False)
    recreate_database(harness)
    harness.sandbox.clear_requests()
    harness.run_pipelines("products", "products")
    # The only write takes the imported variant off sale that no row matches any more.
    assert [request.operation for request in harness.sandbox.write_requests] == [
        "WriteSequenceSet",
        "StockSet",
    ]
    assert harness.shop.get_available_by_sku() == {"A": 1, "RENAMED": 0, "C": 1}
    harness("approve", "C")
    harness.run_pipelines("drain")
    assert harness.shop.is_published("C")


def test_failed_publication_is_retried_in_the_next_run(harness):
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;5;Effi")
    harness.sandbox.faults.inject_fault("5xx", math.inf, operation="Publish")
    harness.run_pipelines("products", exit_code=1)
    assert harness.query_item("A", "published_last") == 0
    harness.sandbox.faults.clear_faults()
    harness.write_feed("A;1;5;Effi Briest")
    harness.run_pipelines("products")
    assert (harness.shop.is_for_sale("A"), harness.shop.get_product("A").title) == (True, "Effi Briest")
    assert len(harness.sandbox.list_requests("ProductCreate")) == 1


@with_both_write_paths
def test_update_keeps_manual_overrides(harness_both_behaviours, shop_settings):
    harness = harness_both_behaviours
    harness.write_config(ALL_FIELDS, GROSS_PRICES_TOML, shop_settings=shop_settings).write_feed(build_row())
    harness.run_pipelines("products")
    harness.shop.add_tags("B1", "Tipp")
    harness.shop.edit_sku("B1", description_html="<p>Mein Text</p>", status="DRAFT")
    harness.shop.set_metafield("B1", "custom.regal", "7")
    harness.shop.add_image(harness.shop.get_product("B1"), "https://shop.example/spine.jpg", "Effi Briest")
    harness.shop.add_collection("Schaufenster", skus=["B1"])
    product = harness.shop.get_product("B1")
    images = product.media

    harness.write_feed(build_row(title="Effi Briest. Roman"))
    harness.run_pipelines("products")
    assert product.title == "Effi Briest. Roman"
    assert product.tags == ("Theodor Fontane", "Tipp")
    assert product.media == images

    new_cover = "https://covers.example/new.jpg"
    harness.write_feed(
        build_row(
            author="Heine, Heinrich", image=new_cover, language="", barcode="9780306406157", weight="99"
        )
    )
    harness.run_pipelines("products")
    assert (product.description_html, product.status) == ("<p>Mein Text</p>", "DRAFT")
    assert product.tags == ("Heinrich Heine", "Tipp")
    assert list_image_urls(product) == [new_cover, "https://shop.example/spine.jpg"]
    assert product.variants[0].barcode == "9780306406157"
    assert product.variants[0].inventory_item.weight.value == 99
    metafields = harness.shop.get_product_metafields("B1")
    assert "custom.regal" in metafields
    assert "book.language" not in metafields
    assert harness.shop.get_collection_titles("B1") == {"Schaufenster"}
    assert harness.is_noop_run("products")


def test_image_update_with_lost_reply_adds_the_image_once(harness):
    harness.import_rows(ALL_FIELDS, build_row())
    harness.write_feed(build_row(image=f"{COVER} https://covers.example/back.jpg"))
    harness.sandbox.faults.inject_fault("lost_reply", 2, operation="ProductImages")
    harness.run_pipelines("products")
    assert list_image_urls(harness.shop.get_product("B1")) == [COVER, "https://covers.example/back.jpg"]


def test_linked_product_keeps_its_content_until_the_row_changes(harness):
    harness.write_config(f"{BASIC_FIELDS} author", GROSS_PRICES_TOML)
    harness.shop.add_product("A", 1, title="Mine", tags=["Theodor Fontane"])
    harness.shop.add_product(title="Several", variants=[{"sku": "B"}, {"sku": "C"}])
    harness.write_feed("A;1;10;Effi;Theodor Fontane", "B;0;10;Stechlin;")
    assert harness.is_noop_run("products")
    harness.write_feed("A;1;10;Effi;Heinrich Heine", "B;0;10;Der Stechlin;")
    harness.run_pipelines("products")
    assert (harness.shop.get_product("A").title, harness.shop.get_product("B").title) == ("Mine", "Several")
    assert harness.shop.get_product("A").tags == ("Heinrich Heine", "Theodor Fontane")


def test_changed_template_holds_updates_but_not_creations(harness):
    fields = f"{BASIC_FIELDS} condition"
    harness.import_rows(fields, "A;1;5;Effi;gut", "PLAIN;1;5;Stine;")
    harness.write_config(fields, f'{GROSS_PRICES_TOML}[products]\ntitle = "{{title}} ({{condition}})"')
    harness.write_feed("A;1;5;Effi;gut", "PLAIN;1;5;Stine;", "B;1;5;Cécile;neu")
    harness.run_pipelines("products", exit_code=3)
    harness.write_feed("A;1;5;Effi Briest;gut", "PLAIN;1;5;Stine. Roman;", "B;1;5;Cécile;neu")
    harness.run_pipelines("products", exit_code=3)
    assert [product.title for product in harness.shop.products] == ["Effi", "Stine. Roman", "Cécile (Neu)"]
    assert "title 'Effi' → 'Effi Briest (Gut)'" in harness.approve_all()
    harness.run_pipelines("drain", "products")
    assert harness.shop.get_product("A").title == "Effi Briest (Gut)"


@with_both_write_paths
def test_image_that_fails_asynchronously_is_reported_and_can_be_retried(harness, shop_settings):
    harness.sandbox.options.image_processing_seconds = 1000
    harness.write_config(ALL_FIELDS, GROSS_PRICES_TOML, shop_settings=shop_settings)
    harness.write_feed(build_row(image="https://covers.example/dead.jpg"), build_row(sku="B2"))
    harness.run_pipelines("products")
    assert harness.get_status()["failures"] == []
    harness.sandbox.options.image_processing_seconds = 0
    harness.run_pipelines("drain")
    assert "1 cover not fetched: IMAGE_DOWNLOAD_FAILURE (B1)" in harness("status").stdout
    (failed_image,) = harness.shop.get_product("B1").media
    harness("retry")
    harness.run_pipelines("products")
    (retried_image,) = harness.shop.get_product("B1").media
    assert retried_image is not failed_image


def test_invalid_optional_value_omits_only_that_field(harness):
    settings = '[products.metafields]\n"book.pages" = { column = "Seiten", type = "number_integer" }'
    harness.write_config(ALL_FIELDS, GROSS_PRICES_TOML + settings)
    invalid_row = build_row(barcode="9,78335E+12", condition="naja", image="cover.jpg", weight="schwer")
    harness.write_feed(
        [*invalid_row, "ca. 300"], [*build_row(sku="B2"), "336"], headers=[*ALL_FIELDS.split(), "Seiten"]
    )
    harness.run_pipelines("products")
    assert harness.shop.is_for_sale("B1")
    assert harness.shop.get_product_metafields("B1").keys() == {
        "shelfsync.sku",
        "book.author",
        "book.language",
    }
    assert harness.shop.get_product_metafields("B2")["book.pages"] == "336"
    assert {warning.split()[0] for warning in harness.list_warnings("B1")} == {
        "Seiten",
        "barcode",
        "condition",
        "image",
        "weight",
    }
    harness.write_feed(
        [*build_row(sku="B2", barcode="9,78335E+12"), "336"], headers=[*ALL_FIELDS.split(), "Seiten"]
    )
    harness.run_pipelines("products")
    assert harness.shop.get_variant("B2").barcode == "9783161484100"


def test_template_with_an_unknown_column_is_a_configuration_error(harness):
    harness.write_config(BASIC_FIELDS, f'{GROSS_PRICES_TOML}[products]\ntags = ["{{Reihee}}"]')
    harness.write_feed("A;1;5;Effi")
    assert "'Reihee'" in harness.run_pipelines("products", exit_code=2).stderr
    assert harness.shop.products == []


def test_skus_with_the_same_handle_become_two_products(harness):
    harness.import_rows(BASIC_FIELDS, "a-1;1;5;Effi", "a.1;1;5;Effi")
    assert harness.shop.get_available_by_sku() == {"a-1": 1, "a.1": 1}


@with_both_write_paths
def test_daily_variant_limit_pauses_only_creation(harness_both_behaviours, shop_settings):
    harness = harness_both_behaviours
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML, shop_settings=shop_settings)
    harness.write_feed("OLD;1;5;Effi")
    harness.run_pipelines("products")
    harness.sandbox.options.daily_variant_limit = 0
    harness.write_feed("OLD;2;6;Effi Briest", *(f"N{number};1;5;Neu" for number in range(8)))
    harness.run_pipelines("products", "prices")
    assert harness.shop.get_available_by_sku() == {"OLD": 2}
    assert harness.get_prices() == {"OLD": "6.00"}
    assert harness.shop.get_product("OLD").title == "Effi Briest"
    assert "paused" in harness.get_status()["warnings"][0]
    harness.sandbox.options.daily_variant_limit = None
    harness.run_pipelines("drain", "stock")
    assert sum(harness.shop.get_available_by_sku().values()) == 10
    assert harness.get_status()["warnings"] == []


def test_quantity_and_price_changes_during_a_bulk_import_are_applied(harness):
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML, shop_settings="bulk_from = 1")
    harness.write_feed("SOLD;1;5;Effi", "DEARER;1;5;Stine")
    pause_bulk_operations(harness)
    load_and_mark_products(harness)
    harness("apply-products", "--minutes", "0.005")
    harness.run_pipelines("stock")
    harness.write_feed("SOLD;0;5;Effi", "DEARER;1;6;Stine")
    sale_states = []
    harness.sandbox.after_request.append(lambda _: sale_states.append(harness.shop.is_for_sale("SOLD")))
    harness.run_pipelines("stock", "prices", "nightly")
    harness.sandbox.bulk.resume_operations()
    harness.run_pipelines("drain", "drain")
    harness("apply-stock")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"SOLD": 0, "DEARER": 1}
    assert harness.get_prices()["DEARER"] == "6.00"
    assert not any(sale_states)


def test_queued_creation_is_dropped_when_the_quantity_becomes_zero(harness):
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;5;Effi")
    load_and_mark_products(harness)
    harness.write_feed("A;0;5;Effi")
    assert harness.is_noop_run("products", "prices")
    assert harness.query_item("A", "product_status, price_status") == (None, None)


@pytest.mark.parametrize("detecting_pipeline", ["nightly", "products"])
def test_deleted_product_is_reported_once_and_recreated_only_on_retry(harness, detecting_pipeline):
    harness.import_rows(BASIC_FIELDS, "A;1;5;Effi")
    harness.shop.delete_variant("A")
    harness.write_feed("A;1;5;Effi Briest")
    harness.run_pipelines(detecting_pipeline, "products", "nightly", "products")
    assert (harness.shop.products, len(harness.list_warnings("A"))) == ([], 1)
    harness("retry", "A")
    harness.run_pipelines("products")
    assert harness.shop.is_for_sale("A")


def test_product_created_during_a_shop_export_does_not_count_as_deleted(harness):
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;5;Effi")
    harness.seed_inventory(OTHER=1)
    load_and_mark_products(harness)

    def create_before_the_download(request):
        if request.route == "result":
            harness.sandbox.before_request.clear()
            harness.run_process("apply_products")

    harness.sandbox.before_request.append(create_before_the_download)
    harness.shop_settings = "timeout_seconds = 60\n"
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML)("link-products")
    assert harness.query_item("A", "problem, variant_id") == (None, harness.shop.get_variant("A").local_id)


def test_invalid_row_queues_no_price_and_is_reported_once(harness):
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML).write_feed("UNTITLED;1;5;", "UNPRICED;1;nan;Effi")
    harness.run_pipelines("products", "prices")
    status = harness.get_status()
    assert not any(status["queues"]["price"].values())
    assert {failure["reason"]: failure["skus"] for failure in status["failures"]} == {
        "the title is blank": ["UNTITLED"],
        "'nan' in column 'price' is not a number": ["UNPRICED"],
    }


def test_dry_run_shows_the_initial_price_with_the_product(harness):
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;5;Effi")
    load_and_mark_products(harness)
    assert "A  product none → 'Effi' at 5.00\n" in harness("apply-products", "--dry-run").stdout
    assert harness("apply-prices", "--dry-run").stdout == "Dry run: 0 price changes would be sent.\n"


@pytest.mark.parametrize(
    ("field", "cell", "decoded_text"),
    [
        ("category", "Kunst &amp; Design", "Kunst & Design"),
        ("condition", "M&auml;ngelexemplar", "Mängelexemplar"),
    ],
)
def test_price_rules_match_text_with_decoded_entities(harness, field, cell, decoded_text):
    rule = f'[[prices.rules]]\n{field} = "{decoded_text}"\nmarkup_percent = 50'
    harness.write_config(f"{BASIC_FIELDS} {field}", GROSS_PRICES_TOML + rule)
    harness.write_feed(["A", "1", "10", "Effi", cell])
    harness.run_pipelines("products")
    assert decoded_text in (
        harness.shop.get_product("A").product_type,
        harness.shop.get_product_metafields("A").get("book.condition"),
    )
    assert harness.shop.get_price("A") == 15


def test_unknown_condition_is_reported_and_clears_the_metafield(harness):
    harness.import_rows(f"{BASIC_FIELDS} condition", "A;1;10;Effi;wie neu")
    harness.write_feed("A;1;10;Effi;Wasserschaden")
    harness.run_pipelines("products")
    assert harness.shop.get_product_metafields("A").get("book.condition") is None
    assert harness.list_warnings("A")


def test_draft_status_set_after_archiving_stays_when_the_row_returns(harness):
    harness.import_rows(BASIC_FIELDS, "A;1;5;Effi", "B;1;5;X")
    harness.write_feed("B;1;5;X")
    harness.run_pipelines("products")
    harness.advance_clock(100)
    harness.run_pipelines("nightly", "drain")
    assert harness.shop.get_product("A").status == "ARCHIVED"
    harness.shop.edit_sku("A", status="DRAFT")
    harness.run_pipelines("nightly")
    harness.write_feed("A;1;5;Effi", "B;1;5;X")
    harness.run_pipelines("products")
    assert harness.shop.get_product("A").status == "DRAFT"


def test_price_jump_from_a_manual_price_is_held(harness):
    harness.import_rows(BASIC_FIELDS, "A;1;5;Signiert")
    harness.shop.edit_sku("A", price="180")
    harness.run_pipelines("nightly")
    assert harness.query_item("A", "price_by_hand") == 18000
    harness.write_feed("A;1;5,10;Signiert")
    harness.run_pipelines("prices")
    assert harness.shop.get_price("A") == 180


def test_sku_linked_during_a_mark_is_not_queued_for_creation(harness, monkeypatch):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).write_feed("A;1;5;Ein Buch")
    harness.run_pipelines("stock")
    harness.shop.add_product("A", 1, price="5.00")
    prepare_batch = ProductMarker.prepare_batch

    def prepare_batch_and_link(marker, listings):
        prepare_batch(marker, listings)
        harness("link-products")

    monkeypatch.setattr(ProductMarker, "prepare_batch", prepare_batch_and_link)
    harness("mark-products")
    assert harness.query_item("A", "variant_id IS NOT NULL, product_status") == (1, None)

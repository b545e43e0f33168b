"""`group_by` creates one product per group, and adds later SKUs to it as variants."""

import pytest

from integration.resources.products.helpers import (
    BASIC_FIELDS,
    EFFI_ISBN,
    FAUST_ISBN,
    build_image_url,
    list_image_urls,
    load_and_mark_products,
    pause_bulk_operations,
    recreate_database,
    with_both_write_paths,
)
from shelfsync.engine import marking
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title barcode condition description image weight"
GROUP_BY_ISBN_TOML = (
    GROSS_PRICES_TOML + '[products]\ngroup_by = "{barcode}"\noptions = { Zustand = "{condition}" }\n'
)
SHIRT_HEADERS = ["sku", "quantity", "price", "title", "model", "size", "colour"]


def build_row(
    sku, condition, quantity=1, price=10, title="Effi", barcode=EFFI_ISBN, description="", image="", weight=""
):
    image_url = build_image_url(image) if image else ""
    return [sku, quantity, price, title, barcode, condition, description, image_url, weight]


def list_variant_options(harness, sku):
    """Return the SKU and option values of each variant of the product that has `sku`, in display order."""
    variants = harness.shop.get_product(sku).variants
    return [(variant.sku, *harness.shop.get_option_values(variant.sku).values()) for variant in variants]


def list_skus_by_product(harness):
    return sorted([variant.sku for variant in product.variants] for product in harness.shop.products)


def write_shirt_feed(harness, *rows):
    """Write `rows` with `SHIRT_HEADERS`, grouped by model, with size and colour as options."""
    settings = '[products]\ngroup_by = "{model}"\noptions = { "Größe" = "{size}", Farbe = "{colour}" }\n'
    harness.write_config(BASIC_FIELDS, GROSS_PRICES_TOML + settings)
    harness.write_feed(*rows, headers=SHIRT_HEADERS)


@with_both_write_paths
def test_group_becomes_one_product_with_a_variant_per_row(harness_both_behaviours, shop_settings):
    harness = harness_both_behaviours
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML, shop_settings=shop_settings)
    harness.write_feed(
        build_row("Z", "gut", price=5, title="", image="z", weight=300),
        build_row("LONE", "gut", barcode="n/a"),
        build_row(
            "B", "neu", 3, 12, barcode="3-16-148410-X", description="Erster Text", image="b", weight=310
        ),
        build_row("OTHER", "gut", barcode="n/a"),
        build_row("A", "good", title="Effi Briest", description="Zweiter Text", image="b"),
    )
    assert harness.run_pipelines("products") == (0, "", "")
    product = harness.shop.get_product("A")
    assert list_variant_options(harness, "A") == [("B", "Neu"), ("Z", "Gut"), ("A", "Gut (2)")]
    assert list_skus_by_product(harness) == [["B", "Z", "A"], ["LONE"], ["OTHER"]]
    assert (product.title, product.description_html) == ("Effi", "<p>Erster Text</p>")
    assert "book.condition" not in harness.shop.get_product_metafields("A")
    assert list_image_urls(product) == [build_image_url("b"), build_image_url("z")]
    assert [(variant.price, variant.media[0].source) for variant in product.variants] == [
        (12, build_image_url("b")),
        (5, build_image_url("z")),
        (10, build_image_url("b")),
    ]
    assert [variant.inventory_item.weight.value for variant in product.variants[:2]] == [310, 300]
    assert harness.shop.is_for_sale("B", 3)
    assert harness.shop.is_for_sale("A")
    assert harness.shop.is_for_sale("Z")
    assert harness.is_noop_run("products", "stock", "prices", "nightly", "drain", "products")
    assert harness.get_status()["failures"] == []


def test_product_fields_stay_when_their_source_row_is_removed(harness):
    second_row = build_row("B", "gut", title="Effi Briest", description="Zwei")
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(
        build_row("A", "neu", description="Eins"), second_row
    )
    harness.run_pipelines("products")
    product = harness.shop.get_product("A")
    harness.write_feed(build_row("C", "neu", title="Effi B.", description="Drei"), second_row)
    harness.run_pipelines("products", "nightly", "products")
    assert (product.title, product.description_html) == ("Effi", "<p>Eins</p>")
    harness.write_feed(build_row("C", "neu", title="Effi B.", description="3"), second_row)
    harness.run_pipelines("products")
    assert (product.title, product.description_html) == ("Effi", "<p>3</p>")


@with_both_write_paths
def test_new_sku_is_inserted_in_condition_order_without_other_changes(harness_both_behaviours, shop_settings):
    harness = harness_both_behaviours
    rows = [build_row("A", "neu", image="a"), build_row("B", "akzeptabel")]
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML, shop_settings=shop_settings).write_feed(*rows)
    harness.run_pipelines("products")
    product = harness.shop.get_product("A")
    harness.shop.edit_sku("A", title="Meine Effi", price="99")
    harness.shop.add_variant(product, "MINE", 1, options={"Zustand": "Signiert"})
    harness.shop.get_option("A", "Zustand").name = "Erhaltung"
    original_variants = list(product.variants)
    harness.write_feed(*rows, build_row("C", "gut", image="c"), build_row("D", "neu", image="a"))
    harness.run_pipelines("products")
    assert list_variant_options(harness, "A") == [
        ("A", "Neu"),
        ("D", "Neu (2)"),
        ("C", "Gut"),
        ("B", "Akzeptabel"),
        ("MINE", "Signiert"),
    ]
    assert set(original_variants) < set(product.variants)
    assert product.title == "Meine Effi"
    assert harness.shop.get_price("A") == 99
    assert len(product.media) == 2
    assert [harness.shop.get_variant(sku).media[0].source for sku in "ACD"] == list(
        map(build_image_url, "aca")
    )
    assert harness.shop.is_for_sale("C")
    assert harness.shop.is_for_sale("D")
    assert harness.is_noop_run("products", "products")


def test_enabling_grouping_changes_nothing_until_a_sku_is_added(harness_both_behaviours):
    harness = harness_both_behaviours
    title = 'title = "{title} ({condition})"\n'
    rows = [build_row("A", "gut"), build_row("B", "neu")]
    harness.write_config(FIELDS, f"{GROSS_PRICES_TOML}[products]\n{title}").write_feed(*rows)
    harness.run_pipelines("products")
    first_variant = harness.shop.products[0].variants[0]
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML + title)
    assert harness.is_noop_run("products", "nightly", "products")
    harness.write_feed(*rows, build_row("C", "sehr gut"))
    harness.run_pipelines("products")
    assert first_variant in harness.shop.get_product("C").variants
    assert set(list_variant_options(harness, "C")) == {
        ("C", "Sehr gut"),
        (first_variant.sku, {"A": "Gut", "B": "Neu"}[first_variant.sku]),
    }
    assert first_variant.product.title == "Effi"
    assert "book.condition" not in harness.shop.get_product_metafields("C")
    assert len(harness.shop.products) == 2
    assert all(map(harness.shop.is_for_sale, "ABC"))


@pytest.mark.parametrize(
    ("product_settings", "expected_options"),
    [
        ({}, [("B", "Neu"), ("A", "Gut")]),
        ({"options": {"Condition": "Good"}}, [("B", "Neu"), ("A", "Good")]),
        ({"options": {"Format": "Leinen"}}, [("A", "Leinen", "Gut"), ("B", "–", "Neu")]),
    ],
    ids=["plain", "custom option name", "another option"],
)
def test_new_sku_is_added_to_a_linked_product(harness_both_behaviours, product_settings, expected_options):
    harness = harness_both_behaviours
    product = harness.shop.add_product("A", 1, title="Mine", barcode=EFFI_ISBN, **product_settings)
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML)
    harness.write_feed(build_row("A", "gut"), build_row("B", "neu"))
    harness.run_pipelines("products")
    assert (list_variant_options(harness, "A"), product.title) == (expected_options, "Mine")
    assert harness.shop.is_for_sale("A")
    assert harness.shop.is_for_sale("B")
    assert harness.is_noop_run("products", "nightly", "products")


@pytest.mark.parametrize("fault", ["lost_reply", "internal_error", "5xx"])
def test_unknown_outcomes_create_no_duplicates(harness_both_behaviours, fault):
    harness = harness_both_behaviours
    harness.shop.add_product("OLD", 1, barcode=FAUST_ISBN)
    for operation in (
        "ProductCreate",
        "OptionsCreate",
        "VariantsAdd",
        "OptionsReorder",
        "VariantPictures",
        "MediaDelete",
    ):
        harness.sandbox.faults.inject_fault(fault, operation=operation)
    harness.sandbox.options.search_lag_seconds = 1000
    faust_rows = [build_row(sku, "gut", title="Faust", barcode=FAUST_ISBN) for sku in ("OLD", "F")]
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML)
    harness.write_feed(build_row("A", "gut", image="a"), build_row("B", "neu"), *faust_rows)
    harness.run_pipelines("products")
    harness.write_feed(
        build_row("A", "gut", image="new"), build_row("B", "neu"), build_row("C", "wie neu"), *faust_rows
    )
    harness.run_pipelines("products")
    assert list_skus_by_product(harness) == [["B", "C", "A"], ["OLD", "F"]]
    assert list_image_urls(harness.shop.get_product("A")) == [build_image_url("new")]
    assert harness.shop.get_variant("A").media[0].source == build_image_url("new")
    assert all(map(harness.shop.is_for_sale, harness.shop.get_available_by_sku()))
    assert harness.execute_sql("SELECT sku, message FROM queue WHERE status = 'set_aside'") == []


def test_sku_that_arrives_during_the_creation_is_added_to_the_product(harness):
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML, shop_settings="bulk_from = 1").write_feed(
        build_row("A", "gut")
    )
    pause_bulk_operations(harness)
    for rows in ([], [build_row("B", "neu")]):
        harness.write_feed(build_row("A", "gut"), *rows)
        load_and_mark_products(harness)
        harness("apply-products", "--minutes", "0.005")
    harness.sandbox.bulk.resume_operations()
    harness.run_pipelines("products")
    assert list_skus_by_product(harness) == [["B", "A"]]


def test_sold_out_variant_is_hidden_while_another_is_for_sale(harness_both_behaviours):
    harness = harness_both_behaviours

    def sync_and_list_published_skus(quantity_a, quantity_b):
        harness.write_feed(build_row("A", "neu", quantity_a), build_row("B", "gut", quantity_b))
        harness.run_pipelines("stock")
        assert [harness.shop.is_for_sale(sku) for sku in "AB"] == [quantity_a > 0, quantity_b > 0]
        return [sku for sku in "AB" if harness.shop.is_published(sku)]

    feed_settings = 'stock = "replenished"'
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML, feed_settings)
    harness.write_feed(build_row("A", "neu"), build_row("B", "gut"))
    harness.run_pipelines("products")
    assert sync_and_list_published_skus(0, 1) == ["B"]
    assert sync_and_list_published_skus(0, 0) == ["B"]
    harness.sandbox.faults.inject_fault("lost_reply", operation="Unpublish")
    assert sync_and_list_published_skus(2, 0) == ["A"]
    recreate_database(harness)
    harness.run_pipelines("products")
    assert sync_and_list_published_skus(0, 3) == ["B"]
    harness.write_config(FIELDS, GROSS_PRICES_TOML, feed_settings)
    assert sync_and_list_published_skus(0, 3) == ["A", "B"]


def test_only_variants_over_the_limit_are_quarantined(harness):
    harness.sandbox.options.max_variants = 260
    # More than the 250 variants that one mutation accepts.
    rows = [f"S{number:03};1;5;Shirt;M1;{number} / {number};" for number in range(262)]
    write_shirt_feed(harness, *rows, "X;1;5;Hose;M2;M;" + "blau " * 99)
    harness.run_pipelines("products")
    assert sorted(map(len, list_skus_by_product(harness))) == [1, 260]
    (failure,) = harness.get_status()["failures"]
    assert (failure["count"], "variants" in failure["reason"]) == (2, True)


def test_api_error_for_one_variant_does_not_block_its_group(harness):
    write_shirt_feed(harness, "A;1;5;Shirt;M1;S;Rot")
    harness.run_pipelines("products")
    harness.shop.get_option("A", "Größe").linked_metafield = {"namespace": "shopify", "key": "size"}
    write_shirt_feed(harness, "A;1;5;Shirt;M1;S;Rot", "B;1;5;Shirt;M1;XL;Rot", "C;1;5;Shirt;M1;S;Blau")
    harness.run_pipelines("products")
    assert (list_skus_by_product(harness), harness.query_item("B", "product_status")) == (
        [["A", "C"]],
        "set_aside",
    )


def test_option_values_added_later_follow_the_file_order(harness):
    rows = [f"{size};1;5;Shirt;M1;{size};Mint" for size in ("XS", "S", "M", "L", "XL")]
    write_shirt_feed(harness, rows[1], "H;1;5;Hose;M2;;", rows[2].replace(";1;", ";0;"), rows[4])
    harness.run_pipelines("products")
    assert [size for size, *_ in list_variant_options(harness, "S")] == ["S", "XL"]
    write_shirt_feed(harness, "H;1;5;Hose;M2;;", "H2;1;5;Hose;M2;;", *rows)
    harness.run_pipelines("products")
    assert list_variant_options(harness, "S") == [
        (size, size, "Mint") for size in ("XS", "S", "M", "L", "XL")
    ]
    assert list_variant_options(harness, "H") == [("H", "1"), ("H2", "2")]
    assert harness.shop.get_product("S").category is None
    assert harness.shop.get_product_metafields("S").keys() == {"shelfsync.sku"}


def test_option_value_of_a_sold_out_row_keeps_its_position(harness):
    write_shirt_feed(
        harness,
        "A;1;5;Shirt;M1;S;Rot",
        "B;0;5;Shirt;M1;M;Rot",
        "C;1;5;Shirt;M1;L;Rot",
        "D;1;5;Shirt;M1;M;Blau",
    )
    harness.run_pipelines("products")
    assert list(harness.shop.get_option("A", "Größe").values) == ["S", "M", "L"]


def test_variant_fields_follow_the_row_unless_overridden(harness_both_behaviours):
    harness = harness_both_behaviours
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML)
    harness.write_feed(build_row("A", "neu"), build_row("B", "gut"), build_row("C", "akzeptabel"))
    harness.run_pipelines("products")
    harness.shop.get_option("C", "Zustand").option_values[2].name = "Lesbar"
    harness.write_feed(
        build_row("A", "gut", weight=5), build_row("B", "gut", weight=7), build_row("C", "sehr gut")
    )
    harness.run_pipelines("products")
    assert list_variant_options(harness, "A") == [("B", "Gut"), ("A", "Gut (2)"), ("C", "Lesbar")]
    assert [harness.shop.get_variant(sku).inventory_item.weight.value for sku in "AB"] == [5, 7]
    assert harness.get_status()["shop"]["edited_by_hand"] == 1
    harness.shop.edit_sku("C", title="Mine")
    harness("resync", "C")
    harness.run_pipelines("drain")
    assert list_variant_options(harness, "C")[0] == ("C", "Sehr gut")
    assert harness.shop.get_product("C").title == "Effi"


def test_restocked_variant_stays_off_sale_until_its_condition_option_is_updated(harness):
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(build_row("A", "neu"), build_row("B", "gut"))
    harness.run_pipelines("products")
    for row in (build_row("B", "gut", 0), build_row("B", "akzeptabel")):
        harness.write_feed(build_row("A", "neu"), row)
        harness.run_pipelines("stock")
        assert not harness.shop.is_for_sale("B")
    harness.run_pipelines("products")
    assert harness.shop.get_option_values("B") == {"Zustand": "Akzeptabel"}
    assert harness.shop.is_for_sale("B")


def test_linked_product_with_several_variants_is_updated_without_grouping(harness):
    product = harness.shop.add_product(title="Efi", variants=[{"sku": "A", "quantity": 1}, {"sku": "B"}])
    harness.write_config(FIELDS, GROSS_PRICES_TOML).write_feed(build_row("B", "gut", 0, title="Efi"))
    assert harness.is_noop_run("products")
    harness.write_feed(build_row("B", "gut", 0, description="Roman", weight=5))
    harness.run_pipelines("products")
    assert (product.title, product.description_html) == ("Effi", "<p>Roman</p>")
    assert harness.shop.get_variant("B").inventory_item.weight.value == 5
    assert harness.shop.is_published("B")


def test_sku_with_a_new_identity_moves_to_the_product_of_its_new_group(harness):
    faust_row = build_row("F", "neu", title="Faust", barcode=FAUST_ISBN)
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(
        build_row("A", "neu"), build_row("B", "gut"), faust_row
    )
    harness.run_pipelines("products")
    old_product, old_variant = harness.shop.get_product("A"), harness.shop.get_variant("A")
    harness.write_feed(
        build_row("A", "gut", title="Faust", barcode=FAUST_ISBN), build_row("B", "gut"), faust_row
    )
    harness.run_pipelines("products")
    assert (list_variant_options(harness, "A"), harness.shop.is_for_sale("A")) == (
        [("F", "Neu"), ("A", "Gut")],
        True,
    )
    assert (old_product.title, old_variant in old_product.variants, harness.shop.can_sell(old_variant)) == (
        "Effi",
        True,
        False,
    )
    assert harness.is_noop_run("nightly", "products", "stock")


def test_collections_are_assigned_once_per_product(harness):
    for title in ("Romane", "Tipps"):
        harness.shop.add_collection(title)
    harness.shop.add_product(title="Faust", variants=[{"sku": "E"}, {"sku": "F"}])
    rule = '[[collections.rules]]\ncategory = "Roman"\ncollections = ["Romane"]\n'
    rows = [
        [*build_row("A", "neu"), ""],
        [*build_row("B", "gut"), "Roman"],
        [*build_row("F", "gut", barcode=FAUST_ISBN), "Roman"],
    ]
    harness.write_config(f"{FIELDS} category", f"{GROUP_BY_ISBN_TOML}[collections]\nchoices = []\n{rule}")
    harness.write_feed(*rows)
    harness.run_pipelines("products")
    assert [harness.shop.get_collection_titles(sku) for sku in "AF"] == [{"Romane"}] * 2
    assert harness.execute_sql("SELECT count(*) FROM changes WHERE concern = 'collections'") == [(2,)]
    override = '[collections]\nchoices = []\noverrides = { B = ["Tipps"] }\n'
    harness.write_config(f"{FIELDS} category", GROUP_BY_ISBN_TOML + override + rule)
    harness.run_pipelines("products")
    assert harness.shop.get_collection_titles("A") == {"Tipps"}


def test_deleted_primary_variant_or_product_does_not_block_other_skus(harness):
    rows = [build_row("A", "neu"), build_row("B", "gut")]
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(*rows)
    harness.run_pipelines("products")
    harness.shop.delete_variant("A")
    harness.run_pipelines("nightly", "products")
    harness("retry", "A")
    harness.write_feed(*([*row[:3], "Effi Briest", *row[4:]] for row in rows))
    harness.run_pipelines("products")
    assert list(map(set, list_skus_by_product(harness))) == [{"A", "B"}]
    assert harness.shop.get_product("A").title == "Effi Briest"
    harness.shop.remove_product(harness.shop.get_product("A"))
    harness.write_feed(build_row("C", "gut"))
    harness.run_pipelines("products")
    assert (list_skus_by_product(harness), harness.shop.is_for_sale("C")) == ([["C"]], True)


def test_new_product_never_reuses_the_import_id_of_another(harness_both_behaviours):
    harness = harness_both_behaviours
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(build_row("A", "neu"), build_row("B", "gut"))
    harness.run_pipelines("products")
    corrected_rows = [build_row(sku, "neu", barcode=FAUST_ISBN) for sku in "AB"]
    harness.write_feed(*corrected_rows)
    harness.run_pipelines("products")
    harness.write_feed(
        *corrected_rows,
        build_row("C", "gut", title="Stine"),
        *(build_row(sku, "gut", barcode="") for sku in ("x1", "X1")),
    )
    harness.run_pipelines("products")
    assert sorted(map(sorted, list_skus_by_product(harness))) == [["A", "B"], ["C"], ["X1"], ["x1"]]


def test_archived_product_is_reactivated_for_a_new_variant(harness):
    faust_row = build_row("F", "neu", title="Faust", barcode=FAUST_ISBN)
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(
        build_row("A", "neu"), build_row("B", "gut"), faust_row
    )
    harness.run_pipelines("products")
    for rows, status in (([build_row("B", "gut")], "ACTIVE"), ([], "ARCHIVED")):
        harness.write_feed(*rows, faust_row)
        harness.run_pipelines("products")
        harness.advance_clock(100)
        harness.run_pipelines("nightly", "drain")
        assert harness.shop.get_product("A").status == status
    harness.write_feed(build_row("C", "sehr gut"), faust_row)
    harness.run_pipelines("products")
    assert [(sku, harness.shop.is_published(sku)) for sku, _ in list_variant_options(harness, "C")] == [
        ("A", False),
        ("C", True),
        ("B", False),
    ]
    assert harness.shop.is_for_sale("C")


def test_group_by_an_unknown_column_is_a_configuration_error(harness):
    harness.write_config(FIELDS, GROSS_PRICES_TOML + '[products]\ngroup_by = "{Modell}"')
    harness.write_feed(build_row("A", "neu"))
    assert "'Modell'" in harness.run_pipelines("products", exit_code=2).stderr
    assert harness.shop.products == []


def test_new_sku_is_added_to_a_product_whose_identity_changes_to_its_group(harness):
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(build_row("A", "gut"))
    harness.run_pipelines("products")
    harness.write_feed(*(build_row(sku, "gut", title="Faust", barcode=FAUST_ISBN) for sku in "AB"))
    harness.run_pipelines("products")
    assert (list_skus_by_product(harness), harness.shop.get_product("B").title) == ([["A", "B"]], "Faust")


def test_variant_added_as_a_draft_is_never_published_automatically(harness):
    rows = [build_row("A", "gut"), build_row("B", "neu")]
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML).write_feed(*rows)
    harness.run_pipelines("products")
    harness.write_config(FIELDS, f'{GROUP_BY_ISBN_TOML}status = "draft"\n')
    for quantity in (1, 0, 1):
        harness.write_feed(*rows, build_row("C", "akzeptabel", quantity))
        harness.run_pipelines("products", "stock")
        assert not harness.shop.is_for_sale("C")
    assert [harness("explain", sku).stdout.startswith("For sale") for sku in "AC"] == [True, False]


def test_groups_that_span_mark_batches_are_created_whole(harness, monkeypatch):
    monkeypatch.setattr(marking, "SKU_BATCH_SIZE", 2)
    harness.write_config(FIELDS, GROUP_BY_ISBN_TOML)
    harness.write_feed(
        build_row("A", "neu"),
        build_row("B", "neu", title="Faust", barcode=FAUST_ISBN),
        build_row("C", "gut"),
        build_row("D", "gut", title="Faust", barcode=FAUST_ISBN),
        build_row("LONE", "gut", barcode="n/a"),
    )
    assert harness.run_pipelines("products") == (0, "", "")
    assert list_skus_by_product(harness) == [["A", "C"], ["B", "D"], ["LONE"]]

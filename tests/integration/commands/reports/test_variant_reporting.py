"""What `explain`, `changes` and the preview report about a product with several variants."""

import json

import pytest

FIELDS = "sku quantity price title barcode condition"
GROUPING_TOML = '[products]\ngroup_by = "{barcode}"\noptions = { Zustand = "{condition}" }\n'
HIDING_TOML = GROUPING_TOML + "hide_sold_out_after_days = 1\n"


def build_row(sku, condition, quantity=1, title="Effi"):
    return [sku, quantity, 10, title, "9783161484100", condition]


def test_variant_of_a_republished_product_is_reported_as_for_sale(harness):
    harness.import_rows(FIELDS, build_row("A", "gut"), build_row("B", "neu"), extra_toml=HIDING_TOML)
    harness.write_feed(build_row("A", "gut", 0), build_row("B", "neu", 0))
    harness.run_pipelines("stock")
    harness.run_stock_for_days(1.5)
    # The first run hides the product, and the second takes a snapshot in which it is unpublished.
    harness.run_pipelines("nightly", "nightly")
    assert not harness.shop.is_published("B")
    harness.write_feed(build_row("A", "gut", 0), build_row("B", "neu"))
    harness.run_pipelines("stock")
    assert harness.shop.is_for_sale("B")
    assert harness("explain", "B").stdout.startswith("For sale: 1 at 10.00")


@pytest.mark.parametrize(("condition", "expected_value"), [("akzeptabel", "Akzeptabel"), ("neu", "Neu (2)")])
def test_changed_option_is_reported_with_the_value_that_was_written(harness, condition, expected_value):
    harness.import_rows(FIELDS, build_row("A", "gut"), build_row("B", "neu"), extra_toml=GROUPING_TOML)
    harness.write_feed(build_row("A", condition), build_row("B", "neu"))
    harness.run_pipelines("products")
    assert harness.shop.get_option_values("A") == {"Zustand": expected_value}
    assert f"Zustand: Gut → Zustand: {expected_value}" in harness("changes", "--sku", "A").stdout


def test_preview_shows_an_added_variant_with_the_genres_of_its_product(harness):
    for collection in ("Krimi", "Reise"):
        harness.shop.add_collection(collection)
    collections_toml = '[collections]\nchoices = ["Krimi", "Reise"]\noverrides = { A = ["Reise"] }\n'
    harness.import_rows(FIELDS, build_row("A", "gut"), extra_toml=GROUPING_TOML + collections_toml)
    harness.write_feed(build_row("A", "gut"), build_row("B", "neu"))
    preview_path = harness.home / "preview.html"
    harness.dry_run_pipeline("products", "--html", preview_path)
    assert ">Reise<" in preview_path.read_text()


def test_product_level_write_is_in_the_history_of_each_variant(harness):
    harness.shop.add_collection("Reise")
    collections_toml = '[collections]\nchoices = ["Reise"]\noverrides = { A = ["Reise"] }\n'
    harness.import_rows(FIELDS, build_row("A", "gut"), extra_toml=HIDING_TOML + collections_toml)
    for quantity, pipeline in ((1, "products"), (0, "stock")):
        harness.write_feed(
            build_row("A", "gut", quantity, "Effi Briest"), build_row("B", "neu", quantity, "Another title")
        )
        harness.run_pipelines(pipeline)
    harness.run_stock_for_days(1.5)
    harness.run_pipelines("nightly")
    rows = json.loads(harness("changes", "--sku", "B", "--json").stdout)
    assert {row["title"] for row in rows} == {harness.shop.get_product("B").title} == {"Effi Briest"}
    assert {(row["sku"], row["field"], row["new"]) for row in rows} >= {
        ("A", "collections", "Reise"),
        ("A", "title", "Effi Briest"),
        ("A", "page", "hidden"),
        ("B", "variant", "Zustand: Neu"),
        ("B", "option order", "sorted"),
    }
    reported_fields = {(row["sku"], row["field"]) for row in rows}
    assert reported_fields.isdisjoint({("A", "stock"), ("A", "price"), ("B", "unsorted")})
    history = harness("explain", "B").stdout
    for expected_text in ("→ hidden (done)", "→ Reise (done)", "→ 'Effi Briest'"):
        assert expected_text in history


def test_manually_published_draft_variant_is_reported_as_for_sale_after_a_nightly_run(harness):
    harness.import_rows(FIELDS, build_row("A", "gut"), extra_toml=GROUPING_TOML)
    rows = (build_row("A", "gut"), build_row("B", "neu"))
    harness.import_rows(FIELDS, *rows, extra_toml=GROUPING_TOML + 'status = "draft"\n')
    harness.run_pipelines("nightly")
    assert not harness.shop.is_for_sale("B")
    assert harness("explain", "B").stdout.startswith("Not for sale: the variant was added as a draft")
    harness.shop.edit_sku("B", is_published=True)
    harness.run_pipelines("nightly")
    assert harness.shop.is_for_sale("B")
    assert harness("explain", "B").stdout.startswith("For sale: 1 at 10.00")

"""`undo` of product content, creations and collections, and the edits of an article that returns."""

import pytest

from integration.resources.products.helpers import (
    EFFI_ISBN,
    FAUST_ISBN,
    LOW_THRESHOLD_TOML,
    build_image_url,
    list_image_urls,
)
from support.harness import wait_for_process

PAGE_FIELDS = "sku quantity price title barcode description image tags author"
EFFI_ROW = f"A;1;10;Effi Briest;{EFFI_ISBN};Roman;{build_image_url('effi')};Klassiker;Fontane"
FAUST_ROW = f"A;1;10;Faust;{FAUST_ISBN};Drama;{build_image_url('faust')};Theater;Goethe"
WRONG_ROW = f"A;1;10;Effi Brief;{EFFI_ISBN};Falsch;{build_image_url('wrong')};Krimi;Niemand"
GROUPED_TOML = '[products]\ngroup_by = "{barcode}"\noptions = { Zustand = "{condition}" }\n'
GROUPED_FIELDS = "sku quantity price title barcode condition"
REVIEW_HTML = "<p>Unsere Rezension</p>"


def get_latest_run_id(harness):
    """Return the first run that `undo` lists."""
    return harness("undo").stdout.splitlines()[1].split()[0]


def undo_latest_run(harness, *options, exit_code=0):
    return harness("undo", get_latest_run_id(harness), *options, exit_code=exit_code)


def sync_rows(harness, *rows, exit_code=0):
    harness.write_feed(*rows)
    harness.run_pipelines("products", exit_code=exit_code)


def get_page(harness, sku="A"):
    """Return what the shop shows for `sku`."""
    product = harness.shop.get_product(sku)
    return {
        "title": product.title,
        "description": product.description_html,
        "images": list_image_urls(product),
        "tags": set(product.tags),
        "metafields": harness.shop.get_product_metafields(sku),
        "barcode": harness.shop.get_variant(sku).barcode,
    }


def import_and_edit_page(harness, extra_toml=""):
    """Import `EFFI_ROW`, add a review and a first photo as the merchant, and return the page."""
    harness.import_rows(PAGE_FIELDS, EFFI_ROW, extra_toml=extra_toml)
    harness.shop.edit_sku("A", description_html=REVIEW_HTML)
    product = harness.shop.get_product("A")
    harness.shop.add_image(product, build_image_url("photo"))
    product.media = product.media[::-1]
    return get_page(harness)


@pytest.mark.parametrize("shop_settings", ["", "bulk_from = 1"], ids=["direct", "bulk"])
def test_undo_restores_every_field_and_rejects_only_the_undone_values(harness, shop_settings):
    harness.import_rows(PAGE_FIELDS, EFFI_ROW, shop_settings=shop_settings)
    original_page = get_page(harness)
    sync_rows(harness, WRONG_ROW)
    wrong_page = get_page(harness)

    harness.sandbox.clear_requests()
    preview = undo_latest_run(harness, "--dry-run").stdout
    assert "title 'Effi Brief' → 'Effi Briest'" in preview
    assert "Dry run: 1 product would be put back" in preview
    assert harness.is_noop_run("drain")
    assert get_page(harness) == wrong_page

    assert "Putting back 1 product; 0 have" in undo_latest_run(harness).stdout
    assert get_page(harness) == original_page
    assert harness.is_noop_run("products", "nightly", "products")
    assert "was undone" in harness("list", "set-aside").stdout

    sync_rows(harness, WRONG_ROW.replace("Falsch", "Neu"))
    assert get_page(harness) == original_page | {"description": "<p>Neu</p>"}
    harness("retry", "A")
    harness.run_pipelines("products")
    assert get_page(harness) == wrong_page | {"description": "<p>Neu</p>"}


def test_undo_keeps_what_the_merchant_or_a_later_run_has_changed(harness):
    harness.import_rows(PAGE_FIELDS, EFFI_ROW)
    expected_page = get_page(harness)
    sync_rows(harness, WRONG_ROW)
    wrong_run_id = get_latest_run_id(harness)
    sync_rows(harness, WRONG_ROW.replace("Falsch", "Neu"))
    harness.shop.edit_sku("A", title="Effi (signiert)")
    harness.shop.add_tags("A", "Tipp")
    harness("undo", wrong_run_id)
    harness.run_pipelines("products")
    expected_page["tags"].add("Tipp")
    assert get_page(harness) == expected_page | {"title": "Effi (signiert)", "description": "<p>Neu</p>"}


def test_undo_returns_a_linked_product_to_the_merchants_page_and_not_to_the_feeds(harness):
    harness.shop.add_product("A", 1)
    harness.shop.edit_sku("A", title="Effi Briest", barcode=EFFI_ISBN)
    harness.shop.add_image(harness.shop.get_product("A"), build_image_url("photo"))
    harness.import_rows(PAGE_FIELDS, EFFI_ROW)
    original_page = get_page(harness)
    sync_rows(harness, WRONG_ROW)
    assert get_page(harness) != original_page
    undo_latest_run(harness)
    assert get_page(harness) == original_page


def test_undo_restores_an_edit_that_a_policy_overwrote(harness):
    edited_page = import_and_edit_page(harness, '[products.update]\ndescription = "always"\n')
    sync_rows(harness, WRONG_ROW)
    assert get_page(harness)["description"] == "<p>Falsch</p>"
    undo_latest_run(harness)
    harness.run_pipelines("products")
    assert get_page(harness) == edited_page


@pytest.mark.parametrize(
    "extra_toml",
    ["", '[products]\ngroup_by = "{barcode}"\noptions = { Ausgabe = "Standard {sku}" }\n'],
    ids=["single", "grouped"],
)
def test_edits_return_with_their_article(harness, extra_toml):
    edited_page = import_and_edit_page(harness, extra_toml)
    sync_rows(harness, FAUST_ROW, exit_code=None)
    assert get_page(harness)["images"] == [build_image_url("faust")]
    harness.advance_clock(40)
    harness("prune")
    sync_rows(harness, EFFI_ROW, exit_code=None)
    assert get_page(harness) == edited_page

    # The review is still an edit, which the feed does not overwrite.
    sync_rows(harness, EFFI_ROW.replace("Roman", "Neu"))
    assert get_page(harness) == edited_page
    assert harness.shop.is_for_sale("A")


def test_undo_of_another_article_restores_the_edits_and_can_be_undone(harness):
    edited_page = import_and_edit_page(harness)
    sync_rows(harness, FAUST_ROW, exit_code=None)
    other_page = get_page(harness)
    harness.run_pipelines("nightly")
    assert harness.shop.is_for_sale("A")
    undo_latest_run(harness)
    assert not harness.shop.is_for_sale("A")
    harness.run_pipelines("stock", "products", exit_code=None)
    assert get_page(harness) == edited_page
    assert not harness.shop.is_for_sale("A")

    undo_latest_run(harness)
    harness.run_pipelines("products")
    assert get_page(harness) == other_page
    assert harness.shop.is_for_sale("A")

    undo_latest_run(harness)
    assert not harness.shop.is_for_sale("A")
    sync_rows(harness, EFFI_ROW)
    harness.run_pipelines("stock")
    assert get_page(harness) == edited_page
    assert harness.shop.is_for_sale("A")


def test_article_that_returns_before_the_next_export_is_off_sale_until_its_page_is_back(harness):
    harness.import_rows(PAGE_FIELDS, EFFI_ROW)
    harness.run_pipelines("nightly")
    sync_rows(harness, FAUST_ROW, exit_code=None)
    harness.write_feed(EFFI_ROW)
    harness.run_pipelines("stock", exit_code=None)
    assert (get_page(harness)["title"], harness.shop.is_for_sale("A")) == ("Faust", False)
    harness.run_pipelines("products", "stock")
    assert (get_page(harness)["title"], harness.shop.is_for_sale("A")) == ("Effi Briest", True)


def test_deleted_photo_does_not_prevent_the_rest_of_an_undo(harness):
    edited_page = import_and_edit_page(harness)
    photo = harness.shop.get_product("A").media[0]
    sync_rows(harness, FAUST_ROW, exit_code=None)
    harness.shop.unregister_node(photo)
    undo_latest_run(harness)
    assert get_page(harness) == edited_page | {"images": [build_image_url("effi")]}


@pytest.mark.parametrize("status", ["active", "draft"])
def test_undo_archives_created_products_until_their_rows_change(harness, status):
    def list_statuses():
        return [harness.shop.get_product(sku).status.lower() for sku in "AB"]

    rows = ["A;1;10;Effi Briest", "B;1;10;Fremd"]
    harness.import_rows("sku quantity price title", *rows, extra_toml=f'[products]\nstatus = "{status}"\n')
    assert "Putting back 2 products" in undo_latest_run(harness).stdout
    assert harness.is_noop_run("products", "nightly", "products")
    assert list_statuses() == ["archived", "archived"]
    undo_run_id = get_latest_run_id(harness)

    sync_rows(harness, rows[0], "B;1;10;Stine")
    assert list_statuses() == ["archived", status]
    harness("undo", undo_run_id)
    harness.run_pipelines("products")
    assert list_statuses() == [status, status]


def test_undo_hides_an_added_variant_and_restores_options(harness):
    rows = [f"A;1;10;Effi;{EFFI_ISBN};Gut", f"B;1;12;Effi;{EFFI_ISBN};Neu"]
    harness.import_rows(GROUPED_FIELDS, *rows, extra_toml=GROUPED_TOML)
    sync_rows(harness, rows[0].replace("Gut", "Sehr gut"), rows[1], f"C;1;8;Effi;{EFFI_ISBN};Akzeptabel")
    assert harness.shop.is_for_sale("C")
    undo_latest_run(harness)
    for _ in range(2):
        assert [harness.shop.is_for_sale(sku) for sku in "ABC"] == [True, True, False]
        assert harness.shop.get_option_values("A") == {"Zustand": "Gut"}
        harness.run_pipelines("products", "nightly")

    undo_latest_run(harness)
    assert harness.shop.is_for_sale("C")
    assert harness.shop.get_option_values("A") == {"Zustand": "Sehr gut"}


def test_undo_restores_an_option_value_that_the_merchant_had_renamed(harness):
    rows = [f"A;1;10;Effi;{EFFI_ISBN};Gut", f"B;1;12;Effi;{EFFI_ISBN};Neu"]
    harness.import_rows(GROUPED_FIELDS, *rows, extra_toml=GROUPED_TOML)
    (value,) = (
        value for value in harness.shop.get_option("A", "Zustand").option_values if value.name == "Gut"
    )
    value.name = "Gut (mit Widmung)"
    sync_rows(harness, rows[0].replace("Gut", "Sehr gut"), rows[1])
    for expected_value in ("Gut (mit Widmung)", "Sehr gut", "Gut (mit Widmung)"):
        assert harness.shop.get_option_values("A") != {"Zustand": expected_value}
        undo_latest_run(harness)
        harness.run_pipelines("products")
        assert harness.shop.get_option_values("A") == {"Zustand": expected_value}


def test_undo_takes_a_copy_off_sale_if_it_restores_a_better_condition(harness):
    harness.import_rows(GROUPED_FIELDS, f"A;1;10;Effi;{EFFI_ISBN};Neu", f"B;1;10;Faust;{FAUST_ISBN};Gut")
    sync_rows(harness, f"A;1;10;Effi;{EFFI_ISBN};Gut", f"B;1;10;Faust;{FAUST_ISBN};Gut")
    harness.write_feed(f"A;1;10;Effi;{EFFI_ISBN};Gut", f"B;2;10;Faust;{FAUST_ISBN};Gut")
    for command in ("fetch-feeds", "load-feeds"):
        harness(command)
    assert harness.shop.is_for_sale("A")
    undo_latest_run(harness)
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 1}


def test_one_undo_reverts_the_tax_move_genre_and_price_of_a_pipeline_run(harness):
    for title in ("Bücher 7%", "Krimi", "Lyrik"):
        harness.shop.add_collection(title)
    rules = "".join(
        f'[[collections.rules]]\ncategory = "{name}"\ncollections = ["{name}"]\n'
        for name in ("Krimi", "Lyrik")
    )
    harness.import_rows(
        "sku quantity price title tax_rate category",
        "A;1;10;Effi;7;Lyrik",
        extra_toml=f'[products.tax_collections]\n7 = "Bücher 7%"\n[collections]\nchoices = []\n{rules}',
    )
    harness.write_feed("A;2;12;Effi;19;Krimi")
    harness.extra_env = {"SHELFSYNC_PIPELINE": "products"}
    harness("heartbeat", "products", "start")
    harness.run_pipelines("products")
    # The end is not recorded, as for a pipeline that was killed.
    harness.extra_env = {}
    assert (harness.shop.get_collection_titles("A"), harness.shop.get_price("A")) == ({"Krimi"}, 12)

    undo_latest_run(harness)
    harness.run_pipelines("products", "prices")
    assert (harness.shop.get_collection_titles("A"), harness.shop.get_price("A")) == (
        {"Bücher 7%", "Lyrik"},
        10,
    )
    undo_latest_run(harness)
    assert (harness.shop.get_collection_titles("A"), harness.shop.get_price("A")) == ({"Krimi"}, 12)


def test_undo_does_not_wait_for_a_hold_on_the_feed(harness):
    other_rows = [f"S{number};1;10;Band {number}" for number in range(4)]
    harness.import_rows("sku quantity price title", "A;1;10;Effi", *other_rows, extra_toml=LOW_THRESHOLD_TOML)
    sync_rows(harness, "A;2;12;Effi Brief", *other_rows)
    harness.run_pipelines("prices")
    assert (harness.shop.get_product("A").title, harness.shop.get_price("A")) == ("Effi Brief", 12)
    run_ids = [line.split()[0] for line in harness("undo").stdout.splitlines()[1:3]]
    sync_rows(harness, "A;2;12;Effi Brief", *(row.replace(";1;", ";0;") for row in other_rows), exit_code=3)
    for run_id in run_ids:
        harness("undo", run_id, exit_code=None)
    assert (harness.shop.get_product("A").title, harness.shop.get_price("A")) == ("Effi", 10)


def test_killed_undo_is_completed_by_the_next_pipeline(harness):
    def kill_undo(_request):
        process.kill()
        return True

    edited_page = import_and_edit_page(harness)
    sync_rows(harness, FAUST_ROW, exit_code=None)
    run_id = get_latest_run_id(harness)
    harness.sandbox.faults.inject_fault("402", operation="ProductImages", predicate=kill_undo)
    process = harness.start_process("undo", run_id)
    wait_for_process(process, exit_code=-9)
    assert get_page(harness) != edited_page
    harness.run_pipelines("products", exit_code=None)
    assert get_page(harness) == edited_page
    assert "was undone before" in harness("undo", run_id).stdout
    assert get_page(harness) == edited_page

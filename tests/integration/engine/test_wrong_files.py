"""A wrong file changes no page and no price, and the right file lifts its holds."""

from decimal import Decimal

import pytest

from integration.resources.products.helpers import recreate_database
from support.harness import GROSS_PRICES_TOML
from support.wrong_files import (
    PIPELINES,
    STANDARD_RATE,
    capture_pages,
    check_wrong_file,
    fill_column,
    generate_books,
    import_books,
    offset_columns_by_row,
    replace_articles,
    replace_column,
)

# With this setting, a few rows are enough for the stock thresholds.
LOW_THRESHOLD_TOML = "[guards]\nfewest = 3\n"
WRONG_RUNS_QUERY = "SELECT DISTINCT run FROM changes WHERE id > ? AND concern != 'stock' ORDER BY run DESC"
NEW_BOOK = generate_books(1, prefix="NEW")[0]


def get_hold_ids(harness):
    """Return the id of each bulk hold by its kind."""
    return {hold["kind"]: hold["id"] for hold in harness.get_status()["holds"] if hold["mass"]}


def increase_prices(rows, cents=20):
    """Return `rows` with price increases that are below every price threshold."""
    return replace_column(rows, "price", [f"{float(row.price) + cents / 100:.2f}" for row in rows])


def assert_right_file_leaves_no_trace(harness, rows, expected_pages):
    assert capture_pages(harness) == expected_pages
    harness.write_feed(*rows)
    harness.run_pipelines("products", "prices")
    assert capture_pages(harness) == expected_pages
    assert harness.execute_sql("SELECT * FROM queue") == []


def test_other_books_under_the_same_skus_wait_behind_the_stock_hold(harness):
    rows = import_books(harness, generate_books(4), LOW_THRESHOLD_TOML + "rewritten_percent = 100\n")
    expected_pages = capture_pages(harness)
    harness.write_feed(*replace_articles(rows), NEW_BOOK)
    stderr = harness.run_pipelines("products", "prices", "drain", exit_code=3).stderr
    (hold_id,) = get_hold_ids(harness).values()
    assert f"`shelfsync reject --hold {hold_id}`" in stderr
    assert_right_file_leaves_no_trace(harness, rows, expected_pages)


def test_slipped_titles_are_held_while_zeros_flow(harness):
    rows = import_books(harness, generate_books(6))
    expected_pages = capture_pages(harness)
    rows[-1] = rows[-1]._replace(quantity=0)
    harness.write_feed(*offset_columns_by_row(rows, "title", "description"))
    harness.run_pipelines("products", exit_code=3)
    assert get_hold_ids(harness).keys() == {"rewritten"}
    assert not harness.shop.is_for_sale(rows[-1].sku)
    assert_right_file_leaves_no_trace(harness, rows, expected_pages)


@pytest.mark.parametrize("extra_toml", ["", LOW_THRESHOLD_TOML], ids=["small shop", "stock hold"])
def test_another_customers_files_create_nothing(harness, extra_toml):
    rows = import_books(harness, generate_books(5), extra_toml)
    expected_pages = capture_pages(harness)
    for row_count in (6, 7):
        harness.write_feed(*generate_books(row_count, prefix="X"))
        harness.run_pipelines("products", exit_code=3)
    assert_right_file_leaves_no_trace(harness, rows, expected_pages)


def test_one_approval_accepts_a_new_catalogue(harness):
    import_books(harness, generate_books(5), LOW_THRESHOLD_TOML)
    harness.write_feed(*generate_books(6, prefix="X"))
    harness.run_pipelines("products", exit_code=3)
    harness("approve", "--hold", get_hold_ids(harness)["vanished"])
    harness.run_pipelines("products")
    assert harness.shop.is_for_sale("X000")


def test_one_tax_rate_in_all_rows_is_held_until_it_is_approved(harness):
    rows = import_books(harness, generate_books(7))
    expected_pages = capture_pages(harness)
    harness.write_feed(*fill_column(rows, "tax_rate", 19))
    harness.run_pipelines("products", exit_code=3)
    assert get_hold_ids(harness).keys() == {"retaxed"}
    assert capture_pages(harness) == expected_pages
    harness.approve_all()
    harness.run_pipelines("drain")
    assert all(STANDARD_RATE in harness.shop.get_collection_titles(row.sku) for row in rows)


@pytest.mark.parametrize(
    ("extra_toml", "build_wrong_rows"),
    [
        (LOW_THRESHOLD_TOML + "rewritten_percent = 100\n", lambda rows: fill_column(rows, "quantity", 0)),
        ("", lambda rows: offset_columns_by_row(rows, "title")),
    ],
    ids=["stock", "content"],
)
def test_prices_wait_for_a_hold_of_a_mark_that_has_not_run_yet(harness, extra_toml, build_wrong_rows):
    rows = import_books(harness, generate_books(5), extra_toml)
    expected_pages = capture_pages(harness)
    harness.write_feed(*build_wrong_rows(increase_prices(rows)))
    harness.run_pipelines("prices", exit_code=3)
    assert capture_pages(harness) == expected_pages
    harness.write_feed(*rows[:-1], rows[-1]._replace(price="12.34"))
    harness.run_pipelines("prices")
    assert str(harness.shop.get_price(rows[-1].sku)) == "12.34"


def test_import_steps_run_alone_wait_for_the_stock_hold(harness):
    rows = import_books(harness, generate_books(4), LOW_THRESHOLD_TOML)
    harness.write_feed(*fill_column(rows, "quantity", 0), NEW_BOOK)
    for command in ("fetch-feeds", "load-feeds", "mark-products"):
        harness(command)
    harness("apply-products", exit_code=3)
    assert not harness.shop.has_sku(NEW_BOOK.sku)


def test_prices_pipeline_does_not_queue_the_import_of_a_normal_file(harness):
    rows = import_books(harness, generate_books(5))
    harness.write_feed(*increase_prices(rows), NEW_BOOK)
    harness.run_pipelines("prices", "drain")
    assert str(harness.shop.get_price(rows[0].sku)) == increase_prices(rows)[0].price
    assert not harness.shop.has_sku(NEW_BOOK.sku)


def test_hold_on_one_feed_does_not_block_another(harness):
    feed = ("sku quantity price title", "")
    harness.write_config(feed[0], GROSS_PRICES_TOML + LOW_THRESHOLD_TOML, other=feed)
    harness.write_feed(*(f"A{index};1;5;Effi {index}" for index in range(4)))
    harness.write_feed("B;1;5;Faust", feed_name="other")
    harness.run_pipelines("products")
    harness.write_feed(*(f"A{index};0;5;Effi {index}" for index in range(4)))
    harness.write_feed("B;1;6;Faust I", "C;1;5;Stine", feed_name="other")
    harness.run_pipelines("products", exit_code=3)
    harness.run_pipelines("prices")
    assert (harness.shop.get_product("B").title, harness.shop.get_price("B")) == ("Faust I", 6)
    assert harness.shop.is_for_sale("C")


def test_wrong_catalogue_file_blocks_the_creations_of_the_feed_that_it_enriches(harness):
    rows = generate_books(6)

    def write_files(offered_rows, described_rows):
        harness.write_feed(*((row.sku, row.barcode, 1, 5) for row in offered_rows))
        harness.write_feed(*((row.barcode, row.title) for row in described_rows), feed_name="catalog")

    catalog = ("barcode title", 'enriches = "barcode"')
    harness.write_config("sku barcode quantity price", GROSS_PRICES_TOML, catalog=catalog)
    write_files(rows[:5], rows)
    harness.run_pipelines("products")
    write_files(rows, offset_columns_by_row(rows, "title"))
    harness.run_pipelines("products", exit_code=3)
    assert not harness.shop.has_sku(rows[5].sku)
    write_files(rows, rows)
    harness.run_pipelines("products")
    assert [harness.shop.get_product(row.sku).title for row in rows] == [row.title for row in rows]


def test_undo_reverts_the_changes_that_stay_under_the_thresholds(harness):
    rows = import_books(harness, generate_books(6))
    expected_pages = capture_pages(harness)
    ((last_write_id,),) = harness.execute_sql("SELECT max(id) FROM changes")
    # The merchant has edited the description of the first row, and the price of the second.
    harness.write_feed(
        replace_articles(rows)[0]._replace(price=rows[0].price),
        *increase_prices(rows[1:2]),
        *offset_columns_by_row(rows[2:4], "title", "description", "image"),
        rows[4]._replace(tax_rate=19),
        rows[5],
        NEW_BOOK,
    )
    harness.run_pipelines("products", "prices")
    wrong_pages = capture_pages(harness)
    assert [sku for sku in wrong_pages if wrong_pages[sku] == expected_pages.get(sku)] == [rows[5].sku]
    for (run_id,) in harness.execute_sql(WRONG_RUNS_QUERY, last_write_id):
        harness("undo", run_id)
    harness.run_pipelines("products", "prices")
    pages = capture_pages(harness)
    assert pages.pop(NEW_BOOK.sku)["status"] == "ARCHIVED"
    assert pages == expected_pages


def test_reject_keeps_the_shop_as_it_is_until_a_corrected_file(harness):
    rows = import_books(harness, generate_books(5), LOW_THRESHOLD_TOML)
    expected_pages = capture_pages(harness)
    harness.write_feed(*replace_articles(rows), NEW_BOOK)
    harness.run_pipelines("stock", exit_code=3)
    harness("reject", "--hold", get_hold_ids(harness)["doubted"])
    harness.run_pipelines(*PIPELINES)
    assert capture_pages(harness) == expected_pages
    harness.write_feed(*rows, NEW_BOOK)
    harness.run_pipelines("products", "prices")
    pages = capture_pages(harness)
    assert pages.pop(NEW_BOOK.sku)
    assert pages == expected_pages


def test_added_descriptions_and_subtitles_need_no_approval(harness):
    rows = generate_books(6)
    import_books(harness, fill_column(rows, "description", ""))
    harness.write_feed(*replace_column(rows, "title", [f"{row.title}: Roman" for row in rows]))
    harness.run_pipelines("products")
    product = harness.shop.get_product(rows[2].sku)
    assert product.title.endswith(": Roman")
    assert rows[2].description in product.description_html


def test_right_file_clears_one_value_that_had_filled_a_blank_column(harness):
    rows = import_books(harness, fill_column(generate_books(6), "description", ""))
    expected_pages = capture_pages(harness)
    for description in ("19", ""):
        harness.write_feed(*fill_column(rows, "description", description))
        harness.run_pipelines("products")
    assert capture_pages(harness) == expected_pages


def test_changed_work_is_classified_again(harness):
    rows = generate_books(2)
    import_books(harness, offset_columns_by_row(rows, "description"))
    assert "Kochen" in harness.shop.get_collection_titles("B000")
    harness.write_feed(*rows)
    harness.run_pipelines("products")
    assert harness.shop.get_collection_titles("B000") == {"Krimi", STANDARD_RATE}


def test_hold_names_its_current_cause(harness):
    rows = import_books(harness, generate_books(4), LOW_THRESHOLD_TOML)
    for price, direction in (("17.00", "up"), ("8.50", "down")):
        harness.write_feed(*fill_column(rows, "price", price))
        assert f"would go {direction}" in harness.run_pipelines("prices", exit_code=3).stderr
    harness.write_feed(*rows)
    harness.run_pipelines("prices")


def test_price_hold_lifts_when_the_merchant_has_set_its_prices(harness):
    rows = import_books(harness, generate_books(4), LOW_THRESHOLD_TOML)
    harness.write_feed(*fill_column(rows, "price", "17.00"))
    harness.run_pipelines("prices", exit_code=3)
    for row in rows:
        harness.shop.edit_sku(row.sku, price=Decimal("17.00"))
    harness.run_pipelines("nightly", exit_code=None)
    harness.run_pipelines("prices")
    assert harness.get_status()["holds"] == []


def test_publication_hold_lifts_when_the_merchant_has_published_the_product(harness):
    harness.import_rows("sku quantity price title", "A;1;5;Effi")
    product = harness.shop.get_product("A")
    published_at = product.published_at
    harness.shop.edit_sku("A", published_at=None)
    recreate_database(harness)
    harness.run_pipelines("products", exit_code=None)
    assert [hold["kind"] for hold in harness.get_status()["holds"]] == ["unpublished"]
    harness.shop.edit_sku("A", published_at=published_at)
    harness.run_pipelines("nightly", "products")
    assert harness.get_status()["holds"] == []


@pytest.mark.parametrize("seed", range(6))
def test_right_file_restores_pages_and_prices_after_any_wrong_file(harness, seed):
    check_wrong_file(harness, seed)

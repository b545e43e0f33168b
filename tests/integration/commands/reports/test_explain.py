"""`explain` finds an item, and states whether it is for sale or why it is not."""

import re

from shelfsync.store import sku_search
from support.harness import GROSS_PRICES_TOML

BOOK_FIELDS = "sku quantity price title author barcode"
EFFI_ROW = "Ä-1;2;10,99;Effi Briest;Fontane, Theodor;3-15-006961-0"
STINE_ROW = "B-2;1;5;Stine und die Ärzte;Fontane, Theodor;"


def get_summary(harness, query):
    """Return the first line that `explain` prints for `query`."""
    return harness("explain", *query.split()).stdout.splitlines()[0]


def test_item_is_found_by_sku_barcode_or_words(harness):
    harness.import_rows(BOOK_FIELDS, EFFI_ROW, STINE_ROW)
    for query in (
        "Ä-1",
        "ä-1",
        "9783150069615",
        "3150069610",
        "978-3-15-006961-5",
        "BRIEST effi",
        "fontane effi",
    ):
        assert get_summary(harness, query) == "For sale: 2 at 10.99", query
    assert get_summary(harness, "ärzte") == "For sale: 1 at 5.00"
    table = harness("explain", "fontane").stdout
    assert re.search(r"B-2 +Stine und die Ärzte +For sale: 1 at 5.00\n", table)
    assert "Effi Briest" in table
    for query in ("10,99", "%", "_", "'", " ", "9783150069622"):
        assert repr(query) in harness("explain", query, exit_code=2).stderr


def test_words_are_searched_in_feed_rows_filtered_rows_and_shop_titles(harness, monkeypatch):
    monkeypatch.setattr(sku_search, "SEARCH_BATCH_SIZE", 2)
    harness.write_config("sku title author category", feed_settings='skip = { category = "zu" }')
    harness.shop.add_product("OWN", 1, title="Größe Tasse")
    harness.write_feed(
        "A;Die Straße;Müller, Herta;",
        "B;STRASSE DER Ölsardinen;Mueller;",
        ["C", 'Krieg mit den "Molchen"', "Čapek", ""],
        "D;Ma\u0308rchen aus Łódź;Søren;",
        "E;Schon Potter;Достоевский;",
        "F;Fräulein Cécile;;zu",
    )
    harness.run_pipelines("products", "nightly")
    # Rows are searched as JSON, which escapes quotes and has the word null for a missing cell.
    expected_skus_by_word = {
        "mueller": ["A", "B"],
        '"molchen"': ["C"],
        "maerchen": ["D"],
        "ДОСТОЕВСКИЙ": ["E"],
        "fraeulein": ["F"],
        "groesse": ["OWN"],
        "null": [],
    }
    for word, expected_skus in expected_skus_by_word.items():
        stdout = harness("explain", word, exit_code=0 if expected_skus else 2).stdout
        assert re.findall(r"^([A-F]|OWN)  ", stdout, re.MULTILINE) == expected_skus, word


def test_filtered_sku_takes_precedence_over_a_title_that_contains_it(harness):
    rows = ("1984;1;5;Defekt", "77;1;8;Orwell: 1984")
    harness.import_rows("sku quantity price title", *rows, feed_settings='skip = { title = "Defekt" }')
    assert "feeds.main.skip" in get_summary(harness, "1984")
    assert get_summary(harness, "198") == "For sale: 1 at 8.00"


def test_details_trace_a_row_to_the_shop(harness):
    net_prices = '[prices]\nbasis = "net"\ndefault_tax_rate = 7\nending = ".99"'
    harness.write_config("sku quantity price title condition", net_prices)
    harness.write_feed("A;2,5;10,00;BÃ¼cher\x1b[2J;very good")
    harness.run_pipelines("products")
    stdout = harness("explain", "A").stdout
    for expected_text in (
        "price = 10,00",
        "'2,5' → 2",
        "10.00 net + 0% markup + 7% tax = 10.70",
        "up to the ending .99 = 10.99",
        "book.condition: Sehr gut  (from 'very good')",
        "stock: last 2",
        "stock 0 → 2 (done)",
        f"/admin/products/{harness.shop.get_product('A').local_id}",
    ):
        assert expected_text in stdout
    assert "\x1b" not in stdout
    assert "leading zeros" in harness("explain", "0A", exit_code=2).stderr


def assert_not_for_sale(harness, expected_texts_by_sku):
    for sku, expected_text in expected_texts_by_sku.items():
        summary = get_summary(harness, sku)
        assert summary.startswith("Not for sale: ") and expected_text in summary, sku


def test_summary_names_a_cause_in_the_feed_row(harness):
    skus = ("ZERO", "REMOVED", "INVALID", "JUMP")
    harness.import_rows("sku quantity price title", *(f"{sku};1;5;Title {sku}" for sku in skus))
    harness.write_feed("ZERO;0;5;Title ZERO", "INVALID;bald;5;Title INVALID", "JUMP;1;500;Title JUMP")
    harness.run_pipelines("stock")
    assert not any(map(harness.shop.is_for_sale, skus))
    assert_not_for_sale(
        harness,
        {
            "ZERO": "the feed's quantity is 0",
            "REMOVED": "the SKU has left the feed",
            "INVALID": "'bald' in column 'quantity'",
            "JUMP": "5.00 → 500.00",
        },
    )
    assert get_summary(harness, "JUMP").endswith("held (hold 1)")


def test_summary_names_a_cause_in_the_shop(harness):
    expected_texts_by_sku = {
        "SOLD": "sold here, and the supplier has not counted that yet",
        "DRAFT": "made a draft by hand",
        "ARCHIVED": "archived by hand",
        "UNPUBLISHED": "removed from the Online Store by hand",
        "DELETED": "deleted in the shop",
    }
    harness.import_rows(
        "sku quantity price title", *(f"{sku};1;5;Title {sku}" for sku in expected_texts_by_sku)
    )
    harness.sell_and_fulfil("SOLD")
    harness.shop.edit_sku("DRAFT", status="DRAFT")
    harness.shop.edit_sku("ARCHIVED", status="ARCHIVED")
    harness.shop.edit_sku("UNPUBLISHED", published=False)
    harness.shop.delete_variant("DELETED")
    harness.run_pipelines("nightly")
    assert_not_for_sale(harness, expected_texts_by_sku)


def test_summary_states_why_a_product_was_not_created(harness):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML)
    harness.write_feed("A;0;5;Effi", "B;1;;Stine", "C;1;5;", "D;1;5;Cécile")
    for command in ("fetch-feeds", "load-feeds", "mark-products"):
        harness(command)
    assert_not_for_sale(
        harness,
        {
            "A": "is created once the feed has stock",
            "B": "without a price (the price is blank",
            "C": "is not created: the title is blank",
            "D": "the next products run creates it",
        },
    )


def test_summary_names_the_filter_that_excludes_a_row(harness):
    filters = 'sku_prefix = "X-"\nonly = { Art = "Buch" }\nskip = { Lager = "zu" }'
    harness.write_config("sku quantity title", feed_settings=filters).seed_inventory(**{"X-A": 1, "X-B": 1})
    for warehouse in ("auf", "zu"):
        rows = ("A;1;Effi;Buch;auf", f"B;1;Stine;Buch;{warehouse}", "C;1;Blaue Tasse;Geschirr;auf")
        harness.write_feed(*rows, headers=["sku", "quantity", "title", "Art", "Lager"])
        harness.run_pipelines("stock")
    assert re.fullmatch(r"Not for sale: .*feeds\.main\.skip.*Lager.*'zu'", get_summary(harness, "X-B"))
    for query in ("x-c", "tasse"):
        stdout = harness("explain", query).stdout
        assert re.fullmatch(r"Not for sale: .*feeds\.main\.only.*Art.*'Geschirr'\nX-C  Blaue Tasse\n", stdout)
    harness("explain", "Geschirr", exit_code=2)


def test_filtered_rows_follow_the_last_valid_file_and_the_current_filters(harness):
    def load_rows(*rows, first_warehouse="auf", exit_code=0):
        headers = ["sku", "quantity", "title", "barcode", "Lager"]
        harness.write_feed(f"A;1;Effi;;{first_warehouse}", *rows, headers=headers)
        harness("fetch-feeds")
        harness("load-feeds", exit_code=exit_code)

    harness.write_config("sku quantity title barcode", feed_settings='skip = { Lager = ["zu", "weg"] }')
    load_rows("B;1;Mühle;3-15-000001-7;zu", "C;1;Tasse;;zu", "D;1;Teller;;zu")
    for query in ("9783150000014", "muehle"):
        assert harness("explain", query).stdout.endswith("'zu'\nB  Mühle\n")
    load_rows("B;1;Mühle;3-15-000001-7;weg", "D;1;Teller;;zu")
    assert harness("explain", "b").stdout.endswith("'weg'\nB  Mühle\n")
    harness("explain", "Tasse", exit_code=2)
    assert harness.execute_sql("SELECT sku FROM left_out ORDER BY sku") == [("B",), ("D",)]
    load_rows("E;1;Topf;;zu", first_warehouse="zu", exit_code=3)
    harness("explain", "Topf", exit_code=2)
    harness.write_config("sku quantity title barcode")
    load_rows("D;1;Teller;;zu")
    assert harness.execute_sql("SELECT sku FROM left_out") == []


def test_open_order_of_the_previous_supplier_is_not_reported_as_a_queued_change(harness):
    fields = "sku quantity price"
    harness.write_config(fields, GROSS_PRICES_TOML + '[offers]\nchoose = "cheapest"', other=(fields, ""))
    harness.seed_inventory(A=1)
    harness.write_feed("A;1;10")
    harness.write_feed("A;1;12", feed_name="other")
    harness.run_pipelines("stock")
    harness.shop.sell_units("A")
    harness.run_pipelines("nightly", "stock", "stock")
    assert get_summary(harness, "A") == "For sale: 1 at 12.00"


def test_summary_announces_no_change_to_an_ignored_product(harness):
    harness.write_config().seed_inventory(A=3)
    harness.shop.add_tags("A", "shelfsync-ignore")
    harness.write_feed("A;0")
    harness.run_pipelines("stock")
    assert harness.shop.is_for_sale("A", 3)
    expected_summary = "For sale: 3 at 10.00; the product is tagged shelfsync-ignore, so nothing is written"
    assert get_summary(harness, "A") == expected_summary

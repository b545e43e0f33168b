"""A home that release 0.1 (format 1) or 0.2 (format 2) wrote keeps all of its state after the upgrade."""

import csv
import math
import re
import sqlite3
from contextlib import closing

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows, generate_skus
from support.servers.llm_server import FakeLlmServer
from support.stock.scenario import StockScenario, count_skus_for_sale, create_synced_shop

BOOK_FIELDS = "sku quantity price title description"
FIRST_ISBN = "9783161484100"
SECOND_ISBN = "9783579074030"
ALL_PIPELINES = ("stock", "prices", "products", "drain", "nightly", "stock")
# Ids were integers up to format 2.
LAST_APPLIED_COLUMNS = """sku, CAST(product_id AS TEXT), CAST(variant_id AS TEXT),
    CAST(inventory_item_id AS TEXT), barcode, created_at, our_tags, CAST(location_id AS TEXT), stock_feed,
    stock_last, price_last, compare_at_last, cost_last, replace(collections_last, '"', '')"""
BOTH_FORMATS = pytest.mark.parametrize("database_format", [1, 2], ids=["format 1", "format 2"])


def set_up_bookshop(home):
    """Sync imported and linked products twice, so that each resource type has a value and a history."""
    home.shop.add_collection("Krimi")
    home.shop.add_product(variants=[{"sku": "RED", "quantity": 2}, {"sku": "BLUE"}])
    rules = '[collections]\nchoices = []\n[[collections.rules]]\ncategory = "Krimi"\ncollections = ["Krimi"]'
    home.write_config(
        "sku quantity price compare_at cost title author barcode image category", GROSS_PRICES_TOML + rules
    )
    for price in (10, 11):
        write_book_feed(home, f"A;2;{price};20;{price - 7};Effi")
        home.run_pipelines("products", "prices", "nightly")


def write_book_feed(home, first_row_cells):
    """Write the feed. `first_row_cells` are the cells of its first row, from the SKU to the title."""
    home.write_feed(
        f"{first_row_cells};Theodor Fontane;{FIRST_ISBN};https://covers.example/a.jpg;Krimi",
        "RED;2;10;;;Heft;;;;",
        "BLUE;0;10;;;Heft;;;;",
    )


@BOTH_FORMATS
def test_last_applied_values_are_kept_and_later_changes_are_synced(home, database_format):
    set_up_bookshop(home)
    # Release 0.1 stored no content for a product with several variants.
    query = f"SELECT {LAST_APPLIED_COLUMNS}, iif(only_variant, product_last, NULL) FROM items ORDER BY sku"
    expected_rows = home.execute_sql(query)
    assert home.execute_sql("PRAGMA user_version") == [(database_format,)]
    home.upgrade()
    assert home.is_noop_run(*ALL_PIPELINES)
    assert home.execute_sql(query) == expected_rows
    write_book_feed(home, "A;3;12;20;4;Effi Briest")
    home.run_pipelines(*ALL_PIPELINES)
    product = home.shop.get_product("A")
    assert (home.shop.get_available("A"), home.shop.get_price("A"), product.title) == (3, 12, "Effi Briest")
    assert (product.tags, len(product.media), len(home.shop.products)) == (("Theodor Fontane",), 1, 2)


def read_schema(harness):
    """Return the SQL tokens of each table, view, index and trigger, ignoring comments and quotes."""
    schema = {}
    for kind, name, table, sql in harness.execute_sql("SELECT type, name, tbl_name, sql FROM sqlite_master"):
        tokens = re.findall(r"\w+|[^\w\s\"]", re.sub(r"--.*", "", sql or ""))
        schema[kind, name] = (table, tokens)
    return schema


@BOTH_FORMATS
def test_migrated_schema_equals_a_new_schema(home, harness, database_format):
    set_up_bookshop(home)
    home.upgrade()
    home("status")
    harness.write_config()
    assert read_schema(home) == read_schema(harness)
    assert home.execute_sql("PRAGMA user_version") == harness.execute_sql("PRAGMA user_version")
    assert home.execute_sql("PRAGMA user_version") != [(database_format,)]
    assert home.execute_sql("PRAGMA foreign_key_check") == []
    assert home.execute_sql("PRAGMA integrity_check") == [("ok",)]


@BOTH_FORMATS
def test_history_is_kept_and_a_run_of_the_release_can_be_undone(home):
    set_up_bookshop(home)
    columns_by_table = {
        "changes": "id, time, run, sku, concern, old, new, outcome",
        "log": "id, time, level, run, script, sku, message",
        "runs": "id, pipeline, script, started, finished, exit_code",
        "costs": "sku, since, cost",
    }

    def read_history():
        return {
            table: home.execute_sql(f"SELECT {columns} FROM {table} ORDER BY 1, 2")
            for table, columns in columns_by_table.items()
        }

    expected_history = read_history()
    assert all(expected_history.values())
    # The id of the one collection becomes a JSON string.
    collection_id = home.shop.get_collection("Krimi").local_id
    expected_history["changes"] = [
        (*row[:6], row[6].replace(f"[{collection_id}]", rf"[\"{collection_id}\"]"), row[7])
        for row in expected_history["changes"]
    ]
    home.upgrade()
    home("status")
    assert read_history() == expected_history
    home("undo", home.execute_sql("SELECT max(run) FROM changes WHERE sku = 'A' AND concern = 'price'")[0][0])
    home.run_pipelines("drain", "prices")
    assert home.shop.get_price("A") == 10


@BOTH_FORMATS
def test_manual_and_undone_prices_are_not_overwritten(home):
    home.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(MANUAL=1, UNDONE=1)
    home.write_feed("MANUAL;10", "UNDONE;12")
    home.run_pipelines("prices")
    home("undo", home.execute_sql("SELECT max(run) FROM changes")[0][0])
    home.shop.edit_sku("MANUAL", price="8.00")
    home.run_pipelines("drain", "nightly")
    home.upgrade()
    assert home.get_status()["shop"]["priced_by_hand"] == 1
    home.write_feed("UNDONE;12", "MANUAL;10", "OTHER;1")
    assert home.is_noop_run(*ALL_PIPELINES)
    assert home.get_prices() == {"MANUAL": "8.00", "UNDONE": "10.00"}
    home.write_feed("MANUAL;11", "UNDONE;13")
    home.run_pipelines("prices")
    assert home.get_prices() == {"MANUAL": "11.00", "UNDONE": "13.00"}


@BOTH_FORMATS
def test_pending_changes_are_sent(home):
    home.write_config(BOOK_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;10;Effi;", "B;1;10;Stine;")
    home.run_pipelines("products")
    home.write_feed("A;0;11;Effi Briest;", "B;2;10;Stine;", "C;1;10;Cécile;")
    for step in ("fetch-feeds", "load-feeds", "mark-stock", "mark-prices", "mark-products"):
        home(step)
    home.upgrade()
    home.run_pipelines("drain", "stock")
    assert (home.shop.get_available_by_sku(), home.shop.get_price("A")) == ({"A": 0, "B": 2, "C": 1}, 11)
    assert home.shop.get_product("A").title == "Effi Briest"


@BOTH_FORMATS
def test_product_created_just_before_the_upgrade_gets_its_stock(home):
    home.write_config(BOOK_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;10;Effi;")
    for step in ("fetch-feeds", "load-feeds", "mark-products", "apply-products"):
        home(step)
    home.upgrade()
    home.run_pipelines("stock")
    assert home.shop.is_for_sale("A")


def has_outstanding_writes(home):
    """Return whether any change is pending or in flight."""
    return any(queue["in_flight"] or queue["pending"] for queue in home.get_status()["queues"].values())


@pytest.mark.parametrize(
    ("initial_events", "written_quantity", "fault", "later_events", "expected_quantity"),
    [
        ("1", "0", "5xx", "0", 0),
        ("1", "3", "5xx", "3", 3),
        ("1", "3", "lost_reply", "3", 3),
        ("1", "3", "lost_reply", "sell ship", 2),
        ("0", "1", "lost_reply", "sell ship", 0),
        ("0", "1", "5xx", "0", 0),
        ("1", "2", "5xx", "sell ship", 0),
        ("1 sell", "0", "lost_reply", "ship 1", 0),
    ],
)
def test_stock_write_with_unknown_outcome_is_resolved(
    home, initial_events, written_quantity, fault, later_events, expected_quantity
):
    scenario = StockScenario(home, initial_events)
    scenario.apply_events(written_quantity)
    home.sandbox.faults.inject_fault(fault, math.inf, operation="StockSet")
    home.run_pipelines("stock", exit_code=1)
    home.sandbox.faults.clear_faults()
    home.upgrade()
    scenario.apply_events(later_events)
    observed_quantities = []
    home.sandbox.after_request.append(lambda _: observed_quantities.append(scenario.sellable_quantity))
    max_quantity = max(scenario.sellable_quantity, expected_quantity)
    home.run_pipelines("stock", "nightly", "stock")
    assert scenario.sellable_quantity == expected_quantity
    assert max(observed_quantities) <= max_quantity
    assert not has_outstanding_writes(home)


@pytest.mark.parametrize("operation", ["VariantsUpdate", "ProductCreate"])
@BOTH_FORMATS
def test_price_write_or_creation_with_unknown_outcome_is_resolved(home, operation):
    home.write_config(BOOK_FIELDS, GROSS_PRICES_TOML).seed_inventory(A=1)
    home.write_feed("A;1;11;Effi;", "NEW;1;5;Stine;")

    def lose_all_responses(request):
        if request.has_operation(operation):
            home.sandbox.faults.inject_fault("lost_reply", math.inf)

    home.sandbox.before_request.append(lose_all_responses)
    home.run_pipelines("prices", "products", exit_code=1)
    home.sandbox.before_request.clear()
    home.sandbox.faults.clear_faults()
    assert has_outstanding_writes(home)
    home.upgrade()
    home.run_pipelines("drain", "products")
    assert (home.get_prices(), home.shop.is_for_sale("NEW")) == ({"A": "11.00", "NEW": "5.00"}, True)
    assert not has_outstanding_writes(home)


@pytest.mark.parametrize("resource", ["prices", "products"])
@BOTH_FORMATS
def test_running_bulk_operation_is_collected_and_not_resent(home, resource):
    skus = generate_skus(5)
    home.write_config(BOOK_FIELDS, GROSS_PRICES_TOML, shop_settings="bulk_from = 3").write_feed(
        *build_rows(skus, 1, 11, "Buch", "")
    )
    if resource == "prices":
        home.seed_inventory(**dict.fromkeys(skus, 1))
    for step in ("fetch-feeds", "load-feeds", f"mark-{resource}"):
        home(step)
    home.sandbox.options.bulk_start_wait_seconds = 0
    home.sandbox.bulk.pause_operations()
    home(f"apply-{resource}", "--minutes", 0.01)
    assert home.execute_sql("SELECT count(operation) FROM bulk_operations") == [(1,)]
    home.upgrade()
    home.sandbox.options.bulk_start_wait_seconds = 1
    home.sandbox.bulk.resume_operations()
    home.sandbox.clear_requests()
    home.run_pipelines("drain", "products")
    assert (home.get_prices(), count_skus_for_sale(home, skus)) == (dict.fromkeys(skus, "11.00"), 5)
    # A bulk mutation has the mutation's text in its variables.
    variables_text = str([request.variables for request in home.sandbox.write_requests])
    for mutation in ("productSet", "productVariantsBulkUpdate"):
        assert mutation not in variables_text
        assert home.sandbox.list_requests(mutation) == []
    assert not has_outstanding_writes(home)


def list_holds(home):
    """Return the id, resource type and size of each hold."""
    return [(hold["id"], hold["concern"], hold["count"]) for hold in home.get_status()["holds"]]


def upgrade_and_approve(home, exit_code):
    """Upgrade, assert that the only hold is unchanged and blocks all writes, and then approve it."""
    (hold,) = list_holds(home)
    home.upgrade()
    assert list_holds(home) == [hold]
    assert home.is_noop_run(*ALL_PIPELINES, exit_code=exit_code)
    assert list_holds(home) == [hold]
    home("approve", "--hold", hold[0])
    home.run_pipelines("drain", "stock")
    assert list_holds(home) == []


@pytest.mark.parametrize("kind", ["vanished", "zeroed", "returning", "whole shop"])
@BOTH_FORMATS
def test_bulk_hold_on_stock_is_kept(home, kind):
    skus = generate_skus(30)
    initial_quantity = 0 if kind == "returning" else 1
    home.seed_inventory(KEPT=1, **dict.fromkeys(skus, initial_quantity))
    home.write_config(feed_settings="whole_shop = true" if kind == "whole shop" else "")
    if kind != "whole shop":
        home.write_feed("KEPT;1", *build_rows(skus, initial_quantity))
        home.run_pipelines("stock")
        home.advance_clock(2)
    rows_by_kind = {"zeroed": build_rows(skus, 0), "returning": build_rows(skus, 1)}
    home.write_feed("KEPT;1", *rows_by_kind.get(kind, []))
    home.run_pipelines("stock", exit_code=3)
    upgrade_and_approve(home, exit_code=3)
    assert count_skus_for_sale(home, skus) == (30 if kind == "returning" else 0)


def test_bulk_hold_on_zeros_ends_when_the_rows_return_and_a_sold_unit_stays_off_sale(home):
    sold_sku, *skus = create_synced_shop(home, 30)
    home.sell_and_fulfil(sold_sku)
    home.write_feed("OTHER;1")
    home.run_pipelines("stock", exit_code=3)
    home.upgrade()
    home.run_pipelines("stock", exit_code=3)
    home.write_feed(*build_rows([sold_sku, *skus], 1), "OTHER;1")
    home.run_pipelines("stock", "nightly", "stock")
    assert (home.shop.is_for_sale(sold_sku), count_skus_for_sale(home, skus), list_holds(home)) == (
        False,
        29,
        [],
    )


@BOTH_FORMATS
def test_hold_on_a_reused_sku_is_kept(home):
    home.write_config("sku quantity barcode").shop.add_product("A", 1, barcode=FIRST_ISBN)
    for row in (f"A;1;{FIRST_ISBN}", f"A;0;{FIRST_ISBN}", f"A;1;{SECOND_ISBN}"):
        home.write_feed(row)
        home.run_pipelines("stock")
    upgrade_and_approve(home, exit_code=0)
    assert home.shop.is_for_sale("A")


@pytest.mark.parametrize(
    ("count", "price", "exit_code"), [(30, "11.00", 3), (1, "30.00", 0)], ids=["bulk", "jump"]
)
@BOTH_FORMATS
def test_hold_on_prices_is_kept(home, count, price, exit_code):
    skus = generate_skus(count)
    home.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(**dict.fromkeys(skus, 1))
    home.write_feed(*build_rows(skus, price))
    home.run_pipelines("prices", exit_code=exit_code)
    upgrade_and_approve(home, exit_code)
    assert set(home.get_prices().values()) == {price}


@pytest.mark.parametrize("kind", ["blanked", "rewritten"])
@BOTH_FORMATS
def test_hold_on_content_is_kept(home, kind):
    skus = generate_skus(25)
    home.write_config(BOOK_FIELDS, GROSS_PRICES_TOML).write_feed(*build_rows(skus, 1, 5, "Buch", "Text"))
    home.run_pipelines("products")
    if kind == "blanked":
        home.write_feed(*build_rows(skus, 1, 5, "Buch", ""))
    else:
        home.write_config(BOOK_FIELDS, GROSS_PRICES_TOML + '[products]\ntitle = "{title}, gebraucht"')
    home.run_pipelines("products", exit_code=3)
    upgrade_and_approve(home, exit_code=3)
    content = {(product.title, bool(product.description_html)) for product in home.shop.products}
    assert content == {("Buch", False) if kind == "blanked" else ("Buch, gebraucht", True)}


@BOTH_FORMATS
def test_quarantined_changes_stay_quarantined_until_their_cause_is_fixed(home):
    home.write_config(BOOK_FIELDS, GROSS_PRICES_TOML).seed_inventory(LOCKED=0, UNPRICED=1, DELETED=1)
    home.shop.edit_sku("LOCKED", mutable=False)
    valid_rows = ["LOCKED;1;10;Effi;", "DELETED;1;10;Stine;"]
    home.write_feed(*valid_rows, "UNPRICED;1;nan;Cécile;")
    home.run_pipelines("stock", "prices")
    home.shop.delete_variant("DELETED")
    home.run_pipelines("nightly", "stock")
    home.upgrade()
    failures = {
        sku: failure["reason"] for failure in home.get_status()["failures"] for sku in failure["skus"]
    }
    assert failures.keys() == {"LOCKED", "UNPRICED", "DELETED"}
    assert all(failures.values())
    assert home.query_item("LOCKED", "stock_status") == "set_aside"
    assert home.query_item("UNPRICED", "price_status") == "set_aside"
    home.run_pipelines("products")
    assert not home.shop.has_sku("DELETED")
    home.shop.edit_sku("LOCKED", mutable=True)
    home.write_feed(*valid_rows, "UNPRICED;1;12;Cécile;")
    home("retry", "LOCKED", "DELETED")
    home.run_pipelines("products", "prices")
    assert home.shop.get_available_by_sku() == {"LOCKED": 1, "UNPRICED": 1, "DELETED": 1}
    assert home.shop.get_price("UNPRICED") == 12


@pytest.mark.parametrize(
    ("events_before", "events_after", "expected_quantity"),
    [
        ("1 sell ship day", "1 day", 0),
        ("1 sell ship day", "gone 1", 0),
        ("1 sell ship day", "0 day 1 day", 1),
        ("3 sell ship day", "4", 3),
        ("3 sell ship day", "2 day day", 2),
        ("1 sell ship day gone", "1 day", 0),
        ("1 sell ship day gone", "gone day 1 day", 1),
        ("2 sell sell ship ship 1", "1 day", 0),
        ("1 sell ship", "1 day", 0),
        ("1 sell ship 0", "1", 0),
        ("1 sell gone ship", "1", 0),
        ("1 sell ship 0 day day", "1", 0),
        ("1 sell ship 0 day day day", "0 day 1", 1),
        # A restock in the first new file hides the earlier decrease, so the unit stays reserved.
        ("1 sell ship 0 day day day", "1 1", 0),
        ("1 sell", "1 ship day", 0),
        ("1 sell", "1 cancel day", 1),
        ("1 sell 0", "0 cancel day", 0),
        # Release 0.1 did not record whether the feed's decrease acknowledged the open order.
        ("2 sell 1", "1 ship day", 0),
        ("1 blank", "blank", 0),
        ("1 sell ship blank", "blank 1", 0),
        ("3 2", "4", 4),
    ],
)
def test_event_sequence_continues_across_the_upgrade(home, events_before, events_after, expected_quantity):
    scenario = StockScenario(home, events_before)
    home.upgrade()
    assert scenario.run_events(events_after) == expected_quantity


def test_held_shortfall_becomes_a_reservation_that_can_be_approved(home):
    scenario = StockScenario(home, "3 sell ship day")
    assert home.query_item("A", "stock_status") == "held"
    home.advance_clock(10)
    home.upgrade()
    assert scenario.run_events("3 day") == 2
    csv_text = home("list", "sold", "--csv").stdout.removeprefix("\ufeff")
    (row,) = csv.DictReader(csv_text.splitlines())
    assert (row["sku"], row["copies"]) == ("A", "1")
    home("approve", "A")
    assert scenario.run_events("3") == 3


def test_archived_feed_files_reload_without_their_source(home):
    home.write_config().seed_inventory(A=0)
    for row in ("A;1;7", "A;2;8"):
        home.write_feed(row, headers=["sku", "quantity", "Lager 2"])
        home.run_pipelines("stock")
    first_file, _ = sorted(home.home.glob("state/feeds/main/*.zst"))
    (home.home / "main.csv").unlink()
    home.upgrade()
    config_path = home.home / "shelfsync.toml"
    config_path.write_text(config_path.read_text().replace('quantity = "quantity"', 'quantity = "Lager 2"'))
    home.run_pipelines("stock", exit_code=1)
    assert home.shop.get_available("A") == 8
    home("load-feeds", "--file", first_file)
    home.run_pipelines("stock", exit_code=1)
    assert home.shop.get_available("A") == 7


@BOTH_FORMATS
def test_cached_llm_responses_are_not_requested_again(home, request):
    llm_server = FakeLlmServer()
    request.addfinalizer(llm_server.stop)
    home.write_env_file(**home.sandbox.env, OPENAI_API_KEY="sk-test", OPENAI_BASE_URL=llm_server.url)
    home.shop.add_collection("Krimi")
    home.write_config(
        "sku quantity price title category", GROSS_PRICES_TOML + '[collections]\nchoices = ["Krimi"]'
    )
    home.write_feed("A;1;5;Die Judenbuche;Krimi")
    home.run_pipelines("products")
    assert len(llm_server.requests) == 1
    home.upgrade()
    home.write_feed("A;1;5;Die Judenbuche;Krimi", "SECOND-COPY;1;5;Die Judenbuche;Krimi")
    home.run_pipelines("products", "drain")
    assert home.shop.get_collection_titles("A") == {"Krimi"}
    assert home.shop.get_collection_titles("SECOND-COPY") == {"Krimi"}
    assert len(llm_server.requests) == 1


@BOTH_FORMATS
def test_backup_of_the_release_is_restored_by_the_runbook(home):
    home.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(
        QUEUED=0, RESERVED=1, SOLD_LATER=0, UNSOLD=1
    )
    home.write_feed("QUEUED;0;10", "RESERVED;1;10", "SOLD_LATER;0;10", "UNSOLD;1;10")
    home.run_pipelines("stock", "prices")
    home.sell_and_fulfil("RESERVED")
    home.run_pipelines("nightly")
    home.advance_clock(0.1)
    home.write_feed("QUEUED;1;10", "RESERVED;1;10", "SOLD_LATER;0;10", "UNSOLD;1;10")
    for step in ("fetch-feeds", "load-feeds", "mark-stock", "backup"):
        home(step)
    home.write_feed("QUEUED;0;10", "RESERVED;1;10", "SOLD_LATER;1;10", "UNSOLD;1;10")
    home.run_pipelines("stock")
    home.sell_and_fulfil("SOLD_LATER")
    home.upgrade()
    home.restore_backup()
    home.write_feed("QUEUED;0;10", "RESERVED;1;10", "SOLD_LATER;1;10", "UNSOLD;2;11")
    home.run_pipelines(*ALL_PIPELINES)
    assert home.shop.get_available_by_sku() == {"QUEUED": 0, "RESERVED": 0, "SOLD_LATER": 0, "UNSOLD": 2}
    assert home.shop.get_price("UNSOLD") == 11
    with closing(sqlite3.connect(max(home.home.glob("state/backups/shelfsync-*.db")))) as backup:
        assert backup.execute("PRAGMA foreign_key_check").fetchall() == []

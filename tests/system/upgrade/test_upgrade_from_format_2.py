"""State that only release 0.2 writes survives the upgrade, as the sandbox and the public views show."""

import csv
import json
import math
import sqlite3
from contextlib import closing

import pytest

from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.sandbox.orders import ORDER_SCOPES, place_customer_order
from support.catalog_scenario import CatalogScenario
from support.harness import GROSS_PRICES_TOML, generate_skus

ALL_PIPELINES = ("stock", "prices", "products", "drain", "nightly", "stock")
ISBN = "9783161484100"
FIELDS = "sku quantity price cost title barcode condition category"
CONFIG_TOML = f"""{GROSS_PRICES_TOML}
[products]
group_by = "{{barcode}}"
options = {{ Zustand = "{{condition}}" }}
hide_sold_out_after_days = 3
[collections]
choices = []
[[collections.rules]]
category = "Krimi"
collections = ["Krimi", "Spannung"]
"""
BULK_HOLD_SKUS = generate_skus(30)
RELEASED_SOLD_COLUMN_COUNT = 7
ITEMS_QUERY = """SELECT sku, CAST(product_id AS TEXT), CAST(variant_id AS TEXT), stock_last, stock_pending,
    stock_status, stock_hold, price_last, price_pending, price_status, price_hold, price_by_hand,
    product_status, replace(collections_last, '"', ''), collections_status FROM items ORDER BY sku"""


@pytest.fixture
def database_format():
    return 2


class Catalog:
    """The rows of the feed `main`, by SKU."""

    def __init__(self, home):
        self.home = home
        self.rows = {}

    def set_row(self, sku, **cells):
        """Change the given cells of the SKU's row, which is added with default values if it is new."""
        defaults = {"sku": sku, "quantity": 1, "price": 10, "cost": 4, "title": f"Buch {sku}"}
        self.rows[sku] = self.rows.get(sku, defaults) | cells

    def write_feed(self):
        self.home.write_feed(
            *([row.get(field, "") for field in FIELDS.split()] for row in self.rows.values())
        )


def query_sales(home, statement):
    with closing(sqlite3.connect(home.home / "state" / "sales.db")) as db:
        return db.execute(statement).fetchall()


def place_later_order(home, sku):
    """Order `sku` a minute later. Order times are whole seconds, so an immediate one can precede its cost."""
    home.advance_clock(1 / 1440)
    return place_customer_order(home.shop, {sku: 1})


def list_holds(home):
    holds = home.get_status()["holds"]
    return sorted((hold["concern"], hold["mass"], hold["count"], hold["id"]) for hold in holds)


def read_public_state(home):
    """Return what the documented views and commands show of the state."""
    lists = {
        name: home("list", name, "--csv").stdout for name in ("held", "sold", "set-aside", "hand-edited")
    }
    # Later releases append columns to this list.
    lists["sold"] = [row[:RELEASED_SOLD_COLUMN_COUNT] for row in csv.reader(lists["sold"].splitlines())]
    sales = query_sales(home, "SELECT order_id, sku, supplier, revenue, margin FROM sales ORDER BY sku")
    return {"items": home.execute_sql(ITEMS_QUERY), "holds": list_holds(home), "sales": sales, **lists}


@pytest.fixture
def catalog(home):
    """Make release 0.2 write every kind of settled state and a backup, and return the feed's rows."""
    shop, catalog = home.shop, Catalog(home)
    home.sandbox.options.scopes = DEFAULT_SCOPES | ORDER_SCOPES
    for title in ("Krimi", "Spannung"):
        shop.add_collection(title)
    home.write_config(FIELDS, CONFIG_TOML).seed_inventory(**dict.fromkeys(BULK_HOLD_SKUS, 1))
    for sku in (*BULK_HOLD_SKUS, "SOLD", "HIDDEN", "EDITED", "MANUAL", "UNDONE", "JUMP"):
        catalog.set_row(sku)
    catalog.set_row("GENRE", category="Krimi")
    for sku, condition in (("GOOD", "gut"), ("MINT", "neu")):
        catalog.set_row(sku, title="Effi", barcode=ISBN, condition=condition)
    catalog.write_feed()
    home.run_pipelines("products", "prices")

    shop.fulfil_order(place_later_order(home, "SOLD"))
    shop.edit_sku("EDITED", title="The merchant's title")
    shop.edit_sku("MANUAL", price="8.00")
    catalog.set_row("EDITED", title="The feed's second title")
    catalog.set_row("UNDONE", price=12)
    catalog.set_row("HIDDEN", quantity=0)
    catalog.set_row("MINT", quantity=0)
    catalog.write_feed()
    home.run_pipelines("prices")
    home("undo", home.execute_sql("SELECT max(run) FROM changes WHERE sku = 'UNDONE'")[0][0])
    home.run_pipelines("drain", "products", "nightly")
    # Long enough to hide a sold-out product, and to hold a sale that the feed still counts.
    for _ in range(2):
        home.advance_clock(4)
        home.run_pipelines("stock", "nightly")

    catalog.set_row("JUMP", price=40)
    for sku in BULK_HOLD_SKUS:
        catalog.set_row(sku, quantity=0)
    catalog.write_feed()
    home.run_pipelines("stock", "prices", "sales", "nightly", exit_code=3)
    assert [hold[:3] for hold in list_holds(home)] == [
        ("price", False, 1),
        ("stock", False, 1),
        ("stock", True, 30),
    ]
    assert not shop.is_published("HIDDEN")
    assert not shop.get_variant("MINT").is_published
    return catalog


def test_settled_state_is_kept_and_later_changes_follow_from_it(home, catalog):
    shop = home.shop
    home("approve")
    expected_state = read_public_state(home)
    home.upgrade()

    assert read_public_state(home) == expected_state
    assert home.is_noop_run(*ALL_PIPELINES, "sales", exit_code=3)
    assert read_public_state(home) == expected_state
    product_id = int(shop.get_product("GENRE").local_id)
    assert home.execute_sql(f"SELECT sku FROM items WHERE product_id = {product_id}") == [("GENRE",)]

    # This approves what release 0.2 listed, except the sold unit.
    home("approve", "--all")
    catalog.set_row("HIDDEN", quantity=1)
    catalog.set_row("MINT", quantity=1)
    catalog.set_row("FINE", title="Effi", barcode=ISBN, condition="sehr gut")
    catalog.set_row("NEW", category="Krimi")
    catalog.write_feed()
    home.run_pipelines(*ALL_PIPELINES)
    place_later_order(home, "NEW")
    home.run_pipelines("sales")

    assert not any(map(shop.is_for_sale, [*BULK_HOLD_SKUS, "SOLD"]))
    assert all(map(shop.is_for_sale, ["HIDDEN", "MINT", "FINE"]))
    assert {variant.sku for variant in shop.get_product("GOOD").variants} == {"GOOD", "MINT", "FINE"}
    assert shop.get_product("EDITED").title == "The merchant's title"
    assert [shop.get_price(sku) for sku in ("MANUAL", "UNDONE", "JUMP")] == [8, 10, 40]
    assert shop.get_collection_titles("GENRE") == shop.get_collection_titles("NEW") == {"Krimi", "Spannung"}
    assert query_sales(home, "SELECT sku, unit_cost FROM sales ORDER BY sku") == [("NEW", 400), ("SOLD", 400)]
    home("approve", "SOLD")
    home.run_pipelines("stock")
    assert shop.is_for_sale("SOLD")


def test_restored_backup_writes_nothing_and_keeps_the_sales(home, catalog):
    expected_sales = read_public_state(home)["sales"]
    home.upgrade()
    home.restore_backup()
    sales_backup = max(home.home.glob("off the server/sales-*.db"))
    (home.home / "state" / "sales.db").write_bytes(sales_backup.read_bytes())

    assert home.is_noop_run(*ALL_PIPELINES, "sales", exit_code=3)
    assert read_public_state(home)["sales"] == expected_sales


def test_quarantined_creation_at_two_locations_is_not_resent(home):
    home.shop.add_location("Berlin")
    locations = 'locations = { "Shop location" = "here", Berlin = "there" }'
    home.write_config("sku price title", GROSS_PRICES_TOML, feed_settings=locations)
    home.write_feed("A;10;Effi;1;2", headers=["sku", "price", "title", "here", "there"])
    home.sandbox.options.max_variants = 0
    home.run_pipelines("products", exit_code=None)
    assert home.query_item("A", "product_status") == "set_aside"
    home.sandbox.options.max_variants = 100
    home.upgrade()

    assert home.is_noop_run("stock", "products", "drain")
    home("retry", "A")
    home.run_pipelines("products")
    assert (home.shop.get_available("A"), home.shop.get_available("A", "Berlin")) == (1, 2)


def test_collection_write_with_unknown_outcome_is_not_resent(home):
    for title in ("Krimi", "Spannung"):
        home.shop.add_collection(title)
    catalog = Catalog(home.write_config(FIELDS, CONFIG_TOML))
    catalog.set_row("A", category="Krimi")
    catalog.write_feed()

    def lose_all_responses(request):
        if request.has_operation("CollectionAdd"):
            home.sandbox.faults.inject_fault("lost_reply", math.inf)

    home.sandbox.before_request.append(lose_all_responses)
    home.run_pipelines("products", exit_code=1)
    home.sandbox.before_request.clear()
    home.sandbox.faults.clear_faults()
    assert home.query_item("A", "collections_change") is not None
    home.upgrade()
    home.sandbox.clear_requests()
    home.run_pipelines("drain", "products")

    assert len(home.sandbox.list_requests("CollectionAdd")) == 1
    assert home.shop.get_collection_titles("A") == {"Krimi", "Spannung"}
    expected_ids = {collection.local_id for collection in home.shop.collections}
    assert set(json.loads(home.query_item("A", "collections_last"))) == expected_ids


def test_classifier_its_hold_and_a_rejected_prediction_are_kept(home):
    scenario = CatalogScenario(home)
    scenario.add_books(40, is_assigned=True)
    rejected_sku, *other_skus = scenario.add_books(5)
    scenario.sync_collections(exit_code=3)
    home("reject", rejected_sku)
    home("approve")
    expected_holds = list_holds(home)
    home.upgrade()

    home.sandbox.clear_requests()
    scenario.sync_collections(exit_code=3)
    assert home.sandbox.write_requests == []
    assert list_holds(home) == expected_holds
    assert scenario.count_trainings() == 1
    home("approve", "--all")
    scenario.sync_collections()
    assert scenario.list_assigned_skus([rejected_sku, *other_skus]) == other_skus


def test_user_defined_view_and_change_id_sequence_are_kept(home):
    home.write_config().seed_inventory(A=1)
    home.write_feed("A;2")
    home.run_pipelines("stock")
    home.execute_sql("CREATE VIEW my_stock AS SELECT sku, stock_last FROM items")
    ((pruned_id,),) = home.execute_sql("DELETE FROM changes RETURNING id")
    home.upgrade()
    home.write_feed("A;3")
    home.run_pipelines("stock")

    assert home.execute_sql("SELECT * FROM my_stock") == [("A", 3)]
    assert home.execute_sql("SELECT id FROM changes") == [(pruned_id + 1,)]

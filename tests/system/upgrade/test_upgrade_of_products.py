"""The product contents, overrides and open product writes of release 0.2 survive the upgrade."""

import math
import sqlite3

import pytest

from shelfsync.sandbox.model import Weight
from support.harness import GROSS_PRICES_TOML, generate_skus

FIELDS = "sku quantity price title barcode condition vendor weight"
SETTINGS = f"""{GROSS_PRICES_TOML}
[products]
group_by = "{{barcode}}"
options = {{ Zustand = "{{condition}}" }}
update = {{ vendor = "always" }}
"""
ISBN = "9783161484100"


@pytest.fixture
def database_format():
    return 2


def write_rows(home, title="Effi", weight=100, price="10", further_rows=()):
    home.write_feed(
        f"MINT;1;{price};{title};{ISBN};neu;Reclam;{weight}",
        f"GOOD;1;{price};{title};{ISBN};gut;Insel;{weight}",
        f"ALONE;1;{price};{title};;gut;Reclam;{weight}",
        *further_rows,
    )


def get_overrides(home):
    return sorted(home("list", "hand-edited", "--csv").stdout.splitlines())


def test_overrides_and_a_rejected_rewrite_are_kept(home):
    write_rows(home.write_config(FIELDS, SETTINGS))
    home.run_pipelines("products")
    home.shop.edit_sku("MINT", title="Manual")
    home.shop.edit_sku("GOOD", weight=Weight(unit="GRAMS", value=555))
    write_rows(home, "Effi Briest", 200)
    home.run_pipelines("products")
    home.write_config(FIELDS, SETTINGS + 'title = "{title}, gebraucht"\nweight_unit = "kg"')
    home.run_pipelines("products", exit_code=3)
    home("reject", "--hold", home.get_status()["holds"][0]["id"])
    expected_overrides = get_overrides(home)
    assert len(expected_overrides) == 3
    home.upgrade()

    # A respelled price makes the mark rebuild every content.
    write_rows(home, "Effi Briest", 200, price="10.00")
    assert home.is_noop_run("products", "drain")
    assert (get_overrides(home), home.get_status()["holds"]) == (expected_overrides, [])


def test_a_new_size_joins_the_product_of_a_group_whose_rows_have_gone(home):
    headers = ["sku", "title", "price", "quantity", "Style", "Size"]
    settings = GROSS_PRICES_TOML + '[products]\ngroup_by = "{Style}"\noptions = { Size = "{Size}" }'
    home.write_config("sku title price quantity", settings)
    home.write_feed("D-S;Dress;50;1;1001;S", headers=headers)
    home.run_pipelines("products")
    home.upgrade()
    home.write_feed("D-M;Dress;50;1;1001;M", headers=headers)
    home.run_pipelines("products")
    assert [[variant.sku for variant in product.variants] for product in home.shop.products] == [
        ["D-S", "D-M"]
    ]


@pytest.mark.parametrize("operation", ["ProductUpdate", "VariantsAdd"])
def test_a_write_in_flight_is_confirmed_and_not_sent_again(home, operation):
    write_rows(home.write_config(FIELDS, SETTINGS))
    home.run_pipelines("products")

    def lose_responses(request):
        if request.has_operation(operation):
            home.sandbox.faults.inject_fault("lost_reply", math.inf)

    home.sandbox.before_request.append(lose_responses)
    if operation == "ProductUpdate":
        write_rows(home, "Effi Briest")
    else:
        write_rows(home, further_rows=[f"FINE;1;10;Effi;{ISBN};sehr gut;Reclam;100"])
    home.run_pipelines("products", exit_code=1)
    home.sandbox.before_request.clear()
    home.sandbox.faults.clear_faults()
    assert home.get_status()["queues"]["product"]["in_flight"]
    home.upgrade()

    home.run_pipelines("products")
    assert home.execute_sql("SELECT DISTINCT outcome FROM changes WHERE concern = 'product'") == [("done",)]
    product = home.shop.get_product("MINT")
    expected = ("Effi Briest", 2) if operation == "ProductUpdate" else ("Effi", 3)
    assert (product.title, len(product.variants)) == expected
    assert home.is_noop_run("products")


def test_a_listed_rewrite_is_migrated_in_linear_time_and_can_be_approved(home, monkeypatch):
    skus, stale_row_count = generate_skus(60), 20_000
    home.import_rows("sku price title", *(f"{sku};10;Buch {sku}" for sku in skus))
    home.write_config("sku price title", GROSS_PRICES_TOML + '[products]\ntitle = "{title}, gebraucht"')
    home.run_pipelines("products", exit_code=3)
    home("approve")
    home.execute_sql(
        """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
           INSERT INTO shown SELECT 0, n, '' FROM numbers""",
        stale_row_count,
    )
    home.upgrade()

    # SQLite calls the handler once per `stale_row_count` instructions of its virtual machine.
    handler_calls = []
    original_connect = sqlite3.connect

    def connect_with_progress_handler(*arguments, **options):
        db = original_connect(*arguments, **options)
        db.set_progress_handler(lambda: handler_calls.append(None), stale_row_count)
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_with_progress_handler)
        home("approve", "--all")
    # A scan of the listed rows for each queued change takes at least two instructions per pair.
    assert 0 < len(handler_calls) < 2 * len(skus)
    home.run_pipelines("products")
    assert home.shop.get_product(skus[0]).title == f"Buch {skus[0]}, gebraucht"

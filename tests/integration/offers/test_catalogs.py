"""Catalogues: feeds with `enriches`, which describe the items of other feeds by barcode."""

import csv
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

from shelfsync.engine import marking
from shelfsync.store import staging
from support.harness import GROSS_PRICES_TOML
from support.onix_messages import (
    EFFI_ISBN,
    FAUST_ISBN,
    build_elements,
    build_message,
    build_price,
    build_product,
    build_supply,
    build_title,
)

OFFER_FIELDS = "sku barcode condition quantity price"
ENRICHES = 'enriches = "barcode"'
FIXED_PRICE_TOML = GROSS_PRICES_TOML + '[[prices.rules]]\ncondition = "Neu"\nlist_price = true\n'
UNLISTED_ISBN = "9783596294312"


def import_books(harness):
    harness.write_config(OFFER_FIELDS, FIXED_PRICE_TOML, catalog=("barcode title compare_at", ENRICHES))
    harness.write_feed(f"A;{EFFI_ISBN};Neu;1;5", f"B;{FAUST_ISBN};Gut;1;4")
    harness.write_feed(f"{EFFI_ISBN};Effi Briest;12", f"{FAUST_ISBN};Faust;9", feed_name="catalog")
    harness.run_pipelines("products")


def get_titles(harness):
    return {variant.sku: product.title for product in harness.shop.products for variant in product.variants}


def configure_onix_catalog(harness):
    harness.write_config(
        OFFER_FIELDS,
        f"""{FIXED_PRICE_TOML}
        [feeds.catalog]
        source = "catalog.xml"
        settle_seconds = 0
        {ENRICHES}
        columns = {{ barcode = "isbn", title = "title", compare_at = "price" }}""",
    )


def test_titles_come_from_an_onix_file_and_rows_without_one_are_counted_and_listed(harness):
    configure_onix_catalog(harness)
    records = [
        build_product(build_title("Effi Briest"), build_supply(build_price("12.00"))),
        build_product(build_title("Not offered"), build_supply(build_price("9.00")), isbn=UNLISTED_ISBN),
    ]
    (harness.home / "catalog.xml").write_text(build_message(*records))
    harness.write_feed(
        f"new;{EFFI_ISBN};Neu;1;5",
        "used;3-16-148410-X;Gut;1;4",
        f"waiting;{FAUST_ISBN};Gut;1;3",
        f"sold;{FAUST_ISBN};Gut;0;3",
        "bare;;Gut;1;2",
    )
    assert "2 items have no title" in harness("doctor").stdout
    harness.run_pipelines("products")
    assert get_titles(harness) == {"new": "Effi Briest", "used": "Effi Briest"}
    assert harness.get_prices() == {"new": "12.00", "used": "4.00"}
    assert not harness.shop.get_variant("used").compare_at_price
    assert harness.get_status()["lists"]["no-title"] == 2
    assert list(csv.reader(harness("list", "no-title", "--csv").stdout.splitlines()))[1:] == [
        ["bare", "", "main", "bare", "", "it has no barcode to look up in a catalogue"],
        ["waiting", "", "main", "waiting", FAUST_ISBN, "no catalogue has its barcode"],
    ]
    assert "no catalogue has its barcode" in harness("explain", "waiting").stdout

    records.append(build_product(build_title("Faust"), isbn=FAUST_ISBN))
    (harness.home / "catalog.xml").write_text(build_message(*records))
    harness.run_pipelines("products")
    assert harness.shop.get_available_by_sku() == {"new": 1, "used": 1, "waiting": 1}
    assert "1 item has no title" in harness("doctor").stdout
    assert "waiting  Faust" in harness("explain", "faust").stdout


def test_a_changed_record_marks_only_its_items_and_no_stock_run_fetches_it(harness, monkeypatch):
    import_books(harness)
    harness.write_feed(f"{EFFI_ISBN};Effi Briest: Roman;14", f"{FAUST_ISBN};Faust;9", feed_name="catalog")
    fetched_at = harness.get_status()["feeds"]["catalog"]["fetched_at"]
    assert harness.is_noop_run("stock")
    assert harness.get_status()["feeds"]["catalog"]["fetched_at"] == fetched_at

    marked_skus, mark_batch = set(), marking._mark_batch
    monkeypatch.setattr(
        marking, "_mark_batch", lambda marker, skus: marked_skus.update(skus) or mark_batch(marker, skus)
    )
    harness.run_pipelines("products")
    assert marked_skus == {"A"}
    assert get_titles(harness) == {"A": "Effi Briest: Roman", "B": "Faust"}
    assert harness.get_prices() == {"A": "14.00", "B": "4.00"}


def test_a_dated_list_price_applies_on_its_day_without_a_new_file(harness):
    configure_onix_catalog(harness)
    start_date = f"{datetime.now(UTC) + timedelta(days=2):%Y%m%d}"
    price_date = build_elements(PriceDate=build_elements(PriceDateRole="14", Date=start_date))
    supply = build_supply(build_price("12.00"), build_price("14.00", extra_xml=price_date))
    (harness.home / "catalog.xml").write_text(
        build_message(build_product(build_title("Effi Briest"), supply))
    )
    harness.write_feed(f"A;{EFFI_ISBN};Neu;1;5")
    harness.run_pipelines("products")
    assert harness.get_prices() == {"A": "12.00"}
    harness.advance_clock(2.1)
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"A": "14.00"}


def test_an_interrupted_load_is_completed_by_the_next_file(harness, monkeypatch):
    import_books(harness)
    harness.write_feed(f"{EFFI_ISBN};Wrong;99", f"{UNLISTED_ISBN};Other;9", feed_name="catalog")
    with monkeypatch.context() as patch:
        patch.setattr(staging, "ROWS_PER_TRANSACTION", 1)
        patch.setattr(staging, "apply_staged_rows", Mock(side_effect=OSError("disk full")))
        harness("fetch-feeds")
        harness("load-feeds", exit_code=1)
    harness.write_feed(f"{EFFI_ISBN};Effi Briest;12", f"{FAUST_ISBN};Faust I;9", feed_name="catalog")
    harness.run_pipelines("products")
    assert get_titles(harness) == {"A": "Effi Briest", "B": "Faust I"}
    assert harness.get_prices() == {"A": "12.00", "B": "4.00"}
    assert harness.get_status()["feeds"]["catalog"]["skus"] == 2


def test_an_interrupted_first_load_is_completed(harness, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(staging, "apply_staged_rows", Mock(side_effect=OSError("disk full")))
        harness.write_config(None, catalog=("barcode title", ENRICHES))
        harness.write_feed(f"{EFFI_ISBN};Effi Briest", feed_name="catalog")
        harness("fetch-feeds")
        harness("load-feeds", exit_code=1)
    harness("load-feeds")
    assert harness.get_status()["feeds"]["catalog"]["skus"] == 1


def test_a_sku_whose_new_barcode_has_no_record_goes_off_sale(harness):
    import_books(harness)
    harness.write_feed(f"A;{EFFI_ISBN};Neu;1;5", f"B;{UNLISTED_ISBN};Gut;1;4")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0}


def test_a_removed_record_leaves_its_product_as_it_is(harness):
    net_prices_toml = '[prices]\nbasis = "net"\ndefault_tax_rate = 19'
    harness.write_config(OFFER_FIELDS, net_prices_toml, catalog=("barcode title tax_rate", ENRICHES))
    harness.write_feed(f"A;{EFFI_ISBN};Gut;1;10")
    harness.write_feed(f"{EFFI_ISBN};Effi Briest;7", feed_name="catalog")
    harness.run_pipelines("products")
    harness.write_feed(f"{FAUST_ISBN};Faust;7", feed_name="catalog")
    assert harness.is_noop_run("products", "prices", "stock")
    assert harness.get_prices() == {"A": "10.70"}
    assert "has left the catalogue" in harness("list", "set-aside", "--csv").stdout


def test_a_feed_can_become_a_catalog(harness):
    harness.write_config(OFFER_FIELDS, GROSS_PRICES_TOML, catalog=("sku barcode title", ""))
    harness.write_feed(f"A;{EFFI_ISBN};Gut;1;5")
    harness.write_feed(f"{EFFI_ISBN};{EFFI_ISBN};Effi Briest", feed_name="catalog")
    harness.run_pipelines("products")
    assert harness.get_status()["lists"]["no-title"] == 1
    harness.write_config(OFFER_FIELDS, GROSS_PRICES_TOML, catalog=("sku barcode title", ENRICHES))
    harness.run_pipelines("products")
    assert get_titles(harness) == {"A": "Effi Briest"}
    assert harness.get_status()["feeds"]["catalog"]["skus"] == 1
    assert harness.execute_sql("SELECT sku FROM feed_rows WHERE data IS NOT NULL") == [("A",)]

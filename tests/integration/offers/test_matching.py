"""Supplier items that are matched to variants by `match_by`, `sku_map` and `same_by`."""

import csv
import io
import shutil

import pytest

from support.harness import GROSS_PRICES_TOML
from support.stock.scenario import get_sellable_quantity

FIELDS = "sku barcode condition quantity price title"
SAME_BY_TOML = f'{GROSS_PRICES_TOML}[offers]\nsame_by = ["barcode", "condition"]\n'
EFFI, FAUST, LENZ = "9783161484100", "9780306406157", "9783150079553"
TITLES = {EFFI: "Effi Briest", FAUST: "Faust", LENZ: "Lenz", "": "Unknown"}


def build_row(number, price=10, barcode=EFFI, condition="good", quantity=1):
    return number, barcode, condition, quantity, price, TITLES[barcode]


def write_rows(harness, *rows, feed_name="main"):
    """Write `rows`, and a sold-out one that keeps the file from being empty."""
    harness.write_feed(*rows, build_row("filler", barcode=LENZ, quantity=0), feed_name=feed_name)


def configure_same_by(harness, **other_feeds):
    return harness.write_config(FIELDS, SAME_BY_TOML, **other_feeds)


def get_offers(harness):
    """Return the quantity for sale and the price, by SKU."""
    shop = harness.shop
    return {sku: (get_sellable_quantity(shop, sku), shop.get_price(sku)) for sku in harness.get_prices()}


def run_stock(harness, *rows):
    """Run the stock pipeline on `rows`, and return the offer of the shop's only variant."""
    if rows:
        write_rows(harness, *rows)
    harness.run_pipelines("stock")
    (offer,) = get_offers(harness).values()
    return offer


def import_copies(harness, *rows):
    """Import `rows` under `same_by`, and return the SKU of their one variant."""
    write_rows(configure_same_by(harness), *rows)
    harness.run_pipelines("products")
    (sku,) = get_offers(harness)
    return sku


def list_unmatched(harness):
    rows = csv.DictReader(io.StringIO(harness("list", "unmatched", "--csv").stdout.lstrip("\ufeff")))
    return {row["supplier_sku"]: (row["code"], row["candidates"]) for row in rows}


def test_same_items_of_two_suppliers_share_a_generated_sku_that_survives_a_lost_database(harness):
    configure_same_by(harness, b=(FIELDS, ""))
    write_rows(harness, build_row("1", 12), build_row("2", 20, FAUST), build_row("3", 30, condition="new"))
    write_rows(harness, build_row("2", 10, condition="Gut", quantity=2), feed_name="b")
    harness.run_pipelines("products")
    offers = get_offers(harness)
    assert sorted(offers.values()) == [(1, 20), (1, 30), (2, 10)]
    assert all(sku.startswith("SYN-") for sku in offers)
    # After a lost database, the variant is found by this SKU, so no release may change it.
    assert offers["SYN-H32HJJS8BJL4"] == (2, 10)
    assert harness.is_noop_run("stock", "nightly", "products", "prices", "stock")
    shutil.rmtree(harness.home / "state")
    configure_same_by(harness, b=(FIELDS, "")).run_pipelines("products", "stock")
    assert get_offers(harness) == offers


def test_copies_of_one_supplier_are_offered_one_after_the_other_at_their_own_prices(harness):
    rows = [build_row("dear", 12), build_row("cheap", 10)]
    sku = import_copies(harness, *rows)
    observed_offers = set()
    harness.sandbox.after_request.append(lambda _: observed_offers.add(get_offers(harness)[sku]))
    assert run_stock(harness) == (1, 10)
    first_order = harness.shop.sell_units(sku)
    observed_offers.clear()
    assert run_stock(harness) == (1, 12)
    assert (1, 10) not in observed_offers
    harness.shop.fulfil_order(first_order)
    # The booking of the first copy takes nothing from the second.
    assert run_stock(harness, rows[0]) == (1, 12)
    harness.shop.sell_units(sku)
    assert run_stock(harness, *rows) == (0, 12)
    assert run_stock(harness, *rows, build_row("third", 11)) == (1, 11)
    assert max(observed_offers)[0] == 1
    assert "supplier main, article number cheap," in harness("explain", "#1001").stdout
    assert "supplier main, article number dear," in harness("explain", "#1002").stdout


def test_copy_that_replaces_another_is_not_sold_at_the_old_price(harness):
    import_copies(harness, build_row("old", 10))
    assert run_stock(harness, build_row("new", 14)) == (1, 14)


def test_renumbering_writes_nothing_and_frees_no_sold_copy(harness):
    sku = import_copies(harness, build_row("1", 10), build_row("2", 12))
    harness.shop.sell_units(sku)
    assert run_stock(harness) == (1, 12)
    write_rows(harness, build_row("N2", 10), build_row("N1", 12))
    assert harness.is_noop_run("stock", "products")
    harness.shop.sell_units(sku)
    assert run_stock(harness, build_row("R1", 9), build_row("R2", 11))[0] == 0
    # Once the sold numbers are back, another is a further copy.
    assert run_stock(harness, build_row("1", 10), build_row("N1", 12), build_row("R2", 11)) == (1, 11)


def test_regraded_copy_changes_its_variant_and_keeps_its_reservation(harness):
    sku = import_copies(harness, build_row("1", quantity=3))
    harness.shop.sell_units(sku)
    write_rows(harness, build_row("1", 8, condition="acceptable", quantity=3))
    harness.run_pipelines("stock", "products", "stock")
    offers = get_offers(harness)
    assert offers.pop(sku)[0] == 0
    assert list(offers.values()) == [(2, 8)]


def test_turning_same_by_on_merges_and_deletes_nothing(harness):
    rows = [build_row("1", 10), build_row("2", 12), build_row("3", 20, FAUST)]
    write_rows(harness.write_config(FIELDS, GROSS_PRICES_TOML), *rows)
    harness.run_pipelines("products")
    harness.shop.sell_units("3")
    harness.run_pipelines("stock")
    assert configure_same_by(harness).is_noop_run("stock", "products", "prices")
    write_rows(harness, *rows, build_row("4", 22, FAUST), build_row("5", 9))
    harness.run_pipelines("stock", "products")
    assert get_offers(harness) == {"1": (1, 10), "2": (1, 12), "3": (1, 22)}
    assert list_unmatched(harness) == {"5": ("ambiguous", "1, 2")}
    assert harness.get_status()["lists"]["unmatched"] == 1


def test_turning_same_by_off_keeps_the_variants_and_their_reservations(harness):
    rows = [build_row("1", 10), build_row("2", 12)]
    sku = import_copies(harness, *rows)
    harness.shop.sell_units(sku)
    assert run_stock(harness) == (1, 12)
    harness.write_config(FIELDS, f"{GROSS_PRICES_TOML}[offers]")
    assert harness.is_noop_run("stock", "products", "prices")
    assert "2 of 3 items match" in harness("doctor").stdout
    write_rows(harness, *rows, build_row("3", 20, FAUST))
    harness.run_pipelines("products", "stock")
    assert get_offers(harness) == {sku: (1, 12), "3": (1, 20)}


@pytest.mark.parametrize("feed_settings", ["", 'match_by = "barcode"'])
def test_removing_offers_puts_no_copy_on_sale_twice(harness, feed_settings):
    write_rows(
        harness.write_config(FIELDS, SAME_BY_TOML, feed_settings), build_row("1", 10), build_row("2", 12)
    )
    harness.run_pipelines("products")
    (sku,) = get_offers(harness)
    harness.shop.sell_units(sku)
    assert run_stock(harness) == (1, 12)
    harness.write_config(FIELDS, GROSS_PRICES_TOML)
    for pipeline in ("products", "stock", "stock", "products", "stock"):
        harness.run_pipelines(pipeline)
        offers = [offer for offer in get_offers(harness).values() if offer[0]]
        assert offers in ([], [(1, 12)])
    assert offers


@pytest.mark.parametrize(
    ("extra_toml", "numbers"),
    [(SAME_BY_TOML, ("N1", "N2")), (f"{GROSS_PRICES_TOML}[offers]\n", ("1", "2"))],
    ids=["renumbered", "same_by turned off"],
)
def test_renamed_feed_keeps_a_sold_copy_off_sale(harness, extra_toml, numbers):
    sku = import_copies(harness, build_row("1", 10), build_row("2", 12))
    harness.shop.sell_units(sku)
    assert run_stock(harness) == (1, 12)
    write_rows(harness, build_row(numbers[0], 10), build_row(numbers[1], 12))
    config_path = harness.write_config(FIELDS, extra_toml).home / "shelfsync.toml"
    config_path.write_text(config_path.read_text().replace("[feeds.main", "[feeds.renamed"))
    harness.run_pipelines("stock", "products", "stock")
    assert get_offers(harness) == {sku: (1, 12)}


def test_first_method_that_matches_wins_and_an_ambiguous_item_is_held(harness):
    for sku, barcode in {"mapped": "", "effi": EFFI, "faust 1": FAUST, "faust 2": FAUST, "B4": ""}.items():
        harness.shop.add_product(sku, 0, barcode=barcode, price="10")
    settings = 'match_by = ["sku_map", "barcode", "sku"]\nsku_map = "map.csv"'
    harness.write_config("sku barcode quantity", feed_settings=settings)
    map_path = harness.home / "map.csv"
    map_path.write_text("supplier_sku,sku\nB1,mapped\n")
    harness.write_feed(("B1", EFFI, 1), ("B2", "3-16-148410-X", 2), ("B3", FAUST, 3), ("b4", "", 4))
    harness.run_pipelines("stock")
    quantities = {"mapped": 1, "effi": 2, "faust 1": 0, "faust 2": 0, "B4": 4}
    assert {sku: offer[0] for sku, offer in get_offers(harness).items()} == quantities
    assert list_unmatched(harness) == {"B3": ("ambiguous", "faust 1, faust 2")}
    assert "main B2: matched to effi by barcode" in harness("explain", "B2").stdout
    assert "faust 1, faust 2" in harness("explain", "B3").stdout
    assert (
        "3 of 4 items match (1 by sku, 1 by sku_map, 1 by barcode); 1 held"
        in harness("doctor", exit_code=None).stdout
    )

    map_path.write_text("sku;supplier_sku\nmapped;B1\nfaust 2;B3\n")
    harness.run_pipelines("stock")
    assert get_offers(harness)["faust 2"][0] == 3
    map_path.unlink()
    harness.write_feed(("B1", EFFI, 0), ("B2", EFFI, 2), ("B3", FAUST, 3), ("b4", "", 4))
    assert "map.csv cannot be read" in harness.run_pipelines("stock", exit_code=3).stderr
    assert [offer[0] for offer in get_offers(harness).values()] == [0, 2, 0, 3, 4]


def test_supplier_with_several_feeds_is_matched_by_the_feed_that_has_the_barcode(harness):
    harness.write_config(
        "sku barcode condition title",
        SAME_BY_TOML,
        'supplier = "a"',
        stock=("sku quantity", 'supplier = "a"'),
        prices=("sku price", 'supplier = "a"'),
    ).write_feed(("1", EFFI, "good", "Effi"), ("2", EFFI, "good", "Effi Briest"))
    harness.write_feed("1;1", "2;1", feed_name="stock")
    harness.write_feed("1;12", "2;10", feed_name="prices")
    harness.run_pipelines("products")
    assert run_stock(harness) == (1, 10)
    harness.write_feed("1;1", feed_name="stock")
    assert run_stock(harness) == (1, 12)


@pytest.mark.parametrize("is_in_shop", [False, True])
def test_two_suppliers_spellings_of_a_sku_are_one_product(harness, is_in_shop):
    if is_in_shop:
        harness.shop.add_product("BK-1", 0, price="12")
    fields = "sku quantity price title"
    harness.write_config(fields, f"{GROSS_PRICES_TOML}[offers]", b=(fields, "")).write_feed("bk-1;1;12;Effi")
    harness.write_feed("BK-1;2;10;Effi", feed_name="b")
    harness.run_pipelines("products")
    assert run_stock(harness) == (2, 10)
    harness.write_feed("BK-1;0;10;Effi", feed_name="b")
    assert run_stock(harness) == (1, 12)
    # A file that has both spellings has two items.
    harness.write_feed("BK-1;0;10;Effi", "bk-1;3;11;Effi", feed_name="b")
    assert run_stock(harness) == (3, 11)


def test_linked_variant_with_the_price_of_the_dearer_copy_switches_price_first(harness):
    harness.shop.add_product("X", 1, barcode=EFFI, price="12")
    harness.write_config(FIELDS, SAME_BY_TOML, 'match_by = "barcode"')
    assert run_stock(harness, build_row("dear", 12), build_row("cheap", 10)) == (1, 10)


def test_renumbering_of_sold_copies_is_no_mass_change(harness):
    harness.shop.add_product("X", 1, barcode=EFFI, price="10")
    harness.write_config(FIELDS, f"{SAME_BY_TOML}[guards]\nfewest = 1\n", 'match_by = "barcode"')
    run_stock(harness, build_row("old"))
    harness.shop.sell_units("X")
    assert run_stock(harness)[0] == 0
    assert run_stock(harness, build_row("new"))[0] == 0

"""No unit is for sale at an outdated price, and no manual price is lost."""

import math

import pytest

from support.harness import GROSS_PRICES_TOML
from support.price_harness import sync_prices

STOCK_AND_PRICE_FIELDS = "sku quantity price"
FIXED_IF_NEW_TOML = f'{GROSS_PRICES_TOML}[[prices.rules]]\ncondition = "Neu"\nlist_price = true\n'
ONE_AND_TWO_FEEDS = pytest.mark.parametrize("has_price_feed", [False, True], ids=["one feed", "two feeds"])


def record_prices_while_for_sale(harness, sku):
    """Return a set that collects the price of `sku` after each request that leaves it for sale."""
    observed_prices = set()

    def record_price(request):
        if harness.shop.is_for_sale(sku):
            observed_prices.add(str(harness.shop.get_price(sku)))

    harness.sandbox.after_request.append(record_price)
    return observed_prices


def configure_feeds(harness, price_fields, prices_toml, has_price_feed):
    """Map `price_fields` in the stock feed or, with `has_price_feed`, in a feed of their own."""
    if has_price_feed:
        harness.write_config("sku quantity", prices_toml, prices=(f"sku {price_fields}", ""))
    else:
        harness.write_config(f"sku quantity {price_fields}", prices_toml)


def write_feeds(harness, rows, has_price_feed):
    """Write rows of a SKU, a quantity and the price fields to the feeds of `configure_feeds`."""
    if has_price_feed:
        harness.write_feed(*(row[:2] for row in rows))
        harness.write_feed(*((row[0], *row[2:]) for row in rows), feed_name="prices")
    else:
        harness.write_feed(*rows)


@pytest.mark.parametrize(("resolution", "expected_price"), [("approve", "129.00"), ("correct", "1.49")])
def test_severely_underpriced_item_is_off_sale_until_its_price_is_resolved(
    harness, resolution, expected_price
):
    harness.import_rows(f"{STOCK_AND_PRICE_FIELDS} title", "A;1;1,29;Erstausgabe")
    harness.write_feed("A;1;129,00;Erstausgabe")
    harness.run_pipelines("stock")
    observed_prices = record_prices_while_for_sale(harness, "A")
    harness.run_pipelines("stock", "nightly", "products", "prices", "stock")
    assert not harness.shop.is_for_sale("A")
    if resolution == "approve":
        harness("approve", "A")
    else:
        harness.write_feed("A;1;1,49;Erstausgabe")
    harness.run_pipelines("stock")
    assert observed_prices == {expected_price}


@ONE_AND_TWO_FEEDS
def test_restocked_item_gets_its_price_first_and_others_wait_for_the_weekly_run(harness, has_price_feed):
    configure_feeds(harness, "price", GROSS_PRICES_TOML, has_price_feed)
    harness.shop.add_product("A", 0, price="40.00")
    harness.seed_inventory(B=1)
    write_feeds(harness, [("A", 0, 40), ("B", 1, 10)], has_price_feed)
    harness.run_pipelines("stock", "prices")
    observed_prices = record_prices_while_for_sale(harness, "A")
    write_feeds(harness, [("A", 1, 79), ("B", 1, 11)], has_price_feed)
    harness.run_pipelines("stock", "drain", "products", "stock")
    assert (observed_prices, harness.get_prices()["B"]) == ({"79.00"}, "10.00")
    harness.run_pipelines("prices")
    assert harness.get_prices()["B"] == "11.00"


@ONE_AND_TWO_FEEDS
def test_only_a_fixed_price_is_written_by_the_next_stock_run(harness, has_price_feed):
    configure_feeds(harness, "price compare_at condition", FIXED_IF_NEW_TOML, has_price_feed)
    harness.seed_inventory(NEW=1, USED=1)
    write_feeds(harness, [("NEW", 1, 20, 19, "Neu"), ("USED", 1, 10, "", "Gut")], has_price_feed)
    harness.run_pipelines("prices", "stock")
    write_feeds(harness, [("NEW", 1, 20, 26, "Neu"), ("USED", 1, 11, "", "Gut")], has_price_feed)
    harness.run_pipelines("stock")
    assert harness.get_prices() == {"NEW": "26.00", "USED": "10.00"}


@pytest.mark.parametrize("pipeline", ["stock", "prices"])
@pytest.mark.parametrize(
    ("new_config", "expected_prices"),
    [
        pytest.param(
            (STOCK_AND_PRICE_FIELDS, f"{GROSS_PRICES_TOML}markup_percent = 5"), {"10.50"}, id="markup"
        ),
        pytest.param(("sku quantity", ""), set(), id="unmapped"),
    ],
)
def test_unsent_price_is_dropped_when_the_settings_change(harness, new_config, expected_prices, pipeline):
    harness.write_config(STOCK_AND_PRICE_FIELDS, f"{GROSS_PRICES_TOML}markup_percent = 50").seed_inventory(
        A=1
    )
    harness.sandbox.faults.inject_fault("402", math.inf, operation="VariantsUpdate")
    sync_prices(harness, "A;1;10", exit_code=1)
    harness.sandbox.faults.clear_faults()
    observed_prices = record_prices_while_for_sale(harness, "A")
    harness.write_config(*new_config).run_pipelines("drain", pipeline, "drain")
    assert observed_prices - {"10.00"} == expected_prices


def test_held_price_that_the_feed_corrects_before_its_approval_is_not_sent(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1)
    sync_prices(harness, "A;1100")
    harness.write_feed("A;11")
    observed_prices = record_prices_while_for_sale(harness, "A")
    harness("approve", "A")
    harness.run_pipelines("drain")
    assert observed_prices - {"10.00"} == {"11.00"}


def test_manual_price_set_after_the_backup_survives_a_restore(harness):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1)
    sync_prices(harness, "A;11")
    harness("backup")
    harness.shop.edit_sku("A", price="8.00")
    (backup_path,) = (harness.home / "state" / "backups").iterdir()
    backup_path.replace(harness.database_path)
    harness.run_pipelines("prices", "nightly", "prices")
    assert harness.get_prices() == {"A": "8.00"}

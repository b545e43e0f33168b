"""`reject` keeps the shop's value until the feed's value changes, or `retry` revokes the rejection."""

import pytest

from support.harness import GROSS_PRICES_TOML, generate_skus

# Enough to exceed the default anomaly thresholds.
SKUS = generate_skus(40)


def build_feed_rows(default_cells, **cells_by_sku):
    """Return a row with `default_cells` for each of `SKUS`. None in `cells_by_sku` omits that SKU's row."""
    all_cells = dict.fromkeys(SKUS, default_cells) | cells_by_sku
    return [f"{sku};{cells}" for sku, cells in all_cells.items() if cells is not None]


def reject_only_hold(harness):
    """Reject the one open hold, and return the command's stdout."""
    (hold,) = harness.get_status()["holds"]
    return harness("reject", "--hold", hold["id"]).stdout


def list_hold_sizes(harness):
    return [hold["count"] for hold in harness.get_status()["holds"]]


def list_sold_out_skus(harness):
    return [sku for sku, quantity in harness.shop.get_available_by_sku().items() if not quantity]


@pytest.fixture
def synced(harness):
    """Return a harness whose shop and feed both have one unit of each of `SKUS`, at 10.00."""
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).seed_inventory(**dict.fromkeys(SKUS, 1))
    harness.write_feed(*build_feed_rows("1;10"))
    harness.run_pipelines("stock", "prices")
    return harness


def test_rejected_price_keeps_the_item_for_sale_at_the_old_price_until_the_feed_price_changes(harness):
    harness.write_config("sku quantity price cost", GROSS_PRICES_TOML).seed_inventory(A=1)
    for row in ("A;1;10;4", "A;1;999;4"):
        harness.write_feed(row)
        harness.run_pipelines("stock", "prices")
    assert not harness.shop.is_for_sale("A")
    harness("reject", "A")
    for quantity, cost in ((1, 4), (2, 5)):
        harness.write_feed(["A", quantity, 999, cost])
        harness.run_pipelines("stock", "prices", "nightly")
        assert (harness.shop.get_available("A"), harness.get_prices()) == (quantity, {"A": "10.00"})
    assert list_hold_sizes(harness) == []
    harness.write_feed("A;2;12;5")
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"A": "12.00"}


@pytest.mark.parametrize(
    ("retry_arguments", "expected_held_count", "expected_exit_code"),
    [(["S000", "S001"], 2, 0), (["--rejected"], 40, 3)],
)
def test_retry_revokes_a_rejection_only_on_request(
    synced, retry_arguments, expected_held_count, expected_exit_code
):
    synced.write_feed(*build_feed_rows("1;30"))
    synced.run_pipelines("prices", exit_code=3)
    reject_only_hold(synced)
    synced("retry")
    assert synced.is_noop_run("stock", "prices", "nightly", "drain")
    synced("retry", *retry_arguments)
    synced.run_pipelines("prices", exit_code=expected_exit_code)
    assert list_hold_sizes(synced) == [expected_held_count]


def test_rejecting_a_feed_removal_keeps_its_stock_and_restocks_no_sold_unit(harness):
    harness.write_config(other=("sku quantity", "")).seed_inventory(A=1, B=1, C=2, D=1)
    harness.write_feed("A;1")
    harness.write_feed("B;1", "C;2", "D;1", feed_name="other")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("B")
    harness.run_pipelines("nightly")
    harness.write_config().run_pipelines("stock", exit_code=3)
    reject_only_hold(harness)
    harness.sell_and_fulfil("C")
    harness.run_pipelines("stock", "nightly", "stock")
    harness.run_stock_for_days(2)
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0, "C": 1, "D": 1}
    harness.write_config(other=("sku quantity", "")).run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0, "C": 1, "D": 1}


def test_rejected_zeros_acknowledge_no_sale_and_expire_when_the_feed_is_corrected(synced):
    synced.sell_and_fulfil("S000")
    synced.run_pipelines("nightly")
    synced.write_feed(*build_feed_rows("0;10"))
    synced.run_pipelines("stock", exit_code=3)
    reject_only_hold(synced)
    for price in (10.1, 10.2, 10.3):
        synced.write_feed(*build_feed_rows("0;10", S005=f"0;{price}"))
        synced.run_stock_for_days(1)
        synced.run_pipelines("nightly")
    assert sum(synced.shop.get_available_by_sku().values()) == 39
    synced.write_feed(*build_feed_rows("1;10", S001="0;10"))
    synced.run_pipelines("stock")
    assert list_sold_out_skus(synced) == ["S000", "S001"]


def test_rejection_of_a_removed_row_expires_when_the_row_returns_with_zero(synced):
    removed_rows = dict.fromkeys(SKUS[:30])
    synced.write_feed(*build_feed_rows("1;10", **removed_rows))
    synced.run_pipelines("stock", exit_code=3)
    reject_only_hold(synced)
    synced.write_feed(*build_feed_rows("1;10", **removed_rows | {"S003": "0;10"}))
    synced.run_pipelines("stock")
    assert list_sold_out_skus(synced) == ["S003"]


def test_rejected_increase_is_not_sent_but_a_later_zero_is(synced):
    synced.write_feed(*build_feed_rows("500;10"))
    synced.run_pipelines("stock", exit_code=3)
    synced("approve")
    synced("reject", "--all")
    synced.write_feed(*build_feed_rows("500;10", S002="0;10"))
    synced.run_pipelines("stock", "nightly", "stock")
    assert synced.shop.get_available_by_sku() == dict.fromkeys(SKUS, 1) | {"S002": 0}


def test_rejecting_most_of_a_bulk_hold_does_not_release_the_rest(synced):
    synced.write_feed(*build_feed_rows("0;10"))
    synced.run_pipelines("stock", exit_code=3)
    synced("reject", *SKUS[:30])
    synced.write_feed(*build_feed_rows("0;10", S035="0;10.1"))
    synced.run_pipelines("stock", exit_code=3)
    assert set(synced.shop.get_available_by_sku().values()) == {1}


def test_value_that_changed_since_the_listing_is_not_rejected(synced):
    synced.write_feed(*build_feed_rows("1;12"))
    synced.run_pipelines("prices", exit_code=3)
    synced("approve")
    synced.write_feed(*build_feed_rows("1;12", S039="1;45"))
    synced.run_pipelines("prices", exit_code=3)
    assert "S039  price 10.00 → 45.00" in synced("reject", "--all", exit_code=3).stdout
    assert list_hold_sizes(synced) == [1]


def test_rejecting_a_held_reservation_keeps_the_unit_off_sale(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    harness.sell_and_fulfil("A")
    harness.run_pipelines("nightly")
    harness.advance_clock(8)
    harness.run_pipelines("nightly")
    assert "1 sold copy stays off sale" in reject_only_hold(harness)
    harness.run_pipelines("nightly", "stock")
    assert (harness.shop.get_available("A"), list_hold_sizes(harness)) == (0, [])


def test_new_product_is_not_created_at_a_price_from_a_rejected_file(harness):
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML)
    harness.seed_inventory(**dict.fromkeys(SKUS, 1))
    harness.write_feed(*build_feed_rows("1;10;Effi"))
    harness.run_pipelines("products", "prices")
    harness.write_feed(*build_feed_rows("1;6;Effi"), "NEW;1;6;Stine")
    harness.run_pipelines("prices", exit_code=3)
    assert "1 price or product change from that file" in reject_only_hold(harness)
    harness.run_pipelines("products")
    assert not harness.shop.has_sku("NEW")
    harness.write_feed(*build_feed_rows("1;10;Effi"), "NEW;1;9;Stine")
    harness.run_pipelines("products")
    assert (harness.shop.is_for_sale("NEW"), harness.get_prices()["NEW"]) == (True, "9.00")


def test_rejected_price_keeps_a_single_supplier_item_for_sale_when_suppliers_compete(harness):
    fields = "sku quantity price cost"
    harness.write_config(fields, GROSS_PRICES_TOML + '[offers]\nchoose = "cheapest"', other=(fields, ""))
    harness.seed_inventory(A=1, B=1)
    harness.write_feed("A;1;1000;500")
    harness.write_feed("B;1;10;5", feed_name="other")
    harness.run_pipelines("stock")
    harness("reject", "A")
    assert harness("explain", "A").stdout.splitlines()[0].endswith("the next stock run checks it")
    harness.run_pipelines("stock")
    assert (harness.shop.is_for_sale("A"), harness.get_prices()["A"]) == (True, "10.00")

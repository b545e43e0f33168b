"""`products.hide_sold_out_after_days`: unpublishing sold-out products, and publishing them again."""

import pytest

from support.harness import GROSS_PRICES_TOML

HIDE_TOML = "[products]\nhide_sold_out_after_days = 3\n"
# These tests let days pass without a new file.
NO_EXPIRY_TOML = "off_sale_after_hours = inf"


def run_nightly_after(harness, days):
    """Advance the clock by slightly more than `days`, and run the stock and nightly pipelines."""
    harness.advance_clock(days + 0.01)
    harness.run_pipelines("stock", "nightly")


def sync_stock(harness, *rows):
    harness.write_feed(*rows)
    harness.run_pipelines("stock")


@pytest.fixture
def hidden_harness(harness):
    """A harness in which A is hidden, B has stock, and NOT_IN_FEED is sold out."""
    harness.write_config(extra_toml=HIDE_TOML, feed_settings=NO_EXPIRY_TOML)
    harness.seed_inventory(A=1, B=1, NOT_IN_FEED=0)
    sync_stock(harness, "A;0", "B;1")
    run_nightly_after(harness, 3)
    assert [harness.shop.is_published(sku) for sku in ("A", "B", "NOT_IN_FEED")] == [False, True, True]
    return harness


def test_product_is_hidden_only_after_the_configured_days_and_despite_earlier_stock_writes(harness):
    harness.write_config(extra_toml=HIDE_TOML).seed_inventory(A=0)
    sync_stock(harness, "A;1")
    sync_stock(harness, "A;0")
    run_nightly_after(harness, 2)
    assert harness.shop.is_published("A")
    run_nightly_after(harness, 1)
    assert not harness.shop.is_published("A")
    assert harness.is_noop_run("stock")


def test_stock_run_that_restocks_a_hidden_product_publishes_it(hidden_harness):
    harness = hidden_harness
    assert "hidden until it has stock" in harness("explain", "A").stdout.splitlines()[0]
    assert harness.is_noop_run("stock", "nightly")
    sync_stock(harness, "A;2", "B;1")
    assert harness.shop.is_for_sale("A", 2)
    assert list(harness.shop.get_product("A").tags) == []
    assert harness("explain", "A").stdout.startswith("For sale: 2")
    assert harness.is_noop_run("stock", "nightly")


def test_product_that_the_merchant_unpublished_or_drafted_stays_off_sale(harness):
    harness.write_config(extra_toml=HIDE_TOML).seed_inventory(A=0, B=0)
    sync_stock(harness, "A;0", "B;0")
    harness.shop.edit_sku("A", published=False)
    run_nightly_after(harness, 4)
    harness.shop.edit_sku("B", status="DRAFT")
    sync_stock(harness, "A;1", "B;1")
    run_nightly_after(harness, 1)
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 1}
    assert not any(harness.shop.is_for_sale(sku) for sku in "AB")


def test_hidden_product_that_the_merchant_published_is_no_longer_managed(hidden_harness):
    harness = hidden_harness
    harness.shop.edit_sku("A", published=True)
    harness.run_pipelines("nightly")
    run_nightly_after(harness, 1)
    assert harness.shop.is_published("A")
    harness.shop.edit_sku("A", published=False)
    sync_stock(harness, "A;1", "B;1")
    run_nightly_after(harness, 1)
    assert not harness.shop.is_published("A")


def test_hidden_products_are_published_when_the_setting_is_removed(hidden_harness):
    hidden_harness.write_config().run_pipelines("nightly")
    assert hidden_harness.shop.is_published("A")


def test_hidden_product_is_published_again_after_the_database_is_lost(hidden_harness):
    harness = hidden_harness
    harness.advance_clock(5)
    for path in harness.database_path.parent.glob("shelfsync.db*"):
        path.unlink()
    harness.write_config(extra_toml=HIDE_TOML).run_pipelines("stock", "nightly")
    # After a lost database, a zero may be a feed error until it is a day old and the next file has it too.
    harness.run_stock_for_days(1.1)
    sync_stock(harness, "B;1", "A;0")
    sync_stock(harness, "A;1", "B;1")
    assert harness.shop.is_for_sale("A")


def test_stock_of_another_variant_or_location_or_the_ignore_tag_prevents_hiding(harness):
    other_location = harness.shop.add_location("Keller")
    harness.write_config(extra_toml=HIDE_TOML, feed_settings='location = "Shop location"')
    harness.seed_inventory(A=0, B=0, IGNORED=0)
    harness.shop.add_variant(harness.shop.get_product("A"), "A2", 1)
    harness.shop.set_quantity("B", 1, other_location)
    harness.shop.add_tags("IGNORED", "shelfsync-ignore")
    sync_stock(harness, "A;0", "B;0", "IGNORED;0")
    run_nightly_after(harness, 4)
    assert all(map(harness.shop.is_published, ("A", "B", "IGNORED")))


def test_content_update_leaves_a_hidden_product_hidden(harness):
    harness.import_rows("sku quantity price title", "A;1;5;Effi", extra_toml=HIDE_TOML)
    harness.sell_and_fulfil("A")
    run_nightly_after(harness, 4)
    harness.write_feed("A;1;5;Effi Briest")
    for pipeline in ("products", "nightly"):
        harness.run_pipelines(pipeline)
        assert (harness.shop.get_product("A").title, harness.shop.is_published("A")) == ("Effi Briest", False)


def test_stock_that_is_blocked_by_a_held_price_prevents_hiding(harness):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML + HIDE_TOML, NO_EXPIRY_TOML)
    harness.seed_inventory(A=2, B=1)
    sync_stock(harness, "A;2;10", "B;1;10")
    sync_stock(harness, "A;2;900", "B;0;10")
    run_nightly_after(harness, 4)
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 0}
    assert [harness.shop.is_published(sku) for sku in "AB"] == [True, False]

"""Linking a SKU that the shop and the feed spell differently."""

import pytest

from support.harness import GROSS_PRICES_TOML, build_rows

PRODUCT_FIELDS = "sku quantity price title"
FEED_SKUS_BY_SHOP_SKU = {
    "bk-71ä": "BK-71Ä",
    "BK-\u200b72Ä": "BK-72Ä",
    "BK-73A\u0308": "BK-73Ä",
    "\u00adBk-74Ä\u00a0": "BK-74Ä",
}


@pytest.mark.parametrize("is_row_added_after_snapshot", [False, True])
def test_skus_match_ignoring_case_invisible_characters_and_unicode_form(harness, is_row_added_after_snapshot):
    harness.write_config(PRODUCT_FIELDS, GROSS_PRICES_TOML).seed_inventory(OTHER=1)
    variants = [harness.shop.add_product(sku, 1).variants[0] for sku in FEED_SKUS_BY_SHOP_SKU]
    feed_skus = FEED_SKUS_BY_SHOP_SKU.values()
    if is_row_added_after_snapshot:
        harness.write_feed("OTHER;1;10;X")
        harness.run_pipelines("products")
    harness.write_feed("OTHER;1;10;X", *build_rows(feed_skus, 1, 11, "Effi"))
    harness.run_pipelines("products", "prices")
    assert harness.run_pipelines("nightly").stderr == ""
    harness.write_feed("OTHER;1;10;X", *build_rows(feed_skus, 0, 11, "Effi"))
    harness.run_pipelines("stock")
    assert len(harness.shop.products) == len(variants) + 1
    assert {(variant.price, harness.shop.can_sell(variant)) for variant in variants} == {(11, False)}


def test_case_change_in_the_feed_keeps_the_links_and_reservations(harness):
    harness.import_rows(PRODUCT_FIELDS, "a1;1;5;Effi", "b1;1;5;Stine")
    harness.sell_and_fulfil("a1")
    harness("mark-drift")
    harness.write_feed("A1;1;5;Effi", "B1;1;5;Stine")
    assert harness.is_noop_run("stock", "products", "nightly", "products")
    harness.write_feed("A1;1;5;Effi", "B1;2;5;Stine")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"a1": 0, "b1": 2}


def test_two_spellings_in_the_feed_stay_distinct_after_one_row_is_removed(harness):
    harness.write_config().seed_inventory(ab=1)
    for rows in (["ab;1", "AB;5"], ["AB;5"]):
        harness.write_feed(*rows)
        harness.run_pipelines("stock", "nightly", "stock")
    assert harness.shop.get_available_by_sku() == {"ab": 0}


def test_spelling_that_matches_two_variants_is_linked_to_neither(harness):
    harness.write_config().seed_inventory(ab=1, AB=2)
    harness.write_feed("Ab;5")
    assert harness.is_noop_run("stock", "nightly", "stock")

"""How a catalogue's record and a supplier's row combine, and which settings a catalogue accepts."""

from decimal import Decimal

import msgspec
import pytest

from shelfsync.core.errors import ParseError
from shelfsync.offers.listing import Listing, ListingBatch
from support.in_memory_feeds import InMemoryFeedView, build_config, build_feed_table, build_rows

ISBN = "9783161484100"


def build_catalog_table(fields, **settings):
    return build_feed_table(f"barcode {fields}", enriches="barcode", **settings)


def build_enriched_listing(field, offer_line, *record_cells):
    """Return a listing with one catalogue for each of `record_cells`, each of which has a record for ISBN."""
    catalog_tables = {f"catalog{index}": build_catalog_table(field) for index in range(len(record_cells))}
    feeds = build_config(main=build_feed_table(f"barcode {field}"), **catalog_tables).feeds
    views = {"main": InMemoryFeedView(feeds["main"], {"A": build_rows(feeds["main"], offer_line)})}
    for name, cell in zip(catalog_tables, record_cells, strict=True):
        records = build_rows(feeds[name], f"{ISBN};{cell}")
        views[name] = InMemoryFeedView(feeds[name], {ISBN: records, "n/a": records})
    return Listing(ListingBatch(views, ["A"]), "A")


@pytest.mark.parametrize(
    ("offer_line", "record_cells", "expected"),
    [
        (f"{ISBN};Own", ["First"], "Own"),
        (f"{ISBN};", ["First", "Second"], "First"),
        (f"{ISBN};", ["", "Second"], "Second"),
        ("3-16-148410-X;", ["First"], "First"),
        ("n/a;", ["First"], ""),
    ],
)
def test_the_first_catalog_with_a_value_fills_a_blank(offer_line, record_cells, expected):
    assert build_enriched_listing("vendor", offer_line, *record_cells).get_text("vendor") == expected


@pytest.mark.parametrize(("own_rate", "expected"), [("", 7), ("0", 0), ("19", 19)])
def test_a_suppliers_tax_rate_comes_first_even_if_it_is_zero(own_rate, expected):
    assert build_enriched_listing("tax_rate", f"{ISBN};{own_rate}", "7").get_number("tax_rate") == expected


def test_a_net_list_price_needs_a_tax_rate():
    feed = build_config(catalog=build_catalog_table("list_price tax_rate", basis="net")).feeds["catalog"]
    taxed_row, untaxed_row = build_rows(feed, f"{ISBN};10;7", f"{ISBN};10;")
    assert taxed_row.get_number("list_price") == Decimal("10.70")
    with pytest.raises(ParseError, match="no tax_rate"):
        untaxed_row.get_number("list_price")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (build_feed_table("sku title", enriches="barcode"), "map a barcode column"),
        (build_catalog_table("quantity"), "has no quantity"),
        (build_catalog_table("price"), "map it as list_price"),
        (build_catalog_table("title", sku_prefix="A-"), "sku_prefix has no effect"),
        (build_feed_table("sku", products={"conditions": {}}), "feeds.main.products: conditions applies"),
        (build_feed_table("sku", products={"status": "gone"}), "feeds.main.products: .*status"),
        (build_feed_table("sku", products={"options": {"a": "{b}"}}), "feeds.main.products: options need"),
    ],
)
def test_invalid_settings_are_refused(table, expected):
    with pytest.raises(msgspec.ValidationError, match=expected):
        build_config(main=table)


def test_overrides_replace_keys_and_merge_update_policies():
    config = build_config(
        '[products]\ngroup_by = "{a}"\noptions = { b = "{b}" }\nupdate = { title = "never" }',
        main=build_feed_table("sku", products={"group_by": "", "update": {"image": "always"}}),
    )
    settings = config.get_product_settings("main")
    assert (settings.options, settings.group_by) == ({}, "")
    assert settings.update == {"title": "never", "image": "always"}

import msgspec
import pytest

from support.in_memory_feeds import build_config, build_feed_table

SAME_BY = 'offers.same_by = ["barcode", "condition"]'
BARCODE_SHOP = 'shop.match_by = "barcode"'


@pytest.mark.parametrize(
    ("toml", "fields", "settings", "is_matched"),
    [
        ("", "sku barcode", {}, False),
        ("", "sku barcode", {"match_by": ["sku"]}, False),
        (BARCODE_SHOP, "sku barcode", {"match_by": "barcode"}, False),
        (SAME_BY, "sku barcode", {}, False),
        (SAME_BY, "sku barcode", {"constants": {"condition": "new"}}, True),
        ("", "barcode", {"match_by": "barcode"}, True),
        ("", "sku", {"sku_map": "map.csv"}, True),
    ],
)
def test_feed_is_matched_only_if_its_key_is_not_the_shops(toml, fields, settings, is_matched):
    assert bool(build_config(toml, a=build_feed_table(fields, **settings)).matched_feeds) is is_matched


@pytest.mark.parametrize(
    ("toml", "fields", "settings", "expected_text"),
    [
        ("", "sku", {"match_by": "barcode"}, "map a barcode column"),
        ("", "sku", {"match_by": ["sku_map"]}, "set sku_map to a file"),
        ("", "sku", {"match_by": "sku", "sku_map": "map.csv"}, "set sku_map to a file"),
        (BARCODE_SHOP, "sku barcode", {"match_by": "sku"}, "the shop has no SKUs"),
        (f"{BARCODE_SHOP}\n{SAME_BY}", "sku barcode", {}, "offers.same_by must be"),
        (SAME_BY, "barcode condition", {"match_by": "barcode"}, "needs columns.sku"),
        ('offers.same_by = ["isbn"]', "sku", {}, "the fields are barcode"),
        ('offers.same_by = ["condition"]', "sku", {}, "would merge unrelated items"),
    ],
)
def test_invalid_settings_of_a_feed_are_rejected(toml, fields, settings, expected_text):
    with pytest.raises(msgspec.ValidationError, match=expected_text):
        build_config(toml, a=build_feed_table(fields, **settings))


@pytest.mark.parametrize(
    ("fields", "settings", "expected_text"),
    [
        ("sku", {"match_by": "sku"}, "set them on one feed only"),
        ("barcode", {}, "feeds.b.columns.sku is missing"),
        ("sku", {"sku_prefix": "B-"}, "one sku_prefix"),
    ],
)
def test_feeds_of_one_supplier_must_agree(fields, settings, expected_text):
    first_table = build_feed_table("sku barcode", match_by="barcode")
    with pytest.raises(msgspec.ValidationError, match=expected_text):
        build_config(a=first_table, b=build_feed_table(fields, supplier="a", **settings))

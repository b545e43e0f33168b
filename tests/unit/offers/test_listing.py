import pytest

from shelfsync.core.errors import FeedConflictError, ParseError
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.supplier_selection import SupplierSelector
from support.in_memory_feeds import build_config, build_feed_table, build_listing

GROSS_PRICES = 'prices.basis = "gross"\n'


def build_two_feed_config(fields, toml=""):
    return build_config(GROSS_PRICES + toml, first=build_feed_table(fields), second=build_feed_table(fields))


def build_supplier_listing(first_line, second_line, stored_supplier=None):
    """Return a listing with two suppliers. A line is `sku;quantity;price;title;barcode`."""
    config = build_two_feed_config("sku quantity price title barcode", 'offers.choose = "cheapest"')
    stored_suppliers = {"A": SupplierItem(stored_supplier)} if stored_supplier else {}
    selector = SupplierSelector(config, (), lambda skus: stored_suppliers)
    return build_listing(config, selector, first=[first_line], second=[second_line])


def test_fields_of_different_feeds_are_joined():
    config = build_config(
        GROSS_PRICES, first=build_feed_table("sku price"), second=build_feed_table("sku title")
    )
    listing = build_listing(config, first=["A;5"], second=["A;Effi"])
    assert (listing.get_number("price"), listing.get_text("title")) == (5, "Effi")
    assert (listing.get_source_feed("title"), listing.get_source_feed("author")) == ("second", None)


def test_blank_value_differs_from_a_missing_field():
    listing = build_listing(build_two_feed_config("sku title"), first=["A;"], second=["A;"])
    assert (listing.get_text("title"), listing.get_text("author")) == ("", None)
    assert (listing.get_column_text("title"), listing.get_column_text("author")) == ("", None)


@pytest.mark.parametrize("second_line", ["A;5", "A;"])
def test_equal_or_blank_value_in_another_feed_is_no_conflict(second_line):
    listing = build_listing(build_two_feed_config("sku price"), first=["A;5"], second=[second_line])
    assert listing.get_number("price") == 5


@pytest.mark.parametrize(
    "lines_by_feed",
    [{"first": ["A;5"], "second": ["A;6"]}, {"first": ["A;5", "A;6"]}],
    ids=["two feeds", "two rows"],
)
def test_different_prices_are_a_conflict(lines_by_feed):
    with pytest.raises(FeedConflictError):
        build_listing(build_two_feed_config("sku price"), **lines_by_feed).get_number("price")


def test_first_duplicate_row_wins_for_a_descriptive_field():
    listing = build_listing(build_two_feed_config("sku vendor"), first=["A;Insel", "A;Reclam"])
    assert listing.get_text("vendor") == "Insel"


def test_removed_sku_differs_from_one_that_the_feed_never_had():
    listing = build_listing(build_two_feed_config("sku title"), first=[])
    assert (listing.is_removed_from_feed("first"), listing.is_removed_from_feed("second")) == (True, False)
    assert listing.has_ever_had_field("title")
    assert listing.get_text("title") is None


@pytest.mark.parametrize(
    ("fields", "line", "expected"),
    [("sku active", "A;no", True), ("sku active", "A;yes", False), ("sku active quantity", "A;no;1", False)],
)
def test_only_a_feed_without_quantities_withdraws_a_sku(fields, line, expected):
    assert build_listing(build_two_feed_config(fields), first=[line]).is_withdrawn() is expected


def test_price_follows_the_selected_supplier_and_the_title_follows_the_first_feed():
    listing = build_supplier_listing("A;1;9;Effi;", "A;1;8;Effi Briest;")
    assert (listing.get_selected_item().supplier, listing.get_number("price"), listing.get_text("title")) == (
        "second",
        8,
        "Effi",
    )
    assert listing.assume_item(SupplierItem("first")).get_number("price") == 9


def test_stored_supplier_takes_precedence_over_the_feed_rows():
    assert build_supplier_listing("A;1;9;Effi;", "A;1;8;Effi;", "first").get_number("price") == 9


def test_supplier_with_a_different_product_is_not_selected():
    listing = build_supplier_listing("A;1;9;Effi Briest;9783161484100", "A;1;8;Faust;9780306406157")
    assert listing.get_selected_item().supplier == "first"
    with pytest.raises(ParseError, match=r"feeds\.second\.sku_prefix"):
        listing.validate_supplier_identity("second")

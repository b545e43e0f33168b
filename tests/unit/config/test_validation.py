"""Each invalid configuration is rejected with a message that names the offending key."""

import msgspec
import pytest

from support.in_memory_feeds import build_config, build_feed_table

GROSS_PRICES = 'prices.basis = "gross"\n'


@pytest.mark.parametrize(
    ("fields", "settings", "expected_text"),
    [
        ("title", {}, "columns.sku"),
        ("sku titel", {}, "columns.titel: did you mean title?"),
        ("sku", {"columns": {"sku": "a", "title": ["b", "c"]}}, "columns.title"),
        ("sku title", {"constants": {"title": "x"}}, "title is both"),
        ("sku", {"constants": {"barcode": "1"}}, "constants.barcode"),
        ("sku", {"constants": {"quantity": "1"}}, "constants.quantity"),
        ("sku", {"header": False}, "header = false"),
        ("sku sale_price", {}, "columns.sale_price"),
        ("sku", {"tax_codes": {"A": 101}}, "tax_codes.A must be between 0 and 100, not 101"),
        ("sku", {"exchange_rate": 2}, "exchange_rate"),
        ("sku", {"exchange_rate": 0, "currency": "USD"}, "exchange_rate"),
        ("sku", {"fill_by": "Handle"}, "fill_down"),
        ("sku", {"source": "gopher://example.com/feed"}, "source"),
        ("sku", {"password": "plain"}, ".env"),
        ("sku", {"encoding": "latin-99"}, "'latin-99'"),
        ("sku", {"whole_shop": True, "changes_only": True}, "whole_shop or changes_only"),
        ("sku", {"location": "Berlin", "locations": {"Berlin": "a"}}, "location is for"),
        ("sku", {"locations": {"Berlin": "a", "Hamburg": "A"}}, "locations has 'a' twice"),
        ("sku", {"locations": {"Berlin": "a", "BERLIN": "b"}}, "locations names"),
        ("sku quantity", {"locations": {"Berlin": "a"}}, "columns.quantity"),
        ("sku location", {}, "columns.location"),
        ("sku quantity location", {"changes_only": True}, "changes_only"),
        ("sku quantity location", {"whole_shop": True}, "whole_shop"),
    ],
)
def test_invalid_feed_is_rejected(fields, settings, expected_text):
    with pytest.raises(msgspec.ValidationError) as error:
        build_config(main=build_feed_table(fields, **settings))
    assert expected_text in str(error.value)


@pytest.mark.parametrize(
    ("toml", "expected_text"),
    [
        ("", "[prices]"),
        ('prices.basis = "net"', "prices.default_tax_rate"),
        (GROSS_PRICES + "prices.markup_percent = -100", "markup_percent"),
        (GROSS_PRICES + "prices.add = nan", "add must be"),
        (GROSS_PRICES + "prices.min_margin = 1", "cost column"),
        (GROSS_PRICES + 'prices.rules = [{ feed = "other" }]', "'other'"),
        (GROSS_PRICES + 'prices.rules = [{ vendor = "Insel" }]', "vendor column"),
        (GROSS_PRICES + "prices.rules = [{ max_percent_of_list = 90 }]", "list_price column"),
        (GROSS_PRICES + "prices.rules = [{ list_price = true, add = 1 }]", "remove add"),
        (GROSS_PRICES + 'offers.choose = ["other"]', "offers.choose"),
        (GROSS_PRICES + 'products.tax_collections = { 7 = "Books" }', "tax_rate column"),
        (GROSS_PRICES + 'products.options = { Size = "{size}" }', "group_by"),
        (GROSS_PRICES + 'products.group_by = "barcode"', '"{barcode}"'),
        ('products = { group_by = "{title}", options = { A = "1", B = "2", C = "3", D = "4" } }', "allows 3"),
        (GROSS_PRICES + 'products.update = { titel = "never" }', "update.titel"),
        (GROSS_PRICES + 'collections.choices = ["Krimi", "krimi"]', "'krimi'"),
        (GROSS_PRICES + 'collections.choices = ["no_match"]', "NO_MATCH"),
        (GROSS_PRICES + 'collections = { choices = [], descriptions = { Krimi = "x" } }', "'Krimi'"),
        (GROSS_PRICES + 'collections = { choices = [], prompt_mode = "replace" }', "prompt_file"),
        (GROSS_PRICES + "collections = { choices = [], rules = [{ collections = [] }] }", "language_not"),
        (
            GROSS_PRICES + 'collections = { choices = [], rules = [{ language = "en", collections = [] }] }',
            "language column",
        ),
    ],
)
def test_invalid_section_is_rejected(toml, expected_text):
    with pytest.raises(msgspec.ValidationError) as error:
        build_config(toml, main=build_feed_table("sku price"))
    assert expected_text in str(error.value)


@pytest.mark.parametrize("name", ["Bücher 7%", "Ermäßigte MwSt", "Reduced VAT", "Livres 5,5 percent"])
def test_tax_collection_under_products_collections_is_rejected(name):
    toml = f'prices = {{ basis = "gross", default_tax_rate = 5.5 }}\nproducts.collections = ["{name}"]'
    with pytest.raises(msgspec.ValidationError) as error:
        build_config(toml, main=build_feed_table("sku tax_rate"))
    assert name in str(error.value)
    assert "products.tax_collections" in str(error.value)


@pytest.mark.parametrize(
    ("fields", "name", "toml"),
    [
        pytest.param("sku tax_rate", "Sale 20%", "", id="percentage is not a tax rate"),
        pytest.param("sku", "Bücher 7%", "", id="all rows have the same rate"),
        pytest.param(
            "sku tax_rate", "Steuerrecht", 'products.tax_collections = { 7 = "Books" }', id="explicit table"
        ),
    ],
)
def test_other_names_under_products_collections_are_accepted(fields, name, toml):
    config = build_config(f'products.collections = ["{name}"]\n{toml}', main=build_feed_table(fields))
    assert config.products.collections == [name]


def test_location_columns_become_the_quantity_columns():
    config = build_config(main=build_feed_table("sku", locations={"Berlin": ["a", "b"], "Hamburg": "c"}))
    assert config.feeds["main"].list_columns("quantity") == ["a", "b", "c"]
    assert config.feeds["main"].list_location_names() == ["berlin", "hamburg"]


def test_required_columns_include_filters_and_omit_excluded_fields():
    feed = build_config(main=build_feed_table("sku author", only={"3": "x"}, skip={"sku": "y"})).feeds["main"]
    assert feed.list_required_columns() == ["sku", "author", 3]
    assert feed.list_required_columns(excluded_fields=["author"]) == ["sku", 3]

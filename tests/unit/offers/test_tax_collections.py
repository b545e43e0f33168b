import pytest

from shelfsync.core.errors import ParseError
from shelfsync.offers.tax_collections import TaxCollectionResolver
from support.in_memory_feeds import build_config, build_feed_table, build_listing

TAX_COLLECTIONS = 'products.tax_collections = { 7 = "Books", "5,5" = "Livres" }\n'


def get_memberships(toml, tax_rate_cell):
    config = build_config(toml, main=build_feed_table("sku tax_rate"))
    return TaxCollectionResolver(config).get_memberships(build_listing(config, main=[f"A;{tax_rate_cell}"]))


@pytest.mark.parametrize(
    ("cell", "expected_collection"),
    [("7,0", "Books"), ("5.5 %", "Livres"), ("", "Books"), ("19", None), ("0", None)],
)
def test_product_belongs_only_in_the_collection_of_its_rate(cell, expected_collection):
    toml = TAX_COLLECTIONS + 'prices = { basis = "gross", default_tax_rate = 7 }'
    assert get_memberships(toml, cell) == {name: name == expected_collection for name in ("Books", "Livres")}


def test_missing_rate_is_an_error_only_with_tax_collections():
    assert get_memberships("", "") == {}
    with pytest.raises(ParseError, match=r"prices\.default_tax_rate"):
        get_memberships(TAX_COLLECTIONS, "")


def test_tax_collection_is_not_a_default_collection():
    toml = TAX_COLLECTIONS + 'products.collections = ["Books", "New"]'
    config = build_config(toml, main=build_feed_table("sku tax_rate"))
    assert TaxCollectionResolver(config).list_default_collections(None) == ["New"]

"""Option values are unique, ordered, and mapped to a product's remote options."""

import pytest
from msgspec.structs import replace

from shelfsync.config.products import ProductsConfig
from shelfsync.resources.products.option_mapping import OptionMapper
from shelfsync.resources.products.remote_product import RemoteOption, RemoteProduct
from shelfsync.resources.products.variant_options import (
    OptionRanking,
    assign_option_values,
    build_new_product_options,
    reposition_option_value,
)
from unit.resources.products.builders import PRODUCT, build_content

RANKING = OptionRanking(ProductsConfig(group_by="{barcode}", options={"Zustand": "{condition}"}))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"A": ""}, (["Title"], {"A": ["Default Title"]})),
        ({"A": "", "B": ""}, (["Nr."], {"A": ["1"], "B": ["2"]})),
        ({"A": "M", "B": "m", "C": ""}, (["Size"], {"A": ["M"], "B": ["M (2)"], "C": ["–"]})),
    ],
)
def test_new_product_gets_unique_option_values(values, expected):
    assert build_new_product_options({sku: [["Size", value]] for sku, value in values.items()}) == expected


@pytest.mark.parametrize(
    ("values", "expected"), [("acb", "abc"), ("cab", "bca"), ("bca", "bca"), ("axb", "axb")]
)
def test_only_the_new_value_moves_and_only_up(values, expected):
    assert reposition_option_value(list(values), "b", {"a": 0, "b": 1, "c": 2}.get) == list(expected)


def test_skus_are_sorted_by_condition_with_unknown_ones_last():
    conditions = {"A": "zerlesen", "B": "Gut (B)", "C": "Neu"}
    pairs_by_sku = {sku: [["Zustand", value]] for sku, value in conditions.items()}
    assert RANKING.sort_skus_by_condition(pairs_by_sku) == ["C", "B", "A"]


@pytest.mark.parametrize(
    ("name", "value", "created_at", "expected"),
    [
        ("ZUSTAND", "x", None, {"Zustand": 0}),
        ("Erhaltung", "very good", None, {"Zustand": 0}),
        ("Farbe", "rot", None, {}),
        ("Farbe", "rot", "2027-01-01", {"Zustand": 0}),
    ],
)
def test_option_is_found_by_its_name_its_values_or_its_origin(name, value, created_at, expected):
    remote_product = RemoteProduct(
        False, "ACTIVE", [RemoteOption("id", name, {value: "id"})], {"variant": [value]}, []
    )
    pairs = [["Zustand", "Gut"]]
    contents = {"variant": build_content(options=pairs)}
    mapper = OptionMapper(None, replace(PRODUCT, created_at=created_at), remote_product, contents, RANKING)
    assert mapper.get_option_indexes(["Zustand"], pairs) == expected


@pytest.mark.parametrize(
    ("existing", "sold_out_ids", "expected_new", "expected_displaced"),
    [
        (["Gut"], "", ["Gut (2)"], {}),
        (["gut"], "0", ["Gut"], {"0": ["Gut (2)"]}),
        (["Gut", "Gut (2)"], "1", ["Gut (2)"], {"1": ["Gut (3)"]}),
        (["Gut", "Gut (2)"], "01", ["Gut"], {"0": ["Gut (3)"]}),
        (["Gut"], "0", ["Gut", "Gut (2)"], {"0": ["Gut (3)"]}),
        (["Gut (MOMOX-3)"], "0", ["Gut"], {}),
    ],
)
def test_new_variant_displaces_only_a_sold_out_one(existing, sold_out_ids, expected_new, expected_displaced):
    values_by_variant_id = {str(index): [value] for index, value in enumerate(existing)}
    result = assign_option_values([["Gut"]] * len(expected_new), values_by_variant_id, set(sold_out_ids), 0)
    assert result == ([[value] for value in expected_new], expected_displaced)

"""`choose_product` selects a product only where the choice is certain."""

import pytest

from shelfsync.resources.products.product_choice import CandidateProduct, JoiningRow, choose_product


def parse_options(text):
    return dict(zip(("size", "colour"), text.split("/"), strict=False))


def build_candidate(title, variants):
    option_values = list(map(parse_options, variants.split()))
    return CandidateProduct(title, title, row_titles={"Shirt"}, row_option_values=option_values)


@pytest.mark.parametrize(
    ("variants_by_title", "row_options", "expected_title", "is_tie"),
    [
        ({"A": "s/blue m/blue l/blue", "B": "s/red m/red"}, "l/red", "B", False),
        ({"A": "l/blue", "B": "s/red m/red"}, "l/red", "B", False),
        ({"A": "s/red l/red", "B": "s/blue s/green"}, "l/green", "B", False),
        ({"A": "s/blue s/green", "B": "s/green s/red"}, "l/red", "B", False),
        ({"A": "s/blue s/red", "B": "m/blue m/red"}, "m/green", "B", False),
        ({"A": "s/blue l/blue", "B": "s/red"}, "l/green", None, True),
        ({"A": "l/blue", "B": "s/red"}, "l/red", "A", True),
        ({"A": "s m l", "B": "s m"}, "l", None, True),
        ({"A": "s m", "Shirt": "s m"}, "l", None, True),
        ({"Shirt - Blue": "s/blue m/blue"}, "l/red", None, False),
        ({"Shirt - Blue": "s/blue m/blue"}, "l/blue", "Shirt - Blue", False),
        ({"Summer shirt": "s/blue m/blue"}, "l/red", "Summer shirt", False),
    ],
)
def test_product_is_chosen_by_the_options_that_split_the_group(
    variants_by_title, row_options, expected_title, is_tie
):
    candidates = [build_candidate(*item) for item in variants_by_title.items()]
    choice = choose_product(JoiningRow({"shirt"}, parse_options(row_options)), candidates)
    assert (choice.product and choice.product.title, bool(choice.tied_products)) == (expected_title, is_tie)


def test_title_of_the_rows_decides_between_equal_options():
    candidates = [build_candidate(title, "s m")._replace(row_titles={title}) for title in ("Blue", "Red")]
    assert choose_product(JoiningRow({"red"}, {"size": "l"}), candidates) == (candidates[1], ())


@pytest.mark.parametrize(
    ("attributes", "is_joined"),
    [
        ({"title": "Effi Briest, signiert"}, False),
        ({"title": "EFFI  Briest!"}, True),
        ({"title": "Effi Briest", "is_sellable": False}, False),
        ({"title": "Meine Effi", "row_titles": {"Effi"}}, True),
        ({"title": "Meine Effi", "is_imported": True}, True),
    ],
)
def test_product_without_a_feed_row_needs_an_equal_title(attributes, is_joined):
    choice = choose_product(JoiningRow({"effi briest"}, {}), [CandidateProduct("1", **attributes)])
    assert (choice.product is not None) == is_joined


def test_further_copy_joins_the_oldest_product():
    candidates = [CandidateProduct(product_id, "Effi") for product_id in "12"]
    row = JoiningRow({"effi"}, {"Zustand": "gut"}, ["Zustand"])
    assert choose_product(row, candidates) == (candidates[0], ())

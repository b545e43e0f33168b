import pytest

from shelfsync.model.supplier_items import ItemMatch, ShopVariant
from shelfsync.offers.matching import rules
from shelfsync.offers.matching.rules import Candidate, Evidence

EFFI, FAUST = "9783161484100", "9780306406157"
SAME_BY = ("barcode", "condition")
NOW, EARLIER = "2027-01-08", "2027-01-07"


def build_match(number="1", supplier="a", barcode=EFFI, condition="good", **fields):
    defaults = {"identity": f"{barcode} {condition}" if barcode else "", "listed_at": NOW, "gone_at": None}
    return ItemMatch(supplier, number, barcode=barcode, condition=condition, **defaults | fields)


def build_candidate(sku, *matches, barcode=EFFI, condition=None):
    return Candidate(sku, ShopVariant(sku, barcode, condition), matches)


def decide(match, methods=("sku",), same_by=SAME_BY, has_competing_items=False, **fields):
    """Return the SKU, "new" for a generated one, or the problem."""
    evidence = Evidence(methods, same_by, **fields)
    decision = rules.decide_by_number(match, evidence)
    decision = decision or rules.decide_match(match, evidence, has_competing_items=has_competing_items)
    return "new" if decision.method == "new" else decision.sku or decision.problem


def test_generated_sku_never_changes_between_releases():
    assert rules.generate_sku(build_match(), ["sku"]) == "SYN-QBBTVC32BDP0"


@pytest.mark.parametrize(
    ("fields", "methods", "is_shared"),
    [({}, ["sku"], True), ({"identity": ""}, ["barcode"], True), ({"identity": ""}, ["sku_map"], False)],
)
def test_generated_sku_is_shared_only_by_items_that_would_match(fields, methods, is_shared):
    first, second = (rules.generate_sku(build_match(supplier=name, **fields), methods) for name in "ab")
    assert (first == second) is is_shared


@pytest.mark.parametrize(
    ("candidates", "methods", "expected"),
    [
        ([], ["sku"], "new"),
        ([build_candidate("X", condition="good")], ["sku"], "X"),
        ([build_candidate("X", condition="new")], ["barcode"], "new"),
        ([build_candidate("X")], ["sku"], "unknown_condition"),
        ([build_candidate("X")], ["barcode"], "X"),
        ([build_candidate("X"), build_candidate("Y")], ["barcode"], "ambiguous"),
        ([build_candidate("X"), build_candidate("Y", condition="good")], ["barcode"], "Y"),
        ([build_candidate("X", build_match("2", "b"))], ["sku"], "X"),
        ([build_candidate("X", build_match("2", "b", condition="new"))], ["barcode"], "new"),
        ([build_candidate("SYN-OTHER")], ["barcode"], "new"),
        ([build_candidate("", condition="good")], ["sku"], "variant_without_sku"),
        (
            [build_candidate("X", build_match("2", gone_at=NOW)), build_candidate("Y", build_match("3"))],
            ["sku"],
            "X",
        ),
    ],
)
def test_similar_variants(candidates, methods, expected):
    assert decide(build_match(), methods, similar=candidates) == expected


def test_variant_of_unknown_condition_goes_to_neither_of_two_conditions():
    similar = [build_candidate("X")]
    assert (
        decide(build_match(), ["barcode"], has_competing_items=True, similar=similar) == "unknown_condition"
    )


@pytest.mark.parametrize(
    ("shop_barcode", "same_number_matches", "expected"),
    [
        (EFFI, [], "1"),
        (None, [], "1"),
        (FAUST, [], "sku_conflict"),
        (FAUST, [build_match(supplier="b", barcode=FAUST)], "new"),
        (None, [build_match(supplier="b", barcode=FAUST)], "sku_conflict"),
        (None, [build_match(supplier="b", barcode=FAUST, sku="1")], "new"),
    ],
)
def test_number_that_is_a_sku_must_mean_the_same_article(shop_barcode, same_number_matches, expected):
    by_number = [build_candidate("1", barcode=shop_barcode)]
    assert decide(build_match(), by_number=by_number, same_number_matches=same_number_matches) == expected


@pytest.mark.parametrize(("number", "expected"), [("X", "X"), ("Z", "ambiguous")])
def test_later_method_can_only_choose_among_the_candidates_of_an_ambiguous_one(number, expected):
    evidence = {
        "similar": [build_candidate("X"), build_candidate("Y")],
        "by_number": [build_candidate(number)],
    }
    assert decide(build_match(number, identity=""), ["barcode", "sku"], (), **evidence) == expected


@pytest.mark.parametrize(
    ("method", "mapped_skus", "has_changed", "expected"),
    [
        ("barcode", [], False, "stored"),
        ("barcode", [], True, "X"),
        ("barcode", ["M"], False, "M"),
        ("barcode", ["M", "N"], False, "map_conflict"),
        ("barcode", None, False, "stored"),
        ("sku_map", [], False, "X"),
        ("sku", [], False, "X"),
    ],
)
def test_stored_match_stays_until_the_item_or_its_settings_change(method, mapped_skus, has_changed, expected):
    evidence = {
        "mapped": mapped_skus and list(map(build_candidate, mapped_skus)),
        "similar": [build_candidate("X")],
    }
    match = build_match(sku="stored", method=method)
    assert (
        decide(match, ["sku_map", "barcode"], is_in_shop=True, has_changed=has_changed, **evidence)
        == expected
    )


def test_renumbered_item_keeps_a_mapped_variant_only_if_it_has_a_barcode():
    similar = [build_candidate("X", build_match("old", identity="", gone_at=NOW), barcode=None)]
    assert decide(build_match(identity=""), ["sku_map"], (), similar=similar) == "X"
    assert decide(build_match(barcode=""), ["sku_map"], (), vacated_skus=["X"]) == "possibly_renumbered"


@pytest.mark.parametrize(
    ("others", "stored_numbers", "expected"),
    [
        ([build_match("2", signature="same")], None, []),
        ([build_match("2", gone_at=NOW, signature="other")], None, ["2"]),
        ([build_match("2", gone_at=EARLIER, signature="other")], None, []),
        ([build_match("2", gone_at=EARLIER, signature="same")], None, ["2"]),
        ([build_match("2", gone_at="2026-01-01", signature="same")], None, []),
        ([build_match("2", gone_at=EARLIER, signature="same")], "[]", []),
        ([build_match("2", gone_at=EARLIER, former_numbers='["1"]')], "[]", ["2"]),
        ([build_match("2", gone_at=NOW, signature="same"), build_match("3", gone_at=NOW)], None, ["2"]),
        (
            [build_match("2", gone_at=NOW, former_numbers='["3"]'), build_match("3", gone_at=EARLIER)],
            None,
            ["2", "3"],
        ),
    ],
)
def test_former_numbers_of_an_arriving_item(others, stored_numbers, expected):
    match = build_match(signature="same", former_numbers=stored_numbers)
    assert rules.find_former_numbers([match, *others], ["1"], "2026-12-01") == {"1": expected}

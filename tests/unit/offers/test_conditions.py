import pytest

from shelfsync.config.products import DEFAULT_CONDITION_SYNONYMS
from shelfsync.offers.conditions import ConditionNormalizer

NORMALIZER = ConditionNormalizer(DEFAULT_CONDITION_SYNONYMS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NEU", "Neu"),
        ("like_new", "Wie neu"),
        ("Used - Very Good", "Sehr gut"),
        ("Zustand: gut", "Gut"),
        ("Neubuch", "Neu"),
        ("NewCondition", "Neu"),
        ("neu (OVP)", "Neu"),
        ("Mängelexemplar", "Mängelexemplar"),
        ("neu / gut", None),
        ("neu, Wasserschaden", None),
        ("Zustand: neu", "Neu"),
        ("Gebraucht - Gut", "Gut"),
        ("Used - Like New", "Wie neu"),
        ("used very good", "Sehr gut"),
        ("nicht neu", None),
        ("neu (Mängelexemplar)", None),
        ("neu, bestoßen", None),
        ("gebraucht", None),
        ("", None),
    ],
)
def test_text_resolves_only_if_all_parts_give_one_condition(text, expected):
    assert NORMALIZER.normalize_condition(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("good", True), ("gebraucht, mit Flecken", True), ("ungebraucht", False), ("1a", False)],
)
def test_used_is_recognized_without_a_grade(text, expected):
    assert NORMALIZER.is_recognized(text) is expected


@pytest.mark.parametrize(
    ("first_text", "second_text", "expected"),
    [
        ("very good", "Sehr gut", True),
        ("B-Ware", "b ware", True),
        ("gut", "sehr gut", False),
        ("1a", "1b", False),
    ],
)
def test_conditions_are_compared_after_normalization(first_text, second_text, expected):
    assert NORMALIZER.is_same_condition(first_text, second_text) is expected


def test_configured_synonyms_replace_the_defaults():
    normalizer = ConditionNormalizer({"Top": ["A+"]})
    assert [normalizer.normalize_condition(text) for text in ("a+", "A", "new")] == ["Top", None, None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("acceptable", True), ("Wasserschaden", True), ("very good", False), ("neu", False), ("", False)],
)
def test_condition_is_worse_if_it_ranks_lower_or_is_unknown(text, expected):
    assert NORMALIZER.is_worse_condition(text, "Sehr gut") is expected

"""Overrides, rules and the validation of the `[collections]` section."""

import msgspec
import pytest

from shelfsync.resources.collections.book import Book, CollectionAssignment
from shelfsync.resources.collections.configured_rules import apply_configured_rules
from support.classification_harness import COLLECTION_CHOICES, build_collection_settings

BOOK = Book("Effi Briest", "Theodor Fontane")
NON_GERMAN_RULE = {"language_not": "Deutsch", "collections": ["Fremdsprachig"]}
SETTINGS = build_collection_settings(
    overrides={"0017": ["Signiert"], "none": []},
    rules=[
        {"category": "Kalender", "collections": []},
        {"language": ["en"], "category": "?12", "collections": ["Crime"]},
        NON_GERMAN_RULE,
        {"category": ["?12", "Spannung"], "collections": ["Krimi"]},
    ],
)


@pytest.mark.parametrize(
    "language",
    ["de", "deu", "GER", "Deutsch", "German", "de-DE", "de_AT", "dt.", "Deutsch (Schweiz)", "eng/ger"],
)
def test_language_not_excludes_every_spelling_of_the_language(language):
    assert apply_configured_rules(SETTINGS, "1", BOOK._replace(language=language)) is None


@pytest.mark.parametrize("language", ["", " ", "-", "0", "und", "n/a", "k. A.", "unbekannt"])
def test_language_not_does_not_match_an_unspecified_language(language):
    assert apply_configured_rules(SETTINGS, "1", BOOK._replace(language=language)) is None


@pytest.mark.parametrize("language", ["en", "Französisch", "Suaheli", "fr-DE", "Englisch, Spanisch"])
def test_language_not_matches_any_other_language(language):
    assignment = apply_configured_rules(SETTINGS, "1", BOOK._replace(language=language))
    assert assignment == CollectionAssignment(["Fremdsprachig"], f"rule 3: language {language}")


@pytest.mark.parametrize(
    ("category", "language", "expected_collections"),
    [
        ("1121", "", ["Krimi"]),
        ("2120", "de", ["Krimi"]),
        ("spannung > Thriller", "", ["Krimi"]),
        ("1121", "English", ["Crime"]),
        ("Kalender 2027", "en", []),
        ("1112", "", None),
        ("11", "", None),
    ],
)
def test_first_matching_rule_applies(category, language, expected_collections):
    assignment = apply_configured_rules(SETTINGS, "1", BOOK._replace(category=category, language=language))
    assert (assignment.collections if assignment else None) == expected_collections


def test_override_takes_precedence_over_rules():
    book = BOOK._replace(language="en")
    assert apply_configured_rules(SETTINGS, "0017", book) == CollectionAssignment(["Signiert"], "override")
    assert apply_configured_rules(SETTINGS, "none", book) == CollectionAssignment([], "override")
    assert apply_configured_rules(SETTINGS, "17", book).collections == ["Fremdsprachig"]


def test_book_is_not_classified_without_choices_or_text():
    settings_without_choices = build_collection_settings(choices=[], rules=[NON_GERMAN_RULE])
    assert apply_configured_rules(settings_without_choices, "1", BOOK).collections == []
    assert apply_configured_rules(SETTINGS, "1", Book(isbn="9780306406157")).collections == []


def test_collection_names_lists_each_collection_once():
    assert SETTINGS.list_collection_names() == [*COLLECTION_CHOICES, "Crime", "Fremdsprachig", "Signiert"]


@pytest.mark.parametrize(
    ("overrides", "expected_pattern"),
    [
        ({"choices": ["Krimi", "krimi"]}, "twice"),
        ({"choices": ["NO_MATCH"]}, "remove it"),
        ({"descriptions": {"Krimis": "Mord"}}, "'Krimis'"),
        ({"rules": [{"collections": []}]}, "needs a language"),
        ({"rules": [{"category": "7"}]}, "collections"),
        ({"rules": [{"category": "", "collections": []}]}, "category"),
        ({"prompt_mode": "replace"}, "prompt_file"),
    ],
)
def test_invalid_setting_is_named_in_the_error(overrides, expected_pattern):
    with pytest.raises(msgspec.ValidationError, match=expected_pattern):
        build_collection_settings(**overrides)

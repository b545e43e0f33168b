"""The sandbox's normalization of handles, tags and HTML, and its validation of metafield values."""

import pytest

from shelfsync.sandbox.html_rewriting import rewrite_html
from shelfsync.sandbox.resolvers.metafield_types import get_value_error
from shelfsync.sandbox.store import normalize_handle, normalize_tags


def test_handle_is_lower_case_with_hyphens_between_words():
    assert normalize_handle(" Krimi & Thriller! ") == "krimi-thriller"


def test_tags_are_split_deduplicated_and_sorted_ignoring_case():
    assert normalize_tags(["jane", "Austen, Jane", " ", "Zola"]) == ("Austen", "jane", "Zola")


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("a<BR />b", "a<br>b"),
        ("<p>a</p> <p>b</p>", "<p>a</p>\n<p>b</p>"),
        ("&auml;&#160;&lt;", "ä&nbsp;&lt;"),
    ],
)
def test_html_is_rewritten_to_an_equivalent_form(markup, expected):
    assert rewrite_html(markup) == expected


@pytest.mark.parametrize(
    ("type_name", "valid_value", "invalid_value"),
    [
        ("single_line_text_field", "a", "a\nb"),
        ("multi_line_text_field", "a\nb", " "),
        ("number_integer", str(2**53 - 1), str(2**53)),
        ("number_decimal", "1.5", "1,5"),
        ("boolean", "true", "True"),
        ("date", "2024-02-29", "2023-02-29"),
        ("url", "https://example.com", "example.com"),
        ("id", "x" * 2, "x" * 2049),
        ("list.number_integer", "[1, 2]", "[1, 2.5]"),
    ],
    ids=lambda value: value[:25],
)
def test_metafield_value_must_match_its_type(type_name, valid_value, invalid_value):
    assert get_value_error(type_name, valid_value) is None
    assert get_value_error(type_name, invalid_value) is not None

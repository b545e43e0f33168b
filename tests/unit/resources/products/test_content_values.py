"""Authors, templates, tags, image URLs and metafield values in a product's content."""

import pytest

from shelfsync.core.errors import ParseError
from shelfsync.resources.products import templates, value_parsing
from shelfsync.resources.products.authors import parse_author_names


@pytest.mark.parametrize(
    ("cell", "expected_names"),
    [
        ("Austen, Jane", ["Jane Austen"]),
        ("Grimm, Jacob; Grimm, Wilhelm (Hrsg.)", ["Jacob Grimm", "Wilhelm Grimm"]),
        ("Grimm, Jacob / Grimm, Wilhelm", ["Jacob Grimm", "Wilhelm Grimm"]),
        ("Grimm, Jacob, Grimm, Wilhelm", ["Jacob Grimm", "Wilhelm Grimm"]),
        ("Goethe, Johann Wolfgang von", ["Johann Wolfgang von Goethe"]),
        ("Le Guin, Ursula K.", ["Ursula K. Le Guin"]),
        ("Jacob Grimm, Wilhelm Grimm", ["Jacob Grimm", "Wilhelm Grimm"]),
        ("King, Martin Luther, Jr.", ["Martin Luther King Jr."]),
        ("Mann, Thomas, 1875-1955", ["Thomas Mann"]),
        ("Sjöwall, Maj und Wahlöö, Per", ["Maj Sjöwall", "Per Wahlöö"]),
        ("Fontane, Theodor:", ["Theodor Fontane"]),
        (" ; ,", []),
    ],
)
def test_author_names_are_split_and_contain_no_commas(cell, expected_names):
    assert parse_author_names(cell) == expected_names


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{title} ({condition})", "Effi {author} (Gut)"),
        ("{title} ({blank})", "Effi {author}"),
        ("{blank}: {title} – {blank}", "Effi {author}"),
        ("{title} ({blank}, {condition})", "Effi {author} (Gut)"),
        ("{title} ({blank}, {blank})", "Effi {author}"),
        ("{title} - {blank} - {condition}", "Effi {author} - Gut"),
        ("Buch: {title}", "Buch: Effi {author}"),
    ],
)
def test_blank_placeholder_drops_its_punctuation_and_values_are_not_expanded(template, expected):
    assert (
        templates.render_template(template, {"title": "Effi {author}", "condition": "Gut", "blank": ""}.get)
        == expected
    )


def test_tags_are_split_and_deduplicated_without_reserved_tags():
    cells = {
        "author": "Austen, Jane",
        "Tags": "a, B;b,Shelfsync-Ignore",
        "vendor": "Insel, Leipzig",
        "blank": "",
    }
    tags = templates.render_tags(
        ["{author}", "{Tags}", "Verlag: {vendor}", "Reihe: {blank}", "gebraucht"], cells.get
    )
    assert tags == ["Jane Austen", "Verlag: Insel Leipzig", "a", "b", "gebraucht"]


def test_image_urls_are_split_encoded_and_deduplicated():
    cell = "https://a.example/x,1.jpg | https://a.example/ü b.jpg;https://a.example/x,1.jpg"
    assert value_parsing.parse_image_urls(cell) == [
        "https://a.example/x,1.jpg",
        "https://a.example/%C3%BC%20b.jpg",
    ]


@pytest.mark.parametrize(
    "cell", ["x.jpg", "file:///x.jpg", "https://me:secret@a.example/x.jpg", "https://[x"]
)
def test_invalid_image_url_raises_parse_error(cell):
    with pytest.raises(ParseError):
        value_parsing.parse_image_urls(cell)


@pytest.mark.parametrize(
    ("cell", "metafield_type", "expected"),
    [
        ("31.12.1999", "date", "1999-12-31"),
        ("Ja", "boolean", "true"),
        ("a\nb", "single_line_text_field", "a b"),
    ],
)
def test_metafield_text_is_converted_to_its_type(cell, metafield_type, expected):
    assert value_parsing.parse_metafield_text(cell, metafield_type) == expected

"""Seeded properties of the two boundaries to the shop, judged by HTML parsers."""

import random
import re
import time
from html.parser import HTMLParser

import pytest
from lxml import html

from shelfsync.core.parsing.cells import clean_text_cell
from shelfsync.core.parsing.descriptions import build_description_html
from shelfsync.core.parsing.text import sanitize_single_line
from shelfsync.resources.products.templates import render_tags
from shelfsync.resources.products.value_parsing import parse_image_urls, parse_metafield_text
from shelfsync.resources.products.variant_options import format_option_label

FRAGMENTS = (
    *("<", "<", "<", ">", "</", "<!", "<!--", "-->", "<?", "<![CDATA[", " ", " / ", "/", "=", '"', "'", ","),
    *("&lt;", "&gt;", "&amp;lt;", "&#60;", "&#x3c;", "&LT;", "&", "amp;", "lt;", "(x)", "1900-", "1", "ü"),
    *("\0", "\x02", "\x1b[0m", "\n", "\\n", "\t", "\ufeff", "\u200b", "Ã¼", "＜"),
    *("<b>", "</b>", "<I>", "<br>"),
    *("script", "img", "svg", "a", "p", "style", "iframe", "math", "textarea", "<p>", "<script>", "<a "),
    *(" onerror=x", " src=x", " href=javascript:x", " href='java\tscript:x'", " style=x", " defer"),
)
ACTIVE_ELEMENTS = {"script", "style", "iframe", "svg", "math", "textarea", "object", "embed", "form", "meta"}


def generate_texts(seed, count=3000):
    generator = random.Random(seed)
    return ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 12))) for _ in range(count)]


def extract_html_text(markup):
    """Return the character data that `html.parser` finds in `markup`."""
    parts = []
    parser = HTMLParser()
    parser.handle_data = parts.append
    parser.feed(markup)
    parser.close()
    return "".join(parts)


def list_plain_values(text):
    line = sanitize_single_line(text)
    return [
        line,
        format_option_label(line),
        parse_metafield_text(text, "multi_line_text_field"),
        *render_tags(["{author}", "{tags}", "{tags}{tags}"], lambda _: line),
    ]


def test_plain_fields_parse_as_text_only():
    for text in generate_texts(seed=1):
        for value in list_plain_values(text):
            # Entities are text, and the suffix completes any tag that the value leaves open.
            page = value.replace("&", "+") + " >"
            assert extract_html_text(page) == page, text
            assert not re.search(r"<[A-Za-z/!?]", value), text


def test_descriptions_have_no_active_content():
    for text in generate_texts(seed=2):
        for element in html.fragment_fromstring(build_description_html(text), create_parent=True).iter():
            assert isinstance(element.tag, str) and element.tag not in ACTIVE_ELEMENTS, text
            for name, value in element.items():
                assert not name.startswith("on") and name != "style", text
                assert not "".join(value.split()).startswith("javascript:"), text


EXPENSIVE_TEXTS = {
    "open attribute": "<p a=" + " " * 200_000,
    "nested entities": "&" + "amp;" * 50_000,
    "nested numeric entities": "&" + "#38;" * 50_000,
    "nested elements": "<div>" * 100_000,
    "reopened link": f'<p><a href="/{"x" * 50_000}"></p>' + "<p>x" * 5000,
    "reopened formatting": "<p>" + "".join(f"<b id={number}>" for number in range(2000)) + "<p>x" * 4000,
    "combining marks": "a" + "\u0301\u0316" * 100_000,
    "separators": "https://covers.example/a" + " ," * 100_000 + "b",
}


@pytest.mark.parametrize("case", EXPENSIVE_TEXTS)
def test_expensive_text_takes_linear_time_and_space(case):
    sanitize_single_line("Ã¼ &amp;")  # Imports ftfy.
    started_at = time.process_time()
    text = clean_text_cell(EXPENSIVE_TEXTS[case] + ".")
    values = [sanitize_single_line(text), build_description_html(text)]
    if case == "separators":
        with pytest.raises(ValueError, match="not a web address"):
            parse_image_urls(text)
    # Each case takes over 10 seconds or 100 MB with a quadratic algorithm.
    assert time.process_time() - started_at < 3
    assert max(map(len, values)) < 2 * len(text) + 10


def test_description_with_too_complex_markup_keeps_its_text():
    assert build_description_html("<div>" * 20_000 + "Gut &amp; günstig") == "<p>Gut &amp; günstig</p>"


def test_long_well_formed_description_keeps_its_markup():
    markup = "<ul>" + "<li><b>Band</b> <i>eins</i></li>" * 1000 + "</ul>"
    assert build_description_html(markup) == markup

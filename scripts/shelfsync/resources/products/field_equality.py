"""Compares field values, allowing for the ways in which Shopify normalizes a value that it stores."""

import math
from decimal import Decimal, InvalidOperation
from html.parser import HTMLParser

from shelfsync.core.parsing.barcodes import get_barcode_key

_GRAMS_PER_UNIT = {"g": 1, "kg": 1000, "oz": 28.349523125, "lb": 453.59237}
# Shopify and its editor add, remove and close these tags.
_LAYOUT_TAGS = {"p", "br", "div", "meta", "tbody", "html", "body"}
_SIGNIFICANT_ATTRIBUTES = {"href", "src", "style"}
_TAG_SYNONYMS = {"b": "strong", "i": "em"}


def are_texts_equal(left: str, right: str) -> bool:
    """Return whether two texts are equal apart from whitespace."""
    return left.split() == right.split()


def are_barcodes_equal(left: str, right: str) -> bool:
    """Return whether two barcodes are representations of one number, such as an ISBN-10 and its ISBN-13."""
    return (get_barcode_key(left) or left) == (get_barcode_key(right) or right)


def are_weights_equal(left: list[str], right: list[str]) -> bool:
    """Return whether two [number, unit] weights differ by at most 0.1%."""
    left_grams, right_grams = (float(number) * _GRAMS_PER_UNIT[unit] for number, unit in (left, right))
    return math.isclose(left_grams, right_grams, rel_tol=1e-3)


def are_metafields_equal(left: list[str], right: list[str]) -> bool:
    """Return whether two [type, value] metafields have equal values, by the type of `left`."""
    (metafield_type, left_value), (_, right_value) = left, right
    if not metafield_type.startswith("number_"):
        return are_texts_equal(left_value, right_value)
    try:
        return Decimal(left_value) == Decimal(right_value)
    except InvalidOperation:
        return False


def is_html_equal(left: str, right: str) -> bool:
    """Return whether two HTML fragments have the same words, formatting, links and images."""
    return left == right or _tokenize_html(left) == _tokenize_html(right)


def is_html_blank(markup: str) -> bool:
    """Return whether `markup` has nothing but whitespace and layout tags."""
    return not _tokenize_html(markup)


def _tokenize_html(markup: str) -> list[object]:
    tokenizer = _HtmlTokenizer()
    tokenizer.feed(markup)
    tokenizer.close()
    return tokenizer.tokens


class _HtmlTokenizer(HTMLParser):
    """Collects the words and the significant start tags of an HTML fragment."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens: list[object] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value for name, value in attrs if name in _SIGNIFICANT_ATTRIBUTES}
        if attributes or tag not in _LAYOUT_TAGS:
            self.tokens.append((_TAG_SYNONYMS.get(tag, tag), attributes))

    def handle_data(self, data: str) -> None:
        self.tokens += data.split()

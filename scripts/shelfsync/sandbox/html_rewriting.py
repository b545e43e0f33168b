"""Simulates how a shop may normalize a description's HTML on saving, with the same rendering."""

import html
import re

_BLOCK_TAG_NAMES = "p|ul|ol|li|div|h[1-6]|blockquote|table|tr|td"
_BLOCK_BOUNDARY_PATTERN = re.compile(
    rf"(</(?:{_BLOCK_TAG_NAMES})>|<(?:ul|ol|table|tr)>)\s*(?=</?(?:{_BLOCK_TAG_NAMES})\b)"
)
_LINE_BREAK_PATTERN = re.compile(r"<br\s*/?>", re.IGNORECASE)
_TAG_PATTERN = re.compile(r"(<[^<>]*>)")


def rewrite_html(markup: str) -> str:
    """Return `markup` with one block element per line, `<br>` in one spelling, and minimal entities."""
    markup = _LINE_BREAK_PATTERN.sub("<br>", markup.strip())
    markup = _BLOCK_BOUNDARY_PATTERN.sub("\\1\n", markup)
    # Text is at the even indexes, and tags are at the odd ones.
    parts = _TAG_PATTERN.split(markup)
    parts[::2] = [
        html.escape(html.unescape(text), quote=False).replace("\xa0", "&nbsp;") for text in parts[::2]
    ]
    return "".join(parts)

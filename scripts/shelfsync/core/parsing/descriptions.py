"""Converts a supplier's description to safe HTML, in time and space linear in its length."""

import html
import re
from collections.abc import Callable
from functools import cache

from shelfsync.core.parsing.text import neutralize_volume_labels, repair_mojibake, repair_text

MAX_DESCRIPTION_LENGTH = 500_000
MAX_DESCRIPTION_TAGS = 10_000
# The limit of `_estimate_parse_cost`, for each character of a description.
_MAX_PARSE_COST_PER_CHARACTER = 50
# With fewer tags, no nesting can exceed that limit.
_MIN_TAGS_FOR_COST_ESTIMATE = _MAX_PARSE_COST_PER_CHARACTER

# Tells HTML from plain text, so that "<Hrsg.>" and "a < b" are escaped. Safety does not depend on it.
_KNOWN_TAG = re.compile(
    r"</?(p|br|div|span|b|i|u|em|strong|a|ul|ol|li|h[1-6]|table|tr|td|img|font|hr|blockquote|sub|sup"
    r"|script|style|iframe|meta|html|body)(\s++[\w-]++\s*+=[^<>]*+)?\s*+/?>",
    re.IGNORECASE,
)
_LITERAL_LESS_THAN = re.compile(r"<(?!/?[a-z][a-z0-9:]*+(\s[^<>]*+)?/?>|!)", re.IGNORECASE)
# The groups are the slash of an end tag, and the name.
_ANY_TAG = re.compile(r"""<(/?)([a-z][^\s/>]*+)(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+>?""", re.IGNORECASE)
# The elements that an HTML5 parser copies into each later block until they are closed.
_FORMATTING_ELEMENT = re.compile("a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u")
# Void elements, and those that the next of their kind closes.
_UNNESTED_ELEMENT = re.compile("area|br|col|dd|dt|hr|img|input|li|link|meta|option|p|td|th|tr|wbr")
# Some exports escape a line break as a backslash and an n. In plain text, C:\new must not match.
# Both patterns start with a literal, because an optional prefix would be tried at every position.
_ESCAPED_NEWLINE = re.compile(r"\\(?:r\\)?n")
_ESCAPED_NEWLINE_IN_PLAIN_TEXT = re.compile(r"\\(?:r\\)?n(?![a-z])")


def build_description_html(text: str) -> str:
    """Return `text` as safe HTML: sanitized if it has tags, else escaped with its line breaks kept.

    Markup that is too expensive to parse is removed, and its text is kept.
    """
    text = text[:MAX_DESCRIPTION_LENGTH]
    text = repair_mojibake(text) if _KNOWN_TAG.search(text) else repair_text(text)
    if not _KNOWN_TAG.search(neutralize_volume_labels(text)):
        return _escape_plain_text(text)
    markup = _LITERAL_LESS_THAN.sub("&lt;", _ESCAPED_NEWLINE.sub("\n", text))
    if _is_too_complex(markup):
        return _escape_plain_text(" ".join(repair_text(_ANY_TAG.sub(" ", markup)).split()))
    return _get_html_sanitizer()(markup).strip()


def _escape_plain_text(text: str) -> str:
    escaped_text = html.escape(_ESCAPED_NEWLINE_IN_PLAIN_TEXT.sub("\n", text), quote=False)
    paragraphs = (paragraph.strip() for paragraph in re.split(r"\n\s*\n", escaped_text))
    return "".join(f"<p>{paragraph}</p>".replace("\n", "<br>") for paragraph in paragraphs if paragraph)


@cache
def _get_html_sanitizer() -> Callable[[str], str]:
    """Return a shared sanitizer, because creating one takes longer than cleaning a description."""
    import nh3

    return nh3.Cleaner().clean


def _is_too_complex(markup: str) -> bool:
    tag_count = markup.count("<")
    if tag_count < _MIN_TAGS_FOR_COST_ESTIMATE:
        return False
    if tag_count > MAX_DESCRIPTION_TAGS:
        return True
    return _estimate_parse_cost(markup) > _MAX_PARSE_COST_PER_CHARACTER * len(markup)


def _estimate_parse_cost(markup: str) -> int:
    """Return the sum, over all tags, of the cost of the elements that are open at that tag.

    For each tag, an HTML5 parser may scan every open element (cost 1) and copy every open formatting
    element (cost: the length of its start tag). Both are quadratic if the elements stay open.
    """
    open_elements: list[tuple[str, int]] = []
    open_cost = total_cost = 0
    for tag in _ANY_TAG.finditer(markup):
        name = tag[2].lower()
        total_cost += open_cost
        if tag[1]:
            if open_elements and open_elements[-1][0] == name:
                open_cost -= open_elements.pop()[1]
        elif not _UNNESTED_ELEMENT.fullmatch(name):
            cost = len(tag[0]) if _FORMATTING_ELEMENT.fullmatch(name) else 1
            open_elements.append((name, cost))
            open_cost += cost
    return total_cost

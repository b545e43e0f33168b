"""Repairs the encoding of supplier text, and makes it safe for the shop's plain-text fields.

Shopify themes render titles, tags and option values unescaped. Descriptions are in `descriptions.py`.
"""

import re
from functools import lru_cache

from shelfsync.core.parsing.cells import normalize_unicode

# Shopify's limit for titles, tags and other single-line fields.
MAX_FIELD_LENGTH = 255
# A single-line value is truncated to this before it is repaired. It exceeds the longest metafield.
MAX_SINGLE_LINE_LENGTH = 100_000
# An unlimited number of passes takes quadratic time on `&#38;#38;#38;…`.
_MAX_UNESCAPE_PASSES = 3

# An HTML tokenizer leaves its data state only at a `<` before a letter, `/`, `!` or `?`.
# The match extends to the closing bracket, if there is one.
_MARKUP_START = re.compile(r"<(?=[^\W\d_]|[/!?])([^<>]*+)(>?)")
_FORMATTING_TAG = re.compile(r"</?(b|i|u|em|strong|span|font|sub|sup)(\s[^<>]*+)?>", re.IGNORECASE)
_LINE_BREAK_TAG = re.compile(r"</?(p|br)\s*+/?>", re.IGNORECASE)
# Without a closing tag, the <I> in "Faust <I>" is a volume label and not an HTML tag.
_VOLUME_LABEL = re.compile(r"<([ABIU])>")
_SINGLE_LETTER_CLOSING_TAG = re.compile(r"</[abiu]>", re.IGNORECASE)
# Escaped repeatedly, or without its semicolon.
_MALFORMED_AMPERSAND_ENTITY = re.compile(r"&(?:(?:amp;){2,}|amp(?=\s))")
# A pre-check, because ftfy would dominate the run time. If the only non-ASCII characters are German letters
# and punctuation, the text can be mojibake only where such a letter precedes such punctuation.
_GERMAN_LETTERS, _GERMAN_PUNCTUATION = "äöüÄÖÜß", "„“”‘’–—…»«"
# Starting with a single character class makes the search several times faster.
_POSSIBLE_MOJIBAKE = re.compile(
    f"[^\\n -~](?:(?<![{_GERMAN_LETTERS}{_GERMAN_PUNCTUATION}])"
    f"|(?<=[{_GERMAN_LETTERS}])[{_GERMAN_PUNCTUATION}])"
)


def repair_text(text: str) -> str:
    """Return `text` with HTML entities decoded and mojibake repaired."""
    return repair_mojibake(_decode_entities(text) if "&" in text else text)


def repair_mojibake(text: str) -> str:
    """Return `text` with mojibake repaired, for a value in which HTML entities have no meaning."""
    return _run_ftfy(text) if _POSSIBLE_MOJIBAKE.search(text) else text


def _decode_entities(text: str) -> str:
    from ftfy.fixes import unescape_html

    text = _MALFORMED_AMPERSAND_ENTITY.sub("&amp;", text)
    for _ in range(_MAX_UNESCAPE_PASSES):
        text = unescape_html(text)
    return text


@lru_cache(maxsize=256)
def _run_ftfy(text: str) -> str:
    import ftfy

    # Typographic quotes and full-width characters are intentional, so keep them.
    config = ftfy.TextFixerConfig(
        unescape_html=False, uncurl_quotes=False, fix_character_width=False, normalization=None, explain=False
    )
    # Some exports lose one byte of double-encoded text.
    return normalize_unicode(ftfy.fix_text(normalize_unicode(text).replace("Ã?Â", "Ã"), config))


def neutralize_markup(text: str) -> str:
    """Return `text` with guillemets for the brackets of anything that HTML would parse as markup.

    Apply this last: joining or shortening safe texts can move a `<` in front of a letter.
    """
    if "<" not in text:
        return text
    return _MARKUP_START.sub(lambda match: f"‹{match[1]}{'›' if match[2] else ''}", text)


@lru_cache(maxsize=2000)
def sanitize_single_line(text: str) -> str:
    """Return `text` repaired and on one line, with formatting tags removed and other markup neutralized."""
    text = repair_text(text[:MAX_SINGLE_LINE_LENGTH])
    if "<" in text:
        text = _FORMATTING_TAG.sub("", neutralize_volume_labels(text))
        text = neutralize_markup(_LINE_BREAK_TAG.sub(" ", text))
    return " ".join(text.split())


def neutralize_volume_labels(text: str) -> str:
    """Replace the brackets of volume labels with guillemets, so that no tag pattern matches them."""
    has_volume_labels = _VOLUME_LABEL.search(text) and not _SINGLE_LETTER_CLOSING_TAG.search(text)
    return _VOLUME_LABEL.sub(r"‹\1›", text) if has_volume_labels else text


def format_plain_field(text: str, max_length: int = MAX_FIELD_LENGTH) -> str:
    """Return the final value of a title, tag or option: without markup, and within `max_length`."""
    return truncate_at_word(neutralize_markup(text), max_length)


def truncate_at_word(text: str, max_length: int = MAX_FIELD_LENGTH) -> str:
    """Return at most `max_length` characters of `text`, ending at a word boundary if there is one."""
    if len(text) <= max_length:
        return text
    whole_words = text[: max_length + 1].rpartition(" ")[0]
    return whole_words.rstrip(" ,;:-–") or text[:max_length]

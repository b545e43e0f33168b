"""Validates URLs and metafield values, because Shopify rejects a whole product for one invalid value."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from urllib.parse import quote, urlsplit

from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.text import neutralize_markup, repair_text, sanitize_single_line

MAX_URL_LENGTH = 2048
MAX_METAFIELD_BYTES = 65_536
MAX_IMAGES = 250
# Exclusive.
_METAFIELD_NUMBER_LIMIT = 10**13
# The lookbehind keeps the search linear in a long run of separators.
_URL_SEPARATOR = re.compile(r"(?<![\s,;|])[\s,;|]++(?=https?://)")
_DATE_FORMATS = ("%Y-%m-%d", "%d.%m.%Y", "%Y-%m-%d %H:%M:%S")
_BOOLEANS_BY_TEXT = {
    **dict.fromkeys(("true", "yes", "ja", "wahr", "1", "x"), "true"),
    **dict.fromkeys(("false", "no", "nein", "falsch", "0"), "false"),
}


def parse_url(text: str) -> str:
    """Return `text` as a percent-encoded HTTP or HTTPS URL, or raise `ParseError`."""
    with suppress(ValueError):
        url = quote(text, safe="%/:?#[]@!$&'()*+,;=~")
        origin = "/".join(text.split("/", 3)[:3])
        if _is_valid_origin(origin) and len(url) <= MAX_URL_LENGTH:
            return url
    raise ParseError(f"{text[:100]!r} is not a web address")


@lru_cache(maxsize=100)
def _is_valid_origin(origin: str) -> bool:
    """Return whether `origin` is an HTTP(S) host without credentials, which Shopify and the log would get."""
    parts = urlsplit(origin)
    return parts.scheme in ("http", "https") and bool(re.fullmatch(r"[A-Za-z0-9.-]+(:\d+)?", parts.netloc))


def parse_image_urls(text: str) -> list[str]:
    """Return the first `MAX_IMAGES` distinct URLs in `text`. Raise `ParseError` if any is invalid."""
    url_texts = filter(None, _URL_SEPARATOR.split(text.strip(" ,;|")))
    return list(dict.fromkeys(map(parse_url, url_texts)))[:MAX_IMAGES]


def format_metafield_number(number: Decimal, metafield_type: str) -> str:
    """Return `number` as a value of type `number_decimal` or `number_integer`, or raise `ParseError`."""
    if abs(number) >= _METAFIELD_NUMBER_LIMIT:
        raise ParseError(f"{number} is too large: Shopify allows 13 digits before the decimal point")
    if metafield_type == "number_decimal":
        return f"{round(number, 9).normalize():f}"
    if number != int(number):
        raise ParseError(f"{number} is not a whole number")
    return str(int(number))


def parse_metafield_text(text: str, metafield_type: str) -> str:
    """Return `text` as a value of `metafield_type`, which is not a number type, or raise `ParseError`."""
    if metafield_type == "url":
        return parse_url(text)
    if metafield_type == "boolean":
        return _parse_boolean(text)
    if metafield_type == "date":
        return _parse_date(text)
    is_single_line = metafield_type == "single_line_text_field"
    value = sanitize_single_line(text) if is_single_line else neutralize_markup(repair_text(text)).strip()
    if len(value.encode()) > MAX_METAFIELD_BYTES:
        raise ParseError(f"the text is longer than {MAX_METAFIELD_BYTES:,} bytes")
    return value


def _parse_boolean(text: str) -> str:
    if text.casefold() not in _BOOLEANS_BY_TEXT:
        raise ParseError(f"{text[:100]!r} is neither yes nor no")
    return _BOOLEANS_BY_TEXT[text.casefold()]


def _parse_date(text: str) -> str:
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, date_format).date().isoformat()
    raise ParseError(f"{text[:100]!r} is not a date like 2024-12-31 or 31.12.2024")

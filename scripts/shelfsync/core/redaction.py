"""Masks secrets in messages. Errors, quoted cells and the log call `redact_secrets` when they are created.

The registry is global to the process, so that code without access to the home can create safe messages.
"""

import html
import re
import string
from collections.abc import Callable, Iterable
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

MASK = "***"
# A shorter secret would match ordinary words, and redacting it would make messages unreadable.
_MIN_SECRET_LENGTH = 4
# A secret below this length is masked only as a whole word.
_MIN_SUBSTRING_LENGTH = 8
# Any part of a secret of this length is masked, as a message may have truncated or split the secret.
_FRAGMENT_LENGTH = 10
_MIN_TOKEN_LENGTH = 12

_URL_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
# The query is optional, so that the search never restarts within a long URL.
_URL_WITH_QUERY = re.compile(r"(://[^\s?]*+)(\?[^\s'\"]+)?")
# Unlike `str.lower`, this keeps each character's index.
_ASCII_LOWERCASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

# All in lower case.
_whole_secrets: set[str] = set()
_fragments: set[str] = set()
_deferred_sources: list[Callable[[], Iterable[str]]] = []


def reset_secrets(list_secrets: Callable[[], Iterable[str]]) -> None:
    """Replace the registry with `list_secrets()`, which is called when the first message is redacted."""
    _whole_secrets.clear()
    _fragments.clear()
    _deferred_sources[:] = [list_secrets]


def register_secret(secret: str) -> None:
    """Add `secret`, in the encodings that a server may echo, to what `redact_secrets` masks."""
    if len(secret) < _MIN_SECRET_LENGTH:
        return
    if "://" in secret:
        # Fragments of a URL would mask its scheme and host in every message.
        _whole_secrets.add(secret.translate(_ASCII_LOWERCASE))
        for token in list_url_tokens(secret):
            register_secret(token)
        return
    for spelling in (
        secret,
        quote(secret, safe="", errors="replace"),
        html.escape(secret),
        repr(secret)[1:-1],
    ):
        spelling = spelling.translate(_ASCII_LOWERCASE)
        if len(spelling) < _FRAGMENT_LENGTH:
            _whole_secrets.add(spelling)
        _fragments.update(
            spelling[start : start + _FRAGMENT_LENGTH]
            for start in range(len(spelling) - _FRAGMENT_LENGTH + 1)
        )


def list_url_tokens(url: str) -> list[str]:
    """Return the password of `url`, and the query values and path segments that look like tokens."""
    with suppress(ValueError):
        parts = urlsplit(url)
        query_values = [parameter.split("=", 1)[-1] for parameter in parts.query.split("&")]
        # A segment with a dot is a file name.
        segments = [segment for segment in parts.path.split("/") if "." not in segment]
        tokens = [*filter(is_token, [*query_values, *segments]), parts.password or ""]
        return [unquote(token) for token in tokens if token and "://" not in unquote(token)]
    return []


def is_token(text: str) -> bool:
    """Return whether `text` is too long and irregular to occur by chance in a word, a name or a barcode."""
    if len(text) < _MIN_TOKEN_LENGTH:
        return False
    return len(text) >= 2 * _MIN_TOKEN_LENGTH or not (text.isalpha() or text.isdigit())


def redact_secrets(text: str) -> str:
    """Return `text` with registered secrets, URL credentials and URL queries replaced by `MASK`."""
    text = mask_registered_secrets(text)
    if "://" not in text:
        return text
    text = _URL_USERINFO.sub(f"{MASK}@", text)
    return _URL_WITH_QUERY.sub(lambda url: f"{url[1]}?{MASK}" if url[2] else url[1], text)


def mask_registered_secrets(text: str) -> str:
    """Return `text` with only the registered secrets replaced, for a report that shows an image's URL."""
    while _deferred_sources:
        for secret in _deferred_sources.pop()():
            register_secret(secret)
    parts: list[str] = []
    position = 0
    for start, end in sorted(_iter_secret_spans(text.translate(_ASCII_LOWERCASE))):
        if start > position or not parts:
            parts += (text[position:start], MASK)
        position = max(position, end)
    return "".join([*parts, text[position:]])


def _iter_secret_spans(lowercase_text: str) -> Iterable[tuple[int, int]]:
    # A copy, because another thread may register a secret.
    for secret in tuple(_whole_secrets):
        if secret in lowercase_text:
            pattern = re.escape(secret)
            if len(secret) < _MIN_SUBSTRING_LENGTH:
                pattern = f"(?<![a-z0-9]){pattern}(?![a-z0-9])"
            yield from (match.span() for match in re.finditer(pattern, lowercase_text))
    if _fragments:
        for start in range(len(lowercase_text) - _FRAGMENT_LENGTH + 1):
            if lowercase_text[start : start + _FRAGMENT_LENGTH] in _fragments:
                yield start, start + _FRAGMENT_LENGTH

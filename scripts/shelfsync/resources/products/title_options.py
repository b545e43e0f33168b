"""Removes a variant's option values from its title, so that the title can name the whole product."""

import re
from collections.abc import Iterable

# Only this many characters at the end of a title are searched.
_MAX_SUFFIX_LENGTH = 255
_SEPARATORS = " -–—,/|:;([{"
_OPTION_LABEL_REGEX = r"(?:(?:size|colou?r|größe|grösse|gr\.|farbe|taille|couleur|talla|taglia|maat):? ?)?"


def strip_option_values(title: str, option_values: Iterable[str]) -> str:
    """Return `title` without the `option_values` at its end, in any order: "Tee" for "Tee - Navy (Size L)".

    Each value is removed once, and only as whole words. The result is blank only if `title` is.
    """
    # Longer values come first, because "Blue" may be the end of "Light Blue".
    values = sorted((value for value in option_values if 0 < len(value) < _MAX_SUFFIX_LENGTH), key=len)[::-1]
    for value in values:
        if not title.rstrip(")]} ").casefold().endswith(value.rstrip(")]} ").casefold()):
            continue
        pattern = rf"[{re.escape(_SEPARATORS)}]{_OPTION_LABEL_REGEX}{re.escape(value)}[)\]}} ]*\Z"
        match = re.compile(pattern, re.IGNORECASE).search(title, max(len(title) - _MAX_SUFFIX_LENGTH, 0))
        if match and (stem := title[: match.start()].rstrip(_SEPARATORS)):
            values.remove(value)
            # "Tee (Organic, L)" keeps its closing bracket.
            closing = ")" if stem.count("(") > stem.count(")") else ""
            return strip_option_values(stem + closing, values)
    return title

"""Ranks clothing and shoe sizes."""

import re
from collections.abc import Collection
from functools import lru_cache

# All ranks are below this.
SIZE_RANK_LIMIT = 10**12

_SIZE_OPTION_NAME = re.compile(
    r"size|grö(ss|ß)e|groesse|^gr\.?$|taille|pointure|talla|taglia|tamanho|maat|storlek|størrelse|rozmiar|velikost"
)
_LETTERS_BY_WORD = {"extra": "x", "small": "s", "medium": "m", "large": "l"}
_LETTER_SIZE = re.compile(r"(x{0,9}|[1-9]x)([sl])|m")
_FRACTIONS = {"½": ".5", " 1/2": ".5", "⅓": ".3", " 1/3": ".3", "⅔": ".7", " 2/3": ".7"}
# As in 42, 42,5, EU 42, 122/128, W32 L34 and 75B.
_NUMERIC_SIZE = re.compile(
    r"(?:eu|de|fr|it|uk|us|w|gr\.?)? ?(\d{1,3}(?:[.,]\d)?)(?:[ /x-]*l?(\d{1,3})| ?([a-k]{1,2})| ?cm)?"
)
_FIRST_NUMERIC_RANK = 10_000


def is_size_option(name: str, values: Collection[str]) -> bool:
    """Return whether the option's name means size, or all of its several `values` are letter sizes."""
    if _SIZE_OPTION_NAME.search(name.casefold()):
        return True
    return len(values) > 1 and all(_get_letter_rank(value.casefold()) is not None for value in values)


@lru_cache(maxsize=5000)
def get_size_rank(value: str) -> int | None:
    """Return a number that ascends with the size, letter sizes first, or None if `value` is no size."""
    text = value.casefold().strip()
    if (rank := _get_letter_rank(text)) is not None:
        return rank
    for fraction, decimals in _FRACTIONS.items():
        text = text.replace(f" {fraction}", decimals).replace(fraction, decimals)
    if not (match := _NUMERIC_SIZE.fullmatch(text)):
        return None
    number, second_number, cup = match.groups()
    # AA is smaller than A, whereas DD is larger than D.
    cup_rank = 0 if cup in (None, "aa") else ord(cup[0]) * 2 + len(cup)
    tenths = round(float(number.replace(",", ".")) * 10)
    return _FIRST_NUMERIC_RANK + tenths * 1000 + int(second_number or cup_rank)


def _get_letter_rank(text: str) -> int | None:
    """Return the rank of a size such as `xl`, `3xl`, `x-large` or `s/m`, which is between its parts."""
    text = re.sub(r"(extra|x)[ -](?=small|large|extra)", r"\1", text)
    for word, letter in _LETTERS_BY_WORD.items():
        text = text.replace(word, letter)
    ranks = []
    for part in re.split(r" ?[/-] ?", text, maxsplit=1):
        if not (match := _LETTER_SIZE.fullmatch(part)):
            return None
        prefix = match[1] or ""
        distance = 1 + (int(prefix[0]) if prefix[:1].isdigit() else len(prefix))
        ranks.append(100 + {"s": -distance, "l": distance}.get(match[2], 0))
    return ranks[0] + ranks[-1]

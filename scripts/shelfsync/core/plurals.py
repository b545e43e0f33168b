"""Singular and plural forms in messages."""

import re

# Matches `[singular|plural]` or `[plural suffix]`.
_ALTERNATIVES = re.compile(r"\[(?:([^\[\]|]*)\|)?([^\[\]|]*)\]")


def format_count(count: int, template: str) -> str:
    """Return `count` followed by the inflected `template`.

    For example, `price[s] [is|are] held` gives "1 price is held" or "2 prices are held".
    """
    return f"{count:,} {inflect_words(count, template)}"


def inflect_words(count: int, template: str) -> str:
    """Return `template` with each bracketed alternative resolved for `count`.

    Do not interpolate feed text into `template`, because its brackets would be parsed as alternatives.
    """
    return _ALTERNATIVES.sub(r"\1" if count == 1 else r"\2", template)

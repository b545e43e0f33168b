"""Splits an author field into names without commas, which a Shopify tag cannot contain."""

import re

_ROLE = re.compile(r"\s*[(\[][^()\[\]]*[)\]]")
_LIFE_DATES = re.compile(r",?\s*\b\d{4}\s*[-–]\s*(\d{4})?")
_LIST_SEPARATOR = re.compile(r";|\s/\s")
_CONJUNCTION = re.compile(r"\s(?:und|and|u\.|&)\s|/")
_NAME_SUFFIX = re.compile(r",\s*((?:Jr|Sr|jun|sen|II|III)\.?)$")


def parse_author_names(text: str) -> list[str]:
    """Return the names in `text`, each with the given name first: "Austen, Jane" becomes "Jane Austen"."""
    names = []
    for list_item in _LIST_SEPARATOR.split(_LIFE_DATES.sub("", _ROLE.sub("", text))):
        for part in _split_at_conjunctions(list_item):
            names += _split_at_commas(part.strip(" :"))
    return names


def _split_at_conjunctions(text: str) -> list[str]:
    """Split `text` only if each part has a comma, since "und" can be in a name: "Kunst und Handwerk e.V."."""
    parts = _CONJUNCTION.split(text)
    return parts if all("," in part for part in parts) else [text]


def _split_at_commas(text: str) -> list[str]:
    """Return the names in a list of full names, or of "surname, given name" pairs."""
    suffix_match = _NAME_SUFFIX.search(text)
    parts = [part.strip() for part in _NAME_SUFFIX.sub("", text).split(",") if part.strip()]
    pairs = list(zip(parts[::2], parts[1::2], strict=False))
    if len(parts) % 2 == 0 and all(_is_surname_first(*pair) for pair in pairs):
        parts = [f"{given_name} {surname}" for surname, given_name in pairs]
    if suffix_match and parts:
        parts[-1] += f" {suffix_match[1]}"
    return parts


def _is_surname_first(left: str, right: str) -> bool:
    """Return whether "`left`, `right`" is one name, unlike "Jacob Grimm, Wilhelm Grimm"."""
    if " " not in left or " " not in right:
        return True
    first_word, last_word = left.split()[0], right.split()[-1]
    return first_word.islower() or last_word.islower() or last_word.endswith(".")

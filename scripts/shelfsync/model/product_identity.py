"""Identifies the physical product behind a SKU, to detect reused SKUs and duplicate products."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from shelfsync.core.parsing.barcodes import get_barcode_key

_WORD = re.compile(r"\w+")
_MAX_TITLE_LENGTH_IN_MESSAGE = 60


class ProductIdentity(NamedTuple):
    """The barcode and the title of a product. None means unknown."""

    barcode: str | None
    title: str | None

    def merge_newer(self, newer: "ProductIdentity") -> "ProductIdentity":
        """Return `newer`, with a blank or unusable barcode or a blank title taken from this identity."""
        barcode = newer.barcode if get_barcode_key(newer.barcode or "") else self.barcode
        return ProductIdentity(barcode, newer.title or self.title)


def detect_identity_change(
    previous: ProductIdentity, current: ProductIdentity, *, is_suspicious: bool
) -> str | None:
    """Return a description of the differences if `current` is a different product, else None.

    A new barcode alone or a new title alone counts as a correction, unless `is_suspicious` is set. Callers
    set it when the price jumps or the previous product had sold out.
    """
    if previous == current or not any(previous):
        return None
    previous_key = get_barcode_key(previous.barcode or "")
    current_key = get_barcode_key(current.barcode or "")
    if previous_key and previous_key == current_key:
        return None
    differences = []
    if previous_key and current_key:
        differences.append(f"the barcode {current.barcode}, not {previous.barcode}")
    if previous.title and current.title and are_titles_dissimilar(previous.title, current.title):
        limit = _MAX_TITLE_LENGTH_IN_MESSAGE
        differences.append(f"the title {current.title[:limit]!r}, not {previous.title[:limit]!r}")
    if len(differences) < (1 if is_suspicious else 2):
        return None
    return f"the feed row has {' and '.join(differences)}"


class DuplicateProductIndex:
    """Looks up SKUs by identity: by barcode, or by title if either side has no barcode."""

    def __init__(self, identities: Iterable[tuple[str, ProductIdentity]]) -> None:
        self._sku_by_barcode: dict[str, str] = {}
        self._sku_by_title: dict[str, str] = {}
        self._barcodeless_sku_by_title: dict[str, str] = {}
        for sku, identity in identities:
            barcode_key, title_key = _get_lookup_keys(identity)
            if barcode_key:
                self._sku_by_barcode[barcode_key] = sku
            if title_key:
                self._sku_by_title[title_key] = sku
                if not barcode_key:
                    self._barcodeless_sku_by_title[title_key] = sku

    def find_duplicate_sku(self, identity: ProductIdentity) -> str | None:
        """Return an indexed SKU that is the same product as `identity`, or None."""
        if not (self._sku_by_barcode or self._sku_by_title):
            return None
        barcode_key, title_key = _get_lookup_keys(identity)
        if not barcode_key:
            return self._sku_by_title.get(title_key)
        return self._sku_by_barcode.get(barcode_key, self._barcodeless_sku_by_title.get(title_key))


def normalize_title(title: str) -> str:
    """Return the casefolded words of `title`, separated by single spaces."""
    return " ".join(_WORD.findall(title.casefold()))


def _get_lookup_keys(identity: ProductIdentity) -> tuple[str, str]:
    """Return the normalized barcode and title. Either is "" if unknown."""
    return get_barcode_key(identity.barcode or ""), normalize_title(identity.title or "")


def are_titles_dissimilar(first_title: str, second_title: str) -> bool:
    """Return whether at most half of the shorter title's trigrams occur in the longer title.

    A corrected typo or an added subtitle preserves most of them.
    """
    smaller_set, larger_set = sorted((_get_trigrams(first_title), _get_trigrams(second_title)), key=len)
    return len(smaller_set & larger_set) * 2 <= len(smaller_set)


def _get_trigrams(title: str) -> set[str]:
    padded_words = (f" {word} " for word in _WORD.findall(title.casefold()) or [title])
    return {word[index : index + 3] for word in padded_words for index in range(len(word) - 2)}

"""Normalizes SKUs, to match spellings that look identical to a user."""

import unicodedata


def normalize_sku(sku: str) -> str:
    """Return `sku` case-folded, NFKC-normalized and without invisible formatting characters.

    Leading zeros are significant: `0017` is not `17`.
    """
    if sku.isascii():
        return sku.lower()
    visible_text = "".join(
        character
        for character in unicodedata.normalize("NFKC", sku)
        if unicodedata.category(character) != "Cf"
    )
    return visible_text.casefold().strip()

"""Short signatures of a book's texts, which show later whether the texts have become unlike."""

import zlib
from array import array
from collections.abc import Sequence

from shelfsync.resources.collections.book import Book

# A signature has this many of the smallest word hashes of each text: a bottom-k MinHash.
HASH_COUNT = 12
MAX_TEXT_LENGTH = 3000
# Shorter words are common to most descriptions.
MIN_DESCRIPTION_WORD_LENGTH = 4
# Every byte of ASCII that is no letter or digit separates words.
_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))


def compute_signature(book: Book) -> bytes:
    """Return the hashes of the title, the description and the category, each padded with zeros."""
    hashes = array("I")
    texts = ((book.title, 1), (book.description, MIN_DESCRIPTION_WORD_LENGTH), (book.category, 1))
    for text, min_word_length in texts:
        words = text[:MAX_TEXT_LENGTH].lower().encode(errors="replace").translate(_SEPARATORS).split()
        word_hashes = {zlib.crc32(word) for word in words if len(word) >= min_word_length}
        hashes.extend((sorted(word_hashes) + [0] * HASH_COUNT)[:HASH_COUNT])
    return hashes.tobytes()


def are_signatures_dissimilar(old_signature: bytes, new_signature: bytes) -> bool:
    """Return whether any text has become unlike its old one. A text that has become blank has not."""
    old_hashes, new_hashes = array("I", old_signature), array("I", new_signature)
    return any(
        _are_hashes_dissimilar(old_hashes[start : start + HASH_COUNT], new_hashes[start : start + HASH_COUNT])
        for start in range(0, len(new_hashes), HASH_COUNT)
    )


def _are_hashes_dissimilar(old_hashes: Sequence[int], new_hashes: Sequence[int]) -> bool:
    """Return whether at most half of the shorter text's sampled words occur in the longer text."""
    old_set, new_set = set(old_hashes) - {0}, set(new_hashes) - {0}
    if not (old_set and new_set):
        return bool(new_set)
    # A full sample says nothing about the hashes above its largest.
    limit = min(hashes[-1] or 2**32 for hashes in (old_hashes, new_hashes))
    smaller_set, larger_set = sorted(
        ({value for value in values if value <= limit} for values in (old_set, new_set)), key=len
    )
    return len(smaller_set & larger_set) * 2 <= len(smaller_set)

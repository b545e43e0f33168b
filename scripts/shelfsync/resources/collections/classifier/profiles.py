"""Groups books by the metadata that they have. Each profile has its own model and thresholds.

A model that was trained with descriptions, ISBNs or categories is overconfident on books without them.
"""

from itertools import product, starmap
from typing import NamedTuple

from shelfsync.core.parsing.barcodes import get_barcode_key, is_isbn
from shelfsync.resources.collections.book import Book, strip_html

DESCRIPTION_NONE, DESCRIPTION_SHORT, DESCRIPTION_FULL = range(3)
MIN_FULL_DESCRIPTION_LENGTH = 200
MAX_DESCRIPTION_LENGTH = 2000
MAX_FEATURE_FIELD_LENGTH = 200


class MetadataProfile(NamedTuple):
    """The optional metadata that a book has.

    The classifier file stores the fields by position, and `status --json` shows the result of `str`.
    """

    description_level: int
    has_isbn: bool
    has_category: bool

    def __str__(self) -> str:
        description = ("no blurb", "a short blurb", "a blurb")[self.description_level]
        isbn = "an ISBN" if self.has_isbn else "no ISBN"
        category = ", and a category" if self.has_category else ""
        return f"{description} and {isbn}{category}"

    def is_superset_of(self, other: "MetadataProfile") -> bool:
        """Return whether this profile has at least the metadata of `other`."""
        return all(available >= required for available, required in zip(self, other, strict=True))


# From the most metadata to the least.
METADATA_PROFILES = list(
    starmap(
        MetadataProfile,
        product((DESCRIPTION_FULL, DESCRIPTION_SHORT, DESCRIPTION_NONE), (True, False), (True, False)),
    )
)


def normalize_book(book: Book) -> Book:
    """Return `book` with a plain-text description, a canonical ISBN, and fields of bounded length."""
    isbn = get_barcode_key(book.isbn)
    return Book(
        title=book.title[:MAX_FEATURE_FIELD_LENGTH],
        author=book.author[:MAX_FEATURE_FIELD_LENGTH],
        description=strip_html(book.description).strip()[:MAX_DESCRIPTION_LENGTH],
        isbn=isbn if is_isbn(isbn) else "",
        category=book.category[:MAX_FEATURE_FIELD_LENGTH],
        vendor=book.vendor[:MAX_FEATURE_FIELD_LENGTH],
    )


def get_metadata_profile(book: Book) -> MetadataProfile:
    """Return the profile of a normalized `book`."""
    return MetadataProfile(_get_description_level(book.description), bool(book.isbn), bool(book.category))


def restrict_to_profile(profile: MetadataProfile, book: Book) -> Book:
    """Return a normalized `book` without the metadata that `profile` lacks."""
    if _get_description_level(book.description) == profile.description_level:
        description = book.description
    elif profile.description_level == DESCRIPTION_SHORT:
        # Real short descriptions vary in length, so the modulo varies the truncated length too.
        description = book.description[: len(book.description) % MIN_FULL_DESCRIPTION_LENGTH]
    else:
        description = ""
    return book._replace(
        description=description,
        isbn=book.isbn if profile.has_isbn else "",
        category=book.category if profile.has_category else "",
    )


def _get_description_level(description: str) -> int:
    if len(description) >= MIN_FULL_DESCRIPTION_LENGTH:
        return DESCRIPTION_FULL
    return DESCRIPTION_SHORT if description else DESCRIPTION_NONE

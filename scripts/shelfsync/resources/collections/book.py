"""The input and the output of classification: a book, and the collections that it is assigned to."""

import hashlib
import html
import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

from shelfsync.core.parsing.barcodes import get_barcode_key, is_isbn
from shelfsync.core.parsing.text import sanitize_single_line
from shelfsync.model.collections import ClassificationSource

if TYPE_CHECKING:
    from shelfsync.offers.listing import Listing

# The feed fields that `build_book` reads.
BOOK_FIELDS = ("title", "author", "description", "barcode", "language", "category", "vendor")

# Includes "+" and "#", so that the titles "C", "C++" and "C#" get different work keys.
_WORD_PATTERN = re.compile(r"[\w+#]+")
_SCRIPT_OR_STYLE_PATTERN = re.compile(r"<(script|style)\b.*?(</\1\s*>|$)", re.IGNORECASE | re.DOTALL)
_HTML_TAG_PATTERN = re.compile(r"</?[a-zA-Z!][^<>]*>")
_MAX_HTML_LENGTH = 20_000


class Book(NamedTuple):
    """The fields that classification reads. Their names are public, in `evaluate-collections --column`."""

    title: str = ""
    author: str = ""
    description: str = ""
    isbn: str = ""
    language: str = ""
    category: str = ""
    vendor: str = ""


class CollectionAssignment(NamedTuple):
    """The collections for a book, by their configured names, and what chose them."""

    collections: list[str]
    # Stored with the product, and shown by `explain`.
    classification_message: str
    classification_source: ClassificationSource = ClassificationSource.SETTINGS


def build_book(*listings: "Listing") -> Book:
    """Return a book that takes each field from the first of `listings` that has it.

    Raise `FeedConflictError` if the feeds of a listing contradict each other.
    """

    def get_first_text(field: str) -> str:
        return next(filter(None, (listing.get_text(field) for listing in listings)), "")

    single_line_fields = {
        field: sanitize_single_line(get_first_text(field))
        for field in ("title", "author", "language", "category", "vendor")
    }
    return Book(
        description=get_first_text("description"), isbn=get_first_text("barcode"), **single_line_fields
    )


def compute_work_key(book: Book) -> str:
    """Return the key that all copies of one work share: the ISBN, or else the normalized title and author.

    Answers and predictions are stored under this key, so its format must not change.
    """
    isbn = get_barcode_key(book.isbn)
    if is_isbn(isbn):
        return isbn
    # Without the hash, all of an author's untitled books would share one answer.
    title_key = " ".join(_split_words(book.title)) or _hash_text(book.title + book.description)
    # Sorted, because suppliers write both "Fontane, Theodor" and "Theodor Fontane".
    author_key = " ".join(sorted(_split_words(book.author)))
    return f"{title_key}|{author_key}"


def strip_html(text: str) -> str:
    """Return the plain text of the first `_MAX_HTML_LENGTH` characters of an HTML fragment."""
    visible_html = _SCRIPT_OR_STYLE_PATTERN.sub(" ", text[:_MAX_HTML_LENGTH])
    return html.unescape(_HTML_TAG_PATTERN.sub(" ", visible_html))


def _split_words(text: str) -> list[str]:
    return _WORD_PATTERN.findall(unicodedata.normalize("NFKC", text).casefold())


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

"""Validates and normalizes barcodes: EAN, UPC and ISBN."""

import re
from functools import cache, lru_cache
from types import ModuleType

from shelfsync.core.errors import ParseError

_SCIENTIFIC_NOTATION = re.compile(r"\d([.,]\d+)?E\+?\d+", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s\-‐-―]")
# Leading zeros may be missing. Below seven digits, one number in eleven would pass the check by chance.
_ISBN_10 = re.compile(r"\d{6,9}[\dX]", re.ASCII)
# These have a valid check digit, and would group all books that have no ISBN as one work.
_PLACEHOLDER = re.compile(r"(\d)\1{6,}|0+|9780000000002")
_GTIN = re.compile(r"\d{8}|\d{11,14}", re.ASCII)


# Cached, because SKUs with the same barcode are usually processed consecutively.
@lru_cache(maxsize=5000)
def parse_barcode(text: str) -> str:
    """Return the barcode without separators, with an ISBN-10 converted to ISBN-13, or "" if it is blank.

    Raise `ParseError` for a placeholder, an ambiguous value or an invalid check digit.
    """
    if not text:
        return ""
    ean, isbn = _import_stdnum()
    if _SCIENTIFIC_NOTATION.fullmatch(text):
        raise ParseError(f"{text!r} is in a spreadsheet's scientific notation: export the column as text")
    code = _SEPARATORS.sub("", text).upper().removeprefix("ISBN").lstrip(":")
    if not code:
        return ""
    if _PLACEHOLDER.fullmatch(code):
        raise ParseError(f"{text!r} is a placeholder")
    # Spreadsheets drop leading zeros. Restore them if the check digit is valid.
    gtin = code.zfill(12) if len(code) == 11 else code
    is_gtin = bool(_GTIN.fullmatch(code)) and ean.calc_check_digit(gtin[:-1]) == gtin[-1]
    is_isbn_10 = bool(_ISBN_10.fullmatch(code)) and isbn.is_valid(code.zfill(10))
    if is_gtin and is_isbn_10:
        raise ParseError(
            f"{text!r} is either an EAN-8 or an ISBN without its leading zeros: export the column as text"
        )
    if is_gtin:
        return gtin
    if is_isbn_10:
        return str(isbn.to_isbn13(code.zfill(10)))
    raise ParseError(f"{text!r} is not an ISBN, EAN or UPC with a valid check digit")


@cache
def _import_stdnum() -> tuple[ModuleType, ModuleType]:
    """Import `ean` and `isbn` lazily and once. An import statement per barcode would double its cost."""
    from stdnum import ean, isbn

    return ean, isbn


def is_isbn(barcode: str) -> bool:
    """Return whether a result of `parse_barcode` is an ISBN. The prefix 979-0 is for sheet music."""
    return len(barcode) == 13 and barcode.startswith(("978", "979")) and not barcode.startswith("9790")


@lru_cache(maxsize=100)
def get_barcode_key(text: str) -> str:
    """Return a comparison key that is equal for all representations of one barcode.

    A non-standard code is its own key. A blank, a placeholder or scientific notation gives "".
    """
    if not text or _PLACEHOLDER.fullmatch(text):
        return ""
    if len(text) == 13 and text.isdigit():
        return text
    try:
        barcode = parse_barcode(text)
    except ParseError:
        return "" if _SCIENTIFIC_NOTATION.fullmatch(text) else text
    return barcode.lstrip("0").zfill(13) if barcode else ""


def get_standard_barcode_key(text: str) -> str:
    """Return `get_barcode_key(text)`, or "" for a non-standard code such as "n/a", which items can share."""
    key = get_barcode_key(text)
    return key if len(key) in (13, 14) and key.isdigit() else ""


def list_barcode_representations(key: str) -> list[str]:
    """Return the forms in which a shop may store the barcode `key`: EAN-13, UPC, EAN-8 and ISBN-10."""
    representations = [key]
    if len(key) == 13 and key.isdigit():
        _, isbn = _import_stdnum()
        representations += [key[-length:] for length in (12, 8) if not key[:-length].strip("0")]
        if key.startswith("978") and isbn.is_valid(key):
            representations.append(isbn.to_isbn10(key))
    return representations

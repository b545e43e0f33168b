"""Removes whitespace, invisible characters and spreadsheet escaping from cell values."""

import re
import unicodedata
from functools import lru_cache

from shelfsync.core.redaction import redact_secrets

_INVISIBLE_CHARACTERS = "\ufeff\u200b\u200e\u200f\u2060"
# Spreadsheets force a cell to be text with a leading apostrophe, or with a formula such as ="0017".
_APOSTROPHE_ESCAPED = re.compile(r"'(?:\S*|[=+\-@].*|[\d\s.,€$£%-]+)", re.DOTALL)
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
_CLEAN_CODE = re.compile(r"[A-Za-z0-9_-]*|[0-9]{1,8}[.,][0-9]+")
# A barcode that was exported as a float. A shorter value, such as 12.0, may be a real SKU.
_BARCODE_AS_FLOAT = re.compile(r"(\d{9,14})[.,]00?")
_MAX_QUOTED_LENGTH = 60
# The limit of Unicode's Stream-Safe Text Format.
_MAX_COMBINING_MARKS = 30
_MIN_LENGTH_FOR_MARK_LIMIT = 2000
# `re` has no class for combining marks. They are among these characters.
_LONG_SYMBOL_RUN = re.compile(rf"[^\0-\u02ff\w]{{{_MAX_COMBINING_MARKS + 1},}}")


def clean_text_cell(cell: str) -> str:
    """Return `cell` trimmed and unescaped, with NFC characters and LF line endings.

    An apostrophe that starts a phrase, as in `'Salem's Lot`, is not an escape and is kept.
    """
    cell = cell.replace("\0", "").strip()
    if not cell.isascii():
        cell = normalize_unicode(cell.strip(_INVISIBLE_CHARACTERS).strip())
    if cell.startswith(("'", "=")):
        if _APOSTROPHE_ESCAPED.fullmatch(cell):
            cell = cell[1:].strip()
        elif formula := _TEXT_FORMULA.fullmatch(cell):
            cell = formula[1].strip()
    return cell.replace("\r\n", "\n").replace("\r", "\n") if "\r" in cell else cell


def normalize_unicode(text: str) -> str:
    """Return `text` in NFC. A long text first loses excess combining marks, which sort in quadratic time."""
    if len(text) >= _MIN_LENGTH_FOR_MARK_LIMIT:
        text = _LONG_SYMBOL_RUN.sub(_drop_excess_marks, text)
    return unicodedata.normalize("NFC", text)


def _drop_excess_marks(symbol_run: re.Match[str]) -> str:
    head, tail = symbol_run[0][:_MAX_COMBINING_MARKS], symbol_run[0][_MAX_COMBINING_MARKS:]
    return head + "".join(symbol for symbol in tail if not unicodedata.category(symbol).startswith("M"))


def clean_code_cell(cell: str) -> str:
    """Clean a SKU, barcode or number like a text cell, but always remove a leading apostrophe.

    Also remove the `.0` from a barcode that was exported as a float.
    """
    if (cell.isascii() and cell.isalnum()) or _CLEAN_CODE.fullmatch(cell):
        return cell
    code = clean_text_cell(cell).removeprefix("'")
    match = _BARCODE_AS_FLOAT.fullmatch(code)
    return match[1] if match else code


@lru_cache(maxsize=5000)
def normalize_header(text: str) -> str:
    """Return a comparison key for a header or keyword that ignores case, spacing and underscores."""
    return " ".join(clean_text_cell(text).replace("_", " ").casefold().split())


def quote_truncated(text: str) -> str:
    """Return `text` quoted for use in a message: redacted, and truncated if it is long."""
    # Redacted before the final truncation, which could leave a fragment too short to recognize.
    text = redact_secrets(text[: 10 * _MAX_QUOTED_LENGTH])
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[:_MAX_QUOTED_LENGTH] + "…")

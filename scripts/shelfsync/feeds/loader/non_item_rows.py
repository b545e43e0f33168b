"""Recognizes the rows that are no items: comments, headings, units, totals and repeated headers."""

import re
from collections.abc import Callable, Sequence

from shelfsync.config.feeds import NUMBER_FIELDS, Feed
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.core.parsing.numbers import split_header_currencies
from shelfsync.feeds.columns import list_column_indexes
from shelfsync.feeds.formats.delimited import DelimitedTable
from shelfsync.feeds.formats.table import FeedTable
from shelfsync.feeds.header_words import split_header_words

_MAX_LABEL_LENGTH = 300
# These are never SKUs, whatever else their row has.
_TOTAL_LABELS = {"total", "total:", "summe", "summe:", "gesamt", "gesamt:", "gesamtsumme", "grand total"}
_TOTAL_WORD_PATTERN = re.compile(
    "(sub|sous|grand|eind)?total(s|e|es|i|t)?|(sub|eind)?totaal|sum|suma|summa|somme|soma|"
    "(zwischen|end|gesamt)?summen?|(ins)?gesamt(bestand|menge|wert|ergebnis)?|"
    "razem|celkem|spolu|ukupno|osszesen|yhteensa|toplam|итого|всего|разом|συνολο|合计|合計"
)
_UNIT_WORDS = frozenset(
    split_header_words("stück stk st pcs pc pieces units unit ea each szt ks шт kg g cent")
)
_COMMENT_PATTERN = re.compile(
    r"#|```|~~~|(ende?|eof)\b|.*\b(datensätze|zeilen|records|rows)\b", re.IGNORECASE
)
_ITEM_COUNT_PATTERN = re.compile(
    r"\d[\d.,]* (items|products|articles|titles|skus|rows|records|artikel|produkte|titel|positionen|zeilen)",
    re.IGNORECASE,
)
_DIGIT_PATTERN = re.compile(r"\d")
# A label has none of these: a joined word, letters next to digits, or one word and a number.
_CODE_PATTERN = re.compile(r"[^\W\d][-_/.](?!total)\w|\d[^\W\d]|[^\W\d]\d|\A\w+ \d+\Z", re.IGNORECASE)


def is_comment_or_footer(cells: list[str]) -> bool:
    """Return whether the row is a comment, a code fence, a footer or a totals row, by its first cell."""
    if len(cells) == 1 and _COMMENT_PATTERN.match(cells[0]):
        return True
    return normalize_header(cells[0][:20]) in _TOTAL_LABELS


class NonItemDetector:
    """Judges a row by its mapped cells. `is_known_key` returns whether the feed has listed a key before."""

    def __init__(
        self, feed: Feed, table: FeedTable, key_index: int, is_known_key: Callable[[str], bool]
    ) -> None:
        headers = table.headers

        def list_indexes(columns: Sequence[str | int]) -> set[int]:
            return set(list_column_indexes(columns, headers)) - {key_index}

        def list_field_indexes(*fields: str) -> set[int]:
            return list_indexes([column for field in fields for column in feed.list_columns(field)])

        self._is_known_key = is_known_key
        # XML and JSON have only records.
        self._may_have_labels = isinstance(table, DelimitedTable)
        self._reserved_keys = _TOTAL_LABELS | {headers[key_index].strip().lower()}
        self._value_indexes = list_indexes(feed.list_required_columns())
        self._number_indexes = list_field_indexes(*NUMBER_FIELDS)
        self._identity_indexes = list_field_indexes("title", "barcode")

    def is_non_item(self, key: str, cells: list[str]) -> bool:
        """Return whether `key`, the row's cleaned SKU cell, is a label instead of a SKU."""
        if key.lower() in self._reserved_keys:
            return True
        if (" " not in key and _DIGIT_PATTERN.search(key)) or not self._may_have_labels:
            return False
        is_label = (
            self._is_total_row(key, cells) or self._is_heading(key, cells) or self._is_subheader(key, cells)
        )
        return is_label and not self._is_known_key(key)

    def _is_total_row(self, key: str, cells: list[str]) -> bool:
        """Match "Subtotal tea" or "Total (12 items)", but not the SKUs "SUM-RED" and "TOTAL 5W30"."""
        texts = (cells[index].strip(" -") for index in self._identity_indexes)
        if any(text and not _ITEM_COUNT_PATTERN.fullmatch(text) for text in texts):
            return False
        if _ITEM_COUNT_PATTERN.fullmatch(key):
            return True
        if _CODE_PATTERN.search(key):
            return False
        return any(map(_TOTAL_WORD_PATTERN.fullmatch, split_header_words(key)[:2]))

    def _is_heading(self, key: str, cells: list[str]) -> bool:
        """Match a title, a section's name, a code fence or a rule, in a row that has no other content."""
        if not self._value_indexes or any(cells[index].strip(" -=:") for index in self._value_indexes):
            return False
        return " " in key or not key.isupper()

    def _is_subheader(self, key: str, cells: list[str]) -> bool:
        """Match a row of units, or the headers in a second language."""
        texts = [cells[index][:_MAX_LABEL_LENGTH] for index in self._number_indexes if cells[index].strip()]
        if not texts or any(map(_DIGIT_PATTERN.search, (key, *texts))):
            return False
        from shelfsync.feeds.column_detection import is_known_header

        return all(map(_is_unit, texts)) or all(map(is_known_header, (key, *texts)))


def _is_unit(text: str) -> bool:
    """Return whether `text` has nothing but units and currencies, such as "[pcs]" or "EUR/kg"."""
    remainder, currencies = split_header_currencies(text)
    words = split_header_words(remainder)
    return _UNIT_WORDS.issuperset(words) and bool(words or currencies or "%" in text)

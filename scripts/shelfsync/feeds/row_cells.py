"""Reads the cells of one stored feed row as text and as numbers."""

from collections.abc import Mapping
from decimal import Decimal

from msgspec import json

from shelfsync.config.feeds import SEPARATOR_BY_FIELD, TEXT_FIELDS
from shelfsync.core.errors import CodedMessage, ParseError
from shelfsync.core.parsing import numbers
from shelfsync.core.parsing.cells import clean_code_cell, clean_text_cell, normalize_header, quote_truncated
from shelfsync.core.parsing.numbers import AmbiguousNumberError
from shelfsync.feeds.column_mapping import ColumnMapping, normalize_word
from shelfsync.feeds.supply_selection import DerivedCells
from shelfsync.feeds.transforms import AppliedStep
from shelfsync.model.product_identity import ProductIdentity

# A malformed row is stored as an error message under this key, which no column can have.
MALFORMED_ROW_KEY = ""
# Matching adds these cells: the article number, and a JSON list of the numbers that it has replaced.
ITEM_KEY = "shelfsync.item"
FORMER_ITEMS_KEY = "shelfsync.former_items"
SET_DECIMAL_HINT = 'set decimal = "," or decimal = "." on the feed'
# WooCommerce's quantity for a variation whose stock is managed for the whole product.
PARENT_STOCK_WORD = "parent"
PARENT_STOCK_PROBLEM = "is stock that variations share, which Shopify cannot do: ask for each variation's own"
MAX_CACHED_NUMBERS = 20_000

_NO_DERIVED_CELLS = DerivedCells()
_CLEANER_BY_FIELD = dict.fromkeys(TEXT_FIELDS, clean_text_cell)


class RowCells:
    """A row's cells, read through a `ColumnMapping` and its transforms. `FeedRow` interprets the values."""

    __slots__ = ("_derived", "_identity", "_mapping", "_price", "cells")

    def __init__(self, cells: Mapping[str, str], mapping: ColumnMapping) -> None:
        self.cells = cells
        self._mapping = mapping
        self._derived = _NO_DERIVED_CELLS
        if mapping.supply_selector and MALFORMED_ROW_KEY not in cells:
            self._derived = mapping.supply_selector.derive_cells(cells)
            self.cells = {**cells, **self._derived.cells}
        # The caches of `FeedRow`. Setting them here saves a second constructor call for each row.
        self._identity: ProductIdentity | None = None
        self._price: Decimal | None = None

    @property
    def error_message(self) -> str | None:
        """Why the row is malformed, if it is. Its texts are then blank, and its numbers unreadable."""
        return self.cells.get(MALFORMED_ROW_KEY)

    @property
    def item(self) -> str:
        """The article number under which the row was matched, or "" in a feed without matching."""
        return self.cells.get(ITEM_KEY, "")

    def list_former_items(self) -> list[str]:
        """Return the article numbers that the row's item has replaced, and that are no longer listed."""
        return json.decode(self.cells.get(FORMER_ITEMS_KEY, "[]"), type=list[str])

    def get_text(self, field: str) -> str | None:
        """Return the field's cleaned text, or None if it is not mapped or the file lacks its column."""
        mapping = self._mapping
        cell_keys = mapping.cell_keys_by_field.get(field)
        if cell_keys is None:
            return mapping.constants.get(field)
        if field in mapping.fields_with_missing_columns and not any(map(self._get_cell, cell_keys)):
            return None
        clean_cell = _CLEANER_BY_FIELD.get(field, clean_code_cell)
        if field == "sku":
            sku = SEPARATOR_BY_FIELD[field].join(clean_cell(self._get_cell(key, field)) for key in cell_keys)
            return mapping.transformer.transform_sku(sku) if mapping.transformer else sku
        if len(cell_keys) == 1:
            text = clean_cell(self._get_cell(cell_keys[0], field))
            if field == "weight" and mapping.feed.weight_unit and numbers.is_number(text):
                return f"{text} {mapping.feed.weight_unit}"
            return text
        texts = [clean_cell(self._get_cell(cell_key, field)) for cell_key in cell_keys]
        return SEPARATOR_BY_FIELD[field].join(filter(None, texts))

    def get_article_number(self) -> str:
        """Return the SKU's cell before any transform, or "" if the SKU is not exactly one column."""
        cell_keys = self._mapping.cell_keys_by_field.get("sku", ())
        return clean_code_cell(self._get_raw_cell(cell_keys[0])) if len(cell_keys) == 1 else ""

    def get_column_text(self, header: str) -> str | None:
        """Return the cleaned text under `header`, or None if the file has no such column."""
        cell_key = self._mapping.cell_key_by_header.get(normalize_header(header))
        return None if cell_key is None else clean_text_cell(self._get_cell(cell_key))

    def get_column_number(self, header: str) -> Decimal | None:
        """Return the number under `header`, or None if it is blank or the file has no such column."""
        cell_key = self._mapping.cell_key_by_header.get(normalize_header(header))
        return None if cell_key is None else self._get_cell_number(cell_key, "")

    def list_applied_transforms(self) -> list[AppliedStep]:
        """Return each step of the feed's `transforms` with its input and output for this row."""
        mapping, transformer = self._mapping, self._mapping.transformer
        trace: list[AppliedStep] = []
        if transformer is None or self.error_message:
            return trace
        unmapped_keys = dict.fromkeys(mapping.cell_key_by_header.values())
        for field, cell_keys in mapping.cell_keys_by_field.items():
            texts = []
            for cell_key in cell_keys:
                unmapped_keys.pop(cell_key, None)
                texts.append(transformer.transform_cell(self._get_raw_cell(cell_key), cell_key, field, trace))
            if field == "sku":
                transformer.transform_sku(SEPARATOR_BY_FIELD[field].join(map(clean_code_cell, texts)), trace)
        for cell_key in unmapped_keys:
            transformer.transform_cell(self._get_raw_cell(cell_key), cell_key, trace=trace)
        return list(dict.fromkeys(trace))

    def _get_unconverted_number(self, field: str) -> Decimal | None:
        """Return the number in the field's first column, or the field's constant."""
        cell_keys = self._mapping.cell_keys_by_field.get(field)
        if cell_keys:
            return self._get_cell_number(cell_keys[0], field)
        constant = self._mapping.constants.get(field)
        return None if constant is None else Decimal(constant)

    def _get_cell(self, cell_key: str, field: str = "") -> str:
        """Return the cell after the transforms of its column and of `field`."""
        cell = self.cells.get(cell_key)
        if cell is None:
            cell = self._get_raw_cell(cell_key)
        transformer = self._mapping.transformer
        if transformer is None or self.error_message:
            return cell
        return transformer.transform_cell(cell, cell_key, field)

    def _get_raw_cell(self, cell_key: str) -> str:
        if cell_key in self.cells:
            return self.cells[cell_key]
        # In a `changes_only` feed, the row may be from a file whose headers differed in case or spacing.
        normalized_key = normalize_header(cell_key)
        return next((cell for key, cell in self.cells.items() if normalize_header(key) == normalized_key), "")

    def _get_cell_number(self, cell_key: str, field: str) -> Decimal | None:
        """Return the cell's number through the mapping's cache. `field` is blank for an unmapped column."""
        if MALFORMED_ROW_KEY in self.cells:
            raise ParseError(self.cells[MALFORMED_ROW_KEY], code="malformed_row")
        # A record without a price merely has no list price.
        if cell_key in self._derived.errors and field != "list_price":
            raise self._derived.errors[cell_key]
        cache = self._mapping.number_cache
        cache_key = (cell_key, field, self._get_cell(cell_key, field))
        number = cache.get(cache_key)
        if number is None:
            if len(cache) >= MAX_CACHED_NUMBERS:
                cache.clear()
            number = cache[cache_key] = self._parse_number(*cache_key)
        return number

    def _parse_number(self, cell_key: str, field: str, cell: str) -> Decimal | None:
        mapping = self._mapping
        text = clean_code_cell(cell)
        is_quantity = field == "quantity"
        if is_quantity and mapping.quantity_words:
            quantity = mapping.quantity_words.get(normalize_word(text))
            if quantity is not None:
                return quantity
        if not text:
            return None
        parse = numbers.parse_quantity if is_quantity else numbers.parse_number
        try:
            number_text = numbers.split_weight_and_unit(text)[0] if field == "weight" else text
            return parse(number_text, mapping.get_decimal_separator(cell_key))
        except AmbiguousNumberError as error:
            raise AmbiguousNumberError(
                format_cell_error(text, cell_key, f"{error}: {SET_DECIMAL_HINT}")
            ) from None
        except ParseError as error:
            if is_quantity and text == PARENT_STOCK_WORD:
                raise ParseError(format_cell_error(text, cell_key, PARENT_STOCK_PROBLEM)) from None
            hint = ": if it stands for one, add it to the feed's quantity_words" if is_quantity else ""
            raise ParseError(format_cell_error(text, cell_key, f"{error}{hint}")) from None


def format_cell_error(text: str, cell_key: str, problem: str) -> CodedMessage:
    message = f"{quote_truncated(text)} in column {cell_key!r} {problem}"
    return CodedMessage(message, f"invalid_cell:{cell_key}:{problem}")

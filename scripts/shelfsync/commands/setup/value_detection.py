"""Infers, for `init`, the fields that no header names from the values of the remaining columns.

Values prove what a barcode or an image is. They seldom prove a SKU, a price or a quantity, so those are
mapped only on strong evidence, and are otherwise left to the user as candidates.
"""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from statistics import mean, median

from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.barcodes import parse_barcode
from shelfsync.core.parsing.cells import clean_code_cell, normalize_header
from shelfsync.core.parsing.numbers import (
    find_currency_mismatch,
    is_number,
    parse_number,
    split_header_currencies,
)
from shelfsync.feeds.header_words import mentions_field, split_header_words

MIN_ROWS = 3
MAX_CANDIDATES = 4
# The share of a column's values that must be of a kind.
_MIN_RATIO = 0.9
_MAX_TESTED_VALUES = 200
_MAX_MEAN_TITLE_LENGTH = 100
# The usual ratio of a selling price to the cost. The lower bound exceeds every rate of VAT.
_MIN_MARKUP_FACTOR, _MAX_MARKUP_FACTOR = 1.3, 5
_IMAGE_URL_PATTERN = re.compile(r"https?://[^\s?]{1,500}\.(jpe?g|png|webp|gif|avif)\b", re.IGNORECASE)
_CODE_PATTERN = re.compile(r"(?=.*\d)\w[\w./#+-]{2,39}")
_DATE_PATTERN = re.compile(r"\d{1,4}[-./]\d\d?[-./]\d{2,4}(T.*)?")
_DECIMAL_PATTERN = re.compile(r"\d[.,]\d\d?(?!\d)")
_INTEGER_PATTERN = re.compile(r"[<>-]?(0|[1-9]\d{0,5})([.,]0+)?\+?")
_TEXT_PATTERN = re.compile(r"[^\W\d_]{2}")
# Columns with these words in their header describe something other than the item's offer.
_UNRELATED_WORDS = frozenset(
    split_header_words(
        "shipping delivery tax vat mwst weight gewicht width height length depth rating year date time min "
        "max minimum maximum cost purchase discount id position logo icon thumbnail thumb"
    )
)
# These identify Shopify's inventory export.
_SHOPIFY_INVENTORY_HEADERS = ["sku", "hs code", "coo"]


class _ColumnProfile:
    """The kind of values that one column of a sample has."""

    def __init__(self, sample: FeedSample, index: int, row_count: int) -> None:
        self.index = index
        self.header = sample.table.headers[index]
        self.values = sample.list_column_values(index)
        self.is_filled = len(self.values) >= _MIN_RATIO * row_count
        self.distinct_ratio = len(set(self.values)) / (len(self.values) or 1)
        self.is_unnamed = not self.header.strip()
        self.is_own = "../" not in self.header
        self.mentions_price = mentions_field("price", self.header)
        self.is_unrelated = not _UNRELATED_WORDS.isdisjoint(split_header_words(self.header))

    def has_values(self, predicate: Callable[[str], object], min_ratio: float = _MIN_RATIO) -> bool:
        """Return whether the column has values, and `min_ratio` of them satisfy `predicate`."""
        values = self.values[:: len(self.values) // _MAX_TESTED_VALUES + 1]
        match_count = sum(bool(predicate(clean_code_cell(value))) for value in values)
        return bool(values) and match_count >= min_ratio * len(values)

    @cached_property
    def has_barcodes(self) -> bool:
        return len(set(self.values)) >= MIN_ROWS and self.has_values(_is_long_barcode)

    @cached_property
    def has_currency(self) -> bool:
        return self.has_values(lambda value: is_number(value) and find_currency_mismatch(value, "none"))

    def has_amounts(self) -> bool:
        if self.mentions_price:
            return self.has_values(is_number)
        if self.is_unrelated or mentions_field("quantity", self.header):
            return False
        # "8,00" may be a count.
        has_decimals = self.has_values(_DECIMAL_PATTERN.search, 0.3) and not self.has_counts()
        return self.has_currency or (has_decimals and self.has_values(is_number))

    def has_counts(self) -> bool:
        if not self.has_values(_INTEGER_PATTERN.fullmatch) or self.mentions_price or self.is_row_number():
            return False
        if mentions_field("quantity", self.header):
            return not self.is_unrelated
        # Among many counts, some are equal.
        is_varied = len(set(self.values)) > 1 and (len(self.values) < 20 or self.distinct_ratio < _MIN_RATIO)
        has_small_count = any(len(re.split("[.,]", value)[0]) <= 2 for value in self.values)
        return is_varied and has_small_count and not (self.is_unrelated or "/" in self.header)

    def _list_factors(self, other: "_ColumnProfile") -> list[float]:
        """Return each amount divided by that of `other` in its row, or [] unless both have only numbers."""
        try:
            pairs = zip(map(parse_number, self.values), map(parse_number, other.values), strict=True)
            return [float(amount / other_amount) for amount, other_amount in pairs if other_amount >= 1]
        except (ParseError, ValueError):
            return []

    def is_multiple_of(self, other: "_ColumnProfile") -> bool:
        """Return whether each amount exceeds that of `other` in its row by the same factor."""
        factors = self._list_factors(other)
        return len(factors) >= MIN_ROWS and 1 < min(factors) > max(factors) * 0.98

    def is_markup_on(self, cost: "_ColumnProfile") -> bool:
        """Return whether the amounts exceed `cost` as prices do. A stock value is a whole multiple of it."""
        factors = self._list_factors(cost)
        return (
            len(factors) >= MIN_ROWS
            and 1 < min(factors) <= max(factors) <= _MAX_MARKUP_FACTOR
            and median(factors) >= _MIN_MARKUP_FACTOR
            and any(abs(factor - round(factor)) > 0.01 for factor in factors)
        )

    def is_row_number(self) -> bool:
        return self.values in (
            [str(start + offset) for offset in range(len(self.values))] for start in (0, 1)
        )

    def is_key(self) -> bool:
        return self.is_filled and self.distinct_ratio >= _MIN_RATIO and not self.is_row_number()

    def has_codes(self) -> bool:
        """Return whether the values are codes. Plain numbers must be long and of one length."""
        if self.has_values(str.isdigit):
            lengths = set(map(len, self.values))
            return min(lengths) >= 4 and len(lengths) == 1
        return self.has_values(is_code)

    def has_titles(self) -> bool:
        return (
            self.is_filled
            and self.distinct_ratio > 0.5
            and self.has_values(lambda value: _TEXT_PATTERN.search(value) and "://" not in value)
            and self.has_values(lambda value: (" " in value and not is_number(value)) or value.isalpha(), 0.5)
            and mean(map(len, self.values)) <= _MAX_MEAN_TITLE_LENGTH
        )


class ValueDetector:
    """Adds to `indexes_by_field`, from the columns of `sample` that it does not have yet."""

    def __init__(
        self, sample: FeedSample, indexes_by_field: dict[str, list[int]], price_basis: str | None
    ) -> None:
        self._price_basis = price_basis
        self._indexes_by_field = indexes_by_field
        self._row_count = sample.count_rows()
        self._profiles = [
            _ColumnProfile(sample, index, self._row_count) for index in range(len(sample.table.headers))
        ]
        # For each unmapped field, the indexes of the columns that may hold it, best first.
        self.candidates_by_field: dict[str, list[int]] = {}
        self.inferred_fields: list[str] = []

    def infer_fields(self) -> None:
        """Map what the values prove, and set `candidates_by_field` for the rest."""
        images = self._find_columns("image", lambda column: column.has_values(_IMAGE_URL_PATTERN.match))
        self._map_field("image", [column for column in images if not column.is_unrelated])
        if self._row_count >= MIN_ROWS:
            # With two such columns, one may be the carton's or a successor's.
            barcodes = self._find_columns("barcode", lambda column: column.is_own and column.has_barcodes)
            self._map_field("barcode", barcodes if len(barcodes) == 1 else [])
            self._infer_title()
            self._infer_sku()
        self._infer_price()
        if "price" in self._indexes_by_field:
            currencies = self._find_columns(
                "currency", lambda column: column.is_filled and column.has_values(_is_currency, 1)
            )
            # With the cost in another currency, a second column is that of the cost.
            self._map_field(
                "currency", currencies if len(currencies) == 1 and not currencies[0].is_unrelated else []
            )
        self._infer_quantity()

    def _find_columns(self, field: str, predicate: Callable[[_ColumnProfile], bool]) -> list[_ColumnProfile]:
        """Return the unmapped columns that satisfy `predicate`, or [] if `field` is mapped."""
        if field in self._indexes_by_field:
            return []
        mapped_indexes = set(chain(*self._indexes_by_field.values()))
        columns = (
            column for column in self._profiles if column.values and column.index not in mapped_indexes
        )
        return list(filter(predicate, columns))

    def _map_field(self, field: str, columns: list[_ColumnProfile]) -> None:
        if columns:
            self._indexes_by_field[field] = [column.index for column in columns]
            self.inferred_fields.append(field)

    def _propose_candidates(self, field: str, columns: list[_ColumnProfile]) -> None:
        if columns:
            self.candidates_by_field[field] = [column.index for column in columns[:MAX_CANDIDATES]]

    def _infer_title(self) -> None:
        fields = self._indexes_by_field
        if "title" in fields:
            return
        descriptions = [self._profiles[index] for index in fields.get("description", ())]
        if descriptions and descriptions[0].has_titles():
            # A price list calls its titles descriptions.
            del fields["description"]
            self._map_field("title", descriptions)
        elif "quantity" not in fields or "price" in fields:
            # Under an unknown header in a later column, or in a stock list, such a text may be a remark.
            titles = self._find_columns(
                "title", lambda column: "/" not in column.header and column.has_titles()
            )
            unnamed_titles = [column for column in titles if column.is_unnamed]
            named_titles = [
                column for column in titles if column.index <= 2 or mentions_field("title", column.header)
            ]
            unnamed_titles.sort(key=lambda column: -sum(map(len, column.values)))
            self._map_field("title", (unnamed_titles or named_titles)[:1])

    def _infer_sku(self) -> None:
        fields = self._indexes_by_field
        # An article number of any form commonly precedes the title.
        precedes_title = fields.get("title") == [1]
        keys = self._find_columns(
            "sku",
            lambda column: (
                column.is_own
                and column.is_key()
                and (
                    column.has_codes()
                    or (column.index == 0 and precedes_title and column.has_values(str.isdigit))
                )
            ),
        )
        first_key = keys[0] if keys else None
        # A later column may be the manufacturer's number, and a barcode is better than a database's id.
        is_first_column = (
            first_key and first_key.index == 0 and not (first_key.is_unrelated and "barcode" in fields)
        )
        is_only_code = (
            first_key and len(keys) == 1 and first_key.is_unnamed and not first_key.has_values(str.isdigit)
        )
        first_column, *other_columns = self._profiles
        if is_first_column or is_only_code:
            self._map_field("sku", keys[:1])
        elif (
            "sku" not in fields
            and first_column.is_key()
            and first_column.has_values(
                lambda value: " " not in value and not _DATE_PATTERN.fullmatch(value), 1
            )
            and not first_column.has_values(is_number)
            and all(column.is_unnamed and column.has_values(is_number) for column in other_columns)
        ):
            # No other column could identify a row.
            self._map_field("sku", [first_column])
        elif "sku" not in fields:
            other_keys = self._find_columns(
                "sku", lambda column: column.is_key() and mentions_field("sku", column.header)
            )
            fallback_profiles = (self._profiles[index] for index in (0, *fields.get("title", ())))
            other_keys += (
                column
                for column in fallback_profiles
                if column.is_filled and column.distinct_ratio >= _MIN_RATIO
            )
            self._propose_candidates("sku", keys or list(dict.fromkeys(other_keys)))

    def _infer_price(self) -> None:
        if "price" in self._indexes_by_field:
            return
        amounts = self._find_columns("price", _ColumnProfile.has_amounts)
        amounts += (self._profiles[index] for index in self._indexes_by_field.get("list_price", ()))
        costs = [self._profiles[index] for index in self._indexes_by_field.get("cost", ())]
        is_only_amount = len(amounts) == 1 and "list_price" not in self._indexes_by_field
        if is_only_amount and costs and amounts[0].is_markup_on(costs[0]):
            self._map_field("price", amounts)
            return
        amounts.sort(key=lambda column: (not column.mentions_price, not column.has_currency))
        # An unknown header may mean the cost or the shipping fee, so only a file without headers is decided.
        if amounts and all(column.is_unnamed for column in amounts):
            amounts = [column for column in amounts if column.has_currency] or amounts
            # Of two amounts in a fixed ratio, the higher one includes the tax or the markup.
            prices = [
                column
                for column in amounts
                if all(other is column or column.is_multiple_of(other) for other in amounts)
            ]
            # Beside other numbers, such as whole prices, decimals may be weights.
            numbers = self._find_columns(
                "price", lambda column: column.has_values(is_number) and not column.has_counts()
            )
            is_price = prices and (
                prices[0].has_currency or ("title" in self._indexes_by_field and numbers == amounts)
            )
            if is_price and (len(amounts) == 1 or self._price_basis != "net"):
                self._map_field("price", prices)
                return
        self._propose_candidates("price", amounts)

    def _infer_quantity(self) -> None:
        headers = [normalize_header(column.header) for column in self._profiles]
        if set(_SHOPIFY_INVENTORY_HEADERS).issubset(headers) and "location" not in headers:
            # The other headers are the names of the shop's locations.
            counts = self._find_columns(
                "quantity",
                lambda column: (
                    column.has_values(is_number)
                    and not headers[column.index].startswith(("option", "handle", "hs code"))
                ),
            )
            if len(counts) == 1:
                self._map_field("quantity", counts)
                return
        else:
            counts = self._find_columns("quantity", _ColumnProfile.has_counts)
        counts.sort(
            key=lambda column: (not mentions_field("quantity", column.header), "0" not in column.values)
        )
        self._propose_candidates("quantity", counts)


def _is_long_barcode(value: str) -> bool:
    try:
        return len(value) >= 10 and bool(parse_barcode(value))
    except ParseError:
        return False


def _is_currency(value: str) -> bool:
    remainder, currencies = split_header_currencies(value)
    return len(currencies) == 1 and not remainder.strip()


def is_code(value: str) -> bool:
    """Return whether `value` looks like an article number, and is neither an amount nor a date."""
    is_amount = is_number(value) and not value.isdigit()
    return bool(_CODE_PATTERN.fullmatch(value)) and not (is_amount or _DATE_PATTERN.fullmatch(value))

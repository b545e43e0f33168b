"""Inspects, for `init`, the values of the mapped columns, and reports the settings that they need."""

import re
from collections.abc import Iterator
from statistics import median

from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.config.feeds import (
    LIST_SEPARATOR,
)
from shelfsync.config.products import DEFAULT_CONDITION_SYNONYMS
from shelfsync.core.parsing.cells import clean_code_cell, normalize_header, quote_truncated
from shelfsync.core.parsing.numbers import is_number, is_quantity, split_weight_and_unit
from shelfsync.feeds.column_detection import detect_quantity_words, detect_weight_unit
from shelfsync.feeds.column_mapping import DEFAULT_ACTIVE_WORDS
from shelfsync.feeds.row import LIKELY_TAX_CODES
from shelfsync.feeds.row_cells import PARENT_STOCK_PROBLEM, PARENT_STOCK_WORD
from shelfsync.offers.conditions import ConditionNormalizer

MAX_NAMES_IN_MESSAGE = 25
MIN_VALUES_FOR_INFERENCE = 10
# From this median on, a column of integers is probably in grams.
_MIN_MEDIAN_GRAMS = 50
REPLENISHED_HINT = 'The feed does not count its stock. If the supplier restocks, set stock = "replenished".'
_WAREHOUSE_HEADERS = ("location", "warehouse", "lager", "lagerort", "standort", "filiale")


class ValueInspector:
    """The generator methods yield the messages for the user."""

    def __init__(
        self, settings: InitSettings, sample: FeedSample, indexes_by_field: dict[str, list[int]]
    ) -> None:
        self._settings = settings
        self._sample = sample
        self._headers = sample.table.headers
        self._column_indexes_by_field = indexes_by_field

    def inspect_values(self) -> Iterator[str]:
        """Set `quantity_words` and `weight_unit`, and yield what the user must add."""
        if not (self._sample.table.is_onix or self._settings.is_catalog()):
            yield from self._detect_quantity_settings()
        yield from self._report_unknown_values()
        yield from self._report_warehouse_rows()
        self._detect_weight_unit()

    def _detect_quantity_settings(self) -> Iterator[str]:
        """Set `quantity_words`, and suggest `stock = "replenished"` if the quantities are not counts."""
        settings = self._settings
        cells = self._sample.list_field_values("quantity", self._column_indexes_by_field)
        values = (clean_code_cell(value) for cell in cells for value in cell.split(LIST_SEPARATOR))
        words = sorted({normalize_header(value) for value in values if value and not is_quantity(value)})
        if PARENT_STOCK_WORD in words:
            words.remove(PARENT_STOCK_WORD)
            yield f"Some variations stay off sale: {PARENT_STOCK_WORD!r} {PARENT_STOCK_PROBLEM}."
        settings.quantity_words = detect_quantity_words(words)
        if settings.quantity_words:
            yield "The quantities are words, and each that means available is one copy: see quantity_words."
        if unknown_words := [quote_truncated(word) for word in words if word not in settings.quantity_words]:
            yield f"These quantities need an entry in quantity_words: {join_truncated(unknown_words)}"
        if settings.stock is not None:
            return
        # A constant quantity cannot signal that a sold unit has been replaced.
        is_constant = len(cells) >= MIN_VALUES_FOR_INFERENCE and len(set(cells)) == 1
        if settings.quantity_words or is_constant:
            yield REPLENISHED_HINT
        elif "quantity" not in settings.columns:
            yield (
                "If every item in the feed is in stock, set constants = { quantity = 1 }, "
                'and stock = "replenished" if the supplier restocks.'
            )

    def _report_unknown_values(self) -> Iterator[str]:
        """Yield the values of `active`, `tax_rate` and `condition` that need a lookup table entry."""
        active_words = {
            quote_truncated(word)
            for word in self._sample.list_field_values("active", self._column_indexes_by_field)
            if normalize_header(word)
            not in DEFAULT_ACTIVE_WORDS | self._settings.feed_settings.get("active_words", {})
        }
        if active_words:
            yield f"These values need an entry in active_words: {join_truncated(sorted(active_words))}"

        tax_codes = sorted(
            rate
            for rate in set(self._sample.list_field_values("tax_rate", self._column_indexes_by_field))
            if not is_number(rate) or rate in map(str, LIKELY_TAX_CODES)
        )
        if tax_codes:
            yield (
                "These tax rates look like codes, and need an entry in tax_codes: "
                f"{join_truncated(tax_codes)}"
            )

        normalizer = ConditionNormalizer(DEFAULT_CONDITION_SYNONYMS)
        conditions = {
            quote_truncated(condition)
            for condition in set(self._sample.list_field_values("condition", self._column_indexes_by_field))
            if not normalizer.is_recognized(condition)
        }
        if conditions:
            yield (
                f"These conditions need an entry in products.conditions: {join_truncated(sorted(conditions))}"
            )

    def _report_warehouse_rows(self) -> Iterator[str]:
        """Yield a hint if SKUs repeat and the file has an unmapped warehouse column."""
        sku_indexes = self._column_indexes_by_field.get("sku", ())
        skus = [
            sku for row in self._sample.list_rows() if (sku := "".join(row[index] for index in sku_indexes))
        ]
        warehouse_headers = [
            header
            for index, header in enumerate(self._headers)
            if normalize_header(header) in _WAREHOUSE_HEADERS
            and len(set(self._sample.list_column_values(index))) > 1
        ]
        if (
            warehouse_headers
            and "location" not in self._column_indexes_by_field
            and len(set(skus)) < len(skus)
        ):
            header = warehouse_headers[0]
            yield (
                f"The file seems to have a row for each {header!r}, and only a SKU's lowest quantity counts: "
                f'map location = "{header}", or set duplicates = "sum".'
            )

    def _detect_weight_unit(self) -> None:
        """Set `weight_unit` if some weights have no unit, from the header or else from their magnitude."""
        settings = self._settings
        unitless_weights = [
            weight
            for weight in self._sample.list_field_values("weight", self._column_indexes_by_field)
            if split_weight_and_unit(weight)[1] is None and is_number(weight)
        ]
        if not unitless_weights or settings.weight_unit is not None:
            return
        settings.weight_unit = detect_weight_unit(str(settings.columns["weight"]))
        if settings.weight_unit is None and _are_large_integers(unitless_weights, _MIN_MEDIAN_GRAMS):
            settings.weight_unit = "g"
        settings.is_weight_unit_missing = settings.weight_unit is None


def _are_large_integers(values: list[str], min_median: int) -> bool:
    """Return whether all `values` are plain integers, and their median is at least `min_median`."""
    are_integers = all(re.fullmatch("[0-9]{1,9}", value) for value in values)
    return are_integers and median(map(int, values)) >= min_median


def join_truncated(names: list[str]) -> str:
    """Return the first `MAX_NAMES_IN_MESSAGE` names, separated by commas, and a count of the others."""
    text = ", ".join(names[:MAX_NAMES_IN_MESSAGE])
    omitted_count = len(names) - MAX_NAMES_IN_MESSAGE
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text

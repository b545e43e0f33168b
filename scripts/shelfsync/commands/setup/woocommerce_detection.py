"""Detects, for `init`, WooCommerce's product export. It goes by values, as the headers are translated."""

import re
from collections.abc import Collection, Iterator

from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.config.feeds import TEXT_FIELDS, convert_to_column_list
from shelfsync.config.products import MAX_OPTIONS
from shelfsync.core.parsing.cells import clean_text_cell, normalize_header
from shelfsync.feeds.column_detection import WOOCOMMERCE_PRODUCT_TYPES
from shelfsync.feeds.formats.delimited import DelimitedTable

_STOCK_FLAGS = {"0", "1", "backorder"}
_STOCK_HEADERS = ("stock", "lager", "bestand")


class WooCommerceDetector:
    """Adds the settings for an export to `settings`, whose columns have been mapped."""

    def __init__(
        self,
        settings: InitSettings,
        sample: FeedSample,
        indexes_by_field: dict[str, list[int]],
        explicit_fields: Collection[str],
    ) -> None:
        self._settings = settings
        self._sample = sample
        self._indexes_by_field = indexes_by_field
        self._explicit_fields = explicit_fields
        self._headers = list(map(clean_text_cell, sample.table.headers))
        self._type_index = next(filter(self._has_product_types, range(len(self._headers))), None)

    def is_export(self) -> bool:
        """Return whether the sample has WooCommerce's product types, and a single SKU column."""
        is_delimited = isinstance(self._sample.table, DelimitedTable)
        return (
            is_delimited
            and self._type_index is not None
            and self._settings.columns.get("sku") in self._headers
        )

    def detect_settings(self) -> Iterator[str]:
        """Store the settings for stock and variations, and yield the messages for the user."""
        assert self._type_index is not None
        # These rows only list other rows.
        self._settings.feed_settings["skip"] = {self._headers[self._type_index]: ["variable*", "grouped*"]}
        if "quantity" not in self._explicit_fields:
            yield from self._detect_stock()
        variations = [
            row for row in self._sample.list_rows() if _get_product_type(row[self._type_index]) == "variation"
        ]
        if variations:
            self._detect_variations(variations)

    def _has_product_types(self, index: int) -> bool:
        values = self._sample.list_column_values(index)
        return bool(values) and all(_get_product_type(value) in WOOCOMMERCE_PRODUCT_TYPES for value in values)

    def _detect_stock(self) -> Iterator[str]:
        """Map the flag "In stock?" and the count next to it, which is blank if stock is not managed."""
        columns = self._settings.columns
        for index, header in enumerate(self._headers[1:], 1):
            flags = set(self._sample.list_column_values(index - 1))
            is_count = header == columns.get("quantity") or normalize_header(header) in _STOCK_HEADERS
            if not (is_count and flags and flags <= _STOCK_FLAGS and "?" in self._headers[index - 1]):
                continue
            columns["quantity"] = header
            self._indexes_by_field["quantity"] = [index]
            if "active" not in self._explicit_fields:
                active_columns = convert_to_column_list(columns.get("active", []))
                columns["active"] = list(dict.fromkeys([*active_columns, self._headers[index - 1]]))
                self._indexes_by_field.setdefault("active", []).append(index - 1)
                self._settings.feed_settings["active_words"] = {"backorder": False}
                self._settings.feed_settings["transforms"] = {"quantity": [{"map": {"": 1}}]}
                yield (
                    "An item that is in stock without a number counts as 1: see transforms. "
                    'If the supplier restocks, set stock = "replenished".'
                )
            return

    def _detect_variations(self, variations: list[list[str]]) -> None:
        """Group `variations` by the column that refers to a parent's SKU, or to its ID as `id:10`."""
        settings, headers = self._settings, self._headers
        sku_header = str(settings.columns["sku"])
        key_headers = list(
            dict.fromkeys([sku_header, *(header for header in headers if normalize_header(header) == "id")])
        )
        parent_rows = (
            row
            for row in self._sample.list_rows()
            if _get_product_type(row[self._type_index or 0]) == "variable"
        )
        parent_skus = {row[headers.index(sku_header)] for row in parent_rows} - {""}

        def count_references(index: int) -> int:
            return sum(row[index] in parent_skus or row[index].startswith("id:") for row in variations)

        parent_index = max(range(len(headers)), key=count_references)
        if not count_references(parent_index) or "title" not in settings.columns:
            return
        inherited_fields = (*TEXT_FIELDS, "active", "weight", "tax_rate")
        settings.feed_settings |= {
            "fill_by": headers[parent_index],
            "fill_from": list(key_headers),
            "fill_down": [
                column
                for field in inherited_fields
                for column in convert_to_column_list(settings.columns.get(field, []))
            ],
        }
        settings.group_by = f"{{{headers[parent_index]}}}"
        for number in range(1, MAX_OPTIONS + 1):
            # An attribute's name and value are the first two columns with its number.
            indexes = [
                index
                for index, header in enumerate(headers)
                if re.search(rf"(?<!\d){number}(?!\d)", header) and "download" not in header.lower()
            ][:2]
            if len(indexes) == 2 and any(all(row[index] for index in indexes) for row in variations):
                settings.options[f"{{{headers[indexes[0]]}}}"] = f"{{{headers[indexes[1]]}}}"


def _get_product_type(cell: str) -> str:
    """Return the type in a cell such as "simple, virtual"."""
    return normalize_header(cell.partition(",")[0])

"""Detects a new feed's settings for `init` from a sample, and reports the settings that the user must add."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

from shelfsync.commands.setup import supply_detection
from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.commands.setup.grouping_detection import GroupingDetector
from shelfsync.commands.setup.price_detection import (
    add_parent_price_fallback,
    may_have_minor_units,
    refine_price_columns,
)
from shelfsync.commands.setup.role_detection import FeedRoleDetector
from shelfsync.commands.setup.value_detection import ValueDetector
from shelfsync.commands.setup.value_inspection import REPLENISHED_HINT, ValueInspector, join_truncated
from shelfsync.config.feeds import (
    FEED_FIELDS,
    LIST_SEPARATOR,
    MULTI_VALUE_FIELDS,
    NUMBER_FIELDS,
    convert_to_column_list,
)
from shelfsync.config.sources import ColumnReference
from shelfsync.core.errors import ConfigError, InvalidFeedError
from shelfsync.core.parsing.cells import clean_text_cell, normalize_header, quote_truncated
from shelfsync.core.parsing.numbers import is_quantity
from shelfsync.feeds.column_detection import detect_columns
from shelfsync.feeds.columns import format_missing_columns, get_column_index, list_missing_columns
from shelfsync.feeds.formats.supply import INTERNAL_COLUMNS
from shelfsync.feeds.formats.tree import TreeTable

# The `--column` options, keyed by field.
ExplicitColumns = dict[str, list[ColumnReference]]
# Takes a field and descriptions of columns. Returns the index of the user's choice, if any.
ColumnChooser = Callable[[str, list[str]], int | None]

_ONIX_COLUMN_BY_FIELD = {
    "sku": "isbn",
    "barcode": "isbn",
    "vendor": "publisher",
    **{field: field for field in ("quantity", "price", "tax_rate", "weight")},
    **{field: field for field in ("title", "author", "description", "image", "language")},
}
_EFFECT_OF_UNMAPPED_FIELD = {
    "sku": "nothing can be synced",
    "quantity": "no stock is synced",
    "price": "no price is synced",
}


class FeedSettingsDetector:
    """Fills an `InitSettings` from a sample. The generator methods yield the messages for the user."""

    def __init__(
        self, settings: InitSettings, sample: FeedSample, choose_column: ColumnChooser | None = None
    ) -> None:
        self._choose_column = choose_column
        self._settings = settings
        self._sample = sample
        self._headers = sample.table.headers
        self._column_indexes_by_field: dict[str, list[int]] = {}
        # The most frequent currency among the prices of an ONIX file.
        self.onix_currency: str | None = None

    def detect_settings(
        self, explicit_columns: ExplicitColumns, existing_config: Mapping[str, Any]
    ) -> Iterator[str]:
        """Update the settings and yield the messages. `explicit_columns` override the detected columns."""
        table = self._sample.table
        self._settings.feed_settings |= table.selector_settings
        for key, value in table.selector_settings.items():
            if table.sheet_names:
                sheet_names = join_truncated(list(map(quote_truncated, table.sheet_names)))
                yield f"The sheets {sheet_names} are read as one table. To read fewer, set sheet to a list."
            elif key != "records":
                yield f"The file has several parts, and {key} = {value!r} was chosen."
        mapping_messages = list(self._map_columns(explicit_columns))

        # These can unmap fields, so they must precede the summary.
        role_detector = FeedRoleDetector(self._settings, self._sample, existing_config)
        catalog_messages = list(role_detector.detect_catalog(explicit_columns))
        grouping_detector = GroupingDetector(
            self._settings, self._sample, self._column_indexes_by_field, explicit_columns
        )
        grouping_messages = []
        if self._settings.is_catalog():
            self._settings.candidate_columns = {}
            if "list_price" in self._settings.columns:
                self._column_indexes_by_field |= self._resolve_explicit_columns(
                    {"list_price": convert_to_column_list(self._settings.columns["list_price"])}
                )
        else:
            yield from mapping_messages
            grouping_messages = list(grouping_detector.detect_grouping())
        for field in self._column_indexes_by_field.keys() - self._settings.columns.keys():
            del self._column_indexes_by_field[field]
        yield from self._summarize_mapping()
        yield from catalog_messages
        yield from grouping_messages
        yield from role_detector.detect_same_by()

        if table.is_onix:
            yield from self._detect_onix_settings()
        yield from ValueInspector(
            self._settings, self._sample, self._column_indexes_by_field
        ).inspect_values()
        self._settings.may_have_minor_units = may_have_minor_units(
            self._sample, self._column_indexes_by_field
        )
        if "price" not in explicit_columns:
            yield from add_parent_price_fallback(self._settings, self._sample)

    def _list_header_values(self, header: str) -> list[str]:
        return self._sample.list_column_values(self._headers.index(header))

    def _map_columns(self, explicit_columns: ExplicitColumns) -> Iterator[str]:
        """Set `settings.columns`."""
        indexes_by_field = self._detect_column_indexes() | self._resolve_explicit_columns(explicit_columns)
        self._column_indexes_by_field = indexes_by_field
        if (
            "price" not in indexes_by_field
            and "sale_price" in indexes_by_field
            and self._sample.list_field_values("sale_price", self._column_indexes_by_field)
        ):
            indexes_by_field["price"] = indexes_by_field.pop("sale_price")
        if not (self._sample.table.is_onix or self._sample.locator.bmecat_paths_by_field):
            yield from self._infer_columns_from_values()
        if "sku" not in indexes_by_field and self._can_use_barcode_as_sku():
            self._settings.candidate_columns.pop("sku", None)
            indexes_by_field["sku"] = indexes_by_field["barcode"]
            barcode_column = self._get_column_references("barcode")
            yield f"No column looks like a SKU, so the barcode {barcode_column!r} is used as the SKU."
        if "price" not in indexes_by_field:
            indexes_by_field.pop("sale_price", None)
        refine_price_columns(indexes_by_field, self._headers, self._settings.shop_currency)
        indexes_by_field |= self._resolve_explicit_columns(
            {field: columns for field, columns in explicit_columns.items() if field in indexes_by_field}
        )
        if "active" not in explicit_columns:
            yield from self._unmap_shopify_published_column()
        self._settings.columns = {
            field: self._get_column_references(field) for field in FEED_FIELDS if field in indexes_by_field
        }
        yield from self._narrow_multi_value_paths()

    def _infer_columns_from_values(self) -> Iterator[str]:
        """Map further fields by their values. Ask about the uncertain ones, or record them as candidates."""
        detector = ValueDetector(self._sample, self._column_indexes_by_field, self._settings.basis)
        detector.infer_fields()
        if detector.inferred_fields:
            yield f"Recognised by their values alone: {', '.join(detector.inferred_fields)}"
        for field, indexes in detector.candidates_by_field.items():
            if self._choose_column is None:
                self._settings.candidate_columns[field] = list(map(self._get_column_reference, indexes))
            elif (
                choice := self._choose_column(field, list(map(self._describe_column, indexes)))
            ) is not None:
                self._column_indexes_by_field[field] = [indexes[choice]]

    def _describe_column(self, index: int) -> str:
        examples = ", ".join(map(quote_truncated, self._sample.list_column_values(index)[:3]))
        return f"column {self._get_column_reference(index)!r}: {examples}"

    def _can_use_barcode_as_sku(self) -> bool:
        """Return whether a barcode is mapped, and at least half of the rows have one."""
        barcode_count = len(self._sample.list_field_values("barcode", self._column_indexes_by_field))
        return "barcode" in self._column_indexes_by_field and 2 * barcode_count >= self._sample.count_rows()

    def _detect_column_indexes(self) -> dict[str, list[int]]:
        """Return the column indexes of each field. For BMEcat and ONIX, also apply the implied settings."""
        sample, settings = self._sample, self._settings
        if sample.locator.bmecat_paths_by_field:
            indexes_by_field, basis = supply_detection.detect_bmecat_columns_with_values(sample)
            settings.basis = settings.basis or basis
            if sample.table.is_update:
                settings.feed_settings["changes_only"] = True
            return indexes_by_field
        if sample.table.is_onix:
            # Each ONIX price states whether it is net or gross, so the default has no effect.
            settings.basis = settings.basis or "gross"
            category_header = "warengruppe" if self._list_header_values("warengruppe") else "subject"
            header_by_field = _ONIX_COLUMN_BY_FIELD | {"category": category_header}
            return {field: [self._headers.index(header)] for field, header in header_by_field.items()}
        get_values = sample.list_column_values if sample.records else None
        return detect_columns(
            self._headers, get_values, settings.basis, headers_are_paths=isinstance(sample.table, TreeTable)
        )

    def _resolve_explicit_columns(self, explicit_columns: ExplicitColumns) -> dict[str, list[int]]:
        """Return the column indexes of each field. Raise `ConfigError` for a missing or ambiguous column."""
        found_headers = self._sample.table.list_found_headers()
        try:
            if missing_columns := list_missing_columns(chain(*explicit_columns.values()), found_headers):
                raise InvalidFeedError(format_missing_columns(missing_columns, found_headers))
            return {
                field: [get_column_index(column, self._headers) for column in columns]
                for field, columns in explicit_columns.items()
            }
        except InvalidFeedError as error:
            raise ConfigError(f"--column does not fit the file: {error}.") from None

    def _get_column_references(self, field: str) -> ColumnReference | list[ColumnReference]:
        """Return the value for `columns.FIELD`: headers, or numbers for blank and repeated headers."""
        references = list(map(self._get_column_reference, self._column_indexes_by_field[field]))
        return references[0] if len(references) == 1 else references

    def _get_column_reference(self, index: int) -> ColumnReference:
        header_key = normalize_header(self._headers[index])
        is_unique = header_key and list(map(normalize_header, self._headers)).count(header_key) == 1
        is_path = isinstance(self._sample.table, TreeTable)
        return clean_text_cell(self._headers[index]) if is_unique or is_path else index + 1

    def _unmap_shopify_published_column(self) -> Iterator[str]:
        """Remove `Published` from `active` in a Shopify export, where it refers to one sales channel only."""
        if "Variant SKU" not in self._headers or "Published" not in self._headers:
            return
        active_indexes = self._column_indexes_by_field.pop("active", ())
        if other_indexes := [index for index in active_indexes if self._headers[index] != "Published"]:
            self._column_indexes_by_field["active"] = other_indexes
        elif "false" in map(normalize_header, self._list_header_values("Published")):
            yield 'Some products are not published. If those are not for sale, map active = "Published".'

    def _narrow_multi_value_paths(self) -> Iterator[str]:
        """Rewrite each path that has several values but is mapped to a field that takes one."""
        columns = self._settings.columns
        for field, path in list(columns.items()):
            accepts_several = field in (*MULTI_VALUE_FIELDS, "sku", "author")
            if accepts_several or str(path) not in self._sample.locator.multi_value_paths:
                continue
            if field == "quantity" and self._has_numeric_quantities():
                columns[field] = f"sum({path})"
            elif field in NUMBER_FIELDS:
                yield f"{path} has several values: choose one with a test, as in Price[Type='02']/Amount."
            else:
                columns[field] = f"{path}[1]"

    def _has_numeric_quantities(self) -> bool:
        first_cell = self._sample.list_field_values("quantity", self._column_indexes_by_field)[0]
        return any(map(is_quantity, first_cell.split(LIST_SEPARATOR)))

    def _summarize_mapping(self) -> Iterator[str]:
        columns = self._settings.columns
        assignments = ", ".join(f"{field} = {column!r}" for field, column in columns.items())
        yield f"Mapped: {assignments or 'nothing'}"
        if unmapped_columns := self._describe_unmapped_columns():
            yield f"Not mapped: {join_truncated(unmapped_columns)}"
        for field, effect in _EFFECT_OF_UNMAPPED_FIELD.items():
            if field not in columns and not self._settings.is_catalog():
                yield (
                    f"No {field} column was recognised: until one is mapped, with --column {field}=HEADER "
                    f"or in shelfsync.toml, {effect}."
                )
                if candidates := self._settings.candidate_columns.get(field):
                    yield f"By its values, the {field} may be in column {' or '.join(map(repr, candidates))}."

    def _describe_unmapped_columns(self) -> list[str]:
        """Return the header of each unmapped column, or its number and first value if it has no header."""
        mapped_indexes = set(chain(*self._column_indexes_by_field.values()))
        descriptions = []
        for index, header in enumerate(self._headers):
            is_internal = header in INTERNAL_COLUMNS and isinstance(self._sample.table, TreeTable)
            if index in mapped_indexes or is_internal:
                continue
            if header.strip():
                descriptions.append(quote_truncated(header))
            elif values := self._sample.list_column_values(index):
                descriptions.append(f"column {index + 1} ({quote_truncated(values[0])})")
        return descriptions

    def _detect_onix_settings(self) -> Iterator[str]:
        """Set `onix_currency` and `changes_only`, and report whether `country` and `stock` are needed."""
        supplies = supply_detection.list_supplies(self._sample)
        currency_counts = Counter(price.currency for supply in supplies for price in supply.prices)
        if currency_counts:
            self.onix_currency = currency_counts.most_common(1)[0][0]
            yield (
                f"The file is ONIX with prices in {join_truncated(sorted(currency_counts))}. "
                "The prices in the shop's currency are used."
            )
        currency = self._settings.shop_currency or self.onix_currency or None
        yield from supply_detection.describe_onix_restrictions(self._sample, currency)
        is_uncounted = {supply.quantity for supply in supplies} <= {"0", "1"}
        if is_uncounted and self._settings.stock is None and not self._settings.is_catalog():
            yield REPLENISHED_HINT
        if any(record.notice for record in self._sample.records):
            self._settings.feed_settings["changes_only"] = True
            yield "The file has block updates, so it is treated as a feed of changes (changes_only = true)."
        else:
            yield "If later files list only what has changed, set changes_only = true."

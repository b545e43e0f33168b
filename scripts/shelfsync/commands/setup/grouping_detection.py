"""Detects `products.group_by` and `products.options` for `init` from a sample of a feed."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain

from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.commands.setup.variant_columns import VariantColumnFinder
from shelfsync.commands.setup.woocommerce_detection import WooCommerceDetector
from shelfsync.config.feeds import LIST_SEPARATOR, convert_to_column_list
from shelfsync.config.products import MAX_OPTIONS
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.barcodes import is_isbn, parse_barcode
from shelfsync.core.parsing.cells import clean_code_cell, clean_text_cell, normalize_header
from shelfsync.feeds.formats.delimited import DelimitedTable
from shelfsync.feeds.formats.named_parameters import get_path_label

# The names under which a parent node may have its identifier, in order of preference.
_PARENT_KEY_NAMES = ("handle", "productid", "id", "productsku", "sku", "productcode", "code")
# Shopify's CSV export fills these only on the first row of a product.
_PRODUCT_LEVEL_FIELDS = ("title", "author", "vendor", "description", "language", "category", "tags", "active")
# These are written as `book.*` metafields.
_BOOK_FIELDS = ("condition", "language")
_OPTION_NUMBERS = range(1, MAX_OPTIONS + 1)


class GroupingDetector:
    """Recognizes the feed layouts in which several rows are variants of one product."""

    def __init__(
        self,
        settings: InitSettings,
        sample: FeedSample,
        indexes_by_field: dict[str, list[int]],
        explicit_fields: Collection[str],
    ) -> None:
        """Create the detector, which keeps `indexes_by_field` equal to `settings.columns`.

        `explicit_fields` were mapped with `--column`, and are never changed.
        """
        self._settings = settings
        self._sample = sample
        self._indexes_by_field = indexes_by_field
        self._explicit_fields = explicit_fields
        self._headers = sample.table.headers
        self._header_by_key = {normalize_header(header): header for header in self._headers}

    def detect_grouping(self) -> Iterator[str]:
        """Store the detected grouping in the settings, and yield a message that describes it."""
        settings = self._settings
        if self._sample.table.is_onix:
            return
        woocommerce = WooCommerceDetector(
            settings, self._sample, self._indexes_by_field, self._explicit_fields
        )
        has_titles = "title" in settings.columns
        is_book_feed = self._is_book_feed()
        if woocommerce.is_export():
            yield from woocommerce.detect_settings()
        elif not (
            has_titles
            and (self._try_shopify_export() or self._try_item_groups() or self._try_nested_variants())
        ):
            yield from self._detect_style_groups()
        if not has_titles:
            return
        if settings.group_by:
            if not is_book_feed:
                self._unmap_constant_book_fields()
        elif is_book_feed and "condition" in settings.columns and self._has_separate_barcode_column():
            settings.group_by = "{barcode}"
            settings.options = {"Zustand": "{condition}"}
        if settings.group_by:
            options = ", ".join(settings.options.values()) or "a number"
            yield f"Rows with the same {settings.group_by} make one product, with variants by {options}."

    @cached_property
    def _finder(self) -> VariantColumnFinder:
        return VariantColumnFinder(self._sample, set(chain(*self._indexes_by_field.values())))

    def _list_header_values(self, header: str | None) -> list[str]:
        """Return the non-blank cells under `header`, or [] if the sample has no such column."""
        if header not in self._headers:
            return []
        return self._sample.list_column_values(self._headers.index(header))

    def _list_field_values(self, field: str) -> list[str]:
        column = self._settings.columns.get(field)
        if isinstance(column, int):
            return self._sample.list_column_values(column - 1)
        return self._list_header_values(self._header_by_key.get(normalize_header(str(column))))

    def _count_distinct_values(self, field: str) -> int:
        return len(set(map(normalize_header, self._list_field_values(field))))

    def _list_mapped_columns(self, field: str) -> list[str | int]:
        return convert_to_column_list(self._settings.columns.get(field, []))

    def _has_separate_barcode_column(self) -> bool:
        return self._settings.columns.get("barcode") not in (None, self._settings.columns.get("sku"))

    def _is_book_feed(self) -> bool:
        """Return whether the feed has an author column, or most of its barcodes are ISBNs."""
        barcodes = self._list_field_values("barcode")
        isbn_count = 0
        for barcode in barcodes:
            with suppress(ParseError):
                if is_isbn(parse_barcode(clean_code_cell(barcode))):
                    isbn_count += 1
        return "author" in self._settings.columns or 2 * isbn_count > len(barcodes)

    def _unmap_constant_book_fields(self) -> None:
        """Unmap book fields with a single value, such as the condition `new` in a feed of T-shirts."""
        for field in _BOOK_FIELDS:
            if field not in self._explicit_fields and self._count_distinct_values(field) == 1:
                del self._settings.columns[field]

    def _try_shopify_export(self) -> bool:
        """Group by handle and return True if this is a Shopify CSV (old or new headers) or Matrixify's."""
        settings, header_by_key = self._settings, self._header_by_key
        handle_header = header_by_key.get("handle") or header_by_key.get("url handle")
        value_header_by_name_header = {}
        for number in _OPTION_NUMBERS:
            name_header = header_by_key.get(f"option{number} name")
            value_header = header_by_key.get(f"option{number} value")
            if name_header and value_header:
                value_header_by_name_header[name_header] = value_header
        is_delimited = isinstance(self._sample.table, DelimitedTable)
        if not (handle_header and value_header_by_name_header and is_delimited):
            return False
        settings.group_by = _format_placeholder(handle_header)
        settings.options = {
            _format_placeholder(name_header): _format_placeholder(value_header)
            for name_header, value_header in value_header_by_name_header.items()
        }

        image_columns = self._list_mapped_columns("image")
        variant_image = header_by_key.get("variant image") or header_by_key.get("variant image url")
        if variant_image and variant_image not in image_columns and self._list_header_values(variant_image):
            settings.columns["image"] = [variant_image, *image_columns]
        fill_down_columns = [
            *(column for field in _PRODUCT_LEVEL_FIELDS for column in self._list_mapped_columns(field)),
            *value_header_by_name_header,
            *(column for column in image_columns if column != variant_image),
        ]
        settings.feed_settings["fill_by"] = handle_header
        settings.feed_settings["fill_down"] = list(dict.fromkeys(fill_down_columns))
        return True

    def _try_item_groups(self) -> bool:
        """Group by a column such as Google's `item_group_id`, and return True if that has values."""
        group_index = self._finder.find_group_id_column()
        if group_index is not None:
            self._group_by_column(group_index)
        return group_index is not None

    def _detect_style_groups(self) -> Iterator[str]:
        """Group rows that differ in color or size. Add those columns to a SKU that they share."""
        finder, indexes_by_field = self._finder, self._indexes_by_field
        option_indexes = finder.list_option_columns()
        if not option_indexes:
            return
        sku_indexes = indexes_by_field.get("sku", [])
        title_index = indexes_by_field.get("title", [None])[0]
        key_indexes = []
        if (
            len(sku_indexes) == 1
            and not finder.is_unique(sku_indexes)
            and (varying_indexes := finder.list_varying_columns(sku_indexes[0], option_indexes))
        ):
            group_index: int | None = sku_indexes[0]
            key_indexes = [*sku_indexes, *varying_indexes]
        else:
            group_index = finder.find_style_column(title_index)
            if not sku_indexes and group_index is not None and group_index != title_index:
                key_indexes = [group_index, *option_indexes]
        if key_indexes and "sku" not in self._explicit_fields:
            indexes_by_field["sku"] = key_indexes
            key_headers = [clean_text_cell(self._headers[index]) for index in key_indexes]
            self._settings.columns = {**self._settings.columns, "sku": list(key_headers)}
            self._settings.candidate_columns.pop("sku", None)
            yield (
                f"Rows with one {key_headers[0]!r} are variants, so the SKU is {'-'.join(key_headers)}: "
                "check that against the shop's SKUs."
            )
        if group_index is not None and title_index is not None:
            self._group_by_column(group_index)

    def _group_by_column(self, group_index: int) -> None:
        settings, title_index = self._settings, self._indexes_by_field["title"][0]
        header = clean_text_cell(self._headers[group_index])
        # `{sku}` would be the field, which includes the options.
        settings.group_by = _format_placeholder(header.upper() if header == "sku" else header)
        option_indexes = self._finder.select_options(group_index)
        settings.options = self._build_options(option_indexes)
        settings.strip_options_from_title = self._finder.has_options_in_titles(
            title_index, group_index, option_indexes
        )

    def _try_nested_variants(self) -> bool:
        """Group by parent node and return True if the title is on an ancestor of the XML or JSON record."""
        match = re.match(r"(\.\./)+", str(self._settings.columns["title"]))
        if match is None:
            return False
        parent_prefix = match[0]
        self._settings.group_by = _format_placeholder(self._find_parent_key(parent_prefix) or "title")
        self._settings.options = (
            self._detect_numbered_options(parent_prefix)
            or self._detect_name_value_options()
            or self._build_options(self._finder.list_option_columns())
        )
        return True

    def _find_parent_key(self, parent_prefix: str) -> str | None:
        """Return the path of the parent node's identifier, which is an element or an attribute."""
        for key_name in _PARENT_KEY_NAMES:
            for spelling in (key_name, f"@{key_name}", key_name.replace("product", "product ")):
                header = self._header_by_key.get(f"{parent_prefix}{spelling}")
                if self._list_header_values(header):
                    return header
        return None

    def _build_options(self, option_indexes: list[int]) -> dict[str, str]:
        """Return options for a condition that varies, and for the columns at `option_indexes`."""
        options = {"Zustand": "{condition}"} if self._count_distinct_values("condition") > 1 else {}
        for index in option_indexes:
            header = clean_text_cell(self._headers[index])
            options[(get_path_label(header) or header.lstrip("@")).capitalize()] = _format_placeholder(header)
        return dict(list(options.items())[:MAX_OPTIONS])

    def _detect_numbered_options(self, parent_prefix: str) -> dict[str, str]:
        """Return options for Shopify's JSON, where the product names the variants' `option1` to `option3`."""
        if f"{parent_prefix}options/name" not in self._headers:
            return {}
        return {
            _format_placeholder(f"{parent_prefix}options[{number}]/name"): _format_placeholder(
                f"option{number}"
            )
            for number in _OPTION_NUMBERS
            if self._list_header_values(f"option{number}")
        }

    def _detect_name_value_options(self) -> dict[str, str]:
        """Return options for a variant's child nodes that each have a name and a value."""
        for name_path in self._headers:
            node_path, _, name_leaf = name_path.rpartition("/")
            if not node_path or node_path.startswith("../") or not name_leaf.lower().endswith("name"):
                continue
            value_path = self._header_by_key.get(normalize_header(f"{name_path[: -len('name')]}value"))
            if value_path is None or not self._list_header_values(value_path):
                continue
            value_leaf = value_path.rpartition("/")[2]
            name_cells = self._list_header_values(name_path)
            option_count = max((len(cell.split(LIST_SEPARATOR)) for cell in name_cells), default=0)
            node_paths = [f"{node_path}[{number}]" for number in _OPTION_NUMBERS[:option_count]]
            return {
                _format_placeholder(f"{path}/{name_leaf}"): _format_placeholder(f"{path}/{value_leaf}")
                for path in node_paths
            }
        return {}


def _format_placeholder(header: str) -> str:
    return "{" + header + "}"

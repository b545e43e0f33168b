"""Detects, for `init`, whether a new feed is a catalogue or a further supplier of books."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from shelfsync.commands.setup.config_templates import InitSettings
from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.config.feeds import CATALOG_FIELDS
from shelfsync.config.sources import ColumnReference
from shelfsync.core.parsing.barcodes import get_barcode_key, is_isbn
from shelfsync.feeds.column_detection import detect_price_basis
from shelfsync.feeds.columns import get_column_index

_ENRICHES_SETTING = 'enriches = "barcode"'


class FeedRoleDetector:
    """Compares the detected columns with the other feeds in `existing_config`, which is not validated."""

    def __init__(
        self, settings: InitSettings, sample: FeedSample, existing_config: Mapping[str, Any]
    ) -> None:
        self._settings = settings
        self._sample = sample
        self._has_same_by = "same_by" in _get_table(existing_config, "offers")
        feed_tables = _get_table(existing_config, "feeds")
        # The fields of each other feed, except for catalogues.
        self._fields_by_feed: dict[str, set[str]] = {}
        for name in feed_tables:
            table = _get_table(feed_tables, name)
            if name != settings.feed_name and "enriches" not in table:
                fields = {*_get_table(table, "columns"), *_get_table(table, "constants")}
                self._fields_by_feed[name] = fields | ({"quantity"} if "locations" in table else set())

    def detect_catalog(self, explicit_fields: Collection[str]) -> Iterator[str]:
        """Make the feed a catalogue if it has texts and no stock, and other feeds make the offers.

        It is none if `explicit_fields`, which were mapped with `--column`, have a field of an offer.
        """
        if {"sku", "quantity", "price"}.intersection(explicit_fields):
            return
        settings, columns = self._settings, self._settings.columns
        if not {"title", "barcode"} <= columns.keys() or "condition" in columns or self._has_stock():
            return
        other_fields = set().union(*self._fields_by_feed.values())
        if self._fields_by_feed:
            is_catalog = "barcode" in other_fields and ("price" in other_fields or "price" not in columns)
        else:
            is_catalog = "price" not in columns and columns["sku"] == columns["barcode"]
        if not is_catalog:
            yield (
                "The file has texts and no stock. If it only describes what other feeds offer, "
                f"set {_ENRICHES_SETTING}, and unmap all but its barcode, texts, list_price and tax_rate."
            )
            return
        if detect_price_basis(str(columns.get("list_price", ""))) == "net":
            del columns["list_price"]
        for field in ("compare_at", "price"):
            if field in columns and detect_price_basis(str(columns[field])) != "net":
                columns.setdefault("list_price", columns[field])
        settings.columns = {field: column for field, column in columns.items() if field in CATALOG_FIELDS}
        settings.feed_settings["enriches"] = "barcode"
        yield (
            f"The file has texts and no stock, so it is a catalogue ({_ENRICHES_SETTING}): "
            "it describes the items of other feeds, and offers nothing itself."
        )

    def detect_same_by(self) -> Iterator[str]:
        """Propose `same_by` if the feed offers books, and another feed offers items with barcodes."""
        settings, columns = self._settings, self._settings.columns
        offer_fields = {"barcode", "quantity", "price"}
        competitors = [
            fields for fields in self._fields_by_feed.values() if {"barcode", "quantity"} <= fields
        ]
        if self._has_same_by or not competitors or not offer_fields <= columns.keys():
            return
        barcodes = self._list_values(columns["barcode"])
        if 2 * sum(is_isbn(get_barcode_key(barcode)) for barcode in barcodes) <= len(barcodes):
            return
        has_conditions = ["condition" in fields for fields in (columns, *competitors)]
        settings.same_by = ["barcode", "condition"] if any(has_conditions) else ["barcode"]
        yield (
            "This is a further supplier of books. With same_by, copies with the same "
            f"{' and '.join(settings.same_by)} share one variant, and the cheapest is offered."
        )
        if any(has_conditions) and not all(has_conditions):
            yield 'Each supplier needs a condition for that, such as constants = { condition = "Neu" }.'

    def _has_stock(self) -> bool:
        column = self._settings.columns.get("quantity")
        if column is None or not self._sample.table.is_onix:
            return column is not None
        # Without a count, an ONIX record has the quantity 1 or 0, by its availability.
        return not set(self._list_values(column)) <= {"0", "1"}

    def _list_values(self, column: ColumnReference | list[ColumnReference]) -> list[str]:
        assert not isinstance(column, list)
        # A path with several values has been narrowed to its first.
        header = (
            column.removesuffix("[1]")
            if column not in self._sample.table.headers and isinstance(column, str)
            else column
        )
        return self._sample.list_column_values(get_column_index(header, self._sample.table.headers))


def _get_table(parent_table: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    table = parent_table.get(key)
    return table if isinstance(table, dict) else {}

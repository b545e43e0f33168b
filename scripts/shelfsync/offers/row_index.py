"""Indexes the feed rows and catalogue records of a batch of SKUs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Protocol

from shelfsync.config.feeds import CATALOG_FIELDS, FEED_FIELDS, Feed
from shelfsync.core.parsing.barcodes import get_standard_barcode_key
from shelfsync.feeds.row import FeedRow
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.supplier_selection import SUPPLIER_SPECIFIC_FIELDS, RowsByFeed, SupplierSelector

# The rows of one feed, keyed by SKU.
RowsBySku = dict[str, list[FeedRow]]
FeedNames = tuple[str, ...]


class FeedRowSource(Protocol):
    """The part of `FeedView` that listings use."""

    @property
    def config(self) -> Feed: ...
    def get_rows_by_sku(self, skus: Sequence[str]) -> RowsBySku: ...


class RowIndex:
    """Loads and caches the feed rows for up to a few thousand SKUs. Each feed is read on first use."""

    def __init__(
        self,
        views: Mapping[str, FeedRowSource],
        skus: Sequence[str],
        supplier_selector: SupplierSelector | None = None,
    ) -> None:
        self.views = views
        self.supplier_selector = supplier_selector
        # The catalogues that can supply each field. An item's barcode is always its own.
        self.catalogs_by_field: dict[str, list[str]] = {}
        for name, view in views.items():
            for field in CATALOG_FIELDS if view.config.enriches else ():
                if field != "barcode" and view.config.has_field(field):
                    self.catalogs_by_field.setdefault(field, []).append(name)
        # Most set-ups map few of the optional fields, and reading any other needs no lookup.
        self.unmapped_fields = {
            field
            for field in FEED_FIELDS
            if field != "sku" and not any(view.config.has_field(field) for view in views.values())
        }
        self._skus = skus
        self._rows_by_feed_name: dict[str, RowsBySku] = {}
        # Each index is cached by feed names, because most fields come from the same feeds, and again by
        # field, because every value that is read needs that lookup.
        self._row_index_by_feed_names: dict[FeedNames, dict[str, RowsByFeed]] = {}
        self._row_index_by_field: dict[str, dict[str, RowsByFeed]] = {}
        self._single_rows_by_feed_names: dict[FeedNames, dict[str, FeedRow]] = {}
        self._single_rows_by_field: dict[str, dict[str, FeedRow]] = {}

    def get_rows_by_sku(self, feed_name: str) -> RowsBySku:
        """Return the batch's rows in one feed. A SKU that was removed from the feed maps to []."""
        if feed_name not in self._rows_by_feed_name:
            view = self.views[feed_name]
            rows_by_sku = (
                self._join_catalog(view) if view.config.enriches else view.get_rows_by_sku(self._skus)
            )
            self._rows_by_feed_name[feed_name] = rows_by_sku
        return self._rows_by_feed_name[feed_name]

    @cached_property
    def barcode_keys_by_sku(self) -> dict[str, str]:
        """The key under which catalogues list each SKU that has a standard barcode."""
        keys_by_sku = {}
        for sku, rows_by_feed in self.get_feed_rows_by_sku("barcode").items():
            barcodes = (row.get_text("barcode") for rows in rows_by_feed.values() for row in rows)
            # If the rows differ, the first barcode is the listing's.
            if key := get_standard_barcode_key(next(filter(None, barcodes), "")):
                keys_by_sku[sku] = key
        return keys_by_sku

    def _join_catalog(self, catalog: FeedRowSource) -> RowsBySku:
        records = catalog.get_rows_by_sku(list(set(self.barcode_keys_by_sku.values())))
        return {sku: records[key] for sku, key in self.barcode_keys_by_sku.items() if key in records}

    @cached_property
    def selected_items(self) -> dict[str, SupplierItem]:
        """The selected item of each SKU: the stored selections, which a marker updates in place."""
        return dict(self._initial_items)

    def has_current_suppliers(self) -> bool:
        """Return whether the stored selections are unchanged since this batch first read them."""
        return self._initial_items == self._read_stored_items()

    @cached_property
    def _initial_items(self) -> Mapping[str, SupplierItem]:
        return self._read_stored_items()

    def _read_stored_items(self) -> Mapping[str, SupplierItem]:
        return self.supplier_selector.get_stored_items(self._skus) if self.supplier_selector else {}

    @cached_property
    def item_rows_by_sku(self) -> dict[str, dict[SupplierItem, RowsByFeed]]:
        """The items that `[offers]` selects among for each SKU, with their rows."""
        selector = self.supplier_selector
        if selector is None:
            return {}
        feed_names = tuple(name for name in selector.suppliers_by_feed if name in self.views)
        row_index = self._get_row_index(feed_names)
        return {sku: selector.group_rows_by_item(rows_by_feed) for sku, rows_by_feed in row_index.items()}

    def get_feed_rows_by_sku(self, field: str) -> dict[str, RowsByFeed]:
        """Return each SKU's rows in the feeds that provide `field`. A SKU removed from all maps to {}."""
        if field not in self._row_index_by_field:
            self._row_index_by_field[field] = self._get_row_index(self._list_feeds_with_field(field))
        return self._row_index_by_field[field]

    def get_single_rows_by_sku(self, field: str) -> dict[str, FeedRow]:
        """Return the row of each SKU for which exactly one row provides `field`.

        This is the fast path for most SKUs, which need no conflict check.
        """
        if field not in self._single_rows_by_field:
            depends_on_supplier = self.supplier_selector and field in SUPPLIER_SPECIFIC_FIELDS
            feed_names = () if depends_on_supplier else self._list_feeds_with_field(field)
            if feed_names not in self._single_rows_by_feed_names:
                self._single_rows_by_feed_names[feed_names] = {
                    sku: rows[0]
                    for sku, rows_by_feed in self._get_row_index(feed_names).items()
                    for rows in rows_by_feed.values()
                    if len(rows) == len(rows_by_feed) == 1
                }
            self._single_rows_by_field[field] = self._single_rows_by_feed_names[feed_names]
        return self._single_rows_by_field[field]

    def _list_feeds_with_field(self, field: str) -> FeedNames:
        return tuple(
            name
            for name, view in self.views.items()
            if view.config.has_field(field) and not view.config.enriches
        )

    def _get_row_index(self, feed_names: FeedNames) -> dict[str, RowsByFeed]:
        """Return the rows of `feed_names`, keyed by SKU and then by feed name."""
        if feed_names not in self._row_index_by_feed_names:
            row_index: dict[str, dict[str, list[FeedRow]]] = {}
            for feed_name in feed_names:
                for sku, rows in self.get_rows_by_sku(feed_name).items():
                    rows_by_feed = row_index.setdefault(sku, {})
                    if rows:
                        rows_by_feed[feed_name] = rows
            self._row_index_by_feed_names[feed_names] = dict(row_index)
        return self._row_index_by_feed_names[feed_names]

"""Read-only access to the loaded feeds, for all steps that run after the loader."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from shelfsync.config.settings import Config
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.hashing import compute_feed_fingerprint
from shelfsync.core.parsing.barcodes import get_standard_barcode_key
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.feeds.column_mapping import ColumnMapping
from shelfsync.feeds.formats.supply import INTERNAL_COLUMNS
from shelfsync.feeds.row import FeedRow, drop_other_currency_rows
from shelfsync.store import feed_rows, meta
from shelfsync.store.feed_rows import Cells
from shelfsync.store.feed_states import (
    FeedState,
    compute_keys_fingerprint,
    get_feed_state,
    list_template_columns,
)

# Thousands of rows are in memory at once, so the unused cells of a long row are truncated.
LONG_ROW_LENGTH = 5000
MAX_UNUSED_CELL_LENGTH = 200
SKU_BATCH_SIZE = 2000


class FeedView:
    """The stored rows of one feed, read through the feed's current column mapping."""

    _table = "feed_rows"

    def __init__(
        self,
        db: sqlite3.Connection,
        feed_state: FeedState,
        mapping: ColumnMapping,
        unmapped_columns: Iterable[str],
    ) -> None:
        """Create the view. `unmapped_columns` are the headers that templates and rules use directly."""
        self._db = db
        self._mapping = mapping
        mapped_columns = [key for cell_keys in mapping.cell_keys_by_field.values() for key in cell_keys]
        used_columns = (*mapped_columns, *unmapped_columns, *INTERNAL_COLUMNS)
        self._used_headers = set(map(normalize_header, used_columns))
        self.name = feed_state.name
        self.config = mapping.feed
        self.calendar_time = mapping.calendar_time
        self.has_dates = mapping.has_dates
        self.load_id = feed_state.load_id
        self.changed_at = feed_state.changed_at or ""
        # Changes whenever the same stored rows would give different values.
        self.mapping_fingerprint = compute_feed_fingerprint(mapping.get_fingerprint_input())

    def has_column(self, header: str) -> bool:
        """Return whether the loaded file has a column named `header`."""
        return normalize_header(header) in self._mapping.cell_key_by_header

    def build_row(self, cells: Cells) -> FeedRow:
        return FeedRow(cells, self._mapping)

    def iter_skus_changed_since(self, load_id: int) -> Iterator[str]:
        """Yield the SKUs that were added, changed or removed after the load `load_id`."""
        return feed_rows.iter_skus_changed_since(self._db, self.name, load_id)

    def get_rows_by_sku(self, skus: Sequence[str]) -> dict[str, list[FeedRow]]:
        """Return the rows of `skus`. A removed SKU maps to [], and one that the feed never had is absent."""
        return {
            sku: drop_other_currency_rows(
                [
                    FeedRow(
                        self._truncate_unused_cells(cells) if length > LONG_ROW_LENGTH else cells,
                        self._mapping,
                    )
                    for cells in rows
                ]
            )
            for sku, rows, length in feed_rows.iter_feed_rows_by_sku(self._db, self.name, skus, self._table)
        }

    def get_supplier_sku(self, sku: str) -> str:
        """Return the supplier's own article number for the shop's `sku`."""
        rows = self.get_rows_by_sku([sku]).get(sku)
        # The SKU may be transformed or a barcode, and then only the row has the article number.
        if rows and (number := rows[0].get_article_number()):
            return number
        return sku.removeprefix(self.config.sku_prefix)

    def _truncate_unused_cells(self, cells: Cells) -> Cells:
        return {
            key: cell if normalize_header(key) in self._used_headers else cell[:MAX_UNUSED_CELL_LENGTH]
            for key, cell in cells.items()
        }


class CatalogView(FeedView):
    """The records of a feed with `enriches`. `get_rows_by_sku` takes barcode keys in place of SKUs."""

    _table = feed_rows.CATALOG_TABLE
    # The loaded feeds whose items it enriches. `open_feed_views` sets them.
    enriched_views: Sequence[FeedView] = ()

    def iter_skus_changed_since(self, load_id: int) -> Iterator[str]:
        """Yield the SKUs whose record changed after `load_id`. For 0, the enriched feeds yield all SKUs."""
        if 0 < load_id < self.load_id:
            for key in feed_rows.iter_skus_changed_since(self._db, self.name, load_id, self._table):
                yield from self._skus_by_barcode_key.get(key, ())

    @cached_property
    def _skus_by_barcode_key(self) -> dict[str, list[str]]:
        """Built only after a record has changed. A stored index would cost each load of a stock feed."""
        skus_by_key: dict[str, list[str]] = {}
        for view in self.enriched_views:
            for skus in iter_batches(view.iter_skus_changed_since(0), SKU_BATCH_SIZE):
                for sku, rows in view.get_rows_by_sku(skus).items():
                    for row in rows:
                        key = get_standard_barcode_key(row.get_text("barcode") or "")
                        skus_by_key.setdefault(key, []).append(sku)
        return skus_by_key


class FeedHealth(NamedTuple):
    """The status of one feed. The field names are public, as keys of `status --json`."""

    name: str
    # The number of SKUs in the loaded file.
    skus: int
    fetched_at: str | None
    changed_at: str | None
    # The fetch or validation error that prevented loading the newest file.
    problem: str | None
    rows_without_sku: int
    # A message that names the mapped columns that are missing from the loaded file.
    missing_columns: str | None


def open_feed_views(db: sqlite3.Connection, config: Config) -> dict[str, FeedView]:
    """Return a view of each feed, keyed by feed name, with the catalogues last.

    Omit a feed that was never loaded, or whose stored rows are incompatible with its current settings.
    """
    views: dict[str, FeedView] = {}
    catalogs: dict[str, CatalogView] = {}
    shop_currency, time_zone = meta.get_value(db, "currency"), meta.get_time_zone(db)
    for feed_name, feed in config.feeds.items():
        feed_state = get_feed_state(db, feed_name)
        schema = feed_state.schema
        if schema is None or schema.keys_fingerprint != compute_keys_fingerprint(config, feed):
            continue
        try:
            mapping = ColumnMapping(feed, schema, shop_currency, time_zone)
        except InvalidFeedError:
            continue
        if feed.enriches:
            catalogs[feed_name] = CatalogView(db, feed_state, mapping, list_template_columns(config))
        else:
            views[feed_name] = FeedView(db, feed_state, mapping, list_template_columns(config))
    for catalog in catalogs.values():
        catalog.enriched_views = [view for view in views.values() if view.config.has_field("barcode")]
    return views | catalogs


def list_feed_health(db: sqlite3.Connection, config: Config) -> list[FeedHealth]:
    """Return the status of each configured feed."""
    return [get_feed_health(db, feed_name) for feed_name in config.feeds]


def get_feed_health(db: sqlite3.Connection, feed_name: str) -> FeedHealth:
    """Return the status of the feed `feed_name`."""
    feed_state = get_feed_state(db, feed_name)
    schema = feed_state.schema
    return FeedHealth(
        name=feed_state.name,
        skus=feed_state.sku_count,
        fetched_at=feed_state.fetched_at,
        changed_at=feed_state.changed_at,
        problem=feed_state.fetch_error or feed_state.validation_error,
        rows_without_sku=schema.rows_without_sku if schema else 0,
        missing_columns=schema.missing_columns_message if schema else None,
    )

"""Downloads a supplier's shipment files and reads their rows. They may have addresses, so none is kept."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.config.orders import ShipmentsConfig
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.home import Home
from shelfsync.core.parsing.cells import clean_code_cell
from shelfsync.feeds import archive
from shelfsync.feeds.columns import get_column_index, list_missing_columns
from shelfsync.feeds.formats.column_locator import ColumnLocator
from shelfsync.feeds.formats.containers import open_table
from shelfsync.feeds.sources.address import iter_downloads, resolve_source

# The readers know only a feed's fields, so each column is passed as one. Records are found by the SKU.
_FEED_FIELDS_BY_FIELD = {
    "reference": "sku",
    "supplier_sku": "barcode",
    "quantity": "quantity",
    "tracking_number": "title",
    "tracking_url": "category",
    "carrier": "condition",
    "status": "active",
}
# The part of a reader's message that quotes the first row, which may be an address.
_QUOTED_CELLS = re.compile(r" \(did you mean .*|; its columns are .*", re.DOTALL)


class ShipmentRow(NamedTuple):
    line_number: int
    # By field. None if the cells may not be aligned with the headers.
    cells: Mapping[str, str] | None


class ShipmentFile(NamedTuple):
    rows: list[ShipmentRow]
    # Why the file cannot be read.
    error: str | None
    # What a later fetch passes to `iter_shipment_files`, to skip this file and the earlier ones.
    version: list[str]


def iter_shipment_files(
    home: Home,
    feed: Feed,
    timeout_seconds: float,
    version: list[str],
    directory: Path,
    log_warning: Callable[[str], object] | None = None,
) -> Iterator[ShipmentFile]:
    """Yield the files of `feed.shipments` that are new since `version`, using `directory` temporarily."""
    settings = feed.shipments
    assert settings, "the feed has no shipments section"
    columns = {_FEED_FIELDS_BY_FIELD[field]: column for field, column in settings.columns.items()}
    source_feed = feed.derive_feed(settings.source, settings, columns=columns, changes_only=True)
    source = resolve_source(home, source_feed, timeout_seconds)
    source = source._replace(log_warning=log_warning or source.log_warning)
    with closing(iter_downloads(source, version)) as downloads:
        for download in downloads:
            rows, error_message = [], None
            with archive.reserve_temporary_path(directory, "shipments.draft") as path:
                archive.write_compressed_file(path, download.chunks, source_feed)
                try:
                    rows = list(_iter_rows(path, source_feed, settings))
                except InvalidFeedError as error:
                    error_message = _QUOTED_CELLS.sub("", str(error))
            yield ShipmentFile(rows, error_message, download.get_version())


def _iter_rows(path: Path, feed: Feed, settings: ShipmentsConfig) -> Iterator[ShipmentRow]:
    with archive.open_archived_file(path) as file:
        if not file.read(1024).strip():
            return
    with (
        archive.open_archived_file(path) as file,
        open_table(file, ColumnLocator(feed), path.parent) as table,
    ):
        # A missing column of articles would turn each row into one for the whole order.
        missing_columns = list_missing_columns(settings.columns.values(), table.headers)
        if missing_columns:
            raise InvalidFeedError(f"the file has no column {missing_columns[0]!r}")
        indexes = {
            field: get_column_index(column, table.headers) for field, column in settings.columns.items()
        }
        for batch in table.iter_batches(sorted(set(indexes.values()))):
            for record in batch.get_records(list(range(len(batch.digests)))):
                is_complete = max(indexes.values()) < len(record.cells) and not record.error_message
                cells = None
                if is_complete:
                    cells = {field: clean_code_cell(record.cells[index]) for field, index in indexes.items()}
                yield ShipmentRow(record.line_number, cells)

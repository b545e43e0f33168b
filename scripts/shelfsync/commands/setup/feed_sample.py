"""Downloads a file and reads its first records without a database, for `init`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.config.settings import Config
from shelfsync.feeds import archive
from shelfsync.feeds.column_mapping import ColumnMapping
from shelfsync.feeds.columns import list_missing_columns
from shelfsync.feeds.formats.column_locator import ColumnLocator
from shelfsync.feeds.formats.containers import open_table
from shelfsync.feeds.formats.paths import get_leaf_texts_by_path
from shelfsync.feeds.formats.table import FeedRecord, FeedTable
from shelfsync.feeds.formats.tree import TreeTable
from shelfsync.feeds.heuristic_locator import MAX_COLUMN_PATHS, HeuristicColumnLocator, read_first_records
from shelfsync.feeds.loader.normalizer import MISSING_SKU_FLAG, RowNormalizer
from shelfsync.feeds.row import FeedRow, drop_other_currency_rows
from shelfsync.feeds.sources.address import iter_downloads
from shelfsync.feeds.sources.base import FeedSource
from shelfsync.store.feed_states import FeedSchema


class FeedSample(NamedTuple):
    """The first records of a file that has no column mapping yet."""

    table: FeedTable
    records: list[FeedRecord]
    locator: HeuristicColumnLocator

    def list_field_values(
        self, field: str, column_indexes_by_field: Mapping[str, Sequence[int]]
    ) -> list[str]:
        """Return the non-blank cells of all columns that are mapped to `field`."""
        column_indexes = column_indexes_by_field.get(field, ())
        return [value for index in column_indexes for value in self.list_column_values(index)]

    def list_column_values(self, column_index: int) -> list[str]:
        """Return the column's non-blank cells, stripped."""
        cells = (
            record.cells[column_index].strip() for record in self.records if column_index < len(record.cells)
        )
        return list(filter(None, cells))

    def list_rows(self) -> list[list[str]]:
        """Return the stripped cells of each record, one for each header."""
        width = len(self.table.headers)
        return [[cell.strip() for cell in (record.cells + [""] * width)[:width]] for record in self.records]

    def count_rows(self) -> int:
        """Return the number of records that are not blank."""
        return sum(any(record.cells) for record in self.records)

    def count_malformed_records(self) -> int:
        """Return the number of records with an error or a warning."""
        return sum(1 for record in self.records if record.error_message or record.warning_message)


class SampleLoadResult(NamedTuple):
    """The rows that a load would store for the first records of a file."""

    rows_by_sku: dict[str, list[FeedRow]]
    # Includes the rows without a SKU.
    row_count: int
    missing_sku_count: int


def download_sample_file(source: FeedSource, temporary_directory: Path) -> Path:
    """Download the source's first file into `temporary_directory`, compressed, and return its path."""
    path = temporary_directory / "sample"
    with closing(iter_downloads(source, [])) as downloads:
        archive.write_compressed_file(path, next(downloads).chunks, source.feed)
    return path


def read_sample(path: Path, feed: Feed, explicit_headers: Sequence[str]) -> FeedSample:
    """Return the first records of the compressed file at `path`, detecting its structure heuristically."""
    locator = HeuristicColumnLocator(feed, explicit_headers)
    with _open_archived_table(path, locator) as table:
        if type(table) is not TreeTable:
            return FeedSample(table, read_first_records(table), locator)
        record_indexes_by_path = _find_first_records_by_path(table, locator)
    late_paths = list_missing_columns(record_indexes_by_path, table.headers)
    locator.late_paths = late_paths[: max(MAX_COLUMN_PATHS - len(table.headers), 0)]
    multi_value_paths = locator.multi_value_paths
    with _open_archived_table(path, locator) as table:
        locator.multi_value_paths |= multi_value_paths
        return FeedSample(table, read_first_records(table, set(record_indexes_by_path.values())), locator)


def _find_first_records_by_path(table: TreeTable, locator: HeuristicColumnLocator) -> dict[str, int]:
    """Read the whole file, and return the index of the first record that has a value at each path."""
    indexes_by_path: dict[str, int] = {}
    nodes = (node for batch in table.document.iter_node_batches(table.record_path) for _, node in batch)
    for index, node in enumerate(nodes):
        for leaf_path, texts in get_leaf_texts_by_path(node).items():
            if leaf_path not in indexes_by_path and any(texts) and len(indexes_by_path) < MAX_COLUMN_PATHS:
                indexes_by_path[leaf_path] = index
                if len(set(texts)) > 1:
                    locator.multi_value_paths.add(leaf_path)
    return indexes_by_path


def load_sample(path: Path, config: Config, feed_name: str, shop_currency: str | None) -> SampleLoadResult:
    """Return the first rows of the compressed file at `path`, as read with the feed's settings."""
    feed = config.feeds[feed_name]
    with _open_archived_table(path, ColumnLocator(feed)) as table:
        normalizer = RowNormalizer(config, feed, table, is_known_sku=lambda _: False)
        records = read_first_records(table)
        normalized_records = [
            normalizer.normalize_record(record)
            for record in records
            if not (record.notice and record.notice.kind == "delete")
        ]
    combined_evidence = 0
    for _, _, evidence in normalized_records:
        combined_evidence |= evidence
    schema = FeedSchema(
        headers=table.headers,
        decimal_separator_evidence=normalizer.get_evidence_by_column(combined_evidence),
        is_onix=table.is_onix,
    )
    mapping = ColumnMapping(feed, schema, shop_currency)
    rows_by_sku = defaultdict(list)
    for sku, cells, _ in normalized_records:
        if sku:
            rows_by_sku[sku].append(FeedRow(cells, mapping))
    missing_sku_count = sum(evidence == MISSING_SKU_FLAG for _, _, evidence in normalized_records)
    row_count = sum(map(len, rows_by_sku.values())) + missing_sku_count
    return SampleLoadResult(
        {sku: drop_other_currency_rows(rows) for sku, rows in rows_by_sku.items()},
        row_count,
        missing_sku_count,
    )


@contextmanager
def _open_archived_table(path: Path, locator: ColumnLocator) -> Iterator[FeedTable]:
    with archive.open_archived_file(path) as file, open_table(file, locator, path.parent) as table:
        yield table

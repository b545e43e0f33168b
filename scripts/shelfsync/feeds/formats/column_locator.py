"""Locates a feed's configured columns: the header row of a table, or the record path in XML and JSON."""

from collections.abc import Mapping, Sequence

from shelfsync.config.feeds import OPTIONAL_FIELDS, Feed
from shelfsync.core.errors import InvalidFeedError
from shelfsync.feeds.columns import format_missing_columns, get_column_index, list_missing_columns
from shelfsync.feeds.formats.decoding import EncodingCache
from shelfsync.feeds.formats.delimited import DelimitedTable
from shelfsync.feeds.formats.layout import DelimitedLayout, detect_layout
from shelfsync.feeds.formats.paths import Node, PathColumn, get_leaf_texts_by_path, parse_record_path
from shelfsync.feeds.formats.sheet_geometry import MappedColumns
from shelfsync.feeds.formats.sheet_union import ALL_SHEETS
from shelfsync.feeds.formats.table import FeedTable
from shelfsync.feeds.formats.tree import PathSteps, count_nodes_by_path, iter_sample_lineages
from shelfsync.feeds.price_columns import list_sale_date_paths

MAX_RECORD_PATH_CANDIDATES = 200
SET_RECORDS_HINT = 'set the path of one record, as in records = "/catalog/item"'


class ColumnLocator:
    """Tells `open_table` where the columns are, from the feed's settings."""

    # Whether to take the first of several tables that match equally well, instead of raising an error.
    allows_ambiguous_table = False

    def __init__(self, feed: Feed, unmapped_columns: Sequence[str] = ()) -> None:
        """`unmapped_columns` are further columns that are used if the file has them."""
        self.feed = feed
        self._unmapped_columns = unmapped_columns
        self.encoding_cache: EncodingCache = {}

    def detect_layout(self, lines: list[str]) -> DelimitedLayout:
        """Return the layout of the delimited file that starts with `lines`."""
        return detect_layout(lines, self.feed)

    def get_mapped_columns(self) -> MappedColumns:
        """Return the columns that decide how a workbook's merged cells are read."""
        feed = self.feed
        return MappedColumns(
            feed.list_columns("sku") or feed.list_columns("barcode"), feed.list_columns("quantity")
        )

    def may_combine_sheets(self) -> bool:
        """Return whether several sheets can make one table."""
        return self.feed.sheet == ALL_SHEETS or isinstance(self.feed.sheet, list)

    def select_sheets_to_combine(self, tables: Mapping[str, DelimitedTable]) -> list[str]:
        """Return the names of the sheets with mapped columns. Raise `InvalidFeedError` if one is incomplete.

        A sheet with under half of the columns and without the SKU, such as a cover sheet, is left out.
        """
        columns = self.feed.list_required_columns()
        names = []
        for name, table in tables.items():
            missing_columns = list_missing_columns(columns, table.headers)
            lacks_key = any(column in missing_columns for column in self.get_mapped_columns().sku)
            if self.feed.sheet == ALL_SHEETS and lacks_key and 2 * len(missing_columns) > len(columns):
                continue
            try:
                self.count_missing_columns(table)
            except InvalidFeedError as error:
                raise InvalidFeedError(f"in {name!r}, {error}") from None
            names.append(name)
        return names

    def list_column_paths(self) -> list[str]:
        """Return the paths of the columns to read from each XML or JSON record."""
        columns = self.feed.list_required_columns()
        if any(isinstance(column, int) for column in columns):
            raise InvalidFeedError("the file is XML or JSON: map its columns by path, not by number")
        paths = list(map(str, columns))
        return [*paths, *list_missing_columns(self._unmapped_columns, paths)]

    def list_bmecat_column_paths(self, sample: list[Node], record_path: PathSteps) -> list[str]:
        """Return the paths of the columns to read from each BMEcat article."""
        return self.list_column_paths()

    def detect_record_and_column_paths(self, sample: list[Node]) -> tuple[PathSteps, list[str]]:
        """Return the record path and the column paths.

        The column paths include the evident dates of a sale price.
        """
        column_paths = self.list_column_paths()
        record_path = self._detect_record_path(sample, column_paths)
        if "sale_price" in self.feed.columns:
            lineages = iter_sample_lineages(sample, record_path)
            sample_paths = dict.fromkeys(
                path for *_, node in lineages for path in get_leaf_texts_by_path(node)
            )
            column_paths += list_missing_columns(
                list_sale_date_paths(self.feed, [*sample_paths]), column_paths
            )
        return record_path, column_paths

    def _detect_record_path(self, sample: list[Node], column_paths: list[str]) -> PathSteps:
        """Return `records`, or else the path whose nodes have the key and the most other columns."""
        if self.feed.records:
            return parse_record_path(self.feed.records)
        key_path = str((self.feed.list_columns("sku") or self.feed.list_columns("barcode"))[0])
        column_counts: dict[PathSteps, int] = {}
        for record_path in list(count_nodes_by_path(sample))[:MAX_RECORD_PATH_CANDIDATES]:
            present_paths = _find_present_columns(sample, record_path, column_paths)
            if key_path in present_paths:
                column_counts[record_path] = len(present_paths)
        if not column_counts:
            _validate_empty_document(sample, key_path)
            # An empty document has no records under any path.
            return ("",)
        max_count = max(column_counts.values())
        best_paths = [record_path for record_path, count in column_counts.items() if count == max_count]
        if len(best_paths) > 1:
            first, second = ("/" + "/".join(record_path) for record_path in best_paths[:2])
            raise InvalidFeedError(f"both {first} and {second} could be the records: {SET_RECORDS_HINT}")
        return best_paths[0]

    def count_missing_columns(self, table: FeedTable) -> int:
        """Return how many mapped columns `table` lacks.

        Raise `InvalidFeedError` if a delimited table lacks a required column, or a column is ambiguous.
        """
        columns = self.feed.list_required_columns()
        missing_columns = list_missing_columns(columns, table.list_found_headers())
        if isinstance(table, DelimitedTable):
            required_columns = self.feed.list_required_columns(excluded_fields=OPTIONAL_FIELDS)
            validate_required_columns(required_columns, missing_columns, table)
            for column in columns:
                if column not in missing_columns:
                    get_column_index(column, table.headers)
        return len(missing_columns)


def _find_present_columns(sample: list[Node], record_path: PathSteps, column_paths: list[str]) -> set[str]:
    """Return the `column_paths` that any node at `record_path` has, matching child names in any case."""
    lineages = list(iter_sample_lineages(sample, record_path))
    child_names = [name for lineage in lineages if type(lineage[-1]) is dict for name in lineage[-1]]
    present_paths = set(column_paths).difference(list_missing_columns(column_paths, child_names))
    for column in map(PathColumn, column_paths):
        if any(column.read_cell(lineage) is not None for lineage in lineages):
            present_paths.add(column.path)
    return present_paths


def _validate_empty_document(sample: list[Node], key_path: str) -> None:
    """Raise `InvalidFeedError` if a document without `key_path` has any text outside attributes."""
    leaf_paths = [
        path
        for root in sample
        for path, texts in get_leaf_texts_by_path(root).items()
        if "".join(texts).strip()
    ]
    if any("@" not in path for path in leaf_paths):
        examples = ", ".join(dict.fromkeys(leaf_paths[:10]))[:300]
        raise InvalidFeedError(
            f"no record has {key_path!r} (the file has {examples}): check that column, or {SET_RECORDS_HINT}"
        )


def validate_required_columns(
    required_columns: Sequence[str | int], missing_columns: list[str], table: FeedTable
) -> None:
    """Raise `InvalidFeedError`, naming all `missing_columns`, if one of them is required."""
    if any(column in missing_columns for column in required_columns):
        raise InvalidFeedError(format_missing_columns(missing_columns, table.list_found_headers()))

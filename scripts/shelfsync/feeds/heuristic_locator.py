"""Locates the header row or the record path in a file that has no column mapping yet."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.core.parsing.numbers import is_number
from shelfsync.feeds.column_detection import detect_columns, is_known_header
from shelfsync.feeds.columns import list_missing_columns
from shelfsync.feeds.formats.bmecat import detect_bmecat_columns
from shelfsync.feeds.formats.column_locator import MAX_RECORD_PATH_CANDIDATES, ColumnLocator
from shelfsync.feeds.formats.delimited import DelimitedTable
from shelfsync.feeds.formats.layout import DelimitedLayout, build_layout, detect_layout, find_header_row
from shelfsync.feeds.formats.named_parameters import list_parameter_paths
from shelfsync.feeds.formats.paths import Node, find_first_text, get_leaf_texts_by_path, parse_record_path
from shelfsync.feeds.formats.sheet_geometry import MappedColumns
from shelfsync.feeds.formats.table import FeedRecord, FeedTable
from shelfsync.feeds.formats.tree import PathSteps, count_nodes_by_path, iter_sample_lineages

MAX_SAMPLE_ROWS = 2000
MAX_COLUMN_PATHS = 300
_MIN_DISTINCT_KEY_RATIO = 0.95


class _RecordPathScore(NamedTuple):
    """How likely the nodes at a path are the records. Higher is better."""

    has_quantity_or_price: bool
    distinct_key_count: int
    direct_field_count: int
    # If no path has a key, the outermost repeated node wins.
    is_repeated: bool


class HeuristicColumnLocator(ColumnLocator):
    """Goes by well-known header names, and by `explicit_headers`, which the user has named."""

    allows_ambiguous_table = True

    def __init__(self, feed: Feed, explicit_headers: Sequence[str]) -> None:
        super().__init__(feed)
        self._explicit_headers = explicit_headers
        # Empty unless the file is BMEcat.
        self.bmecat_paths_by_field: dict[str, str] = {}
        # The column paths at which a sampled record has several distinct values.
        self.multi_value_paths: set[str] = set()
        # The column paths that occur only after the sampled records.
        self.late_paths: list[str] = []

    def detect_layout(self, lines: list[str]) -> DelimitedLayout:
        """Return the layout. Without a known header, the first row is the header unless it has a number."""
        explicit_headers = set(map(normalize_header, self._explicit_headers))

        def is_expected_header(header: str) -> bool:
            return normalize_header(header) in explicit_headers or is_known_header(header)

        feed_with_header = structs.replace(self.feed, header=True)
        layout = detect_layout(lines, feed_with_header)
        candidate = find_header_row(lines, is_expected_header, None)
        if any(map(is_expected_header, candidate.first_row)) and not any(map(is_number, candidate.first_row)):
            return build_layout(lines, candidate, feed_with_header)
        return detect_layout(lines, self.feed) if any(map(is_number, layout.headers)) else layout

    def get_mapped_columns(self) -> MappedColumns:
        """Return the first columns in place of the unknown SKU column, so that every row is filled."""
        return MappedColumns(list(range(1, MAX_COLUMN_PATHS)), [])

    def may_combine_sheets(self) -> bool:
        """Return True, as the sheets' content decides."""
        return True

    def select_sheets_to_combine(self, tables: Mapping[str, DelimitedTable]) -> list[str]:
        """Return the sheets that have a key column, if they have the same fields and mostly distinct keys."""
        keys_by_name: dict[str, set[str]] = {}
        signatures = set()
        for name, table in tables.items():
            indexes_by_field = detect_columns(table.headers)
            if key_indexes := indexes_by_field.get("sku") or indexes_by_field.get("barcode"):
                indexes = [
                    *key_indexes,
                    *indexes_by_field.get("quantity", ()),
                    *indexes_by_field.get("price", ()),
                ]
                signatures.add(tuple(normalize_header(table.headers[index]) for index in indexes))
                records = read_first_records(table)
                keys_by_name[name] = {
                    "".join(record.cells[indexes[0] : indexes[0] + 1]) for record in records
                } - {""}
        key_count = sum(map(len, keys_by_name.values()))
        # Sheets that repeat each other's keys are versions, languages or warehouses of one list.
        are_distinct = len(set().union(*keys_by_name.values())) >= _MIN_DISTINCT_KEY_RATIO * key_count
        return list(keys_by_name) if len(keys_by_name) > 1 and len(signatures) == 1 and are_distinct else []

    def list_column_paths(self) -> list[str]:
        """Return the explicit headers, the only paths that are known in advance."""
        return list(self._explicit_headers)

    def list_bmecat_column_paths(self, sample: list[Node], record_path: PathSteps) -> list[str]:
        """Return an article's usual columns and the explicit headers, and set `bmecat_paths_by_field`."""
        self.bmecat_paths_by_field = detect_bmecat_columns(sample, record_path)
        return list(dict.fromkeys([*self.bmecat_paths_by_field.values(), *self._explicit_headers]))

    def detect_record_and_column_paths(self, sample: list[Node]) -> tuple[PathSteps, list[str]]:
        """Return the most likely record path, and the paths of all values of those records."""
        node_counts = count_nodes_by_path(sample)
        if not node_counts:
            raise InvalidFeedError("the file has no records with named values, such as a list of objects")
        if self.feed.records:
            record_path = parse_record_path(self.feed.records)
        else:
            candidates = list(node_counts)[:MAX_RECORD_PATH_CANDIDATES]
            record_path = max(candidates, key=lambda steps: self._score_record_path(sample, steps))
        column_paths = self._collect_column_paths(sample, record_path, node_counts)
        return record_path, list(dict.fromkeys([*column_paths, *self.late_paths, *self._explicit_headers]))

    def _collect_column_paths(
        self, sample: list[Node], record_path: PathSteps, node_counts: dict[PathSteps, int]
    ) -> list[str]:
        """Return the leaf paths of the sampled records and their ancestors, and set `multi_value_paths`."""
        column_paths: dict[str, None] = {}
        self.multi_value_paths = set()
        for lineage in iter_sample_lineages(sample, record_path):
            for parent_levels, node in enumerate(reversed(lineage)):
                # An ancestor that occurs only once describes the file, not an item.
                if parent_levels and node_counts.get(record_path[:-parent_levels], 0) < 2:
                    break
                child_name = record_path[-parent_levels] if parent_levels else None
                for leaf_path, texts in get_leaf_texts_by_path(node, excluded_name=child_name).items():
                    column_path = "../" * parent_levels + leaf_path
                    column_paths[column_path] = None
                    if len(set(texts)) > 1:
                        self.multi_value_paths.add(column_path)
        records = (lineage[-1] for lineage in iter_sample_lineages(sample, record_path))
        return [*list(column_paths)[:MAX_COLUMN_PATHS], *list_parameter_paths(records)]

    def _score_record_path(self, sample: list[Node], steps: PathSteps) -> _RecordPathScore:
        """Return a score for how much the nodes at `steps` look like item records with distinct keys."""
        nodes = [lineage[-1] for lineage in iter_sample_lineages(sample, steps, MAX_SAMPLE_ROWS)]
        paths = list(dict.fromkeys(path for node in nodes[:50] for path in get_leaf_texts_by_path(node)))
        paths = paths[:MAX_COLUMN_PATHS]
        indexes_by_field = detect_columns(paths, headers_are_paths=True)
        key_paths = [
            paths[index] for field in ("sku", "barcode") for index in indexes_by_field.get(field, ())
        ]
        key_paths = [path for path in (*key_paths, *self._explicit_headers[:1]) if "/" not in path]
        keys = list(filter(None, (find_first_text(node, *key_paths) for node in nodes)))
        is_repeated = len(nodes) > 1
        # Mostly duplicate keys identify warehouses or sizes, which recur in every record.
        if 2 * len(set(keys)) <= len(keys):
            return _RecordPathScore(False, 0, 0, is_repeated)
        return _RecordPathScore(
            has_quantity_or_price="quantity" in indexes_by_field or "price" in indexes_by_field,
            distinct_key_count=len(set(keys)),
            direct_field_count=sum("/" not in paths[indexes[0]] for indexes in indexes_by_field.values()),
            is_repeated=is_repeated,
        )

    def count_missing_columns(self, table: FeedTable) -> int:
        """Return how many explicit headers `table` lacks, plus one if it has no SKU or barcode column.

        That ranks a cover sheet or a readme below the real table.
        """
        missing_count = len(list_missing_columns(self._explicit_headers, table.list_found_headers()))
        has_key = {"sku", "barcode"} & detect_columns(table.headers).keys()
        return missing_count if has_key else missing_count + 1


def read_first_records(table: FeedTable, further_indexes: Collection[int] = ()) -> list[FeedRecord]:
    """Return the first `MAX_SAMPLE_ROWS` records, and those at `further_indexes`."""
    records: list[FeedRecord] = []
    last_index = max([MAX_SAMPLE_ROWS - 1, *further_indexes])
    batch_start = 0
    for batch in table.iter_batches([0]):
        indexes = range(batch_start, batch_start + len(batch.digests))
        records += batch.get_records(
            [index - batch_start for index in indexes if index < MAX_SAMPLE_ROWS or index in further_indexes]
        )
        batch_start = indexes.stop
        if batch_start > last_index:
            break
    return records

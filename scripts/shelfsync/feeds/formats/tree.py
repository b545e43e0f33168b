"""Presents XML and JSON as a table: a record is a node, and a column is a path relative to that node."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Protocol

import numpy as np
from msgspec import msgpack
from xxhash import xxh3_64_intdigest

from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.feeds.archive import BYTES_PER_MEGABYTE
from shelfsync.feeds.formats.paths import (
    Node,
    PathColumn,
    convert_to_node_list,
    get_leaf_texts_by_path,
    is_flat_node,
    iter_lineages,
    join_node_texts,
)
from shelfsync.feeds.formats.table import MAX_CELL_LENGTH, FeedRecord, FeedTable, RecordBatch

MAX_NESTING_DEPTH = 256
MAX_RECORD_MB = 20
# Each node takes a few hundred bytes of memory, however short it is in the file.
MAX_RECORD_NODES = 1_000_000
DOCUMENT_SAMPLE_BYTES = 1 << 20

PathSteps = tuple[str, ...]
# Each node with the number of the line on which it starts.
NodeBatch = list[tuple[int, Node]]

_encode_msgpack = msgpack.Encoder().encode


class TreeDocument(Protocol):
    """A streaming parser for a nested format."""

    # The start of the file: the top-level JSON values, or one dict that holds the XML root.
    sample: list[Node]

    def iter_node_batches(self, steps: PathSteps) -> Iterator[NodeBatch]:
        """Yield the nodes at `steps`, one batch for each block. The file can be read only once."""

    def list_alternative_decodings(self, text: str) -> list[str]:
        """Return `text` as other candidate encodings would have decoded it, if the encoding was detected."""


class TreeTable(FeedTable):
    """The nodes at `record_path` in `document`, with one column for each of `column_paths`."""

    def __init__(self, document: TreeDocument, record_path: PathSteps, column_paths: Sequence[str]) -> None:
        self.document = document
        self.record_path = record_path
        self.headers = list(column_paths)
        self._column_paths = column_paths
        self.selector_settings = {"records": "/" + "/".join(record_path)}
        sample_lineages = list(iter_sample_lineages(document.sample, record_path))
        self._sample_paths = list(
            dict.fromkeys(path for lineage in sample_lineages for path in get_leaf_texts_by_path(lineage[-1]))
        )
        # Like headers, configured paths match in any case.
        paths_by_normalized = {normalize_header(path): path for path in self._sample_paths}
        self._columns = [
            PathColumn(
                path if path in self._sample_paths else paths_by_normalized.get(normalize_header(path), path)
            )
            for path in column_paths
        ]
        self._record_keys = [column.record_key for column in self._columns]
        # The records read so far, and for each column how many of them lacked it.
        self._record_count = 0
        self._missing_counts = [0] * len(column_paths)
        for lineage in sample_lineages:
            self._read_cells(lineage)

    def list_found_headers(self) -> list[str]:
        """Return the column paths that have occurred so far, then the other paths of the sampled records."""
        return list(dict.fromkeys([*self._list_found_column_paths(), *self._sample_paths]))

    def _list_found_column_paths(self) -> list[str]:
        return [
            path
            for path, missing_count in zip(self._column_paths, self._missing_counts, strict=True)
            if missing_count < self._record_count
        ]

    def list_alternative_decodings(self, text: str) -> list[str]:
        """Return `text` as the other candidate code pages would have decoded it."""
        return self.document.list_alternative_decodings(text)

    def iter_batches(self, used_column_indexes: list[int]) -> Iterator[RecordBatch]:
        """Yield one batch for each block of the file."""
        # An ancestor that a column refers to is buffered whole, because its values may follow its records.
        max_parent_levels = max((column.parent_levels for column in self._columns), default=0)
        ancestor_depth = max(len(self.record_path) - max_parent_levels, 0)
        steps_below_ancestor = self.record_path[ancestor_depth:]
        get_used_cells = itemgetter(*used_column_indexes)
        encoded_bytes = 0
        for ancestors in self.document.iter_node_batches(self.record_path[:ancestor_depth]):
            records = []
            record_nodes = []
            digests = []
            for line_number, ancestor in ancestors:
                for lineage in iter_lineages([ancestor], steps_below_ancestor):
                    record = self._build_record(line_number, lineage)
                    encoded_record = _encode_msgpack((get_used_cells(record.cells), record.notice))
                    if steps_below_ancestor:
                        encoded_bytes += len(encoded_record)
                        self.validate_expansion(encoded_bytes)
                    records.append(record)
                    record_nodes.append(lineage[-1])
                    digests.append(xxh3_64_intdigest(encoded_record))
            yield RecordBatch(
                np.array(digests, np.uint64), partial(self._complete_records, records, record_nodes)
            )

    def _build_record(self, line_number: int, lineage: list[Node]) -> FeedRecord:
        return FeedRecord(line_number, self._read_cells(lineage))

    def _read_cells(self, lineage: list[Node]) -> list[str]:
        """Return the cells of the record `lineage[-1]`, and count the columns that it lacks."""
        self._record_count += 1
        # Most cells are direct text children of the record, and need no path traversal.
        children = lineage[-1] if type(lineage[-1]) is dict else {}
        cells: list[Node] = list(map(children.get, self._record_keys))
        for index, cell in enumerate(cells):
            if type(cell) is not str:
                text = self._columns[index].read_cell(lineage)
                if text is None:
                    self._missing_counts[index] += 1
                    text = self._columns[index].get_default_cell()
                cells[index] = text
        return cells

    def _complete_records(
        self, records: list[FeedRecord], record_nodes: list[Node], indexes: list[int]
    ) -> list[FeedRecord]:
        """Return the records at `indexes`, validated and with their `extra_cells` set."""
        for index in indexes:
            record = records[index]
            if max(map(len, record.cells), default=0) > MAX_CELL_LENGTH:
                raise InvalidFeedError(
                    f"a value on line {record.line_number} is over {MAX_CELL_LENGTH:,} characters long"
                )
            record.extra_cells = self._read_extra_cells(record_nodes[index])
        return [records[index] for index in indexes]

    def _read_extra_cells(self, node: Node) -> dict[str, str]:
        if is_flat_node(node):
            return dict(node)
        return {
            path: texts[0] if len(texts) == 1 else join_node_texts(texts)
            for path, texts in get_leaf_texts_by_path(node).items()
        }


def iter_sample_lineages(sample: list[Node], steps: PathSteps, limit: int = 200) -> Iterator[list[Node]]:
    """Return the lineages of the first `limit` nodes at `steps` in `sample`."""
    return islice((lineage for root in sample for lineage in iter_lineages([root], steps)), limit)


def count_nodes_by_path(sample: list[Node]) -> dict[PathSteps, int]:
    """Return the number of non-leaf nodes at each path in `sample`, in breadth-first order."""
    counts: Counter[PathSteps] = Counter()
    level: list[tuple[PathSteps, Node]] = [((), root) for root in sample if type(root) is dict]
    while level:
        counts.update(steps for steps, _ in level)
        level = [
            ((*steps, name), child)
            for steps, node in level
            for name, value in node.items()
            for child in convert_to_node_list(value)
            if type(child) is dict
        ]
    return counts


def read_sample_blocks(blocks: Iterator[bytes]) -> list[bytes]:
    """Consume and return the first of `blocks`, until they total `DOCUMENT_SAMPLE_BYTES`."""
    sample_blocks = []
    size_bytes = 0
    for block in blocks:
        sample_blocks.append(block)
        size_bytes += len(block)
        if size_bytes >= DOCUMENT_SAMPLE_BYTES:
            break
    return sample_blocks


def validate_record_size(size_bytes: int, node_count: int, line_number: int) -> None:
    """Raise `InvalidFeedError` if the record that starts on `line_number` is too large."""
    if size_bytes > MAX_RECORD_MB * BYTES_PER_MEGABYTE or node_count > MAX_RECORD_NODES:
        raise InvalidFeedError(
            f"the record on line {line_number}, with the parents that columns refer to, is over "
            f"{MAX_RECORD_MB} MB or {MAX_RECORD_NODES:,} nodes: check the feed's records, and columns that "
            "start with ../"
        )

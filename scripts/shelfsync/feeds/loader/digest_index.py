"""The record digests of the last loaded file, which let the next load skip unchanged records.

The index is only a cache: if its file is missing or corrupt, every record is parsed again.
"""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shelfsync.feeds.formats.table import DigestArray

INDEX_SUFFIX = ".index"
# The row id of a record that is not stored: a blank line, a row without a SKU, or a filtered row.
NO_ROW_ID = 0

Uint32Array = NDArray[np.uint32]


class DigestIndex(NamedTuple):
    """Parallel arrays with one entry for each distinct record, sorted by digest."""

    digests: DigestArray
    # How often the record occurs in the file.
    counts: Uint32Array
    # The id of the record's SKU in `feed_rows`. The index file calls this array "owners".
    row_ids: Uint32Array
    # The bit mask from `RowNormalizer.normalize_record`.
    evidence: Uint32Array

    @classmethod
    def create_empty(cls) -> "DigestIndex":
        """Return an index with no entries."""
        return cls(np.empty(0, np.uint64), *(np.empty(0, np.uint32) for _ in range(3)))

    @classmethod
    def read_file(cls, path: Path) -> "DigestIndex":
        """Return the index in `path`, or an empty one if the file is missing or corrupt."""
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                return cls(arrays["digests"], arrays["counts"], arrays["owners"], arrays["evidence"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return cls.create_empty()

    def write_file(self, path: Path) -> None:
        """Write the index to `path` in numpy's npz format."""
        with path.open("wb") as file:
            np.savez(
                file, digests=self.digests, counts=self.counts, owners=self.row_ids, evidence=self.evidence
            )

    def select_entries(self, mask: NDArray[np.bool_]) -> "DigestIndex":
        """Return an index of the entries for which `mask` is true."""
        return DigestIndex(self.digests[mask], self.counts[mask], self.row_ids[mask], self.evidence[mask])

    def add_entries(self, digests: DigestArray, row_ids: Uint32Array, evidence: Uint32Array) -> "DigestIndex":
        """Return an index that also has the given records, whose digests are new but may repeat."""
        # For millions of records, `np.unique` and `np.insert` would need twice the memory of these steps.
        added = DigestIndex._from_records(digests, row_ids, evidence)
        if not len(self.digests):
            return added
        is_added = np.zeros(len(self.digests) + len(added.digests), np.bool_)
        is_added[self.digests.searchsorted(added.digests) + np.arange(len(added.digests))] = True

        def merge_arrays(old_array: Any, added_array: Any) -> Any:
            merged_array: NDArray[Any] = np.empty(len(is_added), old_array.dtype)
            merged_array[is_added], merged_array[~is_added] = added_array, old_array
            return merged_array

        return DigestIndex._make(map(merge_arrays, self, added))

    @classmethod
    def _from_records(
        cls, digests: DigestArray, row_ids: Uint32Array, evidence: Uint32Array
    ) -> "DigestIndex":
        order = digests.argsort(kind="stable").astype(np.uint32)
        digests = digests[order]
        is_first = np.ones(len(digests), np.bool_)
        is_first[1:] = digests[1:] != digests[:-1]
        counts = np.diff(np.flatnonzero(is_first).astype(np.uint32), append=np.uint32(len(digests)))
        order = order[is_first]
        return cls(digests[is_first], counts.view(np.uint32), row_ids[order], evidence[order])


class DigestLookup:
    """Finds digests in an index by bucketing on their top bits, five times as fast as a binary search."""

    def __init__(self, index: DigestIndex) -> None:
        bucket_bits = len(index.digests).bit_length() + 1
        self._shift = np.uint64(64 - bucket_bits)
        bucket_sizes = np.bincount((index.digests >> self._shift).view(np.int64), minlength=1 << bucket_bits)
        self._bucket_starts = (bucket_sizes.cumsum() - bucket_sizes).astype(np.int32)
        # The largest possible digest is a sentinel that ends every linear probe.
        self._digests = np.append(index.digests, np.uint64(2**64 - 1))

    def find_indexes(self, digests: DigestArray) -> NDArray[np.intp]:
        """Return the entry index of each of `digests`, or -1 if it is not in the index."""
        indexes = self._bucket_starts[(digests >> self._shift).view(np.int64)].astype(np.intp)
        probing = np.flatnonzero(self._digests[indexes] < digests)
        while len(probing):
            indexes[probing] += 1
            probing = probing[self._digests[indexes[probing]] < digests[probing]]
        return np.where(self._digests[indexes] == digests, indexes, -1)

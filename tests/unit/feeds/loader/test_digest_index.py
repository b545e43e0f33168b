import numpy as np

from shelfsync.feeds.loader.digest_index import DigestIndex, DigestLookup


def build_index(digests):
    row_ids = np.arange(1, len(digests) + 1, dtype=np.uint32)
    return DigestIndex.create_empty().add_entries(np.array(digests, np.uint64), row_ids, row_ids)


def test_entries_are_sorted_and_duplicates_are_counted():
    index = build_index([9, 2, 9])
    assert (index.digests.tolist(), index.counts.tolist(), index.row_ids.tolist()) == ([2, 9], [1, 2], [2, 1])


def test_lookup_finds_digests_that_share_a_bucket():
    lookup = DigestLookup(build_index([1, 2, 4, 2**63]))
    assert lookup.find_indexes(np.array([4, 3, 2**63, 1, 2**63 + 1], np.uint64)).tolist() == [2, -1, 3, 0, -1]


def test_index_file_keeps_the_released_array_names(tmp_path):
    path = tmp_path / "a.index"
    build_index([9, 2]).write_file(path)
    with np.load(path) as arrays:
        assert sorted(arrays) == ["counts", "digests", "evidence", "owners"]
    assert DigestIndex.read_file(path).row_ids.tolist() == [2, 1]

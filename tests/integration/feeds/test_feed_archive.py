"""Archiving, pruning and reloading the fetched files."""

import os

from shelfsync.feeds.archive import open_archived_file
from support.feed_parsing import BOOK_COLUMNS

CSV = "sku;title;qty\nA;Effi;10\nB;Irrungen;12\nC;Stechlin;34\n"


def test_file_is_archived_once_compressed_and_unmodified(supplier):
    content = ("sku;qty;text\r\n" + "".join(f"{sku};1;{'Bücher ' * 20}\r\n" for sku in range(100))).encode(
        "cp1252"
    )
    supplier.load_content(content)
    supplier.load_content(content)
    (path,) = supplier.list_archived_files()
    with open_archived_file(path) as file:
        assert file.read() == content
    assert path.stat().st_size < len(content) / 5
    assert supplier.harness.execute_sql("SELECT load_id FROM feeds") == [(1,)]


def test_pruning_by_count_keeps_the_last_valid_file(supplier):
    supplier.write_config(settings="keep_files = 3").load_content("sku;qty\nA;1\n")
    (valid_file,) = supplier.list_archived_files()
    for number in range(4):
        supplier.load_invalid_content(f"Wartung {number}\n")
    assert (len(supplier.list_archived_files()), supplier.list_archived_files()[0]) == (3, valid_file)


def test_pruning_keeps_the_archive_within_keep_mb(supplier):
    supplier.write_config(settings="keep_mb = 1")
    for _ in range(4):
        supplier.load_content(f"sku;qty;text\nA;1;{os.urandom(400_000).hex()}\n")
    assert len(supplier.list_archived_files()) == 2


def test_reloaded_file_stays_in_use_until_a_new_one_is_fetched(supplier):
    supplier.load_content("sku;qty\nA;1\nB;1\n")
    supplier.load_content("sku;qty\nA;2\n")
    supplier.harness("load-feeds", "--file", supplier.list_archived_files()[0].name)
    assert supplier.fetch_and_load_values() == {"A": 1, "B": 1}
    assert supplier.parse_content("sku;qty\nA;3\n") == {"A": 3}
    assert "not a kept file" in supplier.harness("load-feeds", "--file", "feed.csv", exit_code=2).stderr


def test_corrupt_archived_file_is_fetched_again_once_deleted(supplier):
    supplier.load_content(CSV)
    (path,) = supplier.list_archived_files()
    path.write_bytes(path.read_bytes()[:-5])
    assert f"the kept copy is damaged: delete {path}" in supplier.write_config(BOOK_COLUMNS).load_feeds(
        exit_code=3
    )
    path.unlink()
    assert supplier.fetch_and_load_values()["C"] == ("Stechlin", 34)


def test_corrupt_index_does_not_affect_the_result(supplier):
    supplier.load_content(CSV)
    (index_path,) = (supplier.home / "state/feeds/main").glob("*.index")
    index_path.write_bytes(index_path.read_bytes()[:200])
    assert supplier.parse_content("sku;title;qty\nA;Effi;10\nB;Irrungen;5\n") == {"A": 10, "B": 5}

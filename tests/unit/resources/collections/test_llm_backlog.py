"""The order and the limit of the works that one run sends to the LLM."""

import pytest

from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.llm.backlog import BacklogItem, ClassificationBacklog


@pytest.mark.parametrize(
    ("max_size", "expected_titles", "expected_skus"),
    [(0, ["new", "old", "sold"], {"A", "B", "C", "D"}), (2, ["new", "old"], {"A", "C", "D"})],
)
def test_backlog_keeps_the_newest_works_in_stock(max_size, expected_titles, expected_skus):
    backlog = ClassificationBacklog(max_size)
    for sku, is_in_stock, created_at, title in [
        ("A", True, "2027-01-01", "old"),
        ("B", False, "2027-01-03", "sold"),
        ("C", True, "2027-01-02", "new"),
        ("D", True, "2027-01-04", "old"),
    ]:
        backlog.add_item(sku, BacklogItem(is_in_stock, created_at, title, Book(title)))
    assert [book.title for book in backlog.list_books()] == expected_titles
    assert set(backlog.list_skus()) == expected_skus

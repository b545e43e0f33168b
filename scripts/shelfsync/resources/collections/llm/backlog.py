"""Selects the works that one run sends to the LLM."""

import heapq
from typing import NamedTuple

from shelfsync.resources.collections.book import Book


class BacklogItem(NamedTuple):
    """A work that needs an answer. Items compare by field order, and a greater item has higher priority."""

    is_in_stock: bool
    product_created_at: str
    work_key: str
    book: Book


class ClassificationBacklog:
    """Keeps the `max_size` works of highest priority, or all works if `max_size` is 0."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._heap: list[BacklogItem] = []
        self._skus_by_work_key: dict[str, set[str]] = {}

    def add_item(self, sku: str, item: BacklogItem) -> None:
        """Add the work of `sku`. A work that is already in the backlog keeps its priority."""
        if item.work_key in self._skus_by_work_key:
            self._skus_by_work_key[item.work_key].add(sku)
            return
        self._skus_by_work_key[item.work_key] = {sku}
        heapq.heappush(self._heap, item)
        if self._max_size and len(self._heap) > self._max_size:
            evicted_item = heapq.heappop(self._heap)
            del self._skus_by_work_key[evicted_item.work_key]

    def list_books(self) -> list[Book]:
        """Return one book per work: those in stock first, and then the newest first."""
        return [item.book for item in sorted(self._heap, reverse=True)]

    def list_skus(self) -> list[str]:
        """Return the SKUs of all copies of the works."""
        return [sku for skus in self._skus_by_work_key.values() for sku in skus]

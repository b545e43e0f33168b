"""Sample books, and a harness that runs LLM classification against a real database."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from shelfsync.config.collections import CollectionsConfig
from shelfsync.config.settings import Config
from shelfsync.core.home import Home
from shelfsync.db.database import open_database
from shelfsync.resources.collections.book import Book, compute_work_key
from shelfsync.resources.collections.llm import answer_cache
from shelfsync.resources.collections.llm.classify import classify_books
from shelfsync.store.context import RunContext
from shelfsync.store.run_log import RunLog

API_KEY = "sk-test-0123456789"
COLLECTION_CHOICES = ["Krimi", "Kochen", "Reise"]
# Keywords for synthetic books that belong to none of the collections.
MATHEMATICS_KEYWORDS = "Algebra Beweis Integral Matrix Primzahl Axiom Vektor Funktion"
# The fake LLM answers with each book's category.
SAMPLE_BOOKS = [
    Book("Die Judenbuche", "Annette von Droste-Hülshoff", category="Krimi"),
    Book("Praktisches Kochbuch", "Henriette Davidis", category="Kochen"),
    Book("Italienische Reise", "Johann Wolfgang von Goethe", category="Reise"),
    Book("Kritik der reinen Vernunft", "Immanuel Kant"),
    Book("Unterm Birnbaum", "Theodor Fontane", category="Krimi"),
    Book("Geist der Kochkunst", "Carl Friedrich von Rumohr", category="Kochen"),
    Book("Die Harzreise", "Heinrich Heine", category="Reise"),
    Book("Das Fräulein von Scuderi", "E. T. A. Hoffmann", category="Krimi"),
]


def build_collection_settings(**overrides: Any) -> CollectionsConfig:
    """Return a `[collections]` section with `COLLECTION_CHOICES` and no retry delay."""
    section = {"choices": COLLECTION_CHOICES, "first_retry_seconds": 0, **overrides}
    return msgspec.convert(section, CollectionsConfig)


def generate_distinct_works(count: int, categories: Sequence[str] = (*COLLECTION_CHOICES, "")) -> list[Book]:
    """Return `count` books whose categories cycle through `categories`."""
    return [Book(f"Werk {index}", category=categories[index % len(categories)]) for index in range(count)]


# A grid of 6 rows and 6 columns. The categories vary enough that no response is uniform.
GRID_BOOKS = [
    SAMPLE_BOOKS[2],
    *generate_distinct_works(35, (*COLLECTION_CHOICES, "Krimi|Kochen", "Krimi|Reise", "Kochen|Reise", "")),
]
GRID_REQUEST_COUNT = 12


def get_expected_collections(books: Sequence[Book]) -> dict[str, list[str]]:
    """Return the sorted collections in each book's category, by title."""
    return {book.title: sorted(book.category.split("|")) if book.category else [] for book in books}


class ClassificationHarness:
    """Classifies books in the home that SHELFSYNC_HOME names, without a shop."""

    def __init__(self) -> None:
        self.home = Home()
        self.db = open_database(self.home.database_path, should_create=True)
        self.settings = build_collection_settings()

    def set_settings(self, **overrides: Any) -> None:
        self.settings = build_collection_settings(**overrides)

    def classify_books(self, books: Sequence[Book], titles_by_choice: Mapping[str, str] | None = None) -> int:
        """Classify `books` in a new run, and return its exit code."""
        # A new `Home` sees the environment variables that the test has changed.
        home = Home()
        log = RunLog(self.db, home, "mark_collections")
        run = RunContext(home, Config(collections=self.settings), self.db, log)
        classify_books(run, books, titles_by_choice or {})
        return log.exit_code

    def get_collections_by_title(self, books: Sequence[Book]) -> dict[str, list[str]]:
        """Return the sorted collections of those of `books` that have a stored answer."""
        work_keys = [compute_work_key(book) for book in books]
        assignments = answer_cache.get_cached_assignments(self.db, self.settings, work_keys)
        return {
            book.title: sorted(assignments[work_key].collections)
            for book, work_key in zip(books, work_keys, strict=True)
            if work_key in assignments
        }

    def list_unclassified_books(self, books: Sequence[Book]) -> list[Book]:
        """Return those of `books` that the next run would send to the LLM."""
        books_by_work_key = {compute_work_key(book): book for book in books}
        work_keys = answer_cache.list_unanswered_work_keys(
            self.db, self.settings, self.home, list(books_by_work_key)
        )
        return [books_by_work_key[work_key] for work_key in work_keys]

    def invalidate_stale_answers(self) -> int:
        return answer_cache.invalidate_stale_answers(self.db, self.settings, self.home)

    def count_failures(self) -> int:
        return self.db.execute("SELECT count(*) FROM genre_failures").fetchone()[0]

    def list_log_messages(self, level: str) -> list[str]:
        return [row[0] for row in self.db.execute("SELECT message FROM log WHERE level = ?", (level,))]

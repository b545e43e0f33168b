"""Work keys, under which answers and predictions are stored."""

import pytest

from shelfsync.resources.collections.book import Book, compute_work_key

BOOK = Book("Effi Briest", "Theodor Fontane")


@pytest.mark.parametrize(
    ("first_book", "second_book", "is_same_work"),
    [
        (Book("A", isbn="0-306-40615-2"), Book("B", isbn="9780306406157"), True),
        (BOOK, Book("EFFI  BRIEST.", "Fontane, Theodor"), True),
        (BOOK, BOOK._replace(isbn="9,78E+12"), True),
        (BOOK, BOOK._replace(author=""), False),
        (Book("C"), Book("C++"), False),
        (Book(description="Ein Krimi"), Book(description="Ein Kochbuch"), False),
    ],
)
def test_work_key_is_equal_only_for_copies_of_one_work(first_book, second_book, is_same_work):
    assert (compute_work_key(first_book) == compute_work_key(second_book)) is is_same_work


def test_work_key_format_is_stable():
    assert compute_work_key(BOOK) == "effi briest|fontane theodor"
    assert compute_work_key(BOOK._replace(isbn="0-306-40615-2")) == "9780306406157"

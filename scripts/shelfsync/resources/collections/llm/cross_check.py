"""Classifies many books per request, and cross-checks the answers against prompt injection.

One book's text can instruct the model about the other books in its request, and no filter can rule that
out. An answer is therefore accepted only if it came from a single-book request, or from two requests that
had no other book in common. Any one injecting book was absent from at least one of the two.
"""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from math import ceil, sqrt

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.batching import iter_batches
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.llm.batch_sender import BookBatchSender, ClassificationResult
from shelfsync.resources.collections.llm.prompt import SystemPrompt
from shelfsync.resources.collections.llm.request import LlmEndpoint
from shelfsync.resources.collections.llm.usage import TokenUsage

# The number of single-book requests that verify the uniform responses of one group.
SPOT_CHECK_COUNT = 5

# An answer, sorted so that equal answers compare equal.
CollectionNames = tuple[str, ...]
AnswersByBook = dict[Book, CollectionNames]


def classify_with_cross_check(
    settings: CollectionsConfig,
    endpoint: LlmEndpoint,
    prompt: SystemPrompt,
    books: Sequence[Book],
    previously_failed_books: Collection[Book] = (),
) -> Iterator[ClassificationResult]:
    """Classify `books`, and yield the answers as they are confirmed.

    Each of `previously_failed_books` gets a single-book request. After a fatal error, yield the answers
    that are confirmed so far, and then raise the error.
    """
    # The seed is secret, so that a supplier cannot control which books share a request.
    random_generator = random.Random(endpoint.api_key)
    batch_size = settings.books_per_request
    group_size = batch_size * batch_size
    if _is_batching_cheaper(group_size):
        batched_books = [book for book in books if book not in previously_failed_books]
        individual_books = [book for book in books if book in previously_failed_books]
    else:
        batched_books = []
        individual_books = list(books)
    with closing(BookBatchSender(settings, endpoint, prompt, previously_failed_books)) as sender:
        for group in iter_batches(batched_books, group_size):
            shuffled_group = random_generator.sample(group, len(group))
            yield from _CrossCheck(sender, shuffled_group, batch_size).classify_group()
        for _, result in sender.send_batches([book] for book in individual_books):
            yield result
    if sender.fatal_error:
        raise sender.fatal_error


class _CrossCheck:
    """Classifies one shuffled group of at most `batch_size` × `batch_size` books."""

    def __init__(self, sender: BookBatchSender, books: list[Book], batch_size: int) -> None:
        self._sender = sender
        self._books = books
        self._batch_size = batch_size
        # The responses to multi-book requests.
        self._responses: list[AnswersByBook] = []
        # The indexes in `_responses` of the requests that included each book, except the discarded ones.
        self._response_indexes_by_book: dict[Book, set[int]] = {book: set() for book in books}
        # The answers to single-book requests.
        self._individual_answers: AnswersByBook = {}
        # The books that have a final answer or have failed.
        self._resolved_books: set[Book] = set()
        self._model_name = ""

    def classify_group(self) -> Iterator[ClassificationResult]:
        """Yield the results of three rounds, each for the books that the previous one left unresolved."""
        # Round 1: each book is sent in one row and one column of a grid.
        yield from self._send_batches(_build_grid_batches(self._books))
        self._discard_responses(
            [index for index, response in enumerate(self._responses) if self._is_contradicted(response)]
        )
        yield from self._verify_uniform_responses()
        yield self._resolve_confirmed_books()

        # Round 2: a book that has a response left is sent with books that it has not shared one with.
        books = [book for book in self._list_unresolved_books() if self._response_indexes_by_book[book]]
        yield from self._send_batches(self._build_independent_batches(books))
        yield self._resolve_confirmed_books()

        # Round 3: single-book requests.
        yield from self._send_batches([book] for book in self._list_unresolved_books())

    def _send_batches(self, batches: Iterable[list[Book]]) -> Iterator[ClassificationResult]:
        """Send `batches` and record the responses. Only a single-book result is yielded with its answer."""
        for batch, result in self._sender.send_batches(batches):
            response = {book: tuple(sorted(names)) for book, names in result.answers.items()}
            if response:
                self._model_name = result.model_name
            if len(batch) == 1:
                self._individual_answers |= response
                self._resolved_books.update(batch)
                yield result
            else:
                for book in batch:
                    self._response_indexes_by_book[book].add(len(self._responses))
                self._responses.append(response)
                yield result._replace(answers={})

    def _list_unresolved_books(self) -> list[Book]:
        return [book for book in self._books if book not in self._resolved_books]

    def _list_answers(self, book: Book) -> list[CollectionNames]:
        """Return the answers for `book` in the multi-book responses that are not discarded."""
        responses = (self._responses[index] for index in self._response_indexes_by_book[book])
        return [response[book] for response in responses if book in response]

    def _find_confirmed_answers(self) -> AnswersByBook:
        """Return the answer of each unresolved book on which at least two responses agree."""
        confirmed_answers = {}
        for book in self._list_unresolved_books():
            for answer, response_count in Counter(self._list_answers(book)).items():
                if response_count > 1:
                    confirmed_answers[book] = answer
                    break
        return confirmed_answers

    def _resolve_confirmed_books(self) -> ClassificationResult:
        """Accept the confirmed answers as final, and return them."""
        answers = {book: list(answer) for book, answer in self._find_confirmed_answers().items()}
        self._resolved_books.update(answers)
        return ClassificationResult(answers, {}, self._model_name, TokenUsage())

    def _is_contradicted(self, response: AnswersByBook) -> bool:
        """Return whether most books in `response` have another answer elsewhere, as after an injection."""
        conflict_count = sum(len(set(self._list_answers(book))) > 1 for book in response)
        return 2 * conflict_count > len(response)

    def _verify_uniform_responses(self) -> Iterator[ClassificationResult]:
        """Check a sample of the uniform responses by single-book requests, and discard all on a mismatch.

        Many books that inject the same instruction would otherwise confirm each other's answers.
        """
        uniform_indexes = {index for index, response in enumerate(self._responses) if _is_uniform(response)}
        unverified_answers = {
            book: answer
            for book, answer in self._find_confirmed_answers().items()
            if self._response_indexes_by_book[book] <= uniform_indexes
        }
        sample = list(unverified_answers)[:SPOT_CHECK_COUNT]
        yield from self._send_batches([book] for book in sample)
        if any(self._individual_answers.get(book) != unverified_answers[book] for book in sample):
            self._discard_responses(uniform_indexes)

    def _discard_responses(self, discarded_indexes: Collection[int]) -> None:
        for response_indexes in self._response_indexes_by_book.values():
            response_indexes.difference_update(discarded_indexes)

    def _build_independent_batches(self, books: list[Book]) -> list[list[Book]]:
        """Pack `books` first-fit into batches in which no two books share an undiscarded response."""
        batches: list[tuple[list[Book], set[int]]] = []
        for book in books:
            response_indexes = self._response_indexes_by_book[book]
            for batch, batch_response_indexes in batches:
                if len(batch) < self._batch_size and batch_response_indexes.isdisjoint(response_indexes):
                    batch.append(book)
                    batch_response_indexes.update(response_indexes)
                    break
            else:
                batches.append(([book], set(response_indexes)))
        return [batch for batch, _ in batches]


def _is_batching_cheaper(book_count: int) -> bool:
    """Return whether a grid's rows, columns and spot checks take fewer requests than one per book."""
    return 2 * sqrt(book_count) + SPOT_CHECK_COUNT < book_count


def _build_grid_batches(books: list[Book]) -> list[list[Book]]:
    """Arrange `books` in a square grid, and return its rows and columns.

    A row and a column have at most one book in common. Too few books for a grid get one batch each.
    """
    if not _is_batching_cheaper(len(books)):
        return [[book] for book in books]
    width = ceil(sqrt(len(books)))
    rows = list(iter_batches(books, width))
    columns = [books[column_index::width] for column_index in range(width)]
    # Rows and columns alternate, so that a run that stops halfway has confirmed some answers.
    return [batch for pair in zip_longest(rows, columns) for batch in pair if batch]


def _is_uniform(response: AnswersByBook) -> bool:
    """Return whether all books have the same answer, except at most one, which may be the injecting book."""
    return max(Counter(response.values()).values(), default=0) >= len(response) - 1

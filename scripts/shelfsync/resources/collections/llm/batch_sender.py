"""Sends batches of books to the LLM concurrently, and retries the failed books of a batch by bisection."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.errors import ShelfsyncError
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.llm.client import CONTEXT_SIZE_EXCEEDED, CompletionResult, LlmClient
from shelfsync.resources.collections.llm.prompt import SystemPrompt
from shelfsync.resources.collections.llm.request import LlmEndpoint, build_request_body
from shelfsync.resources.collections.llm.response_parser import ClassificationFailure, parse_llm_response
from shelfsync.resources.collections.llm.usage import TokenUsage

# This many consecutive failed books indicate a fault in the model or the prompt, not in the books.
MAX_CONSECUTIVE_FAILURES = 10


class ClassificationResult(NamedTuple):
    """The answers and failures for some books, and the tokens that they cost."""

    answers: dict[Book, list[str]]
    # The reason for each failure. A book only counts as failed after a single-book request.
    failures: dict[Book, str]
    model_name: str
    token_usage: TokenUsage


class _InFlightRequest(NamedTuple):
    batch: list[Book]
    # The concurrency limit when the request was sent.
    max_concurrency: int


class BookBatchSender:
    """Sends the LLM requests of one run. Once `fatal_error` is set, it starts no further request."""

    def __init__(
        self,
        settings: CollectionsConfig,
        endpoint: LlmEndpoint,
        prompt: SystemPrompt,
        previously_failed_books: Collection[Book],
    ) -> None:
        self._settings = settings
        self._endpoint = endpoint
        self._prompt = prompt
        self._previously_failed_books = previously_failed_books
        self._client = LlmClient(settings, endpoint)
        self._max_concurrency = settings.requests_in_flight
        self._consecutive_failure_count = 0
        # The books that have had a single-book request, whose result is final.
        self._individually_sent_books: set[Book] = set()
        self.fatal_error: ShelfsyncError | None = None

    def close(self) -> None:
        """Close the HTTP connections."""
        self._client.close()

    def send_batches(
        self, batches: Iterable[list[Book]]
    ) -> Iterator[tuple[list[Book], ClassificationResult]]:
        """Send `batches`, and yield the books and the result of each request, including the retries.

        Books that have had a single-book request are not sent again.
        """
        queued_batches = deque(batches)
        in_flight: dict[Future[CompletionResult], _InFlightRequest] = {}
        with ThreadPoolExecutor(self._max_concurrency) as executor:
            while in_flight or (queued_batches and not self.fatal_error):
                while queued_batches and not self.fatal_error and len(in_flight) < self._max_concurrency:
                    batch = self._exclude_individually_sent_books(queued_batches.popleft())
                    if batch:
                        body = build_request_body(self._settings, self._endpoint, self._prompt, batch)
                        future = executor.submit(self._client.request_completion, body)
                        in_flight[future] = _InFlightRequest(batch, self._max_concurrency)
                for future in wait(in_flight, return_when=FIRST_COMPLETED).done:
                    request = in_flight.pop(future)
                    result = self._handle_response(request, future, queued_batches)
                    if result is not None:
                        yield request.batch, result

    def _exclude_individually_sent_books(self, books: list[Book]) -> list[Book]:
        return [book for book in books if book not in self._individually_sent_books]

    def _handle_response(
        self, request: _InFlightRequest, future: Future[CompletionResult], queued_batches: deque[list[Book]]
    ) -> ClassificationResult | None:
        """Return the result of a finished request, and add any retries to `queued_batches`.

        Return None if the request ended in a fatal error, or if its whole batch is queued again.
        """
        batch = request.batch
        try:
            completion = future.result()
        except ShelfsyncError as error:
            self.fatal_error = self.fatal_error or error
            return None
        if completion.text == CONTEXT_SIZE_EXCEEDED and request.max_concurrency > 1:
            # A local server shares one context among concurrent requests, so each may fit by itself.
            self._max_concurrency = 1
            queued_batches.appendleft(batch)
            return None
        result = self._parse_completion(batch, completion)
        if len(batch) == 1:
            self._individually_sent_books.update(batch)
        else:
            # Retries go to the front, so that a model that fails on every book is detected early.
            unanswered_books = [book for book in batch if book not in result.answers]
            queued_batches.extendleft(reversed(_split_in_half(unanswered_books)))
        self._track_consecutive_failures(result)
        return result

    def _parse_completion(self, batch: list[Book], completion: CompletionResult) -> ClassificationResult:
        answers: Sequence[list[str] | ClassificationFailure]
        if isinstance(completion.text, ClassificationFailure):
            answers = [completion.text] * len(batch)
        else:
            max_per_book = self._settings.max_per_book
            answers = parse_llm_response(completion.text, len(batch), self._prompt, max_per_book)
        result = ClassificationResult({}, {}, completion.model_name, completion.token_usage)
        for book, answer in zip(batch, answers, strict=True):
            if book in self._individually_sent_books:
                continue
            if not isinstance(answer, ClassificationFailure):
                result.answers[book] = answer
            elif len(batch) == 1:
                result.failures[book] = answer.reason
        return result

    def _track_consecutive_failures(self, result: ClassificationResult) -> None:
        """Set `fatal_error` at `MAX_CONSECUTIVE_FAILURES`. Books that failed in earlier runs do not count."""
        if result.answers:
            self._consecutive_failure_count = 0
        for book, reason in result.failures.items():
            if book not in self._previously_failed_books:
                self._consecutive_failure_count += 1
            if self._consecutive_failure_count >= MAX_CONSECUTIVE_FAILURES and not self.fatal_error:
                self.fatal_error = ShelfsyncError(
                    f"Model {self._settings.model} failed on {MAX_CONSECUTIVE_FAILURES} consecutive books "
                    f"({reason}). Check the prompt, and that the model and its server support structured "
                    "output."
                )


def _split_in_half(books: list[Book]) -> list[list[Book]]:
    """Return the non-empty halves of `books`."""
    middle_index = len(books) // 2
    return [half for half in (books[:middle_index], books[middle_index:]) if half]

"""LLM classification through the real `openai` client, against a fake server on loopback."""

import json
import threading
import time
from contextlib import closing

import pytest

from shelfsync.core import clock
from shelfsync.db.database import open_database
from shelfsync.resources.collections.book import Book, compute_work_key
from shelfsync.resources.collections.llm import answer_cache
from support.classification_harness import (
    API_KEY,
    GRID_BOOKS,
    GRID_REQUEST_COUNT,
    SAMPLE_BOOKS,
    get_expected_collections,
)
from support.servers.llm_server import (
    LlmResponse,
    build_classification_response,
    build_correct_response,
    build_error_response,
    build_text_response,
    classify_by_category,
    parse_request_titles,
)

FAILING_BOOK, *OTHER_BOOKS = GRID_BOOKS
# Keyed by a part of the expected failure reason. The unit tests have the cases of an invalid response text.
FAILED_COMPLETION_HANDLERS = {
    "refused: Sorry": lambda request: build_text_response(None, refusal="Sorry."),
    "max_reply_tokens": lambda request: build_classification_response(
        classify_by_category(request), "length"
    ),
    "content filter": lambda request: build_classification_response(
        classify_by_category(request), "content_filter"
    ),
    "is empty": lambda request: LlmResponse({"choices": []}),
    "HTTP 400: Too long": lambda request: build_error_response(400, "Too long.", param="messages"),
}


def apply_to_failing_book(handler):
    """Return a handler that uses `handler` for requests with `FAILING_BOOK`, and answers others correctly."""

    def handle_request(request):
        if FAILING_BOOK.title in parse_request_titles(request):
            return handler(request)
        return build_correct_response(request)

    return handle_request


def list_request_sizes(llm_server):
    return [len(parse_request_titles(request)) for request in llm_server.requests]


def test_answers_are_stored_and_not_requested_again(llm_harness, llm_server):
    assert llm_harness.classify_books(GRID_BOOKS) == 0
    assert llm_harness.get_collections_by_title(GRID_BOOKS) == get_expected_collections(GRID_BOOKS)
    assert list_request_sizes(llm_server) == [6] * GRID_REQUEST_COUNT
    assert llm_harness.list_unclassified_books(GRID_BOOKS) == []
    assert llm_harness.list_log_messages("info") == [
        "test-model-1 answered for 36 of 36 books: 12 requests, 12,000 input tokens (4,800 cached), "
        "600 output tokens."
    ]
    work_key = compute_work_key(GRID_BOOKS[0])
    answer = answer_cache.get_cached_assignments(llm_harness.db, llm_harness.settings, [work_key])[work_key]
    today = clock.get_now()[:10]
    assert answer.classification_message == f"language model: answer of test-model-1 on {today}"


def test_prompt_uses_the_collection_title_and_the_answer_stores_the_choice(llm_harness):
    llm_harness.set_settings(choices=["crime"])
    book = SAMPLE_BOOKS[0]._replace(category="Krimi & Thriller")
    assert llm_harness.classify_books([book], {"crime": "Krimi & Thriller"}) == 0
    assert llm_harness.get_collections_by_title([book]) == {book.title: ["crime"]}


@pytest.mark.parametrize("expected_reason", FAILED_COMPLETION_HANDLERS)
def test_failed_completion_fails_one_book_after_bounded_retries(llm_harness, llm_server, expected_reason):
    llm_server.completion_handler = apply_to_failing_book(FAILED_COMPLETION_HANDLERS[expected_reason])
    assert llm_harness.classify_books(GRID_BOOKS) == 0
    assert llm_harness.get_collections_by_title(GRID_BOOKS) == get_expected_collections(OTHER_BOOKS)
    assert len(llm_server.requests) <= GRID_REQUEST_COUNT + 2 * 6
    (warning,) = llm_harness.list_log_messages("warning")
    assert FAILING_BOOK.title in warning
    assert expected_reason in warning


def test_completion_may_omit_model_and_usage(llm_harness, llm_server):
    def handle_request(request):
        content = json.dumps({"books": classify_by_category(request)})
        return LlmResponse({"choices": [{"message": {"content": content}}]})

    llm_server.completion_handler = handle_request
    books = SAMPLE_BOOKS[:1]
    assert llm_harness.classify_books(books) == 0
    assert llm_harness.get_collections_by_title(books) == get_expected_collections(books)


def test_failed_book_is_sent_individually_and_skipped_after_three_runs(llm_harness, llm_server):
    llm_server.completion_handler = apply_to_failing_book(FAILED_COMPLETION_HANDLERS["refused: Sorry"])
    llm_harness.classify_books([FAILING_BOOK])
    llm_harness.classify_books(GRID_BOOKS)
    assert llm_harness.list_unclassified_books(GRID_BOOKS) == [FAILING_BOOK]
    llm_harness.classify_books([FAILING_BOOK])
    assert "--reask" in llm_harness.list_log_messages("warning")[-1]

    llm_harness.classify_books([FAILING_BOOK])
    batches = [
        titles for titles in map(parse_request_titles, llm_server.requests) if FAILING_BOOK.title in titles
    ]
    assert batches == [[FAILING_BOOK.title]] * 3
    assert llm_harness.list_unclassified_books(GRID_BOOKS) == []

    assert llm_harness.invalidate_stale_answers() == 1
    assert llm_harness.list_unclassified_books(GRID_BOOKS) == [FAILING_BOOK]


def test_changing_the_model_resets_the_failure_count(llm_harness, llm_server):
    books = [FAILING_BOOK]
    llm_server.completion_handler = lambda request: build_text_response("?")
    for _ in range(answer_cache.MAX_FAILED_RUNS):
        llm_harness.classify_books(books)
    llm_harness.set_settings(model="better")
    llm_server.completion_handler = build_correct_response
    assert llm_harness.classify_books(llm_harness.list_unclassified_books(books)) == 0
    assert llm_harness.get_collections_by_title(books) == get_expected_collections(books)
    assert llm_harness.count_failures() == 0


def test_consecutive_failures_stop_the_run_early(llm_harness, llm_server):
    llm_harness.set_settings(requests_in_flight=1)
    llm_server.completion_handler = lambda request: build_text_response("Certainly!")
    assert llm_harness.classify_books([Book(f"Reisebilder {index}") for index in range(1000)]) == 1
    assert len(llm_server.requests) < 25
    assert "10 consecutive books" in llm_harness.list_log_messages("error")[0]


@pytest.mark.parametrize(
    ("response", "attempt_count", "exit_code", "expected_text"),
    [
        (build_error_response(429, type="insufficient_quota"), 1, 1, "out of credit"),
        (build_error_response(429, code="project_spend_limit_exceeded"), 1, 1, "out of credit"),
        (build_error_response(401, f"Incorrect API key: {API_KEY}"), 1, 2, "OPENAI_API_KEY"),
        (build_error_response(404, code="model_not_found"), 1, 2, "collections.model"),
        (build_error_response(400, param="reasoning_effort"), 1, 2, "parameter reasoning_effort"),
        (build_error_response(429, code="rate_limit_exceeded"), 4, 1, "busy or failing"),
        (LlmResponse("<h1>Bad gateway</h1>", 502), 4, 1, "HTTP 502"),
        (LlmResponse("<h1>Welcome</h1>"), 4, 1, "no chat completion"),
    ],
)
def test_fatal_error_stops_the_run_and_keeps_earlier_answers(
    llm_harness, llm_server, response, attempt_count, exit_code, expected_text
):
    llm_harness.set_settings(books_per_request=1, requests_in_flight=1)
    llm_server.completion_handler = lambda request: (
        build_correct_response(request) if len(llm_server.requests) == 1 else response
    )
    assert llm_harness.classify_books(SAMPLE_BOOKS) == exit_code
    assert len(llm_server.requests) == 1 + attempt_count
    assert llm_harness.get_collections_by_title(SAMPLE_BOOKS) == get_expected_collections(SAMPLE_BOOKS[:1])
    (error,) = llm_harness.list_log_messages("error")
    assert expected_text in error
    assert API_KEY not in error
    assert "1 of 8 books" in llm_harness.list_log_messages("info")[0]
    assert llm_harness.count_failures() == 0


def test_response_in_flight_during_a_fatal_error_is_stored(llm_harness, llm_server):
    slow_book, rejected_book = SAMPLE_BOOKS[:2]

    def handle_request(request):
        if rejected_book.title in parse_request_titles(request):
            return build_error_response(429, code="insufficient_quota")
        time.sleep(0.2)
        return build_correct_response(request)

    llm_harness.set_settings(books_per_request=1, requests_in_flight=2)
    llm_server.completion_handler = handle_request
    assert llm_harness.classify_books(SAMPLE_BOOKS[:4]) == 1
    assert llm_harness.get_collections_by_title(SAMPLE_BOOKS) == get_expected_collections([slow_book])


def test_retry_waits_for_the_retry_after_header(llm_harness, llm_server):
    request_times = []

    def handle_request(request):
        request_times.append(time.monotonic())
        if len(request_times) == 1:
            return build_error_response(429)._replace(headers=(("Retry-After", "0.3"),))
        return build_correct_response(request)

    llm_server.completion_handler = handle_request
    books = SAMPLE_BOOKS[:1]
    assert llm_harness.classify_books(books) == 0
    assert request_times[1] - request_times[0] >= 0.3
    assert llm_harness.get_collections_by_title(books) == get_expected_collections(books)


def test_unreachable_server_fails_the_run(llm_harness, llm_server):
    llm_server.stop()
    assert llm_harness.classify_books(SAMPLE_BOOKS) == 1
    assert "Cannot reach" in llm_harness.list_log_messages("error")[0]


def test_unresponsive_server_times_out(llm_harness, llm_server):
    run_finished = threading.Event()

    def handle_request(request):
        run_finished.wait(10)
        return build_correct_response(request)

    llm_server.completion_handler = handle_request
    llm_harness.set_settings(timeout_seconds=0.05)
    assert llm_harness.classify_books(SAMPLE_BOOKS) == 1
    run_finished.set()
    assert "timeout_seconds" in llm_harness.list_log_messages("error")[0]


def test_concurrency_equals_requests_in_flight(llm_harness, llm_server):
    barrier = threading.Barrier(3, timeout=10)
    request_counts_at_barrier = []

    def handle_request(request):
        barrier.wait()
        request_counts_at_barrier.append(len(llm_server.requests))
        return build_correct_response(request)

    llm_server.completion_handler = handle_request
    llm_harness.set_settings(books_per_request=1, requests_in_flight=3)
    assert llm_harness.classify_books(SAMPLE_BOOKS[:6]) == 0
    assert min(request_counts_at_barrier) == 3


def test_context_overflow_disables_concurrency_and_then_splits_batches(llm_harness, llm_server):
    barrier = threading.Barrier(2, timeout=10)
    overflow_response = build_error_response(500, "Context size has been exceeded.", type="server_error")

    def handle_request(request):
        if any(request is concurrent_request for concurrent_request in llm_server.requests[:2]):
            barrier.wait()
            return overflow_response
        return (
            build_correct_response(request) if len(parse_request_titles(request)) <= 3 else overflow_response
        )

    llm_server.completion_handler = handle_request
    llm_harness.set_settings(requests_in_flight=2)
    assert llm_harness.classify_books(GRID_BOOKS) == 0
    assert llm_harness.get_collections_by_title(GRID_BOOKS) == get_expected_collections(GRID_BOOKS)
    request_sizes = list_request_sizes(llm_server)
    assert request_sizes.count(6) == 2 + GRID_REQUEST_COUNT
    assert request_sizes.count(3) == 2 * GRID_REQUEST_COUNT


def test_answers_are_committed_before_the_next_group_is_sent(llm_harness, llm_server):
    database_states = []

    def handle_request(request):
        with closing(open_database(llm_harness.home.database_path)) as other_db:
            answer_count = other_db.execute("SELECT count(*) FROM genre_answers").fetchone()[0]
        database_states.append((answer_count, llm_harness.db.in_transaction))
        return build_correct_response(request)

    llm_server.completion_handler = handle_request
    llm_harness.set_settings(books_per_request=6, requests_in_flight=1)
    assert llm_harness.classify_books([*GRID_BOOKS, SAMPLE_BOOKS[0]]) == 0
    assert database_states == [(0, False)] * GRID_REQUEST_COUNT + [(36, False)]


@pytest.mark.parametrize("is_dry_run", [False, True])
def test_missing_api_key_logs_one_warning(llm_harness, llm_server, monkeypatch, is_dry_run):
    if is_dry_run:
        monkeypatch.setenv("SHELFSYNC_DRY_RUN_STATE", str(llm_harness.home.state_directory))
    monkeypatch.delenv("OPENAI_API_KEY")
    assert llm_harness.classify_books(SAMPLE_BOOKS) == 0
    (warning,) = llm_harness.list_log_messages("warning")
    assert "OPENAI_API_KEY" in warning
    assert llm_server.requests == []


def test_dry_run_sends_no_request(llm_harness, llm_server, monkeypatch):
    monkeypatch.setenv("SHELFSYNC_DRY_RUN_STATE", str(llm_harness.home.state_directory))
    assert llm_harness.classify_books(SAMPLE_BOOKS) == 0
    assert llm_server.requests == []


def test_base_url_setting_takes_precedence_over_the_environment(llm_harness, llm_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{llm_server.url}/unknown-path")
    llm_harness.set_settings(base_url=llm_server.url)
    books = SAMPLE_BOOKS[:1]
    assert llm_harness.classify_books(books) == 0
    assert llm_harness.get_collections_by_title(books) == get_expected_collections(books)


@pytest.mark.parametrize(("name", "value"), [("OPENAI_BASE_URL", "127.0.0.1/v1"), ("OPENAI_API_KEY", "“sk”")])
def test_malformed_environment_variable_is_named_in_the_error(llm_harness, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert llm_harness.classify_books(SAMPLE_BOOKS) == 2
    assert name in llm_harness.list_log_messages("error")[0]

"""Staleness and invalidation of stored LLM answers."""

import pytest

from shelfsync.resources.collections.book import compute_work_key
from shelfsync.resources.collections.llm import answer_cache
from support.classification_harness import COLLECTION_CHOICES, SAMPLE_BOOKS, get_expected_collections
from support.servers.llm_server import build_classification_response, build_error_response

BOOKS = SAMPLE_BOOKS[2:4]


@pytest.mark.parametrize(
    ("changed_settings", "is_stale"),
    [
        ({"choices": [*COLLECTION_CHOICES, "Lyrik"]}, True),
        ({"descriptions": {"Reise": "Reiseführer"}}, True),
        ({"prompt_file": "prompt.txt"}, True),
        ({"model": "another"}, True),
        ({"choices": COLLECTION_CHOICES[::-1], "flex": True, "books_per_request": 3}, False),
    ],
)
def test_stale_answer_is_requested_again_only_after_invalidation(llm_harness, changed_settings, is_stale):
    (llm_harness.home.path / "prompt.txt").write_text("Be strict.")
    assert llm_harness.classify_books(BOOKS) == 0
    llm_harness.set_settings(**changed_settings)
    expected_books = BOOKS if is_stale else []
    assert llm_harness.list_unclassified_books(BOOKS) == []
    assert llm_harness.invalidate_stale_answers() == len(expected_books)
    assert llm_harness.list_unclassified_books(BOOKS) == expected_books


def test_invalidated_answer_is_used_until_it_is_replaced(llm_harness, llm_server):
    assert llm_harness.classify_books(BOOKS) == 0
    llm_harness.set_settings(choices=[*COLLECTION_CHOICES, "Lyrik"])
    llm_harness.invalidate_stale_answers()
    llm_server.completion_handler = lambda request: build_error_response(429, code="insufficient_quota")
    assert llm_harness.classify_books(BOOKS) == 1
    assert llm_harness.get_collections_by_title(BOOKS) == get_expected_collections(BOOKS)

    llm_server.completion_handler = lambda request: build_classification_response(
        [{"id": 1, "collections": ["Lyrik"]}]
    )
    assert llm_harness.classify_books(BOOKS[:1]) == 0
    expected_collections = get_expected_collections(BOOKS) | {BOOKS[0].title: ["Lyrik"]}
    assert llm_harness.get_collections_by_title(BOOKS) == expected_collections
    assert llm_harness.list_unclassified_books(BOOKS) == BOOKS[1:]


def test_removed_choice_is_omitted_from_stored_answers(llm_harness):
    book = BOOKS[0]._replace(category="Krimi|Reise")
    assert llm_harness.classify_books([book]) == 0
    llm_harness.set_settings(choices=["krimi", "Kochen"])
    assert llm_harness.get_collections_by_title([book]) == {book.title: ["krimi"]}


def test_lookup_accepts_more_keys_than_the_sqlite_parameter_limit(llm_harness):
    assert llm_harness.classify_books(BOOKS[:1]) == 0
    work_keys = [*map(str, range(300_000)), compute_work_key(BOOKS[0])]
    assignments = answer_cache.get_cached_assignments(llm_harness.db, llm_harness.settings, work_keys)
    assert list(assignments) == work_keys[-1:]

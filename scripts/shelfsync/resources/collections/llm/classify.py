"""Classifies books with the LLM, and stores each answer as soon as it is confirmed."""

from collections.abc import Mapping, Sequence

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.plurals import format_count
from shelfsync.core.redaction import redact_secrets
from shelfsync.resources.collections.book import Book, compute_work_key
from shelfsync.resources.collections.llm.answer_cache import MAX_FAILED_RUNS
from shelfsync.resources.collections.llm.prompt import (
    build_system_prompt,
    compute_prompt_hash,
    read_prompt_instructions,
)
from shelfsync.resources.collections.llm.request import resolve_llm_endpoint
from shelfsync.resources.collections.llm.usage import TokenUsage
from shelfsync.store import genre_answers
from shelfsync.store.context import RunContext, show_progress

_MAX_LOGGED_TITLE_LENGTH = 80


def classify_books(run: RunContext, books: Sequence[Book], titles_by_choice: Mapping[str, str]) -> None:
    """Request an answer for each distinct work in `books`, and store the answers and failures.

    `titles_by_choice` maps each configured choice to the collection's title in the shop. An error that
    stops the requests is logged and not raised, so that the caller can use the answers stored so far.
    """
    settings = run.config.collections
    if settings is None or not books:
        return
    books_by_work_key = {compute_work_key(book): book for book in books}
    try:
        _classify_works(run, settings, books_by_work_key, titles_by_choice)
    except ShelfsyncError as error:
        run.log.error(str(error), error.exit_code)


def _classify_works(
    run: RunContext,
    settings: CollectionsConfig,
    books_by_work_key: Mapping[str, Book],
    titles_by_choice: Mapping[str, str],
) -> None:
    """Classify the works that are below `MAX_FAILED_RUNS`. Send nothing in a dry run, or without a key."""
    endpoint = resolve_llm_endpoint(settings, run.home)
    if endpoint is None:
        waiting_books = format_count(len(books_by_work_key), "book[s] wait[s|]")
        run.log.warning(
            f"OPENAI_API_KEY is not set, so {waiting_books} for a genre. "
            "Set the key in .env (a local server accepts any text)."
        )
        return
    instructions = read_prompt_instructions(settings, run.home)
    prompt_hash = compute_prompt_hash(settings, instructions)
    failure_counts = genre_answers.get_failure_counts_by_work_key(
        run.db, prompt_hash, list(books_by_work_key)
    )
    books = [
        book
        for work_key, book in books_by_work_key.items()
        if failure_counts.get(work_key, 0) < MAX_FAILED_RUNS
    ]
    if not books:
        return
    book_count_text = format_count(len(books), "book[s]")
    if run.home.is_dry_run:
        run.log.notice(f"Dry run: the model would be asked about {book_count_text}.")
        return

    # Lazy import: `openai` takes a second to load.
    from shelfsync.resources.collections.llm.cross_check import classify_with_cross_check

    prompt = build_system_prompt(settings, instructions, titles_by_choice)
    previously_failed_books = {books_by_work_key[work_key] for work_key in failure_counts}
    answer_count = 0
    token_usage = TokenUsage()
    model_name = settings.model
    try:
        with show_progress("Asking for genres", len(books)) as advance_progress:
            for result in classify_with_cross_check(
                settings, endpoint, prompt, books, previously_failed_books
            ):
                token_usage = token_usage.add_usage(result.token_usage)
                if result.answers:
                    model_name = result.model_name
                    answers = {compute_work_key(book): choices for book, choices in result.answers.items()}
                    genre_answers.save_answers(run.db, prompt_hash, model_name, answers)
                    answer_count += len(answers)
                for book, reason in result.failures.items():
                    failure_count = failure_counts.get(compute_work_key(book), 0) + 1
                    _record_failure(run, prompt_hash, book, failure_count, reason)
                advance_progress(len(result.answers) + len(result.failures))
    finally:
        run.log.info(f"{model_name} answered for {answer_count:,} of {book_count_text}: {token_usage}.")


def _record_failure(run: RunContext, prompt_hash: str, book: Book, failure_count: int, reason: str) -> None:
    """Store that `book` has failed in `failure_count` runs, and log a warning."""
    work_key = compute_work_key(book)
    genre_answers.save_failure(run.db, prompt_hash, work_key, failure_count, redact_secrets(reason))
    if failure_count < MAX_FAILED_RUNS:
        remedy = "The next run retries."
    else:
        remedy = (
            f"The book failed in {failure_count} runs and will not be retried. "
            "Add it to collections.overrides, or run `shelfsync mark-collections --reask`."
        )
    title = book.title[:_MAX_LOGGED_TITLE_LENGTH]
    run.log.warning(f"No genre for {title!r} ({book.isbn or 'no ISBN'}): {reason}. {remedy}")

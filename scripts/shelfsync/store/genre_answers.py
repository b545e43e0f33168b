"""The tables `genre_answers` and `genre_failures`: the LLM's results by work key.

The column `question` holds the prompt hash under which a result was obtained.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from msgspec import json

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import IN_LIST, Db, encode_json_list


def iter_answers(db: Db, work_keys: Collection[str]) -> Iterator[tuple[str, list[str], str, str]]:
    """Yield the work key, collections, model name and date of each answer, including invalidated ones."""
    query = f"SELECT work, collections, model, date(answered) FROM genre_answers WHERE work {IN_LIST}"
    rows = sql.fetch_rows(db, query, encode_json_list(work_keys))
    for work_key, collections_json, model_name, answer_date in rows:
        yield work_key, json.decode(collections_json), model_name, answer_date


def get_answered_work_keys(db: Db, work_keys: Collection[str]) -> set[str]:
    """Return those of `work_keys` that have an answer that is not invalidated."""
    query = f"SELECT work FROM genre_answers WHERE NOT ask_again AND work {IN_LIST}"
    return set(sql.fetch_column(db, query, encode_json_list(work_keys)))


def count_answers_by_collections(db: Db) -> Counter[str]:
    """Count the answers that are not invalidated, by their JSON list of collections."""
    query = "SELECT collections, count(*) FROM genre_answers WHERE NOT ask_again GROUP BY collections"
    return Counter(dict(sql.fetch_rows(db, query)))


def invalidate_outdated_answers(db: Db, prompt_hash: str) -> int:
    """Invalidate the answers whose hash is not `prompt_hash`, and delete all failures.

    Return the number of affected works.
    """
    with open_transaction(db):
        db.execute("UPDATE genre_answers SET ask_again = (question != ?)", (prompt_hash,))
        work_count = sql.count_rows(
            db, "SELECT work FROM genre_answers WHERE ask_again UNION SELECT work FROM genre_failures"
        )
        db.execute("DELETE FROM genre_failures")
    return work_count


def save_answers(
    db: Db, prompt_hash: str, model_name: str, answers_by_work_key: Mapping[str, list[str]]
) -> None:
    """Store the answers and delete the failures of their works, in one transaction."""
    now = clock.get_now()
    rows = [
        (work_key, encode_json_list(collections), model_name, prompt_hash, now)
        for work_key, collections in answers_by_work_key.items()
    ]
    statement = """INSERT OR REPLACE INTO genre_answers (work, collections, model, question, answered)
                   VALUES (?, ?, ?, ?, ?)"""
    with open_transaction(db):
        db.executemany(statement, rows)
        db.execute(
            f"DELETE FROM genre_failures WHERE work {IN_LIST}", (encode_json_list(answers_by_work_key),)
        )


def get_failure_counts_by_work_key(db: Db, prompt_hash: str, work_keys: Collection[str]) -> dict[str, int]:
    """Return the number of failed runs for those of `work_keys` that have failed under `prompt_hash`."""
    query = f"SELECT work, runs FROM genre_failures WHERE question = ? AND work {IN_LIST}"
    return dict(sql.fetch_rows(db, query, prompt_hash, encode_json_list(work_keys)))


def save_failure(db: Db, prompt_hash: str, work_key: str, failure_count: int, reason: str) -> None:
    """Store that a work has failed in `failure_count` runs, most recently for `reason`."""
    db.execute(
        "INSERT OR REPLACE INTO genre_failures (work, question, runs, reason) VALUES (?, ?, ?, ?)",
        (work_key, prompt_hash, failure_count, reason),
    )

"""The table `genre_predictions`: the local classifier's confident predictions by work key.

The caller holds the transaction.
"""

from collections.abc import Collection, Iterator, Mapping

from msgspec import json

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list


def get_predictions_by_work_key(db: Db, work_keys: Collection[str]) -> dict[str, list[str]]:
    """Return the predicted collections for those of `work_keys` that have a prediction."""
    query = f"SELECT work, collections FROM genre_predictions WHERE work {IN_LIST}"
    rows = sql.fetch_rows(db, query, encode_json_list(work_keys))
    return {work_key: json.decode(collections_json) for work_key, collections_json in rows}


def save_predictions(db: Db, predictions_by_work_key: Mapping[str, list[str]]) -> None:
    """Insert or replace the predictions."""
    rows = [(work_key, encode_json_list(names)) for work_key, names in predictions_by_work_key.items()]
    db.executemany("INSERT OR REPLACE INTO genre_predictions (work, collections) VALUES (?, ?)", rows)


def delete_all_predictions(db: Db) -> None:
    """Delete the predictions, so that the next full mark computes them again."""
    db.execute("DELETE FROM genre_predictions")


def iter_prediction_answer_pairs(db: Db) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the prediction and the LLM's answer for each work that has both."""
    query = """SELECT prediction.collections, answer.collections
               FROM genre_predictions AS prediction JOIN genre_answers AS answer USING (work)"""
    for prediction_json, answer_json in sql.fetch_rows(db, query):
        yield json.decode(prediction_json), json.decode(answer_json)

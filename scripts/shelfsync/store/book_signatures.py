"""The table `book_signatures`: the texts by which each product was classified.

The caller holds the transaction.
"""

from collections.abc import Collection, Mapping

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list


def get_signatures_by_sku(db: Db, skus: Collection[str]) -> dict[str, bytes]:
    query = f"SELECT sku, signature FROM book_signatures WHERE sku {IN_LIST}"
    return dict(sql.fetch_rows(db, query, encode_json_list(skus)))


def save_signatures(db: Db, signatures_by_sku: Mapping[str, bytes]) -> None:
    """Insert or replace the signatures of those SKUs that still have a variant."""
    query = "REPLACE INTO book_signatures SELECT sku, ?2 FROM variants WHERE sku = ?1"
    db.executemany(query, signatures_by_sku.items())


def invalidate_works(db: Db, work_keys: Collection[str]) -> list[str]:
    """Have the works classified again, and return the primary SKUs of their products.

    The LLM's answer stays in use until a new one replaces it.
    """
    keys_json = encode_json_list(work_keys)
    db.execute(f"UPDATE genre_answers SET ask_again = 1 WHERE work {IN_LIST}", (keys_json,))
    db.execute(f"DELETE FROM genre_predictions WHERE work {IN_LIST}", (keys_json,))
    db.execute(f"DELETE FROM genre_failures WHERE work {IN_LIST}", (keys_json,))
    return sql.fetch_column(db, f"SELECT primary_sku FROM products WHERE work_key {IN_LIST}", keys_json)

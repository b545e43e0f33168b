"""Gives a staged SKU the spelling that another feed has for it, so that `bk-1` and `BK-1` are one item."""

from collections import defaultdict
from collections.abc import Collection

from shelfsync.core.skus import normalize_sku
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.store.feed_rows import RowStore


def normalize_staged_sku_case(db: Db, store: RowStore, other_feed_names: Collection[str]) -> None:
    """Respell the staged SKUs that no feed has. If the file or the shop has both spellings, they are two."""
    other_names_json = encode_json_list(other_feed_names)
    other_rows = f"FROM {store.table} WHERE feed {IN_LIST}"
    if not sql.has_rows(db, f"SELECT 1 {other_rows}", other_names_json):
        return
    query = f"""SELECT DISTINCT sku FROM staged_rows
                WHERE NOT EXISTS (SELECT 1 {other_rows} AND sku = staged_rows.sku)"""
    new_skus_by_key = defaultdict(list)
    for sku in sql.fetch_column(db, query, encode_json_list([store.feed_name, *other_feed_names])):
        new_skus_by_key[normalize_sku(sku)].append(sku)
    if not new_skus_by_key:
        return
    # lower() equals normalize_sku for ASCII, and is much faster.
    query = f"SELECT sku {other_rows} AND (lower(sku) {IN_LIST} OR sku GLOB '*[^ -~]*')"
    spellings_by_key = defaultdict(set)
    for sku in sql.fetch_column(db, query, other_names_json, encode_json_list(new_skus_by_key)):
        spellings_by_key[normalize_sku(sku)].add(sku)
    for key, spellings in spellings_by_key.items():
        if len(spellings) == len(new_skus_by_key[key]) == 1:
            db.execute(
                """UPDATE staged_rows SET sku = ?1 WHERE sku = ?2
                   AND NOT EXISTS (SELECT 1 FROM staged_rows WHERE sku = ?1)
                   AND (SELECT count(variant_id) FROM variants WHERE sku IN (?1, ?2)) < 2""",
                (*spellings, *new_skus_by_key[key]),
            )

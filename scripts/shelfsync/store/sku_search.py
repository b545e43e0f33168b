"""Searches SKUs by spelling, barcode and title, and looks up their titles.

A search may return false positives, which the caller filters, but no false negatives.
A unary plus keeps SQLite from using a column's index, and CROSS JOIN fixes the join order.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec import json

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.store import filtered_rows, storefront
from shelfsync.store.filtered_rows import FilteredRow

SEARCH_BATCH_SIZE = 10_000
_WITHOUT_SEPARATORS = "replace(replace({}, '-', ''), ' ', '')"
WordPatterns = Sequence[re.Pattern[str]]


def get_remote_titles_by_sku(db: Db, skus: Collection[str]) -> dict[str, str]:
    """Return the exported product title of each of `skus`, unless the sync has written the title since."""
    query = f"""SELECT variants.sku, page.title FROM variants CROSS JOIN shop_pages AS page USING (product_id)
        CROSS JOIN products ON products.id = product_id
        WHERE variants.sku {IN_LIST} AND NOT EXISTS (
            SELECT 1 FROM changes INDEXED BY changes_by_sku
            WHERE sku = primary_sku AND id >= ? AND outcome = 'done'
            AND concern = 'product' AND json_extract(old, '$.texts.title') IS NOT NULL)"""
    return dict(
        sql.fetch_rows(db, query, encode_json_list(skus), storefront.get_first_unreflected_write_id(db))
    )


def get_stored_titles_by_sku(db: Db, skus: Collection[str]) -> dict[str, str]:
    """Return the title of each of `skus`: as last written, else as last exported, else as a feed last gave
    it.
    """
    query = f"""SELECT sku,
            coalesce(json_extract(contents.content, '$.product.fields.title'), page.title, variants.title)
                AS known_title
        FROM variants LEFT JOIN shop_pages AS page USING (product_id)
        LEFT JOIN contents ON hash = variants.content_hash
        WHERE sku {IN_LIST} AND known_title IS NOT NULL"""
    return dict(sql.fetch_rows(db, query, encode_json_list(skus)))


def get_parent_titles_by_sku(db: Db, skus: Collection[str]) -> dict[str, str]:
    """Return the last written product title for each of `skus` whose product has options."""
    query = f"""SELECT variants.sku, json_extract(contents.content, '$.product.fields.title') AS known_title
        FROM variants CROSS JOIN products ON id = variants.product_id
        LEFT JOIN contents ON hash = product_content_hash
        WHERE variants.sku {IN_LIST} AND NOT has_only_default_variant AND known_title IS NOT NULL"""
    return dict(sql.fetch_rows(db, query, encode_json_list(skus)))


def list_skus_of_same_products(db: Db, skus: Collection[str]) -> list[str]:
    """Return the SKUs of all variants of the products of `skus`."""
    query = (
        f"SELECT sku FROM variants WHERE product_id IN (SELECT product_id FROM variants WHERE sku {IN_LIST})"
    )
    return sql.fetch_column(db, query, encode_json_list(skus))


def is_known_sku(db: Db, feed_names: Collection[str], sku: str) -> bool:
    query = f"""SELECT 1 FROM variants WHERE sku = ?
                UNION ALL SELECT 1 FROM feed_rows WHERE feed {IN_LIST} AND sku = ?"""
    return sql.has_rows(db, query, sku, encode_json_list(feed_names), sku)


def search_skus_ignoring_case(db: Db, feed_names: Collection[str], sku: str, limit: int) -> list[str]:
    """Return up to `limit` SKUs that may equal `sku` in another case."""
    # Each spelling of an ASCII text sorts between these two, which limits the index scan.
    lower_bound, upper_bound = (sku.upper(), sku.lower()) if sku.isascii() else ("", "\U0010ffff")
    condition = "sku BETWEEN ?1 AND ?2 AND sku LIKE ?3"
    query = f"""SELECT sku FROM variants WHERE {condition}
                UNION SELECT sku FROM feed_rows WHERE {condition} AND feed {IN_LIST} LIMIT ?"""
    return sql.fetch_column(
        db, query, lower_bound, upper_bound, _build_like_pattern(sku), encode_json_list(feed_names), limit
    )


def search_skus_by_digits(db: Db, feed_names: Collection[str], digits: str, limit: int) -> list[str]:
    """Return the SKUs that have `digits` in their barcode or feed row, ignoring hyphens and spaces."""
    has_digits = f"{_WITHOUT_SEPARATORS} GLOB ?1"
    # Most rows fail this first test, which is much cheaper than the replace() calls.
    subsequence_pattern = f"*{digits[0]}*{'*'.join(digits[1:])}*"
    query = f"""SELECT sku FROM variants WHERE {has_digits.format("barcode")}
        UNION ALL SELECT sku FROM feed_rows WHERE data GLOB ?2 AND {has_digits.format("data")}
            AND +feed {IN_LIST}
        LIMIT ?"""
    return sql.fetch_column(
        db, query, f"*{digits}*", subsequence_pattern, encode_json_list(feed_names), limit
    )


def search_remote_titles(db: Db, word_patterns: WordPatterns, limit: int) -> dict[str, str]:
    """Return, by SKU, the exported product titles that match all `word_patterns`."""
    rowids = _iter_ids_with_all_words(
        db, word_patterns, "SELECT rowid AS id, title AS text FROM shop_pages WHERE TRUE"
    )
    query = f"""SELECT sku, page.title FROM shop_pages AS page CROSS JOIN variants USING (product_id)
                WHERE page.rowid {IN_LIST} LIMIT ?"""
    return dict(sql.fetch_rows(db, query, encode_json_list(list(islice(rowids, limit))), limit))


def search_stored_titles(db: Db, word_patterns: WordPatterns, limit: int) -> dict[str, str]:
    """Return, by SKU, the titles in `variants` that match all `word_patterns`."""
    rows = sql.fetch_rows(db, "SELECT sku, title FROM variants WHERE title IS NOT NULL")
    return dict(
        islice((row for row in rows if all(pattern.search(row[1]) for pattern in word_patterns)), limit)
    )


def search_feed_rows_by_words(
    db: Db, feed_name: str, columns: Sequence[str], word_patterns: WordPatterns, limit: int
) -> list[str]:
    """Return the SKUs whose `columns` together match all `word_patterns`."""
    # No path can name a key that has a quote in it.
    paths = ["$" if '"' in column else f'$."{column}"' for column in columns]
    # One call for all columns parses a row once. As JSON, the text has no control characters.
    cells = f"json_quote(json_extract(data{', ?' * len(paths)}))" if paths else "''"
    text_query = f"SELECT id, {cells} AS text FROM feed_rows WHERE +feed = ? AND gone_at IS NULL"
    ids = _iter_ids_with_all_words(db, word_patterns, text_query, *paths, feed_name)
    return sql.fetch_column(
        db, f"SELECT sku FROM feed_rows WHERE id {IN_LIST}", encode_json_list(list(islice(ids, limit)))
    )


def search_filtered_rows_by_identifier(
    db: Db, feed_names: Collection[str], sku: str, digits: str | None, limit: int
) -> list[FilteredRow]:
    """Return the filtered rows that may have `sku` in any case, or that have `digits` in their barcode."""
    condition = f"(sku LIKE ? OR {_WITHOUT_SEPARATORS.format('barcode')} GLOB ?)"
    return filtered_rows.select_filtered_rows(
        db, feed_names, condition, _build_like_pattern(sku), digits and f"*{digits}*", limit=limit
    )


def search_filtered_rows_by_words(
    db: Db, feed_names: Collection[str], word_patterns: WordPatterns, limit: int
) -> list[FilteredRow]:
    """Return the filtered rows whose title matches all `word_patterns`."""
    text_query = f"SELECT id, json_quote(title) AS text FROM left_out WHERE +feed {IN_LIST}"
    ids = list(
        islice(_iter_ids_with_all_words(db, word_patterns, text_query, encode_json_list(feed_names)), limit)
    )
    return filtered_rows.select_filtered_rows(
        db, feed_names, f"id {IN_LIST}", encode_json_list(ids), limit=limit
    )


def _iter_ids_with_all_words(
    db: Db, word_patterns: WordPatterns, text_query: str, *parameters: object
) -> Iterator[int]:
    """Yield the `id` of each row of `text_query` whose `text` matches all `word_patterns`.

    LIKE cannot ignore accents, so Python matches. Texts are concatenated, so most batches need one search per
    word.
    """
    # The separator cannot be NUL, at which SQLite 3.35 truncates the result of group_concat.
    query = f"""SELECT max(id), json_group_array(id), group_concat(text, char(1))
                FROM ({text_query} AND id > ? ORDER BY id LIMIT {SEARCH_BATCH_SIZE})"""
    last_id = 0
    while True:
        last_id, ids_json, joined_texts = next(sql.fetch_rows(db, query, *parameters, last_id))
        if not last_id:
            return
        if all(pattern.search(joined_texts) for pattern in word_patterns):
            matches = list(zip(json.decode(ids_json), joined_texts.split("\x01"), strict=False))
            for pattern in word_patterns:
                matches = [match for match in matches if pattern.search(match[1])]
            yield from (row_id for row_id, _ in matches)


def _build_like_pattern(text: str) -> str:
    """Return `text` with a wildcard for each run of non-ASCII characters, whose case LIKE does not ignore."""
    return re.sub("[^ -~]+", "%", text)

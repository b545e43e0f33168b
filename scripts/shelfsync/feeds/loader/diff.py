"""Compares the staged rows with the stored ones. Only a difference in a used cell counts as a change."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import json

from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.cells import normalize_header, quote_truncated
from shelfsync.feeds.formats.supply import SUPPLY_COLUMN, merge_markets
from shelfsync.feeds.formats.table import UpdateNotice
from shelfsync.feeds.row_cells import MALFORMED_ROW_KEY
from shelfsync.store import feed_rows, staging
from shelfsync.store.feed_rows import Cells, RowStore

MAX_ROWS_PER_SKU = 50_000
MAX_CHARACTERS_PER_SKU = 20_000_000


class FeedDiffCounts(NamedTuple):
    """How many SKUs a file adds, changes and removes."""

    added_count: int
    changed_count: int
    removed_count: int


def diff_staged_rows(
    db: sqlite3.Connection,
    store: RowStore,
    removal_candidate_ids: Iterable[int] | None,
    get_used_cells: Callable[[Cells], Cells],
    missing_columns: Sequence[str],
) -> FeedDiffCounts:
    """Stage the additions, updates and removals that the staged rows imply, and return their counts.

    Only the rows in `removal_candidate_ids` can be removed, or any row if it is None. The cells of
    `missing_columns` keep their stored values.
    """
    _merge_staged_rows(db, store)

    def get_comparison_key(rows: list[Cells]) -> list[Cells]:
        used_rows = list(map(get_used_cells, rows))
        if len(used_rows) > 1:
            used_rows.sort(key=lambda row: sorted(row.items()))
        return used_rows

    def iter_updates() -> Iterator[tuple[int, bool]]:
        """Yield the number of each staged row that differs, and whether a used cell does."""
        for record_number, stored_rows, new_rows in staging.iter_differing_rows(db, store):
            if missing_columns and MALFORMED_ROW_KEY not in new_rows[0]:
                new_rows = [_copy_cells(row, stored_rows[0], missing_columns) for row in new_rows]
                staging.update_staged_row(db, record_number, list(map(_encode_row, new_rows)))
            if new_rows != stored_rows:
                yield record_number, get_comparison_key(new_rows) != get_comparison_key(stored_rows)

    return FeedDiffCounts(
        added_count=staging.stage_additions(db, store),
        changed_count=staging.stage_updates(db, iter_updates()),
        removed_count=staging.stage_removals(db, store, removal_candidate_ids),
    )


def _merge_staged_rows(db: sqlite3.Connection, store: RowStore) -> None:
    """Combine the staged rows of each SKU that has several rows or an update notice."""
    for sku, row_count, character_count in staging.iter_skus_to_merge(db):
        if row_count > MAX_ROWS_PER_SKU or character_count > MAX_CHARACTERS_PER_SKU:
            raise InvalidFeedError(
                f"{row_count:,} rows have the SKU {quote_truncated(sku)}: map another column, or skip them"
            )
        staged_rows = staging.list_staged_rows(db, sku)
        if any(notice_json for _, notice_json in staged_rows):
            merged_rows = _apply_notices(feed_rows.list_stored_rows(db, store, sku), staged_rows)
        else:
            # Sorted, so that the stored rows do not depend on their order in the file.
            merged_rows = sorted(row_json for row_json, _ in staged_rows)
        staging.save_merged_rows(db, store, sku, merged_rows)


def _apply_notices(stored_rows: list[Cells], staged_rows: list[tuple[str, str | None]]) -> list[str]:
    """Apply each staged row in order, and return the resulting row as JSON, or no row if it is deleted."""
    row = stored_rows[0] if stored_rows else {}
    for row_json, notice_json in staged_rows:
        notice = json.decode(notice_json, type=UpdateNotice) if notice_json else UpdateNotice("update")
        exists = notice.kind == "update" or (notice.kind == "amend" and row)
        new_row = json.decode(row_json)
        if notice.updated_markets and SUPPLY_COLUMN in new_row:
            supplies = row.get(SUPPLY_COLUMN, ""), new_row[SUPPLY_COLUMN]
            new_row[SUPPLY_COLUMN] = merge_markets(*supplies, notice.updated_markets)
        row = _copy_cells(new_row, row, notice.unchanged_columns) if exists else {}
    return [_encode_row(row)] if row else []


def _copy_cells(row: Cells, previous_row: Cells, columns: Sequence[str]) -> Cells:
    """Return `row` with the cells of `columns` taken from `previous_row`."""
    normalized_columns = set(map(normalize_header, columns))
    return row | {
        key: cell for key, cell in previous_row.items() if normalize_header(key) in normalized_columns
    }


def _encode_row(row: Cells) -> str:
    return json.encode(row).decode()

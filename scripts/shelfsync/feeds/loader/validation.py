"""Rejects a file that parses correctly but is empty, truncated, has shifted cells, or lacks columns."""

import sqlite3

from shelfsync.config.feeds import OPTIONAL_FIELDS, Feed
from shelfsync.config.settings import Config
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.plurals import format_count
from shelfsync.feeds.columns import list_missing_columns
from shelfsync.feeds.formats.column_locator import validate_required_columns
from shelfsync.feeds.formats.delimited import DelimitedTable
from shelfsync.feeds.formats.table import FeedTable
from shelfsync.feeds.loader.diff import FeedDiffCounts
from shelfsync.feeds.loader.non_item_rows import is_comment_or_footer
from shelfsync.feeds.loader.normalizer import RowNormalizer
from shelfsync.store import feed_rows, staging
from shelfsync.store.feed_rows import Cells, RowStore
from shelfsync.store.feed_states import FeedState

MAX_REMOVED_SKUS_WITH_NEW_LAST_ROW = 10

# XML and JSON omit blank values, and these fields may be blank in every record.
_OFTEN_BLANK_FIELDS = (
    *(
        "sale_price",
        "compare_at",
        "list_price",
        "minimum_price",
        "cost",
        "price_unit",
        "tax_rate",
        "currency",
    ),
    *("sale_from", "sale_until", "barcode", "condition", "category"),
)
_OVERRIDE_HINT = "If the file is correct, load it with `shelfsync load-feeds --file`"


def check_missing_columns(
    feed: Feed, feed_state: FeedState, table: FeedTable, *, has_records: bool
) -> list[str]:
    """Return the optional columns that the whole file lacks. Raise `InvalidFeedError` for a required one."""
    if not has_records:
        return []
    expected_columns = feed.list_required_columns(excluded_fields=_OFTEN_BLANK_FIELDS)
    missing_columns = list_missing_columns(expected_columns, table.list_found_headers())
    quantity_columns = set(feed.list_columns("quantity"))
    has_any_quantity = not quantity_columns.issubset(missing_columns)
    if feed_state.schema and has_any_quantity and not isinstance(table, DelimitedTable):
        # XML and JSON omit a warehouse that has sold out, but a column that never occurred may be a typo.
        seen_columns = quantity_columns.difference(
            list_missing_columns(quantity_columns, feed_state.schema.headers)
        )
        missing_columns = [column for column in missing_columns if column not in seen_columns]
    if feed.changes_only or table.is_update:
        required_columns = feed.list_columns("sku") or feed.list_columns("barcode")
    else:
        required_columns = feed.list_required_columns(
            excluded_fields=(*OPTIONAL_FIELDS, *_OFTEN_BLANK_FIELDS)
        )
    validate_required_columns(required_columns, missing_columns, table)
    non_optional_columns = feed.list_required_columns(excluded_fields=OPTIONAL_FIELDS)
    return [column for column in missing_columns if column not in non_optional_columns]


def validate_not_empty(
    config: Config, feed_state: FeedState, table: FeedTable, diff_counts: FeedDiffCounts
) -> None:
    """Raise `InvalidFeedError` if a full file would leave the feed with no SKUs."""
    feed = config.feeds[feed_state.name]
    sku_count = feed_state.sku_count + diff_counts.added_count - diff_counts.removed_count
    if feed.changes_only or table.is_update or sku_count:
        return
    key_field = config.get_key_field(feed)
    message = f"the file has no rows with a {'SKU' if key_field == 'sku' else 'barcode'}"
    if feed.only or feed.skip:
        message += " that pass the feed's filters"
    if table.digital_product_count:
        message += (
            f", and {format_count(table.digital_product_count, 'digital product[s] [is|are]')} left out"
        )
    if feed.records and "records" in table.selector_settings:
        message += f" at {table.selector_settings['records']}"
    raise InvalidFeedError(message)


def validate_row_width(
    feed: Feed, feed_state: FeedState, table: DelimitedTable, diff_counts: FeedDiffCounts
) -> None:
    """Raise `InvalidFeedError` if the rows are wider than before under the same header, and many changed.

    A decimal comma in a comma-separated file shifts all later cells, and can look like a trailing delimiter.
    """
    schema, layout = feed_state.schema, table.layout
    if schema is None or layout.cell_count <= schema.column_count:
        return
    if feed.has_header() and schema.headers != table.headers:
        return
    max_affected_count = 0 if feed.changes_only else feed_state.sku_count // 4
    if diff_counts.changed_count + diff_counts.removed_count > max_affected_count:
        raise InvalidFeedError(
            f"the rows have grown from {format_count(schema.column_count, 'cell[s]')} to {layout.cell_count} "
            f"with no new header, so a {layout.delimiter!r} within a value may have shifted the others. "
            f"{_OVERRIDE_HINT}"
        )


def validate_not_truncated(
    db: sqlite3.Connection,
    row_store: RowStore,
    feed_state: FeedState,
    table: DelimitedTable,
    normalizer: RowNormalizer,
    removed_count: int,
) -> None:
    """Raise `InvalidFeedError` if a file without a final line break appears truncated in its last row."""
    last_record = table.unterminated_record
    if last_record is None or is_comment_or_footer(last_record.cells):
        return
    sku, row, _ = normalizer.normalize_record(last_record)
    used_cells = normalizer.get_used_cells(row)
    stored_rows = feed_rows.list_stored_rows(db, row_store, sku)
    stored_used_cells = list(map(normalizer.get_used_cells, stored_rows))
    cell_count, min_cell_count = len(last_record.cells), table.layout.get_min_cell_count()
    has_all_cells = cell_count >= min_cell_count
    if used_cells in stored_used_cells and (has_all_cells or row in stored_rows):
        return
    if not has_all_cells and not table.layout.is_ragged:
        raise InvalidFeedError(
            f"the file is cut off: its last line, {last_record.line_number}, "
            f"has only {cell_count} of {min_cell_count} cells. {_OVERRIDE_HINT}"
        )
    if feed_state.schema is None or (table.has_final_quote and has_all_cells):
        return

    is_shortened = any(_is_prefix_of(used_cells, stored_cells) for stored_cells in stored_used_cells)
    if sku and not stored_rows:
        if sku.endswith(last_record.cells[-1]):
            is_shortened = any(
                removed_sku.startswith(sku) for removed_sku in staging.iter_removed_skus(db, row_store)
            )
        # Truncation removes rows from the end. It does not put a new SKU there.
        if not is_shortened and removed_count <= MAX_REMOVED_SKUS_WITH_NEW_LAST_ROW:
            return

    # `A;12` truncated to `A;1` is a valid row. No single symptom proves truncation, so two are required.
    symptoms = []
    if feed_state.schema.has_trailing_newline:
        symptoms.append("the final line break of the previous file is missing")
    if is_shortened:
        symptoms.append("the last row is a prefix of its previous version")
    if removed_count:
        symptoms.append(format_count(removed_count, "SKU[s] [is|are] missing"))
    if len(symptoms) >= 2:
        raise InvalidFeedError(
            f"the file looks cut off on line {last_record.line_number}: {', and '.join(symptoms)}. "
            f"{_OVERRIDE_HINT}"
        )


def _is_prefix_of(row: Cells, previous_row: Cells) -> bool:
    """Return whether each cell of `row` is a prefix of the same cell of `previous_row`."""
    return all(previous_row.get(cell_key, "").startswith(cell) for cell_key, cell in row.items())

"""Reports the writes to the shop field by field, for `changes` and `explain`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import click

from shelfsync.commands.reports import table_output
from shelfsync.commands.reports.change_formatting import ChangeFormatter, FieldChange, truncate_to_difference
from shelfsync.commands.reports.sku_resolution import resolve_sku_spellings
from shelfsync.commands.reports.sku_titles import SKU_BATCH_SIZE, get_titles_by_sku
from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import ConfigError
from shelfsync.db.sql import Db
from shelfsync.resources.products.content_format import is_variant_attribute
from shelfsync.store import sku_search, write_history
from shelfsync.store.context import ReadContext
from shelfsync.store.resource_types import COLLECTIONS, PAGE, PRODUCT
from shelfsync.store.write_history import ChangeFilter, WriteRecord

CHANGE_LOG_COLUMNS = ("time", "run", "sku", "title", "field", "old", "new", "outcome")
DEFAULT_PERIOD = "24h"
MAX_TITLE_LENGTH = 50
_MINUTES_PER_UNIT = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}
_OUTCOME_NOTES = {"sent": "no response yet", "rejected": "refused by Shopify", "unknown": "outcome unknown"}


class WriteDiff(NamedTuple):
    """A write, and the fields that it changed."""

    write: WriteRecord
    field_changes: list[FieldChange]


def build_change_filter(
    context: ReadContext, since: str | None, run_id: int | None, sku: str | None
) -> ChangeFilter:
    """Return the filter for the options of `changes`. Without any, it selects the last `DEFAULT_PERIOD`."""
    skus = None if sku is None else resolve_sku_spellings(context, [sku], include_ambiguous=True)
    if not (since or run_id or skus):
        since = DEFAULT_PERIOD
    return ChangeFilter(parse_since_option(since) if since else None, run_id, skus)


def parse_since_option(text: str) -> str:
    """Return the UTC timestamp for `text`: a duration before now, such as "7d", or an ISO 8601 time."""
    try:
        if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([mhdw])", text.lower()):
            amount, unit = match.groups()
            return clock.get_cutoff(minutes=float(amount) * _MINUTES_PER_UNIT[unit])
        timestamp = datetime.fromisoformat(text)
        if timestamp.tzinfo:
            timestamp = timestamp.astimezone(UTC).replace(tzinfo=None)
        return timestamp.isoformat(" ")
    except (ValueError, OverflowError):
        raise ConfigError(
            f"--since {text!r} is not a duration or a date: use a value such as 90m, 24h, 7d or 2026-03-01."
        ) from None


def print_change_log(context: ReadContext, change_filter: ChangeFilter, limit: int) -> None:
    """Print the newest `limit` matching writes as a table, with long texts truncated."""
    write_count = _count_writes(context.db, change_filter)
    if not write_count:
        period = f" since {change_filter.since[:16]} UTC" if change_filter.since else ""
        click.echo(f"Nothing was written{period}.")
        return
    table_rows = []
    for row in iter_change_log_rows(context, change_filter, limit):
        timestamp, run_id, sku, title, field, old_text, new_text, outcome = row
        diff = " → ".join(text or "none" for text in truncate_to_difference(old_text, new_text))
        if outcome in _OUTCOME_NOTES:
            diff += f" ({_OUTCOME_NOTES[outcome]})"
        table_rows.append((timestamp[:16], run_id, sku, title[:MAX_TITLE_LENGTH], field, diff))
    table_output.print_table(("time", "run", "sku", "title", "field", "change"), table_rows)
    table_output.print_truncation_notice(limit, write_count, "writes, the newest")


def iter_change_log_rows(
    context: ReadContext, change_filter: ChangeFilter, limit: int | None
) -> Iterator[tuple[Any, ...]]:
    """Yield a row of `CHANGE_LOG_COLUMNS` for each field of the newest `limit` writes, oldest first."""
    formatter = ChangeFormatter(context.db)
    for diffs in iter_batches(iter_write_diffs(context.db, change_filter, limit), SKU_BATCH_SIZE):
        titles_by_sku = get_titles_by_sku(context, [diff.write.sku for diff in diffs])
        for write, field_changes in diffs:
            write_cells = (write.time[:19], write.run_id, write.sku, titles_by_sku[write.sku])
            location_suffix = formatter.format_location_suffix(write.location_id)
            for field, old_text, new_text in field_changes:
                yield (*write_cells, field + location_suffix, old_text, new_text, write.outcome)


def iter_write_diffs(db: Db, change_filter: ChangeFilter, limit: int | None) -> Iterator[WriteDiff]:
    """Yield the newest `limit` matching writes, or all if it is None, oldest first."""
    if change_filter.skus:
        diffs = _list_sku_write_diffs(db, change_filter)
        yield from diffs[-limit:] if limit else diffs
        return
    formatter = ChangeFormatter(db)
    for write in write_history.iter_write_records(db, change_filter, limit):
        yield _build_write_diff(formatter, write)


def _count_writes(db: Db, change_filter: ChangeFilter) -> int:
    if change_filter.skus:
        return len(_list_sku_write_diffs(db, change_filter))
    return write_history.count_write_records(db, change_filter)


def _list_sku_write_diffs(db: Db, change_filter: ChangeFilter) -> list[WriteDiff]:
    """Return the writes to the filter's SKUs, and to the product-level fields of their products.

    A write to a product is recorded under one of its SKUs, but belongs to the history of each.
    """
    skus = set(change_filter.skus or ())
    product_filter = change_filter._replace(skus=skus.union(sku_search.list_skus_of_same_products(db, skus)))
    formatter = ChangeFormatter(db)
    diffs = []
    for write in write_history.iter_write_records(db, product_filter, None):
        if write.sku in skus:
            diffs.append(_build_write_diff(formatter, write))
        elif write.resource_type in (PRODUCT, COLLECTIONS, PAGE):
            product_level_changes = [
                field_change
                for field_change in _build_write_diff(formatter, write).field_changes
                if field_change.field != "variant" and not is_variant_attribute(field_change.field)
            ]
            if product_level_changes:
                diffs.append(WriteDiff(write, product_level_changes))
    return diffs


def _build_write_diff(formatter: ChangeFormatter, write: WriteRecord) -> WriteDiff:
    field_changes = formatter.list_field_changes(write.resource_type, write.old_value, write.new_value)
    return WriteDiff(write, field_changes)

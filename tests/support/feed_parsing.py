"""Parses feed content in memory, with the loader's parsers and normalizer but without a database."""

import io
from collections import defaultdict
from typing import NamedTuple

import pytest

from shelfsync.config.feeds import NUMBER_FIELDS
from shelfsync.core.errors import InvalidFeedError, ParseError
from shelfsync.feeds.column_mapping import ColumnMapping
from shelfsync.feeds.formats.column_locator import ColumnLocator
from shelfsync.feeds.formats.containers import open_table
from shelfsync.feeds.formats.table import FeedRecord
from shelfsync.feeds.loader.normalizer import RowNormalizer
from shelfsync.feeds.row import FeedRow
from shelfsync.store.feed_states import FeedSchema
from support.in_memory_feeds import build_config

STOCK_COLUMNS = {"sku": "sku", "quantity": "qty"}
BOOK_COLUMNS = {"sku": "sku", "title": "title", "quantity": "qty"}


class ParsedFeed(NamedTuple):
    records: list[FeedRecord]
    cells_by_sku: dict[str, dict[str, str]]
    # In the form of `get_mapped_values`.
    values_by_sku: dict


def to_bytes(content):
    return content.encode() if isinstance(content, str) else content


def parse_feed(content, columns=STOCK_COLUMNS, known_skus=(), **settings):
    """Parse `content` as the file of a feed with `columns` and `settings` that has listed `known_skus`."""
    feed_table = {"source": "feed.csv", "columns": columns, **settings}
    config = build_config('[prices]\nbasis = "gross"', main=feed_table)
    feed = config.feeds["main"]
    with open_table(io.BufferedReader(io.BytesIO(to_bytes(content))), ColumnLocator(feed)) as table:
        normalizer = RowNormalizer(config, feed, table, lambda sku: sku in known_skus)
        records = []
        for batch in table.iter_batches(normalizer.used_column_indexes):
            records += batch.get_records(list(range(len(batch.digests))))
    items = []
    combined_evidence = 0
    for sku, cells, evidence in map(normalizer.normalize_record, records):
        combined_evidence |= evidence
        if sku:
            items.append((sku, cells))
    evidence_by_column = normalizer.get_evidence_by_column(combined_evidence)
    schema = FeedSchema(
        headers=table.headers, decimal_separator_evidence=evidence_by_column, is_onix=table.is_onix
    )
    mapping = ColumnMapping(feed, schema, "EUR")
    rows_by_sku = defaultdict(list)
    for sku, cells in items:
        rows_by_sku[sku].append(FeedRow(cells, mapping))
    return ParsedFeed(records, dict(items), get_mapped_values(feed, rows_by_sku))


def parse_values(content, columns=STOCK_COLUMNS, **options):
    """Return the mapped values of `content` by SKU."""
    return parse_feed(content, columns, **options).values_by_sku


def get_parse_error(content, columns=STOCK_COLUMNS, **options):
    """Return the message of the `InvalidFeedError` that parsing `content` must raise."""
    with pytest.raises(InvalidFeedError) as error:
        parse_feed(content, columns, **options)
    return str(error.value)


def get_mapped_values(feed, rows_by_sku):
    """Return, by SKU, a list with a tuple of the mapped fields of each row, except `sku`.

    A list or tuple with one element is replaced by that element. An unreadable value is "unreadable: CAUSE".
    """
    fields = [field for field in feed.columns if field != "sku"]
    return {
        sku: _unwrap_single(
            [_unwrap_single(tuple(_read_field(row, field) for field in fields)) for row in rows]
        )
        for sku, rows in rows_by_sku.items()
        if rows
    }


def _read_field(row, field):
    try:
        return row.get_number(field) if field in NUMBER_FIELDS else row.get_text(field)
    except ParseError as error:
        return f"unreadable: {error}"


def _unwrap_single(values):
    return values[0] if len(values) == 1 else values

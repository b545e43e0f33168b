"""Builds configurations, feed rows and listings without files or a database."""

import tomllib
from collections import defaultdict
from typing import NamedTuple

import msgspec

from shelfsync.config.feeds import Feed
from shelfsync.config.settings import Config
from shelfsync.core.parsing.numbers import get_separator_evidence
from shelfsync.feeds.column_mapping import ColumnMapping
from shelfsync.feeds.row import FeedRow
from shelfsync.offers.listing import Listing, ListingBatch
from shelfsync.store.feed_states import FeedSchema


class InMemoryFeedView(NamedTuple):
    config: Feed
    rows_by_sku: dict[str, list[FeedRow]]

    def get_rows_by_sku(self, skus):
        return self.rows_by_sku


def build_feed_table(fields, **settings):
    """Return a `[feeds.NAME]` table that maps each of the space-separated `fields` to its own name."""
    return {"source": "feed.csv", "columns": {field: field for field in fields.split()}, **settings}


def build_config(toml="", **feed_tables):
    """Return the configuration that consists of `toml` and one feed per keyword argument."""
    return msgspec.convert({"feeds": feed_tables} | tomllib.loads(toml), Config)


def build_rows(feed, *lines):
    """Return a row for each of `lines`, whose cells are separated by `;` and ordered like `feed.columns`."""
    headers = [column for field in feed.columns for column in feed.list_columns(field)]
    cells_by_line = [dict(zip(headers, line.split(";"), strict=True)) for line in lines]
    evidence = defaultdict(int)
    for cells in cells_by_line:
        for header, cell in cells.items():
            evidence[header] |= get_separator_evidence(cell)
    mapping = ColumnMapping(feed, FeedSchema(headers=headers, decimal_separator_evidence=dict(evidence)))
    return [FeedRow(cells, mapping) for cells in cells_by_line]


def build_listing(config, supplier_selector=None, **lines_by_feed):
    """Return the listing of SKU "A" from its lines in each feed. [] means that the feed has removed it."""
    views = {}
    for feed_name, feed in config.feeds.items():
        rows_by_sku = {"A": build_rows(feed, *lines_by_feed[feed_name])} if feed_name in lines_by_feed else {}
        views[feed_name] = InMemoryFeedView(feed, rows_by_sku)
    return Listing(ListingBatch(views, ["A"], supplier_selector), "A")


def build_feed(fields="sku quantity", **settings):
    """Return the validated configuration of one feed that maps `fields`."""
    return build_config(main=build_feed_table(fields, **settings)).feeds["main"]

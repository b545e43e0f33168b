"""Reads a supplier's items from its feeds: whether each is listed, and the values that identify it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from shelfsync.config.settings import Config
from shelfsync.core.errors import ConfigError, ParseError
from shelfsync.core.hashing import compute_feed_fingerprint, compute_fingerprint
from shelfsync.core.parsing.barcodes import get_barcode_key, parse_barcode
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.core.parsing.text import repair_text
from shelfsync.feeds.column_mapping import ColumnMapping
from shelfsync.feeds.row import FeedRow
from shelfsync.model.supplier_items import ItemMatch
from shelfsync.offers.conditions import ConditionNormalizer, get_lookup_key
from shelfsync.offers.matching.sku_map import SkuMap
from shelfsync.offers.view import FeedView
from shelfsync.store import matched_rows
from shelfsync.store.context import RunContext
from shelfsync.store.feed_rows import RowStore
from shelfsync.store.feed_states import get_feed_state, get_row_store


class ItemFeed(NamedTuple):
    """A loaded feed of a supplier."""

    store: RowStore
    mapping: ColumnMapping
    load_id: int
    # Changes whenever the feed's rows must be read again although no load has changed them.
    fingerprint: tuple[str, str]


class SupplierFeeds:
    """The loaded feeds and the matching settings of one supplier."""

    def __init__(self, run: RunContext, name: str, views: Mapping[str, FeedView]) -> None:
        config = run.config
        self._db = run.db
        self.name = name
        feeds = config.get_item_feeds(name)
        self.settings = config.get_match_settings(name)
        self.sku_prefix = next(iter(feeds.values())).sku_prefix if self.settings.key_field == "sku" else ""
        self.feeds = {name: _open_feed(run, views[name]) for name in feeds if name in views}
        self.stock_feed_names = [name for name, feed in feeds.items() if feed.has_field("quantity")]
        self.listing_feed_names = self.stock_feed_names or list(feeds)
        self._same_by = sorted(set(config.list_same_by_fields())) if self.settings.is_compared else []
        self._fields = [
            field
            for field in dict.fromkeys(["barcode", "condition", *self._same_by])
            if any(feed.has_field(field) for feed in feeds.values())
        ]
        self._required_fields = {"barcode", *self._same_by}.intersection(self._fields)
        self._conditions = ConditionNormalizer(config.products.conditions)
        self._normalize_condition = lru_cache(maxsize=1000)(self._find_condition)
        self._accepts_any_barcode = config.shop.match_by == "barcode"
        self.sku_map: SkuMap | None = None
        self.sku_map_error: ConfigError | None = None
        if self.settings.sku_map:
            try:
                self.sku_map = SkuMap(run.home.path / self.settings.sku_map)
            except ConfigError as error:
                self.sku_map_error = error

    def validate_sku_map(self) -> None:
        """Parse the `sku_map`. If that fails, set `sku_map_error` instead."""
        try:
            _ = self.sku_map and self.sku_map.entries
        except ConfigError as error:
            self.sku_map, self.sku_map_error = None, error

    def compute_fingerprint(self, config: Config) -> str:
        """Return a hash of what the supplier's matches depend on, besides the rows, map and shop."""
        feed_fingerprints = {name: feed.fingerprint for name, feed in self.feeds.items()}
        shared_settings = (config.list_same_by_fields(), config.products.conditions, config.offers is None)
        return compute_fingerprint([self.settings, feed_fingerprints, shared_settings])

    def get_sku_map_fingerprint(self) -> str | None:
        """Return the hash of the `sku_map`, or None if there is no usable one."""
        return self.sku_map.fingerprint if self.sku_map else None

    def list_mapped_skus(self, number: str, written_number: str | None) -> list[str] | None:
        """Return the entries of the `sku_map` for an item, or None if the map is unusable."""
        if self.sku_map is None:
            return None if self.sku_map_error else []
        skus = self.sku_map.list_skus(written_number) if written_number else []
        return skus or self.sku_map.list_skus(number.removeprefix(self.sku_prefix))

    def read_rows(self, numbers: Collection[str]) -> dict[str, dict[str, FeedRow]]:
        """Return the first row of each of `numbers` in each feed that lists it, by number and feed name."""
        rows_by_number: dict[str, dict[str, FeedRow]] = {}
        for feed_name, feed in self.feeds.items():
            for number, rows in matched_rows.get_rows_by_key(self._db, feed.store, numbers).items():
                rows_by_number.setdefault(number, {})[feed_name] = FeedRow(rows[0], feed.mapping)
        return rows_by_number

    def update_listing(self, match: ItemMatch, rows_by_feed: Mapping[str, FeedRow], now: str) -> None:
        """Record when the item entered or left the stock feeds. An unloaded feed may still list it."""
        if not rows_by_feed.keys().isdisjoint(self.listing_feed_names):
            if not match.is_listed:
                match.listed_at, match.gone_at = now, None
        elif match.is_listed and all(name in self.feeds for name in self.listing_feed_names):
            match.gone_at = now

    def update_values(self, match: ItemMatch, rows_by_feed: Mapping[str, FeedRow]) -> None:
        """Store the item's identifying values. A blank or unreadable one keeps its previous value."""
        rows = [row for row in rows_by_feed.values() if not row.error_message]
        values = {field: self._read_value(rows, field) for field in self._fields}
        if rows:
            number = rows[0].get_article_number() or match.number.removeprefix(self.sku_prefix)
            match.written_number = None if number == match.number else number
        if not rows or any(values[field] is None for field in self._required_fields):
            return
        match.barcode = values["barcode"] = values.get("barcode") or match.barcode or ""
        match.condition = values["condition"] = values.get("condition") or match.condition
        match.condition_text = next(
            filter(None, (row.get_text("condition") for row in rows)), match.condition_text
        )
        identity_values = [values[field] for field in self._same_by]
        if not self._same_by:
            match.identity = ""
        elif all(identity_values):
            match.identity = compute_fingerprint(identity_values)
        for feed_name in self.listing_feed_names:
            if feed_name in rows_by_feed and not rows_by_feed[feed_name].error_message:
                match.signature = self._compute_signature(
                    match, rows_by_feed[feed_name], self.feeds[feed_name]
                )
                break

    def _read_value(self, rows: Sequence[FeedRow], field: str) -> str | None:
        """Return the first normalized value of `field`: "" if all are blank, and None if no row has it."""
        value = None
        for row in rows:
            text = row.get_text(field)
            if text is not None:
                value = self._normalize_value(field, text)
                if value:
                    break
        return value

    def _normalize_value(self, field: str, text: str) -> str:
        if field == "condition":
            return self._normalize_condition(text)
        if field != "barcode":
            return get_lookup_key(repair_text(text))
        if self._accepts_any_barcode:
            return get_barcode_key(text)
        # Unrelated items share invalid values such as "n/a".
        with suppress(ParseError):
            return get_barcode_key(parse_barcode(text))
        return ""

    def _find_condition(self, text: str) -> str:
        text = repair_text(text)
        return self._conditions.normalize_condition(text) or get_lookup_key(text)

    def _compute_signature(self, match: ItemMatch, row: FeedRow, feed: ItemFeed) -> str:
        """Return a hash that renumbering does not change, or "" if the row says too little for one."""
        if match.barcode:
            return compute_feed_fingerprint(match.barcode, match.condition, row.get_text("price"))
        if not row.get_text("title"):
            return ""
        keys_by_field = feed.mapping.cell_keys_by_field
        ignored_keys = {*keys_by_field.get("sku", ()), *keys_by_field.get("quantity", ())}
        return compute_feed_fingerprint(
            {normalize_header(key): cell for key, cell in row.cells.items() if key not in ignored_keys}
        )


def _open_feed(run: RunContext, view: FeedView) -> ItemFeed:
    schema = get_feed_state(run.db, view.name).schema
    assert schema
    return ItemFeed(
        get_row_store(run.config, view.name),
        ColumnMapping(view.config, schema),
        view.load_id,
        (view.mapping_fingerprint, schema.index_fingerprint),
    )

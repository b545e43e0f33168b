"""Assigns anomaly types to the decisions of a product mark, and provides their thresholds."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.model.product_content import SkuContent
from shelfsync.model.thresholds import Threshold
from shelfsync.offers.listing import Listing
from shelfsync.resources.products import anomalies, fields, rules
from shelfsync.resources.products.rules import ProductDecision
from shelfsync.store import cursors, holds, product_contents, suspect_feeds
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import PRODUCT

COLUMN_FILL_DAYS = 14


class ContentGuard:
    """Is valid for one set of loads. `begin_batch` must be called before a batch is decided."""

    def __init__(self, run: RunContext) -> None:
        self._db = run.db
        self._limits = run.config.guards
        self._may_be_replaced_by_feed: dict[str, bool] = {}

    def begin_batch(self, last_applied_by_sku: Mapping[str, SkuContent]) -> None:
        self._last_applied_by_sku = last_applied_by_sku
        self._detector = anomalies.AnomalyDetector(last_applied_by_sku.values())
        self._counted_products: set[tuple[str, str]] = set()

    def flag_update(self, decision: ProductDecision, listing: Listing, product_id: str) -> ProductDecision:
        """Return `decision` with the anomaly type of its change, and the feed that has caused it.

        The thresholds count products, so only the first variant of each gets a signal.
        """
        change, desired = decision.change, decision.desired_content
        if change is None or desired is None or change.anomaly_type == rules.ANOMALY_RULES_CHANGED:
            return decision
        last_applied = decision.last_applied_content or self._last_applied_by_sku[listing.sku]
        anomaly = self._detector.detect_anomaly(last_applied, desired)
        if change.anomaly_type == rules.ANOMALY_REGROUPED:
            anomaly = anomalies.ContentAnomaly(change.anomaly_type, "title")
        elif anomaly is None and change.anomaly_type:
            cleared_keys = last_applied.fields.keys() - desired.fields.keys()
            if self._reverts_column_fill(listing.sku, cleared_keys, last_applied):
                return decision._replace(change=replace(change, anomaly_type=None, anomaly_signal=None))
            feed_field = fields.get_field_spec(min(cleared_keys)).feed_field or "title"
            anomaly = anomalies.ContentAnomaly(change.anomaly_type, feed_field)
        if anomaly is None:
            return decision
        anomaly_type, feed_field = anomaly
        is_counted = (product_id, anomaly_type) in self._counted_products
        self._counted_products.add((product_id, anomaly_type))
        feed_names = listing.get_rows_by_feed(feed_field) or listing.get_rows_by_feed("title")
        change = replace(
            change,
            feed=next(iter(feed_names), ""),
            anomaly_type=anomaly_type,
            anomaly_signal=None if is_counted else anomaly_type,
        )
        return decision._replace(change=change)

    def _reverts_column_fill(self, sku: str, cleared_keys: set[str], last_applied: SkuContent) -> bool:
        """Return whether the cleared fields were blank until a recent file gave many SKUs the same value.

        No threshold holds a file that fills blank fields, so none must hold the file that corrects it.
        """
        if not all(self._detector.is_shared_value(key, last_applied) for key in cleared_keys):
            return False
        cutoff = clock.get_cutoff(days=COLUMN_FILL_DAYS)
        old_hashes = suspect_feeds.list_replaced_content_hashes(self._db, sku, cutoff)
        old_contents = (product_contents.get_content(self._db, old_hash) for old_hash in old_hashes)
        return any(cleared_keys.isdisjoint(content.fields) for content in old_contents)

    def flag_creation(self, decision: ProductDecision) -> ProductDecision:
        """Return `decision` with an anomaly type if another catalogue may have replaced its feed."""
        change, anomaly_type = decision.change, rules.ANOMALY_CATALOG_REPLACED
        if change is None or not self._may_be_replaced(change.feed):
            return decision
        change = replace(change, anomaly_type=anomaly_type, anomaly_signal=anomaly_type)
        return decision._replace(change=change)

    def iter_thresholds(self, feed_name: str) -> Iterator[Threshold]:
        yield from anomalies.build_content_thresholds(self._limits)
        if threshold := self._build_replacement_threshold(feed_name):
            yield threshold

    def _may_be_replaced(self, feed_name: str) -> bool:
        if feed_name not in self._may_be_replaced_by_feed:
            is_replaced = self._build_replacement_threshold(feed_name) is not None
            self._may_be_replaced_by_feed[feed_name] = is_replaced
        return self._may_be_replaced_by_feed[feed_name]

    def _build_replacement_threshold(self, feed_name: str) -> Threshold | None:
        """Return None if the feed is not replaced. Cheap tests come first, as counting reads all rows."""
        db = self._db
        position = (cursors.get_mark_cursor(db, PRODUCT) or cursors.Cursor()).get_position(feed_name)
        is_candidate = holds.has_had_hold(db, rules.ANOMALY_CATALOG_REPLACED, feed_name) or (
            suspect_feeds.has_mostly_changed_rows(db, feed_name, position)
        )
        if self._limits.rewritten_percent == 100 or not is_candidate:
            return None
        return anomalies.build_replacement_threshold(*suspect_feeds.count_linked_rows(db, feed_name))

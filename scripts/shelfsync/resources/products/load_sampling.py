"""Estimates from a sample, without queueing anything, whether unmarked loads exceed a content threshold."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

from shelfsync.model.thresholds import find_threshold_violation
from shelfsync.offers.view import open_feed_views
from shelfsync.resources.products.anomalies import CONTENT_ANOMALIES, build_content_thresholds
from shelfsync.resources.products.mark import ProductMarker
from shelfsync.store import cursors, suspect_feeds
from shelfsync.store.resource_types import PRODUCT

# The sample consists of ranges of adjacent rows, because a value that has moved is found in its neighbour.
SAMPLE_RANGE_COUNT = 20
SAMPLE_RANGE_LENGTH = 15
# An estimate is multiplied by this, to allow for the sampling error.
SAFETY_FACTOR = 2


def may_change_bulk_holds(marker: ProductMarker) -> bool:
    """Return whether a product mark may create or lift a bulk hold on a feed."""
    db = marker.db
    if any(hold.resource_type == PRODUCT.name for hold in suspect_feeds.list_feed_holds(db)):
        return True
    cursor = cursors.get_mark_cursor(db, PRODUCT) or cursors.Cursor()
    views = open_feed_views(db, marker.run.config)
    for feed_name in views.keys() & cursor.positions.keys():
        skus = list(views[feed_name].iter_skus_changed_since(cursor.get_position(feed_name)))
        if not _exceeds_threshold(marker, feed_name, dict.fromkeys(CONTENT_ANOMALIES, len(skus))):
            continue
        sample = _select_sample(skus)
        marker.use_feeds(views)
        signal_counts = Counter(change.anomaly_signal or "" for change in marker.preview_updates(sample))
        scale = 1 if len(sample) == len(skus) else SAFETY_FACTOR * len(skus) / len(sample)
        estimates = {signal: round(count * scale) for signal, count in signal_counts.items()}
        if _exceeds_threshold(marker, feed_name, estimates):
            return True
    return False


def _select_sample(skus: list[str]) -> list[str]:
    step = max(len(skus) // SAMPLE_RANGE_COUNT, SAMPLE_RANGE_LENGTH)
    return [sku for start in range(0, len(skus), step) for sku in skus[start : start + SAMPLE_RANGE_LENGTH]]


def _exceeds_threshold(marker: ProductMarker, feed_name: str, signal_counts: Mapping[str, int]) -> bool:
    thresholds = build_content_thresholds(marker.run.config.guards)
    count_population = partial(marker.count_population, feed_name)
    return bool(find_threshold_violation(thresholds, feed_name, Counter(signal_counts), 0, count_population))

"""Anomaly thresholds: how many similar changes a broken file explains better than normal trade does."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

# A feed with fewer rows than `guards.fewest` is suspect if this many, and more than this share, are affected.
SMALL_FEED_MIN_COUNT = 5
SMALL_FEED_PERCENT = 50


class Threshold(NamedTuple):
    """Is exceeded when at least `min_count` changes, and more than `max_percent` of all, have one of
    `signals`.
    """

    # A violation holds all changes of this type, including those without a signal.
    anomaly_type: str
    # A template with {count}, {total} and {feed}.
    message: str
    min_count: int = 1
    max_percent: float = 0
    # Defaults to `anomaly_type`.
    signals: Collection[str] = ()


def build_small_feed_threshold(threshold: Threshold) -> Threshold:
    """Return a copy of `threshold` that fewer changes exceed, provided that they are most of the feed."""
    return threshold._replace(
        min_count=SMALL_FEED_MIN_COUNT, max_percent=max(threshold.max_percent, SMALL_FEED_PERCENT)
    )


def find_threshold_violation(
    thresholds: Iterable[Threshold],
    feed: str,
    signal_counts: Counter[str],
    reviewed_count: int,
    count_population: Callable[[int], int],
) -> str | None:
    """Return the message of the first exceeded threshold, or None.

    `reviewed_count` changes were already approved or rejected. They still count, or reviewing a few would
    release the rest. `count_population(limit)` returns the base of the percentage, and may stop at `limit`.
    """
    for threshold in thresholds:
        signals = threshold.signals or [threshold.anomaly_type]
        count = sum(signal_counts[signal] for signal in signals) + reviewed_count
        if count < threshold.min_count or threshold.max_percent == 100:
            continue
        if not threshold.max_percent:
            return threshold.message.format(count=count, feed=feed)
        total = count_population(int(count * 100 / threshold.max_percent) + 1)
        if count * 100 > total * threshold.max_percent:
            limit = f"the limit is {threshold.max_percent:g}%, from {threshold.min_count:,} on"
            message = threshold.message.format(count=count, total=total, feed=feed)
            finding, separator, remedy = message.partition(": ")
            return f"{finding} ({limit}){separator}{remedy}"
    return None

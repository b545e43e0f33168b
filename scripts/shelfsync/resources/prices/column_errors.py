"""Recognizes a price column that was sorted on its own or filled with one value, however small the moves."""

from collections.abc import Sequence

from shelfsync.config.settings import GuardsConfig
from shelfsync.model.thresholds import SMALL_FEED_MIN_COUNT, Threshold
from shelfsync.resources.prices.guards import ANOMALY_BULK_REPRICING

# "" is the signal of a change that is too small for the other thresholds.
_ALL_SIGNALS = ("", "up", "down", "far up", "far down")


def build_column_threshold(limits: GuardsConfig, price_pairs: Sequence[tuple[int, int]]) -> Threshold | None:
    """Return a threshold if the pairs of old and new price have one of the two patterns, else None."""
    if len(price_pairs) < SMALL_FEED_MIN_COUNT:
        return None
    old_prices, new_prices = zip(*price_pairs, strict=True)
    if sorted(old_prices) == sorted(new_prices):
        finding = "would swap places: was the price column sorted on its own?"
    elif len(set(new_prices)) == 1 and len(set(old_prices)) >= SMALL_FEED_MIN_COUNT:
        finding = "would become the same: was the price column filled with one value?"
    else:
        return None
    message = f"{{count:,}} of the {{total:,}} prices of feed {{feed}} {finding}"
    return Threshold(
        ANOMALY_BULK_REPRICING, message, SMALL_FEED_MIN_COUNT, limits.shuffled_percent, _ALL_SIGNALS
    )

"""Patterns of a price column that was sorted on its own, or filled with one value."""

import pytest

from shelfsync.config.settings import GuardsConfig
from shelfsync.resources.prices.column_errors import build_column_threshold

PRICES = [1000, 1010, 1020, 1030, 1040]


@pytest.mark.parametrize(
    ("old_prices", "new_prices", "is_suspect"),
    [
        (PRICES, PRICES[1:] + PRICES[:1], True),
        (PRICES, [999] * 5, True),
        (PRICES, [price + 10 for price in PRICES], False),
        ([1000] * 5, [1020] * 5, False),
        (PRICES[:2], PRICES[1::-1], False),
    ],
)
def test_column_pattern(old_prices, new_prices, is_suspect):
    price_pairs = list(zip(old_prices, new_prices, strict=True))
    assert bool(build_column_threshold(GuardsConfig(), price_pairs)) == is_suspect

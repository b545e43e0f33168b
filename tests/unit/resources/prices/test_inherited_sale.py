"""A sale from before the link becomes a manual price only if the feed has the regular price."""

import pytest

from shelfsync.model.prices import PriceValue
from shelfsync.model.products import Variant
from shelfsync.resources.prices.rules import resolve_inherited_sale


@pytest.mark.parametrize(
    ("feed_price", "attributes", "is_forbidden", "expected_manual_price"),
    [
        (PriceValue(2990), {}, False, 1990),
        (PriceValue(3190, 0), {}, False, 1990),
        (PriceValue(2090), {}, False, None),
        (PriceValue(29900), {}, False, None),
        (PriceValue(2790, 2990), {}, False, None),
        (PriceValue(2990), {}, True, None),
        (PriceValue(2990), {"is_price_unverified": True}, False, None),
    ],
)
def test_sale_is_kept_against_the_regular_price(feed_price, attributes, is_forbidden, expected_manual_price):
    variant = Variant("A", price=1990, compare_at=2990, is_sale_inherited=True, **attributes)
    result = resolve_inherited_sale(variant, feed_price, is_forbidden=is_forbidden)
    assert (result.manual_price, result.is_sale_inherited) == (expected_manual_price, False)

"""Verifies that the app may read orders, for `doctor` and `selftest`."""

from shelfsync.core import clock
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import ORDERS_SCOPE, MissingScopeError
from shelfsync.shopify.lookups import parse_granted_scopes
from shelfsync.shopify.orders import OrderReader

# Older orders require the scope `read_all_orders`.
VISIBLE_ORDER_DAYS = 60


def verify_order_access(shop: ShopifyClient) -> bool:
    """Send the stock poll's query, and return whether it found an order. Raise `AccessDeniedError` if denied.

    Without an order the result is inconclusive: Shopify may check for protected customer data only when
    it has an order to return.
    """
    # Shopify's denial does not always name the scope, so check that first.
    if ORDERS_SCOPE not in parse_granted_scopes(shop.fetch_data("ShopCheck")):
        raise MissingScopeError(f"the scope {ORDERS_SCOPE}")
    lines = OrderReader(shop).fetch_lines(clock.get_cutoff(days=VISIBLE_ORDER_DAYS))
    return next(lines, None) is not None

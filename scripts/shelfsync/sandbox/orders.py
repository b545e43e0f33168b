"""Test data for the sales reports: orders with a customer, a discount and tax."""

from collections.abc import Mapping

from shelfsync.sandbox.order_actions import round_to_cents
from shelfsync.sandbox.order_model import Order
from shelfsync.sandbox.shop import Shop

ORDER_SCOPES = frozenset({"read_orders", "read_all_orders", "read_customers"})


def place_customer_order(
    shop: Shop,
    quantities_by_sku: Mapping[str, int],
    *,
    created_at: float | None = None,
    email: str | None = None,
    discount_percent: int = 0,
    tax_percent: int = 7,
    taxes_included: bool = True,
    currency: str | None = None,
    test: bool = False,
) -> Order:
    """Place an order like `Shop.place_order`, and add a customer, and a discount and tax on every line."""
    with shop.lock:
        order = shop.place_order(quantities_by_sku, created_at=created_at)
        order.email = email
        order.test = test
        order.currency = currency
        order.taxes_included = taxes_included
        tax_divisor = 100 + tax_percent if taxes_included else 100
        for line_item in order.line_items:
            subtotal = line_item.price * line_item.quantity
            line_item.discount = round_to_cents(subtotal * discount_percent / 100)
            line_item.tax = round_to_cents((subtotal - line_item.discount) * tax_percent / tax_divisor)
        return order

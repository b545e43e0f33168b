"""Resolvers that read orders with their refunds and fulfillments."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from zlib import crc32

from shelfsync.sandbox.errors import ApiError, Json
from shelfsync.sandbox.model import ProductVariant
from shelfsync.sandbox.order_model import Fulfillment, LineItem, Order, Refund
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry

resolvers = ResolverRegistry()

# Older orders require the scope `read_all_orders`.
MAX_VISIBLE_AGE_SECONDS = 60 * 86_400
_OPEN_STATUS_TERM = "status:open"
_SEARCH_TERM_PATTERN = re.compile(r"(id|created_at|updated_at):>='?([^']+)'?")


def _build_money_bag(amount: Decimal) -> Json:
    return {"shopMoney": {"amount": amount}}


def require_customer_data_level(context: FieldContext, level: int, type_name: str) -> None:
    if context.options.protected_customer_data_level < level:
        raise ApiError(
            f"This app is not approved to access the {type_name} object. "
            "See https://shopify.dev/docs/apps/launch/protected-customer-data for more details.",
            "ACCESS_DENIED",
        )


def _get_visible_since(context: FieldContext) -> float:
    """Return the creation time of the oldest order that the app may read."""
    return 0 if context.options.has_scope("read_all_orders") else context.now - MAX_VISIBLE_AGE_SECONDS


def _get_indexed_update_time(order: Order, context: FieldContext) -> float:
    """Return the update time that the search index has for `order`, or -inf if it lacks the order."""
    lag_seconds = context.options.order_search_lag_seconds
    if not lag_seconds:
        return order.updated_at
    update_times = (*order.earlier_update_times, order.updated_at)
    return max((time for time in update_times if time <= context.now - lag_seconds), default=-math.inf)


@resolvers.register("QueryRoot.orders", "read_orders")
def resolve_orders(_: None, context: FieldContext) -> Iterator[Order]:
    """Return the orders by creation time, filtered by terms such as `updated_at:>='2027-01-01T00:00:00Z'`.

    Releases up to 0.2 page with `sortKey: ID` and `id:>=1`, which need the option `rising_ids`.
    """
    require_customer_data_level(context, 1, "Order")
    terms = (context.args.get("query") or "").split()
    is_open_only = _OPEN_STATUS_TERM in terms
    lower_bounds: dict[str, float] = {}
    for term in terms:
        if term == _OPEN_STATUS_TERM:
            continue
        match = _SEARCH_TERM_PATTERN.fullmatch(term)
        if not match or (match[1] == "id" and not context.options.rising_ids):
            raise ApiError(f"The sandbox cannot search orders by {term!r}.")
        name, value = match.groups()
        lower_bounds[name] = int(value) if name == "id" else datetime.fromisoformat(value).timestamp()
    created_since = max(_get_visible_since(context), lower_bounds.get("created_at", 0))
    orders = context.shop.orders
    if context.args.get("sortKey") != "ID":
        orders = sorted(orders, key=lambda order: order.created_at)
    return (
        order
        for order in orders
        if order.created_at >= created_since
        and _get_indexed_update_time(order, context) >= lower_bounds.get("updated_at", 0)
        and (order.status == "open" or not is_open_only)
        and ("id" not in lower_bounds or int(order.local_id) >= lower_bounds["id"])
    )


@resolvers.register("QueryRoot.order", "read_orders")
def resolve_order(_: None, context: FieldContext) -> Order | None:
    """Return an order by id. This is not a search, so it does not lag."""
    require_customer_data_level(context, 1, "Order")
    order = context.shop.find_node(Order, context.args["id"])
    return order if order and order.created_at >= _get_visible_since(context) else None


@resolvers.register("QueryRoot.refund", "read_orders")
def resolve_refund(_: None, context: FieldContext) -> Refund | None:
    require_customer_data_level(context, 1, "Refund")
    return context.shop.find_node(Refund, context.args["id"])


@resolvers.register("QueryRoot.fulfillment", "read_orders")
def resolve_fulfillment(_: None, context: FieldContext) -> Fulfillment | None:
    require_customer_data_level(context, 1, "Fulfillment")
    return context.shop.find_node(Fulfillment, context.args["id"])


@resolvers.register("Order.email")
def resolve_email(order: Order, context: FieldContext) -> str | None:
    require_customer_data_level(context, 2, "Customer")
    return order.email


@resolvers.register("Order.processedAt")
def resolve_processed_at(order: Order, _: FieldContext) -> float:
    return order.created_at


@resolvers.register("Order.currencyCode")
def resolve_currency_code(order: Order, context: FieldContext) -> str:
    return order.currency or context.options.currency


@resolvers.register("Order.customer", "read_customers")
def resolve_customer(order: Order, context: FieldContext) -> Json | None:
    require_customer_data_level(context, 2, "Customer")
    return {"id": f"gid://shopify/Customer/{crc32(order.email.lower().encode())}"} if order.email else None


@resolvers.register("Order.refundDiscrepancySet")
def resolve_refund_discrepancy(order: Order, _: FieldContext) -> Json:
    return _build_money_bag(Decimal(0) - sum(refund.extra_amount for refund in order.refunds))


@resolvers.register("LineItem.vendor")
def resolve_vendor(line_item: LineItem, _: FieldContext) -> str:
    return line_item.variant.product.vendor


@resolvers.register("LineItem.isGiftCard")
def resolve_is_gift_card(line_item: LineItem, _: FieldContext) -> bool:
    return line_item.variant.product.product_type == "Gift Card"


@resolvers.register("LineItem.variant", "read_products")
def resolve_variant(line_item: LineItem, context: FieldContext) -> ProductVariant | None:
    return context.shop.find_node(ProductVariant, line_item.variant.id)


@resolvers.register("LineItem.originalUnitPriceSet")
def resolve_unit_price(line_item: LineItem, _: FieldContext) -> Json:
    return _build_money_bag(line_item.price)


@resolvers.register("LineItem.discountAllocations")
def resolve_discount_allocations(line_item: LineItem, _: FieldContext) -> list[Json]:
    return [{"allocatedAmountSet": _build_money_bag(line_item.discount)}] if line_item.discount else []


@resolvers.register("LineItem.taxLines")
def resolve_tax_lines(line_item: LineItem, _: FieldContext) -> list[Json]:
    return [{"priceSet": _build_money_bag(line_item.tax)}] if line_item.tax else []


@resolvers.register("Refund.totalRefundedSet")
def resolve_total_refunded(refund: Refund, _: FieldContext) -> Json:
    return _build_money_bag(refund.total)


@resolvers.register("Fulfillment.fulfillmentLineItems")
def resolve_fulfillment_line_items(fulfillment: Fulfillment, _: FieldContext) -> list[Json]:
    return [
        {"quantity": quantity, "lineItem": line_item}
        for line_item, quantity in fulfillment.quantities_by_line_item.items()
    ]

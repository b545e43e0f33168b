"""Checks what order routing assumes, on a second order. They run only if a feed has an `orders` section.

The order is left fulfilled. No customer is notified, and no supplier is contacted.
"""

from shelfsync.commands.selftest import order_checks
from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import CheckFailedError, CheckSkippedError, SelftestContext
from shelfsync.commands.selftest.mutation_senders import wait_until
from shelfsync.commands.selftest.stock_checks import set_available_quantity
from shelfsync.commands.selftest.temporary_resources import SELFTEST_TITLE
from shelfsync.model.routing import RemoteOrder, SendState, SupplierOrder, Tracking
from shelfsync.shopify.errors import AccessDeniedError
from shelfsync.shopify.fulfillments import create_fulfillment, update_tracking
from shelfsync.shopify.ids import parse_gid
from shelfsync.shopify.orders import OrderReader
from shelfsync.shopify.parsing import parse_timestamp
from shelfsync.shopify.routing import (
    fetch_orders_by_id,
    has_readable_address,
    require_routing_scopes,
    save_routing_records,
)

checks = CheckRegistry()

ORDERED_QUANTITY = 3
_TRACKINGS = (Tracking("SELFTEST1", carrier="DHL"), Tracking("SELFTEST2", carrier="DHL"))
_SUPPLIER_ORDERS = tuple(
    SupplierOrder(f"selftest-{letter}", "selftest", SendState.MANUAL, ()) for letter in "ABC"
)


@checks.register_check("The app may write orders and fulfillments, and read addresses", "no order is routed")
def check_routing_access(context: SelftestContext) -> bool:
    try:
        require_routing_scopes(context.shop)
        has_readable_address(context.shop)
    except AccessDeniedError as error:
        raise CheckFailedError(str(error)) from None
    return True


@checks.register_check(
    "A new order has a fulfillment order with its units, at the stocked location", "orders are not sent"
)
def check_open_units(context: SelftestContext) -> bool:
    if context.prompt_user is None:
        raise CheckSkippedError("the check needs an order: use --with-order")
    require_routing_scopes(context.shop)
    set_available_quantity(context, ORDERED_QUANTITY)
    context.prompt_user(
        f"For routing, create an order for {ORDERED_QUANTITY} units of {SELFTEST_TITLE!r} in the admin, "
        "with a discount of 100%. The selftest fulfils it."
    )
    timeout_seconds = order_checks.PROMPT_TIMEOUT_SECONDS + order_checks.MAX_SEARCH_LAG_SECONDS
    if not wait_until(lambda: _find_order(context), timeout_seconds):
        raise CheckSkippedError(f"no such order was found within {timeout_seconds // 60} minutes")
    expected_units = [(ORDERED_QUANTITY, parse_gid(context.location_gid))]
    return context.wait_until(
        lambda: (
            [(units.quantity, units.location_id) for units in _fetch_order(context).open_units]
            == expected_units
        )
    )


@checks.register_check(
    "An order's metafield is readable as soon as it is written", "sent orders are misreported"
)
def check_record_is_readable(context: SelftestContext) -> bool:
    _require_success(save_routing_records(context.shop, [(_fetch_order(context), _SUPPLIER_ORDERS[:1])]))
    return _fetch_order(context).supplier_orders == _SUPPLIER_ORDERS[:1]


@checks.register_check(
    "An order's metafield is not replaced under a null or outdated compareDigest",
    "an order can be sent twice",
)
def check_record_write_is_conditional(context: SelftestContext) -> bool:
    order = _fetch_order(context)
    _require_success(save_routing_records(context.shop, [(order, _SUPPLIER_ORDERS[:2])]))
    order_without_record = RemoteOrder(order.id, order.name, order.created_at)
    errors = [
        save_routing_records(context.shop, [(outdated_order, _SUPPLIER_ORDERS)])
        for outdated_order in (order, order_without_record)
    ]
    return all(errors) and _fetch_order(context).supplier_orders == _SUPPLIER_ORDERS[:2]


@checks.register_check(
    "A partial fulfillment is readable at once, with its units and tracking number",
    "a parcel can be fulfilled twice",
)
def check_partial_fulfillment(context: SelftestContext) -> bool:
    _require_success(_fulfil_units(context, 1, _TRACKINGS[:1]))
    order = _fetch_order(context)
    parcels = [
        (sum(item.quantities_by_line_id.values()), [tracking.key for tracking in item.trackings])
        for item in order.fulfillments
    ]
    open_quantity = sum(units.quantity for units in order.open_units)
    return parcels == [(1, [_TRACKINGS[0].key])] and open_quantity == ORDERED_QUANTITY - 1


@checks.register_check("A tracking update leaves each number that it lists", "further parcels lack tracking")
def check_tracking_update(context: SelftestContext) -> bool:
    fulfillments = _fetch_order(context).fulfillments
    if not fulfillments:
        raise CheckSkippedError("the order has no fulfillment")
    _require_success(update_tracking(context.shop, fulfillments[0].id, _TRACKINGS, should_notify=False))
    trackings = _fetch_order(context).fulfillments[0].trackings
    return {item.key for item in trackings} == {item.key for item in _TRACKINGS}


@checks.register_check(
    "A fulfillment of more units than are open is refused", "a parcel can be fulfilled twice"
)
def check_excess_fulfillment_is_refused(context: SelftestContext) -> bool:
    open_quantity = sum(units.quantity for units in _fetch_order(context).open_units)
    if not _fulfil_units(context, open_quantity + 1):
        return False
    _require_success(_fulfil_units(context, open_quantity))
    return True


def _find_order(context: SelftestContext) -> bool:
    """Store the id of an open order for `ORDERED_QUANTITY` temporary units, and return whether one exists."""
    variant_id = parse_gid(context.fetch_first_variant()["id"])
    created_at = parse_timestamp(context.fetch_product()["createdAt"])
    for line in OrderReader(context.shop).fetch_lines(created_at):
        if (line.variant_id, line.quantity, line.fulfilled_at) == (variant_id, ORDERED_QUANTITY, None):
            context.routed_order_id = line.order_id
    return bool(context.routed_order_id)


def _fetch_order(context: SelftestContext) -> RemoteOrder:
    order_id = context.routed_order_id
    order = fetch_orders_by_id(context.shop, [order_id])[order_id] if order_id else None
    if order is None:
        raise CheckSkippedError("the check needs an order: use --with-order")
    if len({units.line_id for units in order.open_units}) > 1:
        raise CheckSkippedError(f"order {order.name} also has other products, so it is left unchanged")
    return order


def _fulfil_units(
    context: SelftestContext, quantity: int, trackings: tuple[Tracking, ...] = ()
) -> str | None:
    """Fulfil `quantity` units of the order, and return any error of Shopify."""
    open_units = _fetch_order(context).open_units
    if not open_units:
        raise CheckSkippedError("the order has no open unit")
    return create_fulfillment(context.shop, {open_units[0]: quantity}, trackings, should_notify=False)


def _require_success(error: str | None) -> None:
    if error:
        raise CheckFailedError(f"Shopify's error: {error}")

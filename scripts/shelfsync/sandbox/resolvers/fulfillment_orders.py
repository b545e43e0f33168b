"""Resolvers for an order's address, risk and fulfillment orders, and for creating fulfillments."""

from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

from shelfsync.sandbox.errors import Json, UserError
from shelfsync.sandbox.model import Location, Node
from shelfsync.sandbox.order_model import Fulfillment, LineItem, Order
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.orders import require_customer_data_level
from shelfsync.sandbox.shop import Shop

resolvers = ResolverRegistry()

_WRITE_SCOPE = "write_merchant_managed_fulfillment_orders"
_RECOMMENDATIONS_BY_RISK_LEVEL = {"HIGH": "CANCEL", "MEDIUM": "INVESTIGATE", "LOW": "ACCEPT"}


@dataclass(slots=True, eq=False)
class FulfillmentOrder(Node):
    """The lines of `order` at one location. It is derived from the order, and so is its id."""

    order: Order
    location: Location
    lines: list[Json]

    @property
    def status(self) -> str:
        if not any(line["remainingQuantity"] for line in self.lines):
            return "CLOSED"
        if self.order.is_on_hold:
            return "ON_HOLD"
        return "IN_PROGRESS" if any(line["lineItem"].fulfilled_quantity for line in self.lines) else "OPEN"


def _get_location(shop: Shop, line_item: LineItem) -> Location:
    return line_item.level.location if line_item.level else shop.locations[0]


def _list_fulfillment_orders(shop: Shop, order: Order) -> list[FulfillmentOrder]:
    lines_by_location: dict[Location, list[Json]] = {}
    for line_item in order.line_items:
        lines_by_location.setdefault(_get_location(shop, line_item), []).append(
            {
                "id": f"gid://shopify/FulfillmentOrderLineItem/f{line_item.local_id}",
                "remainingQuantity": line_item.unfulfilled_quantity,
                "lineItem": line_item,
            }
        )
    return [
        FulfillmentOrder(f"{order.local_id}~{location.local_id}", order, location, lines)
        for location, lines in lines_by_location.items()
    ]


@resolvers.register("Order.closed")
def resolve_closed(order: Order, _: FieldContext) -> bool:
    return order.status != "open"


@resolvers.register("Order.risk")
def resolve_risk(order: Order, _: FieldContext) -> Json:
    recommendation = _RECOMMENDATIONS_BY_RISK_LEVEL.get(order.risk_level, "NONE")
    return {"recommendation": recommendation, "assessments": [{"riskLevel": order.risk_level}]}


@resolvers.register("Order.shippingAddress")
def resolve_shipping_address(order: Order, context: FieldContext) -> Json | None:
    require_customer_data_level(context, 2, "Customer")
    address = order.shipping_address
    if address is None:
        return None
    return address | {"name": " ".join(filter(None, (address.get("firstName"), address.get("lastName"))))}


@resolvers.register("Order.fulfillmentOrders")
def resolve_fulfillment_orders(order: Order, context: FieldContext) -> list[FulfillmentOrder]:
    """Return the order's fulfillment orders. Without their scope, Shopify omits them with no error."""
    has_scope = context.options.has_scope("read_merchant_managed_fulfillment_orders")
    return _list_fulfillment_orders(context.shop, order) if has_scope else []


@resolvers.register("FulfillmentOrder.assignedLocation")
def resolve_assigned_location(fulfillment_order: FulfillmentOrder, _: FieldContext) -> Json:
    return {"location": fulfillment_order.location}


@resolvers.register("FulfillmentOrder.deliveryMethod")
def resolve_delivery_method(fulfillment_order: FulfillmentOrder, _: FieldContext) -> Json:
    return {"methodType": fulfillment_order.order.delivery_method}


@resolvers.register("FulfillmentOrder.lineItems")
def resolve_fulfillment_order_lines(fulfillment_order: FulfillmentOrder, _: FieldContext) -> list[Json]:
    return fulfillment_order.lines


@resolvers.register("Fulfillment.location")
def resolve_fulfillment_location(fulfillment: Fulfillment, context: FieldContext) -> Location:
    return _get_location(context.shop, next(iter(fulfillment.quantities_by_line_item)))


def _find_fulfillment_order(shop: Shop, gid: str) -> FulfillmentOrder:
    order = shop.find_node(Order, gid.replace("/FulfillmentOrder/", "/Order/").partition("~")[0])
    for fulfillment_order in _list_fulfillment_orders(shop, order) if order else ():
        if fulfillment_order.id == gid:
            return fulfillment_order
    raise UserError("Fulfillment order does not exist.", ["fulfillment"])


@resolvers.register("Mutation.fulfillmentCreate", _WRITE_SCOPE)
def create_fulfillment(_: None, context: FieldContext) -> Json:
    """Fulfil the named lines, or all of them. A repeat succeeds for as long as enough units remain."""
    fulfillment_input = context.args["fulfillment"]
    quantities = Counter[LineItem]()
    orders_and_locations = set()
    for group in fulfillment_input["lineItemsByFulfillmentOrder"]:
        fulfillment_order = _find_fulfillment_order(context.shop, group["fulfillmentOrderId"])
        orders_and_locations.add((fulfillment_order.order, fulfillment_order.location))
        if fulfillment_order.status in ("CLOSED", "ON_HOLD"):
            status = fulfillment_order.status.lower()
            raise UserError(f"Fulfillment order has an unfulfillable status= {status}.", ["fulfillment"])
        line_items_by_id = {line["id"]: line["lineItem"] for line in fulfillment_order.lines}
        line_inputs = group.get("fulfillmentOrderLineItems")
        if not line_inputs:
            quantities.update({item: item.unfulfilled_quantity for item in line_items_by_id.values()})
        for line_input in line_inputs or ():
            if line_input["id"] not in line_items_by_id or line_input["quantity"] < 1:
                raise UserError("Invalid fulfillment order line item requested.", ["fulfillment"])
            quantities[line_items_by_id[line_input["id"]]] += line_input["quantity"]
    if len(orders_and_locations) != 1:
        raise UserError("All fulfillment orders must have the same order and location.", ["fulfillment"])
    if any(quantity > line_item.unfulfilled_quantity for line_item, quantity in quantities.items()):
        raise UserError("Invalid fulfillment order line item quantity requested.", ["fulfillment"])
    fulfillment = context.shop.fulfil_lines(orders_and_locations.pop()[0], +quantities)
    _set_tracking(fulfillment, fulfillment_input.get("trackingInfo") or {}, fulfillment_input)
    return {"fulfillment": fulfillment}


@resolvers.register("Mutation.fulfillmentTrackingInfoUpdate", _WRITE_SCOPE)
def update_tracking(_: None, context: FieldContext) -> Json:
    fulfillment = context.shop.find_node(Fulfillment, context.args["fulfillmentId"])
    if fulfillment is None:
        raise UserError("Fulfillment does not exist.", ["fulfillmentId"])
    _set_tracking(fulfillment, context.args["trackingInfoInput"], context.args)
    return {"fulfillment": fulfillment}


def _set_tracking(fulfillment: Fulfillment, tracking_input: Json, arguments: Json) -> None:
    """Replace the tracking, and count an e-mail if `arguments` has `notifyCustomer`."""
    fulfillment.tracking_info = [
        {"company": tracking_input.get("company"), "number": number, "url": url}
        for number, url in zip_longest(tracking_input.get("numbers") or (), tracking_input.get("urls") or ())
    ]
    fulfillment.notification_count += bool(arguments.get("notifyCustomer"))

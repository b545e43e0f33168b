"""Reads orders for routing, and writes the metafield that records their supplier orders."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import msgspec

from shelfsync.core.batching import iter_batches
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.model.routing import OpenUnits, RemoteFulfillment, RemoteOrder, SupplierOrder, Tracking
from shelfsync.shopify.documents import load_document
from shelfsync.shopify.errors import JsonObject, MissingScopeError, format_errors, is_max_cost_exceeded
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid, parse_gid

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

ROUTING_SCOPES = ("write_orders", "write_merchant_managed_fulfillment_orders")
MAX_RECORDS_PER_REQUEST = 25
ORDERS_PER_ID_REQUEST = 25
# The page sizes that fit most orders, and Shopify's maximum.
_DEFAULT_PAGE_SIZES = {"fulfillmentOrders": 2, "lines": 7}
_MAX_PAGE_SIZES = {"fulfillmentOrders": MAX_LIST_LENGTH, "lines": MAX_LIST_LENGTH}
_MAX_SEARCH_PAGES = 100
# The requested cost of one order at the default page sizes, by `with_parcels`.
_READ_COSTS = {True: 30, False: 20}
# `metafieldsSet` costs this once, and again for each order.
_RECORD_COST = 10
_ADDRESS_KEYS_BY_FIELD = {
    "name": "name",
    "first_name": "firstName",
    "last_name": "lastName",
    "company": "company",
    "address1": "address1",
    "address2": "address2",
    "zip": "zip",
    "city": "city",
    "province": "province",
    "province_code": "provinceCode",
    "country": "country",
    "country_code": "countryCodeV2",
    "phone": "phone",
}
_DIGESTED_FIELDS = ("name", "company", "address1", "address2", "zip", "city", "province_code", "country_code")

# By order id. None is an order that is deleted, or older than the app may read.
OrdersById = dict[str, RemoteOrder | None]


class _RoutingRecord(msgspec.Struct):
    """The value of the metafield. `order_id` exposes a record that was copied to another order."""

    order_id: str
    supplier_orders: tuple[SupplierOrder, ...]


def fetch_order_pages(
    shop: "ShopifyClient", creation_times_by_id: Mapping[str, str], *, with_parcels: bool = True
) -> Iterator[OrdersById]:
    """Yield each of the orders once, in pages that are read on demand.

    A page of a search costs about as much as a few orders by id. So many orders are taken from a search of
    the open ones, and only the rest is read by id. Without `with_parcels`, the fulfillments of an order
    that has no record have only their id and status.
    """
    remaining_ids = dict.fromkeys(creation_times_by_id)
    page_size, cursor = MAX_LIST_LENGTH, None
    for _ in range(min(len(remaining_ids) // ORDERS_PER_ID_REQUEST, _MAX_SEARCH_PAGES)):
        # A stored creation time may be rounded up.
        start_time = datetime.fromisoformat(min(creation_times_by_id.values())) - timedelta(seconds=1)
        search = f"status:open created_at:>='{start_time:%Y-%m-%dT%H:%M:%SZ}'"
        body = _send_query(shop, page_size=page_size, with_parcels=with_parcels, search=search, after=cursor)
        if is_max_cost_exceeded(body):
            page_size //= 2
            continue
        connection = shop.extract_data(body, "RoutingOrders")["orders"]
        page: OrdersById = {}
        for node in connection["nodes"]:
            order_id = parse_gid(node["id"])
            if order_id in remaining_ids:
                del remaining_ids[order_id]
                page[order_id] = _complete_order(shop, node)
        yield page
        if len(remaining_ids) < ORDERS_PER_ID_REQUEST or not connection["pageInfo"]["hasNextPage"]:
            break
        cursor = connection["pageInfo"]["endCursor"]
    for order_ids in iter_batches(remaining_ids, ORDERS_PER_ID_REQUEST):
        yield fetch_orders_by_id(shop, order_ids, with_parcels=with_parcels)


def fetch_orders_by_id(
    shop: "ShopifyClient", order_ids: Sequence[str], *, with_parcels: bool = True
) -> OrdersById:
    gids = [format_gid("Order", order_id) for order_id in order_ids]
    body = _send_query(shop, gids, with_parcels=with_parcels)
    if len(order_ids) > 1 and is_max_cost_exceeded(body):
        middle_index = len(order_ids) // 2
        first_half = fetch_orders_by_id(shop, order_ids[:middle_index], with_parcels=with_parcels)
        return first_half | fetch_orders_by_id(shop, order_ids[middle_index:], with_parcels=with_parcels)
    nodes = shop.extract_data(body, "RoutingOrders")["nodes"]
    return {
        order_id: _complete_order(shop, node) if node else None
        for order_id, node in zip(order_ids, nodes, strict=True)
    }


def require_routing_scopes(shop: "ShopifyClient") -> None:
    """Raise `MissingScopeError` unless the app has all of `ROUTING_SCOPES`."""
    # This imports `requests`, which the reports do not need.
    from shelfsync.shopify.lookups import parse_granted_scopes

    granted_scopes = parse_granted_scopes(shop.fetch_data("ShopCheck"))
    missing_scopes = [scope for scope in ROUTING_SCOPES if scope not in granted_scopes]
    if missing_scopes:
        raise MissingScopeError(" and ".join(f"the scope {scope}" for scope in missing_scopes))


def has_readable_address(shop: "ShopifyClient") -> bool:
    """Return whether one of a few orders has an address. Raise `AccessDeniedError` if that is denied."""
    body = _send_query(shop, page_size=ORDERS_PER_ID_REQUEST, with_parcels=False)
    return any(
        node["shippingAddress"] for node in shop.extract_data(body, "RoutingOrders")["orders"]["nodes"]
    )


def save_routing_records(
    shop: "ShopifyClient", records: Sequence[tuple[RemoteOrder, Sequence[SupplierOrder]]]
) -> str | None:
    """Replace each order's supplier orders, unless one has changed since it was read. Return any error.

    After an error the records may still have been written, by a request whose response was lost.
    """
    metafields = [
        {
            "ownerId": format_gid("Order", order.id),
            "namespace": "shelfsync",
            "key": "supplier_orders",
            "type": "json",
            "value": msgspec.json.encode(_RoutingRecord(order.id, tuple(supplier_orders))).decode(),
            "compareDigest": order.record_digest,
        }
        for order, supplier_orders in records
    ]
    body = shop.send_request(
        load_document("RoutingRecordsSet"),
        {"metafields": metafields},
        expected_cost=_RECORD_COST * (1 + len(records)),
    )
    payload = next(iter((body.get("data") or {}).values()), None)
    errors = body.get("errors") or (payload or {}).get("userErrors")
    if errors:
        return format_errors(errors)
    return "the response has no result" if payload is None else None


def _send_query(
    shop: "ShopifyClient",
    gids: Sequence[str] = (),
    *,
    page_size: int = 1,
    with_parcels: bool = True,
    **variables: object,
) -> JsonObject:
    """Read the orders `gids`, or without any a page of `page_size` search results."""
    defaults = {"isSearch": not gids, "orders": page_size, "ids": gids, "withParcels": with_parcels}
    # The cost of a connection grows with the logarithm of its page size.
    cost = 2 + _READ_COSTS[with_parcels] * (len(gids) or max(int(2 * math.log(page_size or 1)), 1))
    return shop.send_request(
        load_document("RoutingOrders"), defaults | _DEFAULT_PAGE_SIZES | variables, expected_cost=cost
    )


def _complete_order(shop: "ShopifyClient", node: JsonObject) -> RemoteOrder | None:
    """Parse `node`, after reading it again in full if it has more pages or lacks parcels that matter."""
    if not (node["fulfillmentOrders"]["nodes"] or node["cancelledAt"]):
        # Either they do not exist yet, or Shopify has omitted them for lack of a scope.
        require_routing_scopes(shop)
    lacks_parcels = node["metafield"] and not all(map(_has_parcel, node["fulfillments"]))
    if lacks_parcels or _has_more_pages(node):
        body = _send_query(shop, [node["id"]], with_parcels=True, **_MAX_PAGE_SIZES)
        (node,) = shop.extract_data(body, "RoutingOrders")["nodes"]
    return parse_order(node) if node else None


def _has_parcel(fulfillment_node: JsonObject) -> bool:
    return "fulfillmentLineItems" in fulfillment_node


def _has_more_pages(node: JsonObject) -> bool:
    connections = [
        node["fulfillmentOrders"],
        *(fulfillment_order["lineItems"] for fulfillment_order in node["fulfillmentOrders"]["nodes"]),
        *(fulfillment["fulfillmentLineItems"] for fulfillment in filter(_has_parcel, node["fulfillments"])),
    ]
    return any(connection["pageInfo"]["hasNextPage"] for connection in connections)


def parse_order(node: JsonObject) -> RemoteOrder:
    """Convert a node with the selection of the fragment `RoutingOrder`."""
    order_id, metafield = parse_gid(node["id"]), node["metafield"]
    read_error = f"it has more than {MAX_LIST_LENGTH} lines" if _has_more_pages(node) else None
    record = _RoutingRecord(order_id, ())
    try:
        if metafield:
            record = msgspec.json.decode(metafield["value"], type=_RoutingRecord)
    except msgspec.DecodeError:
        read_error = "its metafield shelfsync.supplier_orders was edited, so what was sent is unknown"
    risk_levels = {assessment["riskLevel"] for assessment in node["risk"]["assessments"]}
    address = _parse_address(node)
    return RemoteOrder(
        order_id,
        node["name"],
        f"{datetime.fromisoformat(node['createdAt']):%Y-%m-%d %H:%M:%S}.000",
        tuple(_iter_open_units(node)),
        tuple(map(_parse_fulfillment, node["fulfillments"])),
        payment_status=(node["displayFinancialStatus"] or "unknown").lower(),
        is_cancelled=node["cancelledAt"] is not None,
        is_archived=node["closed"],
        is_test=node["test"],
        is_risky=node["risk"]["recommendation"] in ("CANCEL", "INVESTIGATE")
        or bool(risk_levels & {"HIGH", "MEDIUM"}),
        is_risk_pending="PENDING" in risk_levels,
        is_edit_requested=node["displayRequestedEditStatus"] == "REQUESTED",
        address=address,
        address_digest=compute_fingerprint([order_id, *map(address.get, _DIGESTED_FIELDS)]),
        supplier_orders=record.supplier_orders if record.order_id == order_id else (),
        record_digest=metafield["compareDigest"] if metafield else None,
        read_error=read_error,
    )


def _parse_address(node: JsonObject) -> dict[str, str]:
    address = node["shippingAddress"]
    if not (address and address["address1"]):
        return {}
    values = {field: address[key] or "" for field, key in _ADDRESS_KEYS_BY_FIELD.items()}
    return values | {"email": node["email"] or ""}


def _parse_location_id(owner: JsonObject) -> str:
    return parse_gid(owner["location"]["id"]) if owner["location"] else ""


def _iter_open_units(node: JsonObject) -> Iterator[OpenUnits]:
    for fulfillment_order in () if node["cancelledAt"] else node["fulfillmentOrders"]["nodes"]:
        status, delivery_method = fulfillment_order["status"], fulfillment_order["deliveryMethod"]
        if status in ("CLOSED", "CANCELLED"):
            continue
        for line in fulfillment_order["lineItems"]["nodes"]:
            if line["remainingQuantity"] > 0:
                yield OpenUnits(
                    parse_gid(line["lineItem"]["id"]),
                    line["remainingQuantity"],
                    _parse_location_id(fulfillment_order["assignedLocation"]),
                    parse_gid(fulfillment_order["id"]),
                    parse_gid(line["id"]),
                    is_on_hold=status not in ("OPEN", "IN_PROGRESS"),
                    is_for_shipping=not delivery_method or delivery_method["methodType"] == "SHIPPING",
                )


def _parse_fulfillment(node: JsonObject) -> RemoteFulfillment:
    is_cancelled = node["status"] in ("CANCELLED", "ERROR", "FAILURE")
    if not _has_parcel(node):
        return RemoteFulfillment(parse_gid(node["id"]), {}, is_cancelled=is_cancelled)
    quantities: dict[str, int] = {}
    for line in node["fulfillmentLineItems"]["nodes"]:
        line_id = parse_gid(line["lineItem"]["id"])
        quantities[line_id] = quantities.get(line_id, 0) + (line["quantity"] or 0)
    trackings = (
        Tracking(info["number"] or "", info["url"] or "", info["company"] or "")
        for info in node["trackingInfo"]
    )
    return RemoteFulfillment(
        parse_gid(node["id"]),
        quantities,
        tuple(tracking for tracking in trackings if tracking.key),
        _parse_location_id(node),
        is_cancelled=is_cancelled,
    )

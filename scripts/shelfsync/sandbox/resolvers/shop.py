"""Resolvers for node lookup, and for the shop's settings, access scopes and locations."""

from dataclasses import replace

from shelfsync.sandbox.errors import ApiError, Json
from shelfsync.sandbox.model import MAX_OPTIONS, OWN_APP, AppInstallation, Location, Node
from shelfsync.sandbox.order_model import Order
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.orders import resolve_order

resolvers = ResolverRegistry()


def _find_node(context: FieldContext, gid: str) -> Node | None:
    if not gid.startswith("gid://shopify/"):
        raise ApiError(f"Invalid global id '{gid}'", "INVALID_VARIABLE")
    node = context.shop.find_node(Node, gid)
    if isinstance(node, Order):
        return resolve_order(None, replace(context, args={"id": gid}))
    return node


@resolvers.register("QueryRoot.node")
def resolve_node(_: None, context: FieldContext) -> Node | None:
    return _find_node(context, context.args["id"])


@resolvers.register("QueryRoot.nodes")
def resolve_nodes(_: None, context: FieldContext) -> list[Node | None]:
    return [_find_node(context, gid) for gid in context.args["ids"]]


@resolvers.register("QueryRoot.shop")
def resolve_shop(_: None, context: FieldContext) -> Json:
    options = context.options
    return {
        "id": f"gid://shopify/Shop/{options.shop_id}",
        "name": "Sandbox Books",
        "myshopifyDomain": "sandbox.myshopify.com",
        "currencyCode": options.currency,
        "ianaTimezone": options.time_zone,
        "taxesIncluded": options.taxes_included,
        "resourceLimits": {"maxProductOptions": MAX_OPTIONS, "maxProductVariants": options.max_variants},
    }


@resolvers.register("QueryRoot.currentAppInstallation")
def resolve_app_installation(_: None, context: FieldContext) -> AppInstallation:
    return context.shop.app_installation


@resolvers.register("AppInstallation.app")
def resolve_installed_app(_: AppInstallation, _context: FieldContext) -> object:
    return OWN_APP


@resolvers.register("AppInstallation.accessScopes")
def resolve_access_scopes(_: AppInstallation, context: FieldContext) -> list[Json]:
    read_scopes = {scope.replace("write_", "read_") for scope in context.options.scopes}
    return [{"handle": scope} for scope in sorted(read_scopes.union(context.options.scopes))]


@resolvers.register("QueryRoot.locations")
def resolve_locations(_: None, context: FieldContext) -> list[Location]:
    return [
        location
        for location in context.shop.locations
        if (location.is_active or context.args["includeInactive"])
        and (not location.is_fulfillment_service or context.args["includeLegacy"])
    ]


@resolvers.register("Location.name", "read_locations")
def resolve_location_name(location: Location, _: FieldContext) -> str:
    return location.name

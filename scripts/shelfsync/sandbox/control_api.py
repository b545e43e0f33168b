"""The routes under /sandbox/, for inspecting the shop and placing orders with a tool such as curl."""

from shelfsync.sandbox.backend import Backend
from shelfsync.sandbox.errors import Json
from shelfsync.sandbox.http_server import Request, SandboxResponse
from shelfsync.sandbox.model import ProductVariant
from shelfsync.sandbox.shop import Shop


def handle_products_request(backend: Backend, request: Request) -> SandboxResponse:
    """Respond with a summary of every variant, or of those that match the query parameter `sku`."""
    shop, sku = backend.shop, request.query.get("sku")
    with shop.lock:
        variants = shop.list_variants_with_sku(sku) if sku else shop.iter_variants()
        return SandboxResponse.json([_summarize_variant(shop, variant) for variant in variants])


def handle_stats_request(backend: Backend, _: Request) -> SandboxResponse:
    """Respond with the numbers of products and orders, and the request counters."""
    shop = backend.shop
    return SandboxResponse.json({"products": len(shop.products), "orders": len(shop.orders), **backend.stats})


def handle_order_request(backend: Backend, request: Request) -> SandboxResponse:
    """Place, fulfil or cancel an order for the parameter `sku`, and respond with the variant's summary."""
    shop = backend.shop
    parameters = request.query | (request.json() or request.parse_form())
    sku = str(parameters.get("sku", ""))
    try:
        variant = shop.get_variant(sku)
        if request.path.endswith("sell"):
            shop.sell_units(sku, int(str(parameters.get("quantity", 1))))
        elif request.path.endswith("fulfil"):
            shop.fulfil_order(sku)
        else:
            shop.cancel_order(sku)
    except LookupError as error:
        return SandboxResponse.json({"error": str(error)}, 404)
    except ValueError as error:
        return SandboxResponse.json({"error": str(error)}, 422)
    with shop.lock:
        return SandboxResponse.json(_summarize_variant(shop, variant))


def _summarize_variant(shop: Shop, variant: ProductVariant) -> Json:
    product = variant.product
    levels = [level for level in variant.inventory_item.levels if level.is_active]
    return {
        "sku": variant.sku,
        "title": product.title,
        "status": product.status,
        "price": f"{variant.price:.2f}",
        "compare_at": None if variant.compare_at_price is None else f"{variant.compare_at_price:.2f}",
        "available": sum(level.available for level in levels),
        "on_hand": sum(level.on_hand for level in levels),
        "for_sale": shop.can_sell(variant),
        "tags": product.tags,
        "collections": [
            collection.title for collection in shop.collections if collection.has_product(product)
        ],
    }

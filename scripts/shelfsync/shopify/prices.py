"""Reads the current prices of variants from the shop, and builds the input that writes them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shelfsync.core.money import format_cents, parse_cents
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import Variant
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient


def fetch_prices_by_sku(shop: "ShopifyClient", variants: Iterable[Variant]) -> dict[str, PriceValue]:
    """Return the current price and compare-at price of the linked `variants`, omitting deleted ones.

    Each result has the variant's last applied cost and sale.
    """
    variants_by_gid = {format_gid("ProductVariant", variant.variant_id): variant for variant in variants}
    prices_by_sku = {}
    for gid, node in shop.fetch_nodes_by_id("Variants", list(variants_by_gid), MAX_LIST_LENGTH).items():
        if node:
            variant = variants_by_gid[gid]
            compare_at = parse_cents(node["compareAtPrice"] or "0")
            prices_by_sku[variant.sku] = replace(
                variant.last_applied_price, price=parse_cents(node["price"]), compare_at=compare_at
            )
    return prices_by_sku


def build_price_input(price_value: PriceValue) -> JsonObject:
    """Return the fields of a variant input for the parts of `price_value` that are not None."""
    fields: JsonObject = {}
    if price_value.price is not None:
        fields["price"] = format_cents(price_value.price)
    if price_value.compare_at is not None:
        fields["compareAtPrice"] = format_cents(price_value.compare_at) if price_value.compare_at else None
    if price_value.cost is not None:
        fields["inventoryItem"] = {"cost": format_cents(price_value.cost)}
    return fields

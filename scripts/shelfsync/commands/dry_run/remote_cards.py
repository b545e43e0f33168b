"""Reads what the preview's cards show of existing products. The feed's values may never have been written."""

from collections.abc import Iterable

from shelfsync.resources.products import fields
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid, is_dry_run_id, parse_gid

# The metafields that `ProductCards` selects.
METAFIELD_KEYS = frozenset({fields.AUTHOR.key, fields.CONDITION.key, fields.LANGUAGE.key})
PRODUCTS_PER_REQUEST = 50


def fetch_card_nodes_by_id(client: ShopifyClient, product_ids: Iterable[str]) -> dict[str, JsonObject | None]:
    """Return the `ProductCards` node of those `product_ids` that the dry run has not created."""
    gids = [format_gid("Product", product_id) for product_id in product_ids if not is_dry_run_id(product_id)]
    nodes_by_gid = client.fetch_nodes_by_id("ProductCards", gids, PRODUCTS_PER_REQUEST)
    return {parse_gid(gid): node for gid, node in nodes_by_gid.items()}


def read_metafield(node: JsonObject, key: str) -> fields.Metafield | None:
    """Return the value of one of `METAFIELD_KEYS`."""
    metafield = node[key.partition(".")[2]]
    return [metafield["type"], metafield["value"]] if metafield else None


def read_cover_url(node: JsonObject) -> str:
    """Return the URL of the product's first media, or "" if that is not a processed image."""
    images = (media.get("image") for media in node["media"]["nodes"])
    return next((image["url"] for image in images if image), "")

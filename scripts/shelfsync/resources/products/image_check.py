"""Checks whether Shopify has fetched the images that were sent.

Shopify fetches an image asynchronously, so the mutation that adds a dead link returns no error.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shelfsync.core.batching import iter_batches
from shelfsync.db.database import open_transaction
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid, parse_gid
from shelfsync.store import product_images
from shelfsync.store.context import RunContext
from shelfsync.store.product_images import STATUS_UNCHECKED

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

PRODUCTS_PER_REQUEST = 25
MEDIA_PER_TRANSACTION = 2000
# Stored in `images.status`.
_STATUS_MISSING = "not on the product"


def fetch_media_by_product_id(shop: "ShopifyClient", product_ids: list[str]) -> dict[str, list[JsonObject]]:
    """Return each product's media nodes. A deleted product has none."""
    gids = [format_gid("Product", product_id) for product_id in product_ids]
    nodes_by_gid = shop.fetch_nodes_by_id("ProductMedia", gids, PRODUCTS_PER_REQUEST)
    return {parse_gid(gid): node["media"]["nodes"] if node else [] for gid, node in nodes_by_gid.items()}


def check_image_uploads(run: RunContext) -> None:
    """Read and store the status of every unchecked image, and log those that have failed."""
    skus_by_product_id = product_images.get_unchecked_skus_by_product_id(run.db)
    if not skus_by_product_id:
        return
    with connect_to_shop(run) as shop:
        if len(skus_by_product_id) < run.config.shop.bulk_from:
            media_by_product_id = fetch_media_by_product_id(shop, list(skus_by_product_id))
            media = (
                (product_id, node) for product_id, nodes in media_by_product_id.items() for node in nodes
            )
            _save_statuses(run, skus_by_product_id, media)
        else:
            _save_statuses(run, skus_by_product_id, _export_all_media(shop))


def _export_all_media(shop: "ShopifyClient") -> Iterator[tuple[str, JsonObject]]:
    """Yield (product id, media node) for the whole shop, from a bulk query."""
    from shelfsync.shopify.bulk import run_bulk_query
    from shelfsync.shopify.documents import load_document

    for line in run_bulk_query(shop, load_document("ExportMedia")):
        if "__parentId" in line:
            yield parse_gid(line["__parentId"]), line


def _save_statuses(
    run: RunContext, skus_by_product_id: dict[str, list[str]], media: Iterable[tuple[str, JsonObject]]
) -> None:
    """Update the unchecked images of the given SKUs from (product id, media node) pairs."""
    product_ids_without_media = set(skus_by_product_id)
    for media_batch in iter_batches(media, MEDIA_PER_TRANSACTION):
        with open_transaction(run.db):
            for product_id, node in media_batch:
                product_ids_without_media.discard(product_id)
                for sku in skus_by_product_id.get(product_id, ()):
                    _save_media_status(run, sku, node)
    with open_transaction(run.db):
        for product_id, skus in skus_by_product_id.items():
            for sku in skus:
                _save_missing_images(run, sku, has_other_media=product_id not in product_ids_without_media)


def _save_media_status(run: RunContext, sku: str, node: JsonObject) -> None:
    """Store the id and the status of `node` with the SKU's unchecked image that it belongs to, if any."""
    for image in product_images.list_images(run.db, sku):
        if image.status != STATUS_UNCHECKED or not image.find_media_node([node]):
            continue
        status: str | None = STATUS_UNCHECKED
        if node["status"] == "READY":
            status = None
        elif node["status"] == "FAILED":
            status = ", ".join(error["code"] for error in node["mediaErrors"]) or "FAILED"
            run.log.warning(f"The product is without an image: Shopify got {status} for {image.url}", sku)
        product_images.save_images(run.db, [replace(image, media_id=node["id"], status=status)])


def _save_missing_images(run: RunContext, sku: str, *, has_other_media: bool) -> None:
    """Save the final status of the SKU's unchecked images that match no media.

    Shopify may delete failed media before they are read. If the product `has_other_media`, the merchant is
    assumed to have replaced the image.
    """
    images = product_images.list_images(run.db, sku)
    missing_images = [image for image in images if image.status == STATUS_UNCHECKED and not image.media_id]
    status = None if has_other_media else _STATUS_MISSING
    product_images.save_images(run.db, (replace(image, status=status) for image in missing_images))
    if missing_images and not has_other_media:
        run.log.warning(f"The product is without an image: the one that was sent is {_STATUS_MISSING}.", sku)

"""Finds the images that shelfsync added to a product with several variants, and has since replaced."""

from collections.abc import Sequence
from functools import partial

from shelfsync.db.sql import Db
from shelfsync.resources.products import fields
from shelfsync.resources.products.update import ContentUpdate
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.ids import format_gid, parse_gid
from shelfsync.store import product_contents, product_groups, product_images
from shelfsync.store.product_images import ImageRecord


def list_replaced_images(db: Db, product_id: str) -> list[ImageRecord]:
    """Return the product's added images whose URL is in no variant's last applied content."""
    skus = [
        variant.sku for variant in product_groups.get_variants_by_product_id(db, [product_id])[product_id]
    ]
    contents = product_contents.get_last_applied_by_sku(db, skus).values()
    used_urls = {url for content in contents for url in fields.IMAGES.get_value(content) or ()}
    return [
        image for image in product_images.list_product_images(db, product_id) if image.url not in used_urls
    ]


def find_removable_media(db: Db, shop: ShopifyClient, updates: Sequence[ContentUpdate]) -> None:
    """Set `removable_media_ids` of `updates`: the replaced media, except those that another variant shows."""
    product_ids = {update.product.id for update in updates}
    images_by_product_id = {product_id: list_replaced_images(db, product_id) for product_id in product_ids}
    ids_to_fetch = [product_id for product_id, images in images_by_product_id.items() if images]
    links_by_product_id = dict(shop.run_in_parallel(partial(_fetch_media_links, shop), ids_to_fetch))
    for update in updates:
        images = images_by_product_id[update.product.id]
        nodes = filter(None, (image.find_media_node(update.remote.media_nodes) for image in images))
        links = links_by_product_id.get(update.product.id, ())
        shown_ids = {media_id for variant_id, media_id in links if variant_id != update.variant.variant_id}
        update.remote.removable_media_ids = sorted({node["id"] for node in nodes} - shown_ids)


def _fetch_media_links(shop: ShopifyClient, product_id: str) -> list[tuple[str, str]]:
    """Return the variant id and the media id of each variant of the product that shows an image."""
    links: list[tuple[str, str]] = []
    cursor = None
    while product := shop.fetch_field(
        "VariantMediaLinks", id=format_gid("Product", product_id), after=cursor
    ):
        for node in product["variants"]["nodes"]:
            links += [(parse_gid(node["id"]), media["id"]) for media in node["media"]["nodes"]]
        page_info = product["variants"]["pageInfo"]
        if not page_info["hasNextPage"]:
            break
        cursor = page_info["endCursor"]
    return links

"""Reads the storefront state that the merchant can change: titles, images and what is published."""

from msgspec.structs import replace

from shelfsync.db.database import open_transaction
from shelfsync.resources.publication.rules import has_hidden_tag, is_published_manually
from shelfsync.shopify import bulk
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.documents import load_document
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid, parse_gid
from shelfsync.shopify.lookups import fetch_online_store_publication_id
from shelfsync.store import storefront, variant_visibility, write_history
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.storefront import StorefrontProduct


def refresh_storefront_products(run: RunContext) -> None:
    """Export all products into `shop_pages`, with one bulk query."""
    products_by_gid: dict[str, StorefrontProduct] = {}
    first_unreflected_write_id = write_history.get_first_unresolved_write_id(run.db)
    with connect_to_shop(run) as shop:
        for node in bulk.run_bulk_query(shop, load_document("ExportPages")):
            # Each image is a node of its own, which follows that of its product.
            parent_gid = node.get("__parentId")
            if parent_gid is None:
                products_by_gid[node["id"]] = StorefrontProduct(
                    product_id=parse_gid(node["id"]),
                    title=node["title"],
                    has_image=False,
                    is_published=node["publishedAt"] is not None,
                    is_tagged_hidden=has_hidden_tag(node["tags"]),
                )
            elif node["status"] != "FAILED":
                products_by_gid[parent_gid] = replace(products_by_gid[parent_gid], has_image=True)
    with open_transaction(run.db):
        storefront.replace_storefront_products(run.db, products_by_gid.values(), first_unreflected_write_id)


def refresh_draft_variants(run: RunContext) -> None:
    """Find the draft variants that the merchant has published, and manage them like any other from now on."""
    skus_by_gid = {
        format_gid("ProductVariant", variant_id): sku
        for variant_id, sku in variant_visibility.get_draft_skus_by_variant_id(run.db).items()
    }
    if not skus_by_gid:
        return
    with connect_to_shop(run) as shop:
        publication_id = fetch_online_store_publication_id(shop)
        nodes_by_gid = shop.fetch_nodes_by_id(
            "VariantStates", list(skus_by_gid), MAX_LIST_LENGTH, publicationId=publication_id
        )
    published_skus = [
        skus_by_gid[gid]
        for gid, node in nodes_by_gid.items()
        if node and is_published_manually(node["publishedOnPublication"])
    ]
    with open_transaction(run.db):
        variant_visibility.clear_draft_flags(run.db, published_skus)
        emit_event(run.db, Event.VARIANT_PUBLISHED, published_skus)

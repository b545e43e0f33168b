"""Reads from the shop which products the merchant has added to the configured collections."""

from collections.abc import Mapping, Set

from shelfsync.db.sql import Db
from shelfsync.shopify import bulk
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.documents import load_document
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid, parse_gid
from shelfsync.store import collection_memberships

CollectionIdsByProductId = Mapping[str, frozenset[str]]


def fetch_collection_sizes(shop: ShopifyClient, collection_ids: Set[str]) -> object:
    """Return the collections' product counts, as an opaque value for a fingerprint.

    This is a cheap check for manual changes. It misses a swap, and Shopify may stop counting at 10,000.
    """
    # Sorted only so that equal sets have equal fingerprints.
    collection_gids = [format_gid("Collection", collection_id) for collection_id in sorted(collection_ids)]
    return shop.fetch_nodes_by_id("CollectionSizes", collection_gids, MAX_LIST_LENGTH)


def fetch_manual_memberships(
    db: Db, shop: ShopifyClient, collection_ids: Set[str]
) -> CollectionIdsByProductId:
    """Export the shop's memberships, and return for each product those in `collection_ids`.

    A product that is still in a collection to which shelfsync added it is omitted, because its other
    memberships may be a consequence of that one.
    """
    if not collection_ids:
        return {}
    memberships: dict[str, frozenset[str]] = {}
    # Products with equal collections share one set, which saves 200 bytes per product.
    interned_id_sets: dict[frozenset[str], frozenset[str]] = {}
    for node in bulk.run_bulk_query(shop, load_document("ExportMemberships")):
        # A line with a parent is a collection of that product.
        if "__parentId" not in node:
            continue
        collection_id = parse_gid(node["id"])
        if collection_id in collection_ids:
            product_id = parse_gid(node["__parentId"])
            id_set = memberships.get(product_id, frozenset()) | {collection_id}
            memberships[product_id] = interned_id_sets.setdefault(id_set, id_set)
    if memberships:
        for product_id, collection_id in collection_memberships.iter_managed_memberships(db):
            if collection_id in memberships.get(product_id, ()):
                del memberships[product_id]
    return memberships

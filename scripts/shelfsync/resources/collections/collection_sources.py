"""Reads a collection's sources, and chooses or creates the one to which shelfsync adds products.

In Shopify's API, a collection consists of sources. A source has conditions, and selections (individually
added products). Apps on older API versions probably cannot see a collection that has a second source, or
selections beside a condition. A manual collection therefore keeps its single source.
"""

from collections.abc import Iterable
from typing import NamedTuple

from shelfsync.core.errors import ShelfsyncError
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject, UnknownOutcomeError, format_errors
from shelfsync.shopify.ids import format_gid, parse_gid
from shelfsync.shopify.mutations import send_mutations

MANAGED_SOURCE_TITLE = "shelfsync"
# Shopify allows no empty source, so a source without selections has a condition on this unused tag.
PLACEHOLDER_TAG = "shelfsync-placeholder"
COLLECTIONS_PER_REQUEST = 20
MAX_ATTEMPTS = 5


class CollectionSource(NamedTuple):
    """One source of a collection in the shop."""

    id: str
    # Whether shelfsync created it.
    is_managed: bool
    # Whether it has no condition except the placeholder, and this app may add whole products to it.
    is_manual: bool
    placeholder_condition_id: str | None
    # Set if the source has exactly one selection and no condition.
    sole_product_gid: str | None


class RemoteCollection(NamedTuple):
    """A collection in the shop, with its sources."""

    title: str
    sources_by_id: dict[str, CollectionSource]

    @property
    def managed_source(self) -> CollectionSource | None:
        return next((source for source in self.sources_by_id.values() if source.is_managed), None)

    @property
    def writable_source(self) -> CollectionSource | None:
        """The source to add products to: the managed one, or else the first manual one."""
        manual_sources = (source for source in self.sources_by_id.values() if source.is_manual)
        return self.managed_source or next(manual_sources, None)


def fetch_collections_by_id(
    shop: ShopifyClient, collection_ids: Iterable[str]
) -> dict[str, RemoteCollection]:
    """Return the collections with `collection_ids`, omitting deleted ones."""
    collection_gids = [format_gid("Collection", collection_id) for collection_id in collection_ids]
    nodes_by_gid = shop.fetch_nodes_by_id("CollectionSources", collection_gids, COLLECTIONS_PER_REQUEST)
    return {parse_gid(gid): _parse_collection(node) for gid, node in nodes_by_gid.items() if node}


def create_managed_source(shop: ShopifyClient, collection_id: str) -> CollectionSource:
    """Add a source named `MANAGED_SOURCE_TITLE` to the collection, and return it.

    The mutation is not idempotent, so after an unknown outcome it is repeated only if the source is missing.
    """
    variables = {"id": format_gid("Collection", collection_id), "title": MANAGED_SOURCE_TITLE}
    for _ in range(MAX_ATTEMPTS):
        try:
            (response,) = send_mutations(shop, "CollectionSourceCreate", [variables], is_idempotent=False)
            if response.errors:
                raise ShelfsyncError(
                    f"Shopify refused to add a source to collection {collection_id}: "
                    f"{format_errors(response.errors)}"
                )
            is_confirmed = response.payload is not None
        except UnknownOutcomeError:
            is_confirmed = False
        collection = fetch_collections_by_id(shop, [collection_id]).get(collection_id)
        if collection and collection.managed_source:
            return collection.managed_source
        if is_confirmed:
            break
    raise ShelfsyncError(
        f"Cannot add the source {MANAGED_SOURCE_TITLE!r} to collection {collection_id}. The next run retries."
    )


def _parse_collection(node: JsonObject) -> RemoteCollection:
    sources = map(_parse_source, node["sources"])
    return RemoteCollection(node["title"], {source.id: source for source in sources})


def _parse_source(node: JsonObject) -> CollectionSource:
    inclusion = node.get("inclusion") or {"conditions": [], "selections": {"nodes": []}}
    conditions = inclusion["conditions"]
    selections = inclusion["selections"]["nodes"]
    has_only_placeholder = [condition.get("values") for condition in conditions] == [[PLACEHOLDER_TAG]]
    is_editable = node.get("targetType") == "PRODUCTS" and not node["shareable"]
    return CollectionSource(
        node["id"],
        is_managed=is_editable and node["title"] == MANAGED_SOURCE_TITLE,
        is_manual=is_editable and (has_only_placeholder or not conditions),
        placeholder_condition_id=conditions[0]["id"] if has_only_placeholder else None,
        sole_product_gid=selections[0]["product"]["id"] if len(selections) == 1 and not conditions else None,
    )

"""Finds and deletes the objects that a selftest creates. Fixed names let any later selftest delete them."""

from typing import NamedTuple

from shelfsync.commands.selftest.mutation_senders import wait_for_last_bulk_mutation
from shelfsync.core.errors import ShelfsyncError
from shelfsync.resources.products import fields, mutation_inputs
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject, format_errors
from shelfsync.shopify.lookups import has_selftest_tag
from shelfsync.shopify.mutations import send_mutations

SELFTEST_TITLE = "shelfsync selftest (safe to delete)"
SELFTEST_SKU = "shelfsync-selftest"
SELFTEST_HANDLE = mutation_inputs.build_product_handle(SELFTEST_TITLE, SELFTEST_SKU)
SELFTEST_NAMESPACE = "shelfsync_selftest"
# Differs from the import's key, so that the sync does not treat the product as one that it created.
SELFTEST_METAFIELD_KEY = f"{SELFTEST_NAMESPACE}.sku"


class _Deletion(NamedTuple):
    """The mutation that deletes one temporary object."""

    label: str
    mutation_name: str
    variables: JsonObject


def build_product_identifier(value: str = SELFTEST_SKU) -> JsonObject:
    """Return the `identifier` argument that selects a product by the selftest's custom id `value`."""
    return {"customId": {**fields.build_metafield_identifier(SELFTEST_METAFIELD_KEY), "value": value}}


def fetch_selftest_product(shop: ShopifyClient) -> JsonObject | None:
    """Return the temporary product, or None. It is read by handle, because the search index lags."""
    product: JsonObject | None = shop.fetch_field(
        "SelftestProduct", handle=SELFTEST_HANDLE, namespace=SELFTEST_NAMESPACE
    )
    return product if product and has_selftest_tag(product) else None


def delete_selftest_resources(shop: ShopifyClient) -> list[str]:
    """Delete all objects that a selftest has created, and return their labels."""
    wait_for_last_bulk_mutation(shop)
    deletions = _list_deletions(shop)
    errors = []
    for deletion in deletions:
        errors += send_mutations(shop, deletion.mutation_name, [deletion.variables])[0].errors
    # A deletion that is retried after a lost response returns an error, so check what still exists.
    remaining_labels = [deletion.label for deletion in _list_deletions(shop)] if errors else []
    if remaining_labels:
        raise ShelfsyncError(
            f"The selftest's {' and '.join(remaining_labels)} could not be deleted "
            f"({format_errors(errors)}): run `shelfsync selftest --clean-up`, "
            f"or delete {SELFTEST_TITLE!r} in the admin."
        )
    return [deletion.label for deletion in deletions]


def _list_deletions(shop: ShopifyClient) -> list[_Deletion]:
    """Return a deletion for each temporary object that exists in the shop."""
    deletions: list[_Deletion] = []
    product = fetch_selftest_product(shop)
    if product:
        deletions.append(_Deletion("product", "SelftestProductDelete", {"id": product["id"]}))
    for collection in shop.fetch_all_pages("Collections"):
        if collection["title"] == SELFTEST_TITLE:
            deletions.append(_Deletion("collection", "SelftestCollectionDelete", {"id": collection["id"]}))
    identifier = fields.build_metafield_identifier(SELFTEST_METAFIELD_KEY)
    if any(
        definition["key"] == identifier["key"]
        for definition in shop.fetch_all_pages("MetafieldDefinitions", namespace=SELFTEST_NAMESPACE)
    ):
        deletions.append(_Deletion("metafield definition", "SelftestDefinitionDelete", identifier))
    return deletions

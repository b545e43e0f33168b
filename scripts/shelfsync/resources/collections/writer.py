"""Adds products to collections and removes them. It removes only memberships that shelfsync added.

Each round adds or removes one membership per product, so a change of several takes several rounds.
"""

import time
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.engine.merge import merge_set
from shelfsync.engine.writer import Writer, group_into_batches
from shelfsync.model.changes import PendingChange
from shelfsync.model.collections import CollectionsValue
from shelfsync.model.products import Product
from shelfsync.resources.collections.collection_sources import (
    MANAGED_SOURCE_TITLE,
    CollectionSource,
    RemoteCollection,
    create_managed_source,
    fetch_collections_by_id,
)
from shelfsync.shopify import bulk
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid, parse_gid
from shelfsync.shopify.mutations import MutationResponse, send_mutations
from shelfsync.store import collection_memberships, products, queue
from shelfsync.store.collection_memberships import Membership
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import COLLECTIONS

ADD_MEMBERSHIPS_MUTATION = "CollectionAdd"
REMOVE_MEMBERSHIPS_MUTATION = "CollectionRemove"
# Removes a source's only product, and adds the placeholder condition.
REMOVE_LAST_MEMBERSHIP_MUTATION = "CollectionRemoveLast"
MAX_JOB_POLLS = 30


class _MembershipUpdate(NamedTuple):
    """The addition of one product to one collection, or its removal."""

    collection_id: str
    # The source to remove the product from. None for an addition, whose source is chosen per batch.
    removal_source_id: str | None
    product_id: str
    write: Write[CollectionsValue]


class CollectionsWriter(Writer[CollectionsValue]):
    """Writes collection memberships as selections of a collection source."""

    resource_type = COLLECTIONS
    round_size = 10_000
    # Shopify does not document whether it accepts concurrent updates of one collection, or a repeated one.
    is_sequential = True
    non_idempotent_mutations = (ADD_MEMBERSHIPS_MUTATION, REMOVE_MEMBERSHIPS_MUTATION)

    def build_batches(self, changes: list[PendingChange[CollectionsValue]]) -> list[Batch[CollectionsValue]]:
        """Return the next membership update of each change, and delete the changes that need none."""
        products_by_sku = products.get_products_by_sku(self.db, [change.sku for change in changes])
        collections_by_id = self._fetch_affected_collections(changes, products_by_sku.values())
        managed_sources = self._load_managed_sources(list(products_by_sku.values()), collections_by_id)
        desired_ids_by_product_id = {
            products_by_sku[change.sku].id: change.value.ids & collections_by_id.keys() for change in changes
        }
        # A membership that already exists is the merchant's, and must stay when it is no longer desired.
        manual_memberships = self._fetch_existing_memberships(
            (product_id, collection_id)
            for product_id, desired_ids in desired_ids_by_product_id.items()
            for collection_id in desired_ids - managed_sources[product_id].keys()
        )

        updates = []
        satisfied_values_by_sku = {}
        for change in changes:
            product = products_by_sku[change.sku]
            source_ids_by_collection_id = managed_sources[product.id]
            desired_ids = desired_ids_by_product_id[product.id]
            current_ids = source_ids_by_collection_id.keys() | {
                collection_id
                for collection_id in desired_ids
                if (product.id, collection_id) in manual_memberships
            }
            merge = merge_set(source_ids_by_collection_id.keys(), desired_ids, current_ids)
            if not (merge.to_add or merge.to_remove):
                satisfied_values_by_sku[change.sku] = change.value
                continue
            # Additions come first. Among them any order works, and a fixed one gives fuller batches.
            collection_id = min(merge.to_add or merge.to_remove)
            new_value = CollectionsValue.from_ids(current_ids ^ {collection_id})
            write = Write.from_change(change, CollectionsValue(product.collections), new_value)
            removal_source_id = source_ids_by_collection_id.get(collection_id)
            updates.append(_MembershipUpdate(collection_id, removal_source_id, product.id, write))

        with open_transaction(self.db):
            collection_memberships.save_membership_sources(self.db, dict.fromkeys(manual_memberships))
            self._discard_satisfied_changes(satisfied_values_by_sku)
        groups = group_into_batches(updates, lambda update: (update.collection_id, update.removal_source_id))
        return [
            self._build_batch(group, collections_by_id[collection_id]) for (collection_id, _), group in groups
        ]

    def _fetch_affected_collections(
        self, changes: list[PendingChange[CollectionsValue]], changed_products: Iterable[Product]
    ) -> dict[str, RemoteCollection]:
        """Return the collections that `changes` desire, and those last applied to `changed_products`."""
        values = {change.value for change in changes}
        values.update(CollectionsValue(product.collections) for product in changed_products)
        collection_ids = {collection_id for value in values for collection_id in value.ids}
        return fetch_collections_by_id(self.shop, collection_ids)

    def _load_managed_sources(
        self, changed_products: list[Product], collections_by_id: Mapping[str, RemoteCollection]
    ) -> dict[str, dict[str, str]]:
        """Return the source id of each membership that shelfsync added, by product id and collection id.

        A membership whose source was deleted no longer exists, and is omitted.
        """
        product_ids = [product.id for product in changed_products]
        recorded_sources = collection_memberships.get_membership_sources(self.db, product_ids)
        managed_sources: dict[str, dict[str, str]] = {product_id: {} for product_id in product_ids}
        for product in changed_products:
            for collection_id in CollectionsValue(product.collections).ids & collections_by_id.keys():
                collection = collections_by_id[collection_id]
                # A membership without a recorded source is in the managed source.
                default_source_id = collection.managed_source.id if collection.managed_source else None
                source_id = recorded_sources.get((product.id, collection_id), default_source_id)
                if source_id and source_id in collection.sources_by_id:
                    managed_sources[product.id][collection_id] = source_id
        return managed_sources

    def _fetch_existing_memberships(self, memberships: Iterable[Membership]) -> set[Membership]:
        """Return those of `memberships` that exist in the shop."""
        existing_memberships: set[Membership] = set()
        for collection_id, group in group_into_batches(memberships, lambda membership: membership[1]):
            product_gids = [format_gid("Product", product_id) for product_id, _ in group]
            membership_flags = self._fetch_membership_flags(
                format_gid("Collection", collection_id), product_gids
            )
            existing_memberships.update(
                (parse_gid(gid), collection_id) for gid, is_member in membership_flags.items() if is_member
            )
        return existing_memberships

    def _fetch_membership_flags(self, collection_gid: str, product_gids: list[str]) -> dict[str, bool]:
        """Return whether each of `product_gids` is in the collection. Deleted products are omitted."""
        nodes_by_gid = self.shop.fetch_nodes_by_id(
            "InCollection", product_gids, MAX_LIST_LENGTH, collectionId=collection_gid
        )
        return {gid: node["inCollection"] for gid, node in nodes_by_gid.items() if node}

    def _discard_satisfied_changes(self, values_by_sku: dict[str, CollectionsValue]) -> None:
        """Record `values_by_sku` as applied, and delete their changes unless a mark replaced them."""
        self._save_applied_collections(values_by_sku)
        satisfied_changes = [
            change
            for change in queue.list_changes(self.db, COLLECTIONS, values_by_sku)
            if change.desired_value == values_by_sku[change.sku]
        ]
        pending.complete_changes(self.db, COLLECTIONS, satisfied_changes)

    def _build_batch(
        self, updates: list[_MembershipUpdate], collection: RemoteCollection
    ) -> Batch[CollectionsValue]:
        """Return one mutation for `updates`, which share their collection and their removal source.

        For additions, create a source if `collection` has no writable one, and record the source.
        """
        collection_id = updates[0].collection_id
        removal_source_id = updates[0].removal_source_id
        writes = [update.write for update in updates]
        selections = [{"productId": format_gid("Product", update.product_id)} for update in updates]
        variables: JsonObject = {"id": format_gid("Collection", collection_id), "picks": selections}
        if removal_source_id:
            return Batch(REMOVE_MEMBERSHIPS_MUTATION, variables | {"sourceId": removal_source_id}, writes)
        source = collection.writable_source or self._create_source(collection_id, collection)
        if source.placeholder_condition_id:
            variables["placeholders"] = [source.placeholder_condition_id]
        # Later batches of this round must not create the source, or delete its placeholder, again.
        collection.sources_by_id[source.id] = source._replace(placeholder_condition_id=None)
        with open_transaction(self.db):
            collection_memberships.save_membership_sources(
                self.db, {(update.product_id, collection_id): source.id for update in updates}
            )
        return Batch(ADD_MEMBERSHIPS_MUTATION, variables | {"sourceId": source.id}, writes)

    def _create_source(self, collection_id: str, collection: RemoteCollection) -> CollectionSource:
        """Create the managed source, and log a warning if `collection` has other sources."""
        source = create_managed_source(self.shop, collection_id)
        if collection.sources_by_id:
            self.run.log.warning(
                f"Collection {collection.title!r} had no hand-picked source, so shelfsync added a second "
                f"source, {MANAGED_SOURCE_TITLE!r}. Apps on older API versions may no longer see the "
                "collection."
            )
        return source

    def verify_response(self, batch: Batch[CollectionsValue], response: MutationResponse) -> MutationResponse:
        """Resolve the errors that are not a fault of `batch`, and wait for Shopify's asynchronous job."""
        if response.errors and self._is_last_selection_removal(batch):
            (response,) = send_mutations(
                self.shop, REMOVE_LAST_MEMBERSHIP_MUTATION, [batch.variables], is_idempotent=False
            )
        if not response.errors:
            return self._wait_for_job(response)
        # Shopify may report an error for adding a product that is already selected.
        if len(batch.writes) == 1 and all(self._fetch_applied_flags(batch)):
            return MutationResponse({}, [])
        return response

    def _is_last_selection_removal(self, batch: Batch[CollectionsValue]) -> bool:
        """Return whether `batch` removes only the sole product of a source, which Shopify refuses.

        A larger batch that would empty its source is refused too, and is bisected down to this case.
        """
        if batch.mutation != REMOVE_MEMBERSHIPS_MUTATION or len(batch.writes) > 1:
            return False
        collection_id = parse_gid(batch.variables["id"])
        collection = fetch_collections_by_id(self.shop, [collection_id]).get(collection_id)
        source = collection.sources_by_id.get(batch.variables["sourceId"]) if collection else None
        return source is not None and source.sole_product_gid == batch.variables["picks"][0]["productId"]

    def _wait_for_job(self, response: MutationResponse) -> MutationResponse:
        """Return `response` once its job, if any, is done, or an unknown outcome after `MAX_JOB_POLLS`."""
        job = (response.payload or {}).get("job")
        for interval_seconds in islice(bulk.iter_poll_intervals(), MAX_JOB_POLLS):
            if not job or job["done"]:
                return response
            time.sleep(interval_seconds)
            # A job that Shopify no longer returns counts as done.
            job = job | (self.shop.fetch_field("JobStatus", id=job["id"]) or {"done": True})
        return MutationResponse(None, [])

    def confirm_batch(self, batch: Batch[CollectionsValue], payload: JsonObject) -> None:
        self._confirm_writes(batch.writes)

    def recover_batches(self, batches: list[Batch[CollectionsValue]]) -> list[Batch[CollectionsValue]]:
        """Read from the shop which writes were applied. Confirm those, and requeue the others."""
        for batch in batches:
            outcomes = list(zip(batch.writes, self._fetch_applied_flags(batch), strict=True))
            with open_transaction(self.db):
                self.outbox.delete_batch(batch)
                self._confirm_writes([write for write, is_applied in outcomes if is_applied])
                self.outbox.requeue_writes([write for write, is_applied in outcomes if not is_applied])
        return []

    def _fetch_applied_flags(self, batch: Batch[CollectionsValue]) -> list[bool]:
        """Return, for each write of `batch`, whether the shop shows its result."""
        product_gids = [selection["productId"] for selection in batch.variables["picks"]]
        membership_flags = self._fetch_membership_flags(batch.variables["id"], product_gids)
        is_addition = batch.mutation == ADD_MEMBERSHIPS_MUTATION
        return [membership_flags.get(gid) == is_addition for gid in product_gids]

    def _confirm_writes(self, writes: list[Write[CollectionsValue]]) -> None:
        self._save_applied_collections({write.sku: write.new for write in self.outbox.confirm_writes(writes)})

    def _save_applied_collections(self, values_by_sku: dict[str, CollectionsValue]) -> None:
        products_by_sku = products.get_products_by_sku(self.db, values_by_sku)
        updated_products = (
            replace(product, collections=values_by_sku[sku].collections)
            for sku, product in products_by_sku.items()
        )
        products.save_products(self.db, updated_products)

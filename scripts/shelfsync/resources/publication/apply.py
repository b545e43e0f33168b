"""Publishes and unpublishes products and variants in the Online Store."""

from contextlib import suppress
from functools import cached_property, partial

from shelfsync.core.locks import LockTimeoutError, acquire_lock
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.engine import pending
from shelfsync.engine.apply import apply_changes
from shelfsync.engine.marking import mark_changed_skus, refresh_queued_changes
from shelfsync.engine.writer import Writer
from shelfsync.model.changes import PendingChange, Priority, ValueT
from shelfsync.model.publication import PageValue, VisibilityValue
from shelfsync.resources.publication import rules
from shelfsync.resources.publication.mark import VariantVisibilityMarker, mark_restocked_products
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid
from shelfsync.store import cursors, dirty_skus, products, queue, storefront, variant_visibility, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import PAGE, VISIBILITY

PRODUCTS_PER_REQUEST = 100
# A variant is unpublished only after another one has been published, which takes a second pass.
VISIBILITY_PASS_COUNT = 2


def apply_product_publication(run: RunContext, deadline: float, max_priority: int = Priority.LOW) -> None:
    """Send the queued product changes up to `max_priority`, until `deadline`."""
    # If another run holds the lock, that run sends the high-priority changes first.
    with suppress(LockTimeoutError), acquire_lock(run.home.state_directory, "apply_pages"):
        refresh_queue = partial(_clear_dirty_products, run.db)
        apply_changes(run, ProductPublicationWriter, refresh_queue, deadline, max_priority=max_priority)


def republish_restocked_products(run: RunContext, deadline: float) -> None:
    """Publish the hidden products that have stock again. The stock run calls this after its writes."""
    if storefront.has_hidden_products(run.db):
        mark_restocked_products(run.db)
        apply_product_publication(run, deadline, Priority.HIGH)


def apply_variant_visibility(run: RunContext, deadline: float) -> None:
    """Mark and send the variant changes. Does nothing if `products.group_by` has never been set."""
    if not (run.config.has_variant_groups() or cursors.get_mark_cursor(run.db, VISIBILITY)):
        return
    for _ in range(VISIBILITY_PASS_COUNT):
        with open_transaction(run.db):
            dirty_skus.insert_dirty_siblings(run.db, VISIBILITY)
        marker = VariantVisibilityMarker(run)
        mark_changed_skus(marker)
        if not apply_changes(
            run, VariantPublicationWriter, partial(refresh_queued_changes, marker), deadline
        ):
            return


def _clear_dirty_products(db: Db) -> None:
    """Clear the dirty flags, which would block sending. No feed row decides these changes."""
    if skus := dirty_skus.list_dirty_skus(db, PAGE):
        dirty_skus.clear_dirty_skus(db, PAGE, skus)


class PublicationWriter(Writer[ValueT]):
    """Writes the publication of one type of subject, with one mutation for each write."""

    batches_per_request = 20

    @cached_property
    def publication_id(self) -> str:
        """The id of the Online Store's publication."""
        # This imports `requests`, which an idle run does not need.
        from shelfsync.shopify.lookups import fetch_online_store_publication_id

        return fetch_online_store_publication_id(self.shop)

    def build_batches(self, changes: list[PendingChange[ValueT]]) -> list[Batch[ValueT]]:
        return [
            Batch(mutation.name, mutation.variables, [write]) for mutation, write in self.plan_writes(changes)
        ]

    def confirm_batch(self, batch: Batch[ValueT], payload: JsonObject) -> None:
        for write in self.outbox.confirm_writes(batch.writes):
            self.save_confirmed_write(write)

    def plan_writes(self, changes: list[PendingChange[ValueT]]) -> list[tuple[rules.Mutation, Write[ValueT]]]:
        """Return the next mutation and its write for each of `changes`, and discard those that need none."""
        raise NotImplementedError

    def save_confirmed_write(self, write: Write[ValueT]) -> None:
        """Save the state that the subject of `write` now has in the shop."""
        raise NotImplementedError


class ProductPublicationWriter(PublicationWriter[PageValue]):
    """Reads each product's state before every step, so that the merchant's own changes are kept."""

    resource_type = PAGE
    # Small rounds keep a restocked product from waiting while thousands are hidden.
    round_size = 200

    def plan_writes(
        self, changes: list[PendingChange[PageValue]]
    ) -> list[tuple[rules.Mutation, Write[PageValue]]]:
        products_by_sku = products.get_products_by_sku(self.db, [change.sku for change in changes])
        gids_by_sku = {sku: format_gid("Product", product.id) for sku, product in products_by_sku.items()}
        nodes_by_gid = self.shop.fetch_nodes_by_id(
            "PageStates", list(gids_by_sku.values()), PRODUCTS_PER_REQUEST, publicationId=self.publication_id
        )
        planned_writes = []
        with open_transaction(self.db):
            # Another run may have replaced the changes during the request.
            for change in queue.list_changes(self.db, PAGE, gids_by_sku):
                gid = gids_by_sku[change.sku]
                step, is_hidden = None, False
                # The node of a deleted product is None.
                if node := nodes_by_gid[gid]:
                    is_published, is_tagged = (
                        node["publishedOnPublication"],
                        rules.has_hidden_tag(node["tags"]),
                    )
                    is_hidden = is_tagged and not is_published
                    step = rules.plan_product_step(
                        gid, self.publication_id, change.value, is_published=is_published, is_tagged=is_tagged
                    )
                if step:
                    write = Write.from_change(change, step.old_state, step.new_state)
                    planned_writes.append((step.mutation, write))
                    continue
                pending.discard_changes(self.db, PAGE, [change.key])
                if not is_hidden:
                    storefront.delete_hidden_product(self.db, products_by_sku[change.sku].id)
        return planned_writes

    def save_confirmed_write(self, write: Write[PageValue]) -> None:
        if write.new == rules.STATE_PUBLISHED:
            for product in products.get_products_by_sku(self.db, [write.sku]).values():
                storefront.delete_hidden_product(self.db, product.id)


class VariantPublicationWriter(PublicationWriter[VisibilityValue]):
    """Publishes or unpublishes a variant in one step."""

    resource_type = VISIBILITY
    supports_bulk = True

    def plan_writes(
        self, changes: list[PendingChange[VisibilityValue]]
    ) -> list[tuple[rules.Mutation, Write[VisibilityValue]]]:
        variants_by_sku = variants.get_variants_by_sku(self.db, [change.sku for change in changes])
        planned_writes = []
        for change in changes:
            should_publish = bool(change.value.shown)
            gid = format_gid("ProductVariant", variants_by_sku[change.sku].variant_id)
            mutation = rules.build_publication_mutation(
                gid, self.publication_id, should_publish=should_publish
            )
            write = Write.from_change(change, VisibilityValue(not should_publish), change.value)
            planned_writes.append((mutation, write))
        return planned_writes

    def save_confirmed_write(self, write: Write[VisibilityValue]) -> None:
        variant_visibility.update_visibility(self.db, [write.sku], is_published=bool(write.new.shown))
        if write.new.shown:
            emit_event(self.db, Event.VARIANT_PUBLISHED, [write.sku])

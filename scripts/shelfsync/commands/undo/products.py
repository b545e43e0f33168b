"""Reverts a run's product writes: restores fields, archives created products and hides added variants."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.commands.reports.change_formatting import FieldChange, format_field_changes
from shelfsync.commands.undo.reverter import LOCK_TIMEOUT_SECONDS, Reverter
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.core.locks import acquire_lock
from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.engine.apply import compute_deadline
from shelfsync.engine.merge import MergeAction
from shelfsync.model.changes import PendingChange, Priority, Reason
from shelfsync.model.products import ProductValue
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.resources.products import content_format, fields, merge, shop_values, undo_rules
from shelfsync.resources.products.apply import apply_products
from shelfsync.resources.products.content_diff import Command
from shelfsync.resources.products.remote_content import RemoteContentReader
from shelfsync.resources.products.shop_values import MediaOrigin
from shelfsync.resources.products.undo_rules import ContentRevert
from shelfsync.resources.products.update import ContentUpdate
from shelfsync.resources.publication.apply import apply_variant_visibility
from shelfsync.resources.stock.apply import apply_stock_decreases
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.store import (
    dirty_skus,
    manual_overrides,
    product_contents,
    product_groups,
    product_images,
    products,
    queue,
    undos,
    variants,
)
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Write
from shelfsync.store.resource_types import PRODUCT, STOCK, VISIBILITY

# Limits the steps under the lock of `apply-stock`, and so how long they can delay a zero.
STOCK_LOCK_MINUTES = 0.5


class _ProductRevertPlan(NamedTuple):
    """The revert of one SKU, reduced to what the merchant has not changed since."""

    revert: ContentRevert
    update: ContentUpdate
    # Empty if the shop needs no write.
    field_changes: list[FieldChange]


class ProductReverter(Reverter[ProductValue]):
    resource_type = PRODUCT
    lock_name = "apply_products"
    count_template = "product[s]"
    _has_replacement = False

    def describe_reverts(self, skus: list[str]) -> dict[str, str]:
        plans = self._plan_reverts(skus)
        return {
            plan.update.sku: format_field_changes(plan.field_changes) for plan in plans if plan.field_changes
        }

    def queue_reverts(self, skus: list[str]) -> int:
        db, plans = self.db, self._plan_reverts(skus)
        with open_transaction(db):
            variants_by_sku = variants.get_linked_variants_by_sku(db, skus)
            plans = [plan for plan in plans if plan.update.sku in variants_by_sku]
            if self.original_run_id is None:
                undone_values = {plan.update.sku: plan.revert.undone_values for plan in plans}
                undos.insert_undone_values(db, undone_values, self.undone_run_id)
            emit_event(db, Event.CONTENT_UNDONE, [plan.update.sku for plan in plans])
            # A mark may have stored other content while the shop was being read.
            last_applied_by_sku = product_contents.get_last_applied_by_sku(db, skus)
            in_flight_skus = queue.filter_in_flight_skus(db, PRODUCT, skus)
            restored_count = 0
            for revert, update, field_changes in plans:
                sku = update.sku
                if sku in in_flight_skus or last_applied_by_sku[sku].fields != revert.current.fields:
                    continue
                restored_count += bool(field_changes)
                if revert.is_replacement:
                    self._has_replacement = True
                    # The stock mark compares the row with this identity, and takes the SKU off sale.
                    barcode, title = revert.identity
                    variants.save_variants(db, [replace(variants_by_sku[sku], barcode=barcode, title=title)])
                self._queue_revert(revert, update)
        return restored_count

    def prepare_shop(self) -> None:
        """Take a SKU whose row is another article off sale, before its old price and page return."""
        if self._has_replacement:
            self._apply_stock_decreases()

    def _apply_stock_decreases(self) -> None:
        run = self.run
        if dirty_skus.list_dirty_skus(run.db, STOCK):
            with acquire_lock(run.home.state_directory, "apply_stock", LOCK_TIMEOUT_SECONDS):
                apply_stock_decreases(run, compute_deadline(STOCK_LOCK_MINUTES), ensure_current_snapshot)

    def send_reverts(self) -> None:
        run = self.run
        ensure_current_snapshot(run)
        apply_products(run, math.inf, Priority.UNDO)
        # A restored condition may be better than the row's.
        self._apply_stock_decreases()
        if run.config.has_variant_groups() and dirty_skus.list_dirty_skus(run.db, VISIBILITY):
            with acquire_lock(run.home.state_directory, "apply_stock", LOCK_TIMEOUT_SECONDS):
                apply_variant_visibility(run, compute_deadline(STOCK_LOCK_MINUTES))

    def _queue_revert(self, revert: ContentRevert, update: ContentUpdate) -> None:
        last_applied, desired = revert.build_last_applied(), revert.build_desired()
        if desired == last_applied:
            return
        product_contents.save_contents(self.db, [desired])
        product_contents.save_last_applied(self.db, {update.sku: last_applied})
        value = ProductValue(
            compute_fingerprint(desired),
            shop_values=dict(revert.shop_values) or None,
            expected_values=dict(revert.expected_values) or None,
            status=update.unarchived_status,
        )
        change = PendingChange(update.sku, value, reason=Reason.UNDO, priority=Priority.UNDO)
        pending.request_changes(self.db, PRODUCT, [change])

    def _plan_reverts(self, skus: list[str]) -> list[_ProductRevertPlan]:
        """Return the plan of each of `skus` that is still the same article. This reads the shop."""
        db, writes_by_sku = self.db, self.get_writes_by_sku(skus)
        variants_by_sku = variants.get_linked_variants_by_sku(db, skus)
        products_by_sku = products.get_products_by_sku(db, skus)
        overrides_by_sku = manual_overrides.get_overridden_values_by_sku(db, skus)
        reverts = self._build_reverts(writes_by_sku)
        updates = [
            ContentUpdate(
                variants_by_sku[sku],
                products_by_sku[sku],
                revert.build_last_applied(),
                revert.build_desired(),
                overrides_by_sku.get(sku, {}),
                product_images.list_images(db, sku),
                shop_values=revert.shop_values,
                expected_values=revert.expected_values,
                unarchived_status=writes_by_sku[sku][-1].new.status,
            )
            for sku, revert in reverts.items()
        ]
        with connect_to_shop(self.run) as shop:
            RemoteContentReader(self.run, shop).populate_remote_content(updates)
        return [
            _compare_with_shop(reverts[update.sku], update, _has_creation(writes_by_sku[update.sku]))
            for update in updates
        ]

    def _build_reverts(self, writes_by_sku: dict[str, list[Write[ProductValue]]]) -> dict[str, ContentRevert]:
        db = self.db
        all_writes = [write for writes in writes_by_sku.values() for write in writes]
        content_writes = shop_values.load_content_writes(db, all_writes)
        created_hashes = {write.sku: write.new.product for write in all_writes if write.old.product is None}
        created_contents = product_contents.get_contents_by_hash(db, created_hashes.values())
        archivable_skus = self._filter_archivable_skus(list(created_hashes))
        reverts = {}
        for sku, current in product_contents.get_last_applied_by_sku(db, writes_by_sku).items():
            updates = [content_writes[write.id] for write in writes_by_sku[sku] if write.id in content_writes]
            revert = None
            if created := created_contents.get(created_hashes.get(sku)):
                should_archive = sku in archivable_skus
                revert = undo_rules.plan_creation_revert(created, current, should_archive=should_archive)
            elif updates and not updates[-1].new_content.variant.is_retired:
                revert = undo_rules.plan_update_revert(updates, current)
            if revert:
                reverts[sku] = revert
        return reverts

    def _filter_archivable_skus(self, created_skus: list[str]) -> set[str]:
        """Return the primary SKUs of the imported products of which the run created every variant."""
        imported_products = {
            product.id: product
            for product in products.get_products_by_sku(self.db, created_skus).values()
            if product.created_at
        }
        variants_by_product_id = product_groups.get_variants_by_product_id(self.db, imported_products)
        writes_by_sku = self.get_writes_by_sku(
            [variant.sku for siblings in variants_by_product_id.values() for variant in siblings]
        )
        return {
            imported_products[product_id].primary_sku
            for product_id, siblings in variants_by_product_id.items()
            if all(_has_creation(writes_by_sku.get(variant.sku, [])) for variant in siblings)
        }


def _has_creation(writes: list[Write[ProductValue]]) -> bool:
    return any(write.old.product is None for write in writes)


def _compare_with_shop(revert: ContentRevert, update: ContentUpdate, is_created: bool) -> _ProductRevertPlan:
    """Return the plan for `revert`. `update` has its remote content."""
    actions = {key: merge.merge_field(update, key) for key in revert.keys}
    field_changes = [
        FieldChange(key, _format_current_value(update, key), _format_restored_value(update, key))
        for key, action in actions.items()
        if action is MergeAction.WRITE
    ]
    if is_created and update.product.published is None and update.remote.status == "DRAFT":
        # It was created as a draft, and becomes one again if it leaves the archive.
        update.unarchived_status = update.remote.status
    if Command.SET_ARCHIVED in update.list_pending_commands():
        if merge.is_command_needed(update, Command.SET_ARCHIVED):
            old_text, new_text = ("no", "yes") if revert.is_archived else ("yes", "no")
            field_changes.append(FieldChange("archived", old_text, new_text))
    elif is_created and update.variant.is_published is not False and not revert.is_archived:
        field_changes.append(FieldChange("for sale", "yes", "no"))
    keys = [key for key, action in actions.items() if action is not MergeAction.KEEP_OVERRIDE]
    return _ProductRevertPlan(revert._replace(keys=keys), update, field_changes)


def _format_current_value(update: ContentUpdate, key: str) -> str:
    if fields.get_field_spec(key).is_scalar:
        return content_format.format_value(key, update.remote.values.get(key))
    return content_format.format_field(update.last_applied, key)


def _format_restored_value(update: ContentUpdate, key: str) -> str:
    if key != fields.IMAGES.key:
        return content_format.format_value(key, update.get_desired_value(key))
    gallery = shop_values.get_gallery(update.shop_values)
    media_ids = shop_values.list_gallery_entries(gallery, MediaOrigin.DETACHED)
    return content_format.format_value(key, [*media_ids, *update.list_desired_image_urls()])

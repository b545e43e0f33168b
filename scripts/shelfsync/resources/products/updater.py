"""Plans the updates of existing products, and records the writes that Shopify confirms."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.db.database import open_transaction
from shelfsync.db.sql import encode_json_list
from shelfsync.engine import pending
from shelfsync.engine.merge import MergeAction
from shelfsync.model.changes import PendingChange
from shelfsync.model.product_content import EMPTY_CONTENT, FieldValue, SkuContent
from shelfsync.model.product_identity import ProductIdentity
from shelfsync.model.products import ProductValue
from shelfsync.resources.products import content_diff, fields, merge, update_steps
from shelfsync.resources.products.content_diff import Command
from shelfsync.resources.products.metafield_registry import MetafieldRegistry
from shelfsync.resources.products.remote_content import RemoteContentReader
from shelfsync.resources.products.replaced_images import list_replaced_images
from shelfsync.resources.products.update import ContentUpdate, UpdateStep
from shelfsync.resources.products.update_history import build_write_values, load_restored_values
from shelfsync.resources.products.update_steps import (
    ADD_TAGS_MUTATION,
    ADD_VARIANT_IMAGES_MUTATION,
    CLEANUP_MUTATIONS,
    REMOVE_TAGS_MUTATION,
    REPLACE_IMAGES_MUTATION,
    UPDATE_VARIANTS_MUTATION,
)
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import MAX_LIST_LENGTH, parse_gid
from shelfsync.store import (
    manual_overrides,
    product_contents,
    product_images,
    products,
    queue,
    snapshot_variants,
    variants,
)
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import PRODUCT

# A new media list drops any image that was added after the old list was read, so each round reads few.
IMAGE_UPDATES_PER_ROUND = 25
_IMAGE_MUTATIONS = (REPLACE_IMAGES_MUTATION, ADD_VARIANT_IMAGES_MUTATION)


class _Plan(NamedTuple):
    """The result of merging one update."""

    update: ContentUpdate
    step: UpdateStep | None
    # The last applied value of each field that has a manual override.
    overridden_values: dict[str, FieldValue | None]
    # The fields that had a manual override until now.
    ended_override_keys: list[str]
    # The condition that the shop keeps showing, if the feed has changed its field and that is not written.
    kept_condition: str | None


class ProductUpdater:
    """Turns the pending changes of linked SKUs into mutations, one step per round."""

    def __init__(
        self, run: RunContext, remote_reader: RemoteContentReader, metafield_registry: MetafieldRegistry
    ) -> None:
        self._db = run.db
        self._remote_reader = remote_reader
        self._metafield_registry = metafield_registry

    def build_batches(self, changes: Sequence[PendingChange[ProductValue]]) -> list[Batch[ProductValue]]:
        """Return the next mutation for each product, and complete the changes that need none."""
        changes_by_sku = {change.sku: change for change in changes}
        updates = self._load_updates({change.sku: change.value for change in changes})
        image_skus = [update.sku for update in updates if _is_image_step_next(update)]
        deferred_skus = set(image_skus[IMAGE_UPDATES_PER_ROUND:])
        updates = [update for update in updates if update.sku not in deferred_skus]
        self._remote_reader.populate_remote_content(updates)
        plans = [self._plan_update(update) for update in updates]

        batches_with_product_ids = []
        with open_transaction(self._db):
            skus = [update.sku for update in updates]
            current_changes = {change.sku: change for change in queue.list_changes(self._db, PRODUCT, skus)}
            current_variants = variants.get_linked_variants_by_sku(self._db, skus)
            for plan in plans:
                variant, change = plan.update.variant, changes_by_sku[plan.update.sku]
                # A mark or a resync may have run while the shop was being read.
                if current_changes.get(change.sku) != change:
                    continue
                if current_variants[variant.sku].content_hash != variant.content_hash:
                    continue
                if batch := self._save_plan(plan, change):
                    batches_with_product_ids.append((plan.update.product.id, batch))
        # Media lists are sent first, as soon as possible after they were read.
        batches = _limit_to_one_batch_per_product(batches_with_product_ids)
        return sorted(batches, key=lambda batch: batch.mutation != REPLACE_IMAGES_MUTATION)

    def check_batches_applied(self, batches: Sequence[Batch[ProductValue]]) -> list[bool]:
        """Return, for each batch whose response was lost, whether the shop has its result."""
        updates = self._load_updates({write.sku: write.new for batch in batches for write in batch.writes})
        self._remote_reader.populate_remote_content(updates)
        updates_by_sku = {update.sku: update for update in updates}
        return [
            all(
                write.sku in updates_by_sku and _is_applied(updates_by_sku[write.sku], batch)
                for write in batch.writes
            )
            for batch in batches
        ]

    def save_confirmed_write(self, write: Write[ProductValue], batch: Batch[ProductValue]) -> None:
        """Record the effects of `write`, which is part of `batch`. The caller holds the transaction."""
        db, sku = self._db, write.sku
        product = products.get_products_by_sku(db, [sku])[sku]
        product = replace(product, published=write.new.published or product.published)
        if batch.mutation in _IMAGE_MUTATIONS:
            urls = fields.IMAGES.get_value(product_contents.get_content(db, write.new.product)) or []
            if batch.mutation == REPLACE_IMAGES_MUTATION:
                product_images.delete_images_except(db, sku, urls)
            product_images.delete_failed_images(db, sku, except_urls=urls)
            product_images.record_added_images(db, sku, urls, _get_file_inputs(batch))
        elif batch.mutation in (ADD_TAGS_MUTATION, REMOVE_TAGS_MUTATION):
            sent_tags = batch.variables["tags"]
            sent_keys = {tag.casefold() for tag in sent_tags}
            tags = [tag for tag in update_steps.get_applied_tags(product) if tag.casefold() not in sent_keys]
            if batch.mutation == ADD_TAGS_MUTATION:
                tags += sent_tags
            product = replace(product, applied_tags=encode_json_list(tags))
        elif batch.mutation == UPDATE_VARIANTS_MUTATION:
            variant_input = batch.variables["variants"][batch.writes.index(write)]
            if "barcode" in variant_input:
                # The stock mark would take an outdated barcode in the snapshot for the merchant's correction.
                variant_id = parse_gid(variant_input["id"])
                snapshot_variants.update_snapshot_barcode(db, variant_id, variant_input["barcode"])
        products.save_products(db, [product])
        self._set_last_applied(sku, write.new.product)

    def _load_updates(self, values_by_sku: Mapping[str, ProductValue]) -> list[ContentUpdate]:
        """Return the update to each desired value whose SKU is linked, without its remote content."""
        db, skus = self._db, list(values_by_sku)
        variants_by_sku = variants.get_variants_by_sku(db, skus)
        products_by_sku = products.get_products_by_sku(db, skus)
        overrides_by_sku = manual_overrides.get_overridden_values_by_sku(db, skus)
        last_applied_by_sku = product_contents.get_last_applied_by_sku(db, skus)
        contents_by_hash = product_contents.get_contents_by_hash(
            db, [value.product for value in values_by_sku.values()]
        )
        updates = []
        for sku, value in values_by_sku.items():
            if sku not in products_by_sku:
                continue
            desired = contents_by_hash[value.product]
            last_applied = last_applied_by_sku.get(sku, EMPTY_CONTENT)
            if desired.product is None:
                # The variant may have become the primary one since the value was decided.
                last_applied = SkuContent(last_applied.variant)
            update = ContentUpdate(
                variants_by_sku[sku],
                products_by_sku[sku],
                last_applied,
                desired,
                overrides_by_sku.get(sku, {}),
                product_images.list_images(db, sku),
            )
            load_restored_values(db, update, value)
            updates.append(update)
        return updates

    def _plan_update(self, update: ContentUpdate) -> _Plan:
        """Merge the pending fields and commands, settle those that need no write, and plan the next step."""
        overridden_values, ended_override_keys = {}, []
        written_keys, settled_keys = [], []
        for key in update.list_pending_keys():
            action = merge.merge_field(update, key)
            if action is MergeAction.KEEP_OVERRIDE:
                overridden_values[key] = update.last_applied.get_value(key)
            elif key in update.overridden_values:
                ended_override_keys.append(key)
            if action is MergeAction.WRITE:
                written_keys.append(key)
            else:
                settled_keys.append(key)
        kept_condition = next(filter(None, map(update.get_remote_condition, settled_keys)), None)
        settled_commands = [
            command
            for command in update.list_pending_commands()
            if not merge.is_command_needed(update, command)
        ]
        update.record_fields_as_applied(settled_keys, settled_commands)
        self._metafield_registry.ensure_definitions(update.desired, written_keys)
        step = update_steps.plan_next_step(update, self._remote_reader.get_collection_gid)
        return _Plan(update, step, overridden_values, ended_override_keys, kept_condition)

    def _save_plan(self, plan: _Plan, change: PendingChange[ProductValue]) -> Batch[ProductValue] | None:
        """Store what the merge has settled. Return the plan's batch, or complete `change` if it has none."""
        db, update, step = self._db, plan.update, plan.step
        for key, value in plan.overridden_values.items():
            if fields.is_variant_field(key):
                manual_overrides.insert_variant_override(db, update.sku, key, value)
            else:
                manual_overrides.insert_product_override(db, update.product.id, key, value)
        manual_overrides.delete_overrides(db, update.product.id, update.sku, plan.ended_override_keys)
        if plan.kept_condition:
            # The next marks compare it with the feed's, and keep a copy in a worse condition off sale.
            variant = replace(
                update.variant, unverified_condition=plan.kept_condition, is_condition_inherited=True
            )
            variants.update_variant_columns(db, [variant], "unverified_condition", "is_condition_inherited")
            emit_event(db, Event.UNVERIFIED_CONDITION_CHANGED, [update.sku])
        if update.remote.has_read_media and fields.IMAGES.key not in update.list_pending_keys():
            urls = fields.IMAGES.get_value(update.desired) or []
            product_images.delete_failed_images(db, update.sku, except_urls=urls)

        if step is None:
            pending.complete_changes(db, PRODUCT, [change])
            self._set_last_applied(update.sku, change.value.product)
            return None

        (old_hash,) = product_contents.save_contents(db, [update.last_applied])
        self._set_last_applied(update.sku, old_hash)
        new_value = change.value
        if content_diff.has_pending_work(step.resulting_content, update.desired):
            (new_hash,) = product_contents.save_contents(db, [step.resulting_content])
            new_value = ProductValue(new_hash, update.product.published)
        old_value = ProductValue(old_hash, update.product.published)
        write = Write(update.sku, *build_write_values(update, step, old_value, new_value))
        return Batch(step.mutation, step.variables, [write])

    def _set_last_applied(self, sku: str, content_hash: str | None) -> None:
        """Make the stored content `content_hash` the SKU's last applied one, and act on its consequences."""
        db = self._db
        variant = variants.get_variants_by_sku(db, [sku])[sku]
        if content_hash is None or content_hash == variant.content_hash:
            return
        contents_by_hash = product_contents.get_contents_by_hash(db, [variant.content_hash, content_hash])
        content = contents_by_hash[content_hash]
        if content.variant.is_retired:
            variants.unlink_variants(db, [sku], None)
            pending.request_refresh(db, PRODUCT, [sku])
            return
        if variant.group_key == "":
            # The variant joins its new group when it is marked again.
            pending.request_refresh(db, PRODUCT, [sku])
        old_variant_content = contents_by_hash.get(variant.content_hash, EMPTY_CONTENT).variant
        identity = content.variant.identity
        if identity != old_variant_content.identity:
            # The product now shows the row's identity, which ends the stock blocker for an identity change.
            barcode, title = ProductIdentity(variant.barcode, variant.title).merge_newer(identity)
            variants.save_variants(db, [replace(variant, barcode=barcode, title=title)])
        product_contents.set_last_applied(db, [(sku, content_hash, content)])
        if old_variant_content.has_replaced_images and not content.variant.has_replaced_images:
            product_images.delete_images(db, list_replaced_images(db, variant.product_id or ""))


def _limit_to_one_batch_per_product(
    batches_with_product_ids: Iterable[tuple[str, Batch[ProductValue]]],
) -> Iterable[Batch[ProductValue]]:
    """Return the first batch of each product, because Shopify rejects concurrent writes to a product.

    Updates of plain variant fields are combined into one batch. The other batches wait for a later round.
    """
    batches_by_product_id: dict[str, Batch[ProductValue]] = {}
    for product_id, batch in batches_with_product_ids:
        first_batch = batches_by_product_id.setdefault(product_id, batch)
        is_combinable = first_batch is not batch and _is_combinable(first_batch) and _is_combinable(batch)
        if is_combinable and len(first_batch.writes) < MAX_LIST_LENGTH:
            first_batch.variables["variants"] += batch.variables["variants"]
            first_batch.writes += batch.writes
    return batches_by_product_id.values()


def _is_combinable(batch: Batch[ProductValue]) -> bool:
    return batch.mutation == UPDATE_VARIANTS_MUTATION and "optionValues" not in batch.variables["variants"][0]


def _get_file_inputs(batch: Batch[ProductValue]) -> list[JsonObject]:
    return list(batch.variables.get("files") or batch.variables.get("media") or ())


def _is_image_step_next(update: ContentUpdate) -> bool:
    """Return whether images are pending, and nothing that `plan_next_step` would send before them."""
    keys = update.list_pending_keys()
    return (
        fields.IMAGES.key in keys
        and all(fields.is_variant_field(key) or key == fields.TAX.key for key in keys)
        and Command.SET_ARCHIVED not in update.list_pending_commands()
    )


def _is_applied(update: ContentUpdate, batch: Batch[ProductValue]) -> bool:
    """Return whether the shop has `update.desired`, the result that `batch` was to produce."""
    if batch.mutation in _IMAGE_MUTATIONS:
        sent_alt_texts = {file["alt"] for file in _get_file_inputs(batch) if "alt" in file}
        return bool(sent_alt_texts) and sent_alt_texts <= {node["alt"] for node in update.remote.media_nodes}
    if batch.mutation in CLEANUP_MUTATIONS:
        # Planning it again is harmless, and shows whether it is still needed.
        return False
    commands = set(update.list_pending_commands()) - content_diff.CLEANUP_COMMANDS
    if any(merge.is_command_needed(update, command) for command in commands):
        return False
    return all(_is_field_applied(update, key) for key in update.list_pending_keys())


def _is_field_applied(update: ContentUpdate, key: str) -> bool:
    spec, remote_values = fields.get_field_spec(key), update.remote.values
    if not spec.is_scalar:
        return merge.merge_field(update, key) is MergeAction.UNCHANGED
    return key in remote_values and spec.are_values_equal(remote_values[key], update.get_desired_value(key))

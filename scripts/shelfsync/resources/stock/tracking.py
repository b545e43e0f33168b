"""Repairs the settings that make a quantity limit sales: tracked, stopped at 0, and stocked."""

import uuid
from collections.abc import Iterable, Sequence
from itertools import compress

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.engine import pending
from shelfsync.engine.writer import Writer
from shelfsync.model.changes import PendingChange, Priority, Reason
from shelfsync.model.inventory import InventoryLevel, TrackingValue
from shelfsync.model.products import Variant
from shelfsync.resources.stock.offer import StockChange
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid
from shelfsync.store import inventory_levels, queue, variants
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import TRACKING

READY = TrackingValue("ready")
CONTINUES_SELLING_MESSAGE = (
    "the variant was untracked or set to continue selling at 0 before it was linked, and would now stop at 0"
)
_MUTATIONS_BY_FAULT = {"untracked": "StockTrack", "oversells": "VariantsUpdate", "unstocked": "StockActivate"}


def list_repairable_levels(
    variant: Variant, levels: Iterable[InventoryLevel], changes: Sequence[StockChange]
) -> list[InventoryLevel]:
    """Return the faulty `levels`, except those whose stale quantity a repair would put on sale."""
    return [
        level
        for level in levels
        if any(_detect_faults(variant, level)) and not _awaits_quantity(level, changes)
    ]


def _awaits_quantity(level: InventoryLevel, changes: Sequence[StockChange]) -> bool:
    return any(
        change.priority != Priority.LOW
        or change.reason in (Reason.MARK_AFTER_WRITE, Reason.STOCK_AT_OTHER_LOCATION)
        for change in changes
        if change.location_id == level.location_id
    )


def queue_repairs(db: Db, levels: Sequence[InventoryLevel]) -> None:
    """Queue a repair for each of `levels` that has none. The caller holds the transaction."""
    if not levels:
        return
    queued_keys = {
        change.level_key for change in queue.list_changes(db, TRACKING, [level.sku for level in levels])
    }
    repairs = (
        PendingChange(level.sku, READY, location_id=level.location_id)
        for level in levels
        if level.key not in queued_keys
    )
    pending.request_changes(db, TRACKING, repairs)


def discard_obsolete_reviews(db: Db, skus: Sequence[str]) -> None:
    """Delete the held or rejected repairs of those `skus` that the merchant has since made stop at 0."""
    variants_by_sku = variants.get_variants_by_sku(db, skus)
    keys = [
        change.key
        for change in queue.list_changes(db, TRACKING, skus)
        if change.reason in (Reason.CONTINUES_SELLING, Reason.REJECTED)
        and not variants_by_sku[change.sku].is_oversell_inherited
    ]
    pending.discard_changes(db, TRACKING, keys)


class TrackingWriter(Writer[TrackingValue]):
    """Repairs one fault of a level per write. Selling at 0 from before the link ends only by approval."""

    resource_type = TRACKING
    batches_per_request = 20
    supports_bulk = True

    def build_batches(self, changes: list[PendingChange[TrackingValue]]) -> list[Batch[TrackingValue]]:
        skus = [change.sku for change in changes]
        variants_by_sku = variants.get_variants_by_sku(self.db, skus)
        levels_by_key = inventory_levels.get_levels_by_key(self.db, skus)
        batches, completed_keys, changes_to_hold = [], [], []
        for change in changes:
            variant = variants_by_sku[change.sku]
            faults = list_tracking_faults(variant, levels_by_key[change.level_key])
            if not faults:
                completed_keys.append(change.key)
                continue
            if variant.is_oversell_inherited and not change.is_approved:
                if "unstocked" not in faults:
                    changes_to_hold.append(change)
                    continue
                faults.sort(key="unstocked".__ne__)
            old_value = TrackingValue(" ".join(faults))
            new_value = TrackingValue(" ".join(faults[1:]) or READY.tracking)
            variables = build_repair_variables(faults[0], variant, change.location_id)
            write = Write.from_change(change, old_value, new_value)
            batches.append(Batch(_MUTATIONS_BY_FAULT[faults[0]], variables, [write]))
        with open_transaction(self.db):
            pending.discard_changes(self.db, TRACKING, completed_keys)
            message = CONTINUES_SELLING_MESSAGE
            held_skus = set()
            for change in changes_to_hold:
                if pending.hold_change(self.db, TRACKING, change, Reason.CONTINUES_SELLING, message, message):
                    self.run.log.warning(f"tracking is held: {message}.", change.sku)
                    held_skus.add(change.sku)
        if held_skus:
            self.run.log.notice(
                f"{format_count(len(held_skus), 'variant[s]')} can be oversold, being untracked or set to "
                "continue selling at 0. `shelfsync approve` lists the changes that end this."
            )
        return batches

    def confirm_batch(self, batch: Batch[TrackingValue], payload: JsonObject) -> None:
        for write in self.outbox.confirm_writes(batch.writes):
            variant = variants.get_variants_by_sku(self.db, [write.sku])[write.sku]
            if batch.mutation == _MUTATIONS_BY_FAULT["untracked"]:
                is_inherited = variant.is_oversell_inherited and variant.oversells
                variants.save_variants(
                    self.db, [replace(variant, is_tracked=True, is_oversell_inherited=is_inherited)]
                )
            elif batch.mutation == _MUTATIONS_BY_FAULT["oversells"]:
                variants.save_variants(
                    self.db, [replace(variant, oversells=False, is_oversell_inherited=False)]
                )
                emit_event(self.db, Event.VARIANT_LINK_CHANGED, [write.sku])
            else:
                level = inventory_levels.get_levels_by_key(self.db, [write.sku])[write.level_key]
                inventory_levels.save_levels(
                    self.db, [replace(level, is_active=True, seen_at=clock.get_now())]
                )


def list_tracking_faults(variant: Variant, level: InventoryLevel) -> list[str]:
    """Return the names of the level's faults, in the order of their repair."""
    return list(compress(_MUTATIONS_BY_FAULT, _detect_faults(variant, level)))


def _detect_faults(variant: Variant, level: InventoryLevel) -> tuple[bool, bool, bool]:
    """Return whether the level has each fault, in the order of `_MUTATIONS_BY_FAULT`."""
    return not variant.is_tracked, variant.oversells, not level.is_active and level.available > 0


def build_repair_variables(fault: str, variant: Variant, location_id: str) -> JsonObject:
    """Return the variables of the mutation that repairs `fault`."""
    inventory_item_gid = format_gid("InventoryItem", variant.inventory_item_id)
    if fault == "untracked":
        return {"id": inventory_item_gid}
    if fault == "oversells":
        variant_input = {"id": format_gid("ProductVariant", variant.variant_id), "inventoryPolicy": "DENY"}
        return {"productId": format_gid("Product", variant.product_id), "variants": [variant_input]}
    return {
        "inventoryItemId": inventory_item_gid,
        "locationId": format_gid("Location", location_id),
        "key": str(uuid.uuid4()),
    }

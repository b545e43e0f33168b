"""Records the stock and price changes that a new snapshot shows. The next marks decide what to write."""

from itertools import chain

from msgspec.structs import replace

from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.model.inventory import RemoteInventoryLevel
from shelfsync.reconcile.recovery import reconcile_after_restore
from shelfsync.reconcile.unverified_values import record_unverified_prices
from shelfsync.resources.prices.manual_overrides import record_manual_prices
from shelfsync.resources.stock.level_changes import apply_remote_level, reset_level
from shelfsync.store import inventory_levels, order_lines, queue, reservations, snapshot_variants, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.reservations import InventoryBatch
from shelfsync.store.snapshot import Snapshot

LEVELS_PER_TRANSACTION = 5000


def reconcile_snapshot(run: RunContext, snapshot: Snapshot, backup_created_at: str | None) -> None:
    """Update the inventory levels and the manual prices from `snapshot`.

    `backup_created_at` is set for the first snapshot after a restore or a rollback. A change since that time
    may be the sync's own write, and not a customer's or the merchant's.
    """
    db = run.db
    if snapshot.location_names_by_id:
        with open_transaction(db):
            _move_levels_of_deleted_locations(run, snapshot)
        _update_changed_levels(run, snapshot, is_restore=bool(backup_created_at))
    with open_transaction(db):
        if backup_created_at:
            reconcile_after_restore(run, snapshot, backup_created_at)
        price_feeds = run.config.get_feeds_with_field("price")
        record_prices = record_unverified_prices if backup_created_at else record_manual_prices
        record_prices(run, snapshot_variants.get_drifted_prices_by_sku(db, price_feeds))
        # The merchant may have resolved in the admin what these changes wait for.
        emit_event(db, Event.SHOP_EXPORTED, queue.list_unsendable_skus(db))


def _update_changed_levels(run: RunContext, snapshot: Snapshot, *, is_restore: bool) -> None:
    """Apply the snapshot to the levels that differ from it, in short transactions in SKU order."""
    db, outage_started_at = run.db, snapshot.outage_started_at
    # Orders explain how the levels have moved in an outage, but not a restore's lost writes.
    unobserved_since = outage_started_at
    if outage_started_at and not is_restore:
        has_orders = order_lines.get_poll_state(db).covers_period_since(outage_started_at)
        unobserved_since = None if has_orders else outage_started_at
    last_sku, changed_count = "", 0
    while True:
        with open_transaction(db):
            remote_levels = inventory_levels.list_levels_changed_in_snapshot(
                db, last_sku, unobserved_since, LEVELS_PER_TRANSACTION
            )
            skus = [sku for (sku, _), _ in remote_levels]
            batch = InventoryBatch(db, skus)
            for (sku, location_id), remote_level in remote_levels:
                inventory = batch.get_inventory(sku)
                level = inventory.levels[location_id]
                changed_count += level.available != remote_level.available
                has_moved = (
                    remote_level.updated_at > level.seen_at
                    or remote_level.available != level.available
                    or remote_level.committed > level.committed
                )
                # A change from before the unobserved period is no lost write.
                is_earlier = (
                    bool(remote_level.updated_at)
                    and remote_level.updated_at[:19] < (unobserved_since or "")[:19]
                )
                if unobserved_since and has_moved and not is_earlier:
                    reset_level(inventory, location_id, remote_level, snapshot.read_at)
                else:
                    apply_remote_level(
                        inventory,
                        location_id,
                        remote_level,
                        snapshot.read_at,
                        may_release=not outage_started_at,
                    )
            batch.save_changes()
            emit_event(db, Event.INVENTORY_CHANGED, skus)
        if not skus:
            break
        last_sku = skus[-1]
    if changed_count:
        run.log.info(f"{format_count(changed_count, '[quantity has|quantities have]')} changed in the shop.")


def _move_levels_of_deleted_locations(run: RunContext, snapshot: Snapshot) -> None:
    """Move each level of a deleted location to its feed's current one, as Shopify moves the stock."""
    db = run.db
    orphaned_levels = inventory_levels.list_levels_outside_locations(db, snapshot.location_names_by_id)
    location_ids_by_feed = snapshot.get_location_ids_by_feed(run.config)
    fallback_ids = [*chain(*location_ids_by_feed.values()), *snapshot.location_names_by_id]
    new_location_ids = {
        level.key: (location_ids_by_feed.get(level.feed) or fallback_ids)[0] for level in orphaned_levels
    }
    inventory_levels.delete_levels(db, orphaned_levels)
    reservations.move_reservations(db, ((*key, location_id) for key, location_id in new_location_ids.items()))
    skus = [level.sku for level in orphaned_levels]
    variants_by_sku = variants.get_variants_by_sku(db, skus)
    remote_levels_by_variant_id = snapshot_variants.get_snapshot_levels_by_variant_id(
        db, [variant.variant_id for variant in variants_by_sku.values()]
    )
    batch = InventoryBatch(db, skus)
    for level in orphaned_levels:
        location_id, inventory = new_location_ids[level.key], batch.get_inventory(level.sku)
        remote_levels = remote_levels_by_variant_id[variants_by_sku[level.sku].variant_id]
        remote_level = remote_levels.get(location_id, RemoteInventoryLevel())
        if location_id in inventory.levels:
            # Two levels have merged, and the combined quantity does not show which of them has sold units.
            reset_level(inventory, location_id, remote_level, snapshot.read_at)
        else:
            # Units that the new location already had must not count as an increase.
            available = max(level.available, remote_level.available)
            inventory.levels[location_id] = replace(level, location_id=location_id, available=available)
            apply_remote_level(inventory, location_id, remote_level, snapshot.read_at)
    batch.save_changes()
    emit_event(db, Event.INVENTORY_CHANGED, skus)

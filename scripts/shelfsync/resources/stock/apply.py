"""Writes `available`, always against the last seen quantity, so that a sale in between is noticed."""

import uuid
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shelfsync.config.stock_only import StockOnlyConfig
from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.locks import acquire_lock
from shelfsync.db.database import open_transaction
from shelfsync.engine.apply import apply_changes, has_work
from shelfsync.engine.bulk_holds import report_bulk_holds
from shelfsync.engine.marking import refresh_queued_changes
from shelfsync.engine.writer import Writer
from shelfsync.model.changes import Priority, SubjectType
from shelfsync.model.inventory import InventoryLevel, LevelKey, RemoteInventoryLevel, SkuInventory, StockValue
from shelfsync.offers.view import open_feed_views
from shelfsync.resources.stock import level_changes, level_reader
from shelfsync.resources.stock.mark import StockMarker, mark_stock
from shelfsync.resources.stock.offer import StockChange
from shelfsync.resources.stock.tracking import TrackingWriter
from shelfsync.shopify.errors import CHANGE_FROM_QUANTITY_STALE, JsonObject, get_error_code
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid
from shelfsync.store import inventory_levels, order_lines, outages, snapshot, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Batch, Write, has_unresolved_batches
from shelfsync.store.reservations import InventoryBatch
from shelfsync.store.resource_types import STOCK
from shelfsync.store.snapshot import Snapshot, SnapshotProvider

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

# An idempotency key lasts 24 hours. After that, sending a batch again would apply it again.
IDEMPOTENCY_KEY_LIFETIME_HOURS = 23
MAX_STALE_WRITES = 5
# Reading a level costs about three points, so a larger batch is read whole only if it is stale twice.
MAX_EAGERLY_READ_BATCH_SIZE = 50
MAX_DRY_RUN_READS = 1000
MARK_LOCK_TIMEOUT_SECONDS = 120


def apply_stock(run: RunContext, deadline: float, ensure_snapshot: SnapshotProvider) -> None:
    """Send the queued quantities, then the repairs of inventory settings, until `deadline`."""
    if has_work(run, STOCK):
        had_unresolved_batches = has_unresolved_batches(run.db, STOCK)
        _send_quantities(run, deadline, ensure_snapshot(run))
        # The order lines of a SKU with an unanswered write can be reconciled only now.
        has_deferred_lines = had_unresolved_batches and order_lines.list_unreconciled_lines(run.db)
        # A snapshot is stale if a location was deleted, and the export shows where its stock is now.
        if has_deferred_lines or snapshot.is_snapshot_stale(run.db):
            with acquire_lock(run.home.state_directory, "mark_stock", MARK_LOCK_TIMEOUT_SECONDS):
                mark_stock(run, ensure_snapshot)
            _send_quantities(run, deadline, ensure_snapshot(run))
    apply_changes(run, TrackingWriter, lambda: None, deadline)


def apply_stock_decreases(run: RunContext, deadline: float, ensure_snapshot: SnapshotProvider) -> None:
    """Mark the stock, and send only its decreases. The caller holds the lock `apply_stock`."""
    with acquire_lock(run.home.state_directory, "mark_stock", MARK_LOCK_TIMEOUT_SECONDS):
        mark_stock(run, ensure_snapshot)
    _send_quantities(run, deadline, ensure_snapshot(run), max_priority=Priority.NORMAL)
    report_bulk_holds(run, STOCK)


def _send_quantities(
    run: RunContext, deadline: float, shop_snapshot: Snapshot, max_priority: Priority = Priority.LOW
) -> None:
    # After an outage the stored levels may be outdated, so increases wait until the shop has been exported.
    # With a `StockOnlyConfig`, their price and content checks would use settings that are not the file's.
    if outages.get_outage_start(run.db) or isinstance(run.config, StockOnlyConfig):
        max_priority = Priority.NORMAL
    apply_changes(
        run,
        StockWriter,
        partial(refresh_queued_changes, StockMarker(run, shop_snapshot)),
        deadline,
        max_priority=max_priority,
        uses_reserved_points=True,
    )


class StockWriter(Writer[StockValue]):
    """Sets quantities with compare-and-set writes, and reads a level whose write was stale."""

    resource_type = STOCK
    round_size = 10_000
    advances_write_sequence = True

    def __init__(self, run: RunContext, shop: "ShopifyClient") -> None:
        super().__init__(run, shop)
        self._accepts_negative_quantities = True
        self._refused_negative_keys: set[LevelKey] = set()
        self._keys_to_read: set[LevelKey] = set()
        self._read_keys: set[LevelKey] = set()
        self._first_stale_batches: dict[LevelKey, Batch[StockValue]] = {}
        self._stale_write_counts: Counter[LevelKey] = Counter()

    def build_batches(self, changes: list[StockChange]) -> list[Batch[StockValue]]:
        skus = [change.sku for change in changes]
        levels_by_key = inventory_levels.get_levels_by_key(self.db, skus)
        # No write of a dry run is stale, so only a read can show it a sale.
        should_read_all = self.run.home.is_dry_run and len(changes) < MAX_DRY_RUN_READS
        levels_to_read = []
        for change in changes:
            key = change.level_key
            level = levels_by_key[key]
            # A shipment changes nothing that a write would notice, so a level with open orders is read first.
            if key in self._keys_to_read or (
                (level.committed or should_read_all) and key not in self._read_keys
            ):
                levels_to_read.append(level)
        changed_skus = self._refresh_levels(levels_to_read)
        writes = []
        for change in changes:
            if change.sku not in changed_skus and change.key not in self.deferred_keys:
                write = self._build_write(change, levels_by_key[change.level_key])
                if write:
                    writes.append(write)
        item_ids_by_sku = variants.get_inventory_item_ids_by_sku(self.db, skus)
        return [build_stock_batch(group, item_ids_by_sku) for group in iter_batches(writes, MAX_LIST_LENGTH)]

    def _build_write(self, change: StockChange, level: InventoryLevel) -> Write[StockValue] | None:
        """Return the write for `change`, with 0 for a negative quantity that the shop refuses, or None."""
        value = change.value
        if (value.stock or 0) < 0 and (
            change.level_key in self._refused_negative_keys or not self._accepts_negative_quantities
        ):
            value = replace(value, stock=0)
            if level.available < 0 or (level.available == 0 and value.number in (None, level.feed_quantity)):
                # The change stays queued, so that each run takes a cancelled unit off sale again.
                self.deferred_keys.add(change.key)
                return None
        return Write(change.sku, StockValue(level.available), value, change.location_id)

    def _refresh_levels(self, levels: Iterable[InventoryLevel]) -> set[str]:
        """Read `levels` from the shop, and return the SKUs that have changed."""
        real_levels = [level for level in levels if self.is_real_write(level.written_at)]
        if not real_levels:
            return set()
        result = level_reader.refresh_levels(self.db, self.shop, real_levels)
        self._defer_levels(result.missing_keys)
        self._read_keys.update(level.key for level in real_levels)
        self._keys_to_read.difference_update(level.key for level in real_levels)
        return result.changed_skus

    def recover_batches(self, batches: list[Batch[StockValue]]) -> list[Batch[StockValue]]:
        """Resend each batch under its idempotency key, unless that has expired or an increase is outdated."""
        key_expiry_cutoff = clock.get_cutoff(hours=IDEMPOTENCY_KEY_LIFETIME_HOURS)
        marker = StockMarker(self.run, snapshot.require_snapshot(self.db))
        marker.use_feeds(open_feed_views(self.db, self.run.config))
        batches_to_resend = []
        for batch in batches:
            if batch.created_at < key_expiry_cutoff or marker.has_outdated_increase(batch.writes):
                self._resolve_by_reading(batch)
            else:
                batches_to_resend.append(batch)
        return batches_to_resend

    def _resolve_by_reading(self, batch: Batch[StockValue]) -> None:
        """Resolve a batch that cannot be sent again from what its levels have now."""
        db, skus = self.db, [write.sku for write in batch.writes]
        remote_levels = level_reader.fetch_remote_levels(
            db, self.shop, [write.level_key for write in batch.writes]
        )
        with open_transaction(db):
            self.outbox.delete_batch(batch)
            emit_event(db, Event.INVENTORY_CHANGED, skus)
            inventories = InventoryBatch(db, skus)
            has_orders = order_lines.get_poll_state(db).covers_period_since(batch.created_at)
            ordered_quantities = Counter[str]()
            for line in order_lines.list_unreconciled_lines(db):
                ordered_quantities[line.sku] += max(level_changes.get_new_quantity(line), 0)
            # If one level is unchanged, the batch has failed, so another's decrease may be an unlisted order.
            has_failed = any(
                _is_unchanged_by(write, remote_levels.get(write.level_key), batch.created_at)
                for write in batch.writes
            )
            for write in batch.writes:
                inventory = inventories.get_inventory(write.sku)
                remote_level = remote_levels.get(write.level_key)
                if remote_level and write.location_id in inventory.levels:
                    was_applied = level_changes.is_write_applied(
                        inventory.levels[write.location_id],
                        remote_level,
                        write.new.stock or 0,
                        has_orders=has_orders,
                        ordered_quantity=ordered_quantities[write.sku],
                    )
                    if has_failed and (write.new.stock or 0) < (write.old.stock or 0):
                        was_applied = False
                    self._resolve_write(
                        write, batch.created_at, inventory, remote_level, was_applied=was_applied
                    )
                else:
                    self.outbox.record_unknown_outcome([write])
            inventories.save_changes()

    def _resolve_write(
        self,
        write: Write[StockValue],
        sent_at: str,
        inventory: SkuInventory,
        remote_level: RemoteInventoryLevel,
        *,
        was_applied: bool,
    ) -> None:
        level, now = inventory.levels[write.location_id], clock.get_now()
        new_quantity = write.new.stock or 0
        if was_applied:
            level = level_changes.apply_confirmed_write(level, write.new, sent_at)
        elif new_quantity > level.available:
            # The increase may have landed and sold, so the next one waits for the orders.
            level = replace(level, unexplained_since=now)
        if was_applied and remote_level.available == new_quantity:
            self.outbox.confirm_writes([write])
        else:
            self.outbox.record_unknown_outcome([write])
        inventory.levels[write.location_id] = level
        level_changes.apply_remote_level(inventory, write.location_id, remote_level, now, may_release=False)

    def confirm_batch(self, batch: Batch[StockValue], payload: JsonObject) -> None:
        writes, now = self.outbox.confirm_writes(batch.writes), clock.get_now()
        levels_by_key = inventory_levels.get_levels_by_key(self.db, [write.sku for write in writes])
        inventory_levels.save_levels(
            self.db,
            (
                level_changes.apply_confirmed_write(levels_by_key[write.level_key], write.new, now)
                for write in writes
            ),
        )
        if self._refused_negative_keys:
            # A write of 0 instead of a negative quantity completes no change, but confirms the feed's zero.
            emit_event(
                self.db, Event.INVENTORY_CHANGED, [write.sku for write in writes if write.new.number == 0]
            )

    def should_defer(self, batch: Batch[StockValue], errors: list[JsonObject]) -> bool:
        """Defer `batch` if a location was deleted, until an export shows where its stock is now."""
        if "INVALID_LOCATION" not in map(get_error_code, errors):
            return False
        snapshot.invalidate_snapshot(self.db)
        self._defer_levels(write.level_key for write in batch.writes)
        return True

    def _defer_levels(self, keys: Iterable[LevelKey]) -> None:
        self.deferred_keys.update((SubjectType.VARIANT, *key) for key in keys)

    def handle_user_error(
        self, batch: Batch[StockValue], write: Write[StockValue], errors: list[JsonObject]
    ) -> None:
        error_codes = set(map(get_error_code, errors))
        if CHANGE_FROM_QUANTITY_STALE in error_codes:
            self._handle_stale_write(batch, write)
        elif (write.new.stock or 0) < 0:
            self.outbox.requeue_writes([write])
            self._refused_negative_keys.add(write.level_key)
            # Any other error may apply to this item alone.
            self._accepts_negative_quantities &= "INVALID_QUANTITY_NEGATIVE" not in error_codes
        else:
            super().handle_user_error(batch, write, errors)

    def _handle_stale_write(self, batch: Batch[StockValue], write: Write[StockValue]) -> None:
        """Requeue `write`, and have its level read first. Shopify may name only a batch's first stale row."""
        key = write.level_key
        self.outbox.requeue_writes([write])
        self._stale_write_counts[key] += 1
        if self._stale_write_counts[key] > MAX_STALE_WRITES:
            self.deferred_keys.add(write.key)
        self._keys_to_read.add(key)
        batch_keys = [other.level_key for other in batch.writes]
        if (
            len(batch_keys) <= MAX_EAGERLY_READ_BATCH_SIZE
            or self._first_stale_batches.get(key, batch) is not batch
        ):
            self._keys_to_read.update(set(batch_keys) - self._read_keys)
        for batch_key in batch_keys:
            self._first_stale_batches.setdefault(batch_key, batch)


def _is_unchanged_by(
    write: Write[StockValue], remote_level: RemoteInventoryLevel | None, sent_at: str
) -> bool:
    """Return whether the level has the quantity that `write` replaces, and no update since `sent_at`."""
    if remote_level is None or not remote_level.updated_at:
        return False
    has_old_quantity = remote_level.available == write.old.stock != write.new.stock
    return has_old_quantity and remote_level.updated_at[:19] < sent_at[:19]


def build_stock_batch(
    writes: list[Write[StockValue]], inventory_item_ids_by_sku: dict[str, str]
) -> Batch[StockValue]:
    """Return the mutation that applies `writes` if each level still has its old quantity."""
    rows = [
        {
            "inventoryItemId": format_gid("InventoryItem", inventory_item_ids_by_sku[write.sku]),
            "locationId": format_gid("Location", write.location_id),
            "quantity": write.new.stock,
            "changeFromQuantity": write.old.stock,
        }
        for write in writes
    ]
    quantities_input = {"name": "available", "reason": "correction", "quantities": rows}
    # A key derived from the content would make Shopify ignore the third write of 1, 0, 1.
    return Batch("StockSet", {"key": str(uuid.uuid4()), "input": quantities_input}, writes)

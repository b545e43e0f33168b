"""Reads inventory levels from the shop, and records what has changed in them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.model.inventory import InventoryLevel, LevelKey, RemoteInventoryLevel, SkuInventory
from shelfsync.resources.stock.level_changes import apply_remote_level
from shelfsync.shopify.ids import format_gid
from shelfsync.shopify.parsing import parse_inventory_level
from shelfsync.store import outages, queue, snapshot, variants
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.reservations import InventoryBatch
from shelfsync.store.resource_types import STOCK

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

LEVELS_PER_REQUEST = 100


class RefreshResult(NamedTuple):
    changed_skus: set[str]
    # The levels that the shop no longer has.
    missing_keys: set[LevelKey]


def fetch_remote_levels(
    db: Db, shop: "ShopifyClient", keys: Collection[LevelKey]
) -> dict[LevelKey, RemoteInventoryLevel]:
    """Return the levels for `keys`. Those of an unlinked or deleted variant are omitted."""
    item_ids_by_sku = variants.get_inventory_item_ids_by_sku(db, [sku for sku, _ in keys])
    skus_by_location: dict[str, dict[str, str]] = defaultdict(dict)
    for sku, location_id in keys:
        if sku in item_ids_by_sku:
            skus_by_location[location_id][format_gid("InventoryItem", item_ids_by_sku[sku])] = sku
    remote_levels = {}
    for location_id, skus_by_gid in skus_by_location.items():
        nodes_by_gid = shop.fetch_nodes_by_id(
            "StockLevels",
            list(skus_by_gid),
            LEVELS_PER_REQUEST,
            locationId=format_gid("Location", location_id),
        )
        for gid, node in nodes_by_gid.items():
            if node:
                remote_levels[skus_by_gid[gid], location_id] = parse_inventory_level(node["inventoryLevel"])
    return remote_levels


def refresh_levels(db: Db, shop: "ShopifyClient", levels: Collection[InventoryLevel]) -> RefreshResult:
    """Read `levels` from the shop and record them. A SKU that has changed is marked again."""
    remote_levels = fetch_remote_levels(db, shop, [level.key for level in levels])
    with open_transaction(db):
        recorder = LevelRecorder(db, {level.sku for level in levels})
        for level in levels:
            if level.key in remote_levels:
                recorder.record_level(level, remote_levels[level.key])
        recorder.save_changes()
    return RefreshResult(recorder.changed_skus, recorder.missing_keys)


class LevelRecorder:
    """Applies remote levels to the inventories of some SKUs. The caller holds the transaction."""

    def __init__(self, db: Db, skus: Collection[str]) -> None:
        self._db = db
        self._batch = InventoryBatch(db, skus)
        self._in_flight_skus = get_in_flight_skus(db, skus)
        # The stored levels may be older than writes that the database lacks.
        self._may_release = outages.get_outage_start(db) is None
        self.now = clock.get_now()
        self.changed_skus: set[str] = set()
        self.missing_keys: set[LevelKey] = set()

    def get_inventory(self, sku: str) -> SkuInventory:
        return self._batch.get_inventory(sku)

    def record_level(self, old_level: InventoryLevel, remote_level: RemoteInventoryLevel) -> bool:
        """Apply `remote_level`, fetched while `old_level` was stored, and return whether that is possible.

        It is not if another process has read or written the level meanwhile, or if the level is gone.
        """
        inventory = self.get_inventory(old_level.sku)
        level = inventory.levels.get(old_level.location_id)
        is_current = level and (level.seen_at, level.available) == (old_level.seen_at, old_level.available)
        if level is None or not is_current or level.sku in self._in_flight_skus:
            self.changed_skus.add(old_level.sku)
            return False
        if level.is_active and remote_level == RemoteInventoryLevel():
            self.missing_keys.add(level.key)
            return False
        apply_remote_level(
            inventory, level.location_id, remote_level, self.now, may_release=self._may_release
        )
        if replace(inventory.levels[level.location_id], seen_at=level.seen_at) != level:
            self.changed_skus.add(level.sku)
        return True

    def save_changes(self) -> None:
        self._batch.save_changes()
        emit_event(self._db, Event.INVENTORY_CHANGED, self.changed_skus)
        if self.missing_keys:
            # The location may have been deleted, in which case its stock is on sale at another.
            snapshot.invalidate_snapshot(self._db)


def get_in_flight_skus(db: Db, skus: Iterable[str]) -> set[str]:
    """Return those of `skus` whose levels may or may not show a write that has no outcome yet."""
    return {change.sku for change in queue.list_changes(db, STOCK, list(skus)) if change.in_flight_write_id}

"""Creates a SKU's first inventory levels from the snapshot."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.model.inventory import InventoryLevel, RemoteInventoryLevel, SkuInventory, StockSource
from shelfsync.model.products import RemoteVariant, Variant
from shelfsync.offers.listing import Listing
from shelfsync.resources.stock.blockers import ShopComparator
from shelfsync.resources.stock.mark_batch import StockMarkBatch
from shelfsync.resources.stock.offer import Offer
from shelfsync.resources.stock.order_poll import BACKFILL_DAYS
from shelfsync.resources.stock.supplier_offers import OfferBuilder
from shelfsync.store.snapshot import Snapshot

# An update of a level within this time of its variant's creation is no sign of a sale.
VARIANT_SETUP_TIME = timedelta(minutes=10)


class LevelFactory:
    """Adds the missing levels to the inventories of one batch."""

    def __init__(
        self, snapshot: Snapshot, batch: StockMarkBatch, comparator: ShopComparator, now: str
    ) -> None:
        self._batch = batch
        self._comparator = comparator
        self._now = now
        self._moved_since = clock.subtract_days(snapshot.read_at, days=BACKFILL_DAYS)
        if snapshot.is_database_lost:
            self._moved_since = ""
        elif snapshot.outage_started_at:
            self._moved_since = min(self._moved_since, snapshot.outage_started_at)

    def add_offered_levels(
        self, inventory: SkuInventory, variant: Variant, offers: list[Offer], listing: Listing
    ) -> None:
        """Create the missing levels of `offers`, and give each level a feed."""
        levels = inventory.levels
        new_offers = [
            offer for offer in offers if offer.location_id not in levels or not levels[offer.location_id].feed
        ]
        if len(new_offers) > 1 and listing.batch.supplier_selector:
            preferred_item = self._comparator.find_item_on_sale(listing, variant)
            new_offers.sort(key=lambda offer: offer.item != preferred_item)
        for offer in new_offers:
            level = levels.get(offer.location_id)
            if level is None:
                levels[offer.location_id] = self._build_level(variant, offer.location_id, offer.source)
            elif not level.feed:
                levels[offer.location_id] = replace(level, feed=offer.supplier.name, item=offer.item.number)

    def add_levels_of_lost_import(
        self, inventory: SkuInventory, variant: Variant, offer_builder: OfferBuilder
    ) -> None:
        """Create the in-stock levels of an imported SKU that no feed lists, so that they go to 0.

        Its row must have left the feed while the database was lost.
        """
        remote_variant = self._batch.remote_variants_by_id.get(variant.variant_id)
        if remote_variant is None or remote_variant.imported_as is None:
            return
        for location_id, remote_level in self._batch.remote_levels_by_variant_id[variant.variant_id].items():
            supplier = offer_builder.find_supplier_at(location_id)
            if supplier and remote_level.is_active and remote_level.available > 0:
                level = self._build_level(variant, location_id, (supplier.name, ""))
                inventory.levels[location_id] = replace(level, feed_quantity=level.available)

    def _build_level(self, variant: Variant, location_id: str, source: StockSource) -> InventoryLevel:
        remote_levels = self._batch.remote_levels_by_variant_id.get(variant.variant_id, {})
        return _build_first_level(
            variant.sku,
            location_id,
            source,
            remote_levels.get(location_id) or RemoteInventoryLevel(),
            self._batch.remote_variants_by_id.get(variant.variant_id),
            self._moved_since,
            self._now,
        )


def _build_first_level(
    sku: str,
    location_id: str,
    source: StockSource,
    remote_level: RemoteInventoryLevel,
    remote_variant: RemoteVariant | None,
    moved_since: str,
    now: str,
) -> InventoryLevel:
    """Return the first level of a SKU at a location, from the snapshot.

    It is uncertain if it has open orders, if it was updated after `moved_since`, or if shelfsync imported the
    product, as the database must then have been lost.
    """
    feed_name, item = source
    is_uncertain = False
    if remote_variant and remote_variant.tracked and remote_level.is_active:
        has_moved = remote_level.updated_at >= moved_since and (
            datetime.fromisoformat(remote_level.updated_at)
            > datetime.fromisoformat(remote_variant.created) + VARIANT_SETUP_TIME
        )
        is_uncertain = remote_level.committed > 0 or has_moved or remote_variant.imported_as is not None
    return InventoryLevel(
        sku,
        location_id,
        feed_name,
        remote_level.available,
        remote_level.committed,
        remote_level.is_active,
        seen_at=remote_variant.read_at if remote_variant else "",
        feed_quantity_since=remote_level.updated_at or None,
        uncertain_since=now if is_uncertain else None,
        item=item,
    )

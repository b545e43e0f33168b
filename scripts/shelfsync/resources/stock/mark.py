"""Queues quantities: gathers the inputs of the stock rules for each SKU, and saves their results."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from shelfsync.core import clock
from shelfsync.core.timestamps import add_duration
from shelfsync.db.database import open_transaction
from shelfsync.engine.bulk_holds import expire_bulk_rejections
from shelfsync.engine.marker import ChangesBySku, Marker
from shelfsync.engine.marking import mark_changed_skus
from shelfsync.feeds.row import FeedRow
from shelfsync.model.changes import Blocker, ChangeStatus, Reason, SubjectType
from shelfsync.model.inventory import SkuInventory, StockValue
from shelfsync.model.products import Variant
from shelfsync.model.thresholds import Threshold
from shelfsync.offers.listing import Listing
from shelfsync.offers.off_sale import get_off_sale_feeds
from shelfsync.offers.view import FeedView
from shelfsync.resources.prices.rules import PRICING_FIELDS
from shelfsync.resources.stock import (
    feed_renames,
    level_changes,
    reservation_holds,
    supplier_switch,
    tracking,
)
from shelfsync.resources.stock.blockers import ShopComparator
from shelfsync.resources.stock.mark_batch import StockMarkBatch
from shelfsync.resources.stock.new_levels import LevelFactory
from shelfsync.resources.stock.offer import Offer, ReservationContext, ShopComparison, StockChange, Supplier
from shelfsync.resources.stock.order_poll import reconcile_remaining_lines
from shelfsync.resources.stock.reservation_status import ReleaseSchedule
from shelfsync.resources.stock.reservations import is_replenished
from shelfsync.resources.stock.reserved_quantities import (
    has_reservation_state,
    update_reserved_quantities,
)
from shelfsync.resources.stock.rules import (
    Cutoffs,
    build_thresholds,
    decide_stock_changes,
    has_switch_change,
    is_unconfirmed_zero,
)
from shelfsync.resources.stock.supplier_offers import OfferBuilder
from shelfsync.store import (
    cursors,
    feed_history,
    holds,
    inventory_levels,
    meta,
    order_lines,
    outages,
    product_groups,
    reservations,
    selected_suppliers,
    variants,
)
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Write
from shelfsync.store.resource_types import STOCK
from shelfsync.store.snapshot import Snapshot, SnapshotProvider

# The key in `meta` for each feed's release cutoffs as of the last mark.
_RELEASE_CUTOFFS_KEY = "release_cutoffs"


def mark_stock(run: RunContext, ensure_snapshot: SnapshotProvider) -> None:
    """Queue the quantities that differ from the feeds. Does nothing if no feed has ever had quantities."""
    db = run.db
    previous_cursor = cursors.get_mark_cursor(db, STOCK)
    if not (run.config.get_feeds_with_field("quantity") or previous_cursor):
        return
    snapshot = ensure_snapshot(run, should_refresh_after_outage=True)
    reconcile_remaining_lines(run, snapshot)
    settled_before = add_duration(clock.get_now(), -level_changes.ORDER_LAG)
    if settled_skus := inventory_levels.list_skus_unexplained_before(db, settled_before):
        with open_transaction(db):
            emit_event(db, Event.INVENTORY_CHANGED, settled_skus)
    if moving_skus := product_groups.list_blocked_moves(db):
        with open_transaction(db):
            emit_event(db, Event.INVENTORY_CHANGED, moving_skus)
    marker = StockMarker(run, snapshot)
    mark_changed_skus(marker)
    if cursors.get_mark_cursor(db, STOCK) != previous_cursor:
        if expire_bulk_rejections(marker):
            mark_changed_skus(marker)
        with open_transaction(db):
            for feed_name in run.config.get_feeds_with_field("quantity"):
                order_lines.measure_booking_times(db, feed_name)


class StockMarker(Marker[StockValue]):
    """Decides the quantity of each inventory level."""

    resource_type = STOCK
    fields = ("quantity", "location", "active", "barcode", "title", *PRICING_FIELDS)
    hold_messages = {  # noqa: RUF012
        Reason.IDENTITY_CHANGED: "the SKU may stand for another article now, so it is off sale",
        Reason.STOCK_AT_OTHER_LOCATION: (
            "the shop has the copies at another location, so they would be on sale twice"
        ),
        Reason.UNACKNOWLEDGED_SALE: reservation_holds.HOLD_MESSAGE,
    }
    polled_blockers = (Blocker.FEED_FETCH, Blocker.CONTENT)
    unlogged_blockers = (Blocker.PRICE, Blocker.STOCK, Blocker.FEED_FETCH, Blocker.ORDER_POLL)
    extends_bulk_holds = False
    quarantine_effect = "is off sale"

    def __init__(self, run: RunContext, snapshot: Snapshot) -> None:
        super().__init__(run)
        self._snapshot = snapshot
        self._feeds = run.config.get_feeds_with_field("quantity")
        self._comparator = ShopComparator(run.config, snapshot)
        self._location_ids_by_feed = snapshot.get_location_ids_by_feed(run.config)
        self._feed_location_ids = set(chain(*self._location_ids_by_feed.values()))

    def use_feeds(self, views: Mapping[str, FeedView]) -> None:
        super().use_feeds(views)
        db, config, snapshot = self.db, self.run.config, self._snapshot
        loaded_names = [feed_name for feed_name in self._feeds if feed_name in views]
        outage_started_at = outages.get_outage_start(db) or snapshot.outage_started_at
        now = clock.get_now()
        for feed_name in loaded_names:
            feed_history.record_loaded_file(db, feed_name, now, outage_started_at)
        self._schedule = ReleaseSchedule(db, config)
        self._invalidate_passed_cutoffs()
        feed_renames.move_renamed_pauses(self.run, loaded_names)
        self._off_sale_names = sorted(get_off_sale_feeds(self.run))
        fresh_names = feed_history.get_feeds_fetched_since(db, clock.get_cutoff(days=1))
        suppliers = (
            Supplier(
                feed_name,
                self._feeds[feed_name],
                views[feed_name].load_id,
                is_fresh=feed_name in fresh_names,
                is_replayed_file=feed_history.is_loaded_file_replayed(db, feed_name),
                is_off_sale=feed_name in self._off_sale_names,
                release_cutoffs=self._schedule.cutoffs_by_feed[feed_name],
                previous_load_at=feed_history.get_previous_load_time(db, feed_name),
            )
            for feed_name in loaded_names
        )
        self._offer_builder = OfferBuilder(
            suppliers,
            self._location_ids_by_feed,
            snapshot.location_ids_by_name,
            snapshot.get_own_location_ids(config),
            self._off_sale_names,
        )

    def _invalidate_passed_cutoffs(self) -> None:
        """Invalidate the SKUs with a reservation that a new file or delay may release or reactivate."""
        db = self.db
        new_cutoffs = {
            feed_name: list(cutoffs) for feed_name, cutoffs in self._schedule.cutoffs_by_feed.items()
        }
        old_cutoffs = meta.get_value(db, _RELEASE_CUTOFFS_KEY) or {}
        if new_cutoffs == old_cutoffs:
            return
        with open_transaction(db):
            for feed_name, cutoffs in new_cutoffs.items():
                for times in zip_longest(old_cutoffs.get(feed_name, ()), cutoffs, fillvalue=""):
                    skus = reservations.list_skus_fulfilled_between(db, feed_name, min(times), max(times))
                    emit_event(db, Event.INVENTORY_CHANGED, skus)
            meta.set_value(db, _RELEASE_CUTOFFS_KEY, new_cutoffs)

    def get_settings(self) -> object:
        feed_settings = {
            name: (feed.stock, feed.buffer, feed.max_quantity, feed.duplicates, feed.list_location_names())
            for name, feed in self._feeds.items()
        }
        whole_shop_supplier, prices = self._offer_builder.whole_shop_supplier, self.run.config.prices
        return [
            self._snapshot.location_ids_by_name,
            feed_settings,
            whole_shop_supplier and whole_shop_supplier.name,
            prices and prices.get_mark_settings(),
            self.supplier_selector and self.supplier_selector.stale_feeds,
            self._off_sale_names,
            self.run.config.shop.own_locations,
        ]

    def begin_full_mark(self) -> Iterable[str]:
        feed_renames.move_renamed_stock(self.run, self._offer_builder.suppliers)
        if self._offer_builder.whole_shop_supplier:
            return variants.iter_variant_skus(self.db)
        return inventory_levels.list_managed_skus(self.db)

    def decide_changes(
        self, listings: list[Listing], queued: ChangesBySku[StockValue]
    ) -> ChangesBySku[StockValue]:
        db = self.db
        batch = self._open_batch([listing.sku for listing in listings])
        decided: ChangesBySku[StockValue] = {}
        for listing in listings:
            if variant := batch.variants_by_sku.get(listing.sku):
                decided[listing.sku] = self._decide_sku(listing, variant, queued.get(listing.sku, ()), batch)
        variants.update_variant_columns(db, batch.changed_variants, "barcode", "title")
        batch.inventories.save_changes()
        selected_suppliers.save_selected_items(db, batch.supplier_selections)
        emit_event(db, Event.SUPPLIER_SWITCHED, {sku for sku, *_ in batch.supplier_selections})
        tracking.queue_repairs(db, batch.faulty_levels)
        for message, sku in batch.warnings:
            self.run.log.warning(message, sku)
        return decided

    def _open_batch(self, skus: list[str]) -> StockMarkBatch:
        batch = StockMarkBatch(self.db, skus, self._feeds)
        self._cutoffs = Cutoffs(clock.get_now(), clock.get_cutoff(days=1))
        self._level_factory = LevelFactory(self._snapshot, batch, self._comparator, self._cutoffs.now)
        self._reservation_context = ReservationContext(
            self._cutoffs.now,
            self._offer_builder.suppliers,
            batch.row_loads,
            self._feed_location_ids,
            has_competing_suppliers=self.supplier_selector is not None,
            get_supplier_name=self.run.config.get_supplier_name,
        )
        return batch

    def _decide_sku(
        self, listing: Listing, variant: Variant, queued_changes: Sequence[StockChange], batch: StockMarkBatch
    ) -> list[StockChange]:
        """Return the changes of one SKU, and add the records that it needs saved to `batch`."""
        inventory = batch.inventories.get_inventory(listing.sku)
        levels, offer_builder = inventory.levels, self._offer_builder
        queued = {
            change.location_id: change
            for change in queued_changes
            if change.subject_type == SubjectType.VARIANT
        }
        if self.supplier_selector:
            supplier_switch.assign_default_items(listing, levels)
        offers = offer_builder.list_offers(listing, levels.values())
        if not (offers or levels):
            self._level_factory.add_levels_of_lost_import(inventory, variant, offer_builder)
            offers = offer_builder.list_offers(listing, levels.values()) if levels else offers
        self._level_factory.add_offered_levels(inventory, variant, offers, listing)
        comparison = ShopComparison(sells_at_zero=not variant.is_tracked or variant.oversells)
        if has_reservation_state(inventory):
            for item in self._comparator.list_passed_over_items(listing, variant):
                for offer in offers:
                    offer.was_passed_over |= offer.item == item
            self._apply_reservations(inventory, offers, listing, queued)
            comparison.settlement_time = level_changes.get_settlement_time(inventory, self._cutoffs.now)
        if listing.sku in batch.unreconciled_skus:
            comparison.settlement_time = add_duration(self._cutoffs.now, level_changes.ORDER_LAG)

        quantities_by_item, selected_item = None, None
        if self.supplier_selector and supplier_switch.has_several_items(listing, offers, levels.values()):
            priced_items = self._comparator.list_items_with_unverified_price(listing, variant)
            supplier_switch.adopt_lost_switch(listing, offers, levels, priced_items)
            previous_item = listing.batch.selected_items.get(listing.sku)
            quantities_by_item = supplier_switch.count_units_by_item(offers)
            selected_item = supplier_switch.select_item(
                listing, quantities_by_item, levels.values(), batch, self._comparator, comparison
            )
        for offer in offers:
            if offer.quantity:
                self._comparator.find_blockers(comparison, listing, variant, levels, queued.values(), batch)
                break
        if quantities_by_item is not None:
            offers = supplier_switch.switch_levels(
                listing,
                offers,
                levels,
                selected_item,
                quantities_by_item,
                has_current_price=not comparison.stale_price,
                is_settled=not comparison.settlement_time,
            )
            if comparison.stale_price and (
                previous_item not in (None, selected_item) or has_switch_change(queued)
            ):
                supplier_switch.withdraw_reselected_item(offers, levels, selected_item)

        changes = decide_stock_changes(offers, levels, queued, comparison, self._cutoffs)
        offered_levels = {offer.location_id: levels[offer.location_id] for offer in offers}
        batch.faulty_levels += tracking.list_repairable_levels(variant, offered_levels.values(), changes)
        if not queued_changes:
            for message in offer_builder.iter_warnings(listing):
                batch.warnings.append((message, listing.sku))
            return changes
        for location_id, change in queued.items():
            if location_id not in offered_levels and offer_builder.has_unloaded_feed(levels[location_id]):
                changes.append(change)
        if len(queued_changes) > len(queued):
            # Only the nightly run holds reservations. The mark updates or drops what is held.
            changes += reservation_holds.build_overdue_changes(inventory, self._schedule)
        return changes

    def _apply_reservations(
        self,
        inventory: SkuInventory,
        offers: list[Offer],
        listing: Listing,
        queued: Mapping[str, StockChange],
    ) -> None:
        for offer in offers:
            if inventory.reservations:
                level = inventory.levels[offer.location_id]
                offer.is_unconfirmed = is_unconfirmed_zero(offer, level, queued.get(offer.location_id))
            if is_replenished(offer.supplier.feed):
                rows = listing.get_all_rows_by_feed("quantity").get(offer.supplier.name, ())
                offer.is_numeric = all(map(_has_numeric_quantity, rows))
        context = self._reservation_context
        if context.has_competing_suppliers and any(map(listing.is_removed_from_feed, context.suppliers)):
            context = context._replace(has_missing_supplier=True)
        update_reserved_quantities(inventory, offers, context)

    def has_outdated_increase(self, writes: Iterable[Write[StockValue]]) -> bool:
        """Return whether the current feeds and settings no longer support an increase among `writes`."""
        increases = [write for write in writes if (write.new.stock or 0) > (write.old.stock or 0)]
        skus = list({write.sku for write in increases})
        batch = self._open_batch(skus)
        values_by_key = {}
        for listing in self.load_listings(skus):
            if variant := batch.variants_by_sku.get(listing.sku):
                for change in self._decide_sku(listing, variant, (), batch):
                    if change.base_status == ChangeStatus.PENDING:
                        values_by_key[change.level_key] = change.value
        return any(
            _is_lower(values_by_key.get(write.level_key, StockValue()), write.new)
            for write in increases
            if write.sku in batch.variants_by_sku
        )

    def get_thresholds(self, feed: str) -> list[Threshold]:
        is_whole_shop_approved = holds.is_whole_shop_approved(self.db, feed)
        limits = self.run.config.guards
        return build_thresholds(
            limits,
            is_whole_shop_approved=is_whole_shop_approved,
            changed_row_count=feed_history.count_last_changed_rows(self.db, feed, limits.fewest),
        )

    def count_population(self, feed: str, limit: int) -> int:
        return inventory_levels.count_in_stock_levels(self.db, feed, limit)


def _has_numeric_quantity(row: FeedRow) -> bool:
    """Return whether the row's quantity is a count, and not a word or a lower bound such as ">10"."""
    text = (row.get_text("quantity") or "0").strip()
    return text[:1].isdecimal() and text[-1] != "+"


def _is_lower(value: StockValue, other: StockValue) -> bool:
    return (value.stock or 0) < (other.stock or 0) or (value.number or 0) < (other.number or 0)

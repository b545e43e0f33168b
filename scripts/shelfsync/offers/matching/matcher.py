"""Keeps the matches, and the rows that follow from them, up to date with the loads, settings and shop.

A load is matched in its own transaction, so no mark sees a load without its rows.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.feeds.row_cells import ITEM_KEY
from shelfsync.model.supplier_items import ItemMatch, MatchMethod, MatchProblem, SupplierItem
from shelfsync.offers.matching.decisions import MatchBatch
from shelfsync.offers.matching.items import SupplierFeeds
from shelfsync.offers.matching.projection import RowProjector
from shelfsync.offers.view import open_feed_views
from shelfsync.store import cursors, item_matches, matched_rows, meta
from shelfsync.store.context import RunContext
from shelfsync.store.cursors import MATCH_CURSOR_PREFIX, Cursor
from shelfsync.store.feed_rows import RowStore

ITEMS_PER_BATCH = 2000
# The key in `meta` for the `read_at` of the snapshot that the items were last compared with.
_SNAPSHOT_KEY = "matched_snapshot"
# The key in `meta` for the fingerprint of each supplier's `sku_map`. A malformed map has none, so each run
# parses it again and reports the error.
_SKU_MAPS_KEY = "matched_sku_maps"
# No event reports that these are resolved.
_POLLED_PROBLEMS = (MatchProblem.MOVING, MatchProblem.SECOND_ITEM)


class ItemMatcher:
    """One update of the matches. Create it inside the transaction, unless only to call `has_work`."""

    def __init__(self, run: RunContext, snapshot_read_at: str) -> None:
        self._run = run
        self._db = run.db
        self._snapshot_read_at = snapshot_read_at
        self._now = clock.get_now()
        config = run.config
        views = open_feed_views(run.db, config)
        # A supplier without matching is indexed too, so that the others can find its items by barcode.
        self.suppliers = {
            name: SupplierFeeds(run, name, views)
            for name in config.list_item_suppliers()
            if config.get_match_settings(name).is_matched
            or name in config.list_suppliers_with_field("barcode")
        }
        self._cursors = {
            name: Cursor(
                supplier.compute_fingerprint(config),
                {feed_name: feed.load_id for feed_name, feed in supplier.feeds.items()},
            )
            for name, supplier in self.suppliers.items()
        }
        # The barcode or identity of each item to decide, by which similar ones get into one batch.
        self._due_items: dict[SupplierItem, str] = {}
        self._changed_items: set[SupplierItem] = set()
        self._returned_items: set[SupplierItem] = set()
        self._changed_skus: set[str] = set()

    def has_work(self) -> bool:
        """Return whether `update_matches` can change anything."""
        return (
            meta.get_value(self._db, _SNAPSHOT_KEY) != self._snapshot_read_at
            or any(self._get_stored_cursor(name) != cursor for name, cursor in self._cursors.items())
            or self._get_map_fingerprints() != (meta.get_value(self._db, _SKU_MAPS_KEY) or {})
            or bool(item_matches.list_held_items(self._db, [MatchProblem.MOVING]))
        )

    def update_matches(self, loading_feed: str | None = None) -> None:
        """Match the changed items. The current load of `loading_feed` is part of the transaction."""
        db = self._db
        for supplier in self.suppliers.values():
            self._read_changed_items(supplier)
        self._add_remapped_items()
        self._add_due_items(item_matches.list_held_items(db, _POLLED_PROBLEMS))
        if meta.get_value(db, _SNAPSHOT_KEY) != self._snapshot_read_at:
            item_matches.index_shop_barcodes(db)
            self._add_due_items(item_matches.list_items_awaiting_variants(db))
            meta.set_value(db, _SNAPSHOT_KEY, self._snapshot_read_at)
        due_items = sorted(self._due_items, key=self._due_items.__getitem__)
        self._due_items.clear()
        for items in iter_batches(due_items, ITEMS_PER_BATCH):
            batch = MatchBatch(self._run, self.suppliers, items, self._changed_items, self._now)
            self._changed_skus |= batch.decide_items()
        projector = RowProjector(self._run, self.suppliers, loading_feed, self._now)
        for skus in iter_batches(sorted(self._changed_skus), ITEMS_PER_BATCH):
            projector.project_skus(skus, self._returned_items)
        for name, cursor in self._cursors.items():
            positions = {
                feed: projector.new_load_ids.get(feed, load_id) for feed, load_id in cursor.positions.items()
            }
            cursors.save_cursor(db, MATCH_CURSOR_PREFIX + name, Cursor(cursor.settings, positions))

    def _get_stored_cursor(self, supplier: str) -> Cursor:
        return cursors.get_cursor(self._db, MATCH_CURSOR_PREFIX + supplier) or Cursor()

    def _get_map_fingerprints(self) -> dict[str, str | None]:
        suppliers = (supplier for supplier in self.suppliers.values() if supplier.settings.sku_map)
        return {supplier.name: supplier.get_sku_map_fingerprint() for supplier in suppliers}

    def _add_remapped_items(self) -> None:
        """Make the items due that a changed `sku_map` may match otherwise."""
        old_fingerprints = meta.get_value(self._db, _SKU_MAPS_KEY) or {}
        for name in self._get_map_fingerprints():
            supplier = self.suppliers[name]
            supplier.validate_sku_map()
            if supplier.get_sku_map_fingerprint() == old_fingerprints.get(name):
                continue
            self._add_due_items(
                match.item
                for match in item_matches.iter_supplier_matches(self._db, name)
                if match.method in (None, MatchMethod.SKU_MAP)
                or supplier.list_mapped_skus(match.number, match.written_number)
            )
        meta.set_value(self._db, _SKU_MAPS_KEY, self._get_map_fingerprints())

    def _add_due_items(self, items: Iterable[SupplierItem]) -> None:
        for item in items:
            self._due_items.setdefault(item, "")

    def _read_changed_items(self, supplier: SupplierFeeds) -> None:
        """Store the supplier's items whose rows have changed or, under new settings, all of them."""
        db, cursor = self._db, self._get_stored_cursor(supplier.name)
        is_full = cursor.settings != self._cursors[supplier.name].settings
        numbers = set(item_matches.list_listed_numbers(db, supplier.name) if is_full else ())
        for feed_name, feed in supplier.feeds.items():
            load_id = 0 if is_full else cursor.get_position(feed_name)
            numbers.update(matched_rows.list_keys_changed_since(db, feed.store, load_id))
            if is_full and supplier.settings.is_matched:
                self._changed_skus.update(matched_rows.list_keys_changed_since(db, RowStore(feed_name), 0))
        for batch_numbers in iter_batches(sorted(numbers), ITEMS_PER_BATCH):
            self._read_items(supplier, batch_numbers, is_full)

    def _read_items(self, supplier: SupplierFeeds, numbers: list[str], is_full: bool) -> None:
        rows_by_number = supplier.read_rows(numbers)
        old_matches = self._load_matches(supplier, numbers)
        own_numbers = self._find_own_numbers(supplier, numbers) if is_full else set()
        changed_matches = []
        for number in numbers:
            rows_by_feed, old_match = rows_by_number.get(number, {}), old_matches.get(number)
            if not (rows_by_feed or old_match):
                continue
            match = replace(old_match) if old_match else ItemMatch(supplier.name, number)
            supplier.update_listing(match, rows_by_feed, self._now)
            supplier.update_values(match, rows_by_feed)
            if number in own_numbers or not supplier.settings.is_matched:
                match.sku, match.method, match.problem = number, MatchMethod.SKU, None
            if match.sku and supplier.settings.is_matched:
                self._changed_skus.add(match.sku)
            if old_match is None or self._record_item_changes(match, old_match, is_full) or is_full:
                self._due_items[match.item] = match.barcode or match.identity
            if match != old_match:
                changed_matches.append(match)
        item_matches.save_matches(self._db, changed_matches)

    def _record_item_changes(self, match: ItemMatch, old_match: ItemMatch, is_full: bool) -> bool:
        """Note whether the item has returned or become another. Return whether it must be decided."""
        has_new_barcode = bool(old_match.barcode) and match.barcode != old_match.barcode
        has_new_identity = (
            bool(old_match.identity and match.identity) and match.identity != old_match.identity
        )
        # New settings change the identity of every item, which must move none.
        if has_new_barcode or (
            has_new_identity and (not is_full or match.condition_text != old_match.condition_text)
        ):
            self._changed_items.add(match.item)
        if match.is_listed and old_match.gone_at:
            self._returned_items.add(match.item)
            if has_new_barcode and match.method != MatchMethod.SKU:
                # The number is reused for another article, which takes over no reservation.
                match.sku = match.method = match.former_sku = match.former_numbers = None
        old_values = (old_match.barcode, old_match.identity, old_match.gone_at)
        return not match.sku or (match.barcode, match.identity, match.gone_at) != old_values

    def _load_matches(self, supplier: SupplierFeeds, numbers: list[str]) -> dict[str, ItemMatch]:
        """Return the supplier's stored items by number, taking over those under its former name."""
        matches = item_matches.list_matches_by_number(self._db, numbers)
        matches_by_number = {match.number: match for match in matches if match.supplier == supplier.name}
        orphans = [
            match
            for match in matches
            if match.number not in matches_by_number
            and not self._run.config.list_supplier_feeds(match.supplier)
        ]
        rows_by_number = supplier.read_rows([match.number for match in orphans]) if orphans else {}
        for orphan in orphans:
            match = ItemMatch(supplier.name, orphan.number)
            supplier.update_values(match, rows_by_number.get(orphan.number, {}))
            if (match.barcode, match.signature) == (orphan.barcode, orphan.signature):
                matches_by_number[orphan.number] = replace(orphan, supplier=supplier.name)
                item_matches.delete_matches(self._db, [orphan.item])
                item_matches.save_matches(self._db, [matches_by_number[orphan.number]])
        return matches_by_number

    def _find_own_numbers(self, supplier: SupplierFeeds, numbers: list[str]) -> set[str]:
        """Return those of `numbers` that were SKUs before the supplier's items were matched."""
        return {
            sku
            for feed_name in supplier.listing_feed_names
            for sku, rows in matched_rows.get_rows_by_key(self._db, RowStore(feed_name), numbers).items()
            if ITEM_KEY not in rows[0]
        }

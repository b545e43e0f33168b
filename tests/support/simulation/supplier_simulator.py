"""Simulates the supplier's physical inventory, the oracle against which the shop's quantities are checked.

An item is oversold if, after a stock run, the shop offers more units than the supplier has unsold. The
supplier sells externally at any time, books our orders in any sequence, and replays old files. Only what no
reader of the files and the orders can know is excluded:

- An external sale that no file has shown yet. Where a replayed file is believed (`believes_replays`), that is
  each external sale since the file's export.
- A restock by a cancellation, an edit or a refund that the order index does not show yet.
- A booking later than `BOOKING_DELAY_SECONDS` after the shipment, if anything else can pass for it.
- The replay of a file that only a lost state had seen, after a restore or a rollback.
- A decrease in the admin that a write with an unknown outcome, or one that a lost state made, explains as
  well, because the feed has decreased too.
- Which copy a sale took, if the only units on sale were restocked by other items' orders since the last run.
"""

import itertools
import shutil
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stdnum import ean

from support.harness import GROSS_PRICES_TOML, SECONDS_PER_DAY

LOCATIONS_BY_FEED = {"main": "Shop location", "other": "Lager"}
FIELDS = "sku quantity price"
# Transient errors in one row of one feed file.
ROW_FAULTS = ("dropped", "zeroed", "blanked")
FAULTY_QUANTITY_CELLS = {"zeroed": 0, "blanked": ""}
CRON_INTERVAL_SECONDS = 300
ORDER_INDEX_LAG_SECONDS = 240
# The default of `booking_delay_hours`, less the time that may pass between an export and its fetch.
BOOKING_DELAY_SECONDS = 72 * 3600 - CRON_INTERVAL_SECONDS
# Released reservations are kept for 30 days.
MAX_REPLAY_AGE_SECONDS = 28 * SECONDS_PER_DAY


@dataclass(eq=False)
class SimulatedSale:
    """One unit of `item` that the shop has sold. Once it is booked, the feed no longer counts it.

    `order` is None for a sale that the merchant recorded by decreasing the quantity in the admin.
    """

    item: "SupplierItem"
    order: object
    fulfilled_at: float | None = None
    is_booked: bool = False
    is_refunded: bool = False
    # Whether the sale has no order, and coincides with writes that the state cannot confirm.
    is_untraceable: bool = False
    # Whether the sale may as well have taken the restocked unit of another item.
    is_item_ambiguous: bool = False

    @property
    def is_open(self):
        return self.fulfilled_at is None


@dataclass(eq=False)
class SupplierItem:
    """A supplier's stock of one SKU. `warehouse` is a key of `LOCATIONS_BY_FEED`."""

    sku: str
    warehouse: str
    unsold_quantity: int
    price: int = 10
    # If false, the row disappears from the feed when the item is sold out.
    lists_zero_quantity: bool = True
    external_sale_count: int = 0
    renumbering_count: int = 0
    # Whether any feed's quantity has ever decreased, if only by a row fault or a relocation.
    has_feed_decrease: bool = False
    sales: list[SimulatedSale] = field(default_factory=list)
    # Whether anything has happened that a reader could take for the booking of another sale.
    has_ambiguous_decrease: bool = False

    @property
    def open_sales(self):
        return [sale for sale in self.sales if sale.is_open]

    @property
    def refundable_sales(self):
        """The shipped units of closed orders. A refund of an open order would take an open unit."""
        open_orders = [sale.order for sale in self.open_sales]
        sales = [sale for sale in self.sales if sale.order and sale.order not in open_orders]
        return [sale for sale in sales if not sale.is_refunded]

    @property
    def unbooked_sales(self):
        return [sale for sale in self.sales if not sale.is_booked]

    @property
    def feed_quantity(self):
        """The quantity in the supplier's records, which still includes unbooked sales."""
        return self.unsold_quantity + len(self.unbooked_sales)


class FeedExport(NamedTuple):
    """The files of all feeds at one time, and the external sales of each item that they include."""

    exported_at: float
    rows_by_feed: dict[str, list[tuple]]
    external_sale_counts: dict[SupplierItem, int]


class SavedState(NamedTuple):
    """What a copy of the state directory knows."""

    saved_at: float
    # The start of the last run, and the end of the last nightly run, which read every level.
    last_run_at: float
    levels_read_at: float
    exports: list[FeedExport]


class SupplierSimulator:
    """One supplier with two warehouses, and one feed per warehouse.

    `believes_replays` is for shops in which no guard stops a replayed file: the guards are disabled, the
    feed is below `guards.fewest`, or the merchant approves every hold.
    """

    def __init__(self, harness, supplier_items, *, believes_replays=True, **settings):
        self.harness = harness
        self.shop = harness.shop
        self.supplier_items = supplier_items
        self.believes_replays = believes_replays
        self.file_count = 0
        self._known_exports = []
        self._unconfirmed_since = None
        self._restock_times_by_sku = defaultdict(list)
        # The items with a restock, since the last stock run.
        self._unseen_restocked_items = []
        harness.sandbox.options.order_search_lag_seconds = ORDER_INDEX_LAG_SECONDS
        self.shop.add_location("Lager")
        self.set_up_shop(**settings)

    def set_up_shop(self, **settings):
        """Create the products and write the configuration. `settings` are passed to `write_config`."""
        self.seed_inventory()
        main_settings, other_settings = (f'location = "{name}"' for name in LOCATIONS_BY_FEED.values())
        self.harness.write_config(
            FIELDS, GROSS_PRICES_TOML, main_settings, other=(FIELDS, other_settings), **settings
        )

    def seed_inventory(self):
        """Add a product for each item, stocked at its warehouse's location."""
        for item in self.supplier_items:
            self.shop.add_product(item.sku, item.unsold_quantity, location=LOCATIONS_BY_FEED[item.warehouse])

    # Feed files

    def write_feeds(self, row_faults=None):
        """Export new feed files. `row_faults` maps items to elements of `ROW_FAULTS`."""
        row_faults = row_faults or {}
        for item in row_faults:
            item.has_feed_decrease = True
        self._book_overdue_sales()
        self.file_count += 1
        export = FeedExport(
            self.shop.get_time(),
            self.build_rows_by_feed(row_faults),
            {item: item.external_sale_count for item in self.supplier_items},
        )
        self._known_exports.append(export)
        self._believed_export = export
        self._write_export(export)

    def replay_feeds(self, age_in_files):
        """Write the files that precede the newest by `age_in_files` again, or else the oldest that may be."""
        cutoff = self.shop.get_time() - MAX_REPLAY_AGE_SECONDS
        exports = [
            export for export in self._known_exports[-1 - age_in_files :] if export.exported_at > cutoff
        ]
        if not exports:
            self.write_feeds()
            return
        if self.believes_replays:
            self._believed_export = exports[0]
        self._mark_decreases_ambiguous()
        self._write_export(exports[0])

    def _write_export(self, export):
        for feed_name, rows in export.rows_by_feed.items():
            self.harness.write_feed(*rows, feed_name=feed_name)

    def build_rows_by_feed(self, row_faults):
        """Return each feed's rows. The last matches no product, and makes the file differ from all others."""
        return {
            warehouse: [
                *self.iter_feed_rows(warehouse, row_faults),
                (f"EXPORT-{warehouse}", self.file_count, 1),
            ]
            for warehouse in LOCATIONS_BY_FEED
        }

    def iter_feed_rows(self, warehouse, row_faults):
        """Yield the row of each item that `warehouse` lists."""
        for item in self.supplier_items:
            fault = row_faults.get(item)
            if item.warehouse != warehouse or fault == "dropped":
                continue
            if item.feed_quantity or item.lists_zero_quantity:
                quantity = FAULTY_QUANTITY_CELLS.get(fault, item.feed_quantity)
                yield self.build_feed_row(item, quantity)

    def build_feed_row(self, item, quantity):
        """Return the item's row, with `quantity` as its quantity cell."""
        return item.sku, quantity, self.get_feed_price(item)

    def get_feed_price(self, item):
        """Return the price in the item's feed row."""
        return item.price

    def _book_overdue_sales(self):
        """Enforce the booking delay. A sale that nothing else can pass for may stay unbooked for ever."""
        cutoff = self.shop.get_time() - BOOKING_DELAY_SECONDS
        for sale in self.list_sales():
            if sale.item.has_ambiguous_decrease and not sale.is_open and sale.fulfilled_at <= cutoff:
                self.book_sale(sale)

    def _mark_decreases_ambiguous(self):
        """Record a gap or a repeat in the sequence of files, after which two row faults can be adjacent."""
        for item in self.supplier_items:
            item.has_ambiguous_decrease = True

    # The server

    def wait_for_order_index(self):
        """Advance the clocks to the next cron run, at which the order index has every change."""
        self.harness.advance_clock(CRON_INTERVAL_SECONDS / SECONDS_PER_DAY)

    def run_pipelines(self, *pipelines, exit_code=0):
        """Run `pipelines` like the harness, and record what the oracle needs to know about the run."""
        self._run_started_at = self.shop.get_time()
        if "stock" in pipelines:
            self._unseen_restocked_items.clear()
        if self._unconfirmed_since and "stock" in pipelines:
            self._mark_untraceable_sales(self._unconfirmed_since)
            self._unconfirmed_since = None
        result = self.harness.run_pipelines(*pipelines, exit_code=exit_code)
        if "nightly" in pipelines:
            self._levels_read_at = self.shop.get_time()
            self._backup = self._get_saved_state()
        return result

    def restore_backup(self):
        """Replace the state with the newest backup."""
        self.harness.restore_backup()
        self._revert_to_state(self._backup)

    def take_disk_snapshot(self):
        """Copy the state directory, as a hosting provider's snapshot does."""
        shutil.rmtree(self.harness.home / "snapshot", ignore_errors=True)
        shutil.copytree(self.harness.home / "state", self.harness.home / "snapshot")
        self._snapshot, self._backup_in_snapshot = self._get_saved_state(), self._backup

    def roll_back_disk(self):
        """Replace the state with the snapshot. Unlike a backup, that has no sign of being a copy."""
        shutil.rmtree(self.harness.home / "state")
        shutil.copytree(self.harness.home / "snapshot", self.harness.home / "state")
        self._backup = self._backup_in_snapshot
        self._revert_to_state(self._snapshot)

    def _get_saved_state(self):
        return SavedState(
            self.shop.get_time(), self._run_started_at, self._levels_read_at, list(self._known_exports)
        )

    def _revert_to_state(self, saved_state):
        """Exclude the cases that only the changes after `saved_state` could decide."""
        self._known_exports = list(saved_state.exports)
        self._mark_decreases_ambiguous()
        self._mark_untraceable_sales(saved_state.saved_at)
        # An earlier decrease is dated by its level's `updatedAt`, unless that is after the state's last run.
        for sale in self.list_sales():
            if sale.order is None and sale.fulfilled_at > saved_state.levels_read_at:
                levels = [self.shop.get_level(sale.item.sku, name) for name in LOCATIONS_BY_FEED.values()]
                sale.is_untraceable |= any(
                    level.updated_at >= saved_state.last_run_at - 1 for level in levels if level
                )

    def record_failed_writes(self):
        """Record that the last run left writes without an outcome, until the next run resolves them."""
        # The nightly run has read every earlier decrease.
        self._unconfirmed_since = self._backup.saved_at

    def _mark_untraceable_sales(self, start_time):
        for sale in self.list_sales():
            if sale.order is None and sale.fulfilled_at > start_time:
                sale.is_untraceable = True

    # The oracle

    def count_existing_and_sellable_units(self):
        """Return the number of unsold units, and how many of them the shop offers."""
        items = self.supplier_items
        existing_count = sum(item.unsold_quantity for item in items)
        sellable_count = sum(min(self.get_sellable_quantity(item), item.unsold_quantity) for item in items)
        return existing_count, sellable_count

    def get_sellable_quantity(self, item):
        """Return the most that customers could buy. A negative location does not offset another."""
        return sum(max(self.shop.get_available(item.sku, name), 0) for name in LOCATIONS_BY_FEED.values())

    def get_max_sellable_quantity(self, item):
        """Return the item's unsold units, plus those that the module docstring excludes."""
        unreported_count = item.external_sale_count - self._believed_export.external_sale_counts[item]
        index_cutoff = self._run_started_at - ORDER_INDEX_LAG_SECONDS
        unindexed_count = sum(time > index_cutoff for time in self._restock_times_by_sku[item.sku])
        untraceable_count = sum(sale.is_untraceable for sale in item.sales) if item.has_feed_decrease else 0
        ambiguous_count = sum(sale.is_item_ambiguous for sale in item.sales)
        return item.unsold_quantity + unreported_count + unindexed_count + untraceable_count + ambiguous_count

    def list_oversold_items(self):
        """Return the items of which the shop offers more than `get_max_sellable_quantity`."""
        return [
            item
            for item in self.supplier_items
            if self.get_sellable_quantity(item) > self.get_max_sellable_quantity(item)
        ]

    def list_sales(self):
        """Return the sales of all items."""
        return [sale for item in self.supplier_items for sale in item.sales]

    # Orders. Each event does nothing if its precondition does not hold.

    def can_order(self, item, quantity=1):
        """Return whether the shop offers `quantity` units of `item`, and the supplier has them."""
        has_units = min(item.unsold_quantity, self.get_sellable_quantity(item)) >= quantity
        return has_units and self.shop.is_for_sale(item.sku, quantity)

    def place_order(self, item, quantity=1):
        """Sell `quantity` units in one order line, and return their sales."""
        if not self.can_order(item, quantity):
            return []
        order = self.shop.sell_units(item.sku, quantity)
        return [self._add_sale(item, order) for _ in range(quantity)]

    def sell_without_order(self, item):
        """Sell one unit over the counter, and decrease its quantity in the admin."""
        if self.can_order(item):
            location = max(
                LOCATIONS_BY_FEED.values(), key=lambda name: self.shop.get_available(item.sku, name)
            )
            self.shop.set_quantity(item.sku, self.shop.get_available(item.sku, location) - 1, location)
            self._add_sale(item, None).fulfilled_at = self.shop.get_time()

    def add_unit_to_order(self, sale):
        """Edit the order of the open `sale`, so that it has one more unit."""
        if sale.is_open and self.can_order(sale.item):
            self.shop.edit_order(sale.order, {sale.item.sku: 1})
            self._add_sale(sale.item, sale.order)

    def fulfil_sale(self, sale):
        """Ship one unit, which is a partial fulfillment if its order has other open units."""
        if sale.is_open:
            self.shop.fulfil_order(sale.order, {sale.item.sku: 1})
            sale.fulfilled_at = self.shop.get_time()

    def cancel_sale(self, sale):
        """Restock an open unit: cancel its order, or edit the order if that has other units."""
        if not sale.is_open:
            return
        if any(other.order is sale.order and other is not sale for other in sale.item.sales):
            self.shop.edit_order(sale.order, {sale.item.sku: -1})
        else:
            self.shop.cancel_order(sale.order)
        self._return_unit(sale)

    def refund_sale(self, sale, *, should_restock):
        """Refund a shipped unit. With `should_restock`, it is back in the supplier's stock."""
        if sale in sale.item.refundable_sales:
            self.shop.refund_order(sale.order, {sale.item.sku: 1}, restock=should_restock)
            sale.is_refunded = True
            if should_restock:
                self._return_unit(sale)

    def _add_sale(self, item, order):
        item.unsold_quantity -= 1
        foreign_count = sum(
            other.sku == item.sku and other is not item for other in self._unseen_restocked_items
        )
        # The shop has already subtracted the sale.
        is_item_ambiguous = self.get_sellable_quantity(item) < foreign_count
        item.sales.append(SimulatedSale(item, order, is_item_ambiguous=is_item_ambiguous))
        return item.sales[-1]

    def _return_unit(self, sale):
        sale.item.sales.remove(sale)
        sale.item.unsold_quantity += 1
        self._unseen_restocked_items.append(sale.item)
        self._restock_times_by_sku[sale.item.sku].append(self.shop.get_time())

    # The supplier's events

    def book_sale(self, sale):
        """Take the sold unit out of the supplier's records."""
        sale.is_booked = True
        sale.item.has_feed_decrease = sale.item.has_ambiguous_decrease = True

    def restock_item(self, item, quantity=1):
        """Add `quantity` units to the supplier's stock."""
        item.unsold_quantity += quantity

    def sell_externally(self, item):
        """Sell one unit through another of the supplier's channels."""
        if item.unsold_quantity:
            item.unsold_quantity -= 1
            item.external_sale_count += 1
            item.has_feed_decrease = item.has_ambiguous_decrease = True

    def relocate_item(self, item):
        """Move all of the item's units to the other warehouse."""
        (item.warehouse,) = LOCATIONS_BY_FEED.keys() - {item.warehouse}
        item.has_feed_decrease = True


class SingleFeedSimulator(SupplierSimulator):
    """One feed whose rows name their location. The import groups every two SKUs into one product."""

    def set_up_shop(self):
        self.harness.write_config(
            f"{FIELDS} location title", f'{GROSS_PRICES_TOML}[products]\ngroup_by = "{{title}}"'
        )
        self.write_feeds()
        self.harness.run_pipelines("products")
        assert len(self.shop.products) == len(self.supplier_items) / 2

    def build_rows_by_feed(self, row_faults):
        rows = [
            (sku, quantity, price, location, f"Band {int(sku[1:]) // 2}")
            for warehouse, location in LOCATIONS_BY_FEED.items()
            for sku, quantity, price in self.iter_feed_rows(warehouse, row_faults)
        ]
        return {"main": [*rows, ("EXPORT", 0, self.file_count, "Lager", "Export")]}

    def get_sellable_quantity(self, item):
        return super().get_sellable_quantity(item) if self.shop.is_published(item.sku) else 0


class TwoSupplierSimulator(SupplierSimulator):
    """Two suppliers of each SKU at one location. The cents of the shop's price identify the selected one."""

    def set_up_shop(self):
        for item in self.supplier_items:
            item.warehouse = "main"
        self.seed_inventory()
        self.supplier_items += [
            replace(item, warehouse="other", unsold_quantity=1, sales=[]) for item in self.supplier_items
        ]
        settings = 'location = "Shop location"'
        self.harness.write_config(
            FIELDS, f'{GROSS_PRICES_TOML}[offers]\nchoose = "cheapest"', settings, other=(FIELDS, settings)
        )

    def get_feed_price(self, item):
        return item.price + (0.5 if item.warehouse == "other" else 0.0)

    def get_sellable_quantity(self, item):
        selected_feed = "other" if self.shop.get_price(item.sku) % 1 else "main"
        return super().get_sellable_quantity(item) if item.warehouse == selected_feed else 0

    def count_existing_and_sellable_units(self):
        """Count SKUs instead of units, because only one supplier's units can be on sale."""
        stocked_items = [item for item in self.supplier_items if item.unsold_quantity]
        sellable_items = [item for item in stocked_items if self.get_sellable_quantity(item) > 0]
        return len({item.sku for item in stocked_items}), len(sellable_items)

    def relocate_item(self, item):
        """Do nothing: here `warehouse` identifies the supplier."""


class SharedVariantSimulator(TwoSupplierSimulator):
    """Three items behind each variant, joined by `same_by`: two of the supplier `main`, and one of `other`.

    No article number is a SKU. The cents of the shop's price identify the item that is on sale.
    """

    def set_up_shop(self):
        self._barcodes_by_sku = {}
        for index, item in enumerate(self.supplier_items):
            item.warehouse = "main"
            digits = f"400{index:09}"
            barcode = self._barcodes_by_sku[item.sku] = digits + ean.calc_check_digit(digits)
            self.shop.add_product(item.sku, item.unsold_quantity, barcode=barcode)
        self._cents_by_item = dict.fromkeys(self.supplier_items, 0)
        for warehouse, cents in (("other", 50), ("main", 25)):
            for item in self.supplier_items:
                self._cents_by_item[replace(item, warehouse=warehouse, unsold_quantity=1, sales=[])] = cents
        self.supplier_items[:] = self._cents_by_item
        self._numbers = itertools.count(1)
        self._numbers_by_item = {item: next(self._numbers) for item in self.supplier_items}
        fields, settings = f"{FIELDS} barcode", 'location = "Shop location"'
        self.harness.write_config(
            fields, f'{GROSS_PRICES_TOML}[offers]\nsame_by = ["barcode"]', settings, other=(fields, settings)
        )

    def build_rows_by_feed(self, row_faults):
        rows_by_feed = super().build_rows_by_feed(row_faults)
        return {name: [*rows[:-1], (*rows[-1], "")] for name, rows in rows_by_feed.items()}

    def build_feed_row(self, item, quantity):
        return (
            self._numbers_by_item[item],
            quantity,
            self.get_feed_price(item),
            self._barcodes_by_sku[item.sku],
        )

    def get_feed_price(self, item):
        return item.price + self._cents_by_item[item] / 100

    def get_sellable_quantity(self, item):
        is_on_sale = round(self.shop.get_price(item.sku) * 100) % 100 == self._cents_by_item[item]
        return SupplierSimulator.get_sellable_quantity(self, item) if is_on_sale else 0

    def relocate_item(self, item):
        """Give the item a new article number."""
        self._numbers_by_item[item] = next(self._numbers)
        item.renumbering_count += 1


SIMULATOR_CLASSES = (SupplierSimulator, SingleFeedSimulator, TwoSupplierSimulator, SharedVariantSimulator)

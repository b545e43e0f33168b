"""Connects routing to stock: whose units an order line has reserved, and what each supplier offers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.config.feeds import Feed
from shelfsync.core import clock
from shelfsync.core.errors import ItemError
from shelfsync.core.money import format_cents, parse_cents
from shelfsync.db.sql import Db
from shelfsync.feeds.row import FeedRow
from shelfsync.model.inventory import UNKNOWN_FEED, OrderLine, Reservation
from shelfsync.model.routing import RoutedLine, SendState
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.matching.article_numbers import get_article_number
from shelfsync.offers.off_sale import get_off_sale_feeds
from shelfsync.offers.view import open_feed_views
from shelfsync.resources.orders.progress import LineProgress, list_named_lines, list_notices
from shelfsync.resources.orders.rules import UNKNOWN_ITEM, LineSupply, OrderState, list_refused_items
from shelfsync.store import inventory_levels, item_matches, order_lines, reservations
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.reservations import InventoryBatch

# A supplier's feed may still count a unit that was shipped this recently.
_RECENT_SALE_DAYS = 3


class CatalogItem(NamedTuple):
    """A supplier's item for a SKU, as its feeds describe it now. It may be sold out."""

    supplier: str
    supplier_sku: str
    # The feed and item under which its units are reserved.
    feed: str = UNKNOWN_FEED
    item: str = ""
    quantity: int = 0
    barcode: str = ""
    title: str = ""
    condition: str = ""
    # In cents.
    cost: int | None = None
    # The items that it may have been before a renumbering.
    former_items: Sequence[str] = ()
    # As in `SupplierOrderLine`.
    pack_size: int = 1

    @property
    def key(self) -> SupplierItem:
        return SupplierItem(self.supplier, self.supplier_sku)

    def format_description(self) -> str:
        details = [self.supplier_sku, self.condition, "" if self.cost is None else format_cents(self.cost)]
        return f"{self.supplier} ({', '.join(filter(None, details))})"


class SupplierCatalog:
    """Looks up the suppliers' items by SKU."""

    def __init__(self, run: RunContext) -> None:
        self.config = run.config
        self._db = run.db
        self._views = open_feed_views(run.db, run.config)
        self._off_sale_feeds = get_off_sale_feeds(run)
        self._items_by_sku: dict[str, list[CatalogItem]] = {}

    def list_items(self, sku: str) -> list[CatalogItem]:
        """Return the items of each stock feed that has ever listed `sku`."""
        if sku not in self._items_by_sku:
            self._items_by_sku[sku] = list(self._iter_items(sku))
        return self._items_by_sku[sku]

    def get_item(self, sku: str, key: SupplierItem) -> CatalogItem:
        return next((item for item in self.list_items(sku) if item.key == key), CatalogItem(*key))

    def find_reserved_item(self, sku: str, feed_name: str, item_number: str) -> SupplierItem | None:
        """Return a reservation's item: `UNKNOWN_ITEM` if it is ambiguous, and None if no feed has one."""
        supplier = self.config.get_supplier_name(feed_name)
        if item_number:
            return SupplierItem(supplier, get_article_number(self._db, supplier, item_number))
        items = self.list_items(sku)
        keys = {item.key for item in items if feed_name in (item.feed, UNKNOWN_FEED)}
        if len(keys) == 1:
            return keys.pop()
        return UNKNOWN_ITEM if items or feed_name else None

    def list_alternatives(self, state: OrderState, line: RoutedLine) -> list[CatalogItem]:
        """Return the items that `line` could be ordered as, cheapest first."""
        refused_keys = list_refused_items(state.supplier_orders, line.line_id)
        routed_suppliers = self.config.get_order_feeds()
        other_reservations = [
            reservation
            for reservation in reservations.list_reservations(self._db, [line.sku])
            if reservation.order_line_id != line.line_id
            and (reservation.fulfilled_at or clock.get_now()) > clock.get_cutoff(days=_RECENT_SALE_DAYS)
        ]
        items = [
            item
            for item in self.list_items(line.sku)
            if item.supplier in routed_suppliers and item.key not in refused_keys
            if item.feed not in self._off_sale_feeds
            if item.quantity - _count_reserved_units(other_reservations, item) >= line.quantity
        ]
        return sorted(items, key=lambda item: (item.cost is None, item.cost))

    def _iter_items(self, sku: str) -> Iterator[CatalogItem]:
        rows_by_feed = {name: view.get_rows_by_sku([sku]).get(sku) for name, view in self._views.items()}
        all_rows = [row for rows in rows_by_feed.values() for row in rows or ()]
        for feed_name, feed in self.config.get_feeds_with_field("quantity").items():
            feed_rows = rows_by_feed.get(feed_name)
            if feed_rows is None:
                continue
            supplier = self.config.get_supplier_name(feed_name)
            for number, article_number in self._get_article_numbers(sku, feed_name).items():
                rows, quantity = [row for row in feed_rows if row.item == number], 0
                with suppress(ItemError):
                    quantity = get_total_quantity(rows, feed) if rows else 0
                item_rows = [
                    row
                    for name in self.config.list_supplier_feeds(supplier)
                    for row in rows_by_feed.get(name) or ()
                    if row.item == number
                ]
                yield CatalogItem(
                    supplier,
                    article_number,
                    feed_name,
                    number if self.config.offers else "",
                    quantity,
                    _get_first_text([*item_rows, *all_rows], "barcode"),
                    _get_first_text([*item_rows, *all_rows], "title"),
                    _get_first_text(item_rows, "condition"),
                    _get_first_cost(item_rows),
                    rows[0].list_former_items() if rows else (),
                    _get_pack_size(feed, rows),
                )

    def _get_article_numbers(self, sku: str, feed_name: str) -> dict[str, str]:
        """Return the article number of each item that the feed has or had for `sku`, by `FeedRow.item`."""
        if feed_name not in self.config.matched_feeds:
            return {"": self._views[feed_name].get_supplier_sku(sku)}
        supplier = self.config.get_supplier_name(feed_name)
        matches = [
            match
            for match in item_matches.list_matches_by_sku(self._db, [sku])
            if match.supplier == supplier and match.listed_at
        ]
        if not self.config.offers:
            # The supplier has one item at a time.
            matches = sorted(matches, key=lambda match: (match.is_listed, match.gone_at or ""))[-1:]
        return {match.number: match.article_number for match in matches}


def _count_reserved_units(sku_reservations: list[Reservation], item: CatalogItem) -> int:
    sources = [(item.feed, number) for number in (item.item, *item.former_items)]
    return sum(entry.quantity for entry in sku_reservations if any(map(entry.counts_against, sources)))


def _get_first_text(rows: list[FeedRow], field: str) -> str:
    for row in rows:
        with suppress(ItemError):
            if text := row.get_text(field):
                return text
    return ""


def _get_pack_size(feed: Feed, rows: list[FeedRow]) -> int:
    """Return the pack size of an item's `rows` in `feed`, or 0 if it is in a column and they have none."""
    if "pack_size" not in feed.columns:
        return int(feed.constants.get("pack_size", 1))
    with suppress(ItemError):
        return max(map(FeedRow.get_pack_size, rows), default=0)
    return 0


def _get_first_cost(rows: list[FeedRow]) -> int | None:
    for row in rows:
        with suppress(ItemError):
            if cost := row.get_number("cost"):
                return parse_cents(cost)
    return None


def get_line_supplies(
    db: Db, catalog: SupplierCatalog, order_ids: Collection[str]
) -> dict[str, dict[str, LineSupply]]:
    """Return the supply of each polled line, by order id and line id, as a defaultdict."""
    lines = order_lines.list_lines_of_orders(db, order_ids)
    skus = {line.sku for line in lines}
    levels_by_sku = inventory_levels.get_levels_by_sku(db, skus)
    reservations_by_line_id = defaultdict(list)
    for reservation in reservations.list_reservations(db, skus):
        reservations_by_line_id[reservation.order_line_id].append(reservation)
    supplies: dict[str, dict[str, LineSupply]] = defaultdict(dict)
    for line in lines:
        location_ids = {level.location_id for level in levels_by_sku[line.sku]}
        quantities = (
            _count_supplied_units(catalog, line, reservations_by_line_id[line.id]) if location_ids else {}
        )
        supplies[line.order_id][line.id] = LineSupply(line.sku, quantities, location_ids)
    return supplies


def _count_supplied_units(
    catalog: SupplierCatalog, line: OrderLine, line_reservations: list[Reservation]
) -> dict[SupplierItem, int]:
    quantities = Counter[SupplierItem | None]()
    for reservation in sorted(line_reservations, key=lambda reservation: reservation.feed == UNKNOWN_FEED):
        quantities[catalog.find_reserved_item(line.sku, reservation.feed, reservation.item)] += (
            reservation.quantity
        )
    # A replenished feed keeps no reservations. Own stock has none either, but is at another location.
    unreserved_quantity = line.reconciled_quantity - quantities.total()
    if unreserved_quantity > 0:
        quantities[catalog.find_reserved_item(line.sku, line.feed, line.item)] += unreserved_quantity
    return {key: quantity for key, quantity in quantities.items() if key}


def update_reservations(db: Db, catalog: SupplierCatalog, state: OrderState) -> None:
    """Make the order's reservations follow its supplier orders. The caller holds the transaction."""
    skus = {line.sku for supplier_order in state.supplier_orders for line in supplier_order.lines}
    if not skus:
        return
    batch, progresses = InventoryBatch(db, skus), state.list_progress()
    changed_skus = set()
    for line_id, supply in state.supplies_by_line_id.items():
        if supply.sku not in skus:
            continue
        sku_reservations = batch.get_inventory(supply.sku).reservations
        old_reservations = list(sku_reservations)
        _reassign_units(catalog, state, line_id, sku_reservations)
        for progress in progresses:
            if progress.line.line_id == line_id and _is_shipment_reported(state, progress):
                item = catalog.get_item(supply.sku, progress.supplier_order.get_item(progress.line))
                sku_reservations[:] = [
                    replace(reservation, has_shipment_notice=True)
                    if (reservation.order_line_id, reservation.feed) == (line_id, item.feed)
                    and reservation.counts_against((item.feed, item.item))
                    else reservation
                    for reservation in sku_reservations
                ]
        if sku_reservations != old_reservations:
            changed_skus.add(supply.sku)
    if changed_skus:
        batch.save_changes()
        emit_event(db, Event.INVENTORY_CHANGED, changed_skus)


def _is_shipment_reported(state: OrderState, progress: LineProgress) -> bool:
    """Return whether the supplier itself has reported the line as shipped, and all of it is."""
    return progress.shipped_quantity >= progress.line.quantity and any(
        not notice.is_refusal and progress.line in list_named_lines(progress.supplier_order, notice)
        for notice in list_notices(progress.supplier_order, state.notices)
    )


def _reassign_units(
    catalog: SupplierCatalog, state: OrderState, line_id: str, sku_reservations: list[Reservation]
) -> None:
    """Reserve the line's units from the items that they were ordered as, where those are others."""
    sku, now = state.supplies_by_line_id[line_id].sku, clock.get_now()
    ordered_quantities = Counter[SupplierItem | None]()
    for supplier_order in state.supplier_orders:
        for line in supplier_order.lines:
            if line.line_id == line_id and supplier_order.state != SendState.MANUAL:
                quantity = line.quantity - line.refused_quantity - line.cancelled_quantity
                ordered_quantities[supplier_order.get_item(line)] += quantity
    spare_units = []
    for reservation in sku_reservations:
        if reservation.order_line_id == line_id:
            key = catalog.find_reserved_item(sku, reservation.feed, reservation.item)
            matched_quantity = max(min(reservation.quantity, ordered_quantities[key]), 0)
            ordered_quantities[key] -= matched_quantity
            spare_units.append((reservation, reservation.quantity - matched_quantity))
    for reservation, spare_quantity in spare_units:
        index, remaining_quantity = sku_reservations.index(reservation), reservation.quantity
        for item in catalog.list_items(sku):
            quantity = min(spare_quantity, ordered_quantities[item.key])
            if quantity <= 0:
                continue
            ordered_quantities[item.key] -= quantity
            spare_quantity -= quantity
            remaining_quantity -= quantity
            moved = replace(reservation, quantity=quantity, id=None)
            sku_reservations.append(replace(moved, feed=item.feed, item=item.item, created_at=now))
            if reservation.feed != UNKNOWN_FEED:
                # The refusing supplier's feed may still count units that it does not have.
                sku_reservations.append(replace(moved, order_line_id=None, fulfilled_at=now))
        sku_reservations[index : index + 1] = (
            [replace(reservation, quantity=remaining_quantity)] if remaining_quantity else []
        )

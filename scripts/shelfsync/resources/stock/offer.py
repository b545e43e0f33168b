"""The inputs of the stock rules: what a supplier offers of a SKU, and what keeps that off sale."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from shelfsync.config.feeds import Feed
from shelfsync.model.changes import Blocker, PendingChange, Reason
from shelfsync.model.inventory import InventoryLevel, StockSource, StockValue
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.resources.stock.reservations import ReleaseCutoffs

# The anomaly types of a zero. The values are public, as `holds[].kind` in `status --json`.
ANOMALY_ZEROED = "zeroed"
ANOMALY_ROWS_MISSING = "vanished"
ANOMALY_BLOCKED = "doubted"
ANOMALY_NOT_IN_FEED = "uncarried"
ANOMALY_FEED_REMOVED = "removed"
# The anomaly types of an increase.
ANOMALY_RETURNING = "returning"
ANOMALY_REPLAYED = "repeated"
ANOMALY_INFLATED = "inflated"

StockChange = PendingChange[StockValue]
# The item of every offer without `[offers]`, where nothing competes.
ONLY_ITEM = SupplierItem("")


class SaleBlocker(NamedTuple):
    """Why units are taken off sale, or are not put on sale."""

    reason: Reason | None
    message: str
    approval_key: str = ANOMALY_BLOCKED
    blocked_by: Blocker | None = None


class Supplier(Struct, frozen=True):
    """A stock feed, as of its latest load."""

    name: str
    # None once the feed has been removed from the settings.
    feed: Feed | None = None
    load_id: int = 0
    # Whether the feed was fetched within a day.
    is_fresh: bool = True
    is_replayed_file: bool = False
    # Whether the feed is paused, or has no usable file.
    is_off_sale: bool = False
    release_cutoffs: ReleaseCutoffs = ReleaseCutoffs()
    # When the file before the current one was loaded, if there is one.
    previous_load_at: str | None = None


class Offer(Struct, gc=False):
    """What one supplier says of a SKU at one location."""

    supplier: Supplier
    location_id: str
    # None if the supplier gives no usable quantity.
    quantity: int | None
    # The anomaly type, if the offer sets the level to 0.
    zero_type: str = ANOMALY_ZEROED
    blocker: SaleBlocker | None = None
    # False for a word such as "in stock" in a replenished feed, from which open orders are not subtracted.
    is_numeric: bool = True
    # Whether the thresholds have yet to accept the offer's zero.
    is_unconfirmed: bool = False
    reserved_quantity: int = 0
    # Under `[offers]`: whether another supplier takes over now, or once its price is in the shop.
    is_being_replaced: bool = False
    awaits_price: bool = False
    # Whether a price of unknown origin shows that the shop had moved on to a dearer item.
    was_passed_over: bool = False
    item: SupplierItem = ONLY_ITEM
    # The article numbers that the item has replaced. They may stand for the same units.
    former_numbers: Sequence[str] = ()

    @property
    def source(self) -> StockSource:
        return self.supplier.name, self.item.number

    def may_have_units_of(self, level: InventoryLevel) -> bool:
        """Return whether the offer is the level's item under another number, or with one on one side only."""
        is_renumbered = level.item in self.former_numbers or not (level.item and self.item.number)
        return is_renumbered and level.feed == self.supplier.name

    def get_uncapped_quantity(self, feed_quantity: int) -> int:
        """Return what the reservations and `buffer` leave of `feed_quantity`, before `max_quantity`."""
        feed = self.supplier.feed
        return feed_quantity - self.reserved_quantity - (feed.buffer if feed else 0)


class ReservationContext(NamedTuple):
    """What the reservations of a SKU depend on, besides its inventory and its offers."""

    now: str
    # The loaded stock feeds, by name.
    suppliers: Mapping[str, Supplier]
    # The id and the time of the load that last changed a row, by feed name and SKU.
    row_loads: Mapping[tuple[str, str], tuple[int, str]]
    feed_location_ids: Collection[str] = ()
    # Whether `[offers]` is set, so that each supplier item has its own units.
    has_competing_suppliers: bool = False
    # Whether one of those suppliers had a row for the SKU, and has none now.
    has_missing_supplier: bool = False
    # Returns the supplier of a feed.
    get_supplier_name: Callable[[str], str] = str


class ShopComparison(Struct, gc=False):
    """How the variant in the shop compares with the feeds."""

    # This takes the units off sale.
    sale_blocker: SaleBlocker | None = None
    # These only block an increase.
    stale_price: SaleBlocker | None = None
    stale_content: SaleBlocker | None = None
    own_stock: SaleBlocker | None = None
    # The time until which an order may still explain a change of the levels. It blocks an increase too.
    settlement_time: str | None = None
    # Whether another supplier is selected after that time.
    is_switch_deferred: bool = False
    # Whether the variant is untracked, or set to continue selling when out of stock.
    sells_at_zero: bool = False

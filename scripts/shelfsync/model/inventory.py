"""Inventory levels, order lines and reservations, and the stock values that are written to the shop."""

from msgspec import Struct, field

from shelfsync.model.base import Record

# A SKU and a location's id.
LevelKey = tuple[str, str]
# What units are taken from: a feed's name, and the article number if the SKU's matched items compete.
StockSource = tuple[str, str]

# The `feed` of a reservation that counts against each supplier, and of a level that no feed has claimed.
UNKNOWN_FEED = ""
# A reservation that is still unreleased this long after its fulfillment is held for review.
RESERVATION_OVERDUE_DAYS = 7


class StockValue(Record, frozen=True, omit_defaults=True):
    """A value of Shopify's `available` quantity. The field names are public keys of `changes.new`."""

    stock: int | None = None
    # The feed quantity and the load id that the write applies. None keeps the level's feed quantity.
    number: int | None = None
    load: int = 0


class TrackingValue(Record, frozen=True):
    """The state of a variant's inventory settings."""

    # `ready`, or the names of the faults, separated by spaces.
    tracking: str | None = None


class InventoryLevel(Record, frozen=True):
    """A row of `inventory_levels`: a SKU's stock at one location. The schema describes the fields."""

    sku: str
    location_id: str
    feed: str
    available: int = 0
    committed: int = 0
    is_active: bool = True
    seen_at: str = ""
    written_at: str | None = None
    feed_quantity: int | None = None
    feed_quantity_since: str | None = None
    reserved_quantity: int = 0
    uncertain_since: str | None = None
    withdrawn_quantity: int = 0
    unexplained_increase: int = 0
    unexplained_since: str | None = None
    raised_to_quantity: int | None = None
    is_own_stock_approved: bool = False
    item: str = ""
    restocked_quantity: int = 0

    @property
    def source(self) -> StockSource:
        return self.feed, self.item

    @property
    def key(self) -> LevelKey:
        return self.sku, self.location_id


class RemoteInventoryLevel(Record, frozen=True):
    """A level as Shopify reports it. `updated_at` is by Shopify's clock, in whole seconds."""

    available: int = 0
    committed: int = 0
    is_active: bool = False
    updated_at: str = ""


class OrderLine(Record, frozen=True):
    """A row of `order_lines`. The schema describes the fields."""

    id: str
    order_id: str
    order_name: str
    sku: str
    variant_id: str | None
    quantity: int
    restocked_quantity: int
    created_at: str
    fulfilled_at: str | None = None
    feed: str = UNKNOWN_FEED
    location_id: str = ""
    reconciled_quantity: int = 0
    is_reconciled: bool = False
    is_backfilled: bool = False
    was_booked_promptly: bool | None = None
    item: str = ""


class Reservation(Record, frozen=True):
    """A row of `reservations`: units that an order line or a manual decrease took from a supplier."""

    sku: str
    feed: str
    location_id: str
    quantity: int
    created_at: str
    fulfilled_at: str | None = None
    order_line_id: str | None = None
    reviewed_at: str | None = None
    # None until it is stored.
    id: int | None = None
    item: str = ""
    has_shipment_notice: bool = False
    # The first-seen time of the file under which a person released it. Only an older file reactivates it.
    released_for_file_at: str | None = None

    @property
    def source(self) -> StockSource:
        return self.feed, self.item

    def counts_against(self, source: StockSource) -> bool:
        """Return whether the units may be from `source`. An unknown feed or item may be any."""
        feed_name, item = source
        is_same_item = self.item == item or not (self.item and item)
        return self.feed == UNKNOWN_FEED or (self.feed == feed_name and is_same_item)


class FeedReading(Record, frozen=True):
    """A row of `feed_quantity_history`: a supplier's total for a SKU, and the load that changed it."""

    quantity: int
    load_id: int = 0
    loaded_at: str = ""


class SkuInventory(Struct):
    """The stored facts on one SKU's stock. The rules modify it in place."""

    sku: str
    # By location id.
    levels: dict[str, InventoryLevel] = field(default_factory=dict)
    reservations: list[Reservation] = field(default_factory=list)
    # Oldest first.
    readings: dict[StockSource, list[FeedReading]] = field(default_factory=dict)

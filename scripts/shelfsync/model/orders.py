"""What stock needs to know of an order. It includes no personal data."""

from shelfsync.model.base import Record


class Restock(Record, frozen=True):
    """Units of an order line that a cancellation, an edit or a return added to `available` again."""

    quantity: int
    created_at: str
    # None if Shopify does not name the location.
    location_id: str | None = None


class RemoteOrderLine(Record, frozen=True):
    """A line of an order as Shopify reports it. Times are by Shopify's clock, in whole seconds."""

    id: str
    order_id: str
    order_name: str
    # Each is None if the line has none, as for a custom item or a deleted variant.
    sku: str | None
    variant_id: str | None
    # All units that the line ever took from `available`, including those that were restocked since.
    quantity: int
    created_at: str
    updated_at: str
    # When the last open unit was fulfilled, refunded or cancelled. None while a unit is open.
    fulfilled_at: str | None = None
    restocks: tuple[Restock, ...] = ()

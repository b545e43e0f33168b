"""The records of order routing: supplier orders, shipment notices, and orders as Shopify reports them."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from shelfsync.model.base import Record
from shelfsync.model.supplier_items import SupplierItem

# These come from a metafield that the merchant can edit, and become part of a file name.
FileNamePart = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]*\Z")]


class SendState(StrEnum):
    """How far a supplier order has got."""

    # It is assigned to its supplier, who certainly does not have it.
    UNSENT = "unsent"
    # The intent is recorded, so the supplier may have it.
    SENDING = "sending"
    SENT = "sent"
    # The attempt has ended, and only the supplier knows whether it arrived.
    UNKNOWN = "unknown"
    # An operator has left its units to the merchant.
    MANUAL = "manual"


class RoutingReason(StrEnum):
    """Why units wait or are held. The values are public, as the column `code` of the lists."""

    TEST_ORDER = "test_order"
    ARCHIVED = "archived"
    UNPAID = "unpaid"
    RISK_PENDING = "risk_pending"
    EDIT_REQUESTED = "edit_requested"
    ON_HOLD = "on_hold"
    WAIT_MINUTES = "wait_minutes"
    SENDING = "sending"
    OVERDUE = "overdue"

    BEFORE_ROUTING = "before_routing"
    RISK = "risk"
    NOT_FOR_SHIPPING = "not_for_shipping"
    NO_ADDRESS = "no_address"
    SUPPLIER_UNKNOWN = "supplier_unknown"
    REFUSED = "refused"
    OUTCOME_UNKNOWN = "outcome_unknown"
    CANCELLED = "cancelled"
    ADDRESS_CHANGED = "address_changed"
    UNREADABLE = "unreadable"


class RoutingStatus(StrEnum):
    """The status of a `RoutedLine`."""

    PENDING = "pending"
    WAITING = "waiting"
    HELD = "held"


class SupplierOrderLine(Record, frozen=True, omit_defaults=True):
    """Units of one order line in a supplier order."""

    line_id: str
    sku: str
    quantity: int
    supplier_sku: str = ""
    barcode: str = ""
    refused_quantity: int = 0
    # Units whose cancellation an operator has acknowledged.
    cancelled_quantity: int = 0
    # The supplier's pieces in one unit, or 0 if that was unknown. Its files count pieces.
    pack_size: int = 1

    def convert_to_units(self, piece_count: int) -> int:
        """Return the number of the line's units that `piece_count` pieces affect, even in part."""
        return min(self.quantity, -(-max(piece_count, 0) // (self.pack_size or 1)))


class SupplierOrder(Record, frozen=True, omit_defaults=True):
    """The part of an order that goes to one supplier in one file. It is stored on the order in Shopify."""

    reference: FileNamePart
    supplier: str
    state: SendState
    lines: tuple[SupplierOrderLine, ...]
    # The holds that an operator has approved.
    approved_reasons: tuple[RoutingReason, ...] = ()
    # The remaining fields describe the latest attempt to send it.
    attempt_id: FileNamePart = ""
    attempted_at: str = ""
    # The order's fulfillments at that time, which cannot be this supplier order's.
    earlier_fulfillment_ids: tuple[str, ...] = ()
    # A hash that shows a later change of the address. It is never stored locally.
    address_digest: str = ""

    def get_item(self, line: SupplierOrderLine) -> SupplierItem:
        return SupplierItem(self.supplier, line.supplier_sku)

    @property
    def may_be_at_supplier(self) -> bool:
        return self.state in (SendState.SENDING, SendState.SENT, SendState.UNKNOWN)


class OrderValue(Record, frozen=True):
    """What `changes` shows of a write to an order line: a supplier order's state, or a fulfillment."""

    order: str = ""


class OpenUnits(Record, frozen=True):
    """The unfulfilled units of an order line in one of Shopify's fulfillment orders."""

    line_id: str
    quantity: int
    location_id: str
    fulfillment_order_id: str = ""
    fulfillment_order_line_id: str = ""
    is_on_hold: bool = False
    is_for_shipping: bool = True


class Tracking(Record, frozen=True):
    """What identifies a parcel. Each field may be blank."""

    number: str = ""
    url: str = ""
    carrier: str = ""

    @property
    def key(self) -> str:
        """The value by which two reports of one parcel are matched, or "" if it is untracked."""
        return "".join(self.number.split()).upper() or self.url


class RemoteFulfillment(Record, frozen=True):
    """A fulfillment as Shopify reports it."""

    id: str
    quantities_by_line_id: Mapping[str, int]
    trackings: tuple[Tracking, ...] = ()
    location_id: str = ""
    is_cancelled: bool = False


class RemoteOrder(Record, frozen=True):
    """What routing needs to know of an order. It has the address, so it is never stored or logged."""

    id: str
    name: str
    created_at: str
    open_units: tuple[OpenUnits, ...] = ()
    fulfillments: tuple[RemoteFulfillment, ...] = ()
    payment_status: str = "paid"
    is_cancelled: bool = False
    is_archived: bool = False
    is_test: bool = False
    is_risky: bool = False
    is_risk_pending: bool = False
    is_edit_requested: bool = False
    # Empty if the order has none.
    address: Mapping[str, str] = field(default_factory=dict)
    address_digest: str = ""
    # The content of its metafield, and the digest for replacing that conditionally.
    supplier_orders: tuple[SupplierOrder, ...] = ()
    record_digest: str | None = None
    # Why the other fields are incomplete.
    read_error: str | None = None


class ShipmentNotice(Record, frozen=True):
    """A row of `shipment_notices`. The schema describes the fields."""

    supplier: str
    reference: str
    supplier_sku: str = ""
    is_refusal: bool = False
    tracking_number: str = ""
    tracking_url: str = ""
    carrier: str = ""
    quantity: int | None = None
    is_applied: bool = False
    id: int | None = None

    @property
    def tracking(self) -> Tracking:
        return Tracking(self.tracking_number, self.tracking_url, self.carrier)


class RoutedLine(Record, frozen=True):
    """A row of `routed_lines`: unsent or unshipped units. The schema describes the fields."""

    order_id: str
    order_name: str
    line_id: str
    sku: str
    quantity: int
    supplier: str
    supplier_sku: str
    reference: str
    is_sent: bool
    since: str
    status: RoutingStatus
    reason: RoutingReason | None = None
    message: str = ""

    @property
    def is_due(self) -> bool:
        return self.status == RoutingStatus.PENDING

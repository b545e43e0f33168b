"""The entities of an order. They follow the naming rules of `model.py`."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from shelfsync.sandbox.model import InventoryLevel, Location, MetafieldOwner, Node, ProductVariant

DEFAULT_ADDRESS = {
    "firstName": "Sandbox",
    "lastName": "Customer",
    "address1": "Teststraße 1",
    "zip": "01067",
    "city": "Dresden",
    "country": "Germany",
    "countryCodeV2": "DE",
}


@dataclass(slots=True, eq=False)
class LineItem(Node):
    """A line of an order. `level` is where its units are committed, or `None` if they are not tracked."""

    variant: ProductVariant = field(repr=False)
    sku: str
    title: str
    quantity: int
    price: Decimal
    level: InventoryLevel | None = field(repr=False)
    discount: Decimal = Decimal(0)
    tax: Decimal = Decimal(0)
    fulfilled_quantity: int = 0
    # Units that were cancelled, refunded or removed by an edit before shipment.
    removed_quantity: int = 0
    # Units that were refunded after shipment, with or without a restock.
    returned_quantity: int = 0

    @property
    def current_quantity(self) -> int:
        return self.quantity - self.removed_quantity - self.returned_quantity

    @property
    def unfulfilled_quantity(self) -> int:
        return self.quantity - self.removed_quantity - self.fulfilled_quantity


@dataclass(slots=True, eq=False)
class Fulfillment(Node):
    """A shipment."""

    created_at: float
    quantities_by_line_item: dict[LineItem, int]
    status: str = "SUCCESS"
    tracking_info: list[dict[str, str | None]] = field(default_factory=list)
    # The e-mails that the customer has received about it.
    notification_count: int = 0


@dataclass(frozen=True, slots=True)
class RefundLineItem:
    """The refunded units of one line."""

    line_item: LineItem
    quantity: int
    restock_type: str

    @property
    def restocked(self) -> bool:
        return self.restock_type != "NO_RESTOCK"

    @property
    def location(self) -> Location | None:
        return self.line_item.level.location if self.restocked and self.line_item.level else None


@dataclass(slots=True, eq=False)
class Refund(Node):
    """A refund. `total` includes `extra_amount`, which belongs to no line item."""

    processed_at: float
    refund_line_items: list[RefundLineItem]
    extra_amount: Decimal
    total: Decimal


@dataclass(slots=True, eq=False)
class Order(MetafieldOwner):
    """An order."""

    created_at: float
    updated_at: float
    line_items: list[LineItem]
    name: str
    # `open` while any unit is. `refunded` means that every unit was removed before shipment.
    status: Literal["open", "fulfilled", "refunded", "cancelled"] = "open"
    cancelled_at: float | None = None
    # The previous values of `updated_at`, which a lagging search index may still have.
    earlier_update_times: tuple[float, ...] = ()
    email: str | None = None
    test: bool = False
    currency: str | None = None
    taxes_included: bool = True
    refunds: tuple[Refund, ...] = ()
    fulfillments: tuple[Fulfillment, ...] = ()
    # By the field names of `MailingAddress`.
    shipping_address: dict[str, str] | None = field(default_factory=DEFAULT_ADDRESS.copy)
    display_financial_status: str = "PAID"
    display_requested_edit_status: str = "NONE"
    risk_level: str = "LOW"
    delivery_method: str = "SHIPPING"
    is_on_hold: bool = False

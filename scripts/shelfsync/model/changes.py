"""Pending changes: the writes that the shop still needs, and what keeps each from being sent."""

from enum import IntEnum, StrEnum
from typing import Generic, TypeVar

from shelfsync.model.base import Record

ValueT = TypeVar("ValueT", bound=Record)
# The `location_id` of a change that applies to no location, such as a price.
NO_LOCATION = ""
# The subject's type and id, and the location's id. It is unique within a resource type.
ChangeKey = tuple[str, str, str]


class SubjectType(StrEnum):
    """What a change is about. A variant's subject id is its SKU, and a product's is Shopify's id."""

    VARIANT = "variant"
    PRODUCT = "product"
    # The overdue reservations of a variant's inventory level. Its subject id is the SKU too.
    RESERVATION = "reservation"


class ChangeStatus(StrEnum):
    """The values of the `*_status` columns of `items`."""

    # Ready to be sent.
    PENDING = "pending"
    # Until `blocked_by` is resolved or `not_before` is reached.
    WAITING = "waiting"
    # Until an operator approves or rejects it.
    HELD = "held"
    # Until the desired value changes, or it is retried.
    QUARANTINED = "set_aside"
    # Until the end of the mark, which checks the anomaly thresholds.
    UNCHECKED = "unjudged"


class Priority(IntEnum):
    """Changes are sent in ascending order of this value."""

    # A mark does not replace a pending change of this priority.
    UNDO = -1
    HIGH = 0
    NORMAL = 1
    LOW = 2


class Blocker(StrEnum):
    """What a change waits for. docs/architecture.md lists the event that resolves each."""

    # A write of another resource type to the same SKU.
    PRICE = "price"
    CONTENT = "content"
    STOCK = "stock"
    # Another SKU for the same product must go off sale first.
    DUPLICATE_PRODUCT = "duplicate_product"
    THRESHOLD_CHECK = "threshold_check"
    FEED_FETCH = "feed_fetch"
    # An order that would explain a change of the SKU's inventory levels, until `not_before`.
    ORDER_POLL = "order_poll"
    CLASSIFICATION = "classification"
    PRICE_SCHEDULE = "price_schedule"
    # Any bulk hold on a feed that the change depends on. It is evaluated at send time, so the change stays
    # pending.
    SUSPECT_LOAD = "suspect_load"


class Reason(StrEnum):
    """Why a change is held or quarantined, or was requested outside a mark. `list` prints it as `code`.

    A pending change that has a reason is marked again after its write, instead of being deleted.
    """

    PARSE_ERROR = "unreadable"
    API_ERROR = "refused"
    REJECTED = "rejected"
    UNDONE = "undone"
    IDENTITY_CHANGED = "other_article"
    UNACKNOWLEDGED_SALE = "unheard"
    STOCK_AT_OTHER_LOCATION = "stock_elsewhere"
    UNDERPRICED = "too_cheap"
    PRICE_JUMP = "jump"
    MANUAL_PRICE = "set_by_hand"
    UNREADABLE_SUPPLIER = "supplier_unreadable"
    UNVERIFIED = "unverified"
    UNPUBLISHED = "unpublished"
    AMBIGUOUS_PRODUCT = "ambiguous_product"
    GROUP_CHANGED = "other_group"
    CONTINUES_SELLING = "continues_selling"
    UNDO = "undo"
    DISCONTINUED = "long_gone"
    FIXED_PRICE = "fixed_price"
    SALE_ENDED = "sale_ended"
    MARK_AFTER_WRITE = "mark_after_write"


class PendingChange(Record, Generic[ValueT], frozen=True):
    """A row of `queue`."""

    # The variant's SKU or, for another subject, the SKU under which the change is marked and reported.
    sku: str
    desired_value: ValueT | None = None
    base_status: str = ChangeStatus.PENDING
    reason: str | None = None
    message: str | None = None
    location_id: str = NO_LOCATION
    priority: int = Priority.LOW
    approval_key: str | None = None
    feed: str = ""
    anomaly_type: str | None = None
    anomaly_signal: str | None = None
    blocked_by: str | None = None
    not_before: str | None = None
    hold_id: int | None = None
    is_approved: bool = False
    queued_at: str = ""
    in_flight_write_id: int | None = None
    # The mark sets this to the code of `message`, if that is a `CodedMessage`.
    message_code: str | None = None
    subject_type: str = SubjectType.VARIANT
    # None unless the subject is a product, as any other's id is `sku`.
    subject_id: str | None = None

    @property
    def key(self) -> ChangeKey:
        return self.subject_type, self.subject_id or self.sku, self.location_id

    @property
    def level_key(self) -> tuple[str, str]:
        """The key of the inventory level that a stock change writes."""
        return self.sku, self.location_id

    @property
    def value(self) -> ValueT:
        """The desired value of a change that can be sent."""
        assert self.desired_value is not None
        return self.desired_value

    @property
    def status(self) -> str:
        """The effective status: a hold or an open threshold check takes precedence over `base_status`."""
        if self.hold_id:
            return ChangeStatus.HELD
        return ChangeStatus.UNCHECKED if self.anomaly_type else self.base_status

    @property
    def is_in_bulk_hold(self) -> bool:
        return bool(self.hold_id and self.anomaly_type)

    def has_same_approval_key(self, other: "PendingChange[ValueT]") -> bool:
        """Return whether a decision about `other` also applies to this change."""
        return (self.approval_key or self.desired_value) == (other.approval_key or other.desired_value)


class Hold(Record, frozen=True):
    """A row of `holds`: a group of changes that an operator approves or rejects together."""

    id: int
    resource_type: str
    # The anomaly type of a bulk hold, or else the `Reason` that its changes share.
    kind: str
    feed: str
    is_bulk: bool
    message: str
    created_at: str
    reviewed_count: int
    # The first of the feed's loads that the mark which created the hold had not seen before.
    first_load_id: int

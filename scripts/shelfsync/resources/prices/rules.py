"""Decides which prices are written and when, and whether units may go on sale at the shop's price.

Other resources import the price calculation through this module.
"""

from typing import NamedTuple

from msgspec import UNSET, Struct, field, json
from msgspec.structs import replace

from shelfsync.core.dates import Period
from shelfsync.core.errors import CodedMessage
from shelfsync.core.money import format_cents
from shelfsync.engine.merge import MergeAction, merge_scalar
from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Priority, Reason
from shelfsync.model.prices import PriceQuote, PriceValue
from shelfsync.model.products import Variant
from shelfsync.resources.prices.calculator import PRICING_FIELDS as PRICING_FIELDS
from shelfsync.resources.prices.calculator import PriceCalculator as PriceCalculator
from shelfsync.resources.prices.calculator import PriceResult as PriceResult
from shelfsync.resources.prices.calculator import get_supplier_cost_cents as get_supplier_cost_cents
from shelfsync.resources.prices.guards import ANOMALY_BULK_REPRICING, PRICE_JUMP_FACTOR, get_anomaly_signal
from shelfsync.resources.prices.guards import is_price_jump as is_price_jump
from shelfsync.resources.prices.rejections import is_price_undone as is_price_undone

UNDERPRICED_FACTOR = 5

MANUAL_OVERRIDE_MESSAGE = "new settings would replace a price that was set by hand"
UNREADABLE_SUPPLIER_MESSAGE = (
    "another supplier's price would replace one that was set by hand, "
    "while the former supplier's quantity is unreadable"
)
UNVERIFIED_MESSAGE = (
    "the database was lost or restored, and the shop's price differs from the feed's: it may be set by hand"
)
UNDONE_MESSAGE = "this price was undone or rejected; `shelfsync retry SKU` allows it again"
SCHEDULED_MESSAGE = "the change waits for the weekly price run"

PendingPriceChange = PendingChange[PriceValue]


class PriceMerge(NamedTuple):
    """The result of `merge_price`. A part that does not apply is None."""

    # The desired value without the parts that the merchant has overridden. `changes.new` records it.
    result: PriceValue
    # The parts of `result` that must be sent to the shop.
    parts_to_send: PriceValue


class _ApprovalKey(Struct):
    """What an approval applies to, where that is more than the desired value.

    The JSON is stored in `queue.approval_key` and compared as text, so the keys and their order must stay.
    """

    feed_value: PriceValue = field(name="quote")
    # An approval is for a change from this price, so it lapses when the merchant sets another one.
    manual_price: int | None = field(name="price_by_hand")
    # Stored even without a manual price, as a later read of the shop may find one.
    is_caused_by_settings: bool = field(name="is_by_settings")


def decide_price_change(
    variant: Variant,
    price_result: PriceResult,
    feed_name: str,
    queued_change: PendingPriceChange | None,
    *,
    is_weekly_run: bool,
    is_fixed_price: bool,
    has_new_settings: bool,
    has_reached_date: bool = False,
    is_former_supplier_unreadable: bool = False,
) -> PendingPriceChange | None:
    """Return the change that `variant` should have in the queue, or None if it needs none.

    `is_fixed_price` means that the shop's price violates a fixed or minimum price. Otherwise a change waits
    for the weekly run, unless it depends on a date or `queued_change` is already pending.
    `is_former_supplier_unreadable` means that the last applied price is that of a supplier who may only have
    lost the SKU because one file has no valid quantity.
    """
    sku, last_applied = variant.sku, variant.last_applied_price
    if queued_change and _is_outstanding_undo(queued_change, variant):
        return queued_change
    if isinstance(price_result, str):
        return PendingChange(sku, None, ChangeStatus.QUARANTINED, Reason.PARSE_ERROR, price_result)
    if price_result and is_fixed_price and variant.manual_price and price_result.price == variant.price:
        return PendingChange(sku, price_result, reason=Reason.FIXED_PRICE, priority=Priority.HIGH)
    if price_result is None or price_result.is_satisfied_by(last_applied):
        return None
    if is_price_undone(variant, price_result):
        if queued_change and queued_change.reason == Reason.REJECTED:
            return queued_change
        return PendingChange(sku, None, ChangeStatus.QUARANTINED, Reason.UNDONE, UNDONE_MESSAGE)

    desired = merge_price(last_applied, price_result, get_known_remote_price(variant)).result
    is_caused_by_settings = has_new_settings
    if queued_change and queued_change.desired_value == desired:
        is_caused_by_settings = _is_caused_by_settings(queued_change)
    approval_key = None
    if is_caused_by_settings or variant.manual_price:
        key_fields = _ApprovalKey(price_result, variant.manual_price, is_caused_by_settings)
        approval_key = json.encode(key_fields).decode()
    is_approved = (
        queued_change is not None
        and queued_change.is_approved
        and (queued_change.approval_key or queued_change.desired_value) == (approval_key or price_result)
    )
    replaces_remote_price = price_result.price not in (variant.price, variant.manual_price)
    replaces_manual_price = variant.manual_price and replaces_remote_price
    is_dated = has_reached_date or _is_dated_sale_change(last_applied, price_result)
    is_guarded = not is_dated or price_result.feed_price != variant.feed_price
    is_already_pending = queued_change is not None and queued_change.base_status == ChangeStatus.PENDING

    status, reason, blocker, message = ChangeStatus.PENDING, None, None, None
    if not is_approved and is_price_jump(
        replace(variant, manual_price=None) if is_fixed_price else variant, price_result
    ):
        status, reason = ChangeStatus.HELD, Reason.PRICE_JUMP
        message = f"a jump from {_format_price_change(variant, price_result, 'to')}"
    elif is_caused_by_settings and replaces_manual_price and not (is_fixed_price or is_approved):
        status, reason, message = ChangeStatus.HELD, Reason.MANUAL_PRICE, MANUAL_OVERRIDE_MESSAGE
    elif is_former_supplier_unreadable and replaces_manual_price and not (is_fixed_price or is_approved):
        status, reason, message = ChangeStatus.HELD, Reason.UNREADABLE_SUPPLIER, UNREADABLE_SUPPLIER_MESSAGE
    elif variant.is_price_unverified and replaces_remote_price and not (is_fixed_price or is_approved):
        status, reason, message = ChangeStatus.HELD, Reason.UNVERIFIED, UNVERIFIED_MESSAGE
    elif not (is_weekly_run or is_fixed_price or is_dated or is_already_pending):
        status, blocker, message = ChangeStatus.WAITING, Blocker.PRICE_SCHEDULE, SCHEDULED_MESSAGE

    priority: int = Priority.NORMAL if is_dated else Priority.LOW
    if is_fixed_price:
        priority = Priority.HIGH
    elif queued_change and not blocker:
        priority = min(priority, queued_change.priority)
    return PendingChange(
        sku,
        desired,
        status,
        reason,
        message,
        priority=priority,
        approval_key=approval_key,
        feed=feed_name,
        anomaly_type=ANOMALY_BULK_REPRICING if is_guarded else None,
        blocked_by=blocker,
        anomaly_signal=get_anomaly_signal(variant, price_result),
    )


def decide_sale_end(variant: Variant, price_result: PriceResult) -> PendingPriceChange | None:
    """Return the change that ends the expired sale, or None if the change to `price_result` does so.

    A feed price that is new, rejected or invalid may never be sent. So the one from before the sale is
    restored first, and the feed's is decided after that write.
    """
    sale = variant.applied_sale
    if sale is None or variant.manual_price:
        return None
    restored_cents = sale.feed_price if variant.has_scheduled_discount else sale.regular_price
    feed_cents = price_result.feed_price if isinstance(price_result, PriceValue) else None
    # An operator may prolong a feed's sale with `undo`, but not a scheduled one.
    overrides_undo = variant.has_scheduled_discount and is_price_undone(variant, price_result)
    if feed_cents in (sale.feed_price, restored_cents) and not overrides_undo:
        return None
    value = PriceValue(restored_cents, compare_at=0)
    if restored_cents < sale.regular_price:
        # The feed's own sale remains, and ends on its date.
        value = replace(value, sale=replace(sale, prior_price=0, period=sale.feed_period))
    return PendingChange(variant.sku, value, reason=Reason.SALE_ENDED, priority=Priority.NORMAL)


def is_last_applied_price(variant: Variant, price_result: PriceResult) -> bool:
    """Return whether `price_result` has the price that counts as last applied."""
    return isinstance(price_result, PriceValue) and price_result.feed_price == variant.feed_price


def get_known_remote_price(variant: Variant) -> PriceValue:
    """Return the shop's values as far as the database knows them, including a manual price."""
    return replace(variant.last_applied_price, price=variant.remote_price)


def merge_price(last_applied: PriceValue, desired: PriceValue, remote: PriceValue) -> PriceMerge:
    """Decide for each part whether to send it, or to keep the merchant's value.

    A manual override lasts until the feed changes that part. A new price is always sent with its compare-at
    price. Other unchanged parts are not sent, so that a new cost cannot revert an edit that was not read yet.
    """
    if desired.price not in (None, last_applied.price):
        changed_cost = None if desired.cost == last_applied.cost else desired.cost
        return PriceMerge(desired, PriceValue(desired.price, desired.compare_at, changed_cost))
    if remote == last_applied:
        # A fast path for the usual case, in which nothing is overridden.
        return PriceMerge(desired, desired.get_changed_parts(last_applied))
    result_parts, parts_to_send = [], []
    for last_part, desired_part, remote_part in zip(
        last_applied.amounts, desired.amounts, remote.amounts, strict=True
    ):
        is_changed = desired_part != last_part
        action = MergeAction.WRITE if is_changed else merge_scalar(last_part, desired_part, remote_part)
        result_parts.append(None if action is MergeAction.KEEP_OVERRIDE else desired_part)
        parts_to_send.append(desired_part if action is MergeAction.WRITE else None)
    return PriceMerge(
        PriceValue.from_amounts(result_parts, desired.sale), PriceValue.from_amounts(parts_to_send)
    )


def get_stale_price_reason(
    variant: Variant, price_result: PriceResult, *, is_newly_linked: bool = False
) -> str | None:
    """Return why no more units may go on sale at the shop's price, or None if they may.

    A variant that `is_newly_linked` has the merchant's price, which is valid until the feed provides one.
    """
    if isinstance(price_result, str):
        return None if is_newly_linked else f"the item has no price ({price_result})"
    if (
        price_result is None
        or price_result.price in (variant.feed_price, variant.manual_price)
        or is_price_undone(variant, price_result)
        or is_inherited_sale(variant, price_result)
    ):
        return None
    message = f"the price change {_format_price_change(variant, price_result, '→')} is not written yet"
    return CodedMessage(message, "price_not_written")


def get_undercut_floor_reason(variant: Variant, quote: PriceQuote) -> str | None:
    """Return why no more units may go on sale at a scheduled discount that `quote` forbids, or None."""
    if variant.manual_price or (variant.price or 0) >= quote.floor or is_price_undone(variant, quote.value):
        return None
    return get_stale_price_reason(replace(variant, sale=None), PriceValue(quote.floor))


def is_inherited_sale(variant: Variant, price_result: PriceResult) -> bool:
    """Return whether the variant was linked during the merchant's sale, which `price_result` would end.

    The feed's price is then the regular one: it has no compare-at price, and is near the shop's compare-at.
    """
    if not variant.is_sale_inherited or variant.is_price_unverified or variant.manual_price:
        return False
    if not isinstance(price_result, PriceValue) or price_result.compare_at:
        return False
    sale_cents, regular_cents = variant.price or 0, variant.compare_at or 0
    feed_cents = price_result.price or 0
    return (
        sale_cents > 0 and (sale_cents + regular_cents) / 2 <= feed_cents <= regular_cents * PRICE_JUMP_FACTOR
    )


def resolve_inherited_sale(variant: Variant, price: PriceValue, *, is_forbidden: bool) -> Variant:
    """Return `variant` after its first comparison with the feed. A merchant's sale becomes a manual price.

    `is_forbidden` means that the sale's price violates a fixed or minimum price.
    """
    if is_inherited_sale(variant, price) and not is_forbidden:
        compare_at = variant.compare_at if price.compare_at is None else price.compare_at
        variant = replace(variant, price=price.price, compare_at=compare_at, manual_price=variant.price)
    return replace(variant, is_sale_inherited=False)


def is_severely_underpriced(variant: Variant, price_result: PriceResult) -> bool:
    """Return whether the feed's price is more than `UNDERPRICED_FACTOR` times the shop's."""
    if not isinstance(price_result, PriceValue):
        return False
    return (price_result.price or 0) > UNDERPRICED_FACTOR * (variant.manual_price or variant.feed_price or 0)


def has_unverified_difference(variant: Variant, price_result: PriceResult) -> bool:
    """Return whether the shop's price is of unknown origin, and differs from the feed's."""
    if not (variant.is_price_unverified and isinstance(price_result, PriceValue)):
        return False
    return price_result.price != variant.remote_price


def _is_outstanding_undo(change: PendingPriceChange, variant: Variant) -> bool:
    """Return whether `change` is an undo that is still to be written, and would replace no manual price."""
    value = change.desired_value
    if change.reason != Reason.UNDO or value is None or value.is_satisfied_by(variant.last_applied_price):
        return False
    return variant.manual_price is None or value.price is None


def _is_dated_sale_change(last_applied: PriceValue, desired: PriceValue) -> bool:
    """Return whether a price changes into, within or out of a sale that has dates."""
    if desired.amounts[:2] == last_applied.amounts[:2]:
        return False
    return any(sale is not UNSET and sale.period != Period() for sale in (last_applied.sale, desired.sale))


def _is_caused_by_settings(change: PendingPriceChange) -> bool:
    if change.approval_key is None:
        return False
    return json.decode(change.approval_key, type=_ApprovalKey).is_caused_by_settings


def _format_price_change(variant: Variant, value: PriceValue, separator: str) -> str:
    return f"{format_cents(variant.remote_price or 0)} {separator} {format_cents(value.price or 0)}"

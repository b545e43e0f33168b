"""Pure rules for the prices that an operator undoes or rejects."""

from msgspec import UNSET
from msgspec.structs import replace

from shelfsync.model.prices import PriceValue, RejectedPrice
from shelfsync.model.products import Variant
from shelfsync.resources.prices.calculator import PriceResult


def build_rejected_price(variant: Variant, old_value: PriceValue, new_value: PriceValue) -> RejectedPrice:
    """Return the pattern that keeps the change from `old_value` to `new_value` from being sent again.

    It has the parts of `new_value` up to the first changed one. A rejected price therefore stays rejected
    with another cost, while a rejected cost does not block a new price.
    """
    changed_parts = new_value.get_changed_parts(old_value)
    price = new_value.price or variant.price or 0
    if changed_parts.price is not None:
        if new_value.sale is not UNSET and new_value.feed_price == old_value.feed_price:
            return RejectedPrice(price, sale_start=new_value.sale.period.start)
        # A rejected feed price stays rejected when a scheduled sale starts or ends.
        return RejectedPrice(new_value.feed_price or price)
    if changed_parts.compare_at is not None:
        return RejectedPrice(price, new_value.compare_at)
    return RejectedPrice(price, new_value.compare_at, new_value.cost or 0)


def reject_price_change(variant: Variant, old_value: PriceValue, new_value: PriceValue) -> Variant:
    """Return a copy of `variant` for which the change from `old_value` to `new_value` is rejected."""
    return replace(variant, rejected_price=build_rejected_price(variant, old_value, new_value).to_json())


def is_price_undone(variant: Variant, price_result: PriceResult) -> bool:
    """Return whether an operator has undone or rejected `price_result`, so that the shop's price is valid."""
    if variant.rejected_price is None or not isinstance(price_result, PriceValue):
        return False
    return RejectedPrice.from_json(variant.rejected_price).matches_value(price_result)


def is_scheduled_sale_end(old_value: PriceValue, new_value: PriceValue) -> bool:
    """Return whether the write only removed a scheduled discount. The settings decide that, not `undo`."""
    return old_value.price != old_value.feed_price == new_value.price


def can_undo_write(old_value: PriceValue, new_value: PriceValue, remote: PriceValue) -> bool:
    """Return whether the write replaced a price, and the shop still has the prices that it wrote."""
    return (
        bool(old_value.price)
        and new_value.price in (None, remote.price)
        and new_value.compare_at in (None, remote.compare_at)
    )


def build_undo_value(old_value: PriceValue, new_value: PriceValue, last_applied: PriceValue) -> PriceValue:
    """Return `old_value` without the parts that the write omitted or that a later write has replaced."""
    parts = zip(old_value.amounts, new_value.amounts, last_applied.amounts, strict=True)
    amounts = [
        old_part if new_part is not None and new_part == last_part else None
        for old_part, new_part, last_part in parts
    ]
    return PriceValue.from_amounts(amounts, (last_applied if amounts[0] is None else old_value).sale)

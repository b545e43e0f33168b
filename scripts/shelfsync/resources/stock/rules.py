"""Decides the quantity of each of a SKU's inventory levels, and whether it may be written now."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.config.settings import GuardsConfig
from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Priority, Reason
from shelfsync.model.inventory import InventoryLevel, StockValue
from shelfsync.model.thresholds import Threshold
from shelfsync.resources.stock.level_changes import apply_feed_quantity
from shelfsync.resources.stock.offer import (
    ANOMALY_BLOCKED,
    ANOMALY_FEED_REMOVED,
    ANOMALY_INFLATED,
    ANOMALY_NOT_IN_FEED,
    ANOMALY_REPLAYED,
    ANOMALY_RETURNING,
    ANOMALY_ROWS_MISSING,
    ANOMALY_ZEROED,
    Offer,
    SaleBlocker,
    ShopComparison,
    StockChange,
)
from shelfsync.resources.stock.reservations import compute_available_quantity

INFLATED_FACTOR = 10
_SWITCH_APPROVAL_KEY = "leaving"
_FEED_ZERO_TYPES = (ANOMALY_ZEROED, ANOMALY_ROWS_MISSING, ANOMALY_FEED_REMOVED)
_AWAITING_DECREASE = SaleBlocker(None, "another location is lowered first", blocked_by=Blocker.STOCK)
_AWAITING_ORDERS = SaleBlocker(
    None,
    "the shop's quantity has changed, and the order may not be listed yet",
    blocked_by=Blocker.ORDER_POLL,
)
_AWAITING_FETCH = SaleBlocker(
    None, "the level is compared with the feed after the next fetch", blocked_by=Blocker.FEED_FETCH
)
_STATUSES_BY_REASON: dict[Reason | None, ChangeStatus] = {
    Reason.PARSE_ERROR: ChangeStatus.QUARANTINED,
    Reason.IDENTITY_CHANGED: ChangeStatus.HELD,
}


class Cutoffs(NamedTuple):
    now: str
    one_day_ago: str


def decide_stock_changes(
    offers: Sequence[Offer],
    levels: dict[str, InventoryLevel],
    queued: Mapping[str, StockChange],
    comparison: ShopComparison,
    cutoffs: Cutoffs,
) -> list[StockChange]:
    """Return the changes for `offers`, one per location, and update `levels`.

    `levels` and `queued` are by location id.
    """
    decisions = [
        _LevelDecision(levels[offer.location_id], offer, queued.get(offer.location_id), comparison, cutoffs)
        for offer in offers
    ]
    if len(decisions) > 1:
        # Decreases go first, or a transfer would offer a unit at both locations.
        decisions.sort(key=_LevelDecision.is_increase)
    changes = []
    has_pending_decrease = False
    for decision in decisions:
        change = decision.decide_change(has_pending_decrease)
        levels[decision.level.location_id] = decision.level
        if change:
            changes.append(change)
            if change.priority != Priority.LOW and decision.level.available > 0:
                has_pending_decrease |= not _is_rejected(queued.get(change.location_id), change.approval_key)
    return changes


def is_unconfirmed_zero(offer: Offer, level: InventoryLevel, queued: StockChange | None) -> bool:
    """Return whether `offer` takes the level's feed quantity to 0, and has yet to pass the thresholds."""
    is_zeroed = offer.quantity == 0 and bool(level.feed_quantity) and level.source == offer.source
    return is_zeroed and _get_passed_approval_key(queued) not in _FEED_ZERO_TYPES


def has_switch_change(queued: Mapping[str, StockChange]) -> bool:
    """Return whether one of the `queued` changes takes units off sale for a switch of the item."""
    return any(change.approval_key == _SWITCH_APPROVAL_KEY for change in queued.values())


def _get_passed_approval_key(queued: StockChange | None) -> str:
    """Return the approval key of `queued` if it has passed the thresholds and is not rejected, or else ""."""
    if queued is None or queued.anomaly_type or queued.reason == Reason.REJECTED:
        return ""
    return queued.approval_key or ""


def _is_rejected(queued: StockChange | None, approval_key: str | None) -> bool:
    return queued is not None and queued.reason == Reason.REJECTED and queued.approval_key == approval_key


class _LevelDecision:
    """The decision for one level. `level` has the result."""

    __slots__ = ("_blocker", "_comparison", "_cutoffs", "_offer", "_quantity", "_queued", "_target", "level")

    def __init__(
        self,
        level: InventoryLevel,
        offer: Offer,
        queued: StockChange | None,
        comparison: ShopComparison,
        cutoffs: Cutoffs,
    ) -> None:
        feed_name, item, reserved_quantity = offer.supplier.name, offer.item.number, offer.reserved_quantity
        if level.feed != feed_name or level.item != item or level.reserved_quantity != reserved_quantity:
            level = replace(level, feed=feed_name, item=item, reserved_quantity=reserved_quantity)
        self.level = level
        self._offer = offer
        self._queued = queued
        self._comparison = comparison
        self._cutoffs = cutoffs
        self._blocker = None
        if not offer.is_being_replaced:
            self._blocker = offer.blocker or (comparison.sale_blocker if offer.quantity else None)
        self._quantity = None if self._blocker else offer.quantity
        if offer.is_being_replaced:
            self._target = min(level.available, 0)
        elif self._quantity is None:
            self._target = min(level.available, -level.committed)
        else:
            self._target = self._compute_offered_quantity()

    def is_increase(self) -> bool:
        """Return whether the decision puts more units on sale."""
        return self._target > self.level.available and self._target > 0

    def decide_change(self, has_pending_decrease: bool) -> StockChange | None:
        """Return the level's change. The level takes the feed quantity now only if that needs no write."""
        level, blocker = self.level, self._blocker
        if self.is_increase():
            return self._build_increase(has_pending_decrease)
        if self._target != level.available:
            return self._build_change(ChangeStatus.PENDING, blocker)
        if self._get_zero_anomaly() and not self._has_passed_thresholds():
            # A zero counts towards the thresholds even if it changes nothing in the shop.
            change = self._build_change(ChangeStatus.WAITING, blocker)
            return replace(change, reason=None, blocked_by=Blocker.THRESHOLD_CHECK)
        if blocker:
            return self._build_blocked_change(blocker)
        if level.uncertain_since and not self._offer.supplier.is_fresh:
            return replace(self._build_change(ChangeStatus.WAITING, _AWAITING_FETCH), priority=Priority.LOW)
        self.level = apply_feed_quantity(level, self._quantity, self._cutoffs.now)
        if self._offer.awaits_price:
            change = self._build_change(ChangeStatus.WAITING, self._comparison.stale_price)
            return replace(change, priority=Priority.LOW)
        is_switching = self._offer.is_being_replaced or self._comparison.is_switch_deferred
        if is_switching and self._comparison.settlement_time:
            change = self._build_change(ChangeStatus.WAITING, _AWAITING_ORDERS)
            return replace(change, priority=Priority.LOW, not_before=self._comparison.settlement_time)
        return None

    def _compute_offered_quantity(self) -> int:
        offer = self._offer
        return compute_available_quantity(
            offer.quantity or 0, offer.reserved_quantity, self.level.committed, offer.supplier.feed
        )

    def _build_increase(self, has_pending_decrease: bool) -> StockChange:
        level, comparison, queued = self.level, self._comparison, self._queued
        has_feed_increase = (self._quantity or 0) > (level.feed_quantity or 0)
        stale_value = comparison.stale_price or comparison.stale_content
        if (
            comparison.own_stock
            and queued
            and queued.is_approved
            and queued.approval_key == str(self._quantity)
        ):
            level = self.level = replace(level, is_own_stock_approved=True)
        if has_pending_decrease:
            change = self._build_change(ChangeStatus.WAITING, _AWAITING_DECREASE)
        elif stale_value and (has_feed_increase or level.available <= 0):
            change = self._build_change(ChangeStatus.WAITING, stale_value)
        elif comparison.own_stock and has_feed_increase and not level.is_own_stock_approved:
            change = self._build_change(ChangeStatus.HELD, comparison.own_stock)
        elif comparison.settlement_time:
            change = self._build_change(ChangeStatus.WAITING, _AWAITING_ORDERS)
            change = replace(change, not_before=comparison.settlement_time)
        else:
            change = self._build_change(ChangeStatus.PENDING, None)
        anomaly_type, signal = self._get_increase_anomaly() if has_feed_increase else (None, None)
        return replace(change, anomaly_type=anomaly_type, anomaly_signal=signal) if anomaly_type else change

    def _get_increase_anomaly(self) -> tuple[str | None, str | None]:
        """Return the anomaly type and the signal of an increase in the feed."""
        level = self.level
        if (self._quantity or 0) > INFLATED_FACTOR * max(level.feed_quantity or 0, level.available, 1):
            if (level.feed_quantity or level.available) > 0:
                return ANOMALY_INFLATED, ANOMALY_INFLATED
            # From 0, a large quantity is normal. It is held with the others, but is not counted.
            if not self._is_long_sold_out():
                return ANOMALY_INFLATED, None
        if self._offer.supplier.is_replayed_file:
            return ANOMALY_REPLAYED, ANOMALY_REPLAYED
        if level.available > 0:
            return None, None
        return (ANOMALY_RETURNING, ANOMALY_RETURNING) if self._is_long_sold_out() else (None, None)

    def _is_long_sold_out(self) -> bool:
        since = self.level.feed_quantity_since
        return not self.level.feed_quantity and since is not None and since < self._cutoffs.one_day_ago

    def _get_zero_anomaly(self) -> str | None:
        """Return the anomaly type, if the change takes units off sale that the feed had before."""
        level, offer, quantity = self.level, self._offer, self._quantity
        if quantity or (quantity == 0 and level.feed_quantity == 0):
            return None
        if offer.is_being_replaced or offer.supplier.is_off_sale:
            return None
        if level.available > 0 or self._comparison.sells_at_zero or (quantity == 0 and level.feed_quantity):
            return ANOMALY_BLOCKED if self._blocker else offer.zero_type
        return None

    def _get_approval_key(self) -> str:
        if self._offer.is_being_replaced or self._offer.supplier.is_off_sale:
            return _SWITCH_APPROVAL_KEY
        if self._quantity:
            return str(self._quantity)
        passed_key = _get_passed_approval_key(self._queued)
        if passed_key in _FEED_ZERO_TYPES:
            # A zero that has passed the thresholds is not checked again because its cause has changed.
            return passed_key
        return ANOMALY_BLOCKED if self._blocker else self._offer.zero_type

    def _has_passed_thresholds(self) -> bool:
        blocker_key = self._blocker and self._blocker.approval_key
        return _get_passed_approval_key(self._queued) in (self._get_approval_key(), blocker_key)

    def _build_blocked_change(self, blocker: SaleBlocker) -> StockChange:
        """Return the change that explains why a level is off sale, with the value that it would get."""
        value = None if self._offer.quantity is None else StockValue(self._compute_offered_quantity())
        return replace(
            self._build_change(_STATUSES_BY_REASON.get(blocker.reason, ChangeStatus.WAITING), blocker),
            desired_value=value,
            approval_key=blocker.approval_key,
            priority=Priority.LOW,
            anomaly_type=None,
            anomaly_signal=None,
        )

    def _build_change(self, status: ChangeStatus, blocker: SaleBlocker | None) -> StockChange:
        level, offer, anomaly_type = self.level, self._offer, self._get_zero_anomaly()
        reason = blocker.reason if blocker else None
        if not blocker and (
            self._comparison.sells_at_zero
            or not level.is_active
            or offer.is_being_replaced
            or offer.awaits_price
            or self._comparison.is_switch_deferred
            or offer.is_unconfirmed
        ):
            reason = Reason.MARK_AFTER_WRITE
        if self._target > level.available:
            priority = Priority.LOW
        else:
            priority = Priority.HIGH if self._target <= 0 else Priority.NORMAL
        return PendingChange(
            level.sku,
            StockValue(self._target, self._quantity, offer.supplier.load_id),
            status,
            reason,
            blocker.message if blocker else None,
            level.location_id,
            priority=priority,
            approval_key=self._get_approval_key(),
            feed=offer.supplier.name,
            anomaly_type=anomaly_type,
            anomaly_signal=anomaly_type,
            blocked_by=blocker.blocked_by if blocker and status == ChangeStatus.WAITING else None,
        )


def build_thresholds(
    limits: GuardsConfig, *, is_whole_shop_approved: bool, changed_row_count: int = 0
) -> list[Threshold]:
    """Return the anomaly thresholds of a stock feed whose latest load changed `changed_row_count` rows."""
    in_stock = "{count:,} of the {total:,} in-stock items of feed {feed}"
    returned = "{count:,} sold-out items of feed {feed} came back at once"
    not_in_feed = "the shop has them in stock, and feed {feed}, which is set to whole_shop, lacks them"
    blocked = f"{in_stock} would go off sale, as their rows are in doubt: has its format changed?"
    inflated = f"{in_stock} would rise more than {INFLATED_FACTOR}-fold: is the right column mapped?"
    replayed = "{count:,} items of feed {feed} would rise or come back, in a file that has come before"
    zero_limits = (limits.fewest, limits.zeroed_percent)
    return [
        Threshold(ANOMALY_ROWS_MISSING, f"{in_stock} vanished at once", *zero_limits),
        Threshold(ANOMALY_ZEROED, f"{in_stock} went to 0 at once", *zero_limits),
        Threshold(ANOMALY_BLOCKED, blocked, *zero_limits),
        Threshold(ANOMALY_NOT_IN_FEED, not_in_feed, *(zero_limits if is_whole_shop_approved else (1, 0))),
        Threshold(
            ANOMALY_FEED_REMOVED,
            "feed {feed} was removed or no longer maps a quantity column, so its SKUs would be set to 0",
        ),
        Threshold(ANOMALY_INFLATED, inflated, limits.fewest, limits.inflated_percent),
        # Trade does not return `fewest` rows to an earlier file's values, so then each increase is wrong.
        Threshold(ANOMALY_REPLAYED, replayed, 1 if changed_row_count >= limits.fewest else limits.fewest),
        Threshold(
            ANOMALY_RETURNING,
            f"{returned}, beside {{total:,}} in stock: is it an old file?",
            limits.fewest,
            limits.returning_percent,
        ),
    ]

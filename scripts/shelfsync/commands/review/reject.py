"""Rejects held changes, so that the shop keeps its value until the feed's value changes."""

from typing import Any

from msgspec.structs import replace

from shelfsync.commands.review.hold_review import HoldFilter, apply_review_action
from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.changes import Blocker, ChangeStatus, Hold, PendingChange, Reason
from shelfsync.model.inventory import RESERVATION_OVERDUE_DAYS
from shelfsync.model.prices import PriceValue
from shelfsync.reconcile.load_check import LoadChecker
from shelfsync.resources.prices.rejections import reject_price_change
from shelfsync.resources.stock.reservation_holds import extend_held_reservations
from shelfsync.store import (
    dirty_skus,
    held_changes,
    holds,
    products,
    queue_writer,
    suspect_feeds,
    variants,
)
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PRICE, PRODUCT, RESOURCE_TYPES

REJECTED_MESSAGE = (
    "the change was rejected, so the shop's value stays until the feed's changes or `shelfsync retry SKU`"
)
REJECTED_LOAD_MESSAGE = (
    "the change's file was rejected; a corrected file or `shelfsync retry SKU` allows it again"
)


def reject_changes(run: RunContext, hold_filter: HoldFilter) -> None:
    """Reject the listed held changes that match `hold_filter`."""
    if suspect_feeds.list_feed_holds(run.db):
        # Only queued changes can be rejected with their load.
        LoadChecker(run).check_loads(should_mark_products=True)
    apply_review_action(run, hold_filter, _reject_hold_changes)


def _reject_hold_changes(
    run: RunContext, hold: Hold, changes: list[PendingChange[Any]], hold_filter: HoldFilter
) -> str:
    """Reject `changes` of `hold`, and return a message for the operator. This is a `ReviewAction`."""
    db = run.db
    resource_type = RESOURCE_TYPES[hold.resource_type]
    holds.add_reviewed_count(db, hold, len(changes))
    run.log.info(f"Rejected {len(changes):,} from hold {hold.id}: {hold.message}.")
    if hold.kind == Reason.UNACKNOWLEDGED_SALE:
        return _extend_reservations(db, changes)
    if hold.kind == Reason.UNPUBLISHED:
        return _cancel_publications(db, changes)

    # If a bulk hold is rejected as a whole, its changes keep their anomaly signal, so that the rejection
    # can expire when that anomaly ends.
    is_entire_bulk_hold = hold.is_bulk and not (hold_filter.skus or hold.reviewed_count)
    rejections = (
        _build_rejection(change, REJECTED_MESSAGE, keeps_signal=is_entire_bulk_hold) for change in changes
    )
    queue_writer.save_changes(db, resource_type, rejections)
    rejected_text = format_count(len(changes), f"{resource_type.name} change[s]")
    message = f"Rejected {rejected_text}; the shop's values stay until the feed's values change."
    if resource_type is PRODUCT and hold.kind == Reason.UNVERIFIED:
        emit_event(db, Event.UNVERIFIED_CONDITION_CHANGED, [change.sku for change in changes])
    if resource_type is PRICE:
        _record_rejected_prices(db, changes)
    rejects_load = hold.is_bulk and hold.feed and not holds.is_hold_open(db, hold)
    if rejects_load and (dependent_count := _reject_dependent_changes(db, hold)):
        template = "price or product change[s] from that file [is|are] set aside too."
        message += " " + format_count(dependent_count, template)
    return message


def _extend_reservations(db: Db, changes: list[PendingChange[Any]]) -> str:
    """Keep sold units reserved, restart the period after which they are held, and return a message."""
    extend_held_reservations(db, changes)
    return format_count(
        len(changes),
        "sold [copy stays|copies stay] off sale, and [is|are] held again in "
        f"{RESERVATION_OVERDUE_DAYS} days.",
    )


def _cancel_publications(db: Db, changes: list[PendingChange[Any]]) -> str:
    """Leave the products unpublished, even if their content changes later, and return a message."""
    skus = [change.sku for change in changes]
    unpublished_products = products.get_products_by_sku(db, skus).values()
    products.save_products(db, (replace(product, published=None) for product in unpublished_products))
    queue_writer.delete_changes(db, PRODUCT, [change.key for change in changes])
    dirty_skus.insert_dirty_skus(db, PRODUCT, skus)
    return format_count(len(changes), "product[s] stay[s|] out of the Online Store.")


def _build_rejection(
    change: PendingChange[Any], message: str, *, keeps_signal: bool = False
) -> PendingChange[Any]:
    """Return `change` quarantined as rejected, and outside any hold."""
    return replace(
        change,
        base_status=ChangeStatus.QUARANTINED,
        reason=Reason.REJECTED,
        message=message,
        message_code=None,
        anomaly_type=None,
        anomaly_signal=change.anomaly_signal if keeps_signal else None,
        blocked_by=None,
        hold_id=None,
        is_approved=False,
        queued_at=clock.get_now(),
    )


def _record_rejected_prices(db: Db, changes: list[PendingChange[PriceValue]]) -> None:
    """Store each rejected price on its variant. Like an undone price, it then blocks no stock."""
    skus = [change.sku for change in changes]
    variants_by_sku = variants.get_variants_by_sku(db, skus)
    updated_variants = []
    for change in changes:
        variant = variants_by_sku[change.sku]
        updated_variants.append(reject_price_change(variant, variant.last_applied_price, change.value))
    variants.save_variants(db, updated_variants)
    emit_event(db, Event.PRICE_REJECTED, skus)


def _reject_dependent_changes(db: Db, hold: Hold) -> int:
    """Reject the prices and product changes that waited for the bulk hold `hold`, and return their count."""
    price_changes = held_changes.list_dependent_changes(db, PRICE, hold)
    product_changes = held_changes.list_dependent_changes(db, PRODUCT, hold)
    queue_writer.save_changes(db, PRICE, map(_build_load_rejection, price_changes))
    queue_writer.save_changes(db, PRODUCT, map(_build_load_rejection, product_changes))
    _record_rejected_prices(db, price_changes)
    suspect_feeds.record_rejected_load(db, hold.feed)
    return len(price_changes) + len(product_changes)


def _build_load_rejection(change: PendingChange[Any]) -> PendingChange[Any]:
    return replace(_build_rejection(change, REJECTED_LOAD_MESSAGE), anomaly_signal=Blocker.SUSPECT_LOAD)

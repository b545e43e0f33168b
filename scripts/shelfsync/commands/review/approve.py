"""Releases held changes."""

from typing import Any

from msgspec.structs import replace

from shelfsync.commands.review.hold_review import HoldFilter
from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.changes import Blocker, ChangeStatus, Hold, PendingChange, Reason
from shelfsync.resources.stock import reservation_holds
from shelfsync.store import dirty_skus, holds, queue_writer
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import RESOURCE_TYPES, STOCK, TRACKING


def approve_changes(
    run: RunContext, hold: Hold, changes: list[PendingChange[Any]], hold_filter: HoldFilter
) -> str:
    """Release `changes` from `hold`, and return a message for the operator. This is a `ReviewAction`."""
    db = run.db
    resource_type = RESOURCE_TYPES[hold.resource_type]
    still_held_count = 0
    if hold.kind == Reason.UNACKNOWLEDGED_SALE:
        reservation_holds.release_held_reservations(db, changes)
    else:
        approves_reason = not hold.is_bulk or bool(hold_filter.skus)
        released_changes = [
            _release_change(db, hold, change, approves_reason=approves_reason) for change in changes
        ]
        queue_writer.save_changes(db, resource_type, released_changes)
        still_held_count = sum(change.status == ChangeStatus.HELD for change in released_changes)
        dirty_skus.insert_dirty_skus(db, resource_type, [change.sku for change in changes])
    holds.record_approval(db, hold, len(changes))
    run.log.info(f"Approved {len(changes):,} from hold {hold.id}: {hold.message}.")

    pipeline = "stock" if resource_type in (STOCK, TRACKING) else "drain"
    message = "Released " + format_count(
        len(changes) - still_held_count,
        f"{resource_type.name} change[s]; the next {pipeline} run sends [it|them].",
    )
    if still_held_count:
        message += " " + format_count(
            still_held_count,
            "stay[s|] held for a reason of [its|their] own: `shelfsync approve` shows [it|them].",
        )
    return message


def _release_change(
    db: Db, hold: Hold, change: PendingChange[Any], *, approves_reason: bool
) -> PendingChange[Any]:
    """Return `change` released from `hold`.

    A change in a bulk hold may also be held for a `reason` of its own. Unless `approves_reason` is set, it
    then moves to that reason's hold.
    """
    change = replace(change, anomaly_type=None, anomaly_signal=None, hold_id=None, queued_at=clock.get_now())
    is_held_for_reason = change.base_status == ChangeStatus.HELD
    if is_held_for_reason and not approves_reason:
        reason_hold_id = holds.get_reason_hold_id(db, RESOURCE_TYPES[hold.resource_type], change.reason)
        return replace(change, hold_id=reason_hold_id)
    if not (is_held_for_reason or change.blocked_by == Blocker.PRICE_SCHEDULE):
        return replace(change, blocked_by=None) if change.blocked_by == Blocker.SUSPECT_LOAD else change
    return replace(
        change,
        base_status=ChangeStatus.PENDING,
        reason=None,
        message=None,
        message_code=None,
        blocked_by=None,
        is_approved=is_held_for_reason,
    )

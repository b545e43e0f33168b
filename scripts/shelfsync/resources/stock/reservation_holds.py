"""Holds the reservations that a supplier's feed never releases, so that an operator can decide on them.

The held change of a level is the quantity that releasing them would allow. It is never sent: an approval
releases the reservations, and a rejection restarts their week. The caller holds the transaction.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.db.sql import Db
from shelfsync.engine import pending
from shelfsync.model.changes import ChangeStatus, PendingChange, Reason, SubjectType
from shelfsync.model.inventory import Reservation, SkuInventory, StockValue
from shelfsync.resources.stock.level_changes import clear_uncertainty
from shelfsync.resources.stock.offer import StockChange
from shelfsync.resources.stock.reservation_status import (
    ReleaseSchedule,
    iter_reserved_inventories,
    parse_reservation_ids,
)
from shelfsync.resources.stock.reservations import sum_quantities
from shelfsync.store import holds, inventory_levels, queue, reservations, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import STOCK

MAX_NAMED_SKUS = 10
HOLD_MESSAGE = "sold here, and the feed still counts them: release only what the supplier has again"


def build_overdue_changes(inventory: SkuInventory, schedule: ReleaseSchedule) -> list[StockChange]:
    """Return a held change for each level that has overdue reservations."""
    statuses = schedule.iter_statuses(inventory)
    return _build_held_changes(inventory, (status.reservation for status in statuses if status.is_overdue))


def hold_overdue_reservations(run: RunContext) -> None:
    """Hold the overdue reservations, and name the newly held SKUs in the nightly mail."""
    schedule = ReleaseSchedule(run.db, run.config)
    changes = [
        change
        for inventory in iter_reserved_inventories(run.db)
        for change in build_overdue_changes(inventory, schedule)
    ]
    queued_changes = queue.list_changes(run.db, STOCK, [change.sku for change in changes])
    approval_keys = {change.key: change.approval_key for change in queued_changes}
    new_changes = _request_held_changes(
        run.db, [change for change in changes if approval_keys.get(change.key) != change.approval_key]
    )
    if new_changes:
        named_skus = [change.sku for change in new_changes[:MAX_NAMED_SKUS]]
        if len(new_changes) > MAX_NAMED_SKUS:
            named_skus.append("…")
        run.log.notice(
            f"{len(new_changes):,} stock held after a week ({', '.join(named_skus)}): {HOLD_MESSAGE}, "
            f"by SKU or with `shelfsync approve --hold {new_changes[0].hold_id}`."
        )


def hold_fulfilled_reservations(run: RunContext, skus: Collection[str]) -> None:
    """Hold the fulfilled, unreleased reservations of `skus`, overdue or not, for a decision by SKU.

    The next mark drops any such change that is still held and not overdue.
    """
    schedule = ReleaseSchedule(run.db, run.config)
    changes = []
    for inventory in iter_reserved_inventories(run.db, skus):
        statuses = schedule.iter_statuses(inventory)
        changes += _build_held_changes(
            inventory, (status.reservation for status in statuses if status.release_at)
        )
    emit_event(
        run.db, Event.INVENTORY_CHANGED, [change.sku for change in _request_held_changes(run.db, changes)]
    )


def release_held_reservations(db: Db, changes: Collection[PendingChange[Any]]) -> None:
    """Release the reservations of the approved `changes`, for the current file and all later ones."""
    # A level that stayed uncertain would get the same reservations again.
    levels = inventory_levels.list_levels(db, [change.sku for change in changes])
    inventory_levels.save_levels(db, map(clear_uncertainty, levels))
    reservations.release_for_current_file(db, parse_reservation_ids(changes))
    _discard_held_changes(db, changes)


def extend_held_reservations(db: Db, changes: Collection[PendingChange[Any]]) -> None:
    """Keep the reservations of the rejected `changes`, and restart the period after which they are held."""
    reservations.set_reviewed_at(db, parse_reservation_ids(changes), clock.get_now())
    _discard_held_changes(db, changes)


def _build_held_changes(
    inventory: SkuInventory, held_reservations: Iterable[Reservation]
) -> list[StockChange]:
    reservations_by_location: dict[str, list[Reservation]] = defaultdict(list)
    # A reservation against each supplier comes once for each.
    for reservation in dict.fromkeys(held_reservations) if inventory.levels else ():
        location_id = reservation.location_id
        reservations_by_location[
            location_id if location_id in inventory.levels else min(inventory.levels)
        ].append(reservation)
    changes = []
    for location_id, local_reservations in reservations_by_location.items():
        quantity = sum_quantities(local_reservations)
        fulfilled_at = max(reservation.fulfilled_at or "" for reservation in local_reservations)
        changes.append(
            PendingChange(
                inventory.sku,
                StockValue(max(inventory.levels[location_id].available, 0) + quantity),
                ChangeStatus.HELD,
                Reason.UNACKNOWLEDGED_SALE,
                f"{quantity} sold here by {fulfilled_at[:10]}",
                location_id,
                approval_key=" ".join(sorted(f"{item.id}:{item.quantity}" for item in local_reservations)),
                subject_type=SubjectType.RESERVATION,
            )
        )
    return changes


def _request_held_changes(db: Db, changes: list[StockChange]) -> list[StockChange]:
    """Queue and return those of `changes` whose SKU is linked."""
    linked_variants = variants.get_linked_variants_by_sku(db, [change.sku for change in changes])
    if not linked_variants:
        return []
    hold_id = holds.ensure_reason_hold(db, STOCK, Reason.UNACKNOWLEDGED_SALE, HOLD_MESSAGE)
    held_changes = [replace(change, hold_id=hold_id) for change in changes if change.sku in linked_variants]
    pending.request_changes(db, STOCK, held_changes)
    return held_changes


def _discard_held_changes(db: Db, changes: Collection[PendingChange[Any]]) -> None:
    pending.discard_changes(db, STOCK, [change.key for change in changes])
    emit_event(db, Event.INVENTORY_CHANGED, [change.sku for change in changes])

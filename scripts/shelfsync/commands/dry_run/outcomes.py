"""Reads a dry run's outcome: the writes that it simulated, and the changes that it left in the queue."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import groupby
from typing import Any, NamedTuple

from shelfsync.commands.reports.change_formatting import ChangeFormatter
from shelfsync.commands.reports.reason_groups import get_group_code
from shelfsync.db.sql import Db
from shelfsync.model.changes import ChangeKey, ChangeStatus, PendingChange
from shelfsync.store import (
    dry_run_state,
    held_changes,
    holds,
    ignored_products,
    queue,
    suspect_feeds,
    variants,
)
from shelfsync.store.resource_types import PRICE, ResourceType
from shelfsync.store.write_history import WriteRecord

HOLD_SAMPLE_SIZE = 100


class UnsentStatus(StrEnum):
    """The state in which a dry run left a change. The values are printed."""

    HELD = "held"
    WAITING = "left waiting"
    QUARANTINED = "set aside"


class UnsentChange(NamedTuple):
    """A change that a dry run did not send, with the explanation."""

    change: PendingChange[Any]
    status: UnsentStatus
    message: str = ""
    # The code to group it by. Without one, it is grouped by `message`.
    group_code: str | None = None
    # On the first change of a sampled hold: the number of its changes that are not in the sample.
    omitted_count: int = 0


def iter_sent_writes(db: Db, resource_type: ResourceType[Any]) -> Iterator[list[WriteRecord]]:
    """Yield the simulated writes of each SKU and location, with a SKU's locations sorted by name.

    A variant's first price is omitted, because it is part of the creation and not a write of its own.
    """
    formatter = ChangeFormatter(db)

    def get_location_suffix(writes: list[WriteRecord]) -> str:
        return formatter.format_location_suffix(writes[0].location_id)

    write_groups = dry_run_state.iter_dry_run_write_groups(db, resource_type)
    for _, sku_write_groups in groupby(write_groups, lambda writes: writes[0].sku):
        for writes in sorted(sku_write_groups, key=get_location_suffix):
            if resource_type is PRICE:
                writes = [write for write in writes if write.old_value.price is not None]
            if writes:
                yield writes


def iter_unsent_changes(
    db: Db, resource_type: ResourceType[Any], sample_cutoff: str = ""
) -> Iterator[UnsentChange]:
    """Yield the changes that are still queued. Bulk holds created before `sample_cutoff` are sampled."""
    due_keys = set()
    for change in queue.iter_due_changes(db, resource_type):
        due_keys.add(change.key)
        yield UnsentChange(change, UnsentStatus.WAITING, change.message or "another run sends it")
    for change in queue.iter_changes_with_status(db, resource_type, ChangeStatus.WAITING):
        yield _build_unsent_change(change, UnsentStatus.WAITING)
    yield from _iter_held_changes(db, resource_type, sample_cutoff)
    yield from _iter_suspended_changes(db, resource_type, due_keys)
    for change in queue.iter_changes_with_status(db, resource_type, ChangeStatus.UNCHECKED):
        yield UnsentChange(change, UnsentStatus.WAITING, "the [guards] thresholds have not been checked yet")
    for change in queue.iter_changes_with_status(db, resource_type, ChangeStatus.QUARANTINED):
        yield _build_unsent_change(change, UnsentStatus.QUARANTINED)


def _build_unsent_change(change: PendingChange[Any], status: UnsentStatus) -> UnsentChange:
    """Return `change` explained by its own message."""
    group_code = get_group_code(change.message_code, change.reason, change.blocked_by)
    return UnsentChange(change, status, change.message or "", group_code)


def _iter_held_changes(
    db: Db, resource_type: ResourceType[Any], sample_cutoff: str
) -> Iterator[UnsentChange]:
    for hold, change_count in holds.list_open_holds(db, resource_type):
        is_sampled = hold.is_bulk and hold.created_at < sample_cutoff
        limit = min(change_count, HOLD_SAMPLE_SIZE) if is_sampled else change_count
        omitted_count = change_count - limit
        message = f"hold {hold.id}, {hold.message}"
        for change in held_changes.iter_sample_changes(db, resource_type, hold, limit):
            yield UnsentChange(change, UnsentStatus.HELD, message, omitted_count=omitted_count)
            omitted_count = 0


def _iter_suspended_changes(
    db: Db, resource_type: ResourceType[Any], due_keys: set[ChangeKey]
) -> Iterator[UnsentChange]:
    """Yield the pending changes that are not due: their product is ignored, or a feed is suspect."""
    hold_ids_by_sku = suspect_feeds.get_blocking_hold_ids_by_sku(db, resource_type.name)
    pending_changes = queue.iter_changes_with_status(db, resource_type, ChangeStatus.PENDING)
    changes = [change for change in pending_changes if change.key not in due_keys]
    variants_by_sku = variants.get_variants_by_sku(db, [change.sku for change in changes])
    for change in changes:
        if ignored_products.is_product_ignored(db, variants_by_sku[change.sku].product_id):
            message = "the product is tagged shelfsync-ignore"
        else:
            message = f"the change waits for hold {hold_ids_by_sku.get(change.sku)}, on its feed"
        yield UnsentChange(change, UnsentStatus.WAITING, message)

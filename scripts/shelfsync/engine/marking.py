"""Runs a marker over the changed SKUs, and keeps the queue equal to its decisions.

Each batch is decided and stored in one short transaction. A change with an anomaly type is stored as
unchecked, and is not sent until the thresholds have been checked against all of them, so a kill in between
releases none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import CodedMessage
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.db.database import open_transaction
from shelfsync.engine.bulk_holds import check_thresholds, expire_dependent_rejections
from shelfsync.engine.marker import ChangesBySku, Marker
from shelfsync.model.changes import Blocker, ChangeKey, ChangeStatus, PendingChange, Priority, Reason, ValueT
from shelfsync.offers.listing import Listing, ListingBatch
from shelfsync.offers.view import FeedView, open_feed_views
from shelfsync.store import cursors, dirty_skus, holds, queue, queue_writer, scheduled_marks, worklist
from shelfsync.store.context import show_progress
from shelfsync.store.cursors import Cursor

SKU_BATCH_SIZE = 2000


def mark_changed_skus(marker: Marker[Any]) -> None:
    """Mark the SKUs that changed since the resource type's cursor. The caller holds the mark's lock."""
    db, resource_type = marker.db, marker.resource_type
    old_cursor = cursors.get_mark_cursor(db, resource_type)
    if old_cursor is None:
        # Events make SKUs dirty only once a cursor exists, and those emitted during this mark must count.
        old_cursor = Cursor()
        cursors.save_mark_cursor(db, resource_type, old_cursor)
    new_cursor = _open_feeds(marker)
    is_full_mark = old_cursor.settings != new_cursor.settings
    extra_skus = marker.begin_full_mark() if is_full_mark else ()
    with open_transaction(db, "DEFERRED"):
        sku_count = worklist.set_worklist(db, _iter_due_skus(marker, old_cursor, is_full_mark, extra_skus))
    outcome_counts = Counter[str]()
    with show_progress(
        f"Marking {resource_type.name}", sku_count if sku_count > SKU_BATCH_SIZE else 0
    ) as advance:
        for skus in marker.iter_batches(SKU_BATCH_SIZE):
            outcome_counts += _mark_batch(marker, skus)
            advance(len(skus))
    if sku_count or new_cursor != old_cursor or queue.has_changes(db, resource_type, ChangeStatus.UNCHECKED):
        _finish_mark(marker, new_cursor)
    if outcome_counts:
        summary = ", ".join(
            f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in outcome_counts.items()
        )
        marker.run.log.info(f"{resource_type.name.capitalize()}: {summary}.")


def refresh_queued_changes(marker: Marker[Any]) -> None:
    """Mark again the queued changes whose feed rows or settings have changed, or that are dirty."""
    db, resource_type = marker.db, marker.resource_type
    old_cursor = marker.refreshed_cursor or cursors.get_mark_cursor(db, resource_type) or Cursor()
    new_cursor = _open_feeds(marker)
    if old_cursor != new_cursor:
        stale_skus = set(queue.list_queued_skus(db, resource_type))
        if old_cursor.settings == new_cursor.settings:
            stale_skus.intersection_update(_iter_changed_skus(marker, old_cursor))
        with open_transaction(db):
            dirty_skus.insert_dirty_skus(db, resource_type, stale_skus)
    if due_skus := scheduled_marks.list_due_skus(db, resource_type, marker.calendar_time):
        with open_transaction(db):
            dirty_skus.insert_dirty_skus(db, resource_type, due_skus)
    marker.refreshed_cursor = new_cursor
    mark_skus(marker, dirty_skus.list_dirty_queued_skus(db, resource_type))
    # While the stored cursor is behind, rows that are not queued yet may belong to the same anomaly.
    has_unchecked_changes = queue.has_changes(db, resource_type, ChangeStatus.UNCHECKED)
    if has_unchecked_changes and cursors.get_mark_cursor(db, resource_type) == new_cursor:
        _finish_mark(marker, new_cursor)


def mark_skus(marker: Marker[Any], skus: Sequence[str]) -> None:
    """Mark `skus` without checking thresholds. `marker.use_feeds` must have been called."""
    for batch_skus in iter_batches(skus, SKU_BATCH_SIZE):
        _mark_batch(marker, batch_skus)


def _open_feeds(marker: Marker[Any]) -> Cursor:
    """Give `marker` the latest loads, and return the cursor that a complete mark of them reaches."""
    config = marker.run.config
    marker.use_feeds(open_feed_views(marker.db, config))
    views = _list_relevant_views(marker)
    mapping_fingerprints = {view.name: view.mapping_fingerprint for view in views}
    settings = compute_fingerprint(
        [marker.get_settings(), config.guards, config.offers, mapping_fingerprints]
    )
    return Cursor(settings, {view.name: view.load_id for view in views})


def _list_relevant_views(marker: Marker[Any]) -> list[FeedView]:
    views = marker.views.values()
    fields = list(marker.fields)
    if any(view.config.enriches and any(map(view.config.has_field, fields)) for view in views):
        # An item's barcode selects its record in the catalogue.
        fields.append("barcode")
    return [view for view in views if any(map(view.config.has_field, fields))]


def _iter_changed_skus(marker: Marker[Any], cursor: Cursor) -> Iterator[str]:
    for view in _list_relevant_views(marker):
        yield from view.iter_skus_changed_since(cursor.get_position(view.name))


def _iter_due_skus(
    marker: Marker[Any], cursor: Cursor, is_full_mark: bool, extra_skus: Iterable[str]
) -> Iterator[str]:
    """Yield the SKUs that this mark must decide, possibly more than once."""
    db, resource_type = marker.db, marker.resource_type
    if is_full_mark:
        yield from _iter_changed_skus(marker, Cursor())
        yield from extra_skus
        yield from queue.list_queued_skus(db, resource_type)
    else:
        yield from _iter_changed_skus(marker, cursor)
        yield from queue.list_blocked_skus(db, resource_type, marker.polled_blockers)
        yield from queue.list_scheduled_skus(db, resource_type, clock.get_now())
    yield from scheduled_marks.list_due_skus(db, resource_type, marker.calendar_time)
    yield from dirty_skus.list_dirty_skus(db, resource_type)


def _mark_batch(marker: Marker[ValueT], skus: Sequence[str]) -> Counter[str]:
    """Decide and store the changes of `skus`, and return the number of changes by outcome.

    Start again if a feed was loaded or a supplier was switched meanwhile, or stale data could replace newer.
    """
    db, resource_type = marker.db, marker.resource_type
    while True:
        listing_batch = ListingBatch(marker.views, skus, marker.supplier_selector)
        listings = listing_batch.list_listings()
        marker.prepare_batch(listings)
        with open_transaction(db):
            load_ids = cursors.get_load_ids(db)
            has_current_loads = all(load_ids[name] == view.load_id for name, view in marker.views.items())
            if has_current_loads and listing_batch.has_current_suppliers():
                queued: ChangesBySku[ValueT] = defaultdict(list)
                in_flight_skus, undo_skus = set(), set()
                for change in queue.list_changes(db, resource_type, skus):
                    queued[change.sku].append(change)
                    if change.in_flight_write_id:
                        in_flight_skus.add(change.sku)
                    elif change.priority == Priority.UNDO and change.status == ChangeStatus.PENDING:
                        undo_skus.add(change.sku)
                # No write may overtake one whose outcome is unknown, so such a SKU stays dirty until then.
                dirty_skus.clear_dirty_skus(db, resource_type, skus)
                dirty_skus.insert_dirty_skus(db, resource_type, in_flight_skus)
                skipped_skus = in_flight_skus | undo_skus
                free_listings = [listing for listing in listings if listing.sku not in skipped_skus]
                return _store_decisions(marker, _decide_and_schedule(marker, free_listings, queued), queued)
        _open_feeds(marker)


def _decide_and_schedule(
    marker: Marker[ValueT], listings: list[Listing], queued: ChangesBySku[ValueT]
) -> ChangesBySku[ValueT]:
    """Return the marker's decisions, and save when a date requires each SKU's next mark."""
    db, resource_type = marker.db, marker.resource_type
    old_times = scheduled_marks.get_times_by_sku(db, resource_type, [listing.sku for listing in listings])
    marker.due_skus = {sku for sku, time in old_times.items() if time <= marker.calendar_time}
    decided = marker.decide_changes(listings, queued)
    new_times = dict.fromkeys(old_times) | marker.get_next_mark_times(listings)
    changed_times = {sku: time for sku, time in new_times.items() if time != old_times.get(sku)}
    scheduled_marks.save_times(db, resource_type, changed_times)
    return decided


def _store_decisions(
    marker: Marker[ValueT], decided: ChangesBySku[ValueT], queued: ChangesBySku[ValueT]
) -> Counter[str]:
    """Replace the `queued` changes of each SKU in `decided`, and return the number of changes by outcome."""
    now = clock.get_now()
    changes_to_save = []
    keys_to_delete: list[ChangeKey] = []
    outcome_counts = Counter[str]()
    for sku, decided_changes in decided.items():
        old_changes = {change.key: change for change in queued[sku]} if sku in queued else {}
        for change in decided_changes:
            old_change = old_changes.pop(change.key, None) if old_changes else None
            if change.not_before:
                change = _apply_schedule(change, now)
            if marker.waits_for_suspect_loads:
                change = _add_suspect_load_blocker(change, old_change)
                old_review_state = old_change and _refresh_anomaly(old_change, change)
            else:
                old_review_state = old_change
            change = _inherit_review_state(change, old_review_state, now)
            if change.base_status == ChangeStatus.HELD or (change.hold_id and not change.anomaly_type):
                change = _assign_reason_hold(marker, change)
            if isinstance(change.message, CodedMessage):
                change = replace(change, message=str(change.message), message_code=change.message.code)
            if change != old_change:
                changes_to_save.append(change)
                outcome_counts[
                    "queued" if change.base_status == ChangeStatus.PENDING else change.base_status
                ] += 1
                if change.message:
                    _log_new_message(marker, change, old_change)
        keys_to_delete += old_changes
    queue_writer.delete_changes(marker.db, marker.resource_type, keys_to_delete)
    queue_writer.save_changes(marker.db, marker.resource_type, changes_to_save)
    return outcome_counts + Counter({"no longer queued": len(keys_to_delete)})


def _apply_schedule(change: PendingChange[ValueT], now: str) -> PendingChange[ValueT]:
    """Make a pending `change` wait until its `not_before`, or clear that time once it has passed."""
    if (change.not_before or "") <= now:
        return replace(change, not_before=None)
    if change.base_status == ChangeStatus.PENDING:
        return replace(change, base_status=ChangeStatus.WAITING)
    return change


def _add_suspect_load_blocker(
    change: PendingChange[ValueT], old_change: PendingChange[ValueT] | None
) -> PendingChange[ValueT]:
    """Make a pending `change` wait for suspect loads, unless an operator has approved or requested it."""
    if change.base_status != ChangeStatus.PENDING or change.reason not in (None, Reason.MARK_AFTER_WRITE):
        return change
    is_exempt = (
        old_change is not None
        and old_change.base_status == ChangeStatus.PENDING
        and old_change.blocked_by is None
        and change.has_same_approval_key(old_change)
    )
    blocker = None if is_exempt else Blocker.SUSPECT_LOAD
    return change if change.blocked_by == blocker else replace(change, blocked_by=blocker)


def _refresh_anomaly(
    old_change: PendingChange[ValueT], change: PendingChange[ValueT]
) -> PendingChange[ValueT]:
    """Return `old_change` with the anomaly that the mark has now found, if it still awaits a decision."""
    if not old_change.anomaly_type:
        return old_change
    is_same_group = (old_change.anomaly_type, old_change.feed) == (change.anomaly_type, change.feed)
    return replace(
        old_change,
        feed=change.feed,
        anomaly_type=change.anomaly_type,
        anomaly_signal=change.anomaly_signal,
        hold_id=old_change.hold_id if is_same_group else None,
    )


def _inherit_review_state(
    change: PendingChange[ValueT], old_change: PendingChange[ValueT] | None, now: str
) -> PendingChange[ValueT]:
    """Return `change` with what a threshold check, an operator or Shopify decided about `old_change`.

    Those decisions apply as long as the approval key stays the same.
    """
    if old_change is None:
        return replace(change, queued_at=now)
    if change.has_same_approval_key(old_change):
        if old_change.reason == Reason.REJECTED:
            return replace(old_change, desired_value=change.desired_value)
        if old_change.reason == Reason.API_ERROR and change.base_status == ChangeStatus.PENDING:
            change = replace(
                change,
                base_status=old_change.base_status,
                reason=old_change.reason,
                message=old_change.message,
                message_code=old_change.message_code,
            )
        change = replace(
            change,
            feed=old_change.feed if old_change.anomaly_type else change.feed,
            anomaly_type=old_change.anomaly_type,
            anomaly_signal=old_change.anomaly_signal,
            hold_id=old_change.hold_id,
            is_approved=old_change.is_approved,
        )
    return replace(
        change, queued_at=old_change.queued_at if old_change.base_status == change.base_status else now
    )


def _assign_reason_hold(marker: Marker[ValueT], change: PendingChange[ValueT]) -> PendingChange[ValueT]:
    """Return `change` under the hold of its reason if its base status is held, and otherwise under none.

    A change with an anomaly keeps its `hold_id`, and moves to the reason's hold when the anomaly is cleared.
    """
    hold_id = None
    if change.base_status == ChangeStatus.HELD and change.reason:
        message = marker.hold_messages[change.reason]
        hold_id = holds.ensure_reason_hold(marker.db, marker.resource_type, change.reason, message)
    return change if change.anomaly_type else replace(change, hold_id=hold_id)


def _log_new_message(
    marker: Marker[ValueT], change: PendingChange[ValueT], old_change: PendingChange[ValueT] | None
) -> None:
    """Log why `change` is not sent, unless that is routine or was already logged for `old_change`."""
    is_routine = change.blocked_by in marker.unlogged_blockers and not change.reason
    if is_routine or (old_change and old_change.message == change.message):
        return
    is_deferred = change.base_status in (ChangeStatus.HELD, ChangeStatus.WAITING)
    effect = f"is {change.base_status}" if is_deferred else marker.quarantine_effect
    marker.run.log.warning(f"{marker.resource_type.name} {effect}: {change.message}.", change.sku)


def _finish_mark(marker: Marker[Any], cursor: Cursor) -> None:
    """Check the thresholds, save `cursor`, and mark the changes that waited for the check."""
    with open_transaction(marker.db):
        check_thresholds(marker)
        expire_dependent_rejections(marker.db)
        cursors.save_mark_cursor(marker.db, marker.resource_type, cursor)
    mark_skus(marker, dirty_skus.list_dirty_queued_skus(marker.db, marker.resource_type))

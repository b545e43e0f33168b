"""Holds the changes that together exceed an anomaly threshold, and reports those holds."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.engine.marker import Marker
from shelfsync.model.changes import Hold
from shelfsync.model.thresholds import find_threshold_violation
from shelfsync.store import dirty_skus, holds, queue_writer, suspect_feeds, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PRICE, ResourceType


def check_thresholds(marker: Marker[Any]) -> None:
    """Hold the anomalous changes that exceed a threshold, and release the others.

    That also lifts a hold that has shrunk below its threshold. The caller holds the transaction.
    """
    db, resource_type = marker.db, marker.resource_type
    signal_counts = holds.count_anomaly_signals(db, resource_type)
    groups_by_check = defaultdict(list)
    for group in signal_counts:
        separate_hold_id = None if marker.extends_bulk_holds else group.hold_id
        groups_by_check[group.feed, group.anomaly_type, separate_hold_id].append(group)
    for (feed, anomaly_type, _), groups in groups_by_check.items():
        hold_id = max(group.hold_id or 0 for group in groups)
        reviewed_count = holds.get_hold(db, hold_id).reviewed_count if hold_id else 0
        total_signal_counts = sum((signal_counts[group] for group in groups), Counter[str]())
        message = _find_violation(marker, feed, anomaly_type, total_signal_counts, reviewed_count)
        if message and not hold_id:
            hold_id = holds.insert_hold(db, resource_type, anomaly_type, feed, message, is_bulk=True)
        elif message:
            holds.update_hold_message(db, hold_id, message)
        for group in groups:
            if message:
                queue_writer.hold_anomaly_group(db, resource_type, group, hold_id)
            else:
                queue_writer.release_anomaly_group(db, resource_type, group)


def expire_bulk_rejections(marker: Marker[Any]) -> bool:
    """End each rejection of a whole bulk hold that has shrunk below its threshold, and return whether any
    did.

    A corrected file reverts most of the rejected changes. The few that remain are real, and become dirty.
    """
    db, resource_type = marker.db, marker.resource_type
    has_expired_rejections = False
    for feed, anomaly_type, count in holds.count_rejected_anomalies(db, resource_type):
        if not _find_violation(marker, feed, anomaly_type, Counter({anomaly_type: count}), 0):
            with open_transaction(db):
                skus = queue_writer.delete_rejected_anomalies(db, resource_type, feed, anomaly_type)
                dirty_skus.insert_dirty_skus(db, resource_type, skus)
            has_expired_rejections |= bool(skus)
    return has_expired_rejections


def expire_dependent_rejections(db: Db) -> None:
    """Allow the changes again that were rejected only for their load, once a file has corrected that load."""
    for feed in suspect_feeds.pop_corrected_feeds(db):
        rejections = queue_writer.delete_rejected_dependents(db, feed)
        variants.clear_undone_prices(db, [sku for sku, type_name in rejections if type_name == PRICE.name])
        emit_event(db, Event.RETRY_REQUESTED, [sku for sku, _ in rejections])


def report_bulk_holds(run: RunContext, resource_type: ResourceType[Any]) -> None:
    """Log each open bulk hold as an error, which makes the run exit with `EXIT_ACTION_REQUIRED`."""
    for hold, change_count in holds.list_open_holds(run.db, resource_type):
        if hold.is_bulk:
            _report_hold(run, hold, change_count)


def report_feed_holds(run: RunContext) -> None:
    """Report the bulk holds, of any resource type, that make a feed suspect."""
    for hold, change_count in holds.list_open_holds(run.db):
        if hold.is_bulk and hold.feed:
            _report_hold(run, hold, change_count)


def _report_hold(run: RunContext, hold: Hold, change_count: int) -> None:
    run.log.error(format_hold(hold, change_count), EXIT_ACTION_REQUIRED, alert_key=f"hold {hold.id}")


def format_hold(hold: Hold, change_count: int) -> str:
    """Return the message that tells an operator about `hold`, and how to review it."""
    effect = "The feed's import and prices wait too. " if hold.is_bulk and hold.feed else ""
    sentence = hold.message if hold.message.endswith("?") else f"{hold.message}."
    return (
        f"{format_count(change_count, f'{hold.resource_type} change[s] [is|are]')} held: {sentence} "
        f"{effect}`shelfsync approve` lists them, `shelfsync approve --hold {hold.id}` releases them, "
        f"and `shelfsync reject --hold {hold.id}` keeps the shop as it is."
    )


def _find_violation(
    marker: Marker[Any], feed: str, anomaly_type: str, signal_counts: Counter[str], reviewed_count: int
) -> str | None:
    thresholds = (
        threshold for threshold in marker.get_thresholds(feed) if threshold.anomaly_type == anomaly_type
    )
    return find_threshold_violation(
        thresholds, feed, signal_counts, reviewed_count, partial(marker.count_population, feed)
    )

"""Builds the health report that `status` prints, and the nightly summary of problems.

The keys of the report are those of `status --json`, and are public. Those under `feeds`, `queues` and
`genres` are the field names of the records that are serialized there.
"""

from collections.abc import Iterator
from datetime import timedelta

from msgspec import to_builtins

from shelfsync.commands.maintenance.pipeline_schedules import PIPELINE_SCHEDULES
from shelfsync.commands.reports import routing_report
from shelfsync.commands.reports.feed_staleness import iter_stale_feed_alerts
from shelfsync.commands.reports.reason_groups import ReasonItem, get_group_code, group_by_reason
from shelfsync.config.settings import Config
from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED
from shelfsync.db.sql import Db
from shelfsync.model.changes import Hold, Reason
from shelfsync.offers.off_sale import get_off_sale_feeds
from shelfsync.offers.view import list_feed_health
from shelfsync.resources.collections.classifier.reporting import get_classification_report
from shelfsync.resources.stock.reservation_status import get_booking_delay
from shelfsync.resources.stock.reservations import is_replenished
from shelfsync.shopify.connection import format_api_version_warning
from shelfsync.shopify.errors import JsonObject
from shelfsync.store import (
    holds,
    manual_overrides,
    meta,
    order_lines,
    products,
    queue,
    snapshot,
    status_queries,
)
from shelfsync.store.context import ReadContext
from shelfsync.store.list_queries import build_quarantined_query
from shelfsync.store.resource_types import RESOURCE_TYPES

MAX_STOCK_QUEUE_AGE = timedelta(hours=1)


def build_health_report(context: ReadContext) -> JsonObject:
    """Return the document that `status --json` prints."""
    # Imported here because the nightly run imports this module and needs no lists.
    from shelfsync.commands.reports import item_lists

    db, config = context.db, context.config
    open_holds = holds.list_open_holds(db)
    list_counts = {"held": sum(change_count for _, change_count in open_holds)}
    for list_name in item_lists.ITEM_LISTS:
        if list_name != "held":
            list_counts[list_name] = item_lists.count_list_rows(context, list_name)
    last_snapshot = snapshot.get_last_snapshot(db)
    poll_state = order_lines.get_poll_state(db)
    has_genres = config.collections and config.collections.choices
    report: JsonObject = {
        "pipelines": _get_pipeline_states(db),
        "feeds": _serialize_feeds(context),
        "orders": {"polled_at": poll_state.polled_at, "error": poll_state.error},
        "queues": {
            name: queue.count_changes_by_status(db, resource_type)._asdict()
            for name, resource_type in RESOURCE_TYPES.items()
        },
        "holds": [_serialize_hold(hold, change_count) for hold, change_count in open_holds],
        "failures": _list_failure_groups(db, config),
        "lists": list_counts,
        "shop": {
            "read_at": last_snapshot.read_at if last_snapshot else None,
            "in_stock_without_feed": list_counts["not-in-feed"] if last_snapshot else None,
            "priced_by_hand": status_queries.count_price_overrides(db),
            "edited_by_hand": manual_overrides.count_overridden_skus(db),
            "note": item_lists.format_unfetched_products_note(context),
        },
        "genres": to_builtins(get_classification_report(db)) if has_genres else None,
        "warnings": list(_iter_warnings(db)),
    }
    report["look_at"] = list(_iter_required_actions(context, report))
    return report


def format_item_problem_summary(db: Db, config: Config) -> str | None:
    """Return one line about the individually held and quarantined items, or None if there are none.

    Held reservations are omitted, because the nightly mail reports each of them separately and only once.
    """
    problems = [
        f"{change_count:,} {hold.resource_type} held ({hold.message})"
        for hold, change_count in holds.list_open_holds(db)
        if not hold.is_bulk and hold.kind != Reason.UNACKNOWLEDGED_SALE
    ]
    for failure in _list_failure_groups(db, config):
        problems.append(f"{failure['count']:,} {failure['what']} ({failure['reason']})")
    return f"To look at with `shelfsync status`: {'; '.join(problems)}." if problems else None


def _get_pipeline_states(db: Db) -> dict[str, JsonObject]:
    """Return the latest start, exit code and success of each pipeline that has ever run."""
    states = {}
    for pipeline in PIPELINE_SCHEDULES:
        last_started, last_finished, last_successful = status_queries.get_latest_pipeline_runs(db, pipeline)
        if last_started:
            states[pipeline] = {
                "last_start": last_started.started_at,
                "last_exit_code": last_finished.exit_code if last_finished else None,
                "last_success": last_successful.finished_at if last_successful else None,
            }
    return states


def _serialize_feeds(context: ReadContext) -> dict[str, JsonObject]:
    causes = get_off_sale_feeds(context)
    feeds = {}
    for feed in list_feed_health(context.db, context.config):
        cause = causes.get(feed.name)
        feeds[feed.name] = feed._asdict() | {
            "is_catalog": bool(context.config.feeds[feed.name].enriches),
            "paused": bool(cause and cause.is_paused),
            "off_sale": cause.message if cause else None,
            "booking_delay": _serialize_booking_delay(context, feed.name),
        }
    return feeds


def _serialize_booking_delay(context: ReadContext, feed_name: str) -> JsonObject | None:
    """Return the feed's booking delay, or None if sales reserve none of its stock."""
    feed = context.config.get_feeds_with_field("quantity").get(feed_name)
    if feed is None or is_replenished(feed):
        return None
    return get_booking_delay(context.db, feed_name, feed)._asdict()


def _serialize_hold(hold: Hold, change_count: int) -> JsonObject:
    return {
        "id": hold.id,
        "concern": hold.resource_type,
        "kind": hold.kind,
        "feed": hold.feed,
        "mass": bool(hold.is_bulk),
        "message": hold.message,
        "created": hold.created_at,
        "approved": hold.reviewed_count,
        "count": change_count,
    }


def _list_failure_groups(db: Db, config: Config) -> list[JsonObject]:
    return [
        {
            "what": group.category,
            "reason": group.message,
            "count": group.item_count,
            "skus": group.example_skus,
        }
        for group in group_by_reason(_iter_failures(db, config))
    ]


def _iter_failures(db: Db, config: Config) -> Iterator[ReasonItem]:
    """Yield the quarantined changes, link problems and failed images. A rejected change is not a failure."""
    query = build_quarantined_query(RESOURCE_TYPES, config.feeds, include_message_code=True)
    for sku, _, category, reason, message, message_code in query.fetch_rows(db):
        if reason == Reason.REJECTED:
            continue
        if category in RESOURCE_TYPES:
            category += " set aside"
        yield ReasonItem(category, sku, message, get_group_code(message_code, reason))
    for sku, image_status in status_queries.iter_image_failures(db):
        yield ReasonItem("cover not fetched", sku, image_status)


def _iter_warnings(db: Db) -> Iterator[str]:
    if served_api_version := meta.get_value(db, "other_api_version"):
        yield format_api_version_warning(served_api_version)
    if pause_reason := meta.get_value(db, products.CREATION_PAUSED_KEY):
        yield f"Creating products is paused: {pause_reason}"


def _iter_required_actions(context: ReadContext, report: JsonObject) -> Iterator[str]:
    """Yield a message for each problem in `report` that needs an operator."""
    for hold in report["holds"]:
        if hold["mass"]:
            yield f"Hold {hold['id']} waits for `shelfsync approve`."
    for feed_name, feed in report["feeds"].items():
        if feed["problem"]:
            yield f"Feed {feed_name}: {feed['problem']}"
    for feed_name, feed in report["feeds"].items():
        if feed["missing_columns"]:
            yield f"Feed {feed_name}: {feed['missing_columns']}."
    if report["orders"]["error"]:
        yield f"Orders cannot be read: {report['orders']['error']}"
    yield from routing_report.iter_required_actions(context.db)
    for _, message in iter_stale_feed_alerts(context):
        yield message
    for pipeline, state in report["pipelines"].items():
        exit_code, started_at = state["last_exit_code"], state["last_start"]
        # The cause of EXIT_ACTION_REQUIRED is reported above for as long as it persists.
        if exit_code and exit_code != EXIT_ACTION_REQUIRED:
            yield f"The {pipeline} pipeline ended with {exit_code}: see `shelfsync log --level error`."
        if clock.get_age(started_at) > PIPELINE_SCHEDULES[pipeline].overdue_after:
            yield f"The {pipeline} pipeline has not started since {started_at[:16]} UTC: check cron."
    oldest_queued_at = report["queues"]["stock"]["oldest_pending"]
    if oldest_queued_at and clock.get_age(oldest_queued_at) > MAX_STOCK_QUEUE_AGE:
        yield (
            f"Stock has been waiting to be sent since {oldest_queued_at[:16]} UTC: "
            "run `shelfsync apply-stock`."
        )

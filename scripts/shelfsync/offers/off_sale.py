"""Decides which feeds' stock is off sale: the paused ones, and those without a recent usable file."""

import math
import shlex
from datetime import datetime, timedelta
from typing import NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.store import feed_pauses, outages
from shelfsync.store.context import ReadContext, RunContext
from shelfsync.store.feed_states import FeedState, get_feed_state

DEFAULT_OFF_SALE_AFTER_HOURS = 72
USUAL_INTERVAL_FACTOR = 3


class OffSaleCause(NamedTuple):
    """Why none of a feed's stock is for sale. The message is the same in every run while the cause lasts."""

    message: str
    is_paused: bool = False


def get_off_sale_feeds(context: ReadContext | RunContext) -> dict[str, OffSaleCause]:
    """Return the cause for each stock feed that has nothing for sale, whatever its rows say."""
    now = outages.get_skew_safe_cutoff(context.db, days=0)
    causes = {}
    for feed_name, feed in context.config.get_feeds_with_field("quantity").items():
        names = dict.fromkeys([context.config.get_supplier_name(feed_name), feed_name])
        if paused_name := next((name for name in names if feed_pauses.is_feed_paused(context, name)), None):
            message = f"feed {feed_name} is paused until `shelfsync resume {shlex.quote(paused_name)}`"
            causes[feed_name] = OffSaleCause(message, is_paused=True)
        elif expiry_message := get_expiry_message(feed, get_feed_state(context.db, feed_name), now):
            causes[feed_name] = OffSaleCause(expiry_message)
    return causes


def get_expiry_message(feed: Feed, state: FeedState, now: str) -> str | None:
    """Return why the feed's loaded file is too old at `now` to sell from, or None if it is not."""
    if state.received_at is None:
        return None
    failure_limit_hours, age_limit_hours = _get_limit_hours(feed, state)
    if state.failing_since and _count_hours(state.failing_since, now) > failure_limit_hours:
        problem, limit_hours = "has failed or been refused", failure_limit_hours
    elif _count_hours(state.received_at, now) > age_limit_hours:
        problem, limit_hours = "has had no new usable file", age_limit_hours
    else:
        return None
    return (
        f"feed {state.name} {problem} for over {limit_hours:g} hours "
        f"(feeds.{state.name}.off_sale_after_hours)"
    )


def _get_limit_hours(feed: Feed, state: FeedState) -> tuple[float, float]:
    """Return how long the feed may keep failing, and how long it may go without a new file."""
    if feed.off_sale_after_hours is not None:
        return feed.off_sale_after_hours, feed.off_sale_after_hours
    if feed.stock == "replenished":
        return math.inf, math.inf
    intervals = sorted(state.interval_hours)
    # The lower median, so that one long gap does not become the usual interval.
    usual_hours = intervals[(len(intervals) - 1) // 2] if intervals else 0
    # An operator who has increased `stale_after_hours` expects the file to stay unchanged for that long.
    age_limit_hours = max(
        DEFAULT_OFF_SALE_AFTER_HOURS, feed.stale_after_hours, round(USUAL_INTERVAL_FACTOR * usual_hours)
    )
    return DEFAULT_OFF_SALE_AFTER_HOURS, age_limit_hours


def _count_hours(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)) / timedelta(hours=1)

"""Detects feeds that have not changed for too long. Every stock run loads it: keep its imports light."""

from collections.abc import Iterator
from datetime import timedelta

from shelfsync.core import clock
from shelfsync.offers.off_sale import get_off_sale_feeds
from shelfsync.store.context import ReadContext, RunContext
from shelfsync.store.feed_states import get_feed_state


def iter_stale_feed_alerts(context: ReadContext | RunContext) -> Iterator[tuple[str, str]]:
    """Yield an alert key and a message for each feed that has expired or exceeds `stale_after_hours`.

    Only feeds with quantities are checked, because only stock is expected to change continually. A paused
    feed is skipped.
    """
    off_sale_causes = get_off_sale_feeds(context)
    for feed_name, settings in context.config.get_feeds_with_field("quantity").items():
        cause = off_sale_causes.get(feed_name)
        if cause and cause.is_paused:
            continue
        if cause:
            yield f"off sale {feed_name}", f"Stock is off sale until the next good file: {cause.message}."
        changed_at = get_feed_state(context.db, feed_name).changed_at
        age_hours = clock.get_age(changed_at) / timedelta(hours=1) if changed_at else 0
        if age_hours > settings.stale_after_hours:
            message = (
                f"Feed {feed_name} has not changed for {age_hours:.0f} hours: ask the supplier whether the "
                f"file is still updated, or increase feeds.{feed_name}.stale_after_hours."
            )
            yield f"stale {feed_name}", message

"""Formats the health report as one screen of text."""

from collections.abc import Iterable, Iterator

from msgspec import convert

from shelfsync.commands.reports.item_lists import ITEM_LISTS
from shelfsync.commands.reports.reservation_formatting import format_booking_delay
from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.resources.collections.classifier.reporting import ClassificationReport
from shelfsync.resources.stock.reservations import BookingDelay
from shelfsync.shopify.errors import JsonObject
from shelfsync.store.run_log import sanitize_line

MAX_DISPLAYED_FAILURES = 8
_QUEUE_COLUMNS = ("pending", "in_flight", "held", "waiting", "set_aside", "ignored")
_QUEUES_OMITTED_IF_EMPTY = ("tracking", "page")


def format_status_lines(report: JsonObject) -> Iterator[str]:
    """Yield the lines that `status` prints for `report`, a result of `build_health_report`."""
    queue_headers = "".join(f"{column.replace('_', ' '):>11}" for column in _QUEUE_COLUMNS)
    shop, genres = report["shop"], report["genres"]
    yield from _format_section(
        "Pipelines", list(_format_pipelines(report["pipelines"])) or ["none has run yet"]
    )
    yield from _format_section("Feeds", _format_feeds(report["feeds"]))
    yield from _format_section(f"{'Queues':<13}{queue_headers}  oldest", _format_queues(report["queues"]))
    if report["holds"]:
        yield from _format_section("Holds", map(_format_hold, report["holds"]))
    if report["failures"]:
        yield from _format_section("Failures", _format_failures(report["failures"]))
    shop_heading = (
        f"Shop (read {_format_age(shop['read_at'])}, orders {_format_age(report['orders']['polled_at'])})"
    )
    yield from _format_section(shop_heading, _format_list_counts(report["lists"], shop["note"]))
    genre_lines = list(convert(genres, ClassificationReport).format_lines()) if genres else []
    if genre_lines:
        yield from _format_section("Genres", genre_lines)
    if report["warnings"]:
        yield from _format_section("Warnings", report["warnings"])
    if report["look_at"]:
        yield from _format_section("A person should look", report["look_at"])


def _format_age(timestamp: str | None) -> str:
    """Return the time since `timestamp` in a suitable unit, such as "5 min ago"."""
    if timestamp is None:
        return "never"
    minutes = int(clock.get_age(timestamp).total_seconds() // 60)
    if minutes < 120:
        return f"{minutes} min ago"
    hours = minutes // 60
    return f"{hours} h ago" if hours < 48 else f"{hours // 24} days ago"


def _format_section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    yield heading
    for line in lines:
        yield sanitize_line(f"  {line}")


def _format_pipelines(pipelines: JsonObject) -> Iterator[str]:
    for name, state in pipelines.items():
        line = f"{name:<12} last success {_format_age(state['last_success'])}"
        if state["last_exit_code"]:
            line += f", last run ended with {state['last_exit_code']}"
        yield line


def _format_feeds(feeds: JsonObject) -> Iterator[str]:
    for name, feed in feeds.items():
        noun, key_name = ("record[s]", "barcode") if feed["is_catalog"] else ("SKU[s]", "SKU")
        parts = [format_count(feed["skus"], noun)]
        if feed["rows_without_sku"]:
            parts.append(format_count(feed["rows_without_sku"], f"row[s] without a {key_name}"))
        parts += [f"fetched {_format_age(feed['fetched_at'])}", f"changed {_format_age(feed['changed_at'])}"]
        yield f"{name:<12} {', '.join(parts)}"
        if feed["booking_delay"]:
            yield f"{'':<12} {format_booking_delay(BookingDelay(**feed['booking_delay']))}"
        if feed["off_sale"]:
            yield f"{'':<12} off sale: {feed['off_sale']}"


def _format_queues(queues: JsonObject) -> Iterator[str]:
    for name, queue in queues.items():
        if name in _QUEUES_OMITTED_IF_EMPTY and not any(queue.values()):
            continue
        counts = "".join(f"{queue[column]:>11,}" for column in _QUEUE_COLUMNS)
        oldest_age = _format_age(queue["oldest_pending"]) if queue["oldest_pending"] else "-"
        yield f"{name:<11}{counts}  {oldest_age}"


def _format_hold(hold: JsonObject) -> str:
    return f"{hold['id']}: {hold['count']:,} {hold['concern']}: {hold['message']}"


def _format_failures(failures: list[JsonObject]) -> Iterator[str]:
    for failure in failures[:MAX_DISPLAYED_FAILURES]:
        yield f"{failure['count']:,} {failure['what']}: {failure['reason']} ({', '.join(failure['skus'])})"
    if omitted_failures := failures[MAX_DISPLAYED_FAILURES:]:
        yield f"and {format_count(len(omitted_failures), 'more reason[s]')}: see `shelfsync list set-aside`"


def _format_list_counts(list_counts: dict[str, int], note: str | None) -> Iterator[str]:
    """Yield the size of each list that has rows, with the command that prints it, and then any `note`."""
    labels_by_list_name = {
        list_name: format_count(row_count, ITEM_LISTS[list_name].count_template)
        for list_name, row_count in list_counts.items()
        if row_count
    }
    width = max(map(len, labels_by_list_name.values()), default=0)
    for list_name, label in labels_by_list_name.items():
        yield f"{label:<{width}}  shelfsync list {list_name}"
    if note:
        yield note

"""Summarizes the SKUs that were sold out, taken off sale, created, repriced or held in a period."""

from collections.abc import Iterator

from shelfsync.commands.reports.sku_titles import get_titles_by_sku
from shelfsync.store import status_queries
from shelfsync.store.context import ReadContext, RunContext
from shelfsync.store.run_log import sanitize_line

MAX_EXAMPLES = 5
MAX_TITLE_LENGTH = 40


def build_event_digest(context: ReadContext | RunContext, since: str) -> dict[str, tuple[int, list[str]]]:
    """Return, for each event type, the number of SKUs since `since` and the first few with their titles."""
    skus_by_event = status_queries.get_skus_by_event(context.db, since)
    example_skus = [sku for skus in skus_by_event.values() for sku in skus[:MAX_EXAMPLES]]
    titles_by_sku = get_titles_by_sku(context, example_skus)

    def format_example(sku: str) -> str:
        return sanitize_line(f"{sku} {titles_by_sku[sku][:MAX_TITLE_LENGTH]}").strip()

    return {
        event: (len(skus), [format_example(sku) for sku in skus[:MAX_EXAMPLES]])
        for event, skus in skus_by_event.items()
    }


def format_digest_lines(run: RunContext, since: str) -> Iterator[str]:
    """Yield the digest for the nightly mail, or nothing if no event has occurred since `since`."""
    digest = build_event_digest(run, since)
    if not any(sku_count for sku_count, _ in digest.values()):
        return
    yield f"Since {since[:16]} UTC (`shelfsync changes` has each write):"
    for event, (sku_count, examples) in digest.items():
        line = f"  {sku_count:,} {event}"
        if examples:
            line += ": " + "; ".join(examples)
        if sku_count > MAX_EXAMPLES:
            line += "; …"
        yield line

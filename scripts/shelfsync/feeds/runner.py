"""Selects the feeds that a pipeline needs and runs a step on each, isolating one feed's failure."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from shelfsync.config.feeds import MONEY_FIELDS
from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.core.locks import acquire_lock
from shelfsync.feeds.archive import escape_file_name
from shelfsync.model.changes import ChangeStatus
from shelfsync.store import queue
from shelfsync.store.context import RunContext
from shelfsync.store.feed_states import get_feed_state
from shelfsync.store.resource_types import PRICE

FEED_LOCK_TIMEOUT_SECONDS = 600


def select_feeds(run: RunContext, purpose: str | None, only_feed: str | None) -> list[str]:
    """Return the names of the feeds that the pipeline `purpose` needs, or of all feeds if it is None.

    `drain` needs the price feeds only if price changes are pending, because it must send current prices.
    """
    config = run.config
    if only_feed is not None and only_feed not in config.feeds:
        raise ConfigError(
            f"No feed is called {only_feed!r}: the feeds are {', '.join(config.feeds) or 'none'}."
        )
    if purpose == "drain" and not queue.has_changes(run.db, PRICE, ChangeStatus.PENDING):
        return []
    fields = ["quantity", "active"] if purpose == "stock" else [*MONEY_FIELDS, "tax_rate"]
    if purpose != "stock" and config.prices and config.prices.get_tests_by_name():
        fields += ["condition", "category", "vendor"]
    return [
        name
        for name, feed in config.feeds.items()
        if only_feed in (None, name) and (purpose is None or any(map(feed.has_field, fields)))
    ]


def select_price_feeds_for_stock(run: RunContext, only_feed: str | None) -> list[str]:
    """Return the names of the separate, already loaded price feeds that a stock run needs.

    Fixed prices are always needed. Other prices are needed when a new stock file may restock an item.
    A catalogue is never needed: it can take minutes to load, and would delay the zeros.
    """
    stock_feed_names = select_feeds(run, "stock", None)
    price_feed_states = [
        get_feed_state(run.db, name)
        for name in select_feeds(run, "prices", only_feed)
        if name not in stock_feed_names and not run.config.feeds[name].enriches
    ]
    if not price_feed_states:
        return []
    rules = run.config.prices.rules if run.config.prices else []
    are_prices_needed = (
        any(rule.list_price for rule in rules)
        or any(state.schema and state.schema.is_onix for state in price_feed_states)
        or any(get_feed_state(run.db, name).waiting_files for name in stock_feed_names)
    )
    return [
        state.name
        for state in price_feed_states
        if state.load_id and (are_prices_needed or state.waiting_files)
    ]


def run_for_each_feed(
    run: RunContext, feed_names: list[str], step: Callable[[RunContext, str], None]
) -> None:
    """Call `step` for each feed under the feed's lock. Log a failure, and continue with the next feed."""
    for feed_name in feed_names:
        with log_feed_errors(run, feed_name), lock_feed(run, feed_name):
            step(run, feed_name)


def lock_feed(run: RunContext, feed_name: str) -> AbstractContextManager[None]:
    """Lock the feed's row in `feeds` and its archived files. Never hold this lock during a download."""
    return acquire_lock(
        run.home.state_directory, f"feed-{escape_file_name(feed_name)}", FEED_LOCK_TIMEOUT_SECONDS
    )


@contextmanager
def log_feed_errors(run: RunContext, feed_name: str) -> Iterator[None]:
    """Catch any error from the block, and log it as an error of `feed_name`."""
    try:
        yield
    except ShelfsyncError as error:
        run.log.error(
            f"Feed {feed_name}: {error}",
            error.exit_code,
            alert_key=f"feed {feed_name}, exit {error.exit_code}",
        )
    except Exception as error:
        # A full disk or a fault in a library may affect only this feed.
        run.log.error(f"Feed {feed_name}: the step failed with {type(error).__name__}: {error}")

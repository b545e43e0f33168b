"""Fetches and loads the feeds for `doctor` in a temporary database, leaving the real state unchanged."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from shelfsync.commands.dry_run.state_copy import link_archived_feed_files
from shelfsync.commands.reports.untitled_items import UntitledItem, list_untitled_items
from shelfsync.config.settings import Config
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.home import Home
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_database
from shelfsync.feeds.fetch import fetch_feed
from shelfsync.feeds.load import load_feed
from shelfsync.offers.view import get_feed_health
from shelfsync.store import meta, variants
from shelfsync.store.context import RunContext
from shelfsync.store.feed_copy import FeedTablesCopier
from shelfsync.store.feed_states import compute_settings_fingerprint, get_feed_state
from shelfsync.store.run_log import RunLog
from shelfsync.store.stored_matching import apply_stored_matching


class FeedCheckContext(NamedTuple):
    """A run on the temporary database."""

    run: RunContext
    # Copies feed rows from the real database on demand. None if the check starts from an empty state.
    feed_copier: FeedTablesCopier | None


@contextmanager
def open_feed_check_context(home: Home, config: Config, *, has_database: bool) -> Iterator[FeedCheckContext]:
    """Yield a context whose state directory is temporary.

    With `has_database`, it starts from the real feed state, so that only changed files are read.
    """
    with ExitStack() as stack:
        parent_directory = home.state_directory if home.state_directory.exists() else None
        temporary_home = copy.copy(home)
        temporary_home.state_directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="dry-run.", dir=parent_directory))
        )
        temporary_db = stack.enter_context(
            closing(open_database(temporary_home.database_path, should_create=True, is_durable=False))
        )
        feed_copier = None
        if has_database:
            real_db = stack.enter_context(closing(open_database(home.database_path)))
            apply_stored_matching(real_db, config)
            # The feed state in a newly restored backup is out of date.
            if meta.get_value(real_db, meta.BACKUP_CREATED_AT_KEY) is None:
                feed_copier = FeedTablesCopier(real_db, temporary_db, temporary_home.database_path)
                link_archived_feed_files(home.state_directory, temporary_home.state_directory)
        log = RunLog(temporary_db, temporary_home, "doctor", is_quiet=True)
        yield FeedCheckContext(RunContext(temporary_home, config, temporary_db, log), feed_copier)


def check_feed(context: FeedCheckContext, feed_name: str, headers_by_feed: dict[str, list[str]]) -> str:
    """Fetch and load one feed and return a summary, or raise `ShelfsyncError`.

    Store the file's headers in `headers_by_feed`, even if mapped columns are missing.
    """
    run = context.run
    fetch_feed(run, feed_name)
    if context.feed_copier and _is_load_due(run, feed_name):
        context.feed_copier.copy_feed_rows()
    load_feed(run, feed_name, is_trial=True)
    if schema := get_feed_state(run.db, feed_name).schema:
        headers_by_feed[feed_name] = schema.headers
    health = get_feed_health(run.db, feed_name)
    if health.missing_columns:
        raise InvalidFeedError(f"{health.missing_columns}. The file is still loaded.")
    is_catalog = bool(run.config.feeds[feed_name].enriches)
    summary = format_count(health.skus, "record[s]" if is_catalog else "SKU[s]")
    if health.rows_without_sku:
        key_name = "barcode" if is_catalog else "SKU"
        summary += f", and {format_count(health.rows_without_sku, 'row[s]')} without a {key_name}"
    return summary


def find_untitled_items(context: FeedCheckContext, home: Home) -> list[UntitledItem]:
    """Return the items of the checked files that have no title, and that the real state has not linked."""
    run = context.run
    if context.feed_copier is None:
        return list_untitled_items(run.db, run.config, is_marked=False)
    with closing(open_database(home.database_path)) as real_db:
        db = run.db if context.feed_copier.has_copied_rows() else real_db
        items = list_untitled_items(db, run.config, is_marked=False)
        linked_variants = variants.get_linked_variants_by_sku(real_db, [item.sku for item in items])
    return [item for item in items if item.sku not in linked_variants]


def _is_load_due(run: RunContext, feed_name: str) -> bool:
    """Return whether the feed has a new file, or its settings have changed since the last load attempt."""
    feed_state = get_feed_state(run.db, feed_name)
    settings_fingerprint = compute_settings_fingerprint(run.config, run.config.feeds[feed_name])
    return bool(feed_state.waiting_files) or feed_state.attempted_settings_fingerprint != settings_fingerprint

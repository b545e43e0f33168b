"""Decides which archived files of a feed to load, and records validation errors."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, ConfigError, InvalidFeedError, ShelfsyncError
from shelfsync.feeds.archive import ARCHIVE_SUFFIX, ensure_feed_directory
from shelfsync.feeds.load_attempts import guard_load
from shelfsync.store.context import RunContext
from shelfsync.store.feed_states import (
    FeedState,
    compute_settings_fingerprint,
    get_feed_state,
    save_feed_state,
)

if TYPE_CHECKING:
    from shelfsync.feeds.loader.feed_loader import FeedLoader


# Takes the feed's name, and runs inside the transaction of a new load.
LoadHook = Callable[[RunContext, str], None]


def load_feed(
    run: RunContext, feed_name: str, *, on_load: LoadHook | None = None, is_trial: bool = False
) -> None:
    """Load the feed's waiting files, or its last file again if the load settings have changed.

    Raise `InvalidFeedError` if a file fails validation, and on each later call until another is loaded.
    With `is_trial`, the state is a temporary copy, so a new error mentions neither its rows nor its files.
    """
    feed_state = get_feed_state(run.db, feed_name)
    settings_fingerprint = compute_settings_fingerprint(run.config, run.config.feeds[feed_name])
    if feed_state.attempted_file and feed_state.attempted_settings_fingerprint != settings_fingerprint:
        # Files of changes that failed under the old settings go first, or their changes would be lost.
        retry_files = [
            file for file in feed_state.invalid_files if (run.home.state_directory / file).exists()
        ]
        feed_state.waiting_files = (retry_files + feed_state.waiting_files) or [feed_state.attempted_file]
        feed_state.invalid_files = []
        save_feed_state(run.db, feed_state)

    error_messages = [feed_state.validation_error]
    if feed_state.waiting_files:
        loader = _create_loader(run, feed_state, on_load)
        error_messages = [
            _attempt_load(run, loader, file, is_trial=is_trial) for file in list(feed_state.waiting_files)
        ]
    if any(error_messages):
        raise InvalidFeedError(" ".join(filter(None, error_messages)))

    schema = get_feed_state(run.db, feed_name).schema
    if schema and schema.missing_columns_message:
        run.log.error(
            f"Feed {feed_name}: the load succeeded, but {schema.missing_columns_message}. "
            "The missing columns keep their previous values.",
            EXIT_ACTION_REQUIRED,
            alert_key=f"feed {feed_name} lacks {schema.missing_columns}",
        )


def refresh_unused_cells(run: RunContext, feed_name: str, *, on_load: LoadHook) -> None:
    """Store the rows that a load skipped because they differ only in unused columns, except a catalogue's."""
    if run.config.feeds[feed_name].enriches:
        return
    feed_state = get_feed_state(run.db, feed_name)
    settings_fingerprint = compute_settings_fingerprint(run.config, run.config.feeds[feed_name])
    is_load_current = (
        feed_state.attempted_file == feed_state.loaded_file
        and feed_state.attempted_settings_fingerprint == settings_fingerprint
        and not feed_state.validation_error
    )
    has_stale_cells = feed_state.schema and feed_state.schema.has_stale_cells
    if (
        is_load_current
        and has_stale_cells
        and (run.home.state_directory / str(feed_state.loaded_file)).exists()
    ):
        loader = _create_loader(run, feed_state, on_load)
        with guard_load(run.home.state_directory, feed_name, str(feed_state.loaded_file)):
            loader.refresh_unused_cells()


def reload_archived_file(run: RunContext, feed_name: str, path: Path, *, on_load: LoadHook) -> None:
    """Load the archived file at `path` as a trusted file. It stays in use until a new file is fetched."""
    loader = _create_loader(run, get_feed_state(run.db, feed_name), on_load)
    file = str(path.relative_to(run.home.state_directory))
    error_message = _attempt_load(run, loader, file, is_manual=True)
    if error_message:
        raise InvalidFeedError(error_message)


def find_archived_file(run: RunContext, feed_names: list[str], file_name: str) -> tuple[str, Path]:
    """Return the feed name and the path of the archived file that `file_name`, a name or a path, denotes."""
    for feed_name in feed_names:
        path = ensure_feed_directory(run.home.state_directory, feed_name) / Path(file_name).name
        if path.suffix == ARCHIVE_SUFFIX and path.is_file():
            return feed_name, path
    raise ConfigError(
        f"{file_name} is not a kept file of a feed: choose one from {run.home.state_directory / 'feeds'}."
    )


def _attempt_load(
    run: RunContext, loader: "FeedLoader", file: str, *, is_manual: bool = False, is_trial: bool = False
) -> str | None:
    """Load `file`, which is relative to the state directory, and return its validation error, if any.

    A manual load skips the truncation checks, and does not store its error in the feed's state.
    """
    feed_state = loader.feed_state
    feed = run.config.feeds[feed_state.name]
    if is_manual and not feed.changes_only:
        feed_state.waiting_files = []
    elif file in feed_state.waiting_files:
        feed_state.waiting_files.remove(file)
    if not (run.home.state_directory / file).exists():
        feed_state.newest_file = None
        save_feed_state(run.db, feed_state)
        raise ShelfsyncError(f"the kept file {file} is gone: run `shelfsync fetch-feeds`.")

    feed_state.attempted_file = file
    feed_state.attempted_settings_fingerprint = compute_settings_fingerprint(run.config, feed)
    feed_state.validation_error = None
    try:
        with guard_load(run.home.state_directory, feed_state.name, file):
            loader.load_file(is_trusted=is_manual)
    except InvalidFeedError as error:
        if get_feed_state(run.db, feed_state.name).load_id > feed_state.load_id:
            # The rows were committed before the failure, so `feed_state` is outdated.
            raise
        loader.feed_state = feed_state
        feed_state.validation_error = f"the load was refused: {error}."
        if not is_trial:
            feed_state.validation_error += " " + _describe_failed_load(feed, feed_state, file)
        if feed.changes_only:
            feed_state.invalid_files = feed_state.build_replay_list(file, feed.keep_files)
        if not is_manual:
            save_feed_state(run.db, feed_state, is_after_load_attempt=True)
    return feed_state.validation_error


def _describe_failed_load(feed: Feed, feed_state: FeedState, file: str) -> str:
    """Return the sentences that say which rows are in use, and where the invalid `file` is."""
    outcome = "The rows of the last valid file remain in use." if feed_state.schema else "Nothing is loaded."
    message = f"{outcome} The file is kept as {file}."
    if feed.changes_only:
        message += " Correct the settings while the file is kept, or have its changes sent again."
    return message


def _create_loader(run: RunContext, feed_state: FeedState, on_load: LoadHook | None) -> "FeedLoader":
    # Otherwise numpy starts BLAS threads, which busy-wait while the load needs the CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The loader is slow to import, and most runs have nothing to load.
    from shelfsync.feeds.loader.feed_loader import FeedLoader

    return FeedLoader(run, feed_state, on_load)

"""Downloads a feed's new files, archives them, and queues them for loading."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from msgspec import json

from shelfsync.config.feeds import Feed
from shelfsync.core import clock
from shelfsync.core.errors import FetchTimeoutError, ShelfsyncError
from shelfsync.core.hashing import compute_feed_fingerprint
from shelfsync.core.locks import acquire_lock
from shelfsync.core.redaction import redact_secrets
from shelfsync.core.timeouts import enforce_timeout
from shelfsync.feeds import archive
from shelfsync.feeds.runner import FEED_LOCK_TIMEOUT_SECONDS, lock_feed, log_feed_errors
from shelfsync.feeds.sources.address import describe_source, iter_downloads, resolve_source
from shelfsync.feeds.sources.base import FeedDownload, FeedSource, escape_surrogates
from shelfsync.store.context import RunContext
from shelfsync.store.feed_states import FeedState, get_feed_state, save_feed_state

MAX_FETCH_ATTEMPTS = 3
# A checkpoint takes longer the more files a directory has, so the interval is a multiple of its duration.
FETCH_TO_CHECKPOINT_TIME_RATIO = 10
# Distinct from the loader's temporary file in the same directory.
_DOWNLOAD_FILE_NAME = "download.draft"


def get_fetch_lock_name(feed_name: str) -> str:
    """Return the name of the lock that is held for a whole fetch, so that files are archived in order.

    A load does not wait for this lock.
    """
    return f"fetch-{archive.escape_file_name(feed_name)}"


def fetch_feeds_sequentially(run: RunContext, feed_names: list[str]) -> None:
    """Fetch each feed in this process. Log a failure, and continue with the next feed."""
    for feed_name in feed_names:
        with log_feed_errors(run, feed_name):
            fetch_feed(run, feed_name)


def fetch_feed(run: RunContext, feed_name: str) -> None:
    """Fetch the feed once any concurrent fetch of it has ended, and record the outcome in its state."""
    feed = run.config.feeds[feed_name]
    state_directory = run.home.state_directory
    lock_timeout_seconds = feed.fetch_minutes * 60 + FEED_LOCK_TIMEOUT_SECONDS
    with acquire_lock(state_directory, get_fetch_lock_name(feed_name), lock_timeout_seconds):
        partial_download = archive.ensure_feed_directory(state_directory, feed_name) / _DOWNLOAD_FILE_NAME
        if partial_download.exists():
            _record_fetch_error(run, feed_name, "the download was killed before it ended")
            partial_download.unlink()
        try:
            with enforce_fetch_timeout(feed):
                source = resolve_source(run.home, feed, run.config.shop.timeout_seconds)._replace(
                    first_retry_seconds=run.config.shop.first_retry_seconds,
                    log_warning=lambda message: run.log.reminder(f"Feed {feed_name}: {message}"),
                )
                _fetch_with_retries(run, feed_name, source)
        except Exception as error:
            # A library's crash is a failed fetch too, and counts towards `off_sale_after_hours`.
            cause = str(error) if isinstance(error, ShelfsyncError | OSError) else repr(error)
            fetch_error = ShelfsyncError(_record_fetch_error(run, feed_name, cause))
            if isinstance(error, ShelfsyncError):
                fetch_error.exit_code = error.exit_code
            raise fetch_error from None
        with _update_feed_state(run, feed_name) as feed_state:
            feed_state.fetched_at = clock.get_now()
            feed_state.fetch_error = None


def enforce_fetch_timeout(feed: Feed) -> AbstractContextManager[None]:
    """Abort the block after `feed.fetch_minutes`. A server that trickles bytes causes no socket timeout."""
    error = FetchTimeoutError(
        f"the download timed out after {feed.fetch_minutes:g} minutes: "
        "check the server, or increase the feed's fetch_minutes"
    )
    return enforce_timeout(feed.fetch_minutes * 60, error)


@contextmanager
def _update_feed_state(run: RunContext, feed_name: str) -> Iterator[FeedState]:
    """Yield the feed's state under its lock, then save it. A load may have changed it during the download."""
    with lock_feed(run, feed_name):
        feed_state = get_feed_state(run.db, feed_name)
        yield feed_state
        save_feed_state(run.db, feed_state)


def _record_fetch_error(run: RunContext, feed_name: str, cause: str) -> str:
    """Store and return the message for a failed fetch, with secrets redacted."""
    address = describe_source(run.config.feeds[feed_name])
    message = redact_secrets(f"{address} was not fetched: {escape_surrogates(cause)}.")
    with _update_feed_state(run, feed_name) as feed_state:
        feed_state.fetch_error = message
    return message


def _fetch_with_retries(run: RunContext, feed_name: str, source: FeedSource) -> None:
    from shelfsync.core.retries import build_retrier

    retrier = build_retrier(run.config.shop.first_retry_seconds, MAX_FETCH_ATTEMPTS)
    retrier(lambda: _FetchAttempt(run, feed_name, source).fetch_new_files())


class _FetchAttempt:
    """One attempt to download the files that are new since the stored source version."""

    def __init__(self, run: RunContext, feed_name: str, source: FeedSource) -> None:
        self._run = run
        self._feed_name = feed_name
        self._source = source
        self._state_directory = run.home.state_directory
        self._feed_directory = archive.ensure_feed_directory(self._state_directory, feed_name)
        self._source_fingerprint = compute_feed_fingerprint(source.address, source.username)

        feed_state = get_feed_state(run.db, feed_name)
        self._newest_file = feed_state.newest_file
        if self._newest_file and not (self._state_directory / self._newest_file).exists():
            self._newest_file = None
        stored_fingerprint, *version = json.decode(feed_state.source_version or '[""]', type=list[str])
        is_version_valid = stored_fingerprint == self._source_fingerprint and self._newest_file
        self._stored_version = version if is_version_valid else []

        # The progress since the last checkpoint.
        self._unsaved_files: list[str] = []
        self._get_unsaved_version: Callable[[], list[str]] | None = None

    def fetch_new_files(self) -> None:
        """Archive each new file, and save the progress periodically and on any exit."""
        next_checkpoint_at = 0.0
        try:
            with closing(iter_downloads(self._source, self._stored_version)) as downloads:
                for download in downloads:
                    self._archive_download(download)
                    self._get_unsaved_version = download.get_version
                    started_at = time.monotonic()
                    if started_at >= next_checkpoint_at:
                        self._save_checkpoint()
                        ended_at = time.monotonic()
                        next_checkpoint_at = (
                            ended_at + (ended_at - started_at) * FETCH_TO_CHECKPOINT_TIME_RATIO
                        )
        finally:
            self._save_checkpoint()

    def _archive_download(self, download: FeedDownload) -> None:
        """Write `download` to the archive, unless it has the same content as the newest archived file."""
        newest_file = self._newest_file
        if (
            newest_file
            and download.read_local_chunks
            and archive.has_same_content(self._state_directory / newest_file, download.read_local_chunks)
        ):
            return
        with archive.reserve_temporary_path(self._feed_directory, _DOWNLOAD_FILE_NAME) as temporary_path:
            digest = archive.write_compressed_file(temporary_path, download.chunks, self._source.feed)
            if digest not in (newest_file or ""):
                path = temporary_path.rename(self._feed_directory / archive.build_archive_file_name(digest))
                self._newest_file = str(path.relative_to(self._state_directory))
                self._unsaved_files.append(self._newest_file)

    def _save_checkpoint(self) -> None:
        """Store the source version, queue the new files for loading, and prune the archive."""
        if self._get_unsaved_version is None:
            return
        feed = self._source.feed
        with lock_feed(self._run, self._feed_name):
            # Reset the progress first, so that a timeout within this block cannot queue a file twice.
            files, version = self._unsaved_files, self._get_unsaved_version()
            self._unsaved_files, self._get_unsaved_version = [], None
            feed_state = get_feed_state(self._run.db, self._feed_name)
            feed_state.source_version = json.encode([self._source_fingerprint, *version]).decode()
            if files:
                feed_state.newest_file = files[-1]
                # A full file supersedes the earlier ones, whereas files of changes are cumulative.
                feed_state.waiting_files = feed_state.waiting_files + files if feed.changes_only else files
            save_feed_state(self._run.db, feed_state)
            files_in_use = {feed_state.loaded_file, feed_state.newest_file, *feed_state.waiting_files}
            archive.prune_archived_files(self._state_directory, self._feed_name, feed, files_in_use)
        if files:
            description = "a new file" if len(files) == 1 else f"{len(files):,} new files, the last"
            self._run.log.info(f"Feed {self._feed_name}: kept {description} as {files[-1]}.")

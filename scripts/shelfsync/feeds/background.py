"""Fetches the feeds of a stock run concurrently. A slow fetch continues in the background for a later run."""

import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from shelfsync.core.errors import EXIT_ACTION_REQUIRED, EXIT_FAILED, EXIT_MISCONFIGURED, ShelfsyncError
from shelfsync.core.locks import get_lock_held_seconds
from shelfsync.core.timeouts import enforce_timeout
from shelfsync.feeds.fetch import fetch_feed, get_fetch_lock_name
from shelfsync.feeds.runner import log_feed_errors
from shelfsync.feeds.sources.address import is_local_source
from shelfsync.store.context import RunContext
from shelfsync.store.feed_states import get_feed_state

if TYPE_CHECKING:
    from subprocess import Popen

# How long a slow fetch may delay a feed that is ready to load.
WORKER_WAIT_SECONDS = 10
# How long to wait while no feed is ready. The run should end before cron starts the next one.
FIRST_FEED_WAIT_SECONDS = 120
# A local file is fetched in this process, which saves starting a worker, unless that takes longer than this.
LOCAL_FETCH_TIMEOUT_SECONDS = 4


class _LocalFetchTimeout(BaseException):
    """Derives from `BaseException`, so that no handler records it as a failed fetch."""


def fetch_feeds_concurrently(run: RunContext, feed_names: list[str]) -> None:
    """Fetch the feeds, wait a bounded time, and log failures, including those of earlier runs' workers."""
    in_progress_names = []
    local_names = []
    workers = {}
    for name in feed_names:
        if get_lock_held_seconds(run.home.state_directory, get_fetch_lock_name(name)) > WORKER_WAIT_SECONDS:
            in_progress_names.append(name)
        elif is_local_source(run.config.feeds[name]):
            local_names.append(name)
        else:
            workers[name] = _start_worker(run, name)

    has_fetched_local_feed = False
    for name in local_names:
        with log_feed_errors(run, name):
            try:
                with enforce_timeout(LOCAL_FETCH_TIMEOUT_SECONDS, _LocalFetchTimeout()):
                    fetch_feed(run, name)
                has_fetched_local_feed = True
            except _LocalFetchTimeout:
                workers[name] = _start_worker(run, name)

    def is_any_feed_ready() -> bool:
        return has_fetched_local_feed or any(
            get_feed_state(run.db, name).waiting_files for name in feed_names
        )

    _wait_for_workers(list(workers.values()), is_any_feed_ready)
    for name in (*in_progress_names, *workers):
        with log_feed_errors(run, name):
            _check_worker_result(run, name, workers[name].poll() if name in workers else None)


def _start_worker(run: RunContext, feed_name: str) -> "Popen[bytes]":
    """Start `fetch-feeds --feed NAME` outside the pipeline. It exits after `fetch_minutes` at the latest."""
    from subprocess import DEVNULL, Popen

    from shelfsync.core.installation import get_shipped_directory

    environment = os.environ | {"SHELFSYNC_HOME": str(run.home.path)}
    del environment["SHELFSYNC_PIPELINE"]
    # The worker may outlive the pipeline, so it must inherit neither the pipeline's lock nor cron's pipes.
    return Popen(
        [sys.executable, get_shipped_directory("scripts") / "fetch_feeds.py", f"--feed={feed_name}"],
        env=environment,
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=DEVNULL,
        close_fds=True,
        start_new_session=True,
    )


def _wait_for_workers(workers: "list[Popen[bytes]]", is_any_feed_ready: Callable[[], bool]) -> None:
    """Wait until all workers exit, for at most `WORKER_WAIT_SECONDS` once any feed is ready."""
    started_at = time.monotonic()
    while True:
        exit_codes = [worker.poll() for worker in workers]
        elapsed_seconds = time.monotonic() - started_at
        if None not in exit_codes or elapsed_seconds > FIRST_FEED_WAIT_SECONDS:
            return
        if elapsed_seconds > WORKER_WAIT_SECONDS and (0 in exit_codes or is_any_feed_ready()):
            return
        time.sleep(0.02 if elapsed_seconds < WORKER_WAIT_SECONDS else 0.5)


def _check_worker_result(run: RunContext, feed_name: str, exit_code: int | None) -> None:
    """Raise if the fetch failed or, while it is still running (`exit_code` is None), the previous one did."""
    if exit_code == 0:
        return
    fetch_error = get_feed_state(run.db, feed_name).fetch_error
    if exit_code is None:
        run.log.info(f"Feed {feed_name} is still being fetched: a later run loads it.")
        if fetch_error is None:
            return
    error = ShelfsyncError(
        fetch_error or f"the fetch ended with exit code {exit_code}: run `shelfsync fetch-feeds` to see why."
    )
    error.exit_code = exit_code if exit_code in (EXIT_MISCONFIGURED, EXIT_ACTION_REQUIRED) else EXIT_FAILED
    raise error

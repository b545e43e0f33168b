"""Keeps a file that crashes or kills the loader from stopping other feeds.

Each load is recorded in a marker file, which only a killed process leaves behind. A supervisor restarts the
killed command at once, and the loader refuses a file that has `MAX_KILLED_ATTEMPTS` in its marker.
"""

import os
import signal
import sqlite3
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shelfsync.core.errors import InvalidFeedError, ShelfsyncError
from shelfsync.core.home import Home
from shelfsync.core.timeouts import enforce_timeout
from shelfsync.feeds.archive import escape_file_name

# One kill may have another cause, such as a reboot, and must not cost a valid file.
MAX_KILLED_ATTEMPTS = 2
# Half of the stock pipeline's deadline.
LOAD_TIMEOUT_MINUTES = 30
_MARKER_SUFFIX = ".loading"
_RETRY_HINT = "To try it again, use `shelfsync load-feeds --file`"
_TERMINATION_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


@contextmanager
def guard_load(state_directory: Path, feed_name: str, file: str) -> Iterator[None]:
    """Run the block that loads `file`. The caller holds the feed's lock.

    Raise `InvalidFeedError` if the block crashes, times out or was killed before. Errors of the disk or the
    database are not caused by the file, and propagate.
    """
    marker_path = state_directory / "locks" / f"{escape_file_name(feed_name)}{_MARKER_SUFFIX}"
    marker_path.parent.mkdir(mode=0o700, exist_ok=True)
    attempts = [line for line in _read_marker(marker_path) if line == file]
    timeout_error = InvalidFeedError(f"reading it took over {LOAD_TIMEOUT_MINUTES} minutes. {_RETRY_HINT}")
    try:
        if len(attempts) >= MAX_KILLED_ATTEMPTS:
            raise InvalidFeedError(
                f"the loader was killed {len(attempts)} times while reading it, probably for lack of "
                f"memory. {_RETRY_HINT}"
            )
        marker_path.write_text("\n".join([*attempts, file]), "utf-8")
        with enforce_timeout(LOAD_TIMEOUT_MINUTES * 60, timeout_error):
            yield
    except (ShelfsyncError, OSError, sqlite3.OperationalError):
        raise
    except Exception as error:
        # Free what the loader had allocated.
        traceback.clear_frames(error.__traceback__)
        cause = "ran out of memory" if isinstance(error, MemoryError) else f"failed with {error!r:.200}"
        raise InvalidFeedError(f"the loader {cause} while reading it. {_RETRY_HINT}") from None
    finally:
        marker_path.unlink(missing_ok=True)


def supervise_loads() -> None:
    """Return in a child process, and return in a new one whenever a signal kills it during a load.

    This process exits like the last child. Call this before opening a database or starting a thread.
    """
    state_directory = Home().state_directory
    while True:
        previous_markers = _read_markers(state_directory)
        child_pid = os.fork()
        if child_pid == 0:
            return
        exit_code, is_terminated = _wait_for_child(child_pid)
        # A changed marker shows that a restart gets further than this attempt did.
        if exit_code >= 0 or is_terminated or _read_markers(state_directory) == previous_markers:
            # This process has printed nothing, and the interpreter's shutdown would slow each idle run.
            os._exit(exit_code if exit_code >= 0 else 128 - exit_code)


def _wait_for_child(child_pid: int) -> tuple[int, bool]:
    """Return the child's exit code, negative for a signal, and whether this process was told to terminate."""
    received_signals = []

    def forward_signal(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        with suppress(ProcessLookupError):
            os.kill(child_pid, signal_number)

    previous_handlers = {number: signal.signal(number, forward_signal) for number in _TERMINATION_SIGNALS}
    _, wait_status = os.waitpid(child_pid, 0)
    for number, handler in previous_handlers.items():
        signal.signal(number, handler)
    return os.waitstatus_to_exitcode(wait_status), bool(received_signals)


def _read_markers(state_directory: Path) -> dict[Path, list[str]]:
    return {path: _read_marker(path) for path in state_directory.glob(f"locks/*{_MARKER_SUFFIX}")}


def _read_marker(path: Path) -> list[str]:
    """Return the file name of each unfinished attempt."""
    try:
        return path.read_text("utf-8", "replace").splitlines()
    except FileNotFoundError:
        return []

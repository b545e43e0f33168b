"""Inter-process file locks, which the kernel releases when the holder exits or is killed.

The lock names and the suffixes `.lock` and `.sent` are shared with `pipelines/lib.sh`.
"""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shelfsync.core.errors import ShelfsyncError

_POLL_INTERVAL_SECONDS = 0.05


class LockTimeoutError(ShelfsyncError):
    """Another process still held the lock when the timeout expired."""

    def __init__(self, lock_name: str, path: Path) -> None:
        self.lock_age_minutes = get_lock_file_age_minutes(path)
        super().__init__(
            f"Another {lock_name} has been running for {self.lock_age_minutes:.0f} minutes: "
            f"wait for it, or end the process that `fuser {path}` names."
        )


def get_lock_path(state_directory: Path, lock_name: str) -> Path:
    """Return the path of the file that backs the lock `lock_name`."""
    return state_directory / "locks" / f"{lock_name}.lock"


def record_send_time(state_directory: Path, resource_type_name: str) -> None:
    """Touch the resource type's `.sent` file. Pipelines compare its mtime with their lock file's."""
    path = get_lock_path(state_directory, resource_type_name).with_suffix(".sent")
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch()


def get_lock_file_age_minutes(path: Path) -> float:
    """Return the minutes since the lock was last acquired, which is when its file was touched."""
    return (time.time() - path.stat().st_mtime) / 60


def get_lock_held_seconds(state_directory: Path, lock_name: str) -> float:
    """Return how long another process has held the lock, or 0, without blocking or touching its file."""
    path = get_lock_path(state_directory, lock_name)
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        # The age is negative if the system clock was set back.
        return abs(get_lock_file_age_minutes(path)) * 60
    except FileNotFoundError:
        pass
    return 0


@contextmanager
def acquire_lock(state_directory: Path, lock_name: str, timeout_seconds: float = 0) -> Iterator[None]:
    """Hold the exclusive lock `lock_name`, or raise `LockTimeoutError` after `timeout_seconds`."""
    path = get_lock_path(state_directory, lock_name)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    deadline = time.monotonic() + timeout_seconds
    with path.open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise LockTimeoutError(lock_name, path) from None
                time.sleep(_POLL_INTERVAL_SECONDS)
        path.touch()
        yield

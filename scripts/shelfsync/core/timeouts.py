"""Interrupts a block of code after a wall-clock timeout."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

REPEAT_SECONDS = 2


@contextmanager
def enforce_timeout(timeout_seconds: float, error: BaseException) -> Iterator[None]:
    """Raise `error` inside the block after `timeout_seconds`. Of nested timeouts, the earlier one applies.

    This uses SIGALRM, so it works only in the main thread.
    """

    def raise_error(*_: object) -> None:
        raise error

    outer_remaining_seconds = signal.getitimer(signal.ITIMER_REAL)[0]
    if 0 < outer_remaining_seconds < timeout_seconds:
        yield
        return
    previous_handler = signal.signal(signal.SIGALRM, raise_error)
    # The timer repeats, because Python discards an exception that is raised inside a finalizer.
    signal.setitimer(signal.ITIMER_REAL, timeout_seconds, REPEAT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)

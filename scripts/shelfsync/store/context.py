"""The context that a command passes to the code it runs."""

import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import click

from shelfsync.config.settings import Config
from shelfsync.core.home import Home
from shelfsync.core.output import get_raw_stream
from shelfsync.store.run_log import RunLog


class ReadContext(NamedTuple):
    """The context of a command that only reads."""

    home: Home
    config: Config
    db: sqlite3.Connection


class RunContext(NamedTuple):
    """The context of a command that is recorded in `runs`."""

    home: Home
    config: Config
    db: sqlite3.Connection
    log: RunLog


@contextmanager
def show_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar if stderr is a terminal, and yield the function that advances it."""
    if not (total and sys.stderr.isatty()):
        yield lambda _: None
        return
    with click.progressbar(length=total, label=label, file=get_raw_stream(sys.stderr)) as bar:
        yield bar.update

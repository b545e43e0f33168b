"""Lets the in-process steps of a pipeline share one connection to the state database.

Parsing the schema on open and checkpointing on close would otherwise take a sixth of a test's time.
"""

import sqlite3
import threading
from contextlib import contextmanager

_connect = sqlite3.connect


class _ReusableConnection(sqlite3.Connection):
    """A connection that `close` resets and marks as idle."""

    is_idle = False

    def close(self):
        """Discard what a new connection would not have: an open transaction and temporary tables."""
        self.rollback()
        self.row_factory = None
        for (name,) in self.execute("SELECT name FROM temp.sqlite_master WHERE type = 'table'").fetchall():
            self.execute(f"DROP TABLE temp.{name}")
        self.is_idle = True


@contextmanager
def reuse_connection(database_path):
    """Make `sqlite3.connect(database_path)` in this thread return one connection, whenever that is idle.

    Do nothing if a test or an enclosing block has replaced `sqlite3.connect`.
    """
    if sqlite3.connect is not _connect:
        yield
        return
    thread_id = threading.get_ident()
    connection = None

    def connect(path, *arguments, **options):
        nonlocal connection
        if path == database_path and threading.get_ident() == thread_id:
            if connection is None:
                connection = _connect(path, *arguments, factory=_ReusableConnection, **options)
                return connection
            if connection.is_idle:
                connection.is_idle = False
                return connection
        return _connect(path, *arguments, **options)

    sqlite3.connect = connect
    try:
        yield
    finally:
        sqlite3.connect = _connect
        if connection is not None:
            sqlite3.Connection.close(connection)

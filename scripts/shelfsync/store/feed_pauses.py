"""The feeds that an operator has paused.

A pause is recorded twice, and either record suffices. The file in the home outlives a restored or lost
database, and the key in `meta` is in the backups, so it outlives a lost home.
"""

import os
from pathlib import Path
from urllib.parse import quote, unquote

from shelfsync.core.home import Home
from shelfsync.db import sql
from shelfsync.store import meta
from shelfsync.store.context import ReadContext, RunContext

_KEY_PREFIX = "paused:"
_FILE_SUFFIX = ".paused"


def is_feed_paused(context: ReadContext | RunContext, feed_name: str) -> bool:
    """Return whether either record of a pause exists."""
    return (
        bool(meta.get_value(context.db, _get_key(feed_name))) or _get_path(context.home, feed_name).exists()
    )


def get_feed_names_by_pause(run: RunContext) -> dict[str, list[str]]:
    """Return each paused name, with the feeds that it stood for when it was paused."""
    names = [unquote(path.stem) for path in run.home.path.glob(f"*{_FILE_SUFFIX}")]
    keys = sql.fetch_column(run.db, "SELECT key FROM meta WHERE key GLOB ?", f"{_KEY_PREFIX}*")
    names += [key.removeprefix(_KEY_PREFIX) for key in keys]
    return {name: meta.get_value(run.db, _get_key(name)) or [name] for name in names}


def save_pause(run: RunContext, name: str, feed_names: list[str]) -> None:
    """Record that `name`, which stands for `feed_names`, is paused. A read-only home gets no file."""
    meta.set_value(run.db, _get_key(name), feed_names)
    if not run.home.is_dry_run and os.access(run.home.path, os.W_OK):
        _get_path(run.home, name).touch()


def delete_pause(run: RunContext, name: str) -> None:
    """Delete both records."""
    path = _get_path(run.home, name)
    # On a read-only file system, even unlinking a missing file fails.
    if path.exists() and not run.home.is_dry_run:
        path.unlink()
    meta.delete_value(run.db, _get_key(name))


def _get_key(name: str) -> str:
    return f"{_KEY_PREFIX}{name}"


def _get_path(home: Home, feed_name: str) -> Path:
    return home.path / f"{quote(feed_name, safe='')}{_FILE_SUFFIX}"

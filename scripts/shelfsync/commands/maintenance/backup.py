"""Creates, verifies and rotates the database backups in `state/backups`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from shelfsync.core import clock
from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.home import Home
from shelfsync.db.database import copy_database, find_corruption, open_database_copy
from shelfsync.store import meta
from shelfsync.store.context import RunContext

# Every writer of the backup directory holds this lock. `record_run` acquires it for the script of this name.
BACKUP_LOCK_NAME = "backup"
BACKUP_LOCK_TIMEOUT_SECONDS = 600


def back_up_state_database(run: RunContext) -> None:
    """Back up the state database, and record the backup's time in the copy."""
    # Taken before the copy, because a restore distrusts every level that changed after this time.
    created_at = clock.get_now()
    with create_backup(run, run.db, run.home.database_path) as backup_db:
        meta.set_value(backup_db, meta.BACKUP_CREATED_AT_KEY, created_at)


def list_backups(home: Home, database_path: Path) -> list[Path]:
    """Return the backups of `database_path`, oldest first."""
    return sorted(_get_backup_directory(home).glob(f"{database_path.stem}-*.db"))


@contextmanager
def create_backup(
    run: RunContext, db: sqlite3.Connection, database_path: Path
) -> Iterator[sqlite3.Connection]:
    """Yield a copy of `db` for the caller to modify, then save it as a backup and delete the oldest ones."""
    timestamp = clock.get_now().replace(" ", "-").replace(":", "")
    backup_path = _get_backup_directory(run.home) / f"{database_path.stem}-{timestamp}.db"
    remedy = f"restore its newest backup from {backup_path.parent}"
    with _write_verified_copy(db, database_path, backup_path, remedy) as backup_db:
        yield backup_db
    for expired_path in list_backups(run.home, database_path)[: -run.config.nightly.keep_backups]:
        expired_path.unlink()
    run.log.info(f"Wrote and verified {backup_path}.")


@contextmanager
def rewrite_backup(backup_path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a copy of `backup_path` for the caller to modify, then replace the backup with it."""
    with (
        closing(open_database_copy(backup_path)) as original_db,
        _write_verified_copy(original_db, backup_path, backup_path, "it cannot be restored") as backup_db,
    ):
        yield backup_db


@contextmanager
def _write_verified_copy(
    db: sqlite3.Connection, source_path: Path, target_path: Path, remedy: str
) -> Iterator[sqlite3.Connection]:
    """Yield a temporary copy of `db`, and rename it to `target_path` if it passes the integrity check.

    `source_path` and `remedy` are for the error that is raised if it does not.
    """
    target_path.parent.mkdir(mode=0o700, exist_ok=True)
    temporary_path = target_path.with_name("unfinished")
    # A backup process that was killed leaves these files behind.
    _delete_database_files(temporary_path)
    try:
        copy_database(db, temporary_path)
        with closing(open_database_copy(temporary_path)) as copy_db:
            yield copy_db
            if corruption := find_corruption(copy_db, is_thorough=True):
                raise ShelfsyncError(f"{source_path} is damaged ({corruption}): {remedy}.")
        temporary_path.replace(target_path)
    finally:
        _delete_database_files(temporary_path)


def _get_backup_directory(home: Home) -> Path:
    return home.state_directory / "backups"


def _delete_database_files(database_path: Path) -> None:
    """Delete a database and its journal files."""
    for path in database_path.parent.glob(f"{database_path.name}*"):
        path.unlink()

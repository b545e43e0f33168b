"""Opens, creates and migrates a SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from shelfsync.core import clock
from shelfsync.core.errors import ConfigError
from shelfsync.db.migration_functions import register_migration_functions

# Longer than the longest transaction, which is the first load of a very large feed.
BUSY_TIMEOUT_SECONDS = 180
# Holds the pages of 10,000 scattered rows and their indexes, which a load or a mark visits several times.
CACHE_SIZE_KIB = 64_000


class DatabaseSchema(NamedTuple):
    """A database format: `directory/*.sql` is its schema, and `migrations/N_*.sql` lead to version N."""

    application_id: int
    directory: Path

    def get_latest_version(self) -> int:
        return max((int(path.name[:3]) for path in self._iter_migration_paths()), default=1)

    def build_migration_script(self, from_version: int) -> str:
        """Return the SQL that migrates `from_version` to the latest. Version 0 is an empty file."""
        if from_version:
            paths = [path for path in self._iter_migration_paths() if int(path.name[:3]) > from_version]
        else:
            paths = list(self.directory.glob("*.sql"))
        return "\n".join(path.read_text("utf-8") for path in sorted(paths))

    def _iter_migration_paths(self) -> Iterator[Path]:
        return self.directory.glob("migrations/*.sql")


STATE_SCHEMA = DatabaseSchema(int.from_bytes(b"shlf"), Path(__file__).with_name("schema"))


def open_database(
    path: Path, schema: DatabaseSchema = STATE_SCHEMA, *, should_create: bool = False, is_durable: bool = True
) -> sqlite3.Connection:
    """Return a connection in autocommit mode, after any migration.

    Raise ConfigError, before anything is written, if the file is missing, newer or of another program.
    """
    if should_create:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    elif not path.exists():
        raise ConfigError(f"There is no database at {path}: run `shelfsync init`, or restore a backup.")
    db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
    try:
        version = _validate_database(db, path, schema, should_create)
        db.row_factory = sqlite3.Row
        # Triggers read the same clock as the code.
        db.create_function("current_timestamp", 0, clock.get_now)
        db.execute("PRAGMA journal_mode = WAL")
        _set_durability(db, is_durable)
        db.execute(f"PRAGMA cache_size = -{CACHE_SIZE_KIB}")
        db.execute("PRAGMA journal_size_limit = 67108864")
        if version < schema.get_latest_version():
            _run_migrations(db, schema)
        db.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        db.close()
        raise
    return db


def _set_durability(db: sqlite3.Connection, is_durable: bool) -> None:
    """Set whether commits wait for the disk. A temporary copy need not."""
    db.execute(f"PRAGMA synchronous = {'FULL' if is_durable else 'OFF'}")


def _validate_database(
    db: sqlite3.Connection, path: Path, schema: DatabaseSchema, should_create: bool
) -> int:
    """Return the file's format version, or raise ConfigError if it cannot be used as `schema`."""
    wrong_format_error = ConfigError(
        f"{path} is not a shelfsync database: move it away and run `shelfsync init`."
    )
    try:
        application_id, version, object_count = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise wrong_format_error from None
        raise
    if (application_id, version, object_count) == (0, 0, 0):
        if not should_create:
            raise ConfigError(f"{path} is empty: run `shelfsync init`, or restore a backup.")
    elif application_id != schema.application_id:
        raise wrong_format_error
    elif version > schema.get_latest_version():
        raise ConfigError(f"{path} was written by a newer shelfsync (format {version}): upgrade shelfsync.")
    return int(version)


def _run_migrations(db: sqlite3.Connection, schema: DatabaseSchema) -> None:
    """Migrate `db` to the latest version of `schema`, in one transaction."""
    register_migration_functions(db)
    # Otherwise dropping a table in order to rebuild it would cascade to the rows that refer to it.
    db.execute("PRAGMA foreign_keys = OFF")
    with open_transaction(db):
        # Read again under the lock: another script may have migrated meanwhile.
        version = db.execute("PRAGMA user_version").fetchone()[0]
        # `executescript` would commit, so the statements go one by one.
        statement = ""
        for line in schema.build_migration_script(version).splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                db.execute(statement)
                statement = ""
        db.execute(statement)
        db.execute(f"PRAGMA application_id = {schema.application_id}")
        db.execute(f"PRAGMA user_version = {schema.get_latest_version()}")


@contextmanager
def open_transaction(db: sqlite3.Connection, mode: str = "IMMEDIATE") -> Iterator[None]:
    """Commit the block, or roll it back on an exception.

    `DEFERRED` gives a read snapshot and blocks no writer.
    """
    db.execute(f"BEGIN {mode}")
    with db:
        yield


def copy_database(db: sqlite3.Connection, target_path: Path, *, is_durable: bool = True) -> None:
    """Write a consistent copy of `db` to `target_path`, without blocking writers."""
    target_path.touch(mode=0o600)
    with closing(sqlite3.connect(target_path)) as copy:
        _set_durability(copy, is_durable)
        db.backup(copy)


def open_database_copy(path: Path) -> sqlite3.Connection:
    """Open a copy without migrating it, and remove its WAL so that it is a single file."""
    db = sqlite3.connect(path, isolation_level=None)
    try:
        db.execute("PRAGMA journal_mode = DELETE")
    except BaseException:
        db.close()
        raise
    return db


def find_corruption(db: sqlite3.Connection, *, is_thorough: bool) -> str | None:
    """Return the first integrity error, or None. Only `is_thorough` compares indexes with their tables."""
    (result,) = db.execute(f"PRAGMA {'integrity' if is_thorough else 'quick'}_check(1)").fetchone()
    return None if result == "ok" else str(result)

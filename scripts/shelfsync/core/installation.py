"""Locates the files that are installed with the package, and checks the SQLite library that Python uses."""

import sqlite3
from pathlib import Path

from shelfsync.core.errors import ConfigError

# The first version with RETURNING, DROP COLUMN, AS MATERIALIZED and ON CONFLICT without a conflict target.
MIN_SQLITE_VERSION = (3, 35)


def get_shipped_directory(name: str) -> Path:
    """Return the directory `name`, which is "scripts", "pipelines" or "templates".

    A wheel has it inside the package, and a clone has it in the repository root.
    """
    package_directory = Path(__file__).resolve().parents[1]
    if (package_directory / name).is_dir():
        return package_directory / name
    return package_directory.parents[1] / name


def require_supported_sqlite() -> None:
    """Raise `ConfigError` if the SQLite library is older than `MIN_SQLITE_VERSION`."""
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        min_version = ".".join(map(str, MIN_SQLITE_VERSION))
        raise ConfigError(
            f"Python uses SQLite {sqlite3.sqlite_version}, and shelfsync needs {min_version} or later: "
            "upgrade the system's SQLite library, or use a Python that is built with a newer one."
        )

"""Copies the state directory, so that a dry run can modify the copy."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from shelfsync.core import clock
from shelfsync.db.database import copy_database, open_database
from shelfsync.resources.collections.classifier.paths import list_classifier_paths
from shelfsync.store import meta


def copy_state_for_dry_run(db: sqlite3.Connection, state_directory: Path) -> Path:
    """Copy the database, archived feed files and classifier to a new scratch directory, and return it."""
    scratch_directory = Path(tempfile.mkdtemp(prefix="dry-run.", dir=state_directory))
    database_path = scratch_directory / "shelfsync.db"
    copy_database(db, database_path, is_durable=False)
    link_archived_feed_files(state_directory, scratch_directory)
    for classifier_path in list_classifier_paths(state_directory):
        with suppress(FileNotFoundError):
            shutil.copy(classifier_path, scratch_directory)
    with closing(open_database(database_path, is_durable=False)) as scratch_db:
        meta.set_value(scratch_db, meta.COPIED_AT_KEY, clock.get_now())
    return scratch_directory


def link_archived_feed_files(state_directory: Path, scratch_directory: Path) -> None:
    """Hard-link the archived feed files into `scratch_directory`. They are immutable, so links suffice."""
    if (state_directory / "feeds").exists():
        shutil.copytree(
            state_directory / "feeds",
            scratch_directory / "feeds",
            ignore=shutil.ignore_patterns("*.draft"),
            copy_function=_link_if_present,
        )


def _link_if_present(source_path: str, target_path: str) -> None:
    # A concurrent fetch may delete a file after it was listed.
    with suppress(FileNotFoundError):
        os.link(source_path, target_path)

"""The rows of `runs` that record a whole pipeline, which have no script."""

import sqlite3

from shelfsync.core import clock


def record_pipeline_start(db: sqlite3.Connection, pipeline: str) -> None:
    db.execute("INSERT INTO runs (pipeline, started) VALUES (?, ?)", (pipeline, clock.get_now()))


def record_pipeline_end(db: sqlite3.Connection, pipeline: str, exit_code: int) -> None:
    db.execute(
        """UPDATE runs SET finished = ?, exit_code = ?
           WHERE id = (SELECT max(id) FROM runs WHERE pipeline = ? AND script IS NULL)""",
        (clock.get_now(), exit_code, pipeline),
    )

"""Opens `state/sales.db`, and keeps its views equal to the files in `views/`."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from shelfsync.core.home import Home
from shelfsync.db.database import DatabaseSchema, open_database
from shelfsync.offers.matching.article_numbers import find_article_number
from shelfsync.offers.view import open_feed_views
from shelfsync.store import meta, order_lines
from shelfsync.store.context import RunContext

SALES_DIRECTORY = Path(__file__).parent
SALES_SCHEMA = DatabaseSchema(int.from_bytes(b"shsa"), SALES_DIRECTORY / "schema")


def get_sales_database_path(home: Home) -> Path:
    """Return the path of `sales.db`, which may not exist yet."""
    return home.state_directory / "sales.db"


@contextmanager
def open_sales_database(home: Home) -> Iterator[sqlite3.Connection]:
    """Open `sales.db`, creating it if necessary, with up-to-date views."""
    with closing(open_database(get_sales_database_path(home), SALES_SCHEMA, should_create=True)) as db:
        db.execute("PRAGMA secure_delete = ON")
        _update_views(db)
        yield db


def copy_catalogue_data(db: sqlite3.Connection, run: RunContext) -> None:
    """Copy the sold SKUs' suppliers, costs and collections from `shelfsync.db`. Rebuild `daily_sales`."""
    config, views = run.config, open_feed_views(run.db, run.config)

    def find_line_article_number(line_id: str) -> str | None:
        line = order_lines.get_lines_by_id(run.db, [line_id]).get(line_id)
        return find_article_number(run.db, config, views, line) if line else None

    db.create_function("find_article_number", 1, find_line_article_number)
    db.create_function("get_supplier_name", 1, config.get_supplier_name)
    db.execute("ATTACH ? AS sync", (str(run.home.database_path),))
    db.executescript((SALES_DIRECTORY / "catalogue.sql").read_text("utf-8"))
    db.execute("DETACH sync")


def _update_views(db: sqlite3.Connection) -> None:
    """Recreate the views if the files in `views/` have changed."""
    script = "\n".join(path.read_text("utf-8") for path in sorted(SALES_DIRECTORY.glob("views/*.sql")))
    script_hash = hashlib.sha256(script.encode()).hexdigest()
    if meta.get_value(db, "views") == script_hash:
        return
    # Drop by name, so that the views that an operator has added remain.
    view_names = [line.split()[2] for line in script.splitlines() if line.startswith("CREATE VIEW ")]
    drop_statements = "".join(f"DROP VIEW IF EXISTS {name};" for name in view_names)
    with db:
        db.executescript(f"BEGIN IMMEDIATE; {drop_statements} {script}")
        meta.set_value(db, "views", script_hash)

import sqlite3
import stat
from contextlib import closing

import pytest

from shelfsync.db.database import DatabaseSchema, open_database


def test_the_database_is_durable_and_private(harness):
    harness("init")
    harness.write_config().write_feed("A;1")
    harness.run_process("stock.sh")
    with closing(open_database(harness.database_path)) as db:
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")] == [
            "wal",
            2,
        ]
        exposed_paths = [
            path
            for path in harness.database_path.parent.rglob("*")
            if stat.S_IMODE(path.stat().st_mode) & 0o077
        ]
    assert exposed_paths == []


def test_only_init_creates_the_database(harness):
    harness.write_config().database_path.unlink()
    assert "run `shelfsync init`" in harness("mark-stock", exit_code=2).stderr
    assert not harness.database_path.exists()


@pytest.mark.parametrize("command", ["init", "status", "mark-stock"])
@pytest.mark.parametrize("kind", ["newer", "foreign", "no database"])
def test_a_newer_or_foreign_file_is_refused_untouched(harness, command, kind):
    harness.write_config()
    if kind == "newer":
        harness.execute_sql("PRAGMA user_version = 999")
    else:
        harness.database_path.write_text("sku;quantity\n" * 100 if kind == "no database" else "")
    if kind == "foreign":
        harness.execute_sql("CREATE TABLE recipes (name)")
    original_bytes = harness.database_path.read_bytes()
    assert ("newer shelfsync" if kind == "newer" else "not a shelfsync") in harness(
        command, exit_code=2
    ).stderr
    assert harness.database_path.read_bytes() == original_bytes


def test_migrations_run_in_order_and_atomically(tmp_path):
    path, schema = tmp_path / "toy.db", DatabaseSchema(7, tmp_path)
    (tmp_path / "books.sql").write_text("CREATE TABLE books (title);\nINSERT INTO books VALUES ('a;\nb');")
    open_database(path, schema, should_create=True).close()
    (tmp_path / "migrations").mkdir()
    (tmp_path / "migrations" / "002_year.sql").write_text("ALTER TABLE books ADD year;\n")
    third_migration = tmp_path / "migrations" / "003_fill.sql"
    third_migration.write_text("UPDATE nothing SET year = 1895;\n")
    with pytest.raises(sqlite3.OperationalError):
        open_database(path, schema)
    third_migration.write_text("UPDATE books SET year = 1895;\n")
    with closing(open_database(path, schema)) as db:
        assert tuple(db.execute("SELECT *, (SELECT * FROM pragma_user_version) FROM books").fetchone()) == (
            "a;\nb",
            1895,
            3,
        )

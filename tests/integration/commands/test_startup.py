"""`shelfsync --version`, and the check of the SQLite version."""

import re
import sqlite3

import pytest
from click.testing import CliRunner

from shelfsync import __version__, cli
from support.harness import REPOSITORY_ROOT, invoke_command


def patch_sqlite_version(monkeypatch, *version):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    monkeypatch.setattr(sqlite3, "sqlite_version", ".".join(map(str, version)))


def test_version_is_the_newest_one_in_the_changelog():
    result = CliRunner().invoke(cli.main, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"shelfsync {__version__}\n")
    changelog = (REPOSITORY_ROOT / "CHANGELOG.md").read_text()
    assert re.search(r"^## (\S+)", changelog, re.MULTILINE)[1] == __version__


@pytest.mark.parametrize("name", ["init", "doctor", "status", "mark-stock"])
def test_script_rejects_old_sqlite_before_it_creates_any_file(tmp_path, monkeypatch, name):
    patch_sqlite_version(monkeypatch, 3, 34, 1)
    result = invoke_command(name, [], {"SHELFSYNC_HOME": str(tmp_path)})
    assert result.exit_code == 2
    (message,) = result.stderr.splitlines()
    assert "SQLite 3.34.1" in message
    assert "3.35" in message
    assert list(tmp_path.iterdir()) == []


def test_executable_rejects_old_sqlite_before_it_starts_a_pipeline(monkeypatch):
    patch_sqlite_version(monkeypatch, 3, 34, 1)
    monkeypatch.setattr("os.execvpe", lambda *arguments: pytest.fail("The pipeline was started."))
    result = CliRunner().invoke(cli.main, ["run", "stock"])
    assert result.exit_code == 2
    assert "SQLite 3.34.1" in result.stderr


def test_minimum_sqlite_version_is_accepted(tmp_path, monkeypatch):
    patch_sqlite_version(monkeypatch, 3, 35, 0)
    assert invoke_command("init", [], {"SHELFSYNC_HOME": str(tmp_path)}).exit_code == 0

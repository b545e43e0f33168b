"""Records a run in the tables `runs`, `log` and `alerts`, and prints the messages that an operator should
see.
"""

import os
import re
import sqlite3
import sys

import click

from shelfsync.core import clock
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, EXIT_FAILED, EXIT_MISCONFIGURED
from shelfsync.core.home import Home
from shelfsync.core.output import escape_control_characters
from shelfsync.core.redaction import redact_secrets
from shelfsync.db.database import open_transaction

ALERT_REPEAT_INTERVAL_HOURS = 24
MAX_MESSAGE_LENGTH = 2000
# Further messages about single SKUs go only to the table.
MAX_PRINTED_SKU_LINES = 10
_EXIT_CODES_BY_SEVERITY = (0, EXIT_FAILED, EXIT_ACTION_REQUIRED, EXIT_MISCONFIGURED)
_LINE_BREAKS_AND_TABS = re.compile(r"[\t\n\r]+")


def sanitize_line(text: str) -> str:
    """Return `text` on one line with control characters escaped, so that it cannot forge output."""
    return escape_control_characters(_LINE_BREAKS_AND_TABS.sub(" ", text))


def get_command_label(script: str) -> str:
    """Return the command that the operator ran: the pipeline's, if `script` is one of its steps."""
    pipeline = os.environ.get("SHELFSYNC_PIPELINE")
    return f"shelfsync run {pipeline}" if pipeline else f"shelfsync {script.replace('_', '-')}"


class RunLog:
    """The log of one run. Under cron it prints only what should be mailed."""

    def __init__(
        self,
        db: sqlite3.Connection,
        home: Home,
        script: str,
        *,
        is_quiet: bool = False,
        is_verbose: bool = False,
    ) -> None:
        self._db = db
        self._home = home
        self.script = script
        self.pipeline = os.environ.get("SHELFSYNC_PIPELINE")
        self._source = f"{self.pipeline}/{script}"
        is_verbose = is_verbose or bool(os.environ.get("SHELFSYNC_VERBOSE"))
        self.is_interactive = (is_verbose or sys.stderr.isatty()) and not is_quiet
        self._command_label = get_command_label(script)
        self._sku_line_count = 0
        self._active_alert_keys: set[str] = set()
        self.exit_code = 0
        self.run_id = db.execute(
            "INSERT INTO runs (pipeline, script, started) VALUES (?, ?, ?)",
            (self.pipeline, script, clock.get_now()),
        ).lastrowid

    def info(self, message: str, sku: str | None = None) -> None:
        self._write_entry("info", message, sku, should_print=self.is_interactive)

    def warning(self, message: str, sku: str | None = None) -> None:
        self._write_entry("warning", message, sku, should_print=self.is_interactive)

    def notice(self, message: str) -> None:
        """Log a warning and always print it, so that cron mails it."""
        self._write_entry("warning", message, None, should_print=True)

    def reminder(self, message: str) -> None:
        """Log a warning about a lasting condition. Under cron it is printed once a day."""
        message = self._sanitize_message(message)
        self._active_alert_keys.add(message)
        self._write_entry("warning", message, None, should_print=self._record_alert(message, message))

    def error(self, message: str, exit_code: int = EXIT_FAILED, alert_key: str | None = None) -> None:
        """Log an error and raise the run's exit code, without ending the run.

        Under cron, errors with the same `alert_key` are printed once a day. It defaults to `message` without
        its numbers.
        """
        self.exit_code = max(self.exit_code, exit_code, key=_EXIT_CODES_BY_SEVERITY.index)
        message = self._sanitize_message(message)
        alert_key = alert_key or re.sub(r"(?<![\w-])\d[\d.,:-]*", "#", message)
        self._active_alert_keys.add(alert_key)
        self._write_entry("error", message, None, should_print=self._record_alert(alert_key, message))

    def finish_run(self) -> None:
        """Record the exit code, and delete the alerts that this run did not repeat."""
        with open_transaction(self._db):
            self._db.execute(
                "UPDATE runs SET finished = ?, exit_code = ? WHERE id = ?",
                (clock.get_now(), self.exit_code, self.run_id),
            )
            alert_rows = self._db.execute("SELECT alert_key FROM alerts WHERE source = ?", (self._source,))
            self._db.executemany(
                "DELETE FROM alerts WHERE source = ? AND alert_key = ?",
                [
                    (self._source, alert_key)
                    for (alert_key,) in alert_rows
                    if alert_key not in self._active_alert_keys
                ],
            )

    def _record_alert(self, alert_key: str, message: str) -> bool:
        """Record the alert, and return whether to print it: under cron, only once per interval."""
        if not self.pipeline or self._home.is_dry_run:
            return True
        cursor = self._db.execute(
            """INSERT INTO alerts VALUES (?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET message = excluded.message, mailed_at = excluded.mailed_at
               WHERE mailed_at < ?""",
            (
                self._source,
                alert_key,
                message,
                clock.get_now(),
                clock.get_cutoff(hours=ALERT_REPEAT_INTERVAL_HOURS),
            ),
        )
        return cursor.rowcount > 0 or self.is_interactive

    def _sanitize_message(self, message: str) -> str:
        """Return `message` on one line, without secrets, and truncated."""
        return sanitize_line(redact_secrets(message))[:MAX_MESSAGE_LENGTH]

    def _write_entry(self, level: str, message: str, sku: str | None, *, should_print: bool) -> None:
        """Add `message` to the table `log`, and print it if `should_print` is set."""
        message = self._sanitize_message(message)
        if sku is not None:
            self._sku_line_count += 1
        if should_print and sku is None:
            click.echo(f"{self._command_label}: {message}", err=True)
        elif should_print and self._sku_line_count <= MAX_PRINTED_SKU_LINES:
            click.echo(sanitize_line(f"{self._command_label}: {sku}: {message}"), err=True)
        elif should_print and self._sku_line_count == MAX_PRINTED_SKU_LINES + 1:
            click.echo(
                f"{self._command_label}: for the rest, see `shelfsync log --run {self.run_id}`", err=True
            )
        self._db.execute(
            "INSERT INTO log (time, level, run, script, sku, message) VALUES (?, ?, ?, ?, ?, ?)",
            (clock.get_now(), level, self.run_id, self.script, sku, message),
        )

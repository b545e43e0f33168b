"""Shared start-up for the scripts: opens the home, and reports an error as one line and an exit code."""

import atexit
import functools
import gc
import inspect
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from shelfsync.commands.stock_config import STOCK_SCRIPT_NAMES, load_stock_config, report_invalid_sections
from shelfsync.config.load import load_config
from shelfsync.core.errors import EXIT_FAILED, ConfigError, ShelfsyncError
from shelfsync.core.home import Home
from shelfsync.core.installation import require_supported_sqlite
from shelfsync.core.locks import LockTimeoutError, acquire_lock
from shelfsync.core.output import escape_standard_streams
from shelfsync.core.redaction import redact_secrets
from shelfsync.db.database import open_database
from shelfsync.store import meta
from shelfsync.store.context import ReadContext, RunContext
from shelfsync.store.run_log import RunLog, get_command_label, sanitize_line
from shelfsync.store.stored_matching import apply_stored_matching

Script = Callable[..., None]

# Skip the garbage collection at exit, which takes a tenth of each of an idle pipeline's six short processes.
atexit.register(gc.freeze)
# Modules and batches of rows create few reference cycles, so the default threshold of 700 wastes time.
gc.set_threshold(50_000)

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="With --dry-run: use this file instead of shelfsync.toml.",
)
verbose_option = click.option("--verbose", is_flag=True, help="Print what was done, even without a terminal.")


def dry_run_option(script: Script) -> Script:
    """Add `--dry-run`, and `--config`, which `record_run` consumes."""
    add_flag = click.option("--dry-run", is_flag=True, help="Show old → new and write nothing.")
    return add_flag(config_option(script))


def build_minutes_option(default: float | None) -> Callable[[Script], Script]:
    """Return the decorator for the option `--minutes`. A `default` of None means no time limit."""
    return click.option(
        "--minutes",
        type=click.FloatRange(0),
        default=default,
        show_default=True,
        help="Stop after this long, and leave the rest to a later run.",
    )


@contextmanager
def report_errors() -> Iterator[Home]:
    """Check the SQLite version and yield the home. On an expected error, print one line and exit.

    Nothing is recorded in `runs`; use `record_run` for that.
    """
    os.umask(0o077)
    # This lasts until the command ends, as some print their result after the block.
    click.get_current_context().with_resource(escape_standard_streams())
    home = Home()
    try:
        require_supported_sqlite()
        yield home
    except BrokenPipeError:
        # The reader of the output, such as `head`, has exited. click handles that silently.
        raise
    except (ShelfsyncError, sqlite3.Error, OSError) as error:
        label = get_command_label(_get_script_name())
        click.echo(sanitize_line(f"{label}: {redact_secrets(format_error(error))}"), err=True)
        sys.exit(getattr(error, "exit_code", EXIT_FAILED))


def _get_script_name() -> str:
    """Return the running script's file stem, whether it was started directly or through `shelfsync`."""
    callback = click.get_current_context().command.callback
    return Path(inspect.unwrap(callback).__code__.co_filename).stem if callback else ""


def format_error(error: Exception) -> str:
    """Return the message of `error`, with a remedy added for database and file errors."""
    if isinstance(error, sqlite3.Error):
        return f"The database failed ({error}): check the disk's free space, then run `shelfsync doctor`."
    if isinstance(error, OSError):
        return f"A file operation failed ({error}): check free space and permissions."
    return str(error)


def _open_home_database(home: Home) -> sqlite3.Connection:
    return open_database(home.database_path, is_durable=not home.is_dry_run)


@contextmanager
def open_read_context() -> Iterator[ReadContext]:
    """Yield the context for a read-only command, which records no run and so never waits for a writer."""
    with report_errors() as home, closing(_open_home_database(home)) as db:
        yield ReadContext(home, apply_stored_matching(db, load_config(home.config_file)), db)


def record_run(
    name: str, *, lock_timeout_seconds: float | None = None, max_lock_age_minutes: float = 24 * 60
) -> Callable[[Script], Script]:
    """Return a decorator that passes a `RunContext` to a script and records the run in `runs` as `name`.

    With `lock_timeout_seconds`, only one instance of the script runs at a time. A second one waits that long
    and is then skipped. That is an error only if the lock is older than `max_lock_age_minutes`.
    """

    def decorate_script(script: Script) -> Script:
        @verbose_option
        @functools.wraps(script)
        def run_script(verbose: bool, config_path: Path | None = None, **options: Any) -> None:
            with report_errors() as home, closing(_open_home_database(home)) as db:
                log = RunLog(db, home, name, is_verbose=verbose)
                try:
                    run = _create_run_context(
                        home, db, log, config_path, is_dry_run=bool(options.get("dry_run"))
                    )
                    _reset_state_if_restored(run)
                    # A dry run takes no lock, because its output may stay open in a pager for hours.
                    if lock_timeout_seconds is None or options.get("dry_run"):
                        script(run, **options)
                    else:
                        with ExitStack() as stack:
                            if _try_acquire_lock(
                                run, stack, name, lock_timeout_seconds, max_lock_age_minutes
                            ):
                                script(run, **options)
                except ShelfsyncError as error:
                    log.error(str(error), error.exit_code)
                log.finish_run()
            sys.exit(log.exit_code)

        return run_script

    return decorate_script


def _create_run_context(
    home: Home, db: sqlite3.Connection, log: RunLog, config_path: Path | None, *, is_dry_run: bool
) -> RunContext:
    """Load the configuration. Only a real run of one of `STOCK_SCRIPT_NAMES` tolerates an invalid section."""
    if config_path and not is_dry_run:
        raise ConfigError("--config requires --dry-run: a real run always uses shelfsync.toml.")
    # The secrets to redact are those that `home.config_file` refers to.
    home.config_file = config_path or home.config_file
    if is_dry_run or home.is_dry_run or log.script not in STOCK_SCRIPT_NAMES:
        return RunContext(home, apply_stored_matching(db, load_config(home.config_file)), db, log)
    run = RunContext(home, apply_stored_matching(db, load_stock_config(home, db)), db, log)
    # The heartbeat reports it once for all steps of a pipeline.
    if not log.pipeline:
        report_invalid_sections(run)
    return run


def _try_acquire_lock(
    run: RunContext, stack: ExitStack, lock_name: str, timeout_seconds: float, max_lock_age_minutes: float
) -> bool:
    """Acquire the lock on `stack`, and return whether that succeeded within `timeout_seconds`.

    Raise `LockTimeoutError` if another process has held it for more than `max_lock_age_minutes`.
    """
    try:
        stack.enter_context(acquire_lock(run.home.state_directory, lock_name, timeout_seconds))
    except LockTimeoutError as error:
        if error.lock_age_minutes > max_lock_age_minutes:
            raise
        run.log.info(f"Skipped. {error}")
        return False
    return True


def _reset_state_if_restored(run: RunContext) -> None:
    if meta.get_value(run.db, meta.BACKUP_CREATED_AT_KEY) is not None:
        # Imported here, as every command runs this check.
        from shelfsync.reconcile.recovery import reset_restored_state

        reset_restored_state(run)

"""A home with a sandbox shop behind it, driven through the real commands."""

import csv
import functools
import io
import json
import math
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from shelfsync import cli
from support.connection_reuse import reuse_connection
from support.pipeline_runner import run_pipeline_script

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
PROJECT_ENV_PATTERN = re.compile("SHOPIFY_|SHELFSYNC_|OPENAI_|STRIPE_|HEARTBEAT_")
GROSS_PRICES_TOML = '[prices]\nbasis = "gross"\n'
EXIT_CODES_BY_SEVERITY = (0, 1, 3, 2)
PROCESS_TIMEOUT_SECONDS = 120
SECONDS_PER_DAY = 86_400
FIRST_FEED_MTIME = 1_700_000_000


class CommandResult(NamedTuple):
    """The outcome of a command, a pipeline or a process."""

    exit_code: int
    stdout: str
    stderr: str


@functools.cache
def get_command(name):
    """Return the click command of the script `name`."""
    return cli.main.get_command(None, name)


def invoke_command(name, arguments, env):
    """Run a command in this process, with `env` as its only project variables. Return click's result."""
    env = dict.fromkeys(filter(PROJECT_ENV_PATTERN.match, os.environ)) | env
    return CliRunner().invoke(get_command(name), list(map(str, arguments)), env=env, catch_exceptions=False)


def get_inherited_env():
    """Return this process's environment without the project's variables."""
    return {name: value for name, value in os.environ.items() if not PROJECT_ENV_PATTERN.match(name)}


def build_feed_toml(name, fields, settings=""):
    """Return the configuration of the feed `name`.csv, whose headers are the space-separated `fields`."""
    columns = "\n".join(f'{field} = "{field}"' for field in fields.split())
    source = f'source = "{name}.csv"\nsettle_seconds = 0'
    return f"[feeds.{name}]\n{source}\n{settings}\n[feeds.{name}.columns]\n{columns}\n"


def generate_skus(count, prefix="S"):
    """Return `count` SKUs in ascending order: S000, S001 and so on."""
    return [f"{prefix}{number:03}" for number in range(count)]


def build_rows(skus, *cells):
    """Return one feed row per SKU, each with the same `cells` after the SKU."""
    return [(sku, *cells) for sku in skus]


class SyncHarness:
    """Sets up a home, runs commands on it against `sandbox`, and reads the results.

    Each method that runs something asserts that it ends with `exit_code`. None accepts any exit code.
    """

    root = REPOSITORY_ROOT
    _empty_database = b""

    def __init__(self, home, sandbox):
        self.home = home
        self.sandbox = sandbox
        self.shop = sandbox.shop
        self.headers = {}
        self.shop_settings = "first_retry_seconds = 0\ntimeout_seconds = 5\n"
        self.clock_shift_days = 0
        self.extra_env = {}
        self._feed_write_count = 0
        home.mkdir(parents=True, exist_ok=True)
        self.write_env_file(**sandbox.env)

    # Setup

    def write_env_file(self, **values):
        """Replace the home's .env."""
        path = self.home / ".env"
        path.touch(mode=0o600)
        path.write_text("".join(f"{name}={value}\n" for name, value in values.items()))

    def write_config(
        self, fields="sku quantity", extra_toml="", feed_settings="", shop_settings="", **other_feeds
    ):
        """Write shelfsync.toml, create the database if there is none, and return `self`.

        The feed `main` has the space-separated `fields` as its headers, and is omitted if they are empty.
        Each of `other_feeds` is a pair of fields and settings.
        """
        feeds = {"main": (fields, feed_settings)} if fields else {}
        feeds |= other_feeds
        sections = ""
        for name, (feed_fields, settings) in feeds.items():
            self.headers[name] = feed_fields.split()
            sections += build_feed_toml(name, feed_fields, settings)
        (self.home / "shelfsync.toml").write_text(
            f"{sections}{extra_toml}\n[shop]\n{self.shop_settings}{shop_settings}\n"
        )
        if not self.database_path.exists():
            self._create_database()
        return self

    def _create_database(self):
        """Run `init` for the first home. Later homes get a copy, which saves building the schema."""
        if self.root == REPOSITORY_ROOT and SyncHarness._empty_database:
            self.database_path.parent.mkdir(mode=0o700, exist_ok=True)
            self.database_path.touch(mode=0o600)
            self.database_path.write_bytes(SyncHarness._empty_database)
            return
        self("init")
        if self.root == REPOSITORY_ROOT:
            SyncHarness._empty_database = self.database_path.read_bytes()

    def write_feed(self, *rows, feed_name="main", headers=None):
        """Write a feed's CSV file. Each row is a sequence of cells, or a string with `;` between them."""
        text = io.StringIO()
        records = [row.split(";") if isinstance(row, str) else row for row in rows]
        csv.writer(text, delimiter=";").writerows([headers or self.headers[feed_name], *records])
        path = self.home / f"{feed_name}.csv"
        path.write_text(text.getvalue(), newline="")
        # Files written within one clock tick must still differ in mtime.
        self._feed_write_count += 1
        mtime = FIRST_FEED_MTIME + self._feed_write_count
        os.utime(path, (mtime, mtime))

    def disable_settle_delay(self):
        """Set `settle_seconds = 0` in a configuration that `init` wrote: a test's file is complete."""
        path = self.home / "shelfsync.toml"
        path.write_text(path.read_text().replace("\nsource = ", "\nsettle_seconds = 0\nsource = "))

    def seed_inventory(self, **quantities):
        """Add one product per SKU to the shop, with the given available quantity."""
        for sku, quantity in quantities.items():
            self.shop.add_product(sku, quantity)

    def sell_and_fulfil(self, sku, quantity=1):
        """Place an order in the shop, and fulfil it."""
        self.shop.fulfil_order(self.shop.sell_units(sku, quantity))

    def import_rows(self, fields, *rows, extra_toml="", exit_code=0, **settings):
        """Configure gross prices and a feed with `fields`, write `rows`, and run the products pipeline.

        `settings` are passed to `write_config`. Return the pipeline's result.
        """
        self.write_config(fields, GROSS_PRICES_TOML + extra_toml, **settings).write_feed(*rows)
        return self.run_pipelines("products", exit_code=exit_code)

    def init_and_import(self, feed_path, *init_options, exit_code=0):
        """Run `init --feed feed_path` and then the products pipeline. Return the stdout of `init`.

        `init_options` default to `--basis gross`. `exit_code` is that of the pipeline.
        """
        result = self("init", "--feed", feed_path, *(init_options or ("--basis", "gross")))
        self.disable_settle_delay()
        self.run_pipelines("products", exit_code=exit_code)
        return result.stdout

    # Commands and processes

    @property
    def command_env(self):
        """The project's environment variables for a command."""
        return {
            "SHELFSYNC_HOME": str(self.home),
            "SHELFSYNC_CLOCK_SHIFT_SECONDS": str(self.clock_shift_days * SECONDS_PER_DAY),
        } | self.extra_env

    @property
    def process_env(self):
        """The complete environment for a subprocess."""
        return get_inherited_env() | self.command_env | {"SHELFSYNC_PYTHON": sys.executable}

    def __call__(self, name, *arguments, exit_code=0):
        """Run a command in this process, which saves Python's start, and return its result."""
        result = invoke_command(name, arguments, self.command_env)
        return assert_exit_code(CommandResult(result.exit_code, result.stdout, result.stderr), exit_code)

    def run_pipelines(self, *pipelines, exit_code=0):
        """Run the pipeline scripts, with their conditions, and return the combined result.

        The steps run in this process, as if started by hand: there is no heartbeat, and no error message
        is suppressed as a repeat. Use `run_process("stock.sh")` to test those.
        """
        step_results = []

        def run_step(name, *arguments):
            step_results.append(self(name, *arguments, exit_code=None))
            return step_results[-1].exit_code

        env = self.command_env
        state_directory = Path(env.get("SHELFSYNC_DRY_RUN_STATE") or self.home / "state")
        with reuse_connection(state_directory / "shelfsync.db"):
            exit_codes = [run_pipeline_script(self.root, name, env, run_step) for name in pipelines]
        combined_result = CommandResult(
            max(exit_codes, key=EXIT_CODES_BY_SEVERITY.index),
            "".join(result.stdout for result in step_results),
            "".join(result.stderr for result in step_results),
        )
        return assert_exit_code(combined_result, exit_code)

    def dry_run_pipeline(self, pipeline, *options, exit_code=0):
        """Run a pipeline on a copy of the state, and assert that it sends no write request.

        The result's stdout is the report that `account` prints with `options`.
        """
        scratch_directory = self("copy-state").stdout.strip()
        original_env = self.extra_env
        self.extra_env = original_env | {"SHELFSYNC_DRY_RUN_STATE": scratch_directory}
        self.sandbox.clear_requests()
        try:
            result = self.run_pipelines(pipeline, exit_code=exit_code)
            return result._replace(stdout=self("account", *options).stdout)
        finally:
            self.extra_env = original_env
            shutil.rmtree(scratch_directory)
            assert self.sandbox.write_requests == []

    def start_process(self, name, *arguments, **env):
        """Start a pipeline (`stock.sh`) or a script (`apply_stock`) as a subprocess, and return it."""
        if name.endswith(".sh"):
            program = ["bash", REPOSITORY_ROOT / "pipelines" / name]
        else:
            program = [sys.executable, REPOSITORY_ROOT / "scripts" / f"{name}.py"]
        return subprocess.Popen(
            [*program, *arguments],
            env=self.process_env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run_process(self, name, *arguments, exit_code=0, **env):
        """Run a pipeline or a script as a subprocess, and return its result."""
        return wait_for_process(self.start_process(name, *arguments, **env), exit_code)

    def approve_all(self):
        """Approve every hold, and return the listing that `approve --all` requires beforehand."""
        listing = self("approve").stdout
        self("approve", "--all")
        return listing

    def is_noop_run(self, *pipelines, exit_code=0):
        """Run the pipelines, and return whether they sent no write request."""
        self.sandbox.clear_requests()
        self.run_pipelines(*pipelines, exit_code=exit_code)
        return self.sandbox.write_requests == []

    # Queries

    @property
    def database_path(self):
        """The path of the state database."""
        return self.home / "state" / "shelfsync.db"

    def execute_sql(self, statement, *values):
        """Execute `statement` on the state database, and return its rows as tuples."""
        with closing(sqlite3.connect(self.database_path, timeout=30, isolation_level=None)) as db:
            return db.execute(statement, values).fetchall()

    def query_item(self, sku, columns):
        """Return `columns` of the SKU's row in `items`: a tuple, or the value of a single column."""
        (row,) = self.execute_sql(f"SELECT {columns} FROM items WHERE sku = ?", sku)
        return row if len(row) > 1 else row[0]

    def list_warnings(self, sku):
        """Return the warning messages logged for `sku`."""
        rows = self.execute_sql("SELECT message FROM log WHERE sku = ? AND level = 'warning'", sku)
        return [message for (message,) in rows]

    def get_status(self):
        """Return the parsed output of `status --json`."""
        return json.loads(self("status", "--json", exit_code=None).stdout)

    def get_prices(self):
        """Return the shop's prices as strings, by SKU."""
        return {
            variant.sku: str(variant.price) for product in self.shop.products for variant in product.variants
        }

    # Time and recovery

    def advance_clock(self, days):
        """Advance the clocks of shelfsync and the shop. Set `clock_shift_days` alone for clock skew."""
        self.clock_shift_days += days
        self.shop.advance_clock(days)

    def run_stock_for_days(self, days, exit_code=0):
        """Advance the clocks by `days` with at least two stock runs a day, so that there is no outage."""
        run_count = math.ceil(days * 2)
        for _ in range(run_count):
            self.advance_clock(days / run_count)
            self.run_pipelines("stock", exit_code=exit_code)

    def restore_backup(self):
        """Delete `state/`, and restore the newest backup as the runbook describes."""
        state_directory = self.home / "state"
        offsite_directory = self.home / "off the server"
        if (state_directory / "backups").exists():
            shutil.copytree(state_directory / "backups", offsite_directory, dirs_exist_ok=True)
        shutil.rmtree(state_directory)
        state_directory.mkdir(mode=0o700)
        shutil.copy(max(offsite_directory.glob("shelfsync-*.db")), self.database_path)


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until it returns a true value, and fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_seconds} seconds"
        time.sleep(0.02)


def wait_for_process(process, exit_code=0):
    """Wait for `process` to end, assert its exit code, and return its result."""
    try:
        stdout, stderr = process.communicate(timeout=PROCESS_TIMEOUT_SECONDS)
    finally:
        process.kill()
    return assert_exit_code(CommandResult(process.returncode, stdout, stderr), exit_code)


def assert_exit_code(result, exit_code):
    """Assert that `result` has `exit_code` (any, if None) and no traceback, and return it."""
    assert exit_code in (None, result.exit_code), (
        f"exit code {result.exit_code}, expected {exit_code}:\n{result.stdout}{result.stderr}"
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result

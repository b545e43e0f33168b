"""Builds feed files, and fetches and loads one feed through the real commands."""

import gzip
import io
import itertools
import json
import os
import tracemalloc
import zipfile
from contextlib import closing

from shelfsync.config.load import load_config
from shelfsync.db.database import open_database
from shelfsync.offers.view import open_feed_views
from support.feed_parsing import STOCK_COLUMNS, get_mapped_values, to_bytes
from support.harness import GROSS_PRICES_TOML

_modification_times = itertools.count(1_700_000_000)


def write_feed_file(path, content):
    """Write `content` with a later modification time than any file before, at any clock resolution."""
    path.write_bytes(to_bytes(content))
    os.utime(path, (next(_modification_times),) * 2)


def build_gzip(content):
    return gzip.compress(to_bytes(content), 1)


def build_zip(members):
    """Return a zip file with the content of each of `members` under its name."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def build_workbook(**sheets):
    """Return an xlsx file. Each sheet is a list of rows, and a cell is a value or (value, number format)."""
    import openpyxl

    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row_number, cells in enumerate(rows, 1):
            for column_number, cell in enumerate(cells, 1):
                value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(row_number, column_number, value).number_format = number_format
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def measure_peak_memory(function):
    """Return the result of `function()`, and the peak number of bytes that Python allocated for it."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class FeedHarness:
    """Configures the feed `main` in a `SyncHarness`. Methods that run a command return its stderr."""

    def __init__(self, harness):
        self.harness = harness
        self.home = harness.home
        self.write_config()

    def write_config(self, columns=STOCK_COLUMNS, settings="", source="feed.csv", extra_toml=""):
        """Write the configuration and return `self`. `extra_toml` continues the `[prices]` table."""
        mapping = "".join(f"{field} = {_format_toml_value(column)}\n" for field, column in columns.items())
        if "settle_seconds" not in settings:
            settings = f"settle_seconds = 0\n{settings}"
        source_setting = f"source = {_format_toml_value(source)}"
        feed = f"[feeds.main]\n{source_setting}\n{settings}\n[feeds.main.columns]\n{mapping}"
        self.harness.write_config(None, feed + GROSS_PRICES_TOML + extra_toml)
        return self

    def fetch_feeds(self, exit_code=0):
        return self.harness("fetch-feeds", exit_code=exit_code).stderr

    def load_feeds(self, exit_code=0):
        return self.harness("load-feeds", exit_code=exit_code).stderr

    def fetch_and_load_values(self):
        """Fetch and load the feed, and return its mapped values by SKU."""
        self.fetch_feeds()
        self.load_feeds()
        return self.get_values_by_sku()

    def load_content(self, content, exit_code=0):
        """Write `content` as the feed's file, then fetch and load it."""
        write_feed_file(self.home / "feed.csv", content)
        self.fetch_feeds()
        return self.load_feeds(exit_code)

    def parse_content(self, content):
        """Load `content`, and return the feed's mapped values by SKU."""
        self.load_content(content)
        return self.get_values_by_sku()

    def load_invalid_content(self, content):
        """Assert that `content` is rejected in one line and changes no row, and return that line."""
        previous_rows = self.harness.execute_sql("SELECT * FROM feed_rows")
        (message,) = self.load_content(content, exit_code=3).splitlines()
        assert self.harness.execute_sql("SELECT * FROM feed_rows") == previous_rows
        return message

    def get_values_by_sku(self):
        """Return the stored rows in the form of `get_mapped_values`."""
        config = load_config(self.home / "shelfsync.toml")
        with closing(open_database(self.harness.database_path)) as db:
            view = open_feed_views(db, config)["main"]
            skus = list(view.iter_skus_changed_since(0))
            rows_by_sku = view.get_rows_by_sku(skus)
            return get_mapped_values(view.config, {sku: rows_by_sku[sku] for sku in skus})

    def get_stored_rows(self):
        """Return the raw stored cells by SKU."""
        rows = self.harness.execute_sql("SELECT sku, data FROM feed_rows WHERE data IS NOT NULL")
        return {sku: json.loads(data) for sku, data in rows}

    def list_archived_files(self):
        return sorted((self.home / "state/feeds/main").glob("*.zst"))

    def has_secret_in_state(self, secret):
        """Return whether `secret` is in the name or content of any file under `state/`, including the log."""
        paths = [path for path in (self.home / "state").rglob("*") if path.is_file()]
        return any(secret in str(path) or secret.encode() in path.read_bytes() for path in paths)


def _format_toml_value(value):
    return json.dumps(value, ensure_ascii=False)

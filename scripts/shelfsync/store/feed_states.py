"""The tables `feeds` and `waiting_files`: the state of each feed's fetches and loads."""

import sqlite3
from contextlib import nullcontext
from datetime import timedelta
from pathlib import PurePath

import msgspec
from msgspec import json

from shelfsync.config.feeds import NUMBER_FIELDS, TEMPLATE_FIELDS, Feed
from shelfsync.config.settings import Config
from shelfsync.core import clock
from shelfsync.core.hashing import compute_feed_fingerprint
from shelfsync.db import sql
from shelfsync.db.database import open_transaction
from shelfsync.store.feed_rows import CATALOG_TABLE, SUPPLIER_ROWS_TABLE, RowStore

MAX_STORED_INTERVALS = 20
# Files that are loaded within this time of each other are one delivery.
MIN_FILE_INTERVAL = timedelta(minutes=1)


class FeedSchema(msgspec.Struct, kw_only=True):
    """The structure of the file, as detected by the last complete load. It is stored as JSON."""

    headers: list[str]
    # Mapped columns that the file lacked. Their cells keep their previous values.
    missing_columns: list[str] = msgspec.field(default_factory=list, name="missing")
    # None if it is normal for this format to lack columns.
    missing_columns_message: str | None = msgspec.field(default=None, name="lack")
    column_count: int = msgspec.field(default=0, name="cells")
    # By normalized header, what the values indicate about the decimal separator.
    decimal_separator_evidence: dict[str, int] = msgspec.field(name="evidence")
    rows_without_sku: int = 0
    has_trailing_newline: bool = msgspec.field(default=True, name="ends_in_newline")
    is_onix: bool = False
    keys_fingerprint: str = msgspec.field(default="", name="keys")
    # By the digest of the file's sample, the encoding that was detected from it.
    encodings_by_sample_digest: dict[str, str] = msgspec.field(default_factory=dict, name="encodings")
    # The file that lists the records' digests, and the fingerprint of the settings it is valid for.
    index_file: str = ""
    index_fingerprint: str = msgspec.field(default="", name="index_basis")
    # Whether records were skipped that may differ in an unused column.
    has_stale_cells: bool = msgspec.field(default=False, name="has_old_cells")


class FeedState(msgspec.Struct, kw_only=True):
    """A row of `feeds`, with the feed's rows of `waiting_files`."""

    name: str
    fetched_at: str | None = None
    fetch_error: str | None = None
    source_version: str | None = None
    newest_file: str | None = None
    waiting_files: list[str] = msgspec.field(default_factory=list)
    attempted_file: str | None = None
    attempted_settings_fingerprint: str | None = None
    validation_error: str | None = None
    invalid_files: list[str] = msgspec.field(default_factory=list)
    load_id: int = 0
    loaded_file: str | None = None
    schema: FeedSchema | None = None
    sku_count: int = 0
    changed_at: str | None = None
    failing_since: str | None = None
    received_at: str | None = None
    interval_hours: list[float] = msgspec.field(default_factory=list)

    def with_attempted_file_loaded(self) -> "FeedState":
        """Return a copy in which `attempted_file` is the loaded file.

        It counts as received now, unless it repeats the loaded file without ending a failure, as it does
        after a restore or a change of the settings.
        """
        state = msgspec.structs.replace(self, loaded_file=self.attempted_file)
        if self.failing_since or _get_digest(self.attempted_file) != _get_digest(self.loaded_file):
            state.received_at = clock.get_now()
            interval = clock.get_age(self.received_at) if self.received_at else timedelta()
            # The length of a failure says nothing about the supplier's schedule.
            if interval >= MIN_FILE_INTERVAL and not self.failing_since:
                hours = round(interval / timedelta(hours=1), 2)
                state.interval_hours = [*self.interval_hours, hours][-MAX_STORED_INTERVALS:]
        return state

    def build_replay_list(self, file: str, limit: int) -> list[str]:
        """Return the newest `limit` of `invalid_files`, with `file` as the last."""
        return [*(other for other in self.invalid_files if other != file), file][-limit:]


_JSON_COLUMNS = ("invalid_files", "schema", "interval_hours")


def _get_digest(archived_file: str | None) -> str:
    return PurePath(archived_file or "").stem.rpartition("-")[2]


def get_feed_state(db: sqlite3.Connection, feed_name: str) -> FeedState:
    """Return the feed's state, which is empty if it was never fetched."""
    row = db.execute("SELECT * FROM feeds WHERE name = ?", (feed_name,)).fetchone()
    if row is None:
        return FeedState(name=feed_name)
    decoded_columns = {column: row[column] and json.decode(row[column]) for column in _JSON_COLUMNS}
    waiting_files = sql.fetch_column(
        db, "SELECT file FROM waiting_files WHERE feed = ? ORDER BY id", feed_name
    )
    return msgspec.convert(dict(row) | decoded_columns | {"waiting_files": waiting_files}, FeedState)


def save_feed_state(
    db: sqlite3.Connection, feed_state: FeedState, *, is_after_load_attempt: bool = False
) -> None:
    """Save `feed_state`. The caller holds the feed's lock.

    With `is_after_load_attempt`, only `attempted_file` has left `waiting_files`, so the others are not
    rewritten.
    """
    if feed_state.fetch_error or feed_state.validation_error:
        feed_state.failing_since = feed_state.failing_since or clock.get_now()
    elif not feed_state.waiting_files:
        # While a file waits, it may still be refused.
        feed_state.failing_since = None
    row = msgspec.structs.asdict(feed_state)
    name, waiting_files = feed_state.name, row.pop("waiting_files")
    row |= {column: json.encode(row[column]).decode() for column in _JSON_COLUMNS if row[column] is not None}
    with nullcontext() if db.in_transaction else open_transaction(db):
        # Matching may have begun a load since `feed_state` was read.
        for (load_id,) in db.execute("SELECT load_id FROM feeds WHERE name = ?", (name,)).fetchall():
            row["load_id"] = max(row["load_id"], load_id)
        db.execute(f"REPLACE INTO feeds ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        if is_after_load_attempt and waiting_files:
            db.execute(
                "DELETE FROM waiting_files WHERE feed = ? AND file = ?", (name, feed_state.attempted_file)
            )
        else:
            db.execute("DELETE FROM waiting_files WHERE feed = ?", (name,))
            insert = "INSERT OR IGNORE INTO waiting_files (feed, file) VALUES (?, ?)"
            db.executemany(insert, [(name, file) for file in waiting_files])


def invalidate_feed_state(db: sqlite3.Connection, feed_name: str | None = None) -> None:
    """Make `feed_name`, or else every feed, count as not loaded until it is fetched and loaded again."""
    db.execute("DELETE FROM waiting_files WHERE feed = coalesce(?, feed)", (feed_name,))
    db.execute(
        """UPDATE feeds SET schema = NULL, source_version = NULL, newest_file = NULL,
                            attempted_file = NULL, validation_error = NULL, invalid_files = '[]'
           WHERE name = coalesce(?, name)""",
        (feed_name,),
    )


def clear_fetch_times_before_run(db: sqlite3.Connection, run_id: int | None) -> None:
    """Make each feed that was last fetched before the run `run_id` started count as not freshly fetched."""
    query = "UPDATE feeds SET fetched_at = NULL WHERE fetched_at < (SELECT started FROM runs WHERE id = ?)"
    db.execute(query, (run_id,))


def get_row_store(config: Config, feed_name: str) -> RowStore:
    """Return where the loader keeps the feed's rows."""
    if config.feeds[feed_name].enriches:
        return RowStore(feed_name, CATALOG_TABLE)
    return (
        RowStore(feed_name, SUPPLIER_ROWS_TABLE) if feed_name in config.matched_feeds else RowStore(feed_name)
    )


def compute_keys_fingerprint(config: Config, feed: Feed) -> str:
    """Return a hash of the settings that decide which rows are loaded, and under which SKU."""
    if feed.enriches:
        # Loaded records stay usable under any settings, because a stock run does not load them again.
        return compute_feed_fingerprint("enriches", feed.enriches)
    match_by = config.get_key_field(feed)
    return compute_feed_fingerprint(
        match_by,
        feed.list_columns(match_by),
        feed.sku_prefix,
        feed.only,
        feed.skip,
        *filter(None, [feed.get_transforms_of_fields([match_by]), bool(config.find_match_settings(feed))]),
    )


def compute_settings_fingerprint(config: Config, feed: Feed) -> str:
    """Return a hash of all settings that a load depends on."""
    format_settings = (
        feed.encoding,
        feed.delimiter,
        feed.header,
        feed.sheet,
        feed.zip_member,
        feed.max_unpacked_mb,
    )
    mapping_settings = (feed.columns, feed.quantity_words, feed.changes_only, list_numeric_columns(config))
    # Unset ones are left out of the hash, so that adding a setting does not reload every feed.
    optional_settings = (
        feed.records,
        feed.backslash_quotes,
        list_template_columns(config),
        "".join(settings.group_by for settings in config.list_product_settings()),
        feed.fill_by,
        feed.fill_down,
        feed.fill_from,
        feed.enriches and (feed.only, feed.skip, feed.get_transforms_of_fields([feed.enriches])),
        # The transforms that decide which columns are used, and what their decimal separators are.
        sorted(feed.transforms.keys() - feed.columns.keys()),
        feed.get_transforms_of_fields(NUMBER_FIELDS),
        [values for values in (*feed.only.values(), *feed.skip.values()) if {"*", "?"} & set(str(values))],
    )
    return compute_feed_fingerprint(
        compute_keys_fingerprint(config, feed),
        format_settings,
        mapping_settings,
        *filter(None, optional_settings),
    )


def list_template_columns(config: Config) -> list[str]:
    """Return the unmapped columns that templates or price rules refer to."""
    rule_columns = config.prices.get_rule_columns() if config.prices else set()
    names = {name for settings in config.list_product_settings() for name in settings.get_referenced_names()}
    return sorted(names - {*TEMPLATE_FIELDS} | rule_columns)


def list_numeric_columns(config: Config) -> list[str]:
    """Return the unmapped columns that metafields read as numbers."""
    metafields = (
        field for settings in config.list_product_settings() for field in settings.metafields.values()
    )
    return [field.column for field in metafields if field.type.startswith("number")]

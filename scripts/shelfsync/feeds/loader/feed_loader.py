"""Loads an archived file atomically: scan it, diff it against the stored rows, validate, and commit."""

import gc
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

import numpy as np
from msgspec import structs

from shelfsync.core import clock
from shelfsync.core.hashing import compute_feed_fingerprint
from shelfsync.core.parsing.cells import normalize_header, quote_truncated
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.feeds import archive
from shelfsync.feeds.column_mapping import ColumnMapping
from shelfsync.feeds.columns import format_missing_columns, list_missing_columns
from shelfsync.feeds.formats.column_locator import ColumnLocator
from shelfsync.feeds.formats.containers import UNPACK_DIRECTORY_PREFIX, open_table
from shelfsync.feeds.formats.delimited import DelimitedTable
from shelfsync.feeds.formats.table import FeedTable
from shelfsync.feeds.loader import validation
from shelfsync.feeds.loader.diff import FeedDiffCounts, diff_staged_rows
from shelfsync.feeds.loader.digest_index import INDEX_SUFFIX, NO_ROW_ID, DigestIndex, Uint32Array
from shelfsync.feeds.loader.normalizer import RowNormalizer
from shelfsync.feeds.loader.scan import FeedScan
from shelfsync.feeds.row_cells import SET_DECIMAL_HINT
from shelfsync.feeds.sources.address import register_feed_tokens
from shelfsync.store import cursors, feed_rows, filtered_rows, row_orders, sku_spellings, staging
from shelfsync.store.context import RunContext
from shelfsync.store.feed_states import (
    FeedSchema,
    FeedState,
    compute_keys_fingerprint,
    get_row_store,
    list_template_columns,
    save_feed_state,
)

MIN_ROWS_FOR_WIDTH_DETECTION = 10


class FeedLoader:
    """Loads the files of one feed. Each successful load replaces `feed_state`."""

    def __init__(
        self, run: RunContext, feed_state: FeedState, on_load: Callable[[RunContext, str], None] | None = None
    ) -> None:
        """Create the loader. `on_load` is called inside the transaction of each new load."""
        self.feed_state = feed_state
        self._run = run
        self._db = run.db
        self._feed_name = feed_state.name
        self._feed = run.config.feeds[feed_state.name]
        self._row_store = get_row_store(run.config, feed_state.name)
        self._on_load = on_load
        self._state_directory = run.home.state_directory
        self._feed_directory = archive.ensure_feed_directory(self._state_directory, self._feed_name)
        self._is_trusted = False
        self._secret_tokens = register_feed_tokens(run.home, self._feed)
        self._encoding_cache = dict(feed_state.schema.encodings_by_sample_digest if feed_state.schema else {})
        self._delete_orphaned_files()

    def load_file(self, *, is_trusted: bool = False) -> None:
        """Load `feed_state.attempted_file`, and save the state in the same transaction as the rows.

        `is_trusted` skips the checks for a truncated file and for shifted cells.
        """
        self._is_trusted = is_trusted
        if self._feed.enriches:
            # An interrupted load leaves records that the stored count does not include.
            self.feed_state.sku_count = feed_rows.count_listed_skus(self._db, self._row_store)
        # A file of changes is small, and each of its records must be applied in order, so it uses no index.
        scan, diff_counts, schema = self._stage_file(should_use_index=not self._feed.changes_only)
        state = self.feed_state
        invalid_files = state.invalid_files
        if invalid_files:
            # If an invalid file of changes is retried, the files after it must be replayed too.
            invalid_files = state.build_replay_list(str(state.attempted_file), self._feed.keep_files)
        self.feed_state = structs.replace(state.with_attempted_file_loaded(), invalid_files=invalid_files)
        self._commit_load(scan, diff_counts, schema, state.load_id + 1)
        self._log_load(scan, diff_counts, schema)

    def refresh_unused_cells(self) -> None:
        """Read the loaded file again without the index. That is a new load only if used cells differ."""
        self._is_trusted = True
        scan, diff_counts, schema = self._stage_file(should_use_index=False)
        load_id = self.feed_state.load_id + 1 if any(diff_counts) else self.feed_state.load_id
        self._commit_load(scan, diff_counts, schema, load_id)

    def _delete_orphaned_files(self) -> None:
        """Delete the temporary directories and unreferenced index files that a killed load left behind."""
        for directory in self._feed_directory.glob(f"{UNPACK_DIRECTORY_PREFIX}*"):
            shutil.rmtree(directory)
        schema = self.feed_state.schema
        for index_path in self._feed_directory.glob(f"*{INDEX_SUFFIX}"):
            if not schema or index_path != self._state_directory / schema.index_file:
                index_path.unlink()

    def _stage_file(self, *, should_use_index: bool) -> tuple[FeedScan, FeedDiffCounts, FeedSchema]:
        """Write the file's differences from the stored rows to the staging tables, and validate them."""
        db, feed, state = self._db, self._feed, self.feed_state
        with _disable_garbage_collection(), open_transaction(db, "DEFERRED"):
            scan, removal_candidate_ids = self._scan_changed_skus(should_use_index=should_use_index)
            if feed.changes_only or scan.table.is_update:
                removal_candidate_ids = []
            table = scan.table
            has_records = bool(scan.new_digests or scan.known_record_counts.any())
            missing_columns = validation.check_missing_columns(feed, state, table, has_records=has_records)
            diff_counts = diff_staged_rows(
                db, self._row_store, removal_candidate_ids, scan.normalizer.get_used_cells, missing_columns
            )
            if isinstance(table, DelimitedTable) and not self._is_trusted:
                validation.validate_not_truncated(
                    db, self._row_store, state, table, scan.normalizer, diff_counts.removed_count
                )
                validation.validate_row_width(feed, state, table, diff_counts)
        validation.validate_not_empty(self._run.config, state, table, diff_counts)
        return scan, diff_counts, self._build_schema(scan, missing_columns)

    def _scan_changed_skus(self, *, should_use_index: bool) -> tuple[FeedScan, list[int] | None]:
        """Stage all rows of each SKU that has a new or a removed record.

        Return the scan and the `feed_rows` ids of those SKUs. None means all SKUs, if there is no index.
        """
        scan = self._scan_file(None if should_use_index else DigestIndex.create_empty())
        index = scan.index
        if not len(index.digests):
            return scan, None
        # Indexed by row id.
        is_changed = np.zeros(int(index.row_ids.max()) + 1, np.bool_)
        is_changed[index.row_ids[scan.known_record_counts != index.counts]] = True
        staged_row_ids = self._get_staged_row_ids(scan)
        is_changed[staged_row_ids[staged_row_ids < len(is_changed)]] = True
        is_changed[NO_ROW_ID] = False
        is_stale_entry = is_changed[index.row_ids]
        if scan.known_record_counts[is_stale_entry].any():
            # A SKU with several rows changed in only some. Scan again, so that the others are staged too.
            scan = self._scan_file(index.select_entries(~is_stale_entry | (scan.known_record_counts == 0)))
        return scan, np.flatnonzero(is_changed).tolist()

    def _scan_file(self, index: DigestIndex | None) -> FeedScan:
        """Stage the records that are not in `index`. None means the last load's index, if it is valid."""
        config = self._run.config
        path = self._state_directory / str(self.feed_state.attempted_file)
        locator = ColumnLocator(self._feed, list_template_columns(config))
        locator.encoding_cache = self._encoding_cache
        with (
            archive.open_archived_file(path) as file,
            open_table(file, locator, self._feed_directory) as table,
        ):
            if self._feed.changes_only and not self._is_trusted and isinstance(table, DelimitedTable):
                self._limit_cell_count(table)
            is_known_sku = partial(feed_rows.has_ever_listed_sku, self._db, self._row_store)
            normalizer = RowNormalizer(config, self._feed, table, is_known_sku)
            if index is None:
                index = DigestIndex.create_empty() if table.is_update else self._read_index(table)
            scan = FeedScan(self._db, table, normalizer, index, self._secret_tokens).scan_table()
        if config.get_key_field(self._feed) == "sku":
            sku_spellings.normalize_staged_sku_case(self._db, self._row_store, self._list_joined_feeds())
        return scan

    def _list_joined_feeds(self) -> list[str]:
        """Return the other feeds in which one of this feed's keys means the same item."""
        config = self._run.config
        names = list(config.feeds)
        if self._feed_name in config.matched_feeds:
            names = config.list_supplier_feeds(config.get_supplier_name(self._feed_name))
        return [name for name in names if name != self._feed_name]

    def _limit_cell_count(self, table: DelimitedTable) -> None:
        """Limit a small file's row width to that of the last load, if the headers are unchanged.

        With so few rows, a delimiter within a value could be mistaken for a regular trailing delimiter.
        """
        schema, layout = self.feed_state.schema, table.layout
        if (
            schema
            and schema.headers == table.headers
            and layout.sampled_row_count < MIN_ROWS_FOR_WIDTH_DETECTION
        ):
            cell_count = max(min(layout.cell_count, schema.column_count), len(layout.headers))
            table.layout = layout._replace(cell_count=cell_count)

    def _read_index(self, table: FeedTable) -> DigestIndex:
        """Return the index of the last load, or an empty one if it does not apply to `table`."""
        schema = self.feed_state.schema
        if schema and schema.index_fingerprint == self._compute_index_fingerprint(table):
            return DigestIndex.read_file(self._state_directory / schema.index_file)
        return DigestIndex.create_empty()

    def _compute_index_fingerprint(self, table: FeedTable) -> str:
        """Return a fingerprint of everything that must be equal for equal digests to mean equal rows."""
        dialect = None
        if isinstance(table, DelimitedTable):
            dialect = (
                table.layout.delimiter,
                table.layout.cell_count,
                table.layout.is_ragged,
                table.is_workbook,
            )
        return compute_feed_fingerprint(
            self.feed_state.attempted_settings_fingerprint, table.headers, dialect
        )

    def _get_staged_row_ids(self, scan: FeedScan) -> Uint32Array:
        """Return, for each new record, the `feed_rows` id of its SKU or `NO_ROW_ID`."""
        values = chain.from_iterable(staging.iter_stored_row_ids(self._db, self._row_store))
        record_numbers, stored_ids = np.fromiter(values, np.uint32).reshape(-1, 2).T
        row_ids = np.full(len(scan.new_digests), NO_ROW_ID, np.uint32)
        row_ids[record_numbers] = stored_ids
        return row_ids

    def _build_row_order(self, scan: FeedScan) -> bytes:
        """Return each SKU's first position in the file, indexed by row id. Variants are sorted by it."""
        entry_indexes = np.concatenate(scan.entry_indexes)
        is_known = entry_indexes >= 0
        row_ids = np.empty(len(entry_indexes), np.uint32)
        row_ids[is_known] = scan.index.row_ids[entry_indexes[is_known]]
        row_ids[~is_known] = self._get_staged_row_ids(scan)
        positions = np.full(int(row_ids.max()) + 1, row_orders.UNKNOWN_ROW_INDEX, np.uint32)
        # Assign in reverse, so that the first row of a repeated SKU wins.
        positions[row_ids[::-1]] = np.arange(len(row_ids), dtype=np.uint32)[::-1]
        return positions.tobytes()

    def _build_schema(self, scan: FeedScan, missing_columns: list[str]) -> FeedSchema:
        """Return the schema to store with this load, including the path of a new digest index file."""
        table, previous_schema = scan.table, self.feed_state.schema
        record_evidence = np.concatenate(
            [scan.index.evidence[scan.known_record_counts > 0], np.array(scan.new_evidence)]
        )
        evidence_by_column = scan.normalizer.get_evidence_by_column(
            int(np.bitwise_or.reduce(record_evidence))
        )
        has_only_changes = self._feed.changes_only or table.is_update
        if previous_schema and has_only_changes:
            # The rows of earlier files remain in use.
            for column in evidence_by_column:
                evidence_by_column[column] |= previous_schema.decimal_separator_evidence.get(column, 0)
        # The name is random, so that a restored database cannot refer to an index of other rows.
        index_path = self._feed_directory / f"{os.urandom(8).hex()}{INDEX_SUFFIX}"
        schema = FeedSchema(
            headers=self._list_schema_headers(table, missing_columns),
            missing_columns=missing_columns,
            decimal_separator_evidence=evidence_by_column,
            rows_without_sku=scan.count_rows_without_sku(),
            is_onix=table.is_onix,
            keys_fingerprint=compute_keys_fingerprint(self._run.config, self._feed),
            encodings_by_sample_digest=dict(self._encoding_cache),
            index_file=str(index_path.relative_to(self._state_directory)),
            index_fingerprint=self._compute_index_fingerprint(table),
            has_stale_cells=bool(scan.known_record_counts.any()),
        )
        if isinstance(table, DelimitedTable):
            schema.column_count = table.layout.cell_count
            schema.has_trailing_newline = table.unterminated_record is None
            if len(scan.normalizer.used_column_indexes) >= len(table.headers):
                schema.has_stale_cells = False
        if missing_columns and (isinstance(table, DelimitedTable) or not has_only_changes):
            schema.missing_columns_message = format_missing_columns(
                missing_columns, table.list_found_headers()
            )
        return schema

    def _list_schema_headers(self, table: FeedTable, missing_columns: list[str]) -> list[str]:
        """Return the table's headers, without missing columns and template columns that it never had."""
        previous_schema = self.feed_state.schema
        # A template column from an earlier load stays, even if this XML or JSON file happens to omit it.
        seen_headers = [*table.list_found_headers(), *(previous_schema.headers if previous_schema else ())]
        unseen_columns = set(list_missing_columns(list_template_columns(self._run.config), seen_headers))
        excluded_headers = unseen_columns.difference(self._feed.list_required_columns()).union(
            missing_columns
        )
        return [header for header in table.headers if header not in excluded_headers]

    def _commit_load(
        self, scan: FeedScan, diff_counts: FeedDiffCounts, schema: FeedSchema, load_id: int
    ) -> None:
        """Apply the staged rows and save the feed's state in one transaction, then replace the index file."""
        previous_state, now = self.feed_state, clock.get_now()
        self.feed_state = structs.replace(
            previous_state,
            load_id=load_id,
            schema=schema,
            sku_count=previous_state.sku_count + diff_counts.added_count - diff_counts.removed_count,
            changed_at=now if any(diff_counts) else previous_state.changed_at or now,
        )
        groups_variants = (
            self._run.config.has_variant_groups()
            and self._feed_name in self._run.config.get_feeds_with_titles()
        )
        is_new_load = load_id > previous_state.load_id
        is_row_order_stale = scan.new_digests and (diff_counts.added_count or not len(scan.index.digests))
        if self._feed.enriches:
            self._write_catalog_records(previous_state, now)
        with open_transaction(self._db):
            filtered_rows.delete_filtered_rows(
                self._db, self._feed_name, scan.list_removed_filtered_digests()
            )
            # Matching may have begun a load since the feed's state was read.
            stored_load_id = cursors.get_load_ids(self._db).get(self._feed_name, 0)
            self.feed_state.load_id = max(load_id, stored_load_id + int(is_new_load))
            staging.apply_staged_rows(self._db, self._row_store, self.feed_state.load_id, now)
            has_new_keys = (
                not previous_state.schema or previous_state.schema.keys_fingerprint != schema.keys_fingerprint
            )
            if has_new_keys and stored_load_id:
                self._adopt_row_store()
            if groups_variants and is_row_order_stale:
                row_orders.save_row_order(self._db, self._feed_name, self._build_row_order(scan))
            save_feed_state(self._db, self.feed_state, is_after_load_attempt=True)
            if is_new_load and self._on_load:
                self._on_load(self._run, self._feed_name)
        self._delete_index(previous_state)
        if not (self._feed.changes_only or scan.table.is_update):
            self._write_index(scan, schema.index_file)

    def _adopt_row_store(self) -> None:
        """Drop what remains from a time when the feed's rows had other keys, or were in another table."""
        feed_rows.delete_rows_of_former_role(self._db, self._row_store)
        cursors.delete_match_cursors(self._db)
        self.feed_state.sku_count = feed_rows.count_listed_skus(self._db, self._row_store)

    def _write_catalog_records(self, previous_state: FeedState, now: str) -> None:
        """Write the staged records before the commit, as one large transaction would block stock runs.

        After a kill, the next load finds no index, so it compares every record and completes this one.
        """
        self._delete_index(previous_state)
        staging.drain_staged_rows(self._db, self._row_store, self.feed_state.load_id, now)

    def _delete_index(self, feed_state: FeedState) -> None:
        if feed_state.schema and feed_state.schema.index_file:
            (self._state_directory / feed_state.schema.index_file).unlink(missing_ok=True)

    def _write_index(self, scan: FeedScan, index_file: str) -> None:
        index = scan.index._replace(counts=scan.known_record_counts).select_entries(
            scan.known_record_counts > 0
        )
        index = index.add_entries(
            np.array(scan.new_digests), self._get_staged_row_ids(scan), np.array(scan.new_evidence)
        )
        with archive.reserve_temporary_path(self._feed_directory) as temporary_path:
            index.write_file(temporary_path)
            temporary_path.rename(self._state_directory / index_file)

    def _log_load(self, scan: FeedScan, diff_counts: FeedDiffCounts, schema: FeedSchema) -> None:
        """Log the counts of changed SKUs, the malformed rows, and numbers with an unknown separator."""
        log, prefix = self._run.log, f"Feed {self._feed_name}"
        if any(diff_counts):
            unit = "record[s]" if self._feed.enriches else "SKU[s]"
            log.info(
                f"{prefix}: {format_count(self.feed_state.sku_count, unit)}; "
                f"{diff_counts.added_count:,} added, {diff_counts.changed_count:,} changed, "
                f"{diff_counts.removed_count:,} vanished."
            )
        if scan.normalizer.digital_form_filter and (digital_count := scan.table.digital_product_count):
            log.info(f"{prefix}: {format_count(digital_count, 'digital product[s] [is|are]')} left out.")
        for line_number, sku, message in scan.malformed_rows:
            log.warning(f"{prefix}, line {line_number}: {message}", sku)
        mapping = ColumnMapping(self._feed, schema)
        for cell_key, (line_number, value) in scan.ambiguous_numbers.items():
            is_ambiguous = normalize_header(cell_key) in mapping.decimal_separators
            if is_ambiguous and not mapping.get_decimal_separator(cell_key):
                log.notice(
                    f"{prefix}, line {line_number}: {quote_truncated(value)} in column {cell_key!r} "
                    f"can be read two ways: {SET_DECIMAL_HINT}."
                )


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Pause the cycle collector, which takes a fifth of a large load's time although rows form no cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

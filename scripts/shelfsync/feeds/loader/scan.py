"""Makes one pass over a file, counting the records in the digest index and staging all others."""

import sqlite3
from array import array
from collections.abc import Sequence

import numpy as np
from msgspec import json
from numpy.typing import NDArray

from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.parsing.numbers import AMBIGUOUS_SEPARATOR_FLAG
from shelfsync.core.redaction import MASK
from shelfsync.feeds.formats.table import FeedRecord, FeedTable
from shelfsync.feeds.loader.digest_index import DigestIndex, DigestLookup
from shelfsync.feeds.loader.normalizer import FILTERED_OUT_FLAG, MISSING_SKU_FLAG, RowNormalizer
from shelfsync.feeds.row_cells import MALFORMED_ROW_KEY
from shelfsync.store import staging
from shelfsync.store.feed_rows import Cells

MAX_ROWS = 5_000_000
MAX_REPORTED_MALFORMED_ROWS = 20
RECORD_BATCH_SIZE = 2000
# A mark holds the used cells of 2,000 rows in memory, so one feed's large rows could stop other feeds.
LARGE_ROW_BYTES = 100_000
MAX_LARGE_ROWS_MB = 100

_encode_json = json.Encoder().encode


class FeedScan:
    """One pass over `table` and its results, which are complete after `scan_table`."""

    def __init__(
        self,
        db: sqlite3.Connection,
        table: FeedTable,
        normalizer: RowNormalizer,
        index: DigestIndex,
        secret_tokens: Sequence[str],
    ) -> None:
        self._db = db
        self.table = table
        self.normalizer = normalizer
        self.index = index
        # The feed's credentials, which its server may echo in a row.
        self._secret_tokens = secret_tokens
        self._staged_bytes = 0
        self._large_row_bytes = 0
        # For each index entry, how often the file has that record.
        self.known_record_counts = np.zeros(len(index.digests), np.uint32)
        # One element for each new record. Its position is the record's number in the staging table.
        self.new_digests = array("Q")
        self.new_evidence = array("I")
        # One array for each batch, with each record's entry in the index, or -1 if the record is new.
        self.entry_indexes: list[NDArray[np.int32]] = []
        # The line number, SKU and message of the first new records with an error or a warning.
        self.malformed_rows: list[tuple[int, str, str]] = []
        # By cell key, the line number and text of the first new number whose decimal separator is ambiguous.
        self.ambiguous_numbers: dict[str, tuple[int, str]] = {}
        self._ambiguous_number_mask = sum(
            AMBIGUOUS_SEPARATOR_FLAG << bit_offset for _, _, bit_offset in normalizer.number_columns
        )

    def scan_table(self) -> "FeedScan":
        """Read the whole table into freshly reset staging tables, and return `self`."""
        staging.reset_staging_tables(self._db)
        lookup = DigestLookup(self.index)
        row_count = 0
        for batch in self.table.iter_batches(self.normalizer.used_column_indexes):
            row_count += len(batch.digests)
            if row_count > MAX_ROWS:
                raise InvalidFeedError(f"the file has over {MAX_ROWS:,} rows")
            entry_indexes = lookup.find_indexes(batch.digests)
            self.entry_indexes.append(entry_indexes.astype(np.int32))
            np.add.at(self.known_record_counts, entry_indexes[entry_indexes >= 0], np.uint32(1))
            new_record_indexes = np.flatnonzero(entry_indexes < 0).tolist()
            for indexes in iter_batches(new_record_indexes, RECORD_BATCH_SIZE):
                # SQLite's integers are signed.
                self._stage_records(
                    batch.get_records(indexes), batch.digests[indexes].view(np.int64).tolist()
                )
            self.new_digests.frombytes(batch.digests[new_record_indexes].tobytes())
        staging.create_sku_index(self._db)
        return self

    def count_rows_without_sku(self) -> int:
        """Return the number of records in the file that have values but no SKU."""
        known_count = self.known_record_counts[(self.index.evidence & MISSING_SKU_FLAG) > 0].sum()
        return int(known_count + np.count_nonzero(np.array(self.new_evidence) & MISSING_SKU_FLAG))

    def list_removed_filtered_digests(self) -> list[int] | None:
        """Return the digests of the filtered records that left the file, or None for all without an index."""
        if not len(self.index.digests):
            return None
        is_removed = ((self.index.evidence & FILTERED_OUT_FLAG) > 0) & (self.known_record_counts == 0)
        digests: list[int] = self.index.digests[is_removed].view(np.int64).tolist()
        return digests

    def _stage_records(self, records: list[FeedRecord], digests: list[int]) -> None:
        # Three consecutive values for each row: its number, its SKU and its JSON.
        row_values: list[int | str | bytes] = []
        filtered_rows = []
        first_number = len(self.new_evidence)
        for record_number, record in enumerate(records, first_number):
            sku, row, evidence = self.normalizer.normalize_record(record)
            self.new_evidence.append(evidence)
            if evidence & FILTERED_OUT_FLAG and not self.normalizer.is_catalog:
                filtered_row = self.normalizer.build_filtered_row(record)
                if filtered_row:
                    filtered_rows.append((digests[record_number - first_number], filtered_row))
            if not sku:
                continue
            if self._secret_tokens:
                sku, row = self._redact_row(sku, row)
            row_json = _encode_json(row)
            self._staged_bytes += len(row_json)
            if len(row_json) > LARGE_ROW_BYTES:
                self._count_large_row(row)
            row_values += (record_number, sku, row_json)
            if record.notice:
                staging.stage_update_notice(self._db, record_number, _encode_json(record.notice).decode())
            if evidence & self._ambiguous_number_mask:
                self._record_ambiguous_numbers(record, evidence)
            message = row.get(MALFORMED_ROW_KEY) or record.warning_message
            if message and len(self.malformed_rows) < MAX_REPORTED_MALFORMED_ROWS:
                self.malformed_rows.append((record.line_number, sku, message))
        self.table.validate_expansion(self._staged_bytes)
        staging.stage_rows(self._db, row_values)
        staging.stage_filtered_rows(self._db, filtered_rows)

    def _count_large_row(self, row: Cells) -> None:
        """Raise `InvalidFeedError` if the rows that are large in their used cells exceed their limit."""
        used_bytes = len(_encode_json(self.normalizer.get_used_cells(row)))
        if used_bytes > LARGE_ROW_BYTES:
            self._large_row_bytes += used_bytes
        if self._large_row_bytes > MAX_LARGE_ROWS_MB * 1_000_000:
            raise InvalidFeedError(
                f"the rows of over {LARGE_ROW_BYTES:,} bytes add up to over {MAX_LARGE_ROWS_MB} MB: "
                "ask for a file with shorter texts"
            )

    def _redact_row(self, sku: str, row: Cells) -> tuple[str, Cells]:
        """Return `sku` and `row` with the secret tokens masked, except in image URLs, which may need one."""
        row_text = "".join(row.values())
        for token in self._secret_tokens:
            # Masking a SKU that the feed has listed before would take its item off sale.
            if token in sku and not self.normalizer.is_known_sku(sku):
                sku = sku.replace(token, MASK)
                row = {MALFORMED_ROW_KEY: "the SKU contains the feed's password or token"}
            if token in row_text:
                row = {
                    key: cell if self._is_image_url(key, cell) else cell.replace(token, MASK)
                    for key, cell in row.items()
                }
        return sku, row

    def _is_image_url(self, cell_key: str, cell: str) -> bool:
        return cell_key in self.normalizer.image_cell_keys and cell.lstrip().startswith(
            ("http://", "https://")
        )

    def _record_ambiguous_numbers(self, record: FeedRecord, evidence: int) -> None:
        for cell_key, column_index, bit_offset in self.normalizer.number_columns:
            if (evidence >> bit_offset) & AMBIGUOUS_SEPARATOR_FLAG:
                self.ambiguous_numbers.setdefault(cell_key, (record.line_number, record.cells[column_index]))

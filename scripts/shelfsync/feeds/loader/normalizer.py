"""Converts a parsed record to its SKU and its stored cells, applying the feed's filters.

A record also yields its evidence, a 32-bit mask that the digest index stores. It has the decimal separator
flags of each number column, `FILTERED_OUT_FLAG` and `MISSING_SKU_FLAG`.

A cell key is the name under which a column's cells are stored. A column is used if the feed maps it, or if a
setting refers to it.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import chain, filterfalse

from shelfsync.config.feeds import NUMBER_FIELDS, Feed
from shelfsync.config.settings import Config
from shelfsync.core.errors import ConfigError
from shelfsync.core.output import escape_control_characters
from shelfsync.core.parsing.barcodes import get_barcode_key, get_standard_barcode_key
from shelfsync.core.parsing.cells import clean_code_cell, clean_text_cell, normalize_header, quote_truncated
from shelfsync.core.parsing.numbers import DECIMAL_POINT_FLAG, get_separator_evidence
from shelfsync.core.parsing.text import repair_text
from shelfsync.feeds.columns import build_cell_keys, get_column_index, list_column_indexes
from shelfsync.feeds.formats.delimited import STRAY_QUOTE_WARNING, DelimitedTable
from shelfsync.feeds.formats.supply import list_supply_columns
from shelfsync.feeds.formats.table import FeedRecord, FeedTable, UpdateNotice
from shelfsync.feeds.loader.filters import RowFilter, build_digital_form_filter, iter_row_filters
from shelfsync.feeds.loader.non_item_rows import NonItemDetector, is_comment_or_footer
from shelfsync.feeds.price_columns import list_money_variant_indexes, list_sale_date_indexes
from shelfsync.feeds.row_cells import MALFORMED_ROW_KEY
from shelfsync.feeds.transforms import CellTransformer
from shelfsync.store.feed_rows import Cells
from shelfsync.store.feed_states import list_numeric_columns, list_template_columns
from shelfsync.store.filtered_rows import FilteredRow

MAX_SKU_LENGTH = 255
MAX_TITLE_LENGTH = 255
MAX_NUMBER_COLUMNS = 10
FILTERED_OUT_FLAG = 1 << 30
# Set for a record that has values but no SKU.
MISSING_SKU_FLAG = 1 << 31

_EVIDENCE_BITS_PER_COLUMN = 3
_COLUMN_EVIDENCE_MASK = 0b111
_SCIENTIFIC_NOTATION_PATTERN = re.compile(r"\d[.,]\d+E\+\d+")
_SKU_LIKE_PATTERN = re.compile(r"(?=.*\d)\S+|[A-Z_-]+")


class RowNormalizer:
    """Normalizes the records of `table`. `is_known_sku` returns whether the feed has ever listed a SKU."""

    def __init__(
        self, config: Config, feed: Feed, table: FeedTable, is_known_sku: Callable[[str], bool]
    ) -> None:
        match_by = config.get_key_field(feed)
        if match_by not in feed.columns:
            raise ConfigError(f'shop.match_by is "{match_by}", so map a {match_by} column.')
        headers = table.headers
        cell_keys = build_cell_keys(headers)
        self._table = table
        self.is_catalog = bool(feed.enriches)
        self._layout = table.layout if isinstance(table, DelimitedTable) else None
        self._column_count = len(headers)
        self.is_known_sku = is_known_sku
        self._sku_prefix = feed.sku_prefix
        self._matches_by_barcode = match_by == "barcode"
        self._get_barcode_key = get_standard_barcode_key if feed.enriches else get_barcode_key
        self._sku_indexes = [get_column_index(column, headers) for column in feed.list_columns(match_by)]
        self._non_item_detector = NonItemDetector(
            feed, table, self._sku_indexes[0], lambda key: is_known_sku(feed.sku_prefix + key)
        )
        self._filters = list(iter_row_filters(feed, headers))
        self.digital_form_filter = build_digital_form_filter(feed, headers) if table.is_onix else None
        self._filters += filter(None, [self.digital_form_filter])
        self._cell_keys = cell_keys
        self._transformer = CellTransformer(feed, headers) if feed.transforms else None
        self._barcode_indexes = list_column_indexes(feed.list_columns("barcode"), headers)
        self._title_indexes = list_column_indexes(feed.list_columns("title"), headers)
        self.image_cell_keys = {
            cell_keys[index] for index in list_column_indexes(feed.list_columns("image"), headers)
        }

        mapped_indexes = list_column_indexes(feed.list_required_columns(), headers)
        money_variant_indexes = list_money_variant_indexes(feed, headers)
        used_indexes = {
            *mapped_indexes,
            *money_variant_indexes,
            *chain(*list_sale_date_indexes(feed, headers).values()),
            *_list_matching_column_indexes(list_template_columns(config), cell_keys),
        }
        used_headers = [headers[index] for index in used_indexes]
        used_indexes.update(
            map(headers.index, list_supply_columns(headers, used_headers, is_onix=table.is_onix))
        )
        if self.digital_form_filter:
            used_indexes.add(self.digital_form_filter.column_index)
        # Only a difference in these columns counts as a change.
        self.used_column_indexes = sorted(used_indexes)
        used_keys = {MALFORMED_ROW_KEY, *(normalize_header(cell_keys[index]) for index in used_indexes)}
        self._is_used_key = lru_cache(maxsize=5000)(lambda cell_key: normalize_header(cell_key) in used_keys)

        # Sorted by key, so that the stored row does not depend on the column order.
        self._stored_columns = sorted(
            (key, index)
            for index, key in enumerate(cell_keys)
            if headers[index].strip() or index in mapped_indexes
        )
        # Unmapped columns without a header, whose cells are stored only if they are not empty.
        self._unnamed_columns = [
            (key, index) for index, key in enumerate(cell_keys) if (key, index) not in self._stored_columns
        ]

        mapped_number_columns = [column for field in NUMBER_FIELDS for column in feed.list_columns(field)]
        number_indexes = list_column_indexes(mapped_number_columns, headers)
        number_indexes += _list_matching_column_indexes(list_numeric_columns(config), cell_keys)
        number_indexes += money_variant_indexes
        # The cell key, column index and evidence bit offset of each column whose separator is inferred.
        self.number_columns = [
            (cell_keys[index], index, _EVIDENCE_BITS_PER_COLUMN * position)
            for position, index in enumerate(list(dict.fromkeys(number_indexes))[:MAX_NUMBER_COLUMNS])
        ]
        self._number_field_by_index = {
            index: field
            for field in NUMBER_FIELDS
            for index in list_column_indexes(feed.list_columns(field), headers)
        }
        self._get_separator_evidence = (
            _get_workbook_separator_evidence if table.is_workbook else _get_cell_separator_evidence
        )

    def normalize_record(self, record: FeedRecord) -> tuple[str, Cells, int]:
        """Return the record's SKU, its cells to store, and its evidence. The SKU is blank for a non-item."""
        cells, error_message = record.cells, record.error_message
        if (
            len(cells) == 1
            and is_comment_or_footer(cells)
            and (self._column_count > 1 or cells[0].startswith(("#", "```")))
        ):
            return "", {}, 0
        if len(cells) < self._column_count or record.warning_message:
            cells = self._pad_cells(cells)
            if record.warning_message == STRAY_QUOTE_WARNING:
                cells[self._sku_indexes[0]] = cells[self._sku_indexes[0]].removeprefix('"')

        evidence = 0
        if self._filters and not error_message and self._find_failed_filter(cells):
            if record.notice is None:
                return "", {}, FILTERED_OUT_FLAG
            record.notice = self._convert_filtered_notice(record.notice, cells)
            evidence = FILTERED_OUT_FLAG

        sku = self._read_sku(self._realign_sku_cell(cells) if error_message else cells)
        if not sku:
            return "", {}, MISSING_SKU_FLAG if sku is None and self._has_item_values(cells) else 0

        # These messages are stored in `feed_rows`, so rewording one makes its rows look changed.
        if "E+" in sku and _SCIENTIFIC_NOTATION_PATTERN.search(sku):
            error_message = "the SKU was ruined by a spreadsheet: ask for the column as text"
        if not sku.isprintable() and (escaped_sku := _escape_sku(sku)) != sku:
            sku, error_message = escaped_sku, error_message or "the SKU contains a control character"
        if record.first_and_last_line_cells and self._has_other_known_sku(record, sku):
            error_message = "two stray quotes have joined it with rows of other SKUs"
        if error_message:
            row_text = (self._layout.delimiter if self._layout else ", ").join(cells[: len(record.cells)])
            return sku, {MALFORMED_ROW_KEY: f"{error_message}: {quote_truncated(row_text)}"}, 0

        row = {key: cells[index] for key, index in self._stored_columns}
        if self._unnamed_columns:
            row |= {key: cells[index] for key, index in self._unnamed_columns if cells[index]}
        extra_cells = record.extra_cells
        if extra_cells:
            row = {key: extra_cells[key] for key in filterfalse(self._is_used_key, extra_cells)} | row
        for cell_key, index, bit_offset in self.number_columns:
            cell = cells[index]
            if self._transformer:
                cell = self._transformer.transform_cell(
                    cell, cell_key, self._number_field_by_index.get(index, "")
                )
            evidence |= self._get_separator_evidence(cell) << bit_offset
        return sku, row, evidence

    def build_filtered_row(self, record: FeedRecord) -> FilteredRow | None:
        """Return what `explain` needs about a record with `FILTERED_OUT_FLAG`, or None if it has no SKU."""
        cells = self._pad_cells(record.cells)
        sku = self._read_sku(cells)
        failed_filter = self._find_failed_filter(cells)
        if not sku or not failed_filter:
            return None
        barcode = cells[self._barcode_indexes[0]] if self._barcode_indexes else ""
        title = cells[self._title_indexes[0]] if self._title_indexes else ""
        value = _quote_cell(cells[failed_filter.column_index])
        reason = f"{failed_filter.setting}, as its {failed_filter.column} is {value}"
        return FilteredRow(sku, barcode[:MAX_TITLE_LENGTH], title[:MAX_TITLE_LENGTH], reason)

    def get_used_cells(self, row: Cells) -> Cells:
        """Return the row's non-blank used cells, normalized so that two rows can be compared."""
        used_cells = {}
        for cell_key in filter(self._is_used_key, row):
            text = row[cell_key].strip()
            if text:
                used_cells[normalize_header(cell_key)] = text
        return used_cells

    def get_evidence_by_column(self, evidence: int) -> dict[str, int]:
        """Split `evidence` into the decimal separator flags of each number column."""
        return {
            normalize_header(cell_key): (evidence >> bit_offset) & _COLUMN_EVIDENCE_MASK
            for cell_key, _, bit_offset in self.number_columns
        }

    def _pad_cells(self, cells: list[str]) -> list[str]:
        return cells + [""] * (self._column_count - len(cells))

    def _has_item_values(self, cells: list[str]) -> bool:
        """Return whether a used cell is neither blank nor 0, in a row that is not a comment or footer."""
        has_values = any(cells[index].strip() for index in self.used_column_indexes if cells[index] != "0")
        return has_values and not is_comment_or_footer(cells)

    def _has_other_known_sku(self, record: FeedRecord, sku: str) -> bool:
        """Return whether the first or last line of a multi-line record is the row of another known SKU."""
        for line_cells in record.first_and_last_line_cells:
            line_sku = self._read_sku(self._pad_cells([cell.strip('"') for cell in line_cells]))
            if line_sku and line_sku != sku and self.is_known_sku(line_sku):
                return True
        return False

    def _realign_sku_cell(self, cells: list[str]) -> list[str]:
        """Return the cells of an overlong row, shifted left until the SKU cell looks like a SKU.

        A surplus delimiter before that cell shifts it right. An unrecognized SKU would count as removed.
        """
        sku_index = self._sku_indexes[0]
        if sku_index > 0:
            expected_count = max(self._layout.cell_count if self._layout else 0, self._column_count)
            for shift in range(len(cells) - expected_count + 1):
                if _SKU_LIKE_PATTERN.fullmatch(cells[sku_index + shift]):
                    return cells[shift:]
        return cells

    def _read_sku(self, cells: list[str]) -> str | None:
        """Return the row's SKU: None if it lacks one, and "" if the row is no item."""
        sku = clean_code_cell(cells[self._sku_indexes[0]])
        if not sku or len(sku) > MAX_SKU_LENGTH:
            return None
        if self._non_item_detector.is_non_item(sku, cells):
            return ""
        if self._transformer:
            sku = self._transform_key(cells, self._transformer)
            if not sku or len(sku) > MAX_SKU_LENGTH:
                return None
        elif len(self._sku_indexes) > 1:
            sku = "-".join(clean_code_cell(cells[index]) for index in self._sku_indexes)
        if self._matches_by_barcode:
            return self._get_barcode_key(sku) or None
        # The repair would remove control characters, and so turn an invalid SKU into another item's.
        if not sku.isascii() and min(sku) >= " ":
            sku = self._resolve_sku_spelling(sku)
        return self._sku_prefix + sku

    def _transform_key(self, cells: list[str], transformer: CellTransformer) -> str:
        """Return the row's SKU or barcode after the feed's transforms."""
        field = "barcode" if self._matches_by_barcode else "sku"
        key = "-".join(
            clean_code_cell(transformer.transform_cell(cells[index], self._cell_keys[index], field))
            for index in self._sku_indexes
        )
        return key if self._matches_by_barcode else transformer.transform_sku(key)

    def _resolve_sku_spelling(self, sku: str) -> str:
        """Return the spelling of a non-ASCII SKU that the feed has listed before, or else the repaired one.

        Neither mojibake nor a differently detected encoding may turn an item into another.
        """
        repaired_sku = repair_text(sku)
        spellings = dict.fromkeys([sku, repaired_sku, *self._table.list_alternative_decodings(sku)])
        if len(spellings) > 1:
            for spelling in spellings:
                if self.is_known_sku(self._sku_prefix + spelling):
                    return spelling
        return repaired_sku

    def _convert_filtered_notice(self, notice: UpdateNotice, cells: list[str]) -> UpdateNotice:
        """Return the notice to apply for an update record that fails a filter.

        This is a deletion, unless the record omits each failed column, whose stored value may still pass.
        """
        failed_filters = [row_filter for row_filter in self._filters if row_filter.is_excluded(cells)]
        if all(
            self._table.headers[failed.column_index] in notice.unchanged_columns for failed in failed_filters
        ):
            return notice._replace(kind="amend")
        return UpdateNotice("delete")

    def _find_failed_filter(self, cells: list[str]) -> RowFilter | None:
        """Return the first `only` or `skip` filter that excludes the row, or None."""
        for row_filter in self._filters:
            if row_filter.is_excluded(cells):
                return row_filter
        return None


def _escape_sku(sku: str) -> str:
    """Return `sku` with all control characters escaped, including tabs and line breaks."""
    return escape_control_characters(sku).replace("\t", "\\t").replace("\n", "\\n")


def _list_matching_column_indexes(headers: list[str], cell_keys: list[str]) -> list[int]:
    """Return the indexes of the `cell_keys` that match any of `headers`."""
    normalized_headers = set(map(normalize_header, headers))
    return [index for index, key in enumerate(cell_keys) if normalize_header(key) in normalized_headers]


@lru_cache(maxsize=50_000)
def _get_cell_separator_evidence(cell: str) -> int:
    return get_separator_evidence(clean_code_cell(cell))


@lru_cache(maxsize=50_000)
def _get_workbook_separator_evidence(cell: str) -> int:
    """Number cells are converted with a point and no comma, which is no evidence about the text cells."""
    return _get_cell_separator_evidence(cell) & (~0 if "," in cell else ~DECIMAL_POINT_FLAG)


@lru_cache(maxsize=5000)
def _quote_cell(cell: str) -> str:
    return quote_truncated(clean_text_cell(cell))

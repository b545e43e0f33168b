"""Detects a file's format and opens its table, also inside gzip, zip or a workbook."""

import gzip
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from fnmatch import fnmatch
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, cast

from msgspec import structs

from shelfsync.config.feeds import MONEY_FIELDS
from shelfsync.core.errors import InvalidFeedError
from shelfsync.feeds.archive import BYTES_PER_MEGABYTE
from shelfsync.feeds.columns import list_missing_columns
from shelfsync.feeds.formats.column_locator import ColumnLocator
from shelfsync.feeds.formats.decoding import BLOCK_BYTES, TextDecoder, read_blocks, validate_unpacked_size
from shelfsync.feeds.formats.delimited import DelimitedTable
from shelfsync.feeds.formats.sheet_union import ALL_SHEETS, write_sheet_union
from shelfsync.feeds.formats.table import ByteCounter, FeedTable
from shelfsync.feeds.formats.tree import TreeTable

MAX_ZIP_MEMBERS = 50
# The prefix of the temporary directory that holds a zip file or a workbook while it is read.
UNPACK_DIRECTORY_PREFIX = "unpacked."

_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_MAGIC = b"PK\x03\x04"
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_PDF_MAGIC = b"%PDF"
_ZIP_ENCRYPTED_FLAG = 1
_HTML_START_PATTERN = re.compile(
    rb"(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+"
    rb"<(!doctype html|(html|head|body|h1|div|br|p|b|meta|script|title)[\s/>])",
    re.IGNORECASE | re.DOTALL,
)
_XML_START_PATTERN = re.compile(rb"<[?!]|<[^<>;,|\s]+(\s[^<>]*)?(>\s*(<|\Z)|\Z)")
_JSON_START_PATTERN = re.compile(rb'\[\s*([{\[\]"]|\Z)|\{\s*(["}]|\Z)')
# Comments, or the opening fence of a Markdown code block.
_PREAMBLE_PATTERN = re.compile(rb"(?:(?://[^\n]*+|#[^\n]*+|/\*.*?\*/|(```|~~~)[`~]*+\w*+)\s*+)++", re.DOTALL)
_EXCEL_2003_NAMESPACE = b"urn:schemas-microsoft-com:office:spreadsheet"

TableOpenersByName = dict[str, Callable[[], FeedTable]]


class _TableCandidate(NamedTuple):
    missing_column_count: int
    name: str
    table: FeedTable


@contextmanager
def open_table(
    file: IO[bytes], locator: ColumnLocator, temporary_directory: Path | None = None
) -> Iterator[FeedTable]:
    """Yield the table in `file`. Of several sheets or zip members, choose the one with the most columns.

    Raise `InvalidFeedError` if no table is usable, or if two match the feed's columns equally well.
    """
    with ExitStack() as stack:
        reader = _ContainerReader(locator, stack, temporary_directory)
        setting, openers = reader.list_tables(file)
        if setting == "sheet" and len(openers) > 1 and locator.may_combine_sheets():
            openers = reader.combine_sheets() or openers
        candidates = []
        errors = []
        for name, open_candidate in openers.items():
            try:
                table = open_candidate()
                candidates.append(_TableCandidate(locator.count_missing_columns(table), name, table))
            except InvalidFeedError as error:
                errors.append(InvalidFeedError(f"in {name!r}, {error}") if len(openers) > 1 else error)
        if not candidates:
            raise (
                errors[0]
                if errors
                else InvalidFeedError(f"no table in the file matches the feed's {setting}")
            )
        best, *others = sorted(candidates, key=lambda candidate: candidate.missing_column_count)
        is_ambiguous = others and others[0].missing_column_count == best.missing_column_count
        if is_ambiguous and not locator.allows_ambiguous_table:
            raise InvalidFeedError(
                f"both {best.name!r} and {others[0].name!r} in the file could be the feed: "
                f"choose with {setting}"
                + (f', or read all with sheet = "{ALL_SHEETS}"' if setting == "sheet" else "")
            )
        if len(openers) > 1:
            best.table.selector_settings[setting] = best.name
        best.table.input_counter = reader.input_counter
        yield best.table


class _ContainerReader:
    """Unpacks a file. All that it opens is closed by `stack`."""

    def __init__(self, locator: ColumnLocator, stack: ExitStack, temporary_directory: Path | None) -> None:
        self._locator = locator
        self._feed = locator.feed
        self._stack = stack
        self._temporary_directory = temporary_directory
        self.input_counter = ByteCounter()
        self._csv_paths_by_sheet: dict[str, Path] = {}

    def list_tables(self, file: IO[bytes]) -> tuple[str, TableOpenersByName]:
        """Return the name of the setting that selects among the file's tables, and an opener for each."""
        if _has_magic(file, (_GZIP_MAGIC, _ZIP_MAGIC)):
            self._stack.enter_context(_translate_decompression_errors())
        if _has_magic(file, _GZIP_MAGIC):
            file = cast(IO[bytes], self._stack.enter_context(gzip.GzipFile(fileobj=file)))
        if _has_magic(file, _PDF_MAGIC):
            raise InvalidFeedError("the file is a PDF document: ask for CSV, XML, JSON or a workbook")
        if _has_magic(file, _XLS_MAGIC):
            return self._list_sheets(self._copy_to_disk(file), is_zip=False)
        if not _has_magic(file, _ZIP_MAGIC):
            return "", {"": partial(self._open_text_table, file)}

        path = self._copy_to_disk(file)
        zip_file = self._stack.enter_context(zipfile.ZipFile(path))
        if any(member.flag_bits & _ZIP_ENCRYPTED_FLAG for member in zip_file.infolist()):
            raise InvalidFeedError("the file is a zip with a password: ask for one without")
        if _is_workbook(zip_file):
            return self._list_sheets(path, is_zip=True)
        names = _list_zip_members(zip_file, self._feed.zip_member)
        if len(names) == 1 and names[0].lower().endswith((".xlsx", ".xls", ".ods")):
            member = self._open_member(zip_file, names[0])
            is_zip = _has_magic(member, _ZIP_MAGIC)
            return self._list_sheets(self._copy_to_disk(member), is_zip=is_zip)
        return "zip_member", {name: partial(self._open_member_table, zip_file, name) for name in names}

    def _open_member(self, zip_file: zipfile.ZipFile, name: str) -> IO[bytes]:
        validate_unpacked_size(zip_file.getinfo(name).file_size, self._feed)
        return self._stack.enter_context(zip_file.open(name))

    def _open_member_table(self, zip_file: zipfile.ZipFile, name: str) -> FeedTable:
        return self._open_text_table(self._open_member(zip_file, name))

    def _open_text_table(self, file: IO[bytes]) -> FeedTable:
        """Open `file` as XML, JSON or delimited text, according to its first bytes."""
        feed, locator = self._feed, self._locator
        blocks = self._read_blocks(file)
        first_block = next(blocks, b"")
        blocks = chain([first_block], blocks)
        # Without its BOM and NUL bytes, the start of a UTF-16 file matches the same patterns as UTF-8.
        prefix = first_block[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").strip()
        if _HTML_START_PATTERN.match(prefix):
            raise InvalidFeedError("the file is an HTML page, not a feed: check the address and the login")
        if _XML_START_PATTERN.match(prefix):
            if _EXCEL_2003_NAMESPACE in prefix and not feed.records:
                raise InvalidFeedError(
                    "the file is an Excel 2003 XML spreadsheet: have it saved as xlsx or CSV"
                )
            return self._open_xml_table(blocks)
        _reject_json_with_preamble(first_block)
        decoder = TextDecoder(blocks, feed.encoding, locator.encoding_cache)
        if _JSON_START_PATTERN.match(prefix):
            from shelfsync.feeds.formats.json_document import JsonDocument

            document = JsonDocument(decoder)
            return TreeTable(document, *locator.detect_record_and_column_paths(document.sample))
        return DelimitedTable(decoder, feed, locator.detect_layout)

    def _open_xml_table(self, blocks: Iterator[bytes]) -> FeedTable:
        from shelfsync.feeds.formats.bmecat import BmecatTable, find_bmecat_record_path
        from shelfsync.feeds.formats.onix import OnixTable, is_onix_document
        from shelfsync.feeds.formats.xml_document import XmlDocument

        feed, locator = self._feed, self._locator
        document = XmlDocument(blocks, feed.encoding)
        if is_onix_document(document) and not feed.records:
            return OnixTable(document, locator.list_column_paths(), has_only_changes=feed.changes_only)
        if record_path := find_bmecat_record_path(document.sample, feed.records):
            return BmecatTable(
                document, record_path, locator.list_bmecat_column_paths(document.sample, record_path)
            )
        return TreeTable(document, *locator.detect_record_and_column_paths(document.sample))

    def _list_sheets(self, path: Path, *, is_zip: bool) -> tuple[str, TableOpenersByName]:
        """Convert the workbook's sheets to CSV, and return them like `list_tables`.

        `is_zip` comes from the magic bytes. `zipfile.is_zipfile` checks the end of the file, where an xls
        file may embed a zip.
        """
        from shelfsync.feeds.formats.workbook import ConversionOptions, convert_sheets_to_csv

        feed = self._feed
        if is_zip:
            with zipfile.ZipFile(path) as zip_file:
                validate_unpacked_size(sum(member.file_size for member in zip_file.infolist()), feed)
        sheet_names = [feed.sheet] if isinstance(feed.sheet, str) else feed.sheet or []
        options = ConversionOptions(
            is_zip,
            [name for name in sheet_names if name not in ("", ALL_SHEETS)],
            feed.delimiter or ",",
            feed.max_unpacked_mb * BYTES_PER_MEGABYTE,
            self._locator.get_mapped_columns(),
            [column for field in MONEY_FIELDS for column in feed.list_columns(field)],
        )
        csv_paths = self._csv_paths_by_sheet = convert_sheets_to_csv(path, options)
        if isinstance(feed.sheet, list) and (
            missing_names := list_missing_columns(feed.sheet, list(csv_paths))
        ):
            raise InvalidFeedError(f"the workbook lacks the sheet {missing_names[0]!r}, which sheet lists")
        validate_unpacked_size(sum(csv_path.stat().st_size for csv_path in csv_paths.values()), feed)
        return "sheet", {
            name: partial(self._open_sheet_table, csv_path) for name, csv_path in csv_paths.items()
        }

    def combine_sheets(self) -> TableOpenersByName:
        """Return an opener for the union of the sheets that the locator selects, or {} if it selects none."""
        tables = {}
        for name, csv_path in self._csv_paths_by_sheet.items():
            # A sheet that is empty or no table has no rows to lose.
            with suppress(InvalidFeedError):
                tables[name] = self._open_sheet_table(csv_path)
        names = self._locator.select_sheets_to_combine(tables)
        if not names:
            return {}
        sheets = [(self._csv_paths_by_sheet[name], tables[name].layout) for name in names]
        union_path = sheets[0][0].with_name("union.csv")
        write_sheet_union(sheets, union_path, has_header=any(sheets[0][1].headers))
        table = self._open_sheet_table(union_path)
        table.selector_settings["sheet"] = ALL_SHEETS
        table.sheet_names = names
        return {ALL_SHEETS: lambda: table}

    def _open_sheet_table(self, csv_path: Path) -> DelimitedTable:
        decoder = TextDecoder(self._read_blocks(self._stack.enter_context(csv_path.open("rb"))), "utf-8")
        feed = structs.replace(self._feed, backslash_quotes=False)
        table = DelimitedTable(decoder, feed, self._locator.detect_layout)
        table.is_workbook = True
        return table

    def _read_blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        blocks = self._stack.enter_context(closing(read_blocks(file, self._feed)))
        return map(self.input_counter.count_block, blocks)

    def _copy_to_disk(self, file: IO[bytes]) -> Path:
        """Copy the stream to a temporary file, because a zip file or a workbook needs random access."""
        directory = self._stack.enter_context(
            tempfile.TemporaryDirectory(prefix=UNPACK_DIRECTORY_PREFIX, dir=self._temporary_directory)
        )
        path = Path(directory) / "file"
        with path.open("wb") as output_file:
            while chunk := file.read(BLOCK_BYTES):
                output_file.write(chunk)
                validate_unpacked_size(output_file.tell(), self._feed)
        return path


def _reject_json_with_preamble(first_block: bytes) -> None:
    """Raise `InvalidFeedError` for JSON after a comment or a fence, which would otherwise be read as CSV."""
    text = first_block[:65_536].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").lstrip()
    preamble = _PREAMBLE_PATTERN.match(text)
    if preamble and _JSON_START_PATTERN.match(text, preamble.end()):
        cause = "inside a Markdown code fence" if preamble[1] else "after a comment"
        raise InvalidFeedError(f"the file has JSON {cause}, which JSON does not allow: ask for plain JSON")


def _is_workbook(zip_file: zipfile.ZipFile) -> bool:
    names = set(zip_file.namelist())
    return bool({"xl/workbook.xml", "xl/workbook.bin"} & names) or {"mimetype", "content.xml"} <= names


def _list_zip_members(zip_file: zipfile.ZipFile, pattern: str | None) -> list[str]:
    """Return the names that match `pattern`, excluding directories and hidden files."""
    names = [
        name
        for name in zip_file.namelist()
        if not name.endswith("/") and not Path(name).name.startswith(".")
        if fnmatch(name, pattern or "*") or name == pattern
    ]
    if len(names) > MAX_ZIP_MEMBERS:
        raise InvalidFeedError(f"the zip holds over {MAX_ZIP_MEMBERS} files: choose with zip_member")
    return names


def _has_magic(file: IO[bytes], magic: bytes | tuple[bytes, ...]) -> bool:
    return cast(io.BufferedReader, file).peek(4).startswith(magic)


@contextmanager
def _translate_decompression_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError) as error:
        raise InvalidFeedError(f"the file is cut off or damaged ({error})") from None

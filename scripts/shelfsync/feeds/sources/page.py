"""Splits one page of an API into its records and the values around them, and joins pages into one file."""

import codecs
import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import msgspec
from xxhash import xxh3_64_intdigest

from shelfsync.config.feeds import Feed

PageFormat = Literal["json", "xml", "csv", "html", "binary"]

_MAX_ENVELOPE_DEPTH = 5
# An object with more members than this holds records by key.
_MAX_ENVELOPE_MEMBERS = 40
_RECORD_LIST_NAMES = ("data", "items", "products", "results", "records", "articles", "value")
_HTML_PATTERN = re.compile(rb"<(!doctype html|html|head|body)\b", re.IGNORECASE)
_JSON_PATTERN = re.compile(rb'\[\s*[{\[\]"]|\{\s*["}]')

# These match "PATH=VALUE".
_ERROR_VALUE_PATTERN = re.compile(r"([^=]*/)?@?(errors?|fault)(/[^=]*)?=(?!(0|false)?\Z)", re.IGNORECASE)
_FAILURE_STATUS_PATTERN = re.compile(
    r"([^=]*/)?@?((success|ok)=(false|0)|(status|result|code|status_?code)=(error|fail.*|40[13]|429|5\d\d))\Z",
    re.IGNORECASE,
)

_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class PageError(ValueError):
    """A page is unusable. The message continues "page N ..."."""


def detect_page_format(content: bytes) -> PageFormat:
    """Return the format of a page from the first bytes of `content`."""
    prefix = content[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    if b"\0" in prefix or prefix.startswith((b"\x1f\x8b", b"PK\x03\x04", b"%PDF")):
        return "binary"
    if prefix.startswith(b"<"):
        return "html" if _HTML_PATTERN.match(prefix) else "xml"
    return "json" if _JSON_PATTERN.match(prefix) else "csv"


class Page:
    """One response. Raises `PageError` if it is malformed, or does not continue `first_page`."""

    def __init__(
        self, content: bytes, headers: Mapping[str, str], feed: Feed, first_page: "Page | None" = None
    ) -> None:
        self.format = detect_page_format(content)
        self.headers = headers
        self.is_json_lines = False
        # The scalars outside the record lists, by path. Null is "".
        self.values: dict[str, str] = {}
        # Each list that may hold the records, by path.
        self.lists: dict[str, list[Any]] = {}
        self._content = content.removeprefix(codecs.BOM_UTF8)
        self._is_first = first_page is None
        self._header_row: list[str] = []
        self._xml_root: Any = None
        if self.format in ("html", "binary"):
            description = "an HTML page" if self.format == "html" else "a binary file"
            raise PageError(f"is {description}, but only JSON, XML and CSV pages can be joined")
        is_blank = not self._content or self._content.isspace()
        if first_page and not is_blank and self.format != first_page.format:
            raise PageError(f"is not {first_page.format.upper()}, as page 1 is")
        if self.format == "json":
            self._parse_json()
        elif self.format == "xml":
            self._parse_xml(feed.encoding)
        else:
            self._parse_csv(feed, first_page)
        self.records_path: str = first_page.records_path if first_page else self._find_records_path(feed)
        if first_page and first_page.is_json_lines and not (is_blank or self.is_json_lines):
            self._read_single_json_line(first_page)
        self.records = self.lists.get(self.records_path, [])
        if first_page and not is_blank and not self.records:
            self._validate_empty_page(first_page)

    def get_value(self, path: str) -> str:
        """Return the value at `path` in the body, else the response header of that name, else ""."""
        path = path.strip("/")
        return self.values.get(path) or self.values.get(path.replace(".", "/")) or self.headers.get(path, "")

    def compute_record_digests(self) -> set[int]:
        if self._xml_root is None:
            return set(map(xxh3_64_intdigest, self.records))
        return {xxh3_64_intdigest(_serialize_element(record)) for record in self.records}

    def render_part(self) -> bytes:
        """Return this page's part of the joined file. The JSON reader accepts consecutive documents."""
        if self._xml_root is None:
            return self._content if self._content.endswith(b"\n") else self._content + b"\n"
        if self._is_first:
            return _serialize_element(self._xml_root).rpartition(b"</")[0]
        return b"\n".join(map(_serialize_element, self._xml_root))

    def render_file_end(self) -> bytes:
        """Return what follows the last part of a file that starts with this page."""
        if self._xml_root is None:
            return b""
        return b"</" + _serialize_element(self._xml_root).rpartition(b"</")[2]

    def _find_records_path(self, feed: Feed) -> str:
        """Return the outermost list on the path `feed.records`, or else the most likely list."""
        configured_path = (feed.records or "").strip("/") + "/"

        def rank_path(path: str) -> tuple[bool, bool, bool, int, int]:
            records = self.lists[path]
            # In XML, each single element is a list too.
            has_records = len(records) > (self.format == "xml")
            return (
                bool(feed.records) and configured_path.startswith(f"{path}/"),
                has_records,
                has_records and path.rpartition("/")[2].lower() in _RECORD_LIST_NAMES,
                len(records),
                path.count("/"),
            )

        return max(self.lists, key=rank_path, default="")

    def _validate_empty_page(self, first_page: "Page") -> None:
        """Raise `PageError` if this page is an error report, which must not count as the end of the list."""
        if self.format == "xml":
            is_valid = self._xml_root.tag == first_page._xml_root.tag
        else:
            is_valid = self.records_path in self.lists or self.values.get(self.records_path) == ""
        entries = [f"{path}={len(records)}" for path, records in self.lists.items()]
        entries += (f"{path}={value}" for path, value in self.values.items())
        patterns = (_ERROR_VALUE_PATTERN, _FAILURE_STATUS_PATTERN)
        if not is_valid or any(pattern.match(entry) for pattern in patterns for entry in entries):
            raise PageError(f"has an error or other content instead of the records at /{self.records_path}")

    def _read_single_json_line(self, first_page: "Page") -> None:
        """Take this page's only object as a record, if it shares a key with a record of `first_page`."""
        with suppress(msgspec.DecodeError):
            if _decode_object(self._content).keys() & _decode_object(first_page.records[0]).keys():
                self.lists, self.values = {"": [self._content.strip()]}, {}

    def _parse_json(self) -> None:
        decoder = msgspec.json.Decoder(msgspec.Raw)
        try:
            try:
                document = decoder.decode(self._content)
            except msgspec.DecodeError:
                self.lists[""] = decoder.decode_lines(self._content)
                self.is_json_lines = True
                return
            try:
                self._collect_json("", document, 0)
            except (msgspec.DecodeError, UnicodeDecodeError):
                # The loader detects the encoding. Here only ASCII names and values matter.
                self._collect_json("", decoder.decode(self._content.decode(errors="replace")), 0)
        except (msgspec.DecodeError, RecursionError):
            raise PageError("is cut off or malformed JSON") from None

    def _collect_json(self, path: str, value: msgspec.Raw, depth: int) -> None:
        first_byte = _get_first_byte(value)
        if first_byte == b"[":
            items = _decode_array(value)
            if path.lower().endswith("links"):
                for link in msgspec.json.decode(value):
                    if isinstance(link, dict) and link.get("rel") == "next":
                        self.values[f"{path}[rel='next']/href"] = str(link.get("href") or "")
            elif not items or _get_first_byte(items[0]) in b"{[":
                self.lists[path] = items
        elif first_byte == b'"':
            self.values[path] = msgspec.json.decode(value).strip()
        elif first_byte != b"{":
            self.values[path] = "" if first_byte == b"n" else bytes(value).decode()
        elif depth < _MAX_ENVELOPE_DEPTH:
            members = _decode_object(value)
            is_keyed_list = len(members) > _MAX_ENVELOPE_MEMBERS
            if not is_keyed_list:
                list_count = len(self.lists)
                for key, member in members.items():
                    self._collect_json(f"{path}/{key}" if path else key, member, depth + 1)
                is_keyed_list = len(self.lists) == list_count and path.lower() in _RECORD_LIST_NAMES
            if is_keyed_list:
                self.lists[path] = [key.encode() + bytes(member) for key, member in members.items()]

    def _parse_xml(self, encoding: str | None) -> None:
        from lxml import etree

        parser = etree.XMLParser(
            encoding=encoding and "utf-8",
            resolve_entities="internal",  # type: ignore[arg-type]
            no_network=True,
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
        )
        try:
            # libxml2 does not know all of Python's encodings.
            content = self._content.decode(encoding).encode() if encoding else self._content
            self._xml_root = etree.fromstring(content.lstrip(), parser)
        except (etree.XMLSyntaxError, UnicodeError):
            raise PageError("is cut off or malformed XML") from None
        # Without any text, an empty root would be serialized with no end tag.
        self._xml_root.text = self._xml_root.text or "\n"
        self._collect_xml(_get_local_name(self._xml_root.tag), self._xml_root, 0)

    def _collect_xml(self, path: str, element: Any, depth: int) -> None:
        for name, value in element.items():
            self.values[f"{path}/@{_get_local_name(name)}"] = value.strip()
        if not len(element):
            self.values[path] = (element.text or "").strip()
        children_by_name = defaultdict(list)
        for child in element.iterchildren("*") if depth < _MAX_ENVELOPE_DEPTH else ():
            name = _get_local_name(child.tag)
            if name != "link" or not child.get("rel"):
                children_by_name[name].append(child)
            elif child.get("rel") == "next":
                self.values[f"{path}/link[@rel='next']/@href"] = child.get("href", "")
        for name, children in children_by_name.items():
            if len(children[0]) or children[0].keys():
                self.lists[f"{path}/{name}"] = children
            if len(children) == 1:
                self._collect_xml(f"{path}/{name}", children[0], depth + 1)

    def _parse_csv(self, feed: Feed, first_page: "Page | None") -> None:
        # Latin-1 maps each byte to one character, so the offsets are those of the bytes.
        file = io.StringIO(self._content.decode("latin-1"), newline="")
        delimiter = feed.delimiter or max("\t|;,", key=file.readline().count)
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter)
        try:
            first_row = next(reader, [])
            first_row_end = file.tell()
            rows = list(reader)
        except csv.Error:
            raise PageError("is malformed CSV") from None
        self._header_row = first_page._header_row if first_page else first_row
        # `init` maps by number while it does not know the headers, so the row's content decides too.
        has_header = feed.has_header() or not any(cell.strip().isdecimal() for cell in self._header_row)
        if has_header and first_row == self._header_row:
            self._content = self._content[first_row_end:] if first_page else self._content
        elif feed.has_header() and first_row and _has_other_columns(first_row, self._header_row):
            raise PageError("has other columns than page 1")
        else:
            rows.insert(0, first_row)
        # A row of one cell in a wider table is a comment or a footer.
        min_cell_count = min(len(self._header_row), 2) or 1
        self.lists[""] = ["\0".join(row).encode() for row in rows if len(row) >= min_cell_count and any(row)]


def _has_other_columns(first_row: list[str], header_row: list[str]) -> bool:
    """Return whether `first_row` is neither `header_row` nor a data row under it."""
    return len(first_row) != len(header_row) or any(set(first_row) & set(header_row))


def _get_first_byte(value: msgspec.Raw) -> bytes:
    return bytes(memoryview(value)[:1])


def _get_local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def _serialize_element(element: Any) -> bytes:
    """Return `element` as ASCII with character references, which is valid under any `encoding` setting."""
    from lxml import etree

    return etree.tostring(element, with_tail=False)

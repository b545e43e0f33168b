"""Recognizes what a page says about further pages, and refuses a file that is one page of several."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shelfsync.config.feeds import Feed
from shelfsync.core.errors import InvalidFeedError
from shelfsync.core.plurals import format_count
from shelfsync.feeds.archive import BYTES_PER_MEGABYTE
from shelfsync.feeds.sources.page import Page, PageError, detect_page_format

MAX_PAGE_MB = 50
# A larger file is not inspected. An XML tree takes about ten times the file's size in memory.
_MAX_INSPECTED_MB_BY_FORMAT = {"json": MAX_PAGE_MB, "xml": 5, "csv": 5}

# The patterns match names in lower case, without punctuation.
_NOUNS = "(count|items?|records?|results?|elements|entries|products|articles|rows|hits|size)"
_PATTERNS_BY_HINT = {
    "next": re.compile(
        "(odata)?next(page|records)?(url|uri|link|href|cursor|token|offset)?|endcursor|continuation(token)?"
    ),
    "has_more": re.compile("has(more|next)(pages?|items|results)?|more(results|available)?"),
    "total": re.compile(f"(wp)?total{_NOUNS}{{0,2}}|(odata|item|record|product)?count|numfound|nbhits"),
    "page_count": re.compile("(wp)?totalpages?|(num|nb|numberof)?pages|pagecount|lastpage"),
}
_METADATA_NAME_PATTERN = re.compile(
    "(response)?meta(data)?|pagination|paging|pager|page(info)?|links?|info|cursors?|next|header|summary"
)
_RECORD_KEY_PATTERN = re.compile("sku|ean|gtin|isbn|barcode|price|preis|artikelnummer")
_BOOLEAN_PATTERN = re.compile("true|false|1|0", re.IGNORECASE)
_URL_PATTERN = re.compile(r"https?://|[/?]|[\w./-]+\?\w+=")
_EMPTY_VALUES = ("", "false", "0", "-1", "null", "none")


class Hint(NamedTuple):
    """A value of a page, with its path or the name of its response header."""

    path: str
    value: str


class PageHints(NamedTuple):
    """What a page says about the whole list. None means that it does not say."""

    next_page: Hint | None
    has_more: bool | None
    total: int | None
    page_count: int | None

    def describe_missing_pages(self, record_count: int, page_count: int) -> str | None:
        """Return why the list is incomplete after `record_count` records on `page_count` pages, or None."""
        if self.total is not None and self.total > record_count:
            return f"it has {record_count:,} of {format_count(self.total, 'record[s]')}"
        if self.page_count is not None and self.page_count > page_count:
            return f"it has {page_count:,} of {format_count(self.page_count, 'page[s]')}"
        if self.has_more:
            return "it says that there are more records"
        if self.next_page and self.has_more is None:
            return f"{self.next_page.path} names a next page"
        return None


class PartialFileError(InvalidFeedError):
    """A file is one page of several. `suggestions` are values for `pagination`, the most likely first."""

    suggestions: tuple[dict[str, str], ...] = ()


def read_page_hints(page: Page) -> PageHints:
    """Return the hints in the response headers and the body of `page`."""
    hints: dict[str, list[Hint]] = {kind: [] for kind in _PATTERNS_BY_HINT}
    for name, hint in _iter_metadata(page):
        if name == "offset" and re.search("[A-Za-z]", hint.value):
            # An offset that is no number is a cursor.
            hints["next"].append(hint)
        for kind, pattern in _PATTERNS_BY_HINT.items():
            if pattern.fullmatch(name):
                hints[kind].append(hint)

    def get_largest_number(kind: str) -> int | None:
        numbers = (int(hint.value) for hint in hints[kind] if re.fullmatch("[0-9]{1,15}", hint.value))
        return max(numbers, default=None)

    flags = [
        hint.value.lower() in ("true", "1")
        for hint in hints["has_more"]
        if _BOOLEAN_PATTERN.fullmatch(hint.value)
    ]
    next_pages = [hint for hint in hints["next"] if hint.value.lower() not in _EMPTY_VALUES]
    return PageHints(
        next_page=max(next_pages, key=lambda hint: bool(_URL_PATTERN.match(hint.value)), default=None),
        has_more=any(flags) if flags else None,
        total=get_largest_number("total"),
        page_count=get_largest_number("page_count"),
    )


def has_paging_headers(headers: Mapping[str, str]) -> bool:
    """Return whether a response header counts records or pages, or names the next page."""
    return any(
        pattern.fullmatch(name)
        for name, _ in _iter_headers(headers)
        for pattern in _PATTERNS_BY_HINT.values()
    )


def _iter_headers(headers: Mapping[str, str]) -> Iterator[tuple[str, Hint]]:
    for name, value in headers.items():
        if name.lower() == "content-range" and not value.lower().startswith("bytes"):
            yield "total", Hint(name, value.rpartition("/")[2].strip())
        yield _normalize_name(re.sub("(?i)^(x-)?(pagination-)?", "", name)), Hint(name, value.strip())


def _iter_metadata(page: Page) -> Iterator[tuple[str, Hint]]:
    """Yield the headers, and the values beside the record list or in an object such as `meta`, by name."""
    yield from _iter_headers(page.headers)
    if page.records_path not in page.lists:
        return
    list_steps = page.records_path.split("/")
    # In a file of one record, `count` and `pages` are that record's.
    record_paths = {
        path.rpartition("/")[0]
        for path in page.values
        if _RECORD_KEY_PATTERN.fullmatch(_normalize_name(path.rpartition("/")[2]))
    }
    for path, value in page.values.items():
        *parents, name = re.sub(r"\[@?rel='next'\]", "/next", path).split("/")
        while parents and _METADATA_NAME_PATTERN.fullmatch(_normalize_name(parents[-1])):
            if _normalize_name(parents.pop()) == "next" and _normalize_name(name) in ("href", "url", "link"):
                name = "next"
        if parents == list_steps[:-1][: len(parents)] and "/".join(parents) not in record_paths:
            yield _normalize_name(name), Hint(path, value)


def _normalize_name(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def refuse_partial_file(chunks: Iterator[bytes], headers: Mapping[str, str], feed: Feed) -> Iterator[bytes]:
    """Yield `chunks`, then raise `PartialFileError` if they or `headers` show that more pages exist."""
    content = bytearray()
    for chunk in chunks:
        yield chunk
        content += chunk
        page_format = detect_page_format(bytes(content[:4096]))
        is_plain_table = page_format == "csv" and len(content) > 4096
        # A table and a bare JSON array have no values around their records.
        has_no_hints = (is_plain_table or content.startswith(b"[")) and not has_paging_headers(headers)
        if (
            has_no_hints
            or len(content) > _MAX_INSPECTED_MB_BY_FORMAT.get(page_format, 0) * BYTES_PER_MEGABYTE
        ):
            content.clear()
            yield from chunks
            return
    try:
        page = Page(bytes(content), headers, feed)
    except PageError:
        # The loader reports a malformed file, with the line.
        return
    hints = read_page_hints(page)
    if hints.total == sum(map(len, page.lists.values())) and page.format == "json":
        hints = hints._replace(total=None)
    if cause := hints.describe_missing_pages(len(page.records), 1):
        suggestions = _suggest_pagination(page, hints)
        setting = ", ".join(f'{key} = "{value}"' for key, value in suggestions[0].items())
        error = PartialFileError(
            f"the file is one page of several ({cause}): fetch it over HTTP with a setting such as "
            f"pagination = {{ {setting} }}, or set pagination = false if it is complete"
        )
        error.suggestions = suggestions
        raise error


def _suggest_pagination(page: Page, hints: PageHints) -> tuple[dict[str, str], ...]:
    suggestions = []
    if hints.next_page and _URL_PATTERN.match(hints.next_page.value):
        suggestions.append({"next_url": hints.next_page.path})
    elif hints.next_page:
        # `nextPageToken` is usually sent back as `pageToken`.
        name = re.sub(r"(?i)^(x-)?next[_-]?|^@", "", hints.next_page.path.rpartition("/")[2])
        for parameter in dict.fromkeys(filter(None, (name[:1].lower() + name[1:], "cursor", "after"))):
            suggestions.append({"cursor": hints.next_page.path, "cursor_parameter": parameter})
    names = [hint.path.rpartition("/")[2].lstrip("@") for _, hint in _iter_metadata(page)]
    for key, pattern in (
        ("offset_parameter", "offset|skip|start(index|at)?"),
        ("page_parameter", "page(number|no|index)?"),
    ):
        suggestions += ({key: name} for name in names if re.fullmatch(pattern, _normalize_name(name)))
    defaults = ({"page_parameter": "page"}, {"offset_parameter": "offset"})
    return (*suggestions, *(default for default in defaults if default not in suggestions))

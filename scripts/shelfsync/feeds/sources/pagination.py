"""Fetches all pages of an HTTP API as one file, and verifies that they form the whole list."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote, urljoin, urlsplit

import requests

from shelfsync.config.sources import PaginationSettings
from shelfsync.core.errors import FetchTimeoutError, ShelfsyncError, TransientError
from shelfsync.core.plurals import format_count
from shelfsync.core.retries import build_retrier
from shelfsync.feeds.archive import BYTES_PER_MEGABYTE
from shelfsync.feeds.sources.base import CREDENTIAL_NAME_PATTERN, FeedSource
from shelfsync.feeds.sources.http_client import HttpClient, get_origin, read_limited_body, validate_status
from shelfsync.feeds.sources.page import Page, PageError
from shelfsync.feeds.sources.page_hints import MAX_PAGE_MB, PageHints, read_page_hints

MAX_PAGE_ATTEMPTS = 3
MAX_CONSECUTIVE_EMPTY_PAGES = 20
# The loader's limit on rows. It also bounds the memory for record digests.
MAX_RECORDS = 5_000_000

# Some servers answer a page number past the end with one of these.
_OUT_OF_RANGE_STATUS_CODES = (400, 404, 416, 422)
_LINK_PATTERN = re.compile(r"<([^<>]*)>([^<]*)")
_RELATION_PATTERN = re.compile(r""";\s*rel\s*=\s*(?:["']([^"']*)|([^\s,;]*))""", re.IGNORECASE)


def get_link_urls(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the URLs of the `Link` header by relation. `requests` misreads `;` and `rel="next last"`."""
    return {
        relation: url.strip()
        for url, parameters in _LINK_PATTERN.findall(headers.get("Link", ""))
        for quoted, unquoted in _RELATION_PATTERN.findall(parameters)[:1]
        for relation in (quoted or unquoted).lower().split()
    }


class PageReader:
    """Reads the pages that follow `first_response`, with one page in memory at a time."""

    def __init__(self, client: HttpClient, source: FeedSource, first_response: requests.Response) -> None:
        self._client = client
        self._source = source
        self._first_response = first_response
        pagination = source.feed.pagination
        self._settings = pagination if isinstance(pagination, PaginationSettings) else PaginationSettings()
        self._is_numbered = bool(self._settings.page_parameter or self._settings.offset_parameter)
        self._retrier = build_retrier(source.first_retry_seconds, MAX_PAGE_ATTEMPTS)
        # The URL of the last response, after redirects.
        self._response_url = first_response.url
        self._page_count = self._record_count = self._empty_page_count = 0
        self._record_digests: set[int] = set()
        self._last_page_digests: set[int] = set()
        # The lowest total that a page has stated, unless that may be the size of one page.
        self._total: int | None = None

    def iter_chunks(self) -> Iterator[bytes]:
        """Yield the joined file. Raise `ShelfsyncError` unless it has each record once."""
        try:
            yield from self._iter_parts()
        except PageError as error:
            raise ShelfsyncError(f"page {self._page_count + 1:,} {error}") from None

    def _iter_parts(self) -> Iterator[bytes]:
        page = first_page = self._parse_response(self._first_response, None)
        url = self._source.address
        visited_urls = {url}
        while True:
            self._count_records(page)
            hints = self._read_hints(page)
            if page.records or page is first_page:
                yield page.render_part()
            next_url = self._get_next_url(page, hints, url)
            if next_url is None or (next_url == url and not page.records):
                break
            self._validate_next_url(next_url, visited_urls)
            visited_urls.add(next_url)
            is_short = len(page.records) < len(first_page.records)
            may_be_last = self._is_numbered and (is_short or hints.total == self._record_count)
            next_page = self._fetch_page(next_url, first_page, may_be_last)
            if self._is_first_page_probe(next_url) and self._is_repetition(next_page):
                next_url = _set_parameter(url, self._settings.page_parameter or "", "2")
                next_page = self._fetch_page(next_url, first_page, may_be_last)
            if next_page is None or (may_be_last and self._is_repetition(next_page)):
                break
            page, url = next_page, next_url
        self._validate_end(page, hints)
        yield first_page.render_file_end()

    def _is_first_page_probe(self, url: str) -> bool:
        """Return whether `url` asks for page 1 after a response that may have been page 0 or page 1."""
        parameter = self._settings.page_parameter
        if not parameter or self._page_count > 1 or _get_parameter(self._source.address, parameter):
            return False
        return _get_parameter(url, parameter) == "1"

    def _is_repetition(self, page: Page | None) -> bool:
        return page is not None and page.compute_record_digests() == self._last_page_digests

    def _fetch_page(self, url: str, first_page: Page, may_be_past_end: bool) -> Page | None:
        """Return the page at `url`, or None if `may_be_past_end` and the server has no such page."""

        def request_page() -> Page | None:
            with self._client.send_get(url) as response:
                if may_be_past_end and response.status_code in _OUT_OF_RANGE_STATUS_CODES:
                    return None
                if response.status_code != 204:
                    validate_status(response)
                self._response_url = response.url
                return self._parse_response(response, first_page)

        try:
            return self._retrier(request_page)
        except FetchTimeoutError:
            raise
        except ShelfsyncError as error:
            # Not a `TransientError`, because the page has had its attempts.
            raise ShelfsyncError(f"page {self._page_count + 1:,} failed: {error}") from None

    def _parse_response(self, response: requests.Response, first_page: Page | None) -> Page:
        content = read_limited_body(response, MAX_PAGE_MB * BYTES_PER_MEGABYTE)
        if content is None:
            raise PageError(f"is over {MAX_PAGE_MB} MB: request a smaller page size in source")
        # A format with one record for each line has empty pages. JSON and XML documents do not.
        is_document = first_page and first_page.format != "csv" and not first_page.is_json_lines
        if is_document and response.status_code == 200 and not content.strip():
            raise TransientError("the response is empty")
        return Page(content, response.headers, self._source.feed, first_page)

    def _count_records(self, page: Page) -> None:
        """Add `page` to the counts. A repeated record shows a loop, or a shift that may hide another."""
        digests = page.compute_record_digests()
        self._page_count += 1
        if not self._record_digests.isdisjoint(digests):
            raise TransientError(
                f"page {self._page_count} repeats records of an earlier page: "
                "check pagination, and that the API sorts by a unique key"
            )
        self._record_digests |= digests
        self._last_page_digests = digests
        self._record_count += len(page.records)
        self._empty_page_count = 0 if page.records else self._empty_page_count + 1
        if self._record_count > MAX_RECORDS:
            raise ShelfsyncError(f"the pages have over {MAX_RECORDS:,} records")

    def _read_hints(self, page: Page) -> PageHints:
        """Return the hints of `page`, and update the expected total from them."""
        hints = read_page_hints(page)
        if path := self._settings.total:
            text = page.get_value(path)
            if not text.isdecimal() and self._page_count == 1:
                raise ShelfsyncError(f"page 1 has no number at {path!r}: check pagination.total")
            hints = hints._replace(total=int(text) if text.isdecimal() else None)
        if hints.total is None or not page.records:
            return hints
        if self._page_count == 1 and (path or hints.total > self._record_count):
            self._total = hints.total
        elif self._total is not None and len(page.records) != hints.total < self._total:
            # A deletion moves a record to a page that has been read. Only a cursor is unaffected.
            if not self._settings.cursor:
                raise TransientError(
                    f"the total fell from {self._total:,} to {format_count(hints.total, 'record[s]')} "
                    f"at page {self._page_count}, so a record may have been skipped"
                )
            self._total = hints.total
        return hints

    def _get_next_url(self, page: Page, hints: PageHints, url: str) -> str | None:
        """Return the URL of the page after `page`, which was requested as `url`, or None at the end."""
        settings, address = self._settings, self._source.address
        has_all_records = self._total is not None and self._record_count >= max(self._total, hints.total or 0)
        if hints.has_more is False or (has_all_records and not page.records):
            return None
        if self._is_numbered:
            if hints.page_count is not None and self._page_count >= hints.page_count:
                return None
            is_end = has_all_records or not page.records
            if is_end and not (hints.has_more or hints.page_count):
                return None
            parameter = settings.page_parameter or settings.offset_parameter or ""
            text = _get_parameter(url, parameter)
            step = 1 if settings.page_parameter else len(page.records)
            return _set_parameter(url, parameter, str((int(text) if text.isdecimal() else 0) + step))
        if settings.cursor:
            cursor = page.get_value(settings.cursor)
            is_end = cursor in ("", "false", "0", "-1")
            return None if is_end else _set_parameter(address, settings.cursor_parameter, cursor)
        link = page.get_value(settings.next_url) if settings.next_url else ""
        link = get_link_urls(page.headers).get("next", "") if link in ("", "false") else link
        return self._resolve_link(link) if link else None

    def _resolve_link(self, link: str) -> str:
        """Return `link` as an absolute URL on the source's server, with the source's API key."""
        address = self._source.address
        try:
            url = urlsplit(urljoin(self._response_url, link))
            # Behind a proxy that terminates TLS, a server often writes its own address with http.
            if get_origin(url._replace(scheme="https").geturl()) == get_origin(address):
                url = url._replace(scheme="https")
            next_url = url.geturl()
            origin = get_origin(next_url)
        except ValueError:
            raise ShelfsyncError(f"page {self._page_count} links to an invalid URL") from None
        if origin == get_origin(address):
            for name, _, value in (item.partition("=") for item in urlsplit(address).query.split("&")):
                if CREDENTIAL_NAME_PATTERN.search(name) and not _get_parameter(next_url, unquote(name)):
                    next_url = _set_parameter(next_url, unquote(name), value, is_quoted=True)
        elif origin != get_origin(self._first_response.url):
            raise ShelfsyncError(
                f"page {self._page_count} links to another server ({url.hostname}), which is not followed"
            )
        return next_url

    def _validate_next_url(self, url: str, visited_urls: set[str]) -> None:
        if url in visited_urls:
            raise ShelfsyncError(f"page {self._page_count} links to a page that was already fetched")
        if self._empty_page_count >= MAX_CONSECUTIVE_EMPTY_PAGES:
            raise ShelfsyncError(f"the pages do not end: the last {self._empty_page_count} have no records")
        # With page numbers, only a further request shows that the last page was the last.
        if self._page_count >= self._settings.max_pages + self._is_numbered:
            raise ShelfsyncError(
                f"the pages do not end after {self._settings.max_pages:,}: "
                "request a larger page size in source, or increase pagination.max_pages"
            )

    def _validate_end(self, page: Page, hints: PageHints) -> None:
        hints = hints._replace(total=self._total)
        # Until a second page has arrived, the server may be ignoring the parameter.
        has_working_numbers = self._is_numbered and (self._page_count > 1 or hints.page_count == 1)
        if not page.records or has_working_numbers or self._record_count == self._total:
            hints = hints._replace(next_page=None)
        if cause := hints.describe_missing_pages(self._record_count, self._page_count):
            raise TransientError(
                f"the list is incomplete after page {self._page_count} ({cause}): check pagination"
            )


def _get_parameter(url: str, name: str) -> str:
    pairs = (item.partition("=") for item in urlsplit(url).query.split("&"))
    return next((value for key, _, value in pairs if unquote(key) == name), "")


def _set_parameter(url: str, name: str, value: str, *, is_quoted: bool = False) -> str:
    """Return `url` with the query parameter `name` replaced. The others keep their exact spelling."""
    parts = urlsplit(url)
    items = [item for item in parts.query.split("&") if item and unquote(item.partition("=")[0]) != name]
    items.append(f"{quote(name, safe='$')}={value if is_quoted else quote(value, safe='')}")
    return parts._replace(query="&".join(items)).geturl()

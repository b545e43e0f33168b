"""Downloads feed files over HTTP and HTTPS."""

from collections.abc import Iterator
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime

import requests

from shelfsync.feeds.archive import validate_download_size
from shelfsync.feeds.sources.base import FeedDownload, FeedSource
from shelfsync.feeds.sources.google_sheets import validate_sheet_access
from shelfsync.feeds.sources.http_client import HttpClient, iter_body_chunks, validate_status
from shelfsync.feeds.sources.page import detect_page_format
from shelfsync.feeds.sources.page_hints import has_paging_headers
from shelfsync.feeds.sources.pagination import PageReader, get_link_urls

# The first element of a version. A validator covers one page, so a source that has had pages gets none.
_PAGED, _SINGLE_FILE = "paged", "file"
# A smaller JSON response may be a full first page, which stays the same when a second page is added.
_MIN_CONDITIONAL_JSON_BYTES = 1_000_000


def iter_downloads(source: FeedSource, version: list[str]) -> Iterator[FeedDownload]:
    """Yield the file at `source.address`, or all its pages, unless the server answers 304 Not Modified.

    `version` is `[_PAGED]`, or `_SINGLE_FILE` with the name and value of any conditional request header.
    """
    pagination = source.feed.pagination
    is_conditional = not pagination and len(version) == 3 and version[0] == _SINGLE_FILE
    with closing(HttpClient(source)) as client:
        response = client.send_get(source.address, {version[1]: version[2]} if is_conditional else {})
        if response.status_code == 304 and is_conditional:
            response.close()
            if pagination is False or "next" not in get_link_urls(response.headers):
                return
            response = client.send_get(source.address)
        with response:
            validate_sheet_access(source.address, response.status_code, response.headers)
            validate_status(response)
            content_length = response.headers.get("Content-Length", "")
            validate_download_size(int(content_length) if content_length.isdecimal() else 0, source.feed)
            relations = get_link_urls(response.headers).keys()
            if pagination or (pagination is None and "next" in relations):
                chunks = PageReader(client, source, response).iter_chunks()
                yield FeedDownload(lambda: [_PAGED], chunks, is_joined=True)
            elif pagination is False:
                yield _build_download(response, 0)
            elif version == [_PAGED] or relations & {"first", "last"} or has_paging_headers(response.headers):
                yield FeedDownload(lambda: [_PAGED], iter_body_chunks(response), headers=response.headers)
            else:
                yield _build_download(response, _MIN_CONDITIONAL_JSON_BYTES)


def _build_download(response: requests.Response, min_conditional_json_bytes: int) -> FeedDownload:
    """Return the download of a single file. Its version has a validator, except for small JSON."""
    prefix = bytearray()

    def iter_chunks() -> Iterator[bytes]:
        for chunk in iter_body_chunks(response):
            prefix.extend(chunk[: min_conditional_json_bytes - len(prefix)])
            yield chunk

    def get_version() -> list[str]:
        if len(prefix) < min_conditional_json_bytes and detect_page_format(bytes(prefix)) == "json":
            return []
        return [_SINGLE_FILE, *_build_conditional_header(response)]

    return FeedDownload(get_version, iter_chunks())


def _build_conditional_header(response: requests.Response) -> list[str]:
    """Return the name and value of the header that makes the next request conditional, if there is one."""
    headers = response.headers
    if "ETag" in headers:
        return ["If-None-Match", headers["ETag"]]
    with suppress(KeyError, TypeError, ValueError):
        # A file modified in the second of the response can change again under the same Last-Modified.
        if parsedate_to_datetime(headers["Last-Modified"]) < parsedate_to_datetime(headers["Date"]):
            return ["If-Modified-Since", headers["Last-Modified"]]
    return []

"""Recognizing one page of several, and reading the `Link` header."""

import pytest

from shelfsync.config.feeds import Feed
from shelfsync.feeds.sources.page import Page, PageError
from shelfsync.feeds.sources.page_hints import PartialFileError, refuse_partial_file
from shelfsync.feeds.sources.pagination import get_link_urls

FEED = Feed(source="feed", columns={"sku": "sku"})
RECORDS_BY_PLACEHOLDER = {"JSON": '[{"sku": "A"}, {"sku": "B"}]', "XML": '<p sku="A"/><p sku="B"/>'}


def read_file(text, headers):
    for placeholder, records in RECORDS_BY_PLACEHOLDER.items():
        text = text.replace(placeholder, records)
    assert b"".join(refuse_partial_file(iter([text.encode()]), headers, FEED)) == text.encode()


@pytest.mark.parametrize(
    ("text", "headers", "expected_suggestion"),
    [
        ('{"count": 3, "next": "/p?page=2", "results": JSON}', {}, {"next_url": "next"}),
        ('{"value": JSON, "@odata.nextLink": "p?skip=2"}', {}, {"next_url": "@odata.nextLink"}),
        ('{"data": JSON, "_links": {"next": {"href": "/2"}}}', {}, {"next_url": "_links/next/href"}),
        ('{"x": JSON, "links": [{"rel": "next", "href": "/2"}]}', {}, {"next_url": "links[rel='next']/href"}),
        (
            '{"x": JSON, "meta": {"next_cursor": "c"}}',
            {},
            {"cursor": "meta/next_cursor", "cursor_parameter": "cursor"},
        ),
        ('{"data": {"items": JSON, "totalCount": "3", "offset": 0}}', {}, {"offset_parameter": "offset"}),
        ('{"_embedded": {"x": JSON}, "page": {"totalPages": 2}}', {}, {"page_parameter": "page"}),
        ('{"data": JSON, "has_more": true}', {}, {"page_parameter": "page"}),
        ('{"items": {"A": {"qty": 1}}, "total": 3}', {}, {"page_parameter": "page"}),
        ('{"records": JSON, "offset": "itr1/rec2"}', {}, {"cursor": "offset", "cursor_parameter": "offset"}),
        (
            '{"x": JSON, "continuationToken": "c"}',
            {},
            {"cursor": "continuationToken", "cursor_parameter": "continuationToken"},
        ),
        ("JSON", {"Content-Range": "items 0-1/9"}, {"page_parameter": "page"}),
        ("JSON", {"X-WP-TotalPages": "2"}, {"page_parameter": "page"}),
        ("sku;qty\nA;1\n", {"X-Total-Count": "2"}, {"page_parameter": "page"}),
        ('<r total="3"><all>XML</all></r>', {}, {"page_parameter": "page"}),
        ('<r><link rel="next" href="/2"/>XML</r>', {}, {"next_url": "r/link[@rel='next']/@href"}),
    ],
)
def test_one_page_of_several_is_refused(text, headers, expected_suggestion):
    with pytest.raises(PartialFileError) as error:
        read_file(text, headers)
    assert error.value.suggestions[0] == expected_suggestion


@pytest.mark.parametrize(
    "text",
    [
        '{"items": JSON, "total": 2, "next": null, "total_pages": 1}',
        '{"items": JSON, "next_cursor": "c", "has_more": false}',
        '{"items": JSON, "next_update": "2027-01-01", "shop": {"total": 9}}',
        '{"items": JSON, "offset": 20}',
        '{"items": JSON, "offset": "+01:00"}',
        '{"books": JSON, "games": JSON, "total": 4}',
        '[{"sku": "A", "total": 9, "pages": 300, "next": "B"}]',
        '{"A": {"total": 9}, "B": {"total": 9}}',
        '{"sku": "A", "count": 9}',
        '{"sku": "A", "count": 9, "pages": 300, "images": []}',
        "<r><p><sku>A</sku><count>9</count><pages>300</pages></p></r>",
        "<r><p><sku>A</sku><count>9</count><img src='a'/><img src='b'/></p></r>",
        '{"items": [{"sku"',
        "",
    ],
)
def test_a_complete_or_malformed_file_is_left_to_the_loader(text):
    read_file(text, {})


def test_a_csv_page_with_reordered_columns_is_refused():
    with pytest.raises(PageError, match="other columns"):
        Page(b"qty;sku\n1;B\n", {}, FEED, Page(b"sku;qty\nA;1\n", {}, FEED))


@pytest.mark.parametrize(
    ("header", "expected_url"),
    [
        ('</1>; rel="prev", </3?a=1,2;b>; title="x"; rel="next last"', "/3?a=1,2;b"),
        ("</2>;REL=Next,</9>;rel=last", "/2"),
        ('</2>; rel="next-archive"', None),
    ],
)
def test_link_header(header, expected_url):
    assert get_link_urls({"Link": header}).get("next") == expected_url


def test_a_last_page_of_one_json_line_is_a_record():
    first_page = Page(b'{"sku": "A"}\n{"sku": "B"}\n', {}, FEED)
    assert len(Page(b'{"sku": "C"}\n', {}, FEED, first_page).records) == 1
    with pytest.raises(PageError, match="has an error"):
        Page(b'{"message": "busy"}', {}, FEED, first_page)


@pytest.mark.parametrize(
    "text",
    ['\n {"größe": "ä", "total": 3, "x": [{"sku": "ä"}]}\n', '<r total="3"><p sku="ä"/><p sku="b"/></r>'],
)
def test_a_page_in_a_legacy_encoding_is_recognized(text):
    feed = Feed(source="feed", columns={"sku": "sku"}, encoding="mac_roman")
    with pytest.raises(PartialFileError):
        list(refuse_partial_file(iter([text.encode("mac_roman")]), {}, feed))


@pytest.mark.parametrize(
    ("first_content", "content"),
    [
        (b'{"success": true, "items": [{"sku": "A"}]}', b'{"success": false, "items": []}'),
        (b'{"code": 200, "items": [{"sku": "A"}]}', b'{"code": 429, "items": null}'),
        (b"<r><status>OK</status><p sku='A'/><p sku='B'/></r>", b"<r><status>Failed</status></r>"),
    ],
)
def test_an_empty_page_with_a_failure_status_is_not_the_end(first_content, content):
    with pytest.raises(PageError, match="has an error"):
        Page(content, {}, FEED, Page(first_content, {}, FEED))

"""All pages of an API make one file, or the fetch fails."""

import json

import pytest

from support.feed_harness import write_feed_file
from support.servers.file_servers import serve_http
from support.servers.paged_api import PagedApi, build_records, get_query

ALL_VALUES = {f"S{index}": 1 for index in range(120)}
PAGE_SETTING = 'pagination.page_parameter = "page"'
NEXT_SETTING = 'pagination.next_url = "next"'


@pytest.fixture
def server(supplier):
    with serve_http(PagedApi("link", build_records(120))) as http_server:
        supplier.write_config(source=http_server.url)
        yield http_server


def reply_json(request, document, headers=()):
    request.reply(200, json.dumps(document).encode(), headers)


@pytest.mark.parametrize(
    ("style", "settings"),
    [
        ("link", ""),
        ("link_csv", ""),
        ("next", NEXT_SETTING),
        ("xml", 'pagination.next_url = "list/next"'),
        ("cursor", 'pagination = { cursor = "nextPageToken", cursor_parameter = "pageToken" }'),
        ("total", PAGE_SETTING),
        ("bare", PAGE_SETTING),
        ("zero_based", PAGE_SETTING),
        ("offset", 'pagination.offset_parameter = "skip"'),
    ],
)
def test_all_pages_are_loaded_and_a_change_on_the_last_is_seen(supplier, server, style, settings):
    server.handler = PagedApi(style, build_records(120))
    supplier.write_config(settings=settings, source=server.url)
    assert supplier.fetch_and_load_values() == ALL_VALUES
    server.handler.records[-1]["qty"] = 0
    assert supplier.fetch_and_load_values() == ALL_VALUES | {"S119": 0}


def test_a_second_page_after_an_unchanged_first_page_is_seen(supplier, server):
    server.handler.records = build_records(50)
    assert len(supplier.fetch_and_load_values()) == 50
    server.handler.records = build_records(51)
    assert len(supplier.fetch_and_load_values()) == 51


@pytest.mark.parametrize("style", ["next", "total"])
def test_one_page_of_several_zeroes_nothing(harness, supplier, server, style):
    harness.seed_inventory(S0=1, S119=1)
    harness.run_pipelines("stock")
    server.handler.style = style
    assert "one page of several" in supplier.fetch_feeds(exit_code=3)
    harness.run_pipelines("stock", exit_code=None)
    assert harness.shop.get_available_by_sku() == {"S0": 1, "S119": 1}


def test_a_local_page_is_refused_unless_pagination_is_false(supplier):
    write_feed_file(supplier.home / "feed.csv", json.dumps({"items": build_records(2), "total": 9}))
    assert "it has 2 of 9 records" in supplier.fetch_feeds(exit_code=3)
    assert len(supplier.write_config(settings="pagination = false").fetch_and_load_values()) == 2


@pytest.mark.parametrize(
    ("status_code", "body", "expected_message"),
    [
        (500, "", "page 2 failed: the server answered 500"),
        (404, "", "page 2 failed: the server answered 404"),
        (200, "", "the response is empty"),
        (200, "<html>Log in</html>", "page 2 is an HTML page"),
        (200, '{"items": [{"sku": "A"', "page 2 is cut off"),
        (200, '{"message": "slow down"}', "page 2 has an error or other content"),
        (200, '{"items": []}', "it has 50 of 120 records"),
        (200, '{"items": [{"sku": "S49", "qty": 1}]}', "page 2 repeats records"),
        (200, '{"items": [{"sku": "S51", "qty": 1}], "total": 119}', "the total fell from 120 to 119"),
    ],
)
def test_a_faulty_page_fails_the_fetch(supplier, server, status_code, body, expected_message):
    api = PagedApi("total", build_records(120))
    server.handler = lambda request: (
        request.reply(status_code, body.encode()) if get_query(request)["page"] == "2" else api(request)
    )
    supplier.write_config(settings=PAGE_SETTING, source=f"{server.url}?page=1")
    assert expected_message in supplier.fetch_feeds(exit_code=1)
    assert supplier.list_archived_files() == []


def test_a_busy_page_is_requested_again(supplier, server):
    api = server.handler
    server.handler = lambda request: request.reply(429) if len(server.requests) == 3 else api(request)
    assert supplier.fetch_and_load_values() == ALL_VALUES
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("build_page", "expected_message"),
    [
        (lambda number: {"items": [{"sku": number}], "next": f"?n={number}"}, "do not end after 30"),
        (lambda number: {"items": [], "next": f"?n={number}"}, "the last 20 have no records"),
        (lambda number: {"items": [{"sku": number}], "next": f"?n={number % 2}"}, "already fetched"),
        (lambda number: {"items": [{"sku": "A"}], "next": f"?n={number}"}, "repeats records"),
    ],
)
def test_endless_pages_fail_the_fetch(supplier, server, build_page, expected_message):
    server.handler = lambda request: reply_json(request, build_page(len(server.requests)))
    supplier.write_config(settings=f"{NEXT_SETTING}\npagination.max_pages = 30", source=server.url)
    assert expected_message in supplier.fetch_feeds(exit_code=1)
    assert len(server.requests) <= 30


def test_a_404_after_a_short_page_is_the_end(supplier, server):
    api = PagedApi("bare", build_records(120))
    server.handler = lambda request: request.reply(404) if "page=4" in request.path else api(request)
    supplier.write_config(settings=PAGE_SETTING, source=server.url)
    assert supplier.fetch_and_load_values() == ALL_VALUES


def test_credentials_reach_each_page_and_no_other_server(supplier, server):
    api = server.handler
    (supplier.home / ".env").write_text("KEY=k3y-0123456789\n")
    supplier.write_config(settings='headers.X-Key = "${KEY}"', source=server.url + "?api_key=${KEY}")

    def serve_with_key(request):
        is_authorized = request.headers["X-Key"] == get_query(request).get("api_key") == "k3y-0123456789"
        return api(request) if is_authorized else request.reply(401)

    server.handler = serve_with_key
    assert supplier.fetch_and_load_values() == ALL_VALUES
    with serve_http(api) as other_server:
        link_header = {"Link": f"<{other_server.url}?page=2>; rel=next"}
        server.handler = lambda request: reply_json(request, build_records(50), link_header)
        assert "links to another server" in supplier.fetch_feeds(exit_code=1)
        assert other_server.requests == []

        server.handler = lambda request: request.reply(302, headers={"Location": other_server.url})
        assert supplier.fetch_and_load_values() == ALL_VALUES
        assert [headers["X-Key"] for headers in other_server.requests] == [None] * 3


def test_an_ignored_page_parameter_does_not_make_the_first_page_the_list(supplier, server):
    document = {"count": 50, "next_token": "abc", "items": build_records(50)}
    server.handler = lambda request: reply_json(request, document)
    supplier.write_config(settings=PAGE_SETTING, source=server.url)
    assert "next_token names a next page" in supplier.fetch_feeds(exit_code=1)

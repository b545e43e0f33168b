"""Fetching over HTTP and HTTPS."""

import base64
import time
from email.utils import formatdate
from urllib.parse import quote

import pytest
import trustme

from support.feed_harness import build_gzip
from support.servers.file_servers import HOST, PASSWORD, USER, serve_http

FIRST_CSV = b"sku;qty\nA;1\nB;2\n"
SECOND_CSV = b"sku;qty\nA;3\nB;4\n"


def build_handler(body, headers=()):
    return lambda request: request.reply(200, body, headers)


@pytest.fixture
def server(supplier):
    with serve_http(build_handler(FIRST_CSV)) as http_server:
        supplier.write_config(source=http_server.url)
        yield http_server


@pytest.mark.parametrize(
    ("header", "conditional_header", "old_version", "new_version"),
    [
        ("ETag", "If-None-Match", '"1"', '"2"'),
        (
            "Last-Modified",
            "If-Modified-Since",
            "Mon, 01 Jan 2024 08:00:00 GMT",
            "Tue, 02 Jan 2024 08:00:00 GMT",
        ),
    ],
)
def test_unchanged_file_is_not_downloaded_again(
    supplier, server, header, conditional_header, old_version, new_version
):
    sent_bodies = []

    def build_versioned_handler(body, version):
        def handle_request(request):
            if request.headers[conditional_header] == version:
                return request.reply(304)
            sent_bodies.append(body)
            return request.reply(200, body, {header: version})

        return handle_request

    server.handler = build_versioned_handler(FIRST_CSV, old_version)
    assert supplier.fetch_and_load_values() == supplier.fetch_and_load_values() == {"A": 1, "B": 2}
    server.handler = build_versioned_handler(SECOND_CSV, new_version)
    assert supplier.fetch_and_load_values() == {"A": 3, "B": 4}
    assert sent_bodies == [FIRST_CSV, SECOND_CSV]


def test_future_last_modified_is_not_used_for_a_conditional_request(supplier, server):
    server.handler = build_handler(FIRST_CSV, {"Last-Modified": "Fri, 01 Jan 2100 08:00:00 GMT"})
    supplier.fetch_feeds()
    supplier.fetch_feeds()
    assert server.requests[1]["If-Modified-Since"] is None
    assert len(supplier.list_archived_files()) == 1


def test_gzip_content_encoding_is_decoded(supplier, server):
    server.handler = build_handler(build_gzip(FIRST_CSV), {"Content-Encoding": "gzip"})
    assert supplier.fetch_and_load_values() == {"A": 1, "B": 2}


@pytest.mark.parametrize(
    "truncating_handler",
    [
        build_handler(SECOND_CSV[:12], {"Content-Length": len(SECOND_CSV)}),
        build_handler(
            b"c\r\n" + SECOND_CSV[:12] + b"\r\n", {"Content-Length": None, "Transfer-Encoding": "chunked"}
        ),
    ],
    ids=["by length", "chunked"],
)
def test_truncated_download_does_not_replace_the_last_valid_file(supplier, server, truncating_handler):
    supplier.fetch_and_load_values()
    server.handler = truncating_handler
    assert "the download was cut off" in supplier.fetch_feeds(exit_code=1)
    supplier.load_feeds()
    assert supplier.get_values_by_sku() == {"A": 1, "B": 2}
    assert (len(supplier.list_archived_files()), len(server.requests)) == (1, 4)


def test_transient_status_is_retried(supplier, server):
    statuses = iter([503, 429, 200])
    server.handler = lambda request: request.reply(next(statuses), FIRST_CSV)
    assert supplier.fetch_and_load_values() == {"A": 1, "B": 2}


@pytest.mark.parametrize(
    ("status", "message"), [(404, "404 Not Found"), (401, "check the feed's username"), (206, "206 Partial")]
)
def test_permanent_status_is_reported_without_a_retry(supplier, server, status, message):
    server.handler = lambda request: request.reply(status, FIRST_CSV)
    assert message in supplier.fetch_feeds(exit_code=1)
    assert (len(server.requests), supplier.list_archived_files()) == (1, [])


def test_missing_response_times_out(supplier, server):
    supplier.harness.shop_settings = "first_retry_seconds = 0\ntimeout_seconds = 0.05\n"
    supplier.write_config(source=server.url)
    server.handler = lambda request: time.sleep(0.15)
    assert "did not answer in time" in supplier.fetch_feeds(exit_code=1)


def test_endless_download_times_out_after_fetch_minutes(supplier, server):
    def send_slowly(request):
        request.reply(200, FIRST_CSV, {"Content-Length": 1000})
        for _ in range(200):
            time.sleep(0.02)
            request.wfile.write(b"\n")

    server.handler = send_slowly
    supplier.write_config(settings="fetch_minutes = 0.003", source=server.url)
    message = supplier.fetch_feeds(exit_code=1)
    assert "0.003 minutes" in message
    assert "fetch_minutes" in message


@pytest.mark.parametrize("length_header", [{"Content-Length": 10**12}, {"Content-Length": None}])
def test_download_over_the_size_limit_is_rejected(supplier, server, length_header):
    server.handler = build_handler(FIRST_CSV * 200_000, length_header)
    supplier.write_config(settings="max_download_mb = 1", source=server.url)
    assert "over 1 MB: if that is right, raise max_download_mb" in supplier.fetch_feeds(exit_code=3)
    assert list((supplier.home / "state/feeds/main").glob("*")) == []


@pytest.mark.parametrize("is_login_in_url", [False, True])
def test_basic_auth_is_sent_and_not_stored(supplier, server, is_login_in_url):
    supplier.harness.write_env_file(FEED_PASSWORD=PASSWORD)
    if is_login_in_url:
        supplier.write_config(source=server.url.replace("://", f"://{USER}:${{FEED_PASSWORD}}@"))
    else:
        supplier.write_config(
            settings=f'username = "{USER}"\npassword = "${{FEED_PASSWORD}}"', source=server.url
        )
    assert supplier.fetch_and_load_values() == {"A": 1, "B": 2}
    assert (
        server.requests[0]["Authorization"]
        == "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    )
    assert not supplier.has_secret_in_state("s3cr3t")


def test_custom_header_is_dropped_on_a_redirect_to_another_server(supplier, server):
    supplier.harness.write_env_file(KEY="s3cr3t")
    supplier.write_config(settings='headers = { X-Key = "${KEY}" }', source=server.url)
    with serve_http(build_handler(SECOND_CSV)) as other_server:
        server.handler = lambda request: request.reply(302, headers={"Location": other_server.url})
        assert supplier.fetch_and_load_values() == {"A": 3, "B": 4}
    assert (server.requests[0]["X-Key"], other_server.requests[0]["X-Key"]) == ("s3cr3t", None)


@pytest.mark.parametrize(
    ("source", "exit_code"),
    [
        ("http://{host}/feed.csv?key=s3cr3t", 1),
        ("http://{host}/${{KEY}}/feed.csv", 1),
        ("http://shop:s3cr3t@{host}/feed.csv", 1),
        (f"http://shop:{quote(PASSWORD, safe='')}@{{host}}/feed.csv", 1),
        ("http://shop:s3cr3t/and more@{host}/feed.csv", 2),
    ],
)
def test_error_message_contains_no_secret(supplier, server, source, exit_code):
    server.handler = lambda request: request.reply(500)
    supplier.harness.write_env_file(KEY="s3cr3t")
    supplier.write_config(source=source.format(host=f"{HOST}:{server.server_port}"))
    message = supplier.fetch_feeds(exit_code=exit_code)
    assert "was not fetched" in message
    assert "s3cr3t" not in message + supplier.harness("status", exit_code=3).stdout
    assert not supplier.has_secret_in_state("s3cr3t")


def test_error_for_an_unset_secret_names_the_variable(supplier, server):
    supplier.write_config(source=server.url + "?key=${FEED_KEY}")
    assert "FEED_KEY is not set" in supplier.fetch_feeds(exit_code=2)
    assert server.requests == []


def test_https_requires_a_trusted_certificate(supplier):
    authority = trustme.CA()
    with serve_http(build_handler(FIRST_CSV), authority.issue_cert(HOST)) as server:
        assert "set ca_file" in supplier.write_config(source=server.url).fetch_feeds(exit_code=1)
        supplier.write_config(settings='ca_file = "ca.pem"', source=server.url)
        assert "ca.pem does not exist" in supplier.fetch_feeds(exit_code=2)
        authority.cert_pem.write_to_path(supplier.home / "ca.pem")
        assert supplier.fetch_and_load_values() == {"A": 1, "B": 2}


def test_login_page_is_rejected(supplier, server):
    supplier.fetch_and_load_values()
    server.handler = build_handler(b"<!DOCTYPE html>\n<html><body>Bitte anmelden</body></html>")
    supplier.fetch_feeds()
    assert "HTML page, not a feed: check the address and the login" in supplier.load_feeds(exit_code=3)
    assert supplier.get_values_by_sku() == {"A": 1, "B": 2}


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("2.5", 2.5), ("a date", 30), ("soon", 0), ("-1", 0)]
)
def test_retry_waits_as_long_as_retry_after_says(supplier, server, monkeypatch, header, seconds):
    statuses, sleep_durations = iter([503, 200]), []
    header = formatdate(time.time() + 30, usegmt=True) if header == "a date" else header
    server.handler = lambda request: request.reply(next(statuses), FIRST_CSV, {"Retry-After": header})
    monkeypatch.setattr(time, "sleep", sleep_durations.append)
    supplier.fetch_feeds()
    assert sleep_durations == [pytest.approx(seconds, rel=0.25)]

"""`init` sends headers, and recognizes a paged API."""

import tomllib

import pytest

from support.servers.file_servers import serve_http
from support.servers.paged_api import PagedApi, build_records

AUTHORIZATION = "Bearer t0ken-0123456789"


@pytest.mark.parametrize("style", ["link", "next", "cursor", "total", "offset", "xml"])
def test_the_generated_config_fetches_all_pages(harness, style):
    api = PagedApi(style, build_records(120))
    env_file = harness.home / ".env"
    shop_credentials = env_file.read_text()
    env_file.unlink()

    def serve_page(request):
        return api(request) if request.headers["Authorization"] == AUTHORIZATION else request.reply(401)

    with serve_http(serve_page) as server:
        headers = ("--header", f"Authorization: {AUTHORIZATION}", "--header", "Accept: */*")
        result = harness("init", "--feed", server.url, *headers)
        config_text = (harness.home / "shelfsync.toml").read_text()
        assert "t0ken" not in config_text + result.stdout
        assert tomllib.loads(config_text)["feeds"]["main"]["headers"]["Accept"] == "*/*"
        env_file.write_text(f"{env_file.read_text()}\n{shop_credentials}")
        harness.seed_inventory(S119=0)
        harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"S119": 1}


def test_a_saved_page_is_mapped_with_a_warning(harness):
    path = harness.home / "page.json"
    path.write_text('{"total": 9, "items": [{"sku": "A", "qty": 1}]}')
    assert "one page of several" in harness("init", "--feed", path).stdout
    assert 'sku = "sku"' in (harness.home / "shelfsync.toml").read_text()
    harness("fetch-feeds", exit_code=3)


def test_a_malformed_header_is_not_printed(harness):
    assert "t0ken" not in harness("init", "--header", AUTHORIZATION, exit_code=2).stderr

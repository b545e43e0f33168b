"""OAuth client credentials, and a Google Sheet that needs a login."""

import base64
import json
from urllib.parse import parse_qsl

import pytest

from shelfsync.feeds.sources import google_sheets
from support.servers.file_servers import serve_http
from support.servers.paged_api import PagedApi, build_records

CLIENT_SECRET = "c1ient-s3cret-value"


@pytest.mark.parametrize("accepts_basic_auth", [True, False])
def test_a_token_is_requested_and_renewed_between_pages(supplier, accepts_basic_auth):
    tokens = []
    api = PagedApi("link", build_records(120))

    def issue_token(request):
        form = dict(parse_qsl(request.rfile.read(int(request.headers["Content-Length"])).decode()))
        credentials = f"{form.get('client_id')}:{form.get('client_secret')}"
        if accepts_basic_auth:
            credentials = base64.b64decode(request.headers.get("Authorization", "")[6:]).decode()
        if (credentials, form["grant_type"], form["scope"]) != (
            f"shop:{CLIENT_SECRET}",
            "client_credentials",
            "read",
        ):
            return request.reply(401, b'{"error": "invalid_client"}')
        tokens.append(f"access-token-{len(tokens)}")
        return request.reply(200, json.dumps({"access_token": tokens[-1]}).encode())

    def serve_page(request):
        has_expired = "page=3" in request.path and len(tokens) == 1
        is_valid = request.headers["Authorization"] == f"Bearer {tokens[-1]}" and not has_expired
        return api(request) if is_valid else request.reply(401)

    with serve_http(issue_token) as token_server, serve_http(serve_page) as server:
        oauth = f'token_url = "{token_server.url}", client_id = "shop", client_secret = "${{SECRET}}"'
        supplier.write_config(settings=f'oauth = {{ {oauth}, scope = "read" }}', source=server.url)
        (supplier.home / ".env").write_text(f"SECRET={CLIENT_SECRET}\n")
        assert len(supplier.fetch_and_load_values()) == 120
        assert len(tokens) == 2
        (supplier.home / ".env").write_text("SECRET=wrong\n")
        assert "status 401, invalid_client" in supplier.fetch_feeds(exit_code=1)
    assert not any(map(supplier.has_secret_in_state, [CLIENT_SECRET, *tokens]))


@pytest.mark.parametrize("status_code", [200, 401])
def test_a_private_google_sheet_is_named(supplier, monkeypatch, status_code):
    headers = {"Content-Type": "text/html; charset=utf-8"}
    with serve_http(lambda request: request.reply(status_code, b"<html>Sign in", headers)) as server:
        monkeypatch.setattr(google_sheets, "SHEETS_URL_PREFIX", server.url)
        message = supplier.write_config(source=server.url).fetch_feeds(exit_code=1)
    assert "the Google Sheet is private" in message and "password" not in message

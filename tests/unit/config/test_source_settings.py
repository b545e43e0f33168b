"""The settings of paged, command and mail sources."""

import msgspec
import pytest

from shelfsync.config.feeds import Feed
from shelfsync.config.sources import ConnectionSettings
from shelfsync.core.errors import ConfigError
from shelfsync.core.home import Home
from shelfsync.feeds.sources.address import resolve_source

URL = "https://supplier.example/items"
OAUTH = {"token_url": "http://supplier.example/token", "client_id": "shop", "client_secret": "${SECRET}"}


def build_feed(**settings):
    return msgspec.convert({"columns": {"sku": 1}, **settings}, Feed)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({}, "source is missing"),
        ({"source": URL, "command": ["cat"]}, "either source or command"),
        ({"source": "feed.csv", "pagination": {"next_url": "next"}}, "needs an http"),
        ({"source": URL, "pagination": {"next_url": "next", "cursor": "next"}}, "only one of"),
        ({"source": URL, "oauth": OAUTH | {"client_secret": "literal"}}, "belongs in .env"),
        ({"source": URL, "oauth": OAUTH, "username": "shop"}, "remove username"),
        ({"source": "imaps://mail.example"}, "needs its senders"),
        ({"source": "imaps://mail.example", "mail": {"senders": ["a@b.example"]}}, "can be forged"),
    ],
)
def test_invalid_settings(settings, expected_message):
    with pytest.raises(msgspec.ValidationError, match=expected_message):
        build_feed(**settings)


def test_the_client_secret_needs_tls(monkeypatch):
    monkeypatch.setenv("SECRET", "secret-value")
    with pytest.raises(ConfigError, match="must be an https URL"):
        resolve_source(Home(), build_feed(source=URL, oauth=OAUTH), timeout_seconds=1)


def test_oauth_is_inherited_only_on_the_same_server_without_another_login():
    feed = build_feed(source=URL, oauth=OAUTH)
    assert feed.derive_feed(f"{URL}/orders", ConnectionSettings()).oauth == feed.oauth
    assert feed.derive_feed(f"{URL}/orders", ConnectionSettings(username="shop")).oauth is None
    assert feed.derive_feed("https://other.example/", ConnectionSettings()).oauth is None

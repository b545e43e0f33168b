"""The sections `orders` and `shipments`."""

import tomllib

import msgspec
import pytest

from shelfsync.config.settings import Config
from shelfsync.config.stock_only import build_stock_only_config

FEED_TOML = """[feeds.a]
source = "sftp://a.example/out/stock.csv"
username = "shop"
columns = { sku = "sku", quantity = "quantity" }
"""
ORDERS_TOML = '[feeds.a.orders]\ndestination = "in"\ncolumns = { a = "{reference}" }\n'
SHIPMENTS_TOML = '[feeds.a.shipments]\nsource = "out"\ncolumns = { reference = "a", status = "b" }\n'


def parse_config(text):
    return msgspec.convert(tomllib.loads(FEED_TOML + text), Config)


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        (ORDERS_TOML + 'command = ["cat"]', "either destination or command"),
        (ORDERS_TOML + 'template = "a.xml"', "either columns or template"),
        ('[feeds.a.orders]\ndestination = "in"\ntemplate = "order.j2"', "how to escape"),
        (ORDERS_TOML.replace("{reference}", "{address.street}"), "unknown placeholder"),
        (ORDERS_TOML + 'file_name = "order.csv"', "file_name"),
        (ORDERS_TOML + 'file_name = "../{reference}"', "file_name"),
        (ORDERS_TOML + 'password = "literal"', "belongs in .env"),
        (SHIPMENTS_TOML, "add an orders section"),
        (ORDERS_TOML + SHIPMENTS_TOML.replace("status", "carrier"), "map columns.tracking_number"),
    ],
)
def test_an_invalid_section_is_rejected_and_does_not_stop_stock(text, expected_text):
    with pytest.raises(msgspec.ValidationError, match=expected_text):
        parse_config(text)
    assert build_stock_only_config(FEED_TOML + text, {}, "invalid").feeds.keys() == {"a"}


@pytest.mark.parametrize(
    ("address", "expected_username"),
    [("sftp://a.example/in/", "shop"), ("sftp://b.example/in/", None), ("ftp://a.example/in/", None)],
)
def test_the_feeds_login_is_used_only_on_its_server(address, expected_username):
    feed = parse_config(ORDERS_TOML).feeds["a"]
    assert feed.derive_feed(address, feed.orders).username == expected_username

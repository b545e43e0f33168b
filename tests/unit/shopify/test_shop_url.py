"""Credentials are sent only to a myshopify.com domain or to loopback."""

from types import SimpleNamespace

import pytest

from shelfsync.core.errors import ConfigError
from shelfsync.shopify.shop_url import get_shop_url


def build_home(store):
    return SimpleNamespace(get_variable={"SHOPIFY_STORE": store}.get, env_file=".env")


@pytest.mark.parametrize(
    ("store", "expected_url"),
    [
        ("Books.myshopify.com", "https://books.myshopify.com"),
        ("https://books.myshopify.com/", "https://books.myshopify.com"),
        ("http://127.0.0.1:8000/", "http://127.0.0.1:8000"),
    ],
)
def test_a_valid_store_is_normalized(store, expected_url):
    assert get_shop_url(build_home(store)) == expected_url


@pytest.mark.parametrize(
    "store",
    ["", "http://books.myshopify.com", "books.example", "http://127.0.0.1.example", "a.myshopify.com@b"],
)
def test_any_other_store_is_a_configuration_error(store):
    with pytest.raises(ConfigError, match="SHOPIFY_STORE"):
        get_shop_url(build_home(store))

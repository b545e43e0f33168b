"""Validates `SHOPIFY_STORE`, the address that the credentials are sent to."""

import re

from shelfsync.core.errors import ConfigError
from shelfsync.core.home import Home

_MYSHOPIFY_ADDRESS = re.compile(r"(?:https://)?([a-z0-9][a-z0-9-]*\.myshopify\.com)/?")
_LOOPBACK_URL = re.compile(r"(http://(?:127(?:\.\d{1,3}){3}|localhost|\[::1\])(?::\d{1,5})?)/?")


def get_shop_url(home: Home) -> str:
    """Return the shop's base URL. Accept only a myshopify.com domain, or loopback for the sandbox."""
    store = home.get_variable("SHOPIFY_STORE").lower()
    shop_match = _MYSHOPIFY_ADDRESS.fullmatch(store)
    if shop_match:
        return f"https://{shop_match[1]}"
    loopback_match = _LOOPBACK_URL.fullmatch(store)
    if loopback_match:
        return loopback_match[1]
    problem = "is not a myshopify.com domain" if store else "is not set"
    raise ConfigError(f"SHOPIFY_STORE {problem}: in {home.env_file}, set it to NAME.myshopify.com.")

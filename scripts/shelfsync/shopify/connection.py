"""Opens a run's Shopify client, and verifies that the shop is the one that the database belongs to."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from shelfsync.core.errors import ConfigError
from shelfsync.store import meta
from shelfsync.store.context import RunContext

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient


@contextmanager
def connect_to_shop(
    run: RunContext, *, is_for_stock: bool = False, should_verify_shop: bool = False
) -> Iterator["ShopifyClient"]:
    """Yield a client for `run`. Afterwards, log API version mismatches and deprecations, once each.

    The shop's id is verified if its URL has changed or `should_verify_shop` is set.
    """
    # A run with nothing to send should not pay for importing `requests`.
    shop = _create_client(run, is_for_stock)
    with closing(shop.transport):
        url_hash = hashlib.sha256(shop.url.encode()).hexdigest()
        stored_identity = meta.get_value(run.db, "shop")
        is_known_shop = stored_identity is not None and stored_identity["address"] == url_hash
        if should_verify_shop or not is_known_shop or meta.get_value(run.db, meta.TIME_ZONE_KEY) is None:
            shop_node = shop.fetch_data("ShopCheck")["shop"]
            require_same_shop(stored_identity, shop_node["id"])
            meta.set_value(run.db, "shop", {"id": shop_node["id"], "address": url_hash})
            meta.set_value(run.db, "currency", shop_node["currencyCode"])
            meta.set_value(run.db, meta.TIME_ZONE_KEY, shop_node["ianaTimezone"])
        yield shop
    _record_api_version(run, shop)
    _log_new_deprecations(run, shop)


def _create_client(run: RunContext, is_for_stock: bool) -> "ShopifyClient":
    # The imports are lazy, so that a run with nothing to send does not import `requests`.
    if run.home.is_dry_run:
        from shelfsync.shopify.dry_run_client import DryRunClient

        return DryRunClient(run.home, run.config.shop)

    from shelfsync.shopify.client import ShopifyClient

    return ShopifyClient(run.home, run.config.shop, is_for_stock=is_for_stock)


def _record_api_version(run: RunContext, shop: "ShopifyClient") -> None:
    """Store the API version of the responses if it is not the requested one, and log each change."""
    from shelfsync.shopify.client import API_VERSION

    if not shop.response_api_version:
        return
    other_version = None if shop.response_api_version == API_VERSION else shop.response_api_version
    if meta.get_value(run.db, "other_api_version") != other_version:
        meta.set_value(run.db, "other_api_version", other_version)
        if other_version:
            run.log.notice(format_api_version_warning(other_version))


def _log_new_deprecations(run: RunContext, shop: "ShopifyClient") -> None:
    logged_warnings = meta.get_value(run.db, "deprecations") or []
    for reason in sorted(shop.deprecation_reasons):
        # Earlier runs stored this exact text, so rewording it would log each warning again.
        warning = f"Shopify calls a request deprecated ({reason})."
        if warning not in logged_warnings:
            logged_warnings.append(warning)
            meta.set_value(run.db, "deprecations", logged_warnings)
            run.log.warning(warning)


def require_same_shop(stored_identity: dict[str, str] | None, shop_id: str) -> None:
    """Raise `ConfigError` if the database has a `stored_identity` with an id other than `shop_id`."""
    if stored_identity is not None and stored_identity["id"] != shop_id:
        raise ConfigError(
            "The database belongs to another shop: correct SHOPIFY_STORE, "
            "or give the new shop a home of its own with `shelfsync init`."
        )


def format_api_version_warning(version: str) -> str:
    """Return the warning that Shopify responds in `version` instead of the requested API version."""
    return f"Shopify responds in API version {version}, not in the requested one: upgrade shelfsync."

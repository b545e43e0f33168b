"""The `doctor` command: checks the configuration, the host, the feeds and the shop."""

import shutil
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import Literal, NamedTuple

from shelfsync.commands.setup import routing_checks
from shelfsync.commands.setup.feed_check import (
    FeedCheckContext,
    check_feed,
    find_untitled_items,
    open_feed_check_context,
)
from shelfsync.commands.setup.match_check import MatchReport, check_matched_feeds, report_match_counts
from shelfsync.commands.setup.product_columns import iter_grouping_gaps, validate_referenced_headers
from shelfsync.config.feeds import Feed
from shelfsync.config.load import load_config
from shelfsync.config.settings import Config
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, EXIT_FAILED, ConfigError, ShelfsyncError
from shelfsync.core.home import Home
from shelfsync.core.plurals import format_count
from shelfsync.db.database import find_corruption, open_database
from shelfsync.resources.collections.llm.request import resolve_llm_endpoint
from shelfsync.resources.products.content_builder import iter_referenced_headers
from shelfsync.shopify import bulk, lookups
from shelfsync.shopify.channels import ChannelDirectory
from shelfsync.shopify.client import API_VERSION, ShopifyClient
from shelfsync.shopify.connection import format_api_version_warning, require_same_shop
from shelfsync.shopify.errors import (
    BULK_ACCESS_REMEDY,
    ORDERS_SCOPE,
    SCOPE_REMEDY,
    AccessDeniedError,
    JsonObject,
)
from shelfsync.shopify.order_access import VISIBLE_ORDER_DAYS, verify_order_access
from shelfsync.shopify.paginated_export import MAX_PAGINATED_OBJECTS
from shelfsync.shopify.routing import ROUTING_SCOPES
from shelfsync.store import meta, snapshot

MIN_FREE_BYTES = 200_000_000


class CheckResult(NamedTuple):
    """One line of the output. The message of a warning or a fault includes the remedy."""

    check_name: str
    status: Literal["ok", "warning", "FAULT"]
    message: str
    exit_code: int = 0

    @property
    def is_fault(self) -> bool:
        return self.status == "FAULT"


class CheckWarning(Exception):
    """A problem that does not prevent synchronization."""


class OrderAccessFault(ShelfsyncError):
    """The app cannot read orders. The exit code is that of a stock run in this state."""

    exit_code = EXIT_ACTION_REQUIRED


class Doctor:
    """Runs the checks. Each `_check_*` method returns a summary, or raises `CheckWarning` or an error."""

    def __init__(self, home: Home) -> None:
        self._home = home

    @cached_property
    def _config(self) -> Config:
        return load_config(self._home.config_file)

    @cached_property
    def _client(self) -> ShopifyClient:
        return ShopifyClient(self._home, self._config.shop)

    @cached_property
    def _shop_details(self) -> JsonObject:
        return self._client.fetch_data("ShopCheck")

    def run_checks(self) -> Iterator[CheckResult]:
        """Yield the result of each check. Skip a check that does not apply or whose prerequisite failed."""
        config_result = _run_check("configuration", self._check_configuration)
        yield config_result
        database_result = _run_check("database", self._check_database)
        yield database_result
        disk_result = _run_check("disk", self._check_disk_space)
        yield disk_result
        if config_result.is_fault:
            return
        has_database = not database_result.is_fault
        try:
            # Without space for a copy of the database, the feed check starts from an empty state.
            yield from self._run_feed_checks(has_database=has_database and not disk_result.is_fault)
        except (sqlite3.Error, OSError) as error:
            yield _build_storage_fault("feeds", error)
        if self._config.collections and self._config.collections.choices:
            yield _run_check("model key", self._check_llm_key)
        credentials_result = _run_check(
            "credentials", partial(self._check_credentials, has_database=has_database)
        )
        yield credentials_result
        if not credentials_result.is_fault:
            yield from self._run_shop_checks()

    def _run_feed_checks(self, *, has_database: bool) -> Iterator[CheckResult]:
        config = self._config
        headers_by_feed: dict[str, list[str]] = {}
        with open_feed_check_context(self._home, config, has_database=has_database) as context:
            for feed_name, feed in config.feeds.items():
                yield _run_check(
                    f"feed {feed_name}", partial(check_feed, context, feed_name, headers_by_feed)
                )
                if warning := _get_stock_mode_warning(feed_name, feed):
                    yield CheckResult(f"stock of {feed_name}", "warning", warning)
            # The rest needs all feeds, because one that failed to load may have the title or the column.
            if headers_by_feed.keys() != config.feeds.keys():
                return
            for check_name, message, is_warning in self._check_matches(context):
                yield CheckResult(check_name, "warning" if is_warning else "ok", message)
            if config.get_feeds_with_field("title"):
                yield _run_check("titles", partial(self._check_titles, context))
        if any(iter_referenced_headers(config)):
            result = _run_check(
                "product columns", partial(validate_referenced_headers, config, headers_by_feed)
            )
            yield result
            if result.is_fault:
                return
        for feed_name, message in iter_grouping_gaps(config, headers_by_feed):
            yield CheckResult(f"groups of {feed_name}", "warning", message)

    def _run_shop_checks(self) -> Iterator[CheckResult]:
        yield _run_check("scopes", self._check_scopes)
        yield _run_check("API version", self._check_api_version)
        yield _run_check("bulk operations", self._check_bulk_access)
        if self._config.get_feeds_with_field("quantity"):
            yield _run_check("location", self._check_locations)
            yield _run_check("orders", self._check_order_access)
        yield from self._run_routing_checks()
        if self._config.get_feeds_with_field("price"):
            yield _run_check("prices", self._check_taxes_included)
        if self._is_publishing_products():
            yield _run_check("Online Store", self._check_online_store)
        if self._list_collection_names():
            yield _run_check("collections", self._check_collections)

    def _run_routing_checks(self) -> Iterator[CheckResult]:
        order_feeds = self._config.get_order_feeds()
        if order_feeds:
            yield _run_check("addresses", partial(routing_checks.check_address_access, self._client))
        for supplier, feed in order_feeds.items():
            arguments = (self._home, feed, self._config.shop.timeout_seconds)
            yield _run_check(f"orders to {supplier}", partial(routing_checks.check_destination, *arguments))
            if feed.shipments:
                yield _run_check(
                    f"shipments of {supplier}", partial(routing_checks.check_shipments, *arguments)
                )

    def _check_configuration(self) -> str:
        if not self._config.feeds:
            raise ConfigError("No feed is configured: add [feeds.main] to shelfsync.toml.")
        env_file = self._home.env_file
        if env_file.exists() and env_file.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise CheckWarning(f"Other users can read the secrets: run `chmod 600 {env_file}`.")
        return str(self._home.config_file)

    def _check_database(self) -> str:
        with closing(open_database(self._home.database_path)) as db:
            corruption = find_corruption(db, is_thorough=False)
        if corruption:
            backup_directory = self._home.state_directory / "backups"
            raise ShelfsyncError(
                f"The database is damaged ({corruption}): restore a backup from {backup_directory}."
            )
        return f"sound, {self._home.database_path.stat().st_size / 1e6:,.0f} MB"

    def _check_disk_space(self) -> str:
        state_directory, database_path = self._home.state_directory, self._home.database_path
        free_bytes = shutil.disk_usage(state_directory if state_directory.exists() else ".").free
        # A backup is as large as the database.
        required_bytes = MIN_FREE_BYTES + (database_path.stat().st_size if database_path.exists() else 0)
        if free_bytes < required_bytes:
            raise ShelfsyncError(
                f"{free_bytes / 1e6:,.0f} MB are free and {required_bytes / 1e6:,.0f} MB are needed: "
                "free up disk space."
            )
        return f"{free_bytes / 1e9:,.1f} GB free"

    def _check_matches(self, context: FeedCheckContext) -> Iterator[MatchReport]:
        if self._config.matched_feeds:
            yield from check_matched_feeds(context, lambda: self._client)
        elif snapshot.get_last_snapshot(context.run.db):
            with closing(open_database(self._home.database_path)) as db:
                yield from report_match_counts(db, self._config)

    def _check_titles(self, context: FeedCheckContext) -> str:
        if items := find_untitled_items(context, self._home):
            summary = format_count(len(items), "item[s] [has|have] no title, and [is|are] not created")
            raise CheckWarning(
                f"{summary}, such as {items[0].supplier_sku!r}: {items[0].reason}. "
                'See `shelfsync list no-title`, or set enriches = "barcode" on a feed that has titles '
                "by barcode."
            )
        return "no item waits for one"

    def _check_llm_key(self) -> str:
        settings = self._config.collections
        assert settings
        endpoint = resolve_llm_endpoint(settings, self._home)
        if endpoint is None:
            raise CheckWarning(
                "OPENAI_API_KEY is not set, so only rules and the local classifier assign genres: "
                "put it in .env."
            )
        from shelfsync.resources.collections.llm.client import LlmClient

        with closing(LlmClient(settings, endpoint)) as client:
            model_names = client.fetch_model_names()
        # A local server ignores the requested model name, so it is only checked for OpenAI.
        if endpoint.is_openai and settings.model not in model_names:
            raise ConfigError(
                f"OpenAI does not offer {settings.model} to this key: change collections.model."
            )
        return f"accepted by {endpoint.host}"

    def _check_credentials(self, *, has_database: bool) -> str:
        shop = self._shop_details["shop"]
        if has_database:
            with closing(open_database(self._home.database_path)) as db:
                require_same_shop(meta.get_value(db, "shop"), shop["id"])
        return f"accepted by {shop['name']}"

    def _is_publishing_products(self) -> bool:
        is_active = any(settings.status == "active" for settings in self._config.list_product_settings())
        return bool(self._config.get_feeds_with_field("title")) and is_active

    def _get_required_scopes(self) -> set[str]:
        config = self._config
        writes_products = (
            config.get_feeds_with_field("price") or config.get_feeds_with_field("title") or config.collections
        )
        scopes = {"write_products" if writes_products else "read_products"}
        if config.get_feeds_with_field("quantity"):
            scopes |= {"write_inventory", "read_locations"}
        else:
            scopes.add("read_inventory")
        if self._is_publishing_products():
            scopes.add("write_publications")
        if config.get_order_feeds():
            scopes.update(ROUTING_SCOPES)
        return scopes

    def _check_scopes(self) -> str:
        required_scopes = self._get_required_scopes()
        missing_scopes = sorted(required_scopes - lookups.parse_granted_scopes(self._shop_details))
        if missing_scopes:
            raise ConfigError(f"The app lacks {', '.join(missing_scopes)}: {SCOPE_REMEDY}.")
        return ", ".join(sorted(required_scopes))

    def _check_order_access(self) -> str:
        try:
            has_order = verify_order_access(self._client)
        except AccessDeniedError as error:
            raise OrderAccessFault(
                f"{error} Stock runs continue, but count each sale as a manual decrease and exit with 3. "
                f"Orders need both {ORDERS_SCOPE} and level 1 of protected customer data."
            ) from None
        if not has_order:
            return (
                f"{ORDERS_SCOPE} is granted. The shop has no order from the last {VISIBLE_ORDER_DAYS} days "
                "with which to confirm level 1 of protected customer data."
            )
        return "readable"

    def _check_api_version(self) -> str:
        served_version = self._client.response_api_version
        if served_version not in (None, API_VERSION):
            raise CheckWarning(format_api_version_warning(str(served_version)))
        return API_VERSION

    def _check_bulk_access(self) -> str:
        if denied_types := bulk.probe_denied_operation_types(self._client):
            raise CheckWarning(
                f"Shopify denies bulk {' and '.join(denied_types)}, so direct calls are used, which are "
                f"slower and read {MAX_PAGINATED_OBJECTS:,} variants at most: {BULK_ACCESS_REMEDY}."
            )
        return "allowed"

    def _check_locations(self) -> str:
        locations = list(self._client.fetch_all_pages("Locations"))
        location_ids_by_name = lookups.build_location_ids_by_name(locations, {})
        summaries = []
        for feed_name, feed in self._config.get_feeds_with_field("quantity").items():
            location_ids = lookups.resolve_location_ids(
                locations, location_ids_by_name, feed.list_location_names(), feed_name
            )
            own_locations = self._config.shop.own_locations
            lookups.validate_own_locations(own_locations, location_ids_by_name, location_ids, feed_name)
            summaries.append(f"{feed_name} → {' and '.join(map(str, location_ids)) or 'as its rows say'}")
        return ", ".join(summaries)

    def _check_taxes_included(self) -> str:
        shop = self._shop_details["shop"]
        if not shop["taxesIncluded"]:
            raise CheckWarning(
                "The shop adds tax at the checkout, on top of the prices written here. If they include it, "
                "turn on tax-inclusive prices under Settings → Taxes."
            )
        return f"in {shop['currencyCode']}, tax included"

    def _check_online_store(self) -> str:
        lookups.fetch_online_store_publication_id(self._client)
        if names := {
            name for settings in self._config.list_product_settings() for name in settings.channels or ()
        }:
            ChannelDirectory(self._client).get_publication_ids(sorted(names))
        return "found"

    def _list_collection_names(self) -> list[str]:
        config = self._config
        names = [name for settings in config.list_product_settings() for name in settings.collections]
        names += config.products.tax_collections.values()
        if config.collections:
            names += config.collections.list_collection_names()
        return names

    def _check_collections(self) -> str:
        shop_collections = list(self._client.fetch_all_pages("Collections"))
        resolved_collections = lookups.resolve_collections(shop_collections, self._list_collection_names())
        return f"{len(resolved_collections)} found"


def _get_stock_mode_warning(feed_name: str, feed: Feed) -> str | None:
    """Return a warning if the feed has `stock = "copies"` and its quantity is not a count, else None."""
    if feed.stock != "copies":
        return None
    if feed.constants.get("quantity"):
        cause = "is a constant"
    elif any(feed.quantity_words.values()):
        # If all words mean 0, every positive quantity is still a count.
        cause = "is given in words (quantity_words)"
    else:
        return None
    return (
        f"The feed's quantity {cause}, so it does not decrease with a sale, and a sold copy stays off sale "
        "until it is approved. Unless each row is one copy, "
        f'set stock = "replenished" in [feeds.{feed_name}].'
    )


def _run_check(check_name: str, check: Callable[[], str]) -> CheckResult:
    """Call `check`, and convert its summary or its exception to a result."""
    try:
        return CheckResult(check_name, "ok", check())
    except CheckWarning as warning:
        return CheckResult(check_name, "warning", str(warning))
    except ShelfsyncError as error:
        return CheckResult(check_name, "FAULT", str(error), error.exit_code)
    except (sqlite3.Error, OSError) as error:
        return _build_storage_fault(check_name, error)


def _build_storage_fault(check_name: str, error: Exception) -> CheckResult:
    message = f"{error}: check free space and permissions, or restore a backup."
    return CheckResult(check_name, "FAULT", message, EXIT_FAILED)

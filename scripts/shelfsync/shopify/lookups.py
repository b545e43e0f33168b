"""Resolves the locations, collections, sales channel and tags that the configuration refers to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from shelfsync.core.errors import ConfigError
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid, parse_gid

IGNORE_TAG = "shelfsync-ignore"
SELFTEST_TAG = "shelfsync-selftest"
PRODUCTS_PER_REQUEST = 250


def build_location_ids_by_name(
    locations: list[JsonObject], previous_ids_by_name: Mapping[str, str]
) -> dict[str, str]:
    """Return the ids of the active `locations` by case-folded name and by case-folded id.

    The key "" maps to the default location, if the merchant has exactly one. A name in
    `previous_ids_by_name` keeps its location after a rename. If that location is no longer active, the name
    maps to the default location.
    """
    active_locations = [location for location in locations if location["isActive"]]
    active_ids = [parse_gid(location["id"]) for location in active_locations]
    # Settings and feeds are matched ignoring case, so ids that differ only in case are ambiguous.
    id_counts = Counter(location_id.casefold() for location_id in active_ids)
    ids_by_name = {
        location_id.casefold(): location_id
        for location_id in active_ids
        if id_counts[location_id.casefold()] == 1
    }
    for location in active_locations:
        ids_by_name[location["name"].casefold()] = parse_gid(location["id"])

    # Installing a fulfilment app adds a location, which must not make the default ambiguous.
    merchant_locations = [location for location in active_locations if not location["isFulfillmentService"]]
    default_candidates = merchant_locations or active_locations
    if len(default_candidates) == 1:
        ids_by_name[""] = parse_gid(default_candidates[0]["id"])

    ids_by_former_name = {}
    for name, previous_id in previous_ids_by_name.items():
        current_id = previous_id if previous_id in active_ids else ids_by_name.get("")
        if name and current_id:
            ids_by_former_name[name] = current_id
    return ids_by_former_name | ids_by_name


def resolve_location_ids(
    locations: list[JsonObject], ids_by_name: Mapping[str, str], location_names: Sequence[str], feed_name: str
) -> list[str]:
    """Return the ids of a feed's `location_names`. Raise `ConfigError` for an unknown or duplicate one."""
    active_names = ", ".join(repr(location["name"]) for location in locations if location["isActive"])
    for name in location_names:
        if name not in ids_by_name:
            problem = f"The shop has no location {name!r}" if name else "The shop has several locations"
            remedy = (
                f"in feeds.{feed_name}.locations, write"
                if len(location_names) > 1
                else f"set feeds.{feed_name}.location to"
            )
            raise ConfigError(f"{problem}: {remedy} one of {active_names}.")
    location_ids = [ids_by_name[name] for name in location_names]
    if len(set(location_ids)) < len(location_ids):
        raise ConfigError(f"feeds.{feed_name}.locations has two names for one of {active_names}: remove one.")
    return location_ids


def validate_own_locations(
    own_locations: Iterable[str | int],
    ids_by_name: Mapping[str, str],
    feed_location_ids: Sequence[str],
    feed_name: str,
) -> None:
    """Raise `ConfigError` if one of `own_locations` does not exist, or is written by the feed."""
    for name in own_locations:
        location_id = ids_by_name.get(str(name).casefold())
        if location_id is None:
            raise ConfigError(f"The shop has no active location {name!r}: correct shop.own_locations.")
        if location_id in feed_location_ids:
            raise ConfigError(
                f"Feed {feed_name} writes the location {name!r}, which shop.own_locations names: "
                f"remove it there, or set feeds.{feed_name}.location to another."
            )


def resolve_collections(collections: list[JsonObject], names: Iterable[str]) -> dict[str, JsonObject]:
    """Return the collection for each of `names`, matched by unique title, or else by handle or id."""
    collections_by_name = {}
    for name in names:
        title_matches = [node for node in collections if node["title"].casefold() == name.casefold()]
        key_matches = [
            node for node in collections if name in (node["handle"], node["id"], parse_gid(node["id"]))
        ]
        matches = title_matches
        if key_matches and len(title_matches) != 1:
            matches = key_matches
        if len(matches) > 1:
            handles = " or ".join(node["handle"] for node in matches)
            raise ConfigError(f"Several collections are called {name!r}: write {handles} instead.")
        if not matches:
            similar_titles = get_close_matches(name, [node["title"] for node in collections], 1)
            alternative = (
                f"write {similar_titles[0]!r}" if similar_titles else "remove it from shelfsync.toml"
            )
            raise ConfigError(
                f"The shop has no collection {name!r}: create it in the admin, or {alternative}."
            )
        collections_by_name[name] = matches[0]
    return collections_by_name


def fetch_online_store_publication_id(shop: ShopifyClient) -> str:
    """Return the global id of the Online Store's publication."""
    for publication in shop.fetch_all_pages("Publications"):
        channels_or_apps = (
            publication["channels"] or (publication["catalog"] or {}).get("apps") or {"nodes": []}
        )
        if any(node["handle"] == "online_store" for node in channels_or_apps["nodes"]):
            return str(publication["id"])
    raise ConfigError('The shop has no Online Store channel: add it, or set products.status = "draft".')


def parse_granted_scopes(shop_check_data: JsonObject) -> set[str]:
    """Return the app's scopes from the result of `ShopCheck`, with the read scope of each write scope."""
    scopes = {scope["handle"] for scope in shop_check_data["currentAppInstallation"]["accessScopes"]}
    return scopes | {scope.replace("write_", "read_") for scope in scopes}


def has_ignore_tag(product: JsonObject) -> bool:
    """Return whether `product` has `IGNORE_TAG`, in any case."""
    return any(tag.casefold() == IGNORE_TAG for tag in product["tags"])


def has_selftest_tag(product: JsonObject) -> bool:
    """Return whether `product` was created by `shelfsync selftest`. The sync must skip it."""
    return SELFTEST_TAG in product["tags"]


def fetch_ignored_product_ids(shop: ShopifyClient, previously_ignored_ids: Iterable[str] = ()) -> list[str]:
    """Return the ids of the products that have `IGNORE_TAG`.

    The search can omit a product, so `previously_ignored_ids` that it does not return are read directly.
    """
    search_results = shop.fetch_all_pages("TaggedProducts", search=f"tag:{IGNORE_TAG}")
    ignored_ids = [parse_gid(product["id"]) for product in search_results if has_ignore_tag(product)]
    omitted_ids = set(previously_ignored_ids).difference(ignored_ids)
    omitted_gids = [format_gid("Product", product_id) for product_id in omitted_ids]
    for gid, product in shop.fetch_nodes_by_id("ProductTags", omitted_gids, PRODUCTS_PER_REQUEST).items():
        if product and has_ignore_tag(product):
            ignored_ids.append(parse_gid(gid))
    return ignored_ids

"""Emulates a bulk query with paginated queries, for an app that may not run bulk queries."""

from collections.abc import Iterator

from shelfsync.core.errors import ShelfsyncError
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.documents import build_paginated_query
from shelfsync.shopify.errors import BULK_ACCESS_REMEDY, JsonObject, is_max_cost_exceeded
from shelfsync.shopify.ids import MAX_LIST_LENGTH

# Shopify's pagination limit.
MAX_PAGINATED_OBJECTS = 25_000


def run_paginated_query(shop: ShopifyClient, bulk_query: str) -> Iterator[JsonObject]:
    """Yield the lines that `bulk_query` would return. Raise if the result would be incomplete."""
    document_text = build_paginated_query(bulk_query)
    page_size = MAX_LIST_LENGTH
    cursor = None
    node_count = 0
    while node_count < MAX_PAGINATED_OBJECTS:
        variables = {"first": min(page_size, MAX_PAGINATED_OBJECTS - node_count), "after": cursor}
        body = shop.send_request(document_text, variables)
        if page_size > 1 and is_max_cost_exceeded(body):
            page_size //= 2
            continue
        (page,) = shop.extract_data(body, "a page of the shop export").values()
        for edge in page["edges"]:
            yield from _flatten_node(edge["node"])
        if not page["pageInfo"]["hasNextPage"]:
            return
        cursor = page["pageInfo"]["endCursor"]
        node_count += len(page["edges"])
    raise _build_limit_error(MAX_PAGINATED_OBJECTS, "products or variants")


def _flatten_node(node: JsonObject) -> Iterator[JsonObject]:
    """Yield `node` without its connections, then each node of those connections, recursively."""
    children = list(_pop_child_nodes(node))
    yield node
    for child in children:
        yield from _flatten_node(child)


def _pop_child_nodes(parent: JsonObject) -> Iterator[JsonObject]:
    """Remove the connections from `parent`, and yield their nodes with a `__parentId`."""
    for name, value in list(parent.items()):
        if isinstance(value, dict) and "edges" in value:
            if value["pageInfo"]["hasNextPage"]:
                raise _build_limit_error(MAX_LIST_LENGTH, f"{name} on {parent['id']}")
            del parent[name]
            yield from (edge["node"] | {"__parentId": parent["id"]} for edge in value["edges"])
        elif isinstance(value, dict):
            yield from _pop_child_nodes(value)


def _build_limit_error(limit: int, object_description: str) -> ShelfsyncError:
    return ShelfsyncError(
        f"Only a bulk query can read more than {limit:,} {object_description}: {BULK_ACCESS_REMEDY}."
    )

"""Converts between Shopify's global ids and the part after `gid://shopify/Type/`, which the database stores.

That part is opaque, case-sensitive text of any length. It need not be a number, and says nothing about age.
"""

# Shopify's limit on the length of any list in a request.
MAX_LIST_LENGTH = 250
# Starts the id of each object that a dry run creates. A global id is a URI, so no real one contains a space.
DRY_RUN_ID_PREFIX = "dry run "


def format_gid(type_name: str, object_id: str | None) -> str:
    """Return the global id of the object of the GraphQL type `type_name` with the stored `object_id`."""
    assert object_id, f"the {type_name} is not in the shop"
    return f"gid://shopify/{type_name}/{object_id}"


def parse_gid(gid: str) -> str:
    """Return the part of `gid` after `gid://shopify/Type/`."""
    return gid.split("/", 4)[-1]


def is_dry_run_id(object_id: str | None) -> bool:
    """Return whether `object_id` belongs to an object that a dry run simulated."""
    return object_id is not None and object_id.startswith(DRY_RUN_ID_PREFIX)

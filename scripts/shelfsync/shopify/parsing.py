"""Converts values in Shopify's responses to the forms that are stored."""

from shelfsync.model.inventory import RemoteInventoryLevel
from shelfsync.shopify.errors import JsonObject


def parse_timestamp(text: str) -> str:
    """Convert an ISO 8601 timestamp in UTC to the format of `core.clock`."""
    return text.replace("T", " ").removesuffix("Z")


def parse_inventory_level(level_node: JsonObject | None) -> RemoteInventoryLevel:
    """Convert an `InventoryLevel` node. None gives an inactive level without stock."""
    if level_node is None:
        return RemoteInventoryLevel()
    quantities_by_name = {quantity["name"]: quantity["quantity"] for quantity in level_node["quantities"]}
    return RemoteInventoryLevel(
        quantities_by_name["available"],
        quantities_by_name["committed"],
        level_node["isActive"],
        parse_timestamp(level_node["updatedAt"]),
    )

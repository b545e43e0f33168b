"""The resource types that are kept equal to the feeds. They share one queue."""

from typing import Any, Generic

from msgspec import json

from shelfsync.model.changes import ValueT
from shelfsync.model.collections import CollectionsValue
from shelfsync.model.inventory import StockValue, TrackingValue
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import ProductValue
from shelfsync.model.publication import PageValue, VisibilityValue
from shelfsync.model.routing import OrderValue


class ResourceType(Generic[ValueT]):
    """A name, which `changes.concern` shows, and the type of the values that are written."""

    def __init__(self, name: str, value_type: type[ValueT]) -> None:
        self.name = name
        self._decoder = json.Decoder(value_type)

    def decode_value(self, value_json: str) -> ValueT:
        return self._decoder.decode(value_json)


STOCK = ResourceType("stock", StockValue)
TRACKING = ResourceType("tracking", TrackingValue)
PRICE = ResourceType("price", PriceValue)
PRODUCT = ResourceType("product", ProductValue)
COLLECTIONS = ResourceType("collections", CollectionsValue)
PAGE = ResourceType("page", PageValue)
VISIBILITY = ResourceType("visibility", VisibilityValue)

_ALL: tuple[ResourceType[Any], ...] = (STOCK, TRACKING, PRICE, PRODUCT, COLLECTIONS, PAGE, VISIBILITY)
RESOURCE_TYPES = {resource_type.name: resource_type for resource_type in _ALL}

# Routing's writes are in `changes`, but never in the queue.
ORDER = ResourceType("order", OrderValue)
WRITTEN_TYPES: dict[str, ResourceType[Any]] = {**RESOURCE_TYPES, ORDER.name: ORDER}

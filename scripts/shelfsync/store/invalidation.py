"""Events, and the one table that says which resource types each invalidates.

Code that changes what a mark depends on emits an event. It does not name the marks that are affected.
"""

from collections.abc import Collection
from enum import Enum, auto
from typing import Any, NamedTuple

from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.store import dirty_skus
from shelfsync.store.resource_types import (
    COLLECTIONS,
    PRICE,
    PRODUCT,
    RESOURCE_TYPES,
    STOCK,
    VISIBILITY,
    ResourceType,
)


class Event(Enum):
    """Something that happened to a set of SKUs."""

    # The variant was linked or respelled, became its product's primary variant, or has a new link problem or
    # inventory setting.
    VARIANT_LINK_CHANGED = auto()
    VARIANT_CREATED = auto()
    # The SKU is the primary variant of a product that got further variants.
    VARIANTS_ADDED = auto()
    VARIANT_GROUPED = auto()
    VARIANT_PUBLISHED = auto()
    # A row changed that supplies product fields for the SKU's group.
    GROUP_ROW_CHANGED = auto()
    # An image file that the SKU's row names has arrived or changed.
    IMAGE_FILE_CHANGED = auto()
    # The last applied content was changed without a write, so that the feed's is compared again.
    CONTENT_RESET = auto()
    # An undo has rejected the SKU's content or creation, or that rejection has ended.
    CONTENT_UNDONE = auto()
    UNVERIFIED_CONDITION_CHANGED = auto()
    # The classification of the product's work was discarded.
    WORK_CHANGED = auto()
    # The product's rows are from a suspect load, so the next mark must try again.
    CLASSIFICATION_DEFERRED = auto()
    INVENTORY_CHANGED = auto()
    # A snapshot has the quantity at a location that no feed writes.
    OWN_STOCK_EXPORTED = auto()
    SUPPLIER_SWITCHED = auto()
    # A manual price was found or removed, or a price was undone or allowed again.
    PRICE_OVERRIDE_CHANGED = auto()
    PRICE_REJECTED = auto()
    # A mark has found the origin of the shop's price, which needs no write.
    PRICE_VERIFIED = auto()
    # A scheduled sale was edited, or the product joined or left a collection that one names.
    SALE_CHANGED = auto()
    # Another SKU with the same barcode has a new fixed price.
    FIXED_PRICE_CHANGED = auto()
    RETRY_REQUESTED = auto()
    # A write was confirmed, or turned out to be unnecessary.
    CHANGE_COMPLETED = auto()
    # The merchant may have resolved in the admin what a change waits for.
    SHOP_EXPORTED = auto()


class Invalidation(NamedTuple):
    resource_types: Collection[ResourceType[Any]] = ()
    # Whether it also invalidates each waiting, held or quarantined change of the SKUs.
    includes_blocked_changes: bool = False


INVALIDATIONS = {
    Event.VARIANT_LINK_CHANGED: Invalidation(RESOURCE_TYPES.values()),
    Event.VARIANT_CREATED: Invalidation([STOCK, PRICE, COLLECTIONS]),
    Event.VARIANTS_ADDED: Invalidation([COLLECTIONS]),
    Event.VARIANT_GROUPED: Invalidation([VISIBILITY]),
    Event.VARIANT_PUBLISHED: Invalidation([VISIBILITY]),
    Event.GROUP_ROW_CHANGED: Invalidation([PRODUCT, COLLECTIONS]),
    Event.IMAGE_FILE_CHANGED: Invalidation([PRODUCT]),
    Event.CONTENT_RESET: Invalidation([PRODUCT]),
    Event.CONTENT_UNDONE: Invalidation([PRODUCT, STOCK, VISIBILITY]),
    Event.UNVERIFIED_CONDITION_CHANGED: Invalidation([PRODUCT, STOCK]),
    Event.WORK_CHANGED: Invalidation([COLLECTIONS]),
    Event.CLASSIFICATION_DEFERRED: Invalidation([COLLECTIONS]),
    Event.INVENTORY_CHANGED: Invalidation([STOCK]),
    Event.OWN_STOCK_EXPORTED: Invalidation([VISIBILITY]),
    Event.SUPPLIER_SWITCHED: Invalidation([PRICE, PRODUCT]),
    Event.PRICE_OVERRIDE_CHANGED: Invalidation([PRICE, STOCK]),
    Event.PRICE_REJECTED: Invalidation([STOCK, PRODUCT]),
    Event.SALE_CHANGED: Invalidation([PRICE]),
    Event.FIXED_PRICE_CHANGED: Invalidation([PRICE, PRODUCT]),
    Event.PRICE_VERIFIED: Invalidation([STOCK]),
    Event.RETRY_REQUESTED: Invalidation(RESOURCE_TYPES.values()),
    Event.CHANGE_COMPLETED: Invalidation(includes_blocked_changes=True),
    Event.SHOP_EXPORTED: Invalidation(includes_blocked_changes=True),
}
# Tracking has no mark of its own. The unary plus keeps SQLite from using the index on resource_type.
_IS_BLOCKED = "base_status != 'pending' AND +resource_type != 'tracking'"


def emit_event(db: Db, event: Event, skus: Collection[str]) -> None:
    """Invalidate what `event` affects for `skus`. The caller holds the transaction."""
    invalidation = INVALIDATIONS[event]
    for resource_type in invalidation.resource_types:
        dirty_skus.insert_dirty_skus(db, resource_type, skus)
    if invalidation.includes_blocked_changes:
        dirty_skus.insert_dirty_skus_from_queue(
            db, f"sku {IN_LIST} AND {_IS_BLOCKED}", encode_json_list(skus)
        )

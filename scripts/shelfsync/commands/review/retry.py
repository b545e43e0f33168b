"""Requeues quarantined changes, deleted products and failed images."""

from collections.abc import Sequence

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.resources.products.content_diff import flag_fields_for_resync
from shelfsync.resources.products.fields import IMAGES
from shelfsync.store import (
    inventory_levels,
    product_contents,
    product_images,
    queue,
    queue_writer,
    undos,
    variants,
)
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PRICE, PRODUCT


def retry_quarantined_changes(run: RunContext, skus: Sequence[str], *, include_rejected: bool = False) -> int:
    """Retry the failures of `skus`, or of all SKUs if there are none, and return their number.

    Rejections and undone values were deliberate, so they are revoked only for named `skus` or with
    `include_rejected`. Parse errors are not retried: they persist until the feed row changes.
    """
    db = run.db
    with open_transaction(db):
        requeued_count = queue_writer.requeue_api_errors(db, skus)
        retried_skus = variants.clear_creation_blocks(db, skus)
        if not skus:
            # The merchant may have deleted a product because it was sold, so only a named SKU is restocked.
            levels = inventory_levels.get_levels_by_key(db, retried_skus).values()
            inventory_levels.save_levels(
                db, (replace(level, uncertain_since=clock.get_now()) for level in levels)
            )
        if skus or include_rejected:
            retried_skus += _revoke_rejections(db, skus)
        for image in product_images.list_failed_images(db, skus):
            if _request_image_resync(db, image.sku):
                retried_skus.append(image.sku)
        emit_event(db, Event.RETRY_REQUESTED, retried_skus)
    return requeued_count + len(retried_skus)


def _revoke_rejections(db: Db, skus: Sequence[str]) -> set[str]:
    """Revoke the rejections and undone values of `skus`, or else all rejections. Return the affected SKUs."""
    rejections = queue_writer.delete_rejected_changes(db, skus)
    price_skus = skus or [sku for sku, type_name in rejections if type_name == PRICE.name]
    return {
        *variants.clear_undone_prices(db, price_skus),
        *undos.delete_undone_values(db, skus),
        *(sku for sku, _ in rejections),
    }


def _request_image_resync(db: Db, sku: str) -> bool:
    """Have the next mark compare the images of `sku` with the feed's. Return whether it will."""
    last_applied = product_contents.get_last_applied_by_sku(db, [sku]).get(sku)
    has_write_in_flight = any(change.in_flight_write_id for change in queue.list_changes(db, PRODUCT, [sku]))
    if last_applied is None or has_write_in_flight:
        return False
    product_contents.save_last_applied(db, {sku: flag_fields_for_resync(last_applied, [IMAGES.key])})
    return True

"""States in one line whether a SKU is for sale and, if it is not, the primary reason."""

from collections.abc import Iterator
from typing import Any

from shelfsync.commands.reports.change_formatting import ChangeFormatter, format_amount
from shelfsync.commands.reports.reservation_formatting import format_reservation_sources
from shelfsync.commands.reports.untitled_items import describe_missing_title
from shelfsync.core import clock
from shelfsync.core.errors import ParseError
from shelfsync.core.money import format_cents
from shelfsync.db.sql import Db
from shelfsync.model.changes import ChangeStatus, PendingChange
from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import Product, RemoteVariant, Variant
from shelfsync.model.publication import StorefrontState
from shelfsync.offers.feed_quantities import get_total_quantity
from shelfsync.offers.listing import Listing
from shelfsync.offers.off_sale import get_off_sale_feeds
from shelfsync.offers.product_settings import get_product_settings, list_feeds_preventing_creation
from shelfsync.resources.prices.calculator import PriceCalculator
from shelfsync.resources.publication.rules import OffStorefrontReason, get_off_storefront_reason
from shelfsync.resources.stock.reservation_status import list_reservation_statuses
from shelfsync.store import (
    dirty_skus,
    filtered_rows,
    holds,
    ignored_products,
    inventory_levels,
    product_contents,
    product_groups,
    products,
    queue,
    snapshot_variants,
    storefront,
    variants,
    write_history,
)
from shelfsync.store.context import ReadContext
from shelfsync.store.resource_types import PAGE, PRICE, PRODUCT, STOCK
from shelfsync.store.run_log import sanitize_line

MAX_SUMMARY_ORDERS = 3
IGNORED_MESSAGE = "the product is tagged shelfsync-ignore, so nothing is written"


def format_availability_summary(context: ReadContext, listing: Listing) -> str:
    """Return a line that starts with "For sale:" or "Not for sale:"."""
    db, sku = context.db, listing.sku
    variant = variants.get_variants_by_sku(db, [sku]).get(sku) or Variant(sku)
    product = products.get_products_by_sku(db, [sku]).get(sku)
    if product is None:
        return format_not_for_sale(_get_not_created_reason(context, listing, variant))
    if unpublished_reason := _get_unpublished_reason(context, variant, product):
        return format_not_for_sale(unpublished_reason)
    price = format_cents(variant.remote_price or 0)
    if not variant.is_tracked or variant.oversells:
        return f"For sale: any quantity at {price}, as the shop does not stop at 0"

    levels = inventory_levels.get_levels_by_sku(db, [sku])[sku]
    quantity = _sum_available_quantity(db, variant, levels)
    is_hidden = storefront.is_product_hidden(db, product.id)
    notes = [IGNORED_MESSAGE] if ignored_products.is_product_ignored(db, product.id) else []
    if quantity and is_hidden:
        return format_not_for_sale("; ".join(["the product is back in stock, but is still hidden", *notes]))
    # Without a stock feed, the shop's quantities are not read.
    if quantity or not context.config.get_feeds_with_field("quantity"):
        summary = f"For sale: {quantity or 'whatever stock the shop has,'} at {price}"
        notes = notes or list(_iter_pending_change_notes(context, listing, variant))
        return sanitize_line("; ".join([summary, *notes]))
    reason = _get_out_of_stock_reason(context, listing, variant, levels)
    if is_hidden:
        reason += "; the product is hidden until it has stock"
    return format_not_for_sale(reason)


def format_not_for_sale(reason: str) -> str:
    """Return the summary of an item that is not for sale."""
    return sanitize_line(f"Not for sale: {reason}")


def _sum_available_quantity(db: Db, variant: Variant, levels: list[InventoryLevel]) -> int:
    """Return the units for sale at all locations. `levels` take precedence over the snapshot."""
    variant_id = variant.variant_id
    snapshot_levels = snapshot_variants.get_snapshot_levels_by_variant_id(db, [variant_id])[variant_id]
    quantities_by_location = {location_id: level.available for location_id, level in snapshot_levels.items()}
    quantities_by_location |= {level.location_id: level.available for level in levels}
    return sum(max(quantity, 0) for quantity in quantities_by_location.values())


def _get_feed_quantity(context: ReadContext, listing: Listing) -> int | None:
    """Return the total quantity in the feeds, or None if no feed has quantities or one cannot be parsed."""
    if not context.config.get_feeds_with_field("quantity"):
        return None
    try:
        rows_by_feed = listing.get_rows_by_feed("quantity")
        return sum(
            get_total_quantity(rows, context.config.feeds[name]) for name, rows in rows_by_feed.items()
        )
    except ParseError:
        return None


def _get_missing_row_reason(context: ReadContext, sku: str) -> str:
    filter_description = filtered_rows.get_filter_description(context.db, context.config.feeds, sku)
    return filter_description or "the SKU has left the feed"


def _get_not_created_reason(context: ReadContext, listing: Listing, variant: Variant) -> str:
    """Return the primary reason why the SKU has no product in the shop."""
    db, sku = context.db, listing.sku
    if variant.problem:
        return variants.get_problem_message(db, variant.problem)
    if not any(listing.batch.get_rows_by_sku(feed_name).get(sku) for feed_name in listing.batch.views):
        return _get_missing_row_reason(context, sku)
    if feed_names := list_feeds_preventing_creation(context.config, listing):
        return f"the product is not in the shop, and feeds.{feed_names[0]}.create is false"
    if (
        _get_feed_quantity(context, listing) == 0
        and not get_product_settings(context.config, listing).create_out_of_stock
    ):
        return "the product is not in the shop, and is created once the feed has stock"
    if not listing.get_rows_by_feed("title"):
        cause = describe_missing_title(context.config, listing)
        return f"the product is not in the shop, and no feed provides a title to create it with: {cause}"
    price_or_error = PriceCalculator(context.config).try_calculate_price(listing, [])
    if not isinstance(price_or_error, PriceValue):
        return f"the product is not created without a price ({price_or_error or 'no feed provides one'})"
    for change in queue.list_changes(db, PRODUCT, [sku]):
        if change.status != ChangeStatus.PENDING:
            return f"the product is not created: {_describe_change_status(db, change)}"
    for hold, _ in holds.list_open_holds(db, PRICE):
        if hold.is_bulk and hold.feed in listing.get_rows_by_feed("price"):
            return f"the product is created once hold {hold.id}, on its feed's prices, is approved"
    return "the product is not in the shop yet; the next products run creates it"


def _get_unpublished_reason(context: ReadContext, variant: Variant, product: Product) -> str | None:
    """Return why the variant is not in the Online Store, or None if it is, or is only hidden as sold out."""
    db, variant_id = context.db, variant.variant_id
    if product_contents.get_content(db, product.product_content_hash).is_archived:
        return "the product was archived after a long absence from the feed, or by `undo`"
    remote_variant = snapshot_variants.get_snapshot_variants_by_id(db, [variant_id]).get(variant_id)
    was_created_as_draft = (
        product.created_at is not None
        and product.published is None
        and any(settings.status == "draft" for settings in context.config.list_product_settings())
    )
    if remote_variant:
        status, is_published = _get_product_status_and_publication(db, product, remote_variant)
    else:
        status, is_published = "DRAFT" if was_created_as_draft else "ACTIVE", True
    state = StorefrontState(
        status=status,
        is_product_published=is_published,
        awaits_first_publication=product.published == 0,
        is_product_hidden=storefront.is_product_hidden(db, product.id),
        is_variant_draft=variant.is_draft,
    )
    match get_off_storefront_reason(state):
        case OffStorefrontReason.VARIANT_DRAFT:
            return "the variant was added as a draft, and no nightly run has found it published"
        case OffStorefrontReason.PRODUCT_DRAFT if was_created_as_draft:
            return 'the product was created as a draft, as products.status is "draft"'
        case OffStorefrontReason.PRODUCT_DRAFT:
            return "the product was made a draft by hand"
        case OffStorefrontReason.AWAITING_FIRST_PUBLICATION:
            return _describe_first_publication(db, product)
        case OffStorefrontReason.PRODUCT_ARCHIVED:
            return "the product was archived by hand"
        case OffStorefrontReason.UNPUBLISHED_MANUALLY:
            return "the product was removed from the Online Store by hand"
    return None


def _describe_first_publication(db: Db, product: Product) -> str:
    if ignored_products.is_product_ignored(db, product.id):
        return f"not in the Online Store: {IGNORED_MESSAGE}"
    changes = queue.list_changes(db, PRODUCT, [product.primary_sku])
    status = _describe_change_status(db, changes[0]) if changes else "run `shelfsync run products`"
    return f"the product is not in the Online Store yet: {status}"


def _get_product_status_and_publication(
    db: Db, product: Product, remote_variant: RemoteVariant
) -> tuple[str, bool]:
    """Return the snapshot's status of `product` and whether it is published, corrected for later writes.

    Such a write may have restored the product. It is recorded under any one of the product's SKUs.
    """
    product_variants = product_groups.get_variants_by_product_id(db, [product.id])[product.id]
    change_filter = write_history.ChangeFilter(
        since=remote_variant.read_at, skus=[variant.sku for variant in product_variants]
    )
    writes = write_history.iter_write_records(db, change_filter, limit=None)
    later_writes = [write for write in writes if write.time > remote_variant.read_at]
    product_writes = [write for write in later_writes if write.resource_type is PRODUCT]
    status = "ACTIVE" if remote_variant.status == "ARCHIVED" and product_writes else remote_variant.status
    is_published = (
        remote_variant.published
        or any(write.resource_type is PAGE for write in later_writes)
        or any(write.old_value.published == 0 for write in product_writes)
    )
    return status, is_published


def _get_out_of_stock_reason(
    context: ReadContext, listing: Listing, variant: Variant, levels: list[InventoryLevel]
) -> str:
    """Return the primary reason why a published variant has no unit for sale."""
    db, sku = context.db, listing.sku
    if ignored_products.is_product_ignored(db, variant.product_id):
        return "the product has no stock, and is tagged shelfsync-ignore"
    if off_sale_messages := _list_off_sale_messages(context, listing):
        return "; ".join(off_sale_messages)
    for change in queue.list_changes(db, STOCK, [sku]):
        if change.desired_value is None or (change.desired_value.stock or 0) > 0:
            return _describe_unsent_stock_change(db, change)
    rows_by_feed = listing.get_rows_by_feed("quantity")
    if not rows_by_feed:
        if any(map(listing.is_removed_from_feed, listing.batch.views)):
            return _get_missing_row_reason(context, sku)
        return "the SKU has no stock, and no feed carries it"
    feed_quantity = _get_feed_quantity(context, listing)
    if feed_quantity == 0:
        return "the feed's quantity is 0"
    if statuses := list_reservation_statuses(db, context.config, [sku]):
        sources = format_reservation_sources(statuses, clock.get_now(), MAX_SUMMARY_ORDERS)
        return f"the item was sold here, and the supplier has not counted that yet ({sources})"
    if any(level.committed for level in levels):
        return "all units are in open orders"
    buffer = sum(context.config.feeds[feed_name].buffer for feed_name in rows_by_feed)
    if feed_quantity and feed_quantity <= buffer:
        return f"the feed has {feed_quantity}, and its buffer withholds {buffer}"
    return "the SKU has no stock yet; the next stock run checks it"


def _list_off_sale_messages(context: ReadContext, listing: Listing) -> list[str]:
    """Return the cause for each paused or expired feed that lists the SKU."""
    feed_names = listing.get_all_rows_by_feed("quantity")
    return [cause.message for name, cause in get_off_sale_feeds(context).items() if name in feed_names]


def _describe_unsent_stock_change(db: Db, change: PendingChange[Any]) -> str:
    if change.status == ChangeStatus.WAITING:
        for price_change in queue.list_changes(db, PRICE, [change.sku]):
            if price_change.status == ChangeStatus.HELD:
                return f"{change.message}, and {_format_status_label(price_change)}"
        if dirty_skus.is_dirty(db, STOCK, change.sku):
            return "the condition that blocked the stock has changed; the next stock run checks it"
    return _describe_change_status(db, change)


def _iter_pending_change_notes(context: ReadContext, listing: Listing, variant: Variant) -> Iterator[str]:
    """Yield a note on each unsent stock or price change of a SKU that is for sale."""
    db, sku = context.db, listing.sku
    yield from _list_off_sale_messages(context, listing)
    for stock_change in queue.list_changes(db, STOCK, [sku]):
        if stock_change.desired_value and stock_change.status in (ChangeStatus.HELD, ChangeStatus.PENDING):
            quantity = max(stock_change.desired_value.stock or 0, 0)
            location_suffix = ChangeFormatter(db).format_location_suffix(stock_change.location_id)
            yield f"a change to {quantity}{location_suffix} is {_format_status_label(stock_change)}"
    for price_change in queue.list_changes(db, PRICE, [sku]):
        desired_price = price_change.desired_value
        if price_change.status == ChangeStatus.HELD:
            yield f"{_describe_desired_price(variant, desired_price)} is {_format_status_label(price_change)}"
        elif price_change.status == ChangeStatus.QUARANTINED:
            price_or_error = desired_price or PriceCalculator(context.config).try_calculate_price(listing, [])
            yield f"{_describe_desired_price(variant, price_or_error)} is set aside: {price_change.message}"


def _describe_desired_price(variant: Variant, price_or_error: object) -> str:
    """Name the first part of a `PriceValue` that differs from the shop's, such as "a cost of 4.00"."""
    if isinstance(price_or_error, PriceValue):
        remote_price = PriceValue(variant.remote_price, variant.compare_at, variant.cost)
        changed_parts = price_or_error.get_changed_parts(remote_price)
        if changed_parts.price is not None and changed_parts.price != variant.price:
            return f"a price of {format_cents(changed_parts.price)}"
        if changed_parts.compare_at is not None:
            return f"a compare-at of {format_amount(changed_parts.compare_at) or 'none'}"
        if changed_parts.cost is not None:
            return f"a cost of {format_cents(changed_parts.cost)}"
    return "the feed's price"


def _format_status_label(change: PendingChange[Any]) -> str:
    return f"held (hold {change.hold_id})" if change.status == ChangeStatus.HELD else "queued"


def _describe_change_status(db: Db, change: PendingChange[Any]) -> str:
    """Return why `change` has not been sent yet."""
    if change.hold_id:
        reason_message = None if change.is_in_bulk_hold else change.message
        message = reason_message or holds.get_hold(db, change.hold_id).message
        return f"the change is {_format_status_label(change)}: {message}"
    if change.message and change.status in (ChangeStatus.WAITING, ChangeStatus.QUARANTINED):
        return change.message
    return "the change is queued for the next run"

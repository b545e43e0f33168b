"""`resync`: discards manual overrides, so that the next drain writes the feed's fields and prices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import ConfigError, ShelfsyncError
from shelfsync.core.locks import acquire_lock
from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.model.changes import PendingChange, Priority
from shelfsync.model.prices import PriceQuote, PriceValue
from shelfsync.model.products import Variant
from shelfsync.offers.listing import ListingBatch
from shelfsync.offers.supplier_selection import create_supplier_selector
from shelfsync.offers.view import open_feed_views
from shelfsync.reconcile.ensure_snapshot import ensure_current_snapshot
from shelfsync.resources.prices.rules import PriceCalculator, is_price_undone
from shelfsync.resources.prices.sale_planner import SalePlanner, list_scheduled_sales
from shelfsync.resources.products.content_diff import flag_fields_for_resync
from shelfsync.resources.products.fields import is_variant_field
from shelfsync.resources.products.mark import mark_products
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.prices import fetch_prices_by_sku
from shelfsync.store import manual_overrides, product_contents, products, queue, snapshot_variants, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PRICE, PRODUCT

SKU_BATCH_SIZE = 2000
LOCK_TIMEOUT_SECONDS = 600


class ResyncResult(NamedTuple):
    # The SKUs whose content will be compared with the shop.
    sku_count: int
    # The manual prices that will be overwritten.
    price_count: int


def resync_skus(run: RunContext, skus: Sequence[str] | None) -> ResyncResult:
    """Resync `skus`, or all SKUs if it is None. Raise `ConfigError` if one is not in the shop."""
    ensure_current_snapshot(run)
    if skus is None:
        skus = list(variants.iter_variant_skus(run.db))
    elif unknown_skus := set(skus) - variants.get_linked_variants_by_sku(run.db, skus).keys():
        raise ConfigError(f"The shop has no {min(unknown_skus)!r}: case, leading zeros and any prefix count.")
    sku_count = price_count = 0
    with acquire_lock(run.home.state_directory, "mark_products", LOCK_TIMEOUT_SECONDS):
        # A newly linked SKU gets its last applied content from its first mark.
        mark_products(run, ensure_current_snapshot)
        for sku_batch in iter_batches(skus, SKU_BATCH_SIZE):
            sku_count += _resync_fields(run, sku_batch)
            price_count += _resync_prices(run, sku_batch)
        mark_products(run, ensure_current_snapshot)
    return ResyncResult(sku_count, price_count)


def _resync_fields(run: RunContext, skus: list[str]) -> int:
    """Flag the fields of `skus` and of their products. Return how many of `skus` have content in a feed."""
    db = run.db
    with open_transaction(db):
        feed_skus = snapshot_variants.filter_skus_ever_in_feeds(db, run.config.get_feeds_with_titles(), skus)
        products_by_sku = products.get_products_by_sku(db, feed_skus)
        # A product's fields are written by the change of its primary variant.
        affected_skus = {*products_by_sku, *(product.primary_sku for product in products_by_sku.values())}
        _require_no_write_in_flight(queue.list_changes(db, PRODUCT, affected_skus), "apply-products")
        overrides_by_sku = manual_overrides.get_overridden_values_by_sku(db, affected_skus)
        flagged_contents = {}
        for sku, content in product_contents.get_last_applied_by_sku(db, affected_skus).items():
            keys = {*content.fields, *overrides_by_sku.get(sku, ())}
            if sku not in products_by_sku:
                keys = {key for key in keys if not is_variant_field(key)}
            flagged_contents[sku] = flag_fields_for_resync(content, keys)
        product_contents.save_last_applied(db, flagged_contents)
        emit_event(db, Event.CONTENT_RESET, affected_skus)
    return len(products_by_sku)


def _resync_prices(run: RunContext, skus: list[str]) -> int:
    """Store each remote price as the last applied one, and queue the feed's. Return how many differ."""
    db = run.db
    feed_skus = snapshot_variants.filter_skus_ever_in_feeds(
        db, run.config.get_feeds_with_field("price"), skus
    )
    variants_before_read = variants.get_linked_variants_by_sku(db, feed_skus)
    with connect_to_shop(run) as shop:
        remote_prices = fetch_prices_by_sku(shop, variants_before_read.values())
    quotes_by_sku = _calculate_quotes(run, list(remote_prices))

    with open_transaction(db):
        _require_no_write_in_flight(queue.list_changes(db, PRICE, remote_prices), "apply-prices")
        resynced_variants, overridden_variants = {}, []
        for sku, variant in variants.get_linked_variants_by_sku(db, remote_prices).items():
            was_written_during_read = variant.price != variants_before_read[sku].price
            quote = quotes_by_sku.get(sku)
            if was_written_during_read or (quote and is_price_undone(variant, quote.value)):
                continue
            remote_price = remote_prices[sku].price
            resynced_variants[sku] = replace(
                variant, price=remote_price, manual_price=None, is_price_unverified=False
            )
            if remote_price != variant.price or variant.is_price_unverified:
                overridden_variants.append(variant)
        variants.save_variants(db, resynced_variants.values())
        planner = SalePlanner(db, list_scheduled_sales(db, run.config), overridden_variants, clock.get_now())
        changes = []
        for variant in overridden_variants:
            quote = quotes_by_sku.get(variant.sku)
            value = planner.plan_value(resynced_variants[variant.sku], quote)[1] if quote else None
            changes.append(_build_price_change(variant, value))
        pending.request_changes(db, PRICE, changes)
        emit_event(db, Event.PRICE_OVERRIDE_CHANGED, [change.sku for change in changes])
    return len(changes)


def _calculate_quotes(run: RunContext, skus: list[str]) -> dict[str, PriceQuote]:
    calculator = PriceCalculator(run.config)
    views = open_feed_views(run.db, run.config)
    batch = ListingBatch(views, skus, create_supplier_selector(run.db, run.config, views))
    results = (
        (listing.sku, calculator.try_calculate_quote(listing, [])) for listing in batch.list_listings()
    )
    return {sku: result for sku, result in results if isinstance(result, PriceQuote)}


def _build_price_change(variant: Variant, value: PriceValue | None) -> PendingChange[PriceValue]:
    """Return the change that restores the last applied price, approved if the feed still gives that."""
    if value and value.feed_price == variant.feed_price:
        return PendingChange(variant.sku, value, priority=Priority.HIGH, is_approved=True)
    return PendingChange(variant.sku, variant.last_applied_price, priority=Priority.HIGH)


def _require_no_write_in_flight(changes: Sequence[PendingChange[Any]], command_name: str) -> None:
    for change in changes:
        if change.in_flight_write_id:
            raise ShelfsyncError(
                f"A write to {change.sku} is in flight: run `shelfsync {command_name}`, and try again."
            )

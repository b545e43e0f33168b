"""Records the prices that the merchant has set in the Shopify admin."""

from collections.abc import Mapping

from msgspec.structs import replace

from shelfsync.core.money import format_cents
from shelfsync.store import variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event


def record_manual_prices(run: RunContext, remote_cents_by_sku: Mapping[str, int]) -> None:
    """Save the shop's prices that differ from `Variant.remote_price`. The caller holds the transaction.

    A price that equals the last applied one ends the manual override.
    """
    updated_variants = []
    for sku, variant in variants.get_variants_by_sku(run.db, remote_cents_by_sku).items():
        remote_cents = remote_cents_by_sku[sku]
        is_manual = remote_cents != variant.price
        updated_variants.append(replace(variant, manual_price=remote_cents if is_manual else None))
        if is_manual and variant.price is not None:
            run.log.warning(
                f"The price was edited by hand from {format_cents(variant.price)} to "
                f"{format_cents(remote_cents)}, and is kept until the feed's price changes.",
                sku,
            )
    variants.save_variants(run.db, updated_variants)
    emit_event(run.db, Event.PRICE_OVERRIDE_CHANGED, remote_cents_by_sku)

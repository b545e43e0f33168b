"""Flags the prices and conditions that a lost or restored database cannot attribute.

Such a value may be a write that the database lacks, or a manual override. The marks clear the flag where the
feed has the same value, and hold the difference otherwise.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from shelfsync.db.database import open_transaction
from shelfsync.store import outages, price_history, unverified_values, variants
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event


def flag_unverified_values(run: RunContext, *, is_database_lost: bool, is_restore: bool) -> None:
    """Update the flags after linking, and record the period that the price history has lost."""
    db = run.db
    with open_transaction(db):
        if is_database_lost or is_restore:
            price_history.record_gap(db, "" if is_database_lost else outages.get_outage_start(db) or "")
        if is_database_lost:
            unverified_values.flag_all_prices(db)
        elif is_restore:
            unverified_values.flag_prices_of_unknown_imports(db)
        # A flagged condition follows later snapshots, as the merchant may correct it in the admin.
        skus = unverified_values.copy_snapshot_conditions(
            db, include_unflagged=is_database_lost or is_restore
        )
        emit_event(db, Event.UNVERIFIED_CONDITION_CHANGED, skus)


def record_unverified_prices(run: RunContext, remote_cents_by_sku: Mapping[str, int]) -> None:
    """Save the prices that have changed since the restored backup. The caller holds the transaction."""
    variants.save_variants(
        run.db,
        [
            replace(
                variant,
                price=remote_cents_by_sku[sku],
                manual_price=None,
                is_price_unverified=True,
                sale=None,
            )
            for sku, variant in variants.get_variants_by_sku(run.db, remote_cents_by_sku).items()
        ],
    )
    emit_event(run.db, Event.PRICE_OVERRIDE_CHANGED, remote_cents_by_sku)

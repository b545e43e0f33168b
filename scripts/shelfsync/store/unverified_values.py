"""The columns of `variants` that flag a value of unknown origin. The caller holds the transaction."""

from shelfsync.db import sql
from shelfsync.db.sql import Db

_SHOP_VARIANT = "FROM shop_variants AS shop WHERE shop.variant_id = variants.variant_id"


def has_imported_products(db: Db) -> bool:
    """Return whether the snapshot has a product that shelfsync created, with this database or another."""
    return sql.has_rows(db, "SELECT 1 FROM shop_variants WHERE imported_as IS NOT NULL")


def flag_all_prices(db: Db) -> None:
    db.execute("UPDATE variants SET is_price_unverified = 1 WHERE variant_id IS NOT NULL")


def flag_prices_of_unknown_imports(db: Db) -> None:
    """Flag the variants of imported products for which this database has applied no content."""
    db.execute(
        f"""UPDATE variants SET is_price_unverified = 1
            WHERE content_hash IS NULL AND EXISTS (SELECT 1 {_SHOP_VARIANT} AND imported_as IS NOT NULL)"""
    )


def copy_snapshot_conditions(db: Db, *, include_unflagged: bool) -> list[str]:
    """Set `unverified_condition` to the snapshot's condition, and return the SKUs for which it changed."""
    if include_unflagged:
        # The condition may be a lost write, so it does not count as the merchant's.
        db.execute("UPDATE variants SET is_condition_inherited = 0 WHERE is_condition_inherited")
    query = f"""UPDATE variants SET unverified_condition = (SELECT condition {_SHOP_VARIANT})
        WHERE (? OR is_condition_inherited OR unverified_condition IS NOT NULL)
            AND EXISTS (SELECT 1 {_SHOP_VARIANT} AND condition IS NOT unverified_condition)
        RETURNING sku"""
    return sql.fetch_column(db, query, include_unflagged)

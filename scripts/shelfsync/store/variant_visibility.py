"""Reads and writes the publication state of variants. The caller holds the transaction."""

from collections.abc import Collection

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.publication import StorefrontState, VariantVisibilityState
from shelfsync.model.undo import UndoneKey
from shelfsync.store.stock_conditions import VARIANT_HAS_LOCATION_WITHOUT_FEED, VARIANT_HAS_STOCK

_SNAPSHOT_QUANTITY = "(SELECT sum(available) FROM shop_levels WHERE variant_id = variants.variant_id)"
_LEVEL_QUANTITY = "(SELECT sum(available) FROM inventory_levels WHERE sku = variants.sku)"


def list_visibility_states(db: Db, skus: Collection[str]) -> list[VariantVisibilityState]:
    """Return all variants of the products of `skus`, except drafts, which only the merchant publishes."""
    # The unary plus makes SQLite use the index on sku. The import's own publication may be newer than the
    # snapshot, so it takes precedence.
    query = f"""SELECT products.published IS 0, coalesce(products.published, shop.published, 0),
            variants.sku, id, is_published,
            group_key IS NOT NULL AND {_LEVEL_QUANTITY} IS NOT NULL,
            NOT is_tracked OR variants.oversells OR {VARIANT_HAS_STOCK},
            coalesce({_SNAPSHOT_QUANTITY}, 0) <= 0,
            EXISTS (SELECT 1 FROM queue WHERE sku = variants.sku AND +resource_type = 'stock'
                    AND status = 'pending' AND json_extract(desired_value, '$.stock') > 0),
            EXISTS (SELECT 1 FROM undone_values WHERE sku = variants.sku AND key = '{UndoneKey.CREATION}')
        FROM variants JOIN products ON id = variants.product_id
        LEFT JOIN shop_variants AS shop USING (variant_id)
        WHERE NOT is_draft AND id IN (SELECT product_id FROM variants WHERE sku {IN_LIST})"""
    rows = sql.fetch_rows(db, query, encode_json_list(skus))
    return [
        VariantVisibilityState(
            StorefrontState(awaits_first_publication=is_awaited, is_product_published=is_published), *columns
        )
        for is_awaited, is_published, *columns in rows
    ]


def list_visibility_managed_skus(db: Db) -> list[str]:
    """Return the SKUs that are unpublished, or belong to a grouped product with options."""
    query = """SELECT sku FROM variants JOIN products ON id = product_id
               WHERE is_published = 0 OR group_key IS NOT NULL AND NOT has_only_default_variant"""
    return sql.fetch_column(db, query)


def list_grouped_skus_with_own_locations(db: Db) -> list[str]:
    """Return the grouped SKUs that are stocked at a location that no feed writes."""
    query = f"SELECT sku FROM variants WHERE group_key IS NOT NULL AND {VARIANT_HAS_LOCATION_WITHOUT_FEED}"
    return sql.fetch_column(db, query)


def update_visibility(db: Db, skus: Collection[str], *, is_published: bool) -> None:
    query = f"UPDATE variants SET is_published = ? WHERE sku {IN_LIST}"
    db.execute(query, (is_published, encode_json_list(skus)))


def get_draft_skus_by_variant_id(db: Db) -> dict[str, str]:
    """Return the variants that were added unpublished, and that are not known to be published since."""
    return dict(sql.fetch_rows(db, "SELECT variant_id, sku FROM variants WHERE is_draft"))


def clear_draft_flags(db: Db, skus: Collection[str]) -> None:
    """Record that the merchant has published the draft variants of `skus`."""
    query = f"UPDATE variants SET is_draft = 0, is_published = 1 WHERE sku {IN_LIST}"
    db.execute(query, (encode_json_list(skus),))

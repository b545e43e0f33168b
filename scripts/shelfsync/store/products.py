"""The table `products`. The caller holds the transaction.

A unary plus keeps SQLite from using a column's index, and CROSS JOIN fixes the join order.
"""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec import structs

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.products import Product
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.stock_conditions import PRODUCT_HAS_STOCK

# Set when creating products has met Shopify's daily limit.
CREATION_PAUSED_KEY = "creation_paused"


def get_products_by_sku(db: Db, skus: Collection[str]) -> dict[str, Product]:
    """Return the product of each of `skus` that is linked."""
    query = f"""SELECT sku, {sql.build_column_list(Product, "products")}
                FROM variants JOIN products ON id = product_id WHERE sku {IN_LIST}"""
    return {sku: Product(*row) for sku, *row in sql.fetch_rows(db, query, encode_json_list(skus))}


def get_products_by_id(db: Db, product_ids: Collection[str]) -> dict[str, Product]:
    return {
        product.id: product
        for product in sql.select_structs(
            db, Product, "products", f"id {IN_LIST}", encode_json_list(product_ids)
        )
    }


def list_import_ids(db: Db) -> list[tuple[Any, ...]]:
    """Return each value of the metafield `shelfsync.sku` that is in use, with its product id."""
    query = """SELECT import_id, id FROM products WHERE import_id IS NOT NULL
        UNION SELECT imported_as, product_id FROM shop_variants
        WHERE imported_as IS NOT NULL
            AND (NOT has_only_default_variant OR product_id IN (SELECT id FROM products))"""
    return list(sql.fetch_rows(db, query))


def repair_primary_variants(db: Db, product_ids: Collection[str]) -> None:
    """Replace each unlinked primary variant, and delete the products that have no variant left."""
    from_own_variants = "FROM variants WHERE product_id = products.id"
    db.execute(
        f"DELETE FROM products WHERE id {IN_LIST} AND NOT EXISTS (SELECT 1 {from_own_variants})",
        (encode_json_list(product_ids),),
    )
    query = f"""UPDATE products SET primary_sku = (SELECT min(sku) {from_own_variants})
                WHERE id {IN_LIST} AND primary_sku NOT IN (SELECT sku {from_own_variants})
                    RETURNING primary_sku"""
    emit_event(db, Event.VARIANT_LINK_CHANGED, sql.fetch_column(db, query, encode_json_list(product_ids)))


def save_products(db: Db, products: Iterable[Product]) -> None:
    """Insert or update `products`, which must have been read in this transaction."""
    db.executemany(sql.build_upsert_statement(Product, "products"), map(structs.astuple, products))


def has_unclassified_products(
    db: Db, feed_names: Collection[str], classification_sources: Collection[str]
) -> bool:
    """Return whether the feeds list a product whose classification source is unset or in
    `classification_sources`.
    """
    query = f"""SELECT 1 FROM products CROSS JOIN variants ON product_id = id
        WHERE (classification_source IS NULL OR classification_source {IN_LIST})
        AND EXISTS (SELECT 1 FROM feed_rows
                    WHERE feed {IN_LIST} AND sku = variants.sku AND gone_at IS NULL)"""
    return sql.has_rows(db, query, encode_json_list(classification_sources), encode_json_list(feed_names))


def list_discontinued_primary_skus(db: Db, feed_names: Collection[str], cutoff: str) -> list[str]:
    """Return the primary SKUs of imported, active products whose rows all left the feeds before `cutoff`.

    Products with stock at any location, or with a pending content change, are omitted.
    """
    query = f"""SELECT primary_sku FROM products CROSS JOIN variants ON variants.sku = primary_sku
        JOIN shop_variants AS shop USING (variant_id)
        WHERE shop.imported_as IS NOT NULL AND status = 'ACTIVE'
            AND NOT EXISTS (SELECT 1 FROM queue WHERE sku = primary_sku AND +resource_type = 'product')
            AND NOT {PRODUCT_HAS_STOCK.format(product_id="products.id")}
            AND (SELECT min(coalesce((
                    SELECT min(gone_at IS NOT NULL AND gone_at < ?) FROM feed_rows
                    WHERE feed {IN_LIST} AND sku = sibling.sku), 0))
                 FROM variants AS sibling WHERE product_id = products.id)"""
    return sql.fetch_column(db, query, cutoff, encode_json_list(feed_names))


def list_archived_skus_now_draft(db: Db) -> list[str]:
    """Return the SKUs of products that the sync archived and that the merchant has since made drafts."""
    query = """SELECT variants.sku FROM shop_variants JOIN variants USING (variant_id)
        JOIN products ON id = variants.product_id AND primary_sku = variants.sku
        JOIN contents ON hash = product_content_hash
        WHERE status = 'DRAFT' AND json_extract(contents.content, '$.product.is_archived')
            AND NOT EXISTS (SELECT 1 FROM queue WHERE sku = variants.sku AND +resource_type = 'product')"""
    return sql.fetch_column(db, query)


def list_sellable_variants_without_feed_row(db: Db, feed_names: Collection[str]) -> list[tuple[Any, ...]]:
    """Return the SKU, barcode and title of each variant that is for sale, and that only former feed rows
    list.
    """
    query = f"""SELECT variants.sku, variants.barcode, title FROM variants
        LEFT JOIN shop_variants AS shop USING (variant_id)
        WHERE NOT EXISTS (
                SELECT 1 FROM feed_rows WHERE feed {IN_LIST} AND sku = variants.sku AND gone_at IS NULL)
            AND variant_id IS NOT NULL AND coalesce(status, 'ACTIVE') = 'ACTIVE'
            AND variants.product_id NOT IN ignored_products
            AND (NOT is_tracked
                OR EXISTS (SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND available > 0))
            AND EXISTS (
                SELECT 1 FROM feed_rows WHERE feed IN (SELECT name FROM feeds) AND sku = variants.sku)"""
    return list(sql.fetch_rows(db, query, encode_json_list(feed_names)))

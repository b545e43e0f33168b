"""The table `variants`. The caller holds the transaction.

A unary plus keeps SQLite from using a column's index, and CROSS JOIN fixes the join order.
"""

from collections.abc import Collection, Iterable
from operator import attrgetter

from msgspec import structs

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import LinkProblem, Variant
from shelfsync.store import products, queue_writer


def get_variants_by_sku(db: Db, skus: Collection[str]) -> dict[str, Variant]:
    return {
        variant.sku: variant
        for variant in sql.select_structs(db, Variant, "variants", f"sku {IN_LIST}", encode_json_list(skus))
    }


def get_linked_variants_by_sku(db: Db, skus: Collection[str]) -> dict[str, Variant]:
    return {sku: variant for sku, variant in get_variants_by_sku(db, skus).items() if variant.variant_id}


def get_inventory_item_ids_by_sku(db: Db, skus: Collection[str]) -> dict[str, str]:
    query = f"SELECT sku, inventory_item_id FROM variants WHERE sku {IN_LIST} AND +variant_id IS NOT NULL"
    return dict(sql.fetch_rows(db, query, encode_json_list(skus)))


def iter_variant_skus(db: Db) -> Iterable[str]:
    return (sku for (sku,) in sql.fetch_rows(db, "SELECT sku FROM variants"))


def list_skus_on_sale(db: Db) -> list[str]:
    return sql.fetch_column(db, "SELECT sku FROM variants WHERE sale IS NOT NULL")


def insert_unlinked_variants(db: Db, skus: Iterable[str]) -> None:
    """Add a row without Shopify ids for each of `skus` that has none."""
    db.execute(
        "INSERT OR IGNORE INTO variants (sku) SELECT value FROM json_each(?)", (encode_json_list(list(skus)),)
    )


def save_variants(db: Db, variants: Iterable[Variant]) -> None:
    """Insert or update `variants`, which must have been read in this transaction."""
    db.executemany(sql.build_upsert_statement(Variant, "variants"), map(structs.astuple, variants))


def update_variant_columns(db: Db, variants: Iterable[Variant], *column_names: str) -> None:
    """Save only `column_names` of `variants`, which avoids updating the other columns' indexes."""
    assignments = ", ".join(f"{name} = ?" for name in column_names)
    db.executemany(
        f"UPDATE variants SET {assignments} WHERE sku = ?", map(attrgetter(*column_names, "sku"), variants)
    )


def update_written_prices(db: Db, written_prices: Iterable[tuple[str, PriceValue, bool]]) -> None:
    """Save confirmed prices.

    Each is a SKU, its value, and whether the price was sent, which clears a manual price.
    """
    now = clock.get_now()
    db.executemany(
        """UPDATE variants SET price = coalesce(?1, price), compare_at = coalesce(?2, compare_at),
               cost = coalesce(?3, cost), manual_price = iif(?4, NULL, manual_price),
               is_price_unverified = is_price_unverified AND NOT ?4, price_written_at = ?5,
               sale = iif(?1 IS NULL AND ?2 IS NULL, sale, ?7)
           WHERE sku = ?6""",
        [(*new.amounts, is_sent, now, sku, new.get_sale_json()) for sku, new, is_sent in written_prices],
    )


def count_priced_variants(db: Db, feed_name: str, limit: int) -> int:
    """Return the number of the feed's SKUs whose price could change, but at most `limit`."""
    query = """SELECT 1 FROM feed_rows CROSS JOIN variants USING (sku)
        WHERE feed = ? AND gone_at IS NULL AND price > 0 AND NOT EXISTS (
            SELECT 1 FROM queue WHERE sku = variants.sku AND +resource_type = 'price'
                AND (desired_value IS NULL OR reason = 'sale_ended'))"""
    return sql.count_rows(db, query, feed_name, limit=limit)


def get_problem_message(db: Db, problem: str) -> str:
    return str(sql.fetch_column(db, "SELECT message FROM link_problems WHERE code = ?", problem)[0])


def unlink_variants(db: Db, skus: Collection[str], problem: LinkProblem | None) -> None:
    """Clear the Shopify ids and applied values of `skus`, and delete their changes.

    Their inventory levels stay.
    """
    skus_json = encode_json_list(skus)
    product_ids = sql.fetch_column(db, f"SELECT product_id FROM variants WHERE sku {IN_LIST}", skus_json)
    queue_writer.delete_changes_of_skus(db, skus)
    for table in ("images", "manual_overrides"):
        db.execute(f"DELETE FROM {table} WHERE sku {IN_LIST}", (skus_json,))
    old_variants = get_variants_by_sku(db, skus).values()
    save_variants(
        db,
        (
            Variant(variant.sku, problem=problem, supplier_cost=variant.supplier_cost)
            for variant in old_variants
        ),
    )
    products.repair_primary_variants(db, product_ids)


def delete_variants(db: Db, skus: Collection[str]) -> None:
    db.execute(f"DELETE FROM variants WHERE sku {IN_LIST}", (encode_json_list(skus),))


def clear_creation_blocks(db: Db, skus: Collection[str]) -> list[str]:
    """Allow the deleted or renamed of `skus`, or else all, to be created again, and return them."""
    query = f"""UPDATE variants SET problem = NULL
        WHERE problem IN (?, ?) AND variant_id IS NULL AND (? OR sku {IN_LIST}) RETURNING sku"""
    return sql.fetch_column(
        db, query, LinkProblem.DELETED, LinkProblem.RENAMED, not skus, encode_json_list(skus)
    )


def clear_undone_prices(db: Db, skus: Collection[str]) -> list[str]:
    """Allow the rejected prices of `skus` again, and return the SKUs that had one."""
    query = f"""UPDATE variants SET rejected_price = NULL
                WHERE rejected_price IS NOT NULL AND sku {IN_LIST} RETURNING sku"""
    return sql.fetch_column(db, query, encode_json_list(skus))

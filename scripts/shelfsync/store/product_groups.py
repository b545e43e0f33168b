"""The table `group_rows` and the column `variants.group_key`: which rows and variants share a product.

The caller of a function that writes holds the transaction. Each CROSS JOIN fixes the join order, so that the
table on its left is the outer loop.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.changes import PendingChange, Priority, Reason
from shelfsync.model.products import ProductValue, Variant
from shelfsync.store import queue
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PRODUCT
from shelfsync.store.stock_conditions import VARIANT_HAS_STOCK

_IS_UNLINKED = "NOT EXISTS (SELECT 1 FROM variants WHERE sku = group_rows.sku AND variant_id IS NOT NULL)"
_SKUS_WITH_GROUP_WRITE_IN_FLIGHT = """SELECT sku FROM group_rows WHERE key IN (
    SELECT coalesce(group_key, key) FROM queue JOIN variants USING (sku) LEFT JOIN group_rows USING (sku)
    WHERE resource_type = 'product' AND in_flight_write_id IS NOT NULL)"""
# New SKUs whose group is about to get a product: that of a variant whose identity change is pending.
_SKUS_AWAITING_PRODUCT = f"""SELECT sku FROM group_rows WHERE {_IS_UNLINKED} AND key IN (
    SELECT key FROM queue CROSS JOIN variants USING (sku) CROSS JOIN group_rows USING (sku)
    WHERE resource_type = 'product' AND priority = {Priority.HIGH} AND status != 'set_aside'
        AND group_key = '')"""


def get_group_keys_by_sku(db: Db, skus: Collection[str]) -> dict[str, str]:
    """Return the group key of each SKU whose row has one."""
    query = f"SELECT sku, key FROM group_rows WHERE sku {IN_LIST}"
    return dict(sql.fetch_rows(db, query, encode_json_list(skus)))


def get_skus_by_group(
    db: Db, group_keys: Collection[str], *, only_unlinked: bool = False
) -> dict[str, list[str]]:
    """Return the SKUs of the rows in each group."""
    query = f"SELECT key, sku FROM group_rows WHERE key {IN_LIST} AND (NOT ? OR {_IS_UNLINKED})"
    skus_by_group = defaultdict(list)
    for group_key, sku in sql.fetch_rows(db, query, encode_json_list(group_keys), only_unlinked):
        skus_by_group[group_key].append(sku)
    return skus_by_group


def get_variants_by_product_id(db: Db, product_ids: Collection[str]) -> dict[str, list[Variant]]:
    """Return the linked variants of each product."""
    variants = sql.select_structs(
        db, Variant, "variants", f"product_id {IN_LIST}", encode_json_list(product_ids)
    )
    variants_by_product_id = defaultdict(list)
    for variant in variants:
        variants_by_product_id[variant.product_id or ""].append(variant)
    return variants_by_product_id


def get_product_ids_by_group(db: Db, group_keys: Collection[str]) -> dict[str, list[str]]:
    """Return the products that have a variant of each group, the oldest first, without ignored ones."""
    query = f"""SELECT group_key, product_id FROM variants CROSS JOIN products ON id = product_id
        WHERE group_key {IN_LIST} AND product_id NOT IN ignored_products
        GROUP BY group_key, product_id ORDER BY remote_created_at, products.rowid"""
    product_ids_by_group: dict[str, list[str]] = {}
    for group_key, product_id in sql.fetch_rows(db, query, encode_json_list(group_keys)):
        product_ids_by_group.setdefault(group_key, []).append(product_id)
    return product_ids_by_group


def get_sold_out_variant_ids(db: Db, product_id: str) -> set[str]:
    """Return the product's variants whose stock a feed writes, and that have none in shop or queue."""
    query = f"""SELECT variant_id FROM variants
        WHERE product_id = ? AND is_tracked AND NOT oversells AND NOT {VARIANT_HAS_STOCK}
            AND EXISTS (SELECT 1 FROM inventory_levels WHERE sku = variants.sku AND feed != '')
            AND NOT EXISTS (SELECT 1 FROM queue WHERE sku = variants.sku AND +resource_type = 'stock'
                            AND json_extract(desired_value, '$.stock') > 0)"""
    return set(sql.fetch_column(db, query, product_id))


def get_moving_skus(db: Db, skus: Collection[str]) -> set[str]:
    """Return those of `skus` that leave their product for another group, unless a threshold holds that."""
    query = f"""SELECT sku FROM queue WHERE sku {IN_LIST} AND +resource_type = 'product'
        AND reason = ? AND +anomaly_type IS NULL"""
    return set(sql.fetch_column(db, query, encode_json_list(skus), Reason.GROUP_CHANGED))


def list_blocked_moves(db: Db) -> list[str]:
    """Return the SKUs whose move to another group is waiting or quarantined."""
    query = """SELECT sku FROM queue
        WHERE resource_type = 'product' AND status IN ('waiting', 'set_aside') AND reason = ?"""
    return sql.fetch_column(db, query, Reason.GROUP_CHANGED)


def get_dependent_skus(db: Db, skus: Collection[str], skipped_group_keys: Collection[str]) -> set[str]:
    """Return the primary and the unlinked SKUs whose product fields may come from the rows of `skus`.

    Of the unlinked SKUs in `skipped_group_keys`, return only those in `skus`.
    """
    group_keys = f"SELECT key FROM group_rows WHERE sku {IN_LIST}"
    query = f"""SELECT primary_sku FROM products WHERE NOT has_only_default_variant AND id IN (
            SELECT product_id FROM variants WHERE sku {IN_LIST}
            UNION ALL SELECT product_id FROM variants WHERE group_key IN ({group_keys}))
        UNION ALL SELECT sku FROM group_rows WHERE sku {IN_LIST} AND {_IS_UNLINKED}
        UNION ALL SELECT sku FROM group_rows
            WHERE key IN ({group_keys} AND key NOT {IN_LIST}) AND {_IS_UNLINKED}"""
    sku_list = encode_json_list(skus)
    return set(sql.fetch_column(db, query, *[sku_list] * 4, encode_json_list(skipped_group_keys)))


def list_ungrouped_barcodes(db: Db) -> list[tuple[str, str]]:
    """Return (SKU, barcode) for each linked variant that has a barcode and no group."""
    query = """SELECT sku, barcode FROM variants
               WHERE group_key IS NULL AND barcode IS NOT NULL AND variant_id IS NOT NULL"""
    return list(sql.fetch_rows(db, query))


def list_primary_skus_with_options(db: Db) -> list[str]:
    """Return the primary SKU of each product that has options."""
    return sql.fetch_column(db, "SELECT primary_sku FROM products WHERE NOT has_only_default_variant")


def has_products_with_options(db: Db) -> bool:
    """Return whether any linked product has options."""
    return sql.has_rows(db, "SELECT 1 FROM products WHERE NOT has_only_default_variant")


def list_ready_product_changes(db: Db, limit: int, max_priority: int) -> list[PendingChange[ProductValue]]:
    """Return `limit` changes that can be sent, plus those of the other new SKUs in their groups.

    A group that has a write in flight, or that is waiting for its product, is left out.
    """
    condition = f"sku NOT IN ({_SKUS_WITH_GROUP_WRITE_IN_FLIGHT} UNION {_SKUS_AWAITING_PRODUCT})"
    changes = queue.list_ready_changes(db, PRODUCT, limit, max_priority, condition)
    selected_skus = {change.sku for change in changes}
    excluded_skus = selected_skus.union(sql.fetch_column(db, _SKUS_AWAITING_PRODUCT))
    group_keys = set(get_group_keys_by_sku(db, selected_skus).values())
    additional_skus = []
    for new_skus in get_skus_by_group(db, group_keys, only_unlinked=True).values():
        if not selected_skus.isdisjoint(new_skus):
            additional_skus += [sku for sku in new_skus if sku not in excluded_skus]
    return changes + queue.list_ready_changes_of_skus(db, PRODUCT, additional_skus, max_priority)


def iter_worklist_batches_by_group(db: Db, batch_size: int) -> Iterator[list[str]]:
    """Yield the SKUs of the mark's worklist in batches that keep a group together as far as possible."""
    db.execute("CREATE TEMP TABLE IF NOT EXISTS worklist_by_group (sku TEXT)")
    db.execute("DELETE FROM worklist_by_group")
    db.execute(
        """INSERT INTO worklist_by_group
           SELECT sku FROM worklist LEFT JOIN group_rows USING (sku) ORDER BY key, sku"""
    )
    query = "SELECT sku FROM worklist_by_group WHERE rowid > ?1 AND rowid <= ?1 + ?2 ORDER BY sku"
    offset = 0
    while skus := sql.fetch_column(db, query, offset, batch_size):
        yield skus
        offset += batch_size


def save_group_keys(db: Db, group_keys_by_sku: Mapping[str, str | None]) -> None:
    """Store each row's group. A variant that already has a group keeps it until it is marked."""
    db.execute(f"DELETE FROM group_rows WHERE sku {IN_LIST}", (encode_json_list(group_keys_by_sku),))
    sku_group_pairs = [(sku, group_key) for sku, group_key in group_keys_by_sku.items() if group_key]
    db.executemany("INSERT INTO group_rows VALUES (?, ?)", sku_group_pairs)
    assign_ungrouped_variants(db, sku_group_pairs)


def assign_ungrouped_variants(db: Db, sku_group_pairs: Iterable[tuple[str, str]]) -> None:
    """Set the group of each of these variants that is linked and has none."""
    query = "UPDATE variants SET group_key = ? WHERE sku = ? AND group_key IS NULL AND variant_id IS NOT NULL"
    assigned_skus = []
    for sku, group_key in sku_group_pairs:
        if db.execute(query, (group_key, sku)).rowcount:
            assigned_skus.append(sku)
    emit_event(db, Event.VARIANT_GROUPED, assigned_skus)


def get_variant_group_keys(db: Db) -> dict[str, str]:
    """Return, by SKU, the group key of each variant that has one."""
    return dict(sql.fetch_rows(db, "SELECT sku, group_key FROM variants WHERE group_key IS NOT NULL"))


def replace_variant_group_keys(db: Db, replacements: Iterable[tuple[str, str, str | None]]) -> None:
    """Apply each (SKU, old key, new key), unless the variant has got another key meanwhile."""
    db.executemany("UPDATE variants SET group_key = ?3 WHERE sku = ?1 AND group_key = ?2", replacements)


def delete_row_group_keys(db: Db) -> None:
    """Remove every row from its group."""
    db.execute("DELETE FROM group_rows")

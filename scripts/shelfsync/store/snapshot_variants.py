"""The tables `shop_variants` and `shop_levels`: the last export of the shop, and how it differs from
`variants`.

The caller holds the transaction. A unary plus keeps SQLite from using a column's index.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from msgspec import structs

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.inventory import RemoteInventoryLevel
from shelfsync.model.products import LinkProblem, RemoteVariant
from shelfsync.store import queue_writer

_LINKED_VARIANTS = "variants JOIN shop_variants AS shop USING (variant_id)"
_IS_SHARED = "(SELECT count(*) FROM shop_variants AS duplicate WHERE duplicate.sku = {0}) > 1"


def save_snapshot_variants(
    db: Db, variants_with_levels: Collection[tuple[RemoteVariant, dict[str, RemoteInventoryLevel]]]
) -> None:
    """Save exported variants, each with its levels by location id."""
    sql.replace_rows(
        db,
        "shop_variants",
        sql.build_column_list(RemoteVariant),
        (structs.astuple(variant) for variant, _ in variants_with_levels),
    )
    db.executemany(
        "INSERT INTO shop_levels VALUES (?, ?, ?, ?, ?, ?)",
        (
            (variant.variant_id, location_id, *structs.astuple(level))
            for variant, levels in variants_with_levels
            for location_id, level in levels.items()
        ),
    )


def update_snapshot_level(
    db: Db, variant_id: str | None, location_id: str, level: RemoteInventoryLevel
) -> None:
    """Replace an exported level with a later read of it."""
    db.execute(
        """UPDATE shop_levels SET available = ?, committed = ?, is_active = ?, updated_at = ?
           WHERE variant_id = ? AND location_id = ?""",
        (*structs.astuple(level), variant_id, location_id),
    )


def delete_stale_snapshot_variants(db: Db, read_at: str) -> None:
    """Delete the variants that the export started at `read_at` did not contain."""
    db.execute("DELETE FROM shop_variants WHERE read_at != ?", (read_at,))


def get_snapshot_variants_by_id(
    db: Db, variant_ids: Collection[str | None]
) -> dict[str | None, RemoteVariant]:
    remote_variants = sql.select_structs(
        db, RemoteVariant, "shop_variants", f"variant_id {IN_LIST}", encode_json_list(variant_ids)
    )
    return {variant.variant_id: variant for variant in remote_variants}


def get_snapshot_levels_by_variant_id(
    db: Db, variant_ids: Collection[str | None]
) -> dict[str | None, dict[str, RemoteInventoryLevel]]:
    """Return the exported levels by variant id and then by location id."""
    levels_by_variant_id: dict[str | None, dict[str, RemoteInventoryLevel]] = defaultdict(dict)
    query = f"SELECT * FROM shop_levels WHERE variant_id {IN_LIST}"
    for variant_id, location_id, *level_columns in sql.fetch_rows(db, query, encode_json_list(variant_ids)):
        levels_by_variant_id[variant_id][location_id] = RemoteInventoryLevel(*level_columns)
    return levels_by_variant_id


def get_unpublished_imported_variant_ids(db: Db, variant_ids: Collection[str | None]) -> set[str]:
    """Return those of `variant_ids` whose product was imported, and is active but not published."""
    query = f"""SELECT variant_id FROM shop_variants
                WHERE variant_id {IN_LIST} AND imported_as != '' AND status = 'ACTIVE' AND NOT published"""
    return set(sql.fetch_column(db, query, encode_json_list(variant_ids)))


def get_missing_skus_by_variant_id(db: Db) -> dict[str, str]:
    """Return the SKU of each linked variant that the export did not contain."""
    query = """SELECT variant_id, sku FROM variants WHERE variant_id IS NOT NULL
               AND NOT EXISTS (SELECT 1 FROM shop_variants WHERE variant_id = variants.variant_id)"""
    return dict(sql.fetch_rows(db, query))


def get_renamed_skus(db: Db) -> dict[str, str | None]:
    """Return the exported SKU by the linked SKU, for each variant where they differ."""
    return dict(
        sql.fetch_rows(
            db, f"SELECT variants.sku, shop.sku FROM {_LINKED_VARIANTS} WHERE shop.sku IS NOT variants.sku"
        )
    )


def get_renamed_import_ids(db: Db) -> set[str]:
    """Return the SKUs for which a single-variant product was created that now has another SKU."""
    query = """SELECT imported_as FROM shop_variants
               WHERE has_only_default_variant AND imported_as IS NOT NULL AND imported_as IS NOT sku"""
    return set(sql.fetch_column(db, query))


def update_link_problems(db: Db) -> list[tuple[Any, ...]]:
    """Set and clear link problems according to the snapshot. Return the SKU and problem of each change."""
    db.execute(
        """INSERT OR IGNORE INTO variants (sku)
           SELECT sku FROM shop_variants GROUP BY sku HAVING count(sku) > 1"""
    )
    new_problem = f"""CASE
        WHEN (SELECT sku IS NOT variants.sku FROM shop_variants WHERE variant_id = variants.variant_id)
            THEN '{LinkProblem.RENAMED}'
        WHEN {_IS_SHARED.format("variants.sku")}
            THEN iif(variant_id IS NOT NULL, '{LinkProblem.DUPLICATED}', '{LinkProblem.SHARED}')
        WHEN variant_id IS NULL THEN nullif(problem, '{LinkProblem.SHARED}') END"""
    query = f"""UPDATE variants SET problem = {new_problem} WHERE problem IS NOT {new_problem}
                RETURNING sku, problem"""
    return list(sql.fetch_rows(db, query))


def update_variant_settings(db: Db) -> list[str]:
    """Copy tracking, inventory policy and `has_only_default_variant` from the snapshot.

    Return the changed SKUs.
    """
    changed_skus = sql.fetch_column(
        db,
        f"""SELECT variants.sku FROM {_LINKED_VARIANTS} JOIN products ON id = variants.product_id
            WHERE (is_tracked, variants.oversells, products.has_only_default_variant)
                != (tracked, shop.oversells, shop.has_only_default_variant)""",
    )
    db.execute(
        f"""UPDATE products SET has_only_default_variant = shop.has_only_default_variant
            FROM {_LINKED_VARIANTS}
            WHERE id = variants.product_id AND variants.sku {IN_LIST}""",
        (encode_json_list(changed_skus),),
    )
    db.execute(
        f"""UPDATE variants SET is_tracked = tracked, oversells = shop.oversells,
                is_oversell_inherited = is_oversell_inherited AND (shop.oversells OR NOT tracked)
            FROM shop_variants AS shop
            WHERE shop.variant_id = variants.variant_id AND variants.sku {IN_LIST}""",
        (encode_json_list(changed_skus),),
    )
    return changed_skus


def update_snapshot_barcode(db: Db, variant_id: str, barcode: str | None) -> None:
    """Record a barcode that was written after the export."""
    db.execute("UPDATE shop_variants SET barcode = ? WHERE variant_id = ?", (barcode or None, variant_id))


def iter_snapshot_sku_batches(db: Db, batch_size: int) -> Iterable[list[str]]:
    """Yield the snapshot's SKUs in order. No query stays open between batches, so the caller can write."""
    last_sku = ""
    while skus := sql.fetch_column(
        db, "SELECT sku FROM shop_variants WHERE sku > ? ORDER BY sku LIMIT ?", last_sku, batch_size
    ):
        yield skus
        last_sku = skus[-1]


def link_variants(db: Db, sorted_skus: list[str]) -> list[str]:
    """Link the unlinked SKUs in the range of `sorted_skus` to their exported variants, and return them.

    A SKU that several variants share, or whose creation is in flight, is skipped.
    """
    variant_ids_json = encode_json_list(
        sql.fetch_column(
            db,
            f"""SELECT shop.variant_id FROM shop_variants AS shop LEFT JOIN variants USING (sku)
                WHERE sku BETWEEN ? AND ? AND variants.variant_id IS NULL
                AND problem IS NOT '{LinkProblem.SHARED}'
                AND NOT EXISTS (SELECT 1 FROM variants WHERE variant_id = shop.variant_id)
                AND NOT EXISTS (SELECT 1 FROM queue WHERE sku = shop.sku AND in_flight_write_id)""",
            sorted_skus[0],
            sorted_skus[-1],
        )
    )
    # A product's oldest variant becomes its primary variant. Within one second, the order of the export
    # decides.
    db.execute(
        f"""INSERT OR IGNORE INTO products (id, primary_sku, has_only_default_variant, remote_created_at)
            SELECT product_id, sku, has_only_default_variant, product_created_at FROM shop_variants
            WHERE variant_id {IN_LIST} ORDER BY created, rowid""",
        (variant_ids_json,),
    )
    copied_columns = "product_id, variant_id, inventory_item_id, barcode, oversells, price, compare_at, cost"
    derived_columns = (
        "is_tracked, supplier_cost, problem, is_condition_inherited, is_sale_inherited, is_oversell_inherited"
    )
    excluded_columns = ", ".join(
        f"excluded.{name}" for name in f"{copied_columns}, {derived_columns}".split(", ")
    )
    linked_skus = sql.fetch_column(
        db,
        f"""INSERT INTO variants (sku, {copied_columns}, {derived_columns})
            SELECT sku, {copied_columns}, tracked, cost, NULL, 1, coalesce(compare_at > price, 0),
                oversells OR NOT tracked
            FROM shop_variants WHERE variant_id {IN_LIST}
            ORDER BY sku ON CONFLICT (sku)
                DO UPDATE SET ({copied_columns}, {derived_columns}) = ({excluded_columns}) RETURNING sku""",
        variant_ids_json,
    )
    queue_writer.delete_changes_of_skus(db, linked_skus)
    return linked_skus


def get_drifted_prices_by_sku(db: Db, feed_names: Collection[str]) -> dict[str, int]:
    """Return the exported price of each SKU of `feed_names` where it differs from the last known one."""
    query = f"""SELECT variants.sku, shop.price FROM {_LINKED_VARIANTS}
        WHERE shop.price IS NOT coalesce(manual_price, variants.price)
            AND coalesce(price_written_at, '') < read_at
            AND NOT EXISTS (SELECT 1 FROM queue
                WHERE sku = variants.sku AND +resource_type = 'price' AND in_flight_write_id)
            AND EXISTS (SELECT 1 FROM feed_rows WHERE feed {IN_LIST} AND sku = variants.sku)"""
    return dict(sql.fetch_rows(db, query, encode_json_list(feed_names)))


def filter_skus_ever_in_feeds(db: Db, feed_names: Collection[str], skus: Collection[str | None]) -> set[str]:
    """Return those of `skus` that one of `feed_names` lists or once listed."""
    query = f"SELECT sku FROM feed_rows WHERE feed {IN_LIST} AND sku {IN_LIST}"
    return set(sql.fetch_column(db, query, encode_json_list(feed_names), encode_json_list(skus)))


def count_in_stock_variants_without_feed(db: Db, feed_names: Collection[str]) -> int:
    """Return the number of active, in-stock variants that none of `feed_names` has ever listed."""
    query = f"""SELECT 1 FROM shop_variants AS shop WHERE status = 'ACTIVE'
        AND NOT EXISTS (SELECT 1 FROM feed_rows WHERE feed {IN_LIST} AND sku = shop.sku)
        AND EXISTS (SELECT 1 FROM shop_levels WHERE variant_id = shop.variant_id AND available > 0)"""
    return sql.count_rows(db, query, encode_json_list(feed_names))

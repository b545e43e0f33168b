"""SKUs that the shop spells differently from a feed. The caller holds the transaction."""

from collections import Counter
from collections.abc import Collection, Mapping

from shelfsync.core.skus import normalize_sku
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.store import queue_writer, reservations

_ROWS_WITH_SHOP_SKU = f"SELECT 1 FROM feed_rows AS other WHERE other.feed {IN_LIST} AND other.sku = shop.sku"
_IS_ONLY_SPELLING = "(SELECT count(*) FROM shop_variants WHERE normalized_sku = shop.normalized_sku) = 1"


def find_sku_aliases(db: Db, checked_load_ids: Mapping[str, int]) -> dict[str, str]:
    """Return the feed's spelling by the shop's, for the rows that changed after `checked_load_ids`.

    If the shop or the feeds have both spellings, they are two items, unless one replaced the other in a
    single load.
    """
    db.create_function("normalize_sku", 1, normalize_sku, deterministic=True)
    # The hints make SQLite start from the few new rows.
    query = f"""SELECT shop.sku, new.sku FROM feed_rows AS new INDEXED BY feed_rows_by_load
        CROSS JOIN shop_variants AS shop
        WHERE new.feed = ? AND new.load > ? AND new.gone_at IS NULL
            AND NOT EXISTS (SELECT 1 FROM variants WHERE sku = new.sku AND variant_id IS NOT NULL)
            AND shop.normalized_sku = normalize_sku(new.sku) AND shop.sku != new.sku AND {_IS_ONLY_SPELLING}
            AND NOT EXISTS ({_ROWS_WITH_SHOP_SKU}
                AND (other.gone_at IS NULL OR other.feed = new.feed AND other.load != new.load))"""
    pairs = {
        pair
        for feed, load_id in checked_load_ids.items()
        for pair in sql.fetch_rows(db, query, feed, load_id, encode_json_list(checked_load_ids))
    }
    alias_counts = Counter(shop_sku for shop_sku, _ in pairs)
    return {shop_sku: feed_sku for shop_sku, feed_sku in pairs if alias_counts[shop_sku] == 1}


def rename_sku(db: Db, old_sku: str, new_sku: str) -> bool:
    """Rename a variant with its levels and history.

    Return False, and change nothing, while a write is in flight.
    """
    if sql.has_rows(db, "SELECT 1 FROM queue WHERE sku IN (?, ?) AND in_flight_write_id", old_sku, new_sku):
        return False
    db.execute("DELETE FROM variants WHERE sku = ? AND variant_id IS NULL", (new_sku,))
    for table in ("variants", "shop_variants", "images", "costs", "changes"):
        db.execute(f"UPDATE {table} SET sku = ? WHERE sku = ?", (new_sku, old_sku))
    queue_writer.rename_variant_subject(db, old_sku, new_sku)
    reservations.rename_skus(db, {old_sku: new_sku})
    db.execute(
        """UPDATE products SET primary_sku = ?1
           WHERE primary_sku = ?2 AND id = (SELECT product_id FROM variants WHERE sku = ?1)""",
        (new_sku, old_sku),
    )
    return True


def apply_known_aliases_to_snapshot(db: Db, feed_names: Collection[str]) -> None:
    """Give the snapshot's SKUs their linked spelling, so that they are not mistaken for renamed ones."""
    db.create_function("normalize_sku", 1, normalize_sku, deterministic=True)
    db.execute(
        f"""UPDATE shop_variants AS shop SET sku = variants.sku FROM variants
            WHERE variants.variant_id = shop.variant_id AND variants.sku != shop.sku
                AND normalize_sku(variants.sku) = shop.normalized_sku AND {_IS_ONLY_SPELLING}
                AND NOT EXISTS ({_ROWS_WITH_SHOP_SKU} AND other.gone_at IS NULL)""",
        (encode_json_list(feed_names),),
    )

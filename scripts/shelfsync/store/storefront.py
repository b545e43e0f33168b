"""The tables `shop_pages`, the nightly export of the products, and `hidden_products`.

The caller holds the transaction. In the queries, CROSS JOIN fixes the join order, and a unary plus keeps
SQLite from using that column's index, so that each lookup goes by SKU or product id.
"""

from collections.abc import Collection, Iterable

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.base import Record
from shelfsync.model.changes import Priority
from shelfsync.model.publication import StorefrontState
from shelfsync.store import cursors, product_images
from shelfsync.store.cursors import Cursor
from shelfsync.store.stock_conditions import PRODUCT_HAS_STOCK

_EXPORT_CURSOR = "storefront_export"
_RESTOCK_CURSOR = "restocks"

# The number of images that the sync has uploaded to the product `products.id`, excluding failed uploads.
OWN_IMAGE_COUNT_SQL = f"""(SELECT count(*) FROM variants CROSS JOIN images USING (sku)
    WHERE variants.product_id = products.id
        AND coalesce(images.status, '') IN ('', '{product_images.STATUS_UNCHECKED}'))"""
_HIDDEN_PRODUCT_HAS_STOCK = PRODUCT_HAS_STOCK.format(product_id="hidden_products.product_id")
_QUEUED_CHANGES = (
    "SELECT 1 FROM queue WHERE subject_id = hidden_products.product_id AND resource_type = 'page'"
)


class StorefrontProduct(Record, frozen=True):
    """A row of `shop_pages`."""

    product_id: str
    title: str
    has_image: bool
    is_published: bool
    is_tagged_hidden: bool


def get_first_unreflected_write_id(db: Db) -> int:
    """Return the lowest id in `changes` whose effect `shop_pages` may not show."""
    return _get_write_position(db, _EXPORT_CURSOR)


def replace_storefront_products(
    db: Db, storefront_products: Iterable[StorefrontProduct], first_unreflected_write_id: int
) -> None:
    """Replace the contents of `shop_pages` with a new export."""
    _save_write_position(db, _EXPORT_CURSOR, first_unreflected_write_id)
    db.execute("DELETE FROM shop_pages")
    sql.insert_structs(db, StorefrontProduct, "shop_pages", storefront_products)
    db.execute(
        f"""UPDATE shop_pages SET our_images = {OWN_IMAGE_COUNT_SQL} FROM products
            WHERE id = product_id AND NOT has_image"""
    )


def get_published_flags_by_product_id(db: Db, product_ids: Collection[str]) -> dict[str, bool]:
    """Return whether the last export found each of the hidden `product_ids` published."""
    query = f"""SELECT product_id, is_published FROM hidden_products CROSS JOIN shop_pages USING (product_id)
                WHERE product_id {IN_LIST}"""
    return dict(sql.fetch_rows(db, query, encode_json_list(product_ids)))


def insert_hidden_products(db: Db, product_ids: Iterable[str]) -> None:
    db.executemany("INSERT OR IGNORE INTO hidden_products (product_id) VALUES (?)", zip(product_ids))


def recover_hidden_products(db: Db) -> None:
    """Record each unpublished product that has the hidden tag, as the tag outlives a lost database."""
    db.execute(
        """INSERT OR IGNORE INTO hidden_products (product_id)
           SELECT id FROM shop_pages JOIN products ON id = product_id
           WHERE is_tagged_hidden AND NOT is_published"""
    )


def delete_hidden_product(db: Db, product_id: str) -> None:
    """Record that the product is no longer hidden. A manual override is kept."""
    db.execute("DELETE FROM hidden_products WHERE product_id = ? AND NOT is_overruled", (product_id,))


def record_publication_overrides(db: Db, product_ids: Collection[str]) -> None:
    """Record that the merchant has published these hidden products, so that they are not hidden again."""
    query = f"UPDATE hidden_products SET is_overruled = 1 WHERE product_id {IN_LIST}"
    db.execute(query, (encode_json_list(product_ids),))


def delete_restocked_overrides(db: Db) -> None:
    """End the manual override of each product that has stock, so that it is hidden when it next sells out."""
    db.execute(f"DELETE FROM hidden_products WHERE is_overruled AND {_HIDDEN_PRODUCT_HAS_STOCK}")


def has_hidden_products(db: Db) -> bool:
    return sql.has_rows(db, "SELECT 1 FROM hidden_products")


def list_hidden_product_ids(db: Db) -> list[str]:
    """Return the hidden products that have no publication change in the queue."""
    query = (
        f"SELECT product_id FROM hidden_products WHERE NOT is_overruled AND NOT EXISTS ({_QUEUED_CHANGES})"
    )
    return sql.fetch_column(db, query)


def is_product_hidden(db: Db, product_id: str) -> bool:
    """Return whether the sync has unpublished the product, even if its publishing is queued."""
    # Only the change that hides a product has low priority.
    query = f"""SELECT 1 FROM hidden_products WHERE product_id = ? AND NOT is_overruled
                AND NOT EXISTS ({_QUEUED_CHANGES} AND priority = {Priority.LOW})"""
    return sql.has_rows(db, query, product_id)


def get_sold_out_states_by_product_id(db: Db, cutoff: str) -> dict[str, StorefrontState]:
    """Return the products none of whose variants has had stock or a stock movement since `cutoff`.

    Omit a product that is in `hidden_products`, that has no inventory level, or that has units in the queue.
    """
    query = f"""SELECT id, product_status, is_product_published FROM products CROSS JOIN (
            SELECT product_id, max(status) AS product_status, min(published) AS is_product_published
            FROM shop_variants LEFT JOIN shop_levels USING (variant_id) GROUP BY product_id
            HAVING min(tracked AND NOT oversells
                       AND coalesce(available, 0) <= 0 AND coalesce(updated_at, created) < ?)
        ) ON product_id = id
        WHERE id NOT IN (SELECT product_id FROM hidden_products)
            AND NOT {PRODUCT_HAS_STOCK.format(product_id="products.id")}
            AND EXISTS (SELECT 1 FROM variants CROSS JOIN inventory_levels USING (sku) WHERE product_id = id)
            AND NOT EXISTS (SELECT 1 FROM variants CROSS JOIN queue USING (sku)
                            WHERE product_id = id AND +resource_type = 'stock' AND (+status = 'pending'
                                OR +status != 'set_aside' AND json_extract(desired_value, '$.stock') > 0))"""
    return {
        product_id: StorefrontState(status=status, is_product_published=is_published)
        for product_id, status, is_published in sql.fetch_rows(db, query, cutoff)
    }


def list_product_ids_to_republish(db: Db, *, include_sold_out: bool) -> list[str]:
    """Return the hidden products that have stock again or, with `include_sold_out`, all hidden products."""
    query = f"""SELECT product_id FROM hidden_products
                WHERE NOT is_overruled AND (? OR {_HIDDEN_PRODUCT_HAS_STOCK})"""
    return sql.fetch_column(db, query, include_sold_out)


def poll_restocked_product_ids(db: Db) -> list[str]:
    """Return the hidden products that stock was written to since the last call.

    Every stock run calls this, so it reads only the new rows of `changes`.
    """
    last_polled_id = _get_write_position(db, _RESTOCK_CURSOR)
    (latest_write_id,) = sql.fetch_column(db, "SELECT coalesce(max(id), 0) FROM changes")
    if latest_write_id != last_polled_id:
        _save_write_position(db, _RESTOCK_CURSOR, latest_write_id)
    query = f"""SELECT DISTINCT product_id FROM changes CROSS JOIN variants USING (sku)
        CROSS JOIN hidden_products USING (product_id) WHERE id > ? AND NOT is_overruled
        AND concern = 'stock' AND json_extract(new, '$.stock') > 0
        AND (outcome = 'sent' OR {_HIDDEN_PRODUCT_HAS_STOCK})"""
    return sql.fetch_column(db, query, last_polled_id)


def _get_write_position(db: Db, cursor_name: str) -> int:
    return (cursors.get_cursor(db, cursor_name) or Cursor()).get_position(cursors.WRITE_HISTORY)


def _save_write_position(db: Db, cursor_name: str, write_id: int) -> None:
    cursors.save_cursor(db, cursor_name, Cursor(positions={cursors.WRITE_HISTORY: write_id}))

"""The queries behind `list`. `status` counts the same queries, so the two cannot differ.

Each row has a SKU, a fallback title, and then the columns that the function's docstring names.
A unary plus keeps SQLite from using a column's index, and CROSS JOIN fixes the join order.
"""

from collections.abc import Collection, Iterator
from typing import Any

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.base import Record
from shelfsync.model.changes import NO_LOCATION, Reason
from shelfsync.store import product_images
from shelfsync.store.manual_overrides import OVERRIDES_WITH_SKU_SQL
from shelfsync.store.storefront import OWN_IMAGE_COUNT_SQL

_FIRST_SKU = "(SELECT min(sku) FROM variants WHERE product_id = products.id)"


class ListQuery(Record, frozen=True):
    statement: str
    parameters: tuple[object, ...] = ()

    def count_rows(self, db: Db) -> int:
        # Without a LIMIT, SQLite leaves out the columns, which cost more than the rows.
        return int(sql.fetch_column(db, f"SELECT count(*) FROM ({self.statement})", *self.parameters)[0])

    def fetch_rows(self, db: Db, limit: int | None = None) -> Iterator[tuple[Any, ...]]:
        return sql.fetch_rows(db, f"{self.statement} LIMIT ?", *self.parameters, limit or -1)


def build_held_query(hold_ids: Collection[int]) -> ListQuery:
    """Select the held changes of `hold_ids`, or all: hold id, resource type, location id and message."""
    is_selected = f"(? OR holds.id {IN_LIST})"
    message = """holds.message || iif(
        queue.message IS NULL OR queue.message = holds.message OR blocked_by IS 'price_schedule'
            OR subject_type = 'reservation',
        '', '; ' || queue.message)"""
    type_name = "iif(subject_type = 'reservation', 'sold', holds.resource_type)"
    return ListQuery(
        f"""SELECT sku, NULL, holds.id, {type_name}, location_id, {message}
            FROM (SELECT * FROM holds ORDER BY kind = '{Reason.UNACKNOWLEDGED_SALE}', id LIMIT -1) AS holds
            CROSS JOIN queue ON hold_id = holds.id WHERE {is_selected}""",
        (not hold_ids, encode_json_list(hold_ids)),
    )


def build_quarantined_query(
    resource_type_names: Collection[str], feed_names: Collection[str], *, include_message_code: bool = False
) -> ListQuery:
    """Select the quarantined changes: resource type, reason, message, and location id or message code.

    A SKU with a link problem is included while a feed lists it.
    """
    last_column = "message_code" if include_message_code else "location_id"
    return ListQuery(
        f"""SELECT sku, NULL, resource_type, reason, message, {last_column} FROM queue
                WHERE resource_type {IN_LIST} AND status = 'set_aside'
            UNION ALL SELECT sku, NULL, iif(variant_id IS NULL, 'unlinked', 'changed in the shop'), NULL,
                    message, '{NO_LOCATION}'
                FROM variants INDEXED BY variants_with_problems JOIN link_problems ON code = problem
                WHERE problem IS NOT NULL AND EXISTS (
                    SELECT 1 FROM feed_rows
                    WHERE feed {IN_LIST} AND sku = variants.sku AND gone_at IS NULL)""",
        (encode_json_list(resource_type_names), encode_json_list(feed_names)),
    )


def list_unlinked_skus(
    db: Db, feed_names: Collection[str], excluding_feed_names: Collection[str]
) -> list[str]:
    """Return the SKUs of `feed_names` that are not in the shop, not queued, and in no excluding feed.

    A SKU whose creation is quarantined is always included.
    """
    query = f"""SELECT sku FROM feed_rows AS offer WHERE feed {IN_LIST} AND gone_at IS NULL
            AND NOT EXISTS (
                SELECT 1 FROM variants
                WHERE sku = offer.sku AND (variant_id IS NOT NULL OR problem IS NOT NULL))
            AND NOT EXISTS (SELECT 1 FROM queue WHERE sku = offer.sku AND +resource_type = 'product')
            AND NOT EXISTS (
                SELECT 1 FROM feed_rows WHERE feed {IN_LIST} AND sku = offer.sku AND gone_at IS NULL)
        UNION SELECT sku FROM queue CROSS JOIN variants USING (sku)
            WHERE resource_type = 'product' AND status = 'set_aside' AND variant_id IS NULL"""
    scanned_feed_names = set(feed_names).difference(excluding_feed_names)
    return sql.fetch_column(
        db, query, encode_json_list(scanned_feed_names), encode_json_list(excluding_feed_names)
    )


def build_no_image_query() -> ListQuery:
    """Select the products without an image, with the cause.

    A linked product that was never exported is omitted.
    """
    return ListQuery(
        f"""SELECT {_FIRST_SKU}, shop_pages.title, coalesce((
                SELECT 'Shopify could not fetch ' || url || ': ' || status
                FROM variants JOIN images USING (sku)
                WHERE variants.product_id = products.id AND status != '{product_images.STATUS_UNCHECKED}'
            ), iif(our_images, 'it was removed in the shop', 'none has come from a feed'))
            FROM products LEFT JOIN shop_pages ON shop_pages.product_id = id
            WHERE NOT coalesce(has_image, created_at IS NULL)
                AND {OWN_IMAGE_COUNT_SQL} <= coalesce(our_images, 0)"""
    )


def build_unfetched_products_query() -> ListQuery:
    """Select the linked products, if no export has read their titles and images yet."""
    return ListQuery(
        "SELECT 1 FROM products WHERE created_at IS NULL AND NOT EXISTS (SELECT 1 FROM shop_pages)"
    )


def build_no_genre_query() -> ListQuery:
    """Select the products that are in no genre collection, with the cause."""
    return ListQuery(
        f"""SELECT {_FIRST_SKU}, NULL, CASE
                WHEN EXISTS (SELECT 1 FROM variants CROSS JOIN queue USING (sku)
                    WHERE product_id = products.id AND +resource_type = 'collections'
                        AND desired_value IS NOT NULL)
                THEN 'its genres are queued'
                ELSE coalesce(classification_message, 'it has not been filed yet') END
            FROM products WHERE coalesce(collections, '[]') = '[]'
                AND coalesce(classification_source NOT IN ('merchant', 'merchant_while_waiting'),
                             created_at IS NOT NULL)""",
    )


def build_manual_overrides_query() -> ListQuery:
    """Select the manual overrides: field and description."""
    return ListQuery(
        f"""SELECT sku, NULL, 'price', printf('%.2f instead of %.2f', manual_price / 100.0, price / 100.0)
               FROM variants WHERE manual_price IS NOT NULL
           UNION ALL SELECT sku, NULL, field, 'kept against the feed since ' || substr(since, 1, 10)
               FROM {OVERRIDES_WITH_SKU_SQL}"""
    )


def build_not_in_feed_query(feed_names: Collection[str]) -> ListQuery:
    """Select the variants that are for sale without a feed row: quantity and cause."""
    quantity = """coalesce((SELECT sum(max(available, 0)) FROM inventory_levels WHERE sku = shop.sku),
        (SELECT sum(max(available, 0)) FROM shop_levels WHERE variant_id = shop.variant_id))"""
    feed_rows = f"SELECT 1 FROM feed_rows WHERE feed {IN_LIST} AND sku = shop.sku"
    title = "(SELECT title FROM shop_pages WHERE product_id = shop.product_id)"
    return ListQuery(
        f"""SELECT coalesce(sku, ''), {title}, {quantity},
                    iif(sku IS NULL, 'it has no SKU', 'no feed carries it')
                FROM shop_variants AS shop WHERE status = 'ACTIVE'
                AND CASE WHEN EXISTS ({feed_rows}) THEN 0 ELSE {quantity} > 0 END
            UNION ALL SELECT sku, NULL, {quantity}, 'it has left the feed'
                FROM (SELECT DISTINCT sku, variant_id FROM queue CROSS JOIN variants USING (sku)
                      WHERE resource_type = 'stock' AND approval_key = 'vanished') AS shop
                WHERE {quantity} > 0 AND EXISTS ({feed_rows}) AND NOT EXISTS ({feed_rows}
                    AND gone_at IS NULL)""",
        (encode_json_list(feed_names),) * 3,
    )


def build_stock_elsewhere_query() -> ListQuery:
    """Select a synced SKU's stock at a location that no feed writes for it: quantity and location id."""
    return ListQuery(
        """SELECT sku, NULL, available, location_id
           FROM shop_levels AS remote CROSS JOIN variants USING (variant_id) WHERE available > 0 AND is_active
           AND location_id IS NOT (
               SELECT iif(count(DISTINCT location_id) = 1, location_id, NULL) FROM inventory_levels)
           AND (SELECT NOT max(location_id = remote.location_id)
                FROM inventory_levels WHERE sku = variants.sku)"""
    )

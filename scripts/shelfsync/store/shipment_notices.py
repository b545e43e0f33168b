"""The table `shipment_notices`. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.routing import ShipmentNotice

_JOINED_TABLES = "shipment_notices JOIN supplier_orders USING (reference, supplier)"


def save_notices(db: Db, notices: Iterable[ShipmentNotice]) -> int:
    """Store the new `notices`, and return their number. A repeated one counts if its quantity is higher."""
    now = clock.get_now()
    return db.executemany(
        """INSERT INTO shipment_notices (supplier, reference, supplier_sku, is_refusal, tracking_number,
               tracking_url, carrier, quantity, is_applied, received_at)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?)
           ON CONFLICT DO UPDATE SET quantity = excluded.quantity, is_applied = 0
           WHERE excluded.quantity > quantity""",
        (
            (
                notice.supplier,
                notice.reference,
                notice.supplier_sku,
                notice.is_refusal,
                notice.tracking_number,
                notice.tracking_url,
                notice.carrier,
                notice.quantity,
                now,
            )
            for notice in notices
        ),
    ).rowcount


def get_notices_by_order_id(db: Db, order_ids: Collection[str]) -> dict[str, list[ShipmentNotice]]:
    """Return the notices on the stored supplier orders, oldest first, as a defaultdict."""
    columns = sql.build_column_list(ShipmentNotice, "shipment_notices")
    query = f"SELECT order_id, {columns} FROM {_JOINED_TABLES} WHERE order_id {IN_LIST} ORDER BY id"
    notices_by_order_id = defaultdict(list)
    for order_id, *values in sql.fetch_rows(db, query, encode_json_list(order_ids)):
        notices_by_order_id[order_id].append(ShipmentNotice(*values))
    return notices_by_order_id


def get_orders_with_unapplied_notices(db: Db) -> dict[str, str]:
    """Return the creation time by id of each order that has a notice to apply, oldest first."""
    query = f"""SELECT id, created_at FROM routed_orders
                WHERE id IN (SELECT order_id FROM {_JOINED_TABLES} WHERE NOT is_applied)
                ORDER BY created_at"""
    return dict(sql.fetch_rows(db, query))


def list_unknown_references(db: Db, supplier: str, received_since: str) -> list[str]:
    """Return the references of the supplier's recent notices that match none of its supplier orders."""
    query = """SELECT DISTINCT reference FROM shipment_notices AS notices
        WHERE NOT is_applied AND supplier = ?1 AND received_at >= ?2 AND NOT EXISTS (
            SELECT 1 FROM supplier_orders WHERE reference = notices.reference AND supplier = ?1)"""
    return sql.fetch_column(db, query, supplier, received_since)


def set_applied(db: Db, notices: Iterable[ShipmentNotice]) -> None:
    notice_ids = encode_json_list([notice.id for notice in notices])
    db.execute(f"UPDATE shipment_notices SET is_applied = 1 WHERE id {IN_LIST}", (notice_ids,))


def delete_unmatched_notices(db: Db, cutoff: str) -> int:
    """Delete and count the notices from before `cutoff` that belong to no stored supplier order."""
    query = (
        f"DELETE FROM shipment_notices WHERE received_at < ? AND id NOT IN (SELECT id FROM {_JOINED_TABLES})"
    )
    return db.execute(query, (cutoff,)).rowcount

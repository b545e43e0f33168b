"""The tables of order routing, except `shipment_notices`. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import json
from msgspec.structs import replace

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.routing import RemoteOrder, RoutedLine, SendState, SupplierOrder


def _get_creation_times(db: Db, condition: str, *parameters: object) -> dict[str, str]:
    query = f"SELECT id, created_at FROM routed_orders WHERE {condition} ORDER BY created_at"
    return dict(sql.fetch_rows(db, query, *parameters))


def get_active_orders(db: Db, open_since: str, unread_since: str) -> dict[str, str]:
    """Return the creation time by id of each order that may need routing, oldest first.

    A closed order is read once, because a lost database may have sent it before it was cancelled.
    """
    query = """SELECT id, min(created_at) FROM (
            SELECT order_id AS id, created_at FROM order_lines
            WHERE (created_at > ?1 AND fulfilled_at IS NULL
                    OR created_at > ?2 AND order_id NOT IN (SELECT id FROM routed_orders))
                AND (feed != '' OR EXISTS (SELECT 1 FROM inventory_levels WHERE sku = order_lines.sku))
            UNION ALL
            SELECT id, created_at FROM routed_orders WHERE id IN (SELECT order_id FROM routed_lines))
        GROUP BY id ORDER BY 2"""
    return dict(sql.fetch_rows(db, query, open_since, unread_since))


def list_unread_ids(db: Db, order_ids: Collection[str]) -> list[str]:
    """Return those of `order_ids` that routing has never read, in their order."""
    query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM routed_orders) ORDER BY key"
    return sql.fetch_column(db, query, encode_json_list(order_ids))


def get_due_orders(db: Db) -> dict[str, str]:
    """Return the creation time by id of each order with units to send, or with an attempt to resolve."""
    line_condition = "status = 'pending' OR reason = 'sending'"
    return _get_creation_times(db, f"id IN (SELECT order_id FROM routed_lines WHERE {line_condition})")


def get_stale_orders(db: Db, limit: int) -> dict[str, str]:
    """Return the creation time by id of up to `limit` orders whose metafield is out of date."""
    return _get_creation_times(
        db, "id IN (SELECT id FROM routed_orders WHERE is_record_stale LIMIT ?)", limit
    )


def find_order_ids(db: Db, name_or_reference: str) -> list[str]:
    query = """SELECT id FROM routed_orders WHERE name = ?1
               UNION SELECT order_id FROM supplier_orders WHERE reference = ?1"""
    return sql.fetch_column(db, query, name_or_reference)


def insert_orders(db: Db, orders: Iterable[RemoteOrder]) -> None:
    """Store the identity of those `orders` that are new, so that an attempt can refer to them."""
    db.executemany(
        "INSERT OR IGNORE INTO routed_orders (id, name, created_at, is_record_stale) VALUES (?, ?, ?, 0)",
        [(order.id, order.name, order.created_at) for order in orders],
    )


def save_order(
    db: Db, order: RemoteOrder, supplier_orders: Sequence[SupplierOrder], *, is_record_stale: bool
) -> None:
    """Store the order's identity, and replace its supplier orders."""
    db.execute(
        """INSERT INTO routed_orders (id, name, created_at, is_record_stale) VALUES (?1, ?2, ?3, ?4)
           ON CONFLICT DO UPDATE SET is_record_stale = ?4 WHERE is_record_stale != ?4""",
        (order.id, order.name, order.created_at, is_record_stale),
    )
    db.execute("DELETE FROM supplier_orders WHERE order_id = ?", (order.id,))
    db.executemany(
        "INSERT OR REPLACE INTO supplier_orders VALUES (?, ?, ?, ?)",
        [
            (order.id, item.reference, item.supplier, sql.encode_json(replace(item, address_digest="")))
            for item in supplier_orders
        ],
    )


def clear_stale_flag(db: Db, order_id: str) -> None:
    db.execute("UPDATE routed_orders SET is_record_stale = 0 WHERE id = ?", (order_id,))


def get_supplier_orders(db: Db, order_ids: Collection[str]) -> dict[str, list[SupplierOrder]]:
    """Return the stored supplier orders by order id, as a defaultdict."""
    supplier_orders = defaultdict(list)
    query = f"SELECT order_id, content FROM supplier_orders WHERE order_id {IN_LIST} ORDER BY rowid"
    for order_id, content in sql.fetch_rows(db, query, encode_json_list(order_ids)):
        supplier_orders[order_id].append(json.decode(content, type=SupplierOrder))
    return supplier_orders


def has_supplier_orders(db: Db, supplier: str) -> bool:
    return sql.has_rows(db, "SELECT 1 FROM supplier_orders WHERE supplier = ?", supplier)


def has_unshipped_lines(db: Db, supplier: str, reference: str) -> bool:
    query = """SELECT 1 FROM supplier_orders JOIN routed_lines USING (order_id, reference)
               WHERE supplier_orders.reference = ? AND supplier_orders.supplier = ?"""
    return sql.has_rows(db, query, reference, supplier)


def get_attempt_outcomes(db: Db, order_ids: Collection[str]) -> dict[str, SendState]:
    """Return the outcome by attempt id of the attempts that this database has started."""
    query = f"SELECT id, outcome FROM send_attempts WHERE order_id {IN_LIST}"
    rows = sql.fetch_rows(db, query, encode_json_list(order_ids))
    return {attempt_id: SendState(outcome) for attempt_id, outcome in rows}


def save_attempt(db: Db, attempt_id: str, order_id: str, outcome: SendState) -> None:
    db.execute("INSERT OR REPLACE INTO send_attempts VALUES (?, ?, ?)", (attempt_id, order_id, outcome))


def list_routed_lines(db: Db, order_ids: Collection[str] | None = None) -> list[RoutedLine]:
    """Return the lines of `order_ids`, or else of all orders, oldest first."""
    if order_ids is None:
        return sql.select_structs(db, RoutedLine, "routed_lines", "1 ORDER BY since, order_name, rowid")
    condition = f"order_id {IN_LIST} ORDER BY rowid"
    return sql.select_structs(db, RoutedLine, "routed_lines", condition, encode_json_list(order_ids))


def replace_routed_lines(db: Db, order_id: str, lines: Iterable[RoutedLine]) -> None:
    db.execute("DELETE FROM routed_lines WHERE order_id = ?", (order_id,))
    sql.insert_structs(db, RoutedLine, "routed_lines", lines)


def set_pending_message(db: Db, order_id: str, supplier: str, message: str) -> None:
    """Record why the order's pending lines did not reach `supplier`."""
    db.execute(
        """UPDATE routed_lines SET message = ?
           WHERE order_id = ? AND supplier = ? AND NOT is_sent AND status = 'pending'""",
        (message, order_id, supplier),
    )


def get_fulfillment_sent_at(db: Db, order_id: str) -> str | None:
    query = "SELECT fulfillment_sent_at FROM routed_orders WHERE id = ?"
    return next(iter(sql.fetch_column(db, query, order_id)), None)


def set_fulfillment_sent_at(db: Db, order_id: str, sent_at: str | None) -> None:
    db.execute("UPDATE routed_orders SET fulfillment_sent_at = ? WHERE id = ?", (sent_at, order_id))


def count_sent_since(db: Db, start_time: str) -> int:
    """Return the number of supplier orders that were sent at or after `start_time`."""
    query = """SELECT 1 FROM supplier_orders WHERE json_extract(content, '$.state') = 'sent'
               AND json_extract(content, '$.attempted_at') >= ?"""
    return sql.count_rows(db, query, start_time)


def delete_finished_orders(db: Db, cutoff: str) -> int:
    """Delete and count the orders from before `cutoff` that have no unsent or unshipped units."""
    query = "DELETE FROM routed_orders WHERE created_at < ? AND id NOT IN (SELECT order_id FROM routed_lines)"
    return db.execute(query, (cutoff,)).rowcount

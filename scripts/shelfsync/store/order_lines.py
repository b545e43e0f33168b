"""The table `order_lines`, and the state of the order poll. The caller holds the transaction."""

from collections.abc import Collection, Iterable

import msgspec

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.inventory import OrderLine
from shelfsync.store import meta

MAX_PROMPT_FILE_DELAY_HOURS = 36
_POLL_STATE_KEY = "order_poll"


class PollState(msgspec.Struct, frozen=True):
    """The value of `_POLL_STATE_KEY` in `meta`."""

    # The latest update of an order that a complete poll has read, by Shopify's clock.
    checkpoint: str | None = None
    # The latest and the first successful poll.
    polled_at: str | None = None
    first_polled_at: str | None = None
    # Why the latest poll failed, or None if it succeeded.
    error: str | None = None

    def covers_period_since(self, start_time: str) -> bool:
        """Return whether the stored lines include all orders from `start_time` until the latest poll."""
        return self.error is None and self.first_polled_at is not None and self.first_polled_at <= start_time


def get_poll_state(db: Db) -> PollState:
    return msgspec.convert(meta.get_value(db, _POLL_STATE_KEY) or {}, PollState)


def save_poll_state(db: Db, state: PollState) -> None:
    meta.set_value(db, _POLL_STATE_KEY, state)


def _select_lines(db: Db, condition: str, *parameters: object) -> list[OrderLine]:
    return sql.select_structs(db, OrderLine, "order_lines", condition, *parameters)


def get_lines_by_id(db: Db, line_ids: Collection[str]) -> dict[str, OrderLine]:
    return {line.id: line for line in _select_lines(db, f"id {IN_LIST}", encode_json_list(line_ids))}


def list_lines_of_order(db: Db, order_name: str) -> list[OrderLine]:
    return _select_lines(db, "order_name = ? ORDER BY rowid", order_name)


def list_lines_of_orders(db: Db, order_ids: Collection[str]) -> list[OrderLine]:
    return _select_lines(db, f"order_id {IN_LIST} ORDER BY rowid", encode_json_list(order_ids))


def list_unreconciled_lines(db: Db) -> list[OrderLine]:
    """Return the lines that have changed since their SKU's levels were read."""
    return _select_lines(db, "NOT is_reconciled")


def save_lines(db: Db, lines: Iterable[OrderLine]) -> None:
    db.executemany(sql.build_upsert_statement(OrderLine, "order_lines"), map(msgspec.structs.astuple, lines))


def get_linked_skus_by_variant_id(db: Db, variant_ids: Collection[str | None]) -> dict[str | None, str]:
    query = f"SELECT variant_id, sku FROM variants WHERE variant_id {IN_LIST}"
    return dict(sql.fetch_rows(db, query, encode_json_list(variant_ids)))


def get_cost_at(db: Db, sku: str, timestamp: str) -> int | None:
    """Return the supplier cost of `sku` in cents at `timestamp`, or else its earliest known one."""
    query = (
        "SELECT cost FROM costs WHERE sku = ?1 ORDER BY since > ?2, iif(since > ?2, rowid, -rowid) LIMIT 1"
    )
    return next(iter(sql.fetch_column(db, query, sku, timestamp)), None)


def measure_booking_times(db: Db, feed_name: str) -> None:
    """Record, for each shipped last unit of the feed, whether the first file after the shipment lacked it.

    A file that came more than `MAX_PROMPT_FILE_DELAY_HOURS` later is no evidence of a prompt booking.
    """
    history = """SELECT quantity FROM feed_quantity_history
                 WHERE sku = reservations.sku AND feed = ?1 AND item = reservations.item"""
    query = f"""SELECT order_line_id, next_file.time < datetime(reservations.fulfilled_at, ?2),
            ({history} AND load_id <= next_file.load ORDER BY rowid DESC),
            EXISTS ({history} AND quantity = 0
                AND load_id < next_file.load AND loaded_at > reservations.created_at)
        FROM reservations CROSS JOIN order_lines ON order_lines.id = order_line_id
        CROSS JOIN feed_files AS next_file ON next_file.feed = ?1 AND next_file.load = (
            SELECT min(load) FROM feed_files WHERE feed = ?1 AND first_seen_at > reservations.fulfilled_at)
        WHERE reservations.feed = ?1 AND was_booked_promptly IS NULL AND reservations.fulfilled_at IS NOT NULL
            AND reservations.quantity = (
                {history} AND loaded_at <= reservations.created_at ORDER BY rowid DESC)"""
    rows = sql.fetch_rows(db, query, feed_name, f"+{MAX_PROMPT_FILE_DELAY_HOURS} hours")
    samples = [
        (quantity == 0, line_id)
        for line_id, is_timely, quantity, has_sold_out in rows
        # A quantity that follows a zero may be a restock, so it is no evidence of a late booking.
        if (not has_sold_out if quantity else is_timely)
    ]
    db.executemany("UPDATE order_lines SET was_booked_promptly = ? WHERE id = ?", samples)


def list_booking_samples(db: Db, feed_name: str, limit: int) -> list[bool]:
    """Return `was_booked_promptly` of the feed's latest `limit` measured lines."""
    query = """SELECT was_booked_promptly FROM order_lines
               WHERE feed = ? AND was_booked_promptly IS NOT NULL ORDER BY fulfilled_at DESC LIMIT ?"""
    return list(map(bool, sql.fetch_column(db, query, feed_name, limit)))

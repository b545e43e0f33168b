"""The table `option_value_orders`: for each option of a group, its values in feed order."""

from collections.abc import Mapping

from msgspec import json

from shelfsync.db import sql
from shelfsync.db.sql import Db

ValueOrder = list[list[str]]


def save_value_orders(db: Db, orders_by_group: Mapping[str, ValueOrder]) -> None:
    """Store each group's order. The caller holds the transaction."""
    rows = [(group_key, json.encode(order).decode()) for group_key, order in orders_by_group.items()]
    db.executemany("REPLACE INTO option_value_orders VALUES (?, ?)", rows)


def get_value_order(db: Db, group_key: str | None) -> ValueOrder:
    """Return the order as of the last mark of a new SKU in the group, or an empty list."""
    texts = sql.fetch_column(
        db, "SELECT option_values FROM option_value_orders WHERE group_key = ?", group_key
    )
    return json.decode(texts[0], type=ValueOrder) if texts else []

"""The changes under a hold, and the table `reviewed_changes` of those that `approve` last listed.

The caller holds the transaction.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, json

from shelfsync.core import clock
from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.model.changes import Hold, PendingChange, ValueT
from shelfsync.store import meta, queue
from shelfsync.store.resource_types import PRICE, RESOURCE_TYPES, ResourceType
from shelfsync.store.suspect_feeds import build_dependency_condition

# A hold's id, a SKU, and the location and value that were listed.
ReviewKey = tuple[int, str, str]

_REVIEWED_AT_KEY = "shown_at"
_REVIEWED_VALUE = "location_id || ' ' || coalesce(approval_key, desired_value)"
# For each resource type with numeric values: the shop's current value, and the join that provides it.
# CROSS JOIN makes SQLite start from the queue.
_REMOTE_VALUE_SOURCES = {
    "price": ("coalesce(manual_price, price, 0)", "CROSS JOIN variants USING (sku)"),
    "stock": (
        "max(available, 0)",
        """CROSS JOIN (SELECT sku, location_id, available FROM inventory_levels)
           USING (sku, location_id)""",
    ),
}


class HeldValueColumns(NamedTuple):
    """Held changes, column by column. `old` and `new` are 0 for values that are not numeric."""

    skus: Sequence[str]
    locations: Sequence[str]
    old: Sequence[int]
    new: Sequence[int]


class _NumericValue(Struct, gc=False):
    price: int | None = None
    stock: int | None = None


def _build_hold_condition(hold: Hold, skus: Collection[str] = ()) -> tuple[str, tuple[object, ...]]:
    """Return the SQL condition for the changes of `hold`, limited to any `skus`, and its parameters."""
    # The unary plus disables the index on hold_id: for a large hold, a table scan is faster.
    condition = "+queue.hold_id = ?"
    if skus:
        return f"{condition} AND sku {IN_LIST}", (hold.id, encode_json_list(skus))
    return condition, (hold.id,)


def list_held_changes(db: Db, hold: Hold, skus: Collection[str]) -> list[tuple[PendingChange[Any], str]]:
    """Return the changes of `hold`, limited to any `skus`, each with the value of its `ReviewKey`."""
    condition, parameters = _build_hold_condition(hold, skus)
    query = f"SELECT subject_type, subject_id, location_id, {_REVIEWED_VALUE} FROM queue WHERE {condition}"
    reviewed_values = {row[:3]: row[3] for row in sql.fetch_rows(db, query, *parameters)}
    changes = queue.select_changes(
        db, RESOURCE_TYPES[hold.resource_type], condition, *parameters, is_selective=True
    )
    return [(change, reviewed_values.get(change.key, "")) for change in changes]


def iter_sample_changes(
    db: Db, resource_type: ResourceType[ValueT], hold: Hold, limit: int
) -> Iterator[PendingChange[ValueT]]:
    """Yield up to `limit` changes of `hold`."""
    return queue.select_changes(db, resource_type, "hold_id = ? LIMIT ?", hold.id, limit, is_selective=True)


def get_held_value_columns(db: Db, hold: Hold, skus: Collection[str]) -> HeldValueColumns:
    """Return the old and new numbers of the changes of `hold`, limited to any `skus`.

    Each column is read as one JSON array, which is several times faster than reading rows.
    """
    remote_value, join = _REMOTE_VALUE_SOURCES.get(hold.resource_type, ("0", ""))
    condition, parameters = _build_hold_condition(hold, skus)
    query = f"""SELECT json_group_array(sku), json_group_array(queue.location_id),
                json_group_array({remote_value}),
                       group_concat(coalesce(desired_value, '{{}}')) FROM queue {join} WHERE {condition}"""
    ((*column_arrays, desired_json),) = sql.fetch_rows(db, query, *parameters)
    held_skus, location_ids, old_numbers = map(json.decode, column_arrays)
    desired_values = json.decode(f"[{desired_json or ''}]", type=list[_NumericValue])
    if hold.resource_type == PRICE.name:
        new_numbers = [value.price or old for value, old in zip(desired_values, old_numbers, strict=True)]
    else:
        new_numbers = [max(value.stock or 0, 0) for value in desired_values]
    return HeldValueColumns(held_skus, location_ids, old_numbers, new_numbers)


def list_unreviewed_prices(db: Db, feed_name: str) -> list[tuple[int, int]]:
    """Return the last applied and the new price of the feed's unchecked or bulk-held price changes."""
    query = """SELECT price, json_extract(desired_value, '$.price') AS new_price
               FROM queue INDEXED BY queue_by_anomaly CROSS JOIN variants USING (sku)
               WHERE resource_type = 'price' AND feed = ? AND anomaly_type IS NOT NULL
                   AND new_price != price"""
    return list(sql.fetch_rows(db, query, feed_name))


def start_review(db: Db, review_keys: Iterable[ReviewKey]) -> None:
    """Replace the list of reviewed changes with `review_keys`."""
    db.execute("DELETE FROM reviewed_changes")
    db.executemany("INSERT OR IGNORE INTO reviewed_changes VALUES (?, ?, ?)", review_keys)
    meta.set_value(db, _REVIEWED_AT_KEY, clock.get_now())


def add_hold_to_review(db: Db, hold: Hold) -> None:
    """Add all changes of `hold` to the list of reviewed changes."""
    condition, parameters = _build_hold_condition(hold)
    db.execute(
        f"""INSERT OR IGNORE INTO reviewed_changes SELECT ?, sku, {_REVIEWED_VALUE} FROM queue
            WHERE {condition}""",
        (hold.id, *parameters),
    )


def has_review_since(db: Db, cutoff: str) -> bool:
    """Return whether any changes were listed after `cutoff`."""
    reviewed_at = meta.get_value(db, _REVIEWED_AT_KEY) or ""
    return reviewed_at > cutoff and sql.has_rows(db, "SELECT 1 FROM reviewed_changes")


def remove_from_review(db: Db, review_key: ReviewKey) -> bool:
    """Delete `review_key` from the list of reviewed changes, and return whether it was on it."""
    query = "DELETE FROM reviewed_changes WHERE hold_id = ? AND sku = ? AND reviewed_value = ?"
    return db.execute(query, review_key).rowcount > 0


def list_dependent_changes(
    db: Db, resource_type: ResourceType[ValueT], hold: Hold
) -> list[PendingChange[ValueT]]:
    """Return the unsent changes from the loads that the bulk hold `hold` makes suspect.

    A creation counts whenever its row was loaded, as it has no value in the shop to fall back on. Prices in
    another hold are left to that hold's review.
    """
    first_load_id = "iif((SELECT variant_id FROM variants WHERE sku = queue.sku) IS NULL, 0, ?3)"
    condition = f"""desired_value IS NOT NULL AND in_flight_write_id IS NULL AND reason IS NULL
        AND (blocked_by IS NOT NULL OR hold_id IS NOT NULL)
        AND (hold_id IS NULL OR resource_type = 'product' AND feed != '')
        AND {build_dependency_condition("?2", first_load_id)}"""
    return list(queue.select_changes(db, resource_type, condition, hold.feed, hold.first_load_id))

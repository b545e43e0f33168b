"""What a dry run records in its copy of the state, where its writes are in `changes` as if confirmed.

A unary plus keeps SQLite from using a column's index, and CROSS JOIN fixes the join order.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any

from msgspec import json

from shelfsync.db import sql
from shelfsync.db.sql import IN_LIST, Db, encode_json_list
from shelfsync.store import meta, product_groups, write_history
from shelfsync.store.resource_types import ResourceType
from shelfsync.store.write_history import WriteRecord

# The lowest id in `changes` and in `runs` that may be the dry run's.
_START_KEY = "dry_run_start"
# The resource types that its steps send.
_RESOURCE_TYPES_KEY = "dry_run_concerns"
_CREATE_PRODUCTS_TABLE = (
    "CREATE TABLE IF NOT EXISTS simulated_products (product_id TEXT PRIMARY KEY, product_json BLOB NOT NULL)"
)


def record_dry_run_step(db: Db, run_id: int | None, resource_type: ResourceType[Any] | None) -> None:
    """Record that a step of the dry run has started, and which resource type it sends, if any."""
    if meta.get_value(db, _START_KEY) is None:
        meta.set_value(db, _START_KEY, [write_history.get_first_unresolved_write_id(db), run_id])
    if resource_type:
        meta.set_value(db, _RESOURCE_TYPES_KEY, [*list_dry_run_resource_type_names(db), resource_type.name])


def list_dry_run_resource_type_names(db: Db) -> list[str]:
    return meta.get_value(db, _RESOURCE_TYPES_KEY) or []


def reassign_in_flight_writes(db: Db, resource_type: ResourceType[Any], run_id: int | None) -> None:
    """Assign the unresolved writes of real runs to `run_id`, and detach them from their bulk operations."""
    db.execute("DELETE FROM bulk_operations WHERE resource_type = ?", (resource_type.name,))
    db.execute(
        "UPDATE batches SET bulk_operation_id = NULL, line_number = NULL WHERE resource_type = ?",
        (resource_type.name,),
    )
    db.execute(
        """UPDATE changes SET run = ? WHERE id IN (SELECT id FROM batches CROSS JOIN changes
           ON id BETWEEN first_write_id AND last_write_id WHERE batches.resource_type = ?)""",
        (run_id, resource_type.name),
    )


def iter_dry_run_write_groups(
    db: Db, resource_type: ResourceType[Any], skus: Collection[str] | None = None
) -> Iterator[list[WriteRecord]]:
    """Yield the dry run's writes, in order, for each SKU and location. `skus` limits the SKUs."""
    if start := meta.get_value(db, _START_KEY):
        condition = f"id >= ? AND run >= ? AND concern = ? AND (? OR +sku {IN_LIST}) ORDER BY +sku, id"
        records = write_history.select_write_records(
            db, condition, *start, resource_type.name, skus is None, encode_json_list(skus or ())
        )
        for _, sku_records in groupby(records, lambda record: record.sku):
            records_by_location: dict[str, list[WriteRecord]] = {}
            for record in sku_records:
                records_by_location.setdefault(record.location_id, []).append(record)
            yield from records_by_location.values()


def list_target_product_keys(db: Db, skus: Collection[str]) -> list[tuple[str, object]]:
    """Return each SKU with the id of its product or its group's only product, else its group or itself."""
    query = f"""SELECT sku, product_id, key FROM variants LEFT JOIN group_rows USING (sku)
                WHERE sku {IN_LIST} ORDER BY sku"""
    rows = list(sql.fetch_rows(db, query, encode_json_list(skus)))
    product_ids_by_group = product_groups.get_product_ids_by_group(
        db, {group_key for _, product_id, group_key in rows if group_key and not product_id}
    )
    sole_product_ids = {key: ids[0] for key, ids in product_ids_by_group.items() if len(ids) == 1}
    return [
        (sku, product_id or sole_product_ids.get(group_key) or (group_key, None if group_key else sku))
        for sku, product_id, group_key in rows
    ]


def count_created_since_id(db: Db, id_prefix: str) -> tuple[int, int, int]:
    """Count the products whose id has `id_prefix`, their variants, and such variants of other products."""
    query = """SELECT count(DISTINCT product_id) FILTER (WHERE product_id GLOB ?1),
                      count(*) FILTER (WHERE product_id GLOB ?1),
                      count(*) FILTER (WHERE product_id NOT GLOB ?1)
               FROM variants WHERE variant_id GLOB ?1"""
    ((product_count, variant_count, added_variant_count),) = sql.fetch_rows(db, query, f"{id_prefix}*")
    return product_count, variant_count, added_variant_count


def save_simulated_products(db: Db, product_json_by_id: Mapping[str, bytes]) -> None:
    db.execute(_CREATE_PRODUCTS_TABLE)
    db.executemany("INSERT OR REPLACE INTO simulated_products VALUES (?, ?)", product_json_by_id.items())


def get_simulated_product(db: Db, product_id: str) -> dict[str, Any] | None:
    """Return a product's options and variants if the dry run has changed them, else None."""
    db.execute(_CREATE_PRODUCTS_TABLE)
    json_values = sql.fetch_column(
        db, "SELECT product_json FROM simulated_products WHERE product_id = ?", product_id
    )
    return json.decode(json_values[0]) if json_values else None

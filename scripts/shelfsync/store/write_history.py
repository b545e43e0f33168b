"""Reads the table `changes`: what was written to the shop, and when."""

from collections.abc import Collection, Iterator
from itertools import starmap
from typing import Any, NamedTuple

from shelfsync.db import sql
from shelfsync.db.sql import Db, encode_json_list
from shelfsync.model.changes import ValueT
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import ProductValue
from shelfsync.store import outbox
from shelfsync.store.outbox import Write
from shelfsync.store.resource_types import COLLECTIONS, PRICE, PRODUCT, WRITTEN_TYPES, ResourceType

_IS_REPRICING = "concern = 'price' AND json_extract(old, '$.price') IS NOT NULL"
# A part that a later write left unchanged is null in its `new`, so the comparison is not true.
_REPLACES_PART = """json_extract(later.new, '$.{0}')
    != coalesce(json_extract(changes.new, '$.{0}'), json_extract(changes.old, '$.{0}'), 0)"""
_IS_NOT_SUPERSEDED = f"""NOT EXISTS (
    SELECT 1 FROM changes AS later WHERE later.sku = changes.sku AND later.id > changes.id
    AND later.concern = 'price' AND later.outcome != 'rejected'
    AND ({_REPLACES_PART.format("price")} OR {_REPLACES_PART.format("compare_at")}))"""
# The id of a pipeline's run also selects the runs of its steps. A killed pipeline has no end time, so its
# steps are those before its next run.
_IS_OF_RUN = """(run = ?1 OR run IN (
    SELECT step.id FROM runs AS pipeline_run JOIN runs AS step USING (pipeline)
    WHERE pipeline_run.id = ?1 AND pipeline_run.script IS NULL AND step.id > ?1 AND step.id < coalesce((
        SELECT min(id) FROM runs WHERE pipeline = pipeline_run.pipeline AND script IS NULL AND id > ?1
    ), step.id + 1)))"""
# By resource type, the writes that `undo` can revert. Publishing a product or adding an option is none.
_REVERTIBLE_CONDITIONS = {
    PRICE.name: _IS_REPRICING,
    PRODUCT.name: """concern = 'product' AND (json_extract(old, '$.shop_values') IS NOT NULL
        OR json_extract(new, '$.product') != coalesce(json_extract(old, '$.product'), ''))""",
    COLLECTIONS.name: "concern = 'collections'",
}


class WriteRecord(NamedTuple):
    """A row of `changes`, with decoded values."""

    time: str
    run_id: int | None
    sku: str
    resource_type: ResourceType[Any]
    old_value: Any
    new_value: Any
    outcome: str
    location_id: str


class ChangeFilter(NamedTuple):
    """The options of `changes`. None means no filter."""

    since: str | None = None
    run_id: int | None = None
    skus: Collection[str] | None = None

    def build_condition(self) -> tuple[str, tuple[object, ...]]:
        """Return the SQL condition on `changes`, and its parameters."""
        conditions = (
            _IS_OF_RUN if self.run_id else "?1 IS NULL",
            "time >= ?2",
            "sku IN (SELECT value FROM json_each(?3))" if self.skus else "?3 = '[]'",
        )
        return " AND ".join(conditions), (self.run_id, self.since or "", encode_json_list(self.skus or ()))


class RunSummary(NamedTuple):
    """The numbers of SKUs with a revertible write in one run."""

    run_id: int
    time: str
    command_name: str
    product_count: int
    collections_count: int
    price_count: int
    increase_count: int
    decrease_count: int

    @property
    def write_count(self) -> int:
        return self.product_count + self.collections_count + self.price_count


def select_write_records(db: Db, condition: str, *parameters: object) -> Iterator[WriteRecord]:
    """Yield the rows of `changes` that meet the SQL `condition`."""
    query = f"SELECT time, run, sku, concern, old, new, outcome, location_id FROM changes WHERE {condition}"
    for time, run_id, sku, type_name, old_json, new_json, *other_columns in sql.fetch_rows(
        db, query, *parameters
    ):
        resource_type = WRITTEN_TYPES[type_name]
        yield WriteRecord(
            time,
            run_id,
            sku,
            resource_type,
            resource_type.decode_value(old_json or "{}"),
            resource_type.decode_value(new_json),
            *other_columns,
        )


def get_first_unresolved_write_id(db: Db) -> int:
    """Return the id of the oldest write whose outcome is unknown, or else the next free id."""
    query = "SELECT coalesce((SELECT min(first_write_id) FROM batches), (SELECT max(id) + 1 FROM changes), 0)"
    return int(sql.fetch_column(db, query)[0])


def iter_write_records(db: Db, change_filter: ChangeFilter, limit: int | None) -> Iterator[WriteRecord]:
    """Yield the newest `limit` matching writes, or all for None, oldest first."""
    condition, parameters = change_filter.build_condition()
    if limit is None:
        return select_write_records(db, f"{condition} ORDER BY id", *parameters)
    newest_records = list(
        select_write_records(db, f"{condition} ORDER BY id DESC LIMIT ?", *parameters, limit)
    )
    return iter(newest_records[::-1])


def count_write_records(db: Db, change_filter: ChangeFilter) -> int:
    condition, parameters = change_filter.build_condition()
    return sql.count_rows(db, f"SELECT 1 FROM changes WHERE {condition}", *parameters)


def list_log_messages_for_sku(db: Db, sku: str, limit: int) -> list[tuple[Any, ...]]:
    """Return the time, run id and message of the newest `limit` log entries for `sku`."""
    return list(
        sql.fetch_rows(
            db, "SELECT time, run, message FROM log WHERE sku = ? ORDER BY id DESC LIMIT ?", sku, limit
        )
    )


def has_in_flight_writes(db: Db, resource_type: ResourceType[Any], run_id: int) -> bool:
    # CROSS JOIN makes SQLite start from the few batches.
    query = f"""SELECT 1 FROM batches CROSS JOIN changes ON id BETWEEN first_write_id AND last_write_id
                WHERE batches.resource_type = ?2 AND {_IS_OF_RUN}"""
    return sql.has_rows(db, query, run_id, resource_type.name)


def list_revertible_skus(db: Db, resource_type: ResourceType[Any], run_id: int) -> list[str]:
    """Return the SKUs to which run `run_id` made a revertible write, in the order of their first writes."""
    query = f"SELECT sku FROM changes WHERE {_build_revertible_condition(resource_type)} ORDER BY id"
    return list(dict.fromkeys(sql.fetch_column(db, query, run_id)))


def list_created_skus(db: Db, run_id: int) -> list[str]:
    """Return the SKUs whose variants run `run_id` created."""
    condition = f"{_build_revertible_condition(PRODUCT)} AND json_extract(old, '$.product') IS NULL"
    return sql.fetch_column(db, f"SELECT sku FROM changes WHERE {condition}", run_id)


def list_revertible_writes(
    db: Db, resource_type: ResourceType[ValueT], run_id: int, skus: Collection[str], condition: str = "TRUE"
) -> list[Write[ValueT]]:
    """Return the revertible writes of run `run_id` to `skus` that meet `condition`, oldest first."""
    clauses = f"""{_build_revertible_condition(resource_type)} AND {condition}
        AND sku IN (SELECT value FROM json_each(?2)) ORDER BY id"""
    return outbox.select_writes(db, resource_type, clauses, run_id, encode_json_list(skus))


def list_unsuperseded_price_writes(db: Db, run_id: int, skus: Collection[str]) -> list[Write[PriceValue]]:
    """Return the run's writes to `skus` whose price and compare-at price no later write has replaced."""
    return list_revertible_writes(db, PRICE, run_id, skus, _IS_NOT_SUPERSEDED)


def list_product_writes(db: Db, sku: str) -> list[Write[ProductValue]]:
    """Return the product writes to `sku` that Shopify has or may have applied, oldest first."""
    condition = "sku = ? AND concern = 'product' AND outcome IN ('done', 'unknown') ORDER BY id"
    return outbox.select_writes(db, PRODUCT, condition, sku)


def count_undoable_prices(db: Db, run_id: int) -> int:
    """Return how many of the prices that run `run_id` wrote the shop is known to still have."""
    query = f"""SELECT DISTINCT sku FROM changes LEFT JOIN variants USING (sku)
        WHERE {_build_revertible_condition(PRICE)} AND {_IS_NOT_SUPERSEDED}
            AND coalesce(coalesce(manual_price, price) = json_extract(new, '$.price'), variant_id IS NOT NULL)
            AND changes.sku NOT IN (
                SELECT sku FROM queue WHERE resource_type = 'price' AND status = 'pending')"""
    return sql.count_rows(db, query, run_id)


def list_revertible_runs(db: Db, limit: int) -> list[RunSummary]:
    """Return the newest `limit` runs with revertible writes. A step counts as its pipeline's run."""
    is_revertible = " OR ".join(f"({condition})" for condition in _REVERTIBLE_CONDITIONS.values())
    query = f"""SELECT coalesce((
                SELECT max(id) FROM runs WHERE pipeline = step.pipeline AND script IS NULL AND id < run
            ), run) AS run_id,
            min(time), coalesce(pipeline, script, ''),
            sum(products), sum(collections), sum(prices), sum(up), sum(down)
        FROM (
            SELECT run, min(time) AS time,
                count(DISTINCT sku) FILTER (WHERE concern = 'product') AS products,
                count(DISTINCT sku) FILTER (WHERE concern = 'collections') AS collections,
                count(*) FILTER (WHERE concern = 'price') AS prices,
                count(*) FILTER (WHERE json_extract(new, '$.price') > json_extract(old, '$.price')) AS up,
                count(*) FILTER (WHERE json_extract(new, '$.price') < json_extract(old, '$.price')) AS down
            FROM changes WHERE outcome = 'done' AND ({is_revertible}) GROUP BY run
        ) LEFT JOIN runs AS step ON step.id = run GROUP BY run_id ORDER BY run_id DESC LIMIT ?"""
    return list(starmap(RunSummary, sql.fetch_rows(db, query, limit)))


def _build_revertible_condition(resource_type: ResourceType[Any]) -> str:
    """Return the SQL condition for the confirmed, revertible writes of the run in the parameter `?1`."""
    return f"{_IS_OF_RUN} AND outcome = 'done' AND {_REVERTIBLE_CONDITIONS[resource_type.name]}"

"""The queries behind `status` and the nightly summary."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shelfsync.db import sql
from shelfsync.db.sql import Db
from shelfsync.store import product_images


class PipelineRun(NamedTuple):
    started_at: str
    finished_at: str | None
    exit_code: int | None


def get_latest_pipeline_runs(db: Db, pipeline: str) -> list[PipelineRun | None]:
    """Return the last started, the last finished and the last successful run of `pipeline`."""
    query = """SELECT started, finished, exit_code FROM runs WHERE pipeline = ? AND script IS NULL AND {}
               ORDER BY id DESC LIMIT 1"""
    row_lists = (
        list(sql.fetch_rows(db, query.format(condition), pipeline))
        for condition in ("TRUE", "finished NOT NULL", "exit_code = 0")
    )
    return [PipelineRun(*rows[0]) if rows else None for rows in row_lists]


def iter_image_failures(db: Db) -> Iterator[tuple[Any, ...]]:
    """Yield the SKU and Shopify's error for each image that it could not fetch."""
    return sql.fetch_rows(
        db, "SELECT sku, status FROM images WHERE status != ?", product_images.STATUS_UNCHECKED
    )


def count_price_overrides(db: Db) -> int:
    return sql.count_rows(db, "SELECT 1 FROM variants WHERE manual_price IS NOT NULL")


def get_skus_by_event(db: Db, since: str, pipeline: str | None = None) -> dict[str, list[str]]:
    """Return the SKUs by what happened to them after `since`, in any run or in those of `pipeline`."""
    # Write ids rise with time, so scanning back from the newest avoids reading months of rows.
    confirmed_writes = """changes
        WHERE id > coalesce((SELECT id FROM changes WHERE time < ?1 ORDER BY id DESC LIMIT 1), 0)
        AND outcome = 'done' AND (?2 IS NULL OR run IN (SELECT id FROM runs WHERE pipeline = ?2))"""
    decreased_skus = (
        f"SELECT sku FROM {confirmed_writes} AND concern = 'stock' AND json_extract(old, '$.stock') > 0"
    )
    unavailable = f"""({decreased_skus} UNION SELECT sku FROM reservations CROSS JOIN variants USING (sku)
            WHERE ?2 IS NULL AND iif(order_line_id IS NULL, fulfilled_at, created_at) >= ?1)
        AS unavailable
        WHERE NOT EXISTS (SELECT 1 FROM inventory_levels WHERE sku = unavailable.sku AND available > 0)"""
    # The zero of a blocked row has no feed quantity, and that of a removed feed has no load.
    # The unary plus and CROSS JOIN make SQLite look the queue up by SKU.
    is_blocked = f"""(sku IN ({decreased_skus}
            AND (json_extract(new, '$.number') IS NULL OR json_extract(new, '$.load') IS NULL))
        OR EXISTS (SELECT 1 FROM inventory_levels CROSS JOIN queue USING (sku)
            WHERE sku = unavailable.sku AND feed_quantity > reserved_quantity
                AND +resource_type = 'stock'))"""
    queries = {
        "sold out": f"SELECT sku FROM {unavailable} AND NOT {is_blocked}",
        "taken off sale": f"SELECT sku FROM {unavailable} AND {is_blocked} AND sku IN ({decreased_skus})",
        "created": f"""SELECT DISTINCT sku FROM {confirmed_writes}
            AND concern = 'price' AND json_extract(old, '$.price') IS NULL""",
        "repriced": f"""SELECT DISTINCT sku FROM {confirmed_writes}
            AND concern = 'price' AND json_extract(old, '$.price') != json_extract(new, '$.price')""",
        "held": """SELECT sku FROM queue WHERE resource_type IN (SELECT resource_type FROM holds)
            AND status = 'held' AND queued_at >= ?1
            AND (subject_type != 'reservation' OR coalesce(?2, 'nightly') = 'nightly')""",
    }
    return {event: sql.fetch_column(db, query, since, pipeline) for event, query in queries.items()}

"""Exports which products are in the collections of the scheduled sales."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from shelfsync.core import clock
from shelfsync.core.errors import ShelfsyncError
from shelfsync.db.database import open_transaction
from shelfsync.resources.prices.sales import ScheduledSale
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.errors import BulkAccessDeniedError, JsonObject
from shelfsync.shopify.ids import parse_gid
from shelfsync.store import meta, sale_collections
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

MAX_EXPORT_AGE_HOURS = 6
# A stock run leaves a longer export to the next run, so that no zero waits for it.
STOCK_RUN_TIMEOUT_SECONDS = 20
# The keys in `meta` for the last export's collection names and time, and for an unfinished export's id.
_EXPORT_KEY = "sale_collections"
_OPERATION_KEY = "sale_collections_operation"


def refresh_sale_collections(run: RunContext, sales: list[ScheduledSale], *, is_weekly_run: bool) -> None:
    """Export the memberships for a new sale, at a sale's start, and every `MAX_EXPORT_AGE_HOURS` during it.

    After a failure the last export stays in use, so that other prices are still marked.
    """
    now = clock.get_calendar_time()
    sales = [sale for sale in sales if sale.collection_names and not sale.period.has_ended(now)]
    if not sales:
        return
    names = sorted({name for sale in sales for name in sale.collection_names})
    exported_names, exported_at = meta.get_value(run.db, _EXPORT_KEY) or ([], "")
    cutoff = clock.subtract_days(now, days=MAX_EXPORT_AGE_HOURS / 24)
    is_outdated = any(
        sale.period.start <= now and exported_at < max(sale.period.start, cutoff) for sale in sales
    )
    if not (is_weekly_run or is_outdated or set(names).difference(exported_names)):
        return
    try:
        with connect_to_shop(run) as shop:
            memberships = _fetch_memberships(run, shop, names, is_weekly_run or run.home.is_dry_run)
    except ShelfsyncError as error:
        run.log.error(f"The collections of prices.sales could not be read. {error}", error.exit_code)
        return
    if memberships is not None:
        with open_transaction(run.db):
            skus = sale_collections.replace_memberships(run.db, memberships)
            emit_event(run.db, Event.SALE_CHANGED, skus)
            meta.set_value(run.db, _EXPORT_KEY, [names, now])


def _fetch_memberships(
    run: RunContext, shop: "ShopifyClient", names: list[str], should_wait: bool
) -> set[tuple[str, str]] | None:
    """Return the pairs of a product id and one of `names`, or None while the export is running."""
    from shelfsync.shopify.lookups import resolve_collections

    collections_by_name = resolve_collections(list(shop.fetch_all_pages("Collections")), names)
    lines = _export_memberships(run, shop, should_wait)
    if lines is None:
        return None
    # A line with a parent is a collection of that product.
    return {
        (parse_gid(line["__parentId"]), name)
        for line in lines
        for name, collection in collections_by_name.items()
        if line["id"] == collection["id"]
    }


def _export_memberships(
    run: RunContext, shop: "ShopifyClient", should_wait: bool
) -> Iterator[JsonObject] | None:
    # These import `requests`, which an idle run does not need.
    from shelfsync.shopify import bulk
    from shelfsync.shopify.documents import load_document

    query = load_document("ExportMemberships")
    operation_gid = meta.get_value(run.db, _OPERATION_KEY)
    meta.delete_value(run.db, _OPERATION_KEY)
    if should_wait:
        return bulk.run_bulk_query(shop, query)
    try:
        operation_gid = operation_gid or bulk.start_bulk_query(shop, query)
        result = bulk.wait_for_operation(shop, operation_gid, STOCK_RUN_TIMEOUT_SECONDS)
    except BulkAccessDeniedError:
        return bulk.run_bulk_query(shop, query)
    if result is None:
        meta.set_value(run.db, _OPERATION_KEY, operation_gid)
        return None
    return bulk.fetch_complete_query_result(shop, result)

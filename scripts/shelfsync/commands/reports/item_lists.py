"""The item lists that `list` prints and `status` counts."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import click

from shelfsync.commands.reports import routing_report, table_output
from shelfsync.commands.reports.reservation_formatting import (
    format_release_condition,
    format_reservation_sources,
)
from shelfsync.commands.reports.sku_titles import SKU_BATCH_SIZE, get_titles_by_sku
from shelfsync.commands.reports.unmatched_items import (
    UnmatchedItem,
    iter_unmatched_items,
    list_unmatched_matches,
)
from shelfsync.commands.reports.untitled_items import list_untitled_items
from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.changes import SubjectType
from shelfsync.model.inventory import LevelKey
from shelfsync.resources.stock.reservation_status import ReservationStatus, list_reservation_statuses
from shelfsync.store import list_queries, queue, snapshot
from shelfsync.store.context import ReadContext
from shelfsync.store.list_queries import ListQuery
from shelfsync.store.resource_types import RESOURCE_TYPES, STOCK

ListRow = tuple[Any, ...]


class ItemList(NamedTuple):
    """How a list is presented. The column names are public."""

    # The `format_count` template for its line in `status`.
    count_template: str
    detail_columns: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return ("sku", "title", *self.detail_columns)


ITEM_LISTS = {
    "held": ItemList("held", ("hold", "concern", "change", "reason")),
    "set-aside": ItemList("set aside", ("concern", "code", "reason", "location")),
    "sold": ItemList(
        "sold here and not yet counted by the supplier",
        ("feed", "copies", "sold_by", "hold", "location", "orders", "released"),
    ),
    "unmatched": ItemList("supplier item[s] without a variant", UnmatchedItem._fields[2:]),
    "no-title": ItemList(
        "item[s] not created for lack of a title", ("feed", "supplier_sku", "barcode", "reason")
    ),
    "unsent": ItemList("order line[s] not sent to a supplier", routing_report.LIST_COLUMNS),
    "unshipped": ItemList("order line[s] that a supplier has yet to ship", routing_report.LIST_COLUMNS),
    "no-image": ItemList("product[s] without an image", ("reason",)),
    "no-genre": ItemList("product[s] without a genre", ("reason",)),
    "hand-edited": ItemList("field[s] edited by hand", ("field", "edit")),
    "not-in-feed": ItemList("in-stock product[s] that no feed carries", ("copies", "reason")),
    "stock-elsewhere": ItemList("with stock at a location that no feed writes", ("copies", "location")),
}


def count_list_rows(context: ReadContext, list_name: str, hold_ids: Collection[int] = ()) -> int:
    """Return the number of rows in a list. Any `hold_ids` restrict the list "held"."""
    if (rows := _compute_rows(context, list_name)) is not None:
        return len(rows)
    if list_name == "unmatched":
        return len(list_unmatched_matches(context.db, context.config))
    if list_name == "no-title":
        return len(list_untitled_items(context.db, context.config))
    query = _build_list_query(context, list_name, hold_ids)
    return query.count_rows(context.db) if query else 0


def iter_list_rows(
    context: ReadContext, list_name: str, hold_ids: Collection[int], limit: int | None
) -> Iterator[ListRow]:
    """Yield up to `limit` rows of a list, with the cells of its `columns`."""
    columns = ITEM_LISTS[list_name].columns
    location_names = _get_location_names_by_id(context.db)
    for rows in iter_batches(_fetch_rows(context, list_name, hold_ids, limit), SKU_BATCH_SIZE):
        titles_by_sku = get_titles_by_sku(context, [row[0] for row in rows])
        if list_name == "held":
            rows = _add_diffs_to_held_rows(context.db, rows)
        for sku, fallback_title, *detail_cells in rows:
            cells = [sku, titles_by_sku[sku] or fallback_title or "", *detail_cells]
            if "location" in columns:
                index = columns.index("location")
                cells[index] = location_names.get(cells[index], cells[index] or None)
            yield tuple(cells)


def print_item_list(context: ReadContext, list_name: str, hold_ids: Collection[int], limit: int) -> None:
    """Print up to `limit` rows of a list as a table."""
    rows = list(iter_list_rows(context, list_name, hold_ids, limit))
    if not rows:
        click.echo("None.")
        return
    table_output.print_table(ITEM_LISTS[list_name].columns, rows)
    if len(rows) == limit:
        table_output.print_truncation_notice(limit, count_list_rows(context, list_name, hold_ids), "rows")


def format_unfetched_products_note(context: ReadContext) -> str | None:
    """Return a note if the list "no-image" omits linked products whose images have not been read yet."""
    product_count = list_queries.build_unfetched_products_query().count_rows(context.db)
    if not product_count:
        return None
    return f"The images of {format_count(product_count, 'linked product[s]')} are known after a nightly run."


def _build_list_query(context: ReadContext, list_name: str, hold_ids: Collection[int]) -> ListQuery | None:
    """Return a list's query, or None if the list does not apply to this configuration or shop."""
    config = context.config
    stock_feeds = config.get_feeds_with_field("quantity")
    has_several_locations = len(_get_location_names_by_id(context.db)) > 1
    return {
        "held": list_queries.build_held_query(hold_ids),
        "set-aside": list_queries.build_quarantined_query(RESOURCE_TYPES, config.feeds),
        "no-image": list_queries.build_no_image_query(),
        "no-genre": list_queries.build_no_genre_query() if config.collections else None,
        "hand-edited": list_queries.build_manual_overrides_query(),
        "not-in-feed": list_queries.build_not_in_feed_query(stock_feeds) if stock_feeds else None,
        "stock-elsewhere": list_queries.build_stock_elsewhere_query() if has_several_locations else None,
    }[list_name]


def _fetch_rows(
    context: ReadContext, list_name: str, hold_ids: Collection[int], limit: int | None
) -> Iterable[ListRow]:
    """Return up to `limit` rows of a list: SKU, fallback title and details, with ids for locations."""
    if (rows := _compute_rows(context, list_name)) is not None:
        return rows[: limit or None]
    if list_name == "unmatched":
        return iter_unmatched_items(context.db, context.config, limit)
    if list_name == "no-title":
        items = list_untitled_items(context.db, context.config)[: limit or None]
        return [(sku, None, *details) for sku, *details in items]
    query = _build_list_query(context, list_name, hold_ids)
    return query.fetch_rows(context.db, limit) if query else ()


def _compute_rows(context: ReadContext, list_name: str) -> list[ListRow] | None:
    """Return all rows of a list that has no query, or None for any other list."""
    if list_name in ("unsent", "unshipped"):
        return routing_report.list_routed_rows(context.db, is_sent=list_name == "unshipped")
    return _list_sold_rows(context) if list_name == "sold" else None


def _list_sold_rows(context: ReadContext) -> list[ListRow]:
    """Return a row for each SKU, supplier and location that has unreleased reservations, oldest first.

    This list has no query, because whether a reservation is released is computed.
    """
    statuses_by_key: dict[tuple[str, str, str], list[ReservationStatus]] = {}
    for status in list_reservation_statuses(context.db, context.config):
        key = (status.reservation.sku, status.feed, status.reservation.location_id)
        statuses_by_key.setdefault(key, []).append(status)
    now = clock.get_now()
    return [
        (
            sku,
            None,
            feed_name,
            sum(status.reservation.quantity for status in statuses),
            statuses[0].reservation.created_at[:16],
            next((status.hold_id for status in statuses if status.hold_id), None),
            location_id,
            format_reservation_sources(statuses, now),
            format_release_condition(statuses, now),
        )
        for (sku, feed_name, location_id), statuses in statuses_by_key.items()
    ]


def _get_location_names_by_id(db: Db) -> dict[str, str]:
    last_snapshot = snapshot.get_last_snapshot(db)
    return last_snapshot.location_names_by_id if last_snapshot else {}


def _add_diffs_to_held_rows(db: Db, rows: Sequence[ListRow]) -> list[ListRow]:
    """Return rows of `build_held_query` with the location's id replaced by the text "old → new"."""
    skus_by_type_name: dict[str, list[str]] = {}
    for sku, _, _, type_name, _, _ in rows:
        skus_by_type_name.setdefault(type_name, []).append(sku)
    diffs_by_type_name = {
        type_name: _format_held_diffs(db, type_name, skus) for type_name, skus in skus_by_type_name.items()
    }
    return [
        (sku, title, hold_id, type_name, diffs_by_type_name[type_name].get((sku, location_id), ""), reason)
        for sku, title, hold_id, type_name, location_id, reason in rows
    ]


def _format_held_diffs(db: Db, type_name: str, skus: list[str]) -> dict[LevelKey, str]:
    """Return "old → new" for the changes of `skus`. The `type_name` of reservations is "sold"."""
    # Imported here because `status` only counts the lists.
    from shelfsync.commands.reports.change_formatting import ChangeFormatter

    resource_type = RESOURCE_TYPES.get(type_name, STOCK)
    changes = [
        change
        for change in queue.list_changes(db, resource_type, skus)
        if change.desired_value and (change.subject_type == SubjectType.RESERVATION) == (type_name == "sold")
    ]
    diffs = ChangeFormatter(db).format_pending_changes(resource_type, changes)
    return {change.level_key: diff for change, diff in diffs}

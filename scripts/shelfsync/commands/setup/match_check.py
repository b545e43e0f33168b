"""Counts, for `doctor`, how many items of each feed match a variant in the shop."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shelfsync.commands.reports.unmatched_items import can_create_products
from shelfsync.commands.setup.feed_check import FeedCheckContext
from shelfsync.config.settings import Config
from shelfsync.core import clock
from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.model.supplier_items import MatchMethod
from shelfsync.offers.matching.matcher import ItemMatcher
from shelfsync.offers.view import open_feed_views
from shelfsync.reconcile.export import export_shop_variants
from shelfsync.reconcile.linking import link_snapshot_variants
from shelfsync.shopify.client import ShopifyClient
from shelfsync.store import item_matches, matched_rows, snapshot
from shelfsync.store.context import RunContext

EXPORT_TIMEOUT_SECONDS = 120


class MatchReport(NamedTuple):
    """One line of `doctor`."""

    check_name: str
    message: str
    is_warning: bool = False


def check_matched_feeds(
    context: FeedCheckContext, get_client: Callable[[], ShopifyClient]
) -> Iterator[MatchReport]:
    """Match the checked files in the temporary database, and report each feed.

    They are compared with the last export of the shop or, before the first, with a new one.
    """
    run = context.run
    has_shop = snapshot.get_last_snapshot(run.db) is not None
    if context.feed_copier:
        context.feed_copier.copy_match_tables()
    if not has_shop:
        try:
            export_shop_variants(run, get_client(), [], EXPORT_TIMEOUT_SECONDS)
            link_snapshot_variants(run, has_match_by_changed=False)
            has_shop = True
        except (ShelfsyncError, TimeoutError):
            message = (
                "The shop could not be exported now: run `shelfsync link-products`, and then doctor again."
            )
            yield MatchReport("matches", message, is_warning=True)
    yield from _match_items(run)
    if has_shop:
        yield from report_match_counts(run.db, run.config)


def _match_items(run: RunContext) -> Iterator[MatchReport]:
    with open_transaction(run.db):
        matcher = ItemMatcher(run, clock.get_now())
        matcher.update_matches()
    for name, supplier in matcher.suppliers.items():
        if supplier.sku_map_error:
            yield MatchReport(
                f"sku_map of {name}", f"New items wait, as {supplier.sku_map_error}", is_warning=True
            )


def report_match_counts(db: Db, config: Config) -> Iterator[MatchReport]:
    """Yield the counts of each loaded feed. `db` must have an export of the shop."""
    for feed_name, view in open_feed_views(db, config).items():
        if view.config.enriches:
            continue
        supplier = config.get_supplier_name(feed_name)
        if feed_name in config.matched_feeds:
            counts, held_count = item_matches.count_items_by_method(db, feed_name, supplier)
        else:
            counts, held_count = matched_rows.count_skus_by_presence(db, feed_name, config.shop.match_by), 0
        message = _format_counts(counts, held_count, is_creating=can_create_products(config, supplier))
        is_compared = config.get_match_settings(supplier).is_compared
        lacks_fields = config.list_same_by_fields() and not is_compared and view.config.has_field("quantity")
        if lacks_fields:
            message += (
                ". They are not compared by offers.same_by: map or set a constant for each of its fields."
            )
        yield MatchReport(f"matches of {feed_name}", message, is_warning=bool(held_count or lacks_fields))


def _format_counts(counts: Counter[str | None], held_count: int, *, is_creating: bool) -> str:
    """Return a summary of `counts`, which are by method, with None for the items that are not in the shop."""
    item_count, absent_count = counts.total() + held_count, counts.pop(None, 0)
    methods = ", ".join(
        f"{counts[method]:,} {'created' if method == MatchMethod.NEW else f'by {method}'}"
        for method in MatchMethod
        if counts[method]
    )
    parts = [
        f"{counts.total():,} of {format_count(item_count, 'item[s]')} match"
        + (f" ({methods})" if methods else "")
    ]
    if absent_count:
        parts.append(f"{absent_count:,} {'new' if is_creating else 'not in the shop'}")
    if held_count:
        parts.append(f"{held_count:,} held: see `shelfsync list unmatched` after the next run")
    return "; ".join(parts)

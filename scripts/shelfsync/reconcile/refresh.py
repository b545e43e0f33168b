"""Takes a new snapshot: exports the shop, updates the links, and records the drift."""

from shelfsync.core.errors import ConfigError
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.engine import write_sequence
from shelfsync.offers.matching.update import match_items
from shelfsync.offers.view import open_feed_views
from shelfsync.reconcile import drift, linking
from shelfsync.reconcile.export import export_shop_variants
from shelfsync.reconcile.unverified_values import flag_unverified_values
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.ids import parse_gid
from shelfsync.shopify.lookups import build_location_ids_by_name, resolve_location_ids, validate_own_locations
from shelfsync.store import outages
from shelfsync.store.context import RunContext
from shelfsync.store.snapshot import Snapshot, get_last_snapshot, save_snapshot
from shelfsync.store.snapshot_variants import count_in_stock_variants_without_feed
from shelfsync.store.unverified_values import has_imported_products


def refresh_snapshot(run: RunContext, timeout_seconds: float | None = None) -> Snapshot:
    """Take and return a new snapshot, which ends any outage. The caller holds `SNAPSHOT_LOCK_NAME`.

    Raise `TimeoutError` if the export does not finish within `timeout_seconds`.
    """
    db, match_by = run.db, run.config.shop.match_by
    previous_snapshot = get_last_snapshot(db)
    with connect_to_shop(run, should_verify_shop=True) as shop:
        installation = write_sequence.fetch_installation(db, shop)
        write_sequence.detect_rollback(run, installation)
        outage_started_at, is_restore = outages.get_outage_start(db), outages.has_lost_writes(db)
        ids_by_name, names_by_id = _fetch_locations(run, shop, previous_snapshot)
        read_at, variant_count = export_shop_variants(run, shop, list(names_by_id), timeout_seconds)
        linking.unlink_deleted_variants(run, shop)
    has_match_by_changed = previous_snapshot is not None and previous_snapshot.match_by != match_by
    linked_count = linking.link_snapshot_variants(run, has_match_by_changed=has_match_by_changed)
    match_items(run, read_at)

    # Another database has written quantities or prices, or has imported products.
    is_database_lost = not (previous_snapshot or is_restore) and (
        bool(installation["sequences"]["nodes"]) or has_imported_products(db)
    )
    snapshot = Snapshot(
        read_at, match_by, ids_by_name, names_by_id, outage_started_at, is_database_lost=is_database_lost
    )
    flag_unverified_values(run, is_database_lost=is_database_lost, is_restore=is_restore)
    drift.reconcile_snapshot(run, snapshot, outage_started_at if is_restore else None)
    stock_feeds = run.config.get_feeds_with_field("quantity")
    if stock_feeds and stock_feeds.keys() <= open_feed_views(db, run.config).keys():
        snapshot.in_stock_without_feed_count = count_in_stock_variants_without_feed(db, stock_feeds)
    with open_transaction(db):
        save_snapshot(db, snapshot)
        if outage_started_at:
            outages.set_outage_start(db, None)

    run.log.info(
        f"The shop has {format_count(variant_count, 'variant[s]')}; "
        f"{format_count(linked_count, '[was|were]')} newly linked."
    )
    if snapshot.in_stock_without_feed_count:
        _warn_of_products_without_feed(run, snapshot.in_stock_without_feed_count)
    return snapshot


def _fetch_locations(
    run: RunContext, shop: ShopifyClient, previous_snapshot: Snapshot | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the active locations' ids by name and names by id. Both are empty without a stock feed.

    Raise `ConfigError` if a feed's settings name a location that the shop does not have.
    """
    stock_feeds = run.config.get_feeds_with_field("quantity")
    locations = list(shop.fetch_all_pages("Locations")) if stock_feeds else []
    previous_ids_by_name = previous_snapshot.location_ids_by_name if previous_snapshot else {}
    ids_by_name = build_location_ids_by_name(locations, previous_ids_by_name)
    for feed_name, feed in stock_feeds.items():
        location_ids = resolve_location_ids(locations, ids_by_name, feed.list_location_names(), feed_name)
        try:
            validate_own_locations(run.config.shop.own_locations, ids_by_name, location_ids, feed_name)
        except ConfigError as error:
            # Such an entry has no effect, so closing a location does not stop the stock runs.
            run.log.notice(str(error))
    names_by_id = {
        parse_gid(location["id"]): location["name"] for location in locations if location["isActive"]
    }
    return ids_by_name, names_by_id


def _warn_of_products_without_feed(run: RunContext, product_count: int) -> None:
    if any(feed.whole_shop for feed in run.config.get_feeds_with_field("quantity").values()):
        consequence = "whole_shop sets those with a SKU to 0"
    else:
        consequence = "they stay on sale unless whole_shop is set"
    run.log.warning(f"No feed carries {format_count(product_count, 'in-stock product[s]')}; {consequence}.")

"""Polls the orders that have changed, and turns their lines into reservations."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import EXIT_ACTION_REQUIRED, ShelfsyncError
from shelfsync.core.plurals import format_count
from shelfsync.core.timestamps import add_duration
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.engine import write_sequence
from shelfsync.model.inventory import OrderLine
from shelfsync.model.orders import RemoteOrderLine
from shelfsync.resources.stock.level_changes import LevelReading, apply_order_lines
from shelfsync.resources.stock.level_reader import (
    LevelRecorder,
    fetch_remote_levels,
    get_in_flight_skus,
    refresh_levels,
)
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.errors import AccessDeniedError
from shelfsync.store import inventory_levels, order_lines, outages, snapshot, snapshot_variants, variants
from shelfsync.store.context import RunContext
from shelfsync.store.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

# The first poll reads the open orders, and those of this many days.
BACKFILL_DAYS = 7
LINES_PER_TRANSACTION = 2000
SKUS_PER_TRANSACTION = 1000


def poll_orders(run: RunContext) -> None:
    """Store the lines of the changed orders, and reserve their units. Without access, log an error."""
    db = run.db
    if not run.config.get_feeds_with_field("quantity"):
        return
    with connect_to_shop(run, is_for_stock=True) as shop:
        try:
            _fetch_changed_lines(run, shop)
        except ShelfsyncError as error:
            with open_transaction(db):
                order_lines.save_poll_state(db, replace(order_lines.get_poll_state(db), error=str(error)))
            if not isinstance(error, AccessDeniedError):
                raise
            message = f"Orders cannot be read, so each sale counts as a manual decrease. {error}"
            run.log.error(message, EXIT_ACTION_REQUIRED)
            write_sequence.detect_rollback(run, write_sequence.fetch_installation(db, shop))
            if snapshot.get_valid_snapshot(db, run.config):
                # Nothing else would show a cancellation that has put a unit on sale.
                refresh_levels(db, shop, inventory_levels.list_levels_with_open_orders(db))
        # Without a snapshot, or after an outage, the mark does this once it has exported the shop.
        shop_snapshot = snapshot.get_valid_snapshot(db, run.config)
        if shop_snapshot and not outages.get_outage_start(db):
            _reconcile_lines(run, shop, shop_snapshot)


def reconcile_remaining_lines(run: RunContext, shop_snapshot: Snapshot) -> None:
    """Reconcile the lines that the poll has left. A failure is only logged, so decreases are still sent."""
    skus = {line.sku for line in order_lines.list_unreconciled_lines(run.db)}
    if not skus - get_in_flight_skus(run.db, skus):
        return
    try:
        with connect_to_shop(run, is_for_stock=True) as shop:
            _reconcile_lines(run, shop, shop_snapshot)
    except ShelfsyncError as error:
        run.log.error(f"The inventory levels of new orders could not be read. {error}", error.exit_code)


def _fetch_changed_lines(run: RunContext, shop: "ShopifyClient") -> None:
    """Store the lines that have changed since the checkpoint, and advance that."""
    # This imports `requests`, which an idle mark does not need.
    from shelfsync.shopify.orders import SEARCH_OVERLAP, OrderReader

    db = run.db
    state = order_lines.get_poll_state(db)
    backfill_start = clock.get_cutoff(days=BACKFILL_DAYS)
    # A checkpoint far in the future was derived from a clock that was ahead.
    is_backfill = state.checkpoint is None or state.checkpoint > clock.get_cutoff(days=-1)
    if state.checkpoint is None or is_backfill:
        since = min(backfill_start, outages.get_outage_start(db) or backfill_start)
    else:
        since = add_duration(state.checkpoint, -SEARCH_OVERLAP)
    checkpoint, changed_count = add_duration(since, SEARCH_OVERLAP), 0
    # Without new orders the overlap keeps the last ones, whose lines may have been pruned since.
    known_until = ""
    if state.checkpoint and state.polled_at and not is_backfill:
        known_until = min(state.checkpoint, clock.subtract_days(state.polled_at, days=1))
    reader = OrderReader(shop, sequence_key=write_sequence.ensure_database_id(db))
    fetched_lines = reader.fetch_lines(since, include_open=is_backfill)
    new_lines = (line for line in fetched_lines if line.updated_at[:19] > known_until[:19])
    for remote_lines in iter_batches(new_lines, LINES_PER_TRANSACTION):
        checkpoint = max(checkpoint, *(line.updated_at for line in remote_lines))
        with open_transaction(db):
            changed_count += _save_changed_lines(db, remote_lines, since, is_backfill=is_backfill)
    write_sequence.detect_rollback(run, reader.installation)
    now = clock.get_now()
    with open_transaction(db):
        order_lines.save_poll_state(db, order_lines.PollState(checkpoint, now, state.first_polled_at or now))
    if changed_count:
        run.log.info(f"{format_count(changed_count, 'order line[s] [is|are]')} new or changed.")


def _save_changed_lines(
    db: Db, remote_lines: Sequence[RemoteOrderLine], since: str, *, is_backfill: bool
) -> int:
    """Store the new and changed `remote_lines` as unreconciled, and return their number."""
    now = clock.get_now()
    old_lines = order_lines.get_lines_by_id(db, [line.id for line in remote_lines])
    linked_skus = order_lines.get_linked_skus_by_variant_id(db, [line.variant_id for line in remote_lines])
    levels_by_sku = inventory_levels.get_levels_by_sku(db, linked_skus.values())
    changed_lines = {}
    for remote_line in remote_lines:
        line = old_line = old_lines.get(remote_line.id)
        sku = linked_skus.get(remote_line.variant_id) or (line.sku if line else remote_line.sku)
        if not sku:
            continue
        # A unit that is returned to the merchant's own location does not come back to the supplier.
        location_ids = {level.location_id for level in levels_by_sku[sku]}
        restocks = [
            restock
            for restock in remote_line.restocks
            if not location_ids or restock.location_id is None or restock.location_id in location_ids
        ]
        if line is None:
            line = OrderLine(
                remote_line.id,
                remote_line.order_id,
                remote_line.order_name,
                sku,
                remote_line.variant_id,
                quantity=0,
                restocked_quantity=0,
                created_at=_round_up(remote_line.created_at, now),
                is_backfilled=is_backfill or remote_line.created_at < since,
            )
            if remote_line.fulfilled_at is not None and remote_line.fulfilled_at < since:
                # The line was closed before the polled period, so it reserves nothing.
                old_restocks = (restock for restock in restocks if is_backfill or restock.created_at < since)
                old_quantity = remote_line.quantity - sum(restock.quantity for restock in old_restocks)
                line = replace(line, reconciled_quantity=old_quantity)
        fulfilled_at = remote_line.fulfilled_at and (
            line.fulfilled_at or _round_up(remote_line.fulfilled_at, now)
        )
        line = replace(
            line,
            quantity=remote_line.quantity,
            restocked_quantity=sum(restock.quantity for restock in restocks),
            fulfilled_at=fulfilled_at,
        )
        if line != old_line:
            changed_lines[line.id] = replace(line, is_reconciled=False)
    order_lines.save_lines(db, changed_lines.values())
    return len(changed_lines)


def _round_up(shopify_time: str, now: str) -> str:
    """Return the latest time that `shopify_time`, which is truncated to seconds and in the past, can mean."""
    return min(add_duration(shopify_time, timedelta(seconds=1)), now)


def _reconcile_lines(run: RunContext, shop: "ShopifyClient", shop_snapshot: Snapshot) -> None:
    """Read the levels of the SKUs with unreconciled lines, and update their reservations."""
    lines = order_lines.list_unreconciled_lines(run.db)
    linked_skus = order_lines.get_linked_skus_by_variant_id(run.db, [line.variant_id for line in lines])
    lines_by_sku: dict[str, list[OrderLine]] = defaultdict(list)
    for line in lines:
        # The variant of a line that was polled before the first export is linked only now.
        sku = line.sku if line.reconciled_quantity else linked_skus.get(line.variant_id, line.sku)
        lines_by_sku[sku].append(line)
    feed_location_ids = set(chain(*shop_snapshot.get_location_ids_by_feed(run.config).values()))
    skus = sorted(lines_by_sku.keys() - get_in_flight_skus(run.db, lines_by_sku))
    for batch_skus in iter_batches(skus, SKUS_PER_TRANSACTION):
        _reconcile_skus(run.db, shop, {sku: lines_by_sku[sku] for sku in batch_skus}, feed_location_ids)


def _reconcile_skus(
    db: Db,
    shop: "ShopifyClient",
    lines_by_sku: dict[str, list[OrderLine]],
    feed_location_ids: Collection[str],
) -> None:
    variants_by_sku = variants.get_linked_variants_by_sku(db, lines_by_sku)
    levels_by_sku = inventory_levels.get_levels_by_sku(db, variants_by_sku)
    snapshot_levels = snapshot_variants.get_snapshot_levels_by_variant_id(
        db, [variant.variant_id for variant in variants_by_sku.values()]
    )
    location_ids_by_sku = {
        sku: dict.fromkeys(
            [*(level.location_id for level in levels_by_sku[sku]), *snapshot_levels[variant.variant_id]]
        )
        for sku, variant in variants_by_sku.items()
    }
    keys = [
        (sku, location_id)
        for sku, location_ids in location_ids_by_sku.items()
        for location_id in location_ids
    ]
    remote_levels_by_key = fetch_remote_levels(db, shop, keys)

    with open_transaction(db):
        recorder = LevelRecorder(db, lines_by_sku)
        current_lines = order_lines.get_lines_by_id(db, [line.id for line in chain(*lines_by_sku.values())])
        for sku, lines in lines_by_sku.items():
            remote_levels = {
                location_id: remote_levels_by_key[sku, location_id]
                for location_id in location_ids_by_sku.get(sku, ())
                if (sku, location_id) in remote_levels_by_key
            }
            outcomes = [
                recorder.record_level(level, remote_levels[level.location_id])
                for level in levels_by_sku[sku]
                if level.location_id in remote_levels
            ]
            # What a concurrent process has changed is left to the next run.
            if not all(outcomes) or any(current_lines.get(line.id) != line for line in lines):
                continue
            inventory, variant = recorder.get_inventory(sku), variants_by_sku.get(sku)
            own_stock_decreases = Counter[str]()
            for location_id, old_level in snapshot_levels[variant.variant_id].items() if variant else ():
                if variant and location_id in remote_levels and location_id not in inventory.levels:
                    remote_level = remote_levels[location_id]
                    snapshot_variants.update_snapshot_level(db, variant.variant_id, location_id, remote_level)
                    if inventory.levels:
                        own_stock_decreases[location_id] = old_level.available - remote_level.available
            is_tracked = variant is not None and variant.is_tracked
            reading = LevelReading(
                remote_levels if is_tracked else {}, own_stock_decreases, feed_location_ids
            )
            renamed_lines = [replace(line, sku=sku) for line in lines]
            order_lines.save_lines(db, apply_order_lines(inventory, renamed_lines, reading, recorder.now))
            recorder.changed_skus.add(sku)
        recorder.save_changes()

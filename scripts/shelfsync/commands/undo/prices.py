"""Reverts a run's price writes."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from shelfsync.commands.reports.change_formatting import ChangeFormatter
from shelfsync.commands.undo.reverter import Reverter
from shelfsync.core.batching import iter_batches
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.engine import pending
from shelfsync.engine.marking import SKU_BATCH_SIZE
from shelfsync.model.changes import ChangeStatus, PendingChange, Priority, Reason
from shelfsync.model.prices import PriceValue, RejectedPrice
from shelfsync.model.products import Variant
from shelfsync.resources.prices import rejections
from shelfsync.resources.prices.apply import APPLY_LOCK_NAME, send_prices
from shelfsync.resources.prices.manual_overrides import record_manual_prices
from shelfsync.resources.prices.rules import PendingPriceChange
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.prices import fetch_prices_by_sku
from shelfsync.store import queue, variants, write_history
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Write
from shelfsync.store.resource_types import PRICE

WritesBySku = Mapping[str, Write[PriceValue]]


class _PriceRevertPlan(NamedTuple):
    """The revert of one batch of SKUs."""

    # The linked variants of the writes.
    variants_by_sku: dict[str, Variant]
    changes: list[PendingPriceChange]
    # The shop's prices that the database does not know yet.
    manual_cents_by_sku: dict[str, int]


class PriceReverter(Reverter[PriceValue]):
    resource_type = PRICE
    lock_name = APPLY_LOCK_NAME
    count_template = "price[s]"

    def describe_reverts(self, skus: list[str]) -> dict[str, str]:
        changes = _plan_reverts(self.db, *self._fetch_writes_and_prices(skus)).changes
        descriptions = ChangeFormatter(self.db).format_pending_changes(PRICE, changes)
        return {change.sku: description for change, description in descriptions}

    def estimate_revert_count(self) -> int:
        return write_history.count_undoable_prices(self.db, self.undone_run_id)

    def queue_reverts(self, skus: list[str]) -> int:
        db = self.db
        writes_by_sku, remote_by_sku = self._fetch_writes_and_prices(skus)
        with open_transaction(db):
            plan = _plan_reverts(db, writes_by_sku, remote_by_sku)
            rejected_variants = (
                rejections.reject_price_change(variant, writes_by_sku[sku].old, writes_by_sku[sku].new)
                for sku, variant in plan.variants_by_sku.items()
                if sku not in self._original_skus
            )
            variants.save_variants(db, rejected_variants)
            pending.request_changes(db, PRICE, plan.changes)
            emit_event(db, Event.PRICE_OVERRIDE_CHANGED, plan.variants_by_sku)
            record_manual_prices(self.run, plan.manual_cents_by_sku)
        return len(plan.changes)

    def clear_rejections(self, run_id: int) -> None:
        """A variant for which another price was rejected since keeps that rejection."""
        db = self.db
        for skus in iter_batches(self._original_skus, SKU_BATCH_SIZE):
            writes = {
                write.sku: write for write in write_history.list_revertible_writes(db, PRICE, run_id, skus)
            }
            with open_transaction(db):
                matching_skus = [
                    sku
                    for sku, variant in variants.get_linked_variants_by_sku(db, skus).items()
                    if variant.rejected_price
                    and RejectedPrice.from_json(variant.rejected_price)
                    == rejections.build_rejected_price(variant, writes[sku].old, writes[sku].new)
                ]
                emit_event(db, Event.PRICE_OVERRIDE_CHANGED, variants.clear_undone_prices(db, matching_skus))

    def send_reverts(self) -> None:
        send_prices(self.run, math.inf, Priority.HIGH)
        if remaining_count := queue.count_due_changes(self.db, PRICE):
            template = (
                "other price change[s] [is|are] queued. `shelfsync apply-prices --dry-run` "
                "shows [it|them], and the next drain sends [it|them]."
            )
            self.run.log.notice(format_count(remaining_count, template))

    @cached_property
    def _original_skus(self) -> set[str]:
        """The SKUs that `original_run_id` repriced. Neither of their two prices is to stay rejected."""
        if self.original_run_id is None:
            return set()
        return set(write_history.list_revertible_skus(self.db, PRICE, self.original_run_id))

    def _fetch_writes_and_prices(self, skus: list[str]) -> tuple[WritesBySku, dict[str, PriceValue]]:
        """Return the writes that no later write has superseded, and the shop's prices for their SKUs."""
        writes = write_history.list_unsuperseded_price_writes(self.db, self.undone_run_id, skus)
        writes_by_sku = {
            write.sku: write for write in writes if not rejections.is_scheduled_sale_end(write.old, write.new)
        }
        linked_variants = variants.get_linked_variants_by_sku(self.db, writes_by_sku).values()
        with connect_to_shop(self.run) as shop:
            return writes_by_sku, fetch_prices_by_sku(shop, linked_variants)


def _plan_reverts(
    db: Db, writes_by_sku: WritesBySku, remote_by_sku: Mapping[str, PriceValue]
) -> _PriceRevertPlan:
    """Compare the writes with the shop's prices. A SKU that has a pending price change is not restored."""
    plan = _PriceRevertPlan(variants.get_linked_variants_by_sku(db, writes_by_sku), [], {})
    pending_skus = {
        change.sku
        for change in queue.list_changes(db, PRICE, plan.variants_by_sku)
        if change.status == ChangeStatus.PENDING
    }
    for sku, variant in plan.variants_by_sku.items():
        write, remote = writes_by_sku[sku], remote_by_sku.get(sku)
        if remote is None or sku in pending_skus:
            continue
        if rejections.can_undo_write(write.old, write.new, remote):
            value = rejections.build_undo_value(write.old, write.new, variant.last_applied_price)
            plan.changes.append(PendingChange(sku, value, reason=Reason.UNDO, priority=Priority.HIGH))
        if remote.price != variant.remote_price:
            plan.manual_cents_by_sku[sku] = remote.price or 0
    return plan

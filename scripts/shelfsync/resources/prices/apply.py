"""Sends the queued prices, compare-at prices and costs to the shop."""

from contextlib import suppress
from functools import partial

from shelfsync.core.locks import LockTimeoutError, acquire_lock
from shelfsync.db.database import open_transaction
from shelfsync.engine.apply import LoadCheck, apply_changes, compute_deadline, has_work
from shelfsync.engine.marking import refresh_queued_changes
from shelfsync.engine.writer import Writer, group_into_batches
from shelfsync.model.changes import ChangeStatus, PendingChange, Priority, Reason
from shelfsync.model.prices import PriceValue
from shelfsync.model.products import Variant
from shelfsync.resources.prices.manual_overrides import record_manual_prices
from shelfsync.resources.prices.mark import PriceMarker, mark_urgent_prices, report_held_urgent_prices
from shelfsync.resources.prices.rule_columns import report_missing_rule_columns
from shelfsync.resources.prices.rules import get_known_remote_price, merge_price
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import format_gid
from shelfsync.shopify.prices import build_price_input, fetch_prices_by_sku
from shelfsync.store import bulk_operations, queue, variants
from shelfsync.store.context import RunContext
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import PRICE

APPLY_LOCK_NAME = "apply_prices"
# From this many changes on, the shop's prices are taken from the snapshot instead of being read first.
MAX_PRICES_TO_REFRESH = 1000
# A stock run spends no longer on a sale, so that the next run's zeros are on time.
DATED_PRICES_MINUTES = 1
# It spends no longer on a bulk operation that an earlier run has started.
POLL_MINUTES = 0.1


def apply_prices(run: RunContext, deadline: float, check_loads: LoadCheck) -> None:
    """Send all pending prices until `deadline`. The caller holds `APPLY_LOCK_NAME`."""
    if has_work(run, PRICE) or queue.has_changes(run.db, PRICE, ChangeStatus.PENDING):
        # If a feed or the settings changed since the last mark, the thresholds must count all new changes.
        mark_urgent_prices(run)
        send_prices(run, deadline, Priority.LOW, check_loads)


def apply_urgent_prices(run: RunContext, deadline: float, check_loads: LoadCheck) -> bool:
    """Mark and send the prices that cannot wait for the weekly run, and return whether any was written."""
    mark_urgent_prices(run)
    report_held_urgent_prices(run)
    report_missing_rule_columns(run)
    # If another run holds the lock, that run sends these prices first.
    with suppress(LockTimeoutError), acquire_lock(run.home.state_directory, APPLY_LOCK_NAME):
        return send_prices(run, deadline, Priority.HIGH, check_loads) > 0
    return False


def apply_dated_prices(run: RunContext, deadline: float, check_loads: LoadCheck) -> None:
    """Send the prices that a date has changed. A later run reads the result of a long bulk operation."""
    if not queue.has_changes(run.db, PRICE, ChangeStatus.PENDING, Priority.NORMAL):
        return
    has_running_operation = bool(bulk_operations.list_bulk_operations(run.db, PRICE))
    deadline = min(
        deadline, compute_deadline(POLL_MINUTES if has_running_operation else DATED_PRICES_MINUTES)
    )
    with suppress(LockTimeoutError), acquire_lock(run.home.state_directory, APPLY_LOCK_NAME):
        send_prices(run, deadline, Priority.NORMAL, check_loads)


def send_prices(
    run: RunContext, deadline: float, max_priority: int, check_loads: LoadCheck | None = None
) -> int:
    """Send the pending prices up to `max_priority`, and return the number of confirmed writes."""
    refresh_queue = partial(refresh_queued_changes, PriceMarker(run))
    return apply_changes(
        run, PriceWriter, refresh_queue, deadline, max_priority=max_priority, check_loads=check_loads
    )


class PriceWriter(Writer[PriceValue]):
    """Writes prices with one mutation for each product, as Shopify refuses concurrent writes to a product."""

    resource_type = PRICE
    batches_per_request = 20
    supports_bulk = True
    advances_write_sequence = True

    def build_batches(self, changes: list[PendingChange[PriceValue]]) -> list[Batch[PriceValue]]:
        variants_by_sku = variants.get_variants_by_sku(self.db, [change.sku for change in changes])
        remote_by_sku = self._read_remote_prices(variants_by_sku)
        manual_cents_by_sku = {
            sku: remote.price or 0
            for sku, remote in remote_by_sku.items()
            if remote.price != variants_by_sku[sku].remote_price
        }
        # This invalidates the changes of those SKUs, so they are marked again instead of being sent.
        with open_transaction(self.db):
            record_manual_prices(self.run, manual_cents_by_sku)

        writes, inputs_by_sku = [], {}
        for change in changes:
            if change.sku in manual_cents_by_sku:
                continue
            variant, remote = variants_by_sku[change.sku], remote_by_sku[change.sku]
            # A fixed price replaces a manual one, as if that were the last applied value.
            last_applied = remote if change.reason == Reason.FIXED_PRICE else variant.last_applied_price
            merge = merge_price(last_applied, change.value, remote)
            writes.append(Write.from_change(change, remote, merge.result))
            inputs_by_sku[change.sku] = {
                "id": format_gid("ProductVariant", variant.variant_id),
                **build_price_input(merge.parts_to_send),
            }

        batches = []
        groups = group_into_batches(writes, lambda write: variants_by_sku[write.sku].product_id)
        for product_id, product_writes in groups:
            variables = {
                "productId": format_gid("Product", product_id),
                "variants": [inputs_by_sku[write.sku] for write in product_writes],
            }
            batches.append(Batch("VariantsUpdate", variables, product_writes))
        return batches

    def confirm_batch(self, batch: Batch[PriceValue], payload: JsonObject) -> None:
        repriced_skus = {
            write.sku
            for write, variant_input in zip(batch.writes, batch.variables["variants"], strict=True)
            if "price" in variant_input
        }
        confirmed_writes = self.outbox.confirm_writes(batch.writes)
        variants.update_written_prices(
            self.db, ((write.sku, write.new, write.sku in repriced_skus) for write in confirmed_writes)
        )

    def _read_remote_prices(self, variants_by_sku: dict[str, Variant]) -> dict[str, PriceValue]:
        """Return the shop's values. They come from the database for a large round or a simulated write."""
        remote_by_sku = {sku: get_known_remote_price(variant) for sku, variant in variants_by_sku.items()}
        if len(variants_by_sku) < max(MAX_PRICES_TO_REFRESH, self.run.config.shop.bulk_from):
            variants_to_read = (
                variant
                for variant in variants_by_sku.values()
                if self.is_real_write(variant.price_written_at)
            )
            remote_by_sku |= fetch_prices_by_sku(self.shop, variants_to_read)
        return remote_by_sku

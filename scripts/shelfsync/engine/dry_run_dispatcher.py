"""Sends a queue in a dry run: the writer builds and records as usual, and each write counts as confirmed."""

import math
from collections.abc import Callable
from itertools import groupby
from typing import Any

from shelfsync.db.database import open_transaction
from shelfsync.engine.dispatcher import Dispatcher
from shelfsync.engine.writer import Writer
from shelfsync.shopify.dry_run_client import DryRunClient
from shelfsync.store import dry_run_state
from shelfsync.store.outbox import Batch


class DryRunDispatcher(Dispatcher):
    """Confirms each write without sending it. It has no deadline, so it covers what later runs would send."""

    def __init__(self, writer: Writer[Any], refresh_queue: Callable[[], None]) -> None:
        super().__init__(writer, refresh_queue, math.inf)
        assert isinstance(writer.shop, DryRunClient)
        self._shop = writer.shop

    def send_queue(self, advance_progress: Callable[[int], None]) -> None:
        """Simulate the queue, including the writes that real runs have left in flight."""
        with open_transaction(self._db):
            dry_run_state.reassign_in_flight_writes(
                self._db, self._writer.resource_type, self._writer.run.log.run_id
            )
        super().send_queue(advance_progress)
        with open_transaction(self._db):
            dry_run_state.save_simulated_products(self._db, self._shop.simulated_product_json_by_id)

    def _recover_batches(self, batches: list[Batch[Any]]) -> list[Batch[Any]]:
        """Return all `batches`: whether they were applied or are sent again, the shop ends up with them."""
        return batches

    def _dispatch_batches(self, batches: list[Batch[Any]]) -> None:
        for _, group in groupby(batches, lambda batch: batch.is_recorded):
            with open_transaction(self._db):
                recorded_batches = self._record_batches(list(group))
            payloads = [
                self._shop.simulate_mutation(batch.mutation, batch.variables) for batch in recorded_batches
            ]
            with open_transaction(self._db):
                for batch, payload in zip(recorded_batches, payloads, strict=True):
                    self._outbox.delete_batch(batch)
                    self._writer.confirm_batch(batch, payload)
                    self.responses.confirmed_count += len(batch.writes)
        self._report_progress()

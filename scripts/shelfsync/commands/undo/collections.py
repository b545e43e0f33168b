"""Reverts a run's collection assignments."""

import math
from functools import partial

from shelfsync.commands.reports.change_formatting import ChangeFormatter
from shelfsync.commands.undo.reverter import Reverter
from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.engine.apply import apply_changes
from shelfsync.model.changes import PendingChange, Priority, Reason, SubjectType
from shelfsync.model.collections import CollectionsValue
from shelfsync.model.undo import UndoneKey, UndoneValue
from shelfsync.resources.collections.apply import apply_collections
from shelfsync.resources.collections.writer import CollectionsWriter
from shelfsync.store import dirty_skus, products, queue, undos, write_history
from shelfsync.store.context import RunContext
from shelfsync.store.resource_types import COLLECTIONS


class CollectionsReverter(Reverter[CollectionsValue]):
    """Restores the collections that shelfsync had assigned. The merchant's memberships are not affected."""

    resource_type = COLLECTIONS
    lock_name = "apply_collections"
    count_template = "collection assignment[s]"

    def __init__(self, run: RunContext, undone_run_id: int, original_run_id: int | None) -> None:
        super().__init__(run, undone_run_id, original_run_id)
        # A product that the run created is archived with its collections, which it needs if it returns.
        created_skus = set(write_history.list_created_skus(run.db, undone_run_id)) if self.skus else set()
        self.skus = [sku for sku in self.skus if sku not in created_skus]

    def describe_reverts(self, skus: list[str]) -> dict[str, str]:
        changes, _ = self._plan_reverts(skus)
        descriptions = ChangeFormatter(self.db).format_pending_changes(COLLECTIONS, changes)
        return {change.sku: description for change, description in descriptions}

    def queue_reverts(self, skus: list[str]) -> int:
        with open_transaction(self.db):
            changes, undone_values_by_sku = self._plan_reverts(skus)
            pending.request_changes(self.db, COLLECTIONS, changes)
            if self.original_run_id is None:
                undos.insert_undone_values(self.db, undone_values_by_sku, self.undone_run_id)
        return len(changes)

    def send_reverts(self) -> None:
        if self.run.config.collections:
            apply_collections(self.run, math.inf, Priority.UNDO)
            return
        # Without `[collections]` there is no marker, and a dirty SKU would never be sent.
        clear_dirty_skus = partial(dirty_skus.clear_dirty_skus, self.db, COLLECTIONS, self.skus)
        apply_changes(self.run, CollectionsWriter, clear_dirty_skus, math.inf, max_priority=Priority.UNDO)

    def _plan_reverts(
        self, skus: list[str]
    ) -> tuple[list[PendingChange[CollectionsValue]], dict[str, list[UndoneValue]]]:
        """Return the changes that restore `skus`, and the values to reject."""
        writes_by_sku = self.get_writes_by_sku(skus)
        in_flight_skus = queue.filter_in_flight_skus(self.db, COLLECTIONS, skus)
        changes, undone_values_by_sku = [], {}
        for sku, product in products.get_products_by_sku(self.db, writes_by_sku).items():
            original_ids, written_ids = writes_by_sku[sku][0].old.ids, writes_by_sku[sku][-1].new.ids
            undone_values_by_sku[sku] = [UndoneValue.from_value(UndoneKey.COLLECTIONS, sorted(written_ids))]
            if sku not in in_flight_skus and CollectionsValue(product.collections).ids == written_ids:
                change = PendingChange(
                    sku,
                    CollectionsValue.from_ids(original_ids),
                    reason=Reason.UNDO,
                    priority=Priority.UNDO,
                    subject_type=SubjectType.PRODUCT,
                    subject_id=product.id,
                )
                changes.append(change)
        return changes, undone_values_by_sku

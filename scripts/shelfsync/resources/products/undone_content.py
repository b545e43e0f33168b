"""Keeps the values that `undo` has rejected out of the product mark."""

from collections.abc import Collection

from shelfsync.db.sql import Db
from shelfsync.model.product_content import FeedContent, SkuContent
from shelfsync.model.undo import UndoneKey
from shelfsync.resources.products import undo_rules
from shelfsync.store import undos
from shelfsync.store.invalidation import Event, emit_event


class UndoneContentFilter:
    """The undone values of the SKUs of one batch."""

    def __init__(self, db: Db, skus: Collection[str]) -> None:
        self._db = db
        self._undone_values_by_sku = undos.get_undone_values_by_sku(db, skus)

    def filter_content(
        self, sku: str, last_applied: SkuContent, feed_content: FeedContent
    ) -> FeedContent | None:
        """Return `feed_content` without its undone values, or None if the whole row was undone.

        A row with another identity ends the rejection of a creation. The caller holds the transaction.
        """
        undone_values = self._undone_values_by_sku.get(sku)
        if not undone_values:
            return feed_content
        if undo_rules.is_row_undone(undone_values, last_applied, feed_content):
            return None
        emit_event(
            self._db, Event.CONTENT_UNDONE, undos.delete_undone_values(self._db, [sku], UndoneKey.CREATION)
        )
        return undo_rules.remove_undone_values(undone_values, last_applied, feed_content)

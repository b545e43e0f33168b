"""The interface through which a resource type takes part in marking."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import ClassVar, Generic

from shelfsync.core import clock
from shelfsync.core.dates import find_next_boundary
from shelfsync.model.changes import Blocker, PendingChange, ValueT
from shelfsync.model.thresholds import Threshold
from shelfsync.offers.listing import Listing, ListingBatch
from shelfsync.offers.supplier_selection import create_supplier_selector
from shelfsync.offers.view import FeedView
from shelfsync.store import worklist
from shelfsync.store.context import RunContext
from shelfsync.store.cursors import Cursor
from shelfsync.store.resource_types import ResourceType

ChangesBySku = dict[str, list[PendingChange[ValueT]]]


class Marker(Generic[ValueT]):
    """Decides the pending changes of one resource type. `engine/marking.py` drives it."""

    resource_type: ResourceType[ValueT]
    # A SKU is marked when its row changes in a feed that provides one of these fields.
    fields: ClassVar[Sequence[str]]
    # The message of the hold for each `Reason` that this marker holds changes for.
    hold_messages: ClassVar[Mapping[str, str]] = {}
    # No event reports that these are resolved, so each mark decides the changes that wait for them again.
    polled_blockers: Collection[Blocker] = ()
    # Waiting for these is routine, and is not logged.
    unlogged_blockers: ClassVar[Collection[Blocker]] = ()
    # Whether later anomalies of the same type join a bulk hold. Otherwise they are checked separately.
    extends_bulk_holds: ClassVar[bool] = True
    # Whether its changes wait while a feed that they depend on has a bulk hold.
    waits_for_suspect_loads: ClassVar[bool] = False
    # The log message's words for what happens to a quarantined change.
    quarantine_effect: ClassVar[str] = "is left as it is"

    def __init__(self, run: RunContext) -> None:
        self.run = run
        self.db = run.db
        self.views: Mapping[str, FeedView] = {}
        # The settings and loads for which this marker last refreshed the queued changes.
        self.refreshed_cursor: Cursor | None = None
        # The SKUs of the current batch for which a date has been reached since their last mark.
        self.due_skus: Set[str] = frozenset()

    def use_feeds(self, views: Mapping[str, FeedView]) -> None:
        """Read from `views` from now on. This is called again whenever a feed is loaded during the mark."""
        self.views = views
        self.calendar_time = min(
            (view.calendar_time for view in views.values()), default=clock.get_calendar_time()
        )
        self.supplier_selector = create_supplier_selector(self.db, self.run.config, views)

    def load_listings(self, skus: Sequence[str]) -> list[Listing]:
        return ListingBatch(self.views, skus, self.supplier_selector).list_listings()

    def has_unloaded_feed_with(self, field: str) -> bool:
        """Return whether a feed that provides `field` is not loaded, in which case a missing row means
        nothing.
        """
        return not self.run.config.get_feeds_with_field(field).keys() <= self.views.keys()

    def get_settings(self) -> object:
        """Return all inputs of the decision besides the feed rows. When they change, every SKU is marked."""
        raise NotImplementedError

    def begin_full_mark(self) -> Iterable[str]:
        """Prepare a mark of every SKU, and return the SKUs to add to those of the feeds and the queue."""
        return ()

    def iter_batches(self, batch_size: int) -> Iterable[list[str]]:
        """Yield the worklist in batches, each of which is decided in one transaction."""
        return worklist.iter_worklist_batches(self.db, batch_size)

    def prepare_batch(self, listings: list[Listing]) -> None:
        """Do slow work for `listings` before the transaction, which blocks other writers."""

    def decide_changes(self, listings: list[Listing], queued: ChangesBySku[ValueT]) -> ChangesBySku[ValueT]:
        """Return the changes that each SKU should have. A SKU that is omitted keeps its `queued` changes.

        This runs inside the transaction that stores the result, and may save other records in it.
        """
        raise NotImplementedError

    def get_next_mark_times(self, listings: list[Listing]) -> dict[str, str | None]:
        """Return when a date may next change the decision for each SKU. An omitted SKU has no such time."""
        if not any(view.has_dates for view in self.views.values()):
            return {}
        return {
            listing.sku: find_next_boundary(listing.list_periods(), self.calendar_time)
            for listing in listings
        }

    def get_thresholds(self, feed: str) -> Iterable[Threshold]:
        return []

    def count_population(self, feed: str, limit: int) -> int:
        """Return the base of the thresholds' percentages. Counting may stop at `limit`."""
        raise NotImplementedError

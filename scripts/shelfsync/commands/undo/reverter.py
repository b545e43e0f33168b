"""The interface through which a resource type takes part in `undo`."""

from collections import defaultdict
from typing import ClassVar, Generic

from shelfsync.model.changes import ValueT
from shelfsync.store import write_history
from shelfsync.store.context import RunContext
from shelfsync.store.outbox import Write
from shelfsync.store.resource_types import ResourceType

LOCK_TIMEOUT_SECONDS = 60


class Reverter(Generic[ValueT]):
    """Queues the inverse of one run's writes, and rejects the values that the run wrote.

    Both are stored in one transaction, so after a kill the pipelines complete what was queued.
    """

    resource_type: ResourceType[ValueT]
    # The lock of the resource type's outbox, which is also the name of the script that sends it.
    lock_name: ClassVar[str]
    # The `format_count` template for what is restored.
    count_template: ClassVar[str]

    def __init__(self, run: RunContext, undone_run_id: int, original_run_id: int | None) -> None:
        """`original_run_id` is set if `undone_run_id` is itself an undo: it is the run that that reverted."""
        self.run = run
        self.db = run.db
        self.undone_run_id = undone_run_id
        self.original_run_id = original_run_id
        self.skus = write_history.list_revertible_skus(run.db, self.resource_type, undone_run_id)

    def get_writes_by_sku(self, skus: list[str]) -> dict[str, list[Write[ValueT]]]:
        """Return the run's revertible writes to each of `skus`, oldest first."""
        writes_by_sku = defaultdict(list)
        for write in write_history.list_revertible_writes(
            self.db, self.resource_type, self.undone_run_id, skus
        ):
            writes_by_sku[write.sku].append(write)
        return dict(writes_by_sku)

    def describe_reverts(self, skus: list[str]) -> dict[str, str]:
        """Return "old → new" for each of `skus` that `queue_reverts` would restore. Store nothing."""
        raise NotImplementedError

    def estimate_revert_count(self) -> int | None:
        """Return the number of SKUs to restore without reading the shop, or None if that is unknown."""
        return None

    def queue_reverts(self, skus: list[str]) -> int:
        """Queue the changes that restore those of `skus` that are unchanged since. Return their number."""
        raise NotImplementedError

    def clear_rejections(self, run_id: int) -> None:
        """Allow the values of run `run_id` again, if they are rejected outside `undone_values`."""

    def prepare_shop(self) -> None:
        """Send what must precede the reverts of every resource type."""

    def send_reverts(self) -> None:
        """Send the queued reverts. Other changes may come from the same faulty feed, and are not sent."""
        raise NotImplementedError

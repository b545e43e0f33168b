"""The interface through which a resource type takes part in sending."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import CodedMessage
from shelfsync.model.changes import ChangeKey, PendingChange, Priority, ValueT
from shelfsync.shopify.errors import JsonObject, format_errors, get_error_code
from shelfsync.shopify.ids import MAX_LIST_LENGTH
from shelfsync.store import meta, queue
from shelfsync.store.context import RunContext
from shelfsync.store.outbox import Batch, Outbox, Write
from shelfsync.store.resource_types import ResourceType

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient
    from shelfsync.shopify.mutations import MutationResponse

ItemT = TypeVar("ItemT")
GroupKeyT = TypeVar("GroupKeyT", bound=Hashable)


class Writer(Generic[ValueT]):
    """Turns the pending changes of one resource type into mutations, and records their results.

    `confirm_batch`, `should_defer` and `handle_user_error` run inside a transaction.
    """

    resource_type: ResourceType[ValueT]
    # The batches of one request are sent under aliases.
    batches_per_request = 1
    # The number of changes that are read from the queue at a time.
    round_size = 2000
    # Whether requests must be sent one after another.
    is_sequential = False
    supports_bulk = False
    # Whether a database that lacks these writes must be detected.
    advances_write_sequence = False
    # Mutations that must be sent soon after the read that they are based on, so never in bulk.
    direct_only_mutations: ClassVar[Sequence[str]] = ()
    # Mutations that are sent again only after `recover_batches` has checked their outcome.
    non_idempotent_mutations: ClassVar[Sequence[str]] = ()

    def __init__(self, run: RunContext, shop: "ShopifyClient") -> None:
        self.run = run
        self.db = run.db
        self.shop = shop
        self.outbox = Outbox(run.db, self.resource_type, run.log.run_id)
        # Changes of lower priority, and deferred ones, are left for a later run without an error.
        self.max_priority: int = Priority.LOW
        self.deferred_keys: set[ChangeKey] = set()
        self._dry_run_started_at = meta.get_value(run.db, meta.COPIED_AT_KEY) if run.home.is_dry_run else None

    def is_real_write(self, written_at: str | None) -> bool:
        """Return False if the write at `written_at` was simulated by this dry run, so the shop does not show
        it.
        """
        return not (self._dry_run_started_at and written_at and written_at >= self._dry_run_started_at)

    def list_ready_changes(self, limit: int) -> list[PendingChange[ValueT]]:
        """Return the changes of the next round."""
        return queue.list_ready_changes(self.db, self.resource_type, limit, self.max_priority)

    def build_batches(self, changes: list[PendingChange[ValueT]]) -> list[Batch[ValueT]]:
        """Return the mutations for `changes`.

        A change that gets no batch must be deleted, made dirty or deferred, or the rounds would never end.
        """
        raise NotImplementedError

    def recover_batches(self, batches: list[Batch[ValueT]]) -> list[Batch[ValueT]]:
        """Return those of the `batches` with an unknown outcome to send again, and resolve the others."""
        return batches

    def needs_direct_send(self, batch: Batch[ValueT]) -> bool:
        """Return whether `batch` depends on `send_batches`, which a bulk operation would bypass."""
        return False

    def send_batches(self, batches: list[Batch[ValueT]]) -> list["MutationResponse"]:
        """Send `batches` of one mutation in one request. This runs on a worker thread."""
        return self.send_variables(batches[0].mutation, [batch.variables for batch in batches])

    def send_variables(self, mutation: str, inputs: list[JsonObject]) -> list["MutationResponse"]:
        """Run `mutation` for each of `inputs`, and return the responses in order."""
        # This imports `requests`, which an idle run does not need.
        from shelfsync.shopify.mutations import send_mutations

        is_idempotent = mutation not in self.non_idempotent_mutations
        return send_mutations(self.shop, mutation, inputs, is_idempotent=is_idempotent)

    def verify_response(self, batch: Batch[ValueT], response: "MutationResponse") -> "MutationResponse":
        """Return the final response for `batch`.

        This runs on a worker thread, so it must not use the database.
        """
        return response

    def confirm_batch(self, batch: Batch[ValueT], payload: JsonObject) -> None:
        """Confirm the writes of `batch` in the outbox, and save the values that the shop now has."""
        raise NotImplementedError

    def should_defer(self, batch: Batch[ValueT], errors: list[JsonObject]) -> bool:
        """Return whether `errors` report a temporary condition, and not a fault of `batch`."""
        return False

    def handle_user_error(self, batch: Batch[ValueT], write: Write[ValueT], errors: list[JsonObject]) -> None:
        """Quarantine the change of `write`, which Shopify refused with `errors`."""
        message = f"Shopify refused it: {format_errors(errors)}"
        if code := _build_message_code(errors):
            message = CodedMessage(message, code)
        if self.outbox.reject_write(write, message):
            self.run.log.warning(f"{self.resource_type.name} set aside. {message}", write.sku)


def _build_message_code(errors: list[JsonObject]) -> str:
    """Return the codes and field paths of `errors` without list indexes, or "" if they have neither."""
    parts = (str(part) for error in errors for part in (get_error_code(error), *(error.get("field") or ())))
    return " ".join(part for part in parts if part and not part.isdecimal())


def group_into_batches(
    items: Iterable[ItemT], get_key: Callable[[ItemT], GroupKeyT]
) -> Iterator[tuple[GroupKeyT, list[ItemT]]]:
    """Yield each key with its items, split into lists that fit in one mutation."""
    items_by_key: dict[GroupKeyT, list[ItemT]] = defaultdict(list)
    for item in items:
        items_by_key[get_key(item)].append(item)
    for key, group in items_by_key.items():
        for batch_items in iter_batches(group, MAX_LIST_LENGTH):
            yield key, batch_items

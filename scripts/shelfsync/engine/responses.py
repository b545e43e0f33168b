"""Applies Shopify's responses, from a request or a bulk result, to the outbox and the queue."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

from shelfsync.db.database import open_transaction
from shelfsync.engine.writer import Writer
from shelfsync.model.changes import ChangeKey
from shelfsync.model.products import LinkProblem
from shelfsync.shopify.errors import (
    CHANGE_FROM_QUANTITY_STALE,
    TOO_MANY_REQUESTS,
    JsonObject,
    format_errors,
    get_error_code,
    get_error_row_indexes,
)
from shelfsync.shopify.ids import MAX_LIST_LENGTH, format_gid
from shelfsync.shopify.mutations import MutationResponse
from shelfsync.store import variants
from shelfsync.store.outbox import Batch, Write

# After these, the batch is sent again unchanged.
_TRANSIENT_ERROR_CODES = {
    "INTERNAL_SERVER_ERROR",
    "GENERIC_ERROR",
    "IDEMPOTENCY_CONCURRENT_REQUEST",
    "THROTTLED",
    TOO_MANY_REQUESTS,
}
# After these, the batch is built again, with a new idempotency key.
_IDEMPOTENCY_ERROR_CODES = {"IDEMPOTENCY_KEY_PARAMETER_MISMATCH", "IDEMPOTENCY_PREVIOUS_ATTEMPT_FAILED"}

_FailedWrites = list[tuple[Write[Any], list[JsonObject]]]


class ResponseHandler:
    """Resolves the batches of one writer, and counts their outcomes."""

    def __init__(self, writer: Writer[Any]) -> None:
        self._writer = writer
        self._outbox = writer.outbox
        self._db = writer.db
        self._bisection_ids = count(1)
        self.confirmed_count = 0
        self.failed_attempts: Counter[ChangeKey] = Counter()
        self.last_failure = ""
        # While a refused batch is bisected, a change is batched only with others of the same group.
        self.bisection_groups: dict[ChangeKey, int] = {}

    def handle_responses(self, responses: Sequence[tuple[Batch[Any], MutationResponse]]) -> None:
        """Resolve each batch according to its response, in one transaction."""
        failures_by_batch = [_match_errors_to_writes(batch, response.errors) for batch, response in responses]
        refused_skus = [
            write.sku
            for (_, response), failed_writes in zip(responses, failures_by_batch, strict=True)
            for write, errors in failed_writes
            if not _is_transient(response) and get_error_code(errors[0]) != CHANGE_FROM_QUANTITY_STALE
        ]
        deleted_skus = self._fetch_deleted_skus(refused_skus) if refused_skus else set()
        with open_transaction(self._db):
            for (batch, response), failed_writes in zip(responses, failures_by_batch, strict=True):
                self._handle_response(batch, response, failed_writes, deleted_skus)

    def record_failed_attempt(self, batch: Batch[Any], message: str) -> None:
        self.failed_attempts.update(write.key for write in batch.writes)
        self.last_failure = message

    def _handle_response(
        self,
        batch: Batch[Any],
        response: MutationResponse,
        failed_writes: _FailedWrites,
        deleted_skus: set[str],
    ) -> None:
        """Confirm or requeue `batch`, or handle its user errors. A transient failure leaves it open."""
        is_deferred = bool(response.errors) and self._writer.should_defer(batch, response.errors)
        if _is_transient(response) and not is_deferred:
            self.record_failed_attempt(batch, format_errors(response.errors) or "Shopify gave no result.")
            return
        self._outbox.delete_batch(batch)
        if response.payload is not None and not response.errors:
            self._writer.confirm_batch(batch, response.payload)
            self.confirmed_count += len(batch.writes)
            for write in batch.writes if self.failed_attempts else ():
                self.failed_attempts.pop(write.key, None)
        elif is_deferred:
            self._outbox.requeue_writes(batch.writes)
        elif any(get_error_code(error) in _IDEMPOTENCY_ERROR_CODES for error in response.errors):
            self._outbox.requeue_writes(batch.writes)
            self.record_failed_attempt(batch, format_errors(response.errors))
        else:
            self._handle_user_errors(batch, failed_writes, deleted_skus)

    def _handle_user_errors(
        self, batch: Batch[Any], failed_writes: _FailedWrites, deleted_skus: set[str]
    ) -> None:
        """Resolve `failed_writes` and requeue the rest of `batch`. If no error names a write, bisect it."""
        for write, errors in failed_writes:
            if write.sku in deleted_skus:
                message = variants.get_problem_message(self._db, LinkProblem.DELETED)
                self._outbox.reject_write(write, message)
                variants.unlink_variants(self._db, [write.sku], LinkProblem.DELETED)
                self._writer.run.log.warning(f"Set aside: {message}.", write.sku)
            else:
                self._writer.handle_user_error(batch, write, errors)
        failed_ids = {write.id for write, _ in failed_writes}
        self._outbox.requeue_writes([write for write in batch.writes if write.id not in failed_ids])
        if not failed_writes:
            middle_index = len(batch.writes) // 2
            for half in (batch.writes[:middle_index], batch.writes[middle_index:]):
                self.bisection_groups |= dict.fromkeys(
                    (write.key for write in half), next(self._bisection_ids)
                )

    def _fetch_deleted_skus(self, skus: list[str]) -> set[str]:
        """Return those of `skus` whose variant no longer exists. Many mutations have no error code for it."""
        linked_variants = variants.get_linked_variants_by_sku(self._db, skus).values()
        skus_by_gid = {
            format_gid("ProductVariant", variant.variant_id): variant.sku for variant in linked_variants
        }
        if not skus_by_gid:
            return set()
        nodes = self._writer.shop.fetch_nodes_by_id("Variants", list(skus_by_gid), MAX_LIST_LENGTH)
        return {skus_by_gid[gid] for gid, node in nodes.items() if node is None}


def _is_transient(response: MutationResponse) -> bool:
    """Return whether `response` leaves the outcome open, so that the batch stays in the outbox."""
    if not response.errors:
        return response.payload is None
    # Shopify has no error code for a concurrent modification of a product.
    return any(
        get_error_code(error) in _TRANSIENT_ERROR_CODES
        or "currently being modified" in str(error.get("message"))
        for error in response.errors
    )


def _match_errors_to_writes(batch: Batch[Any], errors: list[JsonObject]) -> _FailedWrites:
    """Return each write of `batch` that an error's field path refers to, with its errors."""
    if len(batch.writes) == 1:
        return [(batch.writes[0], errors)] if errors else []
    errors_by_index: dict[int, list[JsonObject]] = defaultdict(list)
    for error in errors:
        for index in get_error_row_indexes(error):
            if index < len(batch.writes):
                errors_by_index[index].append(error)
    return [(batch.writes[index], write_errors) for index, write_errors in errors_by_index.items()]

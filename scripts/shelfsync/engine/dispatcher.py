"""Empties the queue of one resource type in rounds: first the unresolved batches, then the ready changes."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.engine.bulk_dispatcher import BulkDispatcher
from shelfsync.engine.responses import ResponseHandler
from shelfsync.engine.write_sequence import advance_sequence
from shelfsync.engine.writer import Writer
from shelfsync.model.changes import ChangeKey, PendingChange
from shelfsync.shopify import bulk
from shelfsync.shopify.errors import FatalApiError, UnknownOutcomeError
from shelfsync.shopify.mutations import MutationResponse
from shelfsync.shopify.transport import MAX_CONCURRENT_REQUESTS
from shelfsync.store.outbox import Batch

MAX_ATTEMPTS = 5
# The number of consecutive failed requests after which the shop counts as unavailable.
OUTAGE_FAILURE_COUNT = 8


class _Request(NamedTuple):
    batches: list[Batch[Any]]
    is_first_attempt: bool


class Dispatcher:
    """Sends the batches that a writer builds, directly or as bulk operations."""

    def __init__(self, writer: Writer[Any], refresh_queue: Callable[[], None], deadline: float) -> None:
        self._writer = writer
        self._refresh_queue = refresh_queue
        self._deadline = deadline
        self._db = writer.db
        self._outbox = writer.outbox
        self.responses = ResponseHandler(writer)
        self._bulk_dispatcher = BulkDispatcher(writer, self.responses)
        self._round_changes: dict[ChangeKey, PendingChange[Any]] = {}
        self._consecutive_failure_count = 0
        self._reported_count = 0
        self._must_advance_sequence = writer.advances_write_sequence

    def send_queue(self, advance_progress: Callable[[int], None]) -> None:
        """Send until the queue is empty or the deadline passes.

        Raise if any change failed `MAX_ATTEMPTS` times.
        """
        self._advance_progress = advance_progress
        bulk_dispatcher = self._bulk_dispatcher
        poll_intervals = bulk.iter_poll_intervals()
        while True:
            has_ended_operation = bulk_dispatcher.poll_operations()
            self._report_progress()
            if self._is_past_deadline():
                break
            if (bulk_dispatcher.has_capacity() and self._send_round()) or has_ended_operation:
                poll_intervals = bulk.iter_poll_intervals()
            elif not bulk_dispatcher.list_operations():
                break
            else:
                bulk_dispatcher.close_files()
                time.sleep(next(poll_intervals))
        bulk_dispatcher.close_files()
        if any(not operation.start_sent_at for operation in bulk_dispatcher.list_operations()):
            bulk_dispatcher.poll_operations()
        if exhausted_keys := self._get_exhausted_keys():
            raise ShelfsyncError(
                f"{format_count(len(exhausted_keys), 'write[s] [is|are]')} left for the next run. "
                f"{self.responses.last_failure}"
            )

    def _send_round(self) -> bool:
        """Send the unresolved batches or else the next ready changes, and return whether there were any."""
        writer, responses = self._writer, self.responses
        excluded_keys = self._get_exhausted_keys() | writer.deferred_keys
        limit = max(writer.round_size + len(excluded_keys), 1)
        unresolved_batches = [
            batch
            for batch in self._outbox.list_unresolved_batches(limit)
            if batch.writes[0].key not in excluded_keys
        ]
        if unresolved_batches:
            attempt_count = min(
                responses.failed_attempts[batch.writes[0].key] for batch in unresolved_batches
            )
            time.sleep(attempt_count * writer.run.config.shop.first_retry_seconds)
            self._dispatch_batches(self._recover_batches(unresolved_batches))
            return True

        self._refresh_queue()
        self._round_changes = {
            change.key: change
            for change in writer.list_ready_changes(limit)
            if change.key not in excluded_keys
        }
        changes_by_group = defaultdict(list)
        for key, change in self._round_changes.items():
            changes_by_group[responses.bisection_groups.get(key)].append(change)
        self._dispatch_batches(
            [batch for changes in changes_by_group.values() for batch in writer.build_batches(changes)]
        )
        return bool(self._round_changes)

    def _recover_batches(self, batches: list[Batch[Any]]) -> list[Batch[Any]]:
        return self._writer.recover_batches(batches)

    def _dispatch_batches(self, batches: list[Batch[Any]]) -> None:
        """Send the batches of each mutation directly, or add them to a bulk operation if they are many."""
        if batches and self._must_advance_sequence:
            self._must_advance_sequence = False
            if not advance_sequence(self._writer.run, self._writer.shop):
                raise ShelfsyncError("The queue predates a rollback, so it is left for the next run.")
        batches_by_mutation = defaultdict(list)
        for batch in batches:
            batches_by_mutation[batch.mutation, self._writer.needs_direct_send(batch)].append(batch)
        for (mutation, is_direct), mutation_batches in batches_by_mutation.items():
            if not is_direct and self._bulk_dispatcher.should_send_in_bulk(mutation, len(mutation_batches)):
                with open_transaction(self._db):
                    self._bulk_dispatcher.add_batches(self._record_batches(mutation_batches))
            else:
                self._send_directly(mutation_batches)

    def _send_directly(self, batches: list[Batch[Any]]) -> None:
        """Send `batches` of one mutation in concurrent requests. Raise on a fatal error or an outage."""
        failure: ShelfsyncError | None = None

        def should_abort() -> bool:
            return (
                isinstance(failure, FatalApiError) or self._consecutive_failure_count >= OUTAGE_FAILURE_COUNT
            )

        def iter_requests() -> Iterator[_Request]:
            for request_batches in self._group_into_requests(batches):
                if self._is_past_deadline() or should_abort():
                    return
                is_first_attempt = not request_batches[0].is_recorded
                with open_transaction(self._db):
                    recorded_batches = self._record_batches(request_batches)
                if recorded_batches:
                    yield _Request(recorded_batches, is_first_attempt)

        concurrency = 1 if self._writer.is_sequential else MAX_CONCURRENT_REQUESTS
        for request, outcome in self._writer.shop.run_in_parallel(
            self._send_request, iter_requests(), concurrency
        ):
            if isinstance(outcome, ShelfsyncError):
                if not isinstance(failure, FatalApiError):
                    failure = outcome
                self._handle_failed_request(request, outcome)
            else:
                self._consecutive_failure_count = 0
                self.responses.handle_responses(list(zip(request.batches, outcome, strict=True)))
                self._report_progress()
        if failure and should_abort():
            raise failure

    def _group_into_requests(self, batches: list[Batch[Any]]) -> Iterator[list[Batch[Any]]]:
        """Yield the batches of each request. A batch that has failed goes alone, as it may be the cause."""
        request_batches: list[Batch[Any]] = []
        for batch in batches:
            if batch.writes[0].key in self.responses.failed_attempts:
                yield [batch]
                continue
            request_batches.append(batch)
            if len(request_batches) == self._writer.batches_per_request:
                yield request_batches
                request_batches = []
        if request_batches:
            yield request_batches

    def _record_batches(self, batches: list[Batch[Any]]) -> list[Batch[Any]]:
        """Record new `batches` in the outbox, and return those that may be sent."""
        return (
            batches if batches[0].is_recorded else self._outbox.record_batches(batches, self._round_changes)
        )

    def _send_request(self, request: _Request) -> list[MutationResponse] | ShelfsyncError:
        """Return the response for each batch of `request`, or its failure. This runs on a worker thread."""
        writer = self._writer
        try:
            responses = writer.send_batches(request.batches)
        except ShelfsyncError as error:
            return error
        try:
            return [
                writer.verify_response(batch, response)
                for batch, response in zip(request.batches, responses, strict=True)
            ]
        except ShelfsyncError as error:
            return UnknownOutcomeError(str(error))

    def _handle_failed_request(self, request: _Request, failure: ShelfsyncError) -> None:
        """Count the failed attempt. The batches stay unresolved, unless they are known not to be applied."""
        self._consecutive_failure_count += 1
        is_single_batch = len(request.batches) == 1
        if is_single_batch and request.is_first_attempt and isinstance(failure, FatalApiError):
            with open_transaction(self._db):
                self._outbox.delete_batch(request.batches[0])
                self._outbox.requeue_writes(request.batches[0].writes)
            return
        # The client has already used up its retries on an idempotent request.
        is_exhausted = is_single_batch and not isinstance(failure, UnknownOutcomeError)
        for _ in range(MAX_ATTEMPTS if is_exhausted else 1):
            for batch in request.batches:
                self.responses.record_failed_attempt(batch, str(failure))

    def _get_exhausted_keys(self) -> set[ChangeKey]:
        """Return the keys of the changes that have failed `MAX_ATTEMPTS` times in this run."""
        return {
            key
            for key, attempt_count in self.responses.failed_attempts.items()
            if attempt_count >= MAX_ATTEMPTS
        }

    def _is_past_deadline(self) -> bool:
        return time.monotonic() >= self._deadline

    def _report_progress(self) -> None:
        self._advance_progress(self.responses.confirmed_count - self._reported_count)
        self._reported_count = self.responses.confirmed_count

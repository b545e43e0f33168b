"""Sends batches as bulk operations, which any later run can finish."""

from dataclasses import dataclass
from typing import Any

from shelfsync.core import clock
from shelfsync.core.batching import iter_batches
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.engine.responses import ResponseHandler
from shelfsync.engine.writer import Writer
from shelfsync.shopify import bulk
from shelfsync.shopify.errors import BULK_ACCESS_REMEDY, BulkAccessDeniedError, UnknownOutcomeError
from shelfsync.shopify.mutations import parse_mutation_response
from shelfsync.store import bulk_operations
from shelfsync.store.bulk_operations import BulkOperationRecord
from shelfsync.store.outbox import Batch

# Shopify accepts 100 MB, but an upload is held in memory, and the operation must end within 24 hours.
MAX_FILE_BYTES = 30_000_000
MAX_LINES_PER_FILE = 25_000
# A shop runs five operations at a time, which prices and products share.
MAX_OPERATIONS = 2
LINES_PER_TRANSACTION = 500


@dataclass
class _OpenFile:
    """The variables file of an operation that still accepts batches."""

    operation_id: int
    line_count: int = 0
    byte_count: int = 0


class BulkDispatcher:
    """Collects the batches of one writer into files, starts an operation for each, and reads the results."""

    def __init__(self, writer: Writer[Any], responses: ResponseHandler) -> None:
        self._writer = writer
        self._responses = responses
        self._db = writer.db
        self._shop = writer.shop
        self._log = writer.run.log
        self._open_files_by_mutation: dict[str, _OpenFile] = {}
        self._is_access_denied = False

    def list_operations(self) -> list[BulkOperationRecord]:
        """Return the unfinished operations of the writer's resource type, including those of earlier runs."""
        return bulk_operations.list_bulk_operations(self._db, self._writer.resource_type)

    def has_capacity(self) -> bool:
        """Return whether further batches can be added."""
        return bool(self._open_files_by_mutation) or len(self.list_operations()) < MAX_OPERATIONS

    def should_send_in_bulk(self, mutation: str, batch_count: int) -> bool:
        writer = self._writer
        if self._is_access_denied or not writer.supports_bulk or mutation in writer.direct_only_mutations:
            return False
        return batch_count >= writer.run.config.shop.bulk_from or mutation in self._open_files_by_mutation

    def add_batches(self, batches: list[Batch[Any]]) -> None:
        """Append each batch to the open file of its mutation, inside the transaction that records them."""
        for batch in batches:
            if batch.mutation not in self._open_files_by_mutation:
                operation_id = bulk_operations.insert_bulk_operation(
                    self._db, self._writer.resource_type, batch.mutation
                )
                self._open_files_by_mutation[batch.mutation] = _OpenFile(operation_id)
            file = self._open_files_by_mutation[batch.mutation]
            file.byte_count += bulk_operations.assign_batch_to_bulk_operation(
                self._db, file.operation_id, file.line_count, batch
            )
            file.line_count += 1
            if file.byte_count >= MAX_FILE_BYTES or file.line_count >= MAX_LINES_PER_FILE:
                del self._open_files_by_mutation[batch.mutation]

    def close_files(self) -> None:
        """Stop appending to the open files, so that the next poll starts their operations."""
        self._open_files_by_mutation.clear()

    def poll_operations(self) -> bool:
        """Start the operation of each closed file, and read the results of ended ones.

        Return whether any ended.
        """
        if len(self.list_operations()) - len(self._open_files_by_mutation) >= MAX_OPERATIONS:
            self.close_files()
        open_operation_ids = {file.operation_id for file in self._open_files_by_mutation.values()}
        has_ended_operation = False
        for operation in self.list_operations():
            if operation.id not in open_operation_ids:
                has_ended_operation |= self._poll_operation(operation)
        return has_ended_operation

    def _poll_operation(self, operation: BulkOperationRecord) -> bool:
        """Start `operation` if necessary, handle its results if it has ended, and return whether it has."""
        try:
            operation_gid = operation.operation_gid or self._start_operation(operation)
        except BulkAccessDeniedError as error:
            self._disable_bulk(str(error))
            with open_transaction(self._db):
                bulk_operations.delete_bulk_operation(self._db, operation)
            return True
        result = bulk.fetch_operation_result(self._shop, operation_gid) if operation_gid else None
        if not result:
            return False
        self._handle_result(operation, result)
        if result.is_access_denied:
            self._disable_bulk(f"A bulk operation ended as {result.status}")
        return True

    def _disable_bulk(self, cause: str) -> None:
        """Send directly for the rest of this run. The next run tries bulk operations again."""
        if not self._is_access_denied:
            self._log.warning(f"{cause}, so the slower direct calls are used: {BULK_ACCESS_REMEDY}.")
        self._is_access_denied = True
        self.close_files()

    def _start_operation(self, operation: BulkOperationRecord) -> str | None:
        """Start `operation` or find its earlier start, and return its gid. Return None to try again later."""
        operation_gid, sent_at = None, operation.start_sent_at
        if sent_at:
            operation_gid = bulk.find_operation_by_label(self._shop, operation.label)
            # Shopify may still be processing the unanswered start, and a second would run the mutations
            # twice.
            timeout_seconds = self._writer.run.config.shop.timeout_seconds
            if not operation_gid and clock.get_age(sent_at).total_seconds() < timeout_seconds:
                return None
        if not operation_gid:
            variables_jsonl = bulk_operations.build_variables_jsonl(self._db, operation)
            staged_path = bulk.upload_variables_file(self._shop, variables_jsonl)
            sent_at = clock.get_now()
            bulk_operations.update_bulk_operation_start(self._db, operation, sent_at)
            try:
                operation_gid = bulk.start_bulk_mutation(
                    self._shop, operation.mutation, operation.label, staged_path
                )
            except UnknownOutcomeError:
                return None
        bulk_operations.update_bulk_operation_start(
            self._db, operation, sent_at if operation_gid else None, operation_gid
        )
        if operation_gid:
            self._log.info(f"{operation.mutation} runs as {operation_gid}.")
        return operation_gid

    def _handle_result(self, operation: BulkOperationRecord, result: bulk.BulkOperationResult) -> None:
        """Resolve each batch that has a result line. The others return to the outbox as unresolved."""
        outbox = self._writer.outbox
        result_lines = (
            line for line in bulk.fetch_result_lines(self._shop, result.url) if "__lineNumber" in line
        )
        for lines in iter_batches(result_lines, LINES_PER_TRANSACTION):
            responses = []
            for line_number, line in {line["__lineNumber"]: line for line in lines}.items():
                if batch := outbox.get_batch_at_line(operation.id, line_number):
                    responses.append((batch, parse_mutation_response(line)))
            self._responses.handle_responses(responses)
        for batch in outbox.iter_bulk_batches(operation.id):
            self._responses.record_failed_attempt(batch, f"A bulk operation ended as {result.status}.")
        with open_transaction(self._db):
            unanswered_count = bulk_operations.delete_bulk_operation(self._db, operation)
        elapsed_seconds = (
            clock.get_age(operation.start_sent_at).total_seconds() if operation.start_sent_at else 0
        )
        self._log.info(
            f"{operation.mutation} in bulk ended as {result.status}: "
            f"{format_count(result.object_count, 'object[s]')} "
            f"within {elapsed_seconds:,.0f} s, {format_count(unanswered_count, 'line[s]')} without a result."
        )

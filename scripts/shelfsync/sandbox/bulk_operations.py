"""The life cycle of bulk operations. Each runs on its own thread and writes its result to a file."""

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import msgspec

from shelfsync.sandbox.bulk_execution import ResultBatches, prepare_bulk_mutation, prepare_bulk_query
from shelfsync.sandbox.bulk_storage import BulkStorage
from shelfsync.sandbox.errors import ApiError, Json, UserError
from shelfsync.sandbox.model import Node
from shelfsync.sandbox.shop import Shop

MAX_CONCURRENT_OPERATIONS_PER_TYPE = 5


@dataclass(slots=True, eq=False)
class BulkOperation(Node):
    """A bulk operation as the API shows it. `type` is `MUTATION` or `QUERY`."""

    type: str
    query: str = field(repr=False)
    created_at: float
    status: str = "CREATED"
    error_code: str | None = None
    object_count: int = 0
    url: str | None = None
    partial_data_url: str | None = None

    @property
    def is_running(self) -> bool:
        return self.status in ("CREATED", "RUNNING")


@dataclass(frozen=True, slots=True)
class _Outcome:
    """How an operation ends, and how many lines it executes and writes to its result file before that."""

    status: str = "COMPLETED"
    error_code: str | None = None
    max_executed_lines: float = math.inf
    max_reported_lines: float = math.inf


class BulkOperationManager:
    """Starts and tracks bulk operations, and lets tests pause them or make them fail."""

    def __init__(
        self, shop: Shop, storage: BulkStorage, stop_event: threading.Event, crashes: list[Exception]
    ) -> None:
        self.operations: list[BulkOperation] = []
        self._shop = shop
        self._storage = storage
        self._stop_event = stop_event
        self._crashes = crashes
        self._state_changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._paused_operations: set[BulkOperation] = set()
        self._pause_line_count_by_type: dict[str, int] = {}
        self._injected_outcomes: dict[str, deque[_Outcome]] = {"MUTATION": deque(), "QUERY": deque()}

    def pause_operations(self, after_lines: int = 0, kind: str = "MUTATION") -> None:
        """Keep operations of type `kind` `RUNNING` after `after_lines` lines, until `resume_operations`."""
        with self._state_changed:
            self._pause_line_count_by_type[kind] = after_lines
            self._paused_operations.clear()
            self._state_changed.notify_all()

    def resume_operations(self, *, wait: bool = True) -> None:
        """Undo `pause_operations`. With `wait`, block until the operations have ended."""
        with self._state_changed:
            self._pause_line_count_by_type.clear()
            self._paused_operations.clear()
            self._state_changed.notify_all()
        if wait:
            self.wait_until_idle()

    def wait_until_idle(self, timeout_seconds: float | None = None) -> bool:
        """Block until every operation has ended or is paused. Return `False` on timeout."""
        return self._wait_for_operations(self.operations, timeout_seconds)

    def wait_for_newest_operation(self) -> None:
        """Wait up to `bulk_start_wait_seconds` for the newest operation, unless operations are paced.

        A small operation then ends before its start is acknowledged, and the client needs only one poll.
        """
        if not self._shop.options.bulk_lines_per_second:
            self._wait_for_operations(self.operations[-1:], self._shop.options.bulk_start_wait_seconds)

    def _wait_for_operations(self, operations: list[BulkOperation], timeout_seconds: float | None) -> bool:
        def is_idle() -> bool:
            return all(
                not operation.is_running or operation in self._paused_operations for operation in operations
            )

        with self._state_changed:
            return self._state_changed.wait_for(is_idle, timeout_seconds)

    def fail_next_operation(
        self,
        after_lines: int = 0,
        *,
        unreported: int = 0,
        kind: str = "MUTATION",
        status: str = "FAILED",
        error_code: str = "INTERNAL_SERVER_ERROR",
    ) -> None:
        """End the next operation of type `kind` with `status` after `after_lines` lines.

        Its partial data omits the last `unreported` lines that it executed.
        """
        outcome = _Outcome(
            status, error_code if status == "FAILED" else None, after_lines, after_lines - unreported
        )
        self._injected_outcomes[kind].append(outcome)

    def expire_results(self) -> None:
        """Invalidate the result URLs of finished operations, as Shopify does after seven days."""
        for operation in self.operations:
            if not operation.is_running:
                self._get_result_path(operation).unlink(missing_ok=True)

    def stage_upload(self, filename: str, mime_type: str) -> Json:
        """Return the upload target for a bulk mutation's variables."""
        return self._storage.stage_upload(filename, mime_type)

    def start_mutation(self, document_text: str, upload_key: str) -> BulkOperation:
        """Start running the mutation `document_text` for each line of the upload `upload_key`."""
        upload_path = self._storage.uploads.get(upload_key)
        if upload_path is None:
            message = "The JSONL file could not be found. Try uploading the file again."
            raise UserError(message, code="NO_SUCH_FILE")
        if not upload_path.stat().st_size:
            raise UserError("The input file is empty.", code="INVALID_STAGED_UPLOAD_FILE")
        batches = prepare_bulk_mutation(self._shop, self, document_text, upload_path)
        return self._start_operation("MUTATION", document_text, batches)

    def start_query(self, document_text: str) -> BulkOperation:
        """Start exporting the result of the query `document_text`."""
        batches = prepare_bulk_query(self._shop, self, document_text)
        return self._start_operation("QUERY", document_text, batches)

    def join_threads(self) -> None:
        """Wake paused operations and wait for all threads to exit. The stop event must be set already."""
        self.resume_operations(wait=False)
        for thread in self._threads:
            thread.join()

    def _start_operation(self, kind: str, document_text: str, batches: ResultBatches) -> BulkOperation:
        running_count = sum(operation.is_running and operation.type == kind for operation in self.operations)
        if running_count >= MAX_CONCURRENT_OPERATIONS_PER_TYPE:
            message = f"A bulk {kind.lower()} operation for this app and shop is already in progress."
            raise UserError(message, code="OPERATION_IN_PROGRESS")
        operation = BulkOperation(self._shop.allocate_id(), kind, document_text, self._shop.get_time())
        self.operations.append(operation)
        outcome = self._injected_outcomes[kind].popleft() if self._injected_outcomes[kind] else _Outcome()
        thread = threading.Thread(target=self._run_operation, args=(operation, batches, outcome), daemon=True)
        thread.start()
        self._threads.append(thread)
        return operation

    def _get_result_path(self, operation: BulkOperation) -> Path:
        return self._storage.get_path(f"{operation.local_id}.jsonl")

    def _run_operation(self, operation: BulkOperation, batches: ResultBatches, outcome: _Outcome) -> None:
        # The request that started the operation holds the lock until it has serialized the status CREATED.
        with self._shop.lock:
            operation.status = "RUNNING"
        with self._get_result_path(operation).open("wb") as result_file:
            try:
                self._write_results(operation, batches, outcome, result_file)
            except ApiError as error:
                error_code = "ACCESS_DENIED" if error.code == "ACCESS_DENIED" else "INTERNAL_SERVER_ERROR"
                outcome = _Outcome("FAILED", error_code)
            except Exception as error:
                self._crashes.append(error)
                outcome = _Outcome("FAILED", "INTERNAL_SERVER_ERROR")
            has_results = result_file.tell() > 0
        self._finish_operation(operation, outcome, has_results)

    def _write_results(
        self, operation: BulkOperation, batches: ResultBatches, outcome: _Outcome, result_file: BinaryIO
    ) -> None:
        encoder = msgspec.json.Encoder()
        while True:
            self._wait_while_paused(operation)
            if self._stop_event.is_set() or operation.object_count >= outcome.max_executed_lines:
                return
            lines = next(batches, None)
            if lines is None:
                return
            indexed_lines = enumerate(lines, operation.object_count)
            reported_lines = [line for index, line in indexed_lines if index < outcome.max_reported_lines]
            result_file.write(encoder.encode_lines(reported_lines))
            operation.object_count += len(lines)
            lines_per_second = self._shop.options.bulk_lines_per_second
            if lines_per_second:
                self._stop_event.wait(len(lines) / lines_per_second)
            # Releases the GIL, so that request threads are not starved.
            time.sleep(0)

    def _wait_while_paused(self, operation: BulkOperation) -> None:
        with self._state_changed:
            while operation.object_count >= self._pause_line_count_by_type.get(operation.type, math.inf):
                if operation not in self._paused_operations:
                    self._paused_operations.add(operation)
                    self._state_changed.notify_all()
                self._state_changed.wait()

    def _finish_operation(self, operation: BulkOperation, outcome: _Outcome, has_results: bool) -> None:
        url = self._storage.build_result_url(self._get_result_path(operation))
        with self._shop.lock, self._state_changed:
            if outcome.status == "COMPLETED":
                operation.url = url if has_results or self._shop.options.empty_result_has_url else None
            elif has_results:
                operation.partial_data_url = url
            operation.status = outcome.status
            operation.error_code = outcome.error_code
            self._state_changed.notify_all()

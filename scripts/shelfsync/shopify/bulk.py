"""Runs bulk queries and bulk mutations, which exchange JSONL files and cost no rate-limit points."""

import re
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import requests

from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.plurals import format_count
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.documents import build_labelled_mutation, load_document
from shelfsync.shopify.errors import (
    TOO_MANY_REQUESTS,
    AccessDeniedError,
    BulkAccessDeniedError,
    JsonObject,
    NoResponseError,
    format_errors,
    get_error_code,
)
from shelfsync.shopify.mutations import MutationResponse, send_mutations
from shelfsync.shopify.paginated_export import run_paginated_query
from shelfsync.shopify.transport import build_connection_error

MAX_POLL_INTERVAL_SECONDS = 30
_UNFINISHED_STATUSES = ("CREATED", "RUNNING", "CANCELING")
_CONCURRENCY_LIMIT_CODES = ("OPERATION_IN_PROGRESS", "LIMIT_REACHED")
# Shopify documents no code for denied access, so every code outside these two tuples counts as a denial.
_TRANSIENT_CODES = (
    "INTERNAL_FILE_SERVER_ERROR",
    "INVALID_STAGED_UPLOAD_FILE",
    "NO_SUCH_FILE",
    TOO_MANY_REQUESTS,
)
_decode_lines = msgspec.json.Decoder().decode_lines


class BulkOperationResult(NamedTuple):
    """The final state of a bulk operation. `status` includes the error code, if there is one."""

    status: str
    url: str | None
    object_count: int

    @property
    def is_access_denied(self) -> bool:
        return self.status == "FAILED ACCESS_DENIED"


def iter_poll_intervals() -> Iterator[float]:
    """Yield exponentially growing intervals in seconds, up to `MAX_POLL_INTERVAL_SECONDS`."""
    seconds = 0.05
    while True:
        yield seconds
        seconds = min(seconds * 1.3, MAX_POLL_INTERVAL_SECONDS)


def upload_variables_file(shop: ShopifyClient, jsonl: bytes) -> str:
    """Upload `jsonl`, one line of variables per mutation, and return its staged upload path."""
    stage_response = _send_bulk_request(shop, "BulkStageUpload", {"filename": "shelfsync.jsonl"})
    if stage_response.errors or not stage_response.payload:
        raise ShelfsyncError(
            f"Shopify returned no upload URL for a bulk mutation: {format_errors(stage_response.errors)}"
        )
    (target,) = stage_response.payload["stagedTargets"]
    form_fields = {parameter["name"]: parameter["value"] for parameter in target["parameters"]}
    files = {"file": ("shelfsync.jsonl", jsonl, "text/jsonl")}
    response = shop.call_with_retries(
        lambda: shop.transport.send_request("POST", target["url"], data=form_fields, files=files)
    )
    if response.status_code >= 300:
        raise ShelfsyncError(
            f"The upload of a bulk mutation's variables failed with HTTP {response.status_code}; "
            "the next run tries again."
        )
    return str(form_fields["key"])


def start_bulk_mutation(
    shop: ShopifyClient, mutation_name: str, label: str, staged_upload_path: str
) -> str | None:
    """Start a bulk mutation and return its id, or None if the shop is at its concurrency limit.

    `find_operation_by_label` finds the operation by `label` if the response is lost.
    """
    return _start_operation(
        shop,
        "BulkRunMutation",
        {"mutation": build_labelled_mutation(mutation_name, label), "path": staged_upload_path},
        is_idempotent=False,
    )


def find_operation_by_label(shop: ShopifyClient, label: str) -> str | None:
    """Return the id of the newest recent operation that was started with `label`, or None."""
    nodes = shop.fetch_field("BulkRecent")["nodes"]
    return next((node["id"] for node in nodes if re.search(rf"_{label}\b", node["query"])), None)


def fetch_operation_result(shop: ShopifyClient, operation_gid: str) -> BulkOperationResult | None:
    """Return the operation's result, or None while it is running."""
    node = shop.fetch_field("BulkStatus", id=operation_gid)
    if node is None:
        return BulkOperationResult("FORGOTTEN", None, 0)
    if node["status"] in _UNFINISHED_STATUSES:
        return None
    status = " ".join(filter(None, (node["status"], node["errorCode"])))
    return BulkOperationResult(status, node["url"] or node["partialDataUrl"], int(node["objectCount"]))


def fetch_result_lines(shop: ShopifyClient, url: str | None) -> Iterator[JsonObject]:
    """Download the whole result file at `url`, then yield its lines. An expired URL yields nothing."""
    if url is None:
        return
    with tempfile.TemporaryFile() as file:

        def download_file() -> None:
            file.seek(0)
            file.truncate()
            with shop.transport.send_request("GET", url, stream=True) as response:
                if response.status_code != 200:
                    return
                try:
                    file.writelines(response.iter_content(1 << 20))
                except requests.RequestException as error:
                    raise build_connection_error(error) from None
            file.seek(0)
            if file.read(1) not in (b"{", b""):
                raise NoResponseError("A bulk operation's result file is not JSON; the next run tries again.")

        shop.call_with_retries(download_file)
        file.seek(0)
        try:
            while block := file.read(1 << 16) + file.readline():
                yield from _decode_lines(block)
        except msgspec.DecodeError:
            raise NoResponseError(
                "A bulk operation's result file is truncated; the next run tries again."
            ) from None


def run_bulk_query(shop: ShopifyClient, query: str) -> Iterator[JsonObject]:
    """Run `query` and return all its result lines. Fall back to pagination if bulk queries are denied."""
    try:
        result = wait_for_operation(shop, start_bulk_query(shop, query))
    except BulkAccessDeniedError:
        return run_paginated_query(shop, query)
    assert result
    return fetch_complete_query_result(shop, result)


def start_bulk_query(shop: ShopifyClient, query: str) -> str:
    """Start a bulk query, and return its id."""
    operation_gid = _start_operation(shop, "BulkRunQuery", {"query": query}, is_idempotent=True)
    if operation_gid is None:
        raise ShelfsyncError(
            "The shop is at its limit of five concurrent bulk queries: try again when one has ended."
        )
    return operation_gid


def wait_for_operation(
    shop: ShopifyClient, operation_gid: str, timeout_seconds: float | None = None
) -> BulkOperationResult | None:
    """Poll the operation and return its result, or None if it is still running after `timeout_seconds`."""
    started_at = time.monotonic()
    poll_intervals = iter_poll_intervals()
    while True:
        result = fetch_operation_result(shop, operation_gid)
        if result is not None:
            break
        if timeout_seconds is not None and time.monotonic() - started_at >= timeout_seconds:
            return None
        time.sleep(next(poll_intervals))
    if result.is_access_denied:
        raise BulkAccessDeniedError(f"A bulk operation ended as {result.status}")
    return result


def fetch_complete_query_result(shop: ShopifyClient, result: BulkOperationResult) -> Iterator[JsonObject]:
    """Yield the lines of a bulk query's `result`, and raise if the query failed or lines are missing.

    Callers treat an object that is absent from an export as deleted.
    """
    if result.status != "COMPLETED":
        raise ShelfsyncError(f"The shop export ended with status {result.status}: try again.")
    line_count = 0
    for line in fetch_result_lines(shop, result.url):
        line_count += 1
        yield line
    if line_count < result.object_count:
        raise ShelfsyncError(
            f"The shop export returned {line_count:,} of {format_count(result.object_count, 'record[s]')}: "
            "try again."
        )


def probe_denied_operation_types(shop: ShopifyClient) -> list[str]:
    """Return which of "queries" and "mutations" the app may not run in bulk. The probes write nothing."""
    probes: dict[str, tuple[str, JsonObject]] = {
        "queries": ("BulkRunQuery", {"query": load_document("BulkProbe")}),
        # No file exists at this path, so no mutation can run.
        "mutations": (
            "BulkRunMutation",
            {"mutation": load_document("TagsAdd"), "path": "tmp/none/shelfsync.jsonl"},
        ),
    }
    denied_types = []
    for operation_type, (operation_name, variables) in probes.items():
        try:
            _send_bulk_request(shop, operation_name, variables)
        except BulkAccessDeniedError:
            denied_types.append(operation_type)
    return denied_types


def _send_bulk_request(
    shop: ShopifyClient, operation_name: str, variables: JsonObject, *, is_idempotent: bool = True
) -> MutationResponse:
    """Send a mutation of the bulk API, and raise `BulkAccessDeniedError` if its errors mean a denial."""
    try:
        (response,) = send_mutations(shop, operation_name, [variables], is_idempotent=is_idempotent)
    except AccessDeniedError as error:
        raise BulkAccessDeniedError("Shopify denied access to bulk operations") from error
    if any(
        get_error_code(error) not in (*_CONCURRENCY_LIMIT_CODES, *_TRANSIENT_CODES)
        for error in response.errors
    ):
        raise BulkAccessDeniedError(f"Shopify refused a bulk operation ({format_errors(response.errors)})")
    return response


def _start_operation(
    shop: ShopifyClient, operation_name: str, variables: JsonObject, *, is_idempotent: bool
) -> str | None:
    """Return the id of the started operation, or None if the shop is at its concurrency limit."""
    response = _send_bulk_request(shop, operation_name, variables, is_idempotent=is_idempotent)
    if any(get_error_code(error) in _CONCURRENCY_LIMIT_CODES for error in response.errors):
        return None
    if response.errors or not response.payload:
        raise ShelfsyncError(f"Shopify refused a bulk operation: {format_errors(response.errors)}")
    return str(response.payload["bulkOperation"]["id"])

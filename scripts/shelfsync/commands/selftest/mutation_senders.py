"""Sends single mutations, directly or in bulk. There are no retries, which would obscure the result."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import json

from shelfsync.core.errors import ShelfsyncError
from shelfsync.shopify import bulk
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import BulkAccessDeniedError, JsonObject, format_errors
from shelfsync.shopify.mutations import MutationResponse, parse_mutation_response, send_mutations

BULK_LABEL = "selftest"
BULK_TIMEOUT_SECONDS = 300


class MutationFailedError(Exception):
    """Shopify responded to a mutation with `errors`."""

    def __init__(self, errors: list[JsonObject]) -> None:
        super().__init__(format_errors(errors))
        self.errors = errors


class MutationSender:
    """Sends each mutation as a direct request."""

    def __init__(self, shop: ShopifyClient) -> None:
        self._shop = shop
        self.sent_count = 0

    def send_mutation(self, mutation_name: str, /, **variables: Any) -> JsonObject:
        """Run the mutation and return its payload, or raise `MutationFailedError`."""
        self.sent_count += 1
        response = self._fetch_response(mutation_name, variables)
        if response.errors or response.payload is None:
            raise MutationFailedError(response.errors or [{"message": "no result"}])
        return response.payload

    def send_and_get_errors(self, mutation_name: str, /, **variables: Any) -> list[JsonObject]:
        """Run the mutation, and return its errors."""
        try:
            self.send_mutation(mutation_name, **variables)
        except MutationFailedError as error:
            return error.errors
        return []

    def _fetch_response(self, mutation_name: str, variables: JsonObject) -> MutationResponse:
        return send_mutations(self._shop, mutation_name, [variables], is_idempotent=False)[0]


class BulkMutationSender(MutationSender):
    """Sends each mutation as a bulk operation with one line."""

    def _fetch_response(self, mutation_name: str, variables: JsonObject) -> MutationResponse:
        path = bulk.upload_variables_file(self._shop, json.encode(variables) + b"\n")
        operation_gid = bulk.start_bulk_mutation(self._shop, mutation_name, BULK_LABEL, path)
        if operation_gid is None:
            raise BulkAccessDeniedError("The shop is at its limit of five concurrent bulk mutations")
        result = _wait_for_result(self._shop, operation_gid)
        lines = list(bulk.fetch_result_lines(self._shop, result.url))
        if not lines:
            return MutationResponse(None, [{"message": f"The bulk operation ended as {result.status}"}])
        return parse_mutation_response(lines[0])


def wait_for_last_bulk_mutation(shop: ShopifyClient) -> None:
    """Wait for a killed selftest's bulk mutation, which could recreate the product after the clean-up."""
    operation_gid = bulk.find_operation_by_label(shop, BULK_LABEL)
    if operation_gid:
        with suppress(BulkAccessDeniedError):
            _wait_for_result(shop, operation_gid)


def _wait_for_result(shop: ShopifyClient, operation_gid: str) -> bulk.BulkOperationResult:
    result = bulk.wait_for_operation(shop, operation_gid, BULK_TIMEOUT_SECONDS)
    if result is None:
        raise ShelfsyncError(f"{operation_gid} is still running: run `shelfsync selftest --clean-up` later.")
    return result


def wait_until(condition: Callable[[], object], timeout_seconds: float) -> bool:
    """Poll `condition`, and return whether it became true within `timeout_seconds`."""
    deadline, poll_intervals = time.monotonic() + timeout_seconds, bulk.iter_poll_intervals()
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(min(next(poll_intervals), 2))
    return True

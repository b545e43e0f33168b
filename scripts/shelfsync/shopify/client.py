"""The GraphQL client: authentication, rate limiting and retries. It is thread-safe and uses no database."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

import msgspec
import requests

from shelfsync.config.settings import ShopConfig
from shelfsync.core.batching import iter_batches
from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.home import Home
from shelfsync.core.retries import build_retrier
from shelfsync.shopify import errors
from shelfsync.shopify.documents import extend_nodes_query, load_document
from shelfsync.shopify.errors import (
    FatalApiError,
    JsonObject,
    NoResponseError,
    RateLimitError,
    UnknownOutcomeError,
    get_error_code,
)
from shelfsync.shopify.rate_limiter import CostRateLimiter
from shelfsync.shopify.shop_url import get_shop_url
from shelfsync.shopify.tokens import AccessTokenProvider
from shelfsync.shopify.transport import MAX_CONCURRENT_REQUESTS, HttpTransport

API_VERSION = "2026-10"
MAX_THROTTLED_ATTEMPTS = 20
# The fraction of the rate-limit bucket that only stock requests may use. It must exceed the 340 points that
# a page of the order poll requests, because each stock run starts with one.
STOCK_RESERVED_FRACTION = 0.25
# A request of a higher `expected_cost` is not sent before a cheap one has read the bucket's level.
MAX_UNCHECKED_COST = 100

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")


class ShopifyClient:
    """Sends the operations in `graphql/` to the shop that the home's credentials name.

    The `fetch_*` methods pass their extra keyword arguments on as GraphQL variables. A client with
    `is_for_stock` may use the part of the rate limit that the others leave free.
    """

    def __init__(self, home: Home, settings: ShopConfig, *, is_for_stock: bool = False) -> None:
        self.url = get_shop_url(home)
        self.transport = HttpTransport(settings.timeout_seconds)
        self.response_api_version: str | None = None
        self.deprecation_reasons: set[str] = set()
        self._settings = settings
        self._token_provider = AccessTokenProvider(home, self.url, self.transport)
        self._rate_limiter = CostRateLimiter(0 if is_for_stock else STOCK_RESERVED_FRACTION)
        self._costs_by_document: dict[str, float] = {}

    def fetch_data(self, operation_name: str, /, **variables: Any) -> JsonObject:
        """Run a query, and return its `data`."""
        return self.extract_data(self.send_request(load_document(operation_name), variables), operation_name)

    def fetch_field(self, operation_name: str, /, **variables: Any) -> Any:
        """Run a query that has one root field, and return that field's value."""
        (value,) = self.fetch_data(operation_name, **variables).values()
        return value

    def fetch_all_pages(self, operation_name: str, /, **variables: Any) -> Iterator[JsonObject]:
        """Yield the nodes on all pages of a query whose root field is a connection."""
        cursor = None
        while True:
            connection = self.fetch_field(operation_name, after=cursor, **variables)
            yield from connection["nodes"]
            if not connection["pageInfo"]["hasNextPage"]:
                return
            cursor = connection["pageInfo"]["endCursor"]

    def fetch_nodes_by_id(
        self,
        operation_name: str,
        ids: list[str],
        batch_size: int,
        *,
        added_selection: str = "",
        **variables: Any,
    ) -> dict[str, JsonObject | None]:
        """Run a `nodes` query in parallel batches, and return the nodes by id. Deleted nodes are None.

        `added_selection` is added to the query's first inline fragment.
        """

        document_text = extend_nodes_query(operation_name, added_selection)

        def fetch_batch(batch: list[str]) -> list[JsonObject | None]:
            body = self.send_request(document_text, {"ids": batch, **variables})
            if len(batch) > 1 and errors.is_max_cost_exceeded(body):
                middle_index = len(batch) // 2
                return fetch_batch(batch[:middle_index]) + fetch_batch(batch[middle_index:])
            return list(self.extract_data(body, operation_name)["nodes"])

        nodes_by_id: dict[str, JsonObject | None] = {}
        for batch, nodes in self.run_in_parallel(fetch_batch, iter_batches(ids, batch_size)):
            nodes_by_id.update(zip(batch, nodes, strict=True))
        return nodes_by_id

    @staticmethod
    def extract_data(body: JsonObject, operation_name: str) -> JsonObject:
        """Return the `data` of a response `body`, or raise if it has top-level errors."""
        if body.get("errors"):
            raise ShelfsyncError(f"Shopify refused {operation_name}: {errors.format_errors(body['errors'])}")
        data: JsonObject = body["data"]
        return data

    def send_request(
        self,
        document_text: str,
        variables: JsonObject,
        *,
        is_idempotent: bool = True,
        expected_cost: float = 0,
    ) -> JsonObject:
        """Send a document with retries, and return the response body, including non-retryable errors.

        A request without a response is repeated only if it `is_idempotent`. Otherwise
        `UnknownOutcomeError` is raised. A document whose cost depends on `variables` needs `expected_cost`,
        as the default is the cost of its previous request.
        """
        if expected_cost > MAX_UNCHECKED_COST and not self._costs_by_document:
            self.fetch_data("ShopCheck")
        has_lost_response = False

        def send_once() -> JsonObject:
            nonlocal has_lost_response
            token = self._token_provider.get_token()
            try:
                return self._send_rate_limited(document_text, variables, token, expected_cost)
            except NoResponseError as error:
                has_lost_response = True
                if is_idempotent:
                    raise
                raise UnknownOutcomeError(str(error)) from None

        try:
            return self.call_with_retries(send_once)
        except (FatalApiError, RateLimitError) as error:
            # This attempt did not run, but an earlier one may have. That only matters for a mutation.
            if has_lost_response and document_text.startswith("mutation"):
                raise NoResponseError(str(error)) from None
            if isinstance(error, FatalApiError):
                raise
            return {"errors": [{"message": str(error), "code": errors.TOO_MANY_REQUESTS}]}

    def call_with_retries(self, function: Callable[[], ResultT]) -> ResultT:
        """Return the result of `function`, retrying it with backoff after a `TransientError`."""
        return build_retrier(self._settings.first_retry_seconds)(function)

    @staticmethod
    def run_in_parallel(
        function: Callable[[JobT], ResultT], jobs: Iterable[JobT], max_workers: int = MAX_CONCURRENT_REQUESTS
    ) -> Iterator[tuple[JobT, ResultT]]:
        """Call `function` for each of `jobs` in a thread pool, and yield (job, result) as each completes.

        `jobs` is advanced on the caller's thread and only when a worker is free, so it may use the database.
        """
        job_iterator = iter(jobs)
        jobs_by_future: dict[Future[ResultT], JobT] = {}
        with ThreadPoolExecutor(max_workers) as pool:
            while True:
                for job in islice(job_iterator, max_workers - len(jobs_by_future)):
                    jobs_by_future[pool.submit(function, job)] = job
                if not jobs_by_future:
                    return
                for future in wait(jobs_by_future, return_when=FIRST_COMPLETED).done:
                    yield jobs_by_future.pop(future), future.result()

    def _send_rate_limited(
        self, document_text: str, variables: JsonObject, token: str, initial_cost: float
    ) -> JsonObject:
        """Send a request when the rate limit allows it, and repeat it while Shopify throttles it."""
        payload = msgspec.json.encode({"query": document_text, "variables": variables})
        # Until Shopify has reported the cost, assume 10 per mutation. Each selects `userErrors` once.
        default_cost = 10 * max(document_text.count("userErrors"), 1)
        for _ in range(MAX_THROTTLED_ATTEMPTS):
            expected_cost = initial_cost or self._costs_by_document.get(document_text, default_cost)
            # After a throttled attempt, the cost that Shopify has reported applies.
            initial_cost = 0
            cost_report: JsonObject = {}
            completed_cost_at_start = self._rate_limiter.acquire_points(expected_cost)
            try:
                body = self._post_and_parse(payload, token)
                cost_report = (body.get("extensions") or {}).get("cost") or {}
            finally:
                self._rate_limiter.record_completion(
                    expected_cost, completed_cost_at_start, cost_report.get("throttleStatus")
                )
            self._costs_by_document[document_text] = cost_report.get("requestedQueryCost") or expected_cost
            codes = {get_error_code(error) for error in body.get("errors") or ()}
            if "INTERNAL_SERVER_ERROR" in codes:
                raise NoResponseError("Shopify had an internal error; the next run tries again.")
            if "THROTTLED" not in codes:
                errors.raise_on_fatal_errors(body.get("errors") or [])
                return body
            if not cost_report.get("throttleStatus"):
                break
        raise RateLimitError("Shopify throttled the request repeatedly; the next run tries again.")

    def _post_and_parse(self, payload: bytes, token: str) -> JsonObject:
        """Post `payload`, renewing an invalid `token` once, and return the validated response body."""
        response = self._post_payload(payload, token)
        if response.status_code == 401:
            renewed_token = self._token_provider.get_token(invalid_token=token)
            if renewed_token != token:
                response = self._post_payload(payload, renewed_token)
        if response.status_code != 200:
            explanation = errors.FATAL_STATUS_MESSAGES.get(response.status_code, "check SHOPIFY_STORE")
            raise FatalApiError(f"Shopify responded with HTTP {response.status_code}: {explanation}.")
        self.response_api_version = response.headers.get("X-Shopify-API-Version", self.response_api_version)
        deprecation_reason = response.headers.get("X-Shopify-API-Deprecated-Reason")
        if deprecation_reason:
            self.deprecation_reasons.add(deprecation_reason)
        try:
            body = msgspec.json.decode(response.content, type=dict[str, Any])
            msgspec.convert(body.get("errors"), list[dict[str, Any]] | None)
        except msgspec.DecodeError:
            body = {}
        if not (body.get("data") or body.get("errors")):
            raise NoResponseError("Shopify's response is not a GraphQL result; the next run tries again.")
        return body

    def _post_payload(self, payload: bytes, token: str) -> requests.Response:
        headers = {"X-Shopify-Access-Token": token, "Content-Type": "application/json"}
        url = f"{self.url}/admin/api/{API_VERSION}/graphql.json"
        return self.transport.send_request("POST", url, data=payload, headers=headers)

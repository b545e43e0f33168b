"""The GraphQL endpoint: authentication, rate limiting and response headers around a plan's execution."""

import uuid
from contextlib import suppress

from shelfsync.sandbox.auth import build_unauthorized_response
from shelfsync.sandbox.backend import Backend
from shelfsync.sandbox.cost import MAX_QUERY_COST, compute_actual_cost, compute_requested_cost
from shelfsync.sandbox.errors import ApiError, Json, build_access_denied_error
from shelfsync.sandbox.executor import execute_plan
from shelfsync.sandbox.faults import Fault
from shelfsync.sandbox.http_server import TOKEN_HEADER, Request, SandboxResponse
from shelfsync.sandbox.planner import FieldPlan, build_plan
from shelfsync.sandbox.resolvers.product_input import DAILY_LIMIT_CODE, DAILY_LIMIT_MESSAGE
from shelfsync.sandbox.schema import load_document


def parse_graphql_request(request: Request) -> None:
    """Fill in the GraphQL fields of `request` from its body, so that callbacks and faults can match them."""
    body = request.json()
    document_text = body.get("query")
    operation_name = body.get("operationName")
    variables = body.get("variables") or {}
    if not (
        isinstance(document_text, str)
        and isinstance(variables, dict)
        and isinstance(operation_name, str | None)
    ):
        return
    request.document = document_text
    request.operation = operation_name
    request.variables = variables
    # `handle_graphql_request` reports an invalid document.
    with suppress(ApiError):
        document = load_document(document_text, operation_name)
        request.operation = document.name
        request.root_fields = document.root_fields
        request.is_mutation = document.is_mutation


def handle_graphql_request(backend: Backend, request: Request) -> SandboxResponse:
    """Authenticate and execute a request that `parse_graphql_request` has parsed."""
    options = backend.options
    token = request.headers.get(TOKEN_HEADER, "")
    if request.fault == Fault.EXPIRED_TOKEN:
        backend.tokens.expire_token(token)
        return build_unauthorized_response()
    if not backend.tokens.is_valid(token):
        return build_unauthorized_response()
    if not request.document or not request.headers.get("content-type", "").startswith("application/json"):
        return SandboxResponse.json({"errors": {"query": "Required parameter missing or invalid"}}, 400)
    try:
        result = _execute_request(backend, request)
    except ApiError as error:
        result = {"errors": [error.to_json()]}
    error_codes = [error.get("extensions", {}).get("code") for error in result.get("errors", ())]
    if DAILY_LIMIT_CODE in error_codes and options.daily_limit_is_http_429:
        return SandboxResponse.json({"errors": DAILY_LIMIT_MESSAGE}, 429)
    response = SandboxResponse.json(result)
    requested_api_version = request.path.split("/")[3]
    response.headers["X-Shopify-API-Version"] = options.response_api_version or requested_api_version
    if options.deprecated_reason:
        response.headers["X-Shopify-API-Deprecated-Reason"] = options.deprecated_reason
    return response


def _execute_request(backend: Backend, request: Request) -> Json:
    document = load_document(request.document, request.operation)
    plan = build_plan(backend.shop, backend.bulk, document, request.variables)
    requested_cost = compute_requested_cost(plan)
    if requested_cost > MAX_QUERY_COST:
        message = (
            f"Query cost is {requested_cost}, "
            f"which exceeds the single query max cost limit ({MAX_QUERY_COST})."
        )
        raise ApiError(message, "MAX_COST_EXCEEDED", cost=requested_cost, maxCost=MAX_QUERY_COST)
    if request.fault == Fault.ACCESS_DENIED:
        return _build_access_denied_result(plan[0])
    if request.fault == Fault.SHOP_INACTIVE:
        raise ApiError("This shop is not active.", "SHOP_INACTIVE")
    with backend.shop.lock:
        result = _execute_with_rate_limit(backend, request, plan, requested_cost)
    if any(name.startswith("bulkOperationRun") for name in request.root_fields):
        backend.bulk.wait_for_newest_operation()
    if request.fault == Fault.INTERNAL_ERROR:
        message = "Internal error. Looks like something went wrong on our end."
        raise ApiError(message, "INTERNAL_SERVER_ERROR", requestId=str(uuid.uuid4()))
    return result


def _execute_with_rate_limit(
    backend: Backend, request: Request, plan: list[FieldPlan], requested_cost: int
) -> Json:
    bucket = backend.bucket
    if request.fault == Fault.THROTTLE:
        # Simulates another process of the same app that has just emptied the bucket.
        bucket.consume_points(bucket.get_available_points())
    if request.fault == Fault.THROTTLE or requested_cost > bucket.get_available_points():
        request.is_throttled = True
        return {
            "errors": [ApiError("Throttled", "THROTTLED").to_json()],
            "extensions": bucket.build_cost_extension(requested_cost, None),
        }
    result = execute_plan(plan)
    request.cost = compute_actual_cost(plan, result["data"])
    bucket.consume_points(request.cost)
    return result | {"extensions": bucket.build_cost_extension(requested_cost, request.cost)}


def _build_access_denied_result(field: FieldPlan) -> Json:
    scope = (field.resolver.scope if field.resolver else None) or "read_products"
    return {"data": None, "errors": [build_access_denied_error(field.name, scope).to_json()]}

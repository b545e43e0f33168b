"""Sends a mutation for several inputs in one request, with one alias per input."""

from collections.abc import Sequence
from typing import NamedTuple

from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.documents import build_aliased_mutation, load_document
from shelfsync.shopify.errors import TOO_MANY_REQUESTS, JsonObject, get_error_code


class MutationResponse(NamedTuple):
    """The result of one mutation. With neither `payload` nor `errors`, the outcome is unknown.

    `errors` has both the top-level errors and the user errors.
    """

    payload: JsonObject | None
    errors: list[JsonObject]


def parse_mutation_response(body: JsonObject, alias: str | None = None) -> MutationResponse:
    """Extract the result of the mutation `alias`, or the only one, from a response or a bulk line."""
    data = body.get("data") or {}
    payload = data.get(alias) if alias else next(iter(data.values()), None)
    errors = body.get("errors") or []
    if alias:
        # An error without a path applies to each alias that has no payload.
        default_path = [] if payload else [alias]
        errors = [error for error in errors if alias in (error.get("path") or default_path)]
    user_errors = (payload or {}).get("userErrors") or ()
    return MutationResponse(payload, [*errors, *user_errors])


def send_mutations(
    shop: ShopifyClient, mutation_name: str, inputs: Sequence[JsonObject], *, is_idempotent: bool = True
) -> list[MutationResponse]:
    """Run the mutation once for each set of variables in `inputs`, and return the responses in order."""
    if len(inputs) == 1:
        body = shop.send_request(load_document(mutation_name), inputs[0], is_idempotent=is_idempotent)
        return [parse_mutation_response(body)]
    aliased_variables = {
        f"{name}_{index}": value
        for index, variables in enumerate(inputs)
        for name, value in variables.items()
    }
    document_text = build_aliased_mutation(mutation_name, len(inputs))
    body = shop.send_request(document_text, aliased_variables, is_idempotent=is_idempotent)
    if not body.get("data") and get_error_code(body["errors"][0]) != TOO_MANY_REQUESTS:
        # Nothing ran: the request costs too much, or one input is invalid. Bisect to isolate that input.
        middle_index = len(inputs) // 2
        responses = []
        for half in (inputs[:middle_index], inputs[middle_index:]):
            responses += send_mutations(shop, mutation_name, half, is_idempotent=is_idempotent)
        return responses
    return [parse_mutation_response(body, f"m{index}") for index in range(len(inputs))]

"""Resolvers that start bulk operations and return their status."""

from collections.abc import Sequence

from shelfsync.sandbox.errors import ApiError, Json, UserError
from shelfsync.sandbox.model import Node
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry

resolvers = ResolverRegistry()

IMAGE_MIME_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp", "image/heic")


@resolvers.register("QueryRoot.bulkOperation")
def resolve_bulk_operation(_: None, context: FieldContext) -> Node | None:
    return next(
        (operation for operation in context.bulk.operations if operation.id == context.args["id"]), None
    )


@resolvers.register("QueryRoot.bulkOperations")
def resolve_bulk_operations(_: None, context: FieldContext) -> Sequence[Node]:
    return context.bulk.operations[::-1]


@resolvers.register("Mutation.stagedUploadsCreate")
def stage_uploads(_: None, context: FieldContext) -> Json:
    for index, upload in enumerate(context.args["input"]):
        if upload["resource"] == "IMAGE":
            if upload["httpMethod"] != "POST" or upload["mimeType"] not in IMAGE_MIME_TYPES:
                raise UserError("Images are uploaded with an image type, and with POST.", ["input", index])
        elif upload["httpMethod"] != "POST" or upload["mimeType"] != "text/jsonl":
            raise UserError("Bulk variables are uploaded as text/jsonl, with POST.", ["input", index])
    targets = [
        context.bulk.stage_upload(upload["filename"], upload["mimeType"]) for upload in context.args["input"]
    ]
    return {"stagedTargets": targets}


@resolvers.register("Mutation.bulkOperationRunMutation")
def start_bulk_mutation(_: None, context: FieldContext) -> Json:
    if context.options.denies_bulk_mutations:
        raise _build_denial_error(context, "mutations")
    try:
        operation = context.bulk.start_mutation(context.args["mutation"], context.args["stagedUploadPath"])
        return {"bulkOperation": operation}
    except ApiError as error:
        raise UserError(str(error), ["mutation"], "INVALID_MUTATION") from error


@resolvers.register("Mutation.bulkOperationRunQuery")
def start_bulk_query(_: None, context: FieldContext) -> Json:
    if context.options.denies_bulk_queries:
        raise _build_denial_error(context, "queries")
    try:
        return {"bulkOperation": context.bulk.start_query(context.args["query"])}
    except ApiError as error:
        raise UserError(f"Invalid bulk query: {error}", ["query"], "INVALID") from error


def _build_denial_error(context: FieldContext, operation_types: str) -> Exception:
    """Return the error for disabled bulk operations. Shopify documents neither its shape nor its text."""
    message = f"Bulk {operation_types} are not enabled for this app."
    if context.options.bulk_denial_is_user_error:
        return UserError(message)
    return ApiError(message, "ACCESS_DENIED")

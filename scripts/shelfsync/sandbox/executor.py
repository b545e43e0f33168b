"""Executes a plan by compiling each field to a closure.

graphql-core's own executor is too slow for a million nodes.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import Any

from graphql import GraphQLEnumType, GraphQLList, GraphQLNonNull, get_nullable_type

from shelfsync.sandbox.errors import ApiError, Json, UserError, build_access_denied_error
from shelfsync.sandbox.planner import FieldPlan
from shelfsync.sandbox.schema import SCALAR_SERIALIZERS

# Maps a parent object to the value of one of its fields.
Getter = Callable[[Any], Any]
# Maps a non-null value to its JSON form.
Serializer = Callable[[Any], Any]

MAX_PAGED_OBJECTS = 25_000


def execute_plan(plan: list[FieldPlan]) -> Json:
    """Return the response's `data` and `errors`. A root field that fails does not stop the others."""
    compiler = FieldCompiler()
    data: Json = {}
    errors = []
    has_non_null_failure = False
    for field in plan:
        try:
            data[field.response_key] = compiler.compile_field(field)(None)
        except ApiError as error:
            error.path = error.path or (field.response_key,)
            errors.append(error.to_json())
            data[field.response_key] = None
            if isinstance(field.type, GraphQLNonNull):
                has_non_null_failure = True
    if not errors:
        return {"data": data}
    return {"errors": errors, "data": None if has_non_null_failure else data}


class FieldCompiler:
    """Compiles field plans to closures. Bulk queries override `compile_object`."""

    def compile_field(self, field: FieldPlan) -> Getter:
        """Return a function from a parent object to the JSON value of `field`."""
        get_value = _compile_page_getter(field) if field.is_connection else compile_getter(field)
        serialize = self.compile_serializer(field)
        if serialize is None:
            return get_value

        def serialize_list(parent: Any) -> list[Any] | None:
            items = get_value(parent)
            if items is None:
                return None
            return [None if item is None else serialize(item) for item in items]

        def serialize_value(parent: Any) -> Any:
            value = get_value(parent)
            return None if value is None else serialize(value)

        return serialize_list if isinstance(get_nullable_type(field.type), GraphQLList) else serialize_value

    def compile_serializer(self, field: FieldPlan) -> Serializer | None:
        """Return the serializer for one value of `field`, or `None` if its values are JSON already."""
        if isinstance(field.named_type, GraphQLEnumType):
            return field.named_type.coerce_output_value
        if not field.subfields_by_type:
            return SCALAR_SERIALIZERS.get(field.named_type.name)
        serializers_by_type = {
            type_name: self.compile_object(subfields)
            for type_name, subfields in field.subfields_by_type.items()
        }
        if field.named_type.name in serializers_by_type:
            return serializers_by_type[field.named_type.name]

        def serialize_interface(value: Any) -> Any:
            serialize = serializers_by_type.get(_get_type_name(value))
            return serialize(value) if serialize else None

        return serialize_interface

    def compile_object(self, fields: list[FieldPlan]) -> Serializer:
        """Return a function from an object to a JSON object with the selected `fields`."""
        getters = [(field.response_key, self.compile_field(field)) for field in fields]
        return lambda parent: {key: get_value(parent) for key, get_value in getters}


def _get_type_name(value: Any) -> str:
    return str(value["__typename"]) if type(value) is dict else type(value).__name__


def compile_getter(field: FieldPlan) -> Getter:
    """Return a function from a parent object to the value of `field`, not serialized and not paginated."""
    resolver, context, name = field.resolver, field.context, field.name
    if name == "__typename":
        return lambda _: field.parent_type_name
    if resolver is None:
        attribute = _convert_to_snake_case(name)
        return lambda parent: parent.get(name) if type(parent) is dict else getattr(parent, attribute)
    resolve, scope = resolver.resolve, resolver.scope

    def deny_access(_: Any) -> None:
        raise build_access_denied_error(name, scope or "")

    def run_mutation(parent: Any) -> Json:
        try:
            return {"userErrors": [], **resolve(parent, context)}
        except UserError as error:
            return {"userErrors": [error]}

    if scope and not context.options.has_scope(scope):
        return deny_access
    if field.parent_type_name == "Mutation":
        return run_mutation
    return lambda parent: resolve(parent, context)


@cache
def _convert_to_snake_case(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def _compile_page_getter(connection: FieldPlan) -> Getter:
    """Return a function from a parent object to the page that the arguments `first` and `after` select."""
    get_nodes = compile_getter(connection)
    page_size, cursor = connection.context.args.get("first"), connection.context.args.get("after")
    if page_size is None:
        raise ApiError("you must provide one of first or last", "BAD_REQUEST")
    if not 0 <= page_size <= connection.max_page_size:
        raise ApiError(f"first cannot exceed {connection.max_page_size}", "BAD_REQUEST")
    offset = _decode_cursor(cursor) if cursor else 0
    if offset + page_size > MAX_PAGED_OBJECTS:
        raise ApiError(f"Platform limit for pagination ({MAX_PAGED_OBJECTS} items) exceeded.", "BAD_REQUEST")

    def get_page(parent: Any) -> Json | None:
        nodes = get_nodes(parent)
        return None if nodes is None else _build_page(nodes, offset, page_size)

    return get_page


def encode_cursor(offset: int) -> str:
    """Return the opaque cursor that follows the first `offset` nodes of a connection."""
    return urlsafe_b64encode(b"offset:%d" % offset).decode()


def _decode_cursor(cursor: str) -> int:
    try:
        return int(urlsafe_b64decode(cursor).removeprefix(b"offset:"))
    except ValueError:
        raise ApiError("Invalid cursor for current pagination sort.", "BAD_REQUEST") from None


def _build_page(all_nodes: Iterable[Any], offset: int, page_size: int) -> Json:
    # The extra node shows whether there is a next page.
    candidates = list(islice(all_nodes, offset, offset + page_size + 1))
    nodes = candidates[:page_size]
    return {
        "nodes": nodes,
        "edges": [
            {"cursor": encode_cursor(position), "node": node}
            for position, node in enumerate(nodes, offset + 1)
        ],
        "pageInfo": {
            "hasNextPage": len(candidates) > page_size,
            "endCursor": encode_cursor(offset + len(nodes)) if nodes else None,
        },
    }

"""Validates the document of a bulk operation, and generates its result lines.

The lines come in batches, so that an operation can be paused between two of them.
"""

import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from graphql import FieldNode, GraphQLList, Node, Visitor, get_nullable_type, visit

from shelfsync.core.batching import iter_batches
from shelfsync.sandbox.errors import ApiError, Json
from shelfsync.sandbox.executor import FieldCompiler, Serializer, compile_getter, execute_plan
from shelfsync.sandbox.planner import FieldPlan, build_plan
from shelfsync.sandbox.resolver_registry import BulkRunner
from shelfsync.sandbox.schema import Document, load_document
from shelfsync.sandbox.shop import Shop

ResultBatches = Iterator[list[Json]]

MAX_DOCUMENT_BYTES = 65_535
MAX_QUERY_CONNECTIONS = 5
MAX_CONNECTION_DEPTH = 2
NODES_PER_BATCH = 100


def prepare_bulk_mutation(
    shop: Shop, bulk: BulkRunner, document_text: str, upload_path: Path
) -> ResultBatches:
    """Return a lazy iterator that runs the mutation for each line of variables in `upload_path`.

    Raise `ApiError` immediately if `document_text` is not a valid bulk mutation.
    """
    document = _load_bulk_document(document_text)
    if not document.is_mutation or len(document.root_fields) != 1:
        raise ApiError("You must specify a single top level mutation.")
    if document.root_fields[0].startswith("bulkOperationRun"):
        raise ApiError("You must use an allowed mutation name.")
    connections = _list_connections(document)
    if len(connections) > 1:
        raise ApiError("Bulk mutations cannot contain more than 1 connection.")
    if not shop.options.bulk_mutation_accepts_nodes and any(map(_has_nodes_selection, connections)):
        raise ApiError("A connection must select its contents using 'edges' > 'node'.")
    return _iter_mutation_results(shop, bulk, document, upload_path)


def _iter_mutation_results(
    shop: Shop, bulk: BulkRunner, document: Document, upload_path: Path
) -> ResultBatches:
    numbered_lines = list(enumerate(upload_path.read_bytes().splitlines()))
    # The first line runs last and the others are shuffled, so that even two lines never run in order.
    other_lines = numbered_lines[1:]
    random.Random(len(numbered_lines)).shuffle(other_lines)
    for line_number, line in other_lines + numbered_lines[:1]:
        yield [_execute_line(shop, bulk, document, line) | {"__lineNumber": line_number}]


def _execute_line(shop: Shop, bulk: BulkRunner, document: Document, line: bytes) -> Json:
    try:
        variables = json.loads(line)
    except ValueError:
        variables = None
    try:
        if not isinstance(variables, dict):
            raise ApiError("The line is not a JSON object.")
        plan = build_plan(shop, bulk, document, variables)
    except ApiError as error:
        return {"errors": [error.to_json()]}
    with shop.lock:
        return execute_plan(plan)


def _has_nodes_selection(connection: FieldNode) -> bool:
    selections = connection.selection_set.selections if connection.selection_set else ()
    return any(isinstance(node, FieldNode) and node.name.value == "nodes" for node in selections)


def _list_connections(document: Document) -> list[FieldNode]:
    """Return the fields that have a `first` argument. A plan would need the variables of a line."""
    connections: list[FieldNode] = []

    class ConnectionVisitor(Visitor):
        def enter_field(self, node: FieldNode, *_: object) -> None:
            if any(argument.name.value == "first" for argument in node.arguments or ()):
                connections.append(node)

    definitions: list[Node] = [document.operation, *document.fragments.values()]
    for definition in definitions:
        visit(definition, ConnectionVisitor())
    return connections


def prepare_bulk_query(shop: Shop, bulk: BulkRunner, document_text: str) -> ResultBatches:
    """Return a lazy iterator over the result lines of the query.

    Raise `ApiError` immediately if `document_text` is not a valid bulk query.
    """
    document = _load_bulk_document(document_text)
    if document.is_mutation:
        raise ApiError("Invalid operation type. Only `query` operations are supported.")
    plan = build_plan(shop, bulk, document, {})
    if len(plan) != 1 or not plan[0].is_connection:
        raise ApiError("Bulk queries must have one top-level field, and it must be a connection.")
    root_field = plan[0]
    if sum(field.is_connection for field in root_field.iter_subtree()) > MAX_QUERY_CONNECTIONS:
        raise ApiError(f"Bulk queries cannot contain more than {MAX_QUERY_CONNECTIONS} connections.")
    _validate_nesting(root_field, depth=0)
    return _iter_query_results(shop, root_field)


def _load_bulk_document(document_text: str) -> Document:
    if len(document_text.encode()) > MAX_DOCUMENT_BYTES:
        raise ApiError(f"The text is too long (maximum is {MAX_DOCUMENT_BYTES} bytes).")
    return load_document(document_text)


def _get_node_field(connection: FieldPlan) -> FieldPlan:
    """Return the field `edges.node` of `connection`. Raise `ApiError` if it selects its nodes otherwise."""
    edges = connection.find_subfield("edges")
    node = edges.find_subfield("node") if edges else None
    if node is None or connection.find_subfield("nodes"):
        raise ApiError(
            "All connection fields in a bulk query must select their contents using 'edges' > 'node'."
        )
    return node


def _validate_nesting(field: FieldPlan, depth: int) -> None:
    """Check the connections in the subtree of `field`, which is inside `depth` connections."""
    if field.is_connection:
        field = _get_node_field(field)
        depth += 1
    if depth > MAX_CONNECTION_DEPTH:
        raise ApiError("Bulk queries cannot contain connections with a nesting depth greater than 2.")
    if any(descendant.is_connection for descendant in field.iter_subtree()):
        if isinstance(get_nullable_type(field.type), GraphQLList):
            raise ApiError("Queries that contain a connection field within a list field are not supported.")
        if not any(subfield.response_key == "id" for subfield in field.subfields):
            raise ApiError("The parent 'node' field for a nested connection must select the 'id' field.")
    for subfield in field.subfields:
        _validate_nesting(subfield, depth)


class _JsonlCompiler(FieldCompiler):
    """Omits nested connections from their parent's line, and defers them: each node gets its own line."""

    def __init__(self) -> None:
        # The parent's id, the serializer of the nodes, and the nodes.
        self.deferred_connections: list[tuple[str, Serializer, Iterable[Any]]] = []

    def compile_object(self, fields: list[FieldPlan]) -> Serializer:
        serialize = super().compile_object([field for field in fields if not field.is_connection])
        connections = [
            (compile_getter(field), self.compile_node_serializer(field))
            for field in fields
            if field.is_connection
        ]

        def serialize_and_defer(parent: Any) -> Any:
            line = serialize(parent)
            for get_nodes, serialize_node in connections:
                self.deferred_connections.append((line["id"], serialize_node, get_nodes(parent)))
            return line

        return serialize_and_defer if connections else serialize

    def compile_node_serializer(self, connection: FieldPlan) -> Serializer:
        serialize = self.compile_serializer(_get_node_field(connection))
        assert serialize is not None
        return serialize


def _iter_query_results(shop: Shop, root_field: FieldPlan) -> ResultBatches:
    compiler = _JsonlCompiler()
    serialize = compiler.compile_node_serializer(root_field)
    with shop.lock:
        nodes = list(compile_getter(root_field)(None))
    for batch in iter_batches(nodes, NODES_PER_BATCH):
        with shop.lock:
            lines = [serialize(node) for node in batch]
            for parent_id, serialize_child, children in compiler.deferred_connections:
                lines.extend(serialize_child(child) | {"__parentId": parent_id} for child in children)
            compiler.deferred_connections.clear()
        yield lines

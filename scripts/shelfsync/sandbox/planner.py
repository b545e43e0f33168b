"""Turns a document and its variables into a plan: a tree of fields with coerced arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from graphql import (
    FieldNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLIncludeDirective,
    GraphQLInterfaceType,
    GraphQLNamedType,
    GraphQLObjectType,
    GraphQLOutputType,
    GraphQLSkipDirective,
    InlineFragmentNode,
    SelectionNode,
    TypeNameMetaFieldDef,
    get_argument_values,
    get_directive_values,
    get_named_type,
    get_variable_values,
)

from shelfsync.sandbox.errors import ApiError, FieldPath, Json
from shelfsync.sandbox.resolver_registry import BulkRunner, FieldContext, Resolver
from shelfsync.sandbox.resolvers import RESOLVERS
from shelfsync.sandbox.schema import Document, load_schema
from shelfsync.sandbox.shop import Shop

MAX_LIST_ITEMS = 250
MAX_VARIANTS = 2048
# Input lists that may have `MAX_VARIANTS` items instead of `MAX_LIST_ITEMS`.
LONG_LIST_PATHS = (("productSet", "input", "variants"), ("productSet", "input", "productOptions", "values"))
# Root fields below which a page of `variants` may have `MAX_VARIANTS` nodes.
SINGLE_PRODUCT_ROOT_FIELDS = ("product", "productByIdentifier")


@dataclass(slots=True)
class FieldPlan:
    """One selected field. `subfields_by_type` has its selections for each object type that it can return."""

    response_key: str
    name: str
    parent_type_name: str
    type: GraphQLOutputType
    named_type: GraphQLNamedType
    resolver: Resolver | None
    context: FieldContext
    subfields_by_type: dict[str, list[FieldPlan]]
    max_page_size: int = MAX_LIST_ITEMS

    @property
    def is_connection(self) -> bool:
        return self.named_type.name.endswith("Connection")

    @property
    def subfields(self) -> list[FieldPlan]:
        return [subfield for subfields in self.subfields_by_type.values() for subfield in subfields]

    def find_subfield(self, name: str) -> FieldPlan | None:
        """Return the first direct subfield called `name`."""
        return next((subfield for subfield in self.subfields if subfield.name == name), None)

    def iter_subtree(self) -> Iterator[FieldPlan]:
        """Yield this field and all its descendants, depth first."""
        yield self
        for subfield in self.subfields:
            yield from subfield.iter_subtree()


def build_plan(shop: Shop, bulk: BulkRunner, document: Document, variables: Json) -> list[FieldPlan]:
    """Return the plans of the root fields. Raise `ApiError` if the request fails before execution."""
    planner = _Planner(shop, bulk, document, variables)
    root_type = planner.schema.get_root_type(document.operation.operation)
    assert root_type is not None
    try:
        return planner.plan_selections(root_type, document.operation.selection_set.selections)
    except GraphQLError as error:
        raise ApiError(error.message, "argumentLiteralsIncompatible") from error


class _Planner:
    def __init__(self, shop: Shop, bulk: BulkRunner, document: Document, variables: Json) -> None:
        self.schema = load_schema()
        self._shop = shop
        self._bulk = bulk
        self._document = document
        self._now = shop.get_time()
        coerced = get_variable_values(self.schema, document.operation.variable_definitions or (), variables)
        if isinstance(coerced, list):
            problems = [{"path": [], "explanation": error.message} for error in coerced]
            raise ApiError(coerced[0].message, "INVALID_VARIABLE", problems=problems)
        self._variables = coerced

    def plan_selections(
        self, parent_type: GraphQLObjectType, selections: Sequence[SelectionNode]
    ) -> list[FieldPlan]:
        """Return one plan for each response key, merging the fields that share a key."""
        nodes_by_key: dict[str, list[FieldNode]] = {}
        for node in self._iter_field_nodes(parent_type, selections):
            nodes_by_key.setdefault((node.alias or node.name).value, []).append(node)
        return [self._plan_field(parent_type, key, nodes) for key, nodes in nodes_by_key.items()]

    def _iter_field_nodes(
        self, parent_type: GraphQLObjectType, selections: Sequence[SelectionNode]
    ) -> Iterator[FieldNode]:
        """Yield the selected fields that apply to `parent_type`, with fragments expanded."""
        fragments = self._document.fragments
        for node in selections:
            assert isinstance(node, FieldNode | FragmentSpreadNode | InlineFragmentNode)
            if node.directives and self._is_skipped(node):
                continue
            if isinstance(node, FieldNode):
                yield node
                continue
            fragment = fragments[node.name.value] if isinstance(node, FragmentSpreadNode) else node
            type_names = [parent_type.name, *(interface.name for interface in parent_type.interfaces)]
            if not fragment.type_condition or fragment.type_condition.name.value in type_names:
                yield from self._iter_field_nodes(parent_type, fragment.selection_set.selections)

    def _is_skipped(self, node: FieldNode | FragmentSpreadNode | InlineFragmentNode) -> bool:
        skip = get_directive_values(GraphQLSkipDirective, node, self._variables)
        include = get_directive_values(GraphQLIncludeDirective, node, self._variables)
        return bool(skip and skip["if"]) or bool(include and not include["if"])

    def _plan_field(
        self, parent_type: GraphQLObjectType, response_key: str, nodes: list[FieldNode]
    ) -> FieldPlan:
        """Return the plan for one selected field: its arguments, its resolver and its subfields by type."""
        name = nodes[0].name.value
        definition = TypeNameMetaFieldDef if name == "__typename" else parent_type.fields.get(name)
        if definition is None:
            raise ApiError(f"The sandbox does not support the introspection field {name}.")
        args = get_argument_values(definition, nodes[0], self._variables) if definition.args else {}
        _validate_list_sizes(args, (name,))
        context = FieldContext(
            self._bulk,
            self._shop,
            self._shop.options,
            self._now,
            self._document.is_mutation,
            args,
            self._get_idempotency_key(nodes[0]),
        )
        named_type = get_named_type(definition.type)
        selections = [
            child for node in nodes if node.selection_set for child in node.selection_set.selections
        ]
        subfields_by_type = {
            object_type.name: self.plan_selections(object_type, selections)
            for object_type in self._list_object_types(named_type)
        }
        if name in SINGLE_PRODUCT_ROOT_FIELDS and parent_type is self.schema.query_type:
            for subfield in subfields_by_type["Product"]:
                if subfield.name == "variants":
                    subfield.max_page_size = MAX_VARIANTS
        resolver = RESOLVERS.get(f"{parent_type.name}.{name}")
        return FieldPlan(
            response_key,
            name,
            parent_type.name,
            definition.type,
            named_type,
            resolver,
            context,
            subfields_by_type,
        )

    def _get_idempotency_key(self, node: FieldNode) -> str | None:
        if not node.directives:
            return None
        directive = self.schema.get_directive("idempotent")
        assert directive is not None
        return (get_directive_values(directive, node, self._variables) or {}).get("key")

    def _list_object_types(self, named_type: GraphQLNamedType) -> Sequence[GraphQLObjectType]:
        """Return the object types that a value of `named_type` can have; none for a scalar or an enum."""
        if isinstance(named_type, GraphQLInterfaceType):
            return self.schema.get_possible_types(named_type)
        return [named_type] if isinstance(named_type, GraphQLObjectType) else []


def _validate_list_sizes(value: Any, path: FieldPath) -> None:
    """Raise `ApiError` if any list nested in the argument `value` exceeds Shopify's size limit."""
    if isinstance(value, dict):
        for name, nested_value in value.items():
            if isinstance(nested_value, dict | list):
                _validate_list_sizes(nested_value, (*path, name))
    elif isinstance(value, list):
        limit = MAX_VARIANTS if path in LONG_LIST_PATHS else MAX_LIST_ITEMS
        if len(value) > limit:
            message = f"The input array size of {len(value)} is greater than the maximum allowed of {limit}."
            raise ApiError(message, "MAX_INPUT_SIZE_EXCEEDED", path)
        for item in value:
            _validate_list_sizes(item, path)

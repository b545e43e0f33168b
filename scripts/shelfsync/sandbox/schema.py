"""The sandbox's GraphQL schema, its scalar types, and the parsing and validation of documents."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from re import fullmatch
from typing import Any

from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    GraphQLError,
    GraphQLSchema,
    OperationDefinitionNode,
    OperationType,
    build_schema,
    get_operation_ast,
    parse,
    validate,
)

from shelfsync.sandbox.errors import ApiError


@dataclass(frozen=True, slots=True, eq=False)
class Document:
    """A validated GraphQL operation, and its fragments by name."""

    operation: OperationDefinitionNode
    fragments: dict[str, FragmentDefinitionNode]

    @property
    def name(self) -> str | None:
        return self.operation.name.value if self.operation.name else None

    @property
    def is_mutation(self) -> bool:
        return self.operation.operation is OperationType.MUTATION

    @property
    def root_fields(self) -> tuple[str, ...]:
        selections = self.operation.selection_set.selections
        return tuple(node.name.value for node in selections if isinstance(node, FieldNode))


def _parse_decimal(value: Any) -> Decimal:
    if not fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", str(value)):
        raise GraphQLError(f"invalid decimal {value!r}")
    return Decimal(str(value))


def _format_decimal(amount: Decimal) -> str:
    """Format a `Decimal`, which unlike `Money` has no trailing zeros: 1.20 is "1.2", and 3 is "3.0"."""
    digits = f"{amount.normalize():f}"
    return digits if "." in digits else f"{digits}.0"


@lru_cache(maxsize=4096)
def _format_timestamp(epoch_seconds: int) -> str:
    return datetime.fromtimestamp(epoch_seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


SCALAR_SERIALIZERS: dict[str, Any] = {
    "Money": "{:.2f}".format,
    "Decimal": _format_decimal,
    "DateTime": lambda seconds: _format_timestamp(int(seconds)),
    "UnsignedInt64": str,
}


@cache
def load_schema() -> GraphQLSchema:
    """Build the schema from the .graphql files of this package."""
    paths = sorted(Path(__file__).parent.glob("*.graphql"))
    schema = build_schema("\n".join(path.read_text(encoding="utf-8") for path in paths))
    for name in ("Money", "Decimal"):
        scalar: Any = schema.type_map[name]
        scalar.parse_value = scalar.coerce_input_value = _parse_decimal
    return schema


@lru_cache(maxsize=512)
def load_document(document_text: str, operation_name: str | None = None) -> Document:
    """Parse and validate `document_text`, and select its operation. Raise `ApiError` if it is invalid."""
    try:
        tree = parse(document_text, no_location=True)
    except GraphQLError as error:
        raise ApiError(error.message) from error
    validation_errors = validate(load_schema(), tree)
    if validation_errors:
        raise ApiError(" ".join(error.message for error in validation_errors))
    operation = get_operation_ast(tree, operation_name)
    if operation is None:
        raise ApiError(
            f"No operation named {operation_name!r}" if operation_name else "An operation name is required"
        )
    fragments = {
        node.name.value: node for node in tree.definitions if isinstance(node, FragmentDefinitionNode)
    }
    return Document(operation, fragments)

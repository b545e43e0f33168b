"""Validate shelfsync's GraphQL documents and the sandbox's schema against Shopify's published schema.

Usage: python .ci/check_schema.py SCHEMA.json.gz
"""

import gzip
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from graphql import (
    GraphQLEnumType,
    GraphQLError,
    GraphQLField,
    GraphQLInputObjectType,
    GraphQLInterfaceType,
    GraphQLObjectType,
    GraphQLSchema,
    NoDeprecatedCustomRule,
    build_client_schema,
    is_introspection_type,
    is_required_argument,
    is_specified_directive,
    parse,
    specified_rules,
    validate,
)

# Deprecated members that are used on purpose. docs/architecture.md gives the reason.
ALLOWED_DEPRECATIONS = (
    "Mutation.productDeleteMedia",
    "ProductVariant.barcode",
    "ProductVariantSetInput.barcode",
    "ProductVariantsBulkInput.barcode",
)


def is_allowed_deprecation(message: str) -> bool:
    """Return whether `message` reports a member of `ALLOWED_DEPRECATIONS`."""
    return any(f" {member} is deprecated" in f" {message}" for member in ALLOWED_DEPRECATIONS)


def find_document_problems(
    shopify_schema: GraphQLSchema, documents: Iterable[tuple[str, str]]
) -> Iterator[str]:
    """Yield a message for each validation error or deprecated usage in the (name, text) `documents`."""
    for name, text in documents:
        try:
            errors = validate(shopify_schema, parse(text), [*specified_rules, NoDeprecatedCustomRule])
        except GraphQLError as error:
            errors = [error]
        yield from (f"{name}: {error.message}" for error in errors)


def find_schema_problems(shopify_schema: GraphQLSchema, sandbox_schema: GraphQLSchema) -> Iterator[str]:
    """Yield a message for each part of the sandbox's schema that Shopify's lacks or defines differently."""
    for name, sandbox_type in sandbox_schema.type_map.items():
        shopify_type = shopify_schema.type_map.get(name)
        if shopify_type is None:
            yield f"{name} is not in Shopify's schema"
        elif type(shopify_type) is not type(sandbox_type):
            yield f"{name} is a different kind of type in Shopify's schema"
        elif not is_introspection_type(sandbox_type):
            yield from _compare_types(name, sandbox_type, shopify_type)
    for directive in sandbox_schema.directives:
        shopify_directive = shopify_schema.get_directive(directive.name)
        if is_specified_directive(directive):
            continue
        if shopify_directive is None:
            yield f"@{directive.name} is not in Shopify's schema"
        else:
            yield from _compare_inputs(f"@{directive.name}", directive.args, shopify_directive.args)


def _compare_types(name: str, sandbox_type: Any, shopify_type: Any) -> Iterator[str]:
    if isinstance(sandbox_type, GraphQLEnumType):
        yield from _compare_members(name, sandbox_type.values, shopify_type.values)
    elif isinstance(sandbox_type, GraphQLInputObjectType):
        yield from _compare_inputs(name, sandbox_type.fields, shopify_type.fields)
    elif isinstance(sandbox_type, GraphQLObjectType | GraphQLInterfaceType):
        yield from _compare_members(name, sandbox_type.fields, shopify_type.fields)
        shopify_interface_names = {interface.name for interface in shopify_type.interfaces}
        for interface in sandbox_type.interfaces:
            if interface.name not in shopify_interface_names:
                yield f"{name} does not implement {interface.name} in Shopify's schema"


def _compare_members(
    parent_name: str, sandbox_members: Mapping[str, Any], shopify_members: Mapping[str, Any]
) -> Iterator[str]:
    """Yield the mismatches among fields, arguments, input fields or enum values."""
    for name, member in sandbox_members.items():
        qualified_name = f"{parent_name}.{name}"
        shopify_member = shopify_members.get(name)
        if shopify_member is None:
            yield f"{qualified_name} is not in Shopify's schema"
            continue
        if shopify_member.deprecation_reason is not None:
            yield f"{qualified_name} is deprecated: {shopify_member.deprecation_reason}"
        if hasattr(member, "type") and str(member.type) != str(shopify_member.type):
            yield f"{qualified_name} is {member.type}, but {shopify_member.type} in Shopify's schema"
        if isinstance(member, GraphQLField):
            yield from _compare_inputs(qualified_name, member.args, shopify_member.args)


def _compare_inputs(
    parent_name: str, sandbox_members: Mapping[str, Any], shopify_members: Mapping[str, Any]
) -> Iterator[str]:
    """Yield the mismatches among arguments or input fields, including required ones that are missing."""
    yield from _compare_members(parent_name, sandbox_members, shopify_members)
    for name, shopify_input in shopify_members.items():
        if is_required_argument(shopify_input) and not (
            name in sandbox_members and is_required_argument(sandbox_members[name])
        ):
            yield f"{parent_name}.{name} is required in Shopify's schema"


def read_schema(path: Path) -> GraphQLSchema:
    """Build a schema from the gzipped introspection result at `path`."""
    introspection = json.loads(gzip.decompress(path.read_bytes()))
    return build_client_schema(introspection.get("data", introspection), assume_valid=True)


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print(__doc__, file=sys.stderr)
        return 2
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))
    from shelfsync.resources.products.remote_content import iter_field_documents
    from shelfsync.sandbox.schema import load_schema
    from shelfsync.shopify.documents import iter_all_documents

    shopify_schema = read_schema(Path(arguments[0]))
    documents = [*iter_all_documents(), *iter_field_documents()]
    problems = [*find_document_problems(shopify_schema, documents)]
    problems += [f"sandbox: {problem}" for problem in find_schema_problems(shopify_schema, load_schema())]
    problems = [problem for problem in problems if not is_allowed_deprecation(problem)]
    if not documents:
        problems.append("shelfsync has no GraphQL documents to validate")
    print("\n".join(problems) or f"{len(documents)} documents and the sandbox's schema agree with Shopify's.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

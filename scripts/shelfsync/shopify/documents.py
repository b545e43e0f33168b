"""Loads the GraphQL documents in `graphql/`, one operation per file, and derives variants of them."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from shelfsync.shopify.ids import format_gid

GRAPHQL_DIRECTORY = Path(__file__).with_name("graphql")
_MUTATION = re.compile(r"mutation (\w+)\((.*?)\)\s*\{(.*)\}", re.DOTALL)
_INLINE_FRAGMENT = re.compile(r"\.\.\. on \w+ \{")
_VARIABLE = re.compile(r"\$\w+")
_INVENTORY_LEVEL_LINE = re.compile(r"^.*\bat0: inventoryLevel.*$", re.MULTILINE)
_CONNECTION = re.compile(r"(\w+)(?:\(([^()]*)\))?\s*\{\s*edges\b")


@cache
def load_document(operation_name: str) -> str:
    """Return the text of the operation `operation_name`, without its comments."""
    lines = (GRAPHQL_DIRECTORY / f"{operation_name}.graphql").read_text("utf-8").splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith("#")).strip()


def extend_nodes_query(operation_name: str, selection: str) -> str:
    """Return a `nodes` query with `selection` added to its first inline fragment."""
    document = load_document(operation_name)
    if not selection:
        return document
    return _INLINE_FRAGMENT.sub(lambda match: f"{match[0]} {selection}", document, count=1)


def build_aliased_mutation(mutation_name: str, alias_count: int) -> str:
    """Return a document that runs the mutation `alias_count` times. Alias `m3` takes `$input_3`."""
    match = _MUTATION.fullmatch(load_document(mutation_name))
    assert match, f"{mutation_name} is not a plain mutation"
    _, declarations, field = match.groups()

    def suffix_variables(text: str, index: int) -> str:
        return _VARIABLE.sub(rf"\g<0>_{index}", text.strip())

    variables = ", ".join(suffix_variables(declarations, index) for index in range(alias_count))
    fields = "\n".join(f"m{index}: {suffix_variables(field, index)}" for index in range(alias_count))
    return f"mutation {mutation_name}({variables}) {{\n{fields}\n}}"


def build_labelled_mutation(mutation_name: str, label: str) -> str:
    """Return the mutation with `label` appended to its operation name.

    Shopify returns a bulk operation's text but accepts no client key, so the name has to identify it.
    """
    return load_document(mutation_name).replace(
        f"mutation {mutation_name}", f"mutation {mutation_name}_{label}", 1
    )


def build_variant_export_query(location_ids: Sequence[str]) -> str:
    """Return the bulk query that exports all variants with their inventory levels at `location_ids`.

    A bulk query takes no variables, so the ids are written into the text.
    The level at `location_ids[index]` has the alias `at{index}`, as an id need not be a valid GraphQL name.
    """

    def repeat_per_location(line: re.Match[str]) -> str:
        return "\n".join(
            line[0]
            .replace("at0", f"at{index}")
            .replace('"gid://shopify/Location/0"', json.dumps(format_gid("Location", location_id)))
            for index, location_id in enumerate(location_ids)
        )

    return _INVENTORY_LEVEL_LINE.sub(repeat_per_location, load_document("ExportVariants"))


def build_paginated_query(bulk_query: str) -> str:
    """Convert `bulk_query` to a regular query with `$first` and `$after` on its outermost connection."""
    outermost_arguments = iter(["first: $first, after: $after"])

    def add_pagination(connection: re.Match[str]) -> str:
        arguments = ", ".join(filter(None, (next(outermost_arguments, "first: 250"), connection[2])))
        return f"{connection[1]}({arguments}) {{ pageInfo {{ hasNextPage endCursor }} edges"

    return _CONNECTION.sub(add_pagination, bulk_query).replace("{", "($first: Int!, $after: String) {", 1)


def iter_all_documents() -> Iterator[tuple[str, str]]:
    """Yield (name, text) for each document that can be sent, for validation against Shopify's schema."""
    for path in sorted(GRAPHQL_DIRECTORY.glob("*.graphql")):
        name = path.stem
        yield name, load_document(name)
        if load_document(name).startswith("mutation"):
            yield f"{name}, aliased", build_aliased_mutation(name, 2)
            yield f"{name}, labelled", build_labelled_mutation(name, "0a1b")
        elif name.startswith("Export"):
            yield f"{name}, paged", build_paginated_query(load_document(name))
    yield "ExportVariants, two locations", build_variant_export_query(["1", "a-B"])

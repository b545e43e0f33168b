"""Evaluates XPath-like column paths on nodes, the common representation of XML and JSON.

A node is a string, or a dict from names to nodes or lists of nodes. An attribute's name starts with `@`.
A lineage is a list of a node's ancestors, outermost first, followed by the node itself.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from shelfsync.config.feeds import LIST_SEPARATOR
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.numbers import format_unambiguous_number, parse_quantity

Node = Any
# The key of the text of an element that also has attributes or children.
TEXT_KEY = "#text"
WILDCARD_STEP = "*"
# The key of the name of a node that a wildcard matched.
NODE_NAME_KEY = "@key"
# In `price | ../price`, the second path applies to a record in which the first is blank.
FALLBACK_SEPARATOR = " | "
MAX_LEAVES = 2000
# Each leaf's path repeats the names of its ancestors.
MAX_LEAF_PATH_LENGTH = 500

_PREDICATE_REGEX = r"""\[((?:[^\]'"]|'[^']*'|"[^"]*")*)\]"""
_STEP_PATTERN = re.compile(rf"([^/\[\]]+)((?:{_PREDICATE_REGEX})*)")
_EQUALITY_PATTERN = re.compile(r"""(.+?)\s*=\s*(?:'(.*)'|"(.*)"|(.*))""")
_SUM_PATTERN = re.compile(r"sum\((.+)\)")

_NodeFilter = Callable[[list[Node]], list[Node]]


class _PathStep(NamedTuple):
    name: str
    # The name without a namespace prefix, and without the `@` that JSON keys lack.
    local_name: str
    predicates: list[_NodeFilter]


class PathColumn:
    """A column such as `Price[Type='02']/Amount`, `../Name` or `sum(Stock/@qty)`."""

    def __init__(self, path: str) -> None:
        self.path = path
        path, _, fallback_path = path.partition(FALLBACK_SEPARATOR)
        self._fallback = PathColumn(fallback_path) if fallback_path else None
        sum_match = _SUM_PATTERN.fullmatch(path)
        self._is_sum = sum_match is not None
        inner_path = sum_match[1] if sum_match else path
        self._relative_path = re.sub(r"\A(\.\./)+", "", inner_path)
        # How many levels above the record the path starts, and the most of all its alternatives.
        self._own_levels = (len(inner_path) - len(self._relative_path)) // len("../")
        self.parent_levels: int = max(self._own_levels, self._fallback.parent_levels if self._fallback else 0)
        # The key under which the record would hold this column as a direct child.
        self.record_key = self.path if self._fallback else None if self._own_levels else self._relative_path
        # The records of one parent share its cell, which may be long or expensive to find.
        self._last_node: Node = None
        self._last_cell: str | None = None

    def read_cell(self, lineage: Sequence[Node]) -> str | None:
        """Return the column's text for the record `lineage[-1]`, or None if no node matches."""
        cell = self._read_own_cell(lineage)
        if self._fallback and not (cell and cell.strip()):
            return self._fallback.read_cell(lineage) or cell
        return cell

    def _read_own_cell(self, lineage: Sequence[Node]) -> str | None:
        if self._own_levels >= len(lineage):
            return None
        node = lineage[-1 - self._own_levels]
        if node is not self._last_node:
            self._last_node, self._last_cell = node, self._find_cell(node)
        return self._last_cell

    def _find_cell(self, node: Node) -> str | None:
        nodes = find_nodes(node, self._relative_path)
        if not nodes:
            return None
        if len(nodes) == 1:
            return get_node_text(nodes[0])
        return _sum_node_texts(nodes) if self._is_sum else join_node_texts(nodes)

    def get_default_cell(self) -> str:
        """Return the cell of a record in which no node matches."""
        return "0" if self._is_sum else ""


def find_nodes(node: Node, path: str) -> list[Node]:
    """Return the nodes at `path` below `node`."""
    if type(node) is dict and path in node:
        return convert_to_node_list(node[path])
    steps = _parse_path(path)
    # Most lookups are for an optional element that the node lacks.
    if steps and (type(node) is not dict or (steps[0].name not in node and steps[0].local_name not in node)):
        return []
    nodes = [node]
    for step in steps:
        nodes = [child for parent in nodes for child in _find_children(parent, step)]
    return nodes


def find_first_text(node: Node, *paths: str) -> str:
    """Return the first non-blank text at any of `paths`, stripped, or "" if there is none."""
    for path in paths:
        for match in find_nodes(node, path):
            text = (match if type(match) is str else get_node_text(match)).strip()
            if text:
                return text
    return ""


def get_node_text(node: Node) -> str:
    """Return the node's own text, or the joined texts of a list of nodes."""
    if type(node) is str:
        return node
    if type(node) is list:
        return join_node_texts(node)
    return get_node_text(node.get(TEXT_KEY, ""))


def join_node_texts(nodes: list[Node]) -> str:
    """Return the distinct non-blank texts of `nodes`, joined by `LIST_SEPARATOR`."""
    return LIST_SEPARATOR.join(dict.fromkeys(filter(None, (get_node_text(node).strip() for node in nodes))))


def get_leaf_texts_by_path(node: Node, excluded_name: str | None = None) -> dict[str, list[str]]:
    """Return the texts below `node` by path, up to `MAX_LEAVES` paths, skipping the child `excluded_name`."""
    texts_by_path: dict[str, list[str]] = {}
    if type(node) is dict:
        _collect_leaf_texts(node, "", texts_by_path, excluded_name)
    return texts_by_path


def is_flat_node(node: Node) -> bool:
    """Return whether `node` is a dict whose children are all single strings."""
    is_small_dict = type(node) is dict and len(node) <= MAX_LEAVES
    return is_small_dict and TEXT_KEY not in node and {*map(type, node.values())} == {str}


def _collect_leaf_texts(
    parent: dict[str, Node], prefix: str, texts_by_path: dict[str, list[str]], excluded_name: str | None
) -> None:
    for name, value in parent.items():
        if name in (TEXT_KEY, excluded_name) or len(texts_by_path) >= MAX_LEAVES:
            continue
        if len(prefix) + len(name) > MAX_LEAF_PATH_LENGTH:
            continue
        for child in value if type(value) is list else (value,):
            if type(child) is not dict or TEXT_KEY in child:
                text = child if type(child) is str else get_node_text(child)
                texts_by_path.setdefault(prefix + name, []).append(text)
            if type(child) is dict:
                if TEXT_KEY in child:
                    # The child elements of a text are its markup, so only the attributes are leaves.
                    child = {key: attribute for key, attribute in child.items() if key[:1] == "@"}
                _collect_leaf_texts(child, f"{prefix}{name}/", texts_by_path, None)


def parse_record_path(records_setting: str) -> tuple[str, ...]:
    """Return the steps of the `records` setting, which is written like `/shop/item` or `$.items[*]`."""
    if records_setting.startswith("$"):
        steps = records_setting[1:].replace("[*]", "").split(".")
    else:
        steps = records_setting.split("/")
    return tuple(filter(None, steps))


def is_step_match(name: str, step: str) -> bool:
    """Return whether `step` selects a node called `name`, ignoring the step's namespace prefix."""
    return step in (name, WILDCARD_STEP) or step.rpartition(":")[2] == name


def iter_lineages(lineage: list[Node], steps: Sequence[str]) -> Iterator[list[Node]]:
    """Yield the lineage of each node at `steps` below `lineage[-1]`."""
    if not steps:
        yield lineage
    elif type(lineage[-1]) is dict:
        for name, value in lineage[-1].items():
            if is_step_match(name, steps[0]) and name[:1] not in "@#":
                for child in convert_to_node_list(value):
                    yield from iter_lineages([*lineage, attach_node_name(child, name, steps[0])], steps[1:])


def attach_node_name(node: Node, name: str, step: str) -> Node:
    """Return `node` with `name` under `NODE_NAME_KEY` if `step` is a wildcard. The name may be the SKU."""
    if step != WILDCARD_STEP:
        return node
    children = node if type(node) is dict else {TEXT_KEY: get_node_text(node)}
    return {NODE_NAME_KEY: name, **children}


def convert_to_node_list(value: Node) -> list[Node]:
    """Return `value`, which is a node or a list of nodes, as a list."""
    return value if type(value) is list else [value]


def _find_children(parent: Node, step: _PathStep) -> list[Node]:
    if type(parent) is not dict:
        return []
    value = parent.get(step.name)
    children = convert_to_node_list(parent.get(step.local_name, []) if value is None else value)
    for predicate in step.predicates:
        children = predicate(children)
    return children


@cache
def _parse_path(path: str) -> list[_PathStep]:
    steps = []
    for name, predicates_text, _ in _STEP_PATTERN.findall(path):
        if name != ".":
            predicates = list(map(_compile_predicate, re.findall(_PREDICATE_REGEX, predicates_text)))
            steps.append(_PathStep(name, name.rpartition(":")[2].removeprefix("@"), predicates))
    return steps


def _compile_predicate(predicate: str) -> _NodeFilter:
    """Return a filter by position (`[2]`), by a child's text (`[Type='02']`) or presence (`[Type]`)."""
    if re.fullmatch("[1-9][0-9]{0,5}", predicate):
        position = int(predicate)
        return lambda nodes: nodes[position - 1 : position]
    equality = _EQUALITY_PATTERN.fullmatch(predicate.strip())
    if equality is None:
        return lambda nodes: [node for node in nodes if find_nodes(node, predicate)]
    path = equality[1]
    expected_text = equality[2] or equality[3] or equality[4] or ""
    return lambda nodes: [
        node
        for node in nodes
        if any(get_node_text(match).strip() == expected_text for match in find_nodes(node, path))
    ]


def _sum_node_texts(nodes: list[Node]) -> str:
    """Return the sum of the nodes' quantities, or their texts joined by " + " if one is not a number."""
    texts = list(filter(None, (get_node_text(node).strip() for node in nodes)))
    try:
        return format_unambiguous_number(sum(map(parse_quantity, texts), Decimal(0)))
    except ParseError:
        return " + ".join(texts)

"""Turns name and value pairs in XML and JSON, such as `<param name="Size">L</param>`, into column paths."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from shelfsync.core.parsing.cells import normalize_header
from shelfsync.feeds.formats.paths import TEXT_KEY, Node, convert_to_node_list

MAX_PARAMETER_PATHS = 40
_MAX_DEPTH = 3
# These characters would end the label in a path or in a template.
_LABEL_PATTERN = re.compile(r"[^'\"{}\[\]|\n]{1,60}")
_LABELLED_PATH_PATTERN = re.compile(r"[^\[]+\[[^\]=]+='([^']+)'\](/[^/]+)?")


def list_parameter_paths(records: Iterable[Node]) -> list[str]:
    """Return a path such as `param[@name='Size']` for each of the most frequent parameters of `records`."""
    path_counts = Counter(path for record in records for path in _iter_parameter_paths(record, ""))
    paths_by_key: dict[str, str] = {}
    for path, _ in path_counts.most_common(MAX_PARAMETER_PATHS):
        paths_by_key.setdefault(normalize_header(path), path)
    return list(paths_by_key.values())


def get_path_label(path: str) -> str | None:
    """Return the name of the parameter that `path` selects, or None for any other path or header."""
    match = _LABELLED_PATH_PATTERN.fullmatch(path)
    return match[1] if match else None


def _iter_parameter_paths(node: Node, prefix: str) -> Iterator[str]:
    if type(node) is not dict or prefix.count("/") >= _MAX_DEPTH:
        return
    for name, value in node.items():
        for child in convert_to_node_list(value):
            if type(child) is not dict:
                continue
            name_key = next((key for key in child if key.lower().endswith("name")), None)
            value_key = next((key for key in child if key.lower().endswith(("val", "value", TEXT_KEY))), None)
            label = child.get(name_key)
            if value_key and type(label) is str and _LABEL_PATTERN.fullmatch(label.strip()):
                value_step = "" if value_key == TEXT_KEY else f"/{value_key}"
                yield f"{prefix}{name}[{name_key}='{label.strip()}']{value_step}"
            else:
                yield from _iter_parameter_paths(child, f"{prefix}{name}/")

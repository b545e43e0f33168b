"""Applies `[feeds.NAME.transforms]` to cells. Stored rows keep the supplier's values."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from shelfsync.config.feeds import LIST_SEPARATOR, TEXT_FIELDS, Feed, parse_column_reference
from shelfsync.config.transforms import VALUE_PLACEHOLDER, TransformStep
from shelfsync.core.parsing.cells import clean_code_cell, clean_text_cell, normalize_header
from shelfsync.core.parsing.text import repair_text
from shelfsync.feeds.columns import build_cell_keys, list_column_indexes

# In these fields a cell can have several values, each of which is transformed separately.
_VALUE_SEPARATOR_BY_FIELD = {
    # A URL can contain a comma, as in `/w_400,h_300/`, but a file extension ends it.
    "image": re.compile(
        r"[\s,;|]+(?=https?://)|\s*[;|\n]\s*|(?:(?<=\.\w{3})|(?<=\.jpeg)|(?<=\.webp))\s*,\s*", re.IGNORECASE
    ),
    "tags": re.compile(r"\s*[,;]\s*"),
}


class AppliedStep(NamedTuple):
    """One application of a step, for `explain`."""

    # The step's key in `transforms`.
    target: str
    operation: str
    input_text: str
    output_text: str


class _CompiledStep:
    def __init__(self, target: str, settings: TransformStep) -> None:
        self.target = target
        self.operation = "replace" if settings.replace else "template" if settings.template else "map"
        self._settings = settings
        self._entries = settings.map if isinstance(settings.map, dict) else {}

    @cached_property
    def _entries_by_normalized_key(self) -> dict[str, str | int]:
        return {normalize_header(key): value for key, value in reversed(self._entries.items())}

    def transform_text(self, text: str) -> str:
        """Return the rewritten `text`. Only a map can change a blank one."""
        if self._entries:
            if text in self._entries:
                return str(self._entries[text])
            return str(self._entries_by_normalized_key.get(normalize_header(repair_text(text)), text))
        if text and self._settings.replace:
            return re.sub(*self._settings.replace, text).strip()
        if text and self._settings.template:
            return self._settings.template.replace(VALUE_PLACEHOLDER, text)
        return text


class CellTransformer:
    """Rewrites the cells of a file with `headers`: first by the steps of the column, then of the field."""

    def __init__(self, feed: Feed, headers: Sequence[str]) -> None:
        cell_keys = build_cell_keys(headers)
        self._steps_by_field: dict[str, list[_CompiledStep]] = {}
        self._steps_by_cell_key: dict[str, list[_CompiledStep]] = {}
        for target, settings in feed.transforms.items():
            steps = [_CompiledStep(target, step_settings) for step_settings in settings]
            if target in feed.columns:
                self._steps_by_field[target] = steps
                continue
            for index in list_column_indexes([parse_column_reference(target)], headers):
                self._steps_by_cell_key.setdefault(cell_keys[index], []).extend(steps)

    def transform_cell(
        self, cell: str, cell_key: str, field: str = "", trace: list[AppliedStep] | None = None
    ) -> str:
        """Return `cell` as the value of `field`, which is blank for an unmapped column.

        Each step is appended to `trace`. The SKU can span columns, so see `transform_sku` for its own steps.
        """
        column_steps = self._steps_by_cell_key.get(cell_key)
        field_steps = None if field == "sku" else self._steps_by_field.get(field)
        if not (column_steps or field_steps):
            return cell
        clean_cell: Callable[[str], str] = clean_code_cell
        if field in TEXT_FIELDS or not field:
            clean_cell = clean_text_cell
        text = clean_cell(cell)
        steps = [*(column_steps or ()), *(field_steps or ())]
        if text and field in _VALUE_SEPARATOR_BY_FIELD:
            values = filter(None, _VALUE_SEPARATOR_BY_FIELD[field].split(text))
            return LIST_SEPARATOR.join(filter(None, [_apply_steps(steps, value, trace) for value in values]))
        return _apply_steps(steps, text, trace)

    def transform_sku(self, sku: str, trace: list[AppliedStep] | None = None) -> str:
        """Return `sku`, whose cells have been joined, after the steps of the field `sku`."""
        return _apply_steps(self._steps_by_field.get("sku", ()), sku, trace)


def _apply_steps(steps: Sequence[_CompiledStep], text: str, trace: list[AppliedStep] | None) -> str:
    for step in steps:
        input_text, text = text, step.transform_text(text)
        if trace is not None:
            trace.append(AppliedStep(step.target, step.operation, input_text, text))
    return text

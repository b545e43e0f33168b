"""Formats contents and their differences for reports, by way of the field table."""

from collections.abc import Mapping
from typing import NamedTuple

from shelfsync.model.product_content import FieldValue, SkuContent
from shelfsync.resources.products import content_diff, fields
from shelfsync.resources.products.content_diff import Command
from shelfsync.resources.products.variant_options import format_option_values, get_populated_options


class TextDiff(NamedTuple):
    """The old and the new text of a field or a flag. A blank value is ""."""

    name: str
    # None if the write replaces a remote value that has not been read.
    old: str | None
    new: str


def format_value(key: str, value: FieldValue | None) -> str:
    """Return a value of the field `key` as text, or "" if it is blank."""
    return fields.get_field_spec(key).format_value(value)


def format_field(content: SkuContent, key: str) -> str:
    """Return the field `key` of `content` as text, or "" if it is blank."""
    return format_value(key, content.get_value(key))


def format_variant_options(content: SkuContent) -> str:
    """Return the variant's populated options, as in "Size: M, Colour: Red"."""
    return format_option_values(get_populated_options(fields.OPTIONS.get_value(content) or []))


def is_variant_attribute(name: str) -> bool:
    """Return whether the `TextDiff` called `name` applies to one variant, as opposed to its product."""
    return fields.is_variant_field(name) or name in (Command.RETIRE_VARIANT, Command.SORT_OPTION_VALUES)


def is_text_of_field(content: SkuContent, key: str, text: str) -> bool:
    """Return whether `text`, a remote value from the write history, is the value of `key` in `content`."""
    value = content.get_value(key)
    if isinstance(value, str):
        return fields.get_field_spec(key).are_values_equal(text, value)
    return text == format_value(key, value)


def list_changed_names(old: SkuContent, new: SkuContent) -> list[str]:
    """Return the sorted names of the fields and flags that differ between two contents."""
    commands = content_diff.list_pending_commands(old, new)
    return sorted([*content_diff.list_changed_keys(old, new), *(command.value for command in commands)])


def list_text_diffs(
    old: SkuContent, new: SkuContent, replaced_texts: Mapping[str, str], written_texts: Mapping[str, str]
) -> list[TextDiff]:
    """Return what a write from `old` to `new` changes, sorted by name. Sorting option values is omitted.

    `replaced_texts` and `written_texts` are the `texts` of the write's old and new value. They take
    precedence over the contents.
    """
    unread_keys = content_diff.get_keys_to_recheck(old, new) - replaced_texts.keys()
    diffs = []
    for key in content_diff.list_pending_keys(old, new):
        old_text = None if key in unread_keys else replaced_texts.get(key, format_field(old, key))
        diffs.append(TextDiff(key, old_text, written_texts.get(key, format_field(new, key))))
    flags = (
        (Command.SET_ARCHIVED, old.is_archived, new.is_archived),
        (Command.RETIRE_VARIANT, old.variant.is_retired, new.variant.is_retired),
    )
    for command, old_flag, new_flag in flags:
        if old_flag != new_flag:
            diffs.append(TextDiff(command.value, "yes" if old_flag else "", "yes" if new_flag else ""))
    return sorted(diffs, key=lambda diff: diff.name)

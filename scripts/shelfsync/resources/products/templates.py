"""Renders templates such as `{title} ({condition})` into titles and tags."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import filterfalse

from shelfsync.config.products import TEMPLATE_PLACEHOLDER_PATTERN
from shelfsync.core.parsing.text import format_plain_field
from shelfsync.resources.products.authors import parse_author_names

MAX_TAGS = 250

# Tags with this prefix control the sync, so a feed must not set them.
_RESERVED_TAG_PREFIX = "shelfsync-"
# Stands for a placeholder whose value is blank.
_BLANK_MARKER = "\0"
_BLANK_WITH_SEPARATOR = re.compile(r"(?<![^(\[])(\0[\s,:|/–-]*)+|[\s,:|/–-]*\0")
_EMPTY_BRACKETS = re.compile(r"\s*(\(\)|\[\])")
_UMLAUT_TRANSLITERATIONS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})

PlaceholderResolver = Callable[[str], str]


@cache
def list_placeholders(template: str) -> tuple[str, ...]:
    """Return the names of the placeholders in `template`, in order."""
    return tuple(TEMPLATE_PLACEHOLDER_PATTERN.findall(template))


def render_template(template: str, get_value: PlaceholderResolver) -> str:
    """Return `template` with each placeholder replaced by `get_value(name)`.

    A blank value also removes the separator next to it, and any brackets that it leaves empty.
    """
    if name := _get_sole_placeholder(template):
        return get_value(name).strip()
    parts = list(_split_template(template, *filterfalse(get_value, list_placeholders(template))))
    parts[1::2] = map(get_value, parts[1::2])
    return "".join(parts).strip()


def render_tags(templates: Sequence[str], get_value: PlaceholderResolver) -> list[str]:
    """Return the sorted tags that `templates` produce. Like Shopify, treat tags as case-insensitive."""
    tags_by_key: dict[str, str] = {}
    for template in templates:
        tags_by_key |= _render_clean_tags(template, *map(get_value, list_placeholders(template)))
    return sorted(tags_by_key.values())[:MAX_TAGS]


def build_slug(text: str) -> str:
    """Return the words of `text` in lower case, without diacritics, joined by hyphens."""
    decomposed_text = unicodedata.normalize("NFKD", text.casefold().translate(_UMLAUT_TRANSLITERATIONS))
    base_text = "".join(character for character in decomposed_text if not unicodedata.combining(character))
    return "-".join(re.findall(r"[^\W_]+", base_text))


@cache
def _get_sole_placeholder(template: str) -> str | None:
    """Return the placeholder's name if `template` consists of nothing else, as most templates do."""
    match = TEMPLATE_PLACEHOLDER_PATTERN.fullmatch(template)
    return match[1] if match else None


@cache
def _split_template(template: str, *blank_names: str) -> tuple[str, ...]:
    """Return `template` without `blank_names`, as alternating literal texts and placeholder names."""
    marked_template = TEMPLATE_PLACEHOLDER_PATTERN.sub(
        lambda match: _BLANK_MARKER if match[1] in blank_names else match[0], template
    )
    reduced_template = _EMPTY_BRACKETS.sub("", _BLANK_WITH_SEPARATOR.sub("", marked_template))
    return tuple(TEMPLATE_PLACEHOLDER_PATTERN.split(reduced_template))


@lru_cache(maxsize=10_000)
def _render_clean_tags(template: str, *values: str) -> dict[str, str]:
    """Return the valid tags of one template by casefolded tag. Cached, as authors and subjects recur."""
    values_by_name = defaultdict(str, zip(list_placeholders(template), values, strict=True))
    raw_tags = _render_raw_tags(template, values_by_name.__getitem__)
    tags = (format_plain_field(" ".join(tag.split())) for tag in raw_tags)
    return {
        tag.casefold(): tag for tag in tags if tag and not tag.casefold().startswith(_RESERVED_TAG_PREFIX)
    }


def _render_raw_tags(template: str, get_value: PlaceholderResolver) -> list[str]:
    """Return a tag for each item of a sole placeholder, or else one tag if no placeholder is blank."""
    if template == "{author}":
        return parse_author_names(get_value("author"))
    if name := _get_sole_placeholder(template):
        return re.split("[,;]", get_value(name))
    if not all(map(get_value, list_placeholders(template))):
        return []
    return [render_template(template, get_value).replace(",", " ")]

"""The configuration with which stock is still lowered while a section that it does not need is invalid."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from shelfsync.config.settings import Config

# The sections of which the stock rules read a little. Their last valid values are the fallback.
_FALLBACK_SECTIONS = ("prices", "products", "nightly")
_OPTIONAL_SECTIONS = (*_FALLBACK_SECTIONS, "collections")
# The key among the stored sections for each feed's overrides of `[products]`.
_FEED_OVERRIDES_KEY = "feed_products"
_OPTIONAL_FEED_TABLE_HEADER = re.compile(r"""\s*\[feeds\.("[^"]*"|[\w-]+)\.(products|orders|shipments)\b""")
_QUOTED_SECTION_NAME = re.compile(rf"""(?m)^(\s*\[\[?)\s*["']({"|".join(Config.__struct_fields__)})["']""")
# Also matches a header that lacks its closing bracket.
_TABLE_HEADER = re.compile(r"""\s*\[\[?\s*([A-Za-z][\w-]*)[^,=#]*(#.*)?""")


class StockOnlyConfig(Config, kw_only=True, frozen=True):
    """The file's `[feeds]`, `[offers]`, `[shop]` and `[guards]`, with fallbacks for the other sections."""

    # Why the file is invalid.
    error_message: str

    def _validate_optional_sections(self) -> None:
        """Accept fallback sections that do not fit the feeds' current columns."""


def extract_fallback_sections(config: Config) -> dict[str, Any]:
    """Return the `last_valid_sections` for `build_stock_only_config`, as JSON types."""
    sections: dict[str, Any] = {name: getattr(config, name) for name in _FALLBACK_SECTIONS}
    sections[_FEED_OVERRIDES_KEY] = {
        name: feed.products for name, feed in config.feeds.items() if feed.products
    }
    return msgspec.json.decode(msgspec.json.encode(sections), type=dict[str, Any])


def build_stock_only_config(
    toml_text: str, last_valid_sections: Mapping[str, Any], error_message: str
) -> StockOnlyConfig | None:
    """Return the configuration for the invalid `toml_text`, or None if stock needs the invalid section."""
    try:
        document = tomllib.loads(_remove_optional_tables(toml_text))
    except tomllib.TOMLDecodeError:
        return None
    required_sections = {name: value for name, value in document.items() if not _is_optional_section(name)}
    # An upgrade may have made the stored sections invalid, and the defaults then apply.
    for fallback_sections in (dict(last_valid_sections), {}):
        _replace_feed_overrides(
            required_sections.get("feeds"), fallback_sections.pop(_FEED_OVERRIDES_KEY, {})
        )
        with suppress(msgspec.ValidationError):
            return msgspec.convert(
                {**required_sections, **fallback_sections, "error_message": error_message}, StockOnlyConfig
            )
    return None


def _replace_feed_overrides(feed_tables: object, overrides_by_feed: Mapping[str, Any]) -> None:
    """Replace the `products` table of each unvalidated feed in `feed_tables`, and remove its routing."""
    for name, table in feed_tables.items() if isinstance(feed_tables, dict) else ():
        if isinstance(table, dict):
            for key in ("products", "orders", "shipments"):
                table.pop(key, None)
            if name in overrides_by_feed:
                table["products"] = overrides_by_feed[name]


def _remove_optional_tables(toml_text: str) -> str:
    """Return `toml_text` without the optional sections. It works on lines, which may be invalid TOML."""
    kept_lines, is_optional = [], False
    # A header such as ["feeds".main] loses its quotes, which tells it from a line of an array.
    for line in _QUOTED_SECTION_NAME.sub(r"\1\2", toml_text).split("\n"):
        if header := _TABLE_HEADER.fullmatch(line):
            is_optional = _is_optional_section(header[1]) or bool(_OPTIONAL_FEED_TABLE_HEADER.match(line))
        if not is_optional:
            kept_lines.append(line)
    return "\n".join(kept_lines)


def _is_optional_section(name: str) -> bool:
    """Return whether `name` is that of an optional section, or a misspelling of it."""
    # Imported here, as every command imports this module.
    from difflib import get_close_matches

    matches = get_close_matches(name.lower(), Config.__struct_fields__, 1, cutoff=0.8)
    return bool(matches) and matches[0] in _OPTIONAL_SECTIONS

"""Reads the raw and the cleaned values of one SKU's feed rows."""

from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Literal, Protocol, TypeVar

from shelfsync.config.feeds import TEMPLATE_FIELDS
from shelfsync.config.products import ProductsConfig
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.text import format_plain_field, sanitize_single_line
from shelfsync.model.product_content import FieldValue
from shelfsync.offers.conditions import ConditionNormalizer
from shelfsync.resources.products import templates
from shelfsync.resources.products.title_options import strip_option_values

ValueT = TypeVar("ValueT")
# A built value that clears its field.
Blank = Literal[""]
# Returns the reference of an image file by its name in the row, or None if there is no such file.
ImageLookup = Callable[[str], str | None]


class RowSource(Protocol):
    """A SKU's values by feed field or by column header. Each method returns None if no feed provides it."""

    def get_text(self, field: str, /) -> str | None: ...
    def get_number(self, field: str, /) -> Decimal | None: ...
    def get_column_text(self, header: str, /) -> str | None: ...
    def get_column_number(self, header: str, /) -> Decimal | None: ...
    def get_decimal_separator(self) -> str | None: ...


class RowReader:
    """The argument of each field's `build` function.

    A name in `feed_fields` is read as a feed field, and any other as a column header. The names in
    `blanked_names` read as blank.
    """

    def __init__(
        self,
        source: RowSource,
        settings: ProductsConfig,
        conditions: ConditionNormalizer,
        feed_fields: Collection[str],
        blanked_names: Collection[str] = (),
        image_lookup: ImageLookup | None = None,
    ) -> None:
        self.source = source
        self.settings = settings
        # None unless the row's images come from a feed with `images`.
        self.image_lookup = image_lookup
        # The fields that have been built so far, for those that derive from them.
        self.built_fields: dict[str, FieldValue] = {}
        # One message for each invalid value.
        self.warnings: list[str] = []
        self._conditions = conditions
        self._feed_fields = feed_fields
        self._blanked_names = blanked_names
        self._raw_texts: dict[str, str | None] = {}
        self._clean_texts: dict[str, str] = {}

    def get_raw_text(self, name: str) -> str | None:
        """Return the text of the feed field or column `name`, or None if no feed provides it."""
        if name not in self._raw_texts:
            text = self._read_source_text(name)
            self._raw_texts[name] = "" if text and name in self._blanked_names else text
        return self._raw_texts[name]

    def has_feed_field_text(self, name: str) -> bool:
        """Return whether `name` is mapped as a feed field, as opposed to a column, and is not blank."""
        return bool(self.source.get_text(name)) and name not in self._blanked_names

    def get_clean_text(self, name: str) -> str:
        """Return the value of the placeholder `{name}`: one sanitized line, or "" if there is none."""
        if name not in self._clean_texts:
            text = sanitize_single_line(self.get_raw_text(name) or "")
            if name == "condition":
                text = self._conditions.normalize_condition(text) or ""
            elif name == "title" and self.settings.strip_options_from_title:
                text = strip_option_values(text, self._list_blanked_values())
            self._clean_texts[name] = text
        return self._clean_texts[name]

    def _list_blanked_values(self) -> list[str]:
        """Return the row's values that vary within its product."""
        source = self.source
        return [
            sanitize_single_line(
                (source.get_text if name in self._feed_fields else source.get_column_text)(name) or ""
            )
            for name in sorted(self._blanked_names)
        ]

    def render_template(self, template: str) -> str:
        """Return `template` with the row's values, truncated to Shopify's maximum field length."""
        return format_plain_field(templates.render_template(template, self.get_clean_text))

    def parse_text(self, name: str, parse: Callable[[str], ValueT | None]) -> ValueT | Blank | None:
        """Return `parse` of the text of `name`, or "" if the text or the result is blank.

        Return None if no feed provides `name`. If `parse` raises `ParseError`, add a warning and return None.
        """
        text = self.get_raw_text(name)
        if text is None:
            return None
        if not text:
            return ""
        try:
            return parse(text) or ""
        except ParseError as error:
            self.warnings.append(f"{name} is left out: {error}")
            return None

    def parse_template(
        self,
        key: str,
        template: str | None,
        parse: Callable[[str], ValueT],
        invalid_value: Blank | None = None,
    ) -> ValueT | Blank | None:
        """Return `parse` of the rendered `template`, or "" if a placeholder is blank. No name is blanked.

        Return None if `template` is unset, or if no feed provides a placeholder. If `parse` raises
        `ParseError`, add a warning about the field `key` and return `invalid_value`.
        """
        if not template:
            return None
        texts = {name: self._read_source_text(name) for name in templates.list_placeholders(template)}
        if not all(texts.values()):
            return None if None in texts.values() else ""
        try:
            return parse(
                templates.render_template(template, lambda name: sanitize_single_line(texts[name] or ""))
            )
        except ParseError as error:
            self.warnings.append(f"{key} is left out: {error}")
            return invalid_value

    def _read_source_text(self, name: str) -> str | None:
        text = self.source.get_text(name) if name in self._feed_fields else None
        if text is None and name not in TEMPLATE_FIELDS:
            return self.source.get_column_text(name)
        return text

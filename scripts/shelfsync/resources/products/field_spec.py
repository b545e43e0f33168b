"""The type of a row of the field table in `fields.py`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from msgspec import Struct

from shelfsync.config.products import ProductsConfig
from shelfsync.model.product_content import FieldValue, SkuContent
from shelfsync.resources.products.row_reader import Blank, RowReader

if TYPE_CHECKING:
    from shelfsync.shopify.errors import JsonObject

ValueT = TypeVar("ValueT", bound=FieldValue)


class FieldScope(Enum):
    """Whether a field belongs to `ProductContent` or to `VariantContent`."""

    PRODUCT = auto()
    VARIANT = auto()


class FieldKind(Enum):
    """Selects the code that merges a field and plans its mutation."""

    # One value in the input of the product or variant mutations. Needs no code outside the table.
    PLAIN = auto()
    METAFIELD = auto()
    TAGS = auto()
    IMAGES = auto()
    OPTIONS = auto()
    TAX_COLLECTIONS = auto()
    CHANNELS = auto()
    # Written when the product is created, and never updated.
    CREATION_ONLY = auto()


class FieldSpec(Struct, Generic[ValueT], frozen=True, kw_only=True):
    """How one field is built, read, compared, written and formatted. `ValueT` is the type of its value."""

    # Stored in contents and manual overrides, and shown to users.
    key: str
    scope: FieldScope
    kind: FieldKind = FieldKind.PLAIN
    # Built only if the setting named `key` is set, and read only by the updates that change it.
    is_optional: bool = False

    # Returns the value for a feed row: "" clears the field, and None keeps its last applied value.
    build: Callable[[RowReader], ValueT | Blank | None] = lambda _: None
    # The feed field that `build` reads. Mapping it makes a feed a source of content.
    feed_field: str | None = None
    # Returns the setting that `build` reads. If it changes, updates of existing products are held.
    get_setting: Callable[[ProductsConfig], object] = lambda _: None

    # The GraphQL selection on `Product` or `ProductVariant`, and the function that extracts the value.
    selection: str = ""
    read: Callable[[JsonObject], ValueT | None] = lambda _: None
    # Returns the input that `write` is merged into, with the remote values that it might otherwise clear.
    read_base_input: Callable[[JsonObject], JsonObject] = lambda _: {}
    # Shopify fills the field with the shop's name if a product is created without it.
    defaults_to_shop_name: bool = False

    # Compares two values that are not blank.
    is_equal: Callable[[ValueT, ValueT], bool] = operator.eq
    is_blank: Callable[[ValueT], bool] = operator.not_

    # Returns the field's part of the product or variant input. None clears the field.
    write: Callable[[ValueT | None], JsonObject] = lambda _: {}

    # Returns a value that is not blank as text for reports.
    format: Callable[[ValueT], str] = str

    @property
    def is_scalar(self) -> bool:
        """Whether a write replaces the whole value, which the write history then records as text."""
        return self.kind in (FieldKind.PLAIN, FieldKind.METAFIELD)

    def get_value(self, content: SkuContent) -> ValueT | None:
        """Return this field's value in `content`, or None if it is blank."""
        return cast("ValueT | None", content.get_value(self.key))

    def are_values_equal(self, left: ValueT | None, right: ValueT | None) -> bool:
        """Return whether two values are equivalent in Shopify. All blank values are."""
        if left and right:
            return self.is_equal(left, right)
        return self.is_blank_value(left) and self.is_blank_value(right)

    def is_blank_value(self, value: ValueT | None) -> bool:
        """Return whether `value` is missing or shows nothing."""
        return not value or self.is_blank(value)

    def format_value(self, value: ValueT | None) -> str:
        """Return `value` as text, or "" if it is missing."""
        return self.format(value) if value else ""

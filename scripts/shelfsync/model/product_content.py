"""The content of products and variants: field values, and the state that controls how they are synced.

`resources/products/fields.py` defines the fields. The structs are stored as JSON in the table `contents`,
so renaming an attribute needs a migration.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import field
from msgspec.structs import replace

from shelfsync.model.base import Record
from shelfsync.model.prices import PriceValue
from shelfsync.model.product_identity import ProductIdentity

# Each field's specification narrows this to the type of that field.
FieldValue = str | Sequence[str | Sequence[str]] | Mapping[str, bool]
# By field key. Stored content has no blank values.
FieldValues = Mapping[str, FieldValue]
# One [name, value] pair for each entry of `products.options`. Either part may be blank.
OptionPairs = list[list[str]]

UNKNOWN_IDENTITY = ProductIdentity(None, None)


class UpdatePolicy(StrEnum):
    """How a field is updated. A field without a policy is updated unless it has a manual override."""

    # The values of `[products.update]`.
    ALWAYS = "always"
    NEVER = "never"
    IF_EMPTY = "if_empty"
    # Only in last applied content: `resync` or `retry` has requested one forced update.
    RESYNC = "resync"
    # Only in last applied content: `undo` has requested one update, unless the merchant has made an edit.
    RESTORE = "restore"
    # The SKU has a new identity, so the remote value describes another item. Stored with a space and the
    # identity's fingerprint appended, so that a second identity change is a new policy.
    REPLACE = "replace"


class SourceRow(NamedTuple):
    """The feed row that provides a product field."""

    sku: str
    # Set if the row succeeded a removed row: the fingerprint of its value at that time. The field keeps
    # the removed row's value until this row's value changes.
    inherited_at_fingerprint: str | None = None


class CreationSettings(Record, frozen=True, omit_defaults=True):
    """The values that are needed only to create a variant."""

    # Differs from the feed's key if `shop.match_by` is "barcode".
    sku: str
    # `products.status`.
    status: str
    price: PriceValue
    # Empty if the variant's inventory is not tracked.
    location_ids: list[str] = field(default_factory=list)
    group_key: str | None = None
    # The feed whose `[feeds.NAME.products]` applies, if any.
    settings_feed: str | None = None


class ProductContent(Record, frozen=True, omit_defaults=True):
    """The content that all variants of a product share."""

    fields: FieldValues = field(default_factory=dict)
    # An `UpdatePolicy` by field key.
    policies: Mapping[str, str] = field(default_factory=dict)
    # Of the templates, column mappings and settings that produced `fields`.
    rules_fingerprint: str = ""
    # By field key. A field without an entry comes from the row of the primary variant.
    sources: Mapping[str, SourceRow] = field(default_factory=dict)
    is_archived: bool = False

    def detach_primary_source(self) -> "ProductContent":
        """Return a copy in which the fields from the primary variant's row come from a removed row."""
        return replace(self, sources={**dict.fromkeys(self.fields, SourceRow("")), **self.sources})


class VariantContent(Record, frozen=True, omit_defaults=True):
    """The content of one variant. `fields`, `policies` and `rules_fingerprint` are as in `ProductContent`."""

    # The barcode and the title in the variant's feed row.
    identity: ProductIdentity
    fields: FieldValues = field(default_factory=dict)
    policies: Mapping[str, str] = field(default_factory=dict)
    rules_fingerprint: str = ""
    # Of `products.options`. Empty if the row is in no group.
    options_fingerprint: str = ""
    creation: CreationSettings | None = None
    # Its option values have yet to be moved to their positions among the product's values.
    is_unsorted: bool = False
    # The ids of the product's variants in the custom order that must be restored after that move.
    variant_order: list[str] = field(default_factory=list)
    # The images that its last update replaced have yet to be removed from the product.
    has_replaced_images: bool = False
    # The variant has been renamed, which frees its SKU for another product.
    is_retired: bool = False


class SkuContent(Record, frozen=True, omit_defaults=True):
    """The content that the product change of one SKU covers.

    `product` is set for a primary variant, and for a SKU that is not created yet and may become one.
    """

    variant: VariantContent
    product: ProductContent | None = None

    @property
    def fields(self) -> FieldValues:
        """The product's and the variant's field values."""
        return {**self.product.fields, **self.variant.fields} if self.product else self.variant.fields

    @property
    def policies(self) -> Mapping[str, str]:
        """The product's and the variant's update policies."""
        return {**self.product.policies, **self.variant.policies} if self.product else self.variant.policies

    @property
    def is_archived(self) -> bool:
        return self.product is not None and self.product.is_archived

    def get_value(self, key: str) -> FieldValue | None:
        """Return the value of the product or variant field `key`, or None if it is blank."""
        if self.product and key in self.product.fields:
            return self.product.fields[key]
        return self.variant.fields.get(key)


EMPTY_CONTENT = SkuContent(VariantContent(UNKNOWN_IDENTITY))


class ContentSettings(Record, frozen=True):
    """The part of the configuration that is recorded in a SKU's content."""

    rules_fingerprint: str
    options_fingerprint: str
    policies: Mapping[str, str]


class FeedContent(Record, frozen=True):
    """What the feeds provide for a SKU, as a patch to its last applied content. Never stored."""

    settings: ContentSettings
    # A blank value clears the field. A field that is missing keeps its last applied value.
    fields: FieldValues = field(default_factory=dict)
    identity: ProductIdentity = UNKNOWN_IDENTITY
    # As in `ProductContent`. None if the patch does not cover the product's fields.
    sources: Mapping[str, SourceRow] | None = None

"""The publication state of products and variants in the Online Store."""

from shelfsync.model.base import Record


class PageValue(Record, frozen=True):
    """A product's publication state, one of the `STATE_*` values in `resources/publication/rules.py`."""

    # The field's name is a public key of `changes.old` and `changes.new`.
    page: str | None = None


class VisibilityValue(Record, frozen=True):
    """Whether a variant is published."""

    # The field's name is a public key of `changes.old` and `changes.new`.
    shown: bool | None = None


class StorefrontState(Record, frozen=True, kw_only=True):
    """The facts that can keep a product or variant off the storefront. No default does."""

    # The product's status in Shopify: ACTIVE, DRAFT or ARCHIVED.
    status: str = "ACTIVE"
    is_product_published: bool = True
    # The import has created the product, and has yet to publish it.
    awaits_first_publication: bool = False
    # The sync has unpublished the product because it was sold out.
    is_product_hidden: bool = False
    # The variant was added unpublished, and publishing it is left to the merchant.
    is_variant_draft: bool = False
    # The sync has unpublished the variant because it was sold out.
    is_variant_hidden: bool = False


class VariantVisibilityState(Record, frozen=True):
    """The inputs of the decision whether to publish a variant."""

    product_state: StorefrontState
    sku: str
    product_id: str
    # The last applied value, or None if it is unknown.
    is_published: bool | None
    # Whether the variant has a group and an inventory level.
    is_managed: bool
    has_stock: bool
    is_sold_out_in_snapshot: bool
    has_pending_stock: bool
    is_creation_undone: bool = False

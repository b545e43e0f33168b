"""Products and variants. Their content is in `product_content.py`. Money is in cents."""

from enum import StrEnum

from msgspec import UNSET

from shelfsync.model.base import Record
from shelfsync.model.prices import PriceValue, Sale, parse_sale
from shelfsync.model.product_content import FieldValue

# The key in `ProductValue.texts` for the title of the product that a new variant was added to.
JOINED_TITLE_KEY = "page"


class LinkProblem(StrEnum):
    """What is wrong with the link between a SKU and its variant. `link_problems` has the messages."""

    DELETED = "deleted"
    RENAMED = "renamed"
    SHARED = "shared"
    DUPLICATED = "duplicated"


class ProductValue(Record, frozen=True, omit_defaults=True):
    """The value of a product change. The attribute names are public, as keys of `changes.old` and `new`."""

    # The `contents.hash` of a `SkuContent`.
    product: str | None = None
    # As `Product.published`.
    published: int | None = None
    # By field key. In an old value: the remote texts that the write replaced. In a new value: the option
    # values as they were sent.
    texts: dict[str, str] | None = None
    # By field key, the shop's value where it is not the content's: see `resources/products/shop_values.py`.
    shop_values: dict[str, FieldValue] | None = None
    # Only in the queue: the `shop_values` that an undo may replace, because the undone run wrote them.
    expected_values: dict[str, FieldValue] | None = None
    # The product's status outside the archive, if that is not ACTIVE.
    status: str | None = None


class Product(Record, frozen=True):
    """A row of `products`. db/schema describes the columns."""

    id: str
    primary_sku: str
    has_only_default_variant: bool
    # None if shelfsync did not create the product.
    created_at: str | None = None
    # 0 until shelfsync has published the product, then 1. None if shelfsync is not to publish it.
    published: int | None = None
    applied_tags: str | None = None
    collections: str | None = None
    classification_message: str | None = None
    import_id: str | None = None
    work_key: str | None = None
    classification_source: str | None = None
    remote_created_at: str = ""
    product_content_hash: str | None = None


class Variant(Record, frozen=True):
    """A row of `variants`. db/schema describes the columns. The ids are None unless the SKU is linked."""

    sku: str
    product_id: str | None = None
    variant_id: str | None = None
    inventory_item_id: str | None = None
    problem: str | None = None
    barcode: str | None = None
    title: str | None = None
    is_tracked: bool = True
    oversells: bool = False
    price: int | None = None
    compare_at: int | None = None
    cost: int | None = None
    price_written_at: str | None = None
    manual_price: int | None = None
    rejected_price: str | None = None
    supplier_cost: int | None = None
    content_hash: str | None = None
    group_key: str | None = None
    is_published: bool | None = None
    is_draft: bool = False
    is_price_unverified: bool = False
    unverified_condition: str | None = None
    is_condition_inherited: bool = False
    is_sale_inherited: bool = False
    is_oversell_inherited: bool = False
    sale: str | None = None

    @property
    def applied_sale(self) -> Sale | None:
        return parse_sale(self.sale) if self.sale else None

    @property
    def last_applied_price(self) -> PriceValue:
        return PriceValue(
            self.price, self.compare_at, self.cost, parse_sale(self.sale) if self.sale else UNSET
        )

    @property
    def feed_price(self) -> int | None:
        """The last applied price without the discount of a scheduled sale."""
        return parse_sale(self.sale).feed_price if self.sale else self.price

    @property
    def has_scheduled_discount(self) -> bool:
        return self.price != self.feed_price

    @property
    def remote_price(self) -> int | None:
        """The price in the shop, as far as it is known."""
        return self.price if self.manual_price is None else self.manual_price


class RemoteVariant(Record, frozen=True):
    """A row of `shop_variants`: a variant as the last snapshot of the shop has it."""

    variant_id: str
    sku: str | None
    product_id: str
    inventory_item_id: str
    barcode: str | None
    price: int
    compare_at: int
    cost: int | None
    status: str
    published: bool
    has_only_default_variant: bool
    imported_as: str | None
    tracked: bool
    oversells: bool
    created: str
    read_at: str
    normalized_sku: str | None
    product_created_at: str
    condition: str | None = None

"""The entities of a shop, except those of `order_model.py`.

A class has the name of its GraphQL type, and an attribute that of its field, in snake case: the executor
relies on both. Timestamps are seconds since the epoch.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from hashlib import sha256

DEFAULT_VARIANT_TITLE = "Default Title"
DEFAULT_OPTION_NAME = "Title"
TITLE_SEPARATOR = " / "
MAX_OPTIONS = 3
OWN_APP = {"id": "gid://shopify/App/1", "handle": "shelfsync", "title": "shelfsync"}
OTHER_APP = {"id": "gid://shopify/App/2", "handle": "another-app", "title": "Another app"}


@dataclass(slots=True, eq=False)
class Node:
    """An entity that has a global id."""

    # The opaque text that follows the type name in the global id.
    local_id: str

    @property
    def id(self) -> str:
        return f"gid://shopify/{type(self).__name__}/{self.local_id}"


@dataclass(slots=True, eq=False)
class Location(Node):
    """A place that holds inventory."""

    name: str
    is_active: bool = True
    is_fulfillment_service: bool = False
    fulfills_online_orders: bool = True


@dataclass(slots=True, eq=False)
class InventoryLevel(Node):
    """The quantities of one inventory item at one location."""

    location: Location
    is_active: bool
    on_hand_updated_at: float
    available_updated_at: float
    committed_updated_at: float
    on_hand: int = 0
    committed: int = 0

    @property
    def available(self) -> int:
        return self.on_hand - self.committed

    @property
    def updated_at(self) -> float:
        return max(self.on_hand_updated_at, self.available_updated_at, self.committed_updated_at)

    def adjust_quantities(self, now: float | None, *, on_hand: int = 0, committed: int = 0) -> None:
        """Add the deltas `on_hand` and `committed`. If `now` is `None`, leave the timestamps unchanged."""
        self.on_hand += on_hand
        self.committed += committed
        if now is None:
            return
        if on_hand:
            self.on_hand_updated_at = now
        if committed:
            self.committed_updated_at = now
        if on_hand != committed:
            self.available_updated_at = now

    def set_quantity(self, name: str, quantity: int, now: float) -> None:
        """Set the quantity `name`, which is `available` or `on_hand`. The other changes by the same delta."""
        self.adjust_quantities(now, on_hand=quantity - getattr(self, name))


@dataclass(frozen=True, slots=True)
class Weight:
    """The weight of an inventory item."""

    unit: str
    value: float


@dataclass(slots=True, eq=False)
class InventoryItem(Node):
    """A variant's SKU, cost and inventory levels."""

    sku: str | None = None
    tracked: bool = False
    cost: Decimal | None = None
    weight: Weight | None = None
    harmonized_system_code: str | None = None
    country_code_of_origin: str | None = None
    # If false, quantity writes fail with NON_MUTABLE_INVENTORY_ITEM.
    mutable: bool = True
    # If set, quantity writes fail with this message and no error code.
    quantity_error: str | None = None
    levels: tuple[InventoryLevel, ...] = ()
    variant: ProductVariant | None = field(default=None, repr=False)

    @property
    def online_levels(self) -> list[InventoryLevel]:
        """The levels that the Online Store sells from."""
        return [level for level in self.levels if level.is_active and level.location.fulfills_online_orders]

    def find_level(self, location: Location | None) -> InventoryLevel | None:
        """Return the level at `location`, active or not."""
        for level in self.levels:
            if level.location is location:
                return level
        return None


@dataclass(slots=True, eq=False)
class MetafieldOwner(Node):
    """A product, a variant, an order or the app's installation."""

    metafields: tuple[Metafield, ...] = field(default=(), kw_only=True)

    def find_metafield(self, name: str) -> Metafield | None:
        """Return the metafield whose `namespace.key` is `name`."""
        return next((metafield for metafield in self.metafields if metafield.name == name), None)


@dataclass(slots=True, eq=False)
class AppInstallation(MetafieldOwner):
    """The installation of the app that calls the API."""


@dataclass(slots=True, eq=False)
class ProductVariant(MetafieldOwner):
    """A variant. `selected_values` has one value for each option of its product."""

    product: Product = field(repr=False)
    inventory_item: InventoryItem
    created_at: float
    selected_values: tuple[ProductOptionValue, ...] = ()
    barcodes: tuple[str, ...] = ()
    price: Decimal = Decimal(0)
    compare_at_price: Decimal | None = None
    inventory_policy: str = "DENY"
    taxable: bool = True
    show_unit_price: bool = False
    unit_price_measurement: dict[str, object] | None = None
    is_published: bool = True
    media: tuple[MediaImage, ...] = ()

    @property
    def sku(self) -> str | None:
        return self.inventory_item.sku

    @property
    def title(self) -> str:
        return TITLE_SEPARATOR.join(value.name for value in self.selected_values) or DEFAULT_VARIANT_TITLE

    @property
    def position(self) -> int:
        return self.product.variants.index(self) + 1

    @property
    def barcode(self) -> str | None:
        """The first of the barcodes. Setting it leaves the others."""
        return self.barcodes[0] if self.barcodes else None

    @barcode.setter
    def barcode(self, barcode: str | None) -> None:
        self.barcodes = (barcode, *self.barcodes[1:]) if barcode else self.barcodes[1:]

    @property
    def inventory_quantity(self) -> int:
        return sum(level.available for level in self.inventory_item.levels if level.is_active)


@dataclass(slots=True, eq=False)
class ProductOption(Node):
    """An option of a product, such as its condition."""

    product: Product = field(repr=False)
    name: str
    option_values: tuple[ProductOptionValue, ...] = ()
    linked_metafield: dict[str, str] | None = None

    @property
    def position(self) -> int:
        return self.product.options.index(self) + 1

    @property
    def values(self) -> list[str]:
        return [value.name for value in self.option_values]


@dataclass(slots=True, eq=False)
class ProductOptionValue(Node):
    """A value of a product option."""

    option: ProductOption = field(repr=False)
    name: str

    @property
    def has_variants(self) -> bool:
        return any(self in variant.selected_values for variant in self.option.product.variants)


@dataclass(slots=True, eq=False)
class MediaImage(Node):
    """A product image. The URL `source` is never downloaded."""

    source: str
    alt: str | None
    created_at: float
    # None if the file has the name in `source`.
    filename: str | None = None

    @property
    def has_dead_url(self) -> bool:
        """Whether processing fails, which a test requests with the word `dead` in the URL."""
        return "dead" in self.source and "/storage/uploads/" not in self.source


@dataclass(frozen=True, slots=True)
class Metafield:
    """A typed value on a `MetafieldOwner`."""

    namespace: str
    key: str
    type: str
    value: str

    @property
    def name(self) -> str:
        return f"{self.namespace}.{self.key}"

    @property
    def compare_digest(self) -> str:
        return sha256(self.value.encode(errors="replace")).hexdigest()


@dataclass(slots=True, eq=False)
class MetafieldDefinition(Node):
    """The declared type of a metafield. If `is_unique`, no two owners may have the same value."""

    namespace: str
    key: str
    name: str
    type: str
    is_unique: bool


@dataclass(slots=True, eq=False)
class Product(MetafieldOwner):
    """A product. Its lists are tuples, because the empty tuple is shared among a million products."""

    creation_index: int = field(default=0, kw_only=True)
    title: str
    handle: str
    created_at: float
    tagged_at: float
    status: str = "ACTIVE"
    published_at: float | None = None
    description_html: str = ""
    vendor: str = ""
    product_type: str = ""
    category: str | None = None
    seo_title: str | None = None
    seo_description: str | None = None
    # The handles of the channels that it is published in, other than the Online Store.
    channels: frozenset[str] = frozenset()
    tags: tuple[str, ...] = ()
    # Created lazily for a product that has only the default variant: see `Store.ensure_options`.
    options: tuple[ProductOption, ...] = ()
    variants: tuple[ProductVariant, ...] = ()
    media: tuple[MediaImage, ...] = ()

    @property
    def seo(self) -> dict[str, str | None]:
        return {"title": self.seo_title, "description": self.seo_description}

    @property
    def has_only_default_variant(self) -> bool:
        return len(self.variants) == 1 and self.variants[0].title == DEFAULT_VARIANT_TITLE

    def has_tag(self, tag: str) -> bool:
        """Return whether the product has `tag`, ignoring case."""
        return bool(self.tags) and tag.casefold() in map(str.casefold, self.tags)


@dataclass(slots=True, eq=False)
class TagCondition:
    """A collection source's condition on product tags."""

    values: list[str]
    relation: str = "TAGGED_WITH"
    match_type: str = "ANY"
    local_id: str = ""

    @property
    def id(self) -> str:
        return f"gid://shopify/CollectionSourceInclusionCondition/{self.local_id}"

    def is_match(self, product: Product) -> bool:
        """Return whether `product` satisfies the condition."""
        combine = all if self.match_type == "ALL" else any
        return combine(map(product.has_tag, self.values)) == (self.relation == "TAGGED_WITH")


@dataclass(slots=True, eq=False)
class CollectionConditionsSource(Node):
    """A collection source that includes the manual `selections`, and products that match `conditions`."""

    title: str
    selections: set[Product] = field(default_factory=set, repr=False)
    conditions: list[TagCondition] = field(default_factory=list)
    match_type: str = "ALL"
    app: dict[str, str] | None = None
    shareable: bool = False
    target_type: str = "PRODUCTS"

    @property
    def is_editable(self) -> bool:
        """Whether the sandbox's app may edit the source. Only its owner may edit a shareable one."""
        return not self.shareable or self.app == OWN_APP

    @property
    def is_manual(self) -> bool:
        return not self.conditions and self.target_type == "PRODUCTS"

    def has_product(self, product: Product) -> bool:
        """Return whether `product` is a member."""
        if product in self.selections:
            return True
        combine = all if self.match_type == "ALL" else any
        return bool(self.conditions) and combine(condition.is_match(product) for condition in self.conditions)


@dataclass(slots=True, eq=False)
class CollectionSubCollectionsSource(Node):
    """A collection source that includes the products of other collections."""

    title: str
    collections: list[Collection]
    app: dict[str, str] | None = None

    def has_product(self, product: Product) -> bool:
        """Return whether `product` is a member."""
        return any(collection.has_product(product) for collection in self.collections)


@dataclass(slots=True, eq=False)
class Collection(Node):
    """A collection: the union of its sources."""

    title: str
    handle: str
    published_at: float | None = None
    sources: list[CollectionConditionsSource | CollectionSubCollectionsSource] = field(default_factory=list)

    @property
    def conditions_sources(self) -> list[CollectionConditionsSource]:
        return [source for source in self.sources if isinstance(source, CollectionConditionsSource)]

    @property
    def is_classic(self) -> bool:
        """Whether it is a plain manual or smart collection, which older API versions do not hide."""
        classic_sources = [
            source
            for source in self.conditions_sources
            if not (source.selections and source.conditions)
            and not source.shareable
            and source.target_type == "PRODUCTS"
        ]
        return len(classic_sources) == len(self.sources) <= 1

    def has_product(self, product: Product) -> bool:
        """Return whether `product` is a member."""
        return any(source.has_product(product) for source in self.sources)


@dataclass(slots=True, eq=False)
class Job(Node):
    """An asynchronous job, which is done by the next request."""

    started_at: float

"""The state of a shop, and the primitive writes that keep its indexes consistent."""

import itertools
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from shelfsync.sandbox.idempotency import IdempotencyKeys
from shelfsync.sandbox.ids import IdGenerator
from shelfsync.sandbox.model import (
    DEFAULT_OPTION_NAME,
    DEFAULT_VARIANT_TITLE,
    AppInstallation,
    Collection,
    CollectionConditionsSource,
    InventoryItem,
    InventoryLevel,
    Location,
    MediaImage,
    Metafield,
    MetafieldDefinition,
    MetafieldOwner,
    Node,
    Product,
    ProductOption,
    ProductOptionValue,
    ProductVariant,
)
from shelfsync.sandbox.options import Options
from shelfsync.sandbox.order_model import Order

NodeT = TypeVar("NodeT", bound=Node)
OwnerT = TypeVar("OwnerT", bound=MetafieldOwner)

MANUAL_SOURCE_TITLE = "Manual selection"


def normalize_handle(text: str) -> str:
    """Return `text` in lower case, with hyphens between its words."""
    return re.sub(r"\W+", "-", text.lower()).strip("-")


def normalize_tags(tags: Iterable[str]) -> tuple[str, ...]:
    """Return `tags` split at commas, trimmed, deduplicated and sorted, ignoring case."""
    tags_by_folded_tag: dict[str, str] = {}
    for tag in map(str.strip, ",".join(tags).split(",")):
        if tag:
            tags_by_folded_tag.setdefault(tag.casefold(), tag)
    return tuple(tags_by_folded_tag[folded_tag] for folded_tag in sorted(tags_by_folded_tag))


class Store:
    """The base class of `Shop`. Its methods do not validate their input, and callers hold `lock`."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self.clock_shift_seconds = 0.0
        self.lock = threading.RLock()
        self.locations: list[Location] = []
        self.collections: list[Collection] = []
        self.orders: list[Order] = []
        # Metafield definitions by `namespace.key`, for products and for variants.
        self.definitions: dict[str, MetafieldDefinition] = {}
        self.variant_definitions: dict[str, MetafieldDefinition] = {}
        self.products_by_handle: dict[str, Product] = {}
        self.idempotency_keys = IdempotencyKeys(self.get_time)
        self.variants_created_today = 0
        # The injected errors that remain. The key `None` stands for any product.
        self.busy_error_counts: Counter[Product | None] = Counter()
        self.product_set_error_count = 0
        self._id_generator = IdGenerator(self.options)
        self._creation_indexes = itertools.count()
        # These two are keyed by local id.
        self._nodes: dict[str, Node] = {}
        self._products: dict[str, Product] = {}
        self._variants_by_sku: dict[str, tuple[ProductVariant, ...]] = {}
        # Keyed by the name and the case-folded value of a unique metafield.
        self._owners_by_unique_value: dict[tuple[str, str], tuple[MetafieldOwner, ...]] = {}
        self.app_installation = self.register_node(AppInstallation("app-installation"))

    @property
    def products(self) -> list[Product]:
        """Every product, oldest first."""
        with self.lock:
            return list(self._products.values())

    def iter_variants(self) -> Iterator[ProductVariant]:
        """Return an iterator over every variant, in the order of `products`."""
        return (variant for product in self.products for variant in product.variants)

    def get_time(self) -> float:
        """Return the time on the shop's clock, in seconds since the epoch."""
        return time.time() + self.clock_shift_seconds

    def allocate_id(self) -> str:
        """Return an unused local id."""
        return self._id_generator.generate_id()

    def register_node(self, node: NodeT) -> NodeT:
        """Add `node` to the index that `find_node` reads, and return it."""
        self._nodes[node.local_id] = node
        return node

    def unregister_node(self, node: Node) -> None:
        """Undo `register_node`."""
        del self._nodes[node.local_id]

    def find_node(self, node_type: type[NodeT], gid: str | None) -> NodeT | None:
        """Return the node that has the global id `gid`, if it exists and is a `node_type`."""
        node = self._nodes.get((gid or "").rpartition("/")[2])
        return node if isinstance(node, node_type) and node.id == gid else None

    def find_active_location(self, gid: str) -> Location | None:
        """Return the location that has the global id `gid`, if it exists and is active."""
        location = self.find_node(Location, gid)
        return location if location and location.is_active else None

    def list_variants_with_sku(self, sku: str) -> tuple[ProductVariant, ...]:
        """Return the variants that have `sku`, which Shopify does not require to be unique."""
        return self._variants_by_sku.get(sku, ())

    def generate_unique_handle(self, title: str) -> str:
        """Return an unused product handle for `title`.

        On a conflict, append `-1` or increment the trailing number, even if that number is an ISBN.
        """
        handle = normalize_handle(title) or "product"
        while handle in self.products_by_handle:
            prefix, _, suffix = handle.rpartition("-")
            handle = f"{prefix}-{int(suffix) + 1}" if prefix and suffix.isdecimal() else f"{handle}-1"
        return handle

    def create_product(self, title: str, handle: str) -> Product:
        """Create a product that has no variants yet."""
        now = self.get_time()
        product = self.register_node(Product(self.allocate_id(), title, handle, now, now))
        product.creation_index = next(self._creation_indexes)
        self._products[product.local_id] = product
        self.products_by_handle[handle] = product
        return product

    def remove_product(self, product: Product) -> None:
        """Delete `product` with its variants, metafields and collection memberships."""
        for variant in product.variants:
            self.remove_variant(variant)
        self.replace_metafields(product, ())
        for collection in self.collections:
            self.remove_from_collection(collection, product)
        del self._products[product.local_id]
        del self.products_by_handle[product.handle]
        self.unregister_node(product)

    def create_variant(self, product: Product) -> ProductVariant:
        """Append a blank variant, with its inventory item, to `product`."""
        item = self.register_node(InventoryItem(self.allocate_id()))
        variant = self.register_node(ProductVariant(self.allocate_id(), product, item, self.get_time()))
        item.variant = variant
        product.variants += (variant,)
        return variant

    def remove_variant(self, variant: ProductVariant) -> None:
        """Delete `variant` and its inventory item, even if the product has no other variant."""
        self.set_sku(variant, None)
        self.replace_metafields(variant, ())
        variant.product.variants = tuple(other for other in variant.product.variants if other is not variant)
        self.unregister_node(variant.inventory_item)
        self.unregister_node(variant)

    def ensure_options(self, product: Product) -> tuple[ProductOption, ...]:
        """Return the options of `product`. The default option is created lazily, to save memory."""
        if not product.options:
            self.replace_options(product, {DEFAULT_OPTION_NAME: [DEFAULT_VARIANT_TITLE]})
        return product.options

    def replace_options(self, product: Product, value_names_by_option: Mapping[str, Iterable[str]]) -> None:
        """Replace the options of `product` and their values.

        Existing names keep their ids. Each variant gets the first value of an option that is new.
        """
        existing_options = {option.name: option for option in product.options}
        product.options = tuple(
            existing_options.get(name) or ProductOption(self.allocate_id(), product, name)
            for name in value_names_by_option
        )
        for option in product.options:
            existing_values = {value.name: value for value in option.option_values}
            option.option_values = tuple(
                existing_values.get(name) or ProductOptionValue(self.allocate_id(), option, name)
                for name in value_names_by_option[option.name]
            )
        for variant in product.variants:
            values_by_option = {value.option: value for value in variant.selected_values}
            variant.selected_values = tuple(
                values_by_option.get(option, option.option_values[0]) for option in product.options
            )

    def select_option_values(self, variant: ProductVariant, value_name_by_option: Mapping[str, str]) -> None:
        """Set the variant's value of each option, and create the values that do not exist."""
        variant.selected_values = tuple(
            self._ensure_option_value(option, value_name_by_option[option.name])
            for option in variant.product.options
        )

    def _ensure_option_value(self, option: ProductOption, name: str) -> ProductOptionValue:
        normalized_name = self.normalize_option_value(name)
        for value in option.option_values:
            if self.normalize_option_value(value.name) == normalized_name:
                return value
        option.option_values += (ProductOptionValue(self.allocate_id(), option, name),)
        return option.option_values[-1]

    def normalize_option_value(self, name: str) -> str:
        """Return the form of `name` in which the shop compares option values for equality."""
        return name.strip().casefold() if self.options.option_values_ignore_case else name

    def prune_option_values(self, product: Product) -> None:
        """Delete the option values that no variant uses, if `drops_unused_option_values` is set."""
        if self.options.drops_unused_option_values:
            used_values = {value for variant in product.variants for value in variant.selected_values}
            for option in product.options:
                option.option_values = tuple(value for value in option.option_values if value in used_values)

    def add_image(self, product: Product, url: str, alt: str | None = None) -> MediaImage:
        """Append an image to the media of `product`."""
        with self.lock:
            image = self.register_node(MediaImage(self.allocate_id(), url, alt, self.get_time()))
            product.media += (image,)
            return image

    def set_sku(self, variant: ProductVariant, sku: str | None) -> None:
        """Set or clear the SKU of `variant`."""
        old_sku = variant.sku
        if old_sku:
            self._variants_by_sku[old_sku] = tuple(
                other for other in self._variants_by_sku[old_sku] if other is not variant
            )
        variant.inventory_item.sku = sku or None
        if sku:
            self._variants_by_sku[sku] = (*self.list_variants_with_sku(sku), variant)

    def set_handle(self, product: Product, handle: str) -> None:
        """Change the handle of `product`."""
        del self.products_by_handle[product.handle]
        product.handle = handle
        self.products_by_handle[handle] = product

    def set_tags(self, product: Product, tags: Iterable[str]) -> None:
        """Replace the tags of `product`, and record the time, from which the search lag counts."""
        product.tags = normalize_tags(tags)
        product.tagged_at = self.get_time()

    def get_definitions(self, owner_type: type[MetafieldOwner]) -> dict[str, MetafieldDefinition]:
        """Return the mutable mapping of metafield definitions for `owner_type`."""
        return self.definitions if owner_type is Product else self.variant_definitions

    def replace_metafields(self, owner: MetafieldOwner, metafields: Iterable[Metafield]) -> None:
        """Replace all metafields of `owner`. If `metafields` repeats a name, the last one wins."""
        owners_by_value = self._owners_by_unique_value
        for metafield in owner.metafields:
            key = (metafield.name, metafield.value.casefold())
            other_owners = tuple(other for other in owners_by_value.pop(key, ()) if other is not owner)
            if other_owners:
                owners_by_value[key] = other_owners
        owner.metafields = tuple({metafield.name: metafield for metafield in metafields}.values())
        for metafield in owner.metafields:
            if self.is_unique_metafield(owner, metafield):
                key = (metafield.name, metafield.value.casefold())
                owners_by_value[key] = (*owners_by_value.get(key, ()), owner)

    def is_unique_metafield(self, owner: MetafieldOwner, metafield: Metafield) -> bool:
        """Return whether the definition of `metafield` requires unique values."""
        definition = self.get_definitions(type(owner)).get(metafield.name)
        return definition is not None and definition.is_unique

    def find_metafield_owner(self, owner_type: type[OwnerT], name: str, value: str) -> OwnerT | None:
        """Return the product or variant whose unique metafield `name` has `value`."""
        for owner in self._owners_by_unique_value.get((name, value.casefold()), ()):
            metafield = owner.find_metafield(name)
            if not isinstance(owner, owner_type) or metafield is None:
                continue
            if metafield.value == value or self.options.custom_id_ignores_case:
                return owner
        return None

    def ensure_level(self, item: InventoryItem, location: Location) -> InventoryLevel:
        """Return the level of `item` at `location`. If there is none, create an inactive one."""
        level = item.find_level(location)
        if level is None:
            now = self.get_time()
            level = InventoryLevel(self.allocate_id(), location, False, now, now, now)
            item.levels += (level,)
        return level

    def add_collection_member(self, collection: Collection, product: Product) -> None:
        """Select `product` in the collection's manual source, which is created if there is none."""
        sources = collection.conditions_sources
        if any(product in source.selections for source in sources):
            return
        manual_source = next(
            (source for source in sources if source.is_manual and not source.shareable), None
        )
        if manual_source is None:
            manual_source = CollectionConditionsSource(self.allocate_id(), MANUAL_SOURCE_TITLE)
            collection.sources.append(manual_source)
        manual_source.selections.add(product)

    def remove_from_collection(self, collection: Collection, product: Product) -> None:
        """Remove `product` from the selections of every source of `collection`."""
        for source in collection.conditions_sources:
            if product in source.selections:
                source.selections.remove(product)
                if self.options.drops_emptied_source and not source.selections and not source.conditions:
                    collection.sources.remove(source)

"""Methods that seed a shop with the data that exists before a test starts."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from shelfsync.sandbox.model import (
    DEFAULT_OPTION_NAME,
    DEFAULT_VARIANT_TITLE,
    OTHER_APP,
    Collection,
    CollectionConditionsSource,
    CollectionSubCollectionsSource,
    Location,
    Product,
    ProductVariant,
    TagCondition,
)
from shelfsync.sandbox.shop_queries import LocationRef, ShopQueries
from shelfsync.sandbox.store import normalize_handle

Money = Decimal | str | int

DEFAULT_PRICE = Decimal("10.00")
# Seeded data is backdated, so that a sale right after seeding gets a later timestamp.
SEEDED_AGE_SECONDS = 3600


def parse_optional_money(amount: Money | None) -> Decimal | None:
    """Return `amount` as a `Decimal`, or `None` if it is `None`."""
    return None if amount is None else Decimal(amount)


class ShopSeeding(ShopQueries):
    """Creates locations, collections and products directly, without the validation of the API."""

    def add_location(self, name: str, **attributes: bool) -> Location:
        """Add a location. `attributes` are fields of `Location`."""
        with self.lock:
            location = self.register_node(Location(self.allocate_id(), name, **attributes))
            self.locations.append(location)
            return location

    def add_collection(
        self, title: str, *, handle: str = "", skus: Iterable[str] = (), tag: str = ""
    ) -> Collection:
        """Add a published collection. `skus` are selected manually, and `tag` adds a rule-based source."""
        with self.lock:
            handle = handle or normalize_handle(title)
            collection = self.register_node(Collection(self.allocate_id(), title, handle, self.get_time()))
            self.collections.append(collection)
            if tag:
                self.add_source(collection, tag=tag)
            for sku in skus:
                self.add_collection_member(collection, self.get_product(sku))
            return collection

    def add_source(
        self,
        collection: Collection,
        *,
        skus: Iterable[str] = (),
        tag: str = "",
        shareable: bool = False,
        target_type: str = "PRODUCTS",
    ) -> CollectionConditionsSource:
        """Add a source to `collection`. A `shareable` source belongs to another app."""
        with self.lock:
            source = CollectionConditionsSource(
                self.allocate_id(),
                f"Source {len(collection.sources) + 1}",
                selections=set(map(self.get_product, skus)),
                conditions=[TagCondition([tag], local_id=self.allocate_id())] if tag else [],
                app=OTHER_APP if shareable else None,
                shareable=shareable,
                target_type=target_type,
            )
            collection.sources.append(source)
            return source

    def add_sub_collections(self, collection: Collection, *sub_collections: Collection) -> None:
        """Add a source to `collection` that includes the products of `sub_collections`."""
        with self.lock:
            collection.sources.append(
                CollectionSubCollectionsSource(self.allocate_id(), "Collections", list(sub_collections))
            )

    def add_product(
        self,
        sku: str | None = None,
        quantity: int = 0,
        *,
        title: str = "",
        handle: str = "",
        status: str = "ACTIVE",
        published: bool = True,
        tags: Iterable[str] = (),
        images: Iterable[str] = (),
        variants: Iterable[Mapping[str, Any]] = (),
        **variant_fields: Any,
    ) -> Product:
        """Add a product that has one variant, or one for each element of `variants`.

        `variant_fields` and the elements of `variants` are keyword arguments of `add_variant`.
        """
        with self.lock:
            title = title or f"Product {sku or self.allocate_id()}"
            product = self.create_product(title, self.generate_unique_handle(handle or title))
            product.status = status
            product.created_at -= SEEDED_AGE_SECONDS
            product.published_at = product.created_at if published else None
            if tags:
                self.set_tags(product, tags)
            product.tagged_at = product.created_at
            for url in images:
                self.add_image(product, url)
            for position, overrides in enumerate(variants, start=1):
                self.add_variant(product, **{"title": f"Option {position}", **variant_fields, **overrides})
            if not product.variants:
                self.add_variant(product, sku, quantity, **variant_fields)
            return product

    def add_variant(
        self,
        product: Product,
        sku: str | None = None,
        quantity: int = 0,
        *,
        title: str = DEFAULT_VARIANT_TITLE,
        options: Mapping[str, str] | None = None,
        barcode: str | None = None,
        barcodes: Iterable[str] = (),
        price: Money = DEFAULT_PRICE,
        compare_at: Money | None = None,
        cost: Money | None = None,
        tracked: bool = True,
        stocked: bool = True,
        location: LocationRef = None,
        inventory_policy: str = "DENY",
    ) -> ProductVariant:
        """Add a variant to `product`.

        `options` maps option names to values. Without it, `title` is the value of the only option.
        """
        with self.lock:
            variant = self.create_variant(product)
            if options:
                self._assign_option_values(variant, options)
            elif product.options:
                self._assign_option_values(variant, {product.options[0].name: title})
            elif title != DEFAULT_VARIANT_TITLE:
                self._assign_option_values(variant, {DEFAULT_OPTION_NAME: title})
            variant.created_at -= SEEDED_AGE_SECONDS
            self.set_sku(variant, sku)
            variant.barcodes = tuple(filter(None, (barcode, *barcodes)))
            variant.price = Decimal(price)
            variant.compare_at_price = parse_optional_money(compare_at)
            variant.inventory_policy = inventory_policy
            variant.inventory_item.tracked = tracked
            variant.inventory_item.cost = parse_optional_money(cost)
            if stocked or quantity:
                level = self.ensure_level(variant.inventory_item, self.get_location(location))
                level.is_active = stocked
                level.on_hand = quantity
                level.on_hand_updated_at = variant.created_at
                level.available_updated_at = variant.created_at
                level.committed_updated_at = variant.created_at
            return variant

    def _assign_option_values(self, variant: ProductVariant, value_by_option: Mapping[str, str]) -> None:
        """Set the option values of `variant`, and create the options that its product lacks.

        Other variants get the first value of a new option, or keep "Default Title".
        """
        product = variant.product
        if len(product.variants) > 1 and DEFAULT_OPTION_NAME in value_by_option:
            self.ensure_options(product)
        existing_values = {option.name: option.values for option in product.options}
        self.replace_options(
            product, {name: existing_values.get(name, [value]) for name, value in value_by_option.items()}
        )
        self.select_option_values(variant, value_by_option)

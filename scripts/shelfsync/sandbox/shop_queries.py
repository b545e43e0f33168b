"""Methods that inspect a shop, mostly by SKU."""

from decimal import Decimal

from shelfsync.sandbox.model import (
    Collection,
    InventoryLevel,
    Location,
    Product,
    ProductOption,
    ProductVariant,
)
from shelfsync.sandbox.store import Store

LocationRef = Location | str | None


class ShopQueries(Store):
    """Read access for tests. A `LocationRef` is a `Location`, its name, or `None` for the first location."""

    def get_location(self, location_ref: LocationRef = None) -> Location:
        """Return the location that `location_ref` refers to."""
        if isinstance(location_ref, str):
            return {location.name: location for location in self.locations}[location_ref]
        return location_ref or self.locations[0]

    def get_collection(self, title: str) -> Collection:
        """Return the collection that has `title`."""
        return {collection.title: collection for collection in self.collections}[title]

    def has_sku(self, sku: str) -> bool:
        """Return whether any variant has `sku`."""
        return bool(self.list_variants_with_sku(sku))

    def get_variant(self, sku: str) -> ProductVariant:
        """Return the only variant that has `sku`. Raise `LookupError` if there is none, or a duplicate."""
        with self.lock:
            variants = self.list_variants_with_sku(sku)
        if len(variants) != 1:
            raise LookupError(f"Expected 1 variant with SKU {sku!r}, but the shop has {len(variants)}.")
        return variants[0]

    def get_product(self, sku: str) -> Product:
        """Return the product of the variant that has `sku`."""
        return self.get_variant(sku).product

    def get_level(self, sku: str, location: LocationRef = None) -> InventoryLevel | None:
        """Return the inventory level of `sku` at `location`, active or not."""
        return self.get_variant(sku).inventory_item.find_level(self.get_location(location))

    def get_available(self, sku: str, location: LocationRef = None) -> int:
        """Return the available quantity of `sku` at `location`, or 0 if it has no level there."""
        level = self.get_level(sku, location)
        return level.available if level else 0

    def get_on_hand(self, sku: str, location: LocationRef = None) -> int:
        """Return the on-hand quantity of `sku` at `location`, or 0 if it has no level there."""
        level = self.get_level(sku, location)
        return level.on_hand if level else 0

    def get_available_by_sku(self, location: LocationRef = None) -> dict[str, int]:
        """Return the available quantity of every SKU at `location`."""
        with self.lock:
            location = self.get_location(location)
            available_by_sku = {}
            for variant in self.iter_variants():
                if variant.sku:
                    level = variant.inventory_item.find_level(location)
                    available_by_sku[variant.sku] = level.available if level else 0
            return available_by_sku

    def get_price(self, sku: str) -> Decimal:
        """Return the variant's price."""
        return self.get_variant(sku).price

    def get_compare_at_price(self, sku: str) -> Decimal | None:
        """Return the variant's compare-at price."""
        return self.get_variant(sku).compare_at_price

    def get_product_metafields(self, sku: str) -> dict[str, str]:
        """Return the product's metafield values by `namespace.key`."""
        return {metafield.name: metafield.value for metafield in self.get_product(sku).metafields}

    def get_variant_metafields(self, sku: str) -> dict[str, str]:
        """Return the variant's metafield values by `namespace.key`."""
        return {metafield.name: metafield.value for metafield in self.get_variant(sku).metafields}

    def get_option_values(self, sku: str) -> dict[str, str]:
        """Return the variant's option values by option name."""
        with self.lock:
            self.ensure_options(self.get_product(sku))
            return {value.option.name: value.name for value in self.get_variant(sku).selected_values}

    def get_option(self, sku: str, name: str) -> ProductOption:
        """Return the product's option `name`. Tests may set its `name`, `linked_metafield` or value names."""
        with self.lock:
            return {option.name: option for option in self.ensure_options(self.get_product(sku))}[name]

    def get_collection_titles(self, sku: str) -> set[str]:
        """Return the titles of the collections that contain the product."""
        with self.lock:
            product = self.get_product(sku)
            return {collection.title for collection in self.collections if collection.has_product(product)}

    def is_published(self, sku: str) -> bool:
        """Return whether both the product and the variant are published to the Online Store."""
        return self.get_product(sku).published_at is not None and self.get_variant(sku).is_published

    def is_for_sale(self, sku: str, quantity: int = 1) -> bool:
        """Return whether an Online Store customer could buy `quantity` units of any variant with `sku`."""
        with self.lock:
            return any(self.can_sell(variant, quantity) for variant in self.list_variants_with_sku(sku))

    def can_sell(self, variant: ProductVariant, quantity: int = 1) -> bool:
        """Return whether an Online Store customer could buy `quantity` units of `variant`."""
        product, item = variant.product, variant.inventory_item
        if (
            product.status not in ("ACTIVE", "UNLISTED")
            or product.published_at is None
            or not variant.is_published
        ):
            return False
        if not item.tracked or variant.inventory_policy == "CONTINUE":
            return True
        return sum(level.available for level in item.online_levels) >= quantity

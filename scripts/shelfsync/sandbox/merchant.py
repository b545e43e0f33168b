"""Methods that simulate a merchant who edits the shop in the Shopify admin."""

from decimal import Decimal
from typing import Any

from shelfsync.sandbox.model import InventoryLevel, Metafield, MetafieldOwner, Product, ProductVariant
from shelfsync.sandbox.shop_queries import LocationRef
from shelfsync.sandbox.shop_seeding import ShopSeeding, parse_optional_money


class MerchantActions(ShopSeeding):
    """Edits that shelfsync does not know about until it reads the shop."""

    def edit_sku(self, sku: str, /, **changes: Any) -> None:
        """Set each attribute in `changes` on the first that has it: product, variant or inventory item."""
        with self.lock:
            variant = self.get_variant(sku)
            for name, value in changes.items():
                self._set_attribute(variant, name, value)

    def _set_attribute(self, variant: ProductVariant, name: str, value: Any) -> None:
        product = variant.product
        match name:
            case "sku":
                self.set_sku(variant, value)
            case "handle":
                self.set_handle(product, value)
            case "tags":
                self.set_tags(product, value)
            case "published":
                product.published_at = self.get_time() if value else None
            case "price":
                variant.price = Decimal(value)
            case "compare_at":
                variant.compare_at_price = parse_optional_money(value)
            case "cost":
                variant.inventory_item.cost = parse_optional_money(value)
            case _:
                owners = (owner for owner in (product, variant) if hasattr(owner, name))
                setattr(next(owners, variant.inventory_item), name, value)

    def add_tags(self, sku: str, *tags: str) -> None:
        """Add `tags` to the product's tags."""
        with self.lock:
            self.edit_sku(sku, tags=(*self.get_product(sku).tags, *tags))

    def set_metafield(
        self, sku: str, name: str, value: str, type_name: str = "single_line_text_field"
    ) -> None:
        """Set the product metafield whose `namespace.key` is `name`."""
        namespace, key = name.split(".")
        with self.lock:
            product = self.get_product(sku)
            self.replace_metafields(
                product, (*product.metafields, Metafield(namespace, key, type_name, value))
            )

    def set_quantity(self, sku: str, available: int, location: LocationRef = None) -> None:
        """Set the available quantity of `sku` at `location`, and activate the level."""
        with self.lock:
            level = self.ensure_level(self.get_variant(sku).inventory_item, self.get_location(location))
            level.is_active = True
            level.set_quantity("available", available, self.get_time())

    def add_to_collection(self, sku: str, title: str) -> None:
        """Add the product to the collection that has `title`, as a manual selection."""
        with self.lock:
            self.add_collection_member(self.get_collection(title), self.get_product(sku))

    def delete_variant(self, sku: str) -> None:
        """Delete the variant, and its product if that has no other variant."""
        with self.lock:
            variant = self.get_variant(sku)
            self.remove_variant(variant)
            if not variant.product.variants:
                self.remove_product(variant.product)
            self.prune_option_values(variant.product)

    def duplicate_product(self, sku: str) -> Product:
        """Duplicate the product like the admin: as a draft with the same SKUs and stock."""
        with self.lock:
            original = self.get_product(sku)
            title = f"{original.title} (Copy)"
            copy = self.create_product(title, self.generate_unique_handle(title))
            for name in ("published_at", "description_html", "vendor", "product_type", "category", "tags"):
                setattr(copy, name, getattr(original, name))
            copy.status = "DRAFT"
            self._copy_metafields(original, copy)
            self.replace_options(copy, {option.name: option.values for option in original.options})
            for variant in original.variants:
                self._duplicate_variant(variant, copy)
            return copy

    def _duplicate_variant(self, original: ProductVariant, product: Product) -> None:
        copy = self.create_variant(product)
        self.select_option_values(copy, {value.option.name: value.name for value in original.selected_values})
        self._copy_metafields(original, copy)
        self.set_sku(copy, original.sku)
        for name in ("barcodes", "price", "compare_at_price", "inventory_policy"):
            setattr(copy, name, getattr(original, name))
        for name in ("tracked", "cost", "weight"):
            setattr(copy.inventory_item, name, getattr(original.inventory_item, name))
        for level in original.inventory_item.levels:
            level_copy = self.ensure_level(copy.inventory_item, level.location)
            level_copy.is_active = level.is_active
            level_copy.on_hand = level.available

    def _copy_metafields(self, original: MetafieldOwner, copy: MetafieldOwner) -> None:
        """Copy the metafields that are not unique."""
        self.replace_metafields(
            copy,
            [
                metafield
                for metafield in original.metafields
                if not self.is_unique_metafield(original, metafield)
            ],
        )

    def delete_location(self, location: LocationRef, *, successor: LocationRef) -> None:
        """Delete `location`, and move its stock and its open orders to `successor`."""
        with self.lock:
            location, successor = self.get_location(location), self.get_location(successor)
            if location is successor:
                raise ValueError(f"Location {location.name!r} cannot be its own successor.")
            new_level_by_old: dict[InventoryLevel | None, InventoryLevel] = {}
            for variant in self.iter_variants():
                item = variant.inventory_item
                level = item.find_level(location)
                if level and (level.is_active or level.committed):
                    new_level = self.ensure_level(item, successor)
                    new_level_by_old[level] = new_level
                    new_level.is_active = True
                    new_level.adjust_quantities(
                        self.get_time(), on_hand=level.on_hand, committed=level.committed
                    )
                item.levels = tuple(other for other in item.levels if other is not level)
            for order in self.orders:
                for line_item in order.line_items:
                    line_item.level = new_level_by_old.get(line_item.level, line_item.level)
            self.locations.remove(location)
            self.unregister_node(location)

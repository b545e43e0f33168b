"""The stored rows that one transaction of the product mark works on."""

from collections.abc import Mapping
from functools import cached_property

from msgspec.structs import replace

from shelfsync.db import sql
from shelfsync.db.sql import Db
from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.products import Variant
from shelfsync.offers.listing import Listing
from shelfsync.resources.prices.rules import get_supplier_cost_cents
from shelfsync.resources.products.desired_content import ContentRules, DesiredContentResolver, RowCache
from shelfsync.resources.products.group_limits import GroupMemberReader
from shelfsync.resources.products.rules import ProductDecision
from shelfsync.resources.products.undone_content import UndoneContentFilter
from shelfsync.store import (
    inventory_levels,
    option_value_orders,
    product_contents,
    products,
    snapshot_variants,
    variants,
)


class ProductMarkBatch:
    """The stored state of `skus`. It may be read before the transaction begins: see `is_stale`."""

    def __init__(
        self,
        db: Db,
        skus: list[str],
        content_rules: ContentRules,
        row_cache: RowCache,
        group_reader: GroupMemberReader,
    ) -> None:
        self._db = db
        self._data_version = sql.get_data_version(db)
        # Only linked SKUs have a product.
        self.products_by_sku = products.get_products_by_sku(db, skus)
        self.resolver = DesiredContentResolver(
            db, content_rules, row_cache, group_reader, skus, self.products_by_sku
        )
        unlinked_skus = [sku for sku in skus if sku not in self.products_by_sku]
        self.variants_by_sku = variants.get_variants_by_sku(db, unlinked_skus)
        for product_variants in self.resolver.variants_by_product_id.values():
            self.variants_by_sku.update({variant.sku: variant for variant in product_variants})
        self.last_applied_by_sku = product_contents.get_last_applied_by_sku(db, self.products_by_sku)
        self.undone_filter = UndoneContentFilter(db, self.products_by_sku)

    def is_stale(self) -> bool:
        """Return whether another connection has written to the database since the batch was read."""
        return sql.get_data_version(self._db) != self._data_version

    @cached_property
    def levels_by_sku(self) -> dict[str, list[InventoryLevel]]:
        """The inventory levels of the SKUs that have last applied content."""
        return inventory_levels.get_levels_by_sku(self._db, self.last_applied_by_sku)

    @cached_property
    def unpublished_import_variant_ids(self) -> set[str]:
        """The newly linked variants whose product was imported, and is not published."""
        new_skus = (sku for sku in self.products_by_sku if sku not in self.last_applied_by_sku)
        variant_ids = [self.variants_by_sku[sku].variant_id for sku in new_skus]
        return snapshot_variants.get_unpublished_imported_variant_ids(self._db, variant_ids)

    def save_decisions(self, listings: list[Listing], decisions: Mapping[str, ProductDecision]) -> None:
        """Store everything in `decisions` except the changes, and each SKU's supplier cost."""
        db, variants_by_sku = self._db, self.variants_by_sku
        desired_contents, last_applied_by_sku, new_skus = [], {}, []
        variants_with_new_cost, variants_with_new_group, verified_variants = [], [], []
        for listing in listings:
            sku = listing.sku
            change, desired_content, last_applied_content, group_key, is_condition_verified = decisions[sku]
            if desired_content:
                desired_contents.append(desired_content)
            if last_applied_content:
                last_applied_by_sku[sku] = last_applied_content
            if not (change or sku in self.products_by_sku):
                continue
            if sku not in variants_by_sku:
                new_skus.append(sku)
            variant = variants_by_sku.get(sku) or Variant(sku)
            supplier_cost = get_supplier_cost_cents(listing, variant.supplier_cost)
            if supplier_cost != variant.supplier_cost:
                variants_with_new_cost.append(replace(variant, supplier_cost=supplier_cost))
            if group_key not in (None, variant.group_key):
                variants_with_new_group.append(replace(variant, group_key=group_key))
            if is_condition_verified:
                verified_variants.append(
                    replace(variant, unverified_condition=None, is_condition_inherited=False)
                )

        option_value_orders.save_value_orders(db, self.resolver.value_orders_by_group)
        product_contents.save_contents(db, desired_contents)
        product_contents.save_last_applied(db, last_applied_by_sku)
        variants.insert_unlinked_variants(db, new_skus)
        # Only changed columns are set, because an update to the same value still runs indexes and triggers.
        variants.update_variant_columns(db, variants_with_new_cost, "supplier_cost")
        variants.update_variant_columns(db, variants_with_new_group, "group_key")
        variants.update_variant_columns(
            db, verified_variants, "unverified_condition", "is_condition_inherited"
        )

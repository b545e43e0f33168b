"""The stored rows that one transaction of the stock mark works on."""

from collections.abc import Iterable
from functools import cached_property

from shelfsync.db.sql import Db
from shelfsync.model.inventory import InventoryLevel, RemoteInventoryLevel
from shelfsync.model.product_content import ProductContent, SkuContent
from shelfsync.model.products import RemoteVariant, Variant
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.model.undo import UndoneKey
from shelfsync.resources.prices.rules import PriceResult
from shelfsync.store import (
    feed_history,
    order_lines,
    product_contents,
    product_groups,
    selected_suppliers,
    snapshot_variants,
    undos,
    variants,
)
from shelfsync.store.reservations import InventoryBatch


class StockMarkBatch:
    """The rows of some SKUs, and the records to save. Rows that few SKUs need are read on first use."""

    def __init__(self, db: Db, skus: list[str], feed_names: Iterable[str]) -> None:
        self._db = db
        self._feed_names = list(feed_names)
        self.variants_by_sku = variants.get_linked_variants_by_sku(db, skus)
        self.inventories = InventoryBatch(db, skus)
        reserved_skus = self.inventories.reserved_skus
        self.row_loads = (
            feed_history.get_row_loads(db, self._feed_names, reserved_skus) if reserved_skus else {}
        )
        # An unanswered write keeps the poll from turning a SKU's lines into reservations.
        self.unreconciled_skus = {line.sku for line in order_lines.list_unreconciled_lines(db)}
        self.changed_variants: list[Variant] = []
        # Each is a SKU, its new item, and whether that has supplied it from the start.
        self.supplier_selections: list[tuple[str, SupplierItem, bool]] = []
        # The prices that the supplier selection has calculated, by SKU and item.
        self.calculated_prices: dict[tuple[str, SupplierItem | None], PriceResult] = {}
        self.faulty_levels: list[InventoryLevel] = []
        # Each is a message and a SKU.
        self.warnings: list[tuple[str, str]] = []

    @cached_property
    def remote_variants_by_id(self) -> dict[str | None, RemoteVariant]:
        return snapshot_variants.get_snapshot_variants_by_id(self._db, self._list_variant_ids())

    @cached_property
    def remote_levels_by_variant_id(self) -> dict[str | None, dict[str, RemoteInventoryLevel]]:
        return snapshot_variants.get_snapshot_levels_by_variant_id(self._db, self._list_variant_ids())

    @cached_property
    def undone_replacement_skus(self) -> set[str]:
        """The SKUs whose page an undo has returned to its previous article."""
        return undos.filter_skus_with_undone_key(self._db, self.variants_by_sku, UndoneKey.REPLACEMENT)

    @cached_property
    def contents_by_sku(self) -> dict[str, SkuContent]:
        """The last applied content."""
        return product_contents.get_last_applied_by_sku(self._db, self.variants_by_sku)

    @cached_property
    def product_contents_by_sku(self) -> dict[str, ProductContent]:
        """The last applied content of each SKU's product."""
        return product_contents.get_product_contents_by_sku(self._db, self.variants_by_sku)

    @cached_property
    def moving_skus(self) -> set[str]:
        """The SKUs that leave their product for another group."""
        return product_groups.get_moving_skus(self._db, self.variants_by_sku)

    def list_past_items(self, sku: str) -> list[SupplierItem]:
        """Return each item that was ever selected for `sku`."""
        return selected_suppliers.list_selected_items(self._db, sku)

    def _list_variant_ids(self) -> list[str | None]:
        return [variant.variant_id for variant in self.variants_by_sku.values()]

"""The steps that creating a product and adding variants to a product have in common."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.core.money import parse_cents
from shelfsync.db.database import open_transaction
from shelfsync.engine import pending
from shelfsync.model.changes import NO_LOCATION, PendingChange, SubjectType
from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.prices import PriceValue
from shelfsync.model.product_content import CreationSettings, OptionPairs, SkuContent
from shelfsync.model.products import JOINED_TITLE_KEY, ProductValue
from shelfsync.resources.products import fields, mutation_inputs
from shelfsync.resources.products.variant_options import format_option_values
from shelfsync.shopify.errors import JsonObject
from shelfsync.shopify.ids import parse_gid
from shelfsync.shopify.prices import build_price_input
from shelfsync.store import (
    inventory_levels,
    meta,
    outbox,
    price_history,
    product_contents,
    product_images,
    products,
    variants,
)
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Batch, Write
from shelfsync.store.resource_types import PRICE, PRODUCT


class PendingVariant(NamedTuple):
    """A SKU that is queued for creation, with its desired content."""

    change: PendingChange[ProductValue]
    content: SkuContent

    @property
    def sku(self) -> str:
        return self.change.sku

    @property
    def creation(self) -> CreationSettings:
        assert self.content.variant.creation, f"the content of {self.sku} has no creation settings"
        return self.content.variant.creation

    @property
    def option_pairs(self) -> OptionPairs:
        return fields.OPTIONS.get_value(self.content) or []

    @property
    def image_urls(self) -> list[str]:
        return fields.IMAGES.get_value(self.content) or []

    def build_input(self) -> JsonObject:
        """Return the variant's input, without its options, images and inventory levels."""
        price_input = build_price_input(self.creation.price)
        return mutation_inputs.build_new_variant_input(
            self.content.variant.fields, self.creation, price_input
        )


def build_creation_write(
    sku: str, content_hash: str | None, values_by_option: Mapping[str, str], joined_title: str = ""
) -> Write[ProductValue]:
    """Return the write for a further variant. Its option values may differ from the row's.

    `joined_title` is the title of the existing product that the variant is added to.
    """
    texts = {fields.OPTIONS.key: format_option_values(values_by_option)}
    if joined_title:
        texts[JOINED_TITLE_KEY] = joined_title
    return Write(sku, ProductValue(), ProductValue(content_hash, texts=texts))


def quarantine_pending_variants(run: RunContext, messages_by_sku: Mapping[str, str]) -> None:
    """Set aside the creation of each SKU, with its message."""
    with open_transaction(run.db):
        for sku, message in messages_by_sku.items():
            if pending.quarantine_change(run.db, PRODUCT, (SubjectType.VARIANT, sku, NO_LOCATION), message):
                run.log.warning(f"Not created: {message}.", sku)


class VariantNodeIndex:
    """Finds the node of a variant that was sent, as Shopify returns variants in any order."""

    def __init__(self, nodes: Sequence[JsonObject]) -> None:
        self._nodes_by_sku_and_barcode = {(node["sku"], node["barcode"]): node for node in nodes}
        self._nodes_by_sku = {node["sku"]: node for node in nodes}

    def find_node(self, variant_input: JsonObject) -> JsonObject | None:
        """Return the node with the input's SKU, preferring one that also has its barcode."""
        sku = variant_input["inventoryItem"]["sku"]
        node = self._nodes_by_sku_and_barcode.get((sku, variant_input.get("barcode")))
        return node or self._nodes_by_sku.get(sku)


def save_created_variant(
    run: RunContext,
    batch: Batch[ProductValue],
    write: Write[ProductValue],
    product_id: str,
    variant_input: JsonObject,
    node: JsonObject,
) -> None:
    """Link the SKU to the new variant `node`, with `variant_input` as its last applied price and stock."""
    db, sku = run.db, write.sku
    content = product_contents.get_content(db, write.new.product)
    creation = content.variant.creation
    cost = variant_input["inventoryItem"].get("cost")
    price = PriceValue(
        parse_cents(variant_input["price"]),
        parse_cents(variant_input.get("compareAtPrice") or "0"),
        parse_cents(cost) if cost else None,
    )
    variant = replace(
        variants.get_variants_by_sku(db, [sku])[sku],
        product_id=product_id,
        variant_id=parse_gid(node["id"]),
        inventory_item_id=parse_gid(node["inventoryItem"]["id"]),
        barcode=variant_input.get("barcode"),
        title=content.variant.identity.title,
        content_hash=write.new.product,
        group_key=creation.group_key if creation else None,
        is_published=True,
        is_draft=variant_input.get("published") is False,
        is_tracked=variant_input["inventoryItem"]["tracked"],
        price=price.price,
        compare_at=price.compare_at,
        cost=price.cost,
        price_written_at=batch.created_at,
    )
    variants.save_variants(db, [variant])
    if run.config.prices and run.config.prices.sales:
        price_history.record_creation(db, sku)
    location_ids = [parse_gid(level["locationId"]) for level in variant_input.get("inventoryQuantities", ())]
    _reset_inventory_levels(run, sku, location_ids, batch.created_at)
    outbox.insert_writes(db, PRICE, run.log.run_id, [Write(sku, PriceValue(), price)], "done")
    file_inputs = batch.variables.get("media") or batch.variables.get("input", {}).get("files", ())
    product_images.record_added_images(db, sku, fields.IMAGES.get_value(content) or (), file_inputs)
    emit_event(db, Event.VARIANT_CREATED, [sku])
    meta.delete_value(db, products.CREATION_PAUSED_KEY)


def _reset_inventory_levels(run: RunContext, sku: str, location_ids: list[str], created_at: str) -> None:
    """Store empty levels, active at `location_ids`. The reservations of a deleted variant still count."""
    levels = inventory_levels.list_levels(run.db, [sku])
    new_location_ids = set(location_ids) - {level.location_id for level in levels}
    levels += [InventoryLevel(sku, location_id, "", feed_quantity=0) for location_id in new_location_ids]
    empty_levels = (
        replace(
            level,
            available=0,
            committed=0,
            withdrawn_quantity=0,
            seen_at=created_at,
            is_active=level.location_id in location_ids,
        )
        for level in levels
    )
    inventory_levels.save_levels(run.db, empty_levels)

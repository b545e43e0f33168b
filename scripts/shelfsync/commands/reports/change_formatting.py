"""Formats values, and the differences between an old and a new value, for reports.

The product field table is slow to import, so only the functions for product changes import it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from shelfsync.core.batching import iter_batches
from shelfsync.core.money import format_cents
from shelfsync.db.sql import Db
from shelfsync.model.base import Record
from shelfsync.model.changes import NO_LOCATION, PendingChange
from shelfsync.model.collections import CollectionsValue
from shelfsync.model.inventory import LevelKey, StockValue, TrackingValue
from shelfsync.model.prices import PriceValue
from shelfsync.model.product_content import EMPTY_CONTENT, SkuContent
from shelfsync.model.products import JOINED_TITLE_KEY, ProductValue, Variant
from shelfsync.model.publication import PageValue, VisibilityValue
from shelfsync.model.routing import OrderValue
from shelfsync.resources.stock.tracking import list_tracking_faults
from shelfsync.store import inventory_levels, meta, product_contents, products, snapshot, variants
from shelfsync.store.resource_types import (
    COLLECTIONS,
    PRICE,
    PRODUCT,
    STOCK,
    TRACKING,
    VISIBILITY,
    ResourceType,
)
from shelfsync.store.run_log import sanitize_line
from shelfsync.store.write_history import WriteRecord

MAX_EXCERPT_LENGTH = 60
EXCERPT_CONTEXT_LENGTH = 15
CHANGE_BATCH_SIZE = 2000
# Stands in for an old value that was not read from the shop.
UNKNOWN_REMOTE_TEXT = "as in the shop"
_PRUNED_TEXT = "no longer kept"
_PUBLICATION_SUFFIXES = {0: ", not published yet", 1: ", published", None: ""}


class FieldChange(NamedTuple):
    """A field's complete old and new text. An empty text means that the field has no value."""

    field: str
    old: str
    new: str


class ChangeFormatter:
    """Formats the values of any resource type. It looks up names and last known values in `db`."""

    def __init__(self, db: Db) -> None:
        self._db = db

    @cached_property
    def _collection_titles_by_id(self) -> dict[str, str]:
        return meta.get_value(self._db, "collection_titles") or {}

    @cached_property
    def _location_suffixes_by_id(self) -> dict[str, str]:
        last_snapshot = snapshot.get_last_snapshot(self._db)
        if last_snapshot is None or len(last_snapshot.location_names_by_id) < 2:
            return {}
        names_by_id = last_snapshot.location_names_by_id
        return {location_id: f" at {name}" for location_id, name in names_by_id.items()}

    def format_location_suffix(self, location_id: str) -> str:
        """Return " at NAME" for a location, or "" if the shop has only one."""
        return self._location_suffixes_by_id.get(location_id, "")

    def format_writes(self, writes: Sequence[WriteRecord]) -> str:
        """Return "old → new" for `writes`, which have the same SKU, resource type and location."""
        first_write = writes[0]
        if first_write.resource_type is PRODUCT:
            # The writes that follow a creation complete it, and are not shown separately.
            creations = [
                write for write in writes if write.old_value.product is None and write.new_value.product
            ]
            return "; ".join(
                self.format_change(write.old_value, write.new_value) for write in creations or writes
            )
        if first_write.resource_type is STOCK:
            values = [first_write.old_value, *(write.new_value for write in writes)]
            diff = " → ".join(map(self.format_value, values))
        else:
            diff = self.format_change(first_write.old_value, writes[-1].new_value)
        return diff + self.format_location_suffix(first_write.location_id)

    def format_pending_changes(
        self, resource_type: ResourceType[Any], changes: Iterable[PendingChange[Any]]
    ) -> Iterator[tuple[PendingChange[Any], str]]:
        """Yield each of `changes` with the text "last known value → desired value"."""
        for batch in iter_batches(changes, CHANGE_BATCH_SIZE):
            old_values = self.get_last_known_values_by_key(
                resource_type, [change.level_key for change in batch]
            )
            for change in batch:
                old_value = old_values.get(change.level_key) or type(change.value)()
                diff = self.format_change(old_value, change.value)
                yield change, sanitize_line(diff + self.format_location_suffix(change.location_id))

    def get_last_known_value(
        self, resource_type: ResourceType[Any], sku: str, location_id: str = NO_LOCATION
    ) -> Record | None:
        """Return the value that the shop last had for `sku`, or None if it is unknown."""
        return self.get_last_known_values_by_key(resource_type, [(sku, location_id)]).get((sku, location_id))

    def get_last_known_values_by_key(
        self, resource_type: ResourceType[Any], keys: Collection[LevelKey]
    ) -> dict[LevelKey, Record]:
        """Return the value that the shop last had for each of `keys`, omitting unknown ones."""
        variants_by_sku = variants.get_linked_variants_by_sku(self._db, [sku for sku, _ in keys])
        if resource_type is STOCK or resource_type is TRACKING:
            return self._get_inventory_values_by_key(resource_type, keys, variants_by_sku)
        if resource_type is PRICE:
            return {
                (sku, NO_LOCATION): PriceValue(variant.remote_price, variant.compare_at, variant.cost)
                for sku, variant in variants_by_sku.items()
            }
        if resource_type is VISIBILITY:
            return {
                (sku, NO_LOCATION): VisibilityValue(bool(variant.is_published))
                for sku, variant in variants_by_sku.items()
                if variant.group_key and variant.is_published is not None
            }
        values_by_key: dict[LevelKey, Record] = {}
        for sku, product in products.get_products_by_sku(self._db, variants_by_sku).items():
            content_hash = variants_by_sku[sku].content_hash
            if resource_type is PRODUCT and content_hash:
                values_by_key[sku, NO_LOCATION] = ProductValue(content_hash, product.published)
            elif resource_type is COLLECTIONS and product.collections:
                values_by_key[sku, NO_LOCATION] = CollectionsValue(product.collections)
        return values_by_key

    def format_change(self, old: Record, new: Record) -> str:
        """Return "old → new" for two values of the same resource type."""
        if isinstance(old, ProductValue) and isinstance(new, ProductValue):
            return self._format_content_change(old, new)
        if isinstance(old, PriceValue) and isinstance(new, PriceValue):
            return _format_price_change(old, new)
        if isinstance(old, PageValue) and not old.page:
            return f"→ {self.format_value(new)}"
        return f"{self.format_value(old)} → {self.format_value(new)}"

    def list_field_changes(
        self, resource_type: ResourceType[Any], old: Record, new: Record
    ) -> list[FieldChange]:
        """Return the fields that differ. A scalar value is one field, named after `resource_type`."""
        if isinstance(old, ProductValue) and isinstance(new, ProductValue):
            return self._list_content_changes(old, new)
        if isinstance(old, PriceValue) and isinstance(new, PriceValue):
            return _list_price_changes(old, new)
        return [FieldChange(resource_type.name, self.format_value(old), self.format_value(new))]

    def format_value(self, value: Record) -> str:
        """Return a short text for a value of any resource type."""
        match value:
            case CollectionsValue():
                return ", ".join(self.list_collection_titles(value)) or "none"
            case PriceValue():
                amounts = (value.price, value.compare_at, value.cost)
                price, compare_at, cost = (format_amount(amount) or "none" for amount in amounts)
                return f"{price}, compare-at {compare_at}, cost {cost}"
            case ProductValue(content_hash, published) if content_hash:
                return f"content {content_hash}{_PUBLICATION_SUFFIXES[published]}"
            case OrderValue(text):
                return text
            case VisibilityValue(is_visible) if is_visible is not None:
                return "shown" if is_visible else "hidden"
            case StockValue(scalar) | TrackingValue(scalar) | PageValue(scalar) if scalar is not None:
                return str(scalar)
        return "unknown"

    def list_collection_titles(self, value: CollectionsValue) -> list[str]:
        """Return the sorted titles of the collections in `value`. An unknown one is represented by its id."""
        titles_by_id = self._collection_titles_by_id
        return sorted(titles_by_id.get(collection_id, collection_id) for collection_id in value.ids)

    def _get_inventory_values_by_key(
        self,
        resource_type: ResourceType[Any],
        keys: Collection[LevelKey],
        variants_by_sku: dict[str, Variant],
    ) -> dict[LevelKey, Record]:
        """Return stock or tracking values. For `NO_LOCATION`, stock is summed over all locations."""
        levels_by_sku = inventory_levels.get_levels_by_sku(self._db, variants_by_sku)
        values_by_key: dict[LevelKey, Record] = {}
        for sku, location_id in keys:
            levels = [
                level for level in levels_by_sku[sku] if location_id in (NO_LOCATION, level.location_id)
            ]
            if not levels:
                continue
            if resource_type is STOCK:
                values_by_key[sku, location_id] = StockValue(sum(level.available for level in levels))
            else:
                faults = list_tracking_faults(variants_by_sku[sku], levels[0])
                values_by_key[sku, location_id] = TrackingValue(" ".join(faults) or "ready")
        return values_by_key

    def _list_content_changes(self, old: ProductValue, new: ProductValue) -> list[FieldChange]:
        """Return the fields that differ between two values of a product write, formatted for display."""
        from shelfsync.resources.products import content_format

        # A write without content prepares the product for a new variant.
        if new.product is None:
            return [FieldChange(name, "", text) for name, text in (new.texts or {"option": "added"}).items()]
        contents_by_hash = product_contents.get_contents_by_hash(self._db, [old.product, new.product])
        if old.product is None:
            return [_describe_creation(contents_by_hash.get(new.product, EMPTY_CONTENT), new)]
        if new.product not in contents_by_hash or old.product not in contents_by_hash:
            # The replaced texts in `changes` are retained longer than the rows of `contents`.
            old_texts = old.texts or {"content": _PRUNED_TEXT}
            return [FieldChange(key, text, _PRUNED_TEXT) for key, text in old_texts.items()]
        old_content, new_content = contents_by_hash[old.product], contents_by_hash[new.product]
        field_changes = [
            FieldChange(diff.name, UNKNOWN_REMOTE_TEXT if diff.old is None else diff.old, diff.new)
            for diff in content_format.list_text_diffs(
                old_content, new_content, old.texts or {}, new.texts or {}
            )
        ]
        if old.published == 0 and new.published == 1:
            field_changes.append(FieldChange("published", "no", "yes"))
        # Any write may defer the sorting of option values to a later write, which then does nothing else.
        if not field_changes and old_content.variant.is_unsorted:
            field_changes.append(FieldChange("option order", UNKNOWN_REMOTE_TEXT, "sorted"))
        elif not field_changes and old_content.variant.variant_order:
            field_changes.append(FieldChange("variant order", "sorted", "restored"))
        elif not field_changes and old_content.variant.has_replaced_images:
            field_changes.append(FieldChange("replaced images", UNKNOWN_REMOTE_TEXT, "removed"))
        return field_changes

    def _format_content_change(self, old: ProductValue, new: ProductValue) -> str:
        if old.product is None:
            content = product_contents.get_contents_by_hash(self._db, [new.product]).get(new.product)
            if content:
                return _format_creation(content, new)
        return format_field_changes(self._list_content_changes(old, new))


def format_amount(cents: int | None) -> str:
    """Return an amount of money as text, or "" for None and 0, which both mean that there is no amount."""
    return format_cents(cents) if cents else ""


def format_field_changes(field_changes: Iterable[FieldChange]) -> str:
    """Return "field 'old' → 'new'" for each of `field_changes`, with long texts truncated."""
    parts = []
    for field, old_text, new_text in field_changes:
        old_excerpt, new_excerpt = truncate_to_difference(old_text, new_text)
        parts.append(f"{field} {_quote_text(old_excerpt)} → {_quote_text(new_excerpt)}")
    return "; ".join(parts)


def truncate_to_difference(old_text: str, new_text: str) -> tuple[str, str]:
    """Return both texts. If either is long, reduce them to the part that differs, with some context."""
    if max(len(old_text), len(new_text)) <= MAX_EXCERPT_LENGTH:
        return old_text, new_text
    prefix_length = _get_common_prefix_length(old_text, new_text)
    suffix_length = _get_common_prefix_length(old_text[prefix_length:][::-1], new_text[prefix_length:][::-1])
    start = max(prefix_length - EXCERPT_CONTEXT_LENGTH, 0)

    def get_excerpt(text: str) -> str:
        end = min(len(text) - suffix_length + EXCERPT_CONTEXT_LENGTH, start + MAX_EXCERPT_LENGTH)
        leading_ellipsis = "…" if start > 0 else ""
        trailing_ellipsis = "…" if end < len(text) else ""
        return leading_ellipsis + text[start:end] + trailing_ellipsis

    return get_excerpt(old_text), get_excerpt(new_text)


def truncate_text(text: str) -> str:
    """Return the first `MAX_EXCERPT_LENGTH` characters of `text`, with an ellipsis if it is longer."""
    return text if len(text) <= MAX_EXCERPT_LENGTH else text[:MAX_EXCERPT_LENGTH] + "…"


def _get_common_prefix_length(left_text: str, right_text: str) -> int:
    for index, (left_char, right_char) in enumerate(zip(left_text, right_text, strict=False)):
        if left_char != right_char:
            return index
    return min(len(left_text), len(right_text))


def _quote_text(text: str) -> str:
    if not text:
        return "none"
    return text if text == UNKNOWN_REMOTE_TEXT else repr(text)


def _describe_creation(content: SkuContent, new: ProductValue) -> FieldChange:
    """Describe a new product by its title, or a further variant, which has no title, by its option values."""
    from shelfsync.resources.products import content_format
    from shelfsync.resources.products.fields import OPTIONS, TITLE

    if content.product or content is EMPTY_CONTENT:
        return FieldChange("product", "", TITLE.get_value(content) or "created")
    option_values = (new.texts or {}).get(OPTIONS.key) or content_format.format_variant_options(content)
    return FieldChange("variant", "", option_values or "added")


def _format_creation(content: SkuContent, new: ProductValue) -> str:
    """Return a text such as "none → 'Effi Briest' at 10.99"."""
    description = _describe_creation(content, new)
    prefix = "variant " if description.field == "variant" else ""
    text = f"none → {prefix}{truncate_text(description.new)!r}"
    if joined_title := (new.texts or {}).get(JOINED_TITLE_KEY):
        text += f" of {truncate_text(joined_title)!r}"
    creation = content.variant.creation
    if creation and creation.price.price:
        text += f" at {format_cents(creation.price.price)}"
    return text


def _list_price_changes(old: PriceValue, new: PriceValue) -> list[FieldChange]:
    """Return the parts of a price that `new` sets to another amount."""
    amounts = (
        ("price", old.price, new.price),
        ("compare-at", old.compare_at, new.compare_at),
        ("cost", old.cost, new.cost),
    )
    return [
        FieldChange(field, format_amount(old_amount), format_amount(new_amount))
        for field, old_amount, new_amount in amounts
        if new_amount is not None and new_amount != (old_amount or 0)
    ]


def _format_price_change(old: PriceValue, new: PriceValue) -> str:
    """Return "old → new" for the price, even if it is unchanged, and for each other part that changes."""
    text = f"{format_amount(old.price) or 'none'} → {format_amount(new.price or old.price) or 'none'}"
    for field, old_text, new_text in _list_price_changes(old, new):
        if field != "price":
            text += f", {field} {old_text or 'none'} → {new_text or 'none'}"
    return text

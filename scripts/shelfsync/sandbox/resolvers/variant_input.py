"""Validates and applies the variant and inventory item input that several mutations share."""

import re
from decimal import Decimal
from typing import NamedTuple

from shelfsync.sandbox.errors import FieldPath, Json, UserError
from shelfsync.sandbox.model import ProductVariant, Weight
from shelfsync.sandbox.resolver_registry import FieldContext
from shelfsync.sandbox.store import Store

MAX_TEXT_LENGTH = 255
CENT = Decimal("0.01")


class InitialQuantity(NamedTuple):
    """A quantity in a variant's input. `name` is `available` or `on_hand`."""

    location_id: str
    name: str
    quantity: int


def validate_lengths(input_object: Json, field_names: tuple[str, ...], path: FieldPath) -> None:
    """Raise `UserError` if any of `field_names` is longer than `MAX_TEXT_LENGTH`."""
    for name in field_names:
        if len(input_object.get(name) or "") > MAX_TEXT_LENGTH:
            raise UserError(f"{name.capitalize()} is too long (maximum is 255 characters)", [*path, name])


def _validate_not_negative(input_object: Json, field_names: tuple[str, ...], path: FieldPath) -> None:
    for name in field_names:
        if (input_object.get(name) or 0) < 0:
            raise UserError(f"{name.capitalize()} must be greater than or equal to 0", [*path, name])


def validate_item_input(item_input: Json, path: FieldPath) -> None:
    """Raise `UserError` if the SKU, cost, HS code or weight of an inventory item is invalid."""
    validate_lengths(item_input, ("sku",), path)
    _validate_not_negative(item_input, ("cost",), path)
    if not re.fullmatch(r"(\d{6,13})?", _get_hs_code(item_input) or ""):
        raise UserError("Harmonized system code must have 6 to 13 digits", [*path, "harmonizedSystemCode"])
    _validate_not_negative(_get_weight_input(item_input) or {}, ("value",), [*path, "measurement", "weight"])


def validate_variant_input(shop: Store, variant_input: Json, path: FieldPath) -> None:
    """Raise `UserError` if a scalar field of the variant or of its inventory item is invalid."""
    if variant_input.get("barcode") == "" and shop.options.rejects_blank_barcode:
        raise UserError("Barcode can't be blank", [*path, "barcode"])
    validate_lengths(variant_input, ("sku", "barcode"), path)
    _validate_not_negative(variant_input, ("price", "compareAtPrice"), path)
    if "price" in variant_input and variant_input["price"] is None:
        raise UserError("Price can't be blank", [*path, "price"])
    validate_item_input(variant_input.get("inventoryItem") or {}, [*path, "inventoryItem"])


def _get_hs_code(item_input: Json) -> str | None:
    return re.sub(r"[. ]", "", item_input.get("harmonizedSystemCode") or "") or None


def _get_weight_input(item_input: Json) -> Json | None:
    return (item_input.get("measurement") or {}).get("weight")


def apply_item_input(shop: Store, variant: ProductVariant, item_input: Json) -> None:
    """Write the validated `item_input` to the inventory item of `variant`."""
    item = variant.inventory_item
    if "sku" in item_input:
        shop.set_sku(variant, item_input["sku"])
    item.cost = item_input.get("cost", item.cost)
    if "harmonizedSystemCode" in item_input:
        item.harmonized_system_code = _get_hs_code(item_input)
    item.country_code_of_origin = item_input.get("countryCodeOfOrigin", item.country_code_of_origin)
    if item_input.get("tracked") is not None:
        item.tracked = item_input["tracked"]
    weight = _get_weight_input(item_input)
    if weight:
        item.weight = Weight(**weight)


def apply_variant_input(shop: Store, variant: ProductVariant, variant_input: Json, *, is_new: bool) -> None:
    """Write the validated `variant_input`. An omitted field is unchanged, and null clears an optional one."""
    if "sku" in variant_input:
        shop.set_sku(variant, variant_input["sku"])
    if "barcode" in variant_input:
        if not shop.options.barcode_write_keeps_others:
            variant.barcodes = ()
        variant.barcode = variant_input["barcode"]
    if variant_input.get("taxable") is not None:
        variant.taxable = variant_input["taxable"]
    if variant_input.get("showUnitPrice") is not None:
        variant.show_unit_price = variant_input["showUnitPrice"]
    measurement = variant_input.get("unitPriceMeasurement", variant.unit_price_measurement)
    if measurement or shop.options.null_clears_unit_price:
        variant.unit_price_measurement = measurement
    if is_new:
        variant.is_published = variant_input.get("published") is not False
    variant.price = variant_input.get("price", variant.price).quantize(CENT)
    variant.compare_at_price = variant_input.get("compareAtPrice", variant.compare_at_price)
    variant.inventory_policy = variant_input.get("inventoryPolicy") or variant.inventory_policy
    apply_item_input(shop, variant, variant_input.get("inventoryItem") or {})


def set_initial_quantities(
    context: FieldContext, variant: ProductVariant, quantities: list[InitialQuantity]
) -> None:
    """Activate and set a level for each of the validated `quantities`.

    If there are none, `stocks_new_variants` decides whether the first location stocks the variant.
    """
    shop, item = context.shop, variant.inventory_item
    if not quantities and not item.levels and context.options.stocks_new_variants:
        shop.ensure_level(item, shop.get_location()).is_active = True
    for location_id, name, quantity in quantities:
        location = shop.find_active_location(location_id)
        assert location is not None
        level = shop.ensure_level(item, location)
        level.is_active = True
        level.set_quantity(name, quantity, context.now)

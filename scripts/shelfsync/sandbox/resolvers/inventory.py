"""Resolvers that read and write inventory items and inventory levels."""

from collections.abc import Iterator

from shelfsync.sandbox.errors import ApiError, Json, UserError
from shelfsync.sandbox.model import InventoryItem, InventoryLevel, Location
from shelfsync.sandbox.resolver_registry import FieldContext, ResolverRegistry
from shelfsync.sandbox.resolvers.variant_input import apply_item_input, validate_item_input

resolvers = ResolverRegistry()

MAX_QUANTITY = 1_000_000_000
WRITABLE_QUANTITY_NAMES = ("available", "on_hand")
TIMESTAMP_ATTRIBUTE_BY_QUANTITY_NAME = {
    name: f"{name}_updated_at" for name in (*WRITABLE_QUANTITY_NAMES, "committed")
}
# Valid quantity names that are always 0 in the sandbox.
UNUSED_QUANTITY_NAMES = ("reserved", "incoming", "damaged", "safety_stock", "quality_control")
VALID_REASONS = (
    "correction",
    "cycle_count_available",
    "damaged",
    "other",
    "received",
    "restock",
    "shrinkage",
)


@resolvers.register("InventoryItem.unitCost")
def resolve_unit_cost(item: InventoryItem, context: FieldContext) -> Json | None:
    return None if item.cost is None else {"amount": item.cost, "currencyCode": context.options.currency}


@resolvers.register("InventoryItem.measurement")
def resolve_measurement(item: InventoryItem, _: FieldContext) -> Json:
    return {"weight": item.weight}


@resolvers.register("InventoryItem.inventoryLevel", "read_inventory")
def resolve_inventory_level(item: InventoryItem, context: FieldContext) -> InventoryLevel | None:
    for level in item.levels:
        if level.location.id == context.args["locationId"]:
            return level if level.is_active or context.args["includeInactive"] else None
    return None


@resolvers.register("InventoryItem.inventoryLevels", "read_inventory")
def resolve_inventory_levels(item: InventoryItem, context: FieldContext) -> list[InventoryLevel]:
    return [level for level in item.levels if level.is_active or context.args["includeInactive"]]


@resolvers.register("QueryRoot.inventoryItems", "read_inventory")
def resolve_inventory_items(_: None, context: FieldContext) -> Iterator[InventoryItem]:
    return (variant.inventory_item for variant in context.shop.iter_variants())


@resolvers.register("InventoryLevel.quantities")
def resolve_quantities(level: InventoryLevel, context: FieldContext) -> list[Json]:
    return [_build_quantity(level, name) for name in context.args["names"]]


def _build_quantity(level: InventoryLevel, name: str) -> Json:
    if name in TIMESTAMP_ATTRIBUTE_BY_QUANTITY_NAME:
        return {
            "name": name,
            "quantity": getattr(level, name),
            "updatedAt": getattr(level, TIMESTAMP_ATTRIBUTE_BY_QUANTITY_NAME[name]),
        }
    if name in UNUSED_QUANTITY_NAMES:
        return {"name": name, "quantity": 0}
    raise ApiError(f"The quantity name '{name}' is not valid.", "BAD_REQUEST")


@resolvers.register("Mutation.inventorySetQuantities", "write_inventory")
def set_quantities(_: None, context: FieldContext) -> Json:
    rows = context.args["input"]["quantities"]
    has_omitted_value = any("changeFromQuantity" not in row for row in rows)
    has_null_value = any(row.get("changeFromQuantity") is None for row in rows)
    if has_omitted_value or (has_null_value and not context.options.accepts_null_change_from):
        message = "InventoryQuantityInput must include the following argument: changeFromQuantity."
        raise ApiError(message, "INVALID_FIELD_ARGUMENTS")
    return context.shop.idempotency_keys.execute_once(
        context.idempotency_key, context.args, lambda: _apply_quantities(context)
    )


def _apply_quantities(context: FieldContext) -> Json:
    """Write all rows, or none if any row is invalid."""
    quantities_input = context.args["input"]
    _validate_name_and_reason(quantities_input)
    new_quantities: dict[tuple[InventoryItem, Location], int] = {}
    errors = []
    for index, row in enumerate(quantities_input["quantities"]):
        try:
            item_and_location = _validate_row(context, index, row)
            if item_and_location in new_quantities:
                message = "The combination of inventoryItemId and locationId must be unique."
                raise _build_row_error(
                    index, "locationId", "NO_DUPLICATE_INVENTORY_ITEM_ID_GROUP_ID_PAIR", message
                )
            new_quantities[item_and_location] = row["quantity"]
        except UserError as error:
            errors.append(error)
    if errors:
        return {"userErrors": errors if context.options.reports_all_invalid_rows else errors[:1]}
    has_changed = False
    for (item, location), quantity in new_quantities.items():
        level = context.shop.ensure_level(item, location)
        if getattr(level, quantities_input["name"]) != quantity:
            has_changed = True
        level.set_quantity(quantities_input["name"], quantity, context.now)
    group = {"id": f"gid://shopify/InventoryAdjustmentGroup/{context.shop.allocate_id()}"}
    return {"inventoryAdjustmentGroup": group if has_changed else None}


def _validate_name_and_reason(quantities_input: Json) -> None:
    if quantities_input["name"] not in WRITABLE_QUANTITY_NAMES:
        raise UserError(
            "The quantity name must be 'available' or 'on_hand'.", ["input", "name"], "INVALID_NAME"
        )
    if quantities_input["reason"] not in VALID_REASONS:
        raise UserError("The specified reason is invalid.", ["input", "reason"], "INVALID_REASON")


def _build_row_error(index: int, field: str, code: str, message: str) -> UserError:
    return UserError(message, ["input", "quantities", index, field], code)


def _validate_row(context: FieldContext, index: int, row: Json) -> tuple[InventoryItem, Location]:
    """Return the inventory item and the location of `row`. Raise `UserError` if it is invalid."""
    item = context.shop.find_node(InventoryItem, row["inventoryItemId"])
    if item is None:
        message = "The specified inventory item could not be found."
        raise _build_row_error(index, "inventoryItemId", "INVALID_INVENTORY_ITEM", message)
    if not item.mutable:
        message = "The specified inventory item is not allowed to be adjusted via API."
        raise _build_row_error(index, "inventoryItemId", "NON_MUTABLE_INVENTORY_ITEM", message)
    if item.quantity_error:
        raise UserError(item.quantity_error, ["input", "quantities", index, "quantity"])
    location = context.shop.find_active_location(row["locationId"])
    if location is None:
        raise _build_row_error(
            index, "locationId", "INVALID_LOCATION", "The specified location could not be found."
        )
    name = context.args["input"]["name"]
    level = item.find_level(location)
    if row["changeFromQuantity"] not in (None, getattr(level, name, 0)):
        message = "The changeFromQuantity argument no longer matches the persisted quantity."
        raise _build_row_error(index, "changeFromQuantity", "CHANGE_FROM_QUANTITY_STALE", message)
    code_and_message = _get_quantity_error(context, name, row["quantity"], level.committed if level else 0)
    if code_and_message:
        raise _build_row_error(index, "quantity", *code_and_message)
    return item, location


def _get_quantity_error(
    context: FieldContext, name: str, quantity: int, committed: int
) -> tuple[str, str] | None:
    """Return the error code and message if `quantity` is out of range."""
    if quantity > MAX_QUANTITY:
        return "INVALID_QUANTITY_TOO_HIGH", "The quantity can't be higher than 1,000,000,000."
    if quantity < -MAX_QUANTITY:
        return "INVALID_QUANTITY_TOO_LOW", "The quantity can't be lower than -1,000,000,000."
    if quantity < 0 and (name == "on_hand" or context.options.rejects_negative_available):
        return "INVALID_QUANTITY_NEGATIVE", "The quantity can't be negative."
    if name == "on_hand" and quantity < committed and context.options.rejects_on_hand_below_committed:
        return "INVALID_QUANTITY_NEGATIVE", "The on hand quantity can't be less than the committed quantity."
    return None


@resolvers.register("Mutation.inventoryActivate", "write_inventory")
def activate_level(_: None, context: FieldContext) -> Json:
    return context.shop.idempotency_keys.execute_once(
        context.idempotency_key, context.args, lambda: _apply_activation(context)
    )


def _apply_activation(context: FieldContext) -> Json:
    item = context.shop.find_node(InventoryItem, context.args["inventoryItemId"])
    if item is None:
        raise UserError("The product couldn't be stocked because it wasn't found.", ["inventoryItemId"])
    location = context.shop.find_active_location(context.args["locationId"])
    if location is None:
        raise UserError("The product couldn't be stocked because the location wasn't found.", ["locationId"])
    level = context.shop.ensure_level(item, location)
    level.is_active = True
    return {"inventoryLevel": level}


@resolvers.register("Mutation.inventoryItemUpdate", "write_inventory")
def update_item(_: None, context: FieldContext) -> Json:
    item = context.shop.find_node(InventoryItem, context.args["id"])
    if item is None:
        raise UserError("The product couldn't be updated because it does not exist.", ["id"])
    validate_item_input(context.args["input"], ["input"])
    assert item.variant is not None
    apply_item_input(context.shop, item.variant, context.args["input"])
    return {"inventoryItem": item}

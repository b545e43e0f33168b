"""Checks writes of quantities and of inventory settings."""

from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import SelftestContext
from shelfsync.commands.selftest.mutation_senders import MutationSender
from shelfsync.commands.selftest.product_checks import build_variant_update_variables
from shelfsync.commands.selftest.temporary_resources import SELFTEST_SKU
from shelfsync.engine.write_sequence import build_sequence_input
from shelfsync.model.inventory import StockValue
from shelfsync.model.products import Variant
from shelfsync.resources.stock.apply import build_stock_batch
from shelfsync.resources.stock.tracking import build_repair_variables
from shelfsync.shopify.errors import CHANGE_FROM_QUANTITY_STALE, JsonObject, get_error_code
from shelfsync.shopify.ids import parse_gid
from shelfsync.store.outbox import Write

checks = CheckRegistry()


def fetch_inventory_level(context: SelftestContext, inventory_item_gid: str | None = None) -> JsonObject:
    """Return the item's level, with each quantity under its name, or {} if it has no level.

    `inventory_item_gid` defaults to that of the first variant.
    """
    inventory_item_gid = inventory_item_gid or context.fetch_first_variant()["inventoryItem"]["id"]
    (item,) = context.shop.fetch_field(
        "StockLevels", ids=[inventory_item_gid], locationId=context.location_gid
    )
    level = item["inventoryLevel"] or {}
    return level | {quantity["name"]: quantity["quantity"] for quantity in level.get("quantities", ())}


def _fetch_variant(context: SelftestContext) -> Variant:
    node = context.fetch_first_variant()
    return Variant(
        SELFTEST_SKU,
        parse_gid(context.product_gid),
        parse_gid(node["id"]),
        parse_gid(node["inventoryItem"]["id"]),
    )


def build_stock_variables(context: SelftestContext, *changes: tuple[int | None, int]) -> JsonObject:
    """Return the sync's `StockSet` variables for `changes`, each an (expected, new) pair of quantities."""
    writes = [
        Write(
            SELFTEST_SKU,
            StockValue(expected_quantity),
            StockValue(new_quantity),
            parse_gid(context.location_gid),
        )
        for expected_quantity, new_quantity in changes
    ]
    return build_stock_batch(
        writes, {SELFTEST_SKU: parse_gid(context.fetch_first_variant()["inventoryItem"]["id"])}
    ).variables


def _build_repair_variables(context: SelftestContext, fault: str) -> JsonObject:
    return build_repair_variables(fault, _fetch_variant(context), parse_gid(context.location_gid))


def set_available_quantity(context: SelftestContext, quantity: int) -> JsonObject:
    """Set the available quantity, and return the variables that were sent."""
    variables = build_stock_variables(context, (fetch_inventory_level(context)["available"], quantity))
    context.direct_sender.send_mutation("StockSet", **variables)
    return variables


@checks.register_check("A new variant is stocked with 0, and its quantity can be set", "stock is not synced")
def check_quantity_update(context: SelftestContext) -> bool:
    initial_level = fetch_inventory_level(context)
    if not initial_level.get("isActive") or initial_level["available"]:
        return False
    set_available_quantity(context, 2)
    return bool(fetch_inventory_level(context)["available"] == 2)


@checks.register_check("A write that expects another quantity fails as stale", "a sale can be overwritten")
def check_stale_write_fails(context: SelftestContext) -> bool:
    errors = context.direct_sender.send_and_get_errors("StockSet", **build_stock_variables(context, (77, 3)))
    return [get_error_code(error) for error in errors] == [CHANGE_FROM_QUANTITY_STALE]


@checks.register_check(
    "A repeated idempotency key writes nothing", "a lost response can put a sold unit back on sale"
)
def check_idempotency_key(context: SelftestContext) -> bool:
    set_available_quantity(context, 0)
    increase_variables = set_available_quantity(context, 1)
    set_available_quantity(context, 0)
    context.direct_sender.send_mutation("StockSet", **increase_variables)
    return bool(fetch_inventory_level(context)["available"] == 0)


@checks.register_check("All invalid rows of a request are reported together")
def check_all_invalid_rows_are_reported(context: SelftestContext) -> bool:
    errors = context.direct_sender.send_and_get_errors(
        "StockSet", **build_stock_variables(context, (77, 3), (78, 4))
    )
    return {"0", "1"} <= {str(part) for error in errors for part in error.get("field") or ()}


@checks.register_check("changeFromQuantity may be null")
def check_null_expected_quantity(context: SelftestContext) -> bool:
    return not context.direct_sender.send_and_get_errors(
        "StockSet", **build_stock_variables(context, (None, 5))
    )


@checks.register_check("The available quantity may be negative")
def check_negative_available_quantity(context: SelftestContext) -> bool:
    return not context.direct_sender.send_and_get_errors(
        "StockSet", **build_stock_variables(context, (fetch_inventory_level(context)["available"], -1))
    )


@checks.register_direct_and_bulk(
    "Activating a stocked level keeps its quantity", "stock is lost when a level is activated"
)
def check_activation_preserves_quantity(context: SelftestContext, sender: MutationSender) -> bool:
    set_available_quantity(context, 4)
    sender.send_mutation("StockActivate", **_build_repair_variables(context, "unstocked"))
    return bool(fetch_inventory_level(context)["available"] == 4)


@checks.register_direct_and_bulk(
    "Tracking is turned on, and selling at 0 off", "a variant sells beyond its stock"
)
def check_tracking_update(context: SelftestContext, sender: MutationSender) -> bool:
    untracked_fields = {"inventoryPolicy": "CONTINUE", "inventoryItem": {"tracked": False}}
    context.direct_sender.send_mutation(
        "VariantsUpdate", **build_variant_update_variables(context, untracked_fields)
    )
    sender.send_mutation("StockTrack", **_build_repair_variables(context, "untracked"))
    sender.send_mutation("VariantsUpdate", **_build_repair_variables(context, "oversells"))
    variant = context.fetch_first_variant()
    return bool(variant["inventoryItem"]["tracked"] and variant["inventoryPolicy"] == "DENY")


@checks.register_check("The app's installation stores a metafield", "a rolled-back disk is not detected")
def check_write_sequence_is_stored(context: SelftestContext) -> bool:
    installation_gid = context.shop.fetch_field("WriteSequence", key=SELFTEST_SKU)["id"]
    metafield = build_sequence_input(installation_gid, SELFTEST_SKU, 1)
    context.direct_sender.send_mutation("WriteSequenceSet", metafields=[metafield])
    try:
        return bool(context.shop.fetch_field("WriteSequence", key=SELFTEST_SKU)["sequence"] == {"value": "1"})
    finally:
        identifier = {name: metafield[name] for name in ("ownerId", "namespace", "key")}
        context.direct_sender.send_mutation("MetafieldsDelete", metafields=[identifier])

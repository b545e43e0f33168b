"""How merchant actions and the shop's clock show in the API."""

import time
from datetime import datetime

import pytest

from support.admin_client import get_error_codes

LEVEL_QUERY = """query ($ids: [ID!]!, $locationId: ID!) { nodes(ids: $ids) { ... on InventoryItem {
  inventoryLevel(locationId: $locationId, includeInactive: true) { updatedAt } } } }"""
LOCATIONS_QUERY = """query ($includeLegacy: Boolean) {
  locations(first: 9, includeLegacy: $includeLegacy) { nodes { name } } }"""


def fetch_level(admin, sku, location):
    (item,) = admin(
        LEVEL_QUERY, ids=[admin.sandbox.shop.get_variant(sku).inventory_item.id], locationId=location.id
    )
    return item["inventoryLevel"]


def fetch_level_offset_hours(admin, sku):
    """Return the level's `updatedAt` minus the real time, rounded to hours."""
    level = fetch_level(admin, sku, admin.sandbox.shop.get_location())
    return round((datetime.fromisoformat(level["updatedAt"]).timestamp() - time.time()) / 3600)


@pytest.mark.parametrize("days", [0, 2.5, -365])
def test_seeded_level_is_an_hour_old_and_a_sale_uses_the_shop_clock(sandbox, admin, days):
    sandbox.shop.add_product("A", 1)
    sandbox.shop.advance_clock(days)
    assert fetch_level_offset_hours(admin, "A") == -1

    sandbox.shop.add_product("B", 1)
    order = sandbox.shop.sell_units("B")
    assert fetch_level_offset_hours(admin, "B") == days * 24
    assert order.created_at == pytest.approx(time.time() + days * 86_400, abs=60)


def test_idempotency_key_expires_after_a_day_on_the_shop_clock(sandbox, admin):
    sandbox.shop.add_product("A")
    row = admin.build_stock_row("A", 1)
    admin.set_stock(row, key="once")
    sandbox.shop.set_quantity("A", 0)

    for days, expected in ((0.9, 0), (0.2, 1)):
        sandbox.shop.advance_clock(days)
        admin.set_stock(row, key="once")
        assert sandbox.shop.get_on_hand("A") == expected


def test_deleting_a_location_moves_its_stock_and_orders_to_the_successor(sandbox, admin):
    old_location, new_location = sandbox.shop.get_location(), sandbox.shop.add_location("New")
    sandbox.shop.add_product("A", 3)
    order, row = sandbox.shop.sell_units("A"), admin.build_stock_row("A", 9)

    sandbox.shop.delete_location(old_location, successor=new_location)

    assert fetch_level(admin, "A", old_location) is None
    assert get_error_codes(admin.set_stock(row)) == ["INVALID_LOCATION"]
    assert admin(LOCATIONS_QUERY)["nodes"] == [{"name": "New"}]
    assert (sandbox.shop.get_available("A", new_location), sandbox.shop.get_on_hand("A", new_location)) == (
        2,
        3,
    )
    sandbox.shop.fulfil_order(order)
    assert (sandbox.shop.get_available("A", new_location), sandbox.shop.get_on_hand("A", new_location)) == (
        2,
        2,
    )


def test_fulfillment_service_location_is_listed_only_with_include_legacy(sandbox, admin):
    sandbox.shop.add_location("Warehouse", is_fulfillment_service=True)

    assert [
        len(admin(LOCATIONS_QUERY, includeLegacy=include_legacy)["nodes"]) for include_legacy in (False, True)
    ] == [1, 2]


def test_duplicate_product_is_a_draft_without_unique_metafields(sandbox, admin):
    definition = {"ownerType": "PRODUCT", "namespace": "own", "key": "key", "name": "Key", "type": "id"}
    admin("MetafieldDefinitionCreate", definition=definition)
    original = sandbox.shop.add_product("A", 2, barcode="123", price="4.50")
    sandbox.shop.set_metafield("A", "own.key", "A", "id")
    sandbox.shop.set_metafield("A", "own.author", "Fontane")

    copy = sandbox.shop.duplicate_product("A")

    query = """query ($ids: [ID!]!) { nodes(ids: $ids) { ... on Product { status
      metafields(first: 9) { nodes { key } } variants(first: 9) { nodes { sku barcode price } } } } }"""
    original_json, copy_json = admin(query, ids=[original.id, copy.id])
    assert copy_json == original_json | {"status": "DRAFT", "metafields": {"nodes": [{"key": "author"}]}}
    assert copy.variants[0].inventory_item.levels[0].available == 2


def test_injected_quantity_error_has_no_code(sandbox, admin):
    sandbox.shop.add_product("A")
    sandbox.shop.edit_sku("A", quantity_error="Managed elsewhere")

    (error,) = admin.set_stock(admin.build_stock_row("A", 1))

    assert (error["code"], error["message"], sandbox.shop.get_on_hand("A")) == (None, "Managed elsewhere", 0)


@pytest.mark.parametrize(("updates_on_sale", "updates_on_fulfillment"), [(True, False), (False, True)])
def test_sale_and_fulfillment_update_the_level_timestamp_only_if_configured(
    sandbox, admin, updates_on_sale, updates_on_fulfillment
):
    sandbox.options.sale_updates_level_timestamp = updates_on_sale
    sandbox.options.fulfillment_updates_level_timestamp = updates_on_fulfillment
    sandbox.shop.add_product("A", 1)

    sandbox.shop.sell_units("A")
    assert fetch_level_offset_hours(admin, "A") == (0 if updates_on_sale else -1)
    sandbox.shop.advance_clock(1)
    sandbox.shop.fulfil_order("A")
    assert fetch_level_offset_hours(admin, "A") == (24 if updates_on_fulfillment else 0)

"""Quantity writes: validation, idempotency keys and inactive levels."""

import pytest

from shelfsync.shopify.documents import load_document
from support.admin_client import build_stock_variables, get_error_codes


def test_input_list_is_limited_to_250_items(sandbox, admin):
    rows = [
        admin.build_stock_row(sandbox.shop.add_product(f"S{index}").variants[0].sku, 1)
        for index in range(251)
    ]

    assert admin.fetch_error_code("StockSet", **build_stock_variables(*rows)) == "MAX_INPUT_SIZE_EXCEEDED"
    assert sum(sandbox.shop.get_available_by_sku().values()) == 0
    assert admin.set_stock(*rows[:250]) == []
    assert sum(sandbox.shop.get_available_by_sku().values()) == 250


@pytest.mark.parametrize("reports_all_invalid_rows", [True, False])
def test_one_invalid_row_rejects_the_whole_batch(sandbox, admin, reports_all_invalid_rows):
    sandbox.options.reports_all_invalid_rows = reports_all_invalid_rows
    for sku in "ABCD":
        sandbox.shop.add_product(sku, 1)
    valid_row, deleted_item_row = admin.build_stock_row("A", 5), admin.build_stock_row("B", 5)
    sandbox.shop.delete_variant("B")

    errors = admin.set_stock(
        valid_row,
        deleted_item_row,
        admin.build_stock_row("C", -1),
        admin.build_stock_row("D", 5, 2),
        valid_row,
    )

    expected = [
        "INVALID_INVENTORY_ITEM",
        "INVALID_QUANTITY_NEGATIVE",
        "CHANGE_FROM_QUANTITY_STALE",
        "NO_DUPLICATE_INVENTORY_ITEM_ID_GROUP_ID_PAIR",
    ]
    assert get_error_codes(errors) == (expected if reports_all_invalid_rows else expected[:1])
    assert errors[0]["field"] == ["input", "quantities", "1", "inventoryItemId"]
    assert sandbox.shop.get_available_by_sku() == {"A": 1, "C": 1, "D": 1}


def test_idempotency_key_and_change_from_quantity_are_required(sandbox, admin):
    sandbox.shop.add_product("A", 1)
    row = admin.build_stock_row("A", 2)
    mutation_without_key = (
        load_document("StockSet").replace("@idempotent(key: $key)", "").replace(", $key: String!", "")
    )
    assert admin.fetch_error_code(mutation_without_key, **build_stock_variables(row)) == "BAD_REQUEST"

    del row["changeFromQuantity"]
    assert admin.fetch_error_code("StockSet", **build_stock_variables(row)) == "INVALID_FIELD_ARGUMENTS"
    assert sandbox.shop.get_on_hand("A") == 1


def test_repeated_idempotency_key_writes_nothing_for_24_hours(sandbox, admin):
    sandbox.shop.add_product("A")
    row_with_1, row_with_0 = admin.build_stock_row("A", 1), admin.build_stock_row("A", 0)

    for row, key in ((row_with_1, "first"), (row_with_0, "second"), (row_with_1, "first")):
        assert admin.set_stock(row, key=key) == []
    assert sandbox.shop.get_on_hand("A") == 0
    assert get_error_codes(admin.set_stock(row_with_1, key="second")) == [
        "IDEMPOTENCY_KEY_PARAMETER_MISMATCH"
    ]

    sandbox.shop.idempotency_keys.age_keys(24)
    assert admin.set_stock(row_with_1, key="first") == []
    assert sandbox.shop.get_on_hand("A") == 1


def test_key_is_reusable_after_a_concurrent_error_but_not_after_a_failed_attempt(sandbox, admin):
    sandbox.shop.add_product("A")
    row = admin.build_stock_row("A", 1)

    sandbox.shop.idempotency_keys.inject_failed_attempt_error()
    for _ in range(2):
        assert get_error_codes(admin.set_stock(row, key="failed")) == ["IDEMPOTENCY_PREVIOUS_ATTEMPT_FAILED"]
    sandbox.shop.idempotency_keys.inject_concurrent_error()
    assert get_error_codes(admin.set_stock(row, key="busy")) == ["IDEMPOTENCY_CONCURRENT_REQUEST"]
    assert sandbox.shop.get_on_hand("A") == 0
    assert admin.set_stock(row, key="busy") == []
    assert sandbox.shop.get_on_hand("A") == 1


def test_setting_on_hand_restocks_a_sold_unit_only_after_fulfillment(sandbox, admin):
    sandbox.shop.add_product("A", 1)
    order = sandbox.shop.sell_units("A")

    admin.set_stock(admin.build_stock_row("A", 1))
    assert not sandbox.shop.is_for_sale("A")

    sandbox.shop.fulfil_order(order)
    admin.set_stock(admin.build_stock_row("A", 1))
    assert sandbox.shop.is_for_sale("A")


def test_quantity_at_an_inactive_level_is_not_for_sale_until_activation(sandbox, admin):
    sandbox.shop.add_product("A", stocked=False)
    row = admin.build_stock_row("A", 3)

    assert admin.set_stock(row) == []
    assert not sandbox.shop.is_for_sale("A")

    admin("StockActivate", inventoryItemId=row["inventoryItemId"], locationId=row["locationId"], key="k")
    assert sandbox.shop.is_for_sale("A", 3)

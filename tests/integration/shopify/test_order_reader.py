"""`fetch_order_lines` against the sandbox's orders, and what each change of an order does to stock."""

import pytest

from shelfsync.config.settings import ShopConfig
from shelfsync.core import clock
from shelfsync.core.home import Home
from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import CustomerDataDeniedError, MissingScopeError
from shelfsync.shopify.orders import OrderReader

INITIAL_QUANTITY = 10
MINUTES_PER_DAY = 1440


@pytest.fixture
def create_client(monkeypatch):
    clients = []

    def create(harness):
        harness.write_config()
        monkeypatch.setenv("SHELFSYNC_HOME", str(harness.home))
        clients.append(ShopifyClient(Home(), ShopConfig(first_retry_seconds=0), is_for_stock=True))
        return clients[-1]

    yield create
    for client in clients:
        client.transport.close()


def fetch_recent_lines(client):
    return list(OrderReader(client).fetch_lines(clock.get_cutoff(hours=1)))


def count_restocked_units(line):
    return sum(restock.quantity for restock in line.restocks)


def apply_step(shop, order, step):
    """Apply a step such as `ship:2`, `edit:-1`, `refund:1`, `restock:1` or `cancel` to SKU A of `order`."""
    action, _, quantity = step.partition(":")
    if action == "cancel":
        shop.cancel_order(order)
    elif action == "ship":
        shop.fulfil_order(order, {"A": int(quantity)})
    elif action == "edit":
        shop.edit_order(order, {"A": int(quantity)})
    else:
        shop.refund_order(order, {"A": int(quantity)}, restock=action == "restock")


# The steps after an order of 3 units, and the expected numbers of open and restocked units.
HISTORIES = {
    "": (3, 0),
    "ship:1": (2, 0),
    "ship:1 ship:2": (0, 0),
    "cancel": (0, 3),
    "edit:-1": (2, 1),
    "edit:-3": (0, 3),
    "edit:2": (5, 0),
    "ship:3 edit:1": (1, 0),
    "ship:1 edit:-2": (0, 2),
    "restock:1": (2, 1),
    "ship:3 restock:1": (0, 1),
    "ship:2 restock:2": (0, 2),
    "ship:3 refund:2": (0, 0),
    "edit:-1 cancel": (0, 3),
}


def test_line_quantities_agree_with_the_inventory_level(harness_both_behaviours, create_client):
    shop = harness_both_behaviours.shop
    shop.add_product("A", 100)
    level = shop.get_level("A")
    client = create_client(harness_both_behaviours)
    for history, expected_quantities in HISTORIES.items():
        available_before, committed_before = level.available, level.committed
        order = shop.sell_units("A", 3)
        for step in history.split():
            apply_step(shop, order, step)

        lines = [line for line in fetch_recent_lines(client) if line.order_name == order.name]

        restocked_quantity = sum(map(count_restocked_units, lines))
        open_quantity = level.committed - committed_before
        assert (open_quantity, restocked_quantity) == expected_quantities, history
        assert any(line.fulfilled_at is None for line in lines) == (open_quantity > 0), history
        ordered_quantity = sum(line.quantity for line in lines)
        assert available_before - level.available == ordered_quantity - restocked_quantity, history


@pytest.mark.parametrize("action", ["refund", "cancel", "edit"])
def test_units_removed_without_restock_stay_reserved(harness, create_client, action):
    shop = harness.shop
    shop.add_product("A", INITIAL_QUANTITY)
    order = shop.sell_units("A", 2)
    if action == "refund":
        shop.refund_order(order, {"A": 2}, restock=False)
    elif action == "cancel":
        shop.cancel_order(order, restock=False)
    else:
        shop.edit_order(order, {"A": -2}, restock=False)

    (line,) = fetch_recent_lines(create_client(harness))

    assert (line.quantity, line.restocks) == (2, ())
    assert line.fulfilled_at is not None
    assert (shop.get_available("A"), shop.get_on_hand("A")) == (8, 8)


def test_lines_are_read_in_one_request_without_personal_data(harness, create_client):
    shop = harness.shop
    harness.sandbox.options.protected_customer_data_level = 1
    variant = shop.add_product("A", INITIAL_QUANTITY).variants[0]
    order = shop.sell_units("A")
    client = create_client(harness)

    (line,) = fetch_recent_lines(client)

    assert (line.id, line.order_id, line.order_name) == (
        order.line_items[0].local_id,
        order.local_id,
        "#1001",
    )
    assert (line.sku, line.variant_id) == ("A", variant.local_id)
    assert [request.operation for request in harness.sandbox.requests if request.operation] == ["Orders"]

    shop.delete_variant("A")
    (line,) = fetch_recent_lines(client)
    assert (line.sku, line.variant_id) == ("A", None)


def test_later_pages_of_lines_fulfillments_and_refunds_are_read(harness, create_client):
    shop = harness.shop
    skus = [f"S{index}" for index in range(12)]
    harness.seed_inventory(**dict.fromkeys(skus, 3))
    order = shop.place_order(dict.fromkeys(skus, 3))
    shop.fulfil_order(order)
    shop.refund_order(order, dict.fromkeys(skus, 1), restock=True)

    lines = fetch_recent_lines(create_client(harness))

    assert [line.sku for line in lines] == skus
    for line in lines:
        assert line.fulfilled_at is not None
        assert [(restock.quantity, restock.location_id) for restock in line.restocks] == [
            (1, shop.get_location().local_id)
        ]


def test_search_finds_a_new_or_changed_order_only_after_the_index_lag(harness, create_client):
    shop = harness.shop
    harness.sandbox.options.order_search_lag_seconds = 300
    shop.add_product("A", INITIAL_QUANTITY)
    order = shop.sell_units("A")
    client = create_client(harness)
    assert fetch_recent_lines(client) == []
    shop.advance_clock(days=10 / MINUTES_PER_DAY)
    assert len(fetch_recent_lines(client)) == 1

    shop.cancel_order(order)
    after_creation = clock.get_cutoff(minutes=-5)
    assert list(OrderReader(client).fetch_lines(after_creation)) == []
    shop.advance_clock(days=10 / MINUTES_PER_DAY)
    (line,) = OrderReader(client).fetch_lines(after_creation)
    assert count_restocked_units(line) == 1


def test_open_orders_include_partly_fulfilled_ones(harness, create_client):
    shop = harness.shop
    shop.add_product("A", INITIAL_QUANTITY)
    shop.fulfil_order(shop.sell_units("A"))
    shop.cancel_order(shop.sell_units("A"))
    partly_fulfilled = shop.fulfil_order(shop.sell_units("A", 2), {"A": 1})

    lines = OrderReader(create_client(harness)).fetch_lines(clock.get_cutoff(hours=-1), include_open=True)
    assert [line.order_name for line in lines] == [partly_fulfilled.name]


@pytest.mark.parametrize(
    ("option", "value", "error_type"),
    [
        ("scopes", DEFAULT_SCOPES - {"read_orders"}, MissingScopeError),
        ("protected_customer_data_level", 0, CustomerDataDeniedError),
    ],
)
def test_missing_order_access_raises_the_error_of_its_cause(
    harness, create_client, option, value, error_type
):
    setattr(harness.sandbox.options, option, value)
    with pytest.raises(error_type):
        fetch_recent_lines(create_client(harness))


def test_sandbox_rejects_impossible_order_changes_without_a_write(harness):
    shop = harness.shop
    harness.seed_inventory(A=INITIAL_QUANTITY, B=INITIAL_QUANTITY)
    order = shop.fulfil_order(shop.sell_units("A", 2), {"A": 1})
    for step in ("ship:2", "edit:-2", "restock:3", "cancel"):
        with pytest.raises(ValueError, match="#1001"):
            apply_step(shop, order, step)
    with pytest.raises(ValueError, match="#1001"):
        shop.edit_order(order, {"B": 1, "A": -2})
    assert shop.get_available_by_sku() == {"A": 8, "B": INITIAL_QUANTITY}
    assert shop.get_on_hand("A") == 9

"""`doctor` names the missing order access and its remedy, and still runs its other checks."""

import pytest

from shelfsync.sandbox.options import DEFAULT_SCOPES
from support.harness import GROSS_PRICES_TOML


def run_doctor(harness, exit_code=0):
    """Return the lines of `doctor`'s output by check name."""
    lines = harness("doctor", exit_code=exit_code).stdout.splitlines()
    return {line[8:].partition(":")[0]: line for line in lines}


@pytest.mark.parametrize(
    ("option_name", "value", "remedy", "wrong_remedy"),
    [
        ("scopes", DEFAULT_SCOPES - {"read_orders"}, "release a version", "Access requests"),
        ("protected_customer_data_level", 0, "Access requests", "release a version"),
    ],
    ids=["scope", "level 1"],
)
def test_missing_access_is_the_only_fault_and_names_its_remedy(
    harness, option_name, value, remedy, wrong_remedy
):
    harness.write_config("sku quantity price", GROSS_PRICES_TOML).write_feed("A;1;5")
    setattr(harness.sandbox.options, option_name, value)

    lines_by_check = run_doctor(harness, exit_code=3)

    orders_line = lines_by_check.pop("orders")
    assert orders_line.startswith("FAULT")
    assert remedy in orders_line
    assert wrong_remedy not in orders_line
    assert "prices" in lines_by_check
    assert all(line.startswith("ok") for line in lines_by_check.values())


def test_level_1_is_confirmed_only_with_an_order(harness):
    harness.sandbox.options.protected_customer_data_level = 1
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    assert "no order from the last 60 days" in run_doctor(harness)["orders"]

    harness.shop.sell_units("A")
    assert run_doctor(harness)["orders"] == "ok      orders: readable"


def test_a_setup_without_quantities_needs_no_order_access(harness):
    harness.sandbox.options.scopes = DEFAULT_SCOPES - {"read_orders"}
    harness.write_config("sku price", GROSS_PRICES_TOML).write_feed("A;5")

    assert "orders" not in run_doctor(harness)

"""Denied order access raises the exception type of its cause, and stops only the reading of orders."""

from contextlib import closing

import pytest

from shelfsync.config.settings import ShopConfig
from shelfsync.core import clock
from shelfsync.core.home import Home
from shelfsync.sandbox.options import DEFAULT_SCOPES
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.errors import CustomerDataDeniedError, MissingScopeError
from shelfsync.shopify.orders import OrderReader
from support.harness import GROSS_PRICES_TOML

REMEDIES_BY_TYPE = {MissingScopeError: "release a version", CustomerDataDeniedError: "Access requests"}
MISSING_ACCESS = [
    pytest.param("scopes", DEFAULT_SCOPES - {"read_orders"}, MissingScopeError, id="scope"),
    pytest.param("protected_customer_data_level", 0, CustomerDataDeniedError, id="level 1"),
]


@pytest.mark.parametrize(("option_name", "value", "expected_type"), MISSING_ACCESS)
def test_a_denial_keeps_its_type_after_a_lost_response(
    harness, monkeypatch, option_name, value, expected_type
):
    setattr(harness.sandbox.options, option_name, value)
    harness.sandbox.faults.inject_fault("5xx", operation="Orders")
    monkeypatch.setenv("SHELFSYNC_HOME", str(harness.write_config().home))
    for name, credential in harness.sandbox.env.items():
        monkeypatch.setenv(name, credential)
    shop = ShopifyClient(Home(), ShopConfig(first_retry_seconds=0))

    with closing(shop.transport), pytest.raises(expected_type):
        list(OrderReader(shop).fetch_lines(clock.get_now()))

    assert len(harness.sandbox.list_requests("Orders")) == 2


@pytest.mark.parametrize(("option_name", "value", "expected_type"), MISSING_ACCESS)
def test_missing_access_stops_no_other_step(harness, option_name, value, expected_type):
    options = harness.sandbox.options
    granted_value = getattr(options, option_name)
    setattr(options, option_name, value)
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML).seed_inventory(A=1, B=1)
    harness.write_feed("A;1;11;Effi", "B;4;12;Stine", "C;2;13;Emma")

    assert REMEDIES_BY_TYPE[expected_type] in harness.run_pipelines("stock", exit_code=3).stderr
    harness.sell_and_fulfil("A")
    harness.run_pipelines("prices", "products", "nightly", "stock", exit_code=3)

    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 4, "C": 2}
    assert harness.get_prices() == {"A": "11.00", "B": "12.00", "C": "13.00"}

    setattr(options, option_name, granted_value)
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 4, "C": 2}

"""The sales pulls as real processes."""

import stat
import time

import pytest

from shelfsync.sandbox.orders import place_customer_order
from support.harness import SECONDS_PER_DAY, wait_for_process
from support.sales_harness import SILENT_SUCCESS, SalesHarness, open_sales_harness


@pytest.fixture
def harness(tmp_path):
    with open_sales_harness(tmp_path / "my shop") as sales_harness:
        yield sales_harness


def dump_sales_tables(harness):
    names = ("records", "sales", "customers", "daily_sales", "sku_costs", "sku_suppliers")
    return {name: sorted(harness.query_sales(f"SELECT * FROM {name}"), key=repr) for name in names}


def test_killed_and_repeated_pull_equals_an_uninterrupted_pull(harness, tmp_path):
    sandbox = harness.sandbox
    harness.shop.add_product("A", 1000)
    for index in range(110):
        created_at = time.time() - (index + 0.5) * SECONDS_PER_DAY
        place_customer_order(
            harness.shop, {"A": 1}, email=f"reader{index % 7}@example.com", created_at=created_at
        )
    reference_harness = SalesHarness(tmp_path / "reference", sandbox)
    harness.insert_variant("A", cost=600)
    reference_harness.insert_variant("A", cost=600)

    def kill_at_second_page(request):
        if request.has_operation("Orders") and len(sandbox.list_requests("Orders")) == 2:
            process.kill()

    sandbox.before_request.append(kill_at_second_page)
    process = harness.start_process("pull_orders")
    wait_for_process(process, exit_code=-9)
    assert harness.query_sales("SELECT count(*) FROM records") == [(100,)]
    assert harness.list_checkpoints() == []

    assert harness("pull-orders") == SILENT_SUCCESS
    reference_harness("pull-orders")

    tables = dump_sales_tables(harness)
    assert tables == dump_sales_tables(reference_harness)
    assert len(tables["sales"]) == 110
    assert harness.execute_sql("SELECT exit_code FROM runs WHERE script = 'pull_orders'") == [(None,), (0,)]
    assert stat.S_IMODE((harness.state_directory / "sales.db").stat().st_mode) == 0o600
    assert sandbox.write_requests == []


def test_stripe_library_does_not_print_the_key(harness):
    """The library has its own logging, whose output is only visible outside pytest's process."""
    harness.inject_stripe_error(401)

    result = harness.run_process("pull_payments", exit_code=2)

    (line,) = (result.stdout + result.stderr).splitlines()
    assert "STRIPE_API_KEY" in line and "cret" not in line

"""The objects of a killed selftest are deleted later, and the sync ignores them until then."""

import signal

import pytest

from shelfsync.sandbox import DropConnection
from support.harness import GROSS_PRICES_TOML, wait_for_process
from support.selftest_harness import SKU, add_merchant_objects, run_selftest, snapshot_shop


@pytest.fixture
def populated_harness(harness):
    return add_merchant_objects(harness)


def kill_selftest(harness, should_kill, signal_number=signal.SIGKILL):
    """Start a selftest process, and signal it between the first `should_kill` request and its response."""

    def send_signal(request):
        if should_kill(request):
            harness.sandbox.after_request.remove(send_signal)
            process.send_signal(signal_number)
            raise DropConnection

    harness.sandbox.after_request.append(send_signal)
    process = harness.start_process("selftest", "--wait", "0")
    return wait_for_process(process, exit_code=-signal_number if signal_number == signal.SIGKILL else 1)


@pytest.mark.parametrize("operation", ["MetafieldDefinitionCreate", "ProductCreate", "SelftestProductDelete"])
def test_next_selftest_deletes_the_objects_of_a_killed_one(populated_harness, operation):
    original_snapshot = snapshot_shop(populated_harness.shop)
    kill_selftest(populated_harness, lambda request: request.has_operation(operation))
    assert snapshot_shop(populated_harness.shop) != original_snapshot

    assert "Removed an earlier selftest's" in run_selftest(populated_harness).stdout

    assert snapshot_shop(populated_harness.shop) == original_snapshot


def test_clean_up_runs_after_sigterm(populated_harness):
    original_snapshot = snapshot_shop(populated_harness.shop)

    kill_selftest(populated_harness, lambda request: request.has_operation("ProductCreate"), signal.SIGTERM)

    assert snapshot_shop(populated_harness.shop) == original_snapshot


def test_the_clean_up_waits_for_a_bulk_creation_that_is_still_running(populated_harness):
    original_snapshot = snapshot_shop(populated_harness.shop)

    def is_creation(request):
        return "ProductCreate" in request.variables.get("mutation", "")

    populated_harness.sandbox.options.bulk_start_wait_seconds = 0
    populated_harness.sandbox.before_request.append(
        lambda request: is_creation(request) and populated_harness.sandbox.bulk.pause_operations()
    )
    kill_selftest(populated_harness, is_creation)
    populated_harness.sandbox.clear_requests()
    populated_harness.sandbox.before_request.append(
        lambda _: (
            len(populated_harness.sandbox.list_requests("BulkStatus")) > 1
            and populated_harness.sandbox.bulk.resume_operations()
        )
    )

    run_selftest(populated_harness, "--clean-up")

    assert not any(operation.is_running for operation in populated_harness.sandbox.bulk.operations)
    assert snapshot_shop(populated_harness.shop) == original_snapshot


def test_sync_ignores_the_temporary_product(harness_both_behaviours):
    harness = harness_both_behaviours
    harness.write_config("sku quantity price title", GROSS_PRICES_TOML, feed_settings="whole_shop = true")
    harness.seed_inventory(A=1)
    harness.write_feed("A;1;10;Emma")
    kill_selftest(harness, lambda request: request.has_operation("StockSet"))
    product = harness.shop.get_product(SKU)
    original_snapshot = repr(product)
    assert harness.shop.get_available(SKU) == 2

    harness.run_pipelines("stock", "prices", "products", "nightly", "stock")

    assert repr(product) == original_snapshot
    unknown_sku_output = harness("explain", "unknown", exit_code=None).stdout
    assert harness("explain", SKU, exit_code=None).stdout == unknown_sku_output.replace("unknown", SKU)
    assert SKU not in harness("log", "--lines", 999).stdout

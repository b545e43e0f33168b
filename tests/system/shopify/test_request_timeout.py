"""A shop that never responds does not block later runs."""

import math


def test_a_request_without_a_response_times_out_and_frees_the_lock(harness):
    harness.shop_settings = "first_retry_seconds = 0\ntimeout_seconds = 0.3\n"
    harness.write_config().seed_inventory(A=0)
    harness.write_feed("A;1")
    harness.sandbox.faults.inject_fault("hang", math.inf, operation="StockSet")
    assert "timed out" in harness.run_process("stock.sh", exit_code=1).stderr

    harness.sandbox.faults.clear_faults()
    harness.shop_settings = ""
    harness.write_config().run_pipelines("stock")
    assert harness.shop.get_available("A") == 1

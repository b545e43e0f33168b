"""Runs pipelines while the stock and price mutations fail."""

import math

FAULT_KINDS = ("lost_reply", "5xx", "internal_error", "throttle", "html", "expired_token", "access_denied")
STOCK_MUTATION = "inventorySetQuantities"
PRICE_MUTATION = "productVariantsBulkUpdate"


def run_with_write_faults(simulator, pipelines, fault, fault_count=math.inf):
    """Run `pipelines` while the first `fault_count` requests of each mutation fail with `fault`."""
    faults = simulator.harness.sandbox.faults
    for operation in (STOCK_MUTATION, PRICE_MUTATION):
        faults.inject_fault(fault, fault_count, operation=operation)
    simulator.run_pipelines(*pipelines, exit_code=None)
    faults.clear_faults()
    simulator.record_failed_writes()

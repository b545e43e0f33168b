"""Runs all checks in order, and formats their results."""

from collections.abc import Iterator

from shelfsync.commands.selftest import (
    collection_checks,
    image_checks,
    order_checks,
    page_checks,
    product_checks,
    routing_checks,
    search_checks,
    stock_checks,
    variant_checks,
)
from shelfsync.commands.selftest.assumptions import AssumptionResult, run_check
from shelfsync.commands.selftest.context import SelftestContext
from shelfsync.core.plurals import format_count

# The collection checks come last, because their final check deletes the product.
ALL_CHECKS = [
    check
    for module in (
        product_checks,
        stock_checks,
        order_checks,
        routing_checks,
        image_checks,
        variant_checks,
        page_checks,
        search_checks,
        collection_checks,
    )
    for check in module.checks
]
_OUTCOME_LABELS = {True: "yes", False: "no", None: "not tried"}
_ROW_FORMAT = "{:<7}{:<8}{:<11}{}"
RESULT_TABLE_HEADER = _ROW_FORMAT.format("", "Needed", "The shop", "Assumption")


def run_all_checks(context: SelftestContext, *, include_routing: bool) -> Iterator[AssumptionResult]:
    """Return an iterator that runs each check and yields its result."""
    context.ensure_metafield_definition()
    checks = [check for check in ALL_CHECKS if include_routing or check not in routing_checks.checks]
    return (run_check(check, context) for check in checks)


def format_result_row(result: AssumptionResult) -> str:
    """Return the table row for `result`."""
    status_label = "ok" if result.is_confirmed is not None else ""
    text_parts = [result.check.assumption]
    if result.is_failure:
        status_label = "FAULT"
        text_parts.append(f"so {result.check.failure_impact}")
    if result.note:
        text_parts.append(result.note)
    required_label = "yes" if result.check.failure_impact else "either"
    return _ROW_FORMAT.format(
        status_label, required_label, _OUTCOME_LABELS[result.is_confirmed], " | ".join(text_parts)
    )


def format_result_summary(results: list[AssumptionResult]) -> str:
    """Return a summary with the numbers of executed, skipped and failed checks."""
    failure_count = sum(result.is_failure for result in results)
    skipped_count = sum(result.is_confirmed is None for result in results)
    executed_text = format_count(len(results) - skipped_count, "assumption[s] [was|were] tried")
    counts_text = f"{executed_text} and {format_count(skipped_count, '[was|were]')} not."
    if failure_count:
        failure_text = format_count(failure_count, "required assumption[s] [is|are] false")
        return f"{counts_text} {failure_text}: each FAULT row names the consequence."
    return f"{counts_text} All required assumptions that were tried are true."

"""Checks what reservations assume of orders.

The app cannot write orders, so the user is prompted to place one for two units, refund one unit and fulfil
the other. Each step has a check of the inventory level, then one of the order as the stock poll reads it.
"""

from collections.abc import Callable
from datetime import datetime, timedelta

from shelfsync.commands.selftest.assumptions import CheckRegistry
from shelfsync.commands.selftest.context import CheckFailedError, CheckSkippedError, SelftestContext
from shelfsync.commands.selftest.mutation_senders import wait_until
from shelfsync.commands.selftest.stock_checks import (
    build_stock_variables,
    fetch_inventory_level,
    set_available_quantity,
)
from shelfsync.commands.selftest.temporary_resources import SELFTEST_SKU, SELFTEST_TITLE
from shelfsync.model.orders import RemoteOrderLine
from shelfsync.shopify.errors import AccessDeniedError
from shelfsync.shopify.ids import parse_gid
from shelfsync.shopify.order_access import verify_order_access
from shelfsync.shopify.orders import OrderReader
from shelfsync.shopify.parsing import parse_timestamp

checks = CheckRegistry()

PROMPT_TIMEOUT_SECONDS = 600
# The stock poll treats a decrease that no order explains after this time as a manual one.
MAX_SEARCH_LAG_SECONDS = 600
ORDERED_QUANTITY = 2


@checks.register_check(
    "The app may read orders", "sales count as manual decreases, and stock runs exit with 3"
)
def check_order_access(context: SelftestContext) -> bool:
    try:
        verify_order_access(context.shop)
    except AccessDeniedError as error:
        raise CheckFailedError(str(error)) from None
    return True


@checks.register_check(
    "A sale advances the level's updatedAt", "a unit sold while the sync was not running can return"
)
def check_sale_updates_level_timestamp(context: SelftestContext) -> bool:
    _require_with_order_option(context)
    set_available_quantity(context, ORDERED_QUANTITY)
    instruction = (
        f"In the admin, create an order for {ORDERED_QUANTITY} units of {SELFTEST_TITLE!r}, "
        "with a discount of 100%. Do not fulfil it yet."
    )
    return _prompt_for_order_event(context, instruction, ORDERED_QUANTITY)


@checks.register_check("An order moves its units from available to committed", "reservations are miscounted")
def check_sale_decreases_available_quantity(context: SelftestContext) -> bool:
    _require_committed_quantity(context, ORDERED_QUANTITY)
    return bool(fetch_inventory_level(context)["available"] == 0)


@checks.register_check(
    "The order search finds a new order within ten minutes", "a sale can count as a manual decrease"
)
def check_new_order_is_found(context: SelftestContext) -> bool:
    _require_committed_quantity(context, ORDERED_QUANTITY)
    return _wait_for_updated_line(context) is not None


@checks.register_check(
    "An open order's line has its SKU and quantity", "an order reserves the wrong units, or none"
)
def check_open_order_line(context: SelftestContext) -> bool:
    line = _require_order_line(context)
    return (
        line.sku == SELFTEST_SKU
        and line.fulfilled_at is None
        and _count_reserved_units(line) == ORDERED_QUANTITY
    )


@checks.register_check("The order search filters by updated_at", "each stock run reads all orders")
def check_order_search_filter(context: SelftestContext) -> bool:
    updated_at = datetime.fromisoformat(_require_order_line(context).updated_at)
    return _find_order_line(context, updated_at + timedelta(hours=1)) is None


@checks.register_check("on_hand may be set below the committed quantity")
def check_on_hand_below_committed(context: SelftestContext) -> bool:
    _require_committed_quantity(context, ORDERED_QUANTITY)
    variables = build_stock_variables(context, (ORDERED_QUANTITY, 0))
    variables["input"]["name"] = "on_hand"
    is_accepted = not context.direct_sender.send_and_get_errors("StockSet", **variables)
    set_available_quantity(context, 0)
    return is_accepted


@checks.register_check(
    "A refund with restock moves an open unit back to available", "a cancelled unit is miscounted"
)
def check_refund_increases_available_quantity(context: SelftestContext) -> bool:
    _require_committed_quantity(context, ORDERED_QUANTITY)
    _prompt_for_order_event(context, "Now refund one of the order's units, and let Shopify restock it.", 1)
    return bool(fetch_inventory_level(context)["available"] == 1)


@checks.register_check(
    "The order search finds a partial refund, and the other unit stays open",
    "a cancelled unit stays reserved, or an open one is released",
)
def check_refund_is_found(context: SelftestContext) -> bool:
    _require_order_line(context)
    _require_committed_quantity(context, 1)
    line = _wait_for_updated_line(context, lambda line: bool(line.restocks))
    return line is not None and line.fulfilled_at is None and _count_reserved_units(line) == 1


@checks.register_check(
    "A fulfilment advances the level's updatedAt", "a unit shipped while the sync was not running can return"
)
def check_fulfillment_updates_level_timestamp(context: SelftestContext) -> bool:
    _require_committed_quantity(context, 1)
    return _prompt_for_order_event(context, "Now fulfil the order's remaining unit.", 0)


@checks.register_check(
    "The order search finds a fulfilment, with its time", "reservations are released too early, or never"
)
def check_fulfillment_is_found(context: SelftestContext) -> bool:
    open_line = _require_order_line(context)
    _require_committed_quantity(context, 0)
    line = _wait_for_updated_line(context, lambda line: line.fulfilled_at is not None)
    if line is None or line.fulfilled_at is None:
        return False
    return line.fulfilled_at > open_line.updated_at and _count_reserved_units(line) == 1


def _require_with_order_option(context: SelftestContext) -> None:
    if context.prompt_user is None:
        raise CheckSkippedError("the check needs an order: use --with-order")


def _require_committed_quantity(context: SelftestContext, expected_quantity: int) -> None:
    """Skip the check unless the user has completed the step that leaves `expected_quantity` committed."""
    _require_with_order_option(context)
    committed_quantity = fetch_inventory_level(context).get("committed")
    if committed_quantity != expected_quantity:
        raise CheckSkippedError(f"the committed quantity is {committed_quantity}, not {expected_quantity}")


def _require_order_line(context: SelftestContext) -> RemoteOrderLine:
    """Return the line of the user's order as it was last read. Skip the check if it was not found."""
    _require_with_order_option(context)
    if context.order_line is None:
        raise CheckSkippedError("the order could not be read")
    return context.order_line


def _prompt_for_order_event(context: SelftestContext, instruction: str, committed_quantity: int) -> bool:
    """Show `instruction`, wait for `committed_quantity`, and return whether the level's `updatedAt` rose."""
    assert context.prompt_user
    previous_timestamp = fetch_inventory_level(context)["updatedAt"]
    context.prompt_user(instruction)
    if not wait_until(
        lambda: fetch_inventory_level(context)["committed"] == committed_quantity, PROMPT_TIMEOUT_SECONDS
    ):
        raise CheckSkippedError(
            f"the committed quantity did not become {committed_quantity} "
            f"within {PROMPT_TIMEOUT_SECONDS // 60} minutes"
        )
    return context.wait_until(lambda: fetch_inventory_level(context)["updatedAt"] > previous_timestamp)


def _wait_for_updated_line(
    context: SelftestContext, is_expected: Callable[[RemoteOrderLine], bool] = lambda line: True
) -> RemoteOrderLine | None:
    """Poll for a version of the order's line that is newer than the last one read and `is_expected`.

    Return it, or None after `MAX_SEARCH_LAG_SECONDS`. The search bounds come from Shopify's timestamps,
    so the local clock does not matter.
    """
    if context.order_line:
        updated_since = datetime.fromisoformat(context.order_line.updated_at) + timedelta(seconds=1)
    else:
        updated_since = datetime.fromisoformat(parse_timestamp(context.fetch_product()["createdAt"]))

    def poll_order_line() -> bool:
        line = _find_order_line(context, updated_since)
        if line is None or not is_expected(line):
            return False
        context.order_line = line
        return True

    return context.order_line if wait_until(poll_order_line, MAX_SEARCH_LAG_SECONDS) else None


def _find_order_line(context: SelftestContext, updated_since: datetime) -> RemoteOrderLine | None:
    """Return the order line for the temporary product, if the stock poll's search returns it."""
    # The order of an earlier selftest has the same SKU, so only the variant identifies the line.
    variant_id = parse_gid(context.fetch_first_variant()["id"])
    lines = OrderReader(context.shop).fetch_lines(updated_since.isoformat(" ", "milliseconds"))
    return next((line for line in lines if line.variant_id == variant_id), None)


def _count_reserved_units(line: RemoteOrderLine) -> int:
    return line.quantity - sum(restock.quantity for restock in line.restocks)

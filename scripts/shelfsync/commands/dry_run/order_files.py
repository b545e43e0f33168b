"""Prints the files that `apply-orders` would send. It connects to no supplier."""

import click

from shelfsync.core.errors import EXIT_ACTION_REQUIRED, ItemError
from shelfsync.core.output import print_heading
from shelfsync.core.plurals import format_count
from shelfsync.model.routing import RoutedLine, RoutingReason
from shelfsync.resources.orders.order_files import OrderFileBuilder, build_supplier_orders
from shelfsync.resources.orders.planner import open_planner
from shelfsync.shopify.routing import fetch_order_pages
from shelfsync.store import meta, routing
from shelfsync.store.context import RunContext
from shelfsync.store.run_log import sanitize_line

# With nothing due, as before routing is switched on, the latest orders that would go later show the format.
MAX_EXAMPLE_ORDERS = 3
_EXAMPLE_REASONS = (RoutingReason.BEFORE_ROUTING, RoutingReason.WAIT_MINUTES)


def print_order_files(run: RunContext) -> None:
    """Print the file of each due supplier order, or else a few examples."""
    stored_lines = routing.list_routed_lines(run.db)
    has_due_lines = any(line.is_due for line in stored_lines)

    def is_selected(line: RoutedLine) -> bool:
        return line.is_due if has_due_lines else line.reason in _EXAMPLE_REASONS and bool(line.supplier)

    orders = {line.order_id: line.since for line in stored_lines if is_selected(line)}
    if not has_due_lines:
        click.echo("No order is due.")
        orders = dict(list(orders.items())[-MAX_EXAMPLE_ORDERS:])
    else:
        meta.append_value(
            run.db, meta.DRY_RUN_SUMMARIES_KEY, format_count(len(orders), "order[s] would be sent.")
        )
    if not orders:
        return
    with open_planner(run) as planner:
        builder = OrderFileBuilder(planner)
        for page in fetch_order_pages(planner.shop, orders):
            for state in planner.load_states(page):
                lines = list(filter(is_selected, planner.plan_order(state))) if state.order.address else []
                for supplier_order in build_supplier_orders(planner, state, lines):
                    settings = planner.settings[supplier_order.supplier]
                    heading = (
                        f"{settings.format_file_name(supplier_order.reference)} to {supplier_order.supplier}"
                    )
                    try:
                        content = builder.build_file(state, supplier_order)
                    except ItemError as error:
                        run.log.error(f"{heading} cannot be written: {error}.", EXIT_ACTION_REQUIRED)
                        continue
                    heading = (
                        f"Would send {heading}:"
                        if has_due_lines
                        else f"Not sent now ({lines[0].message}), {heading}:"
                    )
                    print_heading(sanitize_line(heading))
                    click.echo("\n".join([*content.decode(settings.encoding).splitlines(), ""]))

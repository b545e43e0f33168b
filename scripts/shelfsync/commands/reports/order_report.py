"""Prints the report of `explain` on an order: each line with its supplier, article number and cost."""

from collections.abc import Iterator, Sequence

import click

from shelfsync.commands.reports.reservation_formatting import format_release_condition
from shelfsync.commands.reports.routing_report import iter_line_history
from shelfsync.commands.reports.sku_titles import get_titles_by_sku
from shelfsync.core import clock
from shelfsync.core.money import format_cents
from shelfsync.core.output import print_heading
from shelfsync.core.plurals import format_count
from shelfsync.model.inventory import OrderLine
from shelfsync.resources.stock.reservation_status import (
    ReservationStatus,
    SuppliedOrderLine,
    list_reservation_statuses,
)
from shelfsync.store import order_lines
from shelfsync.store.context import ReadContext
from shelfsync.store.run_log import sanitize_line


def print_order_report(context: ReadContext, supplied_lines: Sequence[SuppliedOrderLine]) -> None:
    """Print the report on the order that has `supplied_lines`."""
    first_line = supplied_lines[0].line
    skus = sorted({supplied_line.line.sku for supplied_line in supplied_lines})
    titles_by_sku = get_titles_by_sku(context, skus)
    statuses = list_reservation_statuses(context.db, context.config, skus)
    heading = f"Order {first_line.order_name}, placed {first_line.created_at[:16]} UTC"
    print_heading(sanitize_line(f"{heading}  ({format_poll_note(context)})"))
    for supplied_line in supplied_lines:
        line = supplied_line.line
        click.echo(sanitize_line(f"{line.quantity} x {line.sku}  {titles_by_sku[line.sku]}".rstrip()))
        line_statuses = [status for status in statuses if status.reservation.order_line_id == line.id]
        details = [
            _format_supply(context, supplied_line),
            _format_progress(line),
            *iter_line_history(context.db, line.order_id, line.id),
            *_format_reservations(line_statuses),
        ]
        for detail in details:
            click.echo(sanitize_line(f"  {detail}"))


def format_poll_note(context: ReadContext) -> str:
    """Return when orders were last read, because a report omits any later change."""
    state = order_lines.get_poll_state(context.db)
    note = f"orders last read at {state.polled_at[:16]} UTC" if state.polled_at else "no orders were read yet"
    return f"{note}; the last attempt failed, see `shelfsync status`" if state.error else note


def _format_supply(context: ReadContext, supplied_line: SuppliedOrderLine) -> str:
    cost = "unknown" if supplied_line.cost is None else format_cents(supplied_line.cost)
    if not supplied_line.line.feed:
        return f"supplier unknown, or the shop's own stock; unit cost {cost}"
    article_number = supplied_line.supplier_sku or "unknown"
    supplier = context.config.get_supplier_name(supplied_line.line.feed)
    return f"supplier {supplier}, article number {article_number}, unit cost {cost}"


def _format_progress(line: OrderLine) -> str:
    if line.restocked_quantity >= line.quantity:
        return "cancelled or returned, and restocked"
    progress = f"fulfilled {line.fulfilled_at[:16]} UTC" if line.fulfilled_at else "open"
    if line.restocked_quantity:
        progress += f"; {format_count(line.restocked_quantity, 'unit[s]')} restocked"
    return progress


def _format_reservations(statuses: Sequence[ReservationStatus]) -> Iterator[str]:
    """Yield a line for each supplier that one of `statuses` counts against."""
    now = clock.get_now()
    for feed_name in sorted({status.feed for status in statuses}):
        feed_statuses = [status for status in statuses if status.feed == feed_name]
        quantity = sum(status.reservation.quantity for status in feed_statuses)
        yield f"{quantity} reserved from {feed_name}: released {format_release_condition(feed_statuses, now)}"

"""Reports on order routing, for `list`, `status`, `explain` and the nightly mail."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from shelfsync.core import clock
from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.routing import RoutedLine, RoutingReason, RoutingStatus, SendState
from shelfsync.resources.orders.planner import format_hold, format_remedy, needs_operator
from shelfsync.resources.orders.progress import list_named_lines, list_notices
from shelfsync.store import routing, shipment_notices

LIST_COLUMNS = (
    "order",
    "copies",
    "supplier",
    "supplier_sku",
    "reference",
    "since",
    "status",
    "code",
    "reason",
)
MAX_REPORTED_LINES = 10


def list_routed_rows(db: Db, *, is_sent: bool) -> list[tuple[Any, ...]]:
    """Return the SKU, no fallback title and the `LIST_COLUMNS` of each unshipped or unsent line."""
    return [
        (
            line.sku,
            None,
            line.order_name,
            line.quantity,
            line.supplier,
            line.supplier_sku,
            line.reference,
            line.since[:16],
            line.status,
            line.reason,
            line.message,
        )
        for line in routing.list_routed_lines(db)
        if line.is_sent == is_sent
    ]


def iter_required_actions(db: Db) -> Iterator[str]:
    """Yield a message for the first held lines, and for those that a failure has kept from their supplier."""
    lines = routing.list_routed_lines(db)
    messages = [format_hold(line) for line in lines if needs_operator(line)]
    messages += dict.fromkeys(
        f"Orders for {line.supplier} are not sent: {line.message}."
        for line in lines
        if line.is_due and line.message
    )
    yield from messages[:MAX_REPORTED_LINES]
    if len(messages) > MAX_REPORTED_LINES:
        yield "More order lines are held: `shelfsync approve` lists them all."


def iter_digest_lines(db: Db, since: str) -> Iterator[str]:
    """Yield the nightly mail's part on routing, or nothing if there is nothing to say."""
    lines, sent_count = routing.list_routed_lines(db), routing.count_sent_since(db, since)
    if not (lines or sent_count):
        return
    unsent_count = len({line.order_id for line in lines if not line.is_sent})
    unshipped_count = len({line.order_id for line in lines if line.is_sent})
    yield (
        f"Orders: {format_count(sent_count, 'supplier order[s]')} sent since {since[:16]} UTC, "
        f"{unsent_count:,} unsent, {unshipped_count:,} unshipped (`shelfsync list unsent`, `list unshipped`)."
    )
    problem_lines = [line for line in lines if needs_operator(line) or _is_late(line)]
    for line in problem_lines[:MAX_REPORTED_LINES]:
        yield f"  {line.order_name}, {line.quantity} x {line.sku}: {line.message or 'not sent yet'}"
    if len(problem_lines) > MAX_REPORTED_LINES:
        yield f"  and {len(problem_lines) - MAX_REPORTED_LINES:,} more"


def _is_late(line: RoutedLine) -> bool:
    return line.reason == RoutingReason.OVERDUE or (
        line.is_due and clock.get_age(line.since) > timedelta(days=1)
    )


def iter_line_history(db: Db, order_id: str, line_id: str) -> Iterator[str]:
    """Yield what routing has done with an order line, and what is left."""
    notices = shipment_notices.get_notices_by_order_id(db, [order_id])[order_id]
    for supplier_order in routing.get_supplier_orders(db, [order_id])[order_id]:
        for line in supplier_order.lines:
            if line.line_id != line_id:
                continue
            if supplier_order.state == SendState.MANUAL:
                yield f"{line.quantity} left to the merchant by `shelfsync reject`"
            elif supplier_order.state == SendState.SENT:
                yield (
                    f"{line.quantity} sent to {supplier_order.supplier} as {supplier_order.reference}, "
                    f"{supplier_order.attempted_at[:16]} UTC"
                )
            if line.refused_quantity:
                yield f"{line.refused_quantity} refused by {supplier_order.supplier}"
            for notice in list_notices(supplier_order, notices):
                if not notice.is_refusal and line in list_named_lines(supplier_order, notice):
                    tracking = f"{notice.carrier} {notice.tracking_number or notice.tracking_url}".strip()
                    note = "" if notice.is_applied else "; not in Shopify yet"
                    yield f"shipped by {notice.supplier}: {tracking or 'untracked'}{note}"
    for routed_line in routing.list_routed_lines(db, [order_id]):
        if routed_line.line_id == line_id:
            yield _format_routed_line(routed_line)


def _format_routed_line(line: RoutedLine) -> str:
    if line.status == RoutingStatus.HELD:
        return f"{line.quantity} held: {line.message}. {format_remedy(line)}"
    stage = "not shipped yet" if line.is_sent else "due to be sent" if line.is_due else "not sent"
    return f"{line.quantity} {stage}" + (f": {line.message}" if line.message else "")

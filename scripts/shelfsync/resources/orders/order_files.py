"""Groups an order's due units into supplier orders, and builds their files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.errors import ItemError
from shelfsync.core.money import format_cents
from shelfsync.model.routing import RoutedLine, SendState, SupplierOrder, SupplierOrderLine
from shelfsync.model.supplier_items import SupplierItem
from shelfsync.resources.orders.planner import OrderPlanner
from shelfsync.resources.orders.rules import OrderState, build_reference

if TYPE_CHECKING:
    from shelfsync.resources.orders.rendering import OrderRenderer, Values


def list_due_supplier_orders(planner: OrderPlanner, state: OrderState) -> list[SupplierOrder]:
    """Return a supplier order for each supplier and reference of the order's due units."""
    return build_supplier_orders(planner, state, [line for line in planner.plan_order(state) if line.is_due])


def build_supplier_orders(
    planner: OrderPlanner, state: OrderState, lines: Sequence[RoutedLine]
) -> list[SupplierOrder]:
    """Return unsent supplier orders for `lines`. Lines without a reference get a new one."""
    references = {supplier_order.reference for supplier_order in state.supplier_orders}
    approved_reasons = {item.reference: item.approved_reasons for item in state.supplier_orders}
    supplier_orders = []
    # A supplier order has each order line once, so a supplier's second item for a line starts another.
    occurrence_counts = Counter[tuple[str, str, str]]()
    lines_by_group = defaultdict(list)
    for line in lines:
        key = (line.supplier, line.reference, line.line_id)
        lines_by_group[line.supplier, line.reference, occurrence_counts[key]].append(line)
        occurrence_counts[key] += 1
    for (supplier, reference, _), group in sorted(lines_by_group.items()):
        settings = planner.settings.get(supplier)
        if not reference:
            reference = build_reference(
                state.order.name, settings.reference_prefix if settings else "", references
            )
            references.add(reference)
        order_lines = []
        for line in group:
            item = planner.catalog.get_item(line.sku, SupplierItem(supplier, line.supplier_sku))
            order_lines.append(
                SupplierOrderLine(
                    line.line_id,
                    line.sku,
                    line.quantity,
                    line.supplier_sku,
                    item.barcode,
                    pack_size=item.pack_size,
                )
            )
        supplier_orders.append(
            SupplierOrder(
                reference,
                supplier,
                SendState.UNSENT,
                tuple(order_lines),
                approved_reasons.get(reference, ()),
            )
        )
    return supplier_orders


def _merge_equal_lines(lines: Sequence[SupplierOrderLine]) -> list[SupplierOrderLine]:
    """Return one line for each article. A supplier would report two equal rows, which count once."""
    quantities = Counter[SupplierOrderLine]()
    for line in lines:
        quantities[replace(line, line_id="", quantity=0)] += line.quantity
    return [replace(line, quantity=quantity) for line, quantity in quantities.items()]


class OrderFileBuilder:
    """Builds the files of all suppliers, loading each template once."""

    def __init__(self, planner: OrderPlanner) -> None:
        self._planner = planner
        self._renderers: dict[str, OrderRenderer] = {}

    def build_file(self, state: OrderState, supplier_order: SupplierOrder) -> bytes:
        """Return the file. Raise `ItemError` for this order, and `ConfigError` for a faulty template."""
        supplier, now = supplier_order.supplier, clock.get_now()
        if supplier not in self._renderers:
            # This imports Jinja and lxml, which a run with nothing to send does not need.
            from shelfsync.resources.orders.rendering import OrderRenderer

            self._renderers[supplier] = OrderRenderer(
                self._planner.settings[supplier], self._planner.run.home.path
            )
        lines: list[Values] = []
        for line_number, line in enumerate(_merge_equal_lines(supplier_order.lines), 1):
            item = self._planner.catalog.get_item(line.sku, supplier_order.get_item(line))
            pack_size = line.pack_size or item.pack_size
            if not pack_size:
                raise ItemError(f"the pack_size of {line.sku} is unknown, because it has no valid feed row")
            lines.append(
                {
                    "line_number": line_number,
                    "sku": line.sku,
                    "supplier_sku": line.supplier_sku,
                    "barcode": item.barcode,
                    "title": item.title,
                    "quantity": line.quantity * pack_size,
                    "cost": "" if item.cost is None else format_cents(round(item.cost / pack_size)),
                }
            )
        order_values = {
            "reference": supplier_order.reference,
            "order_name": state.order.name,
            "date": now[:10],
            "time": now[11:19],
        }
        return self._renderers[supplier].render_file(order_values, state.order.address, lines)

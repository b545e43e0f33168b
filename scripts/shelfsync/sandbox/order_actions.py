"""Placing, fulfilling, editing, refunding and cancelling orders, and what each does to stock."""

from collections.abc import Mapping
from decimal import ROUND_HALF_UP, Decimal

from shelfsync.sandbox.merchant import MerchantActions
from shelfsync.sandbox.order_model import Fulfillment, LineItem, Order, Refund, RefundLineItem
from shelfsync.sandbox.shop_queries import LocationRef

FIRST_ORDER_NUMBER = 1001


class NotForSaleError(ValueError):
    """A customer could not have placed this order."""


def round_to_cents(amount: Decimal) -> Decimal:
    """Round `amount` half up to two decimal places."""
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


class OrderActions(MerchantActions):
    """What customers and the merchant do with orders. A method that raises has changed nothing."""

    def sell_units(
        self, sku: str, quantity: int = 1, *, location: LocationRef = None, created_at: float | None = None
    ) -> Order:
        """Place an order for `quantity` units of one SKU."""
        return self.place_order({sku: quantity}, location=location, created_at=created_at)

    def place_order(
        self,
        quantities_by_sku: Mapping[str, int],
        *,
        location: LocationRef = None,
        created_at: float | None = None,
    ) -> Order:
        """Place an order as a customer, and commit its units.

        Raise `NotForSaleError` if they are not for sale. `created_at` is in seconds since the epoch.
        """
        with self.lock:
            for sku, quantity in quantities_by_sku.items():
                if quantity < 1 or not self.is_for_sale(sku, quantity):
                    raise NotForSaleError(f"SKU {sku!r} is not for sale in a quantity of {quantity}.")
            return self.place_admin_order(quantities_by_sku, location=location, created_at=created_at)

    def place_admin_order(
        self,
        quantities_by_sku: Mapping[str, int],
        *,
        location: LocationRef = None,
        created_at: float | None = None,
    ) -> Order:
        """Place an order as the merchant, who may order units that are not for sale."""
        with self.lock:
            line_items = [
                self._build_line_item(sku, quantity, location) for sku, quantity in quantities_by_sku.items()
            ]
            now = self.get_time()
            name = f"#{FIRST_ORDER_NUMBER + len(self.orders)}"
            if created_at is None:
                created_at = now
            order = self.register_node(Order(self.allocate_id(), created_at, now, line_items, name))
            self.orders.append(order)
            for line_item in line_items:
                self._adjust_level(line_item, committed=line_item.quantity)
            return order

    def _build_line_item(self, sku: str, quantity: int, location: LocationRef) -> LineItem:
        variant = self.get_variant(sku)
        item = variant.inventory_item
        if not item.tracked:
            level = None
        elif location:
            level = self.get_level(sku, location)
        elif self.options.routes_orders_to_highest_stock:
            level = max(item.online_levels, key=lambda level: level.available, default=None)
        else:
            # The first level that has enough units, or else the first level.
            level = max(item.online_levels, key=lambda level: level.available >= quantity, default=None)
        return LineItem(
            self.allocate_id(), variant, sku, variant.product.title, quantity, variant.price, level
        )

    def fulfil_order(self, order: Order | str, quantities_by_sku: Mapping[str, int] | None = None) -> Order:
        """Ship all open units of an order, or only `quantities_by_sku`, which decreases `on_hand`.

        A SKU as `order` selects its oldest open order.
        """
        with self.lock:
            order = self._get_open_order(order)
            self.fulfil_lines(order, _select_open_units(order, quantities_by_sku))
            return order

    def fulfil_lines(self, order: Order, quantities: dict[LineItem, int]) -> Fulfillment:
        """Ship `quantities`, which must be open units of `order`, as one fulfillment."""
        with self.lock:
            for line_item, quantity in quantities.items():
                line_item.fulfilled_quantity += quantity
                self._adjust_level(line_item, committed=-quantity, on_hand=-quantity)
            order.fulfillments += (
                self.register_node(Fulfillment(self.allocate_id(), self.get_time(), quantities)),
            )
            self._record_update(order)
            return order.fulfillments[-1]

    def cancel_order(self, order: Order | str, *, restock: bool = True) -> Order:
        """Cancel an order, or the oldest open order for a SKU. `restock` increases `available`."""
        with self.lock:
            order = self._get_open_order(order)
            if order.fulfillments:
                raise ValueError(f"Order {order.name} cannot be cancelled, because it has a fulfillment.")
            refund_lines = self._remove_open_units(_select_open_units(order, None), restock)
            if self.options.removal_records_refund:
                self._add_refund(order, refund_lines)
            self._record_update(order)
            order.status = "cancelled"
            order.cancelled_at = order.updated_at
            return order

    def edit_order(self, order: Order, deltas_by_sku: Mapping[str, int], *, restock: bool = True) -> Order:
        """Add units for each positive delta, even if not for sale. Remove open ones for a negative delta."""
        with self.lock:
            if order.status == "cancelled":
                raise LookupError(f"Order {order.name} is already cancelled.")
            removals = _select_open_units(
                order, {sku: -delta for sku, delta in deltas_by_sku.items() if delta < 0}
            )
            additions = [
                self._build_line_item(sku, delta, None) for sku, delta in deltas_by_sku.items() if delta > 0
            ]
            refund_lines = self._remove_open_units(removals, restock)
            if refund_lines and self.options.removal_records_refund:
                self._add_refund(order, refund_lines)
            for addition in additions:
                self._add_units(order, addition)
            self._record_update(order)
            return order

    def refund_order(
        self,
        order: Order,
        quantities_by_sku: Mapping[str, int],
        *,
        restock: bool = False,
        extra_amount: Decimal | str = "0",
    ) -> Refund:
        """Refund `quantities_by_sku`, open units before shipped ones, and `extra_amount` for no unit."""
        with self.lock:
            open_units, shipped_units = {}, {}
            for line_item, quantity in _allocate_units(order, quantities_by_sku, "current_quantity").items():
                open_units[line_item] = min(quantity, line_item.unfulfilled_quantity)
                shipped_units[line_item] = quantity - open_units[line_item]
            refund_lines = self._remove_open_units(open_units, restock)
            for line_item, quantity in shipped_units.items():
                if quantity:
                    line_item.returned_quantity += quantity
                    if restock:
                        self._adjust_level(line_item, on_hand=quantity)
                    restock_type = "RETURN" if restock else "NO_RESTOCK"
                    refund_lines.append(RefundLineItem(line_item, quantity, restock_type))
            refund = self._add_refund(order, refund_lines, Decimal(extra_amount))
            self._record_update(order)
            return refund

    def _add_units(self, order: Order, addition: LineItem) -> None:
        """Add the units of `addition` to an open line of the same level, or else as a new line."""
        self._adjust_level(addition, committed=addition.quantity)
        for line_item in order.line_items:
            is_same_item = (line_item.variant, line_item.level) == (addition.variant, addition.level)
            if is_same_item and line_item.unfulfilled_quantity:
                line_item.quantity += addition.quantity
                return
        order.line_items.append(addition)

    def _remove_open_units(self, quantities: Mapping[LineItem, int], restock: bool) -> list[RefundLineItem]:
        """Take open units out of `committed`, and return the refund lines that describe that."""
        is_available_again = restock or self.options.no_restock_frees_open_units
        refund_lines = []
        for line_item, quantity in quantities.items():
            if quantity:
                line_item.removed_quantity += quantity
                on_hand_delta = 0 if is_available_again else -quantity
                self._adjust_level(line_item, committed=-quantity, on_hand=on_hand_delta)
                refund_lines.append(
                    RefundLineItem(line_item, quantity, "CANCEL" if restock else "NO_RESTOCK")
                )
        return refund_lines

    def _add_refund(
        self, order: Order, refund_lines: list[RefundLineItem], extra_amount: Decimal = Decimal(0)
    ) -> Refund:
        total = extra_amount
        for refund_line in refund_lines:
            line_item = refund_line.line_item
            paid_amount = line_item.price * line_item.quantity - line_item.discount
            if not order.taxes_included:
                paid_amount += line_item.tax
            total += round_to_cents(paid_amount * refund_line.quantity / line_item.quantity)
        refund = Refund(self.allocate_id(), self.get_time(), refund_lines, extra_amount, total)
        order.refunds += (self.register_node(refund),)
        return refund

    def _record_update(self, order: Order) -> None:
        """Set the update time of `order`, and its status unless it is cancelled."""
        order.earlier_update_times += (order.updated_at,)
        order.updated_at = self.get_time()
        if order.status == "cancelled":
            return
        if any(line_item.unfulfilled_quantity for line_item in order.line_items):
            order.status = "open"
        else:
            order.status = "fulfilled" if order.fulfillments else "refunded"

    def _adjust_level(self, line_item: LineItem, *, committed: int = 0, on_hand: int = 0) -> None:
        """Add the deltas to the level of `line_item`, if its units are tracked."""
        if line_item.level is None:
            return
        if on_hand:
            updates_timestamp = self.options.fulfillment_updates_level_timestamp
        else:
            updates_timestamp = self.options.sale_updates_level_timestamp
        timestamp = self.get_time() if updates_timestamp else None
        line_item.level.adjust_quantities(timestamp, committed=committed, on_hand=on_hand)

    def _get_open_order(self, order_or_sku: Order | str) -> Order:
        if isinstance(order_or_sku, Order):
            if order_or_sku.status != "open":
                raise LookupError(f"Order {order_or_sku.name} is already {order_or_sku.status}.")
            return order_or_sku
        for order in self.orders:
            if order.status == "open" and any(
                line_item.sku == order_or_sku and line_item.unfulfilled_quantity
                for line_item in order.line_items
            ):
                return order
        raise LookupError(f"No open order contains SKU {order_or_sku!r}.")


def _select_open_units(order: Order, quantities_by_sku: Mapping[str, int] | None) -> dict[LineItem, int]:
    """Return the open units of `order` by line: `quantities_by_sku`, or all of them for None."""
    if quantities_by_sku is None:
        return {line: line.unfulfilled_quantity for line in order.line_items if line.unfulfilled_quantity}
    return _allocate_units(order, quantities_by_sku, "unfulfilled_quantity")


def _allocate_units(
    order: Order, quantities_by_sku: Mapping[str, int], limit_attribute: str
) -> dict[LineItem, int]:
    """Distribute each quantity over its SKU's lines, each of which takes up to its `limit_attribute`."""
    remaining_by_sku = dict(quantities_by_sku)
    quantities_by_line_item = {}
    for line_item in order.line_items:
        quantity = min(remaining_by_sku.get(line_item.sku, 0), getattr(line_item, limit_attribute))
        if quantity > 0:
            quantities_by_line_item[line_item] = quantity
            remaining_by_sku[line_item.sku] -= quantity
    for sku, remaining_quantity in remaining_by_sku.items():
        if remaining_quantity:
            raise ValueError(
                f"{quantities_by_sku[sku]} is outside the {limit_attribute} of SKU {sku!r} in {order.name}."
            )
    return quantities_by_line_item

"""Explains the changes of a SKU's inventory levels by orders and writes. The functions do no I/O.

A level can show a sale before Shopify's order search does. So an unexplained decrease becomes a manual
reservation at once, which the order replaces when it arrives, and an unexplained increase is kept on the
level. Within `ORDER_LAG`, such changes offset each other, and the SKU is not raised.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.core.timestamps import add_duration
from shelfsync.model.inventory import (
    UNKNOWN_FEED,
    InventoryLevel,
    OrderLine,
    RemoteInventoryLevel,
    Reservation,
    SkuInventory,
    StockValue,
)
from shelfsync.resources.stock.reservations import sum_quantities, take_units

# The longest time that the order search is assumed to lag.
ORDER_LAG = timedelta(minutes=10)


class LevelReading(NamedTuple):
    """What a read of a SKU's levels, made after its order lines were polled, says about their locations."""

    # By location id. Empty if the variant is not linked or not tracked, so that no level shows its orders.
    remote_levels: Mapping[str, RemoteInventoryLevel]
    # The units that each location without a stored level has lost since it was last read.
    own_stock_decreases: Counter[str]
    feed_location_ids: Collection[str]


def apply_feed_quantity(level: InventoryLevel, feed_quantity: int | None, now: str) -> InventoryLevel:
    """Return `level` as based on `feed_quantity`. None changes nothing."""
    if feed_quantity is None or feed_quantity == level.feed_quantity:
        return level
    # A level that was sold out before it had a feed quantity has been so since its last update.
    was_sold_out = level.feed_quantity is None and feed_quantity == 0 and level.available <= 0
    since = level.feed_quantity_since if was_sold_out else now
    return replace(level, feed_quantity=feed_quantity, feed_quantity_since=since)


def apply_confirmed_write(level: InventoryLevel, value: StockValue, now: str) -> InventoryLevel:
    """Return `level` after a write, which also proves that the shop had the expected quantity."""
    available = value.stock or 0
    withdrawn_quantity = (
        level.withdrawn_quantity + level.available - available if level.uncertain_since else 0
    )
    return replace(
        apply_feed_quantity(level, value.number, now),
        available=available,
        withdrawn_quantity=withdrawn_quantity,
        seen_at=now,
        written_at=now,
    )


def is_write_applied(
    level: InventoryLevel,
    remote_level: RemoteInventoryLevel,
    new_quantity: int,
    *,
    has_orders: bool,
    ordered_quantity: int = 0,
) -> bool:
    """Return whether to treat an unanswered write of `new_quantity` as applied, given a later read.

    A sale can hide an increase, and can look like a decrease. With `has_orders`, its order will reserve the
    unit either way. Without, the answer is the one that leaves a possible sale unexplained. The
    `ordered_quantity` units of unreconciled order lines explain a decrease before the write does.
    """
    if new_quantity > level.available:
        return remote_level.available > level.available or not has_orders
    if has_orders:
        return remote_level.available + ordered_quantity <= new_quantity
    return remote_level.available == new_quantity and remote_level.committed <= level.committed


def apply_remote_level(
    inventory: SkuInventory,
    location_id: str,
    remote_level: RemoteInventoryLevel,
    now: str,
    *,
    may_release: bool = True,
) -> None:
    """Record a read of the level at `location_id`. Unless `may_release`, an increase releases nothing."""
    level = inventory.levels[location_id]
    if level.is_active and not remote_level.is_active:
        # A level that is no longer stocked does not show what it lost before that.
        reset_level(inventory, location_id, remote_level, now)
        return
    change = remote_level.available - level.available if level.is_active else 0
    if change < 0:
        _record_decrease(inventory, location_id, -change, now)
    elif change > 0:
        _record_increase(inventory, location_id, change, now, remote_level.available if may_release else None)
    inventory.levels[location_id] = _copy_remote_values(inventory.levels[location_id], remote_level, now)


def reset_level(
    inventory: SkuInventory, location_id: str, remote_level: RemoteInventoryLevel, now: str
) -> None:
    """Record a read that cannot be compared with the stored level, which makes the level uncertain."""
    level = clear_uncertainty(clear_unexplained_increase(inventory.levels[location_id]))
    inventory.levels[location_id] = replace(
        _copy_remote_values(level, remote_level, now), uncertain_since=now
    )


def clear_uncertainty(level: InventoryLevel) -> InventoryLevel:
    return replace(level, uncertain_since=None, withdrawn_quantity=0, restocked_quantity=0)


def clear_unexplained_increase(level: InventoryLevel) -> InventoryLevel:
    return replace(level, unexplained_increase=0, unexplained_since=None, raised_to_quantity=None)


def get_settlement_time(inventory: SkuInventory, now: str) -> str | None:
    """Return until when an order may still explain a change of the SKU's levels, or None if none can."""
    times = [reservation.fulfilled_at or "" for reservation in list_provisional_reservations(inventory, now)]
    for level in inventory.levels.values():
        if level.unexplained_since:
            times.append(add_duration(level.unexplained_since, ORDER_LAG))
    settlement_time = max(times, default="")
    return settlement_time if settlement_time > now else None


def apply_order_lines(
    inventory: SkuInventory, lines: Sequence[OrderLine], reading: LevelReading, now: str
) -> list[OrderLine]:
    """Update the reservations for changed `lines`, and return the lines as reconciled.

    `reading` must have been applied to `inventory`. Restocks go first, as a sale may have hidden one.
    """
    reconciled_lines = []
    for line in sorted(lines, key=lambda line: (get_new_quantity(line) > 0, line.created_at)):
        new_quantity = get_new_quantity(line)
        _count_unobserved_restock(inventory, line)
        if new_quantity < 0:
            _apply_restock(inventory, line, -new_quantity, reading, now)
        elif new_quantity > 0:
            line = _apply_sale(inventory, line, new_quantity, reading, now)
        inventory.reservations[:] = [
            replace(reservation, fulfilled_at=line.fulfilled_at)
            if reservation.order_line_id == line.id
            else reservation
            for reservation in inventory.reservations
        ]
        net_quantity = line.quantity - line.restocked_quantity
        reconciled_lines.append(replace(line, reconciled_quantity=net_quantity, is_reconciled=True))
    return reconciled_lines


def get_new_quantity(line: OrderLine) -> int:
    """Return the units that `line` has taken since it was last reconciled. Restocked ones are negative."""
    return line.quantity - line.restocked_quantity - line.reconciled_quantity


def _count_unobserved_restock(inventory: SkuInventory, line: OrderLine) -> None:
    """Add the units that `line` has put back to the uncertain levels, as they can hide a manual decrease."""
    is_new_line = not (line.reconciled_quantity or line.location_id)
    quantity = line.restocked_quantity if is_new_line else -get_new_quantity(line)
    for location_id, level in inventory.levels.items():
        if quantity > 0 and level.uncertain_since:
            inventory.levels[location_id] = replace(
                level, restocked_quantity=level.restocked_quantity + quantity
            )


def _apply_restock(
    inventory: SkuInventory, line: OrderLine, quantity: int, reading: LevelReading, now: str
) -> None:
    """Remove `quantity` units from the line's reservations, and expect the levels to have gained them."""
    own_reservations = [item for item in inventory.reservations if item.order_line_id == line.id]
    restocked = take_units(inventory.reservations, own_reservations, quantity)
    if len(inventory.readings) > 1:
        # An order of unknown source has explained every item's shortfall, but restocks only one item.
        inventory.reservations += [
            replace(item, order_line_id=None, fulfilled_at=item.fulfilled_at or now)
            for item in restocked
            if item.feed == UNKNOWN_FEED
        ]
    for location_id in sorted(inventory.levels, key=lambda location_id: location_id != line.location_id):
        quantity = _offset_increase(inventory, location_id, quantity)
    if quantity and _shows_orders(inventory, line.location_id, reading):
        _record_decrease(inventory, line.location_id, quantity, now)


def _apply_sale(
    inventory: SkuInventory, line: OrderLine, quantity: int, reading: LevelReading, now: str
) -> OrderLine:
    """Reserve `quantity` units for `line`, and return it with its supplier and location.

    They come from the decreases that were observed. The supplier of any others is unknown.
    """
    location_ids = _rank_locations(inventory, line, reading)
    ranks = {location_id: rank for rank, location_id in enumerate(location_ids)}

    def take_manual_units(candidates: list[Reservation], limit: int) -> list[Reservation]:
        newest_first = sorted(candidates, key=lambda item: item.fulfilled_at or "", reverse=True)
        newest_first.sort(key=lambda item: ranks.get(item.location_id, len(ranks)))
        return take_units(inventory.reservations, newest_first, limit)

    sources = take_manual_units(list_provisional_reservations(inventory, now), quantity)
    quantity -= sum_quantities(sources)
    for location_id in location_ids:
        own_quantity = min(quantity, reading.own_stock_decreases[location_id])
        if own_quantity > 0:
            reading.own_stock_decreases[location_id] -= own_quantity
            quantity -= own_quantity
            line = replace(line, location_id=location_id)
    # The order may be later than `ORDER_LAG`, as after a time without access.
    settled_reservations = [
        item
        for item in inventory.reservations
        if item.order_line_id is None and (line.is_backfilled or (item.fulfilled_at or "") >= line.created_at)
    ]
    settled_sources = take_manual_units(settled_reservations, quantity)
    quantity -= sum_quantities(settled_sources)
    sources += settled_sources
    if quantity:
        location_id = location_ids[0] if location_ids else ""
        sources.append(Reservation(line.sku, UNKNOWN_FEED, location_id, quantity, ""))
        if not line.is_backfilled and _shows_orders(inventory, location_id, reading):
            _record_increase(inventory, location_id, quantity, now, raised_to_quantity=None)
    inventory.reservations += [
        replace(source, created_at=line.created_at, fulfilled_at=line.fulfilled_at, order_line_id=line.id)
        for source in sources
    ]
    if not sources:
        return line
    return replace(line, feed=sources[0].feed, item=sources[0].item, location_id=sources[0].location_id)


def _rank_locations(inventory: SkuInventory, line: OrderLine, reading: LevelReading) -> list[str]:
    """Return the SKU's location ids, the most likely source of `line` first."""
    open_quantities = count_open_units(inventory)

    def get_evidence(location_id: str) -> tuple[bool, ...]:
        remote_level = reading.remote_levels.get(location_id, RemoteInventoryLevel())
        return (
            line.fulfilled_at is None and remote_level.committed > open_quantities[location_id],
            remote_level.updated_at >= add_duration(line.created_at, -timedelta(seconds=1))[:19],
            location_id in inventory.levels,
            location_id in reading.feed_location_ids,
            remote_level.is_active,
        )

    return sorted(dict.fromkeys([*inventory.levels, *reading.remote_levels]), key=get_evidence, reverse=True)


def count_open_units(inventory: SkuInventory) -> Counter[str]:
    """Return the reserved units of open orders, by location id."""
    quantities = Counter[str]()
    for reservation in inventory.reservations:
        if reservation.fulfilled_at is None:
            quantities[reservation.location_id] += reservation.quantity
    return quantities


def _shows_orders(inventory: SkuInventory, location_id: str, reading: LevelReading) -> bool:
    """Return whether each order at `location_id` must have been observed as a change of its level."""
    level = inventory.levels.get(location_id)
    return bool(
        level and level.is_active and not level.uncertain_since and location_id in reading.remote_levels
    )


def list_provisional_reservations(inventory: SkuInventory, now: str) -> list[Reservation]:
    """Return the manual reservations that are less than `ORDER_LAG` old."""
    return [
        reservation
        for reservation in inventory.reservations
        if reservation.order_line_id is None and (reservation.fulfilled_at or "") > now
    ]


def _record_decrease(inventory: SkuInventory, location_id: str, quantity: int, now: str) -> None:
    """Reserve the part of an unexplained decrease that offsets no increase of the last `ORDER_LAG`."""
    level = inventory.levels[location_id]
    if level.unexplained_since and now < add_duration(level.unexplained_since, ORDER_LAG):
        quantity = _offset_increase(inventory, location_id, quantity)
    if quantity:
        created_at, fulfilled_at = min(level.seen_at or now, now), add_duration(now, ORDER_LAG)
        inventory.reservations.append(
            Reservation(
                inventory.sku, level.feed, location_id, quantity, created_at, fulfilled_at, item=level.item
            )
        )


def _offset_increase(inventory: SkuInventory, location_id: str, quantity: int) -> int:
    """Subtract up to `quantity` from the level's unexplained increase, and return the remainder."""
    level = inventory.levels[location_id]
    if quantity < level.unexplained_increase:
        inventory.levels[location_id] = replace(
            level, unexplained_increase=level.unexplained_increase - quantity
        )
        return 0
    if level.unexplained_increase:
        inventory.levels[location_id] = clear_unexplained_increase(level)
    return quantity - level.unexplained_increase


def _record_increase(
    inventory: SkuInventory, location_id: str, quantity: int, now: str, raised_to_quantity: int | None
) -> None:
    """Store the part of an unexplained increase that offsets no provisional reservation."""
    candidates = [
        reservation
        for reservation in list_provisional_reservations(inventory, now)
        if reservation.location_id == location_id
    ]
    quantity -= sum_quantities(take_units(inventory.reservations, candidates, quantity))
    if quantity:
        level = inventory.levels[location_id]
        inventory.levels[location_id] = replace(
            level,
            unexplained_increase=level.unexplained_increase + quantity,
            unexplained_since=now,
            raised_to_quantity=level.raised_to_quantity if raised_to_quantity is None else raised_to_quantity,
        )


def _copy_remote_values(
    level: InventoryLevel, remote_level: RemoteInventoryLevel, now: str
) -> InventoryLevel:
    return replace(
        level,
        available=remote_level.available,
        committed=remote_level.committed,
        is_active=remote_level.is_active,
        seen_at=now,
    )

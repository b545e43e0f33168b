"""Event sequences against the pure stock rules, with a simulated shop and no database."""

from collections import Counter
from datetime import timedelta

import pytest
from msgspec.structs import replace

from shelfsync.config.feeds import Feed
from shelfsync.core.timestamps import add_duration
from shelfsync.model.changes import ChangeStatus, Reason
from shelfsync.model.inventory import InventoryLevel, OrderLine, RemoteInventoryLevel, SkuInventory
from shelfsync.resources.stock import level_changes
from shelfsync.resources.stock.offer import (
    ANOMALY_ROWS_MISSING,
    Offer,
    ReservationContext,
    SaleBlocker,
    ShopComparison,
    Supplier,
)
from shelfsync.resources.stock.reservations import compute_booking_delay, compute_release_cutoffs
from shelfsync.resources.stock.reserved_quantities import update_reserved_quantities
from shelfsync.resources.stock.rules import Cutoffs, decide_stock_changes, is_unconfirmed_zero
from support.stock.event_sequences import DAY_EVENT_DAYS, EVENT_SEQUENCES

LOCATION_ID = "1"
MAX_MARKS_PER_RUN = 5
PROMPT = {"booking_delay_hours": 0}


class StockSimulation:
    """One SKU at one location. A run on a new file follows each event, and every threshold passes.

    Besides the events of event_sequences.py, `+1` and `-1` edit the shop's quantity, `wait` lets the
    order lag pass, and the order search lists no change between `lag` and `index`.
    """

    def __init__(self, quantity, **feed_settings):
        self.feed = Feed(source="feed.csv", columns={"sku": "sku"}, **feed_settings)
        self.available = quantity
        self.now = "2027-01-01 00:00:00.000"
        level = InventoryLevel("A", LOCATION_ID, "main", quantity, seen_at=self.now)
        self.inventory = SkuInventory("A", {LOCATION_ID: level})
        self.lines, self.is_search_lagging, self.load_id = [], False, 0
        self.run_events(str(quantity))

    def run_events(self, events):
        """Apply `events`, and return the sellable quantity."""
        for event in events.split():
            self._advance_clock(seconds=1)
            if event == "day":
                for _ in range(2):
                    self._advance_clock(days=DAY_EVENT_DAYS / 2)
                    self._run_stock()
                self._read_level()
            else:
                self._apply_event(event)
            self._run_stock()
        return max(self.available, 0)

    def _advance_clock(self, **duration):
        self.now = add_duration(self.now, timedelta(**duration))

    def _list_open_indexes(self):
        return [index for index, line in enumerate(self.lines) if line.fulfilled_at is None]

    def _apply_event(self, event):
        if event == "sell":
            assert self.available > 0
            self.available -= 1
            self.lines.append(OrderLine(str(len(self.lines)), "", "", "A", None, 1, 0, self.now))
        elif event in ("ship", "cancel"):
            index, restocked_quantity = self._list_open_indexes()[0], int(event == "cancel")
            self.available += restocked_quantity
            self.lines[index] = replace(
                self.lines[index],
                fulfilled_at=self.now,
                restocked_quantity=restocked_quantity,
                is_reconciled=False,
            )
        elif event in ("+1", "-1"):
            self.available += int(event)
            self._read_level()
        elif event in ("lag", "index"):
            self.is_search_lagging = event == "lag"
        elif event == "wait":
            self._advance_clock(minutes=11)
        else:
            self.cell, self.row_load = event, (self.load_id + 1, self.now)

    def _read_level(self):
        remote_level = RemoteInventoryLevel(self.available, len(self._list_open_indexes()), True, self.now)
        level_changes.apply_remote_level(self.inventory, LOCATION_ID, remote_level, self.now)
        return remote_level

    def _poll_orders(self):
        changed_lines = [line for line in self.lines if not line.is_reconciled]
        if changed_lines and not self.is_search_lagging:
            reading = level_changes.LevelReading({LOCATION_ID: self._read_level()}, Counter(), [LOCATION_ID])
            for line in level_changes.apply_order_lines(self.inventory, changed_lines, reading, self.now):
                self.lines[int(line.id)] = line

    def _run_stock(self):
        self._poll_orders()
        self.load_id += 1
        levels, queued = self.inventory.levels, {}
        for _ in range(MAX_MARKS_PER_RUN):
            changes = self._mark_sku(queued)
            if not changes or changes[0].base_status == ChangeStatus.QUARANTINED or changes[0].not_before:
                return
            (change,) = changes
            queued = {LOCATION_ID: replace(change, anomaly_type=None)}
            if change.base_status != ChangeStatus.PENDING:
                continue
            if levels[LOCATION_ID].available != self.available:
                self._read_level()
            else:
                self.available = change.value.stock
                levels[LOCATION_ID] = level_changes.apply_confirmed_write(
                    levels[LOCATION_ID], change.value, self.now
                )
        raise AssertionError(f"the SKU still has a change after {MAX_MARKS_PER_RUN} marks")

    def _mark_sku(self, queued):
        delay = compute_booking_delay(self.feed.booking_delay_hours, [])
        cutoffs = compute_release_cutoffs(self.now, delay)
        supplier = Supplier("main", self.feed, self.load_id, release_cutoffs=cutoffs)
        if self.cell == "blank":
            offer = Offer(supplier, LOCATION_ID, None, blocker=SaleBlocker(Reason.PARSE_ERROR, "blank"))
        elif self.cell == "gone":
            offer = Offer(supplier, LOCATION_ID, 0, ANOMALY_ROWS_MISSING)
        else:
            offer = Offer(supplier, LOCATION_ID, int(self.cell))
        levels = self.inventory.levels
        offer.is_unconfirmed = is_unconfirmed_zero(offer, levels[LOCATION_ID], queued.get(LOCATION_ID))
        context = ReservationContext(self.now, {"main": supplier}, {("main", "A"): self.row_load})
        update_reserved_quantities(self.inventory, [offer], context)
        comparison = ShopComparison(
            settlement_time=level_changes.get_settlement_time(self.inventory, self.now)
        )
        one_day_ago = add_duration(self.now, -timedelta(days=1))
        return decide_stock_changes([offer], levels, queued, comparison, Cutoffs(self.now, one_day_ago))


def simulate_events(events, **feed_settings):
    first_quantity, _, later_events = events.partition(" ")
    return StockSimulation(int(first_quantity), **feed_settings).run_events(later_events)


@pytest.mark.parametrize(("events", "default_quantity", "prompt_quantity"), EVENT_SEQUENCES)
def test_event_sequence_under_both_booking_delays(events, default_quantity, prompt_quantity):
    assert (simulate_events(events), simulate_events(events, **PROMPT)) == (default_quantity, prompt_quantity)


@pytest.mark.parametrize(
    ("events", "expected_quantity"),
    [
        # The decrease precedes the order, and the dip after it is reverted.
        ("3 2 sell ship 0 2", 1),
        ("3 1 sell ship day 2", 1),
        ("3 sell ship 0 0 0 3", 2),
        ("3 sell ship sell ship 1", 1),
        ("3 sell ship 2 day sell ship day", 1),
    ],
)
def test_only_a_lasting_decrease_after_the_order_releases_it(events, expected_quantity):
    assert simulate_events(events, **PROMPT) == expected_quantity


@pytest.mark.parametrize(
    ("events", "expected_quantity"),
    [
        ("3 -1 5", 2),
        ("3 -1 5 wait", 4),
        ("3 -1 +1 5", 5),
        ("1 sell ship +1", 0),
        ("1 sell ship +1 wait", 1),
        ("1 sell +1 wait", 0),
        ("3 lag sell ship 5", 2),
        ("3 lag sell ship 5 index", 4),
        ("3 lag sell ship 5 wait index wait", 4),
        ("2 sell ship sell lag cancel 3 index wait", 2),
        ("2 sell lag cancel sell ship index wait", 1),
    ],
)
def test_unexplained_change_waits_for_its_order_and_then_counts_as_manual(events, expected_quantity):
    assert simulate_events(events) == expected_quantity


@pytest.mark.parametrize(
    ("events", "feed_settings", "expected_quantity"),
    [
        ("9", {"buffer": 2, "max_quantity": 5}, 5),
        ("6", {"buffer": 2, "max_quantity": 5}, 4),
        ("3 sell 2 cancel", {"buffer": 2}, 0),
        ("3 sell ship day", {"buffer": 1}, 1),
        ("3 sell ship 2 day", {"buffer": 1}, 0),
        ("3 sell ship 2 day day day", {"buffer": 1}, 1),
        ("2 sell ship gone 2", {"buffer": 1}, 0),
        ("6 sell ship 5 day day day", {"max_quantity": 5}, 5),
        ("9 sell ship day", {"max_quantity": 2}, 2),
        ("3 sell sell ship ship day", {"max_quantity": 2}, 1),
        ("3 sell sell ship ship day sell ship day", {"max_quantity": 2}, 0),
    ],
)
def test_buffer_and_max_quantity_apply_after_the_reservations(events, feed_settings, expected_quantity):
    assert simulate_events(events, **feed_settings) == expected_quantity


@pytest.mark.parametrize(
    ("events", "expected_quantity"),
    [
        ("1 sell day", 0),
        ("1 sell 0 cancel", 0),
        ("5 sell ship", 5),
        ("1 sell ship gone 1", 1),
        ("5 sell ship 3", 3),
        ("5 sell 0", 0),
        ("5 gone", 0),
        ("5 blank", 0),
    ],
)
def test_replenished_feed_subtracts_only_open_orders(events, expected_quantity):
    assert simulate_events(events, stock="replenished") == expected_quantity

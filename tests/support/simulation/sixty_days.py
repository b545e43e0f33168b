"""A seeded simulation of trade with a prompt and a late supplier, under default settings.

Each supplier has half of the titles, exports one file a day, sells externally at any time, and reorders when
low. Nobody approves a hold. The trade rates are assumptions.
"""

import heapq
import itertools
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from support.simulation.supplier_simulator import SupplierItem, SupplierSimulator

# All durations are in days, and a pair is the range of a uniform distribution.
BOOKING_DELAYS_BY_SUPPLIER = {"prompt": (0, 2 / 24), "late": (1, 3)}
SUPPLIERS_BY_FEED = {"main": "prompt", "other": "late"}
MAX_WITHHELD_RATIOS = {"prompt": 0.04, "late": 0.05}
SHIPPING_DELAY = (0.25, 1.5)
RETURN_DELAY = (3, 10)
STUCK_DAYS = 7

SINGLE_COPY_RATIO = 1 / 3
COUNTED_QUANTITIES = (2, 8)
# A counted title is reordered at this quantity, and a single copy when it has sold.
REORDER_POINT = 1
REORDER_QUANTITY = 5

# Per title and day.
ORDER_RATE = 0.05
EXTERNAL_SALE_RATE = 0.05
# Per order.
CANCELLATION_PROBABILITY = 0.03
RETURN_PROBABILITY = 0.02

REPLAY_INTERVAL_DAYS = 20
FIRST_REPLAY_DAY = 10
REPLAY_AGE_DAYS = 3


class DeliveryDelays(NamedTuple):
    """How long a supplier's reorder takes to arrive."""

    counted_stock: tuple[float, float]
    single_copy: tuple[float, float]


SLOW_DELIVERIES = DeliveryDelays(counted_stock=(2, 7), single_copy=(2, 7))
# A delivery before the next export hides the decrease that caused the reorder.
OVERNIGHT_DELIVERIES = DeliveryDelays(counted_stock=(0, 1), single_copy=(0, 14))


@dataclass
class SupplierResult:
    """What was measured for one supplier's titles.

    The unit counts are sums over the daily checks, each after the run that loads the day's file. A title is
    stuck if it had units withheld at `STUCK_DAYS` checks in a row without a new order. An order is
    unfillable if the supplier had sold the last unit, and the shop still offered it.
    """

    order_count: int = 0
    unfillable_order_count: int = 0
    existing_unit_count: int = 0
    withheld_unit_count: int = 0
    oversold_skus: set[str] = field(default_factory=set)
    stuck_skus: set[str] = field(default_factory=set)

    @property
    def withheld_ratio(self):
        return self.withheld_unit_count / self.existing_unit_count


class SixtyDaySimulation:
    """Runs a queue of timed events, and checks the shop against the suppliers' stock after each stock run."""

    def __init__(self, harness, title_count, seed, delivery_delays):
        self.delivery_delays = delivery_delays
        self.harness = harness
        self.rng = random.Random(seed)
        items = [self._generate_item(index) for index in range(title_count)]
        self.single_copies = {item for item in items if item.unsold_quantity == 1}
        self.simulator = SupplierSimulator(harness, items, believes_replays=False)
        self.results_by_supplier = {supplier: SupplierResult() for supplier in SUPPLIERS_BY_FEED.values()}
        self.withheld_day_counts = dict.fromkeys(items, 0)
        self.reordered_items = set()
        self.events = []
        self.event_numbers = itertools.count()
        self.elapsed_days = 0

    def run_simulation(self, day_count=60, runs_per_day=4):
        """Simulate `day_count` days, and return a `SupplierResult` for `prompt` and for `late`."""
        for item in self.simulator.supplier_items:
            self._schedule_event(self.rng.expovariate(ORDER_RATE), self._place_order, item)
            self._schedule_event(self.rng.expovariate(EXTERNAL_SALE_RATE), self._sell_externally, item)
        for day in range(day_count + 1):
            self._schedule_event(day, self._load_daily_files, day)
        for day in range(day_count):
            self._schedule_event(day + 0.9, self._run_pipeline, "nightly")
            for run_index in range(1, runs_per_day):
                self._schedule_event(day + run_index / runs_per_day, self._run_stock_and_check)
        while self.events[0][0] <= day_count:
            event_time, _, handler, arguments = heapq.heappop(self.events)
            self.harness.advance_clock(event_time - self.elapsed_days)
            self.elapsed_days = event_time
            handler(*arguments)
        return self.results_by_supplier

    def _generate_item(self, index):
        is_single_copy = self.rng.random() < SINGLE_COPY_RATIO
        return SupplierItem(
            f"S{index:04}",
            warehouse=list(SUPPLIERS_BY_FEED)[index % 2],
            unsold_quantity=1 if is_single_copy else self.rng.randint(*COUNTED_QUANTITIES),
            lists_zero_quantity=not is_single_copy,
        )

    def _schedule_event(self, delay_days, handler, *arguments):
        event_time = self.elapsed_days + delay_days
        heapq.heappush(self.events, (event_time, next(self.event_numbers), handler, arguments))

    def _get_result(self, item):
        return self.results_by_supplier[SUPPLIERS_BY_FEED[item.warehouse]]

    # Customers

    def _place_order(self, item):
        rng, simulator = self.rng, self.simulator
        self._schedule_event(rng.expovariate(ORDER_RATE), self._place_order, item)
        if not item.unsold_quantity and simulator.get_sellable_quantity(item):
            self._get_result(item).unfillable_order_count += 1
            order = simulator.shop.sell_units(item.sku)
            self._schedule_event(rng.uniform(*SHIPPING_DELAY), simulator.shop.cancel_order, order)
        for sale in simulator.place_order(item):
            self._get_result(item).order_count += 1
            self.withheld_day_counts[item] = 0
            booking_delay = BOOKING_DELAYS_BY_SUPPLIER[SUPPLIERS_BY_FEED[item.warehouse]]
            self._schedule_event(rng.uniform(*booking_delay), self._book_sale, sale)
            self._schedule_event(rng.uniform(*SHIPPING_DELAY), self._close_order, sale)

    def _close_order(self, sale):
        if self.rng.random() < CANCELLATION_PROBABILITY:
            self.simulator.cancel_sale(sale)
            return
        self.simulator.fulfil_sale(sale)
        if self.rng.random() < RETURN_PROBABILITY:
            self._schedule_event(self.rng.uniform(*RETURN_DELAY), self._return_unit, sale)

    def _return_unit(self, sale):
        self.simulator.refund_sale(sale, should_restock=True)

    # Suppliers

    def _book_sale(self, sale):
        self.simulator.book_sale(sale)
        self._reorder_if_low(sale.item)

    def _sell_externally(self, item):
        self._schedule_event(self.rng.expovariate(EXTERNAL_SALE_RATE), self._sell_externally, item)
        self.simulator.sell_externally(item)
        self._reorder_if_low(item)

    def _reorder_if_low(self, item):
        reorder_point = 0 if item in self.single_copies else REORDER_POINT
        if item.feed_quantity <= reorder_point and item not in self.reordered_items:
            self.reordered_items.add(item)
            delays = self.delivery_delays
            delay = delays.single_copy if item in self.single_copies else delays.counted_stock
            self._schedule_event(self.rng.uniform(*delay), self._receive_delivery, item)

    def _receive_delivery(self, item):
        self.reordered_items.remove(item)
        self.simulator.restock_item(item, 1 if item in self.single_copies else REORDER_QUANTITY)

    # Runs and measurements

    def _load_daily_files(self, day):
        if day % REPLAY_INTERVAL_DAYS == FIRST_REPLAY_DAY:
            # The newest file is a day old.
            self.simulator.replay_feeds(REPLAY_AGE_DAYS - 1)
        else:
            self.simulator.write_feeds()
        self._run_stock_and_check()
        for item in self.simulator.supplier_items:
            withheld_count = max(item.unsold_quantity - self.simulator.get_sellable_quantity(item), 0)
            result = self._get_result(item)
            result.existing_unit_count += item.unsold_quantity
            result.withheld_unit_count += withheld_count
            self.withheld_day_counts[item] = self.withheld_day_counts[item] + 1 if withheld_count else 0
            if self.withheld_day_counts[item] >= STUCK_DAYS:
                result.stuck_skus.add(item.sku)

    def _run_stock_and_check(self):
        self._run_pipeline("stock")
        for item in self.simulator.list_oversold_items():
            self._get_result(item).oversold_skus.add(item.sku)

    def _run_pipeline(self, pipeline):
        """Run `pipeline`. It exits with 3 when it holds changes."""
        result = self.simulator.run_pipelines(pipeline, exit_code=None)
        assert result.exit_code in (0, 3), result.stderr

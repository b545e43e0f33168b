"""A seeded simulation of two weeks in a shop, with request faults, an outage, a replay and two recoveries."""

import random
from typing import NamedTuple

from support.simulation.supplier_simulator import (
    LOCATIONS_BY_FEED,
    ROW_FAULTS,
    SupplierItem,
    SupplierSimulator,
)

DURATION_DAYS = 14
FILES_PER_DAY = 3
OUTAGE_DAYS = (4, 5)
RESTORE_DAY = 9
REPLAY_DAY = 7
SNAPSHOT_DAY = 11
ROLLBACK_DAY = 12
MAX_PIPELINE_ATTEMPTS = 5

# Per item and day.
ORDER_PROBABILITY = 0.08
EXTERNAL_SALE_PROBABILITY = 0.02
RESTOCK_PROBABILITY = 0.05
RELOCATION_PROBABILITY = 0.005
PRICE_CHANGE_PROBABILITY = 0.02
# Per order.
CANCELLATION_PROBABILITY = 0.05
MAX_BOOKING_DELAY_DAYS = 3
MAX_CLOSING_DELAY_DAYS = 2
# Per row and file.
ROW_FAULT_PROBABILITY = 0.02
# Per request.
REQUEST_FAULT_PROBABILITY = 0.1


class SimulationResult(NamedTuple):
    """`sellable_ratio` is the share of existing units that were on sale, over all stock runs."""

    oversold_skus: list[str]
    sellable_ratio: float
    order_count: int


class SaleSchedule(NamedTuple):
    """When a sale is booked and closed, in days since the start of the simulation."""

    booked_at: float
    closed_at: float
    should_cancel: bool


class TwoWeekSimulation:
    """Generates the events, and compares the shop with the simulator after each stock run."""

    def __init__(self, harness, sku_count, seed, simulator_class=SupplierSimulator):
        self.harness = harness
        self.rng = random.Random(seed)
        items = [self._generate_item(f"S{index:04}") for index in range(sku_count)]
        self.simulator = simulator_class(harness, items)
        self.schedules_by_sale = {}
        self.row_faults = {}
        self.oversold_skus = set()
        self.existing_unit_count = 0
        self.sellable_unit_count = 0
        harness.sandbox.faults.inject_random_faults(
            REQUEST_FAULT_PROBABILITY, seed=seed, kinds=("lost_reply", "5xx", "504", "internal_error")
        )

    def run_simulation(self):
        """Run the two weeks, and return a `SimulationResult`."""
        self._write_feeds()
        self._run_stock_and_check()
        for tick in range(DURATION_DAYS * FILES_PER_DAY):
            day, file_index = divmod(tick, FILES_PER_DAY)
            elapsed_days = tick / FILES_PER_DAY
            self._simulate_supplier(elapsed_days)
            is_last_file = file_index == FILES_PER_DAY - 1
            if day == RESTORE_DAY and is_last_file:
                self.simulator.restore_backup()
            elif day == SNAPSHOT_DAY and file_index == 0:
                self.simulator.take_disk_snapshot()
            elif day == ROLLBACK_DAY and is_last_file:
                self.simulator.roll_back_disk()
            if day not in OUTAGE_DAYS:
                if day == REPLAY_DAY and is_last_file:
                    self.simulator.replay_feeds(age_in_files=2 * FILES_PER_DAY)
                else:
                    self._write_feeds()
                self._run_stock_and_check()
                if file_index == 0:
                    self._run_until_success("nightly")
                    self._approve_all_holds()
                    self._run_stock_and_check()
            self._simulate_customers(elapsed_days)
            self.harness.advance_clock(1 / FILES_PER_DAY)
        return SimulationResult(
            sorted(self.oversold_skus),
            self.sellable_unit_count / self.existing_unit_count,
            len(self.schedules_by_sale),
        )

    def _generate_item(self, sku):
        return SupplierItem(
            sku,
            warehouse=self.rng.choice(list(LOCATIONS_BY_FEED)),
            unsold_quantity=self.rng.choice((1, 1, 1, 2, 3)),
            lists_zero_quantity=self.rng.choice((True, False)),
        )

    def _sample_items(self, daily_probability):
        """Return the items to which an event with `daily_probability` happens in this tick."""
        probability = daily_probability / FILES_PER_DAY
        return [item for item in self.simulator.supplier_items if self.rng.random() < probability]

    def _simulate_supplier(self, elapsed_days):
        simulator = self.simulator
        for sale in simulator.list_sales():
            schedule = self.schedules_by_sale[sale]
            if schedule.closed_at <= elapsed_days:
                if schedule.should_cancel:
                    simulator.cancel_sale(sale)
                else:
                    simulator.fulfil_sale(sale)
            if schedule.booked_at <= elapsed_days:
                simulator.book_sale(sale)
        for item in self._sample_items(EXTERNAL_SALE_PROBABILITY):
            simulator.sell_externally(item)
        for item in self._sample_items(RESTOCK_PROBABILITY):
            simulator.restock_item(item)
        for item in self._sample_items(RELOCATION_PROBABILITY):
            simulator.relocate_item(item)
        for item in self._sample_items(PRICE_CHANGE_PROBABILITY):
            item.price = self.rng.randint(9, 12)

    def _simulate_customers(self, elapsed_days):
        for item in self._sample_items(ORDER_PROBABILITY):
            self.simulator.place_order(item)
        for sale in self.simulator.list_sales():
            if sale not in self.schedules_by_sale:
                self.schedules_by_sale[sale] = SaleSchedule(
                    should_cancel=self.rng.random() < CANCELLATION_PROBABILITY,
                    booked_at=elapsed_days + self.rng.uniform(0, MAX_BOOKING_DELAY_DAYS),
                    closed_at=elapsed_days + self.rng.uniform(0, MAX_CLOSING_DELAY_DAYS),
                )

    def _write_feeds(self):
        """Write the feeds with random row faults. No row is faulty in two consecutive files."""
        self.row_faults = {
            item: self.rng.choice(ROW_FAULTS)
            for item in self._sample_items(ROW_FAULT_PROBABILITY * FILES_PER_DAY)
            if item not in self.row_faults
        }
        self.simulator.write_feeds(self.row_faults)

    def _run_until_success(self, pipeline):
        """Repeat `pipeline` until it does not fail, as cron would within minutes."""
        for _ in range(MAX_PIPELINE_ATTEMPTS):
            result = self.simulator.run_pipelines(pipeline, exit_code=None)
            if result.exit_code in (0, 3):
                return
        raise AssertionError(f"{pipeline} failed {MAX_PIPELINE_ATTEMPTS} times in a row: {result.stderr}")

    def _run_stock_and_check(self):
        self._run_until_success("stock")
        self.oversold_skus.update(item.sku for item in self.simulator.list_oversold_items())
        existing_count, sellable_count = self.simulator.count_existing_and_sellable_units()
        self.existing_unit_count += existing_count
        self.sellable_unit_count += sellable_count

    def _approve_all_holds(self):
        """Approve every hold, as a merchant would who does not check with the supplier."""
        for hold in self.harness.get_status()["holds"]:
            self.harness("approve", "--hold", hold["id"])

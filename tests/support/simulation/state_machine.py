"""A Hypothesis state machine of sales, feed files, runs, faults, clock steps, approvals and recoveries."""

import math
import tempfile
from contextlib import ExitStack
from pathlib import Path

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from shelfsync.sandbox.server import Sandbox
from support.harness import SyncHarness
from support.simulation.supplier_simulator import ROW_FAULTS, SupplierItem, SupplierSimulator
from support.simulation.write_faults import FAULT_KINDS, STOCK_MUTATION, run_with_write_faults

ITEM_INDEXES = st.integers(0, 1)
# The oldest or the newest sale.
SALE_INDEXES = st.sampled_from([0, -1])
INITIAL_SALES = st.lists(st.tuples(ITEM_INDEXES, st.booleans()), min_size=2, max_size=3)


class StockStateMachine(RuleBasedStateMachine):
    """Checks that the shop never offers a unit that does not exist, and finally offers all that do."""

    def __init__(self):
        super().__init__()
        self.exit_stack = ExitStack()
        home = Path(self.exit_stack.enter_context(tempfile.TemporaryDirectory()))
        self.harness = SyncHarness(home, self.exit_stack.enter_context(Sandbox()))
        self.shop = self.harness.shop
        self.items = [SupplierItem("A", "main", 1, lists_zero_quantity=False), SupplierItem("B", "other", 2)]
        self.past_prices_by_item = {item: {item.price} for item in self.items}
        self.has_row_fault = False
        self.is_initialized = False

    @initialize(rejects_negative=st.booleans(), use_bulk=st.booleans(), sales=INITIAL_SALES)
    def set_up_shop(self, rejects_negative, use_bulk, sales):
        """Sync the shop, and place some orders, because little can go wrong before the first sale."""
        sandbox = self.harness.sandbox
        sandbox.options.rejects_negative_available = rejects_negative
        self.harness.seed_inventory(UNMANAGED=5)
        self.simulator = SupplierSimulator(
            self.harness, self.items, shop_settings="bulk_from = 1" if use_bulk else ""
        )
        self.simulator.write_feeds()
        self.simulator.run_pipelines("stock", "nightly")
        self.simulator.take_disk_snapshot()
        sandbox.before_request.append(self._check_before_request)
        sandbox.after_request.append(self._check_after_request)
        self.is_initialized = True
        for item_index, should_fulfil in sales:
            self.place_order(item_index, should_fulfil)

    # Customers and the supplier

    @rule(item_index=ITEM_INDEXES, should_fulfil=st.booleans(), quantity=st.sampled_from([1, 1, 2]))
    def place_order(self, item_index, should_fulfil, quantity=1):
        sales = self.simulator.place_order(self.items[item_index], quantity)
        if should_fulfil and sales:
            self.simulator.fulfil_sale(sales[0])

    @precondition(lambda self: any(item.open_sales for item in self.items))
    @rule(
        method_name=st.sampled_from(["fulfil_sale", "cancel_sale", "add_unit_to_order"]),
        sale_index=SALE_INDEXES,
    )
    def change_open_order(self, method_name, sale_index):
        sales = [sale for item in self.items for sale in item.open_sales]
        getattr(self.simulator, method_name)(sales[sale_index])

    @precondition(lambda self: any(item.refundable_sales for item in self.items))
    @rule(should_restock=st.booleans(), sale_index=SALE_INDEXES)
    def refund_sale(self, should_restock, sale_index):
        sales = [sale for item in self.items for sale in item.refundable_sales]
        self.simulator.refund_sale(sales[sale_index], should_restock=should_restock)

    @precondition(lambda self: any(item.unbooked_sales for item in self.items))
    @rule(sale_index=SALE_INDEXES)
    def book_sale(self, sale_index):
        sales = [sale for item in self.items for sale in item.unbooked_sales]
        self.simulator.book_sale(sales[sale_index])

    @rule(
        item_index=ITEM_INDEXES,
        method_name=st.sampled_from(["restock_item", "sell_externally", "relocate_item"]),
        price=st.integers(9, 12),
    )
    def change_supplier_item(self, item_index, method_name, price):
        item = self.items[item_index]
        item.price = price
        self.past_prices_by_item[item].add(price)
        getattr(self.simulator, method_name)(item)

    # shelfsync and the merchant

    @rule(is_index_lagging=st.booleans())
    def run_stock(self, is_index_lagging=False):
        if not is_index_lagging:
            self.simulator.wait_for_order_index()
        self.simulator.write_feeds()
        self._run_stock_and_check()
        self.has_row_fault = False

    @rule(age_in_files=st.integers(1, 3))
    def run_stock_with_replayed_file(self, age_in_files):
        self.simulator.replay_feeds(age_in_files)
        self._run_stock_and_check()

    @precondition(lambda self: not self.has_row_fault)
    @rule(item_index=ITEM_INDEXES, fault=st.sampled_from(ROW_FAULTS))
    def run_stock_with_row_fault(self, item_index, fault):
        self.simulator.write_feeds({self.items[item_index]: fault})
        self._run_stock_and_check()
        self.has_row_fault = True

    @rule(fault=st.sampled_from(FAULT_KINDS), fault_count=st.sampled_from([1, math.inf]))
    def run_with_failing_writes(self, fault, fault_count):
        self.simulator.write_feeds()
        run_with_write_faults(self.simulator, ["stock", "prices"], fault, fault_count)
        self.has_row_fault = False

    @rule(days=st.sampled_from([0.1, 0.6, 2, 8]), should_run_nightly=st.booleans())
    def advance_clock(self, days, should_run_nightly):
        self.harness.advance_clock(days)
        if should_run_nightly:
            self.simulator.run_pipelines("nightly")

    @rule()
    def approve_all_unchecked(self):
        self.harness.approve_all()

    @rule(item_index=ITEM_INDEXES)
    def approve_if_booked(self, item_index):
        """Approve a SKU as a merchant would who has checked with the supplier. It may have no hold."""
        self.run_stock()
        item = self.items[item_index]
        if not item.unbooked_sales:
            self.harness("approve", item.sku, exit_code=None)

    @rule()
    def restore_backup(self):
        self.simulator.restore_backup()
        self.run_stock()

    @rule()
    def take_disk_snapshot(self):
        self.simulator.take_disk_snapshot()

    @rule()
    def roll_back_disk(self):
        self.simulator.roll_back_disk()
        self.run_stock()

    # Checks

    def _run_stock_and_check(self):
        self.simulator.run_pipelines("stock")
        assert self.simulator.list_oversold_items() == []

    def _check_before_request(self, request):
        """Assert that no transaction is open, and that a stock write was recorded before it is sent."""
        self.quantities_before_request = {
            item: self.simulator.get_sellable_quantity(item) for item in self.items
        }
        # This write would time out if a transaction were open across the request.
        self.harness.execute_sql("UPDATE meta SET value = value WHERE key = 'shop'")
        if request.has_operation(STOCK_MUTATION):
            query = "SELECT count(*) FROM batches WHERE instr(variables, ?)"
            assert self.harness.execute_sql(query, request.variables["key"]) == [(1,)]

    def _check_after_request(self, request):
        """Assert that no mutation offers a nonexistent unit, even if a later one would correct it."""
        if request.is_mutation:
            for item in self.simulator.list_oversold_items():
                quantity = self.simulator.get_sellable_quantity(item)
                assert quantity <= self.quantities_before_request[item], f"{item.sku} rose to {quantity}"

    @invariant()
    def assert_only_feed_values_are_written(self):
        assert not self.harness.sandbox.crashes
        assert self.shop.get_available("UNMANAGED") == 5
        assert len(self.shop.products) == 3
        for item in self.items:
            assert self.shop.get_price(item.sku) in self.past_prices_by_item[item]

    def teardown(self):
        with self.exit_stack:
            if self.is_initialized:
                self._assert_convergence()

    def _assert_convergence(self):
        """Book all sales and approve all holds, then assert that every unit is on sale."""
        for sale in self.simulator.list_sales():
            self.simulator.book_sale(sale)
        # After a restore, a price written since the backup counts as a manual override until the feed's
        # price changes.
        for item in self.items:
            item.price = 13
        self.run_stock()
        for sale in self.simulator.list_sales():
            self.simulator.fulfil_sale(sale)
        for _ in range(2):
            self.harness.advance_clock(8)
            self.simulator.run_pipelines("nightly")
            self.run_stock()
        for hold in self.harness.get_status()["holds"]:
            self.harness("approve", "--hold", hold["id"])
        self.simulator.run_pipelines("stock", "prices")
        for item in self.items:
            assert self.simulator.get_sellable_quantity(item) == item.unsold_quantity
            assert not item.unsold_quantity or self.shop.get_price(item.sku) == item.price


def run_state_machine(example_count, step_count, seed=0):
    """Run `example_count` sequences of up to `step_count` steps, generated deterministically from `seed`."""
    settings = hypothesis.settings(
        max_examples=example_count,
        stateful_step_count=step_count,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )

    @hypothesis.seed(seed)
    def create_machine():
        return StockStateMachine()

    run_state_machine_as_test(create_machine, settings=settings)

"""Random event sequences like those of state_machine.py, for hundreds of SKUs at once.

Each SKU has its own events, and all share the runs, faults and clock, so one shop tests one sequence per SKU.
A sequence is a line of words that `replay_events` accepts:

- First the initial state: the warehouse, the quantity, and `listed` or `unlisted` (the row when sold out).
- Item events in lower case: `ITEM_EVENTS` and `ROW_FAULTS`. An event on an order applies to the oldest, or
  with the suffix `_newest` to the newest. The prefix `other:` selects the second supplier's item, and
  `second:` the first supplier's second item. Where items share a variant, `relocate` renumbers one.
- Global steps in upper case. RUN, LAGGED_RUN (before the order index has the latest changes), REPLAY:age (of
  an old file) and FAIL:fault run the stock pipeline. The others are DAYS:count, NIGHTLY, RESTORE (of the
  backup), SNAPSHOT and ROLLBACK (of the disk).
"""

import random

from support.simulation.supplier_simulator import (
    LOCATIONS_BY_FEED,
    ROW_FAULTS,
    SupplierItem,
)
from support.simulation.write_faults import FAULT_KINDS, run_with_write_faults

# Repeated elements are weights.
ITEM_EVENTS = (
    *("order", "order", "order", "order_two", "fulfil", "fulfil", "fulfil", "book", "book"),
    *("cancel", "add_unit", "refund", "return", "sell_without_order"),
    *("restock", "restock", "sell_externally", "sell_externally", "relocate", "relocate"),
)
# By the index of an item among those of its SKU.
ITEM_PREFIXES = ("", "other:", "second:")
EVENT_COUNTS_PER_STEP = (0, 1, 1, 2, 3)
ORDER_EVENTS = ("fulfil", "book", "cancel", "add_unit", "refund", "return")
FAULT_STEPS = [f"FAIL:{fault}" for fault in FAULT_KINDS]
CLOCK_STEPS = [
    f"DAYS:{days}{suffix}" for days in (0.1, 0.6, 2, 8) for suffix in ("", " NIGHTLY", " SNAPSHOT")
]
REPLAY_STEPS = ["REPLAY:1", "REPLAY:3"]
RECOVERY_STEPS = ["RESTORE RUN", "ROLLBACK RUN"]
GLOBAL_STEP_GROUPS = [
    *4 * [["RUN"]],
    *(["LAGGED_RUN"], REPLAY_STEPS, FAULT_STEPS, CLOCK_STEPS, CLOCK_STEPS, RECOVERY_STEPS),
]
ROW_FAULT_PROBABILITY = 0.1
# A bulk hold must not mask a fault in the reservation logic.
DISABLED_THRESHOLDS_TOML = "[guards]\nfewest = 1000000\n"


def find_oversold_skus(harness, simulator_class, sku_count, step_count, seed):
    """Run a random simulation, and return the event sequence of each SKU that was oversold."""
    rng = random.Random(seed)
    initial_states = [
        (rng.choice(list(LOCATIONS_BY_FEED)), rng.randint(1, 3), rng.random() < 0.5) for _ in range(sku_count)
    ]
    simulation = ManySkuSimulation(harness, simulator_class, initial_states)
    previously_faulty_items = set()
    for _ in range(step_count):
        steps = rng.choice(rng.choice(GLOBAL_STEP_GROUPS))
        for item in simulation.simulator.supplier_items:
            for event in rng.choices(ITEM_EVENTS, k=rng.choice(EVENT_COUNTS_PER_STEP)):
                suffix = rng.choice(("", "_newest"))
                simulation.apply_item_event(item, event + suffix if event in ORDER_EVENTS else event)
            # A row fault lasts for one file.
            can_have_fault = steps.endswith("RUN") and item not in previously_faulty_items
            if can_have_fault and rng.random() < ROW_FAULT_PROBABILITY:
                simulation.apply_item_event(item, rng.choice(ROW_FAULTS))
        if steps not in CLOCK_STEPS + REPLAY_STEPS:
            previously_faulty_items = set(simulation.row_faults)
        for step in steps.split():
            simulation.apply_global_step(step)
    return list(simulation.events_by_oversold_sku.values())


def replay_events(harness, simulator_class, *sequences):
    """Replay event `sequences` that have the same global steps, one per SKU, and return the simulation."""
    word_lists = [sequence.split() for sequence in sequences]
    initial_states = [(words[0], int(words[1]), words[2] == "listed") for words in word_lists]
    # These SKUs keep the feed from being empty, and complete the last pair of variants.
    initial_states += [("main", 5, True)] * (2 - len(sequences) % 2)
    simulation = ManySkuSimulation(harness, simulator_class, initial_states)
    word_iterators = [iter(words[3:]) for words in word_lists]
    while True:
        global_step = None
        for index, words in enumerate(word_iterators):
            items = [item for item in simulation.simulator.supplier_items if item.sku == f"S{index:04}"]
            for word in words:
                if word[0].isupper():
                    global_step = word
                    break
                prefix, separator, event = word.rpartition(":")
                simulation.apply_item_event(items[ITEM_PREFIXES.index(prefix + separator)], event)
        if global_step is None:
            return simulation
        simulation.apply_global_step(global_step)


class ManySkuSimulation:
    """Applies events to a simulator, and records each SKU's sequence up to its first oversell."""

    def __init__(self, harness, simulator_class, initial_states):
        """Set up the shop. Each of `initial_states` is a warehouse, a quantity and `lists_zero_quantity`."""
        items = []
        self.events_by_sku = {}
        for index, (warehouse, quantity, is_listed) in enumerate(initial_states):
            sku = f"S{index:04}"
            items.append(SupplierItem(sku, warehouse, quantity, lists_zero_quantity=is_listed))
            self.events_by_sku[sku] = [warehouse, str(quantity), "listed" if is_listed else "unlisted"]
        self.harness = harness
        self.simulator = simulator_class(harness, items)
        self._prefixes_by_item = {
            item: ITEM_PREFIXES[index // len(initial_states)]
            for index, item in enumerate(self.simulator.supplier_items)
        }
        self.row_faults = {}
        self.events_by_oversold_sku = {}
        with (harness.home / "shelfsync.toml").open("a") as config_file:
            config_file.write(DISABLED_THRESHOLDS_TOML)
        self.simulator.write_feeds()
        self.simulator.run_pipelines("stock", "nightly")
        self.simulator.take_disk_snapshot()

    def apply_item_event(self, item, word):
        """Apply the event `word` to `item`, and record it if it had an effect."""
        event = word.removesuffix("_newest")
        if event in ROW_FAULTS:
            self.row_faults[item] = event
        else:
            previous_state = _get_item_state(item)
            self._dispatch_item_event(item, event, sale_index=-1 if word.endswith("_newest") else 0)
            if _get_item_state(item) == previous_state:
                return
        self.events_by_sku[item.sku].append(self._prefixes_by_item[item] + word)

    def _dispatch_item_event(self, item, event, sale_index):
        simulator = self.simulator
        match event:
            case "order":
                simulator.place_order(item)
            case "order_two":
                simulator.place_order(item, 2)
            case "sell_without_order":
                simulator.sell_without_order(item)
            case "restock":
                simulator.restock_item(item)
            case "sell_externally":
                simulator.sell_externally(item)
            case "relocate":
                simulator.relocate_item(item)
            case "book" if item.unbooked_sales:
                simulator.book_sale(item.unbooked_sales[sale_index])
            case "fulfil" if item.open_sales:
                simulator.fulfil_sale(item.open_sales[sale_index])
            case "cancel" if item.open_sales:
                simulator.cancel_sale(item.open_sales[sale_index])
            case "add_unit" if item.open_sales:
                simulator.add_unit_to_order(item.open_sales[sale_index])
            case "refund" | "return" if item.refundable_sales:
                simulator.refund_sale(item.refundable_sales[sale_index], should_restock=event == "return")
            case _ if event not in ORDER_EVENTS:
                raise ValueError(f"unknown item event {event!r}")

    def apply_global_step(self, word):
        """Apply the global step `word`, and record it in every SKU's sequence."""
        for events in self.events_by_sku.values():
            events.append(word)
        simulator = self.simulator
        match word.split(":"):
            case ["RUN"]:
                simulator.wait_for_order_index()
                self._write_feeds()
                self._run_stock_and_check()
            case ["LAGGED_RUN"]:
                self._write_feeds()
                self._run_stock_and_check()
            case ["REPLAY", age_in_files]:
                simulator.wait_for_order_index()
                simulator.replay_feeds(int(age_in_files))
                self._run_stock_and_check()
            case ["FAIL", fault]:
                self._write_feeds()
                run_with_write_faults(simulator, ["stock"], fault)
            case ["DAYS", days]:
                self.harness.advance_clock(float(days))
            case ["NIGHTLY"]:
                simulator.run_pipelines("nightly")
            case ["RESTORE"]:
                simulator.restore_backup()
            case ["SNAPSHOT"]:
                simulator.take_disk_snapshot()
            case ["ROLLBACK"]:
                simulator.roll_back_disk()
            case _:
                raise ValueError(f"unknown global step {word!r}")

    def _write_feeds(self):
        self.simulator.write_feeds(self.row_faults)
        self.row_faults = {}

    def _run_stock_and_check(self):
        self.simulator.run_pipelines("stock")
        for item in self.simulator.list_oversold_items():
            self.events_by_oversold_sku.setdefault(item.sku, " ".join(self.events_by_sku[item.sku]))


def _get_item_state(item):
    sale_states = [(sale.is_open, sale.is_booked, sale.is_refunded) for sale in item.sales]
    return item.unsold_quantity, item.warehouse, item.renumbering_count, sale_states

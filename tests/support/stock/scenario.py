"""Helpers for stock tests, including a runner for the notation of event_sequences.py."""

from support.harness import build_rows, generate_skus
from support.stock.event_sequences import DAY_EVENT_DAYS

ROWS_BY_EVENT = {"gone": [], "blank": ["A;"]}


class StockScenario:
    """The SKU `A`, in a feed whose only other row makes each file differ from the previous one."""

    def __init__(self, harness, events, **settings):
        """Set up the shop and run `events`. `settings` are passed to `write_config`."""
        self.harness = harness
        self.file_count = 0
        self.rows = []
        self.nightly_stderr = ""
        harness.write_config(**settings).seed_inventory(A=int(events.split()[0]))
        self.run_events(events)

    def run_events(self, events):
        """Apply each event followed by a stock run, and return the sellable quantity."""
        for event in events.split():
            self.apply_events(event)
            self.harness.run_pipelines("stock")
        return self.sellable_quantity

    def apply_events(self, events):
        """Apply the events without a stock run after each."""
        shop = self.harness.shop
        shop_actions = {"sell": shop.sell_units, "ship": shop.fulfil_order, "cancel": shop.cancel_order}
        for event in events.split():
            if event in shop_actions:
                shop_actions[event]("A")
            elif event == "day":
                for _ in range(2):
                    self.harness.advance_clock(DAY_EVENT_DAYS / 2)
                    self.write_feed()
                    self.harness.run_pipelines("stock")
                self.nightly_stderr = self.harness.run_pipelines("nightly").stderr
            else:
                self.rows = ROWS_BY_EVENT.get(event, [f"A;{event}"])
                self.write_feed()

    def write_feed(self):
        """Write a new file with the current `rows`."""
        self.file_count += 1
        self.harness.write_feed(*self.rows, f"OTHER;{self.file_count}")

    @property
    def sellable_quantity(self):
        return get_sellable_quantity(self.harness.shop, "A")


def get_sellable_quantity(shop, sku):
    """Return the most that customers could buy. A negative location does not offset another."""
    levels = shop.get_variant(sku).inventory_item.levels
    return sum(max(level.available, 0) for level in levels if level.is_active)


def count_skus_for_sale(harness, skus):
    """Return how many of `skus` a customer could buy."""
    return sum(map(harness.shop.is_for_sale, skus))


def create_synced_shop(harness, sku_count, quantity=1, **settings):
    """Create a shop and a feed that agree on `sku_count` SKUs, sync them, and return the SKUs."""
    skus = generate_skus(sku_count)
    harness.write_config(**settings).seed_inventory(**dict.fromkeys(skus, quantity))
    harness.write_feed(*build_rows(skus, quantity))
    harness.run_pipelines("stock")
    return skus


def get_only_hold(harness):
    """Assert that `status --json` lists exactly one hold, and return it."""
    (hold,) = harness.get_status()["holds"]
    return hold

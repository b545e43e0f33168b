"""The `Shop`, which adds clock control and error injection to the merchant's and customers' actions."""

from shelfsync.sandbox.options import Options
from shelfsync.sandbox.order_actions import OrderActions

SECONDS_PER_DAY = 86_400


class Shop(OrderActions):
    """A shop with one location, and all the methods that tests use to seed, change and inspect it."""

    def __init__(self, options: Options | None = None) -> None:
        super().__init__(options)
        self.add_location("Shop location")

    def advance_clock(self, days: float) -> None:
        """Add `days`, which may be negative, to the shop's clock.

        Token expiry, the cost bucket and the pacing of bulk operations use real time.
        """
        with self.lock:
            self.clock_shift_seconds += days * SECONDS_PER_DAY

    def inject_product_busy_error(self, sku: str | None = None, times: int = 1) -> None:
        """Fail the next `times` writes to the product of `sku`, or to any, as "currently being modified"."""
        with self.lock:
            self.busy_error_counts[self.get_product(sku) if sku else None] += times

    def inject_product_set_error(self, times: int = 1) -> None:
        """Fail the next `times` `productSet` mutations with `GENERIC_ERROR`."""
        with self.lock:
            self.product_set_error_count += times

"""The event sequences of the reservation rules, through the real commands."""

from support.harness import build_rows
from support.stock.event_sequences import DAY_EVENT_DAYS, EVENT_SEQUENCES
from support.stock.scenario import get_sellable_quantity

SETTINGS_BY_FEED = {"main": "", "prompt": "booking_delay_hours = 0"}


def test_each_event_sequence_ends_with_its_quantity_under_both_booking_delays(harness):
    """Each sequence has a SKU in each feed. They advance together, and wait for each other at `day`."""
    expected_quantities, events_by_sku = {}, {}
    for index, (events, *quantities) in enumerate(EVENT_SEQUENCES):
        for feed_name, quantity in zip(SETTINGS_BY_FEED, quantities, strict=True):
            sku = f"{feed_name}-{index}"
            expected_quantities[sku], events_by_sku[sku] = quantity, events.split()
    shop, cells_by_sku, final_quantities, file_numbers = harness.shop, {}, {}, iter(range(1000))
    shop_actions = {"sell": shop.sell_units, "ship": shop.fulfil_order, "cancel": shop.cancel_order}
    harness.write_config(prompt=("sku quantity", SETTINGS_BY_FEED["prompt"]))
    harness.seed_inventory(**{sku: int(events[0]) for sku, events in events_by_sku.items()})

    def run_stock_on_new_files():
        for feed_name in SETTINGS_BY_FEED:
            rows = [
                (sku, "" if cell == "blank" else cell)
                for sku, cell in cells_by_sku.items()
                if sku.startswith(feed_name) and cell != "gone"
            ]
            filler_rows = build_rows([f"{feed_name} filler"], next(file_numbers))
            harness.write_feed(*rows, *filler_rows, feed_name=feed_name)
        harness.run_pipelines("stock")

    while events_by_sku:
        due_skus = [sku for sku, events in events_by_sku.items() if events[0] != "day"]
        for sku in due_skus or events_by_sku:
            event = events_by_sku[sku].pop(0)
            if event in shop_actions:
                shop_actions[event](sku)
            elif event != "day":
                cells_by_sku[sku] = event
        if not due_skus:
            for _ in range(2):
                harness.advance_clock(DAY_EVENT_DAYS / 2)
                run_stock_on_new_files()
            harness.run_pipelines("nightly")
        run_stock_on_new_files()
        for sku in [sku for sku, events in events_by_sku.items() if not events]:
            final_quantities[sku] = get_sellable_quantity(shop, sku)
            del events_by_sku[sku]
    assert final_quantities == expected_quantities

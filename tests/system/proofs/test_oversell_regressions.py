"""Event sequences that random generation rarely finds, one for each known cause of an oversell.

support/simulation/many_skus.py describes the notation.
"""

import pytest

from support.simulation.many_skus import replay_events
from support.simulation.supplier_simulator import (
    SharedVariantSimulator,
    SingleFeedSimulator,
    SupplierSimulator,
    TwoSupplierSimulator,
)

CASES = {
    "a return is reconciled in the run that resolves an unanswered write": (
        SupplierSimulator,
        "other 3 listed relocate order fulfil RUN order DAYS:0.6 order RUN return_newest sell_externally "
        "FAIL:5xx RUN",
    ),
    "a feed decrease that raises a negative quantity is sent before the increase": (
        SupplierSimulator,
        "main 1 listed order blanked RUN relocate DAYS:2 fulfil RUN",
    ),
    "a relocation in the next file reverts a feed decrease from days ago": (
        SupplierSimulator,
        "other 2 listed order fulfil zeroed RUN relocate DAYS:2 NIGHTLY RUN",
    ),
    "a feed increase that lowers the quantity waits for the decrease": (
        SupplierSimulator,
        "other 1 unlisted relocate restock order RUN book order relocate RUN fulfil fulfil RUN",
    ),
    "one increase reverts the decreases at two locations": (
        SupplierSimulator,
        "main 2 listed relocate DAYS:2 sell_externally order RUN restock restock RUN order relocate RUN",
    ),
    "an order at another location counts until the relocation back is written": (
        SupplierSimulator,
        "main 4 listed relocate order RUN order RUN relocate FAIL:5xx sell_externally relocate RUN",
    ),
    "an order at another location counts after a restore": (
        SupplierSimulator,
        "other 3 listed relocate order RUN sell_externally RESTORE RUN",
    ),
    "a location that is missing from the backup has sold out": (
        SupplierSimulator,
        "other 3 listed relocate sell_externally dropped RUN DAYS:0.6 NIGHTLY RUN order relocate "
        "order RESTORE RUN",
    ),
    "a cancellation at a location whose row is missing from the backup": (
        SupplierSimulator,
        "main 1 listed relocate RUN order relocate RESTORE RUN DAYS:0.1 NIGHTLY cancel RUN "
        "sell_externally RUN",
    ),
    "a unit was off sale in the backup and has been relocated since": (
        SingleFeedSimulator,
        "main 1 listed blanked RUN NIGHTLY relocate RUN relocate sell_externally RESTORE RUN",
    ),
    "a decrease in the backup was reverted after it": (
        SupplierSimulator,
        "main 1 listed order fulfil zeroed RUN DAYS:8 NIGHTLY RUN RESTORE dropped RUN RUN",
    ),
    "the backup was made while an increase was unconfirmed": (
        SupplierSimulator,
        "main 3 listed order fulfil NIGHTLY restock FAIL:lost_reply DAYS:0.1 NIGHTLY RESTORE RUN",
    ),
    "an earlier fulfilment is not mistaken for a lost write": (
        SingleFeedSimulator,
        "other 1 listed order fulfil relocate FAIL:lost_reply DAYS:2 RUN",
    ),
    "the newer of two suppliers' orders is fulfilled first": (
        TwoSupplierSimulator,
        "main 2 listed order sell_externally RUN other:order RUN other:fulfil DAYS:8 RUN",
    ),
    "a new order masks the fulfilment of the other supplier's order": (
        TwoSupplierSimulator,
        "main 3 listed zeroed RUN other:order RUN other:fulfil order RUN order sell_externally RUN",
    ),
    "the other supplier's order is cancelled after a restore": (
        TwoSupplierSimulator,
        "main 3 listed blanked RUN other:order RESTORE RUN other:cancel RUN other:sell_externally RUN",
    ),
    "the backup was made during a supplier switch": (
        TwoSupplierSimulator,
        "main 1 unlisted order NIGHTLY restock RUN sell_externally other:restock RESTORE RUN",
    ),
    "the first file after a restore lacks the row while the other supplier is selected": (
        TwoSupplierSimulator,
        "main 1 listed restock RUN order fulfil order book_newest RUN fulfil dropped RESTORE RUN RUN",
    ),
    "a sold unit is relocated while a write is unanswered": (
        SupplierSimulator,
        "main 1 unlisted RUN relocate order FAIL:lost_reply RUN",
    ),
    "an unlisted order does not count against the other supplier": (
        TwoSupplierSimulator,
        "main 2 listed other:restock restock other:restock order_two blanked RUN other:order LAGGED_RUN",
    ),
    "an external sale is not mistaken for the booking of a shipped order": (
        SupplierSimulator,
        "main 3 listed order fulfil sell_externally RUN",
    ),
    "an order is placed with a supplier that was selected after the disk snapshot": (
        TwoSupplierSimulator,
        "main 1 unlisted sell_externally RUN other:order ROLLBACK RUN",
    ),
    "a write after the disk snapshot is outdated, and the feed equals the snapshot again": (
        TwoSupplierSimulator,
        "other 3 unlisted dropped RUN other:sell_externally ROLLBACK RUN",
    ),
    "a sale without an order is booked during an outage, and then an older file is replayed": (
        TwoSupplierSimulator,
        "main 3 listed RUN sell_without_order book DAYS:8 NIGHTLY RUN REPLAY:1",
    ),
    "another feed's next file reverts a decrease after the booking delay": (
        SupplierSimulator,
        "other 2 listed order fulfil RUN relocate zeroed RUN DAYS:8 RUN",
    ),
    "a unit returns to a feed whose last decrease was its relocation": (
        SupplierSimulator,
        "other 2 listed order fulfil RUN relocate RUN DAYS:8 RUN relocate RUN",
    ),
    "a unit is returned to the location that its stock has left, and sells there": (
        SupplierSimulator,
        "other 2 listed order fulfil book RUN relocate RUN order return order RUN",
    ),
    "an order of unknown supplier outlasts the missing row of one": (
        TwoSupplierSimulator,
        "main 1 unlisted sell_externally RUN restock other:order RESTORE RUN other:dropped RUN "
        "sell_externally RUN",
    ),
    "a shipped order is not mistaken for an unanswered decrease": (
        SupplierSimulator,
        "main 2 listed sell_externally order FAIL:lost_reply fulfil DAYS:0.98 RUN",
    ),
    "a cancelled unit sells while a switch waits for the orders": (
        TwoSupplierSimulator,
        "other 1 listed other:restock other:restock RUN sell_externally LAGGED_RUN other:sell_externally RUN "
        "other:order DAYS:0.1 SNAPSHOT blanked other:restock LAGGED_RUN other:sell_without_order "
        "other:book_newest RUN restock other:sell_externally RUN other:cancel_newest DAYS:2 order DAYS:0.1 "
        "other:blanked RUN",
    ),
    "a return hides an unlisted order while the supplier is switched": (
        TwoSupplierSimulator,
        "main 3 listed order sell_externally RUN book restock fulfil order LAGGED_RUN return RUN",
    ),
    "a unit sells at its old location while the relocation cannot be written": (
        SupplierSimulator,
        "main 3 unlisted restock order RUN order FAIL:5xx order sell_externally DAYS:0.1 NIGHTLY RUN "
        "REPLAY:3 RESTORE RUN fulfil fulfil LAGGED_RUN relocate DAYS:8 NIGHTLY cancel restock RUN relocate "
        "restock FAIL:access_denied order_two RUN return sell_externally RUN sell_externally RUN",
    ),
    "a replayed file predates a booking and a relocation": (
        SupplierSimulator,
        "other 3 listed RUN relocate order fulfil RUN book RUN DAYS:8 RUN relocate RUN REPLAY:5",
    ),
    "a replayed file has the number that a sold-out item had before": (
        SharedVariantSimulator,
        "main 1 unlisted relocate RUN order book RUN REPLAY:2",
    ),
    "a unit is returned while its level waits for an order, and the variant changes its item": (
        SharedVariantSimulator,
        "main 2 listed order fulfil RUN sell_without_order NIGHTLY LAGGED_RUN return RUN RUN RUN",
    ),
    "an item is renumbered after a file in which another arrived in its place": (
        SharedVariantSimulator,
        "main 2 unlisted order second:sell_externally RUN dropped second:restock RUN relocate RUN",
    ),
    "a rollback loses the sale of the cheaper item, and the dearer one is on sale": (
        SharedVariantSimulator,
        "main 1 listed sell_without_order NIGHTLY RUN RUN RUN ROLLBACK RUN",
    ),
    "a restore loses a switch, and a unit is returned while no write succeeds": (
        SharedVariantSimulator,
        "main 1 unlisted order book fulfil RUN RESTORE RUN return FAIL:throttle second:order "
        "sell_externally RUN",
    ),
    "a restore loses a manual sale, and the cancellation of another item's order hides it": (
        SharedVariantSimulator,
        "main 1 listed order RUN second:sell_without_order cancel RESTORE RUN",
    ),
    "an order of unknown source hides a manual sale, and is cancelled after the restore": (
        SharedVariantSimulator,
        "main 1 listed order RUN second:sell_without_order RESTORE RUN cancel sell_externally RUN RUN",
    ),
    "the disk snapshot has an unanswered write": (
        SupplierSimulator,
        "main 2 listed FAIL:access_denied relocate RESTORE RUN order order RUN relocate zeroed RUN RUN "
        "restock FAIL:5xx cancel DAYS:8 SNAPSHOT restock REPLAY:3 REPLAY:1 cancel order RUN cancel "
        "ROLLBACK RUN sell_without_order DAYS:2 sell_externally RUN",
    ),
}


@pytest.mark.parametrize(("simulator_class", "events"), CASES.values(), ids=CASES)
def test_event_sequence_oversells_nothing(harness_both_behaviours, simulator_class, events):
    assert replay_events(harness_both_behaviours, simulator_class, events).events_by_oversold_sku == {}


def test_return_of_another_item_hides_no_manual_sale_after_a_rollback(harness):
    """The second SKU supplies the write by which the rollback is detected."""
    simulation = replay_events(
        harness,
        SharedVariantSimulator,
        "main 1 listed order fulfil RUN second:sell_without_order SNAPSHOT RUN return sell_externally "
        "ROLLBACK RUN",
        "main 1 listed RUN SNAPSHOT restock RUN ROLLBACK RUN",
    )
    assert simulation.events_by_oversold_sku == {}


def test_manual_sale_before_the_last_saved_run_is_no_lost_write(harness):
    simulation = replay_events(
        harness,
        TwoSupplierSimulator,
        "main 3 listed sell_without_order DAYS:0.1 RUN SNAPSHOT RUN sell_externally ROLLBACK RUN",
        "main 1 listed DAYS:0.1 RUN SNAPSHOT restock RUN ROLLBACK RUN",
    )
    assert simulation.simulator.shop.get_available("S0000") == 1


def test_level_is_compared_with_the_first_file_after_a_rollback_even_days_later(harness):
    simulation = replay_events(
        harness,
        TwoSupplierSimulator,
        "main 3 listed SNAPSHOT sell_without_order RUN blanked ROLLBACK RUN DAYS:2 RUN",
        "main 1 listed SNAPSHOT restock RUN ROLLBACK RUN DAYS:2 RUN",
    )
    assert simulation.simulator.shop.get_available("S0000") == 2


def test_sale_after_the_restock_of_an_unlisted_order_takes_the_restocked_copy(harness):
    """A stated limit: the shop has the next copy's price by then, and only one of the two copies is left."""
    events = "main 1 listed order book LAGGED_RUN cancel second:sell_without_order DAYS:0.1 RUN RUN"
    simulator = replay_events(harness, SharedVariantSimulator, events).simulator
    assert (simulator.shop.get_available("S0000"), simulator.shop.get_price("S0000")) == (1, 10.25)


def test_unlisted_order_does_not_pass_for_a_write_of_a_failed_batch(harness):
    """The second SKU's outdated increase keeps the batch from being sent again."""
    simulation = replay_events(
        harness,
        SupplierSimulator,
        "main 2 listed DAYS:0.1 RUN order sell_externally FAIL:5xx fulfil LAGGED_RUN",
        "main 1 listed DAYS:0.1 RUN restock FAIL:5xx sell_externally LAGGED_RUN",
    )
    assert simulation.events_by_oversold_sku == {}


def test_manual_sale_counts_at_the_new_location_after_a_rollback(harness):
    """The second SKU supplies the write by which the rollback is detected."""
    simulation = replay_events(
        harness,
        SupplierSimulator,
        "main 1 listed sell_without_order SNAPSHOT relocate RUN ROLLBACK RUN",
        "main 2 listed SNAPSHOT relocate RUN ROLLBACK RUN",
    )
    assert simulation.events_by_oversold_sku == {}
    assert simulation.simulator.get_sellable_quantity(simulation.simulator.supplier_items[1]) == 2

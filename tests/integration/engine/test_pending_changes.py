"""The queue's model, driven by a minimal marker on a real database."""

from contextlib import closing

import pytest

from shelfsync.config.load import load_config
from shelfsync.core import clock
from shelfsync.core.home import Home
from shelfsync.db.database import open_database
from shelfsync.engine import pending
from shelfsync.engine.marker import Marker
from shelfsync.engine.marking import mark_changed_skus
from shelfsync.model.changes import Blocker, ChangeStatus, PendingChange, Priority, SubjectType
from shelfsync.model.prices import PriceValue
from shelfsync.store import queue
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import INVALIDATIONS, Event, emit_event
from shelfsync.store.outbox import Batch, Outbox, Write
from shelfsync.store.resource_types import PRICE
from shelfsync.store.run_log import RunLog

VALUE = PriceValue(1000)


class FixedMarker(Marker):
    """Decides `changes` for SKU A, and counts how often it does."""

    resource_type = PRICE
    fields = ("quantity",)

    def __init__(self, run, *changes):
        super().__init__(run)
        self.changes = list(changes)
        self.decision_count = 0

    def get_settings(self):
        return None

    def decide_changes(self, listings, queued):
        self.decision_count += len(listings)
        return {listing.sku: self.changes for listing in listings}


@pytest.fixture
def run(harness, monkeypatch):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    monkeypatch.setenv("SHELFSYNC_HOME", str(harness.home))
    home = Home()
    with closing(open_database(home.database_path)) as db:
        yield RunContext(home, load_config(home.config_file), db, RunLog(db, home, "test"))


def list_ready_changes(run):
    return queue.list_ready_changes(run.db, PRICE, 10, Priority.LOW)


def test_a_change_becomes_ready_at_not_before_and_is_not_decided_again_until_then(run, monkeypatch):
    marker = FixedMarker(run, PendingChange("A", VALUE, not_before=clock.get_cutoff(hours=-2)))
    for hours, expected_decision_count, expected_ready_count in [(0, 1, 0), (1, 1, 0), (3, 2, 1), (4, 2, 1)]:
        monkeypatch.setenv("SHELFSYNC_CLOCK_SHIFT_SECONDS", str(hours * 3600))
        mark_changed_skus(marker)
        assert (marker.decision_count, len(list_ready_changes(run))) == (
            expected_decision_count,
            expected_ready_count,
        )


def test_a_blocked_change_is_decided_again_only_after_an_event_that_affects_it(run):
    marker = FixedMarker(run, PendingChange("A", VALUE, ChangeStatus.WAITING, blocked_by=Blocker.STOCK))
    mark_changed_skus(marker)
    marker.changes = [PendingChange("A", VALUE)]
    emit_event(run.db, Event.VARIANT_PUBLISHED, ["A"])
    mark_changed_skus(marker)
    assert list_ready_changes(run) == []
    emit_event(run.db, Event.CHANGE_COMPLETED, ["A"])
    mark_changed_skus(marker)
    assert [change.value for change in list_ready_changes(run)] == [VALUE]


def test_a_product_and_its_variant_are_separate_subjects_even_with_equal_ids(run):
    variant_change = PendingChange("A", VALUE)
    product_change = PendingChange("A", VALUE, subject_type=SubjectType.PRODUCT, subject_id="A")
    mark_changed_skus(FixedMarker(run, variant_change, product_change))
    changes_by_key = {change.key: change for change in list_ready_changes(run)}
    assert changes_by_key.keys() == {variant_change.key, product_change.key}

    batch = Batch("Mutation", {}, [Write.from_change(product_change, PriceValue(), VALUE)])
    outbox = Outbox(run.db, PRICE, None)
    outbox.record_batches([batch], changes_by_key)
    (recovered_batch,) = outbox.list_unresolved_batches(10)
    outbox.confirm_writes(recovered_batch.writes)
    assert [change.key for change in queue.list_changes(run.db, PRICE, ["A"])] == [variant_change.key]


def test_a_requested_change_does_not_overtake_a_write_in_flight(run):
    pending.request_changes(run.db, PRICE, [PendingChange("A", VALUE)])
    (change,) = list_ready_changes(run)
    batch = Batch("Mutation", {}, [Write.from_change(change, PriceValue(), VALUE)])
    outbox = Outbox(run.db, PRICE, None)
    outbox.record_batches([batch], {change.key: change})
    pending.request_changes(run.db, PRICE, [PendingChange("A", PriceValue(2000))])
    assert list_ready_changes(run) == []
    outbox.confirm_writes(batch.writes)
    assert [change.value for change in list_ready_changes(run)] == [PriceValue(2000)]


def test_every_event_has_an_invalidation():
    assert INVALIDATIONS.keys() == set(Event)

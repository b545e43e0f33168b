"""Detects a rolled-back or lost database by a sequence number that the shop stores too.

A run increments the number before it writes quantities or prices. So a higher number in the shop proves
writes that the database lacks. Each database has its own metafield on the app's installation.
"""

import sys
import uuid
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from shelfsync.core import clock
from shelfsync.core.errors import ShelfsyncError
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.shopify.errors import JsonObject, format_errors
from shelfsync.store import feed_states, inventory_levels, meta, outages, snapshot
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.outbox import Outbox
from shelfsync.store.resource_types import STOCK

if TYPE_CHECKING:
    from shelfsync.shopify.client import ShopifyClient

SEQUENCE_NAMESPACE = "shelfsync_writes"
# After an older comparison, the shop's number is read again before it is overwritten.
MAX_COMPARISON_AGE_MINUTES = 1
_SEQUENCE_KEY = "write_sequence"


class _WriteSequence(msgspec.Struct, frozen=True):
    """The value of `_SEQUENCE_KEY` in `meta`."""

    database_id: str
    number: int = 0
    # When the number was last compared with the shop's, and the installation that has it.
    compared_at: str = ""
    installation_gid: str = ""


def ensure_database_id(db: Db) -> str:
    """Return the random id of this database and its backups, which is the key of its metafield."""
    with open_transaction(db):
        if meta.get_value(db, _SEQUENCE_KEY) is None:
            meta.set_value(db, _SEQUENCE_KEY, _WriteSequence(uuid.uuid4().hex))
        return _load_sequence(db).database_id


def fetch_installation(db: Db, shop: "ShopifyClient") -> JsonObject:
    """Return the node of the app's installation, with this database's `sequence` and any `sequences`."""
    installation: JsonObject = shop.fetch_field("WriteSequence", key=ensure_database_id(db))
    return installation


def detect_rollback(run: RunContext, installation: JsonObject) -> bool:
    """Return whether `installation` shows writes that the database lacks, and if so start an outage."""
    db, now = run.db, clock.get_now()
    remote_number = int(installation["sequence"]["value"]) if installation["sequence"] else 0
    with open_transaction(db):
        sequence = _load_sequence(db)
        number = max(sequence.number, remote_number)
        meta.set_value(
            db, _SEQUENCE_KEY, _WriteSequence(sequence.database_id, number, now, installation["id"])
        )
        # A restored backup has no snapshot, and has started its own outage.
        if remote_number <= sequence.number or snapshot.get_last_snapshot(db) is None:
            return False
        lost_since = min(sequence.compared_at or now, outages.get_outage_start(db) or now, now)
        outages.set_outage_start(db, lost_since, has_lost_writes=True)
        # The lost writes may have come from later files than the loaded ones.
        feed_states.clear_fetch_times_before_run(db, run.log.run_id)
        _abandon_stock_batches(run, now)
    run.log.notice(
        f"The shop has writes that the database lacks, so it was rolled back to about {lost_since:.16} UTC. "
        "It is compared with the shop before any quantity is increased."
    )
    return True


def advance_sequence(run: RunContext, shop: "ShopifyClient") -> bool:
    """Increment the number here and then in the shop. Return False instead if a rollback is detected.

    A failed request is only logged, as it must not delay a decrease.
    """
    # This imports `requests`, which an idle run does not need.
    from shelfsync.shopify.mutations import send_mutations

    db = run.db
    try:
        ensure_database_id(db)
        is_outdated = _load_sequence(db).compared_at < clock.get_cutoff(minutes=MAX_COMPARISON_AGE_MINUTES)
        if is_outdated and detect_rollback(run, fetch_installation(db, shop)):
            return False
        with open_transaction(db):
            sequence = _load_sequence(db)
            sequence = replace(sequence, number=sequence.number + 1)
            meta.set_value(db, _SEQUENCE_KEY, sequence)
        metafield = build_sequence_input(sequence.installation_gid, sequence.database_id, sequence.number)
        if errors := send_mutations(shop, "WriteSequenceSet", [{"metafields": [metafield]}])[0].errors:
            raise ShelfsyncError(format_errors(errors))
    except ShelfsyncError as error:
        run.log.warning(f"The write sequence number was not stored, so a rollback may be missed. {error}")
    return True


def build_sequence_input(installation_gid: str, database_id: str, number: int) -> JsonObject:
    """Return the `MetafieldsSetInput` that stores `number`."""
    identifier = {"ownerId": installation_gid, "namespace": SEQUENCE_NAMESPACE, "key": database_id}
    return {**identifier, "type": "number_integer", "value": str(number)}


def _abandon_stock_batches(run: RunContext, now: str) -> None:
    """Give up the unanswered stock writes. Lost ones followed them, so no read can show their outcome."""
    inventory_levels.flag_in_flight_levels(run.db, now)
    outbox = Outbox(run.db, STOCK, run.log.run_id)
    for batch in outbox.list_unresolved_batches(sys.maxsize):
        outbox.delete_batch(batch)
        outbox.record_unknown_outcome(batch.writes)
        emit_event(run.db, Event.INVENTORY_CHANGED, [write.sku for write in batch.writes])


def _load_sequence(db: Db) -> _WriteSequence:
    return msgspec.convert(meta.get_value(db, _SEQUENCE_KEY), _WriteSequence)

"""Pulls customers, invoices, charges and refunds from Stripe."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import chain

from shelfsync.core.plurals import format_count
from shelfsync.sales.database import open_sales_database
from shelfsync.sales.records import SalesRecordStore
from shelfsync.sales.stripe_api import StripeApiClient
from shelfsync.shopify.errors import JsonObject
from shelfsync.store.context import RunContext

# Each type follows those that it refers to, so that an erased customer's id is known before their charges.
STRIPE_RECORD_TYPES = ("customer", "invoice", "charge", "refund")
# Stripe retains events for 30 days. One day is left for the pull itself.
EVENT_RETENTION_PERIOD = timedelta(days=29)


def pull_payments(run: RunContext, api_key: str, *, is_full_pull: bool) -> None:
    """Copy the records changed since the last pull into `sales.db`, or all of them if `is_full_pull`."""
    client = StripeApiClient(run.home, api_key, run.config.shop)
    if api_key.startswith("sk_"):
        run.log.warning("STRIPE_API_KEY has write access. Use a restricted, read-only key (rk_).")
    with open_sales_database(run.home) as db:
        store = SalesRecordStore(db, "stripe")
        # The key is the access scope, because another key may belong to another account.
        with store.track_checkpoint(api_key, is_full_pull=is_full_pull) as changed_since:
            if changed_since is None or datetime.now(UTC) - changed_since > EVENT_RETENTION_PERIOD:
                _pull_all_records(client, store)
            else:
                _pull_changed_records(client, store, int(changed_since.timestamp()))
    run.log.info(f"{format_count(store.changed_count, 'Stripe record[s] [is|are]')} new, changed or deleted.")


def collect_changed_ids(events: Iterable[JsonObject]) -> dict[str, set[str]]:
    """Return the ids of the records that Stripe's `events` affect, by record type."""
    ids_by_type: dict[str, set[str]] = {record_type: set() for record_type in STRIPE_RECORD_TYPES}
    for event in events:
        subject = event["data"]["object"]
        # A refund or a dispute also changes its charge, and a credit note its invoice.
        id_by_type = {record_type: subject.get(record_type) for record_type in ("charge", "invoice")}
        id_by_type[subject.get("object")] = subject.get("id")
        for record_type, record_id in id_by_type.items():
            if record_type in ids_by_type and isinstance(record_id, str):
                ids_by_type[record_type].add(record_id)
    return ids_by_type


def _pull_all_records(client: StripeApiClient, store: SalesRecordStore) -> None:
    """Store every record, and delete the stored ones that Stripe no longer lists."""
    for record_type in STRIPE_RECORD_TYPES:
        listed_ids = _pull_record_list(client, store, record_type, None)
        store.delete_records(store.get_record_ids(record_type) - listed_ids)


def _pull_changed_records(client: StripeApiClient, store: SalesRecordStore, changed_since: int) -> None:
    """Store the records created or changed from the Unix time `changed_since` on.

    Stripe's lists filter only by creation time, so its events identify the older records that changed.
    """
    changed_ids = collect_changed_ids(chain.from_iterable(client.fetch_record_pages("event", changed_since)))
    for record_type in STRIPE_RECORD_TYPES:
        listed_ids = _pull_record_list(client, store, record_type, changed_since)
        for record_id in sorted(changed_ids[record_type] - listed_ids):
            # The copy in the event has the state and the API version of the event's time.
            record = client.fetch_record(record_type, record_id)
            if record:
                store.save_records(record_type, [record])
            else:
                store.delete_records([record_id])


def _pull_record_list(
    client: StripeApiClient, store: SalesRecordStore, record_type: str, created_since: int | None
) -> set[str]:
    """Store the records of `record_type` created from `created_since` on, and return their ids."""
    listed_ids: set[str] = set()
    for page in client.fetch_record_pages(record_type, created_since):
        store.save_records(record_type, page)
        listed_ids.update(record["id"] for record in page)
    return listed_ids

"""Queues the publishing and unpublishing of products (`page` changes) and variants (`visibility` changes).

Both depend on the stock in the shop, and not on the feeds' rows.
"""

from collections import defaultdict
from collections.abc import Collection

from shelfsync.core import clock
from shelfsync.db.database import open_transaction
from shelfsync.db.sql import Db
from shelfsync.engine import pending
from shelfsync.engine.marker import ChangesBySku, Marker
from shelfsync.model.changes import PendingChange, Priority, SubjectType
from shelfsync.model.publication import PageValue, VariantVisibilityState, VisibilityValue
from shelfsync.offers.listing import Listing
from shelfsync.resources.publication import rules
from shelfsync.store import products, storefront, variant_visibility
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import PAGE, VISIBILITY


def mark_product_publication(run: RunContext, previously_hidden_ids: Collection[str]) -> None:
    """Queue the products to hide and to publish again, after the nightly export of the storefront.

    `previously_hidden_ids` are the products that were hidden when that export began. Any of them that it
    found published was published by the merchant, so the product only loses its tag.
    """
    db, sold_out_days = run.db, run.config.products.hide_sold_out_after_days
    with open_transaction(db):
        emit_event(db, Event.OWN_STOCK_EXPORTED, variant_visibility.list_grouped_skus_with_own_locations(db))
        storefront.recover_hidden_products(db)
        storefront.delete_restocked_overrides(db)
        published_flags = storefront.get_published_flags_by_product_id(db, previously_hidden_ids)
        overridden_ids = [
            product_id
            for product_id, is_published in published_flags.items()
            if rules.is_published_manually(is_published)
        ]
        storefront.record_publication_overrides(db, overridden_ids)
        republished_ids = storefront.list_product_ids_to_republish(db, include_sold_out=not sold_out_days)
        _request_product_state(db, overridden_ids + republished_ids, rules.STATE_PUBLISHED)
        if sold_out_days:
            _mark_sold_out_products(db, clock.get_cutoff(days=sold_out_days))


def mark_restocked_products(db: Db) -> None:
    """Queue the publishing of the hidden products that stock was written to since the last call."""
    with open_transaction(db):
        _request_product_state(db, storefront.poll_restocked_product_ids(db), rules.STATE_PUBLISHED)


def _mark_sold_out_products(db: Db, cutoff: str) -> None:
    states_by_product_id = storefront.get_sold_out_states_by_product_id(db, cutoff)
    product_ids = [
        product_id for product_id, state in states_by_product_id.items() if rules.is_on_storefront(state)
    ]
    storefront.insert_hidden_products(db, product_ids)
    _request_product_state(db, product_ids, rules.STATE_HIDDEN)


def _request_product_state(db: Db, product_ids: Collection[str], state: PageValue) -> None:
    priority = Priority.HIGH if state == rules.STATE_PUBLISHED else Priority.LOW
    changes = (
        PendingChange(
            product.primary_sku,
            state,
            priority=priority,
            subject_type=SubjectType.PRODUCT,
            subject_id=product.id,
        )
        for product in products.get_products_by_id(db, product_ids).values()
    )
    pending.request_changes(db, PAGE, changes)


class VariantVisibilityMarker(Marker[VisibilityValue]):
    """Decides which variants of grouped products are published."""

    resource_type = VISIBILITY
    fields = ()

    def get_settings(self) -> object:
        group_by = "".join(settings.group_by for settings in self.run.config.list_product_settings())
        return [group_by, "show"] if self._shows_sold_out else group_by

    @property
    def _shows_sold_out(self) -> bool:
        return self.run.config.products.sold_out_variants == "show"

    def begin_full_mark(self) -> list[str]:
        return variant_visibility.list_visibility_managed_skus(self.db)

    def decide_changes(
        self, listings: list[Listing], queued: ChangesBySku[VisibilityValue]
    ) -> ChangesBySku[VisibilityValue]:
        changes_by_sku: ChangesBySku[VisibilityValue] = {listing.sku: [] for listing in listings}
        states_by_product_id: dict[str, list[VariantVisibilityState]] = defaultdict(list)
        for state in variant_visibility.list_visibility_states(self.db, changes_by_sku):
            states_by_product_id[state.product_id].append(state)
        is_grouping_enabled = self.run.config.has_variant_groups()
        for states in states_by_product_id.values():
            for change in rules.decide_variant_visibility(
                states, is_grouping_enabled, shows_sold_out=self._shows_sold_out
            ):
                # A sibling outside this batch is decided with its own batch.
                if change.sku in changes_by_sku:
                    changes_by_sku[change.sku] = [change]
        return changes_by_sku

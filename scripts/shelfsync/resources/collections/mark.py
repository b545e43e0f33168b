"""Implements `mark-collections`: retrains the classifier if it is stale, marks, and queries the LLM."""

from collections.abc import Mapping

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core import clock
from shelfsync.core.errors import ShelfsyncError
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.core.plurals import format_count
from shelfsync.db.database import open_transaction
from shelfsync.engine.bulk_holds import report_bulk_holds
from shelfsync.engine.marking import mark_changed_skus, mark_skus
from shelfsync.model.changes import Priority
from shelfsync.model.collections import ClassificationSource
from shelfsync.offers.view import open_feed_views
from shelfsync.resources.collections.classifier import reporting
from shelfsync.resources.collections.classifier.manager import ClassifierManager
from shelfsync.resources.collections.classifier.training_data import TrainingDataSource
from shelfsync.resources.collections.llm import answer_cache
from shelfsync.resources.collections.llm.classify import classify_books
from shelfsync.resources.collections.llm.request import resolve_llm_endpoint
from shelfsync.resources.collections.manual_memberships import (
    CollectionIdsByProductId,
    fetch_collection_sizes,
    fetch_manual_memberships,
)
from shelfsync.resources.collections.marker import CollectionsMarker
from shelfsync.shopify import lookups
from shelfsync.shopify.client import ShopifyClient
from shelfsync.shopify.connection import connect_to_shop
from shelfsync.shopify.ids import parse_gid
from shelfsync.store import cursors, dirty_skus, genre_predictions, holds, meta, products, suspect_feeds
from shelfsync.store.context import RunContext
from shelfsync.store.cursors import Cursor
from shelfsync.store.resource_types import COLLECTIONS

# Keys in `meta`. Without an API key, books can wait indefinitely, and these fingerprints avoid repeated work.
_INPUTS_FINGERPRINT_KEY = "genre_inputs"
_WAITING_FINGERPRINT_KEY = "genre_waiting_basis"


def mark_collections(run: RunContext, settings: CollectionsConfig, *, should_reclassify: bool) -> None:
    """Queue the collection changes of all changed or waiting products. The snapshot must be current.

    With `should_reclassify`, first discard the predictions and invalidate the stale LLM answers.
    """
    if should_reclassify:
        invalidated_count = answer_cache.invalidate_stale_answers(run.db, settings, run.home)
        run.log.info(f"{format_count(invalidated_count, 'book[s]')} will be sent to the model again.")
        _discard_predictions(run)

    has_suspect_feed = bool(suspect_feeds.list_feed_holds(run.db))
    inputs_fingerprint = None
    manual_memberships = None
    classifier_manager = None
    with connect_to_shop(run) as shop:
        ids_by_name, titles_by_id = fetch_collection_ids_and_titles(run, shop, settings)
        if settings.learn and settings.choices:
            classifier_manager = ClassifierManager(run, settings, ids_by_name)
        needs_memberships = should_reclassify or _needs_memberships(run, settings, classifier_manager)
        if needs_memberships and not should_reclassify:
            inputs_fingerprint = _compute_inputs_fingerprint(run, shop, settings, ids_by_name)
            if inputs_fingerprint and _is_mark_current(run, inputs_fingerprint):
                report_bulk_holds(run, COLLECTIONS)
                return
        meta.delete_value(run.db, _INPUTS_FINGERPRINT_KEY)
        if needs_memberships:
            manual_memberships = _try_fetch_manual_memberships(run, shop, settings, ids_by_name)
        # The classifier must not learn from the texts of a suspect load.
        if classifier_manager and manual_memberships is not None and not has_suspect_feed:
            training_data = TrainingDataSource(run, settings, ids_by_name, manual_memberships)
            has_retrained = classifier_manager.retrain_if_stale(training_data, shop)
            # Before the first approval, more examples or another setting give the merchant a new sample.
            if has_retrained and not holds.is_classifier_approved(run.db):
                _discard_predictions(run)

    marker = CollectionsMarker(run, settings, ids_by_name, manual_memberships, classifier_manager)
    waiting_fingerprint = _compute_waiting_fingerprint(run, settings, manual_memberships)
    if waiting_fingerprint and waiting_fingerprint == meta.get_value(run.db, _WAITING_FINGERPRINT_KEY):
        marker.polled_blockers = ()
    mark_changed_skus(marker)
    meta.set_value(run.db, _WAITING_FINGERPRINT_KEY, waiting_fingerprint)

    unanswered_books = marker.backlog.list_books()
    if unanswered_books:
        titles_by_choice = {choice: titles_by_id[ids_by_name[choice]] for choice in settings.choices}
        classify_books(run, unanswered_books, titles_by_choice)
        # Other copies of a changed work have become dirty.
        mark_skus(
            marker, sorted({*marker.backlog.list_skus(), *dirty_skus.list_dirty_skus(run.db, COLLECTIONS)})
        )

    reporting.save_classification_report(run.db, is_classifier_enabled=classifier_manager is not None)
    if manual_memberships is not None and not has_suspect_feed:
        meta.set_value(run.db, _INPUTS_FINGERPRINT_KEY, inputs_fingerprint)
    report_bulk_holds(run, COLLECTIONS)


def fetch_collection_ids_and_titles(
    run: RunContext, shop: ShopifyClient, settings: CollectionsConfig
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the id for each collection name in `settings`, and the title for each collection id in the shop.

    The titles are also stored, for reports. Raise `ConfigError` if a name cannot be resolved.
    """
    nodes = list(shop.fetch_all_pages("Collections"))
    titles_by_id = {parse_gid(node["id"]): node["title"] for node in nodes}
    meta.set_value(run.db, "collection_titles", titles_by_id)
    nodes_by_name = lookups.resolve_collections(nodes, settings.list_collection_names())
    return {name: parse_gid(node["id"]) for name, node in nodes_by_name.items()}, titles_by_id


def _needs_memberships(
    run: RunContext, settings: CollectionsConfig, classifier_manager: ClassifierManager | None
) -> bool:
    """Return whether any product is held or unclassified, or the classifier's settings have changed."""
    if holds.has_bulk_hold(run.db, COLLECTIONS, Priority.LOW):
        return True
    unclassified_sources = [ClassificationSource.PENDING]
    if settings.file_adopted:
        unclassified_sources.append(ClassificationSource.SKIPPED_AS_LINKED)
    title_feeds = run.config.get_feeds_with_field("title")
    if products.has_unclassified_products(run.db, title_feeds, unclassified_sources):
        return True
    return classifier_manager is not None and classifier_manager.has_new_settings()


def _compute_inputs_fingerprint(
    run: RunContext, shop: ShopifyClient, settings: CollectionsConfig, ids_by_name: Mapping[str, str]
) -> str | None:
    """Return a fingerprint of the mark's inputs, or None if an LLM is configured and may answer.

    While it is unchanged, the mark and the export of all memberships are skipped. It includes the date,
    so that manual changes that leave the collection sizes unchanged are detected within a day.
    """
    if resolve_llm_endpoint(settings, run.home):
        return None
    feed_versions = {
        name: (view.load_id, view.mapping_fingerprint)
        for name, view in open_feed_views(run.db, run.config).items()
    }
    sizes = fetch_collection_sizes(shop, {ids_by_name[choice] for choice in settings.choices})
    today = clock.get_now()[:10]
    return compute_fingerprint(
        [settings, run.config.guards, run.config.offers, ids_by_name, feed_versions, sizes, today]
    )


def _is_mark_current(run: RunContext, inputs_fingerprint: str) -> bool:
    """Return whether the last complete mark had the same inputs, and no SKU has become dirty since."""
    if inputs_fingerprint != meta.get_value(run.db, _INPUTS_FINGERPRINT_KEY):
        return False
    return not dirty_skus.list_dirty_skus(run.db, COLLECTIONS)


def _compute_waiting_fingerprint(
    run: RunContext, settings: CollectionsConfig, manual_memberships: CollectionIdsByProductId | None
) -> str | None:
    """Return a fingerprint of what can resolve a waiting book. While it is unchanged, none is marked again.

    Return None if the memberships are unknown, or if an LLM is configured and may answer.
    """
    if manual_memberships is None or resolve_llm_endpoint(settings, run.home):
        return None
    record = reporting.get_training_record(run.db)
    return compute_fingerprint([sorted(manual_memberships), record.trained_at if record else None])


def _discard_predictions(run: RunContext) -> None:
    """Delete all predictions, and reset the cursor so that the next mark is a full one."""
    with open_transaction(run.db):
        genre_predictions.delete_all_predictions(run.db)
        cursors.save_mark_cursor(run.db, COLLECTIONS, Cursor())


def _try_fetch_manual_memberships(
    run: RunContext, shop: ShopifyClient, settings: CollectionsConfig, ids_by_name: Mapping[str, str]
) -> CollectionIdsByProductId | None:
    """Return the manual memberships. On an error, log it and return None, so that the mark continues."""
    try:
        return fetch_manual_memberships(run.db, shop, {ids_by_name[choice] for choice in settings.choices})
    except ShelfsyncError as error:
        run.log.error(f"Cannot export the shop's collection memberships: {error}", error.exit_code)
        return None

"""Marks products' collections.

The first of these that applies decides: an override, a rule, a stored LLM answer, a confident prediction
of the local classifier. A book that has none of them waits, and joins the backlog for the LLM.
"""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core.errors import FeedConflictError
from shelfsync.engine.marker import ChangesBySku, Marker
from shelfsync.model.changes import Blocker, SubjectType
from shelfsync.model.collections import FIRST_CLASSIFICATION, ClassificationSource, CollectionsValue
from shelfsync.model.inventory import InventoryLevel
from shelfsync.model.products import Product
from shelfsync.model.thresholds import Threshold
from shelfsync.offers.listing import Listing
from shelfsync.resources.collections import configured_rules, rules
from shelfsync.resources.collections.book import (
    BOOK_FIELDS,
    Book,
    CollectionAssignment,
    build_book,
    compute_work_key,
)
from shelfsync.resources.collections.changed_works import invalidate_changed_works
from shelfsync.resources.collections.classifier.manager import ClassifierManager
from shelfsync.resources.collections.llm import answer_cache
from shelfsync.resources.collections.llm.backlog import BacklogItem, ClassificationBacklog
from shelfsync.resources.collections.rules import AssignmentDecision
from shelfsync.resources.products.rules import ANOMALY_REWRITTEN
from shelfsync.store import (
    genre_predictions,
    holds,
    inventory_levels,
    product_groups,
    products,
    suspect_feeds,
    undos,
)
from shelfsync.store.context import RunContext
from shelfsync.store.invalidation import Event, emit_event
from shelfsync.store.resource_types import COLLECTIONS

# The rows of a product change that was rejected with one of these signals describe another book.
_SUSPECT_CONTENT_SIGNALS = (ANOMALY_REWRITTEN, Blocker.SUSPECT_LOAD)


class _Work(NamedTuple):
    key: str
    book: Book


class CollectionsMarker(Marker[CollectionsValue]):
    """Decides the collections of each product, under its primary SKU."""

    resource_type = COLLECTIONS
    fields = BOOK_FIELDS
    waits_for_suspect_loads = True
    unlogged_blockers = (Blocker.CLASSIFICATION,)
    polled_blockers: Sequence[Blocker] = (Blocker.CLASSIFICATION,)

    def __init__(
        self,
        run: RunContext,
        settings: CollectionsConfig,
        collection_ids_by_name: Mapping[str, str],
        manually_assigned_ids: Container[str] | None = None,
        classifier_manager: ClassifierManager | None = None,
    ) -> None:
        """Create a marker, which uses only stored predictions if it has no `classifier_manager`.

        `manually_assigned_ids` has the products that the merchant added to a choice, or is None if unknown.
        """
        super().__init__(run)
        self._settings = settings
        self._collection_ids_by_name = collection_ids_by_name
        self._manually_assigned_ids = manually_assigned_ids
        self._classifier_manager = classifier_manager
        self._has_api_key = bool(run.home.get_secret("OPENAI_API_KEY"))
        self.backlog = ClassificationBacklog(settings.max_books_per_run)

        # The state of the current batch, which `prepare_batch` sets. These are keyed by primary SKU.
        self._works_by_sku: dict[str, _Work] = {}
        self._conflict_messages_by_sku: dict[str, str] = {}
        # The SKU, of any of the product's variants, that has an override.
        self._override_skus_by_sku: dict[str, str] = {}
        # The SKUs whose rows may be wrong. They stay dirty, and are not classified meanwhile.
        self._suspect_skus: set[str] = set()
        # These are keyed by work key.
        self._answers: dict[str, CollectionAssignment] = {}
        self._unanswered_work_keys: set[str] = set()
        self._predictions: dict[str, list[str]] = {}
        self._unsaved_predictions: dict[str, list[str]] = {}

    def get_settings(self) -> object:
        settings = self._settings
        flags = [settings.file_adopted, settings.refile_adopted, settings.learn]
        return [self._collection_ids_by_name, settings.choices, settings.rules, settings.overrides, flags]

    def begin_full_mark(self) -> list[str]:
        return [*self._settings.overrides, *product_groups.list_primary_skus_with_options(self.db)]

    def get_thresholds(self, feed: str) -> list[Threshold]:
        message = "first assignments by the classifier, which learned from the shop's collections"
        return [Threshold(FIRST_CLASSIFICATION, message)]

    def prepare_batch(self, listings: list[Listing]) -> None:
        """Build the books of `listings`, load their answers, and predict those that have none."""
        skus = [listing.sku for listing in listings]
        suspect_skus = suspect_feeds.filter_suspect_skus(self.db, skus, _SUSPECT_CONTENT_SIGNALS)
        self._suspect_skus = suspect_skus - self._settings.overrides.keys()
        products_by_sku = products.get_products_by_sku(self.db, set(skus) - self._suspect_skus)
        self._build_works(self._group_listings_by_primary_sku(listings, products_by_sku))
        self._invalidate_changed_works(products_by_sku)
        work_keys = [work.key for work in self._works_by_sku.values()]
        self._answers = answer_cache.get_cached_assignments(self.db, self._settings, work_keys)
        self._unanswered_work_keys = set(
            answer_cache.list_unanswered_work_keys(self.db, self._settings, self.run.home, work_keys)
        )
        self._predictions = self._load_predictions(work_keys)
        self._unsaved_predictions = self._predict_undecided_works(products_by_sku)
        self._predictions |= self._unsaved_predictions

    def _invalidate_changed_works(self, products_by_sku: Mapping[str, Product]) -> None:
        """Compare the texts of the products that may be classified with their stored signatures."""
        settings = self._settings
        includes_linked_products = settings.file_adopted or settings.refile_adopted
        books_by_sku = {
            sku: work.book
            for sku, work in self._works_by_sku.items()
            if includes_linked_products or products_by_sku[sku].created_at
        }
        if settings.choices and books_by_sku:
            invalidate_changed_works(self.db, books_by_sku)

    def _group_listings_by_primary_sku(
        self, listings: list[Listing], products_by_sku: Mapping[str, Product]
    ) -> dict[str, list[Listing]]:
        """Return, for each primary SKU in `listings`, its listing and then those of the other variants."""
        listings_by_primary_sku = {}
        multi_variant_skus_by_product_id = {}
        for listing in listings:
            product = products_by_sku.get(listing.sku)
            if product is not None and product.primary_sku == listing.sku:
                listings_by_primary_sku[listing.sku] = [listing]
                if not product.has_only_default_variant:
                    multi_variant_skus_by_product_id[product.id] = listing.sku
        variants_by_product_id = product_groups.get_variants_by_product_id(
            self.db, multi_variant_skus_by_product_id
        )
        primary_skus_by_other_sku = {}
        for product_id, variants in variants_by_product_id.items():
            primary_sku = multi_variant_skus_by_product_id[product_id]
            for variant in variants:
                if variant.sku != primary_sku:
                    primary_skus_by_other_sku[variant.sku] = primary_sku
        for listing in self.load_listings(sorted(primary_skus_by_other_sku)):
            listings_by_primary_sku[primary_skus_by_other_sku[listing.sku]].append(listing)
        return listings_by_primary_sku

    def _build_works(self, listings_by_primary_sku: Mapping[str, list[Listing]]) -> None:
        """Set the work, or the feed conflict, of each product that has a title row or an override."""
        self._works_by_sku = {}
        self._conflict_messages_by_sku = {}
        self._override_skus_by_sku = {}
        for sku, listings in listings_by_primary_sku.items():
            override_skus = [listing.sku for listing in listings if listing.sku in self._settings.overrides]
            book_listings = [listing for listing in listings if listing.get_rows_by_feed("title")]
            if override_skus:
                self._override_skus_by_sku[sku] = override_skus[0]
                # An override applies even if no feed has a title for the product.
                book_listings = book_listings or listings[:1]
            if not book_listings:
                continue
            try:
                book = build_book(*book_listings)
            except FeedConflictError as error:
                self._conflict_messages_by_sku[sku] = error.message
            else:
                self._works_by_sku[sku] = _Work(compute_work_key(book), book)

    def _load_predictions(self, work_keys: list[str]) -> dict[str, list[str]]:
        """Return the stored predictions whose collections are all still choices."""
        if not self._settings.learn:
            return {}
        choices = set(self._settings.choices)
        predictions = genre_predictions.get_predictions_by_work_key(self.db, work_keys)
        return {work_key: names for work_key, names in predictions.items() if choices.issuperset(names)}

    def _predict_undecided_works(self, products_by_sku: Mapping[str, Product]) -> dict[str, list[str]]:
        """Return confident predictions for the works of the batch that nothing else decides."""
        if self._classifier_manager is None:
            return {}
        books_by_work_key = {
            work.key: work.book
            for sku, work in self._works_by_sku.items()
            if work.key not in self._answers
            and work.key not in self._predictions
            and self._decide_without_classification(sku, products_by_sku[sku]) is None
        }
        return self._classifier_manager.get_confident_predictions(books_by_work_key)

    def decide_changes(
        self, listings: list[Listing], queued: ChangesBySku[CollectionsValue]
    ) -> ChangesBySku[CollectionsValue]:
        """Return each SKU's change, and save the new predictions and each product's classification."""
        skus = [listing.sku for listing in listings]
        products_by_sku = products.get_products_by_sku(self.db, skus)
        levels_by_sku = inventory_levels.get_levels_by_sku(self.db, skus)
        is_classifier_approved = holds.is_classifier_approved(self.db)
        genre_predictions.save_predictions(self.db, self._unsaved_predictions)
        changes_by_sku: ChangesBySku[CollectionsValue] = {}
        updated_products = []
        undone_values_by_sku = undos.get_undone_values_by_sku(self.db, skus)
        for sku in skus:
            product = products_by_sku.get(sku)
            if product is None:
                changes_by_sku[sku] = []
                continue
            if sku in self._suspect_skus:
                continue
            if sku not in self._works_by_sku and sku not in self._conflict_messages_by_sku:
                # If a title feed is not loaded, the row may still exist, so the queued change is kept.
                if not self.has_unloaded_feed_with("title"):
                    changes_by_sku[sku] = []
                continue
            decision = self._decide_without_classification(sku, product)
            if decision is None:
                decision = self._decide_by_classification(
                    sku, product, levels_by_sku[sku], is_classifier_approved=is_classifier_approved
                )
            changes_by_sku[sku] = []
            if decision.change:
                change = rules.set_aside_if_undone(decision.change, undone_values_by_sku.get(sku, ()))
                change = replace(change, subject_type=SubjectType.PRODUCT, subject_id=product.id)
                changes_by_sku[sku].append(change)
            work = self._works_by_sku.get(sku)
            updated_product = replace(
                product,
                classification_source=decision.classification_source,
                classification_message=decision.classification_message,
                work_key=work.key if work else product.work_key,
            )
            if updated_product != product:
                updated_products.append(updated_product)
        products.save_products(self.db, updated_products)
        emit_event(self.db, Event.CLASSIFICATION_DEFERRED, self._suspect_skus & products_by_sku.keys())
        return changes_by_sku

    def _decide_without_classification(self, sku: str, product: Product) -> AssignmentDecision | None:
        """Decide by manual memberships, a feed conflict, an override or a rule, or else return None."""
        settings = self._settings
        # `created_at` is only set for products that shelfsync created.
        is_linked = not product.created_at
        if is_linked and not settings.refile_adopted and sku not in self._override_skus_by_sku:
            if not settings.file_adopted:
                return rules.skip_linked_product(product)
            decision = rules.decide_for_linked_product(sku, product, self._manually_assigned_ids)
            if decision is not None:
                return decision
        if sku in self._conflict_messages_by_sku:
            return rules.quarantine_product(sku, product, self._conflict_messages_by_sku[sku])
        work = self._works_by_sku[sku]
        override_sku = self._override_skus_by_sku.get(sku, sku)
        assignment = configured_rules.apply_configured_rules(settings, override_sku, work.book)
        if assignment is not None:
            return rules.decide_collection_change(sku, product, assignment, self._collection_ids_by_name)
        if not settings.refile_adopted and rules.is_manually_assigned(
            product, self._manually_assigned_ids, has_answer=work.key in self._answers
        ):
            return rules.ASSIGNED_MANUALLY
        return None

    def _decide_by_classification(
        self, sku: str, product: Product, levels: list[InventoryLevel], *, is_classifier_approved: bool
    ) -> AssignmentDecision:
        """Decide by the LLM's answer or else the prediction, and add the work to the backlog if necessary."""
        work = self._works_by_sku[sku]
        if self._should_use_prediction(work.key):
            prediction = CollectionAssignment(
                self._predictions[work.key], rules.CLASSIFIER_MESSAGE, ClassificationSource.LOCAL_CLASSIFIER
            )
            decision = rules.decide_collection_change(sku, product, prediction, self._collection_ids_by_name)
            return rules.flag_as_prediction(decision, is_classifier_approved=is_classifier_approved)
        is_awaiting_answer = work.key in self._unanswered_work_keys
        if is_awaiting_answer:
            # A product without inventory levels counts as in stock.
            is_in_stock = not levels or any(level.available > 0 for level in levels)
            self.backlog.add_item(
                sku, BacklogItem(is_in_stock, product.remote_created_at, work.key, work.book)
            )
        return rules.decide_collection_change(
            sku,
            product,
            self._answers.get(work.key),
            self._collection_ids_by_name,
            is_awaiting_answer=is_awaiting_answer,
        )

    def _should_use_prediction(self, work_key: str) -> bool:
        """Return whether the work has a prediction, and neither an answer nor a due spot check."""
        if work_key in self._answers or work_key not in self._predictions:
            return False
        can_send_to_llm = self._has_api_key and work_key in self._unanswered_work_keys
        return not (can_send_to_llm and rules.should_spot_check(work_key))

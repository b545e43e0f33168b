"""Retrains the shop's classifier when it is stale, and predicts with it.

NumPy and scikit-learn are imported lazily, because most runs need neither.
"""

import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from shelfsync.config.collections import CollectionsConfig
from shelfsync.core import clock
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.resources.collections.book import BOOK_FIELDS, Book
from shelfsync.resources.collections.classifier import reporting
from shelfsync.resources.collections.classifier.paths import get_classifier_path, list_classifier_paths
from shelfsync.resources.collections.classifier.reporting import MIN_TRAINING_EXAMPLES, TrainingRecord
from shelfsync.resources.collections.classifier.training_data import TrainingDataSource
from shelfsync.shopify.client import ShopifyClient
from shelfsync.store.context import RunContext

if TYPE_CHECKING:
    from shelfsync.resources.collections.classifier.prediction import GenreClassifier

# Increment this on any change to `features.py`: a stored classifier needs the features it was trained on.
FEATURE_VERSION = 1
# The classifier is retrained when this fraction of the examples is new or has changed.
RETRAIN_CHANGE_RATIO = 0.1


class ClassifierManager:
    """Manages the classifier file for the current settings."""

    def __init__(
        self, run: RunContext, settings: CollectionsConfig, collection_ids_by_name: Mapping[str, str]
    ) -> None:
        self._run = run
        self._settings = settings
        choices_with_ids = [
            (choice, _encode_collection_id(collection_ids_by_name[choice])) for choice in settings.choices
        ]
        mapped_fields = [field for field in BOOK_FIELDS if run.config.get_feeds_with_field(field)]
        self._settings_fingerprint = compute_fingerprint(
            [FEATURE_VERSION, choices_with_ids, mapped_fields, settings.max_per_book, settings.min_precision]
        )
        self._classifier_path = get_classifier_path(run.home.state_directory, self._settings_fingerprint)

    def has_new_settings(self) -> bool:
        """Return whether there was no training yet, or the last one used other settings."""
        record = reporting.get_training_record(self._run.db)
        return record is None or record.settings_fingerprint != self._settings_fingerprint

    def retrain_if_stale(self, training_data: TrainingDataSource, shop: ShopifyClient) -> bool:
        """Train if the settings or enough examples have changed, and return whether that was the case."""
        label_counts = training_data.count_by_label()
        record = reporting.get_training_record(self._run.db)
        has_retrained = False
        if record is None or self._is_stale(record, label_counts):
            record = self._train_classifier(training_data, label_counts, shop)
            reporting.save_training_record(self._run.db, record)
            has_retrained = True
            for validation_result in record.validation_results:
                self._run.log.info(f"Trained the classifier for books {validation_result}.")
        if not record.validation_results:
            self._run.log.info(reporting.format_too_few_examples_message(record.example_count))
        return has_retrained

    def get_confident_predictions(self, books_by_work_key: Mapping[str, Book]) -> dict[str, list[str]]:
        """Return the predicted collections by work key, omitting predictions that are not confident."""
        if not books_by_work_key or self._classifier is None:
            return {}
        predictions = self._classifier.predict_collections(list(books_by_work_key.values()))
        return {
            work_key: prediction.collections
            for work_key, prediction in zip(books_by_work_key, predictions, strict=True)
            if prediction.is_confident
        }

    def _is_stale(self, record: TrainingRecord, label_counts: Counter[str]) -> bool:
        """Return whether the training in `record` is outdated by the settings or by `label_counts`."""
        if record.settings_fingerprint != self._settings_fingerprint:
            return True
        previous_counts = Counter(record.label_counts)
        changed_count = (label_counts - previous_counts).total() + (previous_counts - label_counts).total()
        if not record.validation_results:
            # There were too few examples, so any change may be enough.
            return changed_count > 0
        return changed_count >= RETRAIN_CHANGE_RATIO * previous_counts.total() or self._classifier is None

    def _train_classifier(
        self, training_data: TrainingDataSource, label_counts: Counter[str], shop: ShopifyClient
    ) -> TrainingRecord:
        """Delete the stored classifiers, and train and save a new one if there are enough examples."""
        for path in list_classifier_paths(self._run.home.state_directory):
            path.unlink()
        self._classifier = None
        if label_counts.total() < MIN_TRAINING_EXAMPLES:
            return TrainingRecord(
                self._settings_fingerprint,
                clock.get_now(),
                label_counts,
                example_count=label_counts.total(),
                validation_results=[],
                untrained_collections=[],
            )

        from shelfsync.resources.collections.classifier.training import train_classifier

        settings = self._settings
        training = train_classifier(
            training_data.read_examples(shop), settings.choices, settings.max_per_book, settings.min_precision
        )
        if training.validation_results:
            training.classifier.save_to_file(self._classifier_path)
            self._classifier = training.classifier
        return TrainingRecord(
            self._settings_fingerprint,
            clock.get_now(),
            label_counts,
            training.example_count,
            training.validation_results,
            training.untrained_collections,
        )

    @cached_property
    def _classifier(self) -> "GenreClassifier | None":
        """The stored classifier, or None if its file is missing or corrupt."""
        if not self._classifier_path.exists():
            return None
        from shelfsync.resources.collections.classifier.prediction import GenreClassifier

        try:
            return GenreClassifier.load_from_file(self._classifier_path)
        except (zipfile.BadZipFile, EOFError, ValueError):
            return None


def _encode_collection_id(collection_id: str) -> int | str:
    """Return `collection_id` as the settings fingerprint encodes it: as a JSON number where that is lossless.

    The fingerprint names the classifier file. Another encoding would retrain it, and change its predictions.
    """
    return int(collection_id) if re.fullmatch("[1-9][0-9]{0,18}", collection_id) else collection_id

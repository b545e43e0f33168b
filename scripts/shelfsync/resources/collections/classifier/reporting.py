"""Stores and formats the statistics of training and classification.

The structs are stored in the `meta` table, and `ClassificationReport` is the `genres` key of
`status --json`. Their serialized field names must not change.
"""

from collections.abc import Iterator

import msgspec

from shelfsync.core.plurals import format_count
from shelfsync.db.sql import Db
from shelfsync.model.collections import ClassificationSource
from shelfsync.store import classified_products, genre_predictions, meta

# With fewer examples, the confidence interval from cross-validation is too wide to be useful.
MIN_TRAINING_EXAMPLES = 100
MIN_EXAMPLES_PER_COLLECTION = 5

_TRAINING_RECORD_KEY = "genre_training"
_REPORT_KEY = "genre_report"


class CrossValidationResult(msgspec.Struct, frozen=True):
    """How many held-out examples of one metadata profile were assigned, and how many of those correctly."""

    profile_name: str = msgspec.field(name="kind")
    example_count: int = msgspec.field(name="examples")
    assigned_count: int = msgspec.field(name="filed")
    correct_count: int = msgspec.field(name="right")

    def __str__(self) -> str:
        if self.assigned_count:
            coverage = self.assigned_count / self.example_count
            precision = self.correct_count / self.assigned_count
            summary = f"{coverage:.0%} filed at {precision:.1%} precision"
        else:
            summary = "no prediction reaches collections.min_precision"
        return f"with {self.profile_name}: {summary} ({format_count(self.example_count, 'example[s]')})"


class TrainingRecord(msgspec.Struct, frozen=True):
    """The inputs and results of the last training. `validation_results` is empty if it produced no model."""

    settings_fingerprint: str = msgspec.field(name="purpose")
    trained_at: str = msgspec.field(name="time")
    # The result of `TrainingDataSource.count_by_label` at that time.
    label_counts: dict[str, int] = msgspec.field(name="tally")
    example_count: int = msgspec.field(name="examples")
    validation_results: list[CrossValidationResult] = msgspec.field(name="measured")
    # The choices with too few examples.
    untrained_collections: list[str] = msgspec.field(name="unlearned")


class ClassificationCounts(msgspec.Struct, frozen=True):
    """Counts of the products that were not assigned by an override, a rule or the merchant."""

    classifier_count: int = msgspec.field(name="own_shelves")
    llm_count: int = msgspec.field(name="model")
    waiting_count: int = msgspec.field(name="waiting")
    # The works that have both a confident prediction and an LLM answer, and those on which the two agree.
    spot_checked_count: int = msgspec.field(name="checked")
    agreed_count: int = msgspec.field(name="agreed")


class ClassificationReport(msgspec.Struct, frozen=True):
    """The classification statistics that `status` shows."""

    counts: ClassificationCounts = msgspec.field(name="shares")
    trained_at: str | None
    example_count: int = msgspec.field(name="examples")
    # The lowest cross-validated precision among the profiles that assign any book.
    precision: float | None
    validation_results: list[CrossValidationResult] = msgspec.field(name="measured")
    untrained_collections: list[str] = msgspec.field(name="unlearned")

    def format_lines(self) -> Iterator[str]:
        """Yield the report as lines of text."""
        counts = self.counts
        total_count = counts.classifier_count + counts.llm_count + counts.waiting_count
        classifier_ratio = counts.classifier_count / (total_count or 1)
        yield (
            f"{counts.classifier_count:,} filed from own shelves ({classifier_ratio:.0%}), "
            f"{counts.llm_count:,} by the model, {counts.waiting_count:,} waiting"
        )
        if self.trained_at:
            yield self._format_training_summary(self.trained_at)
        if self.validation_results and self.untrained_collections:
            yield f"too few examples of {', '.join(self.untrained_collections)}"
        if counts.spot_checked_count:
            agreement_ratio = counts.agreed_count / counts.spot_checked_count
            yield f"the model checked {counts.spot_checked_count:,}, and agreed on {agreement_ratio:.1%}"

    def _format_training_summary(self, trained_at: str) -> str:
        if not self.validation_results:
            return format_too_few_examples_message(self.example_count)
        if self.precision:
            summary = f"precision at least {self.precision:.1%} by cross-validation"
        else:
            summary = "no prediction reaches collections.min_precision"
        return f"trained on {format_count(self.example_count, 'book[s]')} on {trained_at[:10]}: {summary}"


def get_training_record(db: Db) -> TrainingRecord | None:
    """Return the record of the last training, if there was one."""
    value = meta.get_value(db, _TRAINING_RECORD_KEY)
    return None if value is None else msgspec.convert(value, TrainingRecord)


def save_training_record(db: Db, training_record: TrainingRecord) -> None:
    """Replace the record of the last training."""
    meta.set_value(db, _TRAINING_RECORD_KEY, training_record)


def get_classification_report(db: Db) -> ClassificationReport | None:
    """Return the report that the last `mark-collections` run stored, if there was one."""
    value = meta.get_value(db, _REPORT_KEY)
    return None if value is None else msgspec.convert(value, ClassificationReport)


def save_classification_report(db: Db, *, is_classifier_enabled: bool) -> None:
    """Compute and store the report, so that `status` does not have to count products."""
    counts = _count_classifications(db)
    record = get_training_record(db) if is_classifier_enabled else None
    if record is None:
        report = ClassificationReport(
            counts,
            trained_at=None,
            example_count=0,
            precision=None,
            validation_results=[],
            untrained_collections=[],
        )
    else:
        precisions = [
            result.correct_count / result.assigned_count
            for result in record.validation_results
            if result.assigned_count
        ]
        report = ClassificationReport(
            counts,
            record.trained_at,
            record.example_count,
            min(precisions, default=None),
            record.validation_results,
            record.untrained_collections,
        )
    meta.set_value(db, _REPORT_KEY, report)


def format_too_few_examples_message(example_count: int) -> str:
    """Return the message for a training set of `example_count` books that produced no model."""
    return (
        f"Too few examples to train the classifier: {format_count(example_count, 'filed book[s]')}. "
        f"Training needs {MIN_TRAINING_EXAMPLES}, with {MIN_EXAMPLES_PER_COLLECTION} in each of two "
        "collections."
    )


def _count_classifications(db: Db) -> ClassificationCounts:
    agreements = [
        _is_consistent_with_answer(prediction, answer)
        for prediction, answer in genre_predictions.iter_prediction_answer_pairs(db)
    ]
    return ClassificationCounts(
        classifier_count=classified_products.count_products(db, ClassificationSource.LOCAL_CLASSIFIER),
        llm_count=classified_products.count_products(db, ClassificationSource.LANGUAGE_MODEL),
        waiting_count=classified_products.count_products(db, ClassificationSource.PENDING),
        spot_checked_count=len(agreements),
        agreed_count=sum(agreements),
    )


def _is_consistent_with_answer(prediction: list[str], answer: list[str]) -> bool:
    """Return whether the LLM's `answer` has every predicted collection, or both are `NO_MATCH`."""
    return set(prediction) <= set(answer) if prediction else not answer

"""Computes precision, recall and F1 for multi-label predictions."""

from collections import Counter
from collections.abc import Iterable, Set
from itertools import product
from typing import NamedTuple

from shelfsync.config.collections import NO_MATCH


class ClassificationScore(NamedTuple):
    """The counts for one collection, or for all. A ratio whose denominator is 0 is reported as 0."""

    true_positive_count: int
    label_count: int
    prediction_count: int

    @property
    def precision(self) -> float:
        return self.true_positive_count / (self.prediction_count or 1)

    @property
    def recall(self) -> float:
        return self.true_positive_count / (self.label_count or 1)

    @property
    def f1(self) -> float:
        return 2 * self.true_positive_count / ((self.label_count + self.prediction_count) or 1)


class EvaluationMetrics(NamedTuple):
    """The scores of a set of predictions."""

    micro_average: ClassificationScore
    scores_by_collection: dict[str, ClassificationScore]
    # Keyed by (missed label, wrong prediction).
    confusion_counts: Counter[tuple[str, str]]


def compute_metrics(labels_and_predictions: Iterable[tuple[Set[str], Set[str]]]) -> EvaluationMetrics:
    """Score each book's predicted collections against its labels.

    An empty set means `NO_MATCH`, which appears only in the confusion counts.
    """
    true_positive_counts = Counter[str]()
    label_counts = Counter[str]()
    prediction_counts = Counter[str]()
    confusion_counts = Counter[tuple[str, str]]()
    for labels, predictions in labels_and_predictions:
        true_positive_counts.update(labels & predictions)
        label_counts.update(labels)
        prediction_counts.update(predictions)
        labels = labels or {NO_MATCH}
        predictions = predictions or {NO_MATCH}
        confusion_counts.update(product(sorted(labels - predictions), sorted(predictions - labels)))
    micro_average = ClassificationScore(
        true_positive_counts.total(), label_counts.total(), prediction_counts.total()
    )
    scores_by_collection = {
        name: ClassificationScore(true_positive_counts[name], label_counts[name], prediction_counts[name])
        for name in sorted(label_counts | prediction_counts)
    }
    return EvaluationMetrics(micro_average, scores_by_collection, confusion_counts)

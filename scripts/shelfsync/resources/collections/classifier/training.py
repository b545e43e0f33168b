"""Trains the classifier, and sets its confidence thresholds by cross-validation.

Import this module lazily: scikit-learn is slow to load.
"""

import heapq
import warnings
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from shelfsync.config.collections import NO_MATCH
from shelfsync.core.batching import iter_batches
from shelfsync.resources.collections.book import Book, compute_work_key
from shelfsync.resources.collections.classifier import features
from shelfsync.resources.collections.classifier.features import BoolArray, FloatArray
from shelfsync.resources.collections.classifier.prediction import GenreClassifier, LinearModel, select_labels
from shelfsync.resources.collections.classifier.profiles import (
    METADATA_PROFILES,
    MetadataProfile,
    get_metadata_profile,
    normalize_book,
    restrict_to_profile,
)
from shelfsync.resources.collections.classifier.reporting import (
    MIN_EXAMPLES_PER_COLLECTION,
    MIN_TRAINING_EXAMPLES,
    CrossValidationResult,
)

# A book and its collections. No collections means `NO_MATCH`.
TrainingExample = tuple[Book, Collection[str]]

# These limits bound the memory use, whatever the number of products and collections.
MAX_TRAINING_EXAMPLES = 20_000
MAX_TRAINING_CHARACTERS = 5_500_000
MAX_WEIGHT_COUNT = 1_000_000

# For a one-sided 95% confidence interval.
_Z_SCORE = 1.645
_SVM_REGULARIZATION_C = 0.5
# Even with balanced class weights, a frequent label scores higher on every book. This fraction of a label's
# mean score is subtracted from its intercept.
_MEAN_SCORE_CORRECTION = 0.4
# A book is out of distribution if its known-feature ratio is below this factor times this quantile of the
# training examples' ratios.
_KNOWN_RATIO_FACTOR = 0.75
_KNOWN_RATIO_QUANTILE = 0.01
# Each fold fits one SVM per label, so large problems (examples × labels) get fewer folds.
_FOLD_COUNT = 10
_LARGE_PROBLEM_FOLD_COUNT = 4
_MIN_LARGE_PROBLEM_SIZE = 40_000
# The constant score of a label with too few examples. It equals an SVM's score for a clear negative.
_UNTRAINED_LABEL_SCORE = -1.0


class TrainingResult(NamedTuple):
    """A trained classifier and its statistics. `validation_results` is empty if no model was trained."""

    classifier: GenreClassifier
    example_count: int
    validation_results: list[CrossValidationResult]
    # The choices with too few examples.
    untrained_collections: list[str]


class _Calibration(NamedTuple):
    """The margin thresholds for one value of `max_labels`, and their cross-validated result."""

    max_labels: int
    min_margin: float
    min_no_match_margin: float
    assigned_count: int
    correct_count: int


def train_classifier(
    examples: Iterable[TrainingExample], choices: Sequence[str], max_per_book: int, min_precision: float
) -> TrainingResult:
    """Train a model for each metadata profile that has enough examples.

    `examples` must contain each work only once. The thresholds are set so that the lower confidence bound
    of the precision reaches `min_precision`.
    """
    sample = _sample_examples(examples)
    label_matrix = _build_label_matrix(sample, choices)
    models: dict[MetadataProfile, LinearModel] = {}
    validation_results: dict[MetadataProfile, CrossValidationResult] = {}
    for profile in METADATA_PROFILES:
        indexes = [
            index
            for index, (book, _) in enumerate(sample)
            if get_metadata_profile(book).is_superset_of(profile)
        ]
        profile_label_matrix = label_matrix[indexes]
        if _has_enough_examples(profile_label_matrix):
            books = [restrict_to_profile(profile, sample[index][0]) for index in indexes]
            models[profile], validation_results[profile] = _train_model(
                profile, books, profile_label_matrix, max_per_book, min_precision
            )

    def compute_rounded_coverage(profile: MetadataProfile) -> float:
        result = validation_results[profile]
        return round(result.assigned_count / result.example_count, 1)

    # If few examples have a description, the model without descriptions may be better for every book.
    # The sort is stable, so at similar coverage the profile with more metadata comes first.
    ranked_profiles = sorted(models, key=compute_rounded_coverage, reverse=True)
    classifier = GenreClassifier(
        [*choices, NO_MATCH], {profile: models[profile] for profile in ranked_profiles}
    )
    untrained_collections = [
        choice
        for label_index, choice in enumerate(choices)
        if label_matrix[:, label_index].sum() < MIN_EXAMPLES_PER_COLLECTION
    ]
    return TrainingResult(classifier, len(sample), list(validation_results.values()), untrained_collections)


def _sample_examples(examples: Iterable[TrainingExample]) -> list[TrainingExample]:
    """Return a uniform, deterministic sample of normalized examples that fits the memory limits.

    The sample is drawn in one pass, by keeping the examples whose work keys have the lowest hashes.
    """
    # A max-heap by hash. The index breaks ties.
    heap: list[tuple[int, int, TrainingExample]] = []
    character_count = 0
    hash_limit = 1 << 32
    for index, (book, collections) in enumerate(examples):
        work_hash = _hash_work_key(book)
        if work_hash >= hash_limit:
            continue
        book = normalize_book(book)
        heapq.heappush(heap, (-work_hash, index, (book, collections)))
        character_count += sum(map(len, book))
        while len(heap) > MAX_TRAINING_EXAMPLES or character_count > MAX_TRAINING_CHARACTERS:
            negated_hash, _, (evicted_book, _) = heapq.heappop(heap)
            character_count -= sum(map(len, evicted_book))
            hash_limit = -negated_hash
    return [example for _, _, example in sorted(heap)]


def _hash_work_key(book: Book) -> int:
    return zlib.crc32(compute_work_key(book).encode(errors="replace"))


def _build_label_matrix(examples: list[TrainingExample], choices: Sequence[str]) -> BoolArray:
    """Return one row per example, with a column for each choice and a last one for `NO_MATCH`."""
    rows = [[*(choice in collections for choice in choices), not collections] for _, collections in examples]
    # `reshape` keeps two dimensions when there are no examples.
    return np.array(rows, bool).reshape(len(examples), len(choices) + 1)


def _has_enough_examples(label_matrix: BoolArray) -> bool:
    trainable_label_count = int((label_matrix.sum(axis=0) >= MIN_EXAMPLES_PER_COLLECTION).sum())
    return len(label_matrix) >= MIN_TRAINING_EXAMPLES and trainable_label_count >= 2


def _train_model(
    profile: MetadataProfile,
    books: list[Book],
    label_matrix: BoolArray,
    max_per_book: int,
    min_precision: float,
) -> tuple[LinearModel, CrossValidationResult]:
    """Set the thresholds by cross-validation, and fit the final model on all `books`."""
    feature_matrix, idf, known_ratios = _build_feature_matrix(books)
    min_known_ratio = _KNOWN_RATIO_FACTOR * float(np.quantile(known_ratios, _KNOWN_RATIO_QUANTILE))
    in_distribution_mask = known_ratios >= min_known_ratio
    scores = _compute_held_out_scores(books, feature_matrix, label_matrix)

    # Multiple labels help if the shop nests its collections, and otherwise cost precision, so try both.
    calibrations = [
        _calibrate_thresholds(scores, label_matrix, in_distribution_mask, max_labels, min_precision)
        for max_labels in {max_per_book, 1}
    ]
    best = max(calibrations, key=lambda calibration: (calibration.assigned_count, calibration.max_labels))

    weights, intercepts = _fit_svms(feature_matrix, label_matrix)
    model = LinearModel(
        idf, weights, intercepts, best.max_labels, best.min_margin, best.min_no_match_margin, min_known_ratio
    )
    return model, CrossValidationResult(str(profile), len(books), best.assigned_count, best.correct_count)


def _build_feature_matrix(books: list[Book]) -> tuple[sparse.csr_array, FloatArray, FloatArray]:
    """Return the TF-IDF matrix, the IDF, and each book's fraction of features that another book has too."""
    batch_counts = [features.count_features(batch) for batch in iter_batches(books, features.BOOK_BATCH_SIZE)]
    document_frequencies = np.zeros(features.FEATURE_COUNT, np.int32)
    for count_matrices in batch_counts:
        np.add.at(document_frequencies, np.concatenate([matrix.indices for matrix in count_matrices]), 1)
    idf = features.compute_idf(document_frequencies, len(books))
    shared_feature_mask = document_frequencies > 1
    known_ratios = np.concatenate(
        [features.compute_known_feature_ratio(matrices, shared_feature_mask) for matrices in batch_counts]
    )
    feature_matrix = sparse.vstack(
        [features.build_tfidf_matrix(matrices, idf) for matrices in batch_counts], format="csr"
    )
    feature_matrix.sum_duplicates()
    return feature_matrix, idf, known_ratios


def _compute_held_out_scores(
    books: list[Book], feature_matrix: sparse.csr_array, label_matrix: BoolArray
) -> FloatArray:
    """Return each book's label scores from a model that was fitted on the other folds."""
    fold_count = _FOLD_COUNT if label_matrix.size < _MIN_LARGE_PROBLEM_SIZE else _LARGE_PROBLEM_FOLD_COUNT
    # The ISBN is ignored, so that editions of one title share a fold and cannot leak their labels.
    folds = np.array([_hash_work_key(book._replace(isbn="")) % fold_count for book in books])
    scores = np.zeros(label_matrix.shape, np.float32)
    for fold in np.unique(folds):
        held_out_mask = folds == fold
        weights, intercepts = _fit_svms(feature_matrix[~held_out_mask], label_matrix[~held_out_mask])
        scores[held_out_mask] = (feature_matrix[held_out_mask] @ weights).toarray() + intercepts
    return scores


def _calibrate_thresholds(
    scores: FloatArray,
    label_matrix: BoolArray,
    in_distribution_mask: BoolArray,
    max_labels: int,
    min_precision: float,
) -> _Calibration:
    """Set the margin thresholds from held-out `scores`. A prediction is correct if it has no wrong label."""
    selected_mask, margins = select_labels(scores, max_labels)
    correct_mask = np.sum(selected_mask & ~label_matrix, axis=1) == 0
    # `NO_MATCH` has its own threshold, or its many easy predictions would hide wrong collections.
    collection_mask = in_distribution_mask & ~selected_mask[:, -1]
    no_match_mask = in_distribution_mask & selected_mask[:, -1]
    min_margin = _find_min_margin(margins[collection_mask], correct_mask[collection_mask], min_precision)
    min_no_match_margin = _find_min_margin(margins[no_match_mask], correct_mask[no_match_mask], min_precision)
    assigned_mask = collection_mask & (margins >= min_margin)
    return _Calibration(
        max_labels,
        min_margin,
        min_no_match_margin,
        assigned_count=int(assigned_mask.sum()),
        correct_count=int((assigned_mask & correct_mask).sum()),
    )


def _find_min_margin(margins: FloatArray, correct_mask: BoolArray, min_precision: float) -> float:
    """Return the smallest margin above which the precision's Wilson lower bound reaches `min_precision`.

    Return infinity if no margin does.
    """
    descending_order = np.argsort(-margins)
    margins = margins[descending_order]
    counts = np.arange(1, len(margins) + 1)
    precisions = np.cumsum(correct_mask[descending_order]) / counts
    half_widths = _Z_SCORE * np.sqrt(precisions * (1 - precisions) / counts + _Z_SCORE**2 / (4 * counts**2))
    lower_bounds = (precisions + _Z_SCORE**2 / (2 * counts) - half_widths) / (1 + _Z_SCORE**2 / counts)
    # A threshold lies halfway between two consecutive margins, so it cannot separate equal ones.
    next_margins = np.append(margins[1:], 0)
    thresholds = (margins + next_margins) / 2
    valid_mask = (lower_bounds >= min_precision) & (next_margins < margins)
    return float(thresholds[valid_mask].min(initial=np.inf))


def _fit_svms(
    feature_matrix: sparse.csr_array, label_matrix: BoolArray
) -> tuple[sparse.csr_array, FloatArray]:
    """Fit a class-balanced linear SVM per label, and return the weight matrix and the intercepts.

    Only the largest weights are kept, `MAX_WEIGHT_COUNT` in total.
    """
    example_count, label_count = label_matrix.shape
    # Without the features that no example has, a fit on few examples is several times as fast.
    used_feature_mask = np.zeros(features.FEATURE_COUNT, bool)
    used_feature_mask[feature_matrix.indices] = True
    used_features = np.flatnonzero(used_feature_mask).astype(np.int32)
    compact_indexes = (np.cumsum(used_feature_mask, dtype=np.int32) - 1)[feature_matrix.indices]
    feature_matrix = sparse.csr_array(
        (feature_matrix.data.astype(np.float64), compact_indexes, feature_matrix.indptr.astype(np.int32)),
        shape=(example_count, len(used_features)),
    )
    feature_means = feature_matrix.sum(axis=0) / max(example_count, 1)

    positive_counts = label_matrix.sum(axis=0)
    trainable_labels = np.flatnonzero(
        (positive_counts >= MIN_EXAMPLES_PER_COLLECTION) & (positive_counts < example_count)
    )
    weights_per_label = min(MAX_WEIGHT_COUNT // max(len(trainable_labels), 1), len(used_features))
    kept_weights = np.zeros((len(trainable_labels), weights_per_label), np.float32)
    kept_features = np.zeros((len(trainable_labels), weights_per_label), np.int32)
    intercepts = np.full(label_count, _UNTRAINED_LABEL_SCORE, np.float32)
    for row_index, label_index in enumerate(trainable_labels):
        svm = LinearSVC(
            C=_SVM_REGULARIZATION_C,
            class_weight="balanced",
            dual=True,
            tol=0.05,
            max_iter=100,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(feature_matrix, label_matrix[:, label_index])
        weights = svm.coef_[0]
        kept_indexes = np.argpartition(-np.abs(weights), weights_per_label - 1)[:weights_per_label]
        kept_weights[row_index] = weights[kept_indexes]
        kept_features[row_index] = used_features[kept_indexes]
        # The intercept absorbs the mean contribution of the pruned weights.
        mean_score = svm.intercept_[0] + feature_means @ weights
        kept_mean_score = feature_means[kept_indexes] @ weights[kept_indexes]
        intercepts[label_index] = (1 - _MEAN_SCORE_CORRECTION) * mean_score - kept_mean_score
    coordinates = kept_features.ravel(), np.repeat(trainable_labels.astype(np.int32), weights_per_label)
    weight_matrix = sparse.csr_array(
        (kept_weights.ravel(), coordinates), shape=(features.FEATURE_COUNT, label_count)
    )
    return weight_matrix, intercepts

"""Predicts collections with a trained classifier, and saves and loads the classifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from shelfsync.core.batching import iter_batches
from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.classifier import features
from shelfsync.resources.collections.classifier.features import BoolArray, FloatArray
from shelfsync.resources.collections.classifier.profiles import (
    MetadataProfile,
    get_metadata_profile,
    normalize_book,
    restrict_to_profile,
)

# The keys in the classifier file. Existing files depend on these spellings.
_LABELS_KEY = "shelves"
_PROFILES_KEY = "kinds"
# Each model's keys are prefixed with its index. Its weight matrix is stored as three CSR arrays.
_CSR_KEYS = ("weights", "indices", "indptr")
_KEYS_BY_MODEL_FIELD = {
    "idf": "idf",
    "intercepts": "intercepts",
    "max_labels": "most_shelves",
    "min_margin": "least_gap",
    "min_no_match_margin": "least_gap_of_none",
    "min_known_feature_ratio": "least_known",
}


class GenrePrediction(NamedTuple):
    """The predicted collections of one book. An empty list means `NO_MATCH`."""

    collections: list[str]
    is_confident: bool


class LabelSelection(NamedTuple):
    """The labels that are selected for a batch of books."""

    # One row per book, and one column per label.
    selected_mask: BoolArray
    # For each book, the lowest selected score minus the highest unselected score.
    margins: FloatArray


class LinearModel(NamedTuple):
    """A one-vs-rest linear model for one metadata profile. Its last label is `NO_MATCH`."""

    idf: FloatArray
    # One row per feature, and one column per label.
    weights: sparse.csr_array
    intercepts: FloatArray
    max_labels: int
    # The smallest margins at which a prediction of a collection, and of `NO_MATCH`, is confident.
    min_margin: float
    min_no_match_margin: float
    # A book below this ratio is out of distribution, so the margin thresholds do not hold for it.
    min_known_feature_ratio: float


class GenreClassifier(NamedTuple):
    """A linear model for each metadata profile that had enough training examples."""

    labels: list[str]
    # In order of preference. A book uses the first model whose profile needs no field that the book lacks.
    models_by_profile: dict[MetadataProfile, LinearModel]

    def predict_collections(self, books: Sequence[Book]) -> list[GenrePrediction]:
        """Return a prediction for each of `books`. One that fits no model is empty and not confident."""
        books = [normalize_book(book) for book in books]
        book_profiles = [self._select_profile(book) for book in books]
        predictions = [GenrePrediction([], is_confident=False)] * len(books)
        for profile, model in self.models_by_profile.items():
            indexes = [index for index, book_profile in enumerate(book_profiles) if book_profile == profile]
            for batch_indexes in iter_batches(indexes, features.BOOK_BATCH_SIZE):
                batch = [restrict_to_profile(profile, books[index]) for index in batch_indexes]
                for index, prediction in zip(batch_indexes, self._predict_batch(model, batch), strict=True):
                    predictions[index] = prediction
        return predictions

    def _select_profile(self, book: Book) -> MetadataProfile | None:
        """Return the profile of the model to use for `book`."""
        return next(filter(get_metadata_profile(book).is_superset_of, self.models_by_profile), None)

    def _predict_batch(self, model: LinearModel, books: Sequence[Book]) -> list[GenrePrediction]:
        count_matrices = features.count_features(books)
        tfidf_matrix = features.build_tfidf_matrix(count_matrices, model.idf)
        scores = (tfidf_matrix @ model.weights).toarray() + model.intercepts
        selected_mask, margins = select_labels(scores, model.max_labels)
        # The features that occurred in no training example have the maximum IDF.
        known_ratios = features.compute_known_feature_ratio(count_matrices, model.idf < model.idf.max())
        min_margins = np.where(selected_mask[:, -1], model.min_no_match_margin, model.min_margin)
        confident_mask = (known_ratios >= model.min_known_feature_ratio) & (margins >= min_margins)
        return [
            GenrePrediction([self.labels[index] for index in np.flatnonzero(row[:-1])], bool(is_confident))
            for row, is_confident in zip(selected_mask, confident_mask, strict=True)
        ]

    def save_to_file(self, path: Path) -> None:
        """Write the classifier atomically to an .npz file, which contains no pickled objects."""
        arrays: dict[str, Any] = {_LABELS_KEY: self.labels, _PROFILES_KEY: list(self.models_by_profile)}
        for model_index, model in enumerate(self.models_by_profile.values()):
            for field, key in _KEYS_BY_MODEL_FIELD.items():
                arrays[f"{model_index}.{key}"] = getattr(model, field)
            csr_arrays = (model.weights.data, model.weights.indices, model.weights.indptr)
            for key, array in zip(_CSR_KEYS, csr_arrays, strict=True):
                arrays[f"{model_index}.{key}"] = array
        temporary_path = path.with_suffix(".part.npz")
        np.savez_compressed(temporary_path, **arrays)
        temporary_path.replace(path)

    @classmethod
    def load_from_file(cls, path: Path) -> Self:
        """Read a classifier that `save_to_file` wrote."""
        with np.load(path, allow_pickle=False) as arrays:
            labels = arrays[_LABELS_KEY].tolist()
            models_by_profile = {}
            for model_index, profile_values in enumerate(arrays[_PROFILES_KEY].tolist()):
                description_level, has_isbn, has_category = profile_values
                profile = MetadataProfile(description_level, bool(has_isbn), bool(has_category))
                # Indexing with `()` unwraps a scalar, and leaves other arrays unchanged.
                fields = {
                    field: arrays[f"{model_index}.{key}"][()] for field, key in _KEYS_BY_MODEL_FIELD.items()
                }
                csr_arrays = tuple(arrays[f"{model_index}.{key}"] for key in _CSR_KEYS)
                weights = sparse.csr_array(csr_arrays, shape=(features.FEATURE_COUNT, len(labels)))
                models_by_profile[profile] = LinearModel(weights=weights, **fields)
            return cls(labels, models_by_profile)


def select_labels(scores: FloatArray, max_labels: int) -> LabelSelection:
    """Select each book's highest-scoring labels, down to the largest margin between consecutive scores.

    `scores` has one row per book, and `NO_MATCH` as its last column. Each label after the first needs a
    positive score, and `NO_MATCH` is never selected together with another label.
    """
    ranked_labels = np.argsort(-scores, axis=1)[:, : max_labels + 1]
    ranked_scores = np.take_along_axis(scores, ranked_labels, axis=1)
    # Column k is the margin if the labels of rank 0 to k are selected. -1 rules that selection out.
    margins = ranked_scores[:, :-1] - ranked_scores[:, 1:]
    includes_no_match = np.logical_or.accumulate(ranked_labels == scores.shape[1] - 1, axis=1)
    margins[:, 1:][(ranked_scores[:, 1:-1] <= 0) | includes_no_match[:, 1:-1]] = -1
    last_selected_ranks = margins.argmax(axis=1)
    is_rank_selected = np.arange(ranked_labels.shape[1]) <= last_selected_ranks[:, None]
    selected_mask = np.zeros(scores.shape, bool)
    np.put_along_axis(selected_mask, ranked_labels, is_rank_selected, axis=1)
    return LabelSelection(selected_mask, margins.max(axis=1))

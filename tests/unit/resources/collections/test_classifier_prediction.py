"""Label selection, metadata profiles and the classifier's file format."""

import numpy as np
import pytest

from shelfsync.resources.collections.book import Book
from shelfsync.resources.collections.classifier.features import FEATURE_COUNT
from shelfsync.resources.collections.classifier.prediction import GenreClassifier, select_labels
from shelfsync.resources.collections.classifier.profiles import (
    DESCRIPTION_FULL,
    DESCRIPTION_NONE,
    DESCRIPTION_SHORT,
    MetadataProfile,
    get_metadata_profile,
    restrict_to_profile,
)


@pytest.mark.parametrize(
    ("scores", "expected_labels", "expected_margin"),
    [
        pytest.param([1.0, -1.0, -1.0, -1.0], [0], 2.0, id="one label"),
        pytest.param([1.0, 0.5, -1.0, -1.0], [0, 1], 1.5, id="two labels"),
        pytest.param([0.0, -0.25, -2.0, -2.0], [0], 0.25, id="second label needs a positive score"),
        pytest.param([1.0, -1.0, -1.0, 0.5], [0], 0.5, id="NO_MATCH is not a second label"),
        pytest.param([0.5, -1.0, -1.0, 1.0], [3], 0.5, id="NO_MATCH has no second label"),
    ],
)
def test_labels_are_selected_down_to_the_largest_margin(scores, expected_labels, expected_margin):
    selected_mask, margins = select_labels(np.array([scores], np.float32), max_labels=2)
    assert np.flatnonzero(selected_mask[0]).tolist() == expected_labels
    assert margins.tolist() == [expected_margin]


@pytest.mark.parametrize("description_level", [DESCRIPTION_FULL, DESCRIPTION_SHORT, DESCRIPTION_NONE])
@pytest.mark.parametrize(("has_isbn", "has_category"), [(True, False), (False, True)])
def test_restricted_book_has_the_target_profile(description_level, has_isbn, has_category):
    profile = MetadataProfile(description_level, has_isbn, has_category)
    book = Book("Faust", description="x" * 250, isbn="9780306406157", category="1111")
    assert get_metadata_profile(restrict_to_profile(profile, book)) == profile


def test_file_with_the_released_keys_loads(tmp_path):
    model_arrays = {
        "idf": np.ones(FEATURE_COUNT, np.float32),
        "weights": np.zeros(0, np.float32),
        "indices": np.zeros(0, np.int32),
        "indptr": np.zeros(FEATURE_COUNT + 1, np.int32),
        "intercepts": np.array([1, -1, -1], np.float32),
        "most_shelves": 1,
        "least_gap": 0.5,
        "least_gap_of_none": 0.75,
        "least_known": 0.0,
    }
    path = tmp_path / "classifier.npz"
    np.savez(
        path,
        shelves=["Krimi", "Kochen", "NO_MATCH"],
        kinds=[(DESCRIPTION_NONE, False, False)],
        **{f"0.{key}": array for key, array in model_arrays.items()},
    )
    classifier = GenreClassifier.load_from_file(path)
    (model,) = classifier.models_by_profile.values()
    assert (model.max_labels, model.min_margin, model.min_no_match_margin) == (1, 0.5, 0.75)
    assert classifier.predict_collections([Book("Faust")]) == [(["Krimi"], True)]
